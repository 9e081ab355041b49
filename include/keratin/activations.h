/* Activations. Each takes floats, and the plain kt_relu integers too. */
#ifndef KERATIN_ACTIVATIONS_H
#define KERATIN_ACTIVATIONS_H

#include "keratin/shape.h"

KT_BEGIN_DECLS

typedef struct kt_relu_options {
    size_t size;
    double alpha;          /* the slope below the threshold */
    kt_optional max_value; /* limits the part above the threshold to [0, max_value] */
    double threshold;
} kt_relu_options;
#define KT_RELU(...) KT_OPTIONS(kt_relu_options, __VA_ARGS__)

/* x above the threshold, and otherwise alpha * (x - threshold). NaN stays NaN. Gradient: yes. */
KT_API kt_tensor *kt_relu(kt_tensor *x, const kt_relu_options *options);

typedef struct kt_leaky_relu_options {
    size_t size;
    kt_optional negative_slope; /* default: 0.2 */
} kt_leaky_relu_options;
#define KT_LEAKY_RELU(...) KT_OPTIONS(kt_leaky_relu_options, __VA_ARGS__)

/* x above 0, and otherwise negative_slope * x. Unlike kt_relu with an alpha, its gradient at 0
 * is 1. Gradient: yes. */
KT_API kt_tensor *kt_leaky_relu(kt_tensor *x, const kt_leaky_relu_options *options);

typedef struct kt_elu_options {
    size_t size;
    kt_optional alpha; /* default: 1 */
} kt_elu_options;
#define KT_ELU(...) KT_OPTIONS(kt_elu_options, __VA_ARGS__)

/* x above 0, and otherwise alpha * (exp(x) - 1). Gradient: yes. */
KT_API kt_tensor *kt_elu(kt_tensor *x, const kt_elu_options *options);

/* x above 0, and otherwise alpha * (exp(x / alpha) - 1). Gradient: yes. */
KT_API kt_tensor *kt_celu(kt_tensor *x, const kt_elu_options *options);

/* 1.0507 times the kt_elu with an alpha of 1.6733, which keeps a mean of 0 and a variance of 1.
 * Gradient: yes. */
KT_API kt_tensor *kt_selu(kt_tensor *x);

typedef struct kt_softmax_options {
    size_t size;
    kt_ints axis; /* normalised jointly; default: the last */
} kt_softmax_options;
#define KT_SOFTMAX(...) KT_OPTIONS(kt_softmax_options, __VA_ARGS__)

/* exp(x) / sum(exp(x)), without overflow, and with 0 in place of a denormal. Unlike Keras 2, it
 * takes a vector too. Gradient: yes. */
KT_API kt_tensor *kt_softmax(kt_tensor *x, const kt_softmax_options *options);

/* The logarithm of kt_softmax, without underflow. Gradient: yes. */
KT_API kt_tensor *kt_log_softmax(kt_tensor *x, const kt_softmax_options *options);

/* The nearest point whose elements along an axis, by default the last, are probabilities that sum
 * to 1. Unlike a softmax, it has exact zeros. Gradient: yes. */
KT_API kt_tensor *kt_sparsemax(kt_tensor *x, const kt_axis_options *options);

/* log(1 + exp(x)), without overflow. Gradient: yes. */
KT_API kt_tensor *kt_softplus(kt_tensor *x);

/* x / (1 + |x|). Gradient: yes. */
KT_API kt_tensor *kt_softsign(kt_tensor *x);

/* 1 / (1 + exp(-x)). Gradient: yes. */
KT_API kt_tensor *kt_sigmoid(kt_tensor *x);

/* The logarithm of kt_sigmoid, without underflow. Gradient: yes. */
KT_API kt_tensor *kt_log_sigmoid(kt_tensor *x);

/* 0.2 * x + 0.5, limited to [0, 1]. Gradient: yes. */
KT_API kt_tensor *kt_hard_sigmoid(kt_tensor *x);

/* The hyperbolic tangent. Gradient: yes. */
KT_API kt_tensor *kt_tanh(kt_tensor *x);

/* x * sigmoid(x), also known as swish. Gradient: yes. */
KT_API kt_tensor *kt_silu(kt_tensor *x);

/* x times x / 6 + 0.5 limited to [0, 1], also known as hard swish. Gradient: yes. */
KT_API kt_tensor *kt_hard_silu(kt_tensor *x);

/* x * tanh(softplus(x)). Gradient: yes. */
KT_API kt_tensor *kt_mish(kt_tensor *x);

/* The first half of an axis, by default the last, times the sigmoid of the second. Gradient: yes.
 */
KT_API kt_tensor *kt_glu(kt_tensor *x, const kt_axis_options *options);

typedef struct kt_shrink_options {
    size_t size;
    kt_optional threshold; /* default: 0.5 */
} kt_shrink_options;
#define KT_SHRINK(...) KT_OPTIONS(kt_shrink_options, __VA_ARGS__)

/* 0 where |x| is at most the threshold, and otherwise x. Gradient: yes. */
KT_API kt_tensor *kt_hard_shrink(kt_tensor *x, const kt_shrink_options *options);

/* As kt_hard_shrink, but the other elements move toward 0 by the threshold. Gradient: yes. */
KT_API kt_tensor *kt_soft_shrink(kt_tensor *x, const kt_shrink_options *options);

typedef struct kt_gelu_options {
    size_t size;
    int64_t approximate; /* non-zero: the form with tanh */
} kt_gelu_options;
#define KT_GELU(...) KT_OPTIONS(kt_gelu_options, __VA_ARGS__)

/* x times the standard normal distribution function of x. Gradient: yes. */
KT_API kt_tensor *kt_gelu(kt_tensor *x, const kt_gelu_options *options);

KT_END_DECLS
#endif
