#include "passes/target.h"

#include <string.h>

/* Levels, not single CPUs, so that results do not depend on the machine that compiled them. */
static const target targets[] = {
#ifdef __aarch64__
    {"neon", "generic", KT_RT_ISA_BASELINE, 16, 32, true, false, false, 512 << 10},
#else
    {"sse2", "x86-64", KT_RT_ISA_BASELINE, 16, 16, false, false, false, 256 << 10},
    {"avx2", "x86-64-v3", KT_RT_ISA_AVX2, 32, 16, true, true, false, 512 << 10},
    {"avx512", "x86-64-v4", KT_RT_ISA_AVX512, 64, 32, true, true, true, 1024 << 10},
#endif
};

const target *target_find(const char *name) {
    bool is_native = !name || strcmp(name, "native") == 0;
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (is_native ? targets[i].isa == kt_rt_host_isa() : strcmp(name, targets[i].name) == 0)
            return &targets[i];
    return NULL;
}

const char *target_list(text *out) {
    text_printf(out, "native");
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        text_printf(out, ", %s", targets[i].name);
    return text_string(out);
}
