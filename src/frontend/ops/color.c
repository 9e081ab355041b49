/* Converting between colour spaces. */
#include "frontend/formula.h"
#include "keratin/image.h"
#include "keratin/math.h"

/* The channels of x in their working dtype. Each keeps their axis, with a size of 1. */
typedef struct {
    kt_tensor *items[3];
    int axis;
} channels;

static channels split_channels(kt_tensor *x, const kt_axis_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_axis_options, given, options);
    channels split = {.axis = api_optional_axis(g, given.axis, -1, x->type.rank)};
    ir_require_equal(g, x->type.dims[split.axis], 3, "the numbers of channels given and needed");
    kt_tensor *wide = formula_float(x);
    for (int i = 0; i < 3; i++)
        split.items[i] = ir_slice_axis(wide, split.axis, i, 1);
    return split;
}

/* 0 unless `whole` is positive, with a finite gradient. */
static kt_tensor *ratio(kt_tensor *part, kt_tensor *whole) {
    kt_tensor *is_defined = is_positive(whole);
    return only_where(is_defined, divide(part, where_else(is_defined, whole, 1)));
}

kt_tensor *kt_rgb_to_hsv(kt_tensor *x, const kt_axis_options *options) {
    API_OP(x);
    channels rgb = split_channels(x, options);
    kt_tensor *red = rgb.items[0], *green = rgb.items[1], *blue = rgb.items[2];
    kt_tensor *value = ir_binary(OP_max, ir_binary(OP_max, red, green), blue);
    kt_tensor *chroma = subtract(value, ir_binary(OP_min, ir_binary(OP_min, red, green), blue));

    /* The strongest primary sets the hue at 0, 2 or 4 sixths of a turn, and the others pull it. */
    kt_tensor *near_green = add(times(chroma, 2), subtract(blue, red));
    kt_tensor *near_blue = add(times(chroma, 4), subtract(red, green));
    kt_tensor *sixths = ir_select(equals(value, red), subtract(green, blue),
                                  ir_select(equals(value, green), near_green, near_blue));
    kt_tensor *turn = ratio(sixths, times(chroma, 6));
    kt_tensor *hue = subtract(turn, ir_unary(OP_floor, turn));
    return ir_cast(ir_concatenate(KT_LIST(hue, ratio(chroma, value), value), rgb.axis),
                   x->type.dtype);
}

kt_tensor *kt_hsv_to_rgb(kt_tensor *x, const kt_axis_options *options) {
    API_OP(x);
    channels hsv = split_channels(x, options);
    kt_tensor *hue = hsv.items[0], *saturation = hsv.items[1], *value = hsv.items[2], *rgb[3];
    /* A primary fades out between one and two sixths of a turn away from its own hue. */
    for (int i = 0; i < 3; i++) {
        kt_tensor *from_opposite = kt_mod(plus(times(hue, 6), 3 - 2 * i), ir_number_like(hue, 6));
        kt_tensor *distance = ir_unary(OP_abs, plus(from_opposite, -3));
        rgb[i] = multiply(value, one_minus(multiply(saturation, clamp(plus(distance, -1), 0, 1))));
    }
    return ir_cast(ir_concatenate((kt_list){3, rgb}, hsv.axis), x->type.dtype);
}
