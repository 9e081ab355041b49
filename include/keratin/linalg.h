/* Products, factorizations and linear systems.
 *
 * A product reads its operands where they lie. The other functions take matrices of floats on the
 * last two axes, and any axes before those are a batch. Every size may be open. A singular matrix
 * does not fail a call: what has no value is an infinity or NaN. */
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

/* The lower triangular L with L L^T = (a + a^T) / 2. It holds NaN unless that is positive definite.
 * Gradient: yes. */
KT_API kt_tensor *kt_cholesky(kt_tensor *a);

typedef struct kt_lu_result {
    kt_tensor *lu;     /* U, and below the diagonal L, whose own diagonal is ones */
    kt_tensor *pivots; /* int32: step k swapped the rows k and pivots[k] */
} kt_lu_result;

/* Gaussian elimination with partial pivoting, of a matrix of any shape. Gradient: yes. */
KT_API kt_lu_result kt_lu_factor(kt_tensor *a);

/* The x with a x = b. `b` is matrices, whose batch broadcasts with that of `a`, or one vector.
 * Gradient: yes. */
KT_API kt_tensor *kt_solve(kt_tensor *a, kt_tensor *b);

typedef struct kt_triangular_options {
    size_t size;
    int64_t lower;         /* non-zero: read the lower triangle, not the upper one */
    int64_t unit_diagonal; /* non-zero: take the diagonal as ones */
} kt_triangular_options;
#define KT_TRIANGULAR(...) KT_OPTIONS(kt_triangular_options, __VA_ARGS__)

/* As kt_solve, with one triangle of `a`. Gradient: yes. */
KT_API kt_tensor *kt_solve_triangular(kt_tensor *a, kt_tensor *b,
                                      const kt_triangular_options *options);

/* As kt_solve, for the matrix whose kt_cholesky is `factor`. Gradient: yes. */
KT_API kt_tensor *kt_cholesky_solve(kt_tensor *factor, kt_tensor *b);

/* The inverse. Gradient: yes. */
KT_API kt_tensor *kt_inv(kt_tensor *a);

/* The determinant. A singular matrix has a first gradient too. Gradient: yes. */
KT_API kt_tensor *kt_det(kt_tensor *a);

typedef struct kt_slogdet_result {
    kt_tensor *sign;    /* -1, 0 or 1 */
    kt_tensor *log_abs; /* the logarithm of the magnitude */
} kt_slogdet_result;

/* The determinant, in a form that does not overflow. Gradient: yes. */
KT_API kt_slogdet_result kt_slogdet(kt_tensor *a);

KT_END_DECLS
#endif
