/* Windows and Fourier transforms. A last axis holds a number's real part, and then its imaginary
 * part if it has one. */
#include "onnx/ops/rules.h"

kt_tensor *import_window(node *n) {
    /* The window is a - b cos(angle) + c cos(2 angle). */
    double a = 0.5, b = 0.5, c = 0;
    if (node_is(n, "BlackmanWindow")) {
        a = 0.42;
        c = 0.08;
    } else if (node_is(n, "HammingWindow")) {
        a = n->opset < 29 ? 25.0 / 46 : node_float(n, "alpha", 0.54);
        b = n->opset < 29 ? 21.0 / 46 : node_float(n, "beta", 0.46);
    }
    kt_dim size = node_size(n, 0),
           period = kt_dim_subtract(n->g, size, !node_int(n, "periodic", 1));
    kt_tensor *at = kt_prim_iota(n->g, KT_F64, KT_SHAPE(size), 0);
    kt_tensor *angles = kt_prim_div(times(at, 2 * PI), size_like(at, period));
    kt_tensor *waves = kt_add(times(kt_cos(angles), -b), times(kt_cos(times(angles, 2)), c));
    return kt_prim_cast(plus(waves, a), node_dtype(n, "output_datatype", KT_F32));
}

static kt_complex parts_of(const node *n, kt_tensor *x) {
    size_t axis = rank_of(x) - 1;
    kt_dim parts = size_of(x, axis);
    REQUIRE(n, parts == 1 || parts == 2, "the last size must be a plain 1 or 2");
    return (kt_complex){onnx_at(x, axis, 0), parts == 2 ? onnx_at(x, axis, 1) : NULL};
}

static kt_tensor *stacked(kt_complex z) {
    return kt_stack(KT_LIST(z.real, z.imag), KT_AXIS(-1));
}

kt_tensor *import_dft(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 2, KT_MAX_RANK);
    int64_t given = node_has(n, 2) ? node_size(n, 2) : node_int(n, "axis", n->opset < 20 ? 1 : -2);
    size_t axis = node_axis(n, given, rank_of(x));
    REQUIRE(n, axis < rank_of(x) - 1, "the last axis holds the real and imaginary parts");
    kt_dim length = node_has(n, 1) ? node_size(n, 1) : 0;
    REQUIRE(n, length || !node_has(n, 1), "dft_length must be at least 1, not 0");
    const kt_fft_options *options = KT_FFT(.axis = KT_SOME(axis), .length = length);
    bool is_inverse = node_int(n, "inverse", 0), is_one_sided = node_int(n, "onesided", 0);

    kt_complex z = parts_of(n, x);
    if (!is_one_sided) return stacked((is_inverse ? kt_ifft : kt_fft)(z.real, z.imag, options));
    if (is_inverse) return kt_stack(KT_LIST(kt_irfft(z.real, z.imag, options)), KT_AXIS(-1));
    if (!z.imag) return stacked(kt_rfft(z.real, options));
    kt_tensor *y = stacked(kt_fft(z.real, z.imag, options));
    return onnx_slice(y, axis, 0, kt_dim_add(n->g, kt_dim_divide(n->g, size_of(y, axis), 2), 1));
}

/* PyTorch writes a real signal without the last axis, and ONNX Runtime takes that. */
kt_tensor *import_stft(node *n) {
    kt_tensor *signal = node_input_of_rank(n, 0, 2, 3);
    kt_tensor *window = node_has(n, 2) ? node_input_of_rank(n, 2, 1, 1) : NULL;
    kt_complex z = rank_of(signal) == 2 ? (kt_complex){signal, NULL} : parts_of(n, signal);
    kt_dim length = node_has(n, 3) ? node_size(n, 3)
                    : window       ? size_of(window, 0)
                                   : size_of(signal, 1);
    if (window)
        kt_require_equal_sizes(n->g, size_of(window, 0), length,
                               "the lengths of the window and of a frame");
    return stacked(kt_stft(
        z.real, length, node_size(n, 1),
        KT_STFT(.window = window, .two_sided = !node_int(n, "onesided", 1), .imag = z.imag)));
}
