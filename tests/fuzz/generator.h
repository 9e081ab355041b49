/* What the parts of the generator share. */
#ifndef TESTS_FUZZ_GENERATOR_H
#define TESTS_FUZZ_GENERATOR_H

#include "frontend/lists.h"
#include "keratin/keratin.h"
#include "tests/fuzz/random.h"

typedef struct generator {
    kt_graph *g;
    rng *r;
    kt_dtype dtype;  /* the usual one */
    kt_dim sizes[4]; /* the usual ones, so that tensors often fit together */
    int64_t most_elements;
    int most_steps;     /* in a row, or layers */
    bool has_batch;     /* most tensors start with the first of the sizes */
    int depth;          /* of branches and loops */
    tensor_vector pool; /* what the next step may use */
    tensor_vector sources, outputs, updates;
    tensor_vector states, next_states;
} generator;

static inline kt_ints shape_of(const ir_type *type) {
    return (kt_ints){type->rank, type->dims};
}

static inline kt_dim channels_of(const kt_tensor *x) {
    return x->type.rank ? x->type.dims[x->type.rank - 1] : 1;
}

/* With open sizes at their maximum. */
int64_t most_elements_of(const kt_tensor *x);

kt_dtype any_dtype(generator *gen);
kt_dim any_size(generator *gen);
ir_type any_type(generator *gen);

kt_tensor *new_input(generator *gen, ir_type type);
kt_tensor *new_variable(generator *gen, ir_type type);

/* From the pool, and more often a recent one. */
kt_tensor *any_tensor(generator *gen);

/* From the pool if one fits, and otherwise a view of something new. */
kt_tensor *tensor_of_type(generator *gen, ir_type type);

/* Tries to add `count` random ops to the pool. */
void add_steps(generator *gen, int count);

/* Steps, from any_tensor's `x`. One that does not apply may fail the graph or return NULL. */
kt_tensor *step_dot(generator *gen, kt_tensor *x);
kt_tensor *step_reduce(generator *gen, kt_tensor *x);
kt_tensor *step_unusual(generator *gen, kt_tensor *x);
kt_tensor *step_measure(generator *gen, kt_tensor *x);
kt_tensor *step_cond(generator *gen, kt_tensor *x);
kt_tensor *step_scan(generator *gen, kt_tensor *x);
kt_tensor *step_loop(generator *gen, kt_tensor *x);

/* A next value for a variable or a carry, which tempts the compiler to compute it in place. Falls
 * back on `x` itself. */
kt_tensor *successor(generator *gen, kt_tensor *x);

/* A new variable of the usual dtype, and a product with one. */
kt_tensor *weights(generator *gen, kt_ints shape);
kt_tensor *project(generator *gen, kt_tensor *x, kt_dim width);

typedef struct {
    generator *gen;
    int gates; /* 1: a plain cell; 3: a GRU; 4: an LSTM */
    kt_dim units;
} cell;

/* For kt_rnn, with a cell as `user`. */
kt_rnn_step cell_step;

/* Adds layers over a batch, with their outputs, and returns a loss. */
kt_tensor *add_network(generator *gen);

/* Adds one 3x3 convolution, large enough for Winograd's form, and its output. */
void add_wide_convolution(generator *gen);

/* Adds one layer with tiles of full size, open tails and a long epilogue, and its output. */
void add_tiled_layer(generator *gen);

/* Adds one product of quantized or half operands, and its output. */
void add_narrow_product(generator *gen);

#endif
