/* Local rewrites of the tensor IR, with constant folding and common subexpression elimination
 * (CSE). None of them changes a value, not even a NaN or a signed zero.
 *
 *     a = mul x, 1                    b = exp x
 *     b = exp a               =>      d = add b, b
 *     c = exp x
 *     d = add b, c
 */
#include "rewrite/simplify.h"

#include <math.h>
#include <string.h>

#include "ir/interpreter.h"
#include "rewrite/passes.h"

/* Larger results are cheaper to compute than to keep. [none] */
enum { MOST_EVALUATED_ELEMENTS = 1024 };

typedef struct {
    map known;                /* nodes, by their contents */
    VECTOR(kt_tensor *) made; /* in the open regions */
    map expired;              /* made in a region that has ended, and so out of reach */
} simplifier;

/* CSE */

typedef VECTOR(int64_t) fingerprint;

static void add_bytes(arena *memory, fingerprint *key, const char *bytes, size_t count) {
    for (size_t at = 0; at < count; at += sizeof(int64_t)) {
        int64_t word = 0;
        memcpy(&word, bytes + at, MIN(count - at, sizeof word));
        PUSH(memory, *key, word);
    }
}

static fingerprint fingerprint_of(arena *memory, const kt_tensor *node) {
    fingerprint key = {0};
    PUSH(memory, key,
         node->op | node->type.dtype << 8 | node->type.rank << 16 | node->is_unspecified << 24);
    add_bytes(memory, &key, (const char *)node->type.dims, node->type.rank * sizeof(kt_dim));
    FOR_EACH (input, node->inputs)
        PUSH(memory, key, (*input)->id);
    for (int i = 0; i < IR_MAX_ATTRIBUTES; i++)
        FOR_EACH (item, node->attributes[i])
            PUSH(memory, key, *item);
    if (node->text) add_bytes(memory, &key, node->text, strlen(node->text));
    if (node->op != OP_constant) return key;
    kt_dim count = ir_element_count(node->graph, &node->type);
    if (count <= MOST_EVALUATED_ELEMENTS)
        add_bytes(memory, &key, node->data, count * kt_dtype_size(node->type.dtype));
    else
        PUSH(memory, key, (int64_t)(intptr_t)node->data);
    return key;
}

kt_tensor *merged(ir_rewriter *r, kt_tensor *node) {
    simplifier *s = r->context;
    if (node->is_poison || node->has_effects || ir_has_trait(node, IR_TUPLE)) return node;
    fingerprint key = fingerprint_of(r->scratch, node);
    kt_tensor *equal = map_get(&s->known, key.items, key.count * sizeof(int64_t));
    if (equal && !map_get_at(&s->expired, equal)) return equal;
    map_put(r->scratch, &s->known, key.items, key.count * sizeof(int64_t), node);
    if (!node->is_global) PUSH(r->scratch, s->made, node);
    return node;
}

/* Rules */

kt_tensor *simplified_view(ir_rewriter *r, ir_op op, kt_tensor *x, const ir_type *like) {
    ir_type type = *like;
    type.dtype = x->type.dtype;
    return simplified(r, (kt_tensor){.op = op, .type = type, .inputs = KT_LIST(x)});
}

static bool are_constant(kt_ints sizes) {
    FOR_EACH (size, sizes)
        if (!dim_is_constant(*size)) return false;
    return true;
}

static kt_tensor *evaluate_constants(ir_rewriter *r, kt_tensor *node) {
    kt_dim count = ir_element_count(r->g, &node->type);
    const void *operands[3];
    if (node->op == OP_size && dim_is_constant(ir_single(node->size.value))) {
        scalar size =
            scalar_cast(node->type.dtype, KT_I64, (scalar){.i = ir_single(node->size.value)});
        return merged(r, ir_scalar(r->g, node->type.dtype, size));
    }
    if (!node->inputs.count || node->inputs.count > COUNT_OF(operands) || node->has_effects ||
        node->op == OP_broadcast || !are_constant(ir_shape(node)) ||
        count > MOST_EVALUATED_ELEMENTS)
        return NULL;
    /* Widened, quantized weights would no longer be known for bytes. */
    kt_dtype from = ir_input(node, 0)->type.dtype;
    if (node->op == OP_cast && count > 1 && (from == KT_I8 || from == KT_U8)) return NULL;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const kt_tensor *input = ir_input(node, i);
        if (input->op != OP_constant ||
            ir_element_count(r->g, &input->type) > MOST_EVALUATED_ELEMENTS)
            return NULL;
        operands[i] = input->data;
    }
    for (int i = 0; i < IR_MAX_ATTRIBUTES; i++)
        if (!are_constant(node->attributes[i])) return NULL;
    void *result = arena_alloc(r->scratch, count, kt_dtype_size(node->type.dtype));
    if (!ir_interpret_node(node, operands, result)) return ir_out_of_memory(r->g);
    return merged(r, ir_constant(r->g, node->type, result));
}

bool is_everywhere(const kt_tensor *x, double number) {
    scalar element;
    if (!ir_is_uniform(x, &element)) return false;
    double found = scalar_to_double(x->type.dtype, element);
    return found == number &&
           (!dtype_is_float(x->type.dtype) || !signbit(found) == !signbit(number));
}

static kt_tensor *drop_identities(ir_rewriter *r, kt_tensor *node) {
    if (!ir_has_trait(node, IR_ELEMENTWISE)) return NULL;
    kt_tensor *a = ir_input(node, 0), *b = ir_input(node, MIN(1, node->inputs.count - 1));
    switch (node->op) {
    case OP_identity:
    case OP_stop_gradient: return a;
    case OP_cast:
        if (a->type.dtype == node->type.dtype) return a;
        /* Adding a zero point of 0 changes only the sign of a zero, which an integer lacks. */
        if (!dtype_is_integer(node->type.dtype) || a->op != OP_add ||
            !is_everywhere(ir_input(a, 1), 0))
            return NULL;
        return simplified(r, (kt_tensor){.op = OP_cast,
                                         .type.dtype = node->type.dtype,
                                         .inputs = KT_LIST(ir_input(a, 0))});
    case OP_neg: return a->op == OP_neg ? ir_input(a, 0) : NULL;
    case OP_add: return is_everywhere(b, -0.0) ? a : is_everywhere(a, -0.0) ? b : NULL;
    case OP_sub: return is_everywhere(b, 0) ? a : NULL;
    case OP_mul: return is_everywhere(b, 1) ? a : is_everywhere(a, 1) ? b : NULL;
    case OP_div: return is_everywhere(b, 1) ? a : NULL;
    case OP_pow:
        if (!is_everywhere(b, 2)) return is_everywhere(b, 1) ? a : NULL;
        return simplified(r, (kt_tensor){.op = OP_mul, .inputs = KT_LIST(a, a)});
    case OP_select:
        if (is_everywhere(a, 1) || b == ir_input(node, 2)) return b;
        return is_everywhere(a, 0) ? ir_input(node, 2) : NULL;
    default: return NULL;
    }
}

/* The gradient of a clip asks whether x is its own minimum with a bound. Asking the bound spares
 * the backward pass a load of the result. */
static kt_tensor *compare_with_bound(ir_rewriter *r, kt_tensor *node) {
    for (size_t side = 0; side < 2 && node->op == OP_equal; side++) {
        kt_tensor *x = ir_input(node, side), *extreme = ir_input(node, !side);
        if ((extreme->op != OP_min && extreme->op != OP_max) || ir_input(extreme, 0) != x) continue;
        kt_tensor *bound = ir_input(extreme, 1);
        if (bound->op != OP_broadcast) continue;
        kt_list operands = extreme->op == OP_min ? KT_LIST(x, bound) : KT_LIST(bound, x);
        return simplified(r, (kt_tensor){.op = OP_less_equal, .inputs = operands});
    }
    return NULL;
}

/* An op on nothing but broadcasts does its work once, before the broadcast. */
static kt_tensor *compute_before_broadcast(ir_rewriter *r, kt_tensor *node) {
    if (!ir_has_trait(node, IR_ELEMENTWISE)) return NULL;
    ir_type small = {node->type.dtype};
    FOR_EACH (input, node->inputs) {
        if ((*input)->op != OP_broadcast) return NULL;
        small.rank = MAX(small.rank, ir_input(*input, 0)->type.rank);
    }
    for (int back = 1; back <= small.rank; back++) {
        small.dims[small.rank - back] = 1;
        FOR_EACH (input, node->inputs) {
            const ir_type *source = &ir_input(*input, 0)->type;
            if (back <= source->rank && source->dims[source->rank - back] != 1)
                small.dims[small.rank - back] = node->type.dims[node->type.rank - back];
        }
    }
    if (ir_element_count(r->g, &small) == ir_element_count(r->g, &node->type) &&
        small.rank == node->type.rank)
        return NULL;
    kt_tensor *operands[3];
    for (size_t i = 0; i < node->inputs.count; i++)
        operands[i] = simplified_view(r, OP_broadcast, ir_input(ir_input(node, i), 0), &small);
    kt_tensor draft = {.op = node->op, .type = small, .inputs = {node->inputs.count, operands}};
    return simplified_view(r, OP_broadcast, simplified(r, draft), &node->type);
}

static kt_tensor *merge_views(ir_rewriter *r, kt_tensor *node) {
    if (!ir_has_trait(node, IR_VIEW)) return NULL;
    kt_tensor *x = ir_input(node, 0);
    if (node->op == OP_reshape || node->op == OP_broadcast) {
        if (ir_type_equal(&x->type, &node->type)) return x;
        if (x->op == node->op) return simplified_view(r, node->op, ir_input(x, 0), &node->type);
    }
    if (x->op == OP_broadcast && ir_input(x, 0)->type.rank == 0)
        return simplified_view(r, OP_broadcast, ir_input(x, 0), &node->type);
    return NULL;
}

static kt_tensor *drop_trivial_reductions(ir_rewriter *r, kt_tensor *node) {
    if (node->op != OP_reduce) return NULL;
    kt_tensor *x = ir_input(node, 0);
    FOR_EACH (axis, node->reduce.axes)
        if (x->type.dims[*axis] != 1) return NULL;
    return simplified_view(r, OP_reshape, x, &node->type);
}

static kt_tensor *drop_empty_padding(ir_rewriter *r, kt_tensor *node) {
    (void)r;
    if (node->op != OP_pad || !ir_type_equal(&node->type, &ir_input(node, 0)->type)) return NULL;
    return ir_input(node, 0);
}

/* A running sum of ones only counts. Keras makes its causal masks so, and as an iota they need no
 * memory. */
static kt_tensor *count_by_iota(ir_rewriter *r, kt_tensor *node) {
    if (node->op != OP_cumulative || ir_single(node->cumulative.combiner) != OP_add ||
        !is_everywhere(ir_input(node, 0), 1))
        return NULL;
    int axis = (int)ir_single(node->cumulative.axis);
    ir_type counts = node->type;
    counts.dtype = KT_I32;
    const int64_t exact_in_f32 = 1 << 24;
    if (dim_highest(&r->g->dims, counts.dims[axis]) > exact_in_f32) return NULL;
    kt_tensor *one =
        simplified_view(r, OP_broadcast, merged(r, ir_number(r->g, KT_I32, 1)), &counts);
    kt_tensor next = {.op = OP_add, .inputs = KT_LIST(merged(r, ir_iota(r->g, counts, axis)), one)};
    return simplified(r, (kt_tensor){.op = OP_cast,
                                     .type.dtype = node->type.dtype,
                                     .inputs = KT_LIST(simplified(r, next))});
}

kt_tensor *simplified(ir_rewriter *r, kt_tensor draft) {
    static simplify_rule *const rules[] = {
        evaluate_constants, drop_identities,  compare_with_bound, compute_before_broadcast,
        merge_views,        merge_transposes, sink_transposes,    drop_trivial_reductions,
        drop_empty_padding, count_by_iota,    widen_scatter,      gather_first,
        fill_only_targets,
    };
    kt_tensor *node = ir_add(r->g, draft);
    for (size_t i = 0; i < COUNT_OF(rules) && !node->is_poison; i++) {
        kt_tensor *better = rules[i](r, node);
        if (better) return better;
    }
    return merged(r, node);
}

/* Regions */

static const ir_region *simplify_region(ir_rewriter *r, const ir_region *region) {
    simplifier *s = r->context;
    size_t first = s->made.count;
    const ir_region *simpler = ir_rewrite_region(r, region);
    while (s->made.count > first) {
        kt_tensor *inner = POP(s->made);
        map_put_at(r->scratch, &s->expired, inner, inner);
    }
    return simpler;
}

static kt_tensor *simplify_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    scalar condition;
    if (old->op == OP_cond && ir_is_uniform(ir_input(&draft, 0), &condition))
        return ir_tuple(r->g, ir_rewrite_inline(r, old->regions[!condition.u], KT_NO_TENSORS));
    if (!ir_has_trait(old, IR_TUPLE)) return simplified(r, draft);
    for (int i = 0; i < 2 && old->regions[i]; i++)
        draft.regions[i] = simplify_region(r, old->regions[i]);
    return ir_add(r->g, draft);
}

const ir_region *simplify(arena *scratch, const ir_function *function) {
    simplifier s = {0};
    ir_rewriter r = {scratch, function->graph, simplify_node, .context = &s};
    return ir_rewrite_body(&r, function->body);
}
