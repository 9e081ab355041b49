/* What the passes and the emitter know about a CPU. No other file holds a fact of a machine. */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "runtime/abi.h"
#include "target/platform.h"

/* In units of one plain vector instruction. */
typedef struct instruction_costs {
    double scalar;         /* it runs on other units, beside the vector work */
    double store;          /* of a whole vector */
    double gathered_lane;  /* a load of each lane from an address of its own */
    double scattered_lane; /* each is taken out of its vector, and dirties a cache line */
    double shuffle_step;   /* one halving of a vector, to add up its lanes */
    int divide;            /* or a square root */
    int transcendental;    /* exp or tanh: so many instructions, each waiting for the last */
    int composite;         /* pow, rem, or a draw of random bits */
    double streamed_byte;  /* of weights that come from memory */
    double parallel_loop;  /* the least work that is worth waking the threads for */
} instruction_costs;

typedef struct cache_sizes {
    int64_t line;
    int64_t level1, level2;  /* each private to a core */
    int64_t aliasing_stride; /* rows this far apart fall into few of the first level's sets */
    int ways;                /* the lines in each of those; 0 if it does not matter */
} cache_sizes;

/* Ways to add four products of bytes to each 32-bit lane, from the slowest on. */
enum { BYTES_IN_A_LANE = 4 };
typedef enum {
    BYTES_WIDENED,  /* to 16 bits, the even ones and then the odd ones */
    BYTES_IN_PAIRS, /* two products add up in 16 bits, if they fit: pmaddubsw or smlal */
    BYTES_BY_FOURS, /* in one instruction: vpdpbusd or sdot */
    BYTES_APART,    /* none of these: a load widens each byte to a lane of its own, as on Helium */
} byte_products;

/* The factors that those ways take. */
typedef enum {
    SIGNED_BY_SIGNED,
    SIGNED_BY_UNSIGNED, /* in either order */
    EITHER_BY_SIGNED,
} byte_signs;

/* One level of an architecture's instruction set (ISA), with a typical CPU of that level. */
typedef struct target {
    const char *name;
    const char *cpus; /* the other names that it goes by, separated by spaces */
    const char *llvm_cpu;
    const char *llvm_features; /* beyond those of that CPU, or NULL */
    architecture architecture;
    kt_rt_features features;

    int vector_bytes;
    int vector_registers;
    int busy_accumulators;     /* the latency of a multiply-add, times the units that do them */
    int busy_dot_accumulators; /* the same for BYTES_BY_FOURS */
    bool has_fma;
    bool has_masked_loads;  /* as cheap as plain ones */
    bool has_masked_stores; /* likewise */
    bool has_gathers;       /* that LLVM uses */
    bool converts_f16;
    bool saturates_casts;    /* from a float to an integer, which also take any NaN to 0 */
    bool lacks_f64;          /* in hardware, so f32 models keep clear of it */
    bool is_microcontroller; /* one instruction at a time, and constants in flash, not in RAM */
    int integer_registers;   /* for a tile, if integers are not in the vector registers */
    byte_products bytes;
    byte_signs signs;
    int products_in_flight; /* registers that LLVM fills before it adds any of them up */

    int cores;      /* a chain has a part for each, if it has the work */
    int most_cores; /* a lone kernel has a task for each */
    cache_sizes cache;
    const instruction_costs *costs;
} target;

/* The target's fastest way that is exact for products of at most this magnitude. */
static inline byte_products byte_method(const target *cpu, int64_t largest) {
    return cpu->bytes == BYTES_IN_PAIRS && 2 * largest > INT16_MAX ? BYTES_WIDENED : cpu->bytes;
}

static inline bool has_vectors(const target *cpu) {
    return cpu->vector_bytes > BYTES_IN_A_LANE;
}

/* The width of a real register, which a level for tests has less of than `vector_bytes`. */
static inline unsigned register_bytes(const target *cpu) {
    return cpu->features & KT_RT_AVX512 ? 64 : cpu->features & KT_RT_AVX2 ? 32 : 16;
}

/* Consecutive levels, of which the first is the least. */
typedef struct target_range {
    const target *items;
    size_t count;
    size_t more_for_bytes; /* so many follow that are better only at products of bytes */
} target_range;

/* The levels for "all", "native", or the name of a level or a CPU; none after an error. */
target_range platform_targets(const platform *system, const char *cpu, text *error);

/* One level of this machine's architecture, or NULL. A NULL name is the best that it runs. */
const target *target_find(const char *name);

#endif
