/* Reading, setting and saving an object's variables through its header, and checked steps. */
#include "dense.h"
#include "fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static dense *model;

static void set_up(void) {
    model = dense_open(KT_OPEN(.threads = 1));
}

static void tear_down(void) {
    dense_close(model);
}

TestSuite(accessors, .init = set_up, .fini = tear_down);

static prediction predict(void) {
    prediction y = {0};
    cr_assert_eq(dense_predict(model, MAX_ROWS, ROWS, y.items), KT_OK);
    return y;
}

static void train(void) {
    float loss;
    cr_assert_eq(dense_train(model, MAX_ROWS, ROWS, &loss), KT_OK);
}

static void expect_refusal(int status, const char *part) {
    cr_assert_neq(status, KT_OK);
    cr_expect(strstr(dense_error(model), part), "expected '%s' in: %s", part, dense_error(model));
}

static const kt_variable_entry *last_kernel(void) {
    const kt_variable_entry *entry = dense_variables();
    while (entry->name && !(entry->rank == 2 && entry->shape[1] == OUTPUTS))
        entry++;
    cr_assert_not_null(entry->name);
    return entry;
}

Test(accessors, the_list_is_the_store) {
    cr_assert_eq(kt_store_count(dense_store(model)), DENSE_VARIABLE_COUNT);
    cr_assert_null(dense_variables()[DENSE_VARIABLE_COUNT].name);
    for (const kt_variable_entry *entry = dense_variables(); entry->name; entry++) {
        const kt_buffer *value = kt_array_buffer(kt_store_find(dense_store(model), entry->name));
        cr_assert(value && value->dtype == entry->dtype && value->rank == entry->rank);
        cr_assert_arr_eq(value->shape, entry->shape, entry->rank * sizeof(int64_t));
        cr_assert_eq(kt_buffer_bytes(value), entry->count * kt_dtype_size(entry->dtype));
    }
}

/* The biases are zeros, so a doubled kernel doubles the outputs. */
Test(accessors, a_weight_that_is_set_reaches_the_next_call) {
    static float kernel[512 * OUTPUTS];
    const kt_variable_entry *entry = last_kernel();
    prediction wanted = predict();
    cr_assert_eq(dense_get_f32(model, entry->name, kernel, entry->count), KT_OK);
    for (size_t i = 0; i < entry->count; i++)
        kernel[i] *= 2;
    for (size_t i = 0; i < MAX_ROWS * OUTPUTS; i++)
        wanted.items[i] *= 2;
    cr_assert_eq(dense_set_f32(model, entry->name, kernel, entry->count), KT_OK);
    cr_assert(same_prediction(predict(), wanted));
}

Test(accessors, a_wrong_name_type_or_count_is_refused) {
    const kt_variable_entry *entry = last_kernel();
    prediction before = predict();
    expect_refusal(dense_set_f32(model, "third", &(float){1}, 1), "'third': there is none");
    expect_refusal(dense_set_f32(model, NULL, &(float){1}, 1), "there is none");
    expect_refusal(dense_set_f32(model, entry->name, &(float){1}, 1), "not 1 of float32");
    expect_refusal(dense_set_f64(model, entry->name, &(double){1}, entry->count), "of float64");
    expect_refusal(dense_get_f32(model, entry->name, NULL, entry->count), "NULL");
    cr_assert_eq(dense_get_f32(NULL, entry->name, NULL, 0), KT_ERROR_ARGUMENT);
    cr_assert(same_prediction(predict(), before));
}

Test(accessors, the_learning_rate_steers_the_steps) {
    double rate;
    prediction before = predict();
    cr_assert(dense_get_learning_rate(model, &rate) == KT_OK && rate == 0.01);
    cr_assert_null(dense_error(model));
    cr_assert_eq(dense_set_learning_rate(model, 0), KT_OK);
    expect_refusal(dense_set_learning_rate(model, -1), "not negative");
    expect_refusal(dense_set_learning_rate(model, NAN), "finite");
    train();
    cr_assert(same_prediction(predict(), before));
    cr_assert_eq(dense_set_learning_rate(model, 0.125), KT_OK);
    train();
    cr_assert_not(same_prediction(predict(), before));
}

static char *snapshot(size_t *bytes) {
    cr_assert_eq(dense_save_to_memory(model, NULL, 0, bytes), KT_OK);
    char *data = malloc(*bytes);
    cr_assert_eq(dense_save_to_memory(model, data, *bytes, NULL), KT_OK);
    return data;
}

Test(accessors, a_checkpoint_in_memory_has_the_bytes_of_the_file) {
    size_t bytes;
    char *data = snapshot(&bytes), *from_file = malloc(bytes + 1), path[] = "checkpoint-XXXXXX";
    close(mkstemp(path));
    cr_assert_eq(dense_save(model, path), KT_OK);
    FILE *file = fopen(path, "rb");
    remove(path);
    cr_assert_eq(fread(from_file, 1, bytes + 1, file), bytes);
    cr_assert_arr_eq(data, from_file, bytes);
    fclose(file);
    free(from_file);
    free(data);
}

Test(accessors, a_checkpoint_in_memory_loads_whole_or_not_at_all) {
    size_t bytes, needed = 0;
    prediction first = predict();
    char *data = snapshot(&bytes);
    train();
    prediction trained = predict();
    expect_refusal(dense_save_to_memory(model, data, bytes - 1, &needed), "capacity");
    cr_assert_eq(needed, bytes);
    expect_refusal(dense_load_from_memory(model, data, bytes - 1), "ends before its data");
    expect_refusal(dense_load_from_memory(model, data, 20), "ends inside its header");
    expect_refusal(dense_load_from_memory(model, data, 3), "not a safetensors file");
    expect_refusal(dense_load_from_memory(model, NULL, bytes), "not a safetensors file");
    cr_assert(same_prediction(predict(), trained));
    cr_assert_eq(dense_load_from_memory(model, data, bytes), KT_OK);
    cr_assert(same_prediction(predict(), first));
    free(data);
}

/* The loss is sqrt(w * x) + y. Its gradient is not finite at x = 0, and ignores y. */
Test(accessors, a_step_that_is_not_finite_changes_nothing) {
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SCALAR);
    kt_tensor *y = kt_placeholder(g, "y", KT_F32, KT_SCALAR);
    kt_tensor *root =
        kt_pow(kt_multiply(kt_ones(g, "w", KT_F32, KT_SCALAR), x), kt_scalar_like(x, 0.5));
    kt_tensor *loss = kt_add(root, y);
    kt_list updates = kt_adam(loss, KT_OPTIMIZER(.clipvalue = 1));
    kt_function(g, "train", KT_LIST(x, y), KT_LIST(loss), KT_FUNCTION(.updates = updates));
    kt_function(g, "evaluate", KT_LIST(x, y), KT_LIST(loss), NULL);
    kt_module *m = must_jit(g, KT_COMPILE(.check_finite = true));

    char before[1024] = {0}, after[1024] = {0};
    float zero = 0, four = 4, infinity = INFINITY, found;
    cr_assert_eq(kt_call(m, "train", NULL, KT_INPUTS(&four, &zero), KT_OUTPUTS(&found)), KT_OK);
    cr_assert_eq(kt_store_save_to_memory(kt_module_store(m), before, 1024, NULL, NULL), KT_OK);
    cr_assert_eq(kt_call(m, "train", NULL, KT_INPUTS(&four, &infinity), KT_OUTPUTS(&found)),
                 KT_ERROR_CHECK);
    cr_expect(strstr(kt_module_error(m), "output 0 of 'train'"), "%s", kt_module_error(m));
    cr_assert_eq(kt_call(m, "train", NULL, KT_INPUTS(&zero, &zero), KT_OUTPUTS(&found)),
                 KT_ERROR_CHECK);
    cr_expect(strstr(kt_module_error(m), "gradient"), "%s", kt_module_error(m));
    cr_assert_eq(kt_call(m, "evaluate", NULL, KT_INPUTS(&four, &infinity), KT_OUTPUTS(&found)),
                 KT_OK);
    cr_assert_eq(kt_store_save_to_memory(kt_module_store(m), after, 1024, NULL, NULL), KT_OK);
    cr_assert_arr_eq(before, after, sizeof before);
    kt_module_free(m);
    kt_graph_free(g);
}
