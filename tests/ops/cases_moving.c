/* Sources, views, and the other ops that move elements. */
#include "tests/ops/case.h"

/* One of each width, for the cases beyond an op's first. */
enum { TAKES_WIDTHS = 1U << KT_BOOL | 1U << KT_F16 | 1U << KT_F32 | 1U << KT_F64 };

CASE(parameter, .dtypes = TAKES_ANY) {
    kt_tensor *x = input(t, KT_SHAPE(t->n, 3));
    input(t, KT_SHAPE(2));
    also_output(t, x);
    return x;
}

CASE(constant, .dtypes = TAKES_ANY) {
    also_output(t, test_random(t->g, t->dtype, KT_SHAPE(2, 19), -9, 9, 1));
    kt_tensor *column = test_random(t->g, t->dtype, KT_SHAPE(3, 1), 1, 9, 2);
    return ir_binary(OP_max, input(t, KT_SHAPE(t->n)), column);
}

CASE(iota, .dtypes = TAKES_ANY, .variants = 2, .has_no_gradient = true) {
    return ir_iota(t->g, ir_type_of(t->g, t->dtype, KT_SHAPE(3, n_plus(t, 200 * t->variant))),
                   t->variant);
}

CASE(size, .dtypes = TAKES_ANY, .has_no_gradient = true) {
    kt_dim third = kt_dim_divide(t->g, n_plus(t, -20), 3);
    return ir_size(t->g, t->dtype, kt_dim_add(t->g, third, kt_dim_minimum(t->g, t->n, 9)));
}

CASE(reshape, .dtypes = TAKES_ANY) {
    return ir_reshape(input(t, KT_SHAPE(t->n, 6)), KT_SHAPE(2, t->n, 3));
}

CASE(reshape_between_transposes, .dtypes = TAKES_WIDTHS) {
    kt_tensor *x = ir_transpose(input(t, KT_SHAPE(t->n, 6)), KT_AXES(1, 0));
    return ir_transpose(ir_reshape(x, KT_SHAPE(2, t->n, 3)), KT_AXES(2, 0, 1));
}

CASE(broadcast, .dtypes = TAKES_ANY) {
    also_output(t, ir_broadcast(input(t, KT_SHAPE(3, 1)), KT_SHAPE(3, t->n)));
    return ir_broadcast(input(t, KT_SHAPE(t->n)), KT_SHAPE(2, 1, t->n));
}

CASE(transpose, .dtypes = TAKES_ANY, .threaded_n = 20001) {
    return ir_transpose(input(t, KT_SHAPE(19, t->n)), KT_AXES(1, 0));
}

CASE(transpose_of_rank_4, .dtypes = TAKES_WIDE_FLOAT, .variants = 2) {
    kt_tensor *x = input(t, KT_SHAPE(2, t->n, 3, 5));
    return ir_transpose(x, t->variant ? KT_AXES(2, 1, 0, 3) : KT_AXES(0, 3, 2, 1));
}

CASE(reverse, .dtypes = TAKES_ANY) {
    kt_tensor *x = input(t, KT_SHAPE(3, t->n));
    also_output(t, ir_reverse(x, KT_AXES(0)));
    return ir_reverse(x, KT_AXES(1));
}

CASE(slice, .dtypes = TAKES_ANY) {
    kt_tensor *x = input(t, KT_SHAPE(4, n_plus(t, 3)));
    return ir_slice(x, KT_INTS(1, 3), KT_SHAPE(2, t->n), KT_INTS(2, 1));
}

CASE(slice_with_steps, .dtypes = TAKES_WIDTHS, .variants = 2) {
    int64_t step = 2 + t->variant;
    kt_dim count = kt_dim_divide(t->g, n_plus(t, step - 1), step);
    return ir_slice(input(t, KT_SHAPE(2, t->n)), KT_INTS(0, 0), KT_SHAPE(2, count),
                    KT_INTS(1, step));
}

CASE(slice_from_the_end, .dtypes = TAKES_WIDE_FLOAT) {
    return ir_slice_axis(input(t, KT_SHAPE(3, n_plus(t, 5))), 1, t->n, 5);
}

CASE(windows, .dtypes = TAKES_ANY) {
    return ir_windows(input(t, KT_SHAPE(2, n_plus(t, 3))), 1, KT_INTS(3), KT_INTS(2), KT_INTS(2));
}

CASE(windows_in_2d, .dtypes = TAKES_WIDE_FLOAT) {
    kt_tensor *x = input(t, KT_SHAPE(5, n_plus(t, 2), 3));
    return ir_windows(x, 0, KT_INTS(2, 3), KT_INTS(2, 1), KT_INTS(2, 1));
}

CASE(fold, .dtypes = TAKES_NUMBER, .fill = FILL_EIGHTHS, .match = MATCH_VALUE) {
    kt_tensor *x = input(t, KT_SHAPE(2, t->n, 3));
    return ir_fold(x, KT_SHAPE(2, n_plus(t, 4)), 1, KT_INTS(3), KT_INTS(1), KT_INTS(2));
}

/* Strides that make the windows overlap, touch, and leave gaps. */
CASE(fold_in_2d, .dtypes = TAKES_WIDE_FLOAT, .fill = FILL_EIGHTHS, .match = MATCH_VALUE,
     .variants = 3, .threaded_n = 5001) {
    int64_t stride = 2 + t->variant;
    kt_dim width = kt_dim_add(t->g, kt_dim_multiply(t->g, t->n, stride), 2);
    kt_tensor *x = input(t, KT_SHAPE(2, t->n, 2, 3, 5));
    return ir_fold(x, KT_SHAPE(5, width, 5), 0, KT_INTS(2, 3), KT_INTS(2, stride), KT_INTS(2, 1));
}

CASE(pad, .dtypes = TAKES_ANY) {
    kt_tensor *x = input(t, KT_SHAPE(2, t->n));
    return ir_pad(x, input(t, KT_SCALAR), KT_INTS(1, 3), KT_INTS(0, 2), KT_EMPTY);
}

CASE(pad_between, .dtypes = TAKES_WIDTHS) {
    kt_tensor *x = input(t, KT_SHAPE(3, t->n));
    return ir_pad(x, input(t, KT_SCALAR), KT_INTS(0, 1), KT_INTS(1, 0), KT_INTS(1, 2));
}

CASE(pad_by_an_open_size, .dtypes = TAKES_WIDE_FLOAT) {
    kt_tensor *x = ir_unary(OP_neg, input(t, KT_SHAPE(2, 5)));
    kt_tensor *once = ir_pad(x, ir_number_like(x, 7), KT_INTS(0, t->n), KT_INTS(0, t->n), KT_EMPTY);
    return ir_pad(once, ir_number_like(x, 0), KT_INTS(1, 1), KT_INTS(0, 0), KT_EMPTY);
}

CASE(concatenate, .dtypes = TAKES_ANY) {
    kt_tensor *a = input(t, KT_SHAPE(2, t->n)), *b = input(t, KT_SHAPE(2, 3));
    return ir_concatenate(KT_LIST(a, b, input(t, KT_SHAPE(2, 0)), a), 1);
}

CASE(concatenate_then_slice, .dtypes = TAKES_WIDE_FLOAT) {
    kt_tensor *a = input(t, KT_SHAPE(t->n, 5)), *b = input(t, KT_SHAPE(2, 5));
    kt_tensor *joined = ir_concatenate(KT_LIST(ir_unary(OP_neg, a), b), 0);
    also_output(t, joined);
    return ir_slice_axis(ir_reverse(joined, KT_AXES(0)), 0, 1, t->n);
}

/* Indexing. Variant 0 takes whole rows, and variant 1 single elements. */

static kt_tensor *indices(trial *t, kt_ints shape) {
    return other_input(t, KT_I32, FILL_INDEX, shape);
}

CASE(gather, .dtypes = TAKES_ANY, .variants = 2) {
    kt_tensor *x = input(t, t->variant ? KT_SHAPE(2, 6) : KT_SHAPE(6, t->n));
    return ir_gather(x, indices(t, t->variant ? KT_SHAPE(t->n) : KT_SHAPE(2, 2)), t->variant);
}

CASE(gather_by_any_integer, .dtypes = TAKES_INTEGER) {
    kt_tensor *x = other_input(t, KT_F32, FILL_ANY, KT_SHAPE(n_plus(t, 250)));
    return ir_gather(x, input(t, KT_SHAPE(t->n)), 0);
}

CASE(gather_by_gathered_indices, .dtypes = TAKES_WIDE_FLOAT, .threaded_n = 20001) {
    kt_tensor *table = indices(t, KT_SHAPE(5));
    kt_tensor *at = ir_gather(table, indices(t, KT_SHAPE(t->n)), 0);
    return ir_gather(ir_unary(OP_neg, input(t, KT_SHAPE(6, 19))), at, 0);
}

static kt_tensor *build_scatter(trial *t) {
    kt_tensor *x = input(t, t->variant ? KT_SHAPE(2, 6) : KT_SHAPE(6, t->n));
    kt_tensor *at = indices(t, t->variant ? KT_SHAPE(t->n) : KT_SHAPE(2, 2));
    kt_tensor *updates = input(t, t->variant ? KT_SHAPE(2, t->n) : KT_SHAPE(2, 2, t->n));
    return ir_scatter(t->of->op, x, at, updates, t->variant);
}
CASE_WITH(scatter_replace, build_scatter, .op = OP_identity, .dtypes = TAKES_ANY, .variants = 2)
CASE_WITH(scatter_add, build_scatter, .op = OP_add, .dtypes = TAKES_NUMBER, .variants = 2,
          .fill = FILL_EIGHTHS, .match = MATCH_VALUE)
CASE_WITH(scatter_mul, build_scatter, .op = OP_mul, .dtypes = TAKES_NUMBER, .fill = FILL_FACTORS)
CASE_WITH(scatter_max, build_scatter, .op = OP_max, .dtypes = TAKES_ANY)
CASE_WITH(scatter_min, build_scatter, .op = OP_min, .dtypes = TAKES_WIDTHS, .variants = 2)

/* The operand is needed afterward, so it may not be changed in place. */
CASE(scatter_into_a_live_value, .dtypes = TAKES_WIDE_FLOAT, .fill = FILL_EIGHTHS,
     .match = MATCH_VALUE) {
    kt_tensor *x = ir_cumulative(OP_add, input(t, KT_SHAPE(4, t->n)), 0);
    kt_tensor *at = other_input(t, KT_U8, FILL_INDEX, KT_SHAPE(4));
    return ir_binary(OP_sub, ir_scatter(OP_add, x, at, x, 0), x);
}

CASE(argsort, .dtypes = TAKES_ANY, .variants = 2, .has_no_gradient = true) {
    kt_tensor *x = input(t, t->variant ? KT_SHAPE(t->n, 3) : KT_SHAPE(3, t->n));
    return ir_argsort(x, !t->variant, t->variant);
}
