/* Reading and making single messages of a decoded model. */
#include "onnx/importer.h"

const char *onnx_describe(text *out, const node_proto *proto) {
    if (*proto->name || !proto->n_output)
        text_printf(out, "node '%.200s'", proto->name);
    else
        text_printf(out, "the node that makes '%.200s'", proto->output[0]);
    return text_string(out);
}

const char *onnx_text_of(importer *im, ProtobufCBinaryData bytes) {
    char *string = NEW_ARRAY(&im->memory, char, bytes.len + 1);
    return bytes.len ? memcpy(string, bytes.data, bytes.len) : string;
}

tensor_proto *proto_new_tensor(importer *im, int32_t type, kt_ints shape) {
    tensor_proto *tensor = NEW(&im->memory, tensor_proto);
    onnx__tensor_proto__init(tensor);
    tensor->has_data_type = true;
    tensor->data_type = type;
    tensor->n_dims = shape.count;
    tensor->dims = arena_copy(&im->memory, shape.items, shape.count, sizeof(int64_t));
    return tensor;
}

void proto_set_data(tensor_proto *tensor, void *data, size_t bytes) {
    tensor->n_float_data = tensor->n_double_data = tensor->n_int32_data = 0;
    tensor->n_external_data = 0;
    tensor->has_data_location = false;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__DEFAULT;
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){bytes, data};
}

bool proto_is(importer *im, const node_proto *node, const char *op) {
    return node && same_text(onnx_op_name(im, node), op) && !onnx_callee(im, node);
}

attribute_proto *proto_attribute(const node_proto *node, const char *name) {
    for (size_t i = 0; i < node->n_attribute; i++)
        if (same_text(node->attribute[i]->name, name)) return node->attribute[i];
    return NULL;
}

int64_t proto_int(const node_proto *node, const char *name, int64_t usual) {
    const attribute_proto *found = proto_attribute(node, name);
    return found ? found->i : usual;
}

bool proto_has_input(const node_proto *node, size_t index) {
    return index < node->n_input && *node->input[index];
}
