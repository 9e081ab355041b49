/* Sampling images at the points of a grid, whose coordinates run from -1 to 1, last axis first. */
#include "onnx/ops/rules.h"

enum { MOST_AXES = 3 };

/* From the coordinates of a grid to positions along an axis: (x + 1) * factor + shift. */
typedef struct {
    kt_tensor *factor;
    double shift;
} placement;

static placement place_on(node *n, const kt_tensor *like, kt_dim size) {
    bool aligns_corners = node_int(n, "align_corners", 0);
    return (placement){times(plus(size_like(like, size), -aligns_corners), 0.5),
                       aligns_corners ? 0 : -0.5};
}

kt_tensor *import_affine_grid(node *n) {
    kt_tensor *theta = onnx_widen(node_input_of_rank(n, 0, 3, 3));
    kt_ints shape = node_sizes(n, 1);
    REQUIRE(n, shape.count == 4 || shape.count == 5, "the size needs 4 or 5 numbers");
    size_t rank = shape.count - 2;
    kt_ints spatial = {rank, shape.items + 2};
    kt_tensor *columns[MOST_AXES + 1];
    for (size_t axis = 0; axis < rank; axis++) {
        placement p = place_on(n, theta, spatial.items[axis]);
        kt_tensor *at = kt_prim_iota(n->g, kt_tensor_dtype(theta), spatial, (int64_t)axis);
        kt_tensor *factor = kt_maximum(p.factor, kt_scalar_like(at, 0.5));
        columns[rank - 1 - axis] = plus(kt_prim_div(plus(at, -p.shift), factor), -1);
    }
    columns[rank] = kt_ones_like(columns[0], KT_DEFAULT_DTYPE);
    kt_tensor *points = kt_stack((kt_list){rank + 1, columns}, KT_AXIS(-1));
    return cast_like(kt_einsum("nij,...j->n...i", theta, points), node_input(n, 0));
}

/* GridSample */

typedef enum { LINEAR, NEAREST, CUBIC } filter;
typedef enum { ZEROS, BORDER, REFLECTION } outside;

/* Brings positions into an axis: by reflecting them at its ends if so asked, and by clamping. */
static kt_tensor *bring_inside(kt_tensor *at, kt_dim size, placement p, outside mode) {
    if (mode == REFLECTION) {
        kt_tensor *span = times(kt_maximum(p.factor, kt_scalar_like(at, 0.5)), 2);
        kt_tensor *phase = kt_mod(plus(at, -p.shift), times(span, 2));
        at = plus(kt_subtract(span, kt_abs(kt_subtract(phase, span))), p.shift);
    }
    return kt_clip(at, kt_scalar_like(at, 0), plus(size_like(at, size), -1));
}

/* The elements that points draw on along one axis, and their weights. */
typedef struct {
    kt_tensor *indices, *weights;
} taps;

/* The taps of spatial axis i go along axis i of those that follow the points' own. */
static taps taps_along(node *n, kt_tensor *coordinates, kt_dim size, size_t tap_axis) {
    static const filter filters[] = {LINEAR, LINEAR, NEAREST, CUBIC, CUBIC};
    filter kind = filters[node_choice(
        n, "mode", CHOICES("linear", "bilinear", "nearest", "cubic", "bicubic"))];
    outside mode = node_choice(n, "padding_mode", CHOICES("zeros", "border", "reflection"));
    placement p = place_on(n, coordinates, size);
    kt_tensor *at = plus(kt_multiply(plus(coordinates, 1), p.factor), p.shift);
    if (mode != ZEROS && kind != CUBIC) at = bring_inside(at, size, p, mode);

    kt_tensor *positions = kt_round(at), *weights = kt_ones_like(at, KT_DEFAULT_DTYPE);
    if (kind != NEAREST) {
        kt_dim reach = kind == CUBIC ? 2 : 1;
        kt_tensor *offsets =
            onnx_positions(n->g, kt_tensor_dtype(at), 2 * reach, tap_axis, rank_of(at));
        positions = kt_add(kt_floor(at), plus(offsets, (double)(1 - reach)));
        kt_tensor *distances = kt_abs(kt_subtract(positions, at));
        weights =
            kind == CUBIC ? onnx_cubic_weight(distances, -0.75) : onnx_linear_weight(distances);
    }
    kt_tensor *inside = bring_inside(positions, size, p, mode);
    if (mode == ZEROS)
        weights = kt_where(kt_equal(inside, positions), weights, kt_scalar_like(at, 0));
    return (taps){kt_prim_cast(inside, KT_I64), weights};
}

/* Gathers whole pixels from the image as a table, with a row for each position in each image. */
kt_tensor *import_grid_sample(node *n) {
    kt_tensor *given = node_input_of_rank(n, 0, 3, 2 + MOST_AXES);
    size_t rank = rank_of(given), last = rank - 1, spatial = rank - 2;
    kt_tensor *grid = onnx_widen(node_input_of_rank(n, 1, rank, rank));
    REQUIRE(n, size_of(grid, last) == (kt_dim)spatial, "each point needs %zu coordinates", spatial);
    kt_tensor *x = onnx_move_axis(onnx_widen(given), 1, last);
    dims ones = repeated(1, spatial), tap_axes = counting(last, last + spatial);

    kt_tensor *rows = onnx_positions(n->g, KT_I64, size_of(x, 0), 0, last + spatial);
    kt_tensor *weights = kt_scalar_like(grid, 1);
    for (size_t i = 0; i < spatial; i++) {
        kt_tensor *coordinates = onnx_slice(grid, last, (kt_dim)(spatial - 1 - i), 1);
        kt_dim size = size_of(x, 1 + i);
        taps t = taps_along(n, onnx_regroup(coordinates, last, rank, INTS(ones)), size, last + i);
        rows = kt_add(kt_multiply(rows, size_like(rows, size)), t.indices);
        weights = kt_multiply(weights, t.weights);
    }
    kt_tensor *table = onnx_regroup(x, 0, last, KT_SHAPE(onnx_product(x, 0, last)));
    weights = kt_expand_dims(cast_like(weights, x), NULL);
    kt_tensor *y = kt_prim_reduce(kt_multiply(kt_prim_gather(table, rows, 0), weights),
                                  INTS(tap_axes), KT_COMBINE_ADD);
    return cast_like(onnx_move_axis(y, last, 1), given);
}
