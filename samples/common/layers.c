#include "layers.h"

#include <math.h>

static kt_graph *begin_layer(const char *name, kt_tensor *x) {
    kt_graph *g = kt_tensor_graph(x);
    kt_push_name_scope(g, name);
    return g;
}

static kt_tensor *end_layer(kt_tensor *y) {
    kt_pop_name_scope(kt_tensor_graph(y));
    return y;
}

kt_dim size_of(kt_tensor *x, int64_t axis) {
    kt_ints shape = kt_tensor_shape(x);
    size_t index = axis < 0 ? shape.count + axis : (size_t)axis;
    return index < shape.count ? shape.items[index] : 1;
}

kt_tensor *weights(kt_graph *g, const char *name, kt_ints shape, int64_t fan_in) {
    double limit = sqrt(3.0 / (double)fan_in);
    return kt_random_uniform_variable(g, name, shape, -limit, limit, NULL);
}

static kt_tensor *add_bias(kt_tensor *x) {
    kt_tensor *bias = kt_zeros(kt_tensor_graph(x), "bias", KT_F32, KT_SHAPE(size_of(x, -1)));
    return kt_bias_add(x, bias, NULL);
}

kt_tensor *dense(const char *name, kt_tensor *x, int64_t units) {
    kt_graph *g = begin_layer(name, x);
    int64_t features = size_of(x, -1);
    kt_tensor *kernel = weights(g, "kernel", KT_SHAPE(features, units), features);
    return end_layer(add_bias(kt_dot(x, kernel)));
}

static kt_tensor *conv_kernel(kt_tensor *x, int64_t filters, int64_t rows, int64_t columns) {
    int64_t channels = size_of(x, -1);
    return weights(kt_tensor_graph(x), "kernel", KT_SHAPE(rows, columns, channels, filters),
                   rows * columns * channels);
}

kt_tensor *unbiased_conv(const char *name, kt_tensor *x, int64_t filters, int64_t rows,
                         int64_t columns, const kt_conv_options *options) {
    begin_layer(name, x);
    return end_layer(kt_conv2d(x, conv_kernel(x, filters, rows, columns), options));
}

kt_tensor *conv(const char *name, kt_tensor *x, int64_t filters, int64_t window,
                const kt_conv_options *options) {
    begin_layer(name, x);
    return end_layer(add_bias(kt_conv2d(x, conv_kernel(x, filters, window, window), options)));
}

kt_tensor *dropout(kt_tensor *x, double level) {
    return kt_in_train_phase(kt_dropout(x, level, NULL), x, NULL);
}

kt_tensor *layer_norm(const char *name, kt_tensor *x) {
    kt_graph *g = begin_layer(name, x);
    kt_tensor *gamma = kt_ones(g, "gamma", KT_F32, KT_SHAPE(size_of(x, -1)));
    kt_tensor *beta = kt_zeros(g, "beta", KT_F32, KT_SHAPE(size_of(x, -1)));
    return end_layer(kt_layer_normalization(x, gamma, beta, NULL));
}

enum { INPUT_GATE, FORGET_GATE, CANDIDATE, OUTPUT_GATE, GATE_COUNT };

typedef struct {
    kt_tensor *kernel, *recurrent_kernel, *bias;
} lstm_cell;

static void lstm_step(void *user, kt_tensor *input, kt_list states, kt_results *results) {
    const lstm_cell *cell = user;
    kt_tensor *hidden = states.items[0];
    kt_tensor *memory = states.items[1];
    kt_tensor *from_input = kt_add(kt_dot(input, cell->kernel), cell->bias);
    kt_tensor *total = kt_add(from_input, kt_dot(hidden, cell->recurrent_kernel));
    kt_list gates = kt_split(total, GATE_COUNT, KT_AXIS(-1));
    if (gates.count != GATE_COUNT) return; /* the graph has the error */

    kt_tensor *kept = kt_multiply(kt_sigmoid(gates.items[FORGET_GATE]), memory);
    kt_tensor *candidate = kt_tanh(gates.items[CANDIDATE]);
    memory = kt_add(kept, kt_multiply(kt_sigmoid(gates.items[INPUT_GATE]), candidate));
    kt_tensor *squashed = kt_tanh(memory);
    hidden = kt_multiply(kt_sigmoid(gates.items[OUTPUT_GATE]), squashed);
    kt_yield(results, KT_LIST(hidden, hidden, memory));
}

/* The forget gate starts open, so that early gradients reach far back. */
static kt_tensor *lstm_bias(kt_graph *g, int64_t units) {
    const float by_gate[GATE_COUNT] = {[FORGET_GATE] = 1};
    kt_tensor *gates = kt_constant(g, KT_F32, KT_SHAPE(GATE_COUNT), by_gate);
    return kt_variable_from("bias", kt_repeat_elements(gates, units, 0), NULL);
}

kt_rnn_result lstm_from(const char *name, kt_tensor *x, kt_tensor *hidden, kt_tensor *memory) {
    kt_graph *g = begin_layer(name, x);
    int64_t units = size_of(hidden, -1);
    int64_t features = size_of(x, -1);
    int64_t width = GATE_COUNT * units;
    lstm_cell cell;
    cell.kernel = weights(g, "kernel", KT_SHAPE(features, width), features);
    cell.recurrent_kernel = weights(g, "recurrent_kernel", KT_SHAPE(units, width), width);
    cell.bias = lstm_bias(g, units);

    kt_rnn_result result = kt_rnn(lstm_step, &cell, x, KT_LIST(hidden, memory), NULL);
    kt_pop_name_scope(g);
    return result;
}

kt_rnn_result lstm(const char *name, kt_tensor *x, int64_t units) {
    kt_tensor *zeros = kt_full(kt_tensor_graph(x), KT_F32, KT_SHAPE(size_of(x, 0), units), 0);
    return lstm_from(name, x, zeros, zeros);
}

static kt_tensor *self_attention(const char *name, kt_tensor *x, int64_t heads) {
    begin_layer(name, x);
    int64_t width = size_of(x, -1);
    int64_t depth = width / heads;
    kt_ints by_head = KT_SHAPE(size_of(x, 0), size_of(x, 1), heads, depth);
    kt_tensor *query = kt_reshape(dense("query", x, width), by_head);
    kt_tensor *key = kt_reshape(dense("key", x, width), by_head);
    kt_tensor *value = kt_reshape(dense("value", x, width), by_head);

    kt_tensor *scale = kt_scalar_like(x, 1 / sqrt((double)depth));
    kt_tensor *scores = kt_multiply(kt_einsum("bqhd,bkhd->bhqk", query, key), scale);
    kt_tensor *mixed = kt_einsum("bhqk,bkhd->bqhd", kt_softmax(scores, NULL), value);
    return end_layer(dense("output", kt_reshape(mixed, kt_tensor_shape(x)), width));
}

kt_tensor *transformer_block(const char *name, kt_tensor *x, int64_t heads, int64_t hidden_units) {
    begin_layer(name, x);
    x = kt_add(x, self_attention("attention", layer_norm("attention_norm", x), heads));
    kt_tensor *hidden = kt_gelu(dense("expand", layer_norm("norm", x), hidden_units), NULL);
    return end_layer(kt_add(x, dense("project", hidden, size_of(x, -1))));
}
