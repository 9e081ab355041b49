/* Conversions between dtypes, and between memory and registers. */
#ifndef CODEGEN_CONVERT_H
#define CODEGEN_CONVERT_H

#include "codegen/builder.h"
#include "ir/dtype.h"

cg_value cg_constant(codegen *cg, kt_dtype dtype, scalar value);
cg_value cg_from_memory(codegen *cg, kt_dtype dtype, cg_value stored);
cg_value cg_to_memory(codegen *cg, kt_dtype dtype, cg_value value);

/* Rounds an f32 result to a half type. Any other dtype needs nothing. */
cg_value cg_round_to(codegen *cg, kt_dtype dtype, cg_value value);

cg_value cg_cast(codegen *cg, kt_dtype to, kt_dtype from, cg_value value);

/* From float to integer, toward zero. The result is undefined where it does not fit. */
cg_value cg_truncate(codegen *cg, cg_value x, LLVMTypeRef element, bool is_signed);

/* From i32 to a narrower integer. */
cg_value cg_saturate_int(codegen *cg, kt_dtype to, cg_value x);

#endif
