/* Settings, dtype rules, names and scopes. */
#include "tests/api/fixture.h"

GRAPH_SUITE(settings);

Test(settings, belong_to_one_graph) {
    kt_graph *other = kt_graph_new();
    kt_set_floatx(other, KT_F64);
    kt_set_epsilon(other, 0.5);
    kt_set_image_data_format(other, KT_CHANNELS_FIRST);
    kt_set_learning_phase(other, 1);

    cr_expect_eq(kt_tensor_dtype(kt_scalar(other, KT_DEFAULT_DTYPE, 1)), KT_F64);
    cr_expect_eq(kt_epsilon(other), 0.5);
    cr_expect_eq(kt_standardize_data_format(other, NULL), KT_CHANNELS_FIRST);
    expect_type(kt_spatial_2d_padding(kt_full(other, KT_F32, KT_SHAPE(1, 1, 1, 1), 0), NULL),
                KT_F32, KT_SHAPE(1, 1, 3, 3));
    cr_expect(kt_learning_phase(other));

    cr_expect_eq(kt_floatx(g), KT_F32);
    cr_expect_eq(kt_epsilon(g), 1e-7);
    cr_expect_eq(kt_image_data_format(g), KT_CHANNELS_LAST);
    cr_expect_not(kt_learning_phase(g));
    cr_expect_str_eq(kt_backend(), "keratin");
    kt_graph_free(other);
}

Test(settings, the_phase_is_chosen_on_evaluation) {
    kt_tensor *trains = kt_in_train_phase(number(1), number(2), NULL);
    kt_tensor *tests = kt_in_test_phase(number(1), number(2), NULL);
    kt_tensor *forced = kt_in_train_phase(number(1), number(2), KT_PHASE(.training = KT_SOME(0)));
    kt_tensor *phase = kt_cast(kt_learning_phase_tensor(g), KT_F32);
    kt_tensor *all = kt_stack(KT_LIST(trains, tests, forced, phase), NULL);
    expect_values(all, VALUES(2, 1, 2, 0));
    kt_set_learning_phase(g, 1);
    expect_values(all, VALUES(1, 2, 2, 1));
}

Test(settings, result_type) {
    static const int64_t cases[][3] = {
        {KT_BOOL, KT_BOOL, KT_BOOL},      {KT_BOOL, KT_WEAK_INT, KT_I32},
        {KT_U8, KT_WEAK_INT, KT_U8},      {KT_U8, KT_I8, KT_I16},
        {KT_U16, KT_I8, KT_I32},          {KT_U32, KT_I32, KT_I64},
        {KT_U64, KT_I8, KT_F32},          {KT_I64, KT_F16, KT_F16},
        {KT_I8, KT_WEAK_FLOAT, KT_F32},   {KT_BF16, KT_WEAK_FLOAT, KT_BF16},
        {KT_BF16, KT_F16, KT_F32},        {KT_F32, KT_F64, KT_F64},
        {KT_DEFAULT_DTYPE, KT_I8, KT_F32}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cr_expect_eq(kt_result_type(g, KT_INTS(cases[i][0], cases[i][1])), cases[i][2], "%zu", i);
        cr_expect_eq(kt_result_type(g, KT_INTS(cases[i][1], cases[i][0])), cases[i][2], "%zu", i);
    }
    cr_expect_eq(kt_result_type(g, KT_INTS(KT_U64, KT_I8, KT_F16)), KT_F16);
    kt_set_floatx(g, KT_F64);
    cr_expect_eq(kt_result_type(g, KT_EMPTY), KT_F64);
    cr_expect_eq(kt_result_type(g, KT_INTS(KT_WEAK_INT)), KT_I64);
}

Test(settings, standardizing) {
    cr_expect_eq(kt_standardize_dtype(g, "bfloat16"), KT_BF16);
    cr_expect_eq(kt_standardize_dtype(g, NULL), KT_F32);
    cr_expect_eq(kt_standardize_data_format(g, "Channels_First"), KT_CHANNELS_FIRST);
    cr_expect_eq(kt_standardize_shape(g, KT_SHAPE(2, 5)).items[1], 5);
    cr_expect(kt_is_float_dtype(KT_BF16) && !kt_is_float_dtype(KT_I8));
    cr_expect(kt_is_int_dtype(KT_U64) && !kt_is_int_dtype(KT_BOOL));
}

static const char *name_of_new(const char *name) {
    return kt_tensor_name(kt_zeros(g, name, KT_F32, KT_SCALAR));
}

Test(settings, name_scopes) {
    kt_push_name_scope(g, "a");
    kt_push_name_scope(g, "b");
    cr_expect_str_eq(name_of_new("v"), "a/b/v");
    cr_expect_str_eq(kt_tensor_name(kt_placeholder(g, NULL, KT_F32, KT_SCALAR)), "a/b/placeholder");
    kt_pop_name_scope(g);
    cr_expect_str_eq(kt_name_scope(g), "a");
    kt_pop_name_scope(g);
    kt_push_name_scope(g, "a");
    cr_expect_str_eq(name_of_new("v"), "a_1/v");
    kt_pop_name_scope(g);

    cr_expect_str_eq(name_of_new("v_1"), "v_1");
    cr_expect_str_eq(name_of_new("v"), "v");
    cr_expect_str_eq(name_of_new("v"), "v_2");
}

Test(settings, uids) {
    cr_expect_eq(kt_get_uid(g, "dense"), 1);
    cr_expect_eq(kt_get_uid(g, NULL), 1);
    cr_expect_eq(kt_get_uid(g, ""), 2);
    cr_expect_eq(kt_get_uid(g, "dense"), 2);
    kt_reset_uids(g);
    cr_expect_eq(kt_get_uid(g, "dense"), 1);
}

Test(settings, scopes_stay_balanced_across_an_error) {
    kt_push_name_scope(g, "outer");
    kt_graph_fail(g, "stop");
    kt_push_name_scope(g, "inner");
    kt_push_stateless_scope(g, KT_NO_TENSORS, KT_NO_TENSORS);
    kt_pop_stateless_scope(g);
    kt_pop_name_scope(g);
    expect_error(g, "stop");
    cr_expect_str_eq(kt_name_scope(g), "outer");
    cr_expect_not(kt_in_stateless_scope(g));
    cr_expect_eq(kt_push_device_scope(g, "CPU:0"), KT_OK);
    cr_expect_eq(kt_pop_device_scope(g), KT_OK);
}

Test(settings, masks) {
    kt_tensor *x = floats(1, 0), *mask = kt_cast(x, KT_BOOL);
    kt_set_keras_mask(x, mask);
    cr_expect_eq(kt_get_keras_mask(x), mask);
    cr_expect_null(kt_get_keras_mask(kt_negative(x)));
    kt_set_keras_mask(x, NULL);
    cr_expect_null(kt_get_keras_mask(x));
}

Test(settings, a_stateless_scope_replaces_reads_and_collects_updates) {
    kt_tensor *a = kt_variable_from("a", floats(1, 2), NULL);
    kt_tensor *b = kt_variable_from("b", floats(3, 4), NULL);
    kt_push_stateless_scope(g, KT_LIST(a), KT_LIST(floats(10, 20)));
    kt_tensor *before = kt_concatenate(KT_LIST(a, b), NULL);
    kt_update_add(b, a);
    kt_tensor *twice = kt_update_add(b, a);
    kt_tensor *after = kt_reshape(b, KT_SHAPE(2));
    kt_collected_updates updates = kt_pop_stateless_scope(g);

    expect_values(before, VALUES(10, 20, 3, 4));
    expect_values(twice, VALUES(23, 44));
    expect_values(after, VALUES(23, 44));
    cr_assert_eq(updates.variables.count, 1);
    cr_expect_eq(updates.variables.items[0], b);
    expect_values(updates.values.items[0], VALUES(23, 44));
    expect_values(kt_concatenate(KT_LIST(a, b), NULL), VALUES(1, 2, 3, 4));
}

Test(settings, stateless_scopes_map_once_and_do_not_inherit) {
    kt_tensor *a = kt_variable_from("a", number(1), NULL),
              *b = kt_variable_from("b", number(2), NULL);
    kt_push_stateless_scope(g, KT_LIST(a, b), KT_LIST(b, a));
    kt_tensor *swapped = kt_identity(kt_reshape(a, KT_SCALAR));
    kt_push_stateless_scope(g, KT_NO_TENSORS, KT_NO_TENSORS);
    kt_tensor *inner = kt_identity(a);
    kt_pop_stateless_scope(g);
    kt_pop_stateless_scope(g);
    expect_values(swapped, VALUES(2));
    expect_values(inner, VALUES(1));
}

Test(settings, an_autocast_scope_converts_reads_but_not_updates) {
    const double fine = 1 + 1.0 / 1024; /* which bf16 rounds to 1 */
    kt_tensor *v = kt_variable_from("v", number(fine), NULL);
    kt_tensor *kept = kt_variable_from("kept", number(fine), KT_VARIABLE(.no_autocast = true));
    kt_tensor *count = kt_zeros(g, "count", KT_I32, KT_SCALAR);

    kt_push_autocast_scope(g, KT_BF16);
    kt_tensor *doubled = kt_multiply(v, kt_scalar_like(v, 2));
    kt_tensor *update = kt_update_add(v, doubled);
    expect_type(kt_identity(kept), KT_F32, KT_SCALAR);
    expect_type(kt_identity(count), KT_I32, KT_SCALAR);
    kt_push_autocast_scope(g, KT_DEFAULT_DTYPE);
    expect_type(kt_identity(v), KT_F32, KT_SCALAR);
    kt_pop_autocast_scope(g);
    kt_pop_autocast_scope(g);

    expect_type(doubled, KT_BF16, KT_SCALAR);
    expect_near(doubled, VALUES(2), 0);
    expect_near(update, VALUES(fine + 2), 0);
    expect_near(v, VALUES(fine + 2), 0);
}
