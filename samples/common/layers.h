/* Layers, on the public API. Each makes its variables under `name`, with Keras's names and layouts.
 */
#ifndef SAMPLES_LAYERS_H
#define SAMPLES_LAYERS_H

#include <keratin/keratin.h>

/* A size of x; a negative axis counts from the end. It is 1 if x comes from a failed op. */
kt_dim size_of(kt_tensor *x, int64_t axis);

/* A variable of uniform noise with the variance 1 / fan_in. */
kt_tensor *weights(kt_graph *g, const char *name, kt_ints shape, int64_t fan_in);

kt_tensor *dense(const char *name, kt_tensor *x, int64_t units);

/* A convolution with no bias, as before a batch normalisation. */
kt_tensor *unbiased_conv(const char *name, kt_tensor *x, int64_t filters, int64_t rows,
                         int64_t columns, const kt_conv_options *options);

kt_tensor *conv(const char *name, kt_tensor *x, int64_t filters, int64_t window,
                const kt_conv_options *options);

/* Drops elements in the functions that train, and does nothing in the others. */
kt_tensor *dropout(kt_tensor *x, double level);

kt_tensor *layer_norm(const char *name, kt_tensor *x);

/* Runs over (batch, time, features) from a state of zeros. */
kt_rnn_result lstm(const char *name, kt_tensor *x, int64_t units);

/* The same from a given state, each half of which is (batch, units). */
kt_rnn_result lstm_from(const char *name, kt_tensor *x, kt_tensor *hidden, kt_tensor *memory);

/* Self-attention and then a GELU network on (batch, tokens, width), each pre-norm and residual. */
kt_tensor *transformer_block(const char *name, kt_tensor *x, int64_t heads, int64_t hidden_units);

#endif
