/* The benchmark's networks with batch normalisation. Each maps images to logits. */
#ifndef BENCH_VISION_H
#define BENCH_VISION_H

#include <keratin/keratin.h>

kt_tensor *depthwise_conv(kt_tensor *x, int64_t stride);

/* The logits, from the mean over the pixels. */
kt_tensor *classify(kt_tensor *x, int64_t classes);

/* These normalise by the batch, and update the moving statistics. */
kt_tensor *resnet8(kt_tensor *x);
kt_tensor *training_mobilenet_v2(kt_tensor *x);
kt_tensor *training_resnet50(kt_tensor *x);

/* These normalise by the moving statistics. */
kt_tensor *dscnn(kt_tensor *x);
kt_tensor *mobilenet_v2(kt_tensor *x);
kt_tensor *resnet50(kt_tensor *x);

/* The same, with a gradient for the last layer alone. */
kt_tensor *frozen_resnet50(kt_tensor *x);

#endif
