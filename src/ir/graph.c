#include "ir/graph.h"

#include <stdlib.h>
#include <string.h>

#include "ir/data_sizes.h"

const ir_op_info ir_ops[OP_COUNT] = {
#define X(name, operands, ...) {#name, operands, IR_ELEMENTWISE},
    IR_ELEMENTWISE_OPS(X)
#undef X
#define ATTR(name) #name,
#define X(name, operands, traits, attributes) {#name, operands, traits, {attributes NULL}},
        IR_TENSOR_OPS(X)
#undef X
#undef ATTR
};

kt_graph *kt_graph_new_with_store(kt_store *store) {
    kt_graph *g = store ? calloc(1, sizeof *g) : NULL;
    if (!g) return NULL;
    g->dims.memory = &g->memory;
    g->node_count = 1; /* so that only a function's body has a first id of 0 */
    g->scope = "";
    g->store = kt_store_retain(store);
    g->poison = (kt_tensor){g, OP_parameter, .type.dtype = KT_F32, .scope = "", .is_poison = true};
    return g;
}

kt_graph *kt_graph_new(void) {
    kt_store *store = kt_store_new();
    kt_graph *g = kt_graph_new_with_store(store);
    kt_store_release(store);
    return g;
}

void kt_graph_free(kt_graph *graph) {
    if (!graph) return;
    while (graph->cleanups.count) {
        struct ir_cleanup cleanup = POP(graph->cleanups);
        cleanup.run(cleanup.context);
    }
    kt_store_release(graph->store);
    arena_free(&graph->memory);
    free(graph);
}

void *kt_graph_alloc(kt_graph *graph, size_t bytes) {
    return graph ? arena_alloc(&graph->memory, bytes, 1) : NULL;
}

kt_store *kt_graph_store(const kt_graph *graph) {
    return graph ? graph->store : NULL;
}

kt_list ir_keep_list(kt_graph *g, kt_list list) {
    kt_tensor **items = arena_copy(&g->memory, list.items, list.count, sizeof(kt_tensor *));
    return (kt_list){items ? list.count : 0, items};
}

bool ir_check_sizes(kt_graph *g, kt_ints sizes) {
    FOR_EACH (size, sizes) {
        if (dim_is_constant(*size) || dim_expr_of(&g->dims, *size)) continue;
        ir_fail(g, "a size is of another graph, or came from C arithmetic on a named size "
                   "(use kt_dim_add and the like)");
        return false;
    }
    return true;
}

static void append_captures(kt_graph *g, kt_tensor *node) {
    VECTOR(kt_tensor *) inputs = {0};
    FOR_EACH (operand, node->inputs)
        PUSH(&g->memory, inputs, *operand);
    for (int i = 0; i < 2 && node->regions[i]; i++) {
        FOR_EACH (captured, node->regions[i]->captures)
            PUSH(&g->memory, inputs, *captured);
        FOR_EACH (inner, node->regions[i]->nodes)
            node->has_effects |= (*inner)->has_effects;
    }
    node->inputs = (kt_list){inputs.count, inputs.items};
}

/* Gives the node its own copy of all that the draft borrowed from its builder. */
static void keep_parts(kt_graph *g, kt_tensor *node) {
    arena *memory = &g->memory;
    if (node->regions[0])
        append_captures(g, node);
    else
        node->inputs = ir_keep_list(g, node->inputs);
    for (int i = 0; i < IR_MAX_ATTRIBUTES; i++) {
        kt_ints *list = &node->attributes[i];
        if (list->items) list->items = arena_copy(memory, list->items, list->count, sizeof(kt_dim));
    }
    node->text = arena_string(memory, node->text);
    if (node->callee) {
        ir_callee callee = *node->callee;
        callee.symbol = arena_string(memory, callee.symbol);
        node->callee = arena_copy(memory, &callee, 1, sizeof callee);
        node->has_effects = callee.has_effects;
    }
}

kt_tensor *ir_add(kt_graph *g, kt_tensor draft) {
    if (ir_failed(g)) return &g->poison;
    FOR_EACH (input, draft.inputs)
        if ((*input)->is_poison) return ir_fail(g, "an operand is the result of a failed op");
    bool known = ir_check_sizes(g, ir_shape(&draft));
    for (int i = 0; i < IR_MAX_ATTRIBUTES; i++)
        known = known && ir_check_sizes(g, draft.attributes[i]);

    draft.graph = g;
    draft.id = g->node_count;
    draft.operand_count = draft.inputs.count;
    draft.has_effects = ir_has_trait(&draft, IR_EFFECT | IR_ORDERED);
    if (!draft.scope) draft.scope = g->scope, draft.recompute = g->recompute;
    if (!draft.requirements) draft.requirements = g->caller.requirements;
    if (!known || !ir_infer(&draft)) return &g->poison;

    keep_parts(g, &draft);
    kt_tensor *node = arena_copy(&g->memory, &draft, 1, sizeof draft);
    if (!ir_failed(g)) ir_link_measures(node);
    if (ir_failed(g)) return &g->poison;
    g->node_count++;
    return node;
}

bool ir_is_uniform(const kt_tensor *node, scalar *value) {
    while (ir_has_trait(node, IR_VIEW))
        node = ir_input(node, 0);
    if (node->op != OP_constant || ir_element_count(node->graph, &node->type) != 1) return false;
    *value = scalar_load(node->type.dtype, node->data, 0);
    return true;
}

ir_type ir_type_of(kt_graph *g, kt_dtype dtype, kt_ints shape) {
    ir_type type = {.dtype = dtype};
    if (shape.count > KT_MAX_RANK)
        ir_fail(g, "rank %zu is above the limit of %d", shape.count, KT_MAX_RANK);
    else if (shape.count && !shape.items)
        ir_fail(g, "the shape is NULL");
    else
        FOR_EACH (size, shape)
            type.dims[type.rank++] = *size;
    return type;
}

bool ir_type_equal(const ir_type *a, const ir_type *b) {
    return a->dtype == b->dtype && a->rank == b->rank &&
           !memcmp(a->dims, b->dims, a->rank * sizeof(kt_dim));
}

kt_dim ir_element_count(kt_graph *g, const ir_type *type) {
    return dim_product(&g->dims, type->dims, type->rank);
}

const char *ir_print_type(text *out, const kt_graph *g, const ir_type *type) {
    text_printf(out, "%s[", dtype_short_name(type->dtype));
    for (int axis = 0; axis < type->rank; axis++) {
        if (axis) text_printf(out, ",");
        dim_print(out, &g->dims, type->dims[axis]);
    }
    text_printf(out, "]");
    return text_string(out);
}
