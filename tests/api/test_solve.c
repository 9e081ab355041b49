/* Factorizations and linear systems, against arithmetic and finite differences. */
#include "tests/api/fixture.h"

GRAPH_SUITE(solve);

static kt_tensor *draw(kt_ints shape) {
    static uint64_t seed;
    return test_random(g, KT_F64, shape, -1, 1, ++seed);
}

static kt_tensor *matrix(int64_t rows, test_values values) {
    return test_constant(g, KT_F64, KT_SHAPE(rows, (int64_t)values.count / rows), values);
}

static kt_tensor *positive_definite(kt_tensor *x) {
    return kt_einsum("...ik,...jk->...ij", x, x);
}

Test(solve, factors_of_known_matrices) {
    expect_values(kt_cholesky(matrix(3, VALUES(4, 12, -16, 12, 37, -43, -16, -43, 98))),
                  VALUES(2, 0, 0, 6, 1, 0, -8, 5, 3));
    expect_values(kt_cholesky(matrix(2, VALUES(1, 2, 2, 1))), VALUES(1, 0, 2, NAN));
    kt_lu_result tall = kt_lu_factor(matrix(3, VALUES(1, 2, 2, 2, 4, 0)));
    expect_values(tall.lu, VALUES(4, 0, 0.5, 2, 0.25, 1));
    expect_values(tall.pivots, VALUES(2, 1));
}

Test(solve, determinants) {
    kt_tensor *a = matrix(3, VALUES(0, 2, 1, 1, 0, 0, 3, 1, 4));
    expect_values(kt_det(a), VALUES(-7));
    expect_values(kt_slogdet(a).sign, VALUES(-1));
    expect_values(kt_slogdet(a).log_abs, VALUES(log(7)));
    expect_values(kt_det(kt_full(g, KT_F32, KT_SHAPE(2, 0, 0), 0)), VALUES(1, 1));
}

Test(solve, a_singular_matrix_has_its_cofactors_as_the_gradient) {
    kt_tensor *a = matrix(3, VALUES(0, 1, 2, 0, 3, 4, 0, 5, 7));
    expect_values(kt_det(a), VALUES(0));
    expect_values(kt_slogdet(a).log_abs, VALUES(-INFINITY));
    expect_values(kt_gradients(kt_det(a), KT_LIST(a)).items[0], VALUES(1, 0, 0, 3, 0, 0, -2, 0, 0));
}

Test(solve, solutions_satisfy_their_systems) {
    kt_tensor *a = draw(KT_SHAPE(2, 1, 5, 5)), *b = draw(KT_SHAPE(3, 5, 2));
    kt_tensor *all = kt_broadcast_to(b, KT_SHAPE(2, 3, 5, 2)), *spd = positive_definite(a);
    expect_same(kt_matmul(a, kt_solve(a, b)), all, 1e-10);
    expect_same(kt_matmul(a, kt_matmul(kt_inv(a), b)), all, 1e-10);
    expect_same(kt_matmul(spd, kt_cholesky_solve(kt_cholesky(spd), b)), all, 1e-9);
    expect_same(kt_matmul(kt_triu(a, NULL), kt_solve_triangular(a, b, NULL)), all, 1e-9);
    expect_values(kt_solve_triangular(matrix(2, VALUES(NAN, NAN, 3, NAN)),
                                      test_constant(g, KT_F64, KT_SHAPE(2), VALUES(1, 5)),
                                      KT_TRIANGULAR(.lower = true, .unit_diagonal = true)),
                  VALUES(1, 2));
}

Test(solve, sizes_may_be_open) {
    kt_dim n = kt_dim_named(g, "n", 4);
    kt_tensor *a = kt_placeholder(g, "a", KT_F32, KT_SHAPE(n, n));
    kt_tensor *b = kt_placeholder(g, "b", KT_F32, KT_SHAPE(n));
    kt_function(g, "f", KT_LIST(a, b), KT_LIST(kt_solve(a, b), kt_det(a)), NULL);
    kt_module *module = kt_jit(g, NULL);
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    float as[] = {0, 2, 4, 1}, bs[] = {6, 7}, x[2], det;
    cr_assert_eq(kt_call(module, "f", KT_SIZES(2), KT_INPUTS(as, bs), KT_OUTPUTS(x, &det)), KT_OK);
    cr_expect(x[0] == 1 && x[1] == 3 && det == -8);
    kt_module_free(module);
}

#define BUILDER(name, result)                                                \
    static kt_tensor *name(kt_list inputs, void *context) {                  \
        kt_tensor *a = inputs.items[0], *b = inputs.items[inputs.count - 1]; \
        (void)b, (void)context;                                              \
        return result;                                                       \
    }

BUILDER(general, kt_solve(a, b))
BUILDER(triangular, kt_solve_triangular(a, b, context))
BUILDER(cholesky, kt_cholesky(a))
BUILDER(lu, kt_lu_factor(a).lu)
BUILDER(det, kt_add(kt_det(a), kt_slogdet(a).log_abs))

Test(solve, gradients) {
    kt_tensor *a = matrix(3, VALUES(0.5, 2, 1, 1, -1.25, 0.25, 3, 1, 4));
    kt_tensor *b = draw(KT_SHAPE(2, 3, 2));
    expect_gradients(general, NULL, KT_LIST(a, b));
    expect_gradients(triangular, NULL, KT_LIST(a, b));
    expect_gradients(triangular, (void *)KT_TRIANGULAR(.lower = true, .unit_diagonal = true),
                     KT_LIST(a, b));
    expect_gradients(cholesky, NULL, KT_LIST(positive_definite(a)));
    expect_gradients(det, NULL, KT_LIST(a));
    expect_gradients(lu, NULL, KT_LIST(kt_slice(a, KT_INTS(0, 0), KT_INTS(3, 2))));
    expect_first_gradients(lu, NULL, KT_LIST(kt_slice(a, KT_INTS(0, 0), KT_INTS(2, 3))));
}

Test(solve, misuse) {
    kt_inv(draw(KT_SHAPE(2, 3)));
    expect_error(g, "the rows and the columns");
    kt_det(draw(KT_SHAPE(3)));
    expect_error(g, "a matrix must have rank 2 or more");
    kt_solve(draw(KT_SHAPE(2, 2)), draw(KT_SHAPE(3)));
    expect_error(g, "the rows of the two sides");
    kt_cholesky(kt_full(g, KT_I32, KT_SHAPE(2, 2), 1));
    expect_error(g, "needs floats");
}
