/* Trains a small vision transformer on Fashion-MNIST, reading each image as 16 patches. */
#include "classifier.h"
#include "dataset.h"
#include "layers.h"

enum { PATCH = 7, GRID = IMAGE_SIDE / PATCH, TOKENS = GRID * GRID, WIDTH = 64, HEADS = 4 };

static kt_tensor *patches(kt_tensor *images) {
    kt_dim count = size_of(images, 0);
    kt_tensor *x = kt_reshape(images, KT_SHAPE(count, GRID, PATCH, GRID, PATCH));
    x = kt_permute_dimensions(x, KT_AXES(0, 1, 3, 2, 4));
    return kt_reshape(x, KT_SHAPE(count, TOKENS, PATCH * PATCH));
}

static kt_tensor *transformer(kt_tensor *images) {
    kt_tensor *x = dense("embedding", patches(images), WIDTH);
    x = kt_add(x, weights(kt_tensor_graph(x), "positions", KT_SHAPE(TOKENS, WIDTH), WIDTH));
    x = transformer_block("block1", x, HEADS, 2 * WIDTH);
    x = transformer_block("block2", x, HEADS, 2 * WIDTH);
    x = kt_mean(layer_norm("norm", x), KT_REDUCE(.axis = KT_AXES(1)));
    return dense("logits", x, CLASS_COUNT);
}

int main(int argc, char **argv) {
    return train_by_jit(transformer, argc, argv);
}
