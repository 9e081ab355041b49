/* The fast Fourier transform behind keratin/fourier.h.
 *
 * Its signals are [signals, parts, n], where the parts are the real and then the imaginary one. A
 * signal with one part is real. */
#ifndef FRONTEND_OPS_FFT_H
#define FRONTEND_OPS_FFT_H

#include "frontend/formula.h"

enum { SIGNAL_AXIS, PART_AXIS, SAMPLE_AXIS };

/* Up to here, the square of a position fits an i64. */
#define LONGEST_FFT INT32_MAX

typedef struct {
    kt_dim length;  /* the input has at most so many samples, and those that it lacks are zeros */
    int sign;       /* of the exponent: -1 forward, and 1 backward */
    kt_dim outputs; /* the result has just the first so many, */
    int parts;      /* and just so many parts of them */
} fft_request;

/* result[k] = the sum over j of z[j] * exp(sign * 2 pi i * j * k / length), for f32 or f64. */
kt_tensor *fft(kt_tensor *z, fft_request request);

/* Cuts an axis at its end, or fills it up with zeros. */
kt_tensor *with_size(kt_tensor *x, int axis, kt_dim size);

#endif
