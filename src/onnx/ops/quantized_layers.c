/* ONNX Runtime's ops that stand for a float op between quantized tensors. Each dequantizes its
 * operands, and takes the rule of that op. */
#include "onnx/ops/rules.h"

/* A node with the attributes and the outputs of `n`, and no inputs yet. */
static node *float_twin(const node *n, const char *op_name) {
    enum { MOST_FIXED_INPUTS = 16 };
    node *twin = arena_copy(&n->im->memory, n, 1, sizeof *n);
    twin->op = onnx_find_op(op_name);
    REQUIRE(n, twin->op, "it needs %s, which is not supported", op_name);
    twin->inputs = NEW_ARRAY(&n->im->memory, value *, MAX(n->input_count, MOST_FIXED_INPUTS));
    twin->input_count = 0;
    return twin;
}

static void give(node *twin, kt_tensor *x) {
    twin->inputs[twin->input_count++] = x ? value_new(twin->im, x, VARYING) : NULL;
}

static kt_tensor *result_of(node *twin) {
    node_apply(twin);
    REQUIRE(twin, twin->outputs[0], "its output has no name");
    return twin->outputs[0]->tensor;
}

static kt_tensor *take_outputs(node *n, const node *twin) {
    for (size_t i = 0; i < n->output_count; i++)
        if (twin->outputs[i]) node_set(n, i, twin->outputs[i]->tensor);
    return NULL;
}

static kt_tensor *dequantized(const node *n, size_t data, size_t scale, size_t zero_point) {
    if (!node_has(n, data)) return NULL;
    return kt_dequantize(node_input(n, data), node_input(n, scale), node_optional(n, zero_point),
                         NULL);
}

/* Most ops have the scale and the zero point after each tensor. */
static kt_tensor *operand_at(const node *n, size_t index) {
    node_value(n, index);
    return dequantized(n, index, index + 1, index + 2);
}

static kt_tensor *quantized_like(const node *n, kt_tensor *y, size_t scale, size_t like) {
    return kt_quantize(y, node_input(n, scale), node_optional(n, scale + 1),
                       KT_QUANTIZE(.dtype = kt_tensor_dtype(node_input(n, like))));
}

kt_tensor *onnx_channels_first(node *n, kt_tensor *x) {
    return node_int(n, "channels_last", 0) && rank_of(x) > 1 ? onnx_move_axis(x, rank_of(x) - 1, 1)
                                                             : x;
}

kt_tensor *onnx_channels_back(node *n, kt_tensor *y) {
    return node_int(n, "channels_last", 0) && rank_of(y) > 1 ? onnx_move_axis(y, 1, rank_of(y) - 1)
                                                             : y;
}

/* The QLinear ops, which are named after their float ones */

static node *unprefixed_twin(const node *n) {
    return float_twin(n, n->proto->op_type + strlen("QLinear"));
}

kt_tensor *import_qlinear(node *n) {
    node *twin = unprefixed_twin(n);
    twin->opset = node_int(n, "opset", 13);
    size_t output_scale = (size_t)n->op->most_inputs - 2;
    for (size_t i = 0; i < output_scale; i += 3)
        give(twin, onnx_channels_first(n, operand_at(n, i)));
    return onnx_channels_back(n, quantized_like(n, result_of(twin), output_scale, 0));
}

kt_tensor *import_qlinear_where(node *n) {
    kt_tensor *y = kt_prim_select(node_input(n, 0), operand_at(n, 1), operand_at(n, 4));
    return quantized_like(n, y, 7, 1);
}

kt_tensor *import_qlinear_concat(node *n) {
    node *twin = unprefixed_twin(n);
    for (size_t i = 2; i < MAX(n->input_count, 3); i += 3)
        give(twin, quantized_like(n, operand_at(n, i), 0, 2));
    return result_of(twin);
}

kt_tensor *import_nhwc_max_pool(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 3, KT_MAX_RANK);
    node *twin = float_twin(n, "MaxPool");
    give(twin, onnx_move_axis(x, rank_of(x) - 1, 1));
    return onnx_move_axis(result_of(twin), 1, rank_of(x) - 1);
}

/* Layers with quantized weights */

static kt_tensor *round_dynamically(kt_tensor *x) {
    quantized q = onnx_quantize_dynamically(x);
    return kt_straight_through(kt_dequantize(q.steps, q.scale, q.zero_point, NULL), x);
}

/* From [directions, inputs, gates], with a scale for each direction or also for each gate. */
static kt_tensor *recurrent_weights(const node *n, size_t data, size_t scale) {
    kt_tensor *weights = kt_prim_transpose(node_input_of_rank(n, data, 3, 3), KT_INTS(0, 2, 1));
    kt_tensor *parameters[2];
    for (size_t i = 0; i < 2; i++) {
        kt_tensor *given = node_input_of_rank(n, scale + i, 1, 2);
        parameters[i] = kt_prim_reshape(
            given, KT_SHAPE(size_of(given, 0), onnx_product(given, 1, rank_of(given)), 1));
    }
    return kt_dequantize(weights, parameters[0], parameters[1], NULL);
}

kt_tensor *import_dynamic_quantize_lstm(node *n) {
    enum { WEIGHTS = 1, RECURRENCE, BIASES, WEIGHTS_SCALE = 8, RECURRENCE_SCALE = 10 };
    node *twin = float_twin(n, "LSTM");
    give(twin, round_dynamically(node_input(n, 0)));
    give(twin, recurrent_weights(n, WEIGHTS, WEIGHTS_SCALE));
    give(twin, recurrent_weights(n, RECURRENCE, RECURRENCE_SCALE));
    for (size_t i = BIASES; i < WEIGHTS_SCALE; i++)
        give(twin, node_optional(n, i));
    twin->outputs = NEW_ARRAY(&n->im->memory, value *, n->output_count);
    onnx_lstm(twin, round_dynamically);
    return take_outputs(n, twin);
}

kt_tensor *import_qattention(node *n) {
    enum { INPUT, WEIGHTS, BIAS, INPUT_SCALE, WEIGHTS_SCALE, MASK, INPUT_ZERO, WEIGHTS_ZERO, PAST };
    node *twin = float_twin(n, "com.microsoft.Attention");
    kt_tensor *x = dequantized(n, INPUT, INPUT_SCALE, INPUT_ZERO);
    kt_tensor *smooth = node_value(n, INPUT)->smooth;
    give(twin,
         smooth ? kt_straight_through(x, kt_multiply(smooth, as_scalar(node_input(n, INPUT_SCALE))))
                : x);
    give(twin, dequantized(n, WEIGHTS, WEIGHTS_SCALE, WEIGHTS_ZERO));
    give(twin, node_input(n, BIAS));
    give(twin, node_optional(n, MASK));
    give(twin, node_optional(n, PAST));
    node_apply(twin);
    return take_outputs(n, twin);
}

kt_tensor *import_qembed_layer_normalization(node *n) {
    enum { TABLES = 2, MASK = 7, SCALES, ZERO_POINTS = SCALES + MASK - TABLES };
    node *twin = float_twin(n, "com.microsoft.EmbedLayerNormalization");
    for (size_t i = 0; i <= MASK; i++)
        give(twin, i < TABLES || i == MASK
                       ? node_optional(n, i)
                       : dequantized(n, i, SCALES + i - TABLES, ZERO_POINTS + i - TABLES));
    node_apply(twin);
    return take_outputs(n, twin);
}
