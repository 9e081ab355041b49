/* LLVM aborts on a CPU that it does not know, so it sees only those of this table. */
#include "target/target.h"

#include <string.h>

#include "runtime/for_compiler.h"
#include "support/vector.h"

enum {
    SSE2,
    AVX2,
    AVX512,
    AVX2_VNNI,
    AVX512_VNNI,
    AVX512_SHAPES,
    AVX2_VNNI_SHAPES,
    AVX512_VNNI_SHAPES,
    NEON,
    NEON_DOT,
    NEON_I8MM,
    ARMV7_NEON,
    RVV,
    SIMD128,
    CORTEX_M4,
    CORTEX_M7,
    CORTEX_M55,
    TARGET_COUNT,
};

static const instruction_costs out_of_order_costs = {
    .scalar = 0.25,
    .store = 2,
    .gathered_lane = 1.5,
    .scattered_lane = 6,
    .shuffle_step = 3,
    .divide = 8,
    .transcendental = 20,
    .composite = 100,
    .streamed_byte = 0.5,
    .parallel_loop = 48000,
};

/* Cores such as the Cortex-A7. Their NEON has no division and no f64, which go a lane at a time. */
static const instruction_costs armv7_costs = {
    .scalar = 0.5,
    .store = 1.5,
    .gathered_lane = 1.5,
    .scattered_lane = 4,
    .shuffle_step = 2,
    .divide = 24,
    .transcendental = 26,
    .composite = 200,
    .parallel_loop = 16000,
};

/* Cores that issue in order. A lane enters or leaves a vector by a slide of the whole. */
static const instruction_costs rvv_costs = {
    .scalar = 0.5,
    .store = 2,
    .gathered_lane = 2,
    .scattered_lane = 4,
    .shuffle_step = 4,
    .divide = 16,
    .transcendental = 20,
    .composite = 100,
    .parallel_loop = 24000,
};

/* An engine translates each instruction for an application core, and folds fewer addresses. */
static const instruction_costs wasm_costs = {
    .scalar = 0.5,
    .store = 2,
    .gathered_lane = 2,
    .scattered_lane = 6,
    .shuffle_step = 3,
    .divide = 8,
    .transcendental = 26,
    .composite = 120,
    .parallel_loop = 48000,
};

/* More work than one core ever gets. */
#define NEVER 1e12

/* In cycles. A "vector" of the M4 and the M7 is one number. */
static const instruction_costs cortex_m4_costs = {
    .scalar = 1,
    .store = 1,
    .gathered_lane = 1,
    .scattered_lane = 1,
    .shuffle_step = 1,
    .divide = 14,
    .transcendental = 40,
    .composite = 300,
    .parallel_loop = NEVER,
};

/* It issues an integer instruction beside another. */
static const instruction_costs cortex_m7_costs = {
    .scalar = 0.5,
    .store = 1,
    .gathered_lane = 1,
    .scattered_lane = 1,
    .shuffle_step = 1,
    .divide = 16,
    .transcendental = 40,
    .composite = 200,
    .parallel_loop = NEVER,
};

/* In vector instructions, which take two cycles. Helium has no division. */
static const instruction_costs cortex_m55_costs = {
    .scalar = 0.5,
    .store = 1,
    .gathered_lane = 1.5,
    .scattered_lane = 2,
    .shuffle_step = 2,
    .divide = 32,
    .transcendental = 30,
    .composite = 400,
    .parallel_loop = NEVER,
};

/* The "caches" only size the blocks that passes cut work into, and so the RAM that those take. */
#define MICROCONTROLLER(core)                                                                \
    .name = (core), .cpus = "", .llvm_cpu = (core), .architecture = ARCHITECTURE_CORTEX_M,   \
    .is_microcontroller = true, .saturates_casts = true, .lacks_f64 = true, .has_fma = true, \
    .signs = EITHER_BY_SIGNED, .cores = 1, .most_cores = 1,                                  \
    .cache = {.line = 32, .level1 = 8 << 10, .level2 = 32 << 10, .aliasing_stride = 1 << 20}

/* What the cores of small boards have in common. They share their second level of cache. */
#define BOARD_CORE                                        \
    .busy_accumulators = 4, .cores = 4, .most_cores = 16, \
    .cache = {.line = 64, .level1 = 32 << 10, .level2 = 128 << 10, .aliasing_stride = 1024}

/* What the cores of desktops, servers and phones have in common. */
#define APPLICATION_CORE(level2_kib)                                                    \
    .busy_accumulators = 8, .busy_dot_accumulators = 10, .cores = 16, .most_cores = 64, \
    .costs = &out_of_order_costs,                                                       \
    .cache = {.line = 64,                                                               \
              .level1 = 32 << 10,                                                       \
              .level2 = (level2_kib) << 10,                                             \
              .aliasing_stride = 1024,                                                  \
              .ways = 8}

#define AVX2_CORE                                                                                 \
    .architecture = ARCHITECTURE_X86_64, .vector_bytes = 32, .vector_registers = 16,              \
    .has_fma = true, .has_masked_loads = true, .converts_f16 = true, .signs = SIGNED_BY_UNSIGNED, \
    APPLICATION_CORE(512)

#define AVX512_CORE                                                                             \
    .architecture = ARCHITECTURE_X86_64, .vector_bytes = 64, .vector_registers = 32,            \
    .has_fma = true, .has_masked_loads = true, .has_masked_stores = true, .converts_f16 = true, \
    .signs = SIGNED_BY_UNSIGNED, APPLICATION_CORE(1024)

#define NEON_CORE                                                                           \
    .llvm_cpu = "generic", .architecture = ARCHITECTURE_AARCH64, .vector_bytes = 16,        \
    .vector_registers = 32, .has_fma = true, .converts_f16 = true, .saturates_casts = true, \
    APPLICATION_CORE(512)

/* For tests: the tiles and bits of another level, from AVX2's instructions. */
#define SHAPES_OF(level) \
    .name = level "-shapes", .cpus = "", .llvm_cpu = "x86-64-v3", .features = KT_RT_AVX2

/* Levels, not single CPUs, so that results do not depend on the machine that compiled them. */
static const target targets[TARGET_COUNT] = {
    [SSE2] =
        {
            .name = "sse2",
            .cpus = "x86-64 x86-64-v2 nehalem sandybridge ivybridge goldmont",
            .llvm_cpu = "x86-64",
            .architecture = ARCHITECTURE_X86_64,
            .vector_bytes = 16,
            .vector_registers = 16,
            .signs = SIGNED_BY_UNSIGNED,
            APPLICATION_CORE(256),
        },
    [AVX2] =
        {
            .name = "avx2",
            .cpus = "x86-64-v3 haswell broadwell skylake znver1 znver2 znver3",
            .llvm_cpu = "x86-64-v3",
            .features = KT_RT_AVX2,
            .bytes = BYTES_IN_PAIRS,
            AVX2_CORE,
        },
    [AVX512] =
        {
            .name = "avx512",
            .cpus = "x86-64-v4 skylake-avx512",
            .llvm_cpu = "x86-64-v4",
            .features = KT_RT_AVX2 | KT_RT_AVX512,
            .bytes = BYTES_IN_PAIRS,
            AVX512_CORE,
        },
    [AVX2_VNNI] =
        {
            .name = "avx2-vnni",
            .cpus = "alderlake raptorlake",
            .llvm_cpu = "x86-64-v3",
            .llvm_features = "+avxvnni",
            .features = KT_RT_AVX2 | KT_RT_AVX_VNNI,
            .bytes = BYTES_BY_FOURS,
            AVX2_CORE,
        },
    [AVX512_VNNI] =
        {
            .name = "avx512-vnni",
            .cpus = "cascadelake icelake-server sapphirerapids znver4 znver5",
            .llvm_cpu = "x86-64-v4",
            .llvm_features = "+avx512vnni",
            .features = KT_RT_AVX2 | KT_RT_AVX512 | KT_RT_AVX512_VNNI,
            .bytes = BYTES_BY_FOURS,
            AVX512_CORE,
        },
    [AVX512_SHAPES] = {SHAPES_OF("avx512"), .bytes = BYTES_IN_PAIRS, AVX512_CORE},
    [AVX2_VNNI_SHAPES] = {SHAPES_OF("avx2-vnni"), .bytes = BYTES_BY_FOURS, AVX2_CORE},
    [AVX512_VNNI_SHAPES] = {SHAPES_OF("avx512-vnni"), .bytes = BYTES_BY_FOURS, AVX512_CORE},
    [NEON] =
        {
            .name = "neon",
            .cpus = "armv8-a cortex-a53 cortex-a72",
            .bytes = BYTES_IN_PAIRS,
            .products_in_flight = 6,
            NEON_CORE,
        },
    [NEON_DOT] =
        {
            .name = "neon-dot",
            .cpus = "cortex-a55 cortex-a76 cortex-a78 neoverse-n1 apple-m1",
            .llvm_features = "+dotprod",
            .features = KT_RT_NEON_DOT,
            .bytes = BYTES_BY_FOURS,
            NEON_CORE,
        },
    [NEON_I8MM] =
        {
            .name = "neon-i8mm",
            .cpus = "neoverse-n2 neoverse-v1 neoverse-v2 apple-m2 apple-m3 apple-m4",
            .llvm_features = "+dotprod,+i8mm",
            .features = KT_RT_NEON_DOT | KT_RT_NEON_I8MM,
            .bytes = BYTES_BY_FOURS,
            .signs = EITHER_BY_SIGNED,
            NEON_CORE,
        },
    /* Without VFPv4's fused multiply-add, so that the Cortex-A8 and A9 run it too. */
    [ARMV7_NEON] =
        {
            .name = "armv7-neon",
            .cpus = "armv7-a cortex-a5 cortex-a7 cortex-a8 cortex-a9 cortex-a15 cortex-a17",
            .llvm_cpu = "generic",
            .architecture = ARCHITECTURE_ARMV7,
            .vector_bytes = 16,
            .vector_registers = 16,
            .costs = &armv7_costs,
            BOARD_CORE,
        },
    /* V has at least 128 bits. A longer register runs the same code, in its first lanes. */
    [RVV] =
        {
            .name = "rvv",
            .cpus = "rv64gcv spacemit-x60 sifive-x280 sifive-p670",
            .llvm_cpu = "generic-rv64",
            .architecture = ARCHITECTURE_RISCV64,
            .vector_bytes = 16,
            .vector_registers = 31, /* v0 holds masks */
            .has_fma = true,
            .has_masked_loads = true,
            .has_masked_stores = true,
            .has_gathers = true,
            .costs = &rvv_costs,
            BOARD_CORE,
        },
    [SIMD128] =
        {
            .name = "simd128",
            .cpus = "",
            .llvm_cpu = "generic",
            .architecture = ARCHITECTURE_WASM32,
            .vector_bytes = 16,
            .vector_registers = 14, /* what engines leave of x86-64's */
            .busy_accumulators = 8,
            .signs = SIGNED_BY_UNSIGNED,
            .cores = 1,
            .most_cores = 1,
            .cache = {.line = 64, .level1 = 32 << 10, .level2 = 256 << 10, .aliasing_stride = 1024},
            .costs = &wasm_costs,
        },
    /* Of 32 float registers, tiles take half: larger ones gain little, and fill the flash. */
    [CORTEX_M4] =
        {
            .vector_bytes = 4,
            .vector_registers = 16,
            .integer_registers = 11,
            .busy_accumulators = 2,
            .costs = &cortex_m4_costs,
            MICROCONTROLLER("cortex-m4"),
        },
    /* Many an M7 and M55 is made without the f64 unit. */
    [CORTEX_M7] =
        {
            .llvm_features = "-fp64",
            .vector_bytes = 4,
            .vector_registers = 24,
            .integer_registers = 11,
            .busy_accumulators = 4,
            .costs = &cortex_m7_costs,
            MICROCONTROLLER("cortex-m7"),
        },
    [CORTEX_M55] =
        {
            .llvm_features = "-fp64",
            .vector_bytes = 16,
            .vector_registers = 8,
            .busy_accumulators = 2,
            .has_masked_loads = true,
            .has_masked_stores = true,
            .bytes = BYTES_APART,
            .costs = &cortex_m55_costs,
            MICROCONTROLLER("cortex-m55"),
        },
};

/* The levels that an object holds by default. */
static const target_range all_levels[] = {
    [ARCHITECTURE_X86_64] = {&targets[SSE2], AVX512 - SSE2 + 1, AVX512_VNNI - AVX512},
    [ARCHITECTURE_AARCH64] = {&targets[NEON], 1, NEON_I8MM - NEON},
    [ARCHITECTURE_ARMV7] = {&targets[ARMV7_NEON], 1},
    [ARCHITECTURE_RISCV64] = {&targets[RVV], 1},
    [ARCHITECTURE_WASM32] = {&targets[SIMD128], 1},
};

static const target *best_for_host(target_range levels) {
    const target *best = levels.items;
    FOR_EACH (level, levels)
        if (level->features > best->features && kt_rt_host_has(level->features)) best = level;
    return best;
}

static target_range only_level(const platform *system, const char *cpu, text *error) {
    const target *t = &targets[CORTEX_M4];
    while (strcmp(t->name, system->name) != 0)
        t++;
    if (strcmp(cpu, "all") == 0 || strcmp(cpu, t->name) == 0) return (target_range){t, 1};
    text_printf(error, "there is no cpu '%s' for %s, which is one cpu itself", cpu, system->name);
    return (target_range){0};
}

target_range platform_targets(const platform *system, const char *cpu, text *error) {
    if (platform_is_bare(system)) return only_level(system, cpu, error);
    target_range all = all_levels[system->architecture];
    if (strcmp(cpu, "all") == 0) return all;
    all.count += all.more_for_bytes;
    if (strcmp(cpu, "native") == 0) {
        if (system->architecture == platform_find(NULL, NULL)->architecture)
            return (target_range){best_for_host(all), 1};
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
