/* Scaled dot-product attention. */
#include <float.h>

#include "frontend/formula.h"
#include "keratin/activations.h"
#include "keratin/layers.h"
#include "keratin/linalg.h"

enum { BATCH, STEPS, HEADS, DEPTH, RANK };

/* Below any real score. Unlike -infinity, it leaves a row with no visible key finite. */
#define HIDDEN (-FLT_MAX / 2)

/* How many query heads share each head of the keys. */
static kt_dim group_size(const kt_tensor *query, const kt_tensor *key) {
    kt_graph *g = query->graph;
    kt_dim heads = query->type.dims[HEADS], shared = key->type.dims[HEADS];
    if (heads == shared) return 1;
    ir_require_at_least(g, shared, 1, "the number of heads");
    if (ir_failed(g)) return 1;
    ir_require_equal(g, dim_mod(&g->dims, heads, shared), 0,
                     "the query's heads modulo the key's, and zero,");
    return dim_div(&g->dims, heads, shared);
}

/* [batch, heads, queries, keys] */
static kt_tensor *products(kt_tensor *query, kt_tensor *key, kt_dim group) {
    if (group == 1) return kt_einsum("bqhd,bkhd->bhqk", query, key);
    const kt_dim *q = query->type.dims, *k = key->type.dims;
    kt_tensor *grouped = ir_reshape(query, KT_SHAPE(q[BATCH], q[STEPS], k[HEADS], group, q[DEPTH]));
    return ir_reshape(kt_einsum("bqhgd,bkhd->bhgqk", grouped, key),
                      KT_SHAPE(q[BATCH], q[HEADS], q[STEPS], k[STEPS]));
}

static kt_tensor *mixed(kt_tensor *weights, kt_tensor *value, kt_dim group) {
    if (group == 1) return kt_einsum("bhqk,bkhd->bqhd", weights, value);
    const kt_dim *w = weights->type.dims, *v = value->type.dims;
    kt_tensor *grouped = ir_reshape(weights, KT_SHAPE(w[0], v[HEADS], group, w[2], w[3]));
    return ir_reshape(kt_einsum("bhgqk,bkhd->bqhgd", grouped, value),
                      KT_SHAPE(w[0], w[2], w[1], v[DEPTH]));
}

static kt_tensor *without_later_keys(kt_tensor *scores) {
    kt_graph *g = scores->graph;
    kt_dim queries = scores->type.dims[2], keys = scores->type.dims[3];
    ir_type plane = {position_dtype(g, dim_max(&g->dims, queries, keys)), 2, {queries, keys}};
    kt_tensor *key = ir_iota(g, plane, 1), *query = ir_iota(g, plane, 0);
    return where_else(ir_binary(OP_less_equal, key, query), scores, HIDDEN);
}

kt_tensor *kt_dot_product_attention(kt_tensor *query, kt_tensor *key, kt_tensor *value,
                                    const kt_attention_options *options) {
    API_OP(query, key, value);
    API_OPTIONS(kt_attention_options, given, options);
    kt_tensor *bias = api_optional(g, given.bias), *mask = api_optional(g, given.mask);
    if (!formula_require_rank(query, RANK, "the query") ||
        !formula_require_rank(key, RANK, "the key") ||
        !formula_require_rank(value, RANK, "the value"))
        return &g->poison;
    for (int axis = 0; axis < DEPTH; axis++)
        ir_require_equal(g, key->type.dims[axis], value->type.dims[axis],
                         "the sizes of the key and the value");
    kt_dim group = group_size(query, key);

    kt_tensor *wide = formula_float(query);
    kt_tensor *scores = products(wide, formula_float_like(key, query), group);
    kt_tensor *depth = ir_size(g, wide->type.dtype, query->type.dims[DEPTH]);
    scores = is_given(given.scale) ? times(scores, given.scale.value)
                                   : multiply(scores, inverse_root(depth));
    kt_ints shape = ir_shape(scores);
    if (bias) scores = add(scores, ir_broadcast(formula_float_like(bias, query), shape));
    if (mask) scores = where_else(ir_broadcast(truth(mask), shape), scores, HIDDEN);
    if (given.is_causal) scores = without_later_keys(scores);

    kt_tensor *weights = kt_softmax(scores, NULL);
    return ir_cast(mixed(weights, formula_float_like(value, query), group), query->type.dtype);
}
