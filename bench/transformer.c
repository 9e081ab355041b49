#include "transformer.h"

#include <math.h>

/* Spelled out with a plain softmax, as imported models have it, and so not kt_nn_attention. */
static kt_tensor *self_attention(kt_tensor *x, int64_t heads) {
    int64_t width = kt_axis_size(x, -1), depth = width / heads;
    kt_ints by_head = KT_SHAPE(kt_axis_size(x, 0), kt_axis_size(x, 1), heads, depth);
    kt_tensor *query = kt_reshape(kt_nn_dense("query", x, width, NULL), by_head);
    kt_tensor *key = kt_reshape(kt_nn_dense("key", x, width, NULL), by_head);
    kt_tensor *value = kt_reshape(kt_nn_dense("value", x, width, NULL), by_head);

    kt_tensor *scale = kt_scalar_like(x, 1 / sqrt((double)depth));
    kt_tensor *scores = kt_multiply(kt_einsum("bqhd,bkhd->bhqk", query, key), scale);
    kt_tensor *mixed = kt_einsum("bhqk,bkhd->bqhd", kt_softmax(scores, NULL), value);
    return kt_nn_dense("output", kt_reshape(mixed, kt_tensor_shape(x)), width, NULL);
}

kt_tensor *transformer_block(const char *name, kt_tensor *x, int64_t heads, int64_t hidden_units) {
    kt_graph *g = kt_tensor_graph(x);
    kt_push_name_scope(g, name);
    kt_tensor *y = kt_nn_layer_norm("attention_norm", x, NULL);
    kt_push_name_scope(g, "attention");
    y = self_attention(y, heads);
    kt_pop_name_scope(g);
    x = kt_add(x, y);
    y = kt_nn_dense("expand", kt_nn_layer_norm("norm", x, NULL), hidden_units, NULL);
    x = kt_add(x, kt_nn_dense("project", kt_gelu(y, NULL), kt_axis_size(x, -1), NULL));
    kt_pop_name_scope(g);
    return x;
}
