/* Convolutions that mostly read their padding, and their gradients, against the interpreter. */
#include <stdlib.h>

#include "tests/support/expect.h"

enum { IMAGES = 3, IN = 96, OUT = 112 };

static void expect_compiled_as_interpreted(kt_tensor *y, kt_tensor *x, kt_tensor *w) {
    kt_list slopes = kt_gradients(kt_sum(kt_sin(y), NULL), KT_LIST(x, w));
    kt_list results = KT_LIST(y, slopes.items[0], slopes.items[1]);
    test_values expected[3];
    setenv("KERATIN_EVAL", "interpreter", 1);
    for (int i = 0; i < 3; i++)
        expected[i] = test_eval(results.items[i]);
    setenv("KERATIN_EVAL", "jit", 1);
    for (int i = 0; i < 3; i++)
        expect_near(results.items[i], expected[i], 1e-5);
}

/* `read_share` is the share of the taps that fall on the image. */
static void check(int rows, int columns, const kt_conv_options *options, double read_share) {
    kt_graph *g = kt_graph_new();
    kt_ints shape = KT_SHAPE(IMAGES, rows, columns, IN);
    kt_tensor *w = test_random(g, KT_F32, KT_SHAPE(3, 3, IN, OUT), -0.1, 0.1, 1);
    kt_tensor *x = test_random(g, KT_F32, shape, -1, 1, 2), *y = kt_conv2d(x, w, options);
    expect_compiled_as_interpreted(y, x, w);

    kt_tensor *input = kt_placeholder(g, "x", KT_F32, shape);
    kt_function(g, "f", KT_LIST(input), KT_LIST(kt_conv2d(input, w, options)), NULL);
    kt_module *module = kt_jit(g, NULL);
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    double whole = 2.0 * 9 * IN * (double)test_eval(y).count;
    cr_expect_lt(test_flops(module), 1.05 * read_share * whole);
    kt_module_free(module);
    kt_graph_free(g);
}

Test(taps, a_dilation_of_most_of_the_image) {
    check(7, 10, KT_CONV(.padding = KT_SAME, .dilation_rate = KT_INTS(5, 6)),
          (2 + 7 + 2) / 21.0 * (4 + 10 + 4) / 30.0);
}

Test(taps, a_dilation_beyond_the_image) {
    check(6, 6, KT_CONV(.padding = KT_SAME, .dilation_rate = KT_INTS(8, 6)), 1 / 9.0);
}

Test(taps, an_image_of_one_pixel) {
    check(1, 1, KT_CONV(.padding = KT_SAME), 1 / 9.0);
}

/* Of 5 rows of positions, the taps read 1, 3 and 4. Of 4 columns, they read 3, 2 and 1. */
Test(taps, strides_and_uneven_padding) {
    check(9, 8,
          KT_CONV(.strides = KT_INTS(2, 3), .dilation_rate = KT_INTS(4, 3),
                  .explicit_padding = KT_INTS(7, 1, 0, 8)),
          8 / 15.0 * 6 / 12.0);
}
