/* Paths, seeds, orders, conventions and errors, on graphs without loops. */
#include "tests/gradients/common.h"

GRAPH_SUITE(sweep);

Test(sweep, terms_from_several_uses_add) {
    kt_tensor *x = VECTOR_OF(1, 2, 3), *y = kt_multiply(x, x);
    kt_list gradients = kt_gradients(kt_add(kt_multiply(y, x), y), KT_LIST(x, y, x));
    expect_values(gradients.items[0], VALUES(5, 16, 33));
    expect_values(gradients.items[1], VALUES(2, 3, 4));
    cr_expect_eq(gradients.items[2], gradients.items[0]);
    expect_values(gradient_of(x, x), VALUES(1, 1, 1));
}

Test(sweep, no_path_gives_null) {
    kt_tensor *x = VECTOR_OF(1.5, 2.5), *whole = kt_cast(x, KT_I32);
    cr_expect_null(gradient_of(VECTOR_OF(1), x));
    cr_expect_null(gradient_of(kt_stop_gradient(x), x));
    cr_expect_null(gradient_of(kt_round(x), x));
    cr_expect_null(gradient_of(kt_cast(whole, KT_F64), x));
    cr_expect_null(gradient_of(kt_cast(whole, KT_F64), whole));
    cr_expect_null(gradient_of(kt_where(kt_less(x, number(2)), number(1), number(2)), x));
    expect_values(gradient_of(kt_sign(x), x), VALUES(0, 0));
    expect_values(gradient_of(kt_multiply(x, kt_stop_gradient(x)), x), VALUES(1.5, 2.5));
}

Test(sweep, builds_nothing_off_the_path) {
    kt_tensor *x = VECTOR_OF(1, 2), *other = x;
    for (int i = 0; i < 100; i++)
        other = kt_sin(other);
    kt_tensor *w = VECTOR_OF(3, 4), *loss = kt_multiply(other, w);
    uint32_t before = g->node_count;
    gradient_of(loss, w);
    cr_expect_lt(g->node_count - before, 10);
}

Test(sweep, a_deep_graph_needs_no_deep_stack) {
    enum { DEPTH = 50000 };
    kt_tensor *x = number(1), *y = x;
    for (int i = 0; i < DEPTH; i++)
        y = kt_prim_add(y, y);
    cr_expect_eq(ops_for(gradient_of(y, x), OP_add), DEPTH);
}

Test(sweep, any_order) {
    kt_tensor *x = VECTOR_OF(0, 2), *y = kt_prim_pow(x, number(4));
    const double at_two[] = {32, 48, 48, 24, 0, 0};
    for (int order = 1; order <= 6; order++) {
        y = gradient_of(y, x);
        expect_values(y, VALUES(order == 4 ? 24 : 0, at_two[order - 1]));
    }
}

Test(sweep, vjp_weights_each_output) {
    kt_tensor *x = VECTOR_OF(1, 2);
    kt_list outputs = KT_LIST(kt_square(x), kt_sum(x, NULL));
    expect_values(kt_vjp(outputs, KT_LIST(VECTOR_OF(10, 100), number(1000)), KT_LIST(x)).items[0],
                  VALUES(1020, 1400));
    expect_values(kt_vjp(outputs, KT_LIST(x, NULL), KT_LIST(x)).items[0], VALUES(3, 9));
    expect_values(kt_vjp(outputs, KT_NO_TENSORS, KT_LIST(x)).items[0], VALUES(3, 5));
}

Test(sweep, gradient_nodes_keep_the_forward_scope) {
    kt_tensor *x = VECTOR_OF(1, 2);
    kt_push_name_scope(g, "layer");
    kt_tensor *y = kt_exp(x);
    kt_pop_name_scope(g);
    cr_expect_str_eq(gradient_of(y, x)->scope, "layer");
    cr_expect_str_eq(kt_name_scope(g), "");
}

Test(sweep, follows_the_learning_phase) {
    kt_tensor *x = number(3), *dx = gradient_of(kt_prim_by_phase(kt_square(x), x), x);
    expect_values(dx, VALUES(1));
    kt_set_learning_phase(g, 1);
    expect_values(dx, VALUES(6));
}

Test(sweep, errors) {
    kt_tensor *x = VECTOR_OF(1, 2);
    kt_list failed = kt_gradients(NULL, KT_LIST(x, x));
    cr_expect(failed.count == 2 && failed.items[1]->is_poison);
    expect_error(g, "gradients: tensor 1 is NULL");
    kt_gradients(x, KT_LIST(x, NULL));
    expect_error(g, "tensor 2 is NULL");
    cr_expect_eq(kt_gradients(NULL, KT_NO_TENSORS).count, 0);
    kt_vjp(KT_LIST(x), KT_LIST(x, x), KT_LIST(x));
    expect_error(g, "as many cotangents");
    kt_vjp(KT_LIST(x), KT_LIST(number(1)), KT_LIST(x));
    expect_error(g, "a cotangent and its output, f64[] and f64[2], differ");

    kt_graph *other = kt_graph_new();
    kt_gradients(x, KT_LIST(kt_scalar(other, KT_F64, 1)));
    expect_error(g, "another graph");
    kt_graph_free(other);
}

GRAPH_SUITE(conventions);

Test(conventions, ties) {
    kt_tensor *a = VECTOR_OF(1, 2, 3), *b = VECTOR_OF(2, 2, 2), *x = VECTOR_OF(1, 5, 5, 5, 5);
    expect_values(gradient_of(kt_maximum(a, b), a), VALUES(0, 1, 1));
    expect_values(gradient_of(kt_maximum(a, b), b), VALUES(1, 0, 0));
    expect_values(gradient_of(kt_minimum(a, b), a), VALUES(1, 1, 0));
    expect_values(gradient_of(kt_max(x, NULL), x), VALUES(0, 0.25, 0.25, 0.25, 0.25));
    expect_values(gradient_of(kt_prim_cumulative(x, 0, KT_COMBINE_MAX), x), VALUES(1, 4, 0, 0, 0));
    expect_values(gradient_of(kt_abs(kt_subtract(a, b)), a), VALUES(-1, 0, 1));
}

Test(conventions, first_tie_is_in_row_major_order) {
    kt_tensor *x = test_constant(g, KT_F32, KT_SHAPE(2, 2, 2), VALUES(0, 7, 3, 3, 7, 7, 3, 3));
    kt_tensor *y = kt_prim_reduce_first_tie(x, KT_AXES(0, 2), KT_COMBINE_MAX);
    expect_values(gradient_of(y, x), VALUES(0, 1, 1, 0, 0, 0, 0, 0));

    kt_tensor *positions = kt_prim_iota(g, KT_F32, KT_SHAPE(600), 0);
    kt_tensor *wide = kt_minimum(positions, kt_scalar(g, KT_F32, 300));
    kt_tensor *chosen =
        gradient_of(kt_prim_reduce_first_tie(wide, KT_AXES(0), KT_COMBINE_MAX), wide);
    expect_values(kt_sum(kt_multiply(chosen, positions), NULL), VALUES(300));
}

Test(conventions, products_are_exact_at_zeros) {
    kt_tensor *x = VECTOR_OF(2, 0, 3), *twice = VECTOR_OF(0, 5, 0);
    expect_values(gradient_of(kt_prod(x, NULL), x), VALUES(0, 6, 0));
    expect_values(gradient_of(kt_prod(twice, NULL), twice), VALUES(0, 0, 0));
    expect_values(gradient_of(kt_cumprod(x, NULL), x), VALUES(1, 8, 0));
    expect_values(kt_jacobian(gradient_of(kt_prod(x, NULL), x), x),
                  VALUES(0, 3, 0, 3, 0, 2, 0, 2, 0));
}

Test(conventions, powers) {
    kt_tensor *a = VECTOR_OF(0, 0, 0, -2, 2), *b = VECTOR_OF(0, 1, 2, 3, 0);
    kt_list gradients = kt_gradients(kt_prim_pow(a, b), KT_LIST(a, b));
    expect_values(gradients.items[0], VALUES(0, 1, 0, 12, 0));
    expect_values(gradients.items[1], VALUES(0, 0, 0, 0, log(2)));
}

Test(conventions, an_infinite_cotangent_stays_out_of_the_losing_side) {
    kt_tensor *x = VECTOR_OF(-1, 0, 4);
    expect_values(gradient_of(kt_prim_sqrt(kt_prim_max(number(0), x)), x), VALUES(0, 0, 0.25));
}

Test(conventions, products_need_no_transposes) {
    kt_tensor *x = noise(KT_SHAPE(2, 3)), *w = noise(KT_SHAPE(3, 4));
    kt_list gradients = kt_gradients(kt_dot(x, w), KT_LIST(x, w));
    FOR_EACH (gradient, gradients) {
        cr_expect_eq((*gradient)->op, OP_dot);
        cr_expect_eq(ops_for(*gradient, OP_transpose), 0);
    }
}

Test(conventions, status_by_name) {
    cr_expect_eq(kt_op_gradient_status(g, "tanh"), KT_GRADIENT_DEFINED);
    cr_expect_eq(kt_op_gradient_status(g, "argsort"), KT_GRADIENT_NONE);
    cr_expect_eq(kt_op_gradient_status(g, "loop"), KT_GRADIENT_MISSING);
    cr_expect_eq(kt_op_gradient_status(g, "nothing"), KT_GRADIENT_UNKNOWN_OP);
    cr_expect_eq(kt_op_gradient_status(NULL, NULL), KT_GRADIENT_UNKNOWN_OP);
}

GRAPH_SUITE(jacobian);

Test(jacobian, of_a_product_is_its_matrix) {
    kt_tensor *w = noise(KT_SHAPE(3, 4)), *x = noise(KT_SHAPE(4));
    expect_same(kt_jacobian(kt_einsum("ij,j->i", w, x), x), w, 0);
    kt_tensor *none = kt_jacobian(x, w);
    expect_type(none, KT_F64, KT_SHAPE(4, 3, 4));
    expect_values(kt_max(kt_abs(none), NULL), VALUES(0));
}

static size_t jacobian_size(int64_t count) {
    kt_tensor *x = noise(KT_SHAPE(count)), *y = kt_sin(x);
    uint32_t before = g->node_count;
    expect_type(kt_jacobian(y, x), KT_F64, KT_SHAPE(count, count));
    return g->node_count - before;
}

Test(jacobian, does_not_grow_with_the_output) {
    cr_expect_eq(jacobian_size(1000), jacobian_size(2));
}

static kt_tensor *jacobian_through_a_loop(kt_list inputs, void *context) {
    (void)context;
    return kt_jacobian(kt_sin(kt_cumprod(inputs.items[0], NULL)), inputs.items[0]);
}

Test(jacobian, has_a_gradient) {
    expect_gradients(jacobian_through_a_loop, NULL, KT_LIST(noise(KT_SHAPE(3))));
}

Test(jacobian, rejects_too_high_a_rank) {
    kt_tensor *x = noise(KT_SHAPE(1, 1, 1, 1, 1, 1, 1));
    kt_jacobian(x, x);
    expect_error(g, "above the limit");
}
