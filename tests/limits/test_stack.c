/* The longest and the deepest graphs go down the whole road on a small stack. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/io/folder.h"

enum { STACK_BYTES = 512 << 10 };

TestSuite(stack, .init = enter_empty_folder, .fini = remove_folder);

typedef kt_tensor *formula(kt_tensor *x);

typedef struct {
    formula *build;
    float x[4], y[4], slope[4];
    kt_graph *built, *loaded;
} trip;

/* Builds and differentiates, saves and loads, compiles and calls. */
static void *travel(void *context) {
    trip *t = context;
    kt_graph *g = t->built;
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(2, 2)), *y = t->build(x);
    kt_list slopes = kt_gradients(kt_sum(y, NULL), KT_LIST(x));
    kt_function(g, "f", KT_LIST(x), KT_LIST(y, slopes.count ? slopes.items[0] : y), NULL);
    kt_graph_save(g, "long.ktg", NULL);
    kt_graph_load(t->loaded, "long.ktg");
    kt_module *module = kt_jit(t->loaded, NULL);
    kt_call(module, "f", NULL, KT_INPUTS(t->x), KT_OUTPUTS(t->y, t->slope));
    kt_module_free(module);
    return NULL;
}

static trip on_small_stack(formula *build) {
    trip t = {build, {1, 2, 3, 4}, .built = kt_graph_new(), .loaded = kt_graph_new()};
    pthread_attr_t small;
    pthread_t thread;
    cr_assert(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, STACK_BYTES));
    cr_assert(!pthread_create(&thread, &small, travel, &t) && !pthread_join(thread, NULL));
    pthread_attr_destroy(&small);
    cr_assert_null(kt_graph_error(t.built), "%s", kt_graph_error(t.built));
    cr_assert_null(kt_graph_error(t.loaded), "%s", kt_graph_error(t.loaded));
    kt_graph_free(t.built);
    kt_graph_free(t.loaded);
    return t;
}

static void expect_scaling(trip t, float factor) {
    for (int i = 0; i < 4; i++) {
        cr_expect_eq(t.y[i], factor * t.x[i], "%g", t.y[i]);
        cr_expect_eq(t.slope[i], factor, "%g", t.slope[i]);
    }
}

/* Even the shorter chain leaves a recursion only 26 bytes of stack for each op. */
static int chain_length(void) {
    return getenv("KERATIN_TEST_THOROUGH") ? 100000 : 20000;
}

static kt_tensor *long_sum(kt_tensor *x) {
    kt_tensor *y = x;
    for (int i = 0; i < chain_length(); i++)
        y = kt_add(y, x);
    return y;
}

Test(stack, a_long_chain) {
    expect_scaling(on_small_stack(long_sum), (float)chain_length() + 1);
}

/* Each round swaps the columns twice, and then transposes. */
static kt_tensor *many_kernels(kt_tensor *x) {
    kt_tensor *swap = test_constant(kt_tensor_graph(x), KT_F32, KT_SHAPE(2, 2), VALUES(0, 1, 1, 0));
    for (int i = 0; i < 1000; i++)
        x = kt_transpose(kt_prim_reverse(kt_dot(x, swap), KT_INTS(1)));
    return x;
}

Test(stack, a_chain_of_kernels_and_views) {
    expect_scaling(on_small_stack(many_kernels), 1);
}

typedef struct {
    kt_tensor *x, *condition;
    int depth;
} nesting;

static kt_tensor *unchanged(void *context) {
    return ((nesting *)context)->x;
}

static kt_tensor *one_more(void *context) {
    nesting n = *(nesting *)context;
    if (!n.depth--) return n.x;
    return kt_add(n.x, kt_switch(n.condition, one_more, unchanged, &n));
}

static kt_tensor *branches(kt_tensor *x, int depth) {
    return one_more(&(nesting){x, kt_sum(x, NULL), depth});
}

static kt_tensor *deepest_branches(kt_tensor *x) {
    return branches(x, 64);
}

Test(stack, the_deepest_nesting) {
    expect_scaling(on_small_stack(deepest_branches), 65);
    kt_graph *g = kt_graph_new();
    branches(kt_placeholder(g, "x", KT_F32, KT_SHAPE(2)), 65);
    expect_error(g, "the nesting of branches and loops is above the limit of 64");
    kt_graph_free(g);
}
