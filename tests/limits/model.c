#include "model.h"

static void step(void *weights, kt_tensor *index, kt_list carries, kt_list elements,
                 kt_results *results) {
    (void)index;
    kt_yield(results,
             KT_LIST(kt_tanh(kt_add(kt_dot(carries.items[0], weights), elements.items[0]))));
}

kt_graph *add_model(kt_graph *g) {
    kt_dim batch = kt_dim_named(g, "batch", BATCH);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(STEPS, batch, WIDTH));
    kt_tensor *y = kt_placeholder(g, "y", KT_I32, KT_SHAPE(batch));
    kt_push_name_scope(g, "cell");
    kt_tensor *w = kt_random_uniform_variable(g, "w", KT_SHAPE(WIDTH, WIDTH), -1, 1, NULL);
    kt_tensor *start = kt_full(g, KT_F32, KT_SHAPE(batch, WIDTH), 0);
    kt_list last = kt_scan(g, step, w, KT_LIST(start), KT_LIST(x), NULL);
    kt_pop_name_scope(g);
    kt_tensor *logits = kt_dropout(last.count ? last.items[0] : start, 0.25, NULL);
    kt_tensor *loss = kt_mean(kt_sparse_categorical_crossentropy(y, logits, KT_FROM_LOGITS), NULL);
    kt_function(g, "train", KT_LIST(x, y), KT_LIST(loss),
                KT_FUNCTION(.updates = kt_adam(loss, NULL), .training = true));
    return g;
}
