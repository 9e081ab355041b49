/* A small classifier, with the function train(x, labels) -> loss. */
#ifndef TESTS_DISTRIBUTED_MODEL_H
#define TESTS_DISTRIBUTED_MODEL_H

#include <keratin/keratin.h>

enum { FEATURES = 6, CLASSES = 4, MOST_ROWS = 16, HIDDEN_UNITS = 8 };

typedef struct {
    bool distributed;
    uint64_t seed;
    int64_t extra_units;
    bool uses_sigmoid;
} model_options;

kt_graph *model_graph(model_options options);

#endif
