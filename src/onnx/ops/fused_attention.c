/* ONNX Runtime's own attentions. Heads lie side by side in the last axis of an input of rank 3, and
 * come before the steps in a past. */
#include "onnx/ops/rules.h"
#include "onnx/states.h"

static kt_dim read_heads(node *n, const char *name) {
    kt_dim heads = node_required_int(n, name);
    REQUIRE(n, heads > 0, "attribute '%s' must be positive", name);
    return heads;
}

/* A scale of 0 stands for the usual one. */
static kt_attention_options read_options(node *n) {
    double scale = node_float(n, "scale", 0);
    return *KT_ATTENTION(.heads_first = true, .scale = {scale, scale != 0});
}

static kt_tensor *attend(kt_tensor *query, kt_tensor *key, kt_tensor *values,
                         const kt_attention_options *options) {
    return kt_dot_product_attention(onnx_widen(query), onnx_widen(key), onnx_widen(values),
                                    options);
}

/* Attention and MultiHeadAttention */

/* A vector holds the end of each row's keys, and then perhaps their starts. */
static kt_tensor *shown_keys(const node *n, size_t index, const kt_tensor *key) {
    kt_tensor *mask = node_input_of_rank(n, index, 1, 3);
    if (rank_of(mask) > 1) {
        kt_tensor *is_shown = kt_greater(mask, kt_scalar_like(mask, 0));
        return onnx_regroup(is_shown, 1, 1, rank_of(mask) == 2 ? KT_SHAPE(1, 1) : KT_SHAPE(1));
    }
    kt_dim batch = size_of(key, 0);
    kt_tensor *at = onnx_positions(n->g, kt_tensor_dtype(mask), size_of(key, 2), 3, 4);
    if (size_of(mask, 0) != kt_dim_multiply(n->g, batch, 2))
        return kt_less(at, kt_prim_reshape(mask, KT_SHAPE(batch, 1, 1, 1)));
    kt_tensor *bounds = kt_prim_reshape(mask, KT_SHAPE(2, batch, 1, 1, 1));
    return kt_logical_and(kt_less(at, onnx_at(bounds, 0, 0)),
                          kt_greater_equal(at, onnx_at(bounds, 0, 1)));
}

typedef struct {
    kt_tensor *query, *key, *values; /* the last two begin with the past */
    kt_dim past;
    size_t mask_input, bias_input;
} attention_operands;

/* A mask only lowers the scores of the keys that it hides. */
static kt_tensor *masked_attention(node *n, attention_operands in) {
    kt_attention_options options = read_options(n);
    kt_tensor *lowering = kt_scalar(n->g, KT_F32, node_float(n, "mask_filter_value", -10000));
    if (node_has(n, in.mask_input))
        options.bias =
            kt_where(shown_keys(n, in.mask_input, in.key), kt_scalar_like(lowering, 0), lowering);
    if (node_has(n, in.bias_input)) {
        kt_tensor *bias = onnx_widen(node_input(n, in.bias_input));
        options.bias = options.bias ? kt_add(options.bias, bias) : bias;
    }
    options.is_causal = node_int(n, "unidirectional", 0);
    if (in.past) options.query_offset = kt_prim_size(n->g, KT_I64, in.past);
    return cast_like(onnx_join_heads(attend(in.query, in.key, in.values, &options)), in.query);
}

kt_tensor *import_projected_attention(node *n) {
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
    kt_tensor *x = node_input_of_rank(n, INPUT, 3, 3);
    kt_tensor *weights = node_input_of_rank(n, WEIGHTS, 2, 2);
    REQUIRE(n, !node_int(n, "do_rotary", 0) && !node_int(n, "past_present_share_buffer", 0),
            "do_rotary and past_present_share_buffer are not supported");
    dims thirds = repeated(kt_dim_divide(n->g, size_of(weights, 1), 3), 3);
    kt_ints widths = node_ints(n, "qkv_hidden_sizes");
    if (!widths.count) widths = INTS(thirds);
    REQUIRE(n, widths.count == 3, "attribute 'qkv_hidden_sizes' needs 3 numbers");
    kt_tensor *all = kt_matmul(x, weights);
    if (node_has(n, BIAS)) all = kt_add(all, node_input(n, BIAS));
    kt_list flat = kt_split_sizes(all, widths, KT_AXIS(2));
    onnx_check(n->im);

    kt_tensor *past = node_has(n, PAST) ? node_input_of_rank(n, PAST, 5, 5) : NULL, *parts[3];
    for (size_t i = 0; i < 3; i++) {
        parts[i] = onnx_split_heads(flat.items[i], read_heads(n, "num_heads"));
        if (i && past)
            parts[i] = kt_prim_concatenate(KT_LIST(onnx_at(past, 0, (kt_dim)i - 1), parts[i]), 2);
    }
    if (node_wants(n, 1)) node_set(n, 1, kt_stack(KT_LIST(parts[1], parts[2]), NULL));
    return masked_attention(n, (attention_operands){parts[0], parts[1], parts[2],
                                                    past ? size_of(past, 3) : 0, MASK, SCORE_BIAS});
}

/* Keys and values of rank 4 are those of an earlier call, and have their bias already. */
kt_tensor *import_multi_head_attention(node *n) {
    enum { BIAS = 3, MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE };
    REQUIRE(n, node_has(n, PAST_KEY) == node_has(n, PAST_VALUE),
            "past_key and past_value go together");
    kt_dim hidden = size_of(node_input_of_rank(n, 0, 3, 3), 2), heads = read_heads(n, "num_heads");
    kt_tensor *parts[3];
    for (size_t i = 0; i < 3; i++) {
        kt_tensor *x = node_input_of_rank(n, i, 3, 4);
        if (rank_of(x) == 3 && node_has(n, BIAS))
            x = kt_add(x, onnx_slice(node_input_of_rank(n, BIAS, 1, 1), 0,
                                     kt_dim_multiply(n->g, hidden, (kt_dim)i), size_of(x, 2)));
        if (rank_of(x) == 3) x = onnx_split_heads(x, heads);
        if (i && node_has(n, PAST_KEY))
            x = onnx_concatenate(n, i, KT_LIST(node_input(n, PAST_KEY + i - 1), x), 2);
        if (i) node_set(n, i, x);
        parts[i] = x;
    }
    kt_dim past = node_has(n, PAST_KEY) ? size_of(node_input(n, PAST_KEY), 2) : 0;
    return masked_attention(
        n, (attention_operands){parts[0], parts[1], parts[2], past, MASK, SCORE_BIAS});
}

/* Rotary positions */

/* `first` is one position, or one for each row. */
static kt_tensor *counting_from(kt_tensor *first, kt_dim steps) {
    return kt_add(onnx_along(kt_prim_cast(first, KT_I64), 0, 2),
                  onnx_positions(kt_tensor_graph(first), KT_I64, steps, 1, 2));
}

/* The tables of cosines and sines are the inputs from `tables` on, and tell how much turns. */
static kt_tensor *turned(node *n, kt_tensor *x, kt_tensor *positions, size_t tables,
                         const char *interleaving) {
    kt_tensor *cosines = node_input_of_rank(n, tables, 2, 2);
    positions = kt_prim_broadcast(positions, KT_SHAPE(size_of(x, 0), size_of(x, 2)));
    return kt_rotary_embedding(
        x, KT_ROTARY(.cos = cosines, .sin = node_input(n, tables + 1), .positions = positions,
                     .rotary_depth = kt_dim_multiply(n->g, size_of(cosines, 1), 2),
                     .interleaved = node_int(n, interleaving, 0), .heads_first = true));
}

kt_tensor *import_rotary_at_positions(node *n) {
    enum { INPUT, POSITIONS, TABLES };
    kt_tensor *x = node_input_of_rank(n, INPUT, 3, 4), *positions = node_input(n, POSITIONS);
    kt_dim depth = kt_dim_multiply(n->g, size_of(node_input(n, TABLES), 1), 2);
    kt_dim declared = node_int(n, "rotary_embedding_dim", 0), heads = node_int(n, "num_heads", 0);
    REQUIRE(n, kt_dim_is_constant(depth), "the tables must be of a plain width");
    REQUIRE(n, !declared || declared == depth, "rotary_embedding_dim differs from the tables'");
    REQUIRE(n, node_float(n, "scale", 1) == 1 && !node_int(n, "is_packed_batching", 0),
            "scale and is_packed_batching are not supported");
    bool is_flat = rank_of(x) == 3;
    if (is_flat)
        x = onnx_split_heads(x, declared ? heads : kt_dim_divide(n->g, size_of(x, 2), depth));
    if (rank_of(positions) < 2) positions = counting_from(positions, size_of(x, 2));
    x = turned(n, x, positions, TABLES, "interleaved");
    return is_flat ? onnx_join_heads(x) : x;
}

/* GroupQueryAttention */

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_POSITIONS,
    TOTAL_LENGTH,
    COSINES,
    SINES,
    POSITION_IDS,
    SCORE_BIAS,
    SINKS
};

/* Without keys and values of their own, the query's heads are followed by theirs. */
static void read_grouped(node *n, kt_tensor *parts[3]) {
    kt_dim heads = read_heads(n, "num_heads"), shared = read_heads(n, "kv_num_heads");
    kt_tensor *first = node_input_of_rank(n, QUERY, 3, 3);
    for (size_t i = QUERY; i <= VALUE; i++) {
        kt_dim count = i == QUERY ? heads : shared, start = i == QUERY ? 0 : heads;
        parts[i] = node_has(n, KEY) ? onnx_split_heads(node_input_of_rank(n, i, 3, 3), count)
                                    : onnx_slice(onnx_split_heads(first, heads + 2 * shared), 1,
                                                 start + (i == VALUE ? shared : 0), count);
    }
}

/* A past that is long enough for the total keeps its length, and any other grows to it. Exporters
 * take the total from a mask's shape. Where it is data, the past has to grow by the new steps. */
static kt_dim present_length(node *n, kt_dim steps, kt_tensor **lengths) {
    kt_dim past = node_has(n, PAST_KEY) ? size_of(node_input(n, PAST_KEY), 2) : 0;
    value *total = node_value(n, TOTAL_LENGTH);
    const kt_dim *known = value_count(total) == 1 ? value_contents(n->im, total, CONSTANT) : NULL;
    kt_dim length = known ? kt_dim_maximum(n->g, *known, past) : kt_dim_add(n->g, past, steps);
    if (!known)
        *lengths =
            kt_prim_check(*lengths, kt_equal(total->tensor, size_like(total->tensor, length)),
                          "total_sequence_length must be the past's length plus the query's");
    kt_tensor *needed = kt_maximum(*lengths, size_like(*lengths, steps));
    *lengths = kt_prim_check(*lengths, kt_less_equal(needed, size_like(needed, length)),
                             "seqlens_k or the query reaches past total_sequence_length");
    return length;
}

/* Of a first prompt's positions, only the first one counts. */
static kt_tensor *grouped_positions(const node *n, kt_tensor *starts, kt_dim steps) {
    if (!node_has(n, POSITION_IDS)) return counting_from(starts, steps);
    kt_tensor *given = node_input_of_rank(n, POSITION_IDS, 2, 2);
    kt_tensor *total = as_scalar(node_input(n, TOTAL_LENGTH));
    return kt_where(kt_equal(total, size_like(total, steps)),
                    counting_from(onnx_at(kt_flatten(given), 0, 0), steps), given);
}

static kt_attention_options grouped_options(node *n, kt_dim length) {
    kt_attention_options options = read_options(n);
    options.is_causal = node_int(n, "causal", 1);
    options.soft_cap = fmax(node_float(n, "softcap", 0), 0);
    int64_t window = node_int(n, "local_window_size", -1);
    if (window > 0) options.left_window = KT_SOME((double)window - 1);
    if (node_has(n, SCORE_BIAS)) {
        kt_tensor *bias = onnx_widen(node_input_of_rank(n, SCORE_BIAS, 4, 4));
        const kt_dim after[4] = {[3] = kt_dim_subtract(n->g, length, size_of(bias, 3))};
        options.bias = onnx_pad(bias, (kt_dim[4]){0}, after, NULL);
    }
    return options;
}

/* A sink is one more score in each softmax, with no value. This is the share that it leaves. */
static kt_tensor *share_beside_sink(const node *n, kt_tensor *query, kt_tensor *key,
                                    const kt_attention_options *options) {
    kt_tensor *scores = kt_attention_scores(onnx_widen(query), onnx_widen(key), options);
    kt_tensor *total = kt_logsumexp(scores, KT_REDUCE(.axis = KT_AXES(3), .keepdims = true));
    if (node_has(n, SINKS))
        total = kt_subtract(total, onnx_along(onnx_widen(node_input(n, SINKS)), 1, 4));
    return kt_sigmoid(total);
}

/* Each row has its own length, and its new steps are the last of those. A first prompt may be
 * padded at its end instead. */
kt_tensor *import_group_query_attention(node *n) {
    REQUIRE(n, node_has(n, PAST_KEY) == node_has(n, PAST_VALUE),
            "past_key and past_value go together");
    kt_tensor *parts[3];
    read_grouped(n, parts);
    kt_dim steps = size_of(parts[QUERY], 2);
    kt_tensor *lengths = plus(kt_prim_cast(node_input(n, LAST_POSITIONS), KT_I64), 1);
    lengths = kt_prim_reshape(lengths, KT_SHAPE(size_of(parts[QUERY], 0)));
    kt_dim length = present_length(n, steps, &lengths);
    kt_tensor *starts =
        kt_maximum(kt_subtract(lengths, size_like(lengths, steps)), kt_scalar_like(lengths, 0));

    node_int(n, "rotary_interleaved", 0); /* exporters write it even where nothing turns */
    for (size_t i = QUERY; i <= KEY && node_int(n, "do_rotary", 0); i++)
        parts[i] =
            turned(n, parts[i], grouped_positions(n, starts, steps), COSINES, "rotary_interleaved");
    for (size_t i = KEY; i <= VALUE; i++) {
        kt_tensor *past = node_has(n, PAST_KEY) ? node_input_of_rank(n, i - KEY + PAST_KEY, 4, 4)
                                                : onnx_slice(parts[i], 2, 0, 0);
        parts[i] = onnx_write_steps(n, i, past, parts[i], starts, length);
        node_set(n, i, parts[i]);
    }

    kt_attention_options options = grouped_options(n, length);
    options.query_offset = starts;
    options.key_lengths = lengths;
    kt_tensor *y = attend(parts[QUERY], parts[KEY], parts[VALUE], &options);
    if (node_int(n, "smooth_softmax", 0) == 1 || node_has(n, SINKS))
        y = kt_multiply(y, share_beside_sink(n, parts[QUERY], parts[KEY], &options));
    return cast_like(onnx_join_heads(y), parts[QUERY]);
}
