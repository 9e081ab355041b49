/* Writing a model again, with the values that its variables have now. */
#include <errno.h>
#include <stdio.h>

#include "onnx/tuning/edits.h"
#include "support/file_set.h"

typedef struct {
    importer im;
    const kt_onnx_model *model;
    const char *path, *data_path;
    file_set files;
    FILE *file; /* the one that is being written */
    const char *file_path;
    size_t file_bytes;
    bool has_external_data;
} saving;

/* Going through the tensors */

typedef void tensor_visitor(saving *s, tensor_proto *tensor);

static void visit_graph(saving *s, const graph_proto *graph, tensor_visitor *visit);

static void visit_attributes(saving *s, attribute_proto *const *attributes, size_t count,
                             tensor_visitor *visit) {
    for (size_t i = 0; i < count; i++) {
        if (attributes[i]->t) visit(s, attributes[i]->t);
        if (attributes[i]->g) visit_graph(s, attributes[i]->g, visit);
    }
}

static void visit_graph(saving *s, const graph_proto *graph, tensor_visitor *visit) {
    for (size_t i = 0; i < graph->n_initializer; i++)
        visit(s, graph->initializer[i]);
    for (size_t i = 0; i < graph->n_node; i++)
        visit_attributes(s, graph->node[i]->attribute, graph->node[i]->n_attribute, visit);
}

static void visit_tensors(saving *s, tensor_visitor *visit) {
    const model_proto *model = s->im.model;
    visit_graph(s, model->graph, visit);
    for (size_t i = 0; i < model->n_functions; i++) {
        const function_proto *f = model->functions[i];
        visit_attributes(s, f->attribute_proto, f->n_attribute_proto, visit);
        for (size_t k = 0; k < f->n_node; k++)
            visit_attributes(s, f->node[k]->attribute, f->node[k]->n_attribute, visit);
    }
}

static bool is_external(const tensor_proto *tensor) {
    return tensor->data_location != ONNX__TENSOR_PROTO__DATA_LOCATION__DEFAULT;
}

static void note_external(saving *s, tensor_proto *tensor) {
    s->has_external_data |= is_external(tensor);
}

/* The new contents */

static void fill_variables(saving *s) {
    const graph_proto *graph = s->im.model->graph;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        tensor_proto *tensor = graph->initializer[i];
        kt_tensor *x = kt_onnx_value(s->model, tensor->name);
        bool is_merged = s->im.tuning && map_get_at(&s->im.tuning->is_merged, tensor);
        if (kt_is_variable(x) && !is_merged) fill_from(&s->im, tensor, x);
    }
}

/* A new head changes the sizes of the outputs that follow it. */
static void declare_outputs(saving *s) {
    const graph_proto *graph = s->im.model->graph;
    for (size_t i = 0; i < graph->n_output; i++) {
        const Onnx__TypeProto *type = graph->output[i]->type;
        const kt_tensor *y = kt_onnx_value(s->model, graph->output[i]->name);
        if (!y || !type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) continue;
        const Onnx__TensorShapeProto *declared = type->tensor_type->shape;
        kt_ints shape = kt_tensor_shape(y);
        for (size_t axis = 0; declared && axis < MIN(declared->n_dim, shape.count); axis++) {
            Onnx__TensorShapeProto__Dimension *dim = declared->dim[axis];
            if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
                dim->dim_value > 0 && kt_dim_is_constant(shape.items[axis]))
                dim->dim_value = shape.items[axis];
        }
    }
}

/* Files */

static _Noreturn void refuse_file(saving *s) {
    onnx_refuse(&s->im, "cannot write '%s': %s", s->file_path, strerror(errno));
}

static void begin_file(saving *s, const char *path) {
    text *error = SHORT_TEXT(512);
    const char *draft = file_set_add(&s->files, &s->im.memory, path, error);
    if (!draft) onnx_refuse(&s->im, "%s", text_string(error));
    s->file_path = path;
    s->file_bytes = 0;
    s->file = fopen(draft, "wb");
    if (!s->file) refuse_file(s);
}

static void write_bytes(saving *s, const void *data, size_t bytes) {
    if (bytes && fwrite(data, 1, bytes, s->file) != bytes) refuse_file(s);
    s->file_bytes += bytes;
}

static void end_file(saving *s) {
    FILE *file = s->file;
    s->file = NULL;
    if (fclose(file) != 0) refuse_file(s);
}

static Onnx__StringStringEntryProto *new_entry(arena *memory, const char *key,
                                               const char *content) {
    Onnx__StringStringEntryProto *entry = NEW(memory, Onnx__StringStringEntryProto);
    onnx__string_string_entry_proto__init(entry);
    entry->key = (char *)key;
    entry->value = (char *)content;
    return entry;
}

/* Small tensors stay in the model, where shape inference can read them. */
static void move_out(saving *s, tensor_proto *tensor) {
    enum { LEAST_BYTES = 1024, ALIGNMENT = 64 };
    importer *im = &s->im;
    arena *memory = &im->memory;
    size_t bytes = is_external(tensor) ? onnx_external_bytes(im, tensor) : tensor->raw_data.len;
    if (!is_external(tensor) && bytes < LEAST_BYTES) return;
    write_bytes(s, (char[ALIGNMENT]){0}, -s->file_bytes % ALIGNMENT);
    const char *slash = strrchr(s->data_path, '/');
    Onnx__StringStringEntryProto *entries[] = {
        new_entry(memory, "location", slash ? slash + 1 : s->data_path),
        new_entry(memory, "offset", text_format(memory, "%zu", s->file_bytes)),
        new_entry(memory, "length", text_format(memory, "%zu", bytes)),
    };
    write_bytes(s,
                is_external(tensor) ? onnx_read_external(im, tensor, bytes) : tensor->raw_data.data,
                bytes);
    arena_free(&im->passing);
    tensor->has_raw_data = false;
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->n_external_data = COUNT_OF(entries);
    tensor->external_data = arena_copy(memory, entries, COUNT_OF(entries), sizeof *entries);
}

typedef struct {
    ProtobufCBuffer buffer;
    saving *s;
} sink;

static void pour(ProtobufCBuffer *buffer, size_t bytes, const uint8_t *data) {
    write_bytes(((sink *)buffer)->s, data, bytes);
}

static void write_files(saving *s) {
    const model_proto *model = s->im.model;
    if (s->has_external_data || onnx__model_proto__get_packed_size(model) > INT32_MAX) {
        s->data_path = text_format(&s->im.memory, "%s.data", s->path);
        begin_file(s, s->data_path);
        visit_tensors(s, move_out);
        end_file(s);
    }
    begin_file(s, s->path);
    onnx__model_proto__pack_to_buffer(model, &(&(sink){{pour}, s})->buffer);
    end_file(s);
    text *error = SHORT_TEXT(512);
    if (!file_set_commit(&s->files, error)) onnx_refuse(&s->im, "%s", text_string(error));
}

static void save(void *context) {
    enum { FREE_INITIALIZERS = 4 }; /* the IR version from which one need not be an input */
    saving *s = context;
    importer *im = &s->im;
    const recipe *r = onnx_recipe_of(s->model);
    if (!s->path) onnx_refuse(im, "the path is NULL");
    if (!r->path) onnx_refuse(im, "only a model that came from a file can be saved");
    im->path = r->path;
    im->options.folder = r->folder;
    size_t bytes;
    const uint8_t *data = onnx_read_file(im, &bytes);
    model_proto *model = (model_proto *)(im->model = onnx_decode(im, data, bytes));
    arena_free(&im->passing);

    onnx_survey(im);
    visit_tensors(s, note_external);
    onnx_tune(im, r->options.size ? &r->options : NULL, s->model);
    fill_variables(s);
    if (r->options.new_head) declare_outputs(s);
    model->ir_version = MAX(model->ir_version, FREE_INITIALIZERS);
    write_files(s);
}

kt_status kt_onnx_save(const kt_onnx_model *model, const char *path) {
    if (!model) return KT_ERROR_ARGUMENT;
    kt_graph *g = kt_tensor_graph(model->outputs.items[0]);
    if (kt_graph_error(g)) return KT_ERROR_GRAPH;
    saving s = {{g}, model, path};
    bool is_saved = onnx_attempt(&s.im, save, &s);
    if (s.file) fclose(s.file);
    text *error = SHORT_TEXT(1024);
    if (!is_saved) text_printf(error, "%s", kt_graph_error(g));
    file_set_close(&s.files, error->chars);
    arena_free(&s.im.passing);
    arena_free(&s.im.memory);
    if (is_saved) return KT_OK;
    kt_graph_clear_error(g);
    kt_graph_fail(g, error->chars);
    if (s.im.path) onnx_locate_error(g, s.im.path);
    return KT_ERROR_FILE;
}
