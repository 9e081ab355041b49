/* LLVM aborts on a CPU that it does not know, so it sees only those of this table. */
#include "target/target.h"

#include <string.h>

#include "runtime/for_compiler.h"
#include "support/vector.h"

enum { SSE2, AVX2, AVX512, AVX512_SHAPES, NEON, TARGET_COUNT };

static const instruction_costs out_of_order_costs = {
    .scalar = 0.25,
    .store = 2,
    .gathered_lane = 1.5,
    .scattered_lane = 6,
    .shuffle_step = 3,
    .divide = 8,
    .transcendental = 20,
    .composite = 100,
    .parallel_loop = 48000,
};

/* What the cores of desktops, servers and phones have in common. */
#define APPLICATION_CORE(level2_kib)                                                     \
    .busy_accumulators = 8, .cores = 16, .most_cores = 64, .costs = &out_of_order_costs, \
    .cache = {                                                                           \
        .line = 64, .level1 = 32 << 10, .level2 = (level2_kib) << 10, .aliasing_stride = 1024}

#define AVX512_REGISTERS                                                                           \
    .vector_bytes = 64, .vector_registers = 32, .has_fma = true, .has_masked_loads = true,         \
    .has_masked_stores = true, .has_gathers = true, .converts_f16 = true, .bytes = BYTES_IN_PAIRS, \
    .mixes_byte_signs = true

/* Levels, not single CPUs, so that results do not depend on the machine that compiled them. */
static const target targets[TARGET_COUNT] = {
    [SSE2] =
        {
            .name = "sse2",
            .cpus = "x86-64 x86-64-v2 nehalem sandybridge ivybridge goldmont",
            .llvm_cpu = "x86-64",
            .architecture = ARCHITECTURE_X86_64,
            .isa = KT_RT_ISA_BASELINE,
            .vector_bytes = 16,
            .vector_registers = 16,
            .mixes_byte_signs = true,
            APPLICATION_CORE(256),
        },
    [AVX2] =
        {
            .name = "avx2",
            .cpus = "x86-64-v3 haswell broadwell skylake alderlake raptorlake znver1 znver2 znver3",
            .llvm_cpu = "x86-64-v3",
            .architecture = ARCHITECTURE_X86_64,
            .isa = KT_RT_ISA_AVX2,
            .vector_bytes = 32,
            .vector_registers = 16,
            .has_fma = true,
            .has_masked_loads = true,
            .converts_f16 = true,
            .bytes = BYTES_IN_PAIRS,
            .mixes_byte_signs = true,
            APPLICATION_CORE(512),
        },
    [AVX512] =
        {
            .name = "avx512",
            .cpus =
                "x86-64-v4 skylake-avx512 cascadelake icelake-server sapphirerapids znver4 znver5",
            .llvm_cpu = "x86-64-v4",
            .architecture = ARCHITECTURE_X86_64,
            .isa = KT_RT_ISA_AVX512,
            AVX512_REGISTERS,
            APPLICATION_CORE(1024),
        },
    /* For tests: AVX-512's tiles and bits, from AVX2's instructions. */
    [AVX512_SHAPES] =
        {
            .name = "avx512-shapes",
            .cpus = "",
            .llvm_cpu = "x86-64-v3",
            .architecture = ARCHITECTURE_X86_64,
            .isa = KT_RT_ISA_AVX2,
            AVX512_REGISTERS,
            APPLICATION_CORE(1024),
        },
    [NEON] =
        {
            .name = "neon",
            .cpus = "armv8-a cortex-a53 cortex-a55 cortex-a72 cortex-a76 cortex-a78 neoverse-n1 "
                    "neoverse-n2 neoverse-v1 neoverse-v2 apple-m1 apple-m2 apple-m3 apple-m4",
            .llvm_cpu = "generic",
            .architecture = ARCHITECTURE_AARCH64,
            .isa = KT_RT_ISA_BASELINE,
            .vector_bytes = 16,
            .vector_registers = 32,
            .has_fma = true,
            .converts_f16 = true,
            APPLICATION_CORE(512),
        },
};

/* The levels that an object holds by default, indexed by their kt_rt_isa. */
static const target_range all_levels[] = {
    [ARCHITECTURE_X86_64] = {&targets[SSE2], AVX512 - SSE2 + 1},
    [ARCHITECTURE_AARCH64] = {&targets[NEON], 1},
};

target_range platform_targets(const platform *system, const char *cpu, text *error) {
    target_range all = all_levels[system->architecture];
    if (strcmp(cpu, "all") == 0) return all;
    if (strcmp(cpu, "native") == 0) {
        if (system->architecture == platform_find(NULL, NULL)->architecture)
            return (target_range){&all.items[kt_rt_host_isa()], 1};
        text_printf(error, "the cpu cannot be 'native' for %s, on this machine", system->name);
        return (target_range){0};
    }
    for (const target *t = targets; t < targets + TARGET_COUNT; t++)
        if (t->architecture == system->architecture &&
            (strcmp(t->name, cpu) == 0 || text_has_word(t->cpus, cpu)))
            return (target_range){t, 1};
    text_printf(error, "there is no cpu '%s' for %s; the known ones are all, native", cpu,
                system->name);
    FOR_EACH (level, all)
        text_printf(error, ", %s (%s)", level->name, level->cpus);
    return (target_range){0};
}

const target *target_find(const char *name) {
    return platform_targets(platform_find(NULL, NULL), name ? name : "native", SHORT_TEXT(8)).items;
}
