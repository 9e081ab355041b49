/* Layers: functions that make their own variables, under `name`, and apply them.
 *
 * A name that is used already gets a suffix, and NULL is the kind of layer, such as "dense". With
 * `.shared`, or inside a shared scope that is opened again, a layer takes the variables that it
 * made before. Variables have the dtype of the input, or floatx in an autocast scope. Their names
 * and layouts are in docs/layers.md. */
#ifndef KERATIN_NN_H
#define KERATIN_NN_H

#include "keratin/control.h"
#include "keratin/layers.h"
#include "keratin/random.h"

KT_BEGIN_DECLS

/* Opens the name scope `name`, with no suffix, and hands out the names inside it from the start.
 * Code that runs there again thus gets the same variables. kt_pop_name_scope closes it. */
KT_API kt_status kt_push_shared_scope(kt_graph *graph, const char *name);

/* As in Keras, the normal ones are truncated and keep their variance. */
typedef enum kt_initializer {
    KT_DEFAULT_INITIALIZER, /* KT_LECUN_UNIFORM, unless a function says otherwise */
    KT_ZEROS,
    KT_ONES,
    KT_LECUN_UNIFORM, /* variance 1 / fan_in */
    KT_LECUN_NORMAL,
    KT_GLOROT_UNIFORM, /* variance 2 / (fan_in + fan_out) */
    KT_GLOROT_NORMAL,
    KT_HE_UNIFORM, /* variance 2 / fan_in */
    KT_HE_NORMAL,
    KT_ORTHOGONAL /* as a matrix whose columns are the last axis */
} kt_initializer;

/* A variable for a layer of your own. Its fans are those of a kernel [window..., in, out].
 * Gradient: none. */
KT_API kt_tensor *kt_nn_weights(kt_graph *graph, const char *name, kt_ints shape,
                                kt_initializer initializer,
                                const kt_random_variable_options *options);

/* What a layer that runs block by block returns. */
typedef struct kt_nn_result {
    kt_tensor *output;
    kt_list states; /* for the next block, in the order in which it takes them */
} kt_nn_result;

typedef struct kt_nn_dense_options {
    size_t size;
    int64_t lora_rank; /* non-zero: freeze the kernel, and add a kt_nn_lora of this rank */
    double lora_alpha; /* as in kt_nn_lora_options */
    int64_t no_bias;
    kt_initializer initializer;
    int32_t shared;
} kt_nn_dense_options;
#define KT_NN_DENSE(...) KT_OPTIONS(kt_nn_dense_options, __VA_ARGS__)

/* x kernel + bias, on the last axis. Gradient: yes. */
KT_API kt_tensor *kt_nn_dense(const char *name, kt_tensor *x, int64_t units,
                              const kt_nn_dense_options *options);

typedef struct kt_nn_lora_options {
    size_t size;
    double alpha;               /* default: the rank */
    kt_initializer initializer; /* of a; default: KT_HE_UNIFORM */
    int32_t shared;
} kt_nn_lora_options;
#define KT_NN_LORA(...) KT_OPTIONS(kt_nn_lora_options, __VA_ARGS__)

/* x a b * alpha / rank, to add to a product with frozen weights of any kind, such as quantized
 * ones. It starts as zeros, since b does. Gradient: yes. */
KT_API kt_tensor *kt_nn_lora(const char *name, kt_tensor *x, int64_t units, int64_t rank,
                             const kt_nn_lora_options *options);

typedef struct kt_nn_embedding_options {
    size_t size;
    kt_initializer initializer; /* both fans are the width */
    int32_t shared;
} kt_nn_embedding_options;
#define KT_NN_EMBEDDING(...) KT_OPTIONS(kt_nn_embedding_options, __VA_ARGS__)

/* For each integer, its row of a [count, width] table of floatx. One that is out of range fails
 * the call. Gradient: by the table. */
KT_API kt_tensor *kt_nn_embedding(const char *name, kt_tensor *indices, int64_t count,
                                  int64_t width, const kt_nn_embedding_options *options);

/* kt_dropout in a function that trains, and x in any other. Gradient: yes. */
KT_API kt_tensor *kt_nn_dropout(kt_tensor *x, double level, const kt_dropout_options *options);

typedef struct kt_nn_conv_options {
    size_t size;
    kt_ints strides; /* these four are as in kt_conv_options */
    kt_ints dilation_rate;
    kt_padding padding;
    kt_data_format data_format;
    int64_t groups; /* default: 1; not for the depthwise and transposed forms */
    int64_t no_bias;
    kt_initializer initializer;
    int32_t shared;
} kt_nn_conv_options;
#define KT_NN_CONV(...) KT_OPTIONS(kt_nn_conv_options, __VA_ARGS__)

/* A convolution and a bias, over the one to three spatial axes of x. `window` has a size for each,
 * or one for all. Gradient: yes. */
KT_API kt_tensor *kt_nn_conv(const char *name, kt_tensor *x, int64_t filters, kt_ints window,
                             const kt_nn_conv_options *options);

/* As kt_nn_conv, with `multiplier` filters for each channel by itself. Gradient: yes. */
KT_API kt_tensor *kt_nn_depthwise_conv(const char *name, kt_tensor *x, int64_t multiplier,
                                       kt_ints window, const kt_nn_conv_options *options);

/* As kt_nn_conv, but transposed, so that the strides enlarge x. Gradient: yes. */
KT_API kt_tensor *kt_nn_conv_transpose(const char *name, kt_tensor *x, int64_t filters,
                                       kt_ints window, const kt_nn_conv_options *options);

/* A causal kt_nn_conv of one block of a stream, with the same variables. Its state, `history`, is
 * the (window - 1) * dilation steps before x, and zeros at the start. Gradient: yes. */
KT_API kt_nn_result kt_nn_streaming_conv(const char *name, kt_tensor *x, int64_t filters,
                                         int64_t window, kt_tensor *history,
                                         const kt_nn_conv_options *options);

typedef struct kt_nn_batch_norm_options {
    size_t size;
    kt_optional epsilon;  /* default: 0.001 */
    kt_optional momentum; /* default: 0.99 */
    kt_optional training; /* decides now; default: the function that computes the result decides */
    kt_data_format data_format;
    int32_t shared;
} kt_nn_batch_norm_options;
#define KT_NN_BATCH_NORM(...) KT_OPTIONS(kt_nn_batch_norm_options, __VA_ARGS__)

/* Normalises each channel: in training by the batch, and otherwise by moving statistics.
 * kt_function adds the updates of those by itself. Gradient: yes. */
KT_API kt_tensor *kt_nn_batch_norm(const char *name, kt_tensor *x,
                                   const kt_nn_batch_norm_options *options);

typedef struct kt_nn_norm_options {
    size_t size;
    kt_optional epsilon;        /* default: 0.001, or 1e-6 for kt_nn_rms_norm */
    kt_data_format data_format; /* for kt_nn_group_norm alone */
    int32_t shared;
} kt_nn_norm_options;
#define KT_NN_NORM(...) KT_OPTIONS(kt_nn_norm_options, __VA_ARGS__)

/* Normalises the last axis, then scales and shifts it. Gradient: yes. */
KT_API kt_tensor *kt_nn_layer_norm(const char *name, kt_tensor *x,
                                   const kt_nn_norm_options *options);

/* Divides the last axis by its root mean square, then scales it. Gradient: yes. */
KT_API kt_tensor *kt_nn_rms_norm(const char *name, kt_tensor *x, const kt_nn_norm_options *options);

/* kt_group_normalization, with a scale and a shift for each channel. Gradient: yes. */
KT_API kt_tensor *kt_nn_group_norm(const char *name, kt_tensor *x, int64_t groups,
                                   const kt_nn_norm_options *options);

typedef struct kt_nn_rnn_options {
    size_t size;
    kt_list states;       /* the first ones, each [batch, units]; default: zeros */
    kt_tensor *mask;      /* as in kt_rnn_options */
    int64_t go_backwards; /* likewise */
    kt_initializer initializer;
    kt_initializer recurrent_initializer; /* default: uniform, with the variance of KT_ORTHOGONAL */
    int64_t shared;
} kt_nn_rnn_options;
#define KT_NN_RNN(...) KT_OPTIONS(kt_nn_rnn_options, __VA_ARGS__)

/* An LSTM over [batch, time, features]. Its states are the output and the memory. Gradient: yes. */
KT_API kt_rnn_result kt_nn_lstm(const char *name, kt_tensor *x, int64_t units,
                                const kt_nn_rnn_options *options);

/* A GRU that resets after the product, as those of Keras and PyTorch do. Its state is the output.
 * Gradient: yes. */
KT_API kt_rnn_result kt_nn_gru(const char *name, kt_tensor *x, int64_t units,
                               const kt_nn_rnn_options *options);

typedef struct kt_nn_attention_options {
    size_t size;
    kt_tensor *context;      /* what the keys and values come from; default: x */
    int64_t depth;           /* of a head; default: the width of x over the heads */
    int64_t key_value_heads; /* default: as many as the queries have */
    kt_tensor *mask;         /* these four are as in kt_attention_options */
    int64_t is_causal;
    kt_optional left_window;
    double rotary_base;
    int64_t lora_rank; /* the rest go to each of the four kt_nn_dense */
    double lora_alpha;
    int64_t no_bias;
    kt_initializer initializer;
    int32_t shared;
} kt_nn_attention_options;
#define KT_NN_ATTENTION(...) KT_OPTIONS(kt_nn_attention_options, __VA_ARGS__)

/* Multi-head attention over [batch, steps, width], between dense layers for the queries, keys,
 * values and output. Gradient: yes. */
KT_API kt_tensor *kt_nn_attention(const char *name, kt_tensor *x, int64_t heads,
                                  const kt_nn_attention_options *options);

/* A causal kt_nn_attention of the next steps of a sequence, with the same variables. Its states,
 * `cache`, are the keys and the values, each [batch, capacity, key_value_heads, depth], and an
 * integer scalar that counts the steps in them. All start as zeros. A step beyond the capacity
 * fails the call. Gradient: yes. */
KT_API kt_nn_result kt_nn_cached_attention(const char *name, kt_tensor *x, int64_t heads,
                                           kt_list cache, const kt_nn_attention_options *options);

KT_END_DECLS
#endif
