/* The API in a build without the importer. */
#include "keratin/onnx.h"

const kt_onnx_model *kt_onnx_parse(kt_graph *graph, const void *data, size_t bytes,
                                   const kt_onnx_options *options) {
    (void)data, (void)bytes, (void)options;
    kt_graph_fail(graph, "this Keratin was built without ONNX; configure it with -Donnx=enabled");
    return NULL;
}

const kt_onnx_model *kt_onnx_import(kt_graph *graph, const char *path,
                                    const kt_onnx_options *options) {
    return kt_onnx_parse(graph, path, 0, options);
}

kt_tensor *kt_onnx_value(const kt_onnx_model *model, const char *name) {
    (void)model, (void)name;
    return NULL;
}

kt_onnx_output_kind kt_onnx_output_is(const kt_onnx_model *model, size_t index) {
    (void)model, (void)index;
    return KT_ONNX_OUTPUT_UNKNOWN;
}

kt_tensor *kt_onnx_logits(const kt_onnx_model *model, size_t index,
                          const kt_onnx_logits_options *options) {
    (void)model, (void)index, (void)options;
    return NULL;
}

size_t kt_onnx_state_count(const kt_onnx_model *model) {
    (void)model;
    return 0;
}

size_t kt_onnx_tuned_output(const kt_onnx_model *model) {
    (void)model;
    return 0;
}

kt_list kt_onnx_updates(const kt_onnx_model *model) {
    (void)model;
    return KT_NO_TENSORS;
}

kt_status kt_onnx_save(const kt_onnx_model *model, const char *path) {
    (void)model, (void)path;
    return KT_ERROR_ARGUMENT;
}
