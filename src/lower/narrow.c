/* A product's operand is usually stored, which would make an f32 matrix of an int8 one.
 *
 *     w: i8[4096,4096]
 *     a = mul (cast w), scales        decodes: each kernel that reads it computes it
 *     y = dot x, a
 */
#include "lower/narrow.h"

#include "ir/build.h"
#include "loop/cost.h"

enum {
    NARROW_BYTES = 2,
    LEAST_DECODED_ELEMENTS = 8192, /* fewer may as well be widened once, in `prepare` [none] */
    MOST_DECODING_COST = 18,       /* 4 bits with a zero point and a scale take about 8 [none] */
    MOST_WIDENINGS = 4,            /* of each element, before a wide copy is cheaper [none] */
};

/* Of a node together with all that it is computed from. */
typedef struct {
    bool is_weight;  /* it comes from variables, constants and coordinates alone */
    bool has_loads;  /* and not just from coordinates and single numbers */
    bool has_narrow; /* one of those weights is large and narrow */
    int64_t cost;
} source;

typedef struct {
    const target *cpu;
    source *sources;
    narrow_role *roles;
} search;

static bool is_narrow(const kt_tensor *x) {
    return kt_dtype_size(x->type.dtype) <= NARROW_BYTES && x->type.dtype != KT_BOOL;
}

/* Weights */

/* Two weights may share a byte. */
static source stored_weight(const kt_tensor *x) {
    return (source){true, ir_most_elements(x) > 1,
                    is_narrow(x) && 2 * ir_most_elements(x) >= LEAST_DECODED_ELEMENTS};
}

static source source_of(const search *s, const kt_tensor *node) {
    if (node->op == OP_variable || node->op == OP_constant) return stored_weight(node);
    if (node->op == OP_iota) return (source){.is_weight = true};
    if (!ir_has_trait(node, IR_ELEMENTWISE | IR_VIEW) && node->op != OP_gather) return (source){0};
    source all = {true, .cost = ir_has_trait(node, IR_VIEW) ? 0 : op_cost(s->cpu, node->op)};
    FOR_EACH (input, node->inputs) {
        const source *each = &s->sources[(*input)->id];
        all.is_weight &= each->is_weight;
        all.has_loads |= each->has_loads;
        all.has_narrow |= each->has_narrow;
        if (each->has_narrow) all.cost += each->cost;
    }
    return all.is_weight && all.cost <= MOST_DECODING_COST ? all : (source){0};
}

static void judge_weight(search *s, const kt_tensor *node) {
    source *own = &s->sources[node->id];
    *own = source_of(s, node);
    if (!own->is_weight || !node->inputs.count || ir_most_elements(node) < LEAST_DECODED_ELEMENTS)
        return;
    if (own->has_narrow) {
        s->roles[node->id] = DECODES;
    } else if (own->has_loads && node->op == OP_cast && is_narrow(node)) {
        s->roles[node->id] = NARROWS;
        *own = stored_weight(node);
    } else if (!ir_has_trait(node, IR_VIEW)) {
        own->cost = 0;
    }
}

/* The shifts that pick the halves of a byte become constants once their loop is unrolled. */
static void inline_coordinates(search *s, const kt_tensor *node) {
    FOR_EACH (input, node->inputs)
        if (s->roles[node->id] == DECODES && !s->sources[(*input)->id].has_loads)
            s->roles[(*input)->id] = DECODES;
}

/* Other operands */

/* How often the product reads each element of an operand's view. */
static double rereadings(const kt_tensor *dot, size_t side) {
    double count = 1;
    for (int label = 0; label < dot->type.rank; label++)
        if (ir_dot_axis(dot, side, label) < 0)
            count *= (double)dim_highest(&dot->graph->dims, dot->type.dims[label]);
    return count;
}

static void look_through_cast(search *s, const kt_tensor *dot, size_t side) {
    const kt_tensor *x = ir_input(dot, side), *centered = NULL;
    if (dtype_is_float(dot->type.dtype) && rereadings(dot, side) > MOST_WIDENINGS) return;
    while (ir_has_trait(x, IR_VIEW) || x->op == OP_pad)
        x = ir_input(x, 0);
    if (x->op == OP_sub && ir_input(x, 1)->op == OP_broadcast) x = ir_input(centered = x, 0);
    if (x->op != OP_cast || is_narrow(x) || !is_narrow(ir_input(x, 0))) return;
    /* A small weight is better widened once, unless the product is of bytes. */
    if (s->sources[x->id].is_weight && dtype_is_float(dot->type.dtype)) return;
    s->roles[x->id] = WIDENS;
    if (centered) s->roles[centered->id] = WIDENS;
}

static void search_region(search *s, const ir_region *region) {
    FOR_EACH (node, region->nodes) {
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            search_region(s, (*node)->regions[i]);
        judge_weight(s, *node);
        for (size_t side = 0; side < 2 && (*node)->op == OP_dot; side++)
            look_through_cast(s, *node, side);
    }
    for (size_t at = region->nodes.count; at--;)
        inline_coordinates(s, region->nodes.items[at]);
}

narrow_role *find_narrow_roles(arena *scratch, const target *cpu, const ir_function *function) {
    size_t count = function->graph->node_count;
    search s = {cpu, NEW_ARRAY(scratch, source, count), NEW_ARRAY(scratch, narrow_role, count)};
    search_region(&s, function->body);
    return s.roles;
}
