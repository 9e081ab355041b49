/* Finding the stored tensor behind an input. */
#include "onnx/tuning/edits.h"

#define TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name

bool is_float_type(int64_t type) {
    return type == TYPE(FLOAT) || type == TYPE(FLOAT16) || type == TYPE(BFLOAT16) ||
           type == TYPE(DOUBLE);
}

bool can_be_variable(const tensor_proto *tensor) {
    return tensor && is_float_type(tensor->data_type) && tensor->n_dims;
}

static tensor_proto *stored_in(editor *e, const slot *s) {
    if (!proto_is(e->im, s->maker, "Constant")) return s->initializer;
    const attribute_proto *given = proto_attribute(s->maker, "value");
    return given ? given->t : NULL;
}

/* Notes what `maker` does to a weight. False if it makes something else of it. */
static bool pass_through(editor *e, const node_proto *maker, weight *w) {
    if (!maker || !proto_has_input(maker, 0)) return false;
    if (proto_is(e->im, maker, "Transpose")) {
        const attribute_proto *order = proto_attribute(maker, "perm");
        w->is_transposed ^= !order || (order->n_ints && order->ints[0]);
        w->is_reshaped |= order && order->n_ints != 2;
    } else if (proto_is(e->im, maker, "Cast")) {
        if (!w->type) w->type = (int32_t)proto_int(maker, "to", 0);
    } else if (same_text(maker->op_type, "DequantizeLinear") && proto_has_input(maker, 1)) {
        const tensor_proto *scale = stored_in(e, edit_slot(e, maker->input[1]));
        if (!w->type) w->type = (int32_t)proto_int(maker, "output_dtype", 0);
        if (!w->type) w->type = scale ? scale->data_type : TYPE(FLOAT);
        w->is_quantized = true;
    } else if (proto_is(e->im, maker, "Reshape") || proto_is(e->im, maker, "Unsqueeze") ||
               proto_is(e->im, maker, "Squeeze")) {
        w->is_reshaped = true;
    } else {
        return proto_is(e->im, maker, "Identity") || proto_is(e->im, maker, "QuantizeLinear");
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
