#include "ir/verify.h"

#include <inttypes.h>

typedef struct {
    arena *scratch;
    kt_graph *g;
    const kt_tensor *culprit; /* the node being checked when the first error came */
} verifier;

static void verify_region(verifier *v, const ir_region *region, bool is_inner);

static void define(verifier *v, map *visible, kt_tensor *node) {
    if (node->graph != v->g || node->is_poison) ir_fail(v->g, "a value is not of this graph");
    if (map_get_at(visible, node)) ir_fail(v->g, "a value is defined twice");
    map_put_at(v->scratch, visible, node, node);
}

static void require_visible(verifier *v, const map *visible, kt_list values, const char *what) {
    for (size_t i = 0; i < values.count; i++)
        if (!map_get_at(visible, values.items[i]))
            ir_fail(v->g, "%s %zu is neither defined earlier in its region nor captured", what, i);
}

/* What ir_add derives from a node's regions: its inputs past the operands, and its effects. */
static void verify_summary(verifier *v, const kt_tensor *node) {
    size_t next = node->operand_count;
    bool matches = true;
    bool has_effects =
        ir_has_trait(node, IR_EFFECT | IR_ORDERED) || (node->callee && node->callee->has_effects);
    for (int i = 0; i < 2 && node->regions[i]; i++) {
        FOR_EACH (captured, node->regions[i]->captures)
            matches = matches && next < node->inputs.count && ir_input(node, next++) == *captured;
        FOR_EACH (inner, node->regions[i]->nodes)
            has_effects |= (*inner)->has_effects;
    }
    if (!matches || next != node->inputs.count)
        ir_fail(v->g, "its inputs are not its operands and then its regions' captures");
    if (has_effects != node->has_effects) ir_fail(v->g, "it is wrong about having effects");
}

static void verify_type(verifier *v, const kt_tensor *node) {
    kt_tensor again = *node;
    if (ir_failed(v->g) || !ir_infer(&again)) return;
    if (!ir_type_equal(&again.type, &node->type))
        ir_fail(v->g, "its type is %s, but its shape rule gives %s", TYPE_TEXT(node),
                TYPE_TEXT(&again));
    bool matches = again.results.count == node->results.count;
    for (size_t i = 0; matches && i < node->results.count; i++)
        matches = ir_type_equal(&again.results.items[i], &node->results.items[i]);
    if (!matches) ir_fail(v->g, "its results are not those that its shape rule gives");
}

static void verify_node(verifier *v, const map *visible, const kt_tensor *node, bool is_inner) {
    if (node->op == OP_parameter) ir_fail(v->g, "it is not a parameter of its region");
    if (node->op == OP_assign && is_inner) ir_fail(v->g, "it is inside a branch or a loop");
    if (node->op == OP_constant && !node->data) ir_fail(v->g, "it has no data");
    require_visible(v, visible, node->inputs, "input");
    require_visible(v, visible, node->measures, "measure");
    FOR_EACH (input, node->inputs)
        if ((*input)->id >= node->id) ir_fail(v->g, "it is older than one of its inputs");
    verify_summary(v, node);
    verify_type(v, node);
    for (int i = 0; i < 2 && node->regions[i] && !ir_failed(v->g); i++)
        verify_region(v, node->regions[i], true);
}

static void verify_region(verifier *v, const ir_region *region, bool is_inner) {
    map visible = {0};
    if (!is_inner && region->captures.count) ir_fail(v->g, "its body has captures");
    FOR_EACH (captured, region->captures)
        define(v, &visible, *captured);
    FOR_EACH (parameter, region->parameters) {
        if ((*parameter)->op != OP_parameter) ir_fail(v->g, "a parameter is some other op");
        define(v, &visible, *parameter);
    }
    FOR_EACH (node, region->nodes) {
        if (ir_failed(v->g)) return;
        verify_node(v, &visible, *node, is_inner);
        define(v, &visible, *node);
        if (ir_failed(v->g) && !v->culprit) v->culprit = *node;
    }
    require_visible(v, &visible, region->results, "result");
}

bool ir_verify(arena *scratch, const ir_function *function, const char *stage) {
    kt_graph *g = function->graph;
    if (ir_failed(g)) return false;
    verifier v = {scratch, g};
    verify_region(&v, function->body, false);
    if (!ir_failed(g)) return true;

    text message = {scratch};
    text_printf(&message, "function '%s' is malformed after %s", function->name, stage);
    if (v.culprit)
        text_printf(&message, ", at %s (node %" PRIu32 ")", ir_ops[v.culprit->op].name,
                    v.culprit->id);
    text_printf(&message, ": %s", kt_graph_error(g));
    kt_graph_clear_error(g);
    ir_fail(g, "%s", text_string(&message));
    return false;
}
