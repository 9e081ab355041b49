/* Trains a small vision transformer on Fashion-MNIST, reading each image as 16 patches. */
#include "classifier.h"
#include "dataset.h"

#include <math.h>

enum { PATCH = 7, GRID = IMAGE_SIDE / PATCH, TOKENS = GRID * GRID };
enum { WIDTH = 64, HIDDEN = 2 * WIDTH, HEADS = 4 };

static kt_tensor *patches(kt_tensor *images) {
    kt_dim count = kt_axis_size(images, 0);
    kt_tensor *x = kt_reshape(images, KT_SHAPE(count, GRID, PATCH, GRID, PATCH));
    x = kt_permute_dimensions(x, KT_AXES(0, 1, 3, 2, 4));
    return kt_reshape(x, KT_SHAPE(count, TOKENS, PATCH * PATCH));
}

/* Self-attention and then a GELU network, each after a norm and beside a residual path. */
static kt_tensor *block(kt_graph *g, const char *name, kt_tensor *x) {
    kt_push_name_scope(g, name);
    kt_tensor *y = kt_nn_layer_norm("attention_norm", x, NULL);
    x = kt_add(x, kt_nn_attention("attention", y, HEADS, NULL));
    y = kt_nn_dense("expand", kt_nn_layer_norm("norm", x, NULL), HIDDEN, NULL);
    x = kt_add(x, kt_nn_dense("project", kt_gelu(y, NULL), WIDTH, NULL));
    kt_pop_name_scope(g);
    return x;
}

static kt_tensor *transformer(kt_tensor *images) {
    kt_graph *g = kt_tensor_graph(images);
    kt_tensor *x = kt_nn_dense("embedding", patches(images), WIDTH, NULL);
    double limit = sqrt(3.0 / WIDTH);
    kt_ints each_token = KT_SHAPE(TOKENS, WIDTH);
    x = kt_add(x, kt_random_uniform_variable(g, "positions", each_token, -limit, limit, NULL));
    x = block(g, "block2", block(g, "block1", x));
    x = kt_mean(kt_nn_layer_norm("norm", x, NULL), KT_REDUCE(.axis = KT_AXES(1)));
    return kt_nn_dense("logits", x, CLASS_COUNT, NULL);
}

int main(int argc, char **argv) {
    return train_by_jit(transformer, argc, argv);
}
