/* The transforms against their defining sums and finite differences, and the growth of their cost.
 */
#include "tests/api/fixture.h"

GRAPH_SUITE(fourier);

static kt_tensor *noise(kt_ints shape, uint64_t seed) {
    return test_random(g, KT_F64, shape, -1, 1, seed);
}

static kt_tensor *both(kt_complex z) {
    return kt_stack(KT_LIST(z.real, z.imag), NULL);
}

/* Of vectors, laid out as `both` does. */
static test_values by_definition(kt_tensor *real, kt_tensor *imag, size_t length, int sign) {
    test_values a = test_eval(real), b = test_eval(imag);
    double *sums = kt_graph_alloc(g, 2 * length * sizeof(double));
    for (size_t k = 0; k < length; k++)
        for (size_t j = 0; j < a.count && j < length; j++) {
            double angle = sign * 2 * acos(-1) * (double)(j * k % length) / (double)length;
            double scale = sign > 0 ? 1 / (double)length : 1;
            sums[k] += scale * (a.items[j] * cos(angle) - b.items[j] * sin(angle));
            sums[length + k] += scale * (a.items[j] * sin(angle) + b.items[j] * cos(angle));
        }
    return (test_values){2 * length, sums};
}

/* One stage, two, a prime of its own, three, and a convolution; cut, and filled up. */
Test(fourier, match_their_definition) {
    static const int64_t cases[][2] = {{1, 1},       {7, 7},     {60, 60},  {194, 194},
                                       {1100, 1100}, {101, 101}, {90, 202}, {50, 36}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kt_tensor *real = noise(KT_SHAPE(cases[i][0]), 1), *imag = noise(KT_SHAPE(cases[i][0]), 2);
        int64_t length = cases[i][1];
        int sign = i % 2 ? 1 : -1;
        kt_complex z = (sign > 0 ? kt_ifft : kt_fft)(real, imag, KT_FFT(.length = length));
        expect_near(both(z), by_definition(real, imag, length, sign), 1e-13);
    }
}

Test(fourier, a_real_signal_has_half_a_spectrum) {
    static const int64_t lengths[] = {2, 45, 66, 206};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        int64_t n = lengths[i], half = n / 2 + 1;
        kt_tensor *x = noise(KT_SHAPE(n), 3);
        kt_complex z = kt_rfft(x, NULL);
        test_values whole = by_definition(x, kt_zeros_like(x, KT_DEFAULT_DTYPE), n, -1);
        kt_tensor *expected = test_constant(g, KT_F64, KT_SHAPE(2, n), whole);
        test_values found = test_eval(both(z));
        expect_near(kt_slice(expected, KT_INTS(0, 0), KT_INTS(2, half)), found, 1e-13);
        cr_expect(found.items[half] == 0 && (n % 2 || found.items[2 * half - 1] == 0));
        expect_same(kt_irfft(z.real, z.imag, KT_FFT(.length = n % 2 ? n : 0)), x, 1e-14);
    }
    expect_values(kt_irfft(floats(4, 0, 0), floats(NAN, -2, INFINITY), NULL), VALUES(1, 2, 1, 0));
}

Test(fourier, take_any_axis_and_float_type) {
    kt_tensor *x = test_constant(g, KT_F16, KT_SHAPE(2, 1, 2), VALUES(1, 2, 3, 5));
    kt_complex z = kt_fft(x, NULL, KT_FFT(.axis = KT_SOME(0), .length = 4));
    expect_type(z.imag, KT_F16, KT_SHAPE(4, 1, 2));
    expect_values(both(z), VALUES(4, 7, 1, 2, -2, -3, 1, 2, 0, 0, -3, -5, 0, 0, 3, 5));
    expect_type(kt_rfft(noise(KT_SHAPE(0, 40), 1), NULL).real, KT_F64, KT_SHAPE(0, 21));
}

Test(fourier, an_open_length_is_chosen_at_run_time) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F64, KT_SHAPE(kt_dim_named(g, "n", 600)));
    kt_function(g, "f", KT_LIST(x), KT_LIST(both(kt_fft(x, NULL, NULL))), NULL);
    kt_module *module = kt_jit(g, NULL);
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    static const int64_t lengths[] = {1, 2, 16, 17, 101, 512, 513, 600};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        kt_tensor *fed = noise(KT_SHAPE(lengths[i]), i);
        test_values expected =
            by_definition(fed, kt_zeros_like(fed, KT_DEFAULT_DTYPE), lengths[i], -1);
        const double *samples = test_eval(fed).items;
        double found[2 * 600];
        cr_assert_eq(kt_call(module, "f", &lengths[i], KT_INPUTS(samples), KT_OUTPUTS(found)), 0);
        for (size_t k = 0; k < expected.count; k++)
            cr_assert(test_is_close(found[k], expected.items[k], 1e-12), "case %zu, at %zu", i, k);
    }
    kt_module_free(module);
}

Test(fourier, short_time_transforms) {
    kt_complex z = kt_stft(floats(1, 2, 4), 2, 1, KT_STFT(.window = floats(1, 10), .center = true));
    expect_values(z.real, VALUES(12, -8, 21, -19, 42, -38, 24, -16));

    kt_tensor *x = noise(KT_SHAPE(2, 50), 1), *window = kt_exp(noise(KT_SHAPE(9), 2));
    z = kt_stft(x, 12, 5, KT_STFT(.window = window, .center = true));
    expect_type(z.real, KT_F64, KT_SHAPE(2, 11, 7));
    expect_same(kt_istft(z.real, z.imag, 12, 5, KT_ISTFT(.window = window, .center = true)), x,
                1e-13);

    z = kt_stft(floats(1, 2, 3, 4, 5), 2, 3, NULL);
    expect_values(kt_istft(z.real, z.imag, 2, 3, KT_ISTFT(.length = 6)), VALUES(1, 2, 0, 4, 5, 0));
}

static kt_tensor *spectrum(kt_list in, void *length) {
    return both(kt_fft(in.items[0], in.items[1], KT_FFT(.length = *(int64_t *)length)));
}

static kt_tensor *filtered(kt_list in, void *unused) {
    (void)unused;
    kt_complex z = kt_stft(in.items[0], 4, 2, KT_STFT(.window = in.items[1], .center = true));
    return kt_istft(kt_sin(z.real), z.imag, 4, 2, KT_ISTFT(.window = in.items[1]));
}

Test(fourier, gradients) {
    kt_list parts = KT_LIST(noise(KT_SHAPE(2, 3), 1), noise(KT_SHAPE(2, 3), 2));
    expect_first_gradients(spectrum, &(int64_t){36}, parts);
    expect_first_gradients(spectrum, &(int64_t){101}, parts);
    expect_first_gradients(filtered, NULL,
                           KT_LIST(noise(KT_SHAPE(7), 3), kt_exp(noise(KT_SHAPE(3), 4))));
}

/* A product with the whole matrix would take 8 n flops and 16 n bytes for each point. */
static void expect_cheap(int64_t n, double flops_a_point_and_bit, double bytes_a_point) {
    kt_graph *own = kt_graph_new();
    kt_tensor *x = kt_placeholder(own, "x", KT_F32, KT_SHAPE(n));
    kt_complex z = kt_rfft(x, NULL);
    kt_function(own, "f", KT_LIST(x), KT_LIST(z.real, z.imag), NULL);
    kt_module *module = kt_jit(own, NULL);
    cr_assert_not_null(module, "%s", kt_graph_error(own));
    cr_expect_lt(test_flops(module) / ((double)n * log2((double)n)), flops_a_point_and_bit);
    cr_expect_lt((double)kt_module_memory(module) / (double)n, bytes_a_point);
    kt_module_free(module);
    kt_graph_free(own);
}

Test(fourier, work_is_n_log_n_and_memory_is_linear) {
    expect_cheap(48000, 50, 50);
    expect_cheap(1 << 20, 50, 50);
    expect_cheap(100003, 150, 150);
}

Test(fourier, refusals) {
    kt_tensor *x = noise(KT_SHAPE(8), 1);
#define REFUSES(call, message) ((void)(call), expect_error(g, message))
    REFUSES(kt_fft(ints(1, 2), NULL, NULL), "fft: ");
    REFUSES(kt_fft(x, noise(KT_SHAPE(7), 1), NULL), "the imaginary and the real part");
    REFUSES(kt_ifft(number(1), NULL, NULL), "there is no axis -1 at rank 0");
    REFUSES(kt_rfft(x, KT_FFT(.length = -2)), "the length must be at least 1, not -2");
    REFUSES(kt_rfft(x, KT_FFT(.length = INT64_C(1) << 40)), "is above the limit");
    REFUSES(kt_irfft(floats(1), NULL, NULL), "the length must be at least 1, not 0");
    REFUSES(kt_stft(x, 9, 1, NULL), "the signal's length must be at least 9, not 8");
    REFUSES(kt_stft(x, 4, 0, NULL), "the frame's step must be a plain, positive number");
    REFUSES(kt_stft(x, 4, 1, KT_STFT(.window = x)), "for this window, must be at least 8, not 4");
    REFUSES(kt_istft(x, x, 4, 1, NULL), "needs an axis of frames and one of frequencies");
}
