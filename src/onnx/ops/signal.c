/* Windows and Fourier transforms. A transform is a product with a matrix, in quadratic time, and a
 * complex number is a last axis of size 2. */
#include "onnx/ops/rules.h"

kt_tensor *import_window(node *n) {
    static const double hann[] = {0.5, -0.5, 0}, hamming[] = {25.0 / 46, -21.0 / 46, 0},
                        blackman[] = {0.42, -0.5, 0.08};
    const double *shares = node_is(n, "HannWindow")      ? hann
                           : node_is(n, "HammingWindow") ? hamming
                                                         : blackman;
    kt_dim size = node_size(n, 0),
           period = kt_dim_subtract(n->g, size, !node_int(n, "periodic", 1));
    kt_tensor *at = kt_prim_iota(n->g, KT_F64, KT_SHAPE(size), 0);
    kt_tensor *angles = kt_prim_div(times(at, 2 * PI), size_like(at, period));
    kt_tensor *waves =
        kt_add(times(kt_cos(angles), shares[1]), times(kt_cos(times(angles, 2)), shares[2]));
    return kt_prim_cast(plus(waves, shares[0]), node_dtype(n, "output_datatype", KT_F32));
}

/* [inputs, 2, outputs, 2]: how the parts of each input rotate into those of each output. */
static kt_tensor *rotations(kt_graph *g, kt_dim inputs, kt_dim outputs, kt_dim length,
                            double sign) {
    kt_tensor *steps = kt_multiply(onnx_positions(g, KT_I64, inputs, 0, 2),
                                   onnx_positions(g, KT_I64, outputs, 1, 2));
    steps = kt_prim_cast(kt_mod(steps, size_like(steps, length)), KT_F64);
    kt_tensor *angles = kt_prim_div(times(steps, sign * 2 * PI), size_like(steps, length));
    kt_tensor *cosine = kt_cos(angles), *sine = kt_sin(angles);
    kt_tensor *from_real = kt_stack(KT_LIST(cosine, sine), KT_AXIS(-1));
    kt_tensor *from_imaginary = kt_stack(KT_LIST(kt_negative(sine), cosine), KT_AXIS(-1));
    return kt_stack(KT_LIST(from_real, from_imaginary), KT_AXIS(1));
}

static kt_dim half_of(kt_graph *g, kt_dim length) {
    return kt_dim_add(g, kt_dim_divide(g, length, 2), 1);
}

/* In the inverse of half a spectrum, each frequency also stands for its mirror image. */
static kt_tensor *count_mirrors(kt_tensor *matrix, kt_dim length) {
    kt_tensor *at = onnx_positions(kt_tensor_graph(matrix), KT_F64, size_of(matrix, 0), 0, 4);
    kt_tensor *is_own_mirror = kt_logical_not(kt_mod(times(at, 2), size_like(at, length)));
    return onnx_slice(kt_where(is_own_mirror, matrix, times(matrix, 2)), 3, 0, 1);
}

/* Along the axis before that of the parts. Inputs beyond the length are cut off. */
static kt_tensor *transform(const node *n, kt_tensor *x, kt_dim length, bool is_inverse,
                            bool is_halved) {
    kt_graph *g = n->g;
    onnx_check(n->im);
    size_t axis = rank_of(x) - 2;
    kt_dim parts = size_of(x, axis + 1), kept = is_halved ? half_of(g, length) : length;
    REQUIRE(n, parts == 1 || parts == 2, "the last size must be 1 or 2");
    kt_dim inputs = kt_dim_minimum(g, size_of(x, axis), is_inverse ? kept : length);
    kt_tensor *matrix =
        rotations(g, inputs, is_inverse ? length : kept, length, is_inverse ? 1 : -1);
    if (is_inverse) matrix = kt_prim_div(count_mirrors(matrix, length), size_like(matrix, length));
    kt_tensor *wide = onnx_widen(onnx_slice(x, axis, 0, inputs));
    matrix = cast_like(onnx_slice(matrix, 1, 0, parts), wide);
    return cast_like(kt_einsum("...ip,ipkq->...kq", wide, matrix), x);
}

kt_tensor *import_dft(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 2, KT_MAX_RANK);
    size_t place = rank_of(x) - 2;
    int64_t given = node_has(n, 2) ? node_size(n, 2) : node_int(n, "axis", n->opset < 20 ? 1 : -2);
    size_t axis = node_axis(n, given, rank_of(x));
    REQUIRE(n, axis <= place, "the last axis holds the real and imaginary parts");
    bool is_inverse = node_int(n, "inverse", 0), is_halved = node_int(n, "onesided", 0);
    REQUIRE(n, !is_inverse || is_halved, "only the inverse of a one-sided spectrum is supported");
    kt_dim length = size_of(x, axis);
    if (is_inverse) length = kt_dim_multiply(n->g, kt_dim_subtract(n->g, length, 1), 2);
    if (node_has(n, 1)) length = node_size(n, 1);
    kt_tensor *y = transform(n, onnx_move_axis(x, axis, place), length, is_inverse, is_halved);
    return onnx_move_axis(y, place, axis);
}

kt_tensor *import_stft(node *n) {
    kt_tensor *signal = node_input_of_rank(n, 0, 3, 3), *window = node_optional(n, 2);
    kt_dim step = node_size(n, 1);
    kt_dim length = node_has(n, 3) ? node_size(n, 3) : size_of(window ? window : signal, !window);
    kt_tensor *frames = kt_prim_windows(signal, 1, KT_INTS(length), KT_INTS(step), KT_EMPTY);
    if (window) frames = kt_multiply(frames, onnx_along(window, 0, 2));
    return transform(n, frames, length, false, node_int(n, "onesided", 1));
}
