/* Scaled dot-product attention: a dot, a softmax and a dot.
 *
 * Heads that share keys are one more label of each dot, so no key is copied. What positions hide is
 * an expression of iotas, so no mask is stored. */
#include "keratin/attention.h"

#include <float.h>
#include <math.h>

#include "frontend/formula.h"
#include "keratin/linalg.h"

enum { BATCH, DEPTH = 3, RANK };

/* The axes of the scores, after the batch. */
enum { HEADS = 1, QUERIES, KEYS };

/* Below any real score. Unlike -infinity, it gives equal weights to a row with no visible key. */
#define LOWEST_SCORE (-FLT_MAX / 2)

static int heads_axis(const kt_attention_options *given) {
    return given->heads_first ? 1 : 2;
}

static int steps_axis(const kt_attention_options *given) {
    return given->heads_first ? 2 : 1;
}

/* Products */

/* Makes [shared heads, the heads that share each] of an axis. */
static kt_tensor *group_heads(kt_tensor *x, int axis, kt_dim shared) {
    kt_graph *g = x->graph;
    kt_dim heads = x->type.dims[axis], shape[RANK + 1];
    ir_require_at_least(g, shared, 1, "the number of heads");
    if (ir_failed(g)) return &g->poison;
    ir_require_equal(g, dim_mod(&g->dims, heads, shared), 0,
                     "the query's heads modulo the key's, and zero,");
    for (int i = 0; i < RANK; i++)
        shape[i + (i > axis)] = x->type.dims[i];
    shape[axis] = shared;
    shape[axis + 1] = dim_div(&g->dims, heads, shared);
    return ir_reshape(x, (kt_ints){RANK + 1, shape});
}

static kt_tensor *ungroup_heads(kt_tensor *x, int axis, kt_dim heads) {
    kt_dim shape[RANK];
    for (int i = 0; i < RANK; i++)
        shape[i] = i == axis ? heads : x->type.dims[i + (i > axis)];
    return ir_reshape(x, (kt_ints){RANK, shape});
}

static kt_tensor *products(kt_tensor *query, kt_tensor *key, const kt_attention_options *given) {
    int axis = heads_axis(given);
    kt_dim heads = query->type.dims[axis], shared = key->type.dims[axis];
    if (heads == shared)
        return kt_einsum(given->heads_first ? "bhqd,bhkd->bhqk" : "bqhd,bkhd->bhqk", query, key);
    const char *equation = given->heads_first ? "bhgqd,bhkd->bhgqk" : "bqhgd,bkhd->bhgqk";
    return ungroup_heads(kt_einsum(equation, group_heads(query, axis, shared), key), HEADS, heads);
}

static kt_tensor *mixed(kt_tensor *weights, kt_tensor *value, const kt_attention_options *given) {
    int axis = heads_axis(given);
    kt_dim heads = weights->type.dims[HEADS], shared = value->type.dims[axis];
    if (heads == shared)
        return kt_einsum(given->heads_first ? "bhqk,bhkd->bhqd" : "bhqk,bkhd->bqhd", weights,
                         value);
    const char *equation = given->heads_first ? "bhgqk,bhkd->bhgqd" : "bhgqk,bkhd->bqhgd";
    return ungroup_heads(kt_einsum(equation, group_heads(weights, HEADS, shared), value), axis,
                         heads);
}

/* Positions */

/* Checks an option with an integer for each example, and gives it as i64 [batch or 1, 1]. */
static kt_tensor *for_each_example(kt_graph *g, kt_tensor *given, const char *name) {
    kt_tensor *x = api_optional(g, given);
    if (!x) return NULL;
    if (!dtype_is_integer(x->type.dtype) || x->type.rank > 1)
        return ir_fail(g, "%s must be integers, a scalar or [batch], not %s", name, TYPE_TEXT(x));
    return formula_append_axes(ir_cast(x, KT_I64), 2 - x->type.rank);
}

/* i64 [batch or 1, queries]. The offset may be NULL. */
static kt_tensor *query_positions(kt_graph *g, kt_dim queries, kt_tensor *offset) {
    kt_tensor *positions = ir_iota(g, (ir_type){KT_I64, 2, {1, queries}}, 1);
    return offset ? add(positions, offset) : positions;
}

static kt_tensor *with_rotary_positions(kt_tensor *x, kt_tensor *positions,
                                        const kt_attention_options *given) {
    return kt_rotary_embedding(
        x, KT_ROTARY(.positions = positions, .base = KT_SOME(given->rotary_base),
                     .rotary_depth = given->rotary_depth, .interleaved = given->rotary_interleaved,
                     .heads_first = given->heads_first));
}

static double checked_window(kt_graph *g, kt_optional window) {
    if (!(window.value >= 0) || window.value != floor(window.value))
        ir_fail(g, "a window must be a whole number, 0 or more, not %g", window.value);
    return fmin(window.value, (double)DIM_LIMIT);
}

/* Shapes an i64 position for each example and query to be compared with the keys' positions, which
 * may be narrower. */
static kt_tensor *as_bound(kt_tensor *position, const kt_tensor *keys) {
    kt_tensor *past_last = ir_size(keys->graph, KT_I64, keys->type.dims[0]);
    kt_tensor *near = ir_binary(OP_min, at_least(position, -1), past_last);
    return ir_keep_axes(ir_cast(near, keys->type.dtype), KT_AXES(HEADS, KEYS));
}

/* Either may be NULL, for true. */
static kt_tensor *both_given(kt_tensor *a, kt_tensor *b) {
    return a && b ? ir_binary(OP_bit_and, a, b) : a ? a : b;
}

/* Which keys the positions let each query see, or NULL for all. */
static kt_tensor *is_in_reach(const kt_tensor *scores, kt_tensor *offset,
                              const kt_attention_options *given) {
    kt_graph *g = scores->graph;
    kt_tensor *lengths = for_each_example(g, given->key_lengths, "key_lengths"), *is_seen = NULL;
    double left = checked_window(g, given->left_window);
    double right = checked_window(g, given->right_window);
    kt_dim queries = scores->type.dims[QUERIES], keys = scores->type.dims[KEYS];
    kt_dtype narrow = position_dtype(g, dim_max(&g->dims, queries, keys));
    kt_tensor *key = ir_iota(g, (ir_type){narrow, 1, {keys}}, 0);
    kt_tensor *query = query_positions(g, queries, offset);

    if (given->is_causal && !offset)
        is_seen = ir_binary(OP_less_equal, key, ir_iota(g, (ir_type){narrow, 2, {queries, 1}}, 0));
    else if (given->is_causal)
        is_seen = ir_binary(OP_less_equal, key, as_bound(query, key));
    else if (is_given(given->right_window))
        is_seen = ir_binary(OP_less_equal, key, as_bound(plus(query, right), key));
    if (is_given(given->left_window))
        is_seen =
            both_given(is_seen, ir_binary(OP_less_equal, as_bound(plus(query, -left), key), key));
    return both_given(is_seen, lengths ? ir_binary(OP_less, key, as_bound(lengths, key)) : NULL);
}

/* The stages, in the working dtype */

static kt_tensor *scaled_and_capped(kt_tensor *scores, kt_dim depth,
                                    const kt_attention_options *given) {
    kt_graph *g = scores->graph;
    scores = is_given(given->scale)
                 ? times(scores, given->scale.value)
                 : multiply(scores, inverse_root(ir_size(g, scores->type.dtype, depth)));
    double cap = given->soft_cap;
    if (!(cap >= 0 && isfinite(cap)))
        return ir_fail(g, "the soft cap must be positive, not %g", cap);
    return cap ? times(ir_unary(OP_tanh, times(scores, 1 / cap)), cap) : scores;
}

/* A key that is not seen gets the score `hidden`. */
static kt_tensor *scores_of(kt_tensor *query, kt_tensor *key, double hidden,
                            const kt_attention_options *given) {
    kt_graph *g = query->graph;
    kt_tensor *bias = api_optional(g, given->bias), *mask = api_optional(g, given->mask);
    kt_tensor *offset = for_each_example(g, given->query_offset, "query_offset");
    if (!formula_require_rank(query, RANK, "the query") ||
        !formula_require_rank(key, RANK, "the key"))
        return &g->poison;
    kt_tensor *wide = formula_float(query);
    key = formula_float_like(key, query);
    if (given->rotary_base) {
        kt_dim queries = query->type.dims[steps_axis(given)];
        wide = with_rotary_positions(wide, query_positions(g, queries, offset), given);
        key = with_rotary_positions(key, NULL, given);
    } else if (given->rotary_depth || given->rotary_interleaved) {
        return ir_fail(g, "rotary positions need a rotary_base");
    }
    kt_tensor *scores =
        scaled_and_capped(products(wide, key, given), query->type.dims[DEPTH], given);

    kt_ints shape = ir_shape(scores);
    kt_tensor *is_seen = is_in_reach(scores, offset, given);
    if (mask) is_seen = both_given(is_seen, ir_broadcast(truth(mask), shape));
    if (bias) {
        bias = ir_broadcast(formula_float_like(bias, query), shape);
        scores = add(scores, bias);
        is_seen =
            both_given(is_seen, ir_binary(OP_not_equal, bias, ir_number_like(bias, -INFINITY)));
    }
    return is_seen ? where_else(ir_broadcast(is_seen, shape), scores, hidden) : scores;
}

static kt_tensor *weights_of(kt_tensor *query, kt_tensor *key, const kt_attention_options *given) {
    bool allows_none = given->zero_if_no_key;
    kt_tensor *scores = scores_of(query, key, allows_none ? -INFINITY : LOWEST_SCORE, given);
    if (ir_failed(query->graph)) return &query->graph->poison;
    return formula_mixing_weights(scores, 1U << KEYS, allows_none);
}

kt_tensor *kt_attention_scores(kt_tensor *query, kt_tensor *key,
                               const kt_attention_options *options) {
    API_OP(query, key);
    API_OPTIONS(kt_attention_options, given, options);
    return ir_cast(scores_of(query, key, -INFINITY, &given), query->type.dtype);
}

kt_tensor *kt_attention_weights(kt_tensor *query, kt_tensor *key,
                                const kt_attention_options *options) {
    API_OP(query, key);
    API_OPTIONS(kt_attention_options, given, options);
    return ir_cast(weights_of(query, key, &given), query->type.dtype);
}

kt_tensor *kt_dot_product_attention(kt_tensor *query, kt_tensor *key, kt_tensor *value,
                                    const kt_attention_options *options) {
    API_OP(query, key, value);
    API_OPTIONS(kt_attention_options, given, options);
    kt_tensor *weights = weights_of(query, key, &given);
    if (!formula_require_rank(value, RANK, "the value")) return &g->poison;
    for (int axis = 0; axis < DEPTH; axis++)
        ir_require_equal(g, key->type.dims[axis], value->type.dims[axis],
                         "the sizes of the key and the value");
    return ir_cast(mixed(weights, formula_float_like(value, query), &given), query->type.dtype);
}
