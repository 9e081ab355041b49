/* Activations. Each takes floats, and the plain kt_relu integers too. */
#ifndef KERATIN_ACTIVATIONS_H
#define KERATIN_ACTIVATIONS_H

#include "keratin/graph.h"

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

typedef struct kt_elu_options {
    size_t size;
    kt_optional alpha; /* default: 1 */
} kt_elu_options;
#define KT_ELU(...) KT_OPTIONS(kt_elu_options, __VA_ARGS__)

/* x above 0, and otherwise alpha * (exp(x) - 1). Gradient: yes. */
KT_API kt_tensor *kt_elu(kt_tensor *x, const kt_elu_options *options);

typedef struct kt_softmax_options {
    size_t size;
    kt_ints axis; /* normalised jointly; default: the last */
} kt_softmax_options;
#define KT_SOFTMAX(...) KT_OPTIONS(kt_softmax_options, __VA_ARGS__)

/* exp(x) / sum(exp(x)), without overflow. Unlike Keras 2, it takes a vector too. Gradient: yes. */
KT_API kt_tensor *kt_softmax(kt_tensor *x, const kt_softmax_options *options);

/* The logarithm of kt_softmax, without underflow. Gradient: yes. */
KT_API kt_tensor *kt_log_softmax(kt_tensor *x, const kt_softmax_options *options);

/* log(1 + exp(x)), without overflow. Gradient: yes. */
KT_API kt_tensor *kt_softplus(kt_tensor *x);

/* x / (1 + |x|). Gradient: yes. */
KT_API kt_tensor *kt_softsign(kt_tensor *x);

/* 1 / (1 + exp(-x)). Gradient: yes. */
KT_API kt_tensor *kt_sigmoid(kt_tensor *x);

/* 0.2 * x + 0.5, limited to [0, 1]. Gradient: yes. */
KT_API kt_tensor *kt_hard_sigmoid(kt_tensor *x);

/* The hyperbolic tangent. Gradient: yes. */
KT_API kt_tensor *kt_tanh(kt_tensor *x);

/* x * sigmoid(x), also known as swish. Gradient: yes. */
KT_API kt_tensor *kt_silu(kt_tensor *x);

typedef struct kt_gelu_options {
    size_t size;
    int64_t approximate; /* non-zero: the form with tanh */
} kt_gelu_options;
#define KT_GELU(...) KT_OPTIONS(kt_gelu_options, __VA_ARGS__)

/* x times the standard normal distribution function of x. Gradient: yes. */
KT_API kt_tensor *kt_gelu(kt_tensor *x, const kt_gelu_options *options);

KT_END_DECLS
#endif
