/* One function of codegen/maths.h, compiled into a loop over arrays. */
#ifndef TESTS_MATHS_KERNEL_H
#define TESTS_MATHS_KERNEL_H

#include "codegen/loader.h"
#include "codegen/maths.h"

typedef cg_value emitter(codegen *cg, cg_value x, cg_value y);

typedef struct {
    loaded_code *code;
    /* `count` is a multiple of the lanes. */
    void (*run)(void *out, const void *x, const void *y, int64_t count);
} kernel;

/* Fails the test if it cannot. The caller frees `code`. */
kernel kernel_compile(const target *cpu, emitter *emit, kt_dtype dtype, unsigned lanes);

/* How often f64 kernels have called libm for a function of one argument. */
extern size_t libm_calls;

/* The targets that this machine runs, by index; NULL past the last. */
const target *host_target(size_t index);

#endif
