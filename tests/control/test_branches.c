#include "tests/gradients/common.h"

GRAPH_SUITE(branches);

typedef struct {
    kt_tensor *x, *w;
    int traced, logarithms, squares;
} operands;

static kt_tensor *logarithm(void *user) {
    operands *o = user;
    o->traced++;
    return kt_log(counted(o->x, &o->logarithms));
}

static kt_tensor *square(void *user) {
    operands *o = user;
    o->traced++;
    return kt_square(counted(o->x, &o->squares));
}

Test(branches, only_the_chosen_one_runs_and_only_once) {
    operands o = {number(0)};
    kt_tensor *y = kt_switch(o.x, logarithm, square, &o);
    kt_tensor *first = gradient_of(y, o.x), *second = gradient_of(first, o.x);
    expect_values(kt_stack(KT_LIST(y, first, second), NULL), VALUES(0, 0, 2));
    cr_expect(o.traced == 2 && o.logarithms == 0 && o.squares == 1);
}

static kt_tensor *sine(void *user) {
    return kt_sin(kt_multiply(((operands *)user)->x, ((operands *)user)->w));
}

static kt_tensor *exponential(void *user) {
    return kt_exp(((operands *)user)->x);
}

static void nested(void *user, kt_results *results) {
    operands *o = user;
    operands inner = {kt_square(o->x), o->w};
    kt_tensor *y = kt_switch(kt_greater(kt_sum(o->x, NULL), number(0)), sine, exponential, &inner);
    kt_yield(results, KT_LIST(kt_multiply(y, y), y));
}

static void plain(void *user, kt_results *results) {
    kt_yield(results, KT_LIST(((operands *)user)->x));
    kt_yield(results, KT_LIST(VECTOR_OF(1, 2)));
}

static kt_tensor *two_levels(kt_list inputs, void *context) {
    (void)context;
    operands o = {inputs.items[0], inputs.items[1]};
    kt_list y = kt_cond(kt_greater(o.w, number(0)), nested, plain, &o);
    return kt_multiply(y.items[0], y.items[1]);
}

Test(branches, nested_gradients) {
    expect_gradients(two_levels, NULL, KT_LIST(VECTOR_OF(0.5, 0.7), number(2)));
    expect_gradients(two_levels, NULL, KT_LIST(VECTOR_OF(0.5, -0.7), number(2)));
    expect_gradients(two_levels, NULL, KT_LIST(VECTOR_OF(0.5, 0.7), number(-2)));
}

static kt_tensor *leaks(void *user) {
    operands *o = user;
    o->w = kt_exp(o->x);
    return kt_square(o->w);
}

Test(branches, a_tensor_may_be_used_inside_and_outside) {
    operands o = {number(1)};
    kt_tensor *y = kt_switch(number(1), leaks, exponential, &o);
    expect_values(gradient_of(kt_add(y, o.w), o.x), VALUES(2 * exp(2) + exp(1)));
    gradient_of(y, o.w);
    expect_error(g, "made inside a branch or a loop");
}

Test(branches, a_tensor_condition_lines_up_with_the_leading_axes) {
    kt_tensor *a = test_constant(g, KT_F64, KT_SHAPE(2, 2), VALUES(1, 2, 3, 4));
    kt_tensor *y = kt_switch_tensors(VECTOR_OF(0, -3), a, number(9));
    expect_values(y, VALUES(9, 9, 3, 4));
    expect_values(gradient_of(y, a), VALUES(0, 0, 1, 1));
    expect_values(kt_switch(VECTOR_OF(1, 0), sine, exponential, &(operands){a, number(0)}),
                  VALUES(0, 0, exp(3), exp(4)));
}

Test(branches, a_constant_may_choose_between_shapes) {
    expect_values(kt_switch_tensors(number(0), VECTOR_OF(1, 2), VECTOR_OF(3, 4, 5)),
                  VALUES(3, 4, 5));
}

static kt_tensor *nothing(void *user) {
    (void)user;
    return NULL;
}

static void silent(void *user, kt_results *results) {
    (void)user, (void)results;
}

static kt_tensor *updates(void *user) {
    return kt_update(((operands *)user)->w, ((operands *)user)->x);
}

Test(branches, errors) {
    operands o = {number(1), VECTOR_OF(1, 2)};
    kt_tensor *flag = kt_placeholder(g, "flag", KT_BOOL, KT_SCALAR);
    kt_switch(flag, sine, exponential, &o);
    expect_error(g, "switch: the branches' results: f64[2] against f64[]");
    kt_switch(flag, sine, nothing, &o);
    expect_error(g, "returned NULL");
    kt_switch(flag, NULL, sine, &o);
    expect_error(g, "is NULL");
    kt_switch_tensors(o.w, o.x, o.x);
    expect_error(g, "cannot choose between");
    cr_expect_eq(kt_cond(o.w, plain, plain, &o).count, 0);
    expect_error(g, "must be a scalar");
    kt_cond(flag, plain, silent, &o);
    expect_error(g, "yields nothing");
    o.w = kt_zeros(g, "v", KT_F64, KT_SCALAR);
    kt_switch(flag, updates, exponential, &o);
    expect_error(g, "updated inside a branch");
}
