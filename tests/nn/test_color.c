/* Colour spaces. */
#include "fixture.h"

SUITE(color);

/* Red, yellow, teal, violet, rose, grey and black. */
#define RGB \
    VALUES(1, 0, 0, 1, 1, 0, 0.1, 0.5, 0.4, 0.5, 0.2, 0.8, 1, 0.4, 0.7, 0.3, 0.3, 0.3, 0, 0, 0)
#define HSV                                                                                       \
    VALUES(0, 1, 1, 1.0 / 6, 1, 1, 11.0 / 24, 0.8, 0.5, 0.75, 0.75, 0.8, 11.0 / 12, 0.6, 1, 0, 0, \
           0.3, 0, 0, 0)

Test(color, known_colours) {
    kt_tensor *rgb = test_constant(g, KT_F32, KT_SHAPE(7, 3), RGB);
    kt_tensor *hsv = test_constant(g, KT_F32, KT_SHAPE(7, 3), HSV);
    expect_same(kt_rgb_to_hsv(rgb, NULL), hsv, 1e-6);
    expect_same(kt_hsv_to_rgb(hsv, NULL), rgb, 1e-6);
    expect_same(kt_rgb_to_hsv(kt_transpose(rgb), KT_AXIS(0)), kt_transpose(hsv), 1e-6);
    expect_same(kt_hsv_to_rgb(kt_transpose(hsv), KT_AXIS(0)), kt_transpose(rgb), 1e-6);
    expect_type(kt_rgb_to_hsv(kt_cast(rgb, KT_F16), NULL), KT_F16, KT_SHAPE(7, 3));
}

Test(color, a_hue_wraps_around) {
    expect_values(kt_hsv_to_rgb(F64(-0.25, 0.75, 0.8), NULL), VALUES(0.5, 0.2, 0.8));
    expect_values(kt_hsv_to_rgb(F64(2.75, 0.75, 0.8), NULL), VALUES(0.5, 0.2, 0.8));
}

static kt_tensor *converted_both_ways(kt_list in, void *context) {
    (void)context;
    return kt_stack(KT_LIST(kt_rgb_to_hsv(in.items[0], NULL), kt_hsv_to_rgb(in.items[0], NULL)),
                    NULL);
}

Test(color, gradients) {
    kt_tensor *x = test_random(g, KT_F64, KT_SHAPE(12, 3), 0.1, 1, 1);
    expect_gradients(converted_both_ways, NULL, KT_LIST(x));
    kt_tensor *black = F32(0, 0, 0);
    expect_values(kt_sum(gradient(kt_sum(kt_rgb_to_hsv(black, NULL), NULL), black), NULL),
                  VALUES(1));
}

Test(color, errors) {
    kt_rgb_to_hsv(F32(1, 2, 3, 4), NULL);
    expect_error(g, "channels");
    kt_hsv_to_rgb(VECTOR_OF(KT_U8, 1, 2, 3), NULL);
    expect_error(g, "needs floats");
}
