/* A small classifier with a scan, dropout and Adam: "predict" and "train". */
#ifndef TESTS_IO_MODEL_H
#define TESTS_IO_MODEL_H

#include "keratin/keratin.h"

kt_graph *new_classifier(void);

/* Trains on batches `first` to `end` - 1, and returns the last loss. */
float train_classifier(kt_graph *g, int first, int end);

#endif
