/* Random numbers.
 *
 * An element is a pure function of a key, a count of calls and its own index, so it depends on
 * neither threads nor fusion, and a gradient sees the same draw as its value. An op draws afresh in
 * each call that succeeds, and in each iteration of a loop. The counts are variables of the store.
 *
 * Without a seed, an op follows the graph's seed. With one it has a sequence of its own, and two
 * ops with the same seed start alike. A stateless op has no count: its `key`, an integer tensor of
 * one or two elements, decides all, and it takes no seed.
 *
 * A parameter that is a tensor may have any dtype, and broadcasts to the shape of the draw. Where
 * it is out of range, a float result is NaN and any other fails the call. */
#ifndef KERATIN_RANDOM_H
#define KERATIN_RANDOM_H

#include "keratin/variables.h"

KT_BEGIN_DECLS

/* Restarts the ops that have no seed of their own, compiled ones too. A store starts at seed 0. */
KT_API kt_status kt_set_random_seed(kt_graph *graph, uint64_t seed);

typedef struct kt_uniform_options {
    size_t size;
    double minval;
    kt_optional maxval; /* default: 1 */
    kt_optional seed;
    kt_dtype dtype;
    int32_t reserved;
} kt_uniform_options;
#define KT_UNIFORM(...) KT_OPTIONS(kt_uniform_options, __VA_ARGS__)

/* Floats or integers, uniform in [minval, maxval). Gradient: none. */
KT_API kt_tensor *kt_random_uniform(kt_graph *graph, kt_ints shape,
                                    const kt_uniform_options *options);

typedef struct kt_normal_options {
    size_t size;
    double mean;
    kt_optional stddev; /* default: 1 */
    kt_optional seed;
    kt_dtype dtype;
    int32_t reserved;
} kt_normal_options;
#define KT_NORMAL(...) KT_OPTIONS(kt_normal_options, __VA_ARGS__)

/* Normally distributed floats. Gradient: none. */
KT_API kt_tensor *kt_random_normal(kt_graph *graph, kt_ints shape,
                                   const kt_normal_options *options);

/* The part of a normal distribution within two `stddev` of its mean. Gradient: none. */
KT_API kt_tensor *kt_truncated_normal(kt_graph *graph, kt_ints shape,
                                      const kt_normal_options *options);

typedef struct kt_binomial_options {
    size_t size;
    double p;
    kt_optional seed;
    kt_dtype dtype;
    int32_t reserved;
    kt_tensor *counts;        /* of the trials, up to 2^53; default: 1 */
    kt_tensor *probabilities; /* in place of p */
} kt_binomial_options;
#define KT_BINOMIAL(...) KT_OPTIONS(kt_binomial_options, __VA_ARGS__)

/* How many trials succeed, each with probability p. Gradient: none. */
KT_API kt_tensor *kt_random_binomial(kt_graph *graph, kt_ints shape,
                                     const kt_binomial_options *options);

typedef struct kt_draw_options {
    size_t size;
    kt_optional seed;
    kt_dtype dtype;
    int32_t reserved;
} kt_draw_options;
#define KT_DRAW(...) KT_OPTIONS(kt_draw_options, __VA_ARGS__)

/* Poisson-distributed counts, with a mean `rate` from 0 to 2^53. Gradient: none. */
KT_API kt_tensor *kt_random_poisson(kt_ints shape, kt_tensor *rate, const kt_draw_options *options);

/* Gamma-distributed floats, with a scale of 1 and alpha >= 0. A gradient keeps each draw at its
 * quantile, and cannot be differentiated again. Gradient: by alpha. */
KT_API kt_tensor *kt_random_gamma(kt_ints shape, kt_tensor *alpha, const kt_draw_options *options);

/* Beta-distributed floats: x / (x + y), for gamma draws x by alpha and y by beta.
 * Gradient: by alpha and beta. */
KT_API kt_tensor *kt_random_beta(kt_ints shape, kt_tensor *alpha, kt_tensor *beta,
                                 const kt_draw_options *options);

/* Draws classes by the softmax of the last axis, and replaces that axis by the samples. The dtype
 * is i32 by default. Infinite logits that tie for the maximum are equally likely, and a NaN fails
 * the call. Gradient: none. */
KT_API kt_tensor *kt_random_categorical(kt_tensor *logits, kt_dim num_samples,
                                        const kt_draw_options *options);

typedef struct kt_shuffle_options {
    size_t size;
    int64_t axis;
    int64_t independent; /* non-zero: each line along the axis gets an order of its own */
    kt_optional seed;
} kt_shuffle_options;
#define KT_SHUFFLE(...) KT_OPTIONS(kt_shuffle_options, __VA_ARGS__)

/* Puts the slices along an axis, by default the first, in a random order. Gradient: yes. */
KT_API kt_tensor *kt_random_shuffle(kt_tensor *x, const kt_shuffle_options *options);

typedef struct kt_dropout_options {
    size_t size;
    kt_ints noise_shape; /* of the mask, which broadcasts to x; -1 is the size that x has */
    kt_optional seed;
} kt_dropout_options;
#define KT_DROPOUT(...) KT_OPTIONS(kt_dropout_options, __VA_ARGS__)

/* Zeroes each element with probability `level`, and divides the others by 1 - level. It does so in
 * either learning phase: see kt_in_train_phase. Gradient: yes. */
KT_API kt_tensor *kt_dropout(kt_tensor *x, double level, const kt_dropout_options *options);

/* As kt_random_uniform, from a key. Gradient: none. */
KT_API kt_tensor *kt_stateless_random_uniform(kt_tensor *key, kt_ints shape,
                                              const kt_uniform_options *options);

/* As kt_random_normal, from a key. Gradient: none. */
KT_API kt_tensor *kt_stateless_random_normal(kt_tensor *key, kt_ints shape,
                                             const kt_normal_options *options);

/* As kt_truncated_normal, from a key. Gradient: none. */
KT_API kt_tensor *kt_stateless_truncated_normal(kt_tensor *key, kt_ints shape,
                                                const kt_normal_options *options);

/* As kt_random_binomial, from a key. Gradient: none. */
KT_API kt_tensor *kt_stateless_random_binomial(kt_tensor *key, kt_ints shape,
                                               const kt_binomial_options *options);

/* As kt_random_poisson, from a key. Gradient: none. */
KT_API kt_tensor *kt_stateless_random_poisson(kt_tensor *key, kt_ints shape, kt_tensor *rate,
                                              const kt_draw_options *options);

/* As kt_random_gamma, from a key. Gradient: by alpha. */
KT_API kt_tensor *kt_stateless_random_gamma(kt_tensor *key, kt_ints shape, kt_tensor *alpha,
                                            const kt_draw_options *options);

/* As kt_random_beta, from a key. Gradient: by alpha and beta. */
KT_API kt_tensor *kt_stateless_random_beta(kt_tensor *key, kt_ints shape, kt_tensor *alpha,
                                           kt_tensor *beta, const kt_draw_options *options);

/* As kt_random_categorical, from a key. Gradient: none. */
KT_API kt_tensor *kt_stateless_random_categorical(kt_tensor *key, kt_tensor *logits,
                                                  kt_dim num_samples,
                                                  const kt_draw_options *options);

/* As kt_random_shuffle, from a key. Gradient: by x. */
KT_API kt_tensor *kt_stateless_random_shuffle(kt_tensor *key, kt_tensor *x,
                                              const kt_shuffle_options *options);

/* Uniform u64 values from a key, each of which can serve as a new key. Gradient: none. */
KT_API kt_tensor *kt_stateless_random_bits(kt_tensor *key, kt_ints shape);

/* As kt_dropout, from a key. Gradient: by x. */
KT_API kt_tensor *kt_stateless_dropout(kt_tensor *key, kt_tensor *x, double level,
                                       const kt_dropout_options *options);

typedef struct kt_random_variable_options {
    size_t size;
    kt_optional seed;
    kt_dtype dtype;
    int32_t reserved;
    const kt_variable_options *variable;
} kt_random_variable_options;
#define KT_RANDOM_VARIABLE(...) KT_OPTIONS(kt_random_variable_options, __VA_ARGS__)

/* A variable that is drawn once, uniform in [low, high). Gradient: none. */
KT_API kt_tensor *kt_random_uniform_variable(kt_graph *graph, const char *name, kt_ints shape,
                                             double low, double high,
                                             const kt_random_variable_options *options);

/* A variable that is drawn once, normal with the standard deviation `scale`. Gradient: none. */
KT_API kt_tensor *kt_random_normal_variable(kt_graph *graph, const char *name, kt_ints shape,
                                            double mean, double scale,
                                            const kt_random_variable_options *options);

/* A variable that is drawn once, as kt_truncated_normal draws. Gradient: none. */
KT_API kt_tensor *kt_truncated_normal_variable(kt_graph *graph, const char *name, kt_ints shape,
                                               double mean, double scale,
                                               const kt_random_variable_options *options);

KT_END_DECLS
#endif
