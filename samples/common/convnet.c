#include "convnet.h"

#include "layers.h"

static kt_tensor *stage(const char *name, kt_tensor *x, int64_t filters) {
    x = kt_relu(conv(name, x, filters, 3, NULL), NULL);
    return kt_pool2d(x, KT_INTS(2, 2), KT_POOL(.strides = KT_INTS(2, 2)));
}

kt_tensor *convnet(kt_tensor *images) {
    kt_tensor *x = stage("conv1", images, 32);
    x = stage("conv2", x, 64);
    x = dropout(kt_batch_flatten(x), 0.5);
    return dense("logits", x, 10);
}
