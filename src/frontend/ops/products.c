/* Products. Each one only chooses the labels of a dot. */
#include "keratin/linalg.h"

#include "frontend/api.h"

/* Sums over one axis of each side, for each index of the `batch` leading axes that they share. The
 * result has those, then the rest of x, then the rest of y. */
static kt_tensor *contract_axes(kt_tensor *x, int x_axis, kt_tensor *y, int y_axis, int batch) {
    const kt_tensor *sides[] = {x, y};
    int64_t labels[2][KT_MAX_RANK];
    int summed[2] = {x_axis, y_axis}, rank = batch;
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < sides[side]->type.rank; axis++)
            labels[side][axis] = axis < batch           ? axis
                                 : axis == summed[side] ? IR_MAX_LABELS - 1
                                                        : rank++;
    return ir_dot(x, (kt_ints){x->type.rank, labels[0]}, y, (kt_ints){y->type.rank, labels[1]},
                  rank);
}

kt_tensor *kt_dot(kt_tensor *x, kt_tensor *y) {
    API_OP(x, y);
    int x_rank = x->type.rank, y_rank = y->type.rank;
    if (y_rank < 2 || x_rank < (y_rank == 2 ? 2 : 1))
        return ir_fail(g, "ranks %d and %d are too low; matmul takes vectors", x_rank, y_rank);
    return contract_axes(x, x_rank - 1, y, y_rank - 2, 0);
}

kt_tensor *kt_batch_dot(kt_tensor *x, kt_tensor *y, const kt_batch_dot_options *options) {
    API_OP(x, y);
    API_OPTIONS(kt_batch_dot_options, given, options);
    if (x->type.rank < 2 || y->type.rank < 2) return ir_fail(g, "both ranks must be at least 2");
    kt_ints axes = given.axes.items ? given.axes : KT_AXES(-1, y->type.rank == 2 ? -1 : -2);
    if (axes.count < 1 || axes.count > 2)
        return ir_fail(g, "needs one axis or two, not %zu", axes.count);
    int x_axis = api_axis(g, axes.items[0], x->type.rank);
    int y_axis = api_axis(g, axes.items[axes.count - 1], y->type.rank);
    if (x_axis == 0 || y_axis == 0) return ir_fail(g, "the batch axis cannot be summed over");
    kt_tensor *product = contract_axes(x, x_axis, y, y_axis, 1);
    return product->type.rank == 1 ? ir_keep_axes(product, KT_AXES(1)) : product;
}

kt_tensor *kt_matmul(kt_tensor *x, kt_tensor *y) {
    API_OP(x, y);
    int x_rank = x->type.rank, y_rank = y->type.rank;
    if (!x_rank || !y_rank) return ir_fail(g, "a scalar is no matrix or vector");
    if (x_rank <= 2 && y_rank <= 2) return contract_axes(x, x_rank - 1, y, 0, 0);
    /* Einsum would let an inner size of 1 broadcast. */
    kt_dim x_inner = x->type.dims[x_rank - 1], y_inner = y->type.dims[MAX(y_rank - 2, 0)];
    ir_require_equal(g, x_inner, y_inner, "the inner sizes");
    if (x_rank == 1) return kt_einsum("k,...kj->...j", x, y);
    return kt_einsum(y_rank == 1 ? "...k,k->..." : "...ik,...kj->...ij", x, y);
}
