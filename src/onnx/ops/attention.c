/* Attention and its rotary positions. Both work on [batch, heads, length, features]. */
#include "onnx/ops/rules.h"

/* An input of rank 3 has the heads side by side in its last axis. */
static kt_tensor *with_heads(node *n, size_t index, const char *count_name) {
    kt_tensor *x = node_input_of_rank(n, index, 3, 4);
    if (rank_of(x) == 4) {
        node_int(n, count_name, 0); /* the shape has it */
        return x;
    }
    kt_dim heads = node_required_int(n, count_name);
    kt_dim features = kt_dim_divide(n->g, size_of(x, 2), heads);
    return onnx_move_axis(onnx_regroup(x, 2, 3, KT_SHAPE(heads, features)), 2, 1);
}

static kt_tensor *like_first_input(const node *n, kt_tensor *y) {
    y = cast_like(y, node_input(n, 0));
    if (rank_of(node_input(n, 0)) == 4) return y;
    y = onnx_move_axis(y, 1, 2);
    return onnx_regroup(y, 2, 4, KT_SHAPE(onnx_product(y, 2, 4)));
}

/* Attention */

static kt_tensor *after_past(node *n, size_t index) {
    enum { PAST_AFTER_PRESENT = 3 };
    kt_tensor *x = with_heads(n, index, "kv_num_heads");
    kt_tensor *past = node_optional(n, index + PAST_AFTER_PRESENT);
    if (past) x = kt_prim_concatenate(KT_LIST(past, x), 2);
    node_set(n, index, x);
    return onnx_widen(x);
}

/* Several heads of the query may share one of the key and the value. */
static kt_tensor *product_by_heads(kt_tensor *x, kt_tensor *shared, const char *equation) {
    kt_dim heads = size_of(x, 1), groups = size_of(shared, 1);
    kt_dim members = kt_dim_divide(kt_tensor_graph(x), heads, groups);
    kt_tensor *y = kt_einsum(equation, onnx_regroup(x, 1, 2, KT_SHAPE(groups, members)), shared);
    return onnx_regroup(y, 1, 3, KT_SHAPE(heads));
}

static kt_tensor *hide_unless(kt_tensor *is_seen, kt_tensor *scores) {
    return kt_where(is_seen, scores, kt_scalar_like(scores, -INFINITY));
}

/* A mask that is shorter than the keys hides the rest. */
static kt_tensor *apply_mask(const node *n, kt_tensor *scores) {
    kt_tensor *mask = node_input_of_rank(n, 3, 1, 4);
    bool is_bool = kt_tensor_dtype(mask) == KT_BOOL;
    size_t last = rank_of(mask) - 1;
    if (!is_bool) mask = cast_like(mask, scores);
    dims before = repeated(0, rank_of(mask)), after = before;
    after.items[last] = kt_dim_subtract(n->g, size_of(scores, 3), size_of(mask, last));
    if (n->opset >= 24)
        mask = kt_prim_pad(mask, kt_scalar_like(mask, is_bool ? 0 : -INFINITY), INTS(before),
                           INTS(after), KT_EMPTY);
    return is_bool ? hide_unless(mask, scores) : kt_add(scores, mask);
}

/* The queries follow the past, or are the last of the keys that a cache of the caller's holds. */
static kt_tensor *query_positions(const node *n, kt_dim count) {
    kt_tensor *queries = onnx_positions(n->g, KT_I64, count, 2, 4);
    if (node_has(n, 4)) return kt_add(queries, size_like(queries, size_of(node_input(n, 4), 2)));
    if (!node_has(n, 6)) return queries;
    return kt_add(kt_subtract(queries, size_like(queries, count)),
                  onnx_along(node_input(n, 6), 0, 4));
}

static kt_tensor *apply_masks(node *n, kt_tensor *scores) {
    kt_tensor *keys = onnx_positions(n->g, KT_I64, size_of(scores, 3), 3, 4);
    if (node_has(n, 3)) scores = apply_mask(n, scores);
    if (node_int(n, "is_causal", 0))
        scores = hide_unless(kt_less_equal(keys, query_positions(n, size_of(scores, 2))), scores);
    if (!node_has(n, 6)) return scores;
    return hide_unless(kt_less(keys, onnx_along(node_input(n, 6), 0, 4)), scores);
}

/* A key that a mask hides, with -infinity or a large negative number, escapes the cap, which would
 * raise its score to -cap and so let it be seen. */
static kt_tensor *capped(kt_tensor *masked, kt_tensor *unmasked, double cap) {
    const double hiding = -1000;
    kt_tensor *is_hidden = kt_less(kt_subtract(masked, unmasked), kt_scalar_like(masked, hiding));
    return kt_where(is_hidden, masked, times(kt_tanh(times(masked, 1 / cap)), cap));
}

/* A query that sees no key, as one of padding may, gets zeros. A NaN would spread to the others. */
static kt_tensor *weights_of(const node *n, kt_tensor *scores) {
    if (!node_has(n, 3) && !node_has(n, 6)) return kt_softmax(scores, NULL);
    kt_tensor *best = kt_max(scores, KT_REDUCE(.axis = KT_AXES(3), .keepdims = true));
    kt_tensor *is_blind = kt_equal(best, kt_scalar_like(best, -INFINITY));
    kt_tensor *zero = kt_scalar_like(scores, 0);
    return kt_where(is_blind, zero, kt_softmax(kt_where(is_blind, zero, scores), NULL));
}

kt_tensor *import_attention(node *n) {
    kt_tensor *query = onnx_widen(with_heads(n, 0, "q_num_heads"));
    kt_tensor *key = after_past(n, 1), *values = cast_like(after_past(n, 2), query);
    kt_tensor *scale = node_find_attribute(n, "scale")
                           ? kt_scalar_like(query, node_float(n, "scale", 1))
                           : kt_rsqrt(size_like(query, size_of(query, 3)));
    double cap = node_float(n, "softcap", 0);
    bool is_double = node_dtype(n, "softmax_precision", KT_F32) == KT_F64;

    kt_tensor *stages[4];
    stages[0] = kt_multiply(product_by_heads(query, key, "bgmqd,bgkd->bgmqk"), scale);
    stages[1] = apply_masks(n, stages[0]);
    stages[2] = cap > 0 ? capped(stages[1], stages[0], cap) : stages[1];
    stages[3] =
        cast_like(weights_of(n, is_double ? kt_prim_cast(stages[2], KT_F64) : stages[2]), query);
    int64_t shown = node_int(n, "qk_matmul_output_mode", 0);
    REQUIRE(n, shown >= 0 && shown < 4, "qk_matmul_output_mode must be from 0 to 3");
    node_set(n, 3, cast_like(stages[shown], node_input(n, 0)));
    return like_first_input(n, product_by_heads(stages[3], values, "bgmqk,bgkd->bgmqd"));
}

/* Rotary positions */

static kt_tensor *angles(const node *n, size_t index) {
    kt_tensor *table = onnx_widen(node_input(n, index));
    if (node_has(n, 3)) table = kt_gather(table, node_input(n, 3));
    return kt_expand_dims(table, KT_AXIS(1));
}

kt_tensor *import_rotary_embedding(node *n) {
    kt_tensor *x = onnx_widen(with_heads(n, 0, "num_heads"));
    kt_dim features = size_of(x, 3), rotated = node_int(n, "rotary_embedding_dim", 0);
    if (!rotated) rotated = features;
    kt_dim half = kt_dim_divide(n->g, rotated, 2);
    bool is_interleaved = node_int(n, "interleaved", 0);
    size_t pair_axis = is_interleaved ? 4 : 3;
    kt_tensor *pairs = onnx_regroup(onnx_slice(x, 3, 0, rotated), 3, 4,
                                    is_interleaved ? KT_SHAPE(half, 2) : KT_SHAPE(2, half));
    kt_tensor *a = onnx_at(pairs, pair_axis, 0), *b = onnx_at(pairs, pair_axis, 1);
    kt_tensor *cosine = angles(n, 1), *sine = angles(n, 2);
    kt_tensor *real = kt_subtract(kt_multiply(a, cosine), kt_multiply(b, sine));
    kt_tensor *imaginary = kt_add(kt_multiply(a, sine), kt_multiply(b, cosine));
    kt_tensor *y = kt_stack(KT_LIST(real, imaginary), KT_AXIS(pair_axis));
    y = onnx_regroup(y, 3, 5, KT_SHAPE(rotated));
    if (rotated != features) {
        kt_tensor *rest = onnx_slice(x, 3, rotated, kt_dim_subtract(n->g, features, rotated));
        y = kt_prim_concatenate(KT_LIST(y, rest), 3);
    }
    return like_first_input(n, y);
}
