#include "codegen/maths.h"

/* Calls libm on each lane, in f64. `y` is NULL for a function of one argument. */
static cg_value call_libm(codegen *cg, const char *name, cg_value x, cg_value y) {
    LLVMTypeRef f64 = cg_memory_type(cg, KT_F64), element = cg_element_type(x);
    unsigned lanes = MAX(cg_lanes(x), y ? cg_lanes(y) : 1);
    cg_value wide[] = {cg_convert(cg, LLVMFPExt, x, f64),
                       y ? cg_convert(cg, LLVMFPExt, y, f64) : y};
    size_t count = y ? 2 : 1;
    cg_value result = LLVMGetPoison(cg_vector_type(f64, lanes));
    for (unsigned lane = 0; lane < lanes; lane++) {
        cg_value arguments[2];
        for (size_t i = 0; i < count; i++)
            arguments[i] =
                cg_lanes(wide[i]) > 1 ? cg_shuffle(cg, wide[i], NULL, 1, (int)lane, 0) : wide[i];
        cg_value value = cg_call_extern(cg, name, f64, (cg_values){count, arguments});
        result = lanes > 1
                     ? LLVMBuildInsertElement(cg->builder, result, value, cg_i32(cg, lane), "")
                     : value;
    }
    return cg_convert(cg, LLVMFPTrunc, result, element);
}

cg_value cg_exp(codegen *cg, cg_value x) {
    return call_libm(cg, "exp", x, NULL);
}

cg_value cg_expm1(codegen *cg, cg_value x) {
    return call_libm(cg, "expm1", x, NULL);
}

cg_value cg_log(codegen *cg, cg_value x) {
    return call_libm(cg, "log", x, NULL);
}

cg_value cg_log1p(codegen *cg, cg_value x) {
    return call_libm(cg, "log1p", x, NULL);
}

cg_value cg_tanh(codegen *cg, cg_value x) {
    return call_libm(cg, "tanh", x, NULL);
}

cg_value cg_erf(codegen *cg, cg_value x) {
    return call_libm(cg, "erf", x, NULL);
}

cg_value cg_sin(codegen *cg, cg_value x) {
    return call_libm(cg, "sin", x, NULL);
}

cg_value cg_cos(codegen *cg, cg_value x) {
    return call_libm(cg, "cos", x, NULL);
}

cg_value cg_logistic(codegen *cg, cg_value x) {
    cg_value one = cg_float_like(x, 1);
    return cg_binary(cg, LLVMFDiv, one,
                     cg_add(cg, one, cg_exp(cg, LLVMBuildFNeg(cg->builder, x, ""))));
}

cg_value cg_pow(codegen *cg, cg_value x, cg_value y) {
    return call_libm(cg, "pow", x, y);
}
