/* The emitters of the elementwise ops. */
#ifndef CODEGEN_ELEMENTWISE_H
#define CODEGEN_ELEMENTWISE_H

#include "codegen/builder.h"
#include "ir/ops.h"

/* `from` is the dtype of the last operand, and `to` that of the result. */
cg_value cg_elementwise(codegen *cg, ir_op op, kt_dtype to, kt_dtype from, const cg_value *values);

#endif
