/* Importing an ONNX model, and adding a function that trains it. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

bool is_onnx(const char *path) {
    return ends_with(path, ".onnx");
}

typedef kt_tensor *loss_function(kt_tensor *target, kt_tensor *output,
                                 const kt_crossentropy_options *options);

static kt_tensor *squared_error(kt_tensor *target, kt_tensor *output,
                                const kt_crossentropy_options *options) {
    (void)options;
    return kt_square(kt_subtract(output, target));
}

static kt_tensor *absolute_error(kt_tensor *target, kt_tensor *output,
                                 const kt_crossentropy_options *options) {
    (void)options;
    return kt_abs(kt_subtract(output, target));
}

static loss_function *loss_named(const char *name) {
    static const struct {
        const char *name;
        loss_function *function;
    } losses[] = {
        {"sparse_categorical_crossentropy", kt_sparse_categorical_crossentropy},
        {"categorical_crossentropy", kt_categorical_crossentropy},
        {"binary_crossentropy", kt_binary_crossentropy},
        {"mean_squared_error", squared_error},
        {"mse", squared_error},
        {"mean_absolute_error", absolute_error},
        {"mae", absolute_error},
    };
    size_t count = sizeof losses / sizeof *losses;
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(losses[i].name, name) == 0) return losses[i].function;
    char *known = NULL;
    for (size_t i = 0; i < count; i++)
        append_name(&known, losses[i].name);
    fail_usage("--train needs --loss, with one of %s", known);
}

typedef kt_list optimizer_function(kt_tensor *loss, const kt_optimizer_options *options);

static optimizer_function *optimizer_named(const char *name) {
    if (!name || strcmp(name, "adam") == 0) return kt_adam;
    if (strcmp(name, "adamw") == 0) return kt_adamw;
    if (strcmp(name, "rmsprop") == 0) return kt_rmsprop;
    if (strcmp(name, "sgd") == 0) return kt_sgd;
    fail_usage("--optimizer takes adam, adamw, rmsprop or sgd, not '%s'", name);
}

static bool matches(const char *glob, const kt_tensor *variable) {
    return kt_is_trainable(variable) && fnmatch(glob, kt_tensor_name(variable), 0) == 0;
}

static void freeze_unmatched(words globs, kt_list variables) {
    bool *is_chosen = allocate(variables.count, sizeof(bool));
    for (size_t k = 0; k < globs.count; k++) {
        size_t found = 0;
        for (size_t i = 0; i < variables.count; i++) {
            if (!matches(globs.items[k], variables.items[i])) continue;
            is_chosen[i] = true;
            found++;
        }
        if (!found)
            fail("--trainable: no trainable variable matches '%s'; 'keratin inspect' lists them",
                 globs.items[k]);
    }
    for (size_t i = 0; globs.count && i < variables.count; i++)
        kt_set_trainable(variables.items[i], is_chosen[i]);
    free(is_chosen);
}

static kt_tensor *new_target(kt_tensor *output, bool is_sparse) {
    kt_ints shape = kt_tensor_shape(output);
    if (!kt_is_float_dtype(kt_tensor_dtype(output)))
        fail("--train: the first output is %s, not of floats", kt_tensor_type_text(output));
    shape.count -= is_sparse && shape.count;
    return kt_placeholder(kt_tensor_graph(output), "target",
                          is_sparse ? KT_I32 : kt_tensor_dtype(output), shape);
}

static bool is_crossentropy(loss_function *loss) {
    return loss != squared_error && loss != absolute_error;
}

static kt_onnx_output_kind output_kind_named(const char *name, loss_function *loss) {
    if (!name) return KT_OUTPUT_UNKNOWN;
    if (!loss || !is_crossentropy(loss))
        fail_usage("--output-is goes with --train and a cross-entropy");
    if (strcmp(name, "logits") == 0) return KT_OUTPUT_LOGITS;
    if (strcmp(name, "probabilities") == 0) return KT_OUTPUT_PROBABILITIES;
    fail_usage("--output-is takes logits or probabilities, not '%s'", name);
}

static kt_tensor *first_logits(const request *r, const kt_onnx_model *model, loss_function *loss) {
    kt_onnx_output_kind kind = output_kind_named(r->output_is, loss);
    if (!kind && !r->quiet)
        fprintf(stderr, "keratin: assuming that output '%s' holds %s; --output-is overrides this\n",
                model->output_names[0],
                kt_onnx_output_is(model, 0) == KT_OUTPUT_LOGITS ? "logits" : "probabilities");
    return kt_onnx_logits(
        model, 0, KT_ONNX_LOGITS(.output_is = kind, .is_binary = loss == kt_binary_crossentropy));
}

static void declare_train(const request *r, kt_graph *g, const kt_onnx_model *model,
                          loss_function *loss_of, optimizer_function *optimizer) {
    freeze_unmatched(r->trainable, model->variables);
    kt_tensor *output = model->outputs.items[0];
    kt_tensor *target = new_target(output, loss_of == kt_sparse_categorical_crossentropy);
    if (is_crossentropy(loss_of)) output = first_logits(r, model, loss_of);
    kt_tensor *loss = kt_mean(loss_of(target, output, KT_FROM_LOGITS), NULL);
    kt_list updates = optimizer(loss, KT_OPTIMIZER(.learning_rate = {.value = r->learning_rate}));

    size_t count = model->inputs.count;
    kt_tensor **inputs = allocate(count + 1, sizeof(kt_tensor *));
    memcpy(inputs, model->inputs.items, count * sizeof(kt_tensor *));
    inputs[count] = target;
    kt_function(g, "train", (kt_list){count + 1, inputs}, KT_LIST(loss),
                KT_FUNCTION(.updates = updates, .training = true));
    free(inputs);
}

/* Where the importer asks for a pin or a maximum, this adds how to give one. */
static _Noreturn void fail_to_import(kt_graph *g) {
    char *error = format_text("%s", kt_graph_error(g)), *open = NULL;
    kt_graph_clear_error(g);
    if (strstr(error, " needs a capacity")) fail("%s, with --dim NAME=..N", error);
    kt_pin size;
    for (size_t i = 0; strstr(error, " pin ") && kt_graph_size(g, NULL, i, &size); i++)
        append_name(&open, size.name);
    fail("%s%s%s", error, open ? ", with --dim NAME=N; the open sizes are " : "", open ? open : "");
}

/* Both names of a pair lie in one new string. */
static kt_onnx_state state_named(const char *pair) {
    char *input = format_text("%s", pair), *equals = strchr(input, '=');
    if (!equals || equals == input || !equals[1])
        fail_usage("--state takes IN=OUT, not '%s'", pair);
    *equals = '\0';
    return (kt_onnx_state){input, equals + 1};
}

void import_onnx(const request *r, kt_graph *g) {
    loss_function *loss = r->train ? loss_named(r->loss) : NULL;
    optimizer_function *optimizer = optimizer_named(r->optimizer);
    output_kind_named(r->output_is, loss); /* a wrong request fails before a long import */
    kt_onnx_state *states = allocate(r->states.count, sizeof *states);
    for (size_t i = 0; i < r->states.count; i++)
        states[i] = state_named(r->states.items[i]);
    const kt_onnx_model *model = kt_onnx_import(
        g, r->model,
        KT_ONNX(.pins = r->pinned.items, .pin_count = r->pinned.count, .maxima = r->maxima.items,
                .maximum_count = r->maxima.count, .fast_math = r->fast_math,
                .on_file = note_model_values, .on_file_user = (void *)r, .states = states,
                .state_count = r->states.count));
    for (size_t i = 0; i < r->states.count; i++)
        free((char *)states[i].input);
    free(states);
    if (!model) fail_to_import(g);
    if (loss) declare_train(r, g, model, loss, optimizer);
}
