/* Attention and its rotary positions. An input of rank 4 has its heads first. One of rank 3 has
 * them side by side in its last axis. */
#include "onnx/ops/rules.h"
#include "onnx/states.h"

kt_tensor *onnx_split_heads(kt_tensor *x, kt_dim heads) {
    kt_dim features = kt_dim_divide(kt_tensor_graph(x), size_of(x, 2), heads);
    return onnx_move_axis(onnx_regroup(x, 2, 3, KT_SHAPE(heads, features)), 2, 1);
}

kt_tensor *onnx_join_heads(kt_tensor *x) {
    x = onnx_move_axis(x, 1, 2);
    return onnx_regroup(x, 2, 4, KT_SHAPE(onnx_product(x, 2, 4)));
}

static kt_tensor *with_heads(node *n, size_t index, const char *count_name) {
    kt_tensor *x = node_input_of_rank(n, index, 3, 4);
    if (rank_of(x) == 4) {
        node_int(n, count_name, 0); /* the shape has it */
        return x;
    }
    return onnx_split_heads(x, node_required_int(n, count_name));
}

static kt_tensor *like_first_input(const node *n, kt_tensor *y) {
    y = cast_like(y, node_input(n, 0));
    return rank_of(node_input(n, 0)) == 4 ? y : onnx_join_heads(y);
}

/* Attention */

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };

/* Also sets the output of the same index, the present. */
static kt_tensor *after_past(node *n, size_t index) {
    kt_tensor *x = with_heads(n, index, "kv_num_heads");
    kt_tensor *past = node_optional(n, index + PAST_KEY - KEY);
    if (past) x = onnx_concatenate(n, index, KT_LIST(past, x), 2);
    node_set(n, index, x);
    return x;
}

/* A mask that is shorter than the keys hides the rest. Before opset 24, a size of 1 broadcasts. */
static kt_tensor *padded_mask(const node *n, const kt_tensor *key) {
    kt_tensor *mask = node_input_of_rank(n, MASK, 1, 4);
    bool is_bool = kt_tensor_dtype(mask) == KT_BOOL;
    size_t last = rank_of(mask) - 1;
    if (!is_bool) mask = cast_like(mask, key);
    if (n->opset < 24) return mask;
    dims before = repeated(0, rank_of(mask)), after = before;
    after.items[last] = kt_dim_subtract(n->g, size_of(key, 2), size_of(mask, last));
    return kt_prim_pad(mask, kt_scalar_like(mask, is_bool ? 0 : -INFINITY), INTS(before),
                       INTS(after), KT_EMPTY);
}

/* The queries follow the past, or are the last of the keys that a cache of the caller's holds. */
static kt_tensor *query_offset(const node *n, kt_dim queries) {
    if (node_has(n, PAST_KEY))
        return kt_prim_size(n->g, KT_I64, size_of(node_input(n, PAST_KEY), 2));
    kt_tensor *lengths = node_optional(n, KEY_LENGTHS);
    return lengths ? kt_subtract(lengths, size_like(lengths, queries)) : NULL;
}

static kt_optional read_window(node *n, const char *name) {
    int64_t size = node_int(n, name, -1);
    REQUIRE(n, size >= -1, "%s must be -1 or more", name);
    return size < 0 ? (kt_optional){0} : KT_SOME((double)size);
}

static void add_masks(node *n, const kt_tensor *query, const kt_tensor *key,
                      kt_attention_options *options) {
    if (node_has(n, MASK)) {
        kt_tensor *mask = padded_mask(n, key);
        *(kt_tensor_dtype(mask) == KT_BOOL ? &options->mask : &options->bias) = mask;
    }
    options->is_causal = node_int(n, "is_causal", 0);
    options->left_window = read_window(n, "left_window_size");
    options->right_window = read_window(n, "right_window_size");
    options->query_offset = query_offset(n, size_of(query, 2));
    options->key_lengths = node_optional(n, KEY_LENGTHS);
}

kt_tensor *import_attention(node *n) {
    REQUIRE(n, node_has(n, PAST_KEY) == node_has(n, PAST_VALUE),
            "past_key and past_value go together");
    kt_tensor *query = onnx_widen(with_heads(n, QUERY, "q_num_heads"));
    if (node_dtype(n, "softmax_precision", KT_F32) == KT_F64) query = kt_prim_cast(query, KT_F64);
    kt_tensor *key = cast_like(after_past(n, KEY), query);
    kt_tensor *values = cast_like(after_past(n, VALUE), query);

    /* The last output shows one stage of the scores, and each stage has more of the options. */
    enum { SCALED, CAPPED, MASKED, WEIGHTS };
    kt_attention_options stages[WEIGHTS];
    stages[SCALED] = *KT_ATTENTION(.heads_first = true, .zero_if_no_key = true);
    if (node_find_attribute(n, "scale")) stages[SCALED].scale = KT_SOME(node_float(n, "scale", 1));
    stages[CAPPED] = stages[SCALED];
    stages[CAPPED].soft_cap = fmax(node_float(n, "softcap", 0), 0);
    stages[MASKED] = stages[CAPPED];
    add_masks(n, query, key, &stages[MASKED]);

    int64_t shown = node_int(n, "qk_matmul_output_mode", SCALED);
    REQUIRE(n, shown >= SCALED && shown <= WEIGHTS, "qk_matmul_output_mode must be from 0 to 3");
    if (node_wants(n, 3)) {
        kt_tensor *stage = shown == WEIGHTS ? kt_attention_weights(query, key, &stages[MASKED])
                                            : kt_attention_scores(query, key, &stages[shown]);
        node_set(n, 3, cast_like(stage, node_input(n, QUERY)));
    }
    return like_first_input(n, kt_dot_product_attention(query, key, values, &stages[MASKED]));
}

kt_tensor *import_rotary_embedding(node *n) {
    kt_tensor *x = with_heads(n, 0, "num_heads");
    const kt_rotary_options *options =
        KT_ROTARY(.cos = node_input(n, 1), .sin = node_input(n, 2),
                  .positions = node_optional(n, 3),
                  .rotary_depth = node_int(n, "rotary_embedding_dim", 0),
                  .interleaved = node_int(n, "interleaved", 0), .heads_first = true);
    return like_first_input(n, kt_rotary_embedding(x, options));
}
