/* Multi-head attention, over a whole sequence or with a cache. */
#include "frontend/lists.h"
#include "frontend/nn/layer.h"

enum { BATCH, STEPS, WIDTH, RANK };

typedef struct {
    kt_tensor *query, *key, *value; /* [batch, steps, heads, depth] */
} projections;

static kt_tensor *dense(const char *name, kt_tensor *x, int64_t units,
                        const kt_nn_attention_options *given) {
    return kt_nn_dense(name, x, units,
                       KT_NN_DENSE(.lora_rank = given->lora_rank, .lora_alpha = given->lora_alpha,
                                   .no_bias = given->no_bias, .initializer = given->initializer));
}

static kt_tensor *in_heads(const char *name, kt_tensor *x, int64_t heads, int64_t depth,
                           const kt_nn_attention_options *given) {
    const kt_dim *size = x->type.dims;
    return ir_reshape(dense(name, x, heads * depth, given),
                      KT_SHAPE(size[BATCH], size[STEPS], heads, depth));
}

static projections project(kt_tensor *x, int64_t heads, const kt_nn_attention_options *given) {
    kt_graph *g = x->graph;
    kt_tensor *context = given->context ? api_optional(g, given->context) : x;
    formula_require_rank(x, RANK, "the input");
    formula_require_rank(context, RANK, "the context");
    heads = layer_count(g, heads, "the number of heads");
    int64_t width = layer_features(x, -1);
    if (!given->depth && width % heads) ir_fail(g, "the heads must divide the width");
    int64_t depth = layer_count(g, given->depth ? given->depth : width / heads, "the depth");
    int64_t shared_heads =
        layer_count(g, given->key_value_heads ? given->key_value_heads : heads, "key_value_heads");
    projections p = {in_heads("query", x, heads, depth, given)};
    p.key = in_heads("key", context, shared_heads, depth, given);
    p.value = in_heads("value", context, shared_heads, depth, given);
    return p;
}

static kt_tensor *attend(const kt_tensor *x, projections p, const kt_attention_options *how,
                         const kt_nn_attention_options *given) {
    kt_tensor *mixed = kt_dot_product_attention(p.query, p.key, p.value, how);
    const kt_dim *size = mixed->type.dims;
    mixed = ir_reshape(mixed, KT_SHAPE(size[BATCH], size[STEPS], size[2] * size[3]));
    return dense("output", mixed, x->type.dims[WIDTH], given);
}

kt_tensor *kt_nn_attention(const char *name, kt_tensor *x, int64_t heads,
                           const kt_nn_attention_options *options) {
    API_OP(x);
    API_OPTIONS(kt_nn_attention_options, given, options);
    LAYER_BEGIN(x, name, "attention", given.shared);
    return attend(x, project(x, heads, &given),
                  KT_ATTENTION(.mask = given.mask, .is_causal = given.is_causal,
                               .left_window = given.left_window, .rotary_base = given.rotary_base),
                  &given);
}

/* A cache may be narrower than what is computed, such as f16. */
static kt_tensor *appended(kt_tensor *cache, kt_tensor *positions, kt_tensor *rows) {
    kt_graph *g = cache->graph;
    if (!dtype_is_float(cache->type.dtype)) return ir_fail(g, "the cache must hold floats");
    formula_require_rank(cache, RANK + 1, "the cache");
    for (int axis = 0; axis <= RANK; axis++)
        if (axis != STEPS)
            ir_require_equal(g, cache->type.dims[axis], rows->type.dims[axis],
                             "the sizes of the cache and of [batch, capacity, heads, depth]");
    positions = formula_checked_index(positions, cache->type.dims[STEPS],
                                      "the cache is full: a step is outside");
    return ir_scatter(OP_identity, cache, positions, ir_cast(rows, cache->type.dtype), STEPS);
}

kt_nn_result kt_nn_cached_attention(const char *name, kt_tensor *x, int64_t heads, kt_list cache,
                                    const kt_nn_attention_options *options) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return layer_result(call.poison, KT_NO_TENSORS);
    API_READ(x);
    API_OPTIONS(kt_nn_attention_options, given, options);
    LAYER_BEGIN(x, name, "attention", given.shared);
    if (given.context) ir_fail(g, "takes no context");
    if (api_check(g, cache) && (cache.count != 3 || cache.items[2]->type.rank ||
                                !dtype_is_integer(cache.items[2]->type.dtype)))
        ir_fail(g, "the cache must be the keys, the values and an integer scalar");
    if (ir_failed(g)) return layer_result(&g->poison, KT_NO_TENSORS);
    kt_tensor *keys = cache.items[0], *values = cache.items[1], *count = cache.items[2];
    API_READ(keys, values, count);

    projections p = project(x, heads, &given);
    kt_dim steps = x->type.dims[STEPS];
    kt_tensor *start = ir_cast(count, KT_I64);
    kt_tensor *positions = add(ir_iota(g, (ir_type){KT_I64, 1, {steps}}, 0), start);
    if (given.rotary_base) {
        const kt_rotary_options *turn =
            KT_ROTARY(.positions = positions, .base = KT_SOME(given.rotary_base));
        p.query = kt_rotary_embedding(p.query, turn);
        p.key = kt_rotary_embedding(p.key, turn);
    }
    keys = appended(keys, positions, p.key);
    values = appended(values, positions, p.value);
    p.key = ir_cast(keys, x->type.dtype);
    p.value = ir_cast(values, x->type.dtype);
    kt_tensor *y = attend(x, p,
                          KT_ATTENTION(.mask = given.mask, .is_causal = true,
                                       .left_window = given.left_window, .query_offset = start),
                          &given);
    count = add(count, ir_size(g, count->type.dtype, steps));
    return layer_result(y, KT_LIST(keys, values, count));
}
