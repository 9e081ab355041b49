/* The systems that objects are made for: an architecture with an operating system. */
#ifndef TARGET_PLATFORM_H
#define TARGET_PLATFORM_H

#include "support/text.h"

typedef enum {
    ARCHITECTURE_X86_64,
    ARCHITECTURE_AARCH64,
    ARCHITECTURE_ARMV7,
    ARCHITECTURE_RISCV64,
    ARCHITECTURE_WASM32,
    ARCHITECTURE_CORTEX_M,
} architecture;
typedef enum { FORMAT_ELF, FORMAT_MACH_O, FORMAT_COFF, FORMAT_WASM } object_format;

typedef struct platform {
    const char *name;
    const char *triple;
    const char *aliases; /* separated by spaces */
    architecture architecture;
    object_format format;
    bool is_msvc, is_android, is_ios; /* whose links differ from the others of their format */
    const char *cross_compiler;
    const char
        *llvm_features; /* that every CPU of the platform has, beyond the triple's; or NULL */
} platform;

/* NULL and "native" mean this machine's. For an unknown name, `error` lists the known ones. */
const platform *platform_find(const char *name, text *error);
bool platform_is_host(const platform *system);

/* A microcontroller, with no heap and no operating system. Its one level has the platform's name.
 */
static inline bool platform_is_bare(const platform *system) {
    return system->architecture == ARCHITECTURE_CORTEX_M;
}

#endif
