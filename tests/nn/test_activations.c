/* Activations and losses. */
#include "fixture.h"

SUITE(activations);
SUITE(losses);

Test(activations, relu_and_its_corners) {
    kt_tensor *x = F32(-2, 0, 1, 2, 6, 7);
    expect_values(kt_relu(F32(-1, 3, NAN), NULL), VALUES(0, 3, NAN));
    expect_values(kt_relu(VECTOR_OF(KT_I32, -1, 3), NULL), VALUES(0, 3));
    expect_values(gradient(kt_relu(x, NULL), x), VALUES(0, 0, 1, 1, 1, 1));
    expect_values(gradient(kt_relu(x, KT_RELU(.alpha = 3)), x), VALUES(3, 3, 1, 1, 1, 1));
    expect_values(gradient(kt_relu(x, KT_RELU(.max_value = KT_SOME(6))), x),
                  VALUES(0, 0, 1, 1, 0, 0));
    expect_values(gradient(kt_relu(x, KT_RELU(.max_value = KT_SOME(2))), x),
                  VALUES(0, 0, 1, 1, 0, 0));
    expect_values(kt_relu(x, KT_RELU(.alpha = 0.5, .max_value = KT_SOME(5), .threshold = 1)),
                  VALUES(-1.5, -0.5, 0, 2, 5, 5));
}

Test(activations, stay_finite_on_large_inputs) {
    kt_tensor *x = F32(-1e4, 0, 1e4);
    expect_values(kt_softplus(x), VALUES(0, log(2), 1e4));
    expect_values(gradient(kt_softplus(x), x), VALUES(0, 0.5, 1));
    expect_values(gradient(kt_sigmoid(x), x), VALUES(0, 0.25, 0));
    expect_values(gradient(kt_elu(x, KT_ELU(.alpha = KT_SOME(2))), x), VALUES(0, 2, 1));
    expect_values(gradient(kt_silu(x), x), VALUES(0, 0.5, 1));
    expect_values(gradient(kt_gelu(x, NULL), x), VALUES(0, 0.5, 1));
    expect_values(gradient(kt_gelu(x, KT_GELU(.approximate = 1)), x), VALUES(0, 0.5, 1));
    expect_values(kt_log_softmax(x, NULL), VALUES(-2e4, -1e4, 0));
    expect_values(kt_softmax(F32(0, -INFINITY), NULL), VALUES(1, 0));
}

Test(activations, hard_sigmoid_is_exact_at_its_ends) {
    kt_tensor *x = F32(-3, -2.5, 0, 2.5, 3);
    expect_near(kt_hard_sigmoid(x), VALUES(0, 0, 0.5, 1, 1), 0);
    expect_values(gradient(kt_hard_sigmoid(x), x), VALUES(0, 0.2, 0.2, 0.2, 0));
}

Test(activations, smooth_ones_match_their_formulas) {
    for (int i = -3; i <= 3; i += 2) {
        double v = 0.7 * i, cubic = sqrt(2 / acos(-1)) * (v + 0.044715 * v * v * v);
        expect_near(kt_gelu(F64(v), NULL), VALUES(v * erfc(-v / sqrt(2)) / 2), 1e-13);
        expect_near(kt_gelu(F64(v), KT_GELU(.approximate = 1)), VALUES(v * (1 + tanh(cubic)) / 2),
                    1e-13);
        expect_near(kt_silu(F64(v)), VALUES(v / (1 + exp(-v))), 1e-13);
        expect_near(kt_softsign(F64(v)), VALUES(v / (1 + fabs(v))), 1e-13);
    }
}

Test(activations, the_rarer_ones_match_their_formulas) {
    for (int i = -5; i <= 5; i += 2) {
        double v = 0.7 * i;
        kt_tensor *x = F64(v);
        expect_values(kt_leaky_relu(x, NULL), VALUES(v < 0 ? v / 5 : v));
        expect_values(kt_celu(x, KT_ELU(.alpha = KT_SOME(2))),
                      VALUES(v < 0 ? 2 * expm1(v / 2) : v));
        expect_values(kt_selu(x), VALUES(v < 0 ? 1.7580993 * expm1(v) : 1.050701 * v));
        expect_values(kt_log_sigmoid(x), VALUES(-log1p(exp(-v))));
        expect_values(kt_hard_silu(x), VALUES(v * fmin(fmax(v / 6 + 0.5, 0), 1)));
        expect_values(kt_mish(x), VALUES(v * tanh(log1p(exp(v)))));
        expect_values(kt_glu(F64(3, v), NULL), VALUES(3 / (1 + exp(-v))));
    }
    kt_tensor *x = F32(-3, -0.5, 0, 1, NAN);
    expect_values(kt_hard_shrink(x, NULL), VALUES(-3, 0, 0, 1, NAN));
    expect_values(kt_soft_shrink(x, KT_SHRINK(KT_SOME(1))), VALUES(-2, 0, 0, 0, NAN));
    expect_values(gradient(kt_leaky_relu(x, NULL), x), VALUES(0.2, 0.2, 1, 1, 1));
}

Test(activations, sparsemax_projects_onto_probabilities) {
    expect_values(kt_sparsemax(F32(0.2, -1, 0.6, 0.5, -INFINITY), NULL),
                  VALUES(0.1, 0, 0.5, 0.4, 0));
    kt_tensor *columns = kt_reshape(F32(1e8, 1, 0, 1), KT_SHAPE(2, 2));
    expect_values(kt_sparsemax(columns, KT_AXIS(0)), VALUES(1, 0.5, 0, 0.5));
}

static kt_tensor *rarer_activations(kt_list in, void *context) {
    (void)context;
    kt_tensor *x = in.items[0];
    return kt_concatenate(KT_LIST(kt_leaky_relu(x, NULL), kt_celu(x, KT_ELU(KT_SOME(2))),
                                  kt_selu(x), kt_log_sigmoid(x), kt_hard_silu(x), kt_mish(x),
                                  kt_glu(x, NULL), kt_soft_shrink(x, NULL), kt_sparsemax(x, NULL)),
                          NULL);
}

static kt_tensor *every_activation(kt_list in, void *context) {
    (void)context;
    kt_tensor *x = in.items[0];
    return kt_stack(KT_LIST(kt_softmax(x, NULL), kt_softmax(x, KT_SOFTMAX(.axis = KT_AXES(2, 0))),
                            kt_log_softmax(x, KT_SOFTMAX(.axis = KT_AXES(1))), kt_softplus(x),
                            kt_elu(x, NULL), kt_softsign(x), kt_silu(x), kt_gelu(x, NULL),
                            kt_gelu(x, KT_GELU(.approximate = 1)), kt_l2_normalize(x, NULL)),
                    NULL);
}

Test(activations, differentiate_twice) {
    expect_gradients(every_activation, NULL, KT_LIST(noise(KT_SHAPE(2, 2, 3))));
    expect_gradients(rarer_activations, NULL, KT_LIST(F64(-0.8, 0.3, 0.9, 0.6)));
}

Test(activations, halves_work_in_f32) {
    kt_tensor *y = kt_softmax(kt_full(g, KT_F16, KT_SHAPE(1 << 17), 1), NULL);
    expect_type(y, KT_F16, KT_SHAPE(1 << 17));
    expect_near(kt_max(y, NULL), VALUES(0x1p-17), 0);
}

Test(activations, errors) {
    kt_softmax(F32(1), KT_SOFTMAX(.axis = KT_AXES(1)));
    expect_error(g, "softmax: there is no axis 1");
    kt_softplus(VECTOR_OF(KT_I32, 1));
    expect_error(g, "softplus: needs floats, not i32");
    kt_add(F32(1), kt_relu(NULL, NULL));
    expect_error(g, "relu, which was given NULL");
}

Test(losses, use_the_logits_behind_an_activation) {
    expect_values(kt_binary_crossentropy(F32(0), kt_sigmoid(F32(50)), NULL), VALUES(50));
    kt_tensor *p = kt_softmax(F32(0, 50), NULL);
    expect_values(kt_categorical_crossentropy(F32(1, 0), p, NULL), VALUES(50));
    expect_values(kt_sparse_categorical_crossentropy(kt_scalar(g, KT_I32, 0), p, NULL), VALUES(50));
    expect_values(kt_categorical_crossentropy(F32(1, 0), kt_identity(p), NULL), VALUES(-log(1e-7)));
}

Test(losses, ignore_the_logits_of_another_axis) {
    kt_tensor *p = kt_softmax(noise(KT_SHAPE(3, 3)), KT_SOFTMAX(.axis = KT_AXES(0)));
    kt_tensor *target = noise(KT_SHAPE(3, 3));
    expect_same(kt_categorical_crossentropy(target, p, NULL),
                kt_categorical_crossentropy(target, kt_identity(p), NULL), 1e-13);
}

Test(losses, binary_gradient_at_a_logit_of_zero) {
    kt_tensor *x = F32(0, 0, 0);
    expect_values(gradient(kt_binary_crossentropy(F32(0, 1, 0.25), x, KT_FROM_LOGITS), x),
                  VALUES(0.5, -0.5, 0.25));
}

Test(losses, gradient_for_targets_that_do_not_sum_to_one) {
    kt_tensor *x = F32(0, 0);
    expect_values(gradient(kt_categorical_crossentropy(F32(3, 1), x, KT_FROM_LOGITS), x),
                  VALUES(-1, 1));
}

Test(losses, sparse_matches_one_hot) {
    kt_tensor *x = noise(KT_SHAPE(3, 5)), *labels = VECTOR_OF(KT_U8, 4, 0, 2);
    kt_tensor *dense =
        kt_categorical_crossentropy(kt_cast(kt_one_hot(labels, 5), KT_F64), x, KT_FROM_LOGITS);
    expect_same(kt_sparse_categorical_crossentropy(labels, x, KT_FROM_LOGITS), dense, 1e-13);
    expect_same(kt_sparse_categorical_crossentropy(
                    kt_reshape(F32(4, 0, 2), KT_SHAPE(3, 1)), kt_transpose(x),
                    KT_CROSSENTROPY(.from_logits = 1, .axis = KT_SOME(0))),
                dense, 1e-13);
    expect_same(kt_sparse_categorical_crossentropy(
                    VECTOR_OF(KT_I64, 4, -1, 2), x,
                    KT_CROSSENTROPY(.from_logits = 1, .ignore_class = KT_SOME(-1))),
                kt_multiply(dense, F64(1, 0, 1)), 1e-13);
}

static kt_tensor *every_loss(kt_list in, void *context) {
    (void)context;
    kt_tensor *t = in.items[0], *x = in.items[1], *p = kt_identity(kt_sigmoid(x));
    kt_tensor *labels = VECTOR_OF(KT_I32, 2, 0);
    return kt_concatenate(KT_LIST(kt_flatten(kt_binary_crossentropy(t, x, KT_FROM_LOGITS)),
                                  kt_flatten(kt_binary_crossentropy(t, p, NULL)),
                                  kt_categorical_crossentropy(t, x, KT_FROM_LOGITS),
                                  kt_categorical_crossentropy(t, p, NULL),
                                  kt_sparse_categorical_crossentropy(labels, x, KT_FROM_LOGITS),
                                  kt_sparse_categorical_crossentropy(labels, p, NULL)),
                          NULL);
}

Test(losses, differentiate_twice) {
    expect_gradients(every_loss, NULL, KT_LIST(noise(KT_SHAPE(2, 3)), noise(KT_SHAPE(2, 3))));
}

Test(losses, a_bad_label_fails_the_value_and_the_gradient) {
    kt_tensor *x = noise(KT_SHAPE(1, 3));
    kt_list bad =
        KT_LIST(VECTOR_OF(KT_I32, 3), VECTOR_OF(KT_I8, -1), VECTOR_OF(KT_I64, 0x1p32), F32(NAN));
    for (size_t i = 0; i < bad.count; i++) {
        kt_tensor *loss = kt_sparse_categorical_crossentropy(bad.items[i], x, KT_FROM_LOGITS);
        cr_expect_null(kt_eval(loss));
        expect_error(g, "sparse_categorical_crossentropy: a label is out of range");
        cr_expect_null(kt_eval(gradient(loss, x)));
        expect_error(g, "a label is out of range");
    }
}

Test(losses, errors) {
    kt_categorical_crossentropy(F32(1), F32(1, 2), NULL);
    expect_error(g, "the sizes of the target and the output differ");
    kt_categorical_crossentropy(F64(1), F32(1), NULL);
    expect_error(g, "the dtypes differ");
    kt_sparse_categorical_crossentropy(noise(KT_SHAPE(2, 3)), noise(KT_SHAPE(2, 3)), NULL);
    expect_error(g, "the target must have rank 1");
    kt_sparse_categorical_crossentropy(F32(1), noise(KT_SCALAR), NULL);
    expect_error(g, "there is no axis");
}
