/* Reading a tensor between its elements: along one axis by a filter, or at given points. */
#include <math.h>

#include "frontend/formula.h"
#include "keratin/image.h"

static kt_tensor *less(kt_tensor *a, kt_tensor *b) {
    return ir_binary(OP_less, a, b);
}

static kt_tensor *is_below(kt_tensor *x, double bound) {
    return less(x, ir_number_like(x, bound));
}

static kt_tensor *count_to(kt_graph *g, kt_dtype dtype, kt_dim count) {
    return ir_iota(g, (ir_type){dtype, 1, {count}}, 0);
}

/* Filters */

static const int filter_radius[] = {
    [KT_BILINEAR] = 1, [KT_BICUBIC] = 2, [KT_LANCZOS3] = 3, [KT_LANCZOS5] = 5};

static kt_tensor *keys_cubic(kt_tensor *d) {
    kt_tensor *inner = plus(multiply(square(d), plus(times(d, 1.5), -2.5)), 1);
    kt_tensor *outer = times(multiply(plus(d, -1), square(plus(d, -2))), -0.5);
    return ir_select(is_below(d, 1), inner, outer);
}

static kt_tensor *sinc(kt_tensor *d) {
    kt_tensor *angle = at_least(times(d, PI), 1e-9); /* where the quotient is already 1 */
    return divide(ir_unary(OP_sin, angle), angle);
}

static kt_tensor *filter(kt_tensor *distance, kt_interpolation kind) {
    double radius = filter_radius[kind];
    kt_tensor *weight;
    if (kind == KT_BILINEAR)
        weight = one_minus(distance);
    else if (kind == KT_BICUBIC)
        weight = keys_cubic(distance);
    else
        weight = multiply(sinc(distance), sinc(times(distance, 1 / radius)));
    return only_where(is_below(distance, radius), weight);
}

/* Resizing. Positions and weights are f64, since there are few of them. */

/* How many neighbouring inputs cover the filter of any output. */
static kt_dim count_taps(kt_graph *g, kt_dim size, kt_dim new_size,
                         const kt_resize_axis_options *given) {
    kt_dim taps = 2 * (kt_dim)filter_radius[given->interpolation];
    if (!given->antialias) return dim_min(&g->dims, taps, size);
    if (given->scale) return size;
    kt_dim widened = dim_ceil_div(&g->dims, dim_mul(&g->dims, size, taps), new_size);
    return dim_min(&g->dims, dim_max(&g->dims, taps, widened), size);
}

static kt_tensor *scalar_option(kt_graph *g, kt_tensor *x, kt_tensor *usual, const char *what) {
    if (!x) return usual;
    x = api_optional(g, x);
    formula_require_rank(x, 0, what);
    return ir_cast(x, KT_F64);
}

/* `weights` is [outputs, taps], and so is `index`, which is NULL if the taps are the whole axis. */
static kt_tensor *weighted_sums(kt_tensor *x, int axis, kt_tensor *index, kt_tensor *weights) {
    int rank = x->type.rank;
    int64_t labels[KT_MAX_RANK + 1];
    size_t count = 0;
    for (int i = 0; i < rank; i++) {
        if (i != axis || index) labels[count++] = i;
        if (i == axis) labels[count++] = rank;
    }
    if (index) x = ir_gather(x, index, axis);
    return ir_dot(x, (kt_ints){count, labels}, ir_cast(weights, x->type.dtype), KT_INTS(axis, rank),
                  rank);
}

static kt_tensor *filtered(kt_tensor *x, int axis, kt_dim new_size,
                           const kt_resize_axis_options *given) {
    kt_graph *g = x->graph;
    kt_dim size = x->type.dims[axis], taps = count_taps(g, size, new_size, given);
    kt_tensor *end = ir_size(g, KT_F64, size), *zero = ir_number(g, KT_F64, 0);
    kt_tensor *scale = divide(ir_size(g, KT_F64, new_size), end);
    scale = scalar_option(g, given->scale, scale, "the scale");
    kt_tensor *shift = scalar_option(g, given->translation, zero, "the translation");
    kt_tensor *outputs = formula_append_axes(count_to(g, KT_F64, new_size), 1);
    kt_tensor *centres = divide(subtract(plus(outputs, 0.5), shift), scale);
    kt_tensor *narrowing = given->antialias ? at_most(ir_unary(OP_abs, scale), 1) : plus(zero, 1);

    kt_tensor *reach = divide(plus(zero, filter_radius[given->interpolation]), narrowing);
    kt_tensor *first = ir_cast(at_least(plus(subtract(centres, reach), 0.5), 0), KT_I64);
    first = ir_binary(OP_min, first, ir_size(g, KT_I64, dim_sub(&g->dims, size, taps)));
    kt_tensor *index = add(first, count_to(g, KT_I64, taps));

    kt_tensor *distance = ir_unary(OP_abs, subtract(plus(ir_cast(index, KT_F64), 0.5), centres));
    kt_tensor *weights = filter(multiply(distance, narrowing), given->interpolation);
    kt_tensor *is_outside = ir_binary(OP_bit_or, less(centres, zero), less(end, centres));
    kt_tensor *total = ir_select(is_outside, end, formula_reduce(OP_add, weights, 1U << 1));
    weights = except_where(is_outside, divide(weights, total));
    return weighted_sums(x, axis, taps == size ? NULL : index, weights);
}

kt_tensor *kt_resize_axis(kt_tensor *x, int64_t axis, kt_dim new_size,
                          const kt_resize_axis_options *options) {
    API_OP(x);
    API_OPTIONS(kt_resize_axis_options, given, options);
    int along = api_axis(g, axis, x->type.rank);
    if ((unsigned)given.interpolation > KT_LANCZOS5)
        ir_fail(g, "%d is not an interpolation", given.interpolation);
    if (ir_failed(g) || !ir_check_sizes(g, KT_INTS(new_size))) return &g->poison;
    kt_dim size = x->type.dims[along];
    ir_require_at_least(g, size, 1, "the old size");
    ir_require_at_least(g, new_size, 1, "the new size");
    if (ir_failed(g)) return &g->poison;

    bool is_moved = given.scale || given.translation;
    if (given.interpolation > KT_NEAREST) {
        kt_dtype dtype = dtype_is_float(x->type.dtype) ? x->type.dtype : KT_F32;
        if (size == new_size && !is_moved) return ir_cast(x, dtype);
        return ir_cast(filtered(ir_cast(x, working_dtype(dtype)), along, new_size, &given), dtype);
    }
    if (is_moved) return ir_fail(g, "nearest interpolation takes no scale or translation");
    kt_tensor *centres = plus(times(count_to(g, KT_I64, new_size), 2), 1); /* in halves */
    kt_tensor *scaled = multiply(centres, ir_size(g, KT_I64, size));
    return ir_gather(x, divide(scaled, times(ir_size(g, KT_I64, new_size), 2)), along);
}

/* Points */

enum { MAX_INTERPOLATED_AXES = 6 }; /* each doubles the code */

typedef struct {
    kt_tensor *rows; /* the input, with the addressed axes merged into the first */
    const kt_dim *sizes;
    size_t axis_count;
    kt_tensor *lower[KT_MAX_RANK];    /* the i64 position at or before each coordinate */
    kt_tensor *fraction[KT_MAX_RANK]; /* of the way to the next one; NULL if there is none */
    kt_pad_mode mode;
    kt_tensor *fill; /* NULL unless the mode is constant */
} sampler;

static kt_tensor *rounded_away_from_zero(kt_tensor *x) {
    kt_tensor *size = ir_unary(OP_abs, x), *whole = ir_unary(OP_floor, size);
    whole = ir_select(is_below(subtract(size, whole), 0.5), whole, plus(whole, 1));
    return multiply(whole, ir_unary(OP_sign, x));
}

static void locate(sampler *s, size_t axis, kt_tensor *coordinate, bool interpolates) {
    if (dtype_is_float(coordinate->type.dtype)) {
        kt_tensor *exact = formula_float(coordinate);
        coordinate = interpolates ? ir_unary(OP_floor, exact) : rounded_away_from_zero(exact);
        if (interpolates) s->fraction[axis] = subtract(exact, coordinate);
    }
    s->lower[axis] = ir_cast(coordinate, KT_I64);
}

static kt_tensor *for_each_row(const sampler *s, kt_tensor *x) {
    return formula_append_axes(x, s->rows->type.rank - 1);
}

/* Interpolates along the axes from `axis` on. The earlier ones have led to `row`. */
static kt_tensor *sample(const sampler *s, size_t axis, kt_tensor *row, kt_tensor *is_inside) {
    kt_graph *g = row->graph;
    if (axis == s->axis_count) {
        kt_tensor *found = ir_gather(s->rows, row, 0);
        return s->fill ? ir_select(for_each_row(s, is_inside), found, s->fill) : found;
    }
    kt_tensor *size = ir_size(g, KT_I64, s->sizes[axis]), *sides[2] = {0};
    for (int side = 0; side < (s->fraction[axis] ? 2 : 1); side++) {
        kt_tensor *wanted = plus(s->lower[axis], side);
        kt_tensor *read = formula_source_positions(wanted, s->sizes[axis], s->mode);
        kt_tensor *stays_inside = ir_binary(OP_bit_and, is_inside, equals(read, wanted));
        sides[side] = sample(s, axis + 1, add(multiply(row, size), read), stays_inside);
    }
    if (!s->fraction[axis]) return sides[0];
    kt_tensor *weight = for_each_row(s, ir_cast(s->fraction[axis], s->rows->type.dtype));
    return add(multiply(sides[0], one_minus(weight)), multiply(sides[1], weight));
}

static kt_tensor *with_first_axes_merged(kt_tensor *x, size_t count) {
    ir_type type = x->type;
    type.dims[count - 1] = dim_product(&x->graph->dims, type.dims, count);
    return ir_reshape(x, (kt_ints){type.rank + 1 - count, type.dims + count - 1});
}

static bool check_sampling(const kt_tensor *x, kt_list coordinates,
                           const kt_map_coordinates_options *given) {
    kt_graph *g = x->graph;
    if ((unsigned)given->interpolation > KT_BILINEAR)
        ir_fail(g, "the interpolation must be nearest or bilinear");
    if ((unsigned)given->mode > KT_PAD_WRAP) ir_fail(g, "%d is not a padding mode", given->mode);
    if (given->value && given->mode > KT_PAD_CONSTANT)
        ir_fail(g, "only constant padding takes a value");
    if (!coordinates.count || coordinates.count > (size_t)x->type.rank)
        ir_fail(g, "%zu coordinates do not suit a rank of %d", coordinates.count, x->type.rank);
    if (!api_check(g, coordinates) || ir_failed(g)) return false;
    for (size_t axis = 0; axis < coordinates.count; axis++)
        ir_require_at_least(g, x->type.dims[axis], 1, "a size of the input");
    return !ir_failed(g);
}

kt_tensor *kt_map_coordinates(kt_tensor *x, kt_list coordinates,
                              const kt_map_coordinates_options *options) {
    API_OP(x);
    API_OPTIONS(kt_map_coordinates_options, given, options);
    if (!check_sampling(x, coordinates, &given)) return &g->poison;

    sampler s = {.sizes = x->type.dims, .axis_count = coordinates.count, .mode = given.mode};
    int interpolated = 0;
    for (size_t axis = 0; axis < s.axis_count; axis++) {
        locate(&s, axis, api_read(coordinates.items[axis]), given.interpolation == KT_BILINEAR);
        interpolated += s.fraction[axis] != NULL;
    }
    if (interpolated > MAX_INTERPOLATED_AXES)
        return ir_fail(g, "interpolates along %d axes at most", MAX_INTERPOLATED_AXES);

    kt_dtype dtype = x->type.dtype, wide = interpolated ? working_dtype(dtype) : dtype;
    bool rounds = interpolated && !dtype_is_float(dtype);
    if (rounds) wide = kt_dtype_size(dtype) > 2 ? KT_F64 : KT_F32;
    s.rows = with_first_axes_merged(ir_cast(x, wide), s.axis_count);
    if (given.mode <= KT_PAD_CONSTANT) {
        s.mode = KT_PAD_EDGE;
        s.fill = given.value ? api_optional(g, given.value) : ir_number_like(x, 0);
        formula_require_rank(s.fill, 0, "the value");
        s.fill = ir_cast(s.fill, wide);
    }
    kt_tensor *y = sample(&s, 0, ir_number(g, KT_I64, 0), ir_number(g, KT_BOOL, 1));
    return ir_cast(rounds ? rounded_away_from_zero(y) : y, dtype);
}
