#include "tests/gradients/common.h"

GRAPH_SUITE(rnn);

static void accumulate(void *user, kt_tensor *input, kt_list states, kt_results *results) {
    (void)user;
    kt_tensor *sum = kt_add(states.items[0], input);
    kt_yield(results, KT_LIST(sum, sum));
}

static kt_tensor *two_rows(test_values values) {
    return test_constant(g, KT_F64, KT_SHAPE(2, 3), values);
}

static void expect_sums(const kt_rnn_options *options, test_values outputs, test_values last,
                        test_values states) {
    kt_tensor *x = two_rows(VALUES(1, 2, 3, 4, 5, 6));
    if (options && options->time_major) x = kt_transpose(x);
    kt_rnn_result result = kt_rnn(accumulate, NULL, x, KT_LIST(VECTOR_OF(10, 20)), options);
    expect_values(result.outputs, outputs);
    expect_values(result.last_output, last);
    cr_assert_eq(result.states.count, 1);
    expect_values(result.states.items[0], states);
}

Test(rnn, orders_and_layouts) {
    test_values sums = VALUES(16, 35);
    expect_sums(NULL, VALUES(11, 13, 16, 24, 29, 35), sums, sums);
    expect_sums(KT_RNN(.go_backwards = true), VALUES(13, 15, 16, 26, 31, 35), sums, sums);
    expect_sums(KT_RNN(.time_major = true), VALUES(11, 24, 13, 29, 16, 35), sums, sums);
    expect_sums(KT_RNN(.last_output_only = true, .unroll = true), sums, sums, sums);
}

Test(rnn, masks) {
    kt_tensor *mask = two_rows(VALUES(0, 1, 1, 2, 1, 0));
    test_values sums = VALUES(15, 29);
    expect_sums(KT_RNN(.mask = mask), VALUES(0, 12, 15, 24, 29, 29), sums, sums);
    expect_sums(KT_RNN(.mask = kt_expand_dims(mask, NULL), .zero_output_for_mask = true),
                VALUES(0, 12, 15, 24, 29, 0), VALUES(15, 0), sums);
    expect_sums(KT_RNN(.mask = mask, .go_backwards = true, .zero_output_for_mask = true),
                VALUES(13, 15, 0, 0, 25, 29), VALUES(0, 29), sums);
    expect_sums(KT_RNN(.mask = kt_transpose(mask), .time_major = true),
                VALUES(0, 24, 12, 29, 15, 29), sums, sums);
}

Test(rnn, lengths_act_as_a_mask) {
    kt_tensor *lengths = kt_cast(VECTOR_OF(0, 2), KT_I32);
    expect_sums(KT_RNN(.input_length = lengths), VALUES(0, 0, 0, 24, 29, 29), VALUES(0, 29),
                VALUES(10, 29));
    expect_sums(KT_RNN(.input_length = lengths, .go_backwards = true), VALUES(0, 0, 0, 0, 25, 29),
                VALUES(0, 29), VALUES(10, 29));
}

Test(rnn, no_steps) {
    kt_rnn_result result =
        kt_rnn(accumulate, NULL, noise(KT_SHAPE(2, 0)), KT_LIST(VECTOR_OF(10, 20)), NULL);
    expect_type(result.outputs, KT_F64, KT_SHAPE(2, 0));
    expect_values(result.last_output, VALUES(0, 0));
    expect_values(result.states.items[0], VALUES(10, 20));
}

/* The states are h and c, and the constant is the recurrent matrix. */
static void gated(void *w, kt_tensor *input, kt_list states, kt_results *results) {
    kt_tensor *z = kt_add(kt_dot(input, w), kt_dot(states.items[0], states.items[2]));
    kt_list gates = kt_split(z, 2, KT_AXIS(1));
    kt_tensor *c =
        kt_add(kt_multiply(states.items[1], kt_prim_logistic(gates.items[0])), gates.items[1]);
    kt_tensor *h = kt_prim_tanh(c);
    kt_yield(results, KT_LIST(h, h, c));
}

static kt_tensor *run_gated(kt_list inputs, void *context) {
    kt_rnn_options options = *(const kt_rnn_options *)context;
    options.constants = (kt_list){1, inputs.items + 4};
    kt_rnn_result y =
        kt_rnn(gated, inputs.items[3], inputs.items[0], (kt_list){2, inputs.items + 1}, &options);
    kt_tensor *ends = kt_multiply(y.last_output, y.states.items[1]);
    return kt_add(y.outputs, kt_expand_dims(ends, KT_AXIS(1)));
}

static kt_list gated_inputs(int64_t steps) {
    return ir_keep_list(g, KT_LIST(noise(KT_SHAPE(2, steps, 3)), noise(KT_SHAPE(2, 2)),
                                   noise(KT_SHAPE(2, 2)), noise(KT_SHAPE(3, 4)),
                                   noise(KT_SHAPE(2, 4))));
}

Test(rnn, gradients_through_time) {
    expect_gradients(run_gated, (void *)KT_RNN(.go_backwards = false), gated_inputs(3));
}

Test(rnn, gradients_through_a_mask) {
    kt_tensor *mask = two_rows(VALUES(1, 0, 1, 1, 1, 0));
    expect_gradients(run_gated, (void *)KT_RNN(.mask = mask, .go_backwards = true),
                     gated_inputs(3));
}

static uint32_t nodes_to_train(int64_t steps) {
    kt_list inputs = gated_inputs(steps);
    uint32_t before = g->node_count;
    kt_gradients(run_gated(inputs, (void *)KT_RNN(.unroll = true)), inputs);
    return g->node_count - before;
}

Test(rnn, does_not_grow_with_the_steps) {
    cr_expect_eq(nodes_to_train(1000), nodes_to_train(3));
}

Test(rnn, errors) {
    kt_tensor *x = noise(KT_SHAPE(2, 3)), *state = VECTOR_OF(0, 0);
    cr_expect(kt_rnn(accumulate, NULL, NULL, KT_LIST(state), NULL).states.items[0]->is_poison);
    expect_error(g, "rnn: tensor 1 is NULL");
    kt_rnn(NULL, NULL, x, KT_LIST(state), NULL);
    expect_error(g, "the step function is NULL");
    kt_rnn(accumulate, NULL, state, KT_LIST(state), NULL);
    expect_error(g, "a time axis");
    kt_rnn(accumulate, NULL, x, KT_LIST(state, state), NULL);
    expect_error(g, "not an output and 2 states");
    kt_rnn(accumulate, NULL, x, KT_LIST(number(0)), NULL);
    expect_error(g, "a new state and the old one, f64[2] and f64[], differ");
    kt_rnn(accumulate, NULL, x, KT_LIST(state), KT_RNN(.mask = state));
    expect_error(g, "the mask must be");
    kt_rnn(accumulate, NULL, x, KT_LIST(state), KT_RNN(.mask = noise(KT_SHAPE(2, 4))));
    expect_error(g, "the steps of the mask and inputs differ: 4 and 3");
    kt_rnn(accumulate, NULL, x, KT_LIST(state), KT_RNN(.input_length = state));
    expect_error(g, "input_length must be integers");
}

static void sum_and_product(void *user, kt_list inputs, kt_list states, kt_results *results) {
    (void)user;
    kt_tensor *sum = kt_add(states.items[0], inputs.items[0]);
    kt_yield(results, KT_LIST(kt_multiply(sum, inputs.items[1]), sum, sum));
}

Test(rnn, several_inputs_and_outputs) {
    kt_list inputs =
        KT_LIST(two_rows(VALUES(1, 2, 3, 4, 5, 6)), two_rows(VALUES(1, 0, 2, 0, 1, 3)));
    kt_multi_rnn_result result =
        kt_multi_rnn(sum_and_product, NULL, inputs, KT_LIST(VECTOR_OF(10, 20)), NULL);
    cr_assert_eq(result.outputs.count, 2);
    expect_values(result.outputs.items[0], VALUES(11, 0, 32, 0, 29, 105));
    expect_values(result.outputs.items[1], VALUES(11, 13, 16, 24, 29, 35));
    expect_values(result.last_outputs.items[0], VALUES(32, 105));
    expect_values(result.last_outputs.items[1], VALUES(16, 35));
    expect_values(result.states.items[0], VALUES(16, 35));
}
