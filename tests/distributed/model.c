#include "model.h"

kt_graph *model_graph(model_options options) {
    kt_graph *g = kt_graph_new();
    kt_set_random_seed(g, options.seed);
    kt_dim rows = kt_dim_named(g, "rows", MOST_ROWS);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(rows, FEATURES));
    kt_tensor *labels = kt_placeholder(g, "labels", KT_I32, KT_SHAPE(rows));
    kt_tensor *hidden = kt_nn_dense("hidden", x, HIDDEN_UNITS + options.extra_units, NULL);
    hidden = options.uses_sigmoid ? kt_sigmoid(hidden) : kt_tanh(hidden);
    kt_tensor *logits = kt_nn_dense("logits", hidden, CLASSES, NULL);
    kt_tensor *loss =
        kt_mean(kt_sparse_categorical_crossentropy(labels, logits, KT_FROM_LOGITS), NULL);
    /* Unlike Adam, SGD shows a gradient that is wrong by a factor. */
    kt_list step = kt_sgd(loss, KT_OPTIMIZER(.learning_rate = KT_SOME(0.1), .momentum = 0.9,
                                             .clipnorm = 0.3, .distributed = options.distributed));
    kt_function(g, "train", KT_LIST(x, labels), KT_LIST(loss),
                KT_FUNCTION(.updates = step, .training = true));
    return g;
}
