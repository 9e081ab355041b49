/* Sizes that depend on data. */
#include <string.h>

#include "tests/api/fixture.h"

GRAPH_SUITE(measured);

static kt_tensor *whole(double value) {
    return kt_scalar(g, KT_I32, value);
}

static kt_tensor *matrix(kt_dim rows, kt_dim columns, test_values values) {
    return test_constant(g, KT_F32, KT_SHAPE(rows, columns), values);
}

static kt_tensor *positives(kt_tensor *x) {
    return kt_boolean_mask(x, kt_greater(x, kt_scalar_like(x, 0)), NULL);
}

Test(measured, nonzero_and_masks) {
    kt_tensor *x = matrix(2, 3, VALUES(0, 5, 0, -1, 0, NAN));
    expect_values(kt_nonzero(x), VALUES(0, 1, 1, 0, 1, 2));
    expect_values(kt_nonzero(floats(0, 0)), NO_VALUES);
    expect_values(kt_boolean_mask(counting(KT_SHAPE(2, 3)), x, NULL), VALUES(1, 3, 5));
    expect_values(kt_boolean_mask(counting(KT_SHAPE(2, 3)), ints(1, 0, 1), KT_AXIS(1)),
                  VALUES(0, 2, 3, 5));
    expect_values(kt_mean(positives(floats(1, -2, 4)), NULL), VALUES(2.5));
    kt_boolean_mask(x, ints(1, 0, 1), NULL);
    expect_error(g, "differ: 2 and 3");
}

Test(measured, ranges_and_repeats) {
    const kt_bound_options *eight = KT_BOUND(.maximum = 8);
    expect_values(kt_range(whole(7), whole(0), whole(-3), eight), VALUES(7, 4, 1));
    expect_values(kt_range(whole(7), whole(6), whole(3), eight), NO_VALUES);
    expect_values(kt_range(number(1), number(2.1), number(0.5), eight), VALUES(1, 1.5, 2));
    expect_values(kt_repeat_by(floats(1, 2, 3, 4), ints(0, 2, 0, 3), 0, eight),
                  VALUES(2, 2, 4, 4, 4));
    expect_failure(kt_range(whole(0), whole(9), whole(1), eight),
                   "its bound of 8, but the data make it 9");
    expect_failure(kt_range(whole(0), whole(9), whole(0), eight), "the step is 0");
    expect_failure(kt_range(whole(0), whole(9), whole(1), NULL), "--data-max");
    expect_failure(kt_repeat_by(floats(1, 2), ints(3, -1), 0, eight), "a count is negative");
}

Test(measured, unique_and_sets) {
    kt_tensor *x = floats(3, NAN, 1, 3, NAN, 2, 3);
    kt_unique_result sorted = kt_unique(x, NULL), given = kt_unique(x, KT_UNIQUE(.unsorted = 1));
    expect_values(kt_concatenate(KT_LIST(sorted.values, given.values), NULL),
                  VALUES(1, 2, 3, NAN, 3, NAN, 1, 2));
    expect_values(kt_concatenate(KT_LIST(given.indices, given.counts, given.inverse), NULL),
                  VALUES(0, 1, 2, 5, 3, 2, 1, 1, 0, 1, 2, 0, 1, 3, 0));
    kt_tensor *columns = matrix(2, 4, VALUES(2, 1, 2, 1, 0, 9, 0, 3));
    expect_values(kt_unique(columns, KT_UNIQUE(.axis = KT_SOME(1))).values,
                  VALUES(1, 1, 2, 3, 9, 0));

    kt_tensor *a = ints(5, 1, 5, 3), *b = ints(3, 4, 3);
    expect_values(kt_isin(a, b), VALUES(0, 0, 0, 1));
    kt_list all = KT_LIST(kt_set_union(a, b), kt_set_intersection(a, b), kt_set_difference(a, b),
                          kt_set_symmetric_difference(a, b), kt_set_difference(a, a));
    expect_values(kt_concatenate(all, NULL), VALUES(1, 3, 4, 5, 3, 1, 5, 1, 4, 5));
}

Test(measured, stitching_undoes_partitioning) {
    kt_tensor *homes = ints(2, 0, 2, 0), *x = counting(KT_SHAPE(4, 2));
    kt_list parts = kt_dynamic_partition(x, homes, 3);
    expect_values(parts.items[2], VALUES(0, 1, 4, 5));
    kt_list places = kt_dynamic_partition(ints(0, 1, 2, 3), homes, 3);
    expect_values(kt_dynamic_stitch(places, parts, NULL), test_eval(x));
    expect_values(
        kt_dynamic_stitch(KT_LIST(ints(3, 1)), KT_LIST(floats(7, 8)), KT_BOUND(.maximum = 9)),
        VALUES(0, 8, 0, 7));
    expect_failure(kt_dynamic_partition(x, homes, 2).items[0], "names no partition");
}

/* Box 1 shares 2/3 with box 0 and with box 2, which shares 3/7 with box 0. */
Test(measured, suppression) {
    kt_tensor *boxes = matrix(4, 4, VALUES(0, 0, 1, 5, 1, 6, 0, 1, 0, 2, 1, 7, 8, 8, 9, 9));
    kt_tensor *scores = floats(0.9, 0.8, 0.7, 0.95);
    expect_values(kt_non_max_suppression(boxes, scores, NULL), VALUES(3, 0, 2));
    expect_values(kt_non_max_suppression(boxes, scores, KT_SUPPRESSION(.max_output = whole(2))),
                  VALUES(3, 0));
    expect_values(
        kt_non_max_suppression(boxes, scores, KT_SUPPRESSION(.score_threshold = number(1))),
        NO_VALUES);
    kt_tensor *by_class =
        test_constant(g, KT_F32, KT_SHAPE(1, 2, 4), VALUES(1, 9, 8, 0, 4, 0, 5, 6));
    expect_values(kt_non_max_suppression(kt_expand_dims(boxes, KT_AXIS(0)), by_class,
                                         KT_SUPPRESSION(.score_threshold = number(2))),
                  VALUES(0, 0, 1, 0, 1, 3, 0, 1, 2, 0, 1, 0));
}

static kt_tensor *select_and_repeat(kt_list inputs, void *context) {
    (void)context;
    kt_tensor *x = inputs.items[0];
    kt_tensor *rows = kt_repeat_by(x, ints(2, 0, 1), 0, KT_BOUND(.maximum = 7));
    return kt_mean(kt_square(positives(kt_tanh(kt_dot(rows, kt_transpose(x))))), NULL);
}

Test(measured, gradients_flow_through_the_values) {
    kt_tensor *x = test_random(g, KT_F64, KT_SHAPE(3, 2), -1, 1, 3);
    expect_gradients(select_and_repeat, NULL, KT_LIST(x));
}

Test(measured, sizes_that_must_agree_are_checked) {
    kt_tensor *two = positives(floats(1, -1, 2));
    expect_values(kt_add(two, positives(floats(-1, 10, 20, -1))), VALUES(11, 22));
    expect_failure(kt_add(two, positives(floats(1, 2, 3))), "sizes that do not broadcast");
    kt_placeholder(g, "x", KT_F32, kt_tensor_shape(two));
    expect_error(g, "cannot have a size that depends on data");
}

Test(measured, a_concatenation_takes_any_number_of_them) {
    enum { PARTS = 70 };
    kt_tensor *parts[PARTS], *x = floats(1, -1, 2);
    for (int i = 0; i < PARTS; i++)
        parts[i] = positives(x);
    expect_values(kt_sum(kt_concatenate((kt_list){PARTS, parts}, NULL), NULL), VALUES(3 * PARTS));
}

static void yield_positives(void *x, kt_results *results) {
    kt_yield(results, KT_LIST(positives(x)));
}

static void yield_seven(void *x, kt_results *results) {
    (void)x;
    kt_yield(results, KT_LIST(floats(7)));
}

static void mean_of_row(void *leaks, kt_tensor *index, kt_list carries, kt_list rows,
                        kt_results *results) {
    (void)index, (void)carries;
    kt_tensor *kept = positives(rows.items[0]);
    kt_yield(results, KT_LIST(leaks ? kept : kt_mean(kept, NULL)));
}

Test(measured, inside_branches_and_loops) {
    kt_tensor *x = floats(1, -1, 2), *flag = kt_placeholder(g, "flag", KT_I32, KT_SCALAR);
    kt_tensor *y = kt_cond(flag, yield_positives, yield_seven, x).items[0];
    expect_values(run_with(y, flag, whole(1)), VALUES(1, 2));
    expect_values(run_with(y, flag, whole(0)), VALUES(7));

    kt_list rows = KT_LIST(matrix(2, 3, VALUES(1, -1, 2, -1, 5, -1)));
    expect_values(kt_scan(g, mean_of_row, NULL, KT_NO_TENSORS, rows, NULL).items[0],
                  VALUES(1.5, 5));
    kt_scan(g, mean_of_row, x, KT_NO_TENSORS, rows, NULL);
    expect_error(g, "cannot leave it");
}

static void yield_first(void *x, kt_results *results) {
    kt_yield(results, KT_LIST(kt_slice(x, KT_INTS(0), KT_SHAPE(1))));
}

static void take_next(void *x, kt_tensor *index, kt_list carries, kt_list elements,
                      kt_results *results) {
    (void)carries, (void)elements;
    kt_yield(results, KT_LIST(kt_gather(x, index)));
}

Test(measured, a_region_that_does_not_run_requires_nothing) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(2)), *kept = positives(x);
    kt_tensor *count = kt_prim_size(g, KT_I32, kt_tensor_shape(kept).items[0]);
    kt_tensor *y = kt_cond(count, yield_first, yield_seven, kept).items[0];
    expect_values(run_with(y, x, floats(-1, 2)), VALUES(2));
    expect_values(run_with(y, x, floats(-1, -2)), VALUES(7));

    const kt_scan_options *over_all = KT_SCAN(.length = kt_tensor_shape(kept).items[0]);
    y = kt_scan(g, take_next, kept, KT_NO_TENSORS, KT_NO_TENSORS, over_all).items[0];
    expect_values(run_with(y, x, floats(3, 2)), VALUES(3, 2));
    expect_values(run_with(y, x, floats(-1, -2)), NO_VALUES);
}

/* The variable and the state are updated before the size is measured. */
Test(measured, a_call_reports_shapes_and_fails_whole) {
    kt_tensor *count = kt_placeholder(g, "count", KT_I32, KT_SCALAR);
    kt_tensor *state = kt_placeholder(g, "state", KT_I32, KT_SCALAR);
    kt_tensor *calls = kt_zeros(g, "calls", KT_I32, KT_SCALAR);
    kt_tensor *counted = kt_update_add(calls, whole(1)), *next = kt_add(state, count);
    kt_tensor *range = kt_range(whole(0), count, whole(1), NULL);
    kt_tensor *y = kt_stack(KT_LIST(range, kt_add(range, calls)), NULL);
    kt_function(g, "f", KT_LIST(count, state), KT_LIST(counted, y, next), KT_FUNCTION(.states = 1));
    cr_expect_null(kt_jit(g, NULL));
    expect_error(g, "--data-max");

    kt_module *module = kt_jit(g, KT_COMPILE(.data_max = 5));
    int32_t fed = 6, total = 0, made, out[10];
    cr_assert_eq(kt_output_bytes(module, "f", 1), sizeof out);
    void *outputs[] = {&made, out, &total};
    cr_expect_eq(kt_call(module, "f", NULL, KT_INPUTS(&fed, &total), outputs), KT_ERROR_CHECK);
    fed = 3;
    cr_assert_eq(kt_call(module, "f", NULL, KT_INPUTS(&fed, &total), outputs), KT_OK);
    cr_expect(made == 1 && total == 3);
    kt_ints shape = kt_output_shape(module, "f", 1);
    cr_expect(shape.count == 2 && shape.items[0] == 2 && shape.items[1] == 3);
    cr_expect_arr_eq(out, ((int32_t[]){0, 1, 2, 0, 1, 2}), 6 * sizeof *out);
    cr_expect_null(kt_output_shape(module, "f", 0).items);
    kt_module_free(module);
}
