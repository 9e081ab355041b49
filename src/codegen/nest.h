/* Emitting a kernel as a kt_task. */
#ifndef CODEGEN_NEST_H
#define CODEGEN_NEST_H

#include "codegen/builder.h"
#include "loop/kernel.h"

/* The task's context is an array of 64-bit slots: these addresses, then these numbers. */
typedef struct kernel_arguments {
    buffer_list buffers;
    dim_list symbols;
} kernel_arguments;

kernel_arguments kernel_arguments_of(const kernel *k);

/* The end of the task's range. */
kt_dim kernel_task_count(const kernel *k);

/* Leaves the builder in the new function. */
cg_value emit_kernel(codegen *cg, const kernel *k, const kernel_arguments *arguments,
                     const char *name);

#endif
