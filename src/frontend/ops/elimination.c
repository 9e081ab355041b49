#include "frontend/ops/elimination.h"

#include "frontend/formula.h"
#include "frontend/scan.h"
#include "keratin/linalg.h"
#include "keratin/reduce.h"

/* The positions along one axis of x, with a size of 1 on the others. */
static kt_tensor *positions(const kt_tensor *x, int axis) {
    ir_type type = {KT_I32, MATRIX_RANK, {1, 1, 1}};
    type.dims[axis] = x->type.dims[axis];
    return ir_iota(x->graph, type, axis);
}

/* One row or column, which keeps its axis. */
static kt_tensor *line_at(kt_tensor *x, int axis, kt_tensor *index) {
    return ir_keep_axes(ir_gather(x, index, axis), KT_AXES(axis));
}

static kt_tensor *with_row(kt_tensor *x, kt_tensor *index, kt_tensor *row) {
    return ir_scatter(OP_identity, x, index, formula_squeeze(row, 1U << MATRIX_ROWS), MATRIX_ROWS);
}

kt_tensor *triangle_mask(const kt_tensor *a, triangle part) {
    kt_tensor *row = positions(a, MATRIX_ROWS), *column = positions(a, MATRIX_COLUMNS);
    ir_op compare = part.has_unit_diagonal ? OP_less : OP_less_equal;
    return part.is_lower ? ir_binary(compare, column, row) : ir_binary(compare, row, column);
}

kt_tensor *diagonal_mask(const kt_tensor *a) {
    kt_tensor *row = positions(a, MATRIX_ROWS);
    return equals(row, positions(a, MATRIX_COLUMNS));
}

/* Permutations */

/* The rows, counted through all the matrices of x. */
static kt_tensor *flat_rows(const kt_tensor *x, kt_tensor *order) {
    kt_graph *g = x->graph;
    kt_tensor *matrix = ir_iota(g, ir_type_of(g, KT_I64, ir_shape(order)), MATRIX_BATCH);
    kt_tensor *first = multiply(matrix, ir_size(g, KT_I64, x->type.dims[MATRIX_ROWS]));
    return add(first, ir_cast(order, KT_I64));
}

static ir_type one_matrix(const kt_tensor *x) {
    const kt_dim *size = x->type.dims;
    kt_dim rows = dim_mul(&x->graph->dims, size[MATRIX_BATCH], size[MATRIX_ROWS]);
    return (ir_type){x->type.dtype, 2, {rows, size[MATRIX_COLUMNS]}};
}

static bool is_empty(const kt_tensor *x) {
    return ir_element_count(x->graph, &x->type) == 0;
}

kt_tensor *take_rows(kt_tensor *x, kt_tensor *order) {
    if (is_empty(x)) return x;
    ir_type flat = one_matrix(x);
    return ir_gather(ir_reshape(x, (kt_ints){flat.rank, flat.dims}), flat_rows(x, order), 0);
}

kt_tensor *return_rows(kt_tensor *x, kt_tensor *order) {
    if (is_empty(x)) return x;
    kt_tensor *zeros = ir_full(x->graph, one_matrix(x), 0);
    return ir_reshape(ir_scatter(OP_add, zeros, flat_rows(x, order), x, 0), ir_shape(x));
}

/* Loops */

kt_tensor *substitute_rows(kt_tensor *a, triangle part, kt_tensor *b) {
    kt_graph *g = a->graph;
    if (is_empty(b)) return b;
    kt_tensor *others = only_where(triangle_mask(a, (triangle){part.is_lower, true}), a);
    kt_tensor *zeros = ir_full(g, b->type, 0);

    scan_builder scan = scan_begin(g);
    kt_tensor *x = scan_add_carry(&scan, zeros), *i = scan.index;
    kt_tensor *known = kt_matmul(line_at(others, MATRIX_ROWS, i), x);
    kt_tensor *row = subtract(line_at(b, MATRIX_ROWS, i), known);
    if (!part.has_unit_diagonal)
        row = divide(row, line_at(line_at(a, MATRIX_ROWS, i), MATRIX_COLUMNS, i));
    scan_add_next(&scan, with_row(x, i, row));
    return ir_result(scan_end(&scan, a->type.dims[MATRIX_ROWS], !part.is_lower), 0);
}

kt_tensor *eliminate_symmetric(kt_tensor *a) {
    kt_graph *g = a->graph;
    if (is_empty(a)) return a;
    kt_tensor *zeros = ir_full(g, a->type, 0);

    scan_builder scan = scan_begin(g);
    kt_tensor *u = scan_add_carry(&scan, zeros), *k = ir_cast(scan.index, KT_I32);
    kt_tensor *known = kt_einsum("bki,bkj->bij", line_at(u, MATRIX_COLUMNS, scan.index), u);
    kt_tensor *rest = subtract(line_at(a, MATRIX_ROWS, scan.index), known);
    kt_tensor *row = divide(rest, ir_unary(OP_sqrt, line_at(rest, MATRIX_COLUMNS, scan.index)));
    row = except_where(is_less(positions(a, MATRIX_COLUMNS), k), row);
    scan_add_next(&scan, with_row(u, scan.index, row));
    return ir_result(scan_end(&scan, a->type.dims[MATRIX_ROWS], false), 0);
}

/* The row from k on that has the greatest element of column k, as [batch, 1]. */
static kt_tensor *choose_pivot(kt_tensor *lu, kt_tensor *k) {
    kt_tensor *magnitude = ir_unary(OP_abs, line_at(lu, MATRIX_COLUMNS, k));
    kt_tensor *is_open = ir_binary(OP_less_equal, k, positions(lu, MATRIX_ROWS));
    kt_tensor *best = kt_argmax(where_else(is_open, magnitude, -1), KT_AXIS(MATRIX_ROWS));
    return ir_binary(OP_max, ir_cast(best, KT_I32), k); /* a column of NaN has no greatest */
}

/* Selects, which unlike a gather of every row leave the other rows where they are. */
static kt_tensor *swap_rows(kt_tensor *x, kt_tensor *k, kt_tensor *pivot) {
    kt_tensor *row = positions(x, MATRIX_ROWS);
    kt_tensor *is_pivot = equals(row, formula_append_axes(pivot, 1));
    kt_tensor *others = ir_select(is_pivot, line_at(x, MATRIX_ROWS, k), x);
    kt_tensor *is_k = equals(row, k);
    return ir_select(is_k, take_rows(x, pivot), others);
}

/* Clears column k below the diagonal, and keeps the multipliers there. Below a pivot of 0 the
 * column is clear already. */
static kt_tensor *clear_column(kt_tensor *lu, kt_tensor *k) {
    kt_tensor *row = line_at(lu, MATRIX_ROWS, k), *pivot = line_at(row, MATRIX_COLUMNS, k);
    kt_tensor *divisor = where_else(truth(pivot), pivot, 1);
    kt_tensor *multipliers = divide(line_at(lu, MATRIX_COLUMNS, k), divisor);
    kt_tensor *column = positions(lu, MATRIX_COLUMNS);
    kt_tensor *reduced = subtract(lu, multiply(multipliers, row));
    kt_tensor *below = ir_select(is_less(k, column), reduced, lu);
    below = ir_select(equals(k, column), multipliers, below);
    return ir_select(is_less(k, positions(lu, MATRIX_ROWS)), below, lu);
}

lu_factors eliminate(kt_tensor *a) {
    kt_graph *g = a->graph;
    kt_dim batch = a->type.dims[MATRIX_BATCH], rows = a->type.dims[MATRIX_ROWS];
    kt_dim steps = dim_min(&g->dims, rows, a->type.dims[MATRIX_COLUMNS]);
    kt_tensor *unmoved = ir_iota(g, (ir_type){KT_I32, MATRIX_RANK, {batch, rows, 1}}, MATRIX_ROWS);
    if (is_empty(a))
        return (lu_factors){a, ir_reshape(unmoved, KT_SHAPE(batch, rows)),
                            ir_full(g, (ir_type){KT_I32, 2, {batch, steps}}, 0)};

    scan_builder scan = scan_begin(g);
    kt_tensor *lu = scan_add_carry(&scan, a), *order = scan_add_carry(&scan, unmoved);
    kt_tensor *k = ir_cast(scan.index, KT_I32), *pivot = choose_pivot(lu, k);
    scan_add_next(&scan, clear_column(swap_rows(lu, k, pivot), k));
    scan_add_next(&scan, swap_rows(order, k, pivot));
    scan_add_output(&scan, ir_reshape(pivot, KT_SHAPE(batch)));
    kt_tensor *loop = scan_end(&scan, steps, false);

    lu_factors factors = {ir_result(loop, 0)};
    factors.order = ir_reshape(ir_result(loop, 1), KT_SHAPE(batch, rows));
    factors.pivots = ir_transpose(ir_result(loop, 2), KT_AXES(1, 0));
    return factors;
}
