/* Runs on the desktop: writes a keyword spotter for a microcontroller. Its body is the DS-CNN of
 * MLPerf Tiny, in int8 and in flash. Its last layer is in f32 and in RAM, and learns on the device.
 *
 * The body keeps its random weights, which tell made-up words apart well enough. For real speech,
 * load trained ones with kt_store_load before quantizing. */
#include <keratin/keratin.h>

#include <stdio.h>
#include <stdlib.h>

#include "words.h"

enum { CHANNELS = 64, BLOCKS = 4, CALIBRATION_SOUNDS = 16 };

/* sound[1, FRAMES, BANDS, 1] -> features[1, CHANNELS] */
static void declare_listen(kt_graph *g) {
    kt_tensor *sound = kt_placeholder(g, "sound", KT_F32, KT_SHAPE(1, FRAMES, BANDS, 1));
    const kt_nn_conv_options *same = KT_NN_CONV(.padding = KT_SAME, .initializer = KT_HE_UNIFORM);
    kt_nn_conv_options halving = *same;
    halving.strides = KT_INTS(2, 2);
    kt_tensor *x = kt_relu(kt_nn_conv("stem", sound, CHANNELS, KT_INTS(10, 4), &halving), NULL);
    for (int block = 0; block < BLOCKS; block++) {
        x = kt_relu(kt_nn_depthwise_conv("depthwise", x, 1, KT_INTS(3), same), NULL);
        x = kt_relu(kt_nn_conv("pointwise", x, CHANNELS, KT_INTS(1), same), NULL);
    }
    kt_tensor *features = kt_mean(x, KT_REDUCE(.axis = KT_INTS(1, 2)));
    kt_function(g, "listen", KT_LIST(sound),
                KT_LIST(kt_layer_normalization(features, NULL, NULL, NULL)), NULL);
}

static void quantize(kt_graph *g) {
    static float sounds[CALIBRATION_SOUNDS][FRAMES * BANDS];
    uint32_t noise = 1;
    for (int i = 0; i < CALIBRATION_SOUNDS; i++)
        hear_word(i % WORDS, &noise, sounds[i]);
    kt_buffer samples = {KT_F32, 4, (int64_t[]){CALIBRATION_SOUNDS, FRAMES, BANDS, 1}, sounds};
    kt_quantize_graph(g, KT_WEIGHTS_INT8,
                      KT_QUANTIZE_GRAPH(.calibration = &samples, .calibration_count = 1));
}

/* Both functions take features, so a device can keep those of an example and learn it many times.
 */
static void declare_head(kt_graph *g) {
    kt_tensor *features = kt_placeholder(g, "features", KT_F32, KT_SHAPE(1, CHANNELS));
    kt_tensor *word = kt_placeholder(g, "word", KT_I32, KT_SHAPE(1));
    kt_tensor *logits = kt_nn_dense("head", features, WORDS, KT_NN_DENSE(.initializer = KT_ZEROS));
    kt_function(g, "classify", KT_LIST(features), KT_LIST(logits), NULL);

    kt_tensor *loss =
        kt_mean(kt_sparse_categorical_crossentropy(word, logits, KT_FROM_LOGITS), NULL);
    kt_list step = kt_adam(loss, KT_OPTIMIZER(.learning_rate = KT_SOME(0.02)));
    kt_function(g, "learn", KT_LIST(features, word), KT_LIST(loss), KT_FUNCTION(.updates = step));
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s PATH TARGET\nWrites PATH.o, PATH.h and the runtime.\n", argv[0]);
        return EXIT_FAILURE;
    }
    kt_graph *g = kt_graph_new();
    declare_listen(g);
    quantize(g);
    declare_head(g);
    const kt_object_report *report = NULL;
    kt_emit_object(g, argv[1],
                   KT_COMPILE(.object = KT_OBJECT(.target = argv[2], .report = &report)));
    if (report && report->flash_bytes)
        printf("flash %zu, RAM %zu, stack %zu\n", report->flash_bytes, report->instance_bytes,
               report->stack_bytes);
    if (!report) fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    return report ? EXIT_SUCCESS : EXIT_FAILURE;
}
