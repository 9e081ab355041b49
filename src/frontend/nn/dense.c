/* Dense layers, their low-rank adapters, embeddings and dropout. */
#include "frontend/nn/layer.h"
#include "keratin/index.h"
#include "keratin/linalg.h"

static kt_tensor *matrix(const layer *self, const char *name, int64_t in, int64_t out,
                         kt_initializer initializer) {
    return layer_weights(self, name, KT_SHAPE(in, out), (fans){(double)in, (double)out},
                         initializer);
}

static kt_tensor *project(kt_tensor *x, kt_tensor *kernel) {
    return x->type.rank == 1 ? kt_matmul(x, kernel) : kt_dot(x, kernel);
}

/* Two thin products, so that neither pass makes a matrix of the kernel's size. */
static kt_tensor *adapter(const layer *self, kt_tensor *x, int64_t units, int64_t rank,
                          double alpha, kt_initializer initializer) {
    rank = layer_count(self->g, rank, "the rank");
    kt_tensor *a = matrix(self, "lora_kernel_a", layer_features(x, -1), rank,
                          initializer ? initializer : KT_HE_UNIFORM);
    kt_tensor *b = kt_zeros(self->g, "lora_kernel_b", self->dtype, KT_SHAPE(rank, units));
    return project(times(project(x, a), alpha ? alpha / (double)rank : 1), b);
}

kt_tensor *kt_nn_dense(const char *name, kt_tensor *x, int64_t units,
                       const kt_nn_dense_options *options) {
    API_OP(x);
    API_OPTIONS(kt_nn_dense_options, given, options);
    LAYER_BEGIN(x, name, "dense", given.shared);
    if (given.lora_alpha && !given.lora_rank) return ir_fail(g, "lora_alpha needs a lora_rank");
    units = layer_count(g, units, "the number of units");
    kt_tensor *kernel = matrix(&self, "kernel", layer_features(x, -1), units, given.initializer);
    kt_tensor *y = project(x, kernel);
    if (!given.no_bias) y = layer_add_bias(&self, y, -1);
    if (!given.lora_rank) return y;
    kt_set_trainable(kernel, false);
    return add(y, adapter(&self, x, units, given.lora_rank, given.lora_alpha, 0));
}

kt_tensor *kt_nn_lora(const char *name, kt_tensor *x, int64_t units, int64_t rank,
                      const kt_nn_lora_options *options) {
    API_OP(x);
    API_OPTIONS(kt_nn_lora_options, given, options);
    LAYER_BEGIN(x, name, "lora", given.shared);
    units = layer_count(g, units, "the number of units");
    return adapter(&self, x, units, rank, given.alpha, given.initializer);
}

kt_tensor *kt_nn_embedding(const char *name, kt_tensor *indices, int64_t count, int64_t width,
                           const kt_nn_embedding_options *options) {
    API_OP(indices);
    API_OPTIONS(kt_nn_embedding_options, given, options);
    LAYER_BEGIN(indices, name, "embedding", given.shared);
    count = layer_count(g, count, "the count");
    width = layer_count(g, width, "the width");
    fans fan = {(double)width, (double)width};
    return kt_gather(
        layer_weights(&self, "embeddings", KT_SHAPE(count, width), fan, given.initializer),
        indices);
}

kt_tensor *kt_nn_dropout(kt_tensor *x, double level, const kt_dropout_options *options) {
    API_OP(x);
    return kt_in_train_phase(kt_dropout(x, level, options), x, NULL);
}
