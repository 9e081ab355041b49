/* Asking about tensors, and arithmetic on sizes. */
#include <inttypes.h>
#include <string.h>

#include "frontend/api.h"
#include "keratin/variables.h"

kt_graph *kt_tensor_graph(const kt_tensor *x) {
    return x ? x->graph : NULL;
}

kt_dtype kt_tensor_dtype(const kt_tensor *x) {
    return x ? x->type.dtype : KT_DEFAULT_DTYPE;
}

kt_ints kt_tensor_shape(const kt_tensor *x) {
    return x ? ir_shape(x) : (kt_ints){0};
}

const char *kt_tensor_name(const kt_tensor *x) {
    return x && x->graph && (x->op == OP_parameter || x->op == OP_variable) ? x->text : NULL;
}

kt_dim kt_dim_named(kt_graph *graph, const char *name, int64_t maximum) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return 0;
    if (!text_is_identifier(name)) ir_fail(g, "the name must be a C identifier");
    if (maximum < 0 || maximum >= DIM_LIMIT) ir_fail(g, "%" PRId64 " is no maximum", maximum);
    if (ir_failed(g)) return 0;

    int64_t highest = maximum ? maximum : DIM_LIMIT;
    FOR_EACH (known, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *known);
        if (strcmp(size->name, name) != 0) continue;
        if (size->highest != highest) ir_fail(g, "'%s' already has another maximum", name);
        return *known;
    }
    FOR_EACH (measured, g->data_sizes) {
        if (strcmp(dim_expr_of(&g->dims, measured->symbol)->name, name) != 0) continue;
        ir_fail(g, "'%s' is the name of a size that depends on data", name);
        return 0;
    }
    kt_dim size = dim_new_size(&g->dims, name, highest);
    if (size) PUSH(&g->memory, g->named_sizes, size);
    return size;
}

bool kt_dim_is_constant(kt_dim dim) {
    return dim_is_constant(dim);
}

static kt_dim combine(kt_graph *g, kt_dim (*op)(dim_pool *, kt_dim, kt_dim), kt_dim a, kt_dim b) {
    if (!g || !ir_check_sizes(g, KT_INTS(a, b))) return 0;
    kt_dim result = op(&g->dims, a, b);
    return ir_failed(g) ? 0 : result;
}

kt_dim kt_dim_add(kt_graph *graph, kt_dim a, kt_dim b) {
    return combine(graph, dim_add, a, b);
}

kt_dim kt_dim_subtract(kt_graph *graph, kt_dim a, kt_dim b) {
    return combine(graph, dim_sub, a, b);
}

kt_dim kt_dim_multiply(kt_graph *graph, kt_dim a, kt_dim b) {
    return combine(graph, dim_mul, a, b);
}

kt_dim kt_dim_divide(kt_graph *graph, kt_dim a, kt_dim b) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (g && dim_is_constant(b)) ir_require_at_least(g, b, 1, "the divisor");
    return combine(graph, dim_div, a, b);
}

kt_dim kt_dim_minimum(kt_graph *graph, kt_dim a, kt_dim b) {
    return combine(graph, dim_min, a, b);
}

kt_dim kt_dim_maximum(kt_graph *graph, kt_dim a, kt_dim b) {
    return combine(graph, dim_max, a, b);
}

/* Keras's questions */

typedef struct {
    kt_tensor *from;
    bool found;
} placeholder_search;

static void find_placeholder(arena *scratch, void *context) {
    placeholder_search *search = context;
    map seen = {0};
    VECTOR(kt_tensor *) work = {0};
    PUSH(scratch, work, search->from);
    while (work.count && !search->found) {
        kt_tensor *node = POP(work);
        if (map_get_at(&seen, node)) continue;
        map_put_at(scratch, &seen, node, node);
        search->found = node->op == OP_parameter && node->text;
        FOR_EACH (input, node->inputs)
            PUSH(scratch, work, *input);
        FOR_EACH (measure, node->measures)
            PUSH(scratch, work, *measure);
    }
}

bool kt_is_keras_tensor(kt_tensor *x) {
    API_BEGIN(NULL, KT_LIST(x));
    placeholder_search search = {x, false};
    if (!call.poison && !arena_run(find_placeholder, &search)) ir_out_of_memory(g);
    return search.found;
}

kt_dim kt_axis_size(kt_tensor *x, int64_t axis) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return 1;
    int found = api_axis(g, axis, x->type.rank);
    return ir_failed(g) ? 1 : x->type.dims[found];
}

kt_ints kt_int_shape(kt_tensor *x) {
    API_BEGIN(NULL, KT_LIST(x));
    int64_t *sizes = call.poison ? NULL : NEW_ARRAY(&g->memory, int64_t, x->type.rank);
    if (!sizes) return (kt_ints){0};
    for (int axis = 0; axis < x->type.rank; axis++)
        sizes[axis] = dim_is_constant(x->type.dims[axis]) ? x->type.dims[axis] : -1;
    return (kt_ints){x->type.rank, sizes};
}

kt_ints kt_get_variable_shape(kt_tensor *x) {
    API_BEGIN(NULL, KT_LIST(x));
    return kt_int_shape(x);
}

int64_t kt_ndim(const kt_tensor *x) {
    return x && !x->is_poison ? x->type.rank : -1;
}

int64_t kt_count_params(kt_tensor *x) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return -1;
    kt_dim count = ir_element_count(g, &x->type);
    if (!dim_is_constant(count)) ir_fail(g, "the count, %s, is open", DIM_TEXT(&g->dims, count));
    return ir_failed(g) ? -1 : count;
}
