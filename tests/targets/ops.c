/* The learner's op, as a library for the keratin command. */
#include <keratin/keratin.h>

kt_op_kernel swap_columns;

static void same_shape(const kt_shape_call *call, kt_op_outputs *outputs) {
    kt_declare_output(outputs, KT_F32, kt_tensor_shape(call->inputs.items[0]));
}

kt_status keratin_register_ops(kt_graph *g) {
    return kt_register_op(g, "swap_columns", same_shape, swap_columns,
                          KT_OP(.not_differentiable = 1));
}
