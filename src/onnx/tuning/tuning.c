/* The order of the edits, and what an import keeps of them. */
#include "onnx/tuning/edits.h"

#include "runtime/for_compiler.h"

static void read_options(importer *im, kt_onnx_tuning_options *o,
                         const kt_onnx_tuning_options *given) {
    enum { MOST_RANK = 4096 };
    if (!kt_rt_read_options(o, sizeof *o, given))
        onnx_refuse(im, "the options of tuning have no size, or set an unknown field");
    o->size = sizeof *o;
    if (o->new_head < 0) onnx_refuse(im, "a new head needs a number of classes from 1");
    if (o->lora_rank < 0 || o->lora_rank > MOST_RANK)
        onnx_refuse(im, "the rank of LoRA must be from 1 to %d", MOST_RANK);
    for (size_t i = 0; i < o->trainable_count; i++)
        if (!o->trainable || !o->trainable[i]) onnx_refuse(im, "a pattern is NULL");
}

static bool may_hold_floats(const Onnx__ValueInfoProto *output) {
    const Onnx__TypeProto *type = output->type;
    if (!type || !type->value_case) return true;
    if (type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) return false;
    return !type->tensor_type->elem_type || is_float_type(type->tensor_type->elem_type);
}

static const char *choose_output(importer *im, const char *wanted) {
    const graph_proto *graph = im->model->graph;
    text *known = SHORT_TEXT(512);
    for (size_t i = 0; i < graph->n_output; i++) {
        const char *name = graph->output[i]->name;
        if (wanted ? same_text(name, wanted) : may_hold_floats(graph->output[i])) return name;
        text_printf(known, "%s%s", i ? ", " : "", name);
    }
    if (!wanted) onnx_refuse(im, "none of the outputs holds floats: %s", text_string(known));
    onnx_refuse(im, "the model has no output '%s'; it has %s", wanted, text_string(known));
}

void onnx_tune(importer *im, const kt_onnx_tuning_options *options, const kt_onnx_model *trained) {
    if (!options) return;
    tuning *t = im->tuning = NEW(&im->memory, tuning);
    read_options(im, &t->options, options);
    t->trained = trained;
    t->output = choose_output(im, t->options.output);
    t->e = editor_open(im);
    if (t->options.new_head) replace_head(t);
    (t->options.lora_rank ? add_adapters : choose_variables)(t);
    find_phased_nodes(t);
    editor_close(&t->e);
}

void onnx_freeze_unchosen(importer *im, const scope *names) {
    if (!im->tuning) return;
    FOR_EACH (bound, names->bindings)
        if (!bound->value->source && kt_is_variable(bound->value->tensor) &&
            !is_chosen(im->tuning, edit_slot(&im->tuning->e, bound->name)))
            kt_set_trainable(bound->value->tensor, false);
}

/* The recipe */

static const char *keep_string(importer *im, const char *string) {
    return string ? onnx_keep(im, string, strlen(string) + 1) : NULL;
}

static kt_onnx_tuning_options keep_options(importer *im, kt_onnx_tuning_options o) {
    const char **patterns = onnx_keep(im, o.trainable, o.trainable_count * sizeof *patterns);
    for (size_t i = 0; i < o.trainable_count; i++)
        patterns[i] = keep_string(im, patterns[i]);
    o.trainable = patterns;
    o.output = keep_string(im, o.output);
    return o;
}

static kt_list keep_updates(importer *im, const tuning *t) {
    size_t count = t->statistics.count;
    kt_tensor **updates = NEW_ARRAY(&im->memory, kt_tensor *, count);
    for (size_t i = 0; i < count; i++)
        updates[i] = kt_update(t->statistics.items[i]->variable, t->statistics.items[i]->next);
    return (kt_list){count, onnx_keep(im, updates, count * sizeof *updates)};
}

static void check_head(importer *im, const tuning *t, const kt_tensor *output) {
    kt_ints shape = kt_tensor_shape(output);
    bool has_classes = t->options.new_head <= 1;
    FOR_EACH (size, shape)
        has_classes |= *size == t->options.new_head;
    if (!has_classes)
        onnx_refuse(im, "with %" PRId64 " outputs in %s, output '%s' is %s, which is not as many",
                    t->options.new_head, onnx_describe(SHORT_TEXT(256), t->head), t->output,
                    kt_tensor_type_text(output));
}

const recipe *onnx_keep_recipe(importer *im, const named_tensors *outputs) {
    recipe r = {keep_string(im, im->path), keep_string(im, im->options.folder)};
    const tuning *t = im->tuning;
    if (t) {
        while (r.output + 1 < outputs->names.count &&
               !same_text(outputs->names.items[r.output], t->output))
            r.output++;
        check_head(im, t, outputs->tensors.items[r.output]);
        r.options = keep_options(im, t->options);
        r.updates = keep_updates(im, t);
    }
    return onnx_keep(im, &r, sizeof r);
}

size_t kt_onnx_tuned_output(const kt_onnx_model *model) {
    return model ? onnx_recipe_of(model)->output : 0;
}

kt_list kt_onnx_updates(const kt_onnx_model *model) {
    return model ? onnx_recipe_of(model)->updates : KT_NO_TENSORS;
}
