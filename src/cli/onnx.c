/* Importing an ONNX model, and adding the functions that train it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

bool is_onnx(const char *path) {
    return ends_with(path, ".onnx");
}

static kt_objective loss_named(const char *name) {
    static const struct {
        const char *name;
        kt_objective objective;
    } losses[] = {
        {"sparse_categorical_crossentropy", KT_OBJECTIVE_SPARSE_CATEGORICAL_CROSSENTROPY},
        {"categorical_crossentropy", KT_OBJECTIVE_CATEGORICAL_CROSSENTROPY},
        {"binary_crossentropy", KT_OBJECTIVE_BINARY_CROSSENTROPY},
        {"mean_squared_error", KT_OBJECTIVE_MEAN_SQUARED_ERROR},
        {"mse", KT_OBJECTIVE_MEAN_SQUARED_ERROR},
        {"mean_absolute_error", KT_OBJECTIVE_MEAN_ABSOLUTE_ERROR},
        {"mae", KT_OBJECTIVE_MEAN_ABSOLUTE_ERROR},
    };
    size_t count = sizeof losses / sizeof *losses;
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(losses[i].name, name) == 0) return losses[i].objective;
    char *known = NULL;
    for (size_t i = 0; i < count; i++)
        append_name(&known, losses[i].name);
    fail_usage("training needs --loss, with one of %s", known);
}

static kt_minimizer *optimizer_named(const char *name) {
    static kt_minimizer *const optimizers[] = {kt_adam, kt_adamw, kt_rmsprop, kt_sgd};
    return optimizers[CHOOSE("--optimizer", name, {"adam", 0}, {"adamw", 1}, {"rmsprop", 2},
                             {"sgd", 3})];
}

static bool has_crossentropy(const request *r) {
    return r->train && loss_named(r->loss) <= KT_OBJECTIVE_BINARY_CROSSENTROPY;
}

static kt_onnx_output_kind output_kind_of(const request *r) {
    if (!r->output_is) return KT_ONNX_OUTPUT_UNKNOWN;
    if (!has_crossentropy(r)) fail_usage("--output-is goes with --train and a cross-entropy");
    return CHOOSE("--output-is", r->output_is, {"logits", KT_ONNX_OUTPUT_LOGITS},
                  {"probabilities", KT_ONNX_OUTPUT_PROBABILITIES});
}

/* A wrong request fails before a long import. */
static void check_choices(const request *r) {
    if (r->train) loss_named(r->loss);
    optimizer_named(r->optimizer);
    output_kind_of(r);
}

static kt_tensor *logits_of(const request *r, const kt_onnx_model *model, size_t index) {
    kt_onnx_output_kind kind = output_kind_of(r);
    if (!kind && !r->quiet)
        fprintf(stderr, "keratin: assuming that output '%s' holds %s; --output-is overrides this\n",
                model->output_names[index],
                kt_onnx_output_is(model, index) == KT_ONNX_OUTPUT_LOGITS ? "logits"
                                                                         : "probabilities");
    bool is_binary = loss_named(r->loss) == KT_OBJECTIVE_BINARY_CROSSENTROPY;
    return kt_onnx_logits(model, index, KT_ONNX_LOGITS(.output_is = kind, .is_binary = is_binary));
}

static void declare_training(const request *r, const kt_onnx_model *model) {
    size_t index = kt_onnx_tuned_output(model);
    kt_tensor *output = model->outputs.items[index];
    if (!kt_is_float_dtype(kt_tensor_dtype(output)))
        fail("output '%s' is %s, but a loss needs floats", model->output_names[index],
             kt_tensor_type_text(output));
    kt_declare_training(
        model->inputs, has_crossentropy(r) ? logits_of(r, model, index) : output,
        loss_named(r->loss),
        KT_TRAINING(.class_axis = r->class_axis, .ignore_label = r->ignore_label,
                    .optimizer = optimizer_named(r->optimizer),
                    .optimizer_options = KT_OPTIMIZER(.learning_rate = {.value = r->learning_rate}),
                    .updates = kt_onnx_updates(model)));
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

void import_onnx(request *r, kt_graph *g) {
    check_choices(r);
    const kt_onnx_tuning_options *tuning =
        KT_ONNX_TUNING(.output = r->loss_on, .trainable = r->trainable.items,
                       .trainable_count = r->trainable.count, .new_head = r->new_head,
                       .lora_rank = r->lora, .seed = (uint64_t)r->seed);
    kt_onnx_state *states = allocate(r->states.count, sizeof *states);
    for (size_t i = 0; i < r->states.count; i++)
        states[i] = state_named(r->states.items[i]);
    const kt_onnx_model *model = kt_onnx_import(
        g, r->model,
        KT_ONNX(.pins = r->pinned.items, .pin_count = r->pinned.count, .maxima = r->maxima.items,
                .maximum_count = r->maxima.count, .fast_math = r->fast_math,
                .on_file = note_model_values, .on_file_user = (void *)r, .states = states,
                .state_count = r->states.count,
                .tuning = r->train || r->new_head || r->lora ? tuning : NULL));
    for (size_t i = 0; i < r->states.count; i++)
        free((char *)states[i].input);
    free(states);
    if (!model) fail_to_import(g);
    r->imported = model;
    if (r->train) declare_training(r, model);
}
