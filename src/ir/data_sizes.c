#include "ir/data_sizes.h"

#include <inttypes.h>
#include <string.h>

#include "ir/build.h"

/* Symbols */

static bool is_taken(const kt_graph *g, const char *name) {
    FOR_EACH (named, g->named_sizes)
        if (!strcmp(dim_expr_of(&g->dims, *named)->name, name)) return true;
    FOR_EACH (size, g->data_sizes)
        if (!strcmp(dim_expr_of(&g->dims, size->symbol)->name, name)) return true;
    return false;
}

kt_dim ir_new_data_size(kt_graph *g, const char *name, kt_dim limit) {
    for (size_t suffix = g->data_sizes.count; name && is_taken(g, name); suffix++)
        name = text_format(&g->memory, "%s_%zu", name, suffix);
    if (ir_failed(g)) return 0;
    kt_dim symbol = dim_new_data_size(&g->dims, name, limit, g->data_sizes.count + 1);
    return symbol && PUSH(&g->memory, g->data_sizes, (ir_data_size){symbol}) ? symbol : 0;
}

kt_dim ir_measure(kt_tensor *count, kt_dim limit) {
    kt_graph *g = count->graph;
    const char *caller = g->caller.name ? g->caller.name : "measure";
    text *name = SHORT_TEXT(96), *place = SHORT_TEXT(384);
    text_printf(name, "%s_%zu", caller, g->data_sizes.count);
    text_printf(place, "%s", caller);
    if (*g->scope) text_printf(place, " in '%s'", g->scope);
    kt_dim symbol = ir_new_data_size(g, name->chars, limit);
    kt_tensor draft = {.op = OP_measure,
                       .inputs = KT_LIST(count),
                       .attributes = {KT_INTS(symbol)},
                       .text = place->chars};
    return ir_add(g, draft)->is_poison ? 0 : symbol;
}

ir_data_size *ir_last_data_size(const kt_graph *g, kt_dim dim) {
    const dim_expr *expr = dim_expr_of(&g->dims, dim);
    return expr && expr->last_data ? &g->data_sizes.items[expr->last_data - 1] : NULL;
}

bool ir_depends_on_data(const kt_graph *g, const ir_type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (ir_last_data_size(g, type->dims[axis])) return true;
    return false;
}

/* Edges */

typedef struct {
    kt_graph *g;
    VECTOR(kt_tensor *) measures;
} linking;

static void link_symbol(void *context, const dim_expr *symbol) {
    linking *l = context;
    if (!symbol->last_data) return;
    kt_tensor *measure = ir_last_data_size(l->g, symbol->self)->measure;
    FOR_EACH (known, l->measures)
        if (*known == measure) return;
    if (measure)
        PUSH(&l->g->memory, l->measures, measure);
    else
        ir_fail(l->g, "size '%s' is used before it is measured", symbol->name);
}

static void link_sizes(linking *l, kt_ints sizes) {
    FOR_EACH (size, sizes)
        if (ir_last_data_size(l->g, *size)) dim_visit_symbols(&l->g->dims, *size, link_symbol, l);
}

static void follow(kt_tensor *node, kt_list earlier) {
    FOR_EACH (x, earlier) {
        const kt_tensor *last = (*x)->last_measure;
        if (last && (!node->last_measure || last->id > node->last_measure->id))
            node->last_measure = last;
    }
}

static bool holds(const ir_region *region, const kt_tensor *wanted) {
    FOR_EACH (node, region->nodes)
        if (*node == wanted) return true;
    return false;
}

void ir_link_measures(kt_tensor *node) {
    kt_graph *g = node->graph;
    node->measures = KT_NO_TENSORS;
    node->last_measure = NULL;
    if (!g->data_sizes.count) return;
    linking l = {g};
    link_sizes(&l, ir_shape(node));
    FOR_EACH (type, node->results)
        link_sizes(&l, (kt_ints){type->rank, type->dims});
    for (const ir_requirement *own = node->requirements; own; own = own->earlier)
        link_sizes(&l, KT_INTS(own->slack));
    for (int i = 0; i < IR_MAX_ATTRIBUTES && node->op != OP_measure; i++)
        link_sizes(&l, node->attributes[i]);
    if (node->op == OP_measure)
        link_sizes(&l, KT_INTS(dim_expr_of(&g->dims, ir_single(node->measure.value))->extent));

    for (int i = 0; i < 2 && node->regions[i]; i++)
        FOR_EACH (measure, l.measures)
            if (holds(node->regions[i], *measure))
                ir_fail(g, "size '%s' is measured inside a branch or a loop, and cannot leave it",
                        DIM_TEXT(&g->dims, ir_single((*measure)->measure.value)));
    node->measures = (kt_list){l.measures.count, l.measures.items};
    follow(node, node->inputs);
    follow(node, node->measures);
    if (node->op != OP_measure || ir_failed(g)) return;
    node->last_measure = node;
    ir_last_data_size(g, ir_single(node->measure.value))->measure = node;
}

bool ir_measures_inside(const kt_tensor *node) {
    for (int i = 0; i < 2 && node->regions[i]; i++)
        FOR_EACH (inner, node->regions[i]->nodes)
            if ((*inner)->op == OP_measure || ir_measures_inside(*inner)) return true;
    return false;
}

/* Checks */

bool ir_is_due(const kt_graph *g, const ir_requirement *needed, kt_dim size) {
    const ir_data_size *last = ir_last_data_size(g, needed->slack);
    return (last ? last->symbol : 0) == size;
}

const char *ir_measure_failure(text *out, const kt_tensor *measure) {
    const dim_pool *dims = &measure->graph->dims;
    const dim_expr *size = dim_expr_of(dims, ir_single(measure->measure.value));
    text_printf(out, "%s: size '%s' must be from 0 to its bound of %s, but the data make it",
                measure->text, size->name, DIM_TEXT(dims, size->extent));
    return text_string(out);
}

static void require_bounds(kt_graph *g, const ir_region *region) {
    FOR_EACH (item, region->nodes) {
        const kt_tensor *node = *item;
        if (node->op == OP_measure &&
            dim_highest(&g->dims, ir_single(node->measure.value)) == DIM_LIMIT)
            ir_fail(g,
                    "%s: a size depends on data, and nothing bounds it; give a bound with "
                    "--data-max N, or with the option data_max",
                    node->text);
        for (int i = 0; i < 2 && node->regions[i]; i++)
            require_bounds(g, node->regions[i]);
    }
}

void ir_require_data_bounds(const ir_function *function) {
    if (function->body) require_bounds(function->graph, function->body);
}

/* Reporting */

static kt_tensor *shape_of(const kt_tensor *x) {
    kt_tensor *sizes[KT_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++)
        sizes[axis] = ir_reshape(ir_size(x->graph, KT_I64, x->type.dims[axis]), KT_SHAPE(1));
    return ir_concatenate((kt_list){x->type.rank, sizes}, 0);
}

bool ir_output_is_measured(const ir_function *function, size_t index) {
    kt_list results = function->body->results;
    if (index >= results.count - function->state_count - function->shape_count) return false;
    return (function->had_data_sizes && function->had_data_sizes[index]) ||
           ir_depends_on_data(function->graph, &results.items[index]->type);
}

void ir_report_shapes(arena *scratch, ir_function *function) {
    kt_graph *g = function->graph;
    const ir_region *body = function->body;
    size_t outputs = body->results.count - function->state_count;
    VECTOR(kt_tensor *) results = {0};
    for (size_t i = 0; i < outputs; i++)
        PUSH(scratch, results, body->results.items[i]);
    for (size_t i = 0; i < outputs; i++)
        if (ir_output_is_measured(function, i))
            PUSH(scratch, results, shape_of(body->results.items[i]));
    function->shape_count = results.count - outputs;
    if (!function->shape_count) return;
    for (size_t i = outputs; i < body->results.count; i++)
        PUSH(scratch, results, body->results.items[i]);
    function->body = ir_close_region(g, 0, body->parameters,
                                     (kt_list){results.count, results.items}, body->nodes);
}
