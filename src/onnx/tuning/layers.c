/* Knowing a layer in each of its spellings. */
#include "onnx/tuning/edits.h"

static node_proto *maker_of(editor *e, const node_proto *node, size_t index) {
    return node && proto_has_input(node, index) ? edit_slot(e, node->input[index])->maker : NULL;
}

/* Mul(Cast(MatMulInteger(...)), scales), as dynamic quantization writes a MatMul. */
static const node_proto *product_behind(editor *e, const node_proto *node) {
    for (size_t i = 0; i < 2 && proto_is(e->im, node, "Mul"); i++) {
        const node_proto *cast = maker_of(e, node, i), *product = maker_of(e, cast, 0);
        if (proto_is(e->im, cast, "Cast") && proto_is(e->im, product, "MatMulInteger"))
            return product;
    }
    return node;
}

static bool read_shape(layer *l) {
    const weight *w = &l->weight;
    l->rank = w->tensor->n_dims;
    if (w->is_reshaped || l->rank < 2 || l->rank > KT_MAX_RANK) return false;
    for (size_t axis = 0; axis < l->rank; axis++)
        l->shape[axis] = w->tensor->dims[w->is_transposed ? l->rank - 1 - axis : axis];
    return true;
}

static bool pack(layer *l, int32_t type) {
    l->is_packed = l->weight.is_quantized = true;
    l->weight.type = type;
    l->outputs_axis = 1;
    return l->rank == 2;
}

static bool read_blocks(editor *e, layer *l) {
    l->rank = 2;
    l->shape[0] = proto_int(l->node, "K", 0);
    l->shape[1] = proto_int(l->node, "N", 0);
    return pack(l, weight_of(e, l->node, 2).type) && /* that of the scales */
           proto_int(l->node, "transB", 1);          /* the other form serves a backward pass */
}

/* The layer's input is what was quantized for it. */
static bool read_integers(editor *e, layer *l) {
    const node_proto *quantizer = maker_of(e, l->product, 0);
    if (!proto_is(e->im, quantizer, "DynamicQuantizeLinear") || !proto_has_input(quantizer, 0))
        return false;
    l->input = quantizer->input[0];
    return pack(l, ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT);
}

static bool read_layer(editor *e, layer *l) {
    const node_proto *node = l->node;
    if (proto_is(e->im, node, "com.microsoft.MatMulNBits") ||
        proto_is(e->im, node, "com.microsoft.MatMulBnb4"))
        return read_blocks(e, l);
    if (!read_shape(l)) return false;
    if (l->product != node || proto_is(e->im, node, "com.microsoft.MatMulIntegerToFloat"))
        return read_integers(e, l);
    if (proto_is(e->im, node, "com.microsoft.DynamicQuantizeMatMul"))
        return pack(l, ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT);
    if (proto_is(e->im, node, "Conv")) return l->rank > 2 && proto_int(node, "group", 1) == 1;
    l->outputs_axis = !proto_int(node, "transB", 0);
    return l->rank == 2 && (proto_is(e->im, node, "MatMul") || proto_is(e->im, node, "Gemm"));
}

bool layer_of(editor *e, node_proto *node, layer *found) {
    const node_proto *product = product_behind(e, node);
    if (!proto_has_input(product, 0) || node->n_input < 2 || node->n_output != 1) return false;
    *found = (layer){node, product, product->input[0], weight_of(e, product, 1)};
    if (!found->weight.tensor || !read_layer(e, found)) return false;
    for (size_t axis = 0; axis < found->rank; axis++)
        if (found->shape[axis] < 1) return false;
    return is_float_type(found->weight.type);
}
