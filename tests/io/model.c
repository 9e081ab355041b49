#include "model.h"

#include "tests/support/expect.h"

enum { STEPS = 3, BATCH = 2, WIDTH = 5 };

static void step(void *weights, kt_tensor *index, kt_list carries, kt_list elements,
                 kt_results *results) {
    (void)index;
    kt_tensor *next = kt_tanh(kt_add(kt_dot(carries.items[0], weights), elements.items[0]));
    kt_yield(results, KT_LIST(next));
}

kt_graph *new_classifier(void) {
    kt_graph *g = kt_graph_new();
    kt_set_random_seed(g, 7);
    kt_dim batch = kt_dim_named(g, "batch", 8);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(STEPS, batch, WIDTH));
    kt_tensor *y = kt_placeholder(g, "y", KT_I32, KT_SHAPE(batch));
    kt_push_name_scope(g, "cell");
    kt_tensor *w =
        kt_variable_from("w", test_random(g, KT_F32, KT_SHAPE(WIDTH, WIDTH), -1, 1, 1), NULL);
    kt_tensor *start = kt_full(g, KT_F32, KT_SHAPE(batch, WIDTH), 0);
    kt_tensor *last = kt_scan(g, step, w, KT_LIST(start), KT_LIST(x), NULL).items[0];
    kt_pop_name_scope(g);
    kt_tensor *mixing = test_random(g, KT_F32, KT_SHAPE(WIDTH, WIDTH), -1, 1, 2);
    kt_tensor *chances = kt_softmax(kt_dot(kt_dropout(last, 0.25, NULL), mixing), NULL);
    kt_tensor *steady = kt_softmax(kt_dot(last, mixing), NULL);
    kt_tensor *loss = kt_mean(kt_sparse_categorical_crossentropy(y, chances, NULL), NULL);
    kt_function(g, "predict", KT_LIST(x), KT_LIST(kt_in_train_phase(chances, steady, NULL)), NULL);
    kt_function(g, "train", KT_LIST(x, y), KT_LIST(loss),
                KT_FUNCTION(.updates = kt_adam(loss, NULL), .training = true));
    cr_assert_null(kt_graph_error(g), "%s", kt_graph_error(g));
    return g;
}

float train_classifier(kt_graph *g, int first, int end) {
    kt_module *module = kt_jit(g, KT_COMPILE(.function = "train", KT_PINS({"batch", BATCH})));
    cr_assert(module, "%s", kt_graph_error(g));
    float x[STEPS * BATCH * WIDTH], loss = 0;
    for (int batch = first; batch < end; batch++) {
        uint64_t state = (uint64_t)batch;
        for (size_t i = 0; i < sizeof x / sizeof *x; i++)
            x[i] = (float)test_next_uniform(&state, -1, 1);
        const int32_t y[BATCH] = {batch % WIDTH, 1};
        cr_assert_eq(kt_call(module, "train", NULL, KT_INPUTS(x, y), KT_OUTPUTS(&loss)), KT_OK);
    }
    kt_module_free(module);
    return loss;
}
