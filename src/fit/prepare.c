/* Making a run: its two passes, its batch size and its code. */
#include <math.h>
#include <stdlib.h>

#include "fit/fit.h"
#include "frontend/variables.h"
#include "runtime/for_compiler.h"

static void read_options(kt_fit *fit, const kt_fit_options *given) {
    kt_fit_options *o = &fit->options;
    if (!kt_rt_read_options(o, sizeof *o, given) ||
        !kt_rt_read_options(&fit->compile, sizeof fit->compile, o->compile))
        fit_refuse(fit, "the options have no size, or set a field that this version does not know");
    if (o->epochs < 0 || o->epochs > INT32_MAX || o->batch_size < 0 || o->batch_size > INT32_MAX)
        fit_refuse(fit, "the epochs and the batch size must be from 1 to %d", INT32_MAX);
    if (!(o->validation_split >= 0 && o->validation_split < 1))
        fit_refuse(fit, "the share to hold out must be below 1, and not negative");
    if (o->validation && o->validation_split)
        fit_refuse(fit, "give either data for validation or a share to hold out");
    if (!(o->learning_rate >= 0 && isfinite(o->learning_rate)) || o->schedule < KT_RATE_CONSTANT ||
        o->schedule > KT_RATE_LINEAR)
        fit_refuse(fit, "the learning rate or its schedule is not valid");
    o->epochs = MAX(o->epochs, 1);
    o->ignore_label.is_set = o->ignore_label.is_set || o->ignore_label.value;
    for (size_t i = 0; i < fit->compile.pin_count; i++) {
        if (!fit->compile.pins || !fit->compile.pins[i].name) fit_refuse(fit, "a pin has no name");
        PUSH(&fit->memory, fit->sizes, fit->compile.pins[i]);
    }
}

static kt_function_info function_named(kt_fit *fit, const char *name, const char *purpose) {
    kt_function_info f;
    for (size_t i = 0; kt_graph_function(fit->g, i, &f); i++) {
        if (strcmp(f.name, name) != 0) continue;
        if (f.states) fit_refuse(fit, "'%s' has states, which a data set cannot give", name);
        if (!f.inputs.count || !f.outputs.count || kt_ndim(f.outputs.items[0]))
            fit_refuse(fit, "'%s' must take a batch, and give a scalar loss first", name);
        return f;
    }
    fit_refuse(fit, "%s needs a function '%s', which the model lacks", purpose, name);
}

/* The rows are drawn at random, since a file is often sorted by class. */
static void hold_out(kt_fit *fit, pass *training, pass *validation) {
    int64_t all = training->row_count, held = llround((double)all * fit->options.validation_split);
    if (!held || held == all)
        fit_refuse(fit, "to hold out %g of %" PRId64 " rows leaves none for %s",
                   fit->options.validation_split, all, held ? "training" : "validation");
    fit_shuffle(fit, training->order, all, 0);
    training->row_count = all - held;
    validation->order = training->order + training->row_count;
    validation->row_count = held;
}

static void read_data(kt_fit *fit, const kt_store *data) {
    pass *training = &fit->passes[TRAINING], *validation = &fit->passes[VALIDATION];
    training->function = function_named(fit, "train", "training");
    fit_read_examples(fit, training, data);
    if (fit->options.validation || fit->options.validation_split) {
        validation->function = function_named(fit, "evaluate", "validation");
        fit_read_examples(fit, validation,
                          fit->options.validation ? fit->options.validation : data);
    }
    if (fit->options.validation_split) hold_out(fit, training, validation);
    fit->training_rows =
        arena_copy(&fit->memory, training->order, training->row_count, sizeof(int64_t));
}

/* Gives every size a value, as in a full batch. */
static void choose_batch_size(kt_fit *fit) {
    enum { USUAL = 32 };
    int64_t *size = &fit->options.batch_size;
    kt_dim rows = kt_tensor_shape(fit->passes[TRAINING].function.inputs.items[0]).items[0];
    int64_t fixed = kt_dim_value(fit->g, rows, fit->sizes.items, fit->sizes.count);
    if (fixed >= 0 && *size && *size != fixed)
        fit_refuse(fit, "the model fixes the batch size at %" PRId64 ", so it cannot be %" PRId64,
                   fixed, *size);
    if (!fixed) fit_refuse(fit, "the model fixes the batch size at 0");
    int64_t most_rows = MAX(fit->passes[TRAINING].row_count, fit->passes[VALIDATION].row_count);
    *size = fixed > 0 ? fixed : MIN(*size ? *size : USUAL, most_rows);
    fit->is_batch_fixed = fixed > 0;
    FOR_EACH (named, fit->batch_sizes)
        PUSH(&fit->memory, fit->sizes, (kt_pin){named->name, *size});
}

static void *new_argument(kt_fit *fit, const kt_tensor *x) {
    kt_ints dims = kt_tensor_shape(x);
    int64_t shape[KT_MAX_RANK];
    for (size_t axis = 0; axis < dims.count; axis++) {
        shape[axis] = kt_dim_value(fit->g, dims.items[axis], fit->sizes.items, fit->sizes.count);
        if (shape[axis] < 0)
            fit_refuse(fit, "the data does not give the sizes of %s", kt_tensor_type_text(x));
    }
    return fit_hold(fit, kt_array_new(kt_tensor_dtype(x), (int32_t)dims.count, shape, NULL))->data;
}

static void make_arguments(kt_fit *fit, pass *p, kt_fit_pass *shown) {
    kt_list inputs = p->function.inputs, outputs = p->function.outputs;
    int64_t batch = fit->options.batch_size;
    p->arguments = NEW_ARRAY(&fit->memory, void *, inputs.count + outputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        const kt_tensor *x = inputs.items[i];
        kt_dim rows = kt_tensor_shape(x).items[0];
        if (kt_dim_value(fit->g, rows, fit->sizes.items, fit->sizes.count) != batch)
            fit_refuse(fit, "input '%s' is %s, which does not begin with the batch",
                       kt_tensor_name(x), kt_tensor_type_text(x));
        fit->is_batch_fixed |= kt_dim_is_constant(rows);
        p->arguments[i] = new_argument(fit, x);
    }
    for (size_t i = 0; i < outputs.count; i++)
        p->arguments[inputs.count + i] = new_argument(fit, outputs.items[i]);
    while ((size_t)shown->metric_count < MIN(outputs.count, KT_MAX_METRICS) &&
           !kt_ndim(outputs.items[shown->metric_count]))
        shown->metric_count++;
    shown->rows = p->row_count;
}

/* The batch stays open only for the sake of a short one. */
static void compile(kt_fit *fit, pass *p) {
    kt_compile_options options = fit->compile;
    bool is_open = !fit->is_batch_fixed && p->row_count % fit->options.batch_size;
    options.size = sizeof options;
    options.function = p->function.name;
    options.maximum_count = is_open ? fit->batch_sizes.count : 0;
    options.pin_count = fit->sizes.count - options.maximum_count;
    options.pins = fit->sizes.items;
    options.maxima = options.maximum_count ? fit->sizes.items + options.pin_count : NULL;
    if (p != &fit->passes[TRAINING])
        options.freeze = false; /* `evaluate` alone writes no variable */
    p->open_sizes = NEW_ARRAY(&fit->memory, int64_t, fit->batch_sizes.count);
    p->module = kt_jit(fit->g, &options);
    if (!p->module) fit_refuse(fit, "out of memory");
}

static void find_rate(kt_fit *fit) {
    size_t count = 0;
    kt_list variables = kt_variables(fit->g);
    FOR_EACH (x, variables) {
        if (!variable_is_learning_rate(*x)) continue;
        fit->rate = *x;
        count++;
    }
    if (count != 1)
        fit_refuse(fit, "to set the learning rate, the model needs one such variable, not %zu",
                   count);
    double *rate = &fit->options.learning_rate;
    double stored;
    kt_get_value(fit->rate, &stored, kt_dtype_size(kt_tensor_dtype(fit->rate)));
    if (!*rate) *rate = fit_element(kt_tensor_dtype(fit->rate), &stored, 0);
    fit_set_rate(fit, *rate);
}

typedef struct {
    const kt_store *data;
    const kt_fit_options *options;
} request;

static void prepare(kt_fit *fit, const void *context) {
    const request *r = context;
    if (!r->data) fit_refuse(fit, "the data is NULL");
    PUSH(&fit->memory, fit->held, NULL);
    read_options(fit, r->options);
    read_data(fit, r->data);
    choose_batch_size(fit);
    make_arguments(fit, &fit->passes[TRAINING], &fit->progress.training);
    make_arguments(fit, &fit->passes[VALIDATION], &fit->progress.validation);
    if (fit->options.learning_rate || fit->options.schedule) find_rate(fit);
    fit->identity = fit_identity(fit);
    for (pass *p = fit->passes; p <= &fit->passes[VALIDATION] && p->row_count; p++)
        compile(fit, p);
    fit_report(fit);
}

kt_fit *kt_fit_new(kt_graph *graph, const kt_store *data, const kt_fit_options *options) {
    if (kt_graph_error(graph)) return NULL;
    kt_fit *fit = calloc(1, sizeof *fit);
    if (!fit) {
        kt_graph_fail(graph, "out of memory");
        return NULL;
    }
    fit->g = graph;
    if (fit_attempt(fit, prepare, &(request){data, options})) return fit;
    kt_fit_free(fit);
    return NULL;
}

void kt_fit_free(kt_fit *fit) {
    if (!fit) return;
    kt_module_free(fit->passes[TRAINING].module);
    kt_module_free(fit->passes[VALIDATION].module);
    FOR_EACH (array, fit->held)
        kt_array_release(*array);
    arena_free(&fit->memory);
    free(fit);
}
