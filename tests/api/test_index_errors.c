/* An index error gives the value and the tensor, in the interpreter and in compiled code. */
#include <math.h>
#include <string.h>

#include "tests/support/expect.h"

static kt_graph *g;

static void open_graph(void) {
    g = kt_graph_new();
}

static void close_graph(void) {
    kt_graph_free(g);
}

TestSuite(index_errors, .init = open_graph, .fini = close_graph);

static void expect_message(kt_tensor *input, kt_tensor *output, const void *data,
                           const char *ending) {
    kt_function(g, "f", KT_LIST(input), KT_LIST(output), NULL);
    kt_module *module = kt_jit(g, NULL);
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    float result[64];
    cr_expect_eq(kt_call(module, "f", NULL, KT_INPUTS(data), KT_OUTPUTS(result)), KT_ERROR_CHECK);
    const char *message = kt_module_error(module);
    cr_expect_str_eq(message + strlen(message) - strlen(ending), ending);
    kt_module_free(module);
}

static kt_tensor *table(void) {
    return kt_zeros(g, "table", KT_F32, KT_SHAPE(10, 4));
}

Test(index_errors, a_gather_names_both_tensors) {
    kt_tensor *ids = kt_placeholder(g, "ids", KT_I32, KT_SHAPE(3));
    expect_message(ids, kt_gather(table(), ids), (int32_t[]){9, 12, 0},
                   "an axis of size 10, axis 0 of 'table': 'ids' holds 12");
}

Test(index_errors, an_index_from_the_end_is_given_as_it_came) {
    kt_tensor *ids = kt_placeholder(g, "ids", KT_I64, KT_SHAPE(3));
    expect_message(ids, kt_take(table(), kt_expand_dims(ids, NULL), KT_AXIS(1)),
                   (int64_t[]){3, -5, -4}, "of size 4, axis 1 of 'table': 'ids' holds -5");
}

Test(index_errors, the_largest_unsigned_index_is_whole) {
    kt_tensor *ids = kt_placeholder(g, "ids", KT_U64, KT_SHAPE(2));
    expect_message(ids, kt_gather(table(), ids), (uint64_t[]){1, UINT64_MAX},
                   "holds 18446744073709551615");
}

Test(index_errors, a_computed_index_goes_by_its_type_and_scope) {
    kt_tensor *ids = kt_placeholder(g, "ids", KT_I32, KT_SHAPE(2));
    kt_push_name_scope(g, "positions");
    kt_tensor *doubled = kt_add(ids, ids);
    kt_pop_name_scope(g);
    expect_message(ids, kt_gather(table(), doubled), (int32_t[]){4, 5},
                   "the i32[2] of 'positions' holds 10");
}

Test(index_errors, a_label_may_be_no_number) {
    kt_tensor *labels = kt_placeholder(g, "labels", KT_F32, KT_SHAPE(10));
    expect_message(labels, kt_sparse_categorical_crossentropy(labels, table(), NULL),
                   (float[10]){1, NAN, 3}, "a label is out of range [0, 4): 'labels' holds nan");
}

Test(index_errors, the_interpreter_says_the_same) {
    kt_tensor *ids = kt_constant(g, KT_I8, KT_SHAPE(2), (int8_t[]){-100, 1});
    cr_expect_null(kt_eval(kt_gather(table(), ids)));
    expect_error(g, "axis 0 of 'table': the i8[2] holds -100");
}
