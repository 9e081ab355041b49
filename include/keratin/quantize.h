/* Numbers that are kept as small integers: x = (q - zero_point) * scale.
 *
 * A scale or a zero point is one number, a vector along an axis, or a tensor of the rank of x that
 * broadcasts to it. With a block size, its size along the axis counts blocks of so many elements,
 * of which the last may be short. A zero point of NULL is 0. */
#ifndef KERATIN_QUANTIZE_H
#define KERATIN_QUANTIZE_H

#include "keratin/module.h"

KT_BEGIN_DECLS

typedef struct kt_quantize_options {
    size_t size;
    kt_optional axis;   /* of a vector of scales, or of the blocks; default: the last */
    int64_t block_size; /* default: no blocks */
    int64_t bits;       /* keep to the range of so many; default: all of the dtype's */
    kt_dtype dtype; /* of the integers; default: that of a zero point of up to 16 bits, or KT_I8 */
    int32_t reserved;
} kt_quantize_options;
#define KT_QUANTIZE(...) KT_OPTIONS(kt_quantize_options, __VA_ARGS__)

/* round(x / scale) + zero_point, with halves going to even, and saturated. Gradient: none. */
KT_API kt_tensor *kt_quantize(kt_tensor *x, kt_tensor *scale, kt_tensor *zero_point,
                              const kt_quantize_options *options);

typedef struct kt_dequantize_options {
    size_t size;
    kt_optional axis;   /* of a vector of scales, or of the blocks; default: the last */
    int64_t block_size; /* default: no blocks */
} kt_dequantize_options;
#define KT_DEQUANTIZE(...) KT_OPTIONS(kt_dequantize_options, __VA_ARGS__)

/* (q - zero_point) * scale, in the dtype of the scale. `q` and the zero point may also hold floats,
 * as the entries of a codebook do. Gradient: by scale. */
KT_API kt_tensor *kt_dequantize(kt_tensor *q, kt_tensor *scale, kt_tensor *zero_point,
                                const kt_dequantize_options *options);

/* Quantizes and dequantizes, for training a model that is to be quantized. The gradient passes
 * straight through the rounding, and is 0 where x saturates. Gradient: by x. */
KT_API kt_tensor *kt_fake_quantize(kt_tensor *x, kt_tensor *scale, kt_tensor *zero_point,
                                   const kt_quantize_options *options);

/* Returns `value`, and gives its gradient to `smooth`, a tensor of the same type. Only a gradient
 * ever computes any of `smooth`. Gradient: by smooth. */
KT_API kt_tensor *kt_straight_through(kt_tensor *value, kt_tensor *smooth);

/* Packs the low 1, 2, 4 or 8 `bits` of neighbours along the last axis into u8, the first one
 * lowest. Zeros fill the last byte. Gradient: none. */
KT_API kt_tensor *kt_pack_bits(kt_tensor *x, int64_t bits);

/* The reverse: each byte becomes 8 / bits elements along the last axis. They are unsigned from u8,
 * and signed from i8. Gradient: none. */
KT_API kt_tensor *kt_unpack_bits(kt_tensor *bytes, int64_t bits);

typedef struct kt_quantized_matmul_options {
    size_t size;
    int64_t quantize_input; /* non-zero: round each group of each row of x to i8, and multiply
                               integers. The gradient takes no notice of that rounding. */
} kt_quantized_matmul_options;
#define KT_QUANTIZED_MATMUL(...) KT_OPTIONS(kt_quantized_matmul_options, __VA_ARGS__)

/* The product of x[..., inner] and quantized weights, codes[columns, groups, group], whose last
 * group may reach past `inner`. Scales and zero points are [columns, groups], or broadcast to that.
 * Gradient: by x and scales. */
KT_API kt_tensor *kt_quantized_matmul(kt_tensor *x, kt_tensor *codes, kt_tensor *scales,
                                      kt_tensor *zero_points,
                                      const kt_quantized_matmul_options *options);

typedef enum kt_weights_format {
    KT_WEIGHTS_DEFAULT, /* as they are, which is no format to quantize to */
    KT_WEIGHTS_INT8,    /* with a scale for each output channel */
    KT_WEIGHTS_INT4,    /* with a scale for each group along the sum */
    KT_WEIGHTS_F16,
    KT_WEIGHTS_BF16
} kt_weights_format;

/* Samples are a buffer for each input of `function`, or else of the first function that does not
 * train. Any number of examples lie along their first axis. */
typedef struct kt_quantize_graph_options {
    size_t size;
    const char *function; /* quantize this one alone; default: all */
    kt_list keep;         /* variables to leave alone, such as those that are to be trained */
    int64_t group_size;   /* of int4; default: 32 */
    int64_t fast_math;    /* non-zero: products with int4 matrices round their inputs to i8 */
    const kt_buffer *calibration; /* with int8: samples that give the ranges of u8 activations */
    size_t calibration_count;
    const kt_buffer *inputs; /* samples to measure each output's error on */
    size_t input_count;
    const kt_pin *pins; /* the named sizes that the samples do not give; see KT_PINS */
    size_t pin_count;
    int64_t data_max; /* as in kt_compile_options, for running on the samples */
} kt_quantize_graph_options;
#define KT_QUANTIZE_GRAPH(...) KT_OPTIONS(kt_quantize_graph_options, __VA_ARGS__)

/* How far an output has moved. Both are infinite if a size that depends on data has changed. */
typedef struct kt_output_error {
    double largest;  /* of any element */
    double relative; /* the norm of the difference over the norm of the output */
} kt_output_error;

/* It lives as long as the graph. */
typedef struct kt_quantize_report {
    size_t narrowed;                  /* how many weights */
    size_t bytes_before, bytes_after; /* of the functions' variables and constants */
    const kt_output_error *errors;    /* given `inputs`, one for each output that is no state */
    size_t error_count;
} kt_quantize_report;

/* Replaces the graph's functions by ones that read narrow constants for the frozen weights of their
 * products and gathers. A variable is frozen if no function writes it. The inputs stay the same
 * tensors, and kt_graph_function gives the new outputs. A variable that no function reads any more
 * leaves the graph's list, but stays in the store. Returns NULL, and changes nothing, on failure.
 */
KT_API const kt_quantize_report *kt_quantize_graph(kt_graph *graph, kt_weights_format format,
                                                   const kt_quantize_graph_options *options);

KT_END_DECLS
#endif
