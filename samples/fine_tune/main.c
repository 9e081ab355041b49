/* Fine-tunes a ResNet-18, trained on ImageNet, on a part of Fashion-MNIST. export.py writes the
 * model. Its first ten classes become the ten kinds of clothing, and every weight learns. */
#include <keratin/keratin.h>
#include <stdio.h>
#include <stdlib.h>

#include "dataset.h"

enum { BATCH = 32, TRAINING_BATCHES = 192, TEST_BATCHES = 64, ZOOM = 2 };

/* The model takes larger images, with three channels that come first. */
static kt_tensor *as_model_input(kt_tensor *pixels) {
    kt_tensor *x = kt_cast(pixels, KT_F32);
    x = kt_subtract(kt_divide(x, kt_scalar_like(x, 64)), kt_scalar_like(x, 2));
    x = kt_resize_images(x, ZOOM, ZOOM, KT_CHANNELS_FIRST, KT_RESIZE(.interpolation = KT_BILINEAR));
    return kt_tile(x, KT_INTS(1, 3, 1, 1));
}

static void build(kt_graph *g, const char *path) {
    kt_tensor *pixels =
        kt_placeholder(g, "pixels", KT_U8, KT_SHAPE(BATCH, 1, IMAGE_SIDE, IMAGE_SIDE));
    kt_tensor *labels = kt_placeholder(g, "labels", KT_U8, KT_SHAPE(BATCH));
    kt_tensor *rate = kt_placeholder(g, "learning_rate", KT_F32, KT_SCALAR);
    const kt_onnx_model *model = kt_onnx_import(
        g, path, KT_ONNX(KT_ONNX_INPUTS({"images", as_model_input(pixels)}), .no_predict = true));
    if (!model) return;

    kt_tensor *logits =
        kt_slice(model->outputs.items[0], KT_INTS(0, 0), KT_SHAPE(BATCH, CLASS_COUNT));
    kt_tensor *loss =
        kt_mean(kt_sparse_categorical_crossentropy(labels, logits, KT_FROM_LOGITS), NULL);
    kt_list step = kt_adam(loss, KT_OPTIMIZER(.learning_rate_tensor = rate));
    kt_function(g, "train", KT_LIST(pixels, labels, rate), KT_LIST(loss),
                KT_FUNCTION(.updates = step, .training = true));
    kt_function(g, "classify", KT_LIST(pixels), KT_LIST(kt_argmax(logits, NULL)), NULL);
}

static bool test(kt_module *module, const dataset *set, const char *when) {
    int right = 0, count = 0;
    for (; count < TEST_BATCHES * BATCH && count + BATCH <= set->count; count += BATCH) {
        int64_t classes[BATCH];
        if (kt_call(module, "classify", NULL, KT_INPUTS(set->images + count * IMAGE_PIXELS),
                    KT_OUTPUTS(classes)) != KT_OK)
            return false;
        for (int i = 0; i < BATCH; i++)
            right += classes[i] == set->labels[count + i];
    }
    printf("accuracy %s: %.4f\n", when, count ? (double)right / count : 0);
    return true;
}

/* The rate rises over the first eighth of the steps, and then falls to zero. */
static float rate_at(int step) {
    float done = (float)(step + 1) / TRAINING_BATCHES;
    return 2e-4F * (done < 0.125F ? done / 0.125F : (1 - done) / 0.875F);
}

static bool train(kt_module *module, const dataset *set) {
    enum { STEPS_A_LINE = 32 };
    double sum = 0;
    for (int step = 0; step < TRAINING_BATCHES && (step + 1) * BATCH <= set->count; step++) {
        int first = step * BATCH;
        float rate = rate_at(step), loss = 0;
        if (kt_call(module, "train", NULL,
                    KT_INPUTS(set->images + first * IMAGE_PIXELS, set->labels + first, &rate),
                    KT_OUTPUTS(&loss)) != KT_OK)
            return false;
        sum += loss;
        if ((step + 1) % STEPS_A_LINE) continue;
        printf("%5d images  loss %.4f\n", first + BATCH, sum / STEPS_A_LINE);
        fflush(stdout);
        sum = 0;
    }
    return true;
}

static bool fine_tune(const char *path, const dataset *training, const dataset *unseen) {
    kt_graph *g = kt_graph_new();
    build(g, path);
    kt_module *module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.flush_denormals = true)));
    bool ok = module && test(module, unseen, "before") && train(module, training) &&
              test(module, unseen, "after");
    if (!ok) fprintf(stderr, "%s\n", module ? kt_module_error(module) : kt_graph_error(g));
    kt_module_free(module);
    kt_graph_free(g);
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr,
                "usage: %s MODEL.onnx FOLDER\n"
                "export.py writes the model. FOLDER has Fashion-MNIST's four .gz files.\n",
                argv[0]);
        return EXIT_FAILURE;
    }
    dataset training = {0}, unseen = {0};
    bool ok = dataset_load(&training, argv[2], "train") && dataset_load(&unseen, argv[2], "t10k") &&
              fine_tune(argv[1], &training, &unseen);
    dataset_free(&training);
    dataset_free(&unseen);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
