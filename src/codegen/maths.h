/* Transcendental functions, on scalars and vectors of f32 or f64. */
#ifndef CODEGEN_MATHS_H
#define CODEGEN_MATHS_H

#include "codegen/builder.h"

cg_value cg_exp(codegen *cg, cg_value x);
cg_value cg_expm1(codegen *cg, cg_value x);
cg_value cg_log(codegen *cg, cg_value x);
cg_value cg_log1p(codegen *cg, cg_value x);
cg_value cg_tanh(codegen *cg, cg_value x);
cg_value cg_logistic(codegen *cg, cg_value x);
cg_value cg_erf(codegen *cg, cg_value x);
cg_value cg_sin(codegen *cg, cg_value x);
cg_value cg_cos(codegen *cg, cg_value x);
cg_value cg_pow(codegen *cg, cg_value x, cg_value y);

#endif
