/* Writes the models of the targets' tests into the current folder. learner.c is learner.ktg's. */
#include <stdio.h>

#include "../deploy/models.h"

kt_op_library_entry keratin_register_ops;

/* train(rows, x, y, seen) -> the loss and the next `seen`, which adds up the targets. One that
 * is alone has neither ranks nor a console, as on a microcontroller. */
static kt_graph *learner_graph(bool is_alone) {
    kt_graph *g = kt_graph_new();
    keratin_register_ops(g);
    kt_dim rows = kt_dim_named(g, "rows", 16);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(rows, 2));
    kt_tensor *y = kt_placeholder(g, "y", KT_F32, KT_SHAPE(rows, 1));
    kt_tensor *seen = kt_placeholder(g, "seen", KT_F32, KT_SCALAR);
    kt_list swapped =
        kt_apply_op(g, "swap_columns", KT_LIST(x, kt_scalar(g, KT_I32, 3)), KT_INTS(-3));
    if (kt_graph_error(g)) return g;
    kt_tensor *guess = kt_dot(swapped.items[0], kt_zeros(g, "weights", KT_F32, KT_SHAPE(2, 1)));
    kt_tensor *loss = kt_mean(kt_square(kt_subtract(guess, y)), NULL);
    kt_tensor *total =
        kt_add(seen, is_alone ? kt_sum(y, NULL) : kt_allreduce(kt_sum(y, NULL), NULL));
    kt_function(g, "train", KT_LIST(x, y, seen), KT_LIST(loss, total),
                KT_FUNCTION(.updates = kt_adam(loss, NULL), .states = 1));
    kt_function(g, "predict", KT_LIST(x), KT_LIST(guess), NULL);
    kt_tensor *is_positive = kt_greater(x, kt_scalar_like(x, 0));
    kt_function(g, "positives", KT_LIST(x), KT_LIST(kt_boolean_mask(x, is_positive, NULL)), NULL);
    if (is_alone) return g;
    kt_function(g, "show", KT_LIST(x), KT_LIST(kt_print_tensor(x, KT_PRINT(.message = "x is"))),
                NULL);
    return g;
}

static bool save(kt_graph *g, const char *path) {
    bool is_saved = kt_graph_save(g, path, NULL) == KT_OK;
    if (!is_saved) fprintf(stderr, "%s: %s\n", path, kt_graph_error(g));
    kt_graph_free(g);
    return is_saved;
}

int main(void) {
    return !(save(varied_graph(), "varied.ktg") && save(dense_graph(), "dense.ktg") &&
             save(learner_graph(false), "learner.ktg") &&
             save(learner_graph(true), "lone_learner.ktg"));
}
