/* Resize: works out where ONNX's conventions put each output, and has kt_sample_axis read there. */
#include "onnx/ops/computed.h"
#include "onnx/ops/rules.h"

typedef enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, BEFORE_OPSET_11 } rounding;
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
    kt_interpolation filter;
    rounding rounding;
    mapping mapping;
    double cubic_coefficient, outside_value;
    bool antialiases, excludes_outside;
} resampler;

typedef struct {
    size_t axis;
    kt_dim from, to;
    fraction scale;
    kt_tensor *start, *end; /* of the crop, as shares of the axis */
} stretch;

static kt_tensor *number(const resampler *r, double x) {
    return kt_scalar(r->n->g, KT_F64, x);
}

/* x / scale. The division comes last, so that a position which should be whole is. */
static kt_tensor *unscaled(const stretch *s, kt_tensor *x) {
    return kt_prim_div(kt_multiply(x, size_like(x, s->scale.denominator)),
                       size_like(x, s->scale.numerator));
}

/* Where each output lies in the input. */
static kt_tensor *source_positions(const resampler *r, const stretch *s) {
    kt_tensor *at = kt_prim_iota(r->n->g, KT_F64, KT_SHAPE(s->to), 0), *zero = number(r, 0);
    kt_tensor *to = size_like(at, s->to), *last = plus(size_like(at, s->from), -1);
    kt_tensor *is_long = kt_greater(to, number(r, 1)), *middle = times(last, 0.5);
    kt_tensor *centers = unscaled(s, plus(at, 0.5)), *half_pixel = plus(centers, -0.5);
    kt_tensor *spread = kt_where(is_long, kt_prim_div(kt_multiply(at, last), plus(to, -1)), zero);
    switch (r->mapping) {
    case HALF_PIXEL: return half_pixel;
    case SYMMETRIC: return kt_add(middle, unscaled(s, kt_subtract(plus(at, 0.5), times(to, 0.5))));
    case PYTORCH: return kt_where(is_long, half_pixel, zero);
    case CORNERS: return spread;
    case ASYMMETRIC: return unscaled(s, at);
    case HALF_FOR_NEAREST: return centers;
    case CROP: break;
    }
    kt_tensor *along = kt_where(is_long, spread, middle);
    return kt_add(kt_multiply(s->start, last), kt_multiply(along, kt_subtract(s->end, s->start)));
}

static kt_tensor *rounded(const resampler *r, const stretch *s, kt_tensor *positions) {
    switch (r->rounding) {
    case PREFER_FLOOR: return kt_ceil(plus(positions, -0.5));
    case PREFER_CEIL: return kt_floor(plus(positions, 0.5));
    case FLOOR: return kt_floor(positions);
    case CEIL: return kt_ceil(positions);
    case BEFORE_OPSET_11: break;
    }
    return (s->scale.numerator < s->scale.denominator ? kt_ceil : kt_floor)(positions);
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
    if (r->filter == KT_NEAREST)
        return kt_sample_axis(x, (int64_t)s->axis, rounded(r, s, centers), NULL);

    kt_ints shrinking = KT_INTS(s->scale.denominator, s->scale.numerator);
    kt_sample_axis_options options = {
        .size = sizeof options, .interpolation = r->filter, .exclude_outside = r->excludes_outside};
    if (r->antialiases) options.antialias = shrinking;
    if (r->filter == KT_BICUBIC) options.cubic_coefficient = KT_SOME(r->cubic_coefficient);
    return kt_sample_axis(x, (int64_t)s->axis, centers, &options);
}

/* A scale such as 1.05 may leave a size as it is. ONNX Runtime and PyTorch then both copy the axis
 * if they antialias, or if no other size changes either. */
static bool changes(const resampler *r, const stretch *s, bool shape_changes) {
    if (s->from != s->to || r->mapping == CROP) return true;
    return s->scale.numerator != s->scale.denominator && shape_changes && !r->antialiases;
}

/* The channels of an image go last meanwhile, where the convolutions around it have them. */
static kt_tensor *resize(const resampler *r, const stretch *stretches, size_t count) {
    bool filters = r->filter != KT_NEAREST;
    kt_tensor *given = node_input(r->n, 0), *x = filters ? onnx_widen(given) : given;
    size_t rank = rank_of(given), channels = rank > 2 ? 1 : rank - 1;
    kt_tensor *is_inside = kt_scalar(r->n->g, KT_BOOL, true);
    bool shape_changes = false;
    for (size_t i = 0; i < count; i++)
        shape_changes |= stretches[i].from != stretches[i].to;
    x = onnx_move_axis(x, channels, rank - 1);
    for (size_t i = 0; i < count; i++) {
        stretch s = stretches[i];
        s.axis = s.axis == channels ? rank - 1 : s.axis - (s.axis > channels);
        if (changes(r, &s, shape_changes)) x = resize_axis(r, x, &s, &is_inside);
    }
    if (r->mapping == CROP) x = kt_where(is_inside, x, cast_like(number(r, r->outside_value), x));
    if (filters && !kt_is_float_dtype(kt_tensor_dtype(given))) x = kt_round(x);
    return onnx_move_axis(cast_like(x, given), rank - 1, channels);
}

/* Reading the node */

/* The new size is an f32 product, rounded down. An open size has to use the fraction instead, which
 * gives the same if it is simple, and if the product rounds away what the scale lacks of it. */
static void scale_by(const node *n, stretch *s, double scale) {
    REQUIRE(n, scale * INT32_MAX > 1 && scale * fmax((double)s->from, 1) < INT32_MAX,
            "the scale %g is out of range", scale);
    s->scale = onnx_meant_fraction(scale);
    if (kt_dim_is_constant(s->from)) {
        s->to = (kt_dim)(float)(scale * (double)s->from);
        return;
    }
    double shortfall = 1 - scale * (double)s->scale.denominator / (double)s->scale.numerator;
    REQUIRE(n, s->scale.denominator <= LARGEST_SIMPLE_DENOMINATOR && shortfall < 0x1p-25,
            "an open size cannot be scaled by %g; pin it", scale);
    s->to = kt_dim_divide(n->g, kt_dim_multiply(n->g, s->from, s->scale.numerator),
                          s->scale.denominator);
}

static void read_scales(node *n, size_t input, stretch *stretches, size_t count) {
    const double *scales = node_numbers(n, input, count);
    for (size_t i = 0; i < count; i++)
        scale_by(n, &stretches[i], scales[i]);
}

static double value_of(fraction f) {
    return (double)f.numerator / (double)f.denominator;
}

static void read_sizes(node *n, stretch *stretches, size_t count) {
    enum {
        STRETCH,
        NOT_LARGER,
        NOT_SMALLER
    } policy =
        node_choice(n, "keep_aspect_ratio_policy", CHOICES("stretch", "not_larger", "not_smaller"));
    kt_ints sizes = node_measured_sizes(n, 3, 0);
    REQUIRE(n, sizes.count == count, "it needs a size for each of %zu axes", count);
    fraction common = {0, 1};
    for (size_t i = 0; i < count; i++) {
        stretch *s = &stretches[i];
        s->to = sizes.items[i];
        s->scale = (fraction){s->to, s->from};
        if (policy == STRETCH) continue;
        REQUIRE(n, s->from > 0 && s->to >= 0,
                "keeping the aspect ratio needs plain sizes; pin the open ones");
        if (!i || (value_of(s->scale) < value_of(common)) == (policy == NOT_LARGER))
            common = s->scale;
    }
    for (size_t i = 0; i < count && policy != STRETCH; i++) {
        stretch *s = &stretches[i];
        double to = round((double)s->from * (double)common.numerator / (double)common.denominator);
        REQUIRE(n, to < INT32_MAX, "the scale %g is out of range", value_of(common));
        s->scale = common;
        s->to = (kt_dim)to;
    }
}

static size_t plan_stretches(node *n, stretch *stretches) {
    kt_tensor *x = node_input_of_rank(n, 0, 1, KT_MAX_RANK - 1);
    dims axes = onnx_axes(n, node_ints(n, "axes"), rank_of(x));
    for (size_t i = 0; i < axes.count; i++)
        stretches[i] = (stretch){axes.items[i], size_of(x, axes.items[i])};
    return axes.count;
}

static kt_interpolation read_filter(node *n) {
    static const kt_interpolation filters[] = {KT_NEAREST, KT_BILINEAR, KT_BICUBIC};
    return filters[node_choice(n, "mode", CHOICES("nearest", "linear", "cubic"))];
}

/* Also Resize before opset 11. Before opset 9 the scales are an attribute. */
kt_tensor *import_upsample(node *n) {
    stretch stretches[KT_MAX_RANK];
    size_t count = plan_stretches(n, stretches);
    const attribute_proto *scales = node_attribute(n, "scales", ATTRIBUTE_TYPE(FLOATS));
    if (scales) {
        REQUIRE(n, scales->n_floats == count, "it needs a scale for each of %zu axes", count);
        for (size_t i = 0; i < count; i++)
            scale_by(n, &stretches[i], scales->floats[i]);
    } else {
        read_scales(n, 1, stretches, count);
    }
    resampler r = {n, read_filter(n), BEFORE_OPSET_11, ASYMMETRIC};
    REQUIRE(n, r.filter != KT_BICUBIC, "the cubic mode needs opset 11");
    return resize(&r, stretches, count);
}

static resampler read_resampler(node *n) {
    resampler r = {n, read_filter(n)};
    r.rounding = node_choice(n, "nearest_mode",
                             CHOICES("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"));
    r.mapping = node_choice(n, "coordinate_transformation_mode",
                            CHOICES("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                    "align_corners", "asymmetric", "tf_crop_and_resize",
                                    "tf_half_pixel_for_nn"));
    r.cubic_coefficient = node_float(n, "cubic_coeff_a", -0.75);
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
        read_scales(n, 2, stretches, count);
    }
    return resize(&r, stretches, count);
}
