/* Each primitive against values worked out from its definition, and its refusals. */
#include "tests/support/expect.h"

static kt_graph *g;

static void open_graph(void) {
    g = kt_graph_new();
}

static void close_graph(void) {
    cr_expect_null(kt_graph_error(g), "%s", kt_graph_error(g));
    kt_graph_free(g);
}

TestSuite(prim, .init = open_graph, .fini = close_graph);

static kt_tensor *vector(kt_dtype dtype, test_values values) {
    return test_constant(g, dtype, KT_SHAPE((int64_t)values.count), values);
}
#define F32(...) vector(KT_F32, VALUES(__VA_ARGS__))
#define I8(...) vector(KT_I8, VALUES(__VA_ARGS__))
#define U8(...) vector(KT_U8, VALUES(__VA_ARGS__))

static kt_tensor *number(double value) {
    return test_constant(g, KT_F32, KT_SCALAR, VALUES(value));
}

static kt_tensor *matrix(void) {
    return test_constant(g, KT_F32, KT_SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
}

Test(prim, sources) {
    expect_values(kt_prim_constant(g, KT_I16, KT_SHAPE(2), (int16_t[]){-7, 9}), VALUES(-7, 9));
    expect_values(kt_prim_iota(g, KT_F32, KT_SHAPE(2, 3), 0), VALUES(0, 0, 0, 1, 1, 1));
    expect_values(kt_prim_iota(g, KT_U8, KT_SHAPE(2, 3), -1), VALUES(0, 1, 2, 0, 1, 2));
    expect_values(kt_prim_size(g, KT_F64, 12), VALUES(12));
}

Test(prim, float_functions) {
    kt_tensor *x = F32(-2.5, -0.5, 0, 1.5, NAN);
    expect_values(kt_prim_neg(x), VALUES(2.5, 0.5, 0, -1.5, NAN));
    expect_values(kt_prim_abs(x), VALUES(2.5, 0.5, 0, 1.5, NAN));
    expect_values(kt_prim_sign(x), VALUES(-1, -1, 0, 1, NAN));
    expect_values(kt_prim_floor(x), VALUES(-3, -1, 0, 1, NAN));
    expect_values(kt_prim_ceil(x), VALUES(-2, 0, 0, 2, NAN));
    expect_values(kt_prim_round(x), VALUES(-2, 0, 0, 2, NAN));
    expect_values(kt_prim_sqrt(F32(-1, 9)), VALUES(NAN, 3));
    expect_values(kt_prim_exp(F32(1, -INFINITY)), VALUES(2.7182818, 0));
    expect_values(kt_prim_expm1(F32(1, -INFINITY)), VALUES(1.7182818, -1));
    expect_values(kt_prim_log(F32(2, 0, -1)), VALUES(0.6931472, -INFINITY, NAN));
    expect_values(kt_prim_log1p(F32(1, -1)), VALUES(0.6931472, -INFINITY));
    expect_values(kt_prim_tanh(F32(1, -INFINITY)), VALUES(0.7615942, -1));
    expect_values(kt_prim_logistic(F32(1, -1000, 1000)), VALUES(0.7310586, 0, 1));
    expect_values(kt_prim_erf(F32(1)), VALUES(0.8427008));
    expect_values(kt_prim_sin(F32(1)), VALUES(0.8414710));
    expect_values(kt_prim_cos(F32(1)), VALUES(0.5403023));
    expect_values(kt_prim_rem(F32(7, -7, 1), F32(2, 2, 0)), VALUES(1, -1, NAN));
    expect_values(kt_prim_pow(F32(-2, -2, 0), F32(3, 0.5, 0)), VALUES(-8, NAN, 1));
    expect_values(kt_prim_max(F32(1, NAN, 3), F32(2, 0, NAN)), VALUES(2, NAN, NAN));
    expect_values(kt_prim_min(F32(1, NAN, 3), F32(2, 0, NAN)), VALUES(1, NAN, NAN));
}

Test(prim, integers_wrap_and_never_trap) {
    expect_values(kt_prim_add(I8(127), I8(1)), VALUES(-128));
    expect_values(kt_prim_sub(U8(0), U8(1)), VALUES(255));
    expect_values(kt_prim_mul(I8(100), I8(3)), VALUES(44));
    expect_values(kt_prim_abs(I8(-128, -3)), VALUES(-128, 3));
    expect_values(kt_prim_div(I8(-7, 7, -128), I8(2, 0, -1)), VALUES(-3, 0, -128));
    expect_values(kt_prim_rem(I8(-7, 7, -128), I8(2, 0, -1)), VALUES(-1, 7, 0));
    expect_values(kt_prim_pow(I8(3, 2, -1, -1, 1), I8(5, -1, -3, -2, -5)),
                  VALUES(-13, 0, -1, 1, 1));
    expect_values(kt_prim_shift_left(I8(3, 3, 3), I8(6, 8, -1)), VALUES(-64, 0, 0));
    expect_values(kt_prim_shift_right(I8(-9, -9, 9), I8(1, 100, -1)), VALUES(-5, -1, 0));
    expect_values(kt_prim_shift_right(U8(200, 200), U8(1, 8)), VALUES(100, 0));
    expect_values(kt_prim_bit_not(U8(5)), VALUES(250));
    expect_values(kt_prim_bit_not(vector(KT_BOOL, VALUES(0, 1))), VALUES(1, 0));
    expect_values(kt_prim_bit_and(U8(12), U8(10)), VALUES(8));
    expect_values(kt_prim_bit_or(U8(12), U8(10)), VALUES(14));
    expect_values(kt_prim_bit_xor(U8(12), U8(10)), VALUES(6));
}

Test(prim, comparisons_and_casts) {
    kt_tensor *a = F32(1, 2, 3, NAN), *b = number(2);
    expect_values(kt_prim_equal(a, b), VALUES(0, 1, 0, 0));
    expect_values(kt_prim_not_equal(a, b), VALUES(1, 0, 1, 1));
    expect_values(kt_prim_less(a, b), VALUES(1, 0, 0, 0));
    expect_values(kt_prim_less_equal(a, b), VALUES(1, 1, 0, 0));
    expect_values(kt_prim_less(U8(200), U8(100)), VALUES(0));
    expect_values(kt_prim_select(kt_prim_less(a, b), b, a), VALUES(2, 2, 3, NAN));
    expect_values(kt_prim_cast(F32(-1.9, 300, -300, NAN), KT_I8), VALUES(-1, 127, -128, 0));
    expect_values(kt_prim_cast(F32(0, -0.5, NAN), KT_BOOL), VALUES(0, 1, 1));
    expect_values(kt_prim_cast(F32(2049, 2051, 1e5), KT_F16), VALUES(2048, 2052, INFINITY));
    expect_near(kt_prim_bitcast(F32(1), KT_U32), VALUES(0x3F800000), 0);
    kt_tensor *signalling = kt_prim_bitcast(vector(KT_U32, VALUES(0x7F800001)), KT_F32);
    expect_near(kt_prim_bitcast(kt_prim_identity(signalling), KT_U32), VALUES(0x7F800001), 0);
}

Test(prim, philox_gives_the_known_answer_for_zeros) {
    kt_tensor *zero = vector(KT_U64, VALUES(0));
    kt_array *bits = kt_eval(kt_prim_philox(zero, zero, zero));
    cr_assert_not_null(bits);
    cr_expect_eq(*(const uint64_t *)kt_array_buffer(bits)->data, 0xE169C58D6627E8D5U);
    kt_array_release(bits);
}

Test(prim, views) {
    kt_tensor *x = matrix();
    expect_type(kt_prim_reshape(x, KT_SHAPE(3, 1, 2)), KT_F32, KT_SHAPE(3, 1, 2));
    expect_values(kt_prim_broadcast(kt_prim_reshape(F32(1, 2), KT_SHAPE(2, 1)), KT_SHAPE(2, 2, 2)),
                  VALUES(1, 1, 2, 2, 1, 1, 2, 2));
    expect_values(kt_prim_transpose(x, KT_AXES(-1, 0)), VALUES(1, 4, 2, 5, 3, 6));
    expect_values(kt_prim_reverse(x, KT_AXES(-1)), VALUES(3, 2, 1, 6, 5, 4));
    expect_values(kt_prim_slice(x, KT_INTS(1, 0), KT_SHAPE(1, 2), KT_INTS(1, 2)), VALUES(4, 6));
    expect_values(kt_prim_pad(F32(1, 2), number(9), KT_INTS(1), KT_INTS(2), KT_INTS(1)),
                  VALUES(9, 1, 9, 2, 9, 9));
    expect_values(kt_prim_concatenate(KT_LIST(x, kt_prim_neg(x)), 1),
                  VALUES(1, 2, 3, -1, -2, -3, 4, 5, 6, -4, -5, -6));
}

Test(prim, windows_and_fold) {
    kt_tensor *line = F32(0, 1, 2, 3, 4, 5, 6);
    kt_tensor *spread = kt_prim_windows(line, 0, KT_INTS(2), KT_INTS(3), KT_INTS(2));
    expect_values(spread, VALUES(0, 2, 3, 5));
    expect_values(kt_prim_fold(spread, KT_SHAPE(7), 0, KT_INTS(2), KT_INTS(3), KT_INTS(2)),
                  VALUES(0, 0, 2, 3, 0, 5, 0));
    kt_tensor *patches = kt_prim_windows(matrix(), 0, KT_INTS(2, 2), KT_EMPTY, KT_EMPTY);
    expect_type(patches, KT_F32, KT_SHAPE(1, 2, 2, 2));
    expect_values(patches, VALUES(1, 2, 4, 5, 2, 3, 5, 6));
    expect_values(kt_prim_fold(patches, KT_SHAPE(2, 3), 0, KT_INTS(2, 2), KT_EMPTY, KT_EMPTY),
                  VALUES(1, 4, 3, 4, 10, 6));
}

Test(prim, indices_clamp) {
    expect_values(kt_prim_gather(matrix(), I8(2, -5, 9), 1), VALUES(3, 1, 3, 6, 4, 6));
    kt_tensor *x = F32(1, 2, 3), *at = I8(2, -1, 7), *updates = F32(10, 20, 5);
    expect_values(kt_prim_scatter(x, at, updates, 0, KT_COMBINE_ADD), VALUES(21, 2, 18));
    expect_values(kt_prim_scatter(x, at, updates, 0, KT_COMBINE_MUL), VALUES(20, 2, 150));
    expect_values(kt_prim_scatter(x, at, updates, 0, KT_COMBINE_MAX), VALUES(20, 2, 10));
    expect_values(kt_prim_scatter(x, at, updates, 0, KT_COMBINE_REPLACE), VALUES(20, 2, 5));
}

/* Summed in bf16 itself, ones would stop at 256, and in f16 at 2048. */
Test(prim, a_scatter_of_halves_rounds_once) {
    kt_tensor *at = kt_full(g, KT_I32, KT_SHAPE(4096), 1);
    for (const kt_dtype *dtype = (kt_dtype[]){KT_F16, KT_BF16, 0}; *dtype; dtype++) {
        kt_tensor *x = vector(*dtype, VALUES(3, 0)), *ones = kt_full(g, *dtype, KT_SHAPE(4096), 1);
        expect_values(kt_prim_scatter(x, at, ones, 0, KT_COMBINE_ADD), VALUES(3, 4096));
    }
}

Test(prim, reductions) {
    kt_tensor *x = matrix(), *empty = vector(KT_F32, NO_VALUES);
    expect_values(kt_prim_reduce(x, KT_AXES(0), KT_COMBINE_DEFAULT), VALUES(5, 7, 9));
    expect_values(kt_prim_reduce(x, KT_AXES(-1, 0), KT_COMBINE_MUL), VALUES(720));
    expect_values(kt_prim_reduce_first_tie(x, KT_AXES(1), KT_COMBINE_MIN), VALUES(1, 4));
    expect_values(kt_prim_reduce(empty, KT_AXES(0), KT_COMBINE_MAX), VALUES(-INFINITY));
    expect_values(kt_prim_cumulative(x, 1, KT_COMBINE_ADD), VALUES(1, 3, 6, 4, 9, 15));
    expect_values(kt_prim_cumulative(x, 0, KT_COMBINE_MUL), VALUES(1, 2, 3, 4, 10, 18));
    expect_values(kt_prim_dot(x, KT_INTS(0, 2), x, KT_INTS(1, 2), 2), VALUES(14, 32, 32, 77));
    expect_values(kt_prim_dot(x, KT_INTS(1, 0), x, KT_INTS(1, 0), 1), VALUES(17, 29, 45));
    expect_values(kt_prim_dot(empty, KT_INTS(0), empty, KT_INTS(0), 0), VALUES(0));
}

Test(prim, searching_and_sorting) {
    kt_tensor *x = test_constant(g, KT_F32, KT_SHAPE(2, 4), VALUES(1, 7, 7, 1, 9, NAN, -9, NAN));
    expect_type(kt_prim_argmax(x, -1), KT_I64, KT_SHAPE(2));
    expect_values(kt_prim_argmax(x, -1), VALUES(1, 1));
    expect_values(kt_prim_argmin(x, 1), VALUES(0, 1));
    expect_values(kt_prim_argmin(x, 0), VALUES(0, 1, 1, 1));
    expect_values(kt_prim_argmax(vector(KT_BOOL, VALUES(0, 1, 1)), 0), VALUES(1));
    expect_values(kt_prim_argsort(x, 1, false), VALUES(0, 3, 1, 2, 2, 0, 1, 3));
    expect_values(kt_prim_argsort(x, 1, true), VALUES(1, 2, 0, 3, 1, 3, 0, 2));
    expect_values(kt_prim_argsort(F32(0, -0.0, -1, -2), 0, false), VALUES(3, 2, 0, 1));
    expect_values(kt_prim_argsort(I8(1, -1, 0), 0, false), VALUES(1, 2, 0));
}

#define expect_refusal(op, part) (op, expect_error(g, part))

Test(prim, refusals_name_the_op_and_the_cause) {
    kt_tensor *x = matrix();
    kt_ints null_list = {2, NULL}, long_list = KT_INTS(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    expect_refusal(kt_prim_add(x, F32(1, 2)), "prim_add: sizes that do not broadcast differ: 3 and "
                                              "2 (operands: f32[2,3], f32[2])");
    expect_refusal(kt_prim_add(x, NULL), "tensor 2 is NULL");
    expect_refusal(kt_prim_add(x, I8(1)), "the dtypes differ");
    expect_refusal(kt_prim_sqrt(I8(1)), "not defined on i8");
    expect_refusal(kt_prim_cast(x, 99), "99 is not a dtype");
    expect_refusal(kt_prim_bitcast(x, KT_F64), "same width");
    expect_refusal(kt_prim_constant(g, KT_F32, KT_SHAPE(2), NULL), "the data is NULL");
    expect_refusal(kt_prim_constant(g, KT_F32, KT_SHAPE(-2), NULL), "at least 0");
    expect_refusal(kt_prim_iota(g, KT_I32, KT_SCALAR, 0), "no axis 0");
    expect_refusal(kt_prim_reshape(x, KT_SHAPE(5)), "element counts");
    expect_refusal(kt_prim_reshape(x, long_list), "above the limit");
    expect_refusal(kt_prim_broadcast(x, KT_SHAPE(INT64_MAX, 2, 3)), "too large");
    expect_refusal(kt_prim_transpose(x, KT_AXES(1, 1)), "named twice");
    expect_refusal(kt_prim_transpose(x, null_list), "is NULL");
    expect_refusal(kt_prim_reverse(x, long_list), "above the limit");
    expect_refusal(kt_prim_slice(x, KT_INTS(1, 1), KT_SHAPE(2, 2), KT_EMPTY), "being sliced");
    expect_refusal(kt_prim_slice(x, null_list, KT_SHAPE(2, 2), KT_EMPTY), "the start is NULL");
    expect_refusal(kt_prim_slice(x, KT_INTS(0, 0), KT_SHAPE(1, 1), KT_INTS(1, 0)), "the step");
    expect_refusal(kt_prim_pad(x, x, KT_INTS(0, 0), KT_INTS(0, 0), KT_EMPTY), "the fill");
    expect_refusal(kt_prim_pad(x, number(0), KT_INTS(0, -1), KT_INTS(0, 0), KT_EMPTY), "padding");
    expect_refusal(kt_prim_concatenate(KT_LIST(x, F32(1)), 0), "the ranks differ");
    expect_refusal(kt_prim_neg(kt_prim_add(x, kt_prim_concatenate(KT_NO_TENSORS, 0))),
                   "prim_concatenate");
    expect_refusal(kt_prim_windows(x, 1, KT_INTS(2, 2), KT_EMPTY, KT_EMPTY), "no axis 2");
    expect_refusal(kt_prim_windows(x, 0, KT_EMPTY, KT_EMPTY, KT_EMPTY), "has no axes");
    expect_refusal(kt_prim_fold(x, KT_SHAPE(9), 0, KT_INTS(3), KT_EMPTY, KT_EMPTY), "differ");
    expect_refusal(kt_prim_gather(x, x, 0), "must be integers");
    expect_refusal(kt_prim_reduce(x, KT_AXES(1, -1), KT_COMBINE_ADD), "named twice");
    expect_refusal(kt_prim_reduce(x, KT_AXES(0), KT_COMBINE_REPLACE), "only a scatter");
    expect_refusal(kt_prim_reduce_first_tie(x, KT_AXES(0), KT_COMBINE_ADD), "ties");
    expect_refusal(kt_prim_cumulative(x, 0, 42), "42 is not a combiner");
    expect_refusal(kt_prim_dot(x, KT_INTS(0, 2), x, KT_INTS(2, 1), 2), "the inner sizes");
    expect_refusal(kt_prim_dot(x, KT_INTS(0, 1), x, KT_INTS(0, 1), (int64_t)1 << 32), "the rank");
    expect_refusal(kt_prim_argmax(vector(KT_F32, NO_VALUES), 0), "at least 1");
    expect_refusal(kt_prim_argmin(number(1), 0), "no axis 0");
    expect_refusal(kt_prim_assign(x, x), "not a variable");
    expect_refusal(kt_prim_check(x, x, "message"), "must be bool");
}
