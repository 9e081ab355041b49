#include "keratin/contrib.h"

#include <inttypes.h>

#include "frontend/formula.h"
#include "frontend/ops/sliding.h"
#include "keratin/math.h"

kt_tensor *kt_extract_image_patches(kt_tensor *x, kt_ints ksizes, kt_ints ssizes,
                                    const kt_patches_options *options) {
    API_OP(x);
    API_OPTIONS(kt_patches_options, given, options);
    if (!formula_require_rank(x, 4, "the input")) return &g->poison;
    x = to_channels_last(x, given.data_format ? given.data_format : KT_CHANNELS_LAST);
    sliding plan = sliding_plan(
        g, spatial_sizes(x), ksizes,
        KT_CONV(.strides = ssizes, .padding = given.padding ? given.padding : KT_SAME));
    kt_tensor *patches = sliding_windows(&plan, x, ir_number_like(x, 0));
    if (given.data_format != KT_CHANNELS_FIRST) return patches;
    return ir_transpose(patches, KT_AXES(0, 1, 2, 5, 3, 4));
}

static bool check_blocks(const kt_tensor *x, int64_t scale) {
    if (scale < 1 || scale > INT16_MAX)
        ir_fail(x->graph, "the scale must be from 1 to 2^15 - 1, not %" PRId64, scale);
    return formula_require_rank(x, 4, "the input");
}

kt_tensor *kt_depth_to_space(kt_tensor *x, int64_t scale, const kt_format_options *options) {
    API_OP(x);
    API_OPTIONS(kt_format_options, given, options);
    if (!check_blocks(x, scale)) return &g->poison;

    x = to_channels_last(x, given.data_format);
    dim_pool *dims = &g->dims;
    kt_dim batch = x->type.dims[0], rows = x->type.dims[1], columns = x->type.dims[2];
    kt_dim channels = dim_div(dims, x->type.dims[3], scale * scale);
    ir_require_equal(g, x->type.dims[3], dim_mul(dims, channels, scale * scale),
                     "the channels and a multiple of the scale's square");
    x = ir_reshape(x, KT_SHAPE(batch, rows, columns, scale, scale, channels));
    x = ir_transpose(x, KT_AXES(0, 1, 3, 2, 4, 5));
    x = ir_reshape(
        x, KT_SHAPE(batch, dim_mul(dims, rows, scale), dim_mul(dims, columns, scale), channels));
    return from_channels_last(x, given.data_format);
}

kt_tensor *kt_space_to_depth(kt_tensor *x, int64_t scale, const kt_format_options *options) {
    API_OP(x);
    API_OPTIONS(kt_format_options, given, options);
    if (!check_blocks(x, scale)) return &g->poison;

    x = to_channels_last(x, given.data_format);
    dim_pool *dims = &g->dims;
    kt_dim batch = x->type.dims[0], channels = x->type.dims[3];
    kt_dim rows = dim_div(dims, x->type.dims[1], scale);
    kt_dim columns = dim_div(dims, x->type.dims[2], scale);
    for (int axis = 1; axis <= 2; axis++)
        ir_require_equal(g, dim_mod(dims, x->type.dims[axis], scale), 0,
                         "a spatial size modulo the scale, and zero,");
    x = ir_reshape(x, KT_SHAPE(batch, rows, scale, columns, scale, channels));
    x = ir_transpose(x, KT_AXES(0, 1, 3, 2, 4, 5));
    x = ir_reshape(x, KT_SHAPE(batch, rows, columns, dim_mul(dims, channels, scale * scale)));
    return from_channels_last(x, given.data_format);
}

kt_moments_result kt_moments(kt_tensor *x, kt_ints axes, const kt_moments_options *options) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return (kt_moments_result){call.poison, call.poison};
    API_READ(x);
    API_OPTIONS(kt_moments_options, given, options);
    axis_set reduced = axes.items ? formula_axes(x, axes) : all_axes(x);
    axis_set removed = given.keep_dims ? 0 : reduced;
    kt_tensor *wide = formula_float(x), *mean = formula_first_moment(wide, reduced);
    kt_tensor *variance = formula_variance(wide, mean, reduced);
    mean = ir_cast(formula_squeeze(mean, removed), x->type.dtype);
    return (kt_moments_result){mean, ir_cast(formula_squeeze(variance, removed), x->type.dtype)};
}

kt_tensor *kt_contrib_clip(kt_tensor *x, kt_tensor *min_value, kt_tensor *max_value) {
    API_OP(x);
    min_value = api_optional(g, min_value);
    max_value = api_optional(g, max_value);
    /* Where the bounds are equal, this gives the lower one the gradient. */
    if (min_value && max_value) max_value = ir_binary(OP_max, min_value, max_value);
    return kt_clip(x, min_value, max_value);
}

kt_tensor *kt_contrib_conv2d(kt_tensor *x, kt_tensor *kernel, const kt_conv_options *options) {
    API_OP(x, kernel);
    API_OPTIONS(kt_conv_options, given, options);
    given.size = sizeof given;
    if (!given.data_format) given.data_format = KT_CHANNELS_FIRST;
    if (given.data_format == KT_CHANNELS_FIRST && formula_require_rank(kernel, 4, "the kernel"))
        kernel = ir_transpose(kernel, KT_AXES(2, 3, 1, 0));
    return kt_conv2d(x, kernel, &given);
}
