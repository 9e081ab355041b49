/* Asking about tensors, and arithmetic on sizes. */
#include <inttypes.h>
#include <string.h>

#include "frontend/api.h"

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
