/* Attention runs by blocks of rows: in linear memory, and with the interpreter's values. */
#include <math.h>
#include <stdlib.h>

#include "driver/pipeline.h"
#include "ir/function.h"
#include "tests/support/expect.h"

enum { DEPTH = 8, LAYERS = 2 };

typedef kt_tensor *attention(kt_tensor *query, kt_tensor *key, kt_tensor *values);

static kt_tensor *causal(kt_tensor *query, kt_tensor *key, kt_tensor *values) {
    return kt_dot_product_attention(query, key, values, KT_ATTENTION(.is_causal = 1));
}

static kt_tensor *heads_first(kt_tensor *x) {
    return kt_permute_dimensions(x, KT_AXES(0, 2, 1, 3));
}

/* As exporters write it: two products, and an added mask that comes from ranges. */
static kt_tensor *spelled_out(kt_tensor *query, kt_tensor *key, kt_tensor *values) {
    kt_graph *g = kt_tensor_graph(query);
    kt_dim length = kt_tensor_shape(query).items[1];
    kt_tensor *mask =
        kt_triu(kt_full(g, KT_F32, KT_SHAPE(length, length), -1e9), kt_scalar(g, KT_I32, 1));
    kt_tensor *scores =
        kt_matmul(heads_first(query), kt_permute_dimensions(key, KT_AXES(0, 2, 3, 1)));
    return heads_first(kt_matmul(kt_softmax(kt_add(scores, mask), NULL), heads_first(values)));
}

/* Keras counts rows and columns by running sums of ones. */
static kt_tensor *masked_by_counts(kt_tensor *query, kt_tensor *key, kt_tensor *values) {
    kt_dim length = kt_tensor_shape(query).items[1];
    kt_tensor *ones = kt_full(kt_tensor_graph(query), KT_I32, KT_SHAPE(length, length), 1);
    kt_tensor *mask = kt_greater_equal(kt_cumsum(ones, KT_AXIS(0)), kt_cumsum(ones, KT_AXIS(1)));
    return kt_dot_product_attention(query, key, values, KT_ATTENTION(.mask = mask));
}

/* The output, and with `trains` the three gradients. */
static kt_list layers(attention *attend, kt_list inputs, bool trains, kt_tensor *room[4]) {
    kt_tensor *y = inputs.items[0];
    for (int layer = 0; layer < LAYERS; layer++)
        y = kt_tanh(attend(y, inputs.items[1], inputs.items[2]));
    room[0] = y;
    if (!trains) return (kt_list){1, room};
    kt_list gradients = kt_gradients(kt_sum(kt_square(y), NULL), inputs);
    for (int i = 0; i < 3; i++)
        room[1 + i] = gradients.items[i];
    return (kt_list){4, room};
}

static kt_graph *declare(attention *attend, int64_t length, bool is_open, int64_t heads,
                         int64_t key_heads, bool trains) {
    kt_graph *g = kt_graph_new();
    kt_dim steps = is_open ? kt_dim_named(g, "steps", length) : length;
    kt_tensor *inputs[3], *room[4];
    for (int i = 0; i < 3; i++)
        inputs[i] =
            kt_placeholder(g, NULL, KT_F32, KT_SHAPE(1, steps, i ? key_heads : heads, DEPTH));
    kt_function(g, "f", (kt_list){3, inputs}, layers(attend, (kt_list){3, inputs}, trains, room),
                NULL);
    return g;
}

static kt_module *compile(attention *attend, int64_t length, bool is_open, int64_t heads,
                          int64_t key_heads, bool trains) {
    kt_graph *g = declare(attend, length, is_open, heads, key_heads, trains);
    kt_module *module = kt_jit(g, NULL);
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    kt_graph_free(g);
    return module;
}

static void expect_linear_memory(attention *attend, bool is_open, int64_t key_heads, bool trains) {
    kt_module *shorter = compile(attend, 512, is_open, 4, key_heads, trains);
    kt_module *longer = compile(attend, 5120, is_open, 4, key_heads, trains);
    cr_assert_leq(kt_module_memory(longer), 12 * kt_module_memory(shorter), "%zu bytes after %zu",
                  kt_module_memory(longer), kt_module_memory(shorter));
    cr_expect_lt(kt_module_memory(longer), (size_t)5120 * 5120, "a mask or the scores were stored");
    kt_module_free(shorter);
    kt_module_free(longer);
}

Test(attention_blocks, inference_takes_linear_memory) {
    expect_linear_memory(causal, true, 2, false);
    expect_linear_memory(spelled_out, false, 4, false);
    expect_linear_memory(masked_by_counts, false, 4, false);
}

Test(attention_blocks, training_takes_linear_memory) {
    expect_linear_memory(causal, false, 2, true);
    expect_linear_memory(spelled_out, true, 4, true);
}

/* Runs code for up to 600 tokens on `length` of them. */
static void expect_interpreted_values(kt_module *module, attention *attend, int64_t length,
                                      int64_t heads, int64_t key_heads) {
    kt_graph *g = kt_graph_new();
    kt_tensor *inputs[3], *room[4];
    static float data[3][600 * 2 * DEPTH], results[4][600 * 2 * DEPTH];
    for (int i = 0; i < 3; i++) {
        for (size_t at = 0; at < sizeof data[i] / sizeof(float); at++)
            data[i][at] = (float)sin((double)(at * at + i));
        inputs[i] =
            kt_constant(g, KT_F32, KT_SHAPE(1, length, i ? key_heads : heads, DEPTH), data[i]);
    }
    cr_assert_eq(kt_call(module, "f", KT_SIZES(length), KT_INPUTS(data[0], data[1], data[2]),
                         KT_OUTPUTS(results[0], results[1], results[2], results[3])),
                 KT_OK);
    setenv("KERATIN_EVAL", "interpreter", 1);
    kt_list outputs = layers(attend, (kt_list){3, inputs}, true, room);
    for (size_t i = 0; i < outputs.count; i++) {
        kt_array *expected = kt_eval(outputs.items[i]);
        const kt_buffer *values = kt_array_buffer(expected);
        cr_assert_not_null(values, "%s", kt_graph_error(g));
        for (size_t at = 0; at < kt_buffer_bytes(values) / sizeof(float); at++)
            cr_assert_float_eq(results[i][at], ((const float *)values->data)[at], 2e-5);
        kt_array_release(expected);
    }
    kt_graph_free(g);
}

Test(attention_blocks, shared_keys_sum_their_gradients_over_ragged_blocks) {
    kt_module *module = compile(causal, 600, true, 2, 1, true);
    const int64_t lengths[] = {0, 1, 49, 131};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        expect_interpreted_values(module, causal, lengths[i], 2, 1);
    kt_module_free(module);
}

Test(attention_blocks, one_head_is_shared_among_tasks) {
    attention *const forms[] = {spelled_out, masked_by_counts};
    for (size_t i = 0; i < 2; i++) {
        kt_module *module = compile(forms[i], 600, true, 1, 1, true);
        expect_interpreted_values(module, forms[i], 201, 1, 1);
        kt_module_free(module);
    }
}

static void count_products(const block *steps, size_t *all, size_t *shortened) {
    FOR_EACH (s, *steps) {
        count_products(&(*s)->blocks[0], all, shortened);
        if (!(*s)->kernel || !(*s)->kernel->is_contraction) continue;
        bool ends_early = false;
        FOR_EACH (l, (*s)->kernel->loops)
            ends_early |= l->whole_extent != 0;
        *shortened += ends_early;
        ++*all;
    }
}

static void expect_skipping(attention *attend, bool is_open, bool skips) {
    kt_graph *g = declare(attend, 512, is_open, 4, 4, true), *compiled = kt_graph_new();
    arena memory = {0};
    ir_function function = ir_specialize(compiled, ir_find_function(g, "f"), NULL, 0);
    const program *p = run_early_passes(&memory, function, target_find("native"), NULL);
    size_t all = 0, shortened = 0;
    count_products(&p->body, &all, &shortened);
    cr_expect_geq(all, (size_t)6 * LAYERS);
    cr_expect_eq(shortened, skips ? all : 0, "%zu of %zu products end early (open: %d)", shortened,
                 all, is_open);
    arena_free(&memory);
    kt_graph_free(compiled);
    kt_graph_free(g);
}

/* A row whose keys are all masked gets the mean of every value, the later ones too. */
static kt_tensor *causal_with_padding(kt_tensor *query, kt_tensor *key, kt_tensor *values) {
    kt_dim length = kt_tensor_shape(query).items[1];
    kt_tensor *first = kt_prim_slice(key, KT_INTS(0, 0, 0, 0), KT_SHAPE(1, length, 1, 1), KT_EMPTY);
    kt_tensor *mask = kt_less(kt_reshape(first, KT_SHAPE(length)), kt_scalar_like(key, -0.9));
    return kt_dot_product_attention(query, key, values, KT_ATTENTION(.is_causal = 1, .mask = mask));
}

Test(attention_blocks, what_a_causal_mask_hides_is_skipped) {
    attention *const forms[] = {causal, spelled_out, masked_by_counts};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        expect_skipping(forms[i], i % 2, true);
    expect_skipping(causal_with_padding, false, false);
}

Test(attention_blocks, skipping_keeps_the_values_of_a_pinned_length) {
    kt_module *module = compile(causal, 320, false, 2, 1, true);
    expect_interpreted_values(module, causal, 320, 2, 1);
    kt_module_free(module);
}
