/* Forward mode through branches and loops. tests/support holds it to reverse mode for every op. */
#include "common.h"

GRAPH_SUITE(forward);

static kt_tensor *slope(kt_tensor *y, kt_tensor *x) {
    return kt_jvp(KT_LIST(y), KT_LIST(x), KT_NO_TENSORS).items[0];
}

Test(forward, several_outputs_and_directions) {
    kt_tensor *x = VECTOR_OF(1, 2), *y = VECTOR_OF(3, 5);
    kt_list found = kt_jvp(KT_LIST(kt_multiply(x, y), kt_floor(x), y), KT_LIST(x, y),
                           KT_LIST(VECTOR_OF(10, 20), NULL));
    expect_values(found.items[0], VALUES(31, 102));
    cr_expect_null(found.items[1]);
    expect_values(found.items[2], VALUES(1, 1));
}

Test(forward, composes_with_both_modes) {
    kt_tensor *x = number(2), *cube = kt_multiply(x, kt_square(x));
    expect_values(slope(slope(cube, x), x), VALUES(12));
    expect_values(slope(gradient_of(cube, x), x), VALUES(12));
    expect_values(gradient_of(slope(cube, x), x), VALUES(12));
}

static kt_tensor *is_small(void *user, kt_list carries) {
    (void)user;
    return kt_less(carries.items[0], number(100));
}

static void grow(void *factor, kt_list carries, kt_results *results) {
    kt_yield(results, KT_LIST(kt_multiply(carries.items[0], factor)));
}

Test(forward, a_while_loop_needs_no_bound) {
    kt_tensor *x = number(3);
    kt_tensor *fifth_power = kt_while_loop(is_small, grow, x, KT_LIST(x), NULL).items[0];
    expect_values(slope(fifth_power, x), VALUES(5 * 81));
    expect_values(slope(slope(fifth_power, x), x), VALUES(20 * 27));
}

static void decay(void *rate, kt_tensor *index, kt_list carries, kt_list elements,
                  kt_results *results) {
    (void)index, (void)elements;
    kt_tensor *x = carries.items[0];
    kt_yield(results, KT_LIST(kt_subtract(x, kt_multiply(rate, kt_sin(x)))));
}

Test(forward, a_long_scan_takes_constant_memory) {
    kt_tensor *rate = kt_placeholder(g, "rate", KT_F64, KT_SCALAR);
    kt_list last =
        kt_scan(g, decay, rate, KT_LIST(number(1)), KT_NO_TENSORS, KT_SCAN(.length = 10000000));
    kt_function(g, "f", KT_LIST(rate), KT_LIST(slope(last.items[0], rate)), NULL);
    kt_module *module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.threads = 1)));
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    cr_expect_lt(kt_module_memory(module), 1 << 16);
    kt_module_free(module);
}

static void scale_by_user(const kt_gradient_call *call, kt_tensor **gradients) {
    gradients[0] = kt_multiply(call->cotangents.items[0], call->user);
}

static void rounding_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                          kt_results *results) {
    (void)user, (void)index;
    kt_yield(results, kt_custom_gradient(KT_LIST(kt_round(carries.items[0])), carries,
                                         scale_by_user, kt_square(elements.items[0])));
}

Test(forward, a_rule_may_name_the_tensors_of_a_loop) {
    kt_tensor *x = number(1);
    kt_list last = kt_scan(g, rounding_step, NULL, KT_LIST(x), KT_LIST(VECTOR_OF(2, 3)), NULL);
    expect_values(slope(last.items[0], x), VALUES(36));
}

Test(forward, misuse) {
    kt_tensor *x = VECTOR_OF(1, 2);
    kt_jvp(KT_LIST(x), KT_LIST(x), KT_LIST(number(1)));
    expect_error(g, "a tangent and its tensor");
    kt_jvp(KT_LIST(x), KT_LIST(x), KT_LIST(x, x));
    expect_error(g, "as many tangents");
}
