#define _DEFAULT_SOURCE /* for MAP_ANONYMOUS */
#include "tests/ops/data.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PATTERN = 0xA5 };

guarded guarded_new(size_t bytes, bool at_end, size_t gap) {
    size_t page = sysconf(_SC_PAGESIZE), room = round_up((int64_t)(bytes + gap), (int64_t)page);
    unsigned char *all = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED || (room && mprotect(all + page, room, PROT_READ | PROT_WRITE)))
        cr_assert_fail("cannot map %zu bytes", bytes);
    memset(all + page, PATTERN, room);
    return (guarded){all + page + (at_end ? room - bytes : gap), bytes, all + page, room};
}

bool guarded_free(guarded *buffer) {
    size_t page = sysconf(_SC_PAGESIZE);
    memset(buffer->data, PATTERN, buffer->bytes);
    bool intact =
        !buffer->page_bytes || (buffer->pages[0] == PATTERN &&
                                !memcmp(buffer->pages, buffer->pages + 1, buffer->page_bytes - 1));
    munmap(buffer->pages - page, buffer->page_bytes + 2 * page);
    return intact;
}

/* Floats */

typedef struct {
    int digits, least_exponent, greatest_exponent; /* of normal numbers, as powers of two */
} float_format;

static float_format format_of(kt_dtype dtype) {
    switch (dtype) {
    case KT_F16: return (float_format){11, -14, 15};
    case KT_BF16: return (float_format){8, -126, 127};
    case KT_F32: return (float_format){24, -126, 127};
    default: return (float_format){53, -1022, 1023};
    }
}

static double ulp_at(kt_dtype dtype, double value) {
    float_format f = format_of(dtype);
    return ldexp(1, MAX(value ? ilogb(value) : f.least_exponent, f.least_exponent) - f.digits + 1);
}

static double special_float(kt_dtype dtype, int64_t index) {
    float_format f = format_of(dtype);
    double largest = ldexp(2 - ulp_at(dtype, 1), f.greatest_exponent);
    double least_normal = ldexp(1, f.least_exponent), least = ulp_at(dtype, 0);
    const double specials[SPECIAL_COUNT] = {
        NAN,  INFINITY, -INFINITY, 0,      -0.0,   1,       -1,       0.5,          -0.5,  2,
        -2.5, 3,        -3,        0x1p31, 0x1p63, largest, -largest, least_normal, least, -100};
    return specials[index % SPECIAL_COUNT];
}

static int64_t below(uint64_t *random, int64_t limit) {
    return (int64_t)(test_next_random(random) % limit);
}

static double random_float(fill values, kt_dtype dtype, uint64_t *random) {
    if (values == FILL_NON_FINITE && !below(random, 100))
        return special_float(dtype, below(random, 3));
    switch (values) {
    case FILL_ANY:
        if (!below(random, 8)) return special_float(dtype, below(random, SPECIAL_COUNT));
        int spread = below(random, 4) ? 5 : 70;
        double scale = ldexp(1, (int)below(random, 2 * spread) - spread);
        return test_next_uniform(random, -2, 2) * scale;
    case FILL_FACTORS: return (const double[]){0.5, 1, -1, 2}[below(random, 4)];
    case FILL_SMOOTH: return test_next_uniform(random, -1.5, 1.5);
    case FILL_POSITIVE: return test_next_uniform(random, 0.5, 2);
    default: return (double)(below(random, 25) - 12) / 8;
    }
}

/* Integers */

static int64_t special_integer(kt_dtype dtype, int64_t index) {
    int64_t bits = 8 * (int64_t)kt_dtype_size(dtype), top = INT64_MAX >> (64 - bits);
    const int64_t specials[SPECIAL_COUNT] = {
        top,  ~top,     -top, top - 1,  0,  1,  -1,  2,        -2,         3,
        bits, bits - 1, -7,   bits + 1, 64, 10, 255, 16777217, 0x80000081, 0x4000004000000001};
    return specials[index % SPECIAL_COUNT];
}

static uint64_t random_integer(fill values, kt_dtype dtype, uint64_t *random) {
    if (values == FILL_INDEX)
        return below(random, 10) ? below(random, 9) - 1 : special_integer(dtype, below(random, 4));
    uint64_t bits = test_next_random(random);
    if (dtype == KT_BOOL) return bits;
    if (values == FILL_FACTORS) return bits | 1; /* or the product would soon wrap to zero */
    return below(random, 2) ? bits : (uint64_t)(below(random, 80) - 20);
}

void fill_data(fill values, kt_dtype dtype, void *data, int64_t count, size_t input_index,
               int64_t position, uint64_t *random) {
    for (int64_t i = 0; i < count; i++, position++) {
        bool is_special = values == FILL_ANY && position < SPECIAL_PAIRS && dtype != KT_BOOL;
        int64_t special = position + (int64_t)input_index * (position / SPECIAL_COUNT);
        scalar value;
        if (dtype_is_float(dtype))
            value.f =
                is_special ? special_float(dtype, special) : random_float(values, dtype, random);
        else if (is_special)
            value.i = special_integer(dtype, special);
        else
            value.u = random_integer(values, dtype, random);
        scalar_store(dtype, data, i, value);
    }
}

/* Comparing */

static bool floats_match(match rule, kt_dtype dtype, double actual, double expected) {
    if (isnan(expected) || isnan(actual)) return isnan(expected) && isnan(actual);
    if (actual == expected)
        return rule == MATCH_VALUE || rule == MATCH_CLOSE || !signbit(actual) == !signbit(expected);
    if (isinf(expected)) return false;
    double error = fabs(actual - expected);
    if (rule == MATCH_ULPS)
        return error <= (dtype_is_half(dtype) ? 1 : 3) * ulp_at(dtype, expected);
    return rule == MATCH_CLOSE && error <= 128 * ulp_at(dtype, fmax(1, fabs(expected)));
}

int64_t first_mismatch(match rule, kt_dtype dtype, const void *actual, const void *expected,
                       int64_t count) {
    kt_dtype stored = dtype == KT_BOOL ? KT_U8 : dtype; /* a bool must be just 0 or 1 */
    for (int64_t i = 0; i < count; i++) {
        scalar a = scalar_load(stored, actual, i), e = scalar_load(stored, expected, i);
        if (dtype_is_float(dtype) ? !floats_match(rule, dtype, a.f, e.f) : a.u != e.u) return i;
    }
    return -1;
}

const char *print_element(text *out, kt_dtype dtype, const void *data, int64_t index) {
    scalar value = scalar_load(dtype == KT_BOOL ? KT_U8 : dtype, data, index);
    if (dtype_is_float(dtype))
        text_printf(out, "%.*g", dtype == KT_F64 ? 17 : 9, value.f);
    else if (dtype_is_signed(dtype))
        text_printf(out, "%" PRId64, value.i);
    else
        text_printf(out, "%" PRIu64, value.u);
    return text_string(out);
}
