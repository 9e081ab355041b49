/* Seeded choices. */
#ifndef TESTS_FUZZ_RANDOM_H
#define TESTS_FUZZ_RANDOM_H

#include <stdbool.h>

#include "support/common.h"

typedef struct {
    uint64_t state;
} rng;

/* SplitMix64. */
static inline uint64_t random_bits(rng *r) {
    uint64_t z = r->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* What is drawn by name, and not by position, stays the same while a function shrinks. */
static inline rng rng_named(uint64_t seed, const char *name) {
    rng r = {seed};
    for (; *name; name++)
        r.state = random_bits(&r) + *name;
    return r;
}

/* 0 if there is no choice. */
static inline int below(rng *r, int64_t count) {
    return count > 0 ? (int)(random_bits(r) % (uint64_t)count) : 0;
}

static inline int between(rng *r, int lowest, int highest) {
    return lowest + below(r, highest - lowest + 1);
}

static inline bool chance(rng *r, int percent) {
    return below(r, 100) < percent;
}

/* In [0, 1). */
static inline double random_fraction(rng *r) {
    return (double)(random_bits(r) >> 11) * 0x1p-53;
}

#define ONE_OF(r, ...) \
    ((const int[]){__VA_ARGS__}[below(r, COUNT_OF(((const int[]){__VA_ARGS__})))])

#endif
