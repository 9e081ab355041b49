/* A dilated convolution, or one over a tiny image, mostly multiplies by its zero padding. Taken a
 * tap at a time, each product covers only the positions at which that tap reads the image.
 *
 *     p: f32[44] = pad x, 12, 12              a: f32[8] = dot x[0:8], w[0]
 *     t: f32[20,3] = windows p, dilation=12   b: f32[20] = dot x, w[1]
 *     y: f32[20] = dot t, w           =>      c: f32[8] = dot x[12:20], w[2]
 *                                             y: f32[20] = (pad a, 12, 0) + b + (pad c, 0, 12) */
#include "ir/build.h"
#include "ir/rewrite.h"
#include "rewrite/passes.h"

enum { MOST_TAPS = 27 }; /* each becomes a kernel */

/* Compiling and calling a tap's kernel, in multiply-adds. [none] */
static const double cost_of_a_kernel = 1 << 17;

/* Of the cost of the whole product. Smaller products run less well. [train-frozen] */
static const double most_cost_share = 0.75;

typedef struct {
    const kt_tensor *dot, *windows, *pad;
    size_t side;      /* of the windows */
    int first, count; /* the axes that have windows */
} convolution;

/* A part of each label's range. A size of WHOLE takes all of it. */
typedef struct {
    kt_dim starts[IR_MAX_LABELS], sizes[IR_MAX_LABELS];
    kt_dim image_starts[KT_MAX_RANK]; /* what the first position reads */
} part;

#define WHOLE INT64_MAX

static bool find_convolution(convolution *c, const kt_tensor *dot, size_t side) {
    const kt_tensor *windows = ir_input(dot, side);
    if (windows->op != OP_windows || ir_input(windows, 0)->op != OP_pad) return false;
    *c = (convolution){dot,
                       windows,
                       ir_input(windows, 0),
                       side,
                       (int)ir_single(windows->windows.axis),
                       (int)windows->windows.window.count};
    scalar fill;
    if (!ir_is_uniform(ir_input(c->pad, 1), &fill) || fill.f != 0) return false;
    for (int axis = 0; axis < c->pad->type.rank; axis++) {
        kt_dim size = ir_input(c->pad, 0)->type.dims[axis], padded = c->pad->type.dims[axis];
        bool is_fixed = dim_is_constant(size) && dim_is_constant(padded) &&
                        dim_is_constant(c->pad->pad.before.items[axis]);
        bool has_windows = axis >= c->first && axis < c->first + c->count;
        if (c->pad->pad.between.items[axis] != 0 || (has_windows ? !is_fixed : size != padded))
            return false;
    }
    return true;
}

/* The number of steps from 0 that stay below `end`. */
static int64_t steps_below(int64_t end, int64_t stride) {
    return ceil_div(MAX(end, 0), stride);
}

/* Where the tap of this row-major number reads the image. False if it never does. */
static bool find_part(part *p, const convolution *c, int64_t number) {
    const int64_t *labels = ir_dot_labels(c->dot, c->side).items;
    *p = (part){0};
    for (int label = 0; label < IR_MAX_LABELS; label++)
        p->sizes[label] = WHOLE;
    for (int i = c->count - 1; i >= 0; number /= c->windows->windows.window.items[i--]) {
        int axis = c->first + i;
        int64_t tap = number % c->windows->windows.window.items[i];
        int64_t stride = c->windows->windows.stride.items[i];
        int64_t offset =
            tap * c->windows->windows.dilation.items[i] - c->pad->pad.before.items[axis];
        int64_t start = steps_below(-offset, stride);
        int64_t end = MIN(steps_below(ir_input(c->pad, 0)->type.dims[axis] - offset, stride),
                          c->windows->type.dims[axis]);
        if (start >= end) return false;
        p->image_starts[axis] = start * stride + offset;
        p->starts[labels[axis]] = start;
        p->sizes[labels[axis]] = end - start;
        p->starts[labels[axis + c->count]] = tap;
        p->sizes[labels[axis + c->count]] = 1;
    }
    return true;
}

static bool pays(const convolution *c, int64_t taps) {
    kt_ints labels = ir_dot_labels(c->dot, c->side);
    double outputs = (double)ir_most_elements(c->dot), whole = outputs, cost = 0;
    for (int axis = 0; axis < (int)labels.count; axis++)
        if (labels.items[axis] >= c->dot->type.rank)
            whole *= (double)dim_highest(&c->dot->graph->dims, c->windows->type.dims[axis]);
    part p;
    for (int64_t tap = 0; tap < taps; tap++) {
        if (!find_part(&p, c, tap)) continue;
        double products = whole / (double)taps;
        for (int axis = c->first; axis < c->first + c->count; axis++)
            products *= (double)p.sizes[labels.items[axis]] / (double)c->windows->type.dims[axis];
        cost += products + COST_OF_FOLDING * outputs + cost_of_a_kernel;
    }
    return cost > 0 && cost < most_cost_share * whole;
}

static kt_tensor *windows_in(const part *p, const convolution *c) {
    const int64_t *labels = ir_dot_labels(c->dot, c->side).items;
    kt_tensor *x = ir_input(c->pad, 0);
    int64_t one_tap[KT_MAX_RANK];
    for (int i = 0, axis = c->first; i < c->count; i++, axis++) {
        int64_t reach = (p->sizes[labels[axis]] - 1) * c->windows->windows.stride.items[i] + 1;
        x = ir_slice_axis(x, axis, p->image_starts[axis], reach);
        one_tap[i] = 1;
    }
    return ir_windows(x, c->first, (kt_ints){c->count, one_tap}, c->windows->windows.stride,
                      c->windows->windows.dilation);
}

static kt_tensor *product_in(const part *p, const convolution *c) {
    kt_tensor *other = ir_input(c->dot, !c->side);
    kt_ints labels = ir_dot_labels(c->dot, !c->side);
    for (int axis = 0; axis < (int)labels.count; axis++) {
        int64_t label = labels.items[axis];
        if (p->sizes[label] != WHOLE)
            other = ir_slice_axis(other, axis, p->starts[label], p->sizes[label]);
    }
    kt_tensor *operands[2] = {other, other};
    operands[c->side] = windows_in(p, c);
    size_t rank = c->dot->type.rank;
    kt_tensor *product =
        ir_dot(operands[0], c->dot->dot.left, operands[1], c->dot->dot.right, (int)rank);

    kt_dim after[KT_MAX_RANK] = {0};
    for (size_t axis = 0; axis < rank; axis++)
        if (p->sizes[axis] != WHOLE)
            after[axis] = c->dot->type.dims[axis] - p->starts[axis] - p->sizes[axis];
    return ir_pad(product, ir_number_like(product, 0), (kt_ints){rank, p->starts},
                  (kt_ints){rank, after}, KT_EMPTY);
}

static kt_tensor *by_taps(const convolution *c) {
    int64_t taps = 1;
    FOR_EACH (size, c->windows->windows.window)
        taps = MIN(taps * *size, MOST_TAPS + 1);
    if (taps > MOST_TAPS || !pays(c, taps)) return NULL;
    kt_tensor *sum = NULL;
    part p;
    for (int64_t tap = 0; tap < taps; tap++)
        if (find_part(&p, c, tap))
            sum = sum ? ir_binary(OP_add, sum, product_in(&p, c)) : product_in(&p, c);
    return sum;
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    kt_tensor *kept = ir_rewrite_keep(r, old, draft), *sum = NULL;
    convolution c;
    if (kept->op != OP_dot || (kept->type.dtype != KT_F32 && kept->type.dtype != KT_F64))
        return kept;
    for (size_t side = 0; side < 2 && !sum; side++)
        if (find_convolution(&c, kept, side)) sum = by_taps(&c);
    return sum ? sum : kept;
}

const ir_region *skip_padding(arena *scratch, const ir_function *function) {
    return ir_rewrite_body(&(ir_rewriter){scratch, function->graph, rewrite_node}, function->body);
}
