/* kt_module_trim. */
#include <string.h>

#include "tests/support/expect.h"

static kt_graph *g;

/* `count` gives 1, 2, 3 and so on, and `draw` a random number. */
static void set_up(void) {
    g = kt_graph_new();
    kt_tensor *total = kt_variable(g, "total", KT_F32, (kt_ints){0}, &(float){1}, NULL);
    kt_function(g, "count", (kt_list){0}, KT_LIST(total),
                KT_FUNCTION(.updates = KT_LIST(kt_update_add(total, kt_scalar(g, KT_F32, 1)))));
    kt_function(g, "draw", (kt_list){0}, KT_LIST(kt_random_uniform(g, (kt_ints){0}, NULL)), NULL);
}

static void tear_down(void) {
    kt_graph_free(g);
}

TestSuite(trim, .init = set_up, .fini = tear_down);

static float call(kt_module *module, const char *function) {
    float result;
    cr_assert_eq(kt_call(module, function, NULL, NULL, KT_OUTPUTS(&result)), KT_OK, "%s",
                 kt_module_error(module));
    return result;
}

Test(trim, variables_outlast_it_and_the_graph) {
    kt_module *module = kt_jit(g, NULL);
    kt_store *store = kt_graph_store(g);
    kt_graph_free(g);
    g = NULL;
    cr_expect_eq(call(module, "count"), 1);
    cr_expect_eq(kt_module_trim(module), KT_OK);
    cr_expect_eq(kt_module_trim(module), KT_OK);
    cr_expect_null(kt_module_error(module));
    cr_expect_eq(kt_module_store(module), store);
    cr_expect_eq(call(module, "count"), 2);

    kt_module_trim(module);
    cr_assert_eq(kt_store_set(store, "total", &(float){7}, sizeof(float)), KT_OK);
    cr_expect_eq(call(module, "count"), 7);
    kt_module_trim(module);
    kt_module_free(module);
}

Test(trim, the_random_state_goes_on) {
    float second_draws[2];
    for (int trims = 0; trims < 2; trims++) {
        kt_module *module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.seed = 5)));
        float first = call(module, "draw");
        if (trims) kt_module_trim(module);
        second_draws[trims] = call(module, "draw");
        cr_expect_neq(second_draws[trims], first);
        kt_module_free(module);
    }
    cr_expect_eq(second_draws[0], second_draws[1]);
}

static void expect_refused(kt_module *module, const char *reason) {
    cr_assert(module, "%s", kt_graph_error(g));
    cr_assert_eq(kt_module_trim(module), KT_ERROR_ARGUMENT);
    cr_expect(strstr(kt_module_error(module), reason), "%s", kt_module_error(module));
    cr_expect_gt(call(module, "count"), 0);
    kt_module_free(module);
}

Test(trim, it_refuses_what_a_new_instance_would_lose) {
    static char room[1 << 16];
    const kt_open_options *in_room = KT_OPEN(.memory = room, .memory_bytes = sizeof room);
    expect_refused(kt_jit(g, KT_COMPILE(.open = in_room)), "the caller's memory");

    kt_module *module = kt_jit(g, NULL);
    cr_assert_eq(kt_module_publish(module, kt_graph_store(g)), KT_OK);
    expect_refused(module, "published variables");

    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(2));
    kt_function(g, "share", KT_LIST(x), KT_LIST(kt_allreduce(x, NULL)), NULL);
    expect_refused(kt_jit(g, NULL), "other ranks");
}

Test(trim, packed_weights_come_back) {
    enum { ROWS = 8, WIDTH = 64 };
    static float ones[WIDTH * WIDTH], weights[WIDTH * WIDTH], y[ROWS * WIDTH];
    for (int i = 0; i < WIDTH * WIDTH; i++) {
        ones[i] = 1;
        weights[i] = (float)(i % WIDTH);
    }
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(ROWS, WIDTH));
    kt_tensor *w = kt_variable(g, "w", KT_F32, KT_SHAPE(WIDTH, WIDTH), weights, NULL);
    kt_function(g, "product", KT_LIST(x), KT_LIST(kt_dot(x, w)), NULL);
    kt_module *module = kt_jit(g, KT_COMPILE(.function = "product"));
    for (int round = 0; round < 3; round++) {
        if (round == 2) kt_store_set(kt_graph_store(g), "w", ones, sizeof ones);
        cr_assert_eq(kt_call(module, "product", NULL, KT_INPUTS(ones), KT_OUTPUTS(y)), KT_OK);
        for (int i = 0; i < ROWS * WIDTH; i++)
            cr_assert_eq(y[i], (float)(WIDTH * (round == 2 ? 1 : i % WIDTH)));
        cr_assert_eq(kt_module_trim(module), KT_OK);
    }
    kt_module_free(module);
}
