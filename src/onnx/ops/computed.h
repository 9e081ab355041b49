/* Shapes, counts and bounds that the model computes from its data. */
#ifndef ONNX_OPS_COMPUTED_H
#define ONNX_OPS_COMPUTED_H

#include "onnx/ops/compose.h"

/* Whether only a call knows some element of an input that decides a shape. It is false where the
 * caller has offered to fix the model's inputs that it follows from. */
bool node_is_computed(const node *n, size_t index);

/* As node_sizes, but measures the elements that only a call knows. A `maximum` of 0 leaves their
 * bound to the option data_max. */
kt_ints node_measured_sizes(const node *n, size_t index, kt_dim maximum);
kt_dim node_measured_size(const node *n, size_t index, kt_dim maximum);

/* Each is its op's rule for an operand that is computed. */
kt_tensor *onnx_computed_reshape(node *n, bool keeps_zeros);
kt_tensor *onnx_computed_expand(node *n);
kt_tensor *onnx_computed_slice(node *n, dims axes);

/* The counts of a Pad, which crop where they are negative. */
kt_ints onnx_computed_pads(node *n, dims axes);

/* A size as a maximum, for which 0 would mean that there is none. */
static inline kt_dim as_maximum(kt_dim size) {
    return size ? size : 1;
}

#endif
