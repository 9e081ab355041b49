/* Fourier transforms, with NumPy's signs and scales.
 *
 * There is no complex dtype, so complex numbers come as two float tensors of one type. A transform
 * of any length n takes n log n time and linear memory. The length may be an open size, at many
 * times the cost. Halves are transformed in f32, and rounded once. */
#ifndef KERATIN_FOURIER_H
#define KERATIN_FOURIER_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

typedef struct kt_complex {
    kt_tensor *real;
    kt_tensor *imag;
} kt_complex;

typedef struct kt_fft_options {
    size_t size;
    kt_optional axis; /* default: the last */
    kt_dim length;    /* of the signal; the input is cut, or filled up with zeros, to suit */
} kt_fft_options;
#define KT_FFT(...) KT_OPTIONS(kt_fft_options, __VA_ARGS__)

/* The discrete Fourier transform along one axis. `imag` may be NULL for zeros. Gradient: yes. */
KT_API kt_complex kt_fft(kt_tensor *real, kt_tensor *imag, const kt_fft_options *options);

/* The inverse of kt_fft. Gradient: yes. */
KT_API kt_complex kt_ifft(kt_tensor *real, kt_tensor *imag, const kt_fft_options *options);

/* The first length / 2 + 1 frequencies of a real signal. The others mirror these. Gradient: yes. */
KT_API kt_complex kt_rfft(kt_tensor *x, const kt_fft_options *options);

/* The inverse of kt_rfft. From m frequencies, the length is 2 * (m - 1) by default. The imaginary
 * parts that a real signal cannot have are ignored. Gradient: yes. */
KT_API kt_tensor *kt_irfft(kt_tensor *real, kt_tensor *imag, const kt_fft_options *options);

typedef struct kt_stft_options {
    size_t size;
    kt_tensor *window; /* a vector; a short one goes in the middle of the frame. Default: ones */
    int64_t center;    /* non-zero: first mirror frame_length / 2 samples at each end */
    int64_t two_sided; /* non-zero: keep all frame_length frequencies */
    kt_tensor *imag;   /* of a complex signal */
} kt_stft_options;
#define KT_STFT(...) KT_OPTIONS(kt_stft_options, __VA_ARGS__)

/* The short-time transform of the last axis, which becomes [frames, frame_length / 2 + 1]. A frame
 * begins every `frame_step` samples, as long as a whole one fits. Gradient: yes. */
KT_API kt_complex kt_stft(kt_tensor *x, kt_dim frame_length, int64_t frame_step,
                          const kt_stft_options *options);

typedef struct kt_istft_options {
    size_t size;
    kt_tensor *window; /* as it was for kt_stft */
    int64_t center;    /* as it was for kt_stft */
    kt_dim length;     /* cut the signal, or fill it up with zeros, to so many samples */
} kt_istft_options;
#define KT_ISTFT(...) KT_OPTIONS(kt_istft_options, __VA_ARGS__)

/* The real signal whose kt_stft is nearest to this one, by least squares. A sample that no window
 * covers is 0. Gradient: yes. */
KT_API kt_tensor *kt_istft(kt_tensor *real, kt_tensor *imag, kt_dim frame_length,
                           int64_t frame_step, const kt_istft_options *options);

KT_END_DECLS
#endif
