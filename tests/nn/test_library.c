/* What the layers do beside their formulas, which tests/keras/test_layer_library.py holds. */
#include "fixture.h"

SUITE(library);

static kt_tensor *named(const char *path) {
    return kt_variables_under(g, path).items[0];
}

static kt_tensor *steps_of(kt_tensor *x, int64_t start, int64_t stop) {
    return kt_strided_slice(x, KT_SUBSCRIPTS(KT_WHOLE, KT_RANGE(start, stop, 1)));
}

static void call(const char *function) {
    kt_module *module = kt_jit(g, KT_COMPILE(.function = function));
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    double output[8];
    cr_assert_eq(kt_call(module, function, NULL, NULL, KT_OUTPUTS(output)), KT_OK);
    kt_module_free(module);
}

static kt_tensor *tower(kt_tensor *x) {
    kt_push_shared_scope(g, "tower");
    x = kt_nn_dense(NULL, kt_nn_dense(NULL, x, 3, NULL), 2, NULL);
    x = kt_add(x, kt_ones(g, NULL, KT_F64, KT_SCALAR));
    kt_pop_name_scope(g);
    return x;
}

Test(library, a_shared_scope_gives_the_same_variables_again) {
    kt_tensor *x = noise(KT_SHAPE(4));
    expect_same(tower(x), tower(x), 0);
    kt_list made = kt_variables_under(g, "tower");
    cr_assert_eq(made.count, 5);
    cr_expect_str_eq(kt_tensor_name(made.items[2]), "tower/dense_1/kernel");
    cr_expect_str_eq(kt_tensor_name(kt_zeros(g, "tower/dense/bias", KT_F32, KT_SCALAR)),
                     "tower/dense/bias_1");
    tower(noise(KT_SHAPE(5)));
    expect_error(g, "'tower/dense/kernel' as f64[4,3], not f64[5,3]");
    cr_expect_str_eq(kt_name_scope(g), "");
}

Test(library, a_layer_is_new_unless_it_is_shared) {
    kt_tensor *first = kt_nn_dense("d", F64(2), 1, NULL);
    kt_tensor *again = kt_nn_dense("d", F64(3), 1, KT_NN_DENSE(.shared = true));
    kt_tensor *other = kt_nn_dense("d", F64(7), 1, NULL);
    kt_tensor *total = kt_add(kt_add(first, again), other);
    expect_values(gradient(total, named("d/kernel")), VALUES(5));
    expect_values(gradient(total, named("d_1/kernel")), VALUES(7));
}

Test(library, initializers_have_their_variances) {
    const double variances[] = {[KT_LECUN_UNIFORM] = 1.0 / 90,   [KT_LECUN_NORMAL] = 1.0 / 90,
                                [KT_GLOROT_UNIFORM] = 2.0 / 990, [KT_GLOROT_NORMAL] = 2.0 / 990,
                                [KT_HE_UNIFORM] = 2.0 / 90,      [KT_HE_NORMAL] = 2.0 / 90};
    for (kt_initializer kind = KT_LECUN_UNIFORM; kind <= KT_HE_NORMAL; kind++) {
        kt_tensor *w = kt_nn_weights(g, NULL, KT_SHAPE(3, 30, 300), kind, NULL);
        cr_expect_float_eq(test_eval(kt_var(w, NULL)).items[0] / variances[kind], 1, 0.03);
    }
    expect_values(kt_nn_weights(g, NULL, KT_SHAPE(2), KT_ONES, NULL), VALUES(1, 1));
    kt_tensor *eye = kt_eye(g, NULL, KT_F32, 6);
    kt_tensor *wide = kt_nn_weights(g, NULL, KT_SHAPE(6, 24), KT_ORTHOGONAL, NULL);
    kt_tensor *tall = kt_nn_weights(g, NULL, KT_SHAPE(2, 4, 6), KT_ORTHOGONAL, NULL);
    expect_same(kt_einsum("ik,jk->ij", wide, wide), eye, 1e-6);
    expect_same(kt_einsum("abi,abj->ij", tall, tall), eye, 1e-6);
}

static kt_tensor *norm_of(kt_tensor *x) {
    return kt_nn_batch_norm("norm", kt_expand_dims(x, NULL),
                            KT_NN_BATCH_NORM(.momentum = KT_SOME(0.5), .shared = true));
}

Test(library, only_training_moves_the_statistics_once_for_each_use) {
    kt_tensor *y = norm_of(F64(2, 6));
    y = kt_add(y, norm_of(F64(9, 11)));
    norm_of(F64(100, 200));
    kt_function(g, "predict", KT_NO_TENSORS, KT_LIST(y), NULL);
    kt_function(g, "train", KT_NO_TENSORS, KT_LIST(y), KT_FUNCTION(.training = true));
    call("predict");
    expect_values(named("norm/moving_mean"), VALUES(0));
    call("train");
    expect_values(named("norm/moving_mean"), VALUES(4.0 / 4 + 10.0 / 2));
    expect_values(named("norm/moving_variance"), VALUES(1.0 / 4 + 4.0 / 4 + 1.0 / 2));
    kt_set_learning_phase(g, 1);
    expect_near(y, VALUES(-2, 2), 1e-3);
}

static void norm_branch(void *x, kt_results *results) {
    kt_yield(results, KT_LIST(norm_of(x)));
}

Test(library, statistics_cannot_move_inside_a_branch) {
    kt_list y = kt_cond(kt_scalar(g, KT_BOOL, 1), norm_branch, norm_branch, F64(1, 2));
    cr_expect_eq(kt_function(g, "predict", KT_NO_TENSORS, y, NULL), KT_OK);
    kt_function(g, "train", KT_NO_TENSORS, y, KT_FUNCTION(.training = true));
    expect_error(g, "the batch norm 'norm' cannot update its statistics inside a branch");
}

Test(library, blocks_of_a_stream_give_the_causal_convolution) {
    kt_tensor *x = noise(KT_SHAPE(2, 9, 3));
    const kt_nn_conv_options *options =
        KT_NN_CONV(.dilation_rate = KT_INTS(2), .padding = KT_CAUSAL, .shared = true);
    kt_tensor *whole = kt_nn_conv("c", x, 5, KT_INTS(3), options);
    kt_tensor *history = kt_full(g, KT_F64, KT_SHAPE(2, 4, 3), 0);
    for (int64_t start = 0; start < 9; start += 3) {
        kt_nn_result block =
            kt_nn_streaming_conv("c", steps_of(x, start, start + 3), 5, 3, history, options);
        expect_same(block.output, steps_of(whole, start, start + 3), 1e-12);
        history = block.states.items[0];
    }
}

Test(library, an_lstm_goes_on_from_its_states) {
    kt_tensor *x = noise(KT_SHAPE(2, 5, 3));
    kt_list states = kt_nn_lstm("l", steps_of(x, 0, 2), 2, NULL).states;
    expect_values(named("l/bias"), VALUES(0, 0, 1, 1, 0, 0, 0, 0));
    kt_rnn_result rest =
        kt_nn_lstm("l", steps_of(x, 2, 5), 2, KT_NN_RNN(.states = states, .shared = true));
    expect_same(rest.last_output, kt_nn_lstm("l", x, 2, KT_NN_RNN(.shared = true)).last_output,
                1e-12);
}

Test(library, a_cache_gives_the_causal_attention_until_it_is_full) {
    kt_tensor *x = noise(KT_SHAPE(2, 6, 8));
    const kt_nn_attention_options *options =
        KT_NN_ATTENTION(.key_value_heads = 1, .is_causal = true, .left_window = KT_SOME(3),
                        .rotary_base = 100, .shared = true);
    kt_tensor *whole = kt_nn_attention("a", x, 2, options);
    kt_tensor *empty = kt_full(g, KT_F64, KT_SHAPE(2, 7, 1, 4), 0);
    kt_nn_result next = {.states = KT_LIST(empty, empty, kt_scalar(g, KT_I32, 0))};
    for (int64_t start = 0, count = 3; count; start += count--) {
        next =
            kt_nn_cached_attention("a", steps_of(x, start, start + count), 2, next.states, options);
        expect_same(next.output, steps_of(whole, start, start + count), 1e-12);
    }
    cr_expect_null(kt_eval(kt_nn_cached_attention("a", x, 2, next.states, options).output));
    expect_error(g, "the cache is full");
}

Test(library, an_adapter_starts_as_zeros_and_scales_by_alpha) {
    kt_tensor *y = kt_nn_lora("l", F64(1, 2), 1, 2, KT_NN_LORA(.alpha = 8, .initializer = KT_ONES));
    expect_values(y, VALUES(0));
    expect_values(gradient(y, named("l/lora_kernel_b")), VALUES(12, 12));
}

Test(library, an_autocast_scope_keeps_the_variables_wide) {
    kt_push_autocast_scope(g, KT_BF16);
    kt_tensor *x = kt_nn_conv("c", kt_full(g, KT_F32, KT_SHAPE(2, 3, 4), 1), 4, KT_INTS(1), NULL);
    x = kt_nn_attention(NULL, kt_nn_layer_norm(NULL, kt_nn_batch_norm(NULL, x, NULL), NULL), 2,
                        NULL);
    x = kt_nn_lstm(NULL, kt_nn_gru(NULL, x, 2, NULL).outputs, 2, NULL).last_output;
    kt_pop_autocast_scope(g);
    expect_type(x, KT_BF16, KT_SHAPE(2, 2));
    kt_list all = kt_trainable_variables(g);
    for (size_t i = 0; i < all.count; i++)
        cr_expect_eq(kt_tensor_dtype(all.items[i]), KT_F32);
}

Test(library, copies_follow_their_variables) {
    kt_tensor *w = kt_variable_from("w", F64(4, 8), NULL);
    kt_list average = kt_copy_variables("average", KT_LIST(w));
    kt_list target = kt_copy_variables("target", KT_LIST(w));
    cr_expect_eq(kt_trainable_variables(g).count, 1);
    kt_set_value(w, (double[]){8, 0}, 2 * sizeof(double));
    kt_list updates = kt_list_join(kt_moving_average_updates(average, KT_LIST(w), 0.75),
                                   kt_moving_average_updates(target, KT_LIST(w), 0));
    kt_function(g, "follow", KT_NO_TENSORS, KT_LIST(w), KT_FUNCTION(.updates = updates));
    call("follow");
    expect_values(named("average/w"), VALUES(5, 6));
    expect_values(named("target/w"), VALUES(8, 0));
}

Test(library, misuse) {
    kt_tensor *open = kt_placeholder(g, "x", KT_F32, KT_SHAPE(2, kt_dim_named(g, "n", 4)));
    kt_nn_dense("d", open, 3, NULL);
    expect_error(g, "nn_dense in 'd': the number of input features must be a plain number");
    kt_nn_attention(NULL, noise(KT_SHAPE(1, 2, 5)), 2, NULL);
    expect_error(g, "the heads must divide the width");
    kt_nn_lstm(NULL, noise(KT_SHAPE(1, 2, 5)), 2, KT_NN_RNN(.states = KT_LIST(F64(1))));
    expect_error(g, "takes 2 states, not 1");
    kt_mean_squared_error(F64(1, 2), noise(KT_SHAPE(2, 1)));
    expect_error(g, "the target must have rank 2");
    kt_variables_under(g, "nothing");
    expect_error(g, "there is no variable under 'nothing'");
    cr_expect_str_eq(kt_name_scope(g), "");
}
