/* A weight is in memory once, and the store's calls do not show that it is packed. */
#define _DEFAULT_SOURCE /* for mincore */
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/for_compiler.h"
#include "stores.h"

TestSuite(weights, .init = enter_empty_folder, .fini = remove_folder);

/* The last panel of columns is not full. */
enum { TERMS = 300, COLUMNS = 203, MOST_ROWS = 7 };
static float w[TERMS][COLUMNS], x[MOST_ROWS][TERMS];

static void fill(int seed) {
    for (int i = 0; i < TERMS * COLUMNS; i++)
        (&w[0][0])[i] = (float)((i * 7 + seed) % 13 - 6);
    for (int i = 0; i < MOST_ROWS * TERMS; i++)
        (&x[0][0])[i] = (float)(i % 5 - 2);
}

/* Every function counts its calls in a variable, and reads `w` in a way of its own. */
static kt_graph *model(void) {
    fill(0);
    kt_graph *g = kt_graph_new();
    kt_tensor *weight = kt_variable(g, "w", KT_F32, KT_SHAPE(TERMS, COLUMNS), w, NULL);
    kt_tensor *calls = kt_zeros(g, "calls", KT_F32, KT_SCALAR);
    const kt_function_options *counting =
        KT_FUNCTION(.updates = KT_LIST(kt_update_add(calls, kt_scalar_like(calls, 1))));
    kt_tensor *one = kt_placeholder(g, "one", KT_F32, KT_SHAPE(1, TERMS));
    kt_function(g, "one", KT_LIST(one), KT_LIST(kt_dot(one, weight)), counting);
    kt_tensor *many = kt_placeholder(g, "many", KT_F32, KT_SHAPE(MOST_ROWS, TERMS));
    kt_function(g, "many", KT_LIST(many), KT_LIST(kt_dot(many, weight)), counting);
    kt_tensor *back = kt_placeholder(g, "back", KT_F32, KT_SHAPE(1, COLUMNS));
    kt_function(g, "back", KT_LIST(back), KT_LIST(kt_dot(back, kt_transpose(weight))), counting);
    kt_tensor *row = kt_placeholder(g, "row", KT_I32, KT_SCALAR);
    kt_function(g, "row", KT_LIST(row), KT_LIST(kt_gather(weight, row)), counting);
    return g;
}

static void expect_products_of_w(kt_module *module) {
    static float y[MOST_ROWS][COLUMNS], first[COLUMNS], back[TERMS], row[COLUMNS];
    cr_assert_eq(kt_call(module, "one", NULL, KT_INPUTS(x), KT_OUTPUTS(first)), KT_OK);
    cr_assert_eq(kt_call(module, "many", NULL, KT_INPUTS(x), KT_OUTPUTS(y)), KT_OK);
    cr_assert_eq(kt_call(module, "back", NULL, KT_INPUTS(x), KT_OUTPUTS(back)), KT_OK);
    cr_assert_eq(kt_call(module, "row", NULL, KT_INPUTS(&(int32_t){17}), KT_OUTPUTS(row)), KT_OK);
    cr_expect_arr_eq(row, w[17], sizeof row);
    cr_expect_arr_eq(first, y[0], sizeof first);
    for (int k = 0; k < TERMS; k++) {
        for (int n = 0; n < COLUMNS; n++) {
            back[k] -= x[0][n] * w[k][n];
            for (int i = 0; i < MOST_ROWS; i++)
                y[i][n] -= x[i][k] * w[k][n];
        }
        cr_assert_eq(back[k], 0);
    }
    for (int i = 0; i < MOST_ROWS * COLUMNS; i++)
        cr_assert_eq((&y[0][0])[i], 0);
}

/* Whether a page in the middle of the row-major data is in memory. */
static bool is_resident(const kt_store *store) {
    char *middle = (char *)kt_rt_array_type(kt_store_find(store, "w"))->data + sizeof w / 2;
    unsigned char state = 0;
    cr_assert_eq(mincore(middle - (uintptr_t)middle % sysconf(_SC_PAGESIZE), 1, &state), 0);
    return state & 1;
}

Test(weights, the_packed_form_is_the_only_one_through_sets_saves_and_loads) {
    kt_graph *g = model();
    kt_store *store = kt_graph_store(g);
    kt_module *module = kt_jit(g, NULL), *second = kt_jit(g, KT_COMPILE(.function = "many"));
    cr_expect_lt(kt_module_memory(module), sizeof w / 4);
    expect_products_of_w(module);
    cr_expect_not(is_resident(store));
    cr_assert_eq(kt_store_save(store, "first", NULL), KT_OK);
    cr_expect_not(is_resident(store));

    fill(1);
    cr_assert_eq(kt_store_set(store, "w", w, sizeof w), KT_OK);
    cr_expect_not(is_resident(store));
    expect_products_of_w(module);

    fill(0);
    for (int map = 1; map >= 0; map--) {
        cr_assert_eq(kt_store_load(store, "first", KT_LOAD(.map = map), NULL), KT_OK);
        expect_products_of_w(module);
    }
    kt_module_free(second);
    kt_module_free(module);
    cr_expect_arr_eq(floats_of(store, "w"), w, sizeof w, "the store outlives the code");
    kt_graph_free(g);
}

Test(weights, data_that_was_asked_for_stays_valid_and_current) {
    kt_graph *g = model();
    kt_store *store = kt_graph_store(g);
    kt_module *module = kt_jit(g, NULL);
    expect_products_of_w(module);
    const float *seen = floats_of(store, "w");
    cr_expect_arr_eq(seen, w, sizeof w);
    fill(2);
    kt_store_set(store, "w", w, sizeof w);
    expect_products_of_w(module);
    cr_expect_arr_eq(seen, w, sizeof w);
    kt_module_free(module);
    kt_graph_free(g);
}

Test(weights, another_module_may_train_them) {
    kt_graph *g = model(), *other = kt_graph_new_with_store(kt_graph_store(g));
    kt_module *module = kt_jit(g, NULL);
    expect_products_of_w(module);
    kt_tensor *weight = kt_zeros(other, "w", KT_F32, KT_SHAPE(TERMS, COLUMNS));
    kt_function(other, "negate", KT_NO_TENSORS, KT_NO_TENSORS,
                KT_FUNCTION(.updates = KT_LIST(kt_update(
                                weight, kt_subtract(kt_scalar_like(weight, 0), weight)))));
    kt_module *trainer = kt_jit(other, NULL);
    cr_assert_eq(kt_call(trainer, "negate", NULL, NULL, NULL), KT_OK);
    for (int i = 0; i < TERMS * COLUMNS; i++)
        (&w[0][0])[i] = 0 - (&w[0][0])[i];
    expect_products_of_w(module);
    kt_module_free(trainer);
    kt_module_free(module);
    kt_graph_free(other);
    kt_graph_free(g);
}

/* With another store, the JIT brings the initial values with its code, as an object does. */
Test(weights, initial_values_are_read_in_place_until_their_code_goes) {
    kt_graph *g = model();
    kt_store *store = kt_store_new();
    kt_module *module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.store = store)));
    kt_module *second = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.store = store)));
    expect_products_of_w(module);
    cr_expect_not(is_resident(store));
    kt_module_free(module);
    expect_products_of_w(second);
    kt_module_free(second);
    cr_expect_arr_eq(floats_of(store, "w"), w, sizeof w);
    kt_store_release(store);
    kt_graph_free(g);
}

Test(weights, frozen_and_published_ones_give_the_same) {
    kt_graph *g = model();
    kt_module *frozen = kt_jit(g, KT_COMPILE(.freeze = 1));
    cr_expect_lt(kt_module_memory(frozen), sizeof w / 4);
    expect_products_of_w(frozen);

    kt_store *own = kt_store_new();
    kt_module *module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.store = own)));
    for (int seed = 1; seed < 5; seed++) {
        fill(seed);
        kt_store_set(kt_graph_store(g), "w", w, sizeof w);
        cr_assert_eq(kt_module_publish(module, kt_graph_store(g)), KT_OK);
        expect_products_of_w(module);
    }
    kt_module_free(module);
    kt_module_free(frozen);
    kt_store_release(own);
    kt_graph_free(g);
}
