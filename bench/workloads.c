#include "workloads.h"

#include "convnet.h"
#include "probes.h"
#include "transformer.h"
#include "vision.h"

#include <string.h>

enum { LOOKUP_BATCH = 256 };

static kt_tensor *tiny(kt_tensor *x) {
    x = kt_tanh(kt_nn_dense("hidden1", x, 64, NULL));
    x = kt_tanh(kt_nn_dense("hidden2", x, 64, NULL));
    return kt_nn_dense("logits", x, WORKLOAD_CLASSES, NULL);
}

static kt_tensor *mlp(kt_tensor *x) {
    x = kt_relu(kt_nn_dense("hidden1", x, 512, NULL), NULL);
    x = kt_relu(kt_nn_dense("hidden2", x, 256, NULL), NULL);
    return kt_nn_dense("logits", x, WORKLOAD_CLASSES, NULL);
}

static kt_tensor *lstm_classifier(kt_tensor *x) {
    return kt_nn_dense("logits", kt_nn_lstm("lstm", x, 128, NULL).last_output, WORKLOAD_CLASSES,
                       NULL);
}

static kt_tensor *audio_lstm(kt_tensor *x) {
    return kt_nn_dense("sample", kt_nn_lstm("lstm", x, 32, NULL).outputs, 1, NULL);
}

static kt_tensor *transformer(kt_tensor *x) {
    x = transformer_block("block1", x, 4, 512);
    x = transformer_block("block2", x, 4, 512);
    return kt_nn_dense("logits", kt_mean(x, KT_REDUCE(.axis = KT_AXES(1))), WORKLOAD_CLASSES, NULL);
}

static const workload workloads[] = {
    {"matmul-512", WORKLOAD_PRODUCT, NULL, SHAPE(512, 512), 268.4},
    {"train-tiny", WORKLOAD_TRAINING, tiny, SHAPE(32, 32), 1.171},
    {"train-mlp", WORKLOAD_TRAINING, mlp, SHAPE(128, 784), 308},
    {"train-convnet", WORKLOAD_TRAINING, convnet, SHAPE(128, 28, 28, 1), 1825},
    {"train-resnet8", WORKLOAD_TRAINING, resnet8, SHAPE(32, 32, 32, 3), 2372},
    {"train-lstm", WORKLOAD_TRAINING, lstm_classifier, SHAPE(32, 64, 32), 936},
    {"train-transformer", WORKLOAD_TRAINING, transformer, SHAPE(16, 64, 128), 2617},
    {"infer-tiny", WORKLOAD_INFERENCE, tiny, SHAPE(1, 32), 0.01357},
    {"infer-audio-lstm", WORKLOAD_INFERENCE, audio_lstm, SHAPE(1, 256, 1), 2.18},
    {"infer-dscnn", WORKLOAD_INFERENCE, dscnn, SHAPE(1, 49, 10, 1), 5.31},
    {"infer-mobilenetv2", WORKLOAD_INFERENCE, mobilenet_v2, SHAPE(1, 224, 224, 3), 602},
    {"infer-resnet50", WORKLOAD_INFERENCE, resnet50, SHAPE(1, 224, 224, 3), 7716},
};

static const workload full_size[] = {
    {"train-mobilenetv2", WORKLOAD_TRAINING, training_mobilenet_v2, SHAPE(16, 128, 128, 3), 9405},
    {"train-resnet50", WORKLOAD_TRAINING, training_resnet50, SHAPE(8, 128, 128, 3), 59920},
    {"train-frozen", WORKLOAD_TRAINING, frozen_resnet50, SHAPE(4, 128, 128, 3), 10073},
    {"train-long", WORKLOAD_TRAINING, transformer, SHAPE(2, 1024, 128), 11274},
};

const workload *full_size_at(size_t index) {
    return index < sizeof full_size / sizeof *full_size ? &full_size[index] : NULL;
}

const workload *workload_at(size_t index) {
    return index < sizeof workloads / sizeof *workloads ? &workloads[index] : NULL;
}

static const workload *find_among(const workload *(*at)(size_t), const char *name) {
    for (size_t i = 0; at(i); i++)
        if (strcmp(at(i)->name, name) == 0) return at(i);
    return NULL;
}

const workload *workload_named(const char *name) {
    const workload *w = find_among(workload_at, name);
    if (!w) w = find_among(full_size_at, name);
    return w ? w : find_among(sweep_at, name);
}

double workload_megaflops(const workload *w) {
    return w->megaflops;
}

static workload_step build_lookup(const workload *w, kt_graph *g, kt_list *updates) {
    kt_tensor *rows = kt_placeholder(g, "rows", KT_I32, KT_SHAPE(LOOKUP_BATCH));
    kt_tensor *table = kt_ones(g, "table", KT_F32, w->shape);
    kt_tensor *loss = kt_mean(kt_square(kt_gather(table, rows)), NULL);
    *updates = kt_sgd(loss, NULL);
    return (workload_step){1, {rows}, loss, kt_axis_size(table, 0)};
}

static workload_step build_step(const workload *w, kt_graph *g, kt_list *updates) {
    if (w->kind == WORKLOAD_LOOKUP) return build_lookup(w, g, updates);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, w->shape);
    if (w->kind == WORKLOAD_INFERENCE) return (workload_step){1, {x}, w->model(x)};
    if (w->kind == WORKLOAD_PRODUCT) {
        /* Both operands are inputs, so the time includes any packing. */
        kt_tensor *y = kt_placeholder(g, "y", KT_F32, w->shape);
        return (workload_step){2, {x, y}, kt_dot(x, y)};
    }
    kt_tensor *labels = kt_placeholder(g, "labels", KT_I32, KT_SHAPE(kt_axis_size(x, 0)));
    kt_tensor *logits = w->model(x);
    kt_tensor *losses = kt_sparse_categorical_crossentropy(labels, logits, KT_FROM_LOGITS);
    kt_tensor *loss = kt_mean(losses, NULL);
    *updates = kt_adam(loss, KT_OPTIMIZER(.distributed = w->ranks != NULL));
    return (workload_step){2, {x, labels}, loss, WORKLOAD_CLASSES};
}

workload_step workload_build(const workload *w, kt_graph *g, bool dropout) {
    kt_list updates = KT_NO_TENSORS;
    kt_set_communicator(g, w->ranks);
    workload_step step = build_step(w, g, &updates);
    kt_function(
        g, "step", (kt_list){step.input_count, step.inputs}, KT_LIST(step.output),
        KT_FUNCTION(.updates = updates, .training = dropout && w->kind == WORKLOAD_TRAINING));
    return step;
}
