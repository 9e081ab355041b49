/* The gradients of the compositions that Keras's recorded cases do not reach. */
#include "tests/api/fixture.h"

GRAPH_SUITE(api_gradients);

static kt_tensor *integers(const kt_tensor *near, kt_ints shape, test_values values) {
    return test_constant(kt_tensor_graph(near), KT_I32, shape, values);
}

/* Defines a test of `result`, an expression in the (2, 3) matrices x and y. */
#define GRADIENT_TEST(name, result)                                       \
    static kt_tensor *build_##name(kt_list inputs, void *context) {       \
        (void)context;                                                    \
        kt_tensor *x = inputs.items[0], *y = inputs.items[1];             \
        return kt_multiply(kt_sin(result), kt_mean(kt_add(x, y), NULL));  \
    }                                                                     \
    Test(api_gradients, name) {                                           \
        kt_tensor *x = test_random(g, KT_F64, KT_SHAPE(2, 3), 0.5, 2, 1); \
        kt_tensor *y = test_random(g, KT_F64, KT_SHAPE(2, 3), 0.5, 2, 2); \
        expect_gradients(build_##name, NULL, KT_LIST(x, y));              \
    }

/* clang-format off */
GRADIENT_TEST(mod, kt_mod(kt_negative(x), y))
GRADIENT_TEST(rsqrt, kt_rsqrt(x))
GRADIENT_TEST(pow, kt_pow(x, kt_scalar_like(x, 3)))
GRADIENT_TEST(clip, kt_clip(x, y, kt_scalar_like(x, 1.25)))
GRADIENT_TEST(var, kt_var(x, KT_REDUCE(.axis = KT_AXES(1))))
GRADIENT_TEST(logsumexp, kt_logsumexp(x, KT_REDUCE(.axis = KT_AXES(0))))
GRADIENT_TEST(reflect, kt_pad(x, KT_INTS(1, 2), KT_INTS(0, 3), KT_PAD(.mode = KT_PAD_REFLECT)))
GRADIENT_TEST(einsum, kt_einsum("ij,kl->ki", x, y))
GRADIENT_TEST(strided_slice, kt_strided_slice(x, KT_SUBSCRIPTS(KT_AT(1), KT_EVERY(-2))))
GRADIENT_TEST(tril, kt_tril(x, NULL))
GRADIENT_TEST(sort, kt_sort(x, NULL))
GRADIENT_TEST(top_k, kt_top_k(x, 2).values)
GRADIENT_TEST(scatter_add, kt_scatter_add(x, integers(x, KT_SHAPE(2), VALUES(1, 1)), y, NULL))
GRADIENT_TEST(scatter_update, kt_scatter_update(x, integers(x, KT_SHAPE(2), VALUES(1, 1)), y, NULL))
GRADIENT_TEST(dynamic_update_slice, kt_dynamic_update_slice(x,
    KT_LIST(integers(x, KT_SCALAR, VALUES(1)), integers(x, KT_SCALAR, VALUES(1))),
    kt_slice(y, KT_INTS(0, 0), KT_INTS(1, 2))))
/* clang-format on */

static kt_tensor *gradient_of(kt_tensor *y, kt_tensor *x) {
    kt_list gradients = kt_gradients(y, KT_LIST(x));
    cr_assert(gradients.count == 1 && gradients.items[0], "%s", kt_graph_error(g));
    return gradients.items[0];
}

Test(api_gradients, at_kinks) {
    kt_tensor *x = floats(-1, 0, 4), *with_zero = floats(2, 0, 3);
    expect_values(gradient_of(kt_sqrt(x), x), VALUES(0, INFINITY, 0.25));
    expect_values(gradient_of(kt_clip(x, number(0), number(4)), x), VALUES(0, 1, 1));
    expect_values(gradient_of(kt_clip(x, number(0), number(-5)), x), VALUES(0, 1, 0));
    expect_values(gradient_of(kt_sign(x), x), VALUES(0, 0, 0));
    expect_values(gradient_of(kt_cumprod(with_zero, NULL), with_zero), VALUES(1, 8, 0));
}

Test(api_gradients, by_a_constant_exponent) {
    kt_tensor *a = kt_constant(g, KT_F32, KT_SCALAR, &(float){2});
    expect_values(gradient_of(kt_pow(number(3), a), a), VALUES(9 * log(3)));
}

Test(api_gradients, by_an_autocast_variable) {
    kt_tensor *v = kt_variable_from("v", floats(1, 3), NULL);
    kt_push_autocast_scope(g, KT_F16);
    kt_tensor *loss = kt_square(v), *inside = gradient_of(loss, v);
    kt_pop_autocast_scope(g);
    expect_type(inside, KT_F32, KT_SHAPE(2));
    expect_values(inside, VALUES(2, 6));
    expect_values(gradient_of(loss, v), VALUES(2, 6));
}
