/* Resizing, one axis at a time. Each output is a weighted sum of a few inputs, its taps, so the
 * cost is linear in the image. Positions and weights are f64, since there are few of them. They are
 * tensors, so sizes may be open, and the compiler takes them out of the call where they are not. */
#include <inttypes.h>

#include "frontend/formula.h"
#include "frontend/ops/filter.h"
#include "frontend/settings.h"
#include "keratin/control.h"

/* How one axis of a tensor is read. */
typedef struct {
    kt_tensor *x;
    int axis;
    filter filter;
    kt_tensor *positions; /* of the outputs, where element i of x is at i */
    bool excludes_outside;
    kt_tensor *narrowing; /* to antialias: a scalar up to 1, which multiplies every distance */
    kt_dim taps;          /* to antialias: how many inputs the widened filter can cover */
} resampling;

static kt_tensor *count_to(kt_graph *g, kt_dim count) {
    return ir_iota(g, (ir_type){KT_F64, 1, {count}}, 0);
}

static kt_tensor *old_size(const resampling *r) {
    return ir_size(r->x->graph, KT_F64, r->x->type.dims[r->axis]);
}

/* Whether 0 <= x <= last. */
static kt_tensor *is_within(kt_tensor *x, kt_tensor *last) {
    return equals(x, ir_binary(OP_min, at_least(x, 0), last));
}

/* Shapes a tensor whose last axis stands for the resampled one, to broadcast to x. */
static kt_tensor *along_axis(const resampling *r, kt_tensor *factors) {
    return formula_append_axes(factors, r->x->type.rank - 1 - r->axis);
}

/* [centres, count]: the whole numbers from the first above each centre less `reach`. */
static kt_tensor *neighbours(kt_tensor *centres, kt_tensor *reach, kt_dim count) {
    kt_tensor *first = plus(ir_unary(OP_floor, subtract(centres, reach)), 1);
    return add(formula_append_axes(first, 1), count_to(centres->graph, count));
}

/* Each output reads its taps. A gather clamps, which repeats the edges. */
static kt_tensor *gather_taps(const resampling *r) {
    kt_tensor *x = r->x, *radius = ir_number_like(r->positions, r->filter.radius);
    kt_tensor *taps = r->narrowing ? neighbours(r->positions, divide(radius, r->narrowing), r->taps)
                                   : neighbours(r->positions, radius, 2 * (kt_dim)r->filter.radius);
    kt_tensor *offsets = subtract(taps, formula_append_axes(r->positions, 1));
    kt_tensor *weights =
        filter_weight(r->filter, r->narrowing ? multiply(offsets, r->narrowing) : offsets);
    if (r->excludes_outside) weights = only_where(is_within(taps, plus(old_size(r), -1)), weights);
    kt_tensor *total = formula_reduce(OP_add, weights, 1U << 1);
    weights = ir_cast(divide(weights, where_else(truth(total), total, 1)), x->type.dtype);

    kt_tensor *read = ir_gather(x, ir_cast(taps, KT_I64), r->axis);
    return ir_reduce(OP_add, multiply(read, along_axis(r, weights)), KT_AXES(r->axis + 1));
}

static kt_dtype filtered_dtype(const kt_tensor *x) {
    return dtype_is_float(x->type.dtype) ? x->type.dtype : KT_F32;
}

static kt_tensor *widened(kt_tensor *x) {
    return ir_cast(x, working_dtype(filtered_dtype(x)));
}

static kt_tensor *resample(resampling r) {
    kt_tensor *x = r.x;
    if (r.filter.kind == KT_NEAREST)
        return ir_gather(x, ir_cast(ir_unary(OP_floor, plus(r.positions, 0.5)), KT_I64), r.axis);
    r.x = widened(x);
    return ir_cast(gather_taps(&r), filtered_dtype(x));
}

/* Widens the filter by as much as the axis shrinks, which is to `part` of `whole`. */
static void antialias(resampling *r, kt_dim part, kt_dim whole) {
    kt_graph *g = r->x->graph;
    kt_dim taps = 2 * (kt_dim)r->filter.radius;
    part = dim_max(&g->dims, part, 1);
    whole = dim_max(&g->dims, whole, part);
    r->narrowing = divide(ir_size(g, KT_F64, part), ir_size(g, KT_F64, whole));
    r->taps = dim_ceil_div(&g->dims, dim_mul(&g->dims, whole, taps), part);
}

kt_tensor *kt_sample_axis(kt_tensor *x, int64_t axis, kt_tensor *positions,
                          const kt_sample_axis_options *options) {
    API_OP(x, positions);
    API_OPTIONS(kt_sample_axis_options, given, options);
    resampling r = {.x = x,
                    .axis = api_axis(g, axis, x->type.rank),
                    .filter = filter_of(g, given.interpolation, given.cubic_coefficient),
                    .positions = ir_cast(positions, KT_F64),
                    .excludes_outside = given.exclude_outside};
    if (!formula_require_rank(positions, 1, "the positions")) return &g->poison;
    ir_require_at_least(g, x->type.dims[r.axis], dim_min(&g->dims, positions->type.dims[0], 1),
                        "the size of the axis");
    if (r.filter.kind == KT_NEAREST && (given.exclude_outside || given.antialias.count))
        return ir_fail(g, "nearest interpolation takes neither antialias nor exclude_outside");
    if (given.antialias.count) {
        if (given.antialias.count != 2)
            return ir_fail(g, "antialias takes an old and a new size, not %zu numbers",
                           given.antialias.count);
        if (!ir_check_sizes(g, given.antialias)) return &g->poison;
        FOR_EACH (size, given.antialias)
            ir_require_at_least(g, *size, 0, "a size of antialias");
        antialias(&r, given.antialias.items[1], given.antialias.items[0]);
    }
    return resample(r);
}

/* Resizing by a scale and a translation that are tensors */

typedef struct {
    resampling resampling;
    kt_tensor *scale, *translation;
} movement;

static kt_tensor *scalar_option(kt_graph *g, kt_tensor *x, kt_tensor *usual, const char *what) {
    if (!x) return usual;
    x = api_optional(g, x);
    formula_require_rank(x, 0, what);
    return ir_cast(x, KT_F64);
}

static kt_tensor *gather_moved(void *user) {
    return gather_taps(&((const movement *)user)->resampling);
}

/* In shrinking with antialiasing, the number of taps would depend on the scale's value. But an
 * input is a tap of no more outputs than the filter is wide, so each input adds itself to those. */
static kt_tensor *scatter_moved(void *user) {
    const movement *m = user;
    const resampling *r = &m->resampling;
    kt_graph *g = r->x->graph;
    kt_tensor *inputs = plus(count_to(g, r->x->type.dims[r->axis]), 0.5);
    kt_tensor *landings = plus(add(multiply(inputs, m->scale), m->translation), -0.5);
    kt_tensor *outputs = neighbours(landings, ir_number_like(landings, r->filter.radius),
                                    2 * (kt_dim)r->filter.radius);
    ir_type type = r->x->type;
    type.dims[r->axis] = r->positions->type.dims[0];
    kt_tensor *last = plus(ir_size(g, KT_F64, type.dims[r->axis]), -1);
    kt_tensor *offsets = subtract(outputs, formula_append_axes(landings, 1));
    kt_tensor *weights = only_where(is_within(outputs, last), filter_weight(r->filter, offsets));

    kt_tensor *index = ir_cast(outputs, KT_I64);
    kt_tensor *totals = ir_scatter(OP_add, ir_full(g, r->positions->type, 0), index, weights, 0);
    weights = divide(weights, ir_gather(where_else(truth(totals), totals, 1), index, 0));
    kt_tensor *shares = multiply(ir_keep_axes(r->x, KT_AXES(r->axis + 1)),
                                 along_axis(r, ir_cast(weights, type.dtype)));
    return ir_scatter(OP_add, ir_full(g, type, 0), index, shares, r->axis);
}

static kt_tensor *resample_moved(resampling r, kt_dim new_size,
                                 const kt_resize_axis_options *given) {
    kt_graph *g = r.x->graph;
    kt_dtype dtype = filtered_dtype(r.x);
    kt_tensor *usual_scale = divide(ir_size(g, KT_F64, new_size), old_size(&r));
    kt_tensor *scale = scalar_option(g, given->scale, usual_scale, "the scale");
    kt_tensor *translation =
        scalar_option(g, given->translation, ir_number(g, KT_F64, 0), "the translation");
    kt_tensor *centres = divide(subtract(plus(count_to(g, new_size), 0.5), translation), scale);
    if (ir_failed(g)) return &g->poison;

    r.x = widened(r.x);
    r.positions = plus(centres, -0.5);
    movement m = {r, scale, translation};
    kt_tensor *shrinks = is_positive(one_minus(ir_unary(OP_abs, scale)));
    kt_tensor *y = given->antialias && given->scale
                       ? kt_switch(shrinks, scatter_moved, gather_moved, &m)
                       : gather_taps(&r);
    return ir_cast(only_where(along_axis(&r, is_within(centres, old_size(&r))), y), dtype);
}

/* Resizing to a size */

/* The division comes last, so that a position which should be whole is. */
static kt_tensor *resample_evenly(resampling r, kt_dim new_size) {
    kt_graph *g = r.x->graph;
    kt_dim size = r.x->type.dims[r.axis];
    if (r.filter.kind != KT_NEAREST && size == new_size) return ir_cast(r.x, filtered_dtype(r.x));
    kt_tensor *centres = multiply(plus(count_to(g, new_size), 0.5), old_size(&r));
    r.positions = plus(divide(centres, ir_size(g, KT_F64, new_size)), -0.5);
    return resample(r);
}

kt_tensor *kt_resize_axis(kt_tensor *x, int64_t axis, kt_dim new_size,
                          const kt_resize_axis_options *options) {
    API_OP(x);
    API_OPTIONS(kt_resize_axis_options, given, options);
    resampling r = {.x = x,
                    .axis = api_axis(g, axis, x->type.rank),
                    .filter = filter_of(g, given.interpolation, (kt_optional){0}),
                    .excludes_outside = true};
    if (ir_failed(g) || !ir_check_sizes(g, KT_INTS(new_size))) return &g->poison;
    kt_dim size = x->type.dims[r.axis];
    ir_require_at_least(g, size, 1, "the old size");
    ir_require_at_least(g, new_size, 1, "the new size");
    if (ir_failed(g)) return &g->poison;

    if (given.antialias && !given.scale) antialias(&r, new_size, size);
    if (!given.scale && !given.translation) return resample_evenly(r, new_size);
    if (r.filter.kind == KT_NEAREST)
        return ir_fail(g, "nearest interpolation takes no scale or translation");
    return resample_moved(r, new_size, &given);
}

/* Enlarging by whole factors. Repeating elements is a view, and so costs nothing. */

static kt_tensor *enlarge(kt_tensor *x, kt_ints factors, kt_data_format format, filter f) {
    kt_graph *g = x->graph;
    formula_require_rank(x, (int)factors.count + 2, "the input");
    int axis = settings_data_format(g, format) == KT_CHANNELS_FIRST ? 2 : 1;
    FOR_EACH (factor, factors) {
        if (*factor < 1 || *factor > INT32_MAX)
            ir_fail(g, "a factor must be from 1 to 2^31 - 1, not %" PRId64, *factor);
        if (ir_failed(g)) return &g->poison;
        kt_dim new_size = dim_mul(&g->dims, x->type.dims[axis], *factor);
        x = f.kind == KT_NEAREST
                ? kt_repeat_elements(x, *factor, axis)
                : resample_evenly((resampling){.x = x, .axis = axis, .filter = f}, new_size);
        axis++;
    }
    return x;
}

kt_tensor *kt_resize_images(kt_tensor *x, int64_t height_factor, int64_t width_factor,
                            kt_data_format data_format, const kt_resize_options *options) {
    API_OP(x);
    API_OPTIONS(kt_resize_options, given, options);
    if ((unsigned)given.interpolation > KT_BILINEAR)
        return ir_fail(g, "the interpolation must be nearest or bilinear");
    kt_ints factors = KT_INTS(height_factor, width_factor);
    filter f = filter_of(g, given.interpolation, (kt_optional){0});
    if (f.kind == KT_NEAREST) return enlarge(x, factors, data_format, f);
    return ir_cast(enlarge(widened(x), factors, data_format, f), filtered_dtype(x));
}

kt_tensor *kt_resize_volumes(kt_tensor *x, int64_t depth_factor, int64_t height_factor,
                             int64_t width_factor, kt_data_format data_format) {
    API_OP(x);
    return enlarge(x, KT_INTS(depth_factor, height_factor, width_factor), data_format,
                   (filter){.kind = KT_NEAREST});
}
