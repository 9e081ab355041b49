#include "classifier.h"

#include "training.h"

#include <stdio.h>
#include <stdlib.h>

/* The mean of every rank's losses. */
static kt_tensor *overall_loss(kt_tensor *losses, kt_dim count) {
    kt_tensor *own_count = kt_dim_tensor(kt_tensor_graph(losses), KT_F32, count);
    kt_list totals = kt_allreduce_list(KT_LIST(kt_sum(losses, NULL), own_count), NULL);
    return kt_divide(totals.items[0], totals.items[1]);
}

static kt_graph *build_graph(image_model *model, bool distributed) {
    kt_graph *g = kt_graph_new();
    kt_dim count = kt_dim_named(g, "batch", MAX_BATCH);
    kt_tensor *images =
        kt_placeholder(g, "images", KT_U8, KT_SHAPE(count, IMAGE_SIDE, IMAGE_SIDE, 1));
    kt_tensor *labels = kt_placeholder(g, "labels", KT_I32, KT_SHAPE(count));
    kt_tensor *rate = kt_placeholder(g, "learning_rate", KT_F32, KT_SCALAR);

    kt_tensor *scale = kt_scalar(g, KT_F32, 1.0 / 255);
    kt_tensor *logits = model(kt_multiply(kt_cast(images, KT_F32), scale));
    kt_tensor *losses = kt_sparse_categorical_crossentropy(labels, logits, KT_FROM_LOGITS);
    kt_tensor *loss = kt_mean(losses, NULL);
    kt_list step =
        kt_adam(loss, KT_OPTIMIZER(.learning_rate_tensor = rate, .distributed = distributed));
    if (distributed) loss = overall_loss(losses, count);
    kt_tensor *classes = kt_argmax(logits, NULL);

    kt_function(g, "train", KT_LIST(images, labels, rate), KT_LIST(loss),
                KT_FUNCTION(.updates = step, .training = true));
    kt_function(g, "predict", KT_LIST(images), KT_LIST(classes), NULL);
    return g;
}

kt_graph *classifier_graph(image_model *model) {
    return build_graph(model, false);
}

static const char *train(void *module, const batch *input, float learning_rate, float *loss) {
    kt_call(module, "train", KT_SIZES(input->count),
            KT_INPUTS(input->images, input->labels, &learning_rate), KT_OUTPUTS(loss));
    return kt_module_error(module);
}

static const char *predict(void *module, const batch *input, int64_t *classes) {
    kt_call(module, "predict", KT_SIZES(input->count), KT_INPUTS(input->images),
            KT_OUTPUTS(classes));
    return kt_module_error(module);
}

int train_on_ranks(const kt_communicator *ranks, image_model *model, int argc, char **argv) {
    training_plan plan;
    if (!read_plan(&plan, argc, argv)) return EXIT_FAILURE;
    plan.ranks = ranks;

    kt_graph *g = build_graph(model, ranks != NULL);
    kt_set_communicator(g, ranks);
    /* The moments of a dead unit decay into denormals, which some CPUs are slow with. */
    kt_module *module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.flush_denormals = true)));
    if (!module) fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);

    bool ok = module &&
              train_and_test((classifier){module, train, predict, kt_module_store(module)}, plan);
    kt_module_free(module);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int train_by_jit(image_model *model, int argc, char **argv) {
    return train_on_ranks(NULL, model, argc, argv);
}
