/* Adding up products of bytes, four to a 32-bit lane. */
#ifndef CODEGEN_BYTE_PRODUCTS_H
#define CODEGEN_BYTE_PRODUCTS_H

#include "codegen/builder.h"

typedef struct byte_vector {
    cg_value bytes; /* four for each lane of the sums */
    bool is_signed;
    bool is_broadcast; /* every lane has the same four */
} byte_vector;

/* Adds to each lane of `sums` its four products, exactly. At least one factor is signed, and no
 * product has a greater magnitude than `largest`. */
cg_value cg_add_byte_products(codegen *cg, cg_value sums, byte_vector a, byte_vector b,
                              int64_t largest);

#endif
