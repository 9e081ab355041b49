/* Finding weights and layers, and making new weights. */
#include <math.h>

#include "onnx/tuning/edits.h"
#include "runtime/for_compiler.h"

#define TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name

bool is_float_type(int64_t type) {
    return type == TYPE(FLOAT) || type == TYPE(FLOAT16) || type == TYPE(BFLOAT16) ||
           type == TYPE(DOUBLE);
}

bool can_be_variable(const tensor_proto *tensor) {
    return tensor && is_float_type(tensor->data_type) && tensor->n_dims;
}

static tensor_proto *stored_in(editor *e, const slot *s) {
    if (!proto_is(e, s->maker, "Constant")) return s->initializer;
    const attribute_proto *given = proto_attribute(s->maker, "value");
    return given ? given->t : NULL;
}

/* Notes what `maker` does to a weight. False if it makes something else of it. */
static bool pass_through(editor *e, const node_proto *maker, weight *w) {
    if (!maker || !proto_has_input(maker, 0)) return false;
    if (proto_is(e, maker, "Transpose")) {
        const attribute_proto *order = proto_attribute(maker, "perm");
        w->is_transposed ^= !order || (order->n_ints && order->ints[0]);
        w->is_reshaped |= order && order->n_ints != 2;
    } else if (proto_is(e, maker, "Cast")) {
        if (!w->type) w->type = (int32_t)proto_int(maker, "to", 0);
    } else if (same_text(maker->op_type, "DequantizeLinear") && proto_has_input(maker, 1)) {
        const tensor_proto *scale = stored_in(e, edit_slot(e, maker->input[1]));
        if (!w->type) w->type = (int32_t)proto_int(maker, "output_dtype", 0);
        if (!w->type) w->type = scale ? scale->data_type : TYPE(FLOAT);
        w->is_quantized = true;
    } else if (proto_is(e, maker, "Reshape") || proto_is(e, maker, "Unsqueeze") ||
               proto_is(e, maker, "Squeeze")) {
        w->is_reshaped = true;
    } else {
        return proto_is(e, maker, "Identity") || proto_is(e, maker, "QuantizeLinear");
    }
    return true;
}

weight weight_of(editor *e, const node_proto *node, size_t index) {
    enum { MOST_STEPS = 8 };
    weight w = {0};
    for (int steps = 0; steps < MOST_STEPS && proto_has_input(node, index); steps++, index = 0) {
        w.home = edit_slot(e, node->input[index]);
        w.tensor = stored_in(e, w.home);
        node = w.home->maker;
        if (w.tensor || !pass_through(e, node, &w)) break;
    }
    if (w.tensor && !w.type) w.type = w.tensor->data_type;
    return w;
}

/* Layers */

static bool read_packed_layer(editor *e, layer *l) {
    l->is_packed = l->weight.is_quantized = true;
    l->weight.type = weight_of(e, l->node, 2).type; /* of the scales */
    l->rank = 2;
    l->shape[0] = proto_int(l->node, "K", 0);
    l->shape[1] = proto_int(l->node, "N", 0);
    l->outputs_axis = 1;
    return proto_int(l->node, "transB", 1); /* the other form serves a backward pass */
}

static bool read_layer(editor *e, layer *l) {
    const node_proto *node = l->node;
    const weight *w = &l->weight;
    if (proto_is(e, node, "com.microsoft.MatMulNBits") ||
        proto_is(e, node, "com.microsoft.MatMulBnb4"))
        return read_packed_layer(e, l);
    l->rank = w->tensor->n_dims;
    if (w->is_reshaped || l->rank < 2 || l->rank > KT_MAX_RANK) return false;
    for (size_t axis = 0; axis < l->rank; axis++)
        l->shape[axis] = w->tensor->dims[w->is_transposed ? l->rank - 1 - axis : axis];
    if (proto_is(e, node, "Conv")) return l->rank > 2 && proto_int(node, "group", 1) == 1;
    l->outputs_axis = !proto_int(node, "transB", 0);
    return l->rank == 2 && (proto_is(e, node, "MatMul") || proto_is(e, node, "Gemm"));
}

bool layer_of(editor *e, node_proto *node, layer *found) {
    *found = (layer){node, weight_of(e, node, 1)};
    if (!found->weight.tensor || !proto_has_input(node, 0) || node->n_output != 1) return false;
    if (!read_layer(e, found) || !is_float_type(found->weight.type)) return false;
    for (size_t axis = 0; axis < found->rank; axis++)
        if (found->shape[axis] < 1) return false;
    return true;
}

/* New weights */

/* Its elements are uniform within `spread` of `middle`. */
static tensor_proto *new_tensor(tuning *t, int32_t type, kt_ints shape, float middle,
                                float spread) {
    importer *im = t->e.im;
    double elements = 1;
    FOR_EACH (size, shape)
        elements *= (double)*size;
    if (!(elements >= 1 && elements <= INT32_MAX))
        onnx_refuse(im, "a new weight would have %.0f elements, and may have from 1 to %d",
                    elements, INT32_MAX);
    size_t count = (size_t)elements;
    kt_dtype dtype = onnx_dtype(im, type, "a new weight");
    void *data = arena_alloc(&im->memory, count, kt_dtype_size(dtype));
    t->drawn_count += spread != 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = spread ? kt_rt_philox(i, t->drawn_count, t->options.seed) : 0;
        float number = middle + spread * ((float)(bits >> 40) * 0x1p-23F - 1);
        switch (dtype) {
        case KT_F16: ((uint16_t *)data)[i] = kt_rt_f32_to_f16(number); break;
        case KT_BF16: ((uint16_t *)data)[i] = kt_rt_f32_to_bf16(number); break;
        case KT_F32: ((float *)data)[i] = number; break;
        default: ((double *)data)[i] = number;
        }
    }
    tensor_proto *tensor = proto_new_tensor(im, type, shape);
    proto_set_data(tensor, data, count * kt_dtype_size(dtype));
    return tensor;
}

tensor_proto *filled_tensor(tuning *t, int32_t type, kt_ints shape, float fill) {
    return new_tensor(t, type, shape, fill, 0);
}

/* As PyTorch starts a layer. */
tensor_proto *drawn_weights(tuning *t, const layer *l, int64_t outputs) {
    layer resized = *l;
    resized.shape[l->outputs_axis] = outputs;
    double inputs = 1;
    for (size_t axis = 0; axis < l->rank; axis++)
        if (axis != l->outputs_axis) inputs *= (double)l->shape[axis];
    return new_tensor(t, l->weight.type, (kt_ints){l->rank, resized.shape}, 0,
                      (float)(1 / sqrt(inputs)));
}

void fill_from(importer *im, tensor_proto *tensor, kt_tensor *x) {
    onnx_check(im);
    kt_ints shape = kt_tensor_shape(x);
    if (shape.count != tensor->n_dims ||
        (shape.count && memcmp(shape.items, tensor->dims, shape.count * sizeof(int64_t)) != 0) ||
        kt_tensor_dtype(x) != onnx_dtype(im, tensor->data_type, "a weight"))
        onnx_refuse(im, "the file has changed since it was imported: '%s' was %s", tensor->name,
                    kt_tensor_type_text(x));
    size_t bytes = (size_t)kt_count_params(x) * kt_dtype_size(kt_tensor_dtype(x));
    proto_set_data(tensor, arena_alloc(&im->memory, bytes, 1), bytes);
    kt_get_value(x, tensor->raw_data.data, bytes);
    onnx_check(im);
}
