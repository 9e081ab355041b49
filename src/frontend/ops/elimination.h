/* The loops of linear algebra. Each is a scan that finishes one row a step, so its code does not
 * grow with the matrix. Operands are [batch, rows, columns], in f32 or f64.
 *
 * Differentiating these would keep a matrix for each step, so solve.c gives them rules. */
#ifndef FRONTEND_OPS_ELIMINATION_H
#define FRONTEND_OPS_ELIMINATION_H

#include "ir/graph.h"

enum { MATRIX_BATCH, MATRIX_ROWS, MATRIX_COLUMNS, MATRIX_RANK };

typedef struct triangle {
    bool is_lower;
    bool has_unit_diagonal; /* and so leaves the matrix's own out */
} triangle;

/* True for the elements of `a` that the triangle holds. */
kt_tensor *triangle_mask(const kt_tensor *a, triangle part);
kt_tensor *diagonal_mask(const kt_tensor *a);

/* The x with a x = b, for a triangle of `a`. */
kt_tensor *substitute_rows(kt_tensor *a, triangle part, kt_tensor *b);

/* The upper triangular U with U^T U = a. */
kt_tensor *eliminate_symmetric(kt_tensor *a);

typedef struct lu_factors {
    kt_tensor *lu;
    kt_tensor *order;  /* [batch, rows]: row i of L U is row order[i] of the matrix */
    kt_tensor *pivots; /* [batch, steps]: the same, as the row that each step swapped in */
} lu_factors;

lu_factors eliminate(kt_tensor *a);

/* Row i of the result is row order[i] of x, in each matrix. */
kt_tensor *take_rows(kt_tensor *x, kt_tensor *order);

/* Undoes take_rows, for an order that has every row once. */
kt_tensor *return_rows(kt_tensor *x, kt_tensor *order);

#endif
