/* Factorizations, linear systems and determinants.
 *
 * The loops are in elimination.c. Each result here gets a rule that is made of products and more
 * solves with the same factors, so a gradient of any order keeps nothing from inside a loop. */
#include <float.h>

#include "frontend/formula.h"
#include "frontend/ops/elimination.h"
#include "keratin/custom.h"
#include "keratin/linalg.h"

static const triangle lower = {.is_lower = true}, unit_lower = {true, true}, upper = {0};

static kt_tensor *transposed(kt_tensor *x) {
    return ir_transpose(x, KT_AXES(MATRIX_BATCH, MATRIX_COLUMNS, MATRIX_ROWS));
}

static triangle mirrored(triangle part) {
    return (triangle){!part.is_lower, part.has_unit_diagonal};
}

static kt_tensor *keep(triangle part, kt_tensor *x) {
    return only_where(triangle_mask(x, part), x);
}

static kt_tensor *identity_like(const kt_tensor *a) {
    return ir_broadcast(ir_cast(diagonal_mask(a), a->type.dtype), ir_shape(a));
}

/* As [batch, rows]. */
static kt_tensor *diagonal_of(kt_tensor *a) {
    return ir_reduce(OP_add, only_where(diagonal_mask(a), a), KT_AXES(MATRIX_COLUMNS));
}

static kt_tensor *with_rule(kt_tensor *value, kt_list inputs, kt_gradient_rule *rule,
                            const void *user) {
    return kt_custom_gradient(KT_LIST(value), inputs, rule, (void *)user).items[0];
}

/* The gradient by `a` of the x with a x = b, from that by b. */
static kt_tensor *by_matrix(kt_tensor *by_b, kt_tensor *x) {
    return ir_unary(OP_neg, kt_matmul(by_b, transposed(x)));
}

/* Triangular systems */

static kt_gradient_rule triangular_gradient;

static kt_tensor *solve_triangle(kt_tensor *a, triangle part, kt_tensor *b) {
    static const triangle lasting[2][2] = {{{0, 0}, {0, 1}}, {{1, 0}, {1, 1}}};
    return with_rule(substitute_rows(a, part, b), KT_LIST(a, b), triangular_gradient,
                     &lasting[part.is_lower][part.has_unit_diagonal]);
}

static kt_tensor *solve_transposed_triangle(kt_tensor *a, triangle part, kt_tensor *b) {
    return solve_triangle(transposed(a), mirrored(part), b);
}

static void triangular_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    triangle part = *(const triangle *)call->user;
    kt_tensor *a = call->inputs.items[0];
    gradients[1] = solve_transposed_triangle(a, part, call->cotangents.items[0]);
    gradients[0] = keep(part, by_matrix(gradients[1], call->outputs.items[0]));
}

/* Factorizations */

/* L^-T P L^-1, where P is the lower triangle of L^T dL with its diagonal halved. */
static void cholesky_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor *l = call->outputs.items[0];
    kt_tensor *p = keep(lower, kt_matmul(transposed(l), keep(lower, call->cotangents.items[0])));
    kt_tensor *halved = times(p, 0.5);
    p = solve_transposed_triangle(l, lower, ir_select(diagonal_mask(p), halved, p));
    gradients[0] = transposed(solve_transposed_triangle(l, lower, transposed(p)));
}

static kt_tensor *cholesky(kt_tensor *a) {
    a = times(add(a, transposed(a)), 0.5);
    return with_rule(transposed(eliminate_symmetric(a)), KT_LIST(a), cholesky_gradient, NULL);
}

/* Zeros fill a matrix up to a square. */
static kt_tensor *squared_up(kt_tensor *x) {
    dim_pool *dims = &x->graph->dims;
    kt_dim rows = x->type.dims[MATRIX_ROWS], columns = x->type.dims[MATRIX_COLUMNS];
    kt_dim side = dim_max(dims, rows, columns);
    kt_ints after = KT_INTS(0, dim_sub(dims, side, rows), dim_sub(dims, side, columns));
    x = ir_pad(x, ir_number_like(x, 0), KT_INTS(0, 0, 0), after, KT_EMPTY);
    return ir_reshape(x, KT_SHAPE(x->type.dims[MATRIX_BATCH], side, side));
}

/* P^T L^-T F U^-T, where F is L^T dL below the diagonal and dU U^T elsewhere. Factors that are not
 * square are part of square ones, whose diagonal goes on with ones. */
static void lu_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor *a = call->inputs.items[0], *order = call->inputs.items[1];
    kt_tensor *lu = squared_up(call->outputs.items[0]), *eye = identity_like(lu);
    kt_tensor *is_own = truth(squared_up(ir_full(a->graph, a->type, 1)));
    lu = ir_select(is_own, lu, eye);
    kt_tensor *d = squared_up(call->cotangents.items[0]), *l = add(keep(unit_lower, lu), eye);
    kt_tensor *from_l = kt_einsum("bki,bkj->bij", l, keep(unit_lower, d));
    kt_tensor *u = keep(upper, lu), *from_u = kt_einsum("bik,bjk->bij", keep(upper, d), u);
    kt_tensor *f = ir_select(triangle_mask(lu, upper), from_u, from_l);
    f = solve_transposed_triangle(lu, unit_lower, f);
    f = transposed(solve_triangle(lu, upper, transposed(f)));
    gradients[0] = return_rows(ir_slice(f, KT_INTS(0, 0, 0), ir_shape(a), KT_EMPTY), order);
}

/* General systems */

/* A matrix with its factors. These save work, and every gradient goes to the matrix itself. */
typedef struct {
    kt_tensor *a, *lu, *order;
    kt_tensor *parity; /* of the order: 1 or -1 for each matrix */
} factored;

#define FACTORED_LIST(f) (f).a, (f).lu, (f).order, (f).parity

static factored factored_in(kt_list inputs) {
    return (factored){inputs.items[0], inputs.items[1], inputs.items[2], inputs.items[3]};
}

static factored factorize(kt_tensor *a) {
    lu_factors found = eliminate(ir_unary(OP_stop_gradient, a));
    kt_tensor *stayed = equals(found.pivots, ir_iota(a->graph, found.pivots->type, 1));
    kt_tensor *signs = where_else(stayed, ir_number_like(a, 1), -1);
    return (factored){a, found.lu, found.order, ir_reduce(OP_mul, signs, KT_AXES(1))};
}

static kt_gradient_rule solve_gradient, transposed_solve_gradient;

static kt_tensor *solve(factored f, kt_tensor *b) {
    kt_tensor *x =
        substitute_rows(f.lu, upper, substitute_rows(f.lu, unit_lower, take_rows(b, f.order)));
    return with_rule(x, KT_LIST(FACTORED_LIST(f), b), solve_gradient, NULL);
}

/* The x with a^T x = b. */
static kt_tensor *solve_transposed(factored f, kt_tensor *b) {
    kt_tensor *ul = transposed(f.lu);
    kt_tensor *x =
        substitute_rows(ul, mirrored(unit_lower), substitute_rows(ul, mirrored(upper), b));
    return with_rule(return_rows(x, f.order), KT_LIST(FACTORED_LIST(f), b),
                     transposed_solve_gradient, NULL);
}

static void solve_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor *by_b = solve_transposed(factored_in(call->inputs), call->cotangents.items[0]);
    gradients[0] = by_matrix(by_b, call->outputs.items[0]);
    gradients[call->inputs.count - 1] = by_b;
}

static void transposed_solve_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor *by_b = solve(factored_in(call->inputs), call->cotangents.items[0]);
    gradients[0] = transposed(by_matrix(by_b, call->outputs.items[0]));
    gradients[call->inputs.count - 1] = by_b;
}

/* Determinants */

static kt_tensor *scaled_inverse_transpose(factored f, kt_tensor *scale) {
    kt_tensor *inverse = solve_transposed(f, identity_like(f.a));
    return multiply(formula_append_axes(scale, 2), inverse);
}

static kt_gradient_rule determinant_gradient;

static kt_tensor *determinant(factored f) {
    kt_tensor *value = multiply(f.parity, ir_reduce(OP_mul, diagonal_of(f.lu), KT_AXES(1)));
    return with_rule(value, KT_LIST(FACTORED_LIST(f)), determinant_gradient, NULL);
}

/* The cofactors are det(a) a^-T, which is accurate however near to singular `a` is. So a pivot of
 * 0 is replaced by one as small as a rounding error, which cancels. */
static void determinant_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    factored f = factored_in(call->inputs);
    kt_tensor *scale =
        formula_reduce(OP_max, ir_unary(OP_abs, f.lu), 1U << MATRIX_ROWS | 1U << MATRIX_COLUMNS);
    kt_tensor *tiny = times(where_else(is_positive(scale), scale, 1),
                            f.a->type.dtype == KT_F64 ? DBL_EPSILON : FLT_EPSILON);
    kt_tensor *nonzero = ir_select(truth(f.lu), f.lu, tiny);
    f.lu = ir_select(diagonal_mask(f.lu), nonzero, f.lu);
    gradients[0] = scaled_inverse_transpose(f, multiply(call->cotangents.items[0], determinant(f)));
}

static void log_determinant_gradient(const kt_gradient_call *call, kt_tensor **gradients) {
    gradients[0] = scaled_inverse_transpose(factored_in(call->inputs), call->cotangents.items[0]);
}

/* Between the caller's shapes and [batch, rows, columns] */

static kt_ints batch_of(const kt_tensor *x) {
    return (kt_ints){MAX(x->type.rank - 2, 0), x->type.dims};
}

static kt_dim batch_count(kt_graph *g, kt_ints batch) {
    ir_type type = ir_type_of(g, KT_F32, batch);
    return ir_element_count(g, &type);
}

static kt_tensor *as_matrices(kt_tensor *x) {
    int rank = x->type.rank;
    if (rank < 2) return ir_fail(x->graph, "a matrix must have rank 2 or more, not %d", rank);
    kt_dim count = batch_count(x->graph, batch_of(x));
    return ir_reshape(formula_float(x),
                      KT_SHAPE(count, x->type.dims[rank - 2], x->type.dims[rank - 1]));
}

static kt_tensor *as_squares(kt_tensor *x) {
    x = as_matrices(x);
    const kt_dim *size = x->type.dims;
    ir_require_equal(x->graph, size[MATRIX_ROWS], size[MATRIX_COLUMNS], "the rows and the columns");
    return ir_reshape(x, KT_SHAPE(size[MATRIX_BATCH], size[MATRIX_ROWS], size[MATRIX_ROWS]));
}

/* Puts `batch` in the place of the first axis of x. */
static kt_tensor *unflattened(kt_tensor *x, kt_ints batch) {
    ir_type type = ir_type_of(x->graph, x->type.dtype, batch);
    if (type.rank + x->type.rank - 1 > KT_MAX_RANK)
        return ir_fail(x->graph, "the rank would be above the limit of %d", KT_MAX_RANK);
    for (int axis = 1; axis < x->type.rank; axis++)
        type.dims[type.rank++] = x->type.dims[axis];
    return ir_reshape(x, (kt_ints){type.rank, type.dims});
}

static kt_tensor *like_operand(kt_tensor *result, const kt_tensor *operand) {
    return ir_cast(unflattened(result, batch_of(operand)), operand->type.dtype);
}

/* Repeats x, whose first axis stands for the batch `from`, until that stands for `to`. */
static kt_tensor *stretched(kt_tensor *x, kt_ints from, kt_ints to) {
    ir_type flat = x->type;
    flat.dims[0] = batch_count(x->graph, to);
    kt_tensor *model = unflattened(ir_full(x->graph, flat, 0), to);
    return ir_reshape(ir_broadcast(unflattened(x, from), ir_shape(model)),
                      (kt_ints){flat.rank, flat.dims});
}

typedef struct {
    kt_tensor *a, *b; /* only b has the whole batch */
    kt_ints a_batch, batch;
    kt_dtype dtype;
    bool is_vector;
} linear_system;

static linear_system system_of(kt_tensor *a, kt_tensor *b) {
    kt_graph *g = a->graph;
    linear_system s = {as_squares(a), .a_batch = batch_of(a), .dtype = a->type.dtype,
                       .is_vector = b->type.rank == 1};
    b = formula_append_axes(formula_float_like(b, a), s.is_vector);
    kt_tensor *a_places = ir_broadcast(ir_number_like(b, 0), s.a_batch);
    s.batch = ir_shape(add(a_places, ir_broadcast(ir_number_like(b, 0), batch_of(b))));
    s.b = stretched(as_matrices(b), batch_of(b), s.batch);
    const kt_dim *size = s.b->type.dims;
    kt_dim rows = s.a->type.dims[MATRIX_ROWS];
    ir_require_equal(g, rows, size[MATRIX_ROWS], "the rows of the two sides");
    s.b = ir_reshape(s.b, KT_SHAPE(size[MATRIX_BATCH], rows, size[MATRIX_COLUMNS]));
    return s;
}

static kt_tensor *for_each_side(const linear_system *s, kt_tensor *of_a) {
    return stretched(of_a, s->a_batch, s->batch);
}

static kt_tensor *solution(const linear_system *s, kt_tensor *x) {
    if (s->is_vector) x = formula_squeeze(x, 1U << MATRIX_COLUMNS);
    return ir_cast(unflattened(x, s->batch), s->dtype);
}

/* The public functions */

kt_tensor *kt_cholesky(kt_tensor *a) {
    API_OP(a);
    return like_operand(cholesky(as_squares(a)), a);
}

kt_lu_result kt_lu_factor(kt_tensor *a) {
    API_BEGIN(NULL, KT_LIST(a));
    if (call.poison) return (kt_lu_result){call.poison, call.poison};
    API_READ(a);
    kt_tensor *matrices = as_matrices(a);
    lu_factors f = eliminate(matrices);
    kt_tensor *lu = like_operand(with_rule(f.lu, KT_LIST(matrices, f.order), lu_gradient, NULL), a);
    kt_tensor *pivots = unflattened(f.pivots, batch_of(a));
    return (kt_lu_result){ir_unless_failed(lu), pivots};
}

kt_tensor *kt_solve(kt_tensor *a, kt_tensor *b) {
    API_OP(a, b);
    linear_system s = system_of(a, b);
    factored f = factorize(s.a);
    kt_tensor **parts[] = {&f.a, &f.lu, &f.order, &f.parity};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = for_each_side(&s, *parts[i]);
    return solution(&s, solve(f, s.b));
}

kt_tensor *kt_solve_triangular(kt_tensor *a, kt_tensor *b, const kt_triangular_options *options) {
    API_OP(a, b);
    API_OPTIONS(kt_triangular_options, given, options);
    linear_system s = system_of(a, b);
    triangle part = {given.lower != 0, given.unit_diagonal != 0};
    return solution(&s, solve_triangle(for_each_side(&s, s.a), part, s.b));
}

kt_tensor *kt_cholesky_solve(kt_tensor *factor, kt_tensor *b) {
    API_OP(factor, b);
    linear_system s = system_of(factor, b);
    kt_tensor *l = for_each_side(&s, s.a);
    return solution(&s, solve_transposed_triangle(l, lower, solve_triangle(l, lower, s.b)));
}

kt_tensor *kt_inv(kt_tensor *a) {
    API_OP(a);
    factored f = factorize(as_squares(a));
    return like_operand(solve(f, identity_like(f.a)), a);
}

kt_tensor *kt_det(kt_tensor *a) {
    API_OP(a);
    return like_operand(determinant(factorize(as_squares(a))), a);
}

kt_slogdet_result kt_slogdet(kt_tensor *a) {
    API_BEGIN(NULL, KT_LIST(a));
    if (call.poison) return (kt_slogdet_result){call.poison, call.poison};
    API_READ(a);
    factored f = factorize(as_squares(a));
    kt_tensor *pivots = diagonal_of(f.lu);
    kt_tensor *sign = multiply(f.parity, ir_reduce(OP_mul, ir_unary(OP_sign, pivots), KT_AXES(1)));
    sign = like_operand(sign, a);
    kt_tensor *sum = ir_reduce(OP_add, ir_unary(OP_log, ir_unary(OP_abs, pivots)), KT_AXES(1));
    sum =
        like_operand(with_rule(sum, KT_LIST(FACTORED_LIST(f)), log_determinant_gradient, NULL), a);
    return (kt_slogdet_result){ir_unless_failed(sign), sum};
}
