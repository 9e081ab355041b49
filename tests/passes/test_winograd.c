/* Convolutions that take Winograd's form, against sums in double precision. */
#include <math.h>

#include "tests/support/expect.h"

enum { IMAGES = 2, MOST_IMAGES = 4, ROWS = 19, COLUMNS = 22, IN = 67, OUT = 70 };

static float x[IMAGES][ROWS][COLUMNS][IN], w[3][3][IN][OUT], y[IMAGES * ROWS * COLUMNS * OUT];

static void fill(float *data, size_t count) {
    for (size_t i = 0; i < count; i++)
        data[i] = (float)sin((double)i * (double)i);
}

static double window_sum(int image, int top, int left, int out) {
    double sum = 0;
    for (int row = top; row < top + 3; row++)
        for (int column = left; column < left + 3; column++)
            for (int in = 0; in < IN && row >= 0 && row < ROWS && column >= 0 && column < COLUMNS;
                 in++)
                sum += (double)x[image][row][column][in] * w[row - top][column - left][in][out];
    return sum;
}

static void check_convolution(int padding) {
    fill(&x[0][0][0][0], sizeof x / sizeof(float));
    fill(&w[0][0][0][0], sizeof w / sizeof(float));
    kt_graph *g = kt_graph_new();
    kt_dim images = kt_dim_named(g, "images", MOST_IMAGES);
    kt_tensor *input = kt_placeholder(g, "x", KT_F32, KT_SHAPE(images, ROWS, COLUMNS, IN));
    kt_tensor *filter = kt_variable(g, "w", KT_F32, KT_SHAPE(3, 3, IN, OUT), w, NULL);
    kt_tensor *output = kt_conv2d(input, filter, KT_CONV(.padding = padding ? KT_SAME : KT_VALID));
    kt_function(g, "f", KT_LIST(input), KT_LIST(output), NULL);
    kt_module *module = kt_jit(g, KT_COMPILE(.fast_math = 1));
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    cr_assert_eq(kt_call(module, "f", KT_SIZES(IMAGES), KT_INPUTS(x), KT_OUTPUTS(y)), KT_OK);

    int rows = ROWS - 2 + 2 * padding, columns = COLUMNS - 2 + 2 * padding;
    cr_expect_lt(test_flops(module), 0.5 * MOST_IMAGES * rows * columns * 2 * 9 * IN * OUT);
    double worst = 0, largest = 0;
    for (int i = 0; i < IMAGES * rows * columns * OUT; i++) {
        int pixel = i / OUT;
        double expected = window_sum(pixel / columns / rows, pixel / columns % rows - padding,
                                     pixel % columns - padding, i % OUT);
        cr_assert(isfinite(y[i]));
        worst = fmax(worst, fabs(y[i] - expected));
        largest = fmax(largest, fabs(expected));
    }
    cr_expect_lt(worst, 3e-6 * largest, "%g of the largest", worst / largest);
    kt_module_free(module);
    kt_graph_free(g);
}

Test(winograd, without_padding) {
    check_convolution(0);
}

Test(winograd, with_padding) {
    check_convolution(1);
}

Test(winograd, is_off_by_default_so_signs_and_infinities_stay_put) {
    for (int in = 0; in < IN; in++) {
        x[0][3][4][in] = 1000;
        x[0][12][15][in] = INFINITY;
    }
    for (size_t i = 0; i < sizeof w / sizeof(float); i++)
        (&w[0][0][0][0])[i] = (float)(1 + i % 7);
    kt_graph *g = kt_graph_new();
    kt_tensor *input = kt_placeholder(g, "x", KT_F32, KT_SHAPE(IMAGES, ROWS, COLUMNS, IN));
    kt_tensor *filter = kt_variable(g, "w", KT_F32, KT_SHAPE(3, 3, IN, OUT), w, NULL);
    kt_tensor *output = kt_conv2d(input, filter, KT_CONV(.padding = KT_SAME));
    kt_function(g, "f", KT_LIST(input), KT_LIST(output), NULL);
    kt_module *module = kt_jit(g, NULL);
    cr_assert_eq(kt_call(module, "f", NULL, KT_INPUTS(x), KT_OUTPUTS(y)), KT_OK);

    size_t zeros = 0, infinities = 0;
    for (size_t i = 0; i < sizeof y / sizeof *y; i++) {
        cr_assert_geq(y[i], 0);
        zeros += y[i] == 0;
        infinities += y[i] == INFINITY;
    }
    cr_expect_eq(infinities, 9 * OUT);
    cr_expect_eq(zeros, (IMAGES * ROWS * COLUMNS - 2 * 9) * OUT);
    kt_module_free(module);
    kt_graph_free(g);
}
