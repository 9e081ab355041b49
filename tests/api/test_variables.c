/* Variables, their updates, and the other sources of tensors. */
#include "frontend/variables.h"
#include "tests/api/fixture.h"

GRAPH_SUITE(variables);

Test(variables, start_from_data_or_a_value) {
    expect_values(kt_variable(g, NULL, KT_I16, KT_SHAPE(2), (int16_t[]){3, -4}, NULL),
                  VALUES(3, -4));
    expect_values(kt_ones(g, NULL, KT_F16, KT_SHAPE(2)), VALUES(1, 1));
    expect_values(kt_eye(g, NULL, KT_BOOL, 2), VALUES(1, 0, 0, 1));
    expect_values(kt_eye(g, NULL, KT_F32, 0), NO_VALUES);

    kt_tensor *first = kt_variable_from("first", kt_square(floats(2, 3)), NULL);
    kt_tensor *copy = kt_variable_from("copy", first, NULL);
    cr_expect_eq(kt_set_value(first, (float[]){7, 8}, 8), KT_OK);
    float got[2];
    cr_expect_eq(kt_get_value(copy, got, sizeof got), KT_OK);
    cr_expect(got[0] == 4 && got[1] == 9);
    cr_expect_eq(kt_get_value(kt_negative(first), got, sizeof got), KT_OK);
    cr_expect(got[0] == -7 && got[1] == -8);
}

Test(variables, bind_to_a_shared_store_only_by_a_given_name) {
    kt_variable_from("w", floats(1, 2), NULL);
    kt_variable_from(NULL, floats(3, 4), NULL);
    kt_graph *other = kt_graph_new_with_store(kt_graph_store(g));
    expect_values(kt_zeros(other, "w", KT_F32, KT_SHAPE(2)), VALUES(1, 2));
    expect_values(kt_zeros(other, NULL, KT_F32, KT_SHAPE(2)), VALUES(0, 0));
    kt_zeros(other, "w", KT_F32, KT_SHAPE(3));
    cr_expect_null(kt_graph_error(other));
    kt_graph_free(other);
}

Test(variables, freezing) {
    kt_tensor *a = kt_zeros(g, "a", KT_F32, KT_SCALAR);
    kt_tensor *b = kt_variable(g, "b", KT_F32, KT_SCALAR, NULL, KT_VARIABLE(.non_trainable = true));
    cr_expect(kt_is_trainable(a) && !kt_is_trainable(b) && kt_is_variable(b));
    cr_expect_not(kt_is_variable(number(1)));
    kt_set_trainable(a, false);
    kt_set_trainable(b, true);
    kt_list trainable = kt_trainable_variables(g);
    cr_expect(trainable.count == 1 && trainable.items[0] == b);
}

Test(variables, slots_are_found_by_their_exact_name) {
    ir_type type = {KT_F32, 1, {2}};
    kt_push_name_scope(g, "layer");
    kt_tensor *slot = variable_named(g, "slot", type, 0.5);
    kt_pop_name_scope(g);
    cr_expect_eq(variable_named(g, "slot", type, 0), slot);
    cr_expect_not(kt_is_trainable(slot));
    expect_values(slot, VALUES(0.5, 0.5));
    cr_expect_str_eq(kt_tensor_name(kt_zeros(g, "slot", KT_F32, KT_SHAPE(2))), "slot_1");
}

Test(variables, updates_happen_when_they_are_computed) {
    kt_tensor *v = kt_variable_from("v", floats(8, 16), NULL);
    kt_tensor *step = kt_update_sub(v, number(1));
    expect_values(v, VALUES(8, 16));
    expect_values(step, VALUES(7, 15));
    expect_values(step, VALUES(6, 14));
    expect_values(kt_moving_average_update(v, floats(2, 2), 0.75), VALUES(5, 11));
    expect_values(v, VALUES(5, 11));
}

Test(variables, a_call_reads_the_old_values) {
    kt_tensor *a = kt_variable_from("a", floats(1), NULL),
              *b = kt_variable_from("b", floats(2), NULL);
    test_eval(kt_add(kt_update(a, b), kt_update(b, a)));
    expect_values(kt_concatenate(KT_LIST(a, b), NULL), VALUES(2, 1));
}

Test(variables, a_failed_assertion_changes_nothing) {
    kt_tensor *v = kt_ones(g, "v", KT_F32, KT_SHAPE(2));
    kt_tensor *step = kt_update_sub(v, floats(1, 0));
    kt_tensor *guarded = kt_assert(step, kt_greater_equal(step, number(0)), "ran dry");
    expect_values(guarded, VALUES(0, 1));
    expect_failure(guarded, "assert: ran dry");
    expect_values(v, VALUES(0, 1));
}

Test(variables, a_size_is_asserted_on_entry) {
    kt_dim n = kt_dim_named(g, "n", 4);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(n));
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_assert_size(x, n, 2, "too long")), NULL);
    kt_module *module = kt_jit(g, NULL);
    float in[] = {1, 2, 3}, out[3] = {0};
    cr_assert_eq(kt_call(module, "f", KT_SIZES(3), KT_INPUTS(in), KT_OUTPUTS(out)), KT_ERROR_SIZE);
    cr_assert_not_null(strstr(kt_module_error(module), "too long"));
    cr_assert_eq(kt_call(module, "f", KT_SIZES(2), KT_INPUTS(in), KT_OUTPUTS(out)), KT_OK);
    cr_assert(out[0] == 1 && out[1] == 2 && out[2] == 0);
    kt_module_free(module);
    expect_failure(kt_assert_size(floats(1), 3, 2, "too long"), "too long");
}

Test(variables, arange) {
    expect_type(kt_arange(g, -3, NULL), KT_I32, KT_SHAPE(0));
    expect_values(kt_arange(g, 5, KT_ARANGE(.stop = KT_SOME(0), .step = KT_SOME(-2))),
                  VALUES(5, 3, 1));
    kt_tensor *halves = kt_arange(g, 0.5, KT_ARANGE(.stop = KT_SOME(2)));
    expect_type(halves, KT_F32, KT_SHAPE(2));
    expect_values(halves, VALUES(0.5, 1.5));
}

Test(variables, questions_about_open_sizes) {
    kt_dim n = kt_dim_named(g, "n", 0);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(n, 3));
    kt_ints shape = kt_int_shape(x);
    cr_expect(shape.count == 2 && shape.items[0] == -1 && shape.items[1] == 3);
    cr_expect_eq(kt_ndim(x), 2);
    cr_expect_eq(kt_count_params(number(1)), 1);
    kt_tensor *fed = counting(KT_SHAPE(2, 3));
    expect_values(run_with(kt_shape(x), x, fed), VALUES(2, 3));
    expect_values(run_with(kt_dim_tensor(g, KT_F32, kt_dim_multiply(g, n, n)), x, fed), VALUES(4));
    expect_type(kt_shape(number(1)), KT_I32, KT_SHAPE(0));
}

Test(variables, keras_tensors_come_from_placeholders) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SCALAR),
              *v = kt_ones(g, "v", KT_F32, KT_SCALAR);
    cr_expect(kt_is_keras_tensor(x) && kt_is_keras_tensor(kt_exp(kt_add(v, x))));
    for (int i = 0; i < 100; i++)
        v = kt_add(v, v); /* 2^100 paths */
    cr_expect_not(kt_is_keras_tensor(v));
}
