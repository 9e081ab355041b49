#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "folder.h"
#include "model.h"
#include "support/text.h"

static kt_graph *g, *loaded;

static void set_up(void) {
    enter_empty_folder();
    g = kt_graph_new();
    loaded = kt_graph_new();
}

static void tear_down(void) {
    kt_graph_free(g);
    kt_graph_free(loaded);
    remove_folder();
}

TestSuite(graphs, .init = set_up, .fini = tear_down);

#define assert_ok(graph, call) cr_assert_eq(call, KT_OK, "%s", kt_graph_error(graph))

/* Saves `g`, loads it into `loaded`, and holds a second save to the first. */
static void round_trip(void) {
    assert_ok(g, kt_graph_save(g, "first.ktg", NULL));
    assert_ok(loaded, kt_graph_load(loaded, "first.ktg"));
    assert_ok(loaded, kt_graph_save(loaded, "second.ktg", NULL));
    cr_expect_str_eq(read_whole("second.ktg").data, read_whole("first.ktg").data);
    cr_expect(same_files("first.safetensors", "second.safetensors"));
}

static kt_function_info function_at(const kt_graph *graph, size_t index) {
    kt_function_info info;
    cr_assert(kt_graph_function(graph, index, &info));
    return info;
}

static void use_classifier(void) {
    kt_graph_free(g);
    g = new_classifier();
}

Test(graphs, a_loaded_graph_trains_to_the_same_bits) {
    use_classifier();
    train_classifier(g, 0, 2);
    round_trip();
    cr_expect_eq(train_classifier(loaded, 2, 5), train_classifier(g, 2, 5));
    kt_store_save(kt_graph_store(g), "a", NULL);
    kt_store_save(kt_graph_store(loaded), "b", NULL);
    cr_expect(same_files("a", "b"));

    /* The large constant in the graph's file does not stop it from serving as a checkpoint. */
    expect_text(read_whole("first.ktg").data, "constant \"keratin/constant/0\"");
    cr_expect_eq(kt_store_load(kt_graph_store(g), "first.safetensors", NULL, NULL), KT_OK);
}

Test(graphs, a_loaded_graph_says_what_it_holds_and_can_be_built_on) {
    use_classifier();
    round_trip();
    kt_function_info predict = function_at(loaded, 0), train = function_at(loaded, 1);
    cr_expect(!strcmp(train.name, "train") && train.training && train.updates.count);
    cr_expect(!predict.training && predict.inputs.items[0] == train.inputs.items[0]);
    cr_expect_str_eq(kt_tensor_type_text(predict.outputs.items[0]), "f32[batch,5]");
    cr_expect_not(kt_graph_function(loaded, 2, &train));
    kt_pin size;
    cr_expect(kt_graph_size(loaded, "predict", 0, &size) && !strcmp(size.name, "batch"));
    cr_expect(size.value == 8 && !kt_graph_size(loaded, NULL, 1, &size));
    kt_dim twice = kt_dim_multiply(loaded, kt_dim_named(loaded, "batch", 8), 2);
    cr_expect_eq(kt_dim_value(loaded, twice, &(kt_pin){"batch", 3}, 1), 6);
    cr_expect_eq(kt_dim_value(loaded, twice, NULL, 0), -1);

    kt_list trainable = kt_trainable_variables(loaded);
    cr_assert(trainable.count == 1 && kt_variables(loaded).count == kt_variables(g).count);
    cr_expect_str_eq(kt_tensor_name(trainable.items[0]), "cell/w");
    cr_expect(kt_gradients(train.outputs.items[0], trainable).items[0]);
    cr_expect_str_eq(kt_tensor_name(kt_placeholder(loaded, "x", KT_F32, KT_SCALAR)), "x_1");
}

Test(graphs, one_function_takes_only_its_variables) {
    use_classifier();
    assert_ok(g, kt_graph_save(g, "predict.ktg", KT_GRAPH_SAVE(.function = "predict")));
    assert_ok(loaded, kt_graph_load(loaded, "predict.ktg"));
    cr_expect(kt_store_find(kt_graph_store(loaded), "cell/w"));
    cr_expect_null(strstr(read_whole("predict.ktg").data, "adam"));
}

Test(graphs, a_variable_that_is_only_written_is_saved) {
    kt_tensor *v = kt_zeros(g, "v", KT_F32, KT_SCALAR);
    kt_function(g, "set", KT_NO_TENSORS, KT_NO_TENSORS,
                KT_FUNCTION(.updates = KT_LIST(kt_update(v, kt_scalar(g, KT_F32, 2)))));
    assert_ok(g, kt_graph_save(g, "set.ktg", KT_GRAPH_SAVE(.function = "set")));
    assert_ok(loaded, kt_graph_load(loaded, "set.ktg"));
    assert_ok(loaded, kt_run(loaded, "set", NULL, 0, NULL, 0, NULL));
    expect_values(kt_variables(loaded).items[0], VALUES(2));
}

static void check_constants_keep_their_bits(void) {
    enum { COUNT = 16, ROUNDS = 12 };
    static const uint64_t edges[] = {
        0x8000000000000000, 0x7FF0000000000001, 0xFFF8000000000000, 1,
        0x7FEFFFFFFFFFFFFF, 0x7F800001FF800000, 0x7FC0000080000000, 0x7C01FC007E008000,
        0x7F817F807FC00001, UINT64_MAX};
    uint64_t bits[ROUNDS][COUNT], state = 1;
    for (int i = 0; i < ROUNDS * COUNT; i++)
        bits[i / COUNT][i % COUNT] = test_next_random(&state);
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        bits[i][0] = edges[i];
    kt_tensor *constants[KT_F64 * ROUNDS];
    size_t count = 0;
    for (kt_dtype dtype = KT_I8; dtype <= KT_F64; dtype++)
        for (int round = 0; round < ROUNDS; round++)
            constants[count++] = kt_constant(g, dtype, KT_SHAPE(COUNT), bits[round]);
    kt_function(g, "f", KT_NO_TENSORS, (kt_list){count, constants}, NULL);
    round_trip();
    kt_list outputs = function_at(loaded, 0).outputs;
    for (size_t i = 0; i < count; i++) {
        kt_array *value = kt_eval(outputs.items[i]);
        const kt_buffer *buffer = kt_array_buffer(value);
        cr_expect_arr_eq(buffer->data, bits[i % ROUNDS], kt_buffer_bytes(buffer), "%zu", i);
        kt_array_release(value);
    }
}

Test(graphs, constants_keep_their_bits) {
    check_constants_keep_their_bits();
}

Test(graphs, a_decimal_comma_changes_nothing) {
    if (!setlocale(LC_NUMERIC, "comma")) cr_skip_test("localedef made no locale for this test");
    cr_assert_str_eq(localeconv()->decimal_point, ",");
    check_constants_keep_their_bits();
}

Test(graphs, names_flags_states_and_open_sizes_survive) {
    const char *name = "a \"b\"\\\n\t#é\xff";
    kt_dim n = kt_dim_named(g, "max", 0), m = kt_dim_named(g, "m", 9);
    kt_dim half = kt_dim_divide(g, kt_dim_add(g, kt_dim_multiply(g, n, m), 1), 2);
    kt_tensor *x = kt_placeholder(g, name, KT_F16, KT_SHAPE(kt_dim_minimum(g, half, 7), 0));
    kt_variable(g, name, KT_BOOL, KT_SHAPE(0), NULL,
                KT_VARIABLE(.non_trainable = 1, .no_autocast = 1));
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_negative(x)), KT_FUNCTION(.states = 1));
    round_trip();
    kt_function_info f = function_at(loaded, 0);
    cr_expect_eq(f.states, 1);
    cr_expect_str_eq(kt_tensor_name(f.inputs.items[0]), name);
    cr_expect_str_eq(kt_tensor_type_text(f.inputs.items[0]), kt_tensor_type_text(x));
    cr_expect_not(kt_is_trainable(kt_variables(loaded).items[0]));
    expect_text(read_whole("second.ktg").data, "trainable=0 autocast=0");
}

Test(graphs, outputs_keep_their_names) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(2));
    const char *const names[] = {NULL, "a \"b\""};
    kt_function(g, "f", KT_LIST(x), KT_LIST(x, kt_negative(x)), KT_FUNCTION(.output_names = names));
    round_trip();
    cr_expect_null(kt_output_name(loaded, "f", 0));
    cr_expect_str_eq(kt_output_name(loaded, "f", 1), names[1]);
    cr_expect_null(kt_output_name(loaded, "f", 2));
}

/* Custom ops */

static void pair_shape(const kt_shape_call *call, kt_op_outputs *outputs) {
    kt_require_equal_sizes(call->graph, kt_tensor_shape(call->inputs.items[0]).items[0], 2,
                           "pairs");
    kt_declare_output(outputs, KT_F32, KT_SCALAR);
}

static int scaled_sum(const kt_op_call *call) {
    const float *x = call->inputs[0].data;
    *(float *)call->outputs[0].data = (x[0] + x[1]) * (float)call->attributes[0];
    return 0;
}

Test(graphs, a_custom_op_is_found_by_name_and_keeps_its_requirement) {
    kt_register_op(g, "scaled_sum", pair_shape, scaled_sum, NULL);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(kt_dim_named(g, "n", 4)));
    kt_function(g, "f", KT_LIST(x), kt_apply_op(g, "scaled_sum", KT_LIST(x), KT_INTS(-3)), NULL);
    assert_ok(g, kt_graph_save(g, "op.ktg", NULL));
    cr_expect_eq(kt_graph_load(loaded, "op.ktg"), KT_ERROR_GRAPH);
    expect_error(loaded, "op.ktg:4: the op 'scaled_sum' is not registered");

    kt_register_op(loaded, "scaled_sum", pair_shape, scaled_sum, NULL);
    round_trip();
    kt_array *y;
    kt_buffer input = {KT_F32, 1, (int64_t[]){2}, (float[]){1, 4, 9}};
    assert_ok(loaded, kt_run(loaded, "f", &input, 1, &y, 1, NULL));
    cr_expect_eq(test_element(y, 0), -15);
    kt_array_release(y);
    input.shape = (int64_t[]){3};
    cr_expect_neq(kt_run(loaded, "f", &input, 1, &y, 1, NULL), KT_OK);
    expect_error(loaded, "pairs differ");
}

Test(graphs, a_host_call_is_refused_and_nothing_is_written) {
    kt_tensor_type type = {KT_F32, KT_SCALAR};
    kt_list y = kt_host_call(g, scaled_sum, KT_NO_TENSORS, &type, 1, KT_HOST_CALL(.name = "peek"));
    kt_function(g, "f", KT_NO_TENSORS, y, NULL);
    cr_expect_eq(kt_graph_save(g, "host.ktg", NULL), KT_ERROR_GRAPH);
    expect_error(g, "'peek' calls into this process");
    cr_expect_eq(count_files(), 0);
}

/* The two files */

Test(graphs, values_that_do_not_fit_are_refused_by_name_and_add_nothing) {
    kt_zeros(g, "w", KT_F32, KT_SHAPE(2));
    assert_ok(g, kt_graph_save(g, "net.ktg", NULL));
    kt_zeros(g, "more", KT_F32, KT_SHAPE(2));
    kt_store_save(kt_graph_store(g), "net.safetensors", NULL);
    kt_graph_load(loaded, "net.ktg");
    expect_error(loaded, "net.ktg: 'net.safetensors' has the tensor 'more', which the graph does");

    kt_store_save(kt_graph_store(loaded), "net.safetensors", NULL);
    kt_graph_load(loaded, "net.ktg");
    expect_error(loaded, "net.ktg:2: 'net.safetensors' lacks the tensor 'w'");
    remove("net.safetensors");
    kt_graph_load(loaded, "net.ktg");
    expect_error(loaded, "net.ktg:2: 'w' has no value: cannot load 'net.safetensors': No such");
    cr_expect(!kt_variables(loaded).count && !kt_store_count(kt_graph_store(loaded)));

    round_trip();
    kt_graph_load(loaded, "first.ktg");
    expect_error(loaded, "the graph already has a variable 'w'");
    cr_expect_eq(kt_graph_load(loaded, "absent.ktg"), KT_ERROR_FILE);
    expect_error(loaded, "absent.ktg: No such file");
    kt_graph_save(g, "net.txt", NULL);
    expect_error(g, "must end in .ktg");
}
