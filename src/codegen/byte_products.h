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

/* Sums that cannot leave 16 bits may stay in them, two to a lane, which spares a multiplication at
 * each step. This gives their zeros, for `terms` products of an unsigned and a signed byte; or
 * NULL. cg_widen_sums makes 32-bit lanes of either kind of sums. */
cg_value cg_short_sums(codegen *cg, unsigned lanes, int64_t terms, int64_t largest);
cg_value cg_widen_sums(codegen *cg, cg_value sums);

#endif
