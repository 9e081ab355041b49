/* Resizing along an axis, and reading at coordinates. */
#include "fixture.h"

SUITE(interpolation);

static double sinc(double x) {
    return x == 0 ? 1 : sin(acos(-1) * x) / (acos(-1) * x);
}

static double filter(kt_interpolation kind, double d) {
    double lobes = kind == KT_LANCZOS3 ? 3 : 5;
    if (kind == KT_BILINEAR) return fmax(1 - d, 0);
    if (kind != KT_BICUBIC) return d < lobes ? sinc(d) * sinc(d / lobes) : 0;
    if (d < 1) return 1.5 * d * d * d - 2.5 * d * d + 1;
    return d < 2 ? -0.5 * d * d * d + 2.5 * d * d - 4 * d + 2 : 0;
}

static void expect_filtered(kt_tensor *x, int count, kt_interpolation kind, bool antialias) {
    test_values line = test_eval(x);
    double expected[32], step = (double)line.count / count, width = antialias ? fmax(step, 1) : 1;
    for (int i = 0; i < count; i++) {
        double sum = 0, total = 0;
        for (size_t j = 0; j < line.count; j++) {
            double weight = filter(kind, fabs((i + 0.5) * step - ((double)j + 0.5)) / width);
            sum += weight * line.items[j];
            total += weight;
        }
        expected[i] = sum / total;
    }
    expect_near(kt_resize_axis(x, 1, count, KT_RESIZE_AXIS(kind, antialias)),
                ((test_values){count, expected}), 1e-12);
}

Test(interpolation, filters_match_a_sum_over_every_input) {
    kt_tensor *x = noise(KT_SHAPE(1, 23, 1));
    for (kt_interpolation kind = KT_BILINEAR; kind <= KT_LANCZOS5; kind++) {
        expect_filtered(x, 32, kind, true);
        expect_filtered(x, 9, kind, true);
        expect_filtered(x, 9, kind, false);
    }
}

Test(interpolation, nearest_keeps_the_dtype) {
    kt_tensor *y = kt_resize_axis(VECTOR_OF(KT_U8, 1, 2, 3, 4, 5), -1, 3, NULL);
    expect_type(y, KT_U8, KT_SHAPE(3));
    expect_values(y, VALUES(1, 3, 5));
}

Test(interpolation, a_translation_brings_in_zeros) {
    const kt_resize_axis_options *options = KT_RESIZE_AXIS(
        KT_BILINEAR, .scale = kt_scalar(g, KT_F32, 1), .translation = kt_scalar(g, KT_F32, 1.25));
    expect_values(kt_resize_axis(F32(4, 8), 0, 4, options), VALUES(0, 4, 7, 0));
}

static void expect_moved(kt_tensor *x, kt_interpolation kind, double scale, double shift) {
    enum { COUNT = 11 };
    test_values line = test_eval(x);
    double expected[COUNT];
    for (int i = 0; i < COUNT; i++) {
        double centre = (i + 0.5 - shift) / scale, sum = 0, total = 0;
        for (size_t j = 0; j < line.count; j++) {
            double weight = filter(kind, fabs(centre - (double)j - 0.5) * fmin(fabs(scale), 1));
            sum += weight * line.items[j];
            total += weight;
        }
        expected[i] = centre < 0 || centre > (double)line.count ? 0 : sum / total;
    }
    const kt_resize_axis_options *options =
        KT_RESIZE_AXIS(kind, true, kt_scalar(g, KT_F64, scale), kt_scalar(g, KT_F64, shift));
    expect_near(kt_resize_axis(x, 1, COUNT, options), ((test_values){COUNT, expected}), 1e-12);
}

Test(interpolation, antialiasing_follows_a_scale_that_is_a_tensor) {
    kt_tensor *x = noise(KT_SHAPE(1, 23, 1));
    for (kt_interpolation kind = KT_BILINEAR; kind <= KT_LANCZOS3; kind++) {
        expect_moved(x, kind, 0.07, 3);
        expect_moved(x, kind, 0.8, -2.5);
        expect_moved(x, kind, -0.4, 10);
        expect_moved(x, kind, 1.7, 1.2);
    }
}

/* A matrix of weights for this axis would take 80 GB. */
Test(interpolation, a_long_axis_costs_only_its_length) {
    kt_tensor *x = kt_ones_like(noise(KT_SHAPE(200000)), KT_F32),
              *scale = kt_scalar(g, KT_F32, 0.25);
    kt_tensor *y = kt_resize_axis(x, 0, 50000, KT_RESIZE_AXIS(KT_BILINEAR, true, scale));
    expect_values(kt_min(y, NULL), VALUES(1));
}

Test(interpolation, an_axis_is_read_at_any_positions) {
    kt_tensor *x = F32(2, 4, 8), *at = F32(-1, 0.5, 1.25, 2.5);
    expect_values(kt_sample_axis(x, 0, at, NULL), VALUES(2, 4, 4, 8));
    expect_values(kt_sample_axis(x, 0, at, KT_SAMPLE_AXIS(KT_BILINEAR)), VALUES(2, 3, 5, 8));
    expect_values(kt_sample_axis(x, 0, at, KT_SAMPLE_AXIS(KT_BILINEAR, true)), VALUES(0, 3, 5, 8));
    const kt_sample_axis_options *wide = KT_SAMPLE_AXIS(KT_BILINEAR, .antialias = KT_INTS(2, 1));
    expect_values(kt_sample_axis(x, 0, F32(1), wide), VALUES(2 / 4.0 + 4 / 2.0 + 8 / 4.0));
    /* Halfway, the cubic weighs the outer two by a / 8. */
    const kt_sample_axis_options *cubic =
        KT_SAMPLE_AXIS(KT_BICUBIC, .cubic_coefficient = KT_SOME(-1));
    expect_values(kt_sample_axis(x, 0, F32(0.5), cubic), VALUES((2 + 4) * 5 / 8.0 - (2 + 8) / 8.0));
}

static kt_tensor *mapped(kt_tensor *x, kt_tensor *at, kt_interpolation kind, kt_pad_mode mode) {
    return kt_map_coordinates(x, KT_LIST(at), KT_MAP_COORDINATES(kind, mode));
}

Test(interpolation, coordinates_outside_follow_the_padding) {
    kt_tensor *x = F32(2, 4, 8), *at = F32(-1.5, 0.5, 2.5, 4);
    expect_values(mapped(x, at, KT_BILINEAR, KT_PAD_CONSTANT), VALUES(0, 3, 4, 0));
    expect_values(mapped(x, at, KT_BILINEAR, KT_PAD_EDGE), VALUES(2, 3, 8, 8));
    expect_values(mapped(x, at, KT_BILINEAR, KT_PAD_REFLECT), VALUES(6, 3, 6, 2));
    expect_values(mapped(x, at, KT_BILINEAR, KT_PAD_SYMMETRIC), VALUES(3, 3, 8, 4));
    expect_values(mapped(x, at, KT_BILINEAR, KT_PAD_WRAP), VALUES(6, 3, 5, 4));
    expect_values(mapped(x, at, KT_NEAREST, KT_PAD_WRAP), VALUES(4, 4, 2, 4));
    expect_values(mapped(VECTOR_OF(KT_U8, 0, 255), F32(0.5), KT_BILINEAR, 0), VALUES(128));
}

Test(interpolation, the_other_axes_come_along) {
    kt_tensor *x = kt_reshape(F32(0, 1, 2, 3, 4, 5, 6, 7), KT_SHAPE(2, 2, 2));
    kt_list points = KT_LIST(VECTOR_OF(KT_I32, 1, 2), F32(0.25));
    kt_tensor *y = kt_map_coordinates(
        x, points, KT_MAP_COORDINATES(KT_BILINEAR, .value = kt_scalar(g, KT_F32, 9)));
    expect_type(y, KT_F32, KT_SHAPE(2, 2));
    expect_values(y, VALUES(4.5, 5.5, 9, 9));
}

static kt_tensor *resized_and_mapped(kt_list in, void *context) {
    (void)context;
    kt_tensor *x = in.items[0], *scale = in.items[1], *shift = in.items[2];
    x = kt_resize_axis(x, 0, 4, KT_RESIZE_AXIS(KT_LANCZOS3, true, scale, shift));
    x = kt_resize_axis(x, 1, 3, KT_RESIZE_AXIS(KT_BICUBIC, false, scale, shift));
    return kt_map_coordinates(x, KT_LIST(in.items[3], shift), KT_MAP_COORDINATES(KT_BILINEAR));
}

Test(interpolation, differentiates_by_values_and_positions) {
    kt_tensor *scale = kt_scalar(g, KT_F64, 0.71), *shift = kt_scalar(g, KT_F64, 0.33);
    expect_first_gradients(resized_and_mapped, NULL,
                           KT_LIST(noise(KT_SHAPE(5, 6)), scale, shift, F64(-0.4, 1.3, 2.6)));
}

Test(interpolation, a_grid_names_the_last_axis_first) {
    kt_tensor *x = kt_reshape(F32(0, 1, 2, 10, 11, 12), KT_SHAPE(1, 2, 3, 1));
    kt_tensor *grid = kt_reshape(F32(1, -1, 0.5, 0, INFINITY, 0), KT_SHAPE(1, 1, 3, 2));
    expect_values(kt_grid_sample(x, grid, KT_GRID_SAMPLE(KT_BILINEAR)), VALUES(0.5, 6.75, 0));
    const kt_grid_sample_options *corners =
        KT_GRID_SAMPLE(KT_BILINEAR, KT_PAD_EDGE, .align_corners = true);
    expect_values(kt_grid_sample(x, grid, corners), VALUES(2, 6.5, 7));
}

/* A spatial transformer starts there, and has to be able to leave. */
Test(interpolation, a_position_on_an_element_has_a_gradient) {
    kt_tensor *x = F32(2, 4, 8), *at = F32(0, 1), *grid = kt_reshape(F32(-1, 0), KT_SHAPE(1, 2, 1));
    kt_tensor *y = kt_sample_axis(x, 0, at, KT_SAMPLE_AXIS(KT_BILINEAR));
    expect_values(gradient(kt_sum(y, NULL), at), VALUES(2, 4));
    y = kt_grid_sample(kt_reshape(x, KT_SHAPE(1, 3, 1)), grid,
                       KT_GRID_SAMPLE(KT_BILINEAR, .align_corners = true));
    expect_values(gradient(kt_sum(y, NULL), grid), VALUES(2, 4));
}

static kt_tensor *sampled_twice(kt_list in, void *context) {
    (void)context;
    const kt_sample_axis_options *wide = KT_SAMPLE_AXIS(KT_BICUBIC, true, KT_INTS(3, 2));
    return kt_grid_sample(kt_sample_axis(in.items[0], 1, in.items[1], wide), in.items[2],
                          KT_GRID_SAMPLE(KT_BICUBIC, KT_PAD_SYMMETRIC));
}

Test(interpolation, differentiates_by_an_image_and_its_grid) {
    kt_list inputs =
        KT_LIST(noise(KT_SHAPE(2, 4, 2)), F64(0.3, 1.6, 2.9), noise(KT_SHAPE(2, 3, 1)));
    expect_gradients(sampled_twice, NULL, inputs);
}

Test(interpolation, errors) {
    kt_resize_axis(F32(1), 0, 0, NULL);
    expect_error(g, "the new size");
    kt_resize_axis(F32(1), 0, 2, KT_RESIZE_AXIS(.scale = F32(1)));
    expect_error(g, "takes no scale");
    mapped(F32(1), F32(0), KT_LANCZOS3, 0);
    expect_error(g, "nearest, bilinear or bicubic");
    kt_sample_axis(F32(1), 0, F32(0), KT_SAMPLE_AXIS(KT_BILINEAR, .antialias = KT_INTS(2)));
    expect_error(g, "an old and a new size");
    kt_sample_axis(F32(1), 0, F32(0), KT_SAMPLE_AXIS(.cubic_coefficient = KT_SOME(-1)));
    expect_error(g, "only bicubic");
    kt_grid_sample(noise(KT_SHAPE(1, 2, 2, 1)), noise(KT_SHAPE(1, 2, 2, 3)), NULL);
    expect_error(g, "each point needs 2 coordinates");
    kt_map_coordinates(F32(1), KT_LIST(F32(0), F32(0)), NULL);
    expect_error(g, "2 coordinates do not suit a rank of 1");
}
