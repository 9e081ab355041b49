/* Custom gradients, registered ops and host calls. */
#include "tests/gradients/common.h"

GRAPH_SUITE(custom_gradient);

/* Multiplies the cotangent by the tensor at `user`. */
static void scale_cotangent(const kt_gradient_call *call, kt_tensor **gradients) {
    gradients[0] = kt_multiply(call->cotangents.items[0], *(kt_tensor **)call->user);
}

Test(custom_gradient, replaces_the_subgraphs_own) {
    kt_tensor *x = VECTOR_OF(0.25, 1.75), *hidden = number(2), *slope = kt_square(x);
    kt_tensor *rounded = kt_multiply(kt_round(x), hidden);
    kt_tensor *y =
        kt_custom_gradient(KT_LIST(rounded), KT_LIST(x), scale_cotangent, &slope).items[0];
    expect_values(y, VALUES(0, 4));
    expect_values(gradient_of(y, x), VALUES(0.0625, 3.0625));
    expect_values(gradient_of(gradient_of(y, x), x), VALUES(0.5, 3.5));
    cr_expect_null(gradient_of(y, hidden));
}

static void swap_cotangents(const kt_gradient_call *call, kt_tensor **gradients) {
    gradients[0] = call->cotangents.items[1];
    gradients[1] = call->cotangents.items[0];
}

Test(custom_gradient, unused_outputs_have_zeros_and_null_means_none) {
    kt_list inputs = KT_LIST(number(1), number(2), number(3));
    kt_list y = kt_custom_gradient((kt_list){2, inputs.items}, inputs, swap_cotangents, NULL);
    kt_list gradients = kt_gradients(y.items[0], inputs);
    expect_values(gradients.items[0], VALUES(0));
    expect_values(gradients.items[1], VALUES(1));
    cr_expect_null(gradients.items[2]);
}

/* The cosine is computed with the forward step, but only the rule reads it. */
static void sine_step(void *slope, kt_tensor *index, kt_list carries, kt_list elements,
                      kt_results *results) {
    (void)index;
    kt_tensor *angle = kt_add(carries.items[0], elements.items[0]);
    *(kt_tensor **)slope = kt_cos(angle);
    kt_tensor *opaque = kt_stop_gradient(kt_sin(angle));
    kt_yield(results, kt_custom_gradient(KT_LIST(opaque), KT_LIST(angle), scale_cotangent, slope));
}

static kt_tensor *sine_loop(kt_list inputs, void *slope) {
    return kt_scan(g, sine_step, slope, KT_LIST(inputs.items[0]), KT_LIST(inputs.items[1]), NULL)
        .items[0];
}

Test(custom_gradient, in_a_loop_with_forward_tensors) {
    kt_tensor *slope;
    expect_gradients(sine_loop, &slope, KT_LIST(noise(KT_SHAPE(2)), noise(KT_SHAPE(3, 2))));
}

Test(custom_gradient, errors) {
    kt_tensor *x = number(1), *wide = VECTOR_OF(1, 2);
    cr_expect(kt_custom_gradient(KT_LIST(x), KT_LIST(x), NULL, NULL).items[0]->is_poison);
    expect_error(g, "the rule is NULL");
    gradient_of(kt_custom_gradient(KT_LIST(x), KT_LIST(x), scale_cotangent, &wide).items[0], x);
    expect_error(g, "gradient 1 from the rule of custom_gradient and its input, f64[2] and f64[]");
    wide = NULL;
    gradient_of(kt_custom_gradient(KT_LIST(x), KT_LIST(x), scale_cotangent, &wide).items[0], x);
    expect_error(g, "multiply: tensor 2 is NULL");
}

GRAPH_SUITE(custom_op);

/* Raises a vector to the power in its attribute, and fails on a negative element. */
static int power_kernel(const kt_op_call *call) {
    const double *x = call->inputs[0].data;
    for (int64_t i = 0; i < call->inputs[0].shape[0]; i++) {
        if (x[i] < 0) return 1;
        ((double *)call->outputs[0].data)[i] = pow(x[i], (double)call->attributes[0]);
    }
    return 0;
}

static void power_shape(const kt_shape_call *call, kt_op_outputs *outputs) {
    if (kt_ndim(call->inputs.items[0]) != 1) kt_graph_fail(call->graph, "needs a vector");
    kt_declare_output(outputs, KT_F64, kt_tensor_shape(call->inputs.items[0]));
}

static kt_tensor *apply(const char *name, kt_tensor *x, int64_t exponent) {
    kt_list outputs = kt_apply_op(g, name, KT_LIST(x), KT_INTS(exponent));
    return outputs.count ? outputs.items[0] : NULL;
}

static void power_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    int64_t n = call->attributes.items[0];
    kt_tensor *slope = kt_multiply(number((double)n), apply("power", call->inputs.items[0], n - 1));
    gradients[0] = kt_multiply(call->cotangents.items[0], slope);
}

static void cube_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                      kt_results *results) {
    (void)user, (void)index, (void)elements;
    kt_yield(results, KT_LIST(apply("power", carries.items[0], 3)));
}

static kt_tensor *ninth_power(kt_list inputs, void *context) {
    (void)context;
    return kt_scan(g, cube_step, NULL, inputs, KT_NO_TENSORS, KT_SCAN(.length = 2)).items[0];
}

Test(custom_op, with_a_gradient) {
    kt_register_op(g, "power", power_shape, power_kernel, KT_OP(.gradient = power_gradient));
    cr_expect_eq(kt_op_gradient_status(g, "power"), KT_GRADIENT_DEFINED);
    expect_values(apply("power", VECTOR_OF(2, 3), 3), VALUES(8, 27));
    expect_gradients(ninth_power, NULL, KT_LIST(VECTOR_OF(0.9, 1.1)));
}

Test(custom_op, marked_or_with_neither) {
    kt_register_op(g, "marked", power_shape, power_kernel, KT_OP(.not_differentiable = true));
    kt_register_op(g, "neither", power_shape, power_kernel, NULL);
    cr_expect_eq(kt_op_gradient_status(g, "marked"), KT_GRADIENT_NONE);
    cr_expect_eq(kt_op_gradient_status(g, "neither"), KT_GRADIENT_MISSING);

    kt_tensor *x = VECTOR_OF(2, 3), *w = VECTOR_OF(1, 1), *y = apply("neither", x, 2);
    cr_expect_null(gradient_of(apply("marked", x, 2), x));
    expect_values(gradient_of(kt_multiply(y, w), w), VALUES(4, 9));
    expect_values(gradient_of(kt_square(y), y), VALUES(8, 18));
    gradient_of(y, x);
    expect_error(g, "the op 'neither' has no gradient");
}

Test(custom_op, a_failing_kernel_fails_the_call) {
    kt_register_op(g, "power", power_shape, power_kernel, NULL);
    kt_array *value;
    cr_expect_eq(kt_eval_list(KT_LIST(apply("power", VECTOR_OF(-1), 2)), &value), KT_ERROR_CUSTOM);
    expect_error(g, "power");
}

Test(custom_op, errors) {
    kt_register_op(g, "power", power_shape, power_kernel, NULL);
    cr_expect_null(apply("power", number(1), 2));
    expect_error(g, "power: needs a vector (operands: f64[])");
    cr_expect_null(apply("unknown", number(1), 2));
    expect_error(g, "no op 'unknown' is registered");
    cr_expect_null(apply("power", VECTOR_OF(1), kt_dim_named(g, "n", 4)));
    expect_error(g, "an attribute is an open size");
    kt_register_op(g, "power", power_shape, power_kernel, NULL);
    expect_error(g, "already an op 'power'");
    kt_register_op(g, "tanh", power_shape, power_kernel, NULL);
    expect_error(g, "already an op 'tanh'");
    kt_register_op(g, NULL, power_shape, power_kernel, NULL);
    expect_error(g, "C identifiers");
    kt_register_op(g, "bare", power_shape, NULL, NULL);
    expect_error(g, "needs a shape rule and a kernel");
    kt_register_op(g, "both", power_shape, power_kernel,
                   KT_OP(.gradient = power_gradient, .not_differentiable = true));
    expect_error(g, "cannot be marked");
    cr_expect_eq(kt_load_op_library(g, "./no-such-library.so"), KT_ERROR_FILE);
    expect_error(g, "no-such-library.so");
}

GRAPH_SUITE(host_call);

/* Appends its input to the decimal digits of the number at `user`. */
static int append_digit(const kt_op_call *call) {
    double *digits = call->user, digit = *(const double *)call->inputs[0].data;
    *digits = 10 * *digits + digit;
    *(double *)call->outputs[0].data = digit;
    return 0;
}

Test(host_call, calls_keep_their_order_and_are_not_merged) {
    double digits = 0;
    kt_tensor *calls[4], *values[] = {number(1), number(2)};
    for (int i = 0; i < 4; i++)
        calls[i] =
            kt_host_call(g, append_digit, KT_LIST(values[i % 2]),
                         &(kt_tensor_type){KT_F64, KT_SCALAR}, 1, KT_HOST_CALL(.user = &digits))
                .items[0];
    expect_values(kt_add(calls[2], kt_add(calls[1], calls[0])), VALUES(4));
    cr_expect_eq(digits, 121);
}

Test(host_call, errors) {
    kt_host_call(g, NULL, KT_NO_TENSORS, &(kt_tensor_type){KT_F64, KT_SCALAR}, 1, NULL);
    expect_error(g, "the function is NULL");
    kt_host_call(g, append_digit, KT_NO_TENSORS, NULL, 0, NULL);
    expect_error(g, "at least one output");
    kt_host_call(g, append_digit, KT_NO_TENSORS, &(kt_tensor_type){KT_F64, KT_SHAPE(-1)}, 1, NULL);
    expect_error(g, "a size must be at least 0");
}
