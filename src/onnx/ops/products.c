/* MatMul, Gemm and Einsum. */
#include "onnx/ops/rules.h"
#include "onnx/states.h"

/* Of a Mul or a Div of a state by one number, which operand is the state; otherwise -1. */
static int scaled_state(const importer *im, const value *v) {
    for (int side = 0; side < (MADE_BY(v, "Mul") ? 2 : MADE_BY(v, "Div")); side++) {
        const value *x = value_operand(v, side), *factor = value_operand(v, !side);
        if (value_is_of_state(im, x) && value_count(factor) == 1 &&
            rank_of(x->tensor) == rank_of(v->tensor))
            return side;
    }
    return -1;
}

/* Exporters scale attention's keys, which would copy the whole of a cache in each step. The few
 * queries take the factor instead. */
kt_tensor *import_mat_mul(node *n) {
    const value *right = node_value(n, 1);
    int side = scaled_state(n->im, right);
    if (side < 0) return kt_matmul(node_input(n, 0), right->tensor);
    kt_tensor *factor = kt_prim_reshape(value_operand(right, !side)->tensor, KT_EMPTY);
    kt_tensor *left = (MADE_BY(right, "Mul") ? kt_prim_mul : kt_prim_div)(node_input(n, 0), factor);
    return kt_matmul(left, value_operand(right, side)->tensor);
}

static kt_tensor *scaled(kt_tensor *x, double factor) {
    return factor == 1 ? x : cast_like(times(onnx_widen(x), factor), x);
}

/* Since opset 29 the left operand may be a vector, or a batch of matrices. */
kt_tensor *import_gemm(node *n) {
    kt_tensor *a =
        node_input_of_rank(n, 0, n->opset < 29 ? 2 : 1, n->opset < 29 ? 2 : KT_MAX_RANK - 1);
    kt_tensor *b = node_input_of_rank(n, 1, 2, 2);
    kt_dim rank = (kt_dim)rank_of(a), columns = rank - 1, inner = rank;
    dims left = counting(0, rank);
    left.items[rank - 1] = inner;
    if (node_int(n, "transA", 0) && rank > 1) {
        left.items[rank - 1] = rank - 2;
        left.items[rank - 2] = inner;
    }
    kt_ints right = node_int(n, "transB", 0) ? KT_INTS(columns, inner) : KT_INTS(inner, columns);
    kt_tensor *product = kt_prim_dot(a, INTS(left), b, right, rank);
    product = scaled(product, node_float(n, "alpha", 1));
    double beta = node_float(n, "beta", 1);
    if (!node_has(n, 2) || beta == 0) return product;
    return kt_add(product,
                  kt_prim_broadcast(scaled(node_input(n, 2), beta), kt_tensor_shape(product)));
}

kt_tensor *import_einsum(node *n) {
    kt_tensor **operands = NEW_ARRAY(&n->im->memory, kt_tensor *, n->input_count);
    for (size_t i = 0; i < MAX(n->input_count, 1); i++)
        operands[i] = node_input(n, i);
    return kt_einsum_list(node_string(n, "equation", NULL), (kt_list){n->input_count, operands});
}

/* Each row meets the matrices that its indices choose. As a sum of products they are read where
 * they lie, and a dot would first copy them out. */
kt_tensor *import_grouped_mat_mul(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 2, 2), *groups = node_input_of_rank(n, 2, 2, 2);
    kt_tensor *chosen = onnx_widen(kt_gather(node_input_of_rank(n, 1, 3, 3), groups));
    if (node_int(n, "transB", 0)) chosen = onnx_move_axis(chosen, 3, 2);
    kt_tensor *rows =
        kt_prim_reshape(onnx_widen(x), KT_SHAPE(size_of(x, 0), 1, size_of(chosen, 2), 1));
    kt_tensor *y = kt_sum(kt_multiply(rows, chosen), KT_REDUCE(.axis = KT_AXES(2)));
    if (node_has(n, 3)) y = kt_add(y, onnx_widen(kt_gather(node_input(n, 3), groups)));
    return cast_like(y, x);
}
