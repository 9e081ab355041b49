/* What the passes and the emitters know about a CPU. */
#ifndef PASSES_TARGET_H
#define PASSES_TARGET_H

#include "runtime/abi.h"
#include "support/text.h"

typedef struct target {
    const char *name;
    const char *llvm_cpu;
    kt_rt_isa isa;
    int vector_bytes;
    int vector_registers;
    bool has_fma;
    bool has_masked_loads;  /* as cheap as plain ones */
    bool has_masked_stores; /* likewise */
    int64_t cache_bytes;    /* private to a core */
} target;

/* NULL and "native" mean the best that this machine runs. Returns NULL for an unknown name. */
const target *target_find(const char *name);

/* Appends the known names, and returns all of `out`. */
const char *target_list(text *out);

#endif
