/* Convolutions and pooling, on one to three spatial axes with the channels first. */
#include "onnx/ops/rules.h"

enum { MOST_AXES = 3 };

typedef enum { EXPLICIT, SAME_UPPER, SAME_LOWER, VALID } padding_mode;

typedef struct {
    size_t rank;
    dims window, stride, dilation;
    padding_mode mode;
    kt_dim padding[MOST_AXES][2]; /* before and after */
} sliding;

#define PADDING(s) ((kt_ints){2 * (s).rank, &(s).padding[0][0]})

static dims read_per_axis(node *n, const char *name, size_t count, int64_t least) {
    kt_ints given = node_ints(n, name);
    if (!given.items) return repeated(least, count);
    REQUIRE(n, given.count == count, "attribute '%s' needs %zu numbers", name, count);
    dims list = {0};
    FOR_EACH (number, given) {
        REQUIRE(n, *number >= least, "attribute '%s' has a number below %" PRId64, name, least);
        append(&list, *number);
    }
    return list;
}

/* The window is `kernel_shape` unless one is given. */
static sliding read_sliding(node *n, size_t rank, const kt_dim *window) {
    REQUIRE(n, rank >= 1 && rank <= MOST_AXES, "it takes from 1 to %d spatial axes", MOST_AXES);
    bool has_window = node_find_attribute(n, "kernel_shape");
    REQUIRE(n, window || has_window, "attribute 'kernel_shape' is missing");
    sliding s = {rank, read_per_axis(n, "kernel_shape", rank, 1)};
    s.stride = read_per_axis(n, "strides", rank, 1);
    s.dilation = read_per_axis(n, "dilations", rank, 1);
    s.mode = node_choice(n, "auto_pad", CHOICES("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"));
    dims pads = read_per_axis(n, "pads", 2 * rank, 0);
    for (size_t i = 0; i < rank; i++) {
        kt_dim size = window ? window[i] : s.window.items[i];
        REQUIRE(n, size >= 1 && size <= INT32_MAX, "the window must be of a plain, positive size");
        REQUIRE(n, !has_window || size == s.window.items[i],
                "attribute 'kernel_shape' differs from the shape of the weights");
        s.window.items[i] = size;
        s.padding[i][0] = s.mode ? 0 : pads.items[i];
        s.padding[i][1] = s.mode ? 0 : pads.items[rank + i];
    }
    return s;
}

static bool pads_to_same(const sliding *s) {
    return s->mode == SAME_UPPER || s->mode == SAME_LOWER;
}

/* The length that `positions` windows cover. */
static kt_dim covered(kt_graph *g, const sliding *s, size_t i, kt_dim positions) {
    kt_dim reach = kt_dim_multiply(g, s->window.items[i] - 1, s->dilation.items[i]);
    kt_dim last = kt_dim_multiply(g, kt_dim_subtract(g, positions, 1), s->stride.items[i]);
    return kt_dim_add(g, kt_dim_add(g, last, reach), 1);
}

static void share_padding(kt_graph *g, sliding *s, size_t i, kt_dim total) {
    size_t smaller = s->mode != SAME_UPPER;
    s->padding[i][smaller] = kt_dim_divide(g, total, 2);
    s->padding[i][!smaller] = kt_dim_subtract(g, total, s->padding[i][smaller]);
}

static sliding slide_over(node *n, const kt_tensor *x, const kt_dim *window) {
    kt_graph *g = n->g;
    sliding s = read_sliding(n, MAX(rank_of(x), 2) - 2, window);
    for (size_t i = 0; i < s.rank && pads_to_same(&s); i++) {
        kt_dim size = size_of(x, 2 + i), positions = onnx_ceil_divide(g, size, s.stride.items[i]);
        kt_dim total = kt_dim_subtract(g, covered(g, &s, i, positions), size);
        /* A maximum would hide how many positions an open size has. */
        bool may_be_negative = covered(g, &s, i, 1) < s.stride.items[i];
        share_padding(g, &s, i, may_be_negative ? kt_dim_maximum(g, total, 0) : total);
    }
    return s;
}

static kt_tensor *pad_spatially(kt_tensor *x, const sliding *s, kt_tensor *fill, int64_t sign) {
    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    for (size_t i = 0; i < s->rank; i++) {
        before[2 + i] = kt_dim_multiply(kt_tensor_graph(x), s->padding[i][0], sign);
        after[2 + i] = kt_dim_multiply(kt_tensor_graph(x), s->padding[i][1], sign);
    }
    return onnx_pad(x, before, after, KT_PAD(.value = fill));
}

static kt_tensor *remove_padding(kt_tensor *x, const sliding *s) {
    return pad_spatially(x, s, NULL, -1);
}

/* Convolutions */

/* From [a, b, window...] to [window..., b, a], which suits both directions. */
static kt_tensor *as_kernel(const node *n, kt_tensor *weights, const kt_tensor *x) {
    REQUIRE(n, rank_of(weights) == rank_of(x) && rank_of(x) > 2,
            "the input, %s, and the weights, %s, need one rank, of at least 3",
            kt_tensor_type_text(x), kt_tensor_type_text(weights));
    dims order = counting(2, rank_of(weights));
    append(&order, 1);
    append(&order, 0);
    return kt_prim_transpose(weights, INTS(order));
}

/* The API finds the groups from the channels, which it cannot do for open sizes. */
static int64_t read_groups(node *n, const kt_tensor *weights) {
    int64_t groups = node_int(n, "group", 1);
    REQUIRE(n, groups == 1 || kt_dim_is_constant(onnx_product(weights, 0, 2)),
            "groups need weights of plain sizes; pin the open ones");
    return groups;
}

static kt_tensor *add_bias(kt_tensor *y, kt_tensor *bias) {
    return bias ? kt_bias_add(y, bias, KT_FORMAT(.data_format = KT_CHANNELS_FIRST)) : y;
}

kt_tensor *onnx_convolve(node *n, kt_tensor *x, kt_tensor *weights, kt_tensor *bias) {
    static __typeof__(kt_conv1d) *const by_rank[] = {NULL, kt_conv1d, kt_conv2d, kt_conv3d};
    kt_tensor *kernel = as_kernel(n, weights, x);
    sliding s = slide_over(n, x, kt_tensor_shape(weights).items + 2);
    kt_dim channels = kt_dim_multiply(n->g, read_groups(n, weights), size_of(weights, 1));
    REQUIRE(n,
            size_of(x, 1) == channels || !kt_dim_is_constant(size_of(x, 1)) ||
                !kt_dim_is_constant(channels),
            "the channels of %s do not fit the groups and the weights, %s", kt_tensor_type_text(x),
            kt_tensor_type_text(weights));
    x = onnx_regroup(x, 1, 2, KT_SHAPE(channels));
    return add_bias(
        by_rank[s.rank](x, kernel,
                        KT_CONV(.strides = INTS(s.stride), .dilation_rate = INTS(s.dilation),
                                .explicit_padding = PADDING(s), .data_format = KT_CHANNELS_FIRST)),
        bias);
}

kt_tensor *import_conv(node *n) {
    return onnx_convolve(n, node_input(n, 0), node_input(n, 1), node_optional(n, 2));
}

/* Everything that the windows cover is computed, and then cropped or extended to the output. */
kt_tensor *import_conv_transpose(node *n) {
    static __typeof__(kt_conv1d_transpose) *const by_rank[] = {
        NULL, kt_conv1d_transpose, kt_conv2d_transpose, kt_conv3d_transpose};
    kt_graph *g = n->g;
    kt_tensor *x = node_input(n, 0), *weights = node_input(n, 1),
              *kernel = as_kernel(n, weights, x);
    sliding s = read_sliding(n, rank_of(x) - 2, kt_tensor_shape(weights).items + 2);
    dims extra = read_per_axis(n, "output_padding", s.rank, 0);
    kt_ints wanted = node_ints(n, "output_shape");
    REQUIRE(n, !wanted.items || wanted.count == s.rank || wanted.count == s.rank + 2,
            "attribute 'output_shape' needs %zu numbers", s.rank);
    dims whole = {
        2, {size_of(x, 0), kt_dim_multiply(g, size_of(weights, 1), read_groups(n, weights))}};
    for (size_t i = 0; i < s.rank; i++) {
        kt_dim *padding = s.padding[i], length = covered(g, &s, i, size_of(x, 2 + i));
        append(&whole, length);
        if (wanted.items || pads_to_same(&s)) {
            kt_dim size = wanted.items ? wanted.items[wanted.count - s.rank + i]
                                       : kt_dim_multiply(g, size_of(x, 2 + i), s.stride.items[i]);
            kt_dim total = kt_dim_subtract(g, kt_dim_add(g, length, extra.items[i]), size);
            share_padding(g, &s, i, kt_dim_maximum(g, total, 0));
            padding[1] = kt_dim_subtract(g, total, padding[0]);
        }
        padding[1] = kt_dim_subtract(g, padding[1], extra.items[i]);
    }
    kt_tensor *y =
        by_rank[s.rank](x, kernel, INTS(whole),
                        KT_CONV(.strides = INTS(s.stride), .dilation_rate = INTS(s.dilation),
                                .explicit_padding = {2 * s.rank, (kt_dim[2 * MOST_AXES]){0}},
                                .data_format = KT_CHANNELS_FIRST));
    return add_bias(remove_padding(y, &s), node_optional(n, 2));
}

/* Where each tap of each window lies along axis `i`, as [batch * groups, taps, positions] and from
 * -1 to 1. `offsets` are [batch * groups, taps, axes, positions]. */
static kt_tensor *deformed_taps(const sliding *s, size_t i, kt_tensor *offsets, kt_ints positions,
                                kt_dim size) {
    kt_graph *g = kt_tensor_graph(offsets);
    kt_tensor *taps = kt_prim_iota(g, kt_tensor_dtype(offsets), INTS(s->window), (int64_t)i);
    kt_tensor *starts = kt_prim_iota(g, kt_tensor_dtype(offsets), positions, (int64_t)i);
    kt_tensor *at = kt_add(onnx_along(times(taps, (double)s->dilation.items[i]), 0, 2),
                           kt_flatten(times(starts, (double)s->stride.items[i])));
    at = kt_add(kt_subtract(at, size_like(at, s->padding[i][0])), onnx_at(offsets, 2, (kt_dim)i));
    return plus(kt_prim_div(plus(times(at, 2), 1), size_like(at, size)), -1);
}

kt_tensor *import_deform_conv(node *n) {
    enum { X, WEIGHTS, OFFSETS, BIAS, MASK };
    kt_graph *g = n->g;
    kt_tensor *x = onnx_widen(node_input_of_rank(n, X, 4, 5));
    size_t rank = rank_of(x);
    kt_tensor *weights = onnx_widen(node_input_of_rank(n, WEIGHTS, rank, rank));
    /* In f64, a whole position stays whole on its way through the grid's range. */
    kt_tensor *offsets = kt_prim_cast(node_input_of_rank(n, OFFSETS, rank, rank), KT_F64);
    sliding s = slide_over(n, x, kt_tensor_shape(weights).items + 2);
    kt_dim batch = size_of(x, 0), groups = read_groups(n, weights);
    kt_dim bands = node_int(n, "offset_group", 1), images = kt_dim_multiply(g, batch, bands);
    kt_dim taps = onnx_product(weights, 2, rank), count = onnx_product(offsets, 2, rank);
    kt_ints positions = {s.rank, kt_tensor_shape(offsets).items + 2};
    for (size_t i = 0; i < s.rank; i++) {
        kt_dim padded =
            kt_dim_add(g, size_of(x, 2 + i), kt_dim_add(g, s.padding[i][0], s.padding[i][1]));
        kt_dim last =
            kt_dim_divide(g, kt_dim_subtract(g, padded, covered(g, &s, i, 1)), s.stride.items[i]);
        kt_require_equal_sizes(g, positions.items[i], kt_dim_add(g, last, 1),
                               "the numbers of offsets and of windows");
    }
    offsets = kt_prim_reshape(offsets, KT_SHAPE(images, taps, (kt_dim)s.rank, count));

    kt_tensor *coordinates[MOST_AXES];
    for (size_t i = 0; i < s.rank; i++)
        coordinates[s.rank - 1 - i] = deformed_taps(&s, i, offsets, positions, size_of(x, 2 + i));
    kt_tensor *grid = kt_stack((kt_list){s.rank, coordinates}, KT_AXIS(-1));
    if (s.rank == 3) grid = kt_expand_dims(grid, KT_AXIS(1));
    kt_dim channels = kt_dim_divide(g, size_of(x, 1), bands);
    kt_tensor *read = kt_grid_sample(
        onnx_regroup(x, 0, 2, KT_SHAPE(images, channels)), grid,
        KT_GRID_SAMPLE(.interpolation = KT_BILINEAR, .data_format = KT_CHANNELS_FIRST));
    read = kt_prim_reshape(read, KT_SHAPE(images, channels, taps, count));
    if (node_has(n, MASK))
        read = kt_multiply(read, kt_prim_reshape(onnx_widen(node_input(n, MASK)),
                                                 KT_SHAPE(images, 1, taps, count)));

    kt_dim terms = onnx_product(weights, 1, rank), filters = size_of(weights, 0);
    kt_tensor *y = kt_matmul(
        kt_prim_reshape(weights, KT_SHAPE(groups, kt_dim_divide(g, filters, groups), terms)),
        kt_prim_reshape(read, KT_SHAPE(batch, groups, terms, count)));
    y = onnx_regroup(onnx_regroup(y, 3, 4, positions), 1, 3, KT_SHAPE(filters));
    return add_bias(cast_like(y, node_input(n, X)), node_optional(n, BIAS));
}

/* Each channel has its own filter, which looks back into the samples that the state holds. */
kt_tensor *import_causal_conv(node *n) {
    kt_tensor *given = node_input_of_rank(n, 0, 3, 3), *weights = node_input_of_rank(n, 1, 3, 3);
    REQUIRE(n, kt_dim_is_constant(size_of(given, 1)), "the channels must be of a plain size");
    kt_dim dilation = node_int(n, "dilation", 1);
    kt_dim reach = kt_dim_multiply(n->g, kt_dim_subtract(n->g, size_of(weights, 2), 1), dilation);
    kt_tensor *past =
        kt_prim_broadcast(node_has(n, 3) ? node_input(n, 3) : kt_scalar_like(given, 0),
                          KT_SHAPE(size_of(given, 0), size_of(given, 1), reach));
    kt_tensor *x = kt_prim_concatenate(KT_LIST(past, given), 2);
    node_set(n, 1, onnx_slice(x, 2, size_of(given, 2), reach));

    /* One more sample leaves room for a window even when the input is empty. */
    kt_tensor *padded = kt_pad(onnx_widen(x), KT_INTS(0, 0, 0), KT_INTS(0, 0, 1), NULL);
    kt_tensor *y =
        kt_conv1d(padded, as_kernel(n, onnx_widen(weights), x),
                  KT_CONV(.dilation_rate = KT_INTS(dilation), .explicit_padding = KT_INTS(0, 0),
                          .data_format = KT_CHANNELS_FIRST));
    y = onnx_slice(y, 2, 0, size_of(given, 2));
    if (node_has(n, 2)) y = add_bias(y, onnx_widen(node_input(n, 2)));
    bool is_gated = node_choice(n, "activation", CHOICES("none", "silu", "swish"));
    return cast_like(is_gated ? kt_silu(y) : y, given);
}

kt_tensor *import_col2im(node *n) {
    kt_graph *g = n->g;
    kt_tensor *x = node_input_of_rank(n, 0, 3, 3);
    kt_ints image = node_sizes(n, 1), window = node_sizes(n, 2);
    REQUIRE(n, image.count == window.count, "the image and the block differ in rank");
    sliding s = read_sliding(n, window.count, window.items);
    dims padded = {2, {size_of(x, 0), size_of(x, 1)}}, order = counting(0, 2), positions = {0};
    for (size_t i = 0; i < s.rank; i++) {
        kt_dim size = kt_dim_add(g, image.items[i], s.padding[i][0] + s.padding[i][1]);
        kt_dim room = kt_dim_subtract(g, size, covered(g, &s, i, 1));
        padded.items[1] = kt_dim_divide(g, padded.items[1], window.items[i]);
        append(&padded, size);
        append(&positions, kt_dim_add(g, kt_dim_divide(g, room, s.stride.items[i]), 1));
    }
    for (size_t i = 0; i < 2 * s.rank; i++)
        append(&order, (kt_dim)(2 + (i + s.rank) % (2 * s.rank)));
    dims taps = {1, {padded.items[1]}};
    append_range(&taps, window, 0, s.rank);
    x = onnx_regroup(onnx_regroup(x, 2, 3, INTS(positions)), 1, 2, INTS(taps));
    x = kt_prim_transpose(x, INTS(order));
    return remove_padding(
        kt_prim_fold(x, INTS(padded), 2, window, INTS(s.stride), INTS(s.dilation)), &s);
}

/* Pooling */

/* With ceil_mode a last window may overhang, as long as it starts before the padding at the end. */
static sliding with_overhang(node *n, const kt_tensor *x, sliding s) {
    kt_graph *g = n->g;
    bool rounds_up = node_int(n, "ceil_mode", 0) && !pads_to_same(&s);
    for (size_t i = 0; i < s.rank && rounds_up; i++) {
        kt_dim stride = s.stride.items[i], end = kt_dim_add(g, size_of(x, 2 + i), s.padding[i][0]);
        kt_dim room = kt_dim_subtract(g, kt_dim_add(g, end, s.padding[i][1]), covered(g, &s, i, 1));
        kt_dim positions = kt_dim_minimum(g, kt_dim_add(g, onnx_ceil_divide(g, room, stride), 1),
                                          onnx_ceil_divide(g, end, stride));
        s.padding[i][1] =
            kt_dim_maximum(g, kt_dim_subtract(g, covered(g, &s, i, positions), end), 0);
    }
    return s;
}

static kt_tensor *pool(kt_tensor *x, const sliding *s, kt_pool_mode mode, bool count_padding) {
    static __typeof__(kt_pool1d) *const by_rank[] = {NULL, kt_pool1d, kt_pool2d, kt_pool3d};
    return by_rank[s->rank](x, INTS(s->window),
                            KT_POOL(.strides = INTS(s->stride), .dilation_rate = INTS(s->dilation),
                                    .explicit_padding = PADDING(*s), .pool_mode = mode,
                                    .count_padding = count_padding,
                                    .data_format = KT_CHANNELS_FIRST));
}

kt_tensor *import_average_pool(node *n) {
    kt_tensor *x = node_input(n, 0);
    sliding declared = slide_over(n, x, NULL), s = with_overhang(n, x, declared);
    if (!node_int(n, "count_include_pad", 0)) return pool(x, &s, KT_POOL_AVG, false);
    /* The declared padding counts, and the overhang does not. */
    for (size_t i = 0; i < s.rank; i++) {
        declared.padding[i][1] = kt_dim_minimum(n->g, declared.padding[i][1], s.padding[i][1]);
        s.padding[i][0] = 0;
        s.padding[i][1] = kt_dim_subtract(n->g, s.padding[i][1], declared.padding[i][1]);
    }
    return pool(pad_spatially(x, &declared, NULL, 1), &s, KT_POOL_AVG, false);
}

kt_tensor *import_lp_pool(node *n) {
    kt_tensor *given = node_input(n, 0), *x = onnx_widen(given);
    sliding s = with_overhang(n, x, slide_over(n, x, NULL));
    double p = (double)node_int(n, "p", 2), taps = 1;
    FOR_EACH (size, s.window)
        taps *= (double)*size;
    kt_tensor *means = pool(kt_pow(kt_abs(x), kt_scalar_like(x, p)), &s, KT_POOL_AVG, true);
    return cast_like(kt_prim_pow(times(means, taps), kt_scalar_like(x, 1 / p)), given);
}

static kt_tensor *windows_of(kt_tensor *x, const sliding *s, double fill) {
    return kt_prim_windows(pad_spatially(x, s, kt_scalar_like(x, fill), 1), 2, INTS(s->window),
                           INTS(s->stride), INTS(s->dilation));
}

/* Numbers the elements of x in row-major order, or with its spatial axes reversed. */
static kt_tensor *element_numbers(kt_tensor *x, bool is_column_major) {
    dims order = counting(0, rank_of(x)), shape = {0};
    for (size_t axis = 0; axis < order.count; axis++) {
        if (is_column_major && axis > 1) order.items[axis] = (kt_dim)(order.count + 1 - axis);
        append(&shape, size_of(x, order.items[axis]));
    }
    kt_ints all = KT_SHAPE(onnx_product(x, 0, rank_of(x)));
    kt_tensor *numbers = kt_prim_iota(kt_tensor_graph(x), KT_I64, all, 0);
    return kt_prim_transpose(kt_prim_reshape(numbers, INTS(shape)), INTS(order));
}

/* The first of equal maxima, in row-major order. */
static kt_tensor *find_maxima(kt_tensor *x, kt_tensor *maxima, const sliding *s) {
    size_t rank = rank_of(x);
    dims taps = counting(rank, rank + s->rank), ones = repeated(1, s->rank);
    kt_tensor *is_below =
        kt_less(windows_of(x, s, 0), onnx_regroup(maxima, rank, rank, INTS(ones)));
    kt_tensor *numbers = windows_of(element_numbers(x, false), s, (double)FAR);
    numbers = kt_where(is_below, kt_scalar_like(numbers, (double)FAR), numbers);
    return kt_prim_reduce(numbers, INTS(taps), KT_COMBINE_MIN);
}

kt_tensor *import_max_pool(node *n) {
    kt_tensor *x = node_input(n, 0);
    sliding s = with_overhang(n, x, slide_over(n, x, NULL));
    kt_tensor *maxima = pool(x, &s, KT_POOL_MAX, false);
    bool is_column_major = node_int(n, "storage_order", 0);
    if (!node_wants(n, 1)) return maxima;
    kt_tensor *places = find_maxima(x, maxima, &s);
    if (is_column_major) places = kt_prim_gather(kt_flatten(element_numbers(x, true)), places, 0);
    node_set(n, 1, places);
    return maxima;
}

/* The indices count in the output, whose shape is given or else the least that the windows fit. */
kt_tensor *import_max_unpool(node *n) {
    kt_graph *g = n->g;
    kt_tensor *x = node_input(n, 0);
    sliding s = read_sliding(n, MAX(rank_of(x), 2) - 2, NULL);
    dims least = shape_of(x);
    for (size_t i = 0; i < s.rank; i++)
        least.items[2 + i] = kt_dim_subtract(g, covered(g, &s, i, least.items[2 + i]),
                                             s.padding[i][0] + s.padding[i][1]);
    kt_ints shape = node_has(n, 2) ? node_sizes(n, 2) : INTS(least);
    REQUIRE(n, shape.count == least.count, "the output's shape needs %zu sizes", least.count);
    kt_tensor *zeros = kt_flatten(kt_full(g, kt_tensor_dtype(x), shape, 0));
    return kt_prim_reshape(kt_scatter_update(zeros, node_input(n, 1), x, NULL), shape);
}
