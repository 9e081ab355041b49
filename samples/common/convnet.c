#include "convnet.h"

static kt_tensor *stage(const char *name, kt_tensor *x, int64_t filters) {
    x = kt_relu(kt_nn_conv(name, x, filters, KT_INTS(3), NULL), NULL);
    return kt_pool2d(x, KT_INTS(2, 2), KT_POOL(.strides = KT_INTS(2, 2)));
}

kt_tensor *convnet(kt_tensor *images) {
    kt_tensor *x = stage("conv1", images, 32);
    x = stage("conv2", x, 64);
    x = kt_nn_dropout(kt_batch_flatten(x), 0.5, NULL);
    return kt_nn_dense("logits", x, 10, NULL);
}
