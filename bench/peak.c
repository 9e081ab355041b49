#include "peak.h"

#include <math.h>
#include <time.h>

enum { ROUNDS = 200000, BURSTS = 10 };

static volatile float opaque = 0.5F;

#define FOR_EACH(i, count) _Pragma("GCC unroll 24") for (int i = 0; i < count; i++)

/* The body of a function that returns how many operations it did. Enough independent chains hide
 * the latency of a multiply-add, and the volatiles keep the compiler from folding them. */
#define PEAK_LOOP(vector, chains, splat, multiply_add)       \
    vector factor = splat(opaque), sums[chains];             \
    FOR_EACH (i, chains)                                     \
        sums[i] = splat(opaque);                             \
    for (int round = 0; round < ROUNDS; round++)             \
        FOR_EACH (i, chains)                                 \
            sums[i] = multiply_add(sums[i], factor, factor); \
    volatile vector kept;                                    \
    FOR_EACH (i, chains)                                     \
        kept = sums[i];                                      \
    return 2.0 * ROUNDS * chains * sizeof kept / sizeof(float)

typedef struct {
    const char *name;
    double (*run)(void);
} peak_loop;

#if defined(__x86_64__)

#include <immintrin.h>

#define SSE2_MULTIPLY_ADD(a, b, c) _mm_add_ps(_mm_mul_ps(a, b), c)

static double run_sse2(void) {
    PEAK_LOOP(__m128, 14, _mm_set1_ps, SSE2_MULTIPLY_ADD);
}

__attribute__((target("avx2,fma"))) static double run_avx2(void) {
    PEAK_LOOP(__m256, 12, _mm256_set1_ps, _mm256_fmadd_ps);
}

__attribute__((target("avx512f"))) static double run_avx512(void) {
    PEAK_LOOP(__m512, 24, _mm512_set1_ps, _mm512_fmadd_ps);
}

static peak_loop widest_loop(void) {
    if (__builtin_cpu_supports("avx512f")) return (peak_loop){"AVX-512", run_avx512};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (peak_loop){"AVX2", run_avx2};
    return (peak_loop){"SSE2", run_sse2};
}

#else

#include <arm_neon.h>

static double run_neon(void) {
    PEAK_LOOP(float32x4_t, 24, vdupq_n_f32, vfmaq_f32);
}

static peak_loop widest_loop(void) {
    return (peak_loop){"NEON", run_neon};
}

#endif

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

const char *peak_instruction_set(void) {
    return widest_loop().name;
}

/* The best of several short bursts: one that is preempted would flatter every share. */
double measure_peak(void) {
    double best = 0;
    for (int burst = 0; burst < BURSTS; burst++) {
        double start = seconds_now();
        double operations = widest_loop().run();
        best = fmax(best, operations / (seconds_now() - start));
    }
    return best;
}
