/* Runs during the build: writes an LSTM that imitates an amplifier, sample by sample. */
#include <keratin/keratin.h>

#include <stdio.h>
#include <stdlib.h>

enum { UNITS = 16, MAX_FRAMES = 256 };

static void declare_functions(kt_graph *g) {
    kt_dim frames = kt_dim_named(g, "frames", MAX_FRAMES);
    kt_tensor *dry = kt_placeholder(g, "dry", KT_F32, KT_SHAPE(frames));
    kt_tensor *wanted = kt_placeholder(g, "wanted", KT_F32, KT_SHAPE(frames));
    kt_list states = KT_LIST(kt_placeholder(g, "hidden", KT_F32, KT_SHAPE(1, UNITS)),
                             kt_placeholder(g, "memory", KT_F32, KT_SHAPE(1, UNITS)));

    kt_tensor *x = kt_reshape(dry, KT_SHAPE(1, frames, 1));
    kt_rnn_result run = kt_nn_lstm("lstm", x, UNITS, KT_NN_RNN(.states = states));
    kt_tensor *wet = kt_flatten(kt_nn_dense("mix", run.outputs, 1, NULL));
    kt_tensor *loss = kt_mean_squared_error(wanted, wet);
    kt_list step = kt_adam(loss, KT_OPTIMIZER(.learning_rate = KT_SOME(0.01)));

    kt_function(g, "process", kt_list_join(KT_LIST(dry), states),
                kt_list_join(KT_LIST(wet), run.states), KT_FUNCTION(.states = 2));
    kt_function(g, "train", kt_list_join(KT_LIST(dry, wanted), states),
                kt_list_join(KT_LIST(loss), run.states), KT_FUNCTION(.updates = step, .states = 2));
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PATH\nWrites PATH.o and PATH.h.\n", argv[0]);
        return EXIT_FAILURE;
    }
    kt_graph *g = kt_graph_new();
    declare_functions(g);
    bool ok = kt_emit_object(g, argv[1], NULL) == KT_OK;
    if (!ok) fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
