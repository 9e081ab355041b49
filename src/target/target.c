/* LLVM aborts on a triple or a CPU that it does not know, so it sees only those of these tables. */
#include "target/target.h"

#include <string.h>

enum { SSE2, AVX2, AVX512, AVX512_SHAPES, NEON, TARGET_COUNT };

/* Levels, not single CPUs, so that results do not depend on the machine that compiled them. */
static const target targets[TARGET_COUNT] = {
    {"sse2", "x86-64", KT_RT_ISA_BASELINE, 16, 16, false, false, false, 256 << 10},
    {"avx2", "x86-64-v3", KT_RT_ISA_AVX2, 32, 16, true, true, false, 512 << 10},
    {"avx512", "x86-64-v4", KT_RT_ISA_AVX512, 64, 32, true, true, true, 1024 << 10},
    /* For tests: AVX-512's tiles and bits, from AVX2's instructions. */
    {"avx512-shapes", "x86-64-v3", KT_RT_ISA_AVX2, 64, 32, true, true, true, 1024 << 10},
    {"neon", "generic", KT_RT_ISA_BASELINE, 16, 32, true, false, false, 512 << 10},
};

static const char *const cpus[TARGET_COUNT] = {
    [SSE2] = "x86-64 x86-64-v2 nehalem sandybridge ivybridge goldmont",
    [AVX2] = "x86-64-v3 haswell broadwell skylake alderlake raptorlake znver1 znver2 znver3",
    [AVX512] = "x86-64-v4 skylake-avx512 cascadelake icelake-server sapphirerapids znver4 znver5",
    [AVX512_SHAPES] = "",
    [NEON] = ("armv8-a cortex-a53 cortex-a55 cortex-a72 cortex-a76 cortex-a78 neoverse-n1 "
              "neoverse-n2 neoverse-v1 neoverse-v2 apple-m1 apple-m2 apple-m3 apple-m4"),
};

/* The first row of each architecture is the platform that Keratin itself runs on there. */
static const platform platforms[] = {
    [ARCHITECTURE_X86_64] = {"x86_64-linux", "x86_64-unknown-linux-gnu",
                             "x86_64-linux-gnu x86_64-pc-linux-gnu", ARCHITECTURE_X86_64,
                             FORMAT_ELF, "x86_64-linux-gnu-gcc"},
    [ARCHITECTURE_AARCH64] = {"aarch64-linux", "aarch64-unknown-linux-gnu",
                              "aarch64-linux-gnu arm64-linux", ARCHITECTURE_AARCH64, FORMAT_ELF,
                              "aarch64-linux-gnu-gcc"},
    {"arm64-macos", "arm64-apple-macos11",
     "aarch64-macos arm64-apple-macos arm64-apple-darwin aarch64-apple-darwin",
     ARCHITECTURE_AARCH64, FORMAT_MACH_O, "clang -arch arm64"},
    {"x86_64-windows", "x86_64-pc-windows-msvc", "x86_64-windows-msvc", ARCHITECTURE_X86_64,
     FORMAT_COFF, "clang -DKT_RT_NO_OS"},
    {"x86_64-mingw", "x86_64-w64-windows-gnu", "x86_64-w64-mingw32 x86_64-pc-windows-gnu",
     ARCHITECTURE_X86_64, FORMAT_COFF, "x86_64-w64-mingw32-gcc -DKT_RT_NO_OS"},
};

#ifdef __aarch64__
static const platform *const host = &platforms[ARCHITECTURE_AARCH64];
#else
static const platform *const host = &platforms[ARCHITECTURE_X86_64];
#endif

static bool has_word(const char *words, const char *word) {
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (strncmp(words, word, length) == 0 && !word[length]) return true;
    }
    return false;
}

const platform *platform_find(const char *name, text *error) {
    if (!name || strcmp(name, "native") == 0) return host;
    for (const platform *p = platforms; p < platforms + COUNT_OF(platforms); p++)
        if (has_word(p->name, name) || has_word(p->triple, name) || has_word(p->aliases, name))
            return p;
    text_printf(error, "there is no target '%s'; the known ones are native", name);
    for (size_t i = 0; i < COUNT_OF(platforms); i++)
        text_printf(error, ", %s", platforms[i].name);
    return NULL;
}

bool platform_is_host(const platform *system) {
    return system == host;
}

static void list_cpus(text *out, target_range levels) {
    text_printf(out, "all, native");
    for (size_t i = 0; i < levels.count; i++)
        text_printf(out, ", %s (%s)", levels.items[i].name, cpus[&levels.items[i] - targets]);
}

target_range platform_targets(const platform *system, const char *cpu, text *error) {
    bool is_x86 = system->architecture == ARCHITECTURE_X86_64;
    target_range all =
        is_x86 ? (target_range){&targets[SSE2], 3} : (target_range){&targets[NEON], 1};
    if (strcmp(cpu, "all") == 0) return all;
    if (strcmp(cpu, "native") == 0) {
        if (system->architecture == host->architecture)
            return (target_range){&all.items[kt_rt_host_isa()], 1};
        text_printf(error, "the cpu cannot be 'native' for %s, on this machine", system->name);
        return (target_range){0};
    }
    for (size_t i = 0; i < TARGET_COUNT; i++)
        if ((i != NEON) == is_x86 && (has_word(targets[i].name, cpu) || has_word(cpus[i], cpu)))
            return (target_range){&targets[i], 1};
    text_printf(error, "there is no cpu '%s' for %s; the known ones are ", cpu, system->name);
    list_cpus(error, all);
    return (target_range){0};
}

const target *target_find(const char *name) {
    return platform_targets(host, name ? name : "native", SHORT_TEXT(8)).items;
}
