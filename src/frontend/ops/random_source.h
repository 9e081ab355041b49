/* Where random ops get their bits: Philox of each element's index, a stream and a key. */
#ifndef FRONTEND_OPS_RANDOM_SOURCE_H
#define FRONTEND_OPS_RANDOM_SOURCE_H

#include "keratin/random.h"

/* Two u64 scalars that decide every element of a draw. */
typedef struct random_source {
    kt_tensor *key, *stream;
} random_source;

/* For a stateless op. With a NULL `key`, for one that draws afresh in each call and iteration. */
random_source random_source_of(kt_graph *g, kt_tensor *key, kt_optional seed);

/* For the first value of a variable. */
random_source random_initial_source(kt_graph *g, kt_optional seed);

/* An independent source for each value of an integer scalar, such as a loop's iteration. */
random_source random_fork(random_source from, kt_tensor *number);

/* The same for each part of a draw that needs several. */
random_source random_part(random_source from, int number);

/* Uniform u64 values. */
kt_tensor *random_bits(random_source from, kt_ints shape);

/* Turns bits into floats that are uniform in [0, 1), in the working dtype. */
kt_tensor *random_unit_interval(kt_tensor *bits, kt_dtype dtype);

/* Turns bits into bools that are true with probability p, to the nearest 2^-32. */
kt_tensor *random_trial(kt_tensor *bits, double p);

/* Normal with mean 0 and variance 1, in the working dtype. */
kt_tensor *random_standard_normal(random_source from, kt_ints shape, kt_dtype dtype);

/* Uniform f64 values in [0, 1). */
kt_tensor *random_shares(random_source from, kt_ints shape);

/* A parameter of a distribution, as an f64 for each element of the draw. */
kt_tensor *random_parameter(kt_tensor *x, kt_ints shape);

/* A whole number from -2^63 to 2^64, modulo 2^64. */
static inline uint64_t wrapped(double whole) {
    return whole < 0 ? (uint64_t)(int64_t)whole : whole < 0x1p64 ? (uint64_t)whole : 0;
}

#endif
