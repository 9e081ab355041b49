#include "tests/gradients/common.h"

#define SCAN_BODY(name)                                                                            \
    static void name(__attribute__((unused)) void *user, __attribute__((unused)) kt_tensor *index, \
                     __attribute__((unused)) kt_list carries,                                      \
                     __attribute__((unused)) kt_list elements, kt_results *results)

static size_t results_of_loop(const kt_tensor *result) {
    return ir_input(result, 0)->results.count;
}

GRAPH_SUITE(scan);

SCAN_BODY(running_sum) {
    kt_tensor *sum = kt_add(carries.items[0], elements.items[0]);
    kt_yield(results, KT_LIST(sum, sum, index));
}

Test(scan, runs_in_either_direction) {
    kt_list start = KT_LIST(number(10)), terms = KT_LIST(VECTOR_OF(1, 2, 3));
    kt_list up = kt_scan(g, running_sum, NULL, start, terms, NULL);
    kt_list down = kt_scan(g, running_sum, NULL, start, terms, KT_SCAN(.reverse = true));
    expect_values(up.items[0], VALUES(16));
    expect_values(up.items[1], VALUES(11, 13, 16));
    expect_values(down.items[1], VALUES(16, 15, 13));
    expect_values(down.items[2], VALUES(0, 1, 2));
    expect_values(gradient_of(down.items[1], terms.items[0]), VALUES(1, 2, 3));
}

/* The carries change places, so a cotangent takes two steps to reach both. */
SCAN_BODY(mixing) {
    kt_tensor *w = user, *a = carries.items[0], *b = carries.items[1];
    kt_tensor *scale = kt_multiply(kt_exp(w), kt_cast(index, KT_F64));
    kt_tensor *mixed = kt_sin(kt_add(kt_multiply(a, elements.items[0]), scale));
    kt_yield(results, KT_LIST(b, mixed, carries.items[2], kt_multiply(mixed, carries.items[2]), w));
}

static kt_tensor *mix(kt_list inputs, void *options) {
    kt_list y = kt_scan(g, mixing, inputs.items[0], (kt_list){3, inputs.items + 1},
                        KT_LIST(inputs.items[4]), options);
    kt_tensor *stacked = kt_flatten(kt_add(y.items[3], y.items[4]));
    return kt_concatenate(KT_LIST(kt_multiply(y.items[0], y.items[2]), stacked), NULL);
}

static void expect_mixing_gradients(int64_t steps, bool reverse) {
    kt_ints two = KT_SHAPE(2);
    expect_gradients(
        mix, (void *)KT_SCAN(.reverse = reverse),
        KT_LIST(noise(two), noise(two), noise(two), noise(two), noise(KT_SHAPE(steps, 2))));
}

Test(scan, gradients) {
    expect_mixing_gradients(3, false);
}

Test(scan, gradients_in_reverse) {
    expect_mixing_gradients(4, true);
}

Test(scan, gradients_of_no_steps) {
    expect_mixing_gradients(0, false);
}

SCAN_BODY(scaling) {
    kt_yield(results, KT_LIST(kt_multiply(carries.items[0], user)));
}

static kt_tensor *power(kt_tensor *x, kt_dim exponent) {
    return kt_scan(g, scaling, x, KT_LIST(number(1)), KT_NO_TENSORS, KT_SCAN(.length = exponent))
        .items[0];
}

Test(scan, any_order_and_from_several_losses) {
    kt_tensor *x = number(2), *y = power(x, 5), *derivative = y;
    const double expected[] = {80, 160, 240, 240};
    for (int order = 0; order < 4; order++) {
        derivative = gradient_of(derivative, x);
        expect_values(derivative, VALUES(expected[order]));
    }
    expect_values(gradient_of(kt_square(y), x), VALUES(5120));
    expect_values(y, VALUES(32));
    cr_expect_eq(results_of_loop(y), 2, "each gradient shares the one residual");
}

Test(scan, an_open_length) {
    kt_dim steps = kt_dim_named(g, "steps", 100);
    kt_tensor *x = number(2);
    kt_function(g, "slope", KT_NO_TENSORS, KT_LIST(gradient_of(power(x, steps), x)), NULL);
    for (int n = 0; n < 4; n++) {
        kt_array *slope;
        cr_assert_eq(kt_run(g, "slope", NULL, 0, &slope, 1, KT_RUN(KT_PINS({"steps", n}))), KT_OK);
        cr_expect_eq(test_element(slope, 0), n * pow(2, n - 1));
        kt_array_release(slope);
    }
}

SCAN_BODY(layer) {
    kt_tensor *gated = kt_multiply(kt_transpose(elements.items[0]), kt_exp(user));
    kt_tensor *scaled = kt_multiply(kt_multiply(gated, number(2)), carries.items[1]);
    kt_tensor *h = kt_prim_tanh(kt_add(carries.items[0], scaled));
    kt_yield(results, KT_LIST(h, carries.items[1], h));
}

Test(scan, stacks_no_invariant_element_view_or_second_copy) {
    kt_tensor *w = noise(KT_SHAPE(2, 3)), *x = noise(KT_SHAPE(4, 3, 2));
    kt_list y = kt_scan(g, layer, w, KT_LIST(noise(KT_SHAPE(2, 3)), noise(KT_SHAPE(2, 3))),
                        KT_LIST(x), NULL);
    kt_list gradients = kt_gradients(y.items[2], KT_LIST(w, x));
    cr_expect_eq(results_of_loop(y.items[2]), 3);
    cr_expect_eq(ops_for(gradients.items[0], OP_scan), 2);
    cr_expect_eq(ops_for(gradients.items[0], OP_tanh), 1);
}

SCAN_BODY(two_products) {
    kt_yield(results, KT_LIST(kt_square(carries.items[0]), kt_multiply(carries.items[1], user)));
}

Test(scan, paths_are_followed_result_by_result) {
    kt_tensor *a = number(2), *b = number(3), *w = number(4);
    kt_list y = kt_scan(g, two_products, w, KT_LIST(a, b), KT_NO_TENSORS, KT_SCAN(.length = 2));
    kt_list gradients = kt_gradients(y.items[0], KT_LIST(a, b, w));
    expect_values(gradients.items[0], VALUES(32));
    cr_expect(!gradients.items[1] && !gradients.items[2]);
}

SCAN_BODY(effects) {
    kt_tensor *x = carries.items[0];
    x = kt_assert(x, kt_greater(x, number(0)), "not positive");
    kt_yield(results, KT_LIST(kt_multiply(kt_square(x), counted(number(2), user))));
}

Test(scan, effects_are_not_repeated_backward) {
    int calls = 0;
    kt_tensor *x = number(1);
    kt_tensor *y =
        kt_scan(g, effects, &calls, KT_LIST(x), KT_NO_TENSORS, KT_SCAN(.length = 2)).items[0];
    kt_tensor *first = gradient_of(y, x), *second = gradient_of(first, x);
    kt_tensor *all = kt_stack(KT_LIST(y, first, second), NULL);
    expect_values(all, VALUES(8, 32, 96));
    cr_expect_eq(calls, 2);
    cr_expect_eq(ops_for(all, OP_check), 1);
}

static kt_tensor *cubed(void *x) {
    return power(kt_sin(x), 3);
}

static kt_tensor *cosine(void *x) {
    return kt_cos(x);
}

SCAN_BODY(inner) {
    kt_tensor *x = kt_add(kt_multiply(carries.items[0], user), elements.items[0]);
    kt_yield(results, KT_LIST(kt_switch(index, cubed, cosine, x)));
}

SCAN_BODY(outer) {
    kt_tensor *factor = kt_multiply(carries.items[0], power(user, 2));
    kt_tensor *y = kt_scan(g, inner, factor, carries, elements, NULL).items[0];
    kt_yield(results, KT_LIST(y, kt_square(y)));
}

static kt_tensor *four_levels(kt_list inputs, void *context) {
    (void)context;
    return kt_scan(g, outer, inputs.items[0], KT_LIST(inputs.items[1]), KT_LIST(inputs.items[2]),
                   NULL)
        .items[1];
}

Test(scan, nests_with_branches) {
    expect_gradients(four_levels, NULL, KT_LIST(number(0.9), number(0.7), noise(KT_SHAPE(2, 3))));
}

SCAN_BODY(descent_step) {
    kt_tensor *x = carries.items[0], *slope = gradient_of(power(kt_sin(x), 2), x);
    kt_yield(results, KT_LIST(kt_subtract(x, kt_multiply(user, slope))));
}

static kt_tensor *descend(kt_list inputs, void *context) {
    (void)context;
    return kt_scan(g, descent_step, inputs.items[0], KT_LIST(inputs.items[1]), KT_NO_TENSORS,
                   KT_SCAN(.length = 3))
        .items[0];
}

Test(scan, a_body_may_take_gradients) {
    expect_gradients(descend, NULL, KT_LIST(number(0.2), number(0.7)));
}

SCAN_BODY(weighted_slope) {
    kt_tensor **x_and_y = user;
    kt_tensor *loss = kt_multiply(x_and_y[1], kt_sin(elements.items[0]));
    kt_yield(results, KT_LIST(gradient_of(loss, x_and_y[0])));
}

static kt_tensor *slopes_of_an_outer_loop(kt_list inputs, void *context) {
    (void)context;
    kt_tensor *x_and_y[] = {inputs.items[0], power(inputs.items[0], 4)};
    return kt_scan(g, weighted_slope, x_and_y, KT_NO_TENSORS, KT_LIST(inputs.items[1]), NULL)
        .items[0];
}

Test(scan, a_body_may_take_gradients_through_an_earlier_loop) {
    expect_gradients(slopes_of_an_outer_loop, NULL, KT_LIST(number(0.8), noise(KT_SHAPE(2))));
}

SCAN_BODY(random_scaling) {
    kt_tensor *draw = kt_cast(kt_random_uniform(g, KT_SCALAR, NULL), KT_F64);
    kt_yield(results, KT_LIST(kt_multiply(elements.items[0], draw)));
}

Test(scan, each_step_draws_afresh_and_the_gradient_sees_the_same) {
    kt_tensor *ones = VECTOR_OF(1, 1);
    kt_tensor *y = kt_scan(g, random_scaling, NULL, KT_NO_TENSORS, KT_LIST(ones), NULL).items[0];
    test_values both = test_eval(kt_stack(KT_LIST(y, gradient_of(y, ones)), NULL));
    cr_expect_neq(both.items[0], both.items[1]);
    cr_expect(both.items[0] == both.items[2] && both.items[1] == both.items[3]);
}

SCAN_BODY(leaking) {
    *(kt_tensor **)user = kt_square(carries.items[0]);
    kt_yield(results, KT_LIST(carries.items[0]));
}

Test(scan, errors) {
    kt_tensor *x = number(1), *pair = VECTOR_OF(1, 2), *leaked;
    cr_expect_eq(kt_scan(g, NULL, NULL, KT_LIST(x), KT_LIST(pair), NULL).count, 0);
    expect_error(g, "the body is NULL");
    kt_scan(g, scaling, x, KT_LIST(x), KT_LIST(x), NULL);
    expect_error(g, "a sequence cannot be a scalar");
    kt_scan(g, scaling, x, KT_LIST(x), KT_LIST(pair, VECTOR_OF(1)), NULL);
    expect_error(g, "lengths differ: 2 and 1");
    kt_scan(g, scaling, x, KT_LIST(x), KT_NO_TENSORS, KT_SCAN(.length = -1));
    expect_error(g, "the length must be at least 0");
    kt_scan(g, scaling, x, KT_LIST(x, x), KT_LIST(pair), NULL);
    expect_error(g, "yields 1 tensors for 2 carries");
    kt_scan(g, scaling, pair, KT_LIST(x), KT_LIST(pair), NULL);
    expect_error(g, "old and new states: f64[] against f64[2]");
    kt_scan(g, scaling, NULL, KT_LIST(x), KT_LIST(pair), NULL);
    expect_error(g, "multiply: tensor 2 is NULL");
    kt_scan(g, leaking, &leaked, KT_LIST(x), KT_LIST(pair), NULL);
    cr_expect_null(kt_eval(leaked));
    expect_error(g, "made inside a loop is used outside it");
}

GRAPH_SUITE(while_loop);

typedef struct {
    int tests, steps;
} tally;

static kt_tensor *below_ten(void *user, kt_list carries) {
    kt_tensor *x = carries.items[0];
    return kt_less(user ? counted(x, &((tally *)user)->tests) : x, number(10));
}

static void grow(void *user, kt_list carries, kt_results *results) {
    kt_tensor *x = carries.items[0], *factor = carries.items[1];
    if (user) x = counted(x, &((tally *)user)->steps);
    kt_yield(results, KT_LIST(kt_multiply(x, kt_abs(factor)), factor));
}

static void expect_growth(const kt_while_loop_options *options, double value, tally expected) {
    tally seen = {0};
    kt_list last = kt_while_loop(below_ten, grow, &seen, KT_LIST(number(1), number(3)), options);
    cr_expect_eq(last.count, 2);
    expect_values(last.items[0], VALUES(value));
    cr_expect(seen.tests == expected.tests && seen.steps == expected.steps);
}

Test(while_loop, stops_at_the_condition_or_the_limit) {
    expect_growth(NULL, 27, (tally){4, 3});
    expect_growth(KT_WHILE_LOOP(.max_iterations = KT_SOME(9)), 27, (tally){4, 3});
    expect_growth(KT_WHILE_LOOP(.max_iterations = KT_SOME(2)), 9, (tally){2, 2});
    expect_growth(KT_WHILE_LOOP(.max_iterations = KT_SOME(0)), 1, (tally){0, 0});
}

static kt_tensor *bounded(kt_list inputs, void *context) {
    (void)context;
    return kt_while_loop(below_ten, grow, NULL, inputs, KT_WHILE_LOOP(.max_iterations = KT_SOME(6)))
        .items[0];
}

Test(while_loop, has_a_gradient_with_a_limit) {
    kt_list start = KT_LIST(number(1), number(3));
    expect_gradients(bounded, NULL, start);
    kt_tensor *y = bounded(start, NULL);
    size_t before = results_of_loop(y);
    expect_values(gradient_of(y, start.items[1]), VALUES(27));
    cr_expect_eq(results_of_loop(y), before + 2, "the carry and the condition, and not the factor");
}

Test(while_loop, has_no_gradient_without) {
    kt_tensor *x = number(1), *factor = number(3);
    kt_list last = kt_while_loop(below_ten, grow, NULL, KT_LIST(x, factor), NULL);
    expect_values(gradient_of(kt_square(last.items[0]), last.items[0]), VALUES(54));
    cr_expect_null(gradient_of(last.items[1], x));
    gradient_of(last.items[0], x);
    expect_error(g, "only if it is given max_iterations");
}

static void shift_in_a_draw(void *user, kt_list carries, kt_results *results) {
    (void)user;
    kt_yield(results, KT_LIST(kt_add(carries.items[0], number(5)), carries.items[2],
                              kt_cast(kt_random_uniform(g, KT_SCALAR, NULL), KT_F64)));
}

Test(while_loop, each_iteration_draws_afresh) {
    kt_tensor *zero = number(0);
    kt_list last = kt_while_loop(below_ten, shift_in_a_draw, NULL, KT_LIST(zero, zero, zero), NULL);
    test_values values = test_eval(kt_stack(last, NULL));
    cr_expect(values.items[1] > 0 && values.items[1] != values.items[2]);
}

Test(while_loop, errors) {
    kt_tensor *x = number(1), *pair = VECTOR_OF(1, 2);
    cr_expect(kt_while_loop(NULL, grow, NULL, KT_LIST(x, x), NULL).items[1]->is_poison);
    expect_error(g, "is NULL");
    kt_while_loop(below_ten, grow, NULL, KT_LIST(x, x),
                  KT_WHILE_LOOP(.max_iterations = KT_SOME(-1)));
    expect_error(g, "max_iterations must be a whole number");
    for (int is_set = 0; is_set < 2; is_set++) {
        const kt_while_loop_options *options =
            KT_WHILE_LOOP(.max_iterations = {4 * is_set, is_set});
        kt_while_loop(below_ten, grow, NULL, KT_LIST(pair, x), options);
        expect_error(g, "the condition must be a scalar, not bool[2]");
        kt_while_loop(below_ten, grow, NULL, KT_LIST(x, pair), options);
        expect_error(g, "f64[2] and f64[], differ");
        kt_while_loop(below_ten, grow, NULL, KT_LIST(x, x, x), options);
        expect_error(g, "yields 2 tensors for 3 carries");
    }
}
