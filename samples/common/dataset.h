/* Fashion-MNIST, from its gzipped IDX files. */
#ifndef SAMPLES_DATASET_H
#define SAMPLES_DATASET_H

#include <stdbool.h>
#include <stdint.h>

enum { IMAGE_SIDE = 28, IMAGE_PIXELS = IMAGE_SIDE * IMAGE_SIDE, CLASS_COUNT = 10 };

typedef struct {
    int64_t count;
    uint8_t *images;
    uint8_t *labels;
} dataset;

/* Reads the part "train" or "t10k". On failure it says why on stderr. Free the set either way. */
bool dataset_load(dataset *set, const char *folder, const char *part);

void dataset_free(dataset *set);

#endif
