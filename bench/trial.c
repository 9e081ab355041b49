#include "trial.h"

#include "peak.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_INPUTS = 3 };

struct trial {
    const char *name;
    kt_graph *graph;
    kt_array *inputs[MOST_INPUTS];
    kt_array *output;
};

static _Noreturn void fail(const trial *t, const char *reason) {
    fprintf(stderr, "%s: %s\n", t->name, reason);
    exit(EXIT_FAILURE);
}

static void *data_of(const kt_array *array) {
    return array ? kt_array_buffer(array)->data : NULL;
}

/* Every tensor of a step has four-byte elements. */
static size_t count_of(const kt_array *array) {
    return kt_buffer_bytes(kt_array_buffer(array)) / 4;
}

static kt_array *array_for(const trial *t, const kt_tensor *x) {
    kt_ints shape = kt_tensor_shape(x);
    kt_array *array = kt_array_new(kt_tensor_dtype(x), (int32_t)shape.count, shape.items, NULL);
    if (!array) fail(t, "out of memory");
    return array;
}

/* Floats in [-1, 1), or integers in [0, limit). */
static void fill_with_noise(kt_array *array, uint64_t state, int64_t limit) {
    const kt_buffer *buffer = kt_array_buffer(array);
    for (size_t i = 0, count = count_of(array); i < count; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        int32_t bits = (int32_t)(state >> 40);
        if (buffer->dtype == KT_F32)
            ((float *)buffer->data)[i] = (float)bits * 0x1p-23F - 1;
        else
            ((int32_t *)buffer->data)[i] = (int32_t)(bits % limit);
    }
}

trial *trial_new(const workload *w, kt_store *store, bool dropout) {
    trial *t = calloc(1, sizeof *t);
    if (!t) fail(&(trial){w->name}, "out of memory");
    *t = (trial){w->name, store ? kt_graph_new_with_store(store) : kt_graph_new()};
    workload_step step = workload_build(w, t->graph, dropout);
    if (kt_graph_error(t->graph)) fail(t, kt_graph_error(t->graph));
    for (size_t i = 0; i < step.input_count; i++) {
        t->inputs[i] = array_for(t, step.inputs[i]);
        fill_with_noise(t->inputs[i], i, step.index_limit);
    }
    t->output = array_for(t, step.output);
    return t;
}

trial *trial_import(const char *path, const kt_pin *pins, size_t pin_count) {
    trial *t = calloc(1, sizeof *t);
    if (!t) fail(&(trial){"import"}, "out of memory");
    *t = (trial){"import", kt_graph_new()};
    const kt_onnx_model *model = kt_onnx_import(
        t->graph, path, KT_ONNX(.pins = pins, .pin_count = pin_count, .no_predict = true));
    if (!model) fail(t, kt_graph_error(t->graph));
    if (model->inputs.count > MOST_INPUTS || model->outputs.count > 1)
        fail(t, "the model has too many inputs or outputs");
    kt_function(t->graph, "step", model->inputs, model->outputs, NULL);
    for (size_t i = 0; i < model->inputs.count; i++)
        t->inputs[i] = array_for(t, model->inputs.items[i]);
    t->output = array_for(t, model->outputs.items[0]);
    return t;
}

void trial_free(trial *t) {
    for (size_t i = 0; i < MOST_INPUTS; i++)
        kt_array_release(t->inputs[i]);
    kt_array_release(t->output);
    kt_graph_free(t->graph);
    free(t);
}

const kt_array *trial_input(const trial *t, size_t index) {
    return t->inputs[index];
}

const kt_array *trial_output(const trial *t) {
    return t->output;
}

static kt_store *copy_variables(const trial *t) {
    const kt_store *original = kt_graph_store(t->graph);
    kt_store *copy = kt_store_new();
    for (size_t i = 0; i < kt_store_count(original); i++) {
        const char *name = kt_store_name(original, i);
        const kt_buffer *old = kt_array_buffer(kt_store_find(original, name));
        kt_array *value = kt_array_new(old->dtype, old->rank, old->shape, old->data);
        if (kt_store_add(copy, name, value) != KT_OK) fail(t, "out of memory");
        kt_array_release(value);
    }
    return copy;
}

static kt_module *compile(const trial *t, int32_t threads, kt_compile_options options,
                          double *seconds) {
    kt_store *store = copy_variables(t);
    /* Once a model knows its one batch by heart, its squared gradients turn denormal. */
    options.open = KT_OPEN(.threads = threads, .store = store, .flush_denormals = true);
    double start = seconds_now();
    kt_module *module = kt_jit(t->graph, &options);
    if (seconds) *seconds = seconds_now() - start;
    kt_store_release(store);
    if (!module) fail(t, kt_graph_error(t->graph));
    return module;
}

kt_module *trial_compile(const trial *t, int32_t threads, bool profile, double *seconds) {
    return compile(t, threads, *KT_COMPILE(.profile = profile), seconds);
}

kt_module *trial_compile_within(const trial *t, int64_t memory_budget) {
    return compile(t, 1, *KT_COMPILE(.memory_budget = memory_budget), NULL);
}

double trial_time(const trial *t, kt_module *module, int64_t steps) {
    const void *inputs[] = {data_of(t->inputs[0]), data_of(t->inputs[1]), data_of(t->inputs[2])};
    float *output = data_of(t->output);
    double start = seconds_now();
    for (int64_t i = 0; i < steps; i++)
        if (kt_call(module, "step", NULL, inputs, KT_OUTPUTS(output)) != KT_OK)
            fail(t, kt_module_error(module));
    double seconds = seconds_now() - start;

    for (size_t i = 0, count = count_of(t->output); i < count; i++)
        if (!isfinite(output[i])) fail(t, "the result is not finite");
    return seconds / (double)steps;
}

double trial_compile_seconds(const workload *w) {
    trial *t = trial_new(w, NULL, true);
    double seconds;
    kt_module_free(trial_compile(t, 1, false, &seconds));
    trial_free(t);
    return seconds;
}
