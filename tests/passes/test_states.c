/* States and variables that a scatter updates: in place, and unchanged after a failed call. */
#include <string.h>

#include "tests/support/expect.h"

enum { ROWS = 512, WIDTH = 24 };

static kt_graph *g;
static kt_module *module;
static float cache[ROWS][WIDTH], before[ROWS][WIDTH], row[WIDTH];

static void open_graph(void) {
    g = kt_graph_new();
    for (int i = 0; i < ROWS * WIDTH; i++)
        (&cache[0][0])[i] = (float)i;
    for (int i = 0; i < WIDTH; i++)
        row[i] = -1;
    memcpy(before, cache, sizeof cache);
}

static void close_graph(void) {
    kt_module_free(module);
    kt_graph_free(g);
}

TestSuite(states, .init = open_graph, .fini = close_graph);

/* Neither the workspace nor the kernels' traffic may be near the size of the cache. */
static void compile_small(void) {
    module = kt_jit(g, NULL);
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    double bytes = 0;
    kt_kernel_profile line;
    for (size_t i = 0; kt_module_profile(module, i, &line); i++)
        bytes += line.bytes * line.repeats;
    cr_expect_lt(bytes, sizeof cache / 8.0);
    cr_expect_lt(kt_module_memory(module), sizeof cache / 8);
}

static kt_tensor *input(const char *name, kt_dtype dtype, kt_ints shape) {
    return kt_placeholder(g, name, dtype, shape);
}

/* The state has another shape than the scatter sees. */
static void declare_writer(void) {
    kt_tensor *x = input("x", KT_F32, KT_SHAPE(WIDTH)), *at = input("at", KT_I32, KT_SCALAR);
    kt_tensor *state = input("cache", KT_F32, KT_SHAPE(2, ROWS / 2, WIDTH));
    kt_tensor *table = kt_reshape(state, KT_SHAPE(ROWS, WIDTH));
    kt_tensor *next = kt_reshape(kt_scatter_update(table, at, x, NULL), kt_tensor_shape(state));
    kt_function(g, "f", KT_LIST(x, at, state), KT_LIST(kt_gather(table, at), next),
                KT_FUNCTION(.states = 1));
    compile_small();
}

Test(states, one_buffer_costs_the_update_and_readers_see_the_old_value) {
    declare_writer();
    float old[WIDTH];
    cr_assert_eq(
        kt_call(module, "f", NULL, KT_INPUTS(row, &(int32_t){300}, cache), KT_OUTPUTS(old, cache)),
        KT_OK);
    cr_expect_arr_eq(old, before[300], sizeof old);
    memcpy(before[300], row, sizeof row);
    cr_expect_arr_eq(cache, before, sizeof cache);
}

Test(states, two_buffers_leave_the_input_alone_and_a_failure_both) {
    declare_writer();
    static float next[ROWS][WIDTH], zeros[ROWS][WIDTH];
    float old[WIDTH];
    cr_assert_eq(
        kt_call(module, "f", NULL, KT_INPUTS(row, &(int32_t){ROWS}, cache), KT_OUTPUTS(old, next)),
        KT_ERROR_CHECK);
    cr_expect_arr_eq(next, zeros, sizeof next);
    cr_assert_eq(
        kt_call(module, "f", NULL, KT_INPUTS(row, &(int32_t){7}, cache), KT_OUTPUTS(old, next)),
        KT_OK);
    cr_expect_arr_eq(cache, before, sizeof cache);
    memcpy(before[7], row, sizeof row);
    cr_expect_arr_eq(next, before, sizeof next);
}

Test(states, an_unchanged_one_costs_nothing) {
    kt_tensor *at = input("at", KT_I32, KT_SCALAR);
    kt_tensor *state = input("cache", KT_F32, KT_SHAPE(ROWS, WIDTH));
    kt_function(g, "f", KT_LIST(at, state), KT_LIST(kt_gather(state, at), state),
                KT_FUNCTION(.states = 1));
    compile_small();
    static float next[ROWS][WIDTH];
    cr_assert_eq(kt_call(module, "f", NULL, KT_INPUTS(&(int32_t){1}, cache), KT_OUTPUTS(row, next)),
                 KT_OK);
    cr_expect_arr_eq(next, before, sizeof next);
}

/* Adds x to three rows, and then fails if the first of them has turned negative. */
static kt_tensor *add_then_check(kt_tensor *table, kt_tensor *x, kt_tensor *rows,
                                 kt_tensor **next) {
    *next = kt_scatter_add(table, rows, x, NULL);
    kt_tensor *total = kt_sum(kt_gather(*next, rows), NULL);
    return kt_assert(total, kt_greater(total, kt_scalar_like(total, 0)), "it turned negative");
}

Test(states, a_failure_after_the_scatters_puts_the_rows_back) {
    kt_tensor *x = input("x", KT_F32, KT_SHAPE(WIDTH)), *rows = input("rows", KT_I32, KT_SHAPE(3));
    kt_tensor *state = input("cache", KT_F32, KT_SHAPE(ROWS, WIDTH)), *next_state, *next_variable;
    kt_tensor *variable = kt_variable(g, "v", KT_F32, KT_SHAPE(ROWS, WIDTH), cache, NULL);
    kt_tensor *first = add_then_check(state, x, rows, &next_state);
    kt_tensor *twice = kt_multiply(x, kt_minimum(first, kt_scalar_like(first, 2)));
    kt_tensor *second = add_then_check(variable, twice, rows, &next_variable);
    kt_function(g, "f", KT_LIST(x, rows, state), KT_LIST(second, next_state),
                KT_FUNCTION(.states = 1, .updates = KT_LIST(kt_update(variable, next_variable))));
    compile_small();

    /* Rows 1, 2 and 1 again hold 43.5 on average, and take x 5/3 times on average. */
    const float *stored = kt_array_buffer(kt_store_find(kt_graph_store(g), "v"))->data;
    const float steps[] = {-100, -20, -1}; /* fails the first check, the second, and neither */
    for (int attempt = 0; attempt < 3; attempt++) {
        float total;
        for (int i = 0; i < WIDTH; i++)
            row[i] = steps[attempt];
        kt_status status = kt_call(module, "f", NULL, KT_INPUTS(row, (int32_t[]){1, 2, 1}, cache),
                                   KT_OUTPUTS(&total, cache));
        cr_assert_eq(status, attempt < 2 ? KT_ERROR_CHECK : KT_OK);
        if (status == KT_OK) break;
        cr_expect_arr_eq(cache, before, sizeof cache);
        cr_expect_arr_eq(stored, before, sizeof cache);
    }
    cr_expect(cache[1][0] == WIDTH - 2 && cache[2][0] == 2 * WIDTH - 1 &&
              stored[WIDTH] == WIDTH - 4);
}
