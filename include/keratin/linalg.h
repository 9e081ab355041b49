/* Products. Each reads its operands where they lie. */
#ifndef KERATIN_LINALG_H
#define KERATIN_LINALG_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* Contracts the last axis of x with the second to last of y, and keeps all the others:
 * (2, 3, 4) and (5, 4, 6) give (2, 3, 5, 6). For vectors, see kt_matmul. Gradient: yes. */
KT_API kt_tensor *kt_dot(kt_tensor *x, kt_tensor *y);

typedef struct kt_batch_dot_options {
    size_t size;
    /* One axis for both operands, or one for each. Default: the last of x, and the second to last
     * of y, or its last at rank 2. */
    kt_ints axes;
} kt_batch_dot_options;
#define KT_BATCH_DOT(...) KT_OPTIONS(kt_batch_dot_options, __VA_ARGS__)

/* Contracts one axis of each operand, for each index of their first axis. Two matrices give
 * (batch, 1). Gradient: yes. */
KT_API kt_tensor *kt_batch_dot(kt_tensor *x, kt_tensor *y, const kt_batch_dot_options *options);

/* NumPy's matmul: the leading axes broadcast, and either operand may be a vector. Gradient: yes. */
KT_API kt_tensor *kt_matmul(kt_tensor *x, kt_tensor *y);

/* NumPy's einsum for two operands, such as "bqd,bkd->bqk" or "...i,ij". A letter that a term
 * repeats takes a diagonal, and an ellipsis that the result lacks is summed over. Gradient: yes. */
KT_API kt_tensor *kt_einsum(const char *equation, kt_tensor *x, kt_tensor *y);

/* As kt_einsum, for 1 to 256 operands. Up to 7 are multiplied in the order that takes the fewest
 * multiplications, and more in a greedy one. Gradient: yes. */
KT_API kt_tensor *kt_einsum_list(const char *equation, kt_list operands);

KT_END_DECLS
#endif
