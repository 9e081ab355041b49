/* Attention and rotary positions, against plain loops. */
#include "fixture.h"

SUITE(attention);

enum { BATCH = 2, QUERIES = 3, KEYS = 5, HEADS = 4, SHARED = 2, DEPTH = 4 };

/* What the options say, in numbers. A window of -1 is none. */
typedef struct {
    bool is_causal, has_offset, has_lengths, has_bias, zero_if_no_key;
    int left, right;
    double cap;
} setting;

static const double offsets[BATCH] = {2, -1}, lengths[BATCH] = {4, 0};

static bool is_seen(const setting *s, int example, int query, int key) {
    int ahead = key - query - (s->has_offset ? (int)offsets[example] : 0);
    return !(s->is_causal && ahead > 0) && !(s->right >= 0 && ahead > s->right) &&
           !(s->left >= 0 && -ahead > s->left) && !(s->has_lengths && key >= lengths[example]);
}

typedef struct {
    const double *query, *key, *value, *bias;
} operands;

static void attend_by_loops(const setting *s, const operands *in, int row, double *mixed) {
    int head = row % HEADS, query = row / HEADS % QUERIES, example = row / HEADS / QUERIES;
    int first = (example * KEYS * SHARED + head / (HEADS / SHARED)) * DEPTH;
    double weights[KEYS], total = 0;
    for (int key = 0; key < KEYS; key++) {
        double score = 0;
        for (int i = 0; i < DEPTH; i++)
            score += in->query[row * DEPTH + i] * in->key[first + key * SHARED * DEPTH + i];
        score /= sqrt(DEPTH);
        if (s->cap) score = s->cap * tanh(score / s->cap);
        if (s->has_bias) score += in->bias[query * KEYS + key];
        total += weights[key] = is_seen(s, example, query, key) ? exp(score) : 0;
    }
    for (int key = 0; key < KEYS; key++) {
        double weight = total ? weights[key] / total : s->zero_if_no_key ? 0 : 1.0 / KEYS;
        for (int i = 0; i < DEPTH; i++)
            mixed[row * DEPTH + i] += weight * in->value[first + key * SHARED * DEPTH + i];
    }
}

static kt_attention_options options_of(const setting *s, kt_tensor *bias) {
    kt_ints each = KT_SHAPE(BATCH);
    kt_attention_options options = *KT_ATTENTION(.is_causal = s->is_causal, .soft_cap = s->cap,
                                                 .zero_if_no_key = s->zero_if_no_key);
    if (s->left >= 0) options.left_window = KT_SOME(s->left);
    if (s->right >= 0) options.right_window = KT_SOME(s->right);
    if (s->has_bias) options.bias = bias;
    if (s->has_offset)
        options.query_offset = test_constant(g, KT_I32, each, (test_values){BATCH, offsets});
    if (s->has_lengths)
        options.key_lengths = test_constant(g, KT_I64, each, (test_values){BATCH, lengths});
    return options;
}

static kt_tensor *swap_heads_and_steps(kt_tensor *x) {
    return kt_prim_transpose(x, KT_AXES(0, 2, 1, 3));
}

Test(attention, options_combine_in_both_layouts) {
    static const setting settings[] = {
        {.left = -1, .right = -1, .cap = 0.3, .has_bias = true},
        {.left = -1, .right = -1, .is_causal = true, .has_offset = true},
        {.left = 1, .right = 2, .is_causal = true, .has_offset = true, .zero_if_no_key = true},
        {.left = 0, .right = 1, .has_bias = true, .zero_if_no_key = true},
        {.left = -1, .right = 0, .has_offset = true, .has_lengths = true, .cap = 2},
        {.left = 1000000, .right = -1, .has_lengths = true, .zero_if_no_key = true},
    };
    kt_tensor *query = noise(KT_SHAPE(BATCH, QUERIES, HEADS, DEPTH));
    kt_tensor *key = noise(KT_SHAPE(BATCH, KEYS, SHARED, DEPTH));
    kt_tensor *value = noise(KT_SHAPE(BATCH, KEYS, SHARED, DEPTH));
    kt_tensor *blind_row = kt_reshape(F64(0, -INFINITY, 0), KT_SHAPE(QUERIES, 1));
    kt_tensor *bias = kt_add(noise(KT_SHAPE(QUERIES, KEYS)), blind_row);
    operands in = {test_eval(query).items, test_eval(key).items, test_eval(value).items,
                   test_eval(bias).items};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        double mixed[BATCH * QUERIES * HEADS * DEPTH] = {0};
        for (int row = 0; row < BATCH * QUERIES * HEADS; row++)
            attend_by_loops(&settings[i], &in, row, mixed);
        test_values expected = {sizeof mixed / sizeof *mixed, mixed};
        kt_attention_options options = options_of(&settings[i], bias);
        expect_near(kt_dot_product_attention(query, key, value, &options), expected, 1e-12);
        options.heads_first = true;
        kt_tensor *y =
            kt_dot_product_attention(swap_heads_and_steps(query), swap_heads_and_steps(key),
                                     swap_heads_and_steps(value), &options);
        expect_near(swap_heads_and_steps(y), expected, 1e-12);
    }
}

Test(attention, shows_its_scores_and_weights) {
    kt_ints shape = KT_SHAPE(1, 2, 1, 1);
    kt_tensor *query = kt_reshape(F64(1, 2), shape), *key = kt_reshape(F64(0, log(2)), shape);
    const kt_attention_options *causal = KT_ATTENTION(.is_causal = true);
    expect_values(kt_attention_scores(query, key, causal), VALUES(0, -INFINITY, 0, log(4)));
    expect_values(kt_attention_weights(query, key, causal), VALUES(1, 0, 0.2, 0.8));
}

static kt_tensor *attend(kt_list in, void *unused) {
    (void)unused;
    kt_tensor *before_the_keys = kt_prim_size(kt_tensor_graph(in.items[0]), KT_I64, -1);
    return kt_dot_product_attention(in.items[0], in.items[1], in.items[2],
                                    KT_ATTENTION(.bias = in.items[3], .is_causal = true,
                                                 .query_offset = before_the_keys, .soft_cap = 0.5,
                                                 .zero_if_no_key = true, .rotary_base = 10));
}

Test(attention, a_query_without_keys_spoils_no_gradient) {
    expect_gradients(attend, NULL,
                     KT_LIST(noise(KT_SHAPE(1, 3, 2, 2)), noise(KT_SHAPE(1, 2, 1, 2)),
                             noise(KT_SHAPE(1, 2, 1, 1)), noise(KT_SHAPE(3, 2))));
}

Test(attention, a_step_after_a_cache_is_the_last_row_of_the_whole) {
    kt_tensor *query = noise(KT_SHAPE(1, 4, 2, 6)), *key = noise(KT_SHAPE(1, 4, 1, 6));
    const kt_rotary_options *rotary =
        KT_ROTARY(.base = KT_SOME(50), .rotary_depth = 4, .interleaved = true);
    kt_tensor *whole = kt_dot_product_attention(
        kt_rotary_embedding(query, rotary), kt_rotary_embedding(key, rotary), key,
        KT_ATTENTION(.is_causal = true, .left_window = KT_SOME(2)));
    kt_ints last = KT_INTS(0, 3, 0, 0), one = KT_SHAPE(1, 1, 2, 6);
    kt_tensor *step = kt_dot_product_attention(
        kt_prim_slice(query, last, one, KT_EMPTY), key, key,
        KT_ATTENTION(.is_causal = true, .left_window = KT_SOME(2),
                     .query_offset = VECTOR_OF(KT_I32, 3), .rotary_base = 50, .rotary_depth = 4,
                     .rotary_interleaved = true));
    expect_same(step, kt_prim_slice(whole, last, one, KT_EMPTY), 1e-12);
}

Test(attention, rotary_pairs_turn_by_their_angles) {
    kt_tensor *x = kt_reshape(F64(1, 0, 0, 2, 7), KT_SHAPE(1, 1, 1, 5));
    kt_rotary_options options =
        *KT_ROTARY(.positions = VECTOR_OF(KT_I32, 3), .base = KT_SOME(100), .rotary_depth = 4);
    expect_values(kt_rotary_embedding(x, &options),
                  VALUES(cos(3), -2 * sin(0.3), sin(3), 2 * cos(0.3), 7));
    options.interleaved = true;
    expect_values(kt_rotary_embedding(x, &options),
                  VALUES(cos(3), sin(3), -2 * sin(0.3), 2 * cos(0.3), 7));

    kt_tensor *cosines = kt_reshape(F64(1, 1, 0, -1), KT_SHAPE(2, 2));
    kt_tensor *sines = kt_reshape(F64(0, 0, 1, 0), KT_SHAPE(2, 2));
    options = *KT_ROTARY(.positions = VECTOR_OF(KT_I64, 1), .cos = cosines, .sin = sines,
                         .rotary_depth = 4);
    expect_values(kt_rotary_embedding(x, &options), VALUES(0, 0, 1, -2, 7));
}

Test(attention, refuses_what_it_cannot_mean) {
    kt_tensor *x = noise(KT_SHAPE(1, 2, 1, 3));
    kt_dot_product_attention(x, x, x, KT_ATTENTION(.left_window = KT_SOME(-1)));
    expect_error(g, "a window must be a whole number");
    kt_dot_product_attention(x, x, x, KT_ATTENTION(.soft_cap = -1));
    expect_error(g, "the soft cap must be positive");
    kt_dot_product_attention(x, x, x, KT_ATTENTION(.key_lengths = F32(1)));
    expect_error(g, "key_lengths must be integers");
    kt_dot_product_attention(x, x, x, KT_ATTENTION(.rotary_depth = 2));
    expect_error(g, "need a rotary_base");
    kt_rotary_embedding(x, NULL);
    expect_error(g, "the rotary depth modulo 2");
    kt_rotary_embedding(x, KT_ROTARY(.rotary_depth = 4));
    expect_error(g, "the depth, of which a part is rotary");
    kt_rotary_embedding(x, KT_ROTARY(.rotary_depth = 2, .cos = F64(1)));
    expect_error(g, "cos and sin go together");
}
