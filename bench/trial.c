#include "trial.h"

#include "peak.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARRAYS = 128, MOST_SIZES = 8 };

typedef struct {
    size_t count;
    kt_array *items[MOST_ARRAYS];
    void *data[MOST_ARRAYS];
} array_list;

struct trial {
    const char *name;
    kt_graph *graph;
    array_list inputs, outputs;
    int64_t sizes[MOST_SIZES];
    char cpu[32];
    bool fast_math;
};

static _Noreturn void fail(const trial *t, const char *reason) {
    fprintf(stderr, "%s: %s\n", t->name, reason);
    exit(EXIT_FAILURE);
}

static size_t count_of(const kt_array *array) {
    const kt_buffer *buffer = kt_array_buffer(array);
    return kt_buffer_bytes(buffer) / kt_dtype_size(buffer->dtype);
}

static kt_array *add_array(const trial *t, array_list *list, kt_array *array) {
    if (!array) fail(t, "out of memory, or a size has no value");
    if (list->count == MOST_ARRAYS) fail(t, "the model has too many inputs or outputs");
    list->data[list->count] = kt_array_buffer(array)->data;
    return list->items[list->count++] = array;
}

static kt_array *array_for(const trial *t, const kt_tensor *x, const kt_pin *sizes, size_t count) {
    kt_ints dims = kt_tensor_shape(x);
    int64_t shape[KT_MAX_RANK];
    for (size_t i = 0; i < dims.count; i++)
        shape[i] = kt_dim_value(t->graph, dims.items[i], sizes, count);
    return kt_array_new(kt_tensor_dtype(x), (int32_t)dims.count, shape, NULL);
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
        kt_array *input = add_array(t, &t->inputs, array_for(t, step.inputs[i], NULL, 0));
        fill_with_noise(input, i, step.index_limit);
    }
    add_array(t, &t->outputs, array_for(t, step.output, NULL, 0));
    return t;
}

/* The sizes of a model, in the lists that the API takes. */
typedef struct {
    size_t pin_count, open_count;
    kt_pin pins[MOST_SIZES], values[MOST_SIZES], maxima[MOST_SIZES];
} sorted_sizes;

static sorted_sizes sort_sizes(const trial_size *sizes, size_t count) {
    sorted_sizes sorted = {0};
    for (const trial_size *it = sizes; it < sizes + count; it++) {
        if (it->maximum) {
            sorted.values[sorted.open_count] = (kt_pin){it->name, it->value};
            sorted.maxima[sorted.open_count++] = (kt_pin){it->name, it->maximum};
        } else {
            sorted.pins[sorted.pin_count++] = (kt_pin){it->name, it->value};
        }
    }
    return sorted;
}

static void add_arguments(trial *t, const kt_onnx_model *model, const sorted_sizes *sizes) {
    size_t states = kt_onnx_state_count(model), open = sizes->open_count;
    size_t first_state = model->inputs.count - states;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const kt_pin *extents = i < first_state ? sizes->values : sizes->maxima;
        add_array(t, &t->inputs, array_for(t, model->inputs.items[i], extents, open));
    }
    for (size_t i = 0; i < model->outputs.count - states; i++)
        add_array(t, &t->outputs, array_for(t, model->outputs.items[i], sizes->values, open));
    for (size_t i = first_state; i < model->inputs.count; i++)
        add_array(t, &t->outputs, kt_array_retain(t->inputs.items[i]));

    kt_pin size;
    for (size_t i = 0; i < MOST_SIZES && kt_graph_size(t->graph, "step", i, &size); i++)
        for (const kt_pin *given = sizes->values; given < sizes->values + open; given++)
            if (strcmp(given->name, size.name) == 0) t->sizes[i] = given->value;
}

trial *trial_import(const char *path, const trial_size *sizes, size_t size_count, bool is_decoder) {
    trial *t = calloc(1, sizeof *t);
    if (!t) fail(&(trial){"import"}, "out of memory");
    *t = (trial){"import", kt_graph_new()};
    if (size_count > MOST_SIZES) fail(t, "the model has too many sizes");
    sorted_sizes sorted = sort_sizes(sizes, size_count);
    kt_onnx_state cache = {"past_key_values.*", "present.*"};
    const kt_onnx_model *model =
        kt_onnx_import(t->graph, path,
                       KT_ONNX(.pins = sorted.pins, .pin_count = sorted.pin_count,
                               .maxima = sorted.maxima, .maximum_count = sorted.open_count,
                               .states = &cache, .state_count = is_decoder, .no_predict = true));
    if (!model) {
        fprintf(stderr, "%s\n", kt_graph_error(t->graph));
        exit(TRIAL_REFUSED);
    }
    kt_function(t->graph, "step", model->inputs, model->outputs,
                KT_FUNCTION(.states = (int64_t)kt_onnx_state_count(model)));
    add_arguments(t, model, &sorted);
    return t;
}

static void release_arrays(const array_list *list) {
    for (size_t i = 0; i < list->count; i++)
        kt_array_release(list->items[i]);
}

void trial_free(trial *t) {
    release_arrays(&t->inputs);
    release_arrays(&t->outputs);
    kt_graph_free(t->graph);
    free(t);
}

const kt_array *trial_input(const trial *t, size_t index) {
    return index < t->inputs.count ? t->inputs.items[index] : NULL;
}

const kt_array *trial_output(const trial *t) {
    return t->outputs.items[0];
}

void trial_choose_code(trial *t, const char *cpu, bool fast_math) {
    snprintf(t->cpu, sizeof t->cpu, "%s", cpu ? cpu : "");
    t->fast_math = fast_math;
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

static kt_module *compile(const trial *t, kt_open_options open, kt_compile_options options,
                          double *seconds) {
    kt_store *store = open.store = copy_variables(t);
    /* Once a model knows its one batch by heart, its squared gradients turn denormal. */
    open.flush_denormals = true;
    options.open = &open;
    options.cpu = t->cpu[0] ? t->cpu : NULL;
    options.fast_math = t->fast_math;
    double start = seconds_now();
    kt_module *module = kt_jit(t->graph, &options);
    if (seconds) *seconds = seconds_now() - start;
    kt_store_release(store);
    if (!module) fail(t, kt_graph_error(t->graph));
    return module;
}

kt_module *trial_compile(const trial *t, int32_t threads, bool profile, double *seconds) {
    return compile(t, *KT_OPEN(.threads = threads), *KT_COMPILE(.profile = profile), seconds);
}

kt_module *trial_compile_within(const trial *t, int64_t memory_budget) {
    return compile(t, *KT_OPEN(.threads = 1), *KT_COMPILE(.memory_budget = memory_budget), NULL);
}

kt_module *trial_compile_hosted(const trial *t, int32_t workers, kt_parallel_for *run_loop,
                                void *user) {
    return compile(t, *KT_OPEN(.threads = workers, .parallel_for = run_loop, .parallel_user = user),
                   *KT_COMPILE(.profile = true), NULL);
}

void trial_step(const trial *t, kt_module *module) {
    const void *const *inputs = (const void *const *)t->inputs.data;
    if (kt_call(module, "step", t->sizes, inputs, t->outputs.data) != KT_OK)
        fail(t, kt_module_error(module));
}

double trial_time(const trial *t, kt_module *module, int64_t steps) {
    double start = seconds_now();
    for (int64_t i = 0; i < steps; i++)
        trial_step(t, module);
    double seconds = seconds_now() - start;

    const float *output = t->outputs.data[0];
    for (size_t i = 0, count = count_of(trial_output(t)); i < count; i++)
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
