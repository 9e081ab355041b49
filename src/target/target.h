/* What the passes and the emitters know about a CPU, and the platforms that objects are made for.
 */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "runtime/abi.h"
#include "support/text.h"

typedef enum { ARCHITECTURE_X86_64, ARCHITECTURE_AARCH64 } architecture;

/* One level of an architecture's instruction set. */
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

/* Consecutive levels, lowest first. */
typedef struct target_range {
    const target *items;
    size_t count;
} target_range;

typedef enum { FORMAT_ELF, FORMAT_MACH_O, FORMAT_COFF } object_format;

typedef struct platform {
    const char *name;
    const char *triple;
    const char *aliases; /* separated by spaces */
    architecture architecture;
    object_format format;
    const char *cross_compiler;
} platform;

/* NULL and "native" mean this machine's. For an unknown name, `error` lists the known ones. */
const platform *platform_find(const char *name, text *error);
bool platform_is_host(const platform *system);

/* The levels for "all", "native", or the name of a level or a CPU; none after an error. */
target_range platform_targets(const platform *system, const char *cpu, text *error);

/* One level of this machine's architecture, or NULL. A NULL name is the best that it runs. */
const target *target_find(const char *name);

#endif
