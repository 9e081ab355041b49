/* The passes from tensor IR to tensor IR. Each returns a new body, or NULL after an error. */
#ifndef REWRITE_PASSES_H
#define REWRITE_PASSES_H

#include "ir/graph.h"
#include "target/target.h"

/* Storing a product and adding it in takes as long as this many multiply-adds. [train-convnet] */
enum { COST_OF_FOLDING = 16 };

/* Folds constants, merges equal nodes (CSE), and rewrites what has a cheaper form. */
const ir_region *simplify(arena *scratch, const ir_function *function);

/* Adds a term that is mostly zeros at the cost of its other elements. */
const ir_region *add_sparsely(arena *scratch, const ir_function *function);

/* Makes a scan whose last steps change nothing, and its gradient, into loops without those. */
const ir_region *exit_early(arena *scratch, const ir_function *function);

/* Leaves out the ends of tensors that no window reaches, and the zeros of their gradients. */
const ir_region *crop_unread(arena *scratch, const ir_function *function);

/* Computes a convolution's input gradient as a convolution, where that is cheaper. */
const ir_region *choose_convolutions(arena *scratch, const ir_function *function);

/* Multiplies quantized operands as bytes, and f16 and bf16 ones in f32. */
const ir_region *narrow_products(arena *scratch, const ir_function *function, const target *cpu);

/* Computes an optimizer's step size in f32, on a target that has no f64. */
const ir_region *narrow_step_sizes(arena *scratch, const ir_function *function, const target *cpu);

/* Moves invariant scales and shifts into weights, and makes descent through a gather sparse. */
const ir_region *reassociate(arena *scratch, const ir_function *function);

/* Takes a convolution that mostly reads its zero padding a tap at a time. */
const ir_region *skip_padding(arena *scratch, const ir_function *function);

/* Under fast_math, computes 3x3 convolutions by invariant filters with fewer products. */
const ir_region *use_winograd(arena *scratch, const ir_function *function);

/* Slices an argsort itself, in place of what is computed from it. */
const ir_region *expose_selections(arena *scratch, const ir_function *function);

/* Moves the products that need no carry out of scans. */
const ir_region *hoist_scan_products(arena *scratch, const ir_function *function);

#endif
