/* Loading the model, and checking the request against it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* Without a slash, the loader would search the system's folders and not this one. */
static void load_op_library(const request *r, kt_graph *g, const char *file) {
    note_source(r, file, "is a library of ops", NULL);
    char *path = format_text("%s%s", strchr(file, '/') ? "" : "./", file);
    kt_load_op_library(g, path);
    free(path);
    check_graph(g);
}

static void check_dim(kt_graph *g, kt_pin given) {
    kt_pin size;
    char *known = NULL;
    for (size_t i = 0; kt_graph_size(g, NULL, i, &size); i++) {
        append_name(&known, size.name);
        if (strcmp(size.name, given.name) != 0) continue;
        if (size.value && given.value > size.value)
            fail("--dim: the model was built for '%s' up to %" PRId64 ", not %" PRId64, size.name,
                 size.value, given.value);
        free(known);
        return;
    }
    fail("--dim: the model has no size '%s'; it has %s", given.name, known ? known : "none");
}

static void check_function(const request *r, const kt_graph *g) {
    kt_function_info info;
    if (!r->function || selected_function(r, g, 0, &info)) return;
    char *known = NULL;
    for (size_t i = 0; kt_graph_function(g, i, &info); i++)
        append_name(&known, info.name);
    fail("the model has no function '%s'; it has %s", r->function, known ? known : "none");
}

static void load_saved_graph(request *r, kt_graph *g) {
    kt_graph_load(g, r->model);
    check_graph(g);
    int stem = (int)(strlen(r->model) - strlen(".ktg"));
    char *values = format_text("%.*s.safetensors", stem, r->model);
    note_model_values(r, values);
    free(values);
}

/* A saved checkpoint is one safetensors file, and so cannot stand for an index or an archive. */
static void note_weights(void *user, const char *path) {
    const request *r = user;
    if (strcmp(path, r->weights) != 0)
        note_source(r, path, "is a part of the checkpoint", r->weights);
    else if (ends_with(path, ".json") || ends_with(path, ".npz"))
        note_source(r, path, "holds the weights in a form that Keratin does not write", NULL);
    else
        note_source(r, path, CHECKPOINT_ROLE, NULL);
}

static void load_weights(request *r, kt_graph *g) {
    kt_message error;
    const kt_load_options *options =
        KT_LOAD(.ignore_extra = r->ignore_extra, .allow_missing = r->allow_missing,
                .on_file = note_weights, .on_file_user = r);
    if (kt_store_import(kt_graph_store(g), r->weights, options, &error) != KT_OK)
        fail("%s", error.text);
}

kt_graph *load_model(request *r) {
    kt_graph *g = kt_graph_new();
    note_source(r, r->model, "is the model", NULL);
    for (size_t i = 0; i < r->op_libraries.count; i++)
        load_op_library(r, g, r->op_libraries.items[i]);
    if (is_onnx(r->model)) {
        import_onnx(r, g);
        request_drop_pins(r);
    } else {
        load_saved_graph(r, g);
    }
    check_graph(g);

    if (r->weights) load_weights(r, g);
    if (r->quantize) quantize_model(r, g);
    if (r->streamed.count && !is_onnx(r->model)) check_function(r, g);
    if (r->streamed.count) declare_stream(r, g);
    check_function(r, g);
    for (size_t i = 0; i < r->pinned.count; i++)
        check_dim(g, r->pinned.items[i]);
    for (size_t i = 0; i < r->maxima.count; i++)
        check_dim(g, r->maxima.items[i]);
    return g;
}

bool selected_function(const request *r, const kt_graph *g, size_t index, kt_function_info *info) {
    if (!r->function) return kt_graph_function(g, index, info);
    for (size_t i = 0; !index && kt_graph_function(g, i, info); i++)
        if (strcmp(info->name, r->function) == 0) return true;
    return false;
}

kt_function_info only_function(const request *r, const kt_graph *g) {
    kt_function_info info, other;
    if (!selected_function(r, g, 0, &info)) fail("the model has no function");
    if (!selected_function(r, g, 1, &other)) return info;
    size_t candidates = 0;
    for (size_t i = 0; kt_graph_function(g, i, &other); i++) {
        if (!other.inputs.count && !other.outputs.count) continue; /* such as a reset */
        info = other;
        candidates++;
    }
    if (candidates == 1) return info;
    char *known = NULL;
    for (size_t i = 0; kt_graph_function(g, i, &other); i++)
        append_name(&known, other.name);
    fail_usage("choose a function with --function: %s", known);
}

void append_dim_flag(char **flags, const char *size) {
    char *flag = format_text(" --dim %s=N", size);
    if (!*flags || !strstr(*flags, flag)) {
        char *longer = format_text("%s%s", *flags ? *flags : "", flag);
        free(*flags);
        *flags = longer;
    }
    free(flag);
}

void append_unbounded_sizes(char **flags, const request *r, kt_graph *g, const char *function) {
    kt_pin size;
    for (size_t i = 0; kt_graph_size(g, function, i, &size); i++)
        if (!size.value && !find_pin(r->pinned, size.name) && !find_pin(r->maxima, size.name))
            append_dim_flag(flags, size.name);
    check_graph(g);
}

void require_bounded_sizes(const request *r, kt_graph *g) {
    char *flags = NULL;
    kt_function_info function;
    for (size_t i = 0; selected_function(r, g, i, &function); i++)
        append_unbounded_sizes(&flags, r, g, function.name);
    if (flags)
        fail("every size needs a value or a maximum; give%s, with ..N for a size that stays open",
             flags);
}

kt_compile_options compile_options_of(const request *r) {
    return (kt_compile_options){
        .size = sizeof(kt_compile_options),
        .function = r->function,
        .pins = r->pinned.items,
        .pin_count = r->pinned.count,
        .maxima = r->maxima.items,
        .maximum_count = r->maxima.count,
        .cpu = r->cpu,
        .freeze = r->freeze,
        .fast_math = r->fast_math,
        .memory_budget = r->memory_budget,
        .check_finite = r->check_finite,
        .data_max = r->data_max,
    };
}
