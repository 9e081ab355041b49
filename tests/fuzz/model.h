/* Models: networks of the sizes and forms that people run, for the passes that small graphs never
 * reach. A part that does not fit fails the graph, and the whole model is drawn again. */
#ifndef TESTS_FUZZ_MODEL_H
#define TESTS_FUZZ_MODEL_H

#include "tests/fuzz/generator.h"

typedef enum {
    USE_INFERENCE,
    USE_GRADIENTS,   /* they are outputs, so no variable is trained */
    USE_TRAINING,    /* a step of an optimizer */
    USE_FINE_TUNING, /* the same, for a head on frozen layers */
} model_use;

typedef struct {
    generator *gen;
    model_use use;
    bool is_learning; /* the layers being added get gradients */
    bool may_kink;    /* even those may have ReLU and max pooling, whose gradients jump */
} model;

/* Adds a model, with what its use needs: a loss, gradients or an optimizer. */
typedef kt_tensor *architecture(model *m);
void add_model(generator *gen, architecture *layers, model_use use);

architecture perceptron, convolutional_network, recurrent_network, transformer, decoder;

/* Sizes */

/* Mostly odd, and sometimes a multiple of 16. */
int width_between(model *m, int lowest, int highest);

/* `most`, or an open size with that maximum. */
kt_dim maybe_open(model *m, const char *name, int most, int percent);

/* Layers */

static inline kt_tensor *plus(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_add, a, b);
}

static inline kt_tensor *scaled(kt_tensor *x, double factor) {
    return ir_binary(OP_mul, x, ir_number_like(x, factor));
}

/* An input, or rows of an embedding, of this shape. */
kt_tensor *features(model *m, kt_ints shape);

kt_tensor *linear(model *m, kt_tensor *x, kt_dim width);
kt_tensor *biased(model *m, kt_tensor *x);
kt_tensor *activation(model *m, kt_tensor *x);
kt_tensor *layer_norm(model *m, kt_tensor *x);
kt_tensor *batch_norm(model *m, kt_tensor *x);

/* Usually `x` itself. Otherwise dropout, or a layer that makes rows or calls depend on others. */
kt_tensor *interlude(model *m, kt_tensor *x);

/* What lasts from call to call */

/* A state or, if the shape allows, a variable. */
kt_tensor *new_memory(model *m, kt_ints shape);
void remember(model *m, kt_tensor *memory, kt_tensor *next);

/* `x`, behind a check that reads all of it and fails in about a third of the calls. */
kt_tensor *checked(model *m, kt_tensor *x);

#endif
