/* The training loop. It does not know how the model was compiled, and needs no compiler. */
#ifndef SAMPLES_TRAINING_H
#define SAMPLES_TRAINING_H

#include <keratin/runtime.h>

#include "dataset.h"

enum { MAX_BATCH = 128 };

typedef struct {
    int64_t count;
    uint8_t images[MAX_BATCH * IMAGE_PIXELS];
    int32_t labels[MAX_BATCH];
} batch;

/* Each function returns why it failed, or NULL. */
typedef struct {
    void *code;
    const char *(*train)(void *code, const batch *input, float learning_rate, float *loss);
    const char *(*predict)(void *code, const batch *input, int64_t *classes);
    kt_store *variables;
} classifier;

typedef struct {
    const char *folder;
    int64_t epochs;
    const char *logdir;           /* for TensorBoard; may be NULL */
    const char *checkpoint;       /* saved after each epoch, and loaded at the start; may be NULL */
    const kt_communicator *ranks; /* they share each batch, and the first reports; may be NULL */
} training_plan;

/* Reads the command line, or prints the usage and returns false. */
bool read_plan(training_plan *plan, int argc, char **argv);

/* Trains, and ends with the line "test accuracy: 0.NNNN". On failure it says why on stderr. */
bool train_and_test(classifier model, training_plan plan);

#endif
