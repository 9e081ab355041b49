/* The public Fourier transforms: their axes, lengths and frames. fft.c has the algorithm. */
#include "keratin/fourier.h"

#include <inttypes.h>

#include "frontend/lists.h"
#include "frontend/ops/fft.h"

/* A sample where the squares of the windows add up to less than this counts as not covered. */
#define LEAST_WINDOW_POWER 1e-10

/* Operands */

static kt_complex failure(kt_tensor *poison) {
    return (kt_complex){poison, poison};
}

/* In the working dtype. `imag` may be NULL, and stays so. */
static kt_complex read_complex(kt_tensor *real, kt_tensor *imag) {
    kt_graph *g = real->graph;
    imag = api_optional(g, imag);
    if (imag) require_like(g, imag, real, "the imaginary and the real part");
    return (kt_complex){formula_float(real), formula_float_like(imag, real)};
}

static kt_complex rounded(kt_complex z, kt_dtype dtype) {
    z = (kt_complex){ir_cast(z.real, dtype), ir_cast(z.imag, dtype)};
    return (kt_complex){ir_unless_failed(z.real), z.imag};
}

static bool require_length(kt_graph *g, kt_dim length, const char *what) {
    if (!ir_check_sizes(g, KT_INTS(length))) return false;
    if (length > LONGEST_FFT)
        ir_fail(g, "%s, %" PRId64 ", is above the limit of %d", what, length, LONGEST_FFT);
    return ir_require_at_least(g, length, 1, what) && !ir_failed(g);
}

static int last_axis(const kt_tensor *x) {
    return MAX(x->type.rank - 1, 0);
}

/* Transforms along an axis */

/* Its own inverse. */
static kt_tensor *swap_with_last(kt_tensor *x, int axis) {
    int64_t order[KT_MAX_RANK];
    for (int i = 0; i < x->type.rank; i++)
        order[i] = i == axis ? last_axis(x) : i == last_axis(x) ? axis : i;
    return ir_transpose(x, (kt_ints){x->type.rank, order});
}

static kt_tensor *as_signals(kt_tensor *part, int axis, kt_dim length) {
    dim_pool *dims = &part->graph->dims;
    kt_dim samples = dim_min(dims, part->type.dims[axis], length);
    part = swap_with_last(ir_slice_axis(part, axis, 0, samples), axis);
    return ir_reshape(part,
                      KT_SHAPE(dim_product(dims, part->type.dims, last_axis(part)), 1, samples));
}

/* The result's `imag` is NULL if the request is for one part. */
static kt_complex transform(kt_complex z, int axis, fft_request request) {
    kt_tensor *signals = as_signals(z.real, axis, request.length);
    if (z.imag)
        signals =
            ir_concatenate(KT_LIST(signals, as_signals(z.imag, axis, request.length)), PART_AXIS);
    signals = fft(signals, request);
    if (request.sign > 0)
        signals = divide(signals, ir_size(signals->graph, signals->type.dtype, request.length));

    ir_type type = z.real->type;
    type.dims[axis] = type.dims[last_axis(z.real)];
    type.dims[last_axis(z.real)] = request.outputs;
    kt_tensor *parts[2] = {NULL, NULL};
    for (int i = 0; i < request.parts; i++) {
        kt_tensor *part = ir_slice_axis(signals, PART_AXIS, i, 1);
        parts[i] = swap_with_last(ir_reshape(part, (kt_ints){type.rank, type.dims}), axis);
    }
    return (kt_complex){parts[0], parts[1]};
}

/* In a real signal's spectrum, frequency length - k is the conjugate of k. So half of them are
 * enough, and one that is its own mirror image has no imaginary part. */
static kt_dim half_spectrum(kt_graph *g, kt_dim length) {
    return dim_add(&g->dims, dim_div(&g->dims, length, 2), 1);
}

static kt_tensor *is_own_mirror(const kt_tensor *spectrum, int axis, kt_dim length) {
    kt_graph *g = spectrum->graph;
    kt_dtype dtype = position_dtype(g, length);
    kt_tensor *at = ir_iota(g, (ir_type){dtype, 1, {spectrum->type.dims[axis]}}, 0);
    kt_tensor *is_middle = equals(times(at, 2), ir_size(g, dtype, length));
    return formula_append_axes(ir_binary(OP_bit_or, equals(at, ir_number_like(at, 0)), is_middle),
                               MAX(last_axis(spectrum) - axis, 0));
}

/* A rounding error in place of one of those zeros would turn a phase of pi into -pi. */
static kt_complex spectrum_of(kt_complex z, int axis, kt_dim length, bool is_two_sided) {
    kt_dim outputs = is_two_sided ? length : half_spectrum(z.real->graph, length);
    kt_complex spectrum = transform(z, axis, (fft_request){length, -1, outputs, 2});
    if (!z.imag)
        spectrum.imag = except_where(is_own_mirror(spectrum.imag, axis, length), spectrum.imag);
    return spectrum;
}

/* Each other frequency counts twice, for its mirror image too. */
static kt_tensor *real_signal_of(kt_complex z, int axis, kt_dim length) {
    kt_graph *g = z.real->graph;
    kt_dim count = dim_min(&g->dims, z.real->type.dims[axis], half_spectrum(g, length));
    kt_tensor *real = ir_slice_axis(z.real, axis, 0, count);
    kt_tensor *is_single = is_own_mirror(real, axis, length);
    z.real = ir_select(is_single, real, times(real, 2));
    if (z.imag) z.imag = except_where(is_single, times(ir_slice_axis(z.imag, axis, 0, count), 2));
    return transform(z, axis, (fft_request){length, 1, length, 1}).real;
}

typedef struct {
    kt_complex z;
    int axis;
    kt_dim length;
} fft_arguments;

static bool read_arguments(fft_arguments *read, kt_tensor *real, kt_tensor *imag,
                           const kt_fft_options *options, bool is_half_spectrum) {
    kt_graph *g = real->graph;
    API_OPTIONS(kt_fft_options, given, options);
    read->z = read_complex(real, imag);
    read->axis = api_optional_axis(g, given.axis, -1, real->type.rank);
    kt_dim size = real->type.dims[read->axis];
    read->length = given.length       ? given.length
                   : is_half_spectrum ? dim_mul_add(&g->dims, size, 2, -2)
                                      : size;
    return require_length(g, read->length, "the length");
}

kt_complex kt_fft(kt_tensor *real, kt_tensor *imag, const kt_fft_options *options) {
    API_BEGIN(NULL, KT_LIST(real));
    if (call.poison) return failure(call.poison);
    API_READ(real);
    fft_arguments a;
    if (!read_arguments(&a, real, imag, options, false)) return failure(&g->poison);
    return rounded(spectrum_of(a.z, a.axis, a.length, true), real->type.dtype);
}

kt_complex kt_ifft(kt_tensor *real, kt_tensor *imag, const kt_fft_options *options) {
    API_BEGIN(NULL, KT_LIST(real));
    if (call.poison) return failure(call.poison);
    API_READ(real);
    fft_arguments a;
    if (!read_arguments(&a, real, imag, options, false)) return failure(&g->poison);
    return rounded(transform(a.z, a.axis, (fft_request){a.length, 1, a.length, 2}),
                   real->type.dtype);
}

kt_complex kt_rfft(kt_tensor *x, const kt_fft_options *options) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return failure(call.poison);
    API_READ(x);
    fft_arguments a;
    if (!read_arguments(&a, x, NULL, options, false)) return failure(&g->poison);
    return rounded(spectrum_of(a.z, a.axis, a.length, false), x->type.dtype);
}

kt_tensor *kt_irfft(kt_tensor *real, kt_tensor *imag, const kt_fft_options *options) {
    API_OP(real);
    fft_arguments a;
    if (!read_arguments(&a, real, imag, options, true)) return &g->poison;
    return ir_cast(real_signal_of(a.z, a.axis, a.length), real->type.dtype);
}

/* Short-time transforms */

typedef struct {
    kt_dim length, margin; /* the second is what centring adds at each end of the signal */
    int64_t step;
    kt_tensor *window; /* of the frame's length, or NULL */
} framing;

static framing read_framing(const kt_tensor *x, kt_dim length, int64_t step, kt_tensor *window,
                            bool is_centred) {
    kt_graph *g = x->graph;
    if (!ir_check_sizes(g, KT_INTS(step)) || !require_length(g, length, "the frame's length"))
        return (framing){0};
    if (step < 1) ir_fail(g, "the frame's step must be a plain, positive number");
    framing f = {length, is_centred ? dim_div(&g->dims, length, 2) : 0, step,
                 formula_float_like(api_optional(g, window), x)};
    if (!f.window || !formula_require_rank(f.window, 1, "the window")) return f;
    ir_require_at_least(g, length, f.window->type.dims[0], "the frame's length, for this window,");
    kt_dim spare = dim_sub(&g->dims, length, f.window->type.dims[0]);
    kt_dim before = dim_div(&g->dims, spare, 2);
    f.window = ir_pad(f.window, ir_number_like(f.window, 0), KT_INTS(before),
                      KT_INTS(dim_sub(&g->dims, spare, before)), KT_EMPTY);
    return f;
}

static kt_tensor *frames_of(kt_tensor *x, const framing *f) {
    int axis = last_axis(x);
    kt_dim margins[KT_MAX_RANK] = {0};
    margins[axis] = f->margin;
    kt_ints padding = {x->type.rank, margins};
    x = kt_pad(x, padding, padding, KT_PAD(.mode = KT_PAD_REFLECT));
    ir_require_at_least(x->graph, x->type.dims[axis], f->length, "the signal's length");
    x = ir_windows(x, axis, KT_INTS(f->length), KT_INTS(f->step), KT_INTS(1));
    return f->window ? multiply(x, f->window) : x;
}

kt_complex kt_stft(kt_tensor *x, kt_dim frame_length, int64_t frame_step,
                   const kt_stft_options *options) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return failure(call.poison);
    API_READ(x);
    API_OPTIONS(kt_stft_options, given, options);
    if (!x->type.rank) ir_fail(g, "a scalar has no frames");
    kt_complex signal = read_complex(x, given.imag);
    framing f = read_framing(x, frame_length, frame_step, given.window, given.center);
    kt_complex frames = {frames_of(signal.real, &f),
                         signal.imag ? frames_of(signal.imag, &f) : NULL};
    if (ir_failed(g)) return failure(&g->poison);
    return rounded(spectrum_of(frames, last_axis(frames.real), f.length, given.two_sided),
                   x->type.dtype);
}

/* The adjoint of taking frames. */
static kt_tensor *overlap_and_add(kt_tensor *frames, const framing *f) {
    dim_pool *dims = &frames->graph->dims;
    ir_type signal = frames->type;
    int axis = MAX(signal.rank - 2, 0);
    signal.dims[axis] = dim_mul_add(dims, dim_sub(dims, signal.dims[axis], 1), f->step, f->length);
    return ir_fold(frames, (kt_ints){axis + 1, signal.dims}, axis, KT_INTS(f->length),
                   KT_INTS(f->step), KT_INTS(1));
}

kt_tensor *kt_istft(kt_tensor *real, kt_tensor *imag, kt_dim frame_length, int64_t frame_step,
                    const kt_istft_options *options) {
    API_OP(real);
    API_OPTIONS(kt_istft_options, given, options);
    int axis = real->type.rank - 2;
    if (axis < 0) return ir_fail(g, "needs an axis of frames and one of frequencies");
    kt_dim count = real->type.dims[axis];
    ir_require_at_least(g, count, 1, "the number of frames");
    kt_complex spectra = read_complex(real, imag);
    framing f = read_framing(real, frame_length, frame_step, given.window, given.center);
    if (given.length) require_length(g, given.length, "the length");
    if (ir_failed(g)) return &g->poison;

    kt_tensor *window = f.window ? f.window : ir_number_like(spectra.real, 1);
    kt_tensor *frames = multiply(real_signal_of(spectra, axis + 1, f.length), window);
    kt_tensor *power = overlap_and_add(ir_broadcast(square(window), KT_SHAPE(count, f.length)), &f);
    kt_tensor *is_covered = ir_binary(OP_less, ir_number_like(power, LEAST_WINDOW_POWER), power);
    kt_tensor *signal = divide(overlap_and_add(frames, &f), where_else(is_covered, power, 1));

    kt_dim rest = dim_sub(&g->dims, signal->type.dims[axis], f.margin);
    kt_dim length = given.length ? given.length : dim_sub(&g->dims, rest, f.margin);
    signal = with_size(ir_slice_axis(signal, axis, f.margin, rest), axis, length);
    return ir_cast(signal, real->type.dtype);
}
