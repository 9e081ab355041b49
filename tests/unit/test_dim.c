/* Symbolic sizes against plain integer arithmetic, on random expressions. */
#include <inttypes.h>

#include "ir/dim.h"
#include "tests/support/expect.h"

/* The symbols are the sizes n <= 6 and m <= 4, and the indices i < 5, j < n and k < 2m + 1. */
enum { SYMBOLS = 5, POINTS = 48, EXPRESSIONS = 40, WORLDS = 250, LARGEST = 100000 };

/* An expression, and what it must be at each sampled point. */
typedef struct {
    kt_dim dim;
    int64_t values[POINTS];
} sample;

typedef struct {
    arena memory;
    dim_pool pool;
    uint64_t random;
    kt_dim symbols[SYMBOLS];
    int64_t points[POINTS][SYMBOLS];
    size_t count;
    sample samples[EXPRESSIONS];
} world;

static int64_t below(world *w, int64_t limit) {
    return (int64_t)(test_next_random(&w->random) % limit);
}

static const sample *any_sample(world *w) {
    return &w->samples[below(w, (int64_t)w->count)];
}

/* Reads the stored form directly, so as not to lean on the code under test. */
static int64_t value_at(const world *w, kt_dim dim, const int64_t *point) {
    const dim_expr *expr = dim_expr_of(&w->pool, dim);
    if (!expr) return dim;
    for (int s = 0; s < SYMBOLS; s++)
        if (w->symbols[s] == dim) return point[s];
    int64_t a = value_at(w, expr->a, point), b = value_at(w, expr->b, point), sum = 0;
    switch (expr->kind) {
    case DIM_DIV: return floor_div(a, b);
    case DIM_MOD: return a - floor_div(a, b) * b;
    case DIM_MIN: return MIN(a, b);
    case DIM_MAX: return MAX(a, b);
    default: break;
    }
    FOR_EACH (term, expr->terms) {
        int64_t product = term->coefficient;
        for (const kt_dim *atom = term->atoms; *atom; atom++)
            product *= value_at(w, *atom, point);
        sum += product;
    }
    return sum;
}

static void check_value(world *w, kt_dim dim, const int64_t *point, int64_t expected,
                        const char *what) {
    int64_t actual = value_at(w, dim, point);
    if (actual != expected)
        cr_assert_fail("%s gave %s, which is %" PRId64 " and not %" PRId64, what,
                       DIM_TEXT(&w->pool, dim), actual, expected);
}

enum { ADD, SUB, MUL, LEAST, GREATEST, DIV, CEIL_DIV, MOD, OPERATIONS };

static int64_t on_integers(int operation, int64_t a, int64_t b) {
    switch (operation) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case LEAST: return MIN(a, b);
    case GREATEST: return MAX(a, b);
    case DIV: return (int64_t)floor((double)a / (double)b);
    case CEIL_DIV: return (int64_t)ceil((double)a / (double)b);
    default: return (a % b + b) % b;
    }
}

static void add_random_sample(world *w) {
    static kt_dim (*const on_dims[])(dim_pool *, kt_dim, kt_dim) = {
        dim_add, dim_sub, dim_mul, dim_min, dim_max, dim_div, dim_ceil_div, dim_mod};
    int operation = (int)below(w, OPERATIONS);
    const sample *a = any_sample(w), *b = any_sample(w);
    if (operation >= DIV && dim_lowest(&w->pool, b->dim) < 1) return;
    sample result = {on_dims[operation](&w->pool, a->dim, b->dim)};
    bool is_usable = !w->pool.overflowed;
    w->pool.overflowed = false;
    for (int p = 0; p < POINTS; p++) {
        result.values[p] = on_integers(operation, a->values[p], b->values[p]);
        is_usable &= imaxabs(result.values[p]) < LARGEST;
    }
    if (is_usable) w->samples[w->count++] = result;
}

static void populate(world *w) {
    dim_pool *pool = &w->pool;
    pool->memory = &w->memory;
    kt_dim n = w->symbols[0] = dim_new_size(pool, "n", 6);
    kt_dim m = w->symbols[1] = dim_new_size(pool, "m", 4);
    w->symbols[2] = dim_new_index(pool, 5);
    w->symbols[3] = dim_new_index(pool, n);
    w->symbols[4] = dim_new_index(pool, dim_mul_add(pool, m, 2, 1));
    for (int p = 0; p < POINTS; p++) {
        int64_t *point = w->points[p];
        point[0] = 1 + below(w, 6);
        point[1] = below(w, 5);
        point[2] = below(w, 5);
        point[3] = below(w, point[0]);
        point[4] = below(w, 2 * point[1] + 1);
    }
    for (; w->count < 2 * SYMBOLS; w->count++) {
        sample *leaf = &w->samples[w->count];
        leaf->dim = w->count < SYMBOLS ? w->symbols[w->count] : below(w, 12) - 3;
        for (int p = 0; p < POINTS; p++)
            leaf->values[p] = w->count < SYMBOLS ? w->points[p][w->count] : leaf->dim;
    }
    while (w->count < EXPRESSIONS)
        add_random_sample(w);
}

/* Calls `check` on every expression of many worlds; returns how often it had something to check. */
static size_t for_random_samples(bool (*check)(world *, const sample *)) {
    size_t checked = 0;
    for (uint64_t seed = 0; seed < WORLDS; seed++) {
        world w = {.random = seed};
        populate(&w);
        for (size_t i = 0; i < w.count; i++) {
            checked += check(&w, &w.samples[i]);
            w.pool.overflowed = false;
        }
        arena_free(&w.memory);
    }
    return checked;
}

static bool check_values_and_bounds(world *w, const sample *x) {
    for (int p = 0; p < POINTS; p++) {
        check_value(w, x->dim, w->points[p], x->values[p], "arithmetic");
        if (x->values[p] < dim_lowest(&w->pool, x->dim) ||
            x->values[p] > dim_highest(&w->pool, x->dim))
            cr_assert_fail("%s reaches %" PRId64 ", outside its bounds", DIM_TEXT(&w->pool, x->dim),
                           x->values[p]);
    }
    return !dim_is_constant(x->dim);
}

Test(dim, values_and_bounds) {
    cr_expect_gt(for_random_samples(check_values_and_bounds), 3000);
}

static bool check_proof(world *w, const sample *x) {
    const sample *y = any_sample(w);
    if (!dim_proves_at_most(&w->pool, x->dim, y->dim) || w->pool.overflowed) return false;
    for (int p = 0; p < POINTS; p++)
        if (x->values[p] > y->values[p])
            cr_assert_fail("%s <= %s was proved, but is false", DIM_TEXT(&w->pool, x->dim),
                           DIM_TEXT(&w->pool, y->dim));
    return true;
}

Test(dim, proofs_are_sound) {
    cr_expect_gt(for_random_samples(check_proof), 1000);
}

static bool check_substitution(world *w, const sample *x) {
    const sample *y = any_sample(w);
    kt_dim index = dim_mod(&w->pool, y->dim, 5);
    kt_dim replaced = dim_substitute(&w->pool, x->dim, 1, &w->symbols[2], &index);
    if (w->pool.overflowed) return false;
    for (int p = 0; p < POINTS; p++) {
        const int64_t *at = w->points[p];
        const int64_t moved[] = {at[0], at[1], on_integers(MOD, y->values[p], 5), at[3], at[4]};
        check_value(w, replaced, at, value_at(w, x->dim, moved), "substituting an expression");
    }
    cr_assert_eq(dim_substitute(&w->pool, x->dim, SYMBOLS, w->symbols, w->points[0]), x->values[0]);
    return replaced != x->dim;
}

Test(dim, substitution) {
    cr_expect_gt(for_random_samples(check_substitution), 500);
}

static bool check_stride(world *w, const sample *x) {
    kt_dim stride, i = w->symbols[2];
    if (!dim_stride(&w->pool, x->dim, i, &stride)) return false;
    for (int p = 0; p < POINTS; p++) {
        const int64_t *at = w->points[p], start[] = {at[0], at[1], 0, at[3], at[4]};
        int64_t expected = x->values[p] - value_at(w, stride, at) * at[2];
        check_value(w, x->dim, start, expected, "stepping back by the stride");
    }
    return stride != 0;
}

Test(dim, strides) {
    cr_expect_gt(for_random_samples(check_stride), 300);
}

static bool check_recombining(world *w, const sample *x) {
    dim_pool *pool = &w->pool;
    int64_t divisor = 2 + below(w, 5), scale = 1 + below(w, 3);
    kt_dim whole = dim_mul(pool, dim_div(pool, x->dim, divisor), divisor * scale);
    kt_dim split = dim_mul_add(pool, dim_mod(pool, x->dim, divisor), scale, whole);
    kt_dim joined = dim_recombine(pool, split);
    if (pool->overflowed) return false;
    for (int p = 0; p < POINTS; p++)
        check_value(w, joined, w->points[p], x->values[p] * scale, "recombining");
    return joined != split;
}

Test(dim, recombining_keeps_the_value) {
    cr_expect_gt(for_random_samples(check_recombining), 1000);
}

Test(dim, index_arithmetic_simplifies) {
    arena memory = {0};
    dim_pool *p = &(dim_pool){&memory};
    kt_dim n = dim_new_size(p, "n", 100), row = dim_new_index(p, 7), column = dim_new_index(p, n);
    kt_dim offset = dim_mul_add(p, row, n, column), flat = dim_new_index(p, 60);
    cr_expect_eq(dim_div(p, offset, n), row);
    cr_expect_eq(dim_mod(p, offset, n), column);
    cr_expect(dim_proves_at_most(p, offset, dim_mul_add(p, n, 7, -1)));
    cr_expect_not(dim_proves_at_most(p, offset, dim_mul_add(p, n, 7, -2)));
    cr_expect_eq(dim_recombine(p, dim_mul_add(p, dim_div(p, flat, 6), 6, dim_mod(p, flat, 6))),
                 flat);
    cr_expect_eq(dim_mul(p, dim_add(p, n, 1), dim_sub(p, n, 1)), dim_mul_add(p, n, n, -1));
    cr_expect_str_eq(DIM_TEXT(p, dim_div(p, dim_mul_add(p, n, 3, 5), 2)), "div(3*n+1,2)+2");
    arena_free(&memory);
}

Test(dim, a_size_that_may_be_zero_divides_only_its_multiples) {
    arena memory = {0};
    dim_pool *p = &(dim_pool){&memory};
    kt_dim n = dim_new_size(p, "n", 100), at_most_one = dim_new_size(p, "m", 1);
    cr_expect(dim_is_multiple(p, 12, 4));
    cr_expect(dim_is_multiple(p, dim_mul(p, n, at_most_one), at_most_one));
    cr_expect_not(dim_is_multiple(p, 13, 4));
    cr_expect_not(dim_is_multiple(p, 6, 0));
    cr_expect_not(dim_is_multiple(p, 6, at_most_one));
    cr_expect_not(dim_is_multiple(p, n, at_most_one));
    arena_free(&memory);
}

Test(dim, foreign_handles_and_overflow_are_noticed) {
    arena memory = {0};
    dim_pool pool = {&memory}, other = {&memory};
    kt_dim n = dim_new_size(&pool, "n", 9);
    dim_new_size(&other, "n", 9);
    cr_expect_null(dim_expr_of(&other, n));
    cr_expect_null(dim_expr_of(&pool, n + 1));
    dim_mul(&pool, (int64_t)1 << 40, (int64_t)1 << 40);
    cr_expect(pool.overflowed);
    arena_free(&memory);
}
