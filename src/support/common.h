/* Small arithmetic helpers. */
#ifndef SUPPORT_COMMON_H
#define SUPPORT_COMMON_H

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

static inline int64_t floor_div(int64_t a, int64_t positive) {
    return a / positive - (a % positive < 0);
}

static inline int64_t ceil_div(int64_t a, int64_t positive) {
    return a / positive + (a % positive > 0);
}

static inline int64_t round_up(int64_t a, int64_t multiple) {
    return ceil_div(a, multiple) * multiple;
}

static inline int64_t gcd(int64_t a, int64_t b) {
    return b ? gcd(b, a % b) : a < 0 ? -a : a;
}

#endif
