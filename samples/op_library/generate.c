/* Loads the library, and compiles two functions that use its ops into an object file. */
#include <stdio.h>

#include "keratin/keratin.h"

/* From images and points to the samples there, and the gradients of their sum of squares. */
static void declare_sample(kt_graph *g) {
    kt_dim count = kt_dim_named(g, "points", 64);
    kt_list inputs = KT_LIST(kt_placeholder(g, "images", KT_F32, KT_SHAPE(1, 2, 3, 1)),
                             kt_placeholder(g, "places", KT_F32, KT_SHAPE(1, count, 2)));
    kt_list samples = kt_apply_op(g, "resample", inputs, KT_EMPTY);
    if (!samples.count) return;
    kt_list gradients = kt_gradients(kt_square(samples.items[0]), inputs);
    if (!gradients.count) return;
    kt_function(g, "sample", inputs,
                KT_LIST(samples.items[0], gradients.items[0], gradients.items[1]), NULL);
}

/* From boxes and scores to at most three of them, and their number. */
static void declare_pick(kt_graph *g) {
    kt_dim count = kt_dim_named(g, "candidates", 64);
    kt_tensor *boxes = kt_placeholder(g, "boxes", KT_F32, KT_SHAPE(count, 4));
    kt_tensor *scores = kt_placeholder(g, "scores", KT_F32, KT_SHAPE(count));
    kt_list picks = kt_apply_op(g, "non_max_suppression",
                                KT_LIST(boxes, scores, kt_scalar(g, KT_F32, 0.5)), KT_INTS(3));
    kt_function(g, "pick", KT_LIST(boxes, scores), picks, NULL);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s LIBRARY OUTPUT\n", argv[0]);
        return 2;
    }
    kt_graph *g = kt_graph_new();
    kt_load_op_library(g, argv[1]);
    declare_sample(g);
    declare_pick(g);
    bool failed = kt_emit_object(g, argv[2], NULL) != KT_OK;
    if (failed) fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    return failed;
}
