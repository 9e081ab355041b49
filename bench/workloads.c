#include "workloads.h"

#include "convnet.h"
#include "layers.h"
#include "vision.h"

#include <string.h>

static kt_tensor *tiny(kt_tensor *x) {
    x = kt_tanh(dense("hidden1", x, 64));
    x = kt_tanh(dense("hidden2", x, 64));
    return dense("logits", x, WORKLOAD_CLASSES);
}

static kt_tensor *mlp(kt_tensor *x) {
    x = kt_relu(dense("hidden1", x, 512), NULL);
    x = kt_relu(dense("hidden2", x, 256), NULL);
    return dense("logits", x, WORKLOAD_CLASSES);
}

static kt_tensor *lstm_classifier(kt_tensor *x) {
    return dense("logits", lstm("lstm", x, 128).last_output, WORKLOAD_CLASSES);
}

static kt_tensor *audio_lstm(kt_tensor *x) {
    return dense("sample", lstm("lstm", x, 32).outputs, 1);
}

static kt_tensor *transformer(kt_tensor *x) {
    x = transformer_block("block1", x, 4, 512);
    x = transformer_block("block2", x, 4, 512);
    return dense("logits", kt_mean(x, KT_REDUCE(.axis = KT_AXES(1))), WORKLOAD_CLASSES);
}

/* KT_SHAPE is an expression, and a table needs an initialiser. */
#define SHAPE(...) \
    { KT_ARRAY_OF(const int64_t, __VA_ARGS__) }

static const workload workloads[] = {
    {"matmul-512", WORKLOAD_PRODUCT, NULL, SHAPE(512, 512), 268.4},
    {"train-tiny", WORKLOAD_TRAINING, tiny, SHAPE(32, 32), 1.171},
    {"train-mlp", WORKLOAD_TRAINING, mlp, SHAPE(128, 784), 308},
    {"train-convnet", WORKLOAD_TRAINING, convnet, SHAPE(128, 28, 28, 1), 1825},
    {"train-resnet8", WORKLOAD_TRAINING, NULL, SHAPE(32, 32, 32, 3), 2372, resnet8},
    {"train-lstm", WORKLOAD_TRAINING, lstm_classifier, SHAPE(32, 64, 32), 936},
    {"train-transformer", WORKLOAD_TRAINING, transformer, SHAPE(16, 64, 128), 2617},
    {"infer-tiny", WORKLOAD_INFERENCE, tiny, SHAPE(1, 32), 0.01357},
    {"infer-audio-lstm", WORKLOAD_INFERENCE, audio_lstm, SHAPE(1, 256, 1), 2.18},
    {"infer-dscnn", WORKLOAD_INFERENCE, dscnn, SHAPE(1, 49, 10, 1), 5.31},
    {"infer-mobilenetv2", WORKLOAD_INFERENCE, mobilenet_v2, SHAPE(1, 224, 224, 3), 602},
    {"infer-resnet50", WORKLOAD_INFERENCE, resnet50, SHAPE(1, 224, 224, 3), 7716},
};

const workload *workload_at(size_t index) {
    return index < sizeof workloads / sizeof *workloads ? &workloads[index] : NULL;
}

const workload *workload_named(const char *name) {
    for (size_t i = 0; workload_at(i); i++)
        if (strcmp(workloads[i].name, name) == 0) return &workloads[i];
    return NULL;
}

workload_step workload_build(const workload *w, kt_graph *g) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, w->shape);
    workload_step step;
    update_list updates = {0};
    if (w->kind == WORKLOAD_PRODUCT) {
        /* Both operands are inputs, so the time includes any packing. */
        kt_tensor *y = kt_placeholder(g, "y", KT_F32, w->shape);
        step = (workload_step){2, {x, y}, kt_dot(x, y)};
    } else if (w->kind == WORKLOAD_TRAINING) {
        kt_tensor *labels = kt_placeholder(g, "labels", KT_I32, KT_SHAPE(size_of(x, 0)));
        kt_tensor *logits = w->model ? w->model(x) : w->updating_model(x, &updates);
        kt_tensor *losses = kt_sparse_categorical_crossentropy(labels, logits, KT_FROM_LOGITS);
        step = (workload_step){2, {x, labels}, kt_mean(losses, NULL)};
        kt_list descent = kt_adam(step.output, NULL);
        for (size_t i = 0; i < descent.count; i++)
            add_update(&updates, descent.items[i]);
    } else {
        step = (workload_step){1, {x}, w->model(x)};
    }
    kt_function(g, "step", (kt_list){step.input_count, step.inputs}, KT_LIST(step.output),
                KT_FUNCTION(.updates = {updates.count, updates.items},
                            .training = w->kind == WORKLOAD_TRAINING));
    return step;
}
