/* The shape rules and gradients of the library's ops, and its entry point. */
#include "keratin/keratin.h"
#include "kernels.h"

/* Whether the inputs are float32 tensors of these ranks. Fails the graph with `usage` if not. */
static bool has_ranks(const kt_shape_call *call, kt_ints ranks, const char *usage) {
    bool fits = call->inputs.count == ranks.count;
    for (size_t i = 0; fits && i < ranks.count; i++) {
        const kt_tensor *input = call->inputs.items[i];
        fits = kt_tensor_dtype(input) == KT_F32 && kt_ndim(input) == ranks.items[i];
    }
    if (!fits) kt_graph_fail(call->graph, usage);
    return fits;
}

static kt_dim size_of(const kt_shape_call *call, size_t input, size_t axis) {
    return kt_tensor_shape(call->inputs.items[input]).items[axis];
}

static void require_size(const kt_shape_call *call, size_t input, size_t axis, kt_dim size,
                         const char *what) {
    kt_require_equal_sizes(call->graph, size_of(call, input, axis), size, what);
}

static void check_points(const kt_shape_call *call) {
    require_size(call, 1, 0, size_of(call, 0, 0), "the batch sizes");
    require_size(call, 1, 2, 2, "a point's size and that of (x, y)");
}

static void resample_shape(const kt_shape_call *call, kt_op_outputs *outputs) {
    if (!has_ranks(call, KT_INTS(4, 3), "takes float32 images of rank 4 and points of rank 3"))
        return;
    check_points(call);
    kt_declare_output(outputs, KT_F32,
                      KT_SHAPE(size_of(call, 0, 0), size_of(call, 1, 1), size_of(call, 0, 3)));
}

static void resample_gradient_shape(const kt_shape_call *call, kt_op_outputs *outputs) {
    if (!has_ranks(call, KT_INTS(4, 3, 3), "takes float32 images, points and a cotangent")) return;
    check_points(call);
    require_size(call, 2, 0, size_of(call, 0, 0), "the batch sizes");
    require_size(call, 2, 1, size_of(call, 1, 1), "the numbers of points");
    require_size(call, 2, 2, size_of(call, 0, 3), "the numbers of channels");
    kt_declare_output(outputs, KT_F32, kt_tensor_shape(call->inputs.items[0]));
    kt_declare_output(outputs, KT_F32, kt_tensor_shape(call->inputs.items[1]));
}

static void differentiate_resample(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor *images = call->inputs.items[0], *points = call->inputs.items[1];
    kt_list both = kt_apply_op(kt_tensor_graph(images), "resample_gradient",
                               KT_LIST(images, points, call->cotangents.items[0]), KT_EMPTY);
    for (size_t i = 0; i < both.count; i++)
        gradients[i] = both.items[i];
}

static void suppression_shape(const kt_shape_call *call, kt_op_outputs *outputs) {
    if (!has_ranks(call, KT_INTS(2, 1, 0), "takes float32 boxes, scores and a threshold")) return;
    if (call->attributes.count != 1)
        kt_graph_fail(call->graph, "takes one attribute, the most boxes to pick");
    require_size(call, 0, 0, size_of(call, 1, 0), "the numbers of boxes and scores");
    require_size(call, 0, 1, 4, "a box's size and that of (top, left, bottom, right)");
    kt_declare_output(outputs, KT_I32, call->attributes);
    kt_declare_output(outputs, KT_I32, KT_SCALAR);
}

KT_API kt_op_library_entry keratin_register_ops;

/* The graph keeps its first error, so the last status speaks for all three. */
kt_status keratin_register_ops(kt_graph *graph) {
    kt_register_op(graph, "resample", resample_shape, resample,
                   KT_OP(.gradient = differentiate_resample));
    kt_register_op(graph, "resample_gradient", resample_gradient_shape, resample_gradient, NULL);
    return kt_register_op(graph, "non_max_suppression", suppression_shape, non_max_suppression,
                          KT_OP(.not_differentiable = true));
}
