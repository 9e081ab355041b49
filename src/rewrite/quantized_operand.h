/* Recognising an operand of a product as bytes with a zero point and a scale. */
#ifndef REWRITE_QUANTIZED_OPERAND_H
#define REWRITE_QUANTIZED_OPERAND_H

#include "ir/graph.h"

/* The operand is (codes - zero_point) * scale. The last two have its rank, with a size of 1 along
 * each axis that they do not vary with. Either may be NULL. */
typedef struct quantized_operand {
    kt_tensor *codes; /* NULL if the operand has no such form */
    kt_tensor *zero_point, *scale;
    kt_dtype stored_dtype; /* of the bytes that the codes come from */
} quantized_operand;

/* Gives the codes in `dtype`. For KT_I8 and KT_U8 the zero point is an i32. For KT_F32 it is
 * subtracted already. Either conversion is made beneath the operand's views. */
quantized_operand read_quantized(kt_tensor *x, kt_dtype dtype);

/* x in f32, converted beneath its views, where each element is there only once. */
kt_tensor *widen_beneath_views(kt_tensor *x);

#endif
