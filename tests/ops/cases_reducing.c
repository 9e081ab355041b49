/* Reductions and products, and the layers that compose from them. */
#include "frontend/ops/prim.h"
#include "tests/ops/case.h"

/* The variants reduce rows, columns, everything, and the axes around a kept one. */
static kt_tensor *build_reduce(trial *t) {
    const kt_ints shapes[] = {KT_SHAPE(5, t->n), KT_SHAPE(5, t->n), KT_SHAPE(t->n),
                              KT_SHAPE(t->n, 19, 3)};
    const kt_ints axes[] = {KT_AXES(1), KT_AXES(0), KT_AXES(0), KT_AXES(0, 2)};
    return ir_reduce(t->of->op, input(t, shapes[t->variant]), axes[t->variant]);
}
CASE_WITH(reduce_add, build_reduce, .op = OP_add, .dtypes = TAKES_NUMBER, .variants = 2,
          .fill = FILL_NON_FINITE, .match = MATCH_VALUE)
CASE_WITH(reduce_add_any_axes, build_reduce, .op = OP_add, .dtypes = TAKES_WIDE_FLOAT,
          .variants = 4, .fill = FILL_EIGHTHS, .match = MATCH_VALUE, .threaded_n = 100001)
CASE_WITH(reduce_mul, build_reduce, .op = OP_mul, .dtypes = TAKES_NUMBER, .variants = 2,
          .fill = FILL_FACTORS)
CASE_WITH(reduce_max, build_reduce, .op = OP_max, .dtypes = TAKES_ANY, .variants = 2,
          .fill = FILL_NON_FINITE, .match = MATCH_VALUE)
CASE_WITH(reduce_min, build_reduce, .op = OP_min, .dtypes = TAKES_ANY, .fill = FILL_NON_FINITE,
          .match = MATCH_VALUE)

/* Few results from many elements, so that threads must split the sum itself. */
CASE(reduce_to_few, .dtypes = TAKES_WIDE_FLOAT, .variants = 2, .fill = FILL_EIGHTHS,
     .match = MATCH_VALUE, .threaded_n = 200001) {
    return ir_reduce(OP_add, input(t, KT_SHAPE(t->n, 3)), t->variant ? KT_AXES(0) : KT_AXES(0, 1));
}

CASE(reduce_siblings, .dtypes = TAKES_WIDE_FLOAT, .fill = FILL_EIGHTHS, .match = MATCH_VALUE) {
    kt_tensor *x = input(t, KT_SHAPE(19, t->n)), *squares = ir_binary(OP_mul, x, x);
    also_output(t, ir_reduce(OP_add, x, KT_AXES(0)));
    also_output(t, ir_reduce(OP_add, squares, KT_AXES(0)));
    also_output(t, ir_reduce(OP_max, x, KT_AXES(0)));
    return ir_reduce(OP_add, squares, KT_AXES(1));
}

static kt_tensor *build_cumulative(trial *t) {
    return ir_cumulative(t->of->op, input(t, KT_SHAPE(5, t->n)), !t->variant);
}
CASE_WITH(cumulative_add, build_cumulative, .op = OP_add, .dtypes = TAKES_NUMBER, .variants = 2,
          .fill = FILL_NON_FINITE, .match = MATCH_VALUE)
CASE_WITH(cumulative_mul, build_cumulative, .op = OP_mul, .dtypes = TAKES_NUMBER,
          .fill = FILL_FACTORS)
CASE_WITH(cumulative_max, build_cumulative, .op = OP_max, .dtypes = TAKES_ANY, .match = MATCH_VALUE)
CASE_WITH(cumulative_min, build_cumulative, .op = OP_min, .dtypes = TAKES_WIDE_FLOAT, .variants = 2,
          .match = MATCH_VALUE)

CASE(argmax_and_argmin, .dtypes = TAKES_F32 | 1U << KT_U8, .variants = 2, .fill = FILL_NON_FINITE,
     .has_no_gradient = true) {
    kt_tensor *x = input(t, KT_SHAPE(5, n_plus(t, 1)));
    also_output(t, prim_arg_extreme(OP_min, x, t->variant));
    return prim_arg_extreme(OP_max, x, t->variant);
}

/* Rows that are read more than once */

static kt_tensor *reduce_keeping(ir_op combiner, kt_tensor *x, int axis) {
    return ir_keep_axes(ir_reduce(combiner, x, KT_AXES(axis)), KT_AXES(axis));
}

/* The variants have long rows, many rows, and columns. */
CASE(softmax, .dtypes = TAKES_WIDE_FLOAT, .variants = 3, .fill = FILL_SMOOTH, .match = MATCH_CLOSE,
     .threaded_n = 10001) {
    kt_tensor *x = input(t, t->variant == 1 ? KT_SHAPE(t->n, 10) : KT_SHAPE(10, t->n));
    int axis = t->variant != 2;
    kt_tensor *powers = ir_unary(OP_exp, ir_binary(OP_sub, x, reduce_keeping(OP_max, x, axis)));
    return ir_binary(OP_div, powers, reduce_keeping(OP_add, powers, axis));
}

/* A layer norm, and a batch norm. */
CASE(normalization, .dtypes = TAKES_WIDE_FLOAT, .variants = 2, .fill = FILL_SMOOTH,
     .match = MATCH_CLOSE) {
    kt_tensor *x = input(t, KT_SHAPE(t->n, 19));
    int axis = !t->variant;
    kt_tensor *count = ir_size(t->g, t->dtype, kt_dim_maximum(t->g, x->type.dims[axis], 1));
    kt_tensor *mean = ir_binary(OP_div, reduce_keeping(OP_add, x, axis), count);
    kt_tensor *centred = ir_binary(OP_sub, x, mean);
    kt_tensor *squares = reduce_keeping(OP_add, ir_binary(OP_mul, centred, centred), axis);
    kt_tensor *variance =
        ir_binary(OP_add, ir_binary(OP_div, squares, count), ir_number_like(x, 0.5));
    also_output(t, mean);
    return ir_binary(OP_mul, ir_binary(OP_div, centred, ir_unary(OP_sqrt, variance)),
                     input(t, KT_SHAPE(19)));
}

/* Products */

#define EXACT_SUMS .fill = FILL_EIGHTHS, .match = MATCH_VALUE

static kt_tensor *matmul(kt_tensor *a, kt_tensor *b) {
    return ir_dot(a, KT_INTS(0, 2), b, KT_INTS(2, 1), 2);
}

CASE(dot, .dtypes = TAKES_NUMBER, .fill = FILL_NON_FINITE, .match = MATCH_VALUE) {
    kt_tensor *a = input(t, KT_SHAPE(3, 5));
    return matmul(a, input(t, KT_SHAPE(5, t->n)));
}

/* The variant picks which of the three sizes is n. */
CASE(dot_of_matrices, .dtypes = TAKES_WIDE_FLOAT, .variants = 3, EXACT_SUMS, .threaded_n = 3001) {
    kt_dim sizes[] = {13, 21, 35};
    sizes[t->variant] = t->n;
    kt_tensor *a = input(t, KT_SHAPE(sizes[0], sizes[1]));
    return matmul(a, input(t, KT_SHAPE(sizes[1], sizes[2])));
}

/* Transposed operands, a batch outside and inside, vectors, an outer product, and two inner axes.
 */
CASE(dot_by_labels, .dtypes = 1U << KT_F32 | 1U << KT_F64, .variants = 9, EXACT_SUMS) {
    const struct {
        kt_ints left, right;
        int rank;
    } forms[] = {{KT_INTS(2, 0), KT_INTS(1, 2), 2},       {KT_INTS(0, 1, 3), KT_INTS(0, 3, 2), 3},
                 {KT_INTS(1, 0, 3), KT_INTS(2, 0, 3), 3}, {KT_INTS(0, 3, 2), KT_INTS(3, 1, 2), 3},
                 {KT_INTS(0, 1), KT_INTS(1), 1},          {KT_INTS(0), KT_INTS(0, 1), 2},
                 {KT_INTS(0, 1), KT_INTS(1, 0), 0},       {KT_INTS(0), KT_INTS(1), 2},
                 {KT_INTS(0, 2, 3), KT_INTS(3, 1, 2), 2}};
    const kt_dim sizes[] = {5, t->n, 19, 3};
    kt_tensor *operands[2];
    for (int side = 0; side < 2; side++) {
        kt_ints labels = side ? forms[t->variant].right : forms[t->variant].left;
        kt_dim shape[3];
        for (size_t axis = 0; axis < labels.count; axis++)
            shape[axis] = sizes[labels.items[axis]];
        operands[side] = input(t, (kt_ints){labels.count, shape});
    }
    return ir_dot(operands[0], forms[t->variant].left, operands[1], forms[t->variant].right,
                  forms[t->variant].rank);
}

CASE(dense_layers, .dtypes = TAKES_WIDE_FLOAT, EXACT_SUMS, .threaded_n = 3001) {
    kt_tensor *x = input(t, KT_SHAPE(t->n, 9));
    kt_tensor *product = matmul(x, input(t, KT_SHAPE(9, 35)));
    kt_tensor *biased = ir_binary(OP_add, product, input(t, KT_SHAPE(35)));
    kt_tensor *hidden = ir_binary(OP_max, biased, ir_number_like(x, 0));
    return ir_binary(OP_add, matmul(hidden, input(t, KT_SHAPE(35, 9))), x);
}

/* Convolutions and pooling, on images that are (batch, rows, columns, channels) */

typedef struct {
    int64_t window, stride, dilation, before, after, between;
} sliding;

static kt_tensor *patches(kt_tensor *x, sliding s, double padding) {
    kt_tensor *padded =
        ir_pad(x, ir_number_like(x, padding), KT_INTS(0, s.before, s.before, 0),
               KT_INTS(0, s.after, s.after, 0), KT_INTS(0, s.between, s.between, 0));
    return ir_windows(padded, 1, KT_INTS(s.window, s.window), KT_INTS(s.stride, s.stride),
                      KT_INTS(s.dilation, s.dilation));
}

static kt_tensor *convolve(trial *t, kt_tensor *x, sliding s, kt_dim filters) {
    kt_tensor *kernel = input(t, KT_SHAPE(s.window, s.window, x->type.dims[3], filters));
    return ir_dot(patches(x, s, 0), KT_INTS(0, 1, 2, 4, 5, 6), kernel, KT_INTS(4, 5, 6, 3), 4);
}

/* With an open batch: same, valid, strided, dilated, pointwise and transposed. */
CASE(convolution, .dtypes = TAKES_WIDE_FLOAT, .variants = 6, EXACT_SUMS, .threaded_n = 151) {
    static const sliding forms[] = {{3, 1, 1, 1, 1}, {3, 1, 1}, {3, 2, 1, 0, 1},
                                    {2, 1, 3, 1, 2}, {1, 2, 1}, {3, 1, 1, 2, 1, 1}};
    return convolve(t, input(t, KT_SHAPE(t->n, 5, 6, 3)), forms[t->variant], 19);
}

/* With open columns, channels and filters. */
CASE(convolution_of_any_size, .dtypes = TAKES_WIDE_FLOAT, .variants = 3, EXACT_SUMS) {
    kt_dim sizes[] = {5, 2, 3};
    sizes[t->variant] = t->n;
    kt_tensor *x = input(t, KT_SHAPE(2, 3, sizes[0], sizes[1]));
    return convolve(t, x, (sliding){3, 1 + (t->variant == 0), 1, 1, 1}, sizes[2]);
}

/* Two groups of channels, and depthwise. */
CASE(convolution_in_groups, .dtypes = TAKES_WIDE_FLOAT, .variants = 2, EXACT_SUMS) {
    int64_t groups = t->variant ? 19 : 2, in = t->variant ? 1 : 3, out = t->variant ? 1 : 5;
    kt_tensor *all =
        patches(input(t, KT_SHAPE(2, 3, t->n, groups * in)), (sliding){3, 1, 1, 1, 1}, 0);
    kt_tensor *split = ir_reshape(all, KT_SHAPE(2, 3, t->n, 3, 3, groups, in));
    kt_tensor *y = ir_dot(split, KT_INTS(0, 1, 2, 5, 6, 3, 7),
                          input(t, KT_SHAPE(3, 3, in, groups, out)), KT_INTS(5, 6, 7, 3, 4), 5);
    return ir_reshape(y, KT_SHAPE(2, 3, t->n, groups * out));
}

CASE(convolution_channels_first, .dtypes = TAKES_WIDE_FLOAT, EXACT_SUMS) {
    kt_tensor *x = ir_transpose(input(t, KT_SHAPE(2, 3, 4, t->n)), KT_AXES(0, 2, 3, 1));
    return ir_transpose(convolve(t, x, (sliding){3, 1, 1, 1, 1}, 5), KT_AXES(0, 3, 1, 2));
}

/* Maxima over windows that touch and that overlap, and sums. */
CASE(pooling, .dtypes = TAKES_WIDE_FLOAT, .variants = 4, EXACT_SUMS, .threaded_n = 701) {
    sliding s = t->variant % 2 ? (sliding){3, 2, 1, 1, 1} : (sliding){2, 2, 1};
    kt_tensor *x = input(t, KT_SHAPE(t->n, 5, 6, 19));
    return t->variant < 2 ? ir_reduce_first_tie(OP_max, patches(x, s, -INFINITY), KT_AXES(3, 4))
                          : ir_reduce(OP_add, patches(x, s, 0), KT_AXES(3, 4));
}

/* The pooling leaves the last row and column of the convolution unread. */
CASE(convolution_partly_read, .dtypes = TAKES_WIDE_FLOAT, .variants = 2, EXACT_SUMS) {
    kt_tensor *x = convolve(t, input(t, KT_SHAPE(t->n, 5, 7, 2)),
                            (sliding){3, 1, 1, t->variant, t->variant}, 5);
    x = ir_binary(OP_max, ir_binary(OP_add, x, input(t, KT_SHAPE(5))), ir_number_like(x, 0));
    return ir_reduce_first_tie(OP_max, patches(x, (sliding){2, 2, 1}, 0), KT_AXES(3, 4));
}

CASE(convnet, .dtypes = TAKES_WIDE_FLOAT, EXACT_SUMS, .threaded_n = 151) {
    kt_tensor *x = convolve(t, input(t, KT_SHAPE(t->n, 6, 6, 1)), (sliding){3, 1, 1, 1, 1}, 16);
    x = ir_binary(OP_max, ir_binary(OP_add, x, input(t, KT_SHAPE(16))), ir_number_like(x, 0));
    x = ir_reduce_first_tie(OP_max, patches(x, (sliding){2, 2, 1}, 0), KT_AXES(3, 4));
    return matmul(ir_reshape(x, KT_SHAPE(t->n, 144)), input(t, KT_SHAPE(144, 3)));
}
