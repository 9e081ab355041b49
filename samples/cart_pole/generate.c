/* Runs during the build: writes a policy that pushes a cart, and a step of REINFORCE for it. */
#include <keratin/keratin.h>

#include <stdio.h>
#include <stdlib.h>

enum { SENSES = 4, ACTIONS = 2, MAX_STEPS = 500 };

/* Both functions call this, and the shared scope gives them the same weights. */
static kt_tensor *policy(kt_graph *g, kt_tensor *states) {
    kt_push_shared_scope(g, "policy");
    kt_tensor *hidden = kt_tanh(kt_nn_dense("hidden", states, 32, NULL));
    kt_tensor *logits = kt_nn_dense("logits", hidden, ACTIONS, NULL);
    kt_pop_name_scope(g);
    return logits;
}

static void declare_act(kt_graph *g) {
    kt_tensor *state = kt_placeholder(g, "state", KT_F32, KT_SHAPE(1, SENSES));
    kt_tensor *action = kt_random_categorical(policy(g, state), 1, NULL);
    kt_function(g, "act", KT_LIST(state), KT_LIST(action), NULL);
}

/* Makes an action likelier by how much better than the episode's average its return was. */
static void declare_learn(kt_graph *g) {
    kt_dim steps = kt_dim_named(g, "steps", MAX_STEPS);
    kt_tensor *states = kt_placeholder(g, "states", KT_F32, KT_SHAPE(steps, SENSES));
    kt_tensor *actions = kt_placeholder(g, "actions", KT_I32, KT_SHAPE(steps));
    kt_tensor *returns = kt_placeholder(g, "returns", KT_F32, KT_SHAPE(steps));

    kt_tensor *advantages = kt_layer_normalization(returns, NULL, NULL, NULL);
    kt_tensor *logits = policy(g, states);
    kt_tensor *surprises = kt_sparse_categorical_crossentropy(actions, logits, KT_FROM_LOGITS);
    kt_tensor *loss = kt_mean(kt_multiply(advantages, surprises), NULL);
    kt_list step = kt_adam(loss, KT_OPTIMIZER(.learning_rate = KT_SOME(0.005)));
    kt_function(g, "learn", KT_LIST(states, actions, returns), KT_NO_TENSORS,
                KT_FUNCTION(.updates = step));
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PATH\nWrites PATH.o and PATH.h.\n", argv[0]);
        return EXIT_FAILURE;
    }
    kt_graph *g = kt_graph_new();
    declare_act(g);
    declare_learn(g);
    bool ok = kt_emit_object(g, argv[1], NULL) == KT_OK;
    if (!ok) fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
