/* Slicing, gathering, scattering and sorting. */
#include "tests/api/fixture.h"

GRAPH_SUITE(index);

enum { LONGEST = 4, ABSENT = 99 };

static int64_t clamped_bound(int64_t bound, int64_t length, int64_t lowest) {
    if (bound < 0) bound += length;
    return bound < lowest ? lowest : bound > length + lowest ? length + lowest : bound;
}

/* Appends range(length)[start:stop:step], and then -1. Returns the new count. */
static size_t append_python_slice(double *out, size_t count, kt_subscript s, int64_t length) {
    bool up = s.step > 0;
    int64_t at = s.has_start ? clamped_bound(s.start, length, -!up) : up ? 0 : length - 1;
    int64_t end = s.has_stop ? clamped_bound(s.stop, length, -!up) : up ? length : -1;
    for (; up ? at < end : at > end; at += s.step)
        out[count++] = (double)at;
    out[count++] = -1;
    return count;
}

/* Every range of x with this step, joined into one tensor so that it takes one evaluation. */
static kt_tensor *all_ranges(kt_tensor *x, int64_t step, int64_t length, kt_tensor **expected) {
    static const int64_t bounds[] = {ABSENT, -5, -2, -1, 0, 1, 3, 5};
    enum { BOUNDS = sizeof bounds / sizeof *bounds, RANGES = BOUNDS * BOUNDS };
    kt_tensor *parts[RANGES][2];
    double values[RANGES * (LONGEST + 1)];
    size_t count = 0;
    for (int i = 0; i < RANGES; i++) {
        int64_t start = bounds[i / BOUNDS], stop = bounds[i % BOUNDS];
        kt_subscript s = {KT_SUBSCRIPT_RANGE, start != ABSENT, stop != ABSENT, start, stop, step};
        parts[i][0] = kt_strided_slice(x, (kt_subscripts){1, &s});
        parts[i][1] = floats(-1);
        count = append_python_slice(values, count, s, length);
    }
    *expected = vector_of(KT_F32, (test_values){count, values});
    kt_tensor *joined = counting(KT_SHAPE(0));
    for (int i = 0; i < RANGES; i++)
        joined = kt_concatenate(KT_LIST(joined, parts[i][0], parts[i][1]), NULL);
    return joined;
}

Test(index, ranges_follow_python_for_fixed_and_open_sizes) {
    kt_tensor *open = kt_placeholder(g, "x", KT_F32, KT_SHAPE(kt_dim_named(g, "n", 0)));
    static const int64_t steps[] = {1, 3, -1, -2}, lengths[] = {0, 1, LONGEST};
    for (int i = 0; i < 4; i++) {
        for (int j = 0; j < 3; j++) {
            kt_tensor *x = counting(KT_SHAPE(lengths[j])), *expected;
            kt_tensor *fixed = all_ranges(x, steps[i], lengths[j], &expected);
            expect_same(fixed, expected, 0);
            expect_same(run_with(all_ranges(open, steps[i], lengths[j], &expected), open, x),
                        expected, 0);
        }
    }
}

Test(index, subscripts_add_and_remove_axes) {
    kt_tensor *x = counting(KT_SHAPE(2, 3, 4));
    kt_tensor *y =
        kt_strided_slice(x, KT_SUBSCRIPTS(KT_AT(-1), KT_NEW_AXIS, KT_ELLIPSIS, KT_EVERY(-3)));
    expect_type(y, KT_F32, KT_SHAPE(1, 3, 2));
    expect_values(y, VALUES(15, 12, 19, 16, 23, 20));
    expect_same(kt_strided_slice(x, KT_SUBSCRIPTS(KT_WHOLE, KT_AT(1), KT_AT(2))), floats(6, 18), 0);
    expect_same(kt_strided_slice(x, KT_SUBSCRIPTS(KT_UNTIL(INT64_MAX))), x, 0);
    expect_values(kt_slice(x, KT_INTS(1, 2, 1), KT_INTS(1, 1, -1)), VALUES(21, 22, 23));
}

Test(index, open_sizes_as_bounds) {
    kt_dim n = kt_dim_named(g, "n", 0);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(n)), *fed = floats(1, 4, 9);
    kt_tensor *later = kt_strided_slice(x, KT_SUBSCRIPTS(KT_FROM(1)));
    kt_tensor *earlier = kt_strided_slice(x, KT_SUBSCRIPTS(KT_UNTIL(-1)));
    expect_type(later, KT_F32, kt_tensor_shape(earlier));
    expect_values(run_with(kt_subtract(later, earlier), x, fed), VALUES(3, 5));
    expect_values(run_with(kt_strided_slice(x, KT_SUBSCRIPTS(KT_AT(-1))), x, fed), VALUES(9));

    kt_tensor *table = counting(KT_SHAPE(5));
    kt_tensor *head = kt_strided_slice(table, KT_SUBSCRIPTS(KT_UNTIL(n)));
    kt_tensor *tail = kt_strided_slice(table, KT_SUBSCRIPTS(KT_FROM(kt_dim_subtract(g, 0, n))));
    expect_values(run_with(head, x, fed), VALUES(0, 1, 2));
    expect_values(run_with(tail, x, fed), VALUES(2, 3, 4));
}

static kt_tensor *at(int index) {
    return kt_scalar(g, KT_I32, index);
}

Test(index, dynamic_blocks_are_moved_to_fit) {
    kt_tensor *x = counting(KT_SHAPE(3, 3)), *patch = kt_full(g, KT_F32, KT_SHAPE(2, 2), -1);
    expect_values(kt_dynamic_slice(x, KT_LIST(at(1), at(0)), KT_SHAPE(2, 2)), VALUES(3, 4, 6, 7));
    expect_values(kt_dynamic_slice(x, KT_LIST(at(-1), at(9)), KT_SHAPE(2, 2)), VALUES(1, 2, 4, 5));
    expect_values(kt_dynamic_update_slice(x, KT_LIST(at(9), at(0)), patch),
                  VALUES(0, 1, 2, -1, -1, 5, -1, -1, 8));
}

Test(index, taking) {
    kt_tensor *x = counting(KT_SHAPE(2, 3));
    expect_values(kt_take(x, ints(-1, 1), NULL), VALUES(5, 1));
    expect_values(kt_take(x, ints(-1, 1), KT_AXIS(1)), VALUES(2, 1, 5, 4));
    expect_values(kt_take_along_axis(x, kt_reshape(ints(2, -3), KT_SHAPE(2, 1)), 1), VALUES(2, 3));
    expect_values(kt_take_along_axis(x, kt_reshape(ints(1, 0, 1), KT_SHAPE(1, 3)), 0),
                  VALUES(3, 1, 5));
    expect_values(kt_take_along_axis(x, kt_reshape(ints(2), KT_SHAPE(1, 1)), 1), VALUES(2, 5));
    expect_values(kt_gather_nd(x, kt_reshape(ints(1, 0, 0, -1), KT_SHAPE(2, 2))), VALUES(3, 2));
    expect_values(kt_gather_nd(x, ints(1)), VALUES(3, 4, 5));
    expect_values(kt_gather(counting(KT_SHAPE(300)), vector_of(KT_U8, VALUES(255))), VALUES(255));
}

Test(index, bad_indices_fail_the_call) {
    kt_tensor *x = counting(KT_SHAPE(2, 3));
    expect_failure(kt_gather(x, ints(0, 2)), "gather: an index is out of range");
    expect_failure(kt_gather(x, ints(-1)), "gather: an index is out of range");
    expect_failure(kt_take(x, ints(-7), NULL), "take: an index is out of range");
    expect_failure(kt_gather_nd(x, ints(0, 3)), "an axis of size 3");
    expect_failure(kt_scatter_add(x, ints(2), number(1), NULL), "scatter_add: an index");
}

Test(index, scattering) {
    kt_tensor *x = floats(1, 1, 1), *places = ints(2, 0, -1), *updates = floats(10, 20, 30);
    expect_values(kt_scatter_add(x, places, updates, NULL), VALUES(21, 1, 41));
    expect_values(kt_scatter_update(x, places, updates, NULL), VALUES(20, 1, 30));
    kt_tensor *m = counting(KT_SHAPE(2, 2)), *points = kt_reshape(ints(0, 1, 1, 0), KT_SHAPE(2, 2));
    expect_values(kt_scatter_update(m, ints(1), number(9), KT_AXIS(1)), VALUES(0, 9, 2, 9));
    expect_values(kt_scatter_nd_add(m, points, floats(10, 20)), VALUES(0, 11, 22, 3));
    expect_values(kt_scatter_nd_update(m, points, floats(10, 20)), VALUES(0, 10, 20, 3));
    expect_values(kt_scatter_nd(m, points, floats(10, 20), KT_COMBINE_MUL), VALUES(0, 10, 40, 3));
}

Test(index, an_optional_number_counts_without_its_flag) {
    kt_tensor *m = counting(KT_SHAPE(2, 2));
    expect_values(kt_take(m, ints(1), KT_OPTIONS(kt_axis_options, .axis = {1})), VALUES(1, 3));
}

Test(index, one_hot_counts_past_the_index_type) {
    kt_tensor *hot = kt_one_hot(vector_of(KT_U8, VALUES(1)), 300);
    expect_values(kt_sum(hot, NULL), VALUES(1));
}

Test(index, sorting) {
    kt_tensor *x = floats(2, NAN, 1, 2);
    expect_values(kt_sort(x, NULL), VALUES(1, 2, 2, NAN));
    expect_values(kt_argsort(x, KT_SORT(.descending = true)), VALUES(1, 0, 3, 2));
    kt_tensor *m = kt_reshape(floats(5, 1, 7, 2, 9, 2), KT_SHAPE(2, 3));
    expect_values(kt_sort(m, KT_SORT(.axis = KT_SOME(0))), VALUES(2, 1, 2, 5, 9, 7));
    kt_top_k_result top = kt_top_k(m, 2);
    expect_values(top.values, VALUES(7, 5, 9, 2));
    expect_values(top.indices, VALUES(2, 0, 1, 0));
}

Test(index, in_top_k_ranks_infinities) {
    kt_tensor *scores =
        kt_reshape(floats(INFINITY, 0, -INFINITY, 0, NAN, 0, NAN, 0, 1, 1, 1, 1), KT_SHAPE(6, 2));
    expect_values(kt_in_top_k(scores, ints(0, 1, 0, 1, 1, 2), 1), VALUES(1, 1, 0, 0, 1, 0));
}

Test(index, triangles) {
    kt_tensor *x = kt_add(counting(KT_SHAPE(1, 2, 3)), number(1));
    expect_values(kt_tril(x, NULL), VALUES(1, 0, 0, 4, 5, 0));
    expect_values(kt_triu(x, NULL), VALUES(1, 2, 3, 0, 5, 6));
    expect_values(kt_tril(x, kt_scalar(g, KT_I8, -1)), VALUES(0, 0, 0, 4, 0, 0));
    expect_values(kt_triu(x, kt_scalar(g, KT_I64, 2)), VALUES(0, 0, 3, 0, 0, 0));
    expect_values(kt_triu(kt_full(g, KT_F32, KT_SHAPE(2, 1), NAN), NULL), VALUES(NAN, 0));
    expect_failure(kt_tril(floats(1, 2), NULL), "at least 2");
    expect_failure(kt_tril(x, number(1)), "not an integer scalar");
}
