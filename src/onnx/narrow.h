/* The element types that only store numbers: integers of 2 or 4 bits, and floats of 4 or 8.
 *
 * No tensor has such a dtype. A value of one holds its numbers as i8, u8 or f32, and remembers the
 * type. Stored ones stay in the file's packing, and are decoded by the ops that read them. */
#ifndef ONNX_NARROW_H
#define ONNX_NARROW_H

#include "onnx/node.h"

typedef struct narrow_type {
    int64_t code; /* in a file */
    int bits;
    int offset; /* of an integer: its codes are its numbers plus this */

    /* Of a float alone */
    int fraction_bits, bias;
    double largest; /* any code past it is NaN, but for an infinity */
    bool has_infinity, has_negative_zero;
} narrow_type;

static inline bool narrow_is_float(const narrow_type *type) {
    return type && type->largest;
}

/* NULL for any other type. */
const narrow_type *onnx_narrow_type(int64_t code);

/* A stored tensor, from as many bytes as its elements need. */
value *onnx_narrow_constant(importer *im, const narrow_type *type, kt_ints shape, size_t count,
                            const uint8_t *data);

/* The numbers that u8 codes stand for. */
kt_tensor *onnx_narrow_decode(const narrow_type *type, kt_tensor *codes);

/* The nearest number of a float type, in f32. */
kt_tensor *onnx_narrow_round(const narrow_type *type, kt_tensor *x, bool saturates);

/* Sets a node's first output to numbers of the type, which may be NULL. Returns NULL. */
kt_tensor *node_set_narrow(node *n, const narrow_type *type, kt_tensor *numbers);

/* A Cast to the type. */
kt_tensor *onnx_narrow_cast(node *n, const narrow_type *type, kt_tensor *x, bool saturates);

#endif
