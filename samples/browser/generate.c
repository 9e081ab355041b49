/* Usage: generate PATH. Writes PATH.wasm and PATH.mjs: a network that sorts points into two
 * classes. */
#include <keratin/keratin.h>
#include <stdio.h>

enum { MOST_POINTS = 4096, WIDTH = 32 };

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    kt_graph *g = kt_graph_new();
    kt_dim count = kt_dim_named(g, "count", MOST_POINTS);
    kt_tensor *points = kt_placeholder(g, "points", KT_F32, KT_SHAPE(count, 2));
    kt_tensor *labels = kt_placeholder(g, "labels", KT_I32, KT_SHAPE(count));

    kt_tensor *x = kt_tanh(kt_nn_dense("first", points, WIDTH, NULL));
    x = kt_tanh(kt_nn_dense("second", x, WIDTH, NULL));
    kt_tensor *logits = kt_nn_dense("logits", x, 2, NULL);
    kt_tensor *loss =
        kt_mean(kt_sparse_categorical_crossentropy(labels, logits, KT_FROM_LOGITS), NULL);

    kt_function(
        g, "train", KT_LIST(points, labels), KT_LIST(loss),
        KT_FUNCTION(.updates = kt_adam(loss, KT_OPTIMIZER(.learning_rate = KT_SOME(0.01)))));
    kt_function(g, "predict", KT_LIST(points), KT_LIST(kt_softmax(logits, NULL)), NULL);

    kt_status status = kt_emit_object(
        g, argv[1], KT_COMPILE(.object = KT_OBJECT(.target = "wasm32", .shared = 1)));
    if (status != KT_OK) fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    return status != KT_OK;
}
