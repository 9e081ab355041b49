/* Sampling images at the points of a grid, whose coordinates run from -1 to 1, last axis first. */
#include "onnx/ops/rules.h"

enum { MOST_AXES = 3 };

/* The coordinates of the elements along an axis. */
static kt_tensor *grid_coordinates(node *n, kt_dtype dtype, kt_ints sizes, size_t axis) {
    kt_tensor *at = kt_prim_iota(n->g, dtype, sizes, (int64_t)axis);
    kt_tensor *span = size_like(at, sizes.items[axis]);
    if (node_int(n, "align_corners", 0))
        span = kt_maximum(plus(span, -1), kt_scalar_like(at, 1));
    else
        at = plus(at, 0.5);
    return plus(kt_prim_div(times(at, 2), span), -1);
}

kt_tensor *import_affine_grid(node *n) {
    kt_tensor *theta = onnx_widen(node_input_of_rank(n, 0, 3, 3));
    kt_ints shape = node_sizes(n, 1);
    REQUIRE(n, shape.count == 4 || shape.count == 5, "the size needs 4 or 5 numbers");
    size_t rank = shape.count - 2;
    kt_ints spatial = {rank, shape.items + 2};
    kt_tensor *columns[MOST_AXES + 1];
    for (size_t axis = 0; axis < rank; axis++)
        columns[rank - 1 - axis] = grid_coordinates(n, kt_tensor_dtype(theta), spatial, axis);
    columns[rank] = kt_ones_like(columns[0], KT_DEFAULT_DTYPE);
    kt_tensor *points = kt_stack((kt_list){rank + 1, columns}, KT_AXIS(-1));
    return cast_like(kt_einsum("nij,...j->n...i", theta, points), node_input(n, 0));
}

kt_tensor *import_grid_sample(node *n) {
    static const kt_interpolation filters[] = {KT_BILINEAR, KT_BILINEAR, KT_NEAREST, KT_BICUBIC,
                                               KT_BICUBIC};
    kt_interpolation filter = filters[node_choice(
        n, "mode", CHOICES("linear", "bilinear", "nearest", "cubic", "bicubic"))];
    bool aligns_corners = node_int(n, "align_corners", 0);
    const kt_pad_mode modes[] = {KT_PAD_CONSTANT, KT_PAD_EDGE,
                                 aligns_corners ? KT_PAD_REFLECT : KT_PAD_SYMMETRIC};
    kt_pad_mode mode =
        modes[node_choice(n, "padding_mode", CHOICES("zeros", "border", "reflection"))];
    kt_optional coefficient = filter == KT_BICUBIC ? KT_SOME(-0.75) : (kt_optional){0};
    return kt_grid_sample(
        node_input(n, 0), node_input(n, 1),
        KT_GRID_SAMPLE(.interpolation = filter, .mode = mode, .data_format = KT_CHANNELS_FIRST,
                       .align_corners = aligns_corners, .cubic_coefficient = coefficient));
}
