/* The corners of the elementwise ops and the reductions. */
#include "ir/graph.h"
#include "tests/api/fixture.h"

GRAPH_SUITE(math);

Test(math, division_rounds_down) {
    kt_tensor *x = ints(7, -7, 7, -7, 6, -5), *y = ints(2, 2, -2, -2, -3, 0);
    expect_values(kt_floor_divide(x, y), VALUES(3, -4, -4, 3, -2, 0));
    expect_values(kt_mod(x, y), VALUES(1, 1, -1, -1, 0, -5));
    expect_values(kt_divide(x, y), VALUES(3.5, -3.5, -3.5, 3.5, -2, -INFINITY));
    expect_values(kt_floor_divide(floats(7.5, -7.5), number(2)), VALUES(3, -4));
    expect_values(kt_mod(floats(7.5, -7.5), number(2)), VALUES(1.5, 0.5));
}

Test(math, special_values) {
    kt_tensor *x = floats(-4, 0, 4, INFINITY, -INFINITY, NAN);
    expect_values(kt_sqrt(x), VALUES(0, 0, 2, INFINITY, 0, NAN));
    expect_values(kt_rsqrt(x), VALUES(NAN, INFINITY, 0.5, 0, NAN, NAN));
    expect_values(kt_isnan(x), VALUES(0, 0, 0, 0, 0, 1));
    expect_values(kt_isinf(x), VALUES(0, 0, 0, 1, 1, 0));
    expect_values(kt_isfinite(x), VALUES(1, 1, 1, 0, 0, 0));
    expect_values(kt_isfinite(ints(INT32_MIN)), VALUES(1));
    expect_values(kt_logical_not(x), VALUES(0, 1, 0, 0, 0, 0));
    expect_values(kt_clip(x, number(-1), number(1)), VALUES(-1, 0, 1, 1, -1, NAN));
    expect_values(kt_clip(x, number(1), number(-1)), VALUES(1, 1, 1, 1, 1, NAN));
}

Test(math, logic_and_bits) {
    kt_tensor *x = ints(0, 0, 6, -8), *y = ints(0, 3, 0, 1);
    expect_values(kt_logical_and(x, y), VALUES(0, 0, 0, 1));
    expect_values(kt_logical_or(x, y), VALUES(0, 1, 1, 1));
    expect_values(kt_logical_xor(x, y), VALUES(0, 1, 1, 0));
    expect_values(kt_bitwise_and(ints(12), ints(10)), VALUES(8));
    expect_values(kt_bitwise_or(ints(12), ints(10)), VALUES(14));
    expect_values(kt_bitwise_xor(ints(12), ints(10)), VALUES(6));
    expect_values(kt_bitwise_not(x), VALUES(-1, -1, -7, 7));
    expect_values(kt_left_shift(x, y), VALUES(0, 0, 6, -16));
    expect_values(kt_right_shift(x, y), VALUES(0, 0, 6, -4));
    expect_values(kt_floor(x), VALUES(0, 0, 6, -8));
}

Test(math, small_powers_are_exact) {
    kt_tensor *x = floats(-3, 7, 11), *cube = kt_pow(x, number(3));
    cr_expect_eq(cube->op, OP_mul);
    expect_near(cube, VALUES(-27, 343, 1331), 0);
    expect_near(kt_pow(x, number(4)), VALUES(81, 2401, 14641), 0);
    expect_values(kt_pow(ints(2, -2), ints(10, 3)), VALUES(1024, -8));
    expect_failure(kt_pow(ints(2), ints(-1)), "negative power");
}

Test(math, narrow_means_do_not_overflow) {
    expect_values(kt_mean(kt_full(g, KT_I8, KT_SHAPE(300), -100), NULL), VALUES(-100));
    expect_values(kt_mean(kt_full(g, KT_F16, KT_SHAPE(100), 1000), NULL), VALUES(1000));
    expect_values(kt_std(vector_of(KT_F16, VALUES(-1000, 1000)), NULL), VALUES(1000));
    expect_values(kt_var(floats(99999, 100001, 99999, 100001), NULL), VALUES(1));
}

Test(math, axes_come_in_any_order) {
    kt_tensor *sums =
        kt_sum(counting(KT_SHAPE(2, 2, 2)), KT_REDUCE(.axis = KT_AXES(-1, 0), .keepdims = true));
    expect_type(sums, KT_F32, KT_SHAPE(1, 2, 1));
    expect_values(sums, VALUES(10, 18));
    expect_values(kt_var(floats(1, 2), KT_REDUCE(.axis = KT_EMPTY)), VALUES(0, 0));
}

Test(math, logsumexp_of_infinities) {
    expect_values(kt_logsumexp(floats(INFINITY, 1), NULL), VALUES(INFINITY));
    expect_values(kt_logsumexp(floats(-INFINITY, -INFINITY), NULL), VALUES(-INFINITY));
    expect_values(kt_logsumexp(counting(KT_SHAPE(0)), NULL), VALUES(-INFINITY));
}

Test(math, nan_is_no_extreme) {
    expect_values(kt_argmax(floats(1, NAN, 3, 3), NULL), VALUES(2));
    expect_values(kt_argmin(floats(NAN, 2, 1, 1), NULL), VALUES(2));
}

Test(math, the_mean_divides_by_the_run_time_size) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(kt_dim_named(g, "n", 0)));
    expect_values(run_with(kt_mean(x, NULL), x, floats(1, 2, 6)), VALUES(3));
}
