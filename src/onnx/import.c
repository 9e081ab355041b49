/* The public functions, and the description that outlives an import. */
#include <stdlib.h>

#include "onnx/states.h"
#include "onnx/tuning/tuning.h"
#include "runtime/for_compiler.h"

typedef struct {
    const char *name;
    kt_tensor *tensor;
} entry;

typedef struct {
    kt_onnx_model public;
    const entry *values; /* sorted */
    size_t value_count;
    const output_scores *scores;
    size_t state_count;
    const recipe *recipe;
} description;

typedef struct {
    importer im;
    const kt_onnx_options *options;
    const void *data;
    size_t bytes;
    const description *result;
} job;

static void check_pins(importer *im, const kt_pin *pins, size_t count, int64_t least) {
    for (size_t i = 0; i < count; i++)
        if (!pins || !pins[i].name || pins[i].value < least)
            onnx_refuse(im, "a pin or a maximum needs a name, and a number from %" PRId64, least);
}

static void read_options(importer *im, const kt_onnx_options *given) {
    kt_onnx_options *options = &im->options;
    if (!kt_rt_read_options(options, sizeof *options, given))
        onnx_refuse(im, "the options have no size, or set a field that this version does not know");
    if (options->needs_constant) *options->needs_constant = NULL;
    check_pins(im, options->pins, options->pin_count, 0);
    check_pins(im, options->maxima, options->maximum_count, 1);
    if (options->input_count && !options->inputs) onnx_refuse(im, "the inputs are NULL");
}

/* A declared type that differs from the computed one would have a caller misread the result. */
static void check_output(importer *im, const Onnx__ValueInfoProto *output, const kt_tensor *y) {
    const Onnx__TypeProto *type = output->type;
    if (!type || !type->value_case) return;
    const char *subject = text_format(&im->memory, "output '%s'", output->name);
    if (type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        onnx_refuse(im, "%s is no dense tensor", subject);
    int32_t code = type->tensor_type->elem_type;
    if (code && onnx_dtype(im, code, subject) != kt_tensor_dtype(y))
        onnx_refuse(im, "%s is declared as %s, but is %s", subject,
                    kt_dtype_name(onnx_dtype(im, code, subject)), kt_tensor_type_text(y));
}

static const char *keep_text(importer *im, const char *string) {
    return onnx_keep(im, string, strlen(string) + 1);
}

static named_tensors import_nodes(importer *im, scope *names) {
    const graph_proto *graph = im->model->graph;
    value **values = onnx_walk(im, names, graph);
    named_tensors outputs = {0};
    for (size_t i = 0; i < graph->n_output; i++) {
        if (!values[i]->tensor)
            onnx_refuse(im, "output '%s' is no tensor; ConcatFromSequence makes one of a sequence",
                        graph->output[i]->name);
        if (!MADE_BY(values[i], "ai.onnx.ml.ZipMap"))
            check_output(im, graph->output[i], values[i]->tensor);
        PUSH(&im->memory, outputs.tensors, values[i]->tensor);
        PUSH(&im->memory, outputs.names, keep_text(im, graph->output[i]->name));
        PUSH(&im->memory, outputs.ops, values[i]->op);
        output_scores scores = onnx_scores(im, values[i]);
        PUSH(&im->memory, outputs.scores, scores);
    }
    return outputs;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

#define KEEP(im, list) onnx_keep(im, (list).items, (list).count * sizeof *(list).items)

static const description *describe(importer *im, const scope *names, named_tensors inputs,
                                   named_tensors outputs) {
    size_t state_count = onnx_put_states_last(im, &inputs, &outputs);
    VECTOR(entry) values = {0};
    VECTOR(kt_tensor *) variables = {0};
    map seen = {0};
    FOR_EACH (bound, names->bindings) {
        kt_tensor *x = bound->value->tensor;
        if (!x) continue;
        PUSH(&im->memory, values, (entry){keep_text(im, bound->name), x});
        if (!kt_is_variable(x) || bound->value->source || map_get_at(&seen, x)) continue;
        map_put_at(&im->memory, &seen, x, x);
        PUSH(&im->memory, variables, x);
    }
    if (values.count) qsort(values.items, values.count, sizeof(entry), by_name);
    kt_onnx_model model = {
        .inputs = {inputs.tensors.count, KEEP(im, inputs.tensors)},
        .input_names = KEEP(im, inputs.names),
        .outputs = {outputs.tensors.count, KEEP(im, outputs.tensors)},
        .output_names = KEEP(im, outputs.names),
        .output_ops = KEEP(im, outputs.ops),
        .variables = {variables.count, KEEP(im, variables)},
    };
    return onnx_keep(im,
                     &(description){model, KEEP(im, values), values.count, KEEP(im, outputs.scores),
                                    state_count, onnx_keep_recipe(im, &outputs)},
                     sizeof(description));
}

static void import_model(void *context) {
    job *j = context;
    importer *im = &j->im;
    read_options(im, j->options);
    if (im->path) j->data = onnx_read_file(im, &j->bytes);
    if (!j->data) onnx_refuse(im, "the path or the data is NULL");
    const model_proto *model = im->model = onnx_decode(im, j->data, j->bytes);
    arena_free(&im->passing);

    scope names = {.opset = onnx_opset(im, model->opset_import, model->n_opset_import, 0)};
    onnx_survey(im);
    onnx_tune(im, im->options.tuning, NULL);
    onnx_find_states(im);
    onnx_find_scales(im);
    named_tensors inputs = onnx_bind_inputs(im, &names);
    onnx_freeze_unchosen(im, &names);
    named_tensors outputs = import_nodes(im, &names);
    j->result = describe(im, &names, inputs, outputs);
    if (!im->options.no_predict)
        kt_function(im->g, "predict", j->result->public.inputs, j->result->public.outputs,
                    KT_FUNCTION(.output_names = j->result->public.output_names,
                                .states = (int64_t)j->result->state_count));
}

static const kt_onnx_model *run_job(job j) {
    if (kt_graph_error(j.im.g)) return NULL;
    bool succeeded = onnx_attempt(&j.im, import_model, &j);
    arena_free(&j.im.passing);
    arena_free(&j.im.memory);
    if (!succeeded) onnx_locate_error(j.im.g, j.im.path ? j.im.path : "onnx_parse");
    return succeeded ? &j.result->public : NULL;
}

const kt_onnx_model *kt_onnx_import(kt_graph *graph, const char *path,
                                    const kt_onnx_options *options) {
    return run_job((job){{graph, .path = path}, options});
}

const kt_onnx_model *kt_onnx_parse(kt_graph *graph, const void *data, size_t bytes,
                                   const kt_onnx_options *options) {
    return run_job((job){{graph}, options, data, bytes});
}

kt_tensor *kt_onnx_value(const kt_onnx_model *model, const char *name) {
    const description *all = (const description *)model;
    const entry *found =
        all && name ? bsearch(&(entry){name}, all->values, all->value_count, sizeof(entry), by_name)
                    : NULL;
    return found ? found->tensor : NULL;
}

const recipe *onnx_recipe_of(const kt_onnx_model *model) {
    return ((const description *)model)->recipe;
}

size_t kt_onnx_state_count(const kt_onnx_model *model) {
    return model ? ((const description *)model)->state_count : 0;
}

kt_onnx_output_kind kt_onnx_output_is(const kt_onnx_model *model, size_t index) {
    if (!model || index >= model->outputs.count) return KT_ONNX_OUTPUT_UNKNOWN;
    return ((const description *)model)->scores[index].kind;
}

/* An op on a graph that has failed gives the tensor that stands for a failure. */
static kt_tensor *fail_logits(const kt_onnx_model *model, const char *message) {
    kt_graph_fail(kt_tensor_graph(model->outputs.items[0]), message);
    return kt_identity(model->outputs.items[0]);
}

kt_tensor *kt_onnx_logits(const kt_onnx_model *model, size_t index,
                          const kt_onnx_logits_options *options) {
    if (!model) return NULL;
    kt_onnx_logits_options given;
    if (!kt_rt_read_options(&given, sizeof given, options))
        return fail_logits(model, "onnx_logits: the options have no size, or set an unknown field");
    if (given.output_is < KT_ONNX_OUTPUT_UNKNOWN || given.output_is > KT_ONNX_OUTPUT_PROBABILITIES)
        return fail_logits(model, "onnx_logits: output_is must be a kt_onnx_output_kind");
    if (index >= model->outputs.count)
        return fail_logits(model, "onnx_logits: the index is past the model's last output");
    const output_scores *scores = &((const description *)model)->scores[index];
    kt_tensor *output = model->outputs.items[index];
    if ((given.output_is ? given.output_is : scores->kind) == KT_ONNX_OUTPUT_LOGITS) return output;
    return onnx_logits_of(output, scores, given.is_binary);
}
