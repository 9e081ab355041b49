/* Resize, one axis at a time. The positions and weights are tensors, so sizes may be open, and the
 * compiler takes them out of the call where they are not. They are computed in f64. */
#include "onnx/ops/rules.h"

typedef enum { NEAREST, LINEAR, CUBIC } filter;
typedef enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL } rounding;
typedef enum {
    HALF_PIXEL,
    SYMMETRIC,
    PYTORCH,
    CORNERS,
    ASYMMETRIC,
    CROP,
    HALF_FOR_NEAREST
} mapping;

typedef struct {
    node *n;
    filter filter;
    rounding rounding;
    mapping mapping;
    double cubic_a, outside_value;
    bool antialiases, excludes_outside;
} resampler;

typedef struct {
    size_t axis;
    kt_dim from, to;
    double scale;           /* or 0 for exactly to / from */
    kt_tensor *start, *end; /* of the crop, as fractions */
} stretch;

static kt_tensor *number(const resampler *r, double x) {
    return kt_scalar(r->n->g, KT_F64, x);
}

/* x / scale, without rounding the ratio of two sizes first. */
static kt_tensor *unscaled(const stretch *s, kt_tensor *x) {
    if (s->scale) return kt_prim_div(x, kt_scalar_like(x, s->scale));
    return kt_prim_div(kt_multiply(x, size_like(x, s->from)), size_like(x, s->to));
}

/* Where each output lies in the input. */
static kt_tensor *source_positions(const resampler *r, const stretch *s) {
    kt_tensor *at = kt_prim_iota(r->n->g, KT_F64, KT_SHAPE(s->to), 0), *zero = number(r, 0);
    kt_tensor *from = size_like(at, s->from), *to = size_like(at, s->to), *last = plus(from, -1);
    kt_tensor *exact = s->scale ? times(from, s->scale) : to; /* the length before rounding */
    kt_tensor *is_long = kt_greater(to, number(r, 1));
    kt_tensor *centers = unscaled(s, plus(at, 0.5)), *half_pixel = plus(centers, -0.5);
    kt_tensor *spread =
        kt_where(is_long, kt_prim_div(kt_multiply(at, last), plus(exact, -1)), zero);
    switch (r->mapping) {
    case HALF_PIXEL: return half_pixel;
    case SYMMETRIC: return kt_add(half_pixel, times(kt_subtract(from, unscaled(s, to)), 0.5));
    case PYTORCH: return kt_where(is_long, half_pixel, zero);
    case CORNERS: return spread;
    case ASYMMETRIC: return unscaled(s, at);
    case HALF_FOR_NEAREST: return centers;
    case CROP: break;
    }
    kt_tensor *along = kt_where(is_long, spread, times(last, 0.5));
    return kt_add(kt_multiply(s->start, last), kt_multiply(along, kt_subtract(s->end, s->start)));
}

static kt_tensor *rounded(const resampler *r, kt_tensor *positions) {
    static const double shifts[] = {[PREFER_FLOOR] = -0.5, [PREFER_CEIL] = 0.5, [CEIL] = 0};
    bool goes_up = r->rounding == PREFER_FLOOR || r->rounding == CEIL;
    return (goes_up ? kt_ceil : kt_floor)(plus(positions, shifts[r->rounding]));
}

kt_tensor *onnx_linear_weight(kt_tensor *distance) {
    return kt_relu(plus(kt_negative(distance), 1), NULL);
}

/* Keys' kernel, which is zero at the distances 1 and 2. */
kt_tensor *onnx_cubic_weight(kt_tensor *distance, double a) {
    kt_tensor *d = kt_minimum(distance, kt_scalar_like(distance, 2));
    kt_tensor *near = plus(kt_multiply(plus(times(d, a + 2), -1), d), -1);
    kt_tensor *far = times(kt_square(plus(d, -2)), a);
    return kt_multiply(plus(d, -1), kt_where(kt_less(d, kt_scalar_like(d, 1)), near, far));
}

/* Antialiasing widens the filter by as much as the axis shrinks. */
static double filter_width(const resampler *r, const stretch *s) {
    if (!r->antialiases) return 1;
    REQUIRE(r->n, s->scale || (kt_dim_is_constant(s->from) && kt_dim_is_constant(s->to)),
            "antialiasing needs a known scale; pin the open sizes");
    double width = s->scale ? 1 / s->scale : (double)s->from / (double)MAX(s->to, 1);
    REQUIRE(r->n, width < INT32_MAX, "the scale is too small");
    return fmax(width, 1);
}

/* A gather clamps, which repeats the edges. */
static kt_tensor *interpolate(const resampler *r, kt_tensor *x, const stretch *s,
                              kt_tensor *centers) {
    double width = filter_width(r, s), reach = ceil(width * (r->filter == CUBIC ? 2 : 1));
    kt_tensor *offsets = onnx_positions(r->n->g, KT_F64, 2 * (kt_dim)reach, 1, 2);
    centers = onnx_along(centers, 0, 2);
    kt_tensor *taps = kt_add(kt_floor(centers), plus(offsets, 1 - reach));
    kt_tensor *distances = times(kt_abs(kt_subtract(taps, centers)), 1 / width);
    kt_tensor *weights = r->filter == CUBIC ? onnx_cubic_weight(distances, r->cubic_a)
                                            : onnx_linear_weight(distances);
    if (r->excludes_outside) {
        kt_tensor *last = plus(size_like(taps, s->from), -1);
        weights =
            kt_where(kt_equal(taps, kt_clip(taps, number(r, 0), last)), weights, number(r, 0));
    }
    if (r->excludes_outside || r->antialiases)
        weights =
            kt_prim_div(weights, kt_sum(weights, KT_REDUCE(.axis = KT_AXES(1), .keepdims = 1)));

    dims trailing = repeated(1, rank_of(x) - MIN(s->axis + 1, rank_of(x)));
    weights = onnx_regroup(cast_like(weights, x), 2, 2, INTS(trailing));
    kt_tensor *neighbours = kt_prim_gather(x, kt_prim_cast(taps, KT_I64), (int64_t)s->axis);
    return kt_prim_reduce(kt_multiply(neighbours, weights), KT_AXES((int64_t)s->axis + 1),
                          KT_COMBINE_ADD);
}

/* `is_inside` collects which outputs a crop takes from within the input. */
static kt_tensor *resize_axis(const resampler *r, kt_tensor *x, const stretch *s,
                              kt_tensor **is_inside) {
    kt_tensor *centers = source_positions(r, s);
    if (r->mapping == CROP) {
        kt_tensor *nearest = kt_clip(centers, number(r, 0), plus(size_like(centers, s->from), -1));
        *is_inside =
            kt_logical_and(*is_inside, onnx_along(kt_equal(centers, nearest), s->axis, rank_of(x)));
    }
    if (r->filter != NEAREST) return interpolate(r, x, s, centers);
    return kt_prim_gather(x, kt_prim_cast(rounded(r, centers), KT_I64), (int64_t)s->axis);
}

static bool changes(const resampler *r, const stretch *s) {
    return s->from != s->to || (s->scale && s->scale != 1) || r->mapping == CROP;
}

/* The channels of an image go last meanwhile, where the convolutions around it have them. */
static kt_tensor *resize(const resampler *r, const stretch *stretches, size_t count) {
    kt_tensor *given = node_input(r->n, 0), *x = r->filter == NEAREST ? given : onnx_widen(given);
    size_t rank = rank_of(given), channels = rank > 2 ? 1 : rank - 1;
    kt_tensor *is_inside = kt_scalar(r->n->g, KT_BOOL, true);
    x = onnx_move_axis(x, channels, rank - 1);
    for (size_t i = 0; i < count; i++) {
        stretch s = stretches[i];
        s.axis = s.axis == channels ? rank - 1 : s.axis - (s.axis > channels);
        if (changes(r, &s)) x = resize_axis(r, x, &s, &is_inside);
    }
    if (r->mapping == CROP) x = kt_where(is_inside, x, cast_like(number(r, r->outside_value), x));
    if (r->filter != NEAREST && !kt_is_float_dtype(kt_tensor_dtype(given))) x = kt_round(x);
    return onnx_move_axis(cast_like(x, given), rank - 1, channels);
}

/* Reading the node */

/* An open size can only be multiplied by a ratio of whole numbers. */
static void scale_by(const node *n, stretch *s, double scale) {
    enum { DENOMINATOR = 1 << 10 };
    REQUIRE(n, scale > 0 && scale * fmax((double)s->from, 1) < INT32_MAX,
            "the scale %g is out of range", scale);
    s->scale = scale;
    if (kt_dim_is_constant(s->from)) {
        s->to = (kt_dim)(float)(scale * (double)s->from); /* as the f32 scale was meant */
        return;
    }
    REQUIRE(n, scale * DENOMINATOR == floor(scale * DENOMINATOR),
            "an open size cannot be scaled by %g; pin it", scale);
    kt_dim numerator = (kt_dim)(scale * DENOMINATOR), common = gcd(numerator, DENOMINATOR);
    s->to = kt_dim_divide(n->g, kt_dim_multiply(n->g, s->from, numerator / common),
                          DENOMINATOR / common);
}

static void read_sizes(node *n, stretch *stretches, size_t count) {
    enum {
        STRETCH,
        NOT_LARGER,
        NOT_SMALLER
    } policy =
        node_choice(n, "keep_aspect_ratio_policy", CHOICES("stretch", "not_larger", "not_smaller"));
    kt_ints sizes = node_sizes(n, 3);
    REQUIRE(n, sizes.count == count, "it needs a size for each of %zu axes", count);
    double scale = NAN;
    for (size_t i = 0; i < count; i++) {
        stretch *s = &stretches[i];
        s->to = sizes.items[i];
        REQUIRE(n, policy == STRETCH || (s->from > 0 && s->to >= 0),
                "keeping the aspect ratio needs plain sizes; pin the open ones");
        scale = (policy == NOT_LARGER ? fmin : fmax)(scale, (double)s->to / (double)s->from);
    }
    for (size_t i = 0; i < count && policy != STRETCH; i++) {
        scale_by(n, &stretches[i], scale);
        stretches[i].to = (kt_dim)(scale * (double)stretches[i].from + 0.5);
    }
}

static size_t plan_stretches(node *n, stretch *stretches) {
    kt_tensor *x = node_input_of_rank(n, 0, 1, KT_MAX_RANK - 1);
    dims axes = onnx_axes(n, node_ints(n, "axes"), rank_of(x));
    for (size_t i = 0; i < axes.count; i++)
        stretches[i] = (stretch){axes.items[i], size_of(x, axes.items[i])};
    return axes.count;
}

/* Also Resize before opset 11. */
kt_tensor *import_upsample(node *n) {
    stretch stretches[KT_MAX_RANK];
    size_t count = plan_stretches(n, stretches);
    const double *scales = node_numbers(n, 1, count);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(n, scales[i] >= 1, "before opset 11, only enlarging is supported");
        scale_by(n, &stretches[i], scales[i]);
    }
    resampler r = {n, node_choice(n, "mode", CHOICES("nearest", "linear")), FLOOR, ASYMMETRIC};
    return resize(&r, stretches, count);
}

static resampler read_resampler(node *n) {
    resampler r = {n, node_choice(n, "mode", CHOICES("nearest", "linear", "cubic"))};
    r.rounding = node_choice(n, "nearest_mode",
                             CHOICES("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"));
    r.mapping = node_choice(n, "coordinate_transformation_mode",
                            CHOICES("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                    "align_corners", "asymmetric", "tf_crop_and_resize",
                                    "tf_half_pixel_for_nn"));
    r.cubic_a = node_float(n, "cubic_coeff_a", -0.75);
    r.outside_value = node_float(n, "extrapolation_value", 0);
    r.antialiases = node_int(n, "antialias", 0);
    r.excludes_outside = node_int(n, "exclude_outside", 0);
    return r;
}

kt_tensor *import_resize(node *n) {
    if (n->opset < 11) return import_upsample(n);
    resampler r = read_resampler(n);
    stretch stretches[KT_MAX_RANK];
    size_t count = plan_stretches(n, stretches);
    for (size_t i = 0; i < count && r.mapping == CROP; i++) {
        kt_tensor *crop = kt_prim_reshape(node_input(n, 1), KT_SHAPE(2 * (kt_dim)count));
        stretches[i].start = kt_prim_cast(onnx_at(crop, 0, (kt_dim)i), KT_F64);
        stretches[i].end = kt_prim_cast(onnx_at(crop, 0, (kt_dim)(count + i)), KT_F64);
    }
    if (node_has(n, 3) && value_count(n->inputs[3])) {
        read_sizes(n, stretches, count);
    } else {
        node_string(n, "keep_aspect_ratio_policy", ""); /* bears on sizes alone */
        const double *scales = node_numbers(n, 2, count);
        for (size_t i = 0; i < count; i++)
            scale_by(n, &stretches[i], scales[i]);
    }
    return resize(&r, stretches, count);
}
