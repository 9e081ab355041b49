/* Winograd's F(4x4, 3x3): a 3x3 convolution with a quarter of the products, for invariant filters.
 *
 *                                             u = dot to_points, (windows x [6,6], stride=[4,4])
 *     y = dot (windows x [3,3]), w    =>      v = dot taps_to_points, w
 *                                             y = dot from_points, (dot u, v)
 *
 * A tile of 6x6 inputs and the filter are read as polynomials and evaluated at six points. One
 * matrix product over the channels for each pair of points then gives a tile of 4x4 outputs. Every
 * stage is a plain dot, and the filter's stages end up in `prepare`.
 *
 * It needs fast_math: terms cancel that a direct sum never has, so an output can have the wrong
 * sign, and one infinite input spoils a whole tile. */
#include <string.h>

#include "ir/build.h"
#include "ir/rewrite.h"
#include "rewrite/invariant.h"
#include "rewrite/passes.h"

enum {
    TAPS = 3,
    OUTPUTS = 4,
    POINTS = OUTPUTS + TAPS - 1,
    /* Both in multiply-adds of a large product. */
    COST_OF_TRANSFORMING = 20, /* an element of a tile [none] */
    COST_OF_FETCHING = 32,     /* a weight, which is too large for the cache [infer-resnet50] */
};

/* Of the direct form's cost. The estimate is rough, so it must win clearly. [infer-resnet50] */
static const double most_cost_share = 0.6;

/* The sixth is infinity. These round a third as much as the usual 0, 1, -1, 2 and -2. */
static const double points[POINTS - 1] = {0, 0.75, -0.75, 1.5, -1.5};

typedef struct {
    float input[POINTS][POINTS], filter[POINTS][TAPS], output[OUTPUTS][POINTS];
} transforms;

static transforms toom_cook(void) {
    transforms t = {.filter[POINTS - 1][TAPS - 1] = 1, .output[OUTPUTS - 1][POINTS - 1] = 1};
    for (int row = 0; row < POINTS; row++) {
        /* The polynomial that is zero at every other point, and its value at this one. */
        float *polynomial = t.input[row];
        double there = polynomial[0] = 1;
        for (int other = 0; other < POINTS - 1; other++) {
            if (other == row) continue;
            for (int i = POINTS - 1; i >= 0; i--)
                polynomial[i] = (i ? polynomial[i - 1] : 0) - (float)points[other] * polynomial[i];
            if (row < POINTS - 1) there *= points[row] - points[other];
        }
        double power = 1;
        for (int i = 0; i < OUTPUTS && row < POINTS - 1; i++, power *= points[row]) {
            t.output[i][row] = (float)power;
            if (i < TAPS) t.filter[row][i] = (float)(power / there);
        }
    }
    return t;
}

static kt_tensor *matrix(kt_graph *g, kt_dim rows, kt_dim columns, const void *elements) {
    return ir_constant(g, ir_type_of(g, KT_F32, KT_SHAPE(rows, columns)), elements);
}

/* For an equation such as "ij,jk->ik". */
static kt_tensor *einsum(const char *equation, kt_tensor *a, kt_tensor *b) {
    const char *result = strchr(equation, '>') + 1;
    int rank = (int)strlen(result);
    int64_t labels[IR_MAX_LABELS], *next = labels;
    for (const char *letter = equation; *letter != '-'; letter++) {
        const char *kept = strchr(result, *letter);
        if (*letter != ',')
            *next++ = kept ? kept - result : rank + (strchr(equation, *letter) - equation);
    }
    size_t count = strcspn(equation, ",");
    return ir_dot(a, (kt_ints){count, labels}, b, (kt_ints){next - labels - count, labels + count},
                  rank);
}

/* The filter as [rows, columns, in, out], if this side of the dot has the windows of a plain 3x3
 * convolution with its channels last. Otherwise NULL. */
static kt_tensor *filter_of(const kt_tensor *dot, size_t side) {
    const kt_tensor *windows = ir_input(dot, side);
    const int64_t *labels = ir_dot_labels(dot, side).items;
    if (dot->type.dtype != KT_F32 || dot->type.rank != 4 || windows->op != OP_windows ||
        windows->type.rank != 6 || ir_single(windows->windows.axis) != 1 ||
        windows->windows.window.count != 2 || ir_input(dot, !side)->type.rank != 4)
        return NULL;
    for (int i = 0; i < 2; i++)
        if (windows->windows.window.items[i] != TAPS || windows->windows.stride.items[i] != 1 ||
            windows->windows.dilation.items[i] != 1 || !dim_is_constant(dot->type.dims[1 + i]))
            return NULL;
    for (int axis = 0; axis < 6; axis++)
        if (axis < 3 ? labels[axis] != axis : labels[axis] < 4) return NULL;
    return ir_transpose(ir_input(dot, !side),
                        KT_INTS(ir_dot_axis(dot, !side, labels[3]),
                                ir_dot_axis(dot, !side, labels[4]),
                                ir_dot_axis(dot, !side, labels[5]), ir_dot_axis(dot, !side, 3)));
}

static bool clearly_pays(const kt_tensor *dot, const kt_tensor *filter) {
    const dim_pool *dims = &dot->graph->dims;
    const kt_dim *sizes = dot->type.dims;
    double images = (double)dim_highest(dims, sizes[0]);
    double in = (double)dim_highest(dims, filter->type.dims[2]);
    double out = (double)dim_highest(dims, filter->type.dims[3]);
    double tiles = images * (double)(ceil_div(sizes[1], OUTPUTS) * ceil_div(sizes[2], OUTPUTS));
    double direct = images * (double)(sizes[1] * sizes[2]) * TAPS * TAPS * in * out;
    double at_a_point =
        MAX(tiles, COST_OF_FETCHING) * in * out + tiles * (in + out) * COST_OF_TRANSFORMING;
    return POINTS * POINTS * at_a_point < most_cost_share * direct;
}

/* Zeros fill the last tiles. They join any padding that is there, so that there is one copy. */
static kt_tensor *pad_to_tiles(kt_tensor *x, const ir_type *result) {
    kt_dim before[4] = {0}, after[4] = {0};
    scalar fill;
    bool is_padded = x->op == OP_pad && ir_is_uniform(ir_input(x, 1), &fill) && fill.f == 0;
    for (int axis = 0; axis < 4; axis++)
        is_padded = is_padded && x->pad.between.items[axis] == 0;
    for (int axis = 0; axis < 4; axis++) {
        kt_dim extra = axis == 1 || axis == 2 ? -result->dims[axis] & (OUTPUTS - 1) : 0;
        before[axis] = is_padded ? x->pad.before.items[axis] : 0;
        after[axis] = dim_add(&x->graph->dims, is_padded ? x->pad.after.items[axis] : 0, extra);
    }
    return ir_pad(is_padded ? ir_input(x, 0) : x, ir_number_like(x, 0), (kt_ints){4, before},
                  (kt_ints){4, after}, KT_EMPTY);
}

static kt_tensor *cut_into_tiles(kt_tensor *x, int axis) {
    return ir_windows(x, axis, KT_INTS(POINTS), KT_INTS(OUTPUTS), KT_INTS(1));
}

/* In the shapes, a and b are points, p and q tiles, i and j places in a tile, and r and s taps. */
static kt_tensor *convolve(kt_tensor *x, kt_tensor *filter, const ir_type *result) {
    kt_graph *g = x->graph;
    transforms t = toom_cook();
    kt_tensor *to_points = matrix(g, POINTS, POINTS, t.input);
    kt_tensor *taps_to_points = matrix(g, POINTS, TAPS, t.filter);
    kt_tensor *from_points = matrix(g, OUTPUTS, POINTS, t.output);

    filter = einsum("ar,rsck->asck", taps_to_points, filter);
    filter = einsum("bs,asck->abck", taps_to_points, filter);
    x = einsum("ai,npiwc->npawc", to_points, cut_into_tiles(pad_to_tiles(x, result), 1));
    x = einsum("bj,npaqjc->npqabc", to_points, cut_into_tiles(x, 3));
    kt_tensor *y = einsum("npqabc,abck->abnpqk", x, filter);
    y = einsum("ia,abnpqk->npiqbk", from_points, y);
    y = einsum("jb,npiqbk->npiqjk", from_points, y);

    const kt_dim *tiled = y->type.dims;
    y = ir_reshape(y, KT_SHAPE(tiled[0], tiled[1] * OUTPUTS, tiled[3] * OUTPUTS, tiled[5]));
    return ir_slice(y, KT_INTS(0, 0, 0, 0), (kt_ints){4, result->dims}, KT_EMPTY);
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    const bool *is_invariant = r->context;
    kt_tensor *kept = ir_rewrite_keep(r, old, draft);
    for (size_t side = 0; side < 2 && old->op == OP_dot && kept->op == OP_dot; side++) {
        kt_tensor *filter = is_invariant[ir_input(old, !side)->id] ? filter_of(kept, side) : NULL;
        if (filter && clearly_pays(kept, filter))
            return convolve(ir_input(ir_input(kept, side), 0), filter, &kept->type);
    }
    return kept;
}

const ir_region *use_winograd(arena *scratch, const ir_function *function) {
    if (!function->fast_math) return function->body;
    ir_rewriter r = {scratch, function->graph, rewrite_node,
                     .context = find_invariant_nodes(scratch, function)};
    return ir_rewrite_body(&r, function->body);
}
