/* The benchmark's networks with batch normalisation. Each maps images to logits. */
#ifndef BENCH_VISION_H
#define BENCH_VISION_H

#include <keratin/keratin.h>

enum { MAX_UPDATES = 256 };

typedef struct update_list {
    size_t count;
    kt_tensor *items[MAX_UPDATES];
} update_list;

void add_update(update_list *updates, kt_tensor *update);

/* Normalises by the batch, and adds the updates of its moving statistics to `updates`. */
kt_tensor *resnet8(kt_tensor *x, update_list *updates);

/* These normalise by the moving statistics. */
kt_tensor *dscnn(kt_tensor *x);
kt_tensor *mobilenet_v2(kt_tensor *x);
kt_tensor *resnet50(kt_tensor *x);

#endif
