#ifndef SAMPLES_CONVNET_H
#define SAMPLES_CONVNET_H

#include <keratin/keratin.h>

/* From images of (batch, 28, 28, 1) to the logits of ten classes. */
kt_tensor *convnet(kt_tensor *images);

#endif
