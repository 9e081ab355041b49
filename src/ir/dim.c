#include "ir/dim.h"

#include <inttypes.h>
#include <string.h>

/* Handles lie far apart and carry a tag of their pool, so that `batch + 1` in C, or a size of
 * another graph, is caught instead of meaning some other expression. */
enum { TAG_BITS = 28 };

static kt_dim handle_at(const dim_pool *pool, size_t index) {
    int64_t tag = (int64_t)((uintptr_t)pool * 0x9E3779B97F4A7C15U >> (64 - TAG_BITS));
    return -2 * DIM_LIMIT - ((int64_t)index << TAG_BITS) - tag;
}

static size_t index_of(kt_dim handle) {
    return (size_t)((-2 * DIM_LIMIT - handle) >> TAG_BITS);
}

const dim_expr *dim_expr_of(const dim_pool *pool, kt_dim dim) {
    if (dim > -2 * DIM_LIMIT || index_of(dim) >= pool->exprs.count) return NULL;
    const dim_expr *expr = pool->exprs.items[index_of(dim)];
    return expr->self == dim ? expr : NULL;
}

int64_t dim_lowest(const dim_pool *pool, kt_dim dim) {
    const dim_expr *expr = dim_expr_of(pool, dim);
    return expr ? expr->lowest : dim;
}

int64_t dim_highest(const dim_pool *pool, kt_dim dim) {
    const dim_expr *expr = dim_expr_of(pool, dim);
    return expr ? expr->highest : dim;
}

static uint64_t symbols_in(const dim_pool *pool, kt_dim dim) {
    const dim_expr *expr = dim_expr_of(pool, dim);
    return expr ? expr->symbols : 0;
}

static void count_part(const dim_pool *pool, dim_expr *whole, kt_dim dim) {
    const dim_expr *part = dim_expr_of(pool, dim);
    if (!part) return;
    whole->symbols |= part->symbols;
    whole->depth = MAX(whole->depth, part->depth);
    whole->length = MIN(whole->length + part->length, DIM_LIMIT);
    whole->has_index |= part->has_index;
    whole->last_data = MAX(whole->last_data, part->last_data);
}

static kt_dim give_up(dim_pool *pool) {
    pool->overflowed = true;
    return 0;
}

static kt_dim add_expr(dim_pool *pool, dim_expr expr, const void *key, size_t key_bytes) {
    /* The passes bound their indices themselves, by how far they inline. */
    if (!expr.has_index && (expr.depth > DIM_MAX_DEPTH || expr.length > DIM_MAX_LENGTH))
        return give_up(pool);
    expr.self = handle_at(pool, pool->exprs.count);
    if (expr.kind == DIM_SYMBOL) expr.symbols = (uint64_t)1 << pool->exprs.count % 64;
    dim_expr *stored = arena_copy(pool->memory, &expr, 1, sizeof expr);
    if (!stored || !PUSH(pool->memory, pool->exprs, stored)) return 0;
    if (key) map_put(pool->memory, &pool->interned, key, key_bytes, stored);
    return expr.self;
}

kt_dim dim_new_size(dim_pool *pool, const char *name, int64_t maximum) {
    const char *kept = arena_string(pool->memory, name);
    if (!kept) return 0;
    return add_expr(pool, (dim_expr){DIM_SYMBOL, .highest = maximum, .name = kept}, NULL, 0);
}

kt_dim dim_new_data_size(dim_pool *pool, const char *name, kt_dim limit, size_t number) {
    /* A symbol that can only be 0 would cancel in some expressions and stay in others. */
    dim_expr size = {DIM_SYMBOL, .highest = MAX(dim_highest(pool, limit), 1), .last_data = number,
                     .name = arena_string(pool->memory, name), .extent = limit};
    return size.name ? add_expr(pool, size, NULL, 0) : 0;
}

kt_dim dim_new_index(dim_pool *pool, kt_dim extent) {
    if (extent == 1) return 0;
    int64_t highest = MAX(dim_highest(pool, extent) - 1, 0);
    dim_expr index = {DIM_SYMBOL, .highest = highest, .has_index = true, .extent = extent};
    return add_expr(pool, index, NULL, 0);
}

/* Bounds */

typedef struct {
    int64_t lowest, highest;
} interval;

static int64_t saturating_mul(int64_t a, int64_t b) {
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? DIM_LIMIT : -DIM_LIMIT;
    return MAX(MIN(product, DIM_LIMIT), -DIM_LIMIT);
}

/* Adds two bounds on the side of `unbounded`, which absorbs everything. */
static int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded) {
    if (a == unbounded || b == unbounded) return unbounded;
    return MAX(MIN(a + b, DIM_LIMIT), -DIM_LIMIT);
}

static interval term_bounds(const dim_pool *pool, const dim_term *term) {
    interval range = {term->coefficient, term->coefficient};
    for (const kt_dim *atom = term->atoms; *atom; atom++) {
        int64_t low = dim_lowest(pool, *atom), high = dim_highest(pool, *atom);
        int64_t a = saturating_mul(range.lowest, low), b = saturating_mul(range.lowest, high);
        int64_t c = saturating_mul(range.highest, low), d = saturating_mul(range.highest, high);
        range = (interval){MIN(MIN(a, b), MIN(c, d)), MAX(MAX(a, b), MAX(c, d))};
    }
    return range;
}

static int64_t divide_bound(int64_t bound, int64_t divisor) {
    return bound == DIM_LIMIT || bound == -DIM_LIMIT ? bound : floor_div(bound, MAX(divisor, 1));
}

static interval atom_bounds(const dim_pool *pool, dim_kind kind, kt_dim a, kt_dim b) {
    interval x = {dim_lowest(pool, a), dim_highest(pool, a)};
    interval y = {dim_lowest(pool, b), dim_highest(pool, b)};
    switch (kind) {
    case DIM_DIV:
        return (interval){divide_bound(x.lowest, x.lowest < 0 ? y.lowest : y.highest),
                          divide_bound(x.highest, x.highest < 0 ? y.highest : y.lowest)};
    case DIM_MOD: return (interval){0, MAX(add_bounds(y.highest, -1, DIM_LIMIT), 0)};
    case DIM_MIN: return (interval){MIN(x.lowest, y.lowest), MIN(x.highest, y.highest)};
    default: return (interval){MAX(x.lowest, y.lowest), MAX(x.highest, y.highest)};
    }
}

static kt_dim intern_atom(dim_pool *pool, dim_kind kind, kt_dim a, kt_dim b) {
    const int64_t key[] = {kind, a, b};
    const dim_expr *known = map_get(&pool->interned, key, sizeof key);
    if (known) return known->self;
    interval range = atom_bounds(pool, kind, a, b);
    if (range.lowest == range.highest) return range.lowest;
    dim_expr atom = {kind, .lowest = range.lowest, .highest = range.highest, .a = a, .b = b};
    count_part(pool, &atom, a);
    count_part(pool, &atom, b);
    atom.depth++;
    atom.length++;
    return add_expr(pool, atom, key, sizeof key);
}

/* Polynomials */

typedef struct {
    size_t count;
    dim_term items[DIM_MAX_TERMS];
} polynomial;

/* Older atoms come first, and the constant last. */
static int compare_atoms(const dim_term *a, const dim_term *b) {
    for (int i = 0; a->atoms[i] || b->atoms[i]; i++) {
        if (a->atoms[i] == b->atoms[i]) continue;
        if (!a->atoms[i] || !b->atoms[i]) return a->atoms[i] ? -1 : 1;
        return a->atoms[i] > b->atoms[i] ? -1 : 1;
    }
    return 0;
}

static void add_term(dim_pool *pool, polynomial *sum, dim_term term) {
    if (!term.coefficient) return;
    size_t at = 0;
    while (at < sum->count && compare_atoms(&sum->items[at], &term) < 0)
        at++;
    dim_term *slot = &sum->items[at];
    if (at < sum->count && compare_atoms(slot, &term) == 0) {
        slot->coefficient += term.coefficient;
        if (slot->coefficient >= DIM_LIMIT || slot->coefficient <= -DIM_LIMIT)
            slot->coefficient = give_up(pool);
        if (!slot->coefficient) memmove(slot, slot + 1, (--sum->count - at) * sizeof term);
    } else if (sum->count == DIM_MAX_TERMS || term.coefficient >= DIM_LIMIT ||
               term.coefficient <= -DIM_LIMIT) {
        give_up(pool);
    } else {
        memmove(slot + 1, slot, (sum->count++ - at) * sizeof term);
        *slot = term;
    }
}

static void expand(dim_pool *pool, kt_dim dim, polynomial *out) {
    const dim_expr *expr = dim_expr_of(pool, dim);
    out->count = 0;
    if (expr && expr->kind == DIM_SUM) {
        out->count = expr->terms.count;
        memcpy(out->items, expr->terms.items, out->count * sizeof(dim_term));
    } else {
        add_term(pool, out, expr ? (dim_term){1, {dim}} : (dim_term){.coefficient = dim});
    }
}

static kt_dim intern_sum(dim_pool *pool, const polynomial *sum) {
    const dim_term *first = sum->items;
    if (sum->count == 0) return 0;
    if (sum->count == 1 && !first->atoms[0]) return first->coefficient;
    if (sum->count == 1 && first->coefficient == 1 && !first->atoms[1]) return first->atoms[0];

    size_t bytes = sum->count * sizeof(dim_term);
    const dim_expr *known = map_get(&pool->interned, first, bytes);
    if (known) return known->self;
    dim_expr expr = {DIM_SUM, .terms = {arena_copy(pool->memory, first, bytes, 1), sum->count}};
    if (!expr.terms.items) return 0;
    FOR_EACH (term, expr.terms) {
        interval range = term_bounds(pool, term);
        expr.lowest = add_bounds(expr.lowest, range.lowest, -DIM_LIMIT);
        expr.highest = add_bounds(expr.highest, range.highest, DIM_LIMIT);
        for (const kt_dim *atom = term->atoms; *atom; atom++)
            count_part(pool, &expr, *atom);
    }
    return add_expr(pool, expr, first, bytes);
}

static dim_term multiply_terms(dim_pool *pool, const dim_term *a, const dim_term *b) {
    dim_term product = {.coefficient = saturating_mul(a->coefficient, b->coefficient)};
    const kt_dim *x = a->atoms, *y = b->atoms;
    for (int degree = 0; *x || *y; degree++) {
        if (degree == DIM_MAX_DEGREE) return (dim_term){.coefficient = give_up(pool)};
        product.atoms[degree] = !*y || (*x && *x > *y) ? *x++ : *y++;
    }
    return product;
}

/* False unless the division is exact. */
static bool divide_terms(const dim_term *a, const dim_term *b, dim_term *quotient) {
    if (a->coefficient % b->coefficient) return false;
    *quotient = (dim_term){.coefficient = a->coefficient / b->coefficient};
    const kt_dim *y = b->atoms;
    kt_dim *out = quotient->atoms;
    for (const kt_dim *x = a->atoms; *x; x++) {
        if (*x == *y)
            y++;
        else
            *out++ = *x;
    }
    return !*y;
}

kt_dim dim_mul_add(dim_pool *pool, kt_dim a, kt_dim b, kt_dim addend) {
    if (a == 0 || b == 0) return addend;
    polynomial x, y, sum;
    expand(pool, a, &x);
    expand(pool, b, &y);
    expand(pool, addend, &sum);
    for (size_t i = 0; i < x.count; i++)
        for (size_t j = 0; j < y.count; j++)
            add_term(pool, &sum, multiply_terms(pool, &x.items[i], &y.items[j]));
    return intern_sum(pool, &sum);
}

kt_dim dim_add(dim_pool *pool, kt_dim a, kt_dim b) {
    return dim_mul_add(pool, b, 1, a);
}

kt_dim dim_sub(dim_pool *pool, kt_dim a, kt_dim b) {
    return dim_mul_add(pool, b, -1, a);
}

kt_dim dim_mul(dim_pool *pool, kt_dim a, kt_dim b) {
    return dim_mul_add(pool, a, b, 0);
}

kt_dim dim_product(dim_pool *pool, const kt_dim *factors, size_t count) {
    kt_dim product = 1;
    for (size_t i = 0; i < count; i++)
        product = dim_mul(pool, product, factors[i]);
    return product;
}

/* Comparing */

/* Replaces an index by the end of its range where a sum is least, if that end is known. */
static bool move_to_least(dim_pool *pool, kt_dim *sum, kt_dim atom) {
    const dim_expr *expr = dim_expr_of(pool, atom);
    kt_dim stride;
    if (expr->kind != DIM_SYMBOL || expr->name || !dim_stride(pool, *sum, atom, &stride))
        return false;
    kt_dim end = 0;
    if (dim_lowest(pool, stride) < 0) {
        if (dim_highest(pool, stride) > 0) return false;
        end = dim_sub(pool, expr->extent, 1);
    }
    *sum = dim_substitute(pool, *sum, 1, &atom, &end);
    return true;
}

/* Replaces a data size that lowers a sum by its limit. Indices go first, since they may cancel it.
 */
static bool move_to_limit(dim_pool *pool, kt_dim *sum, kt_dim atom) {
    const dim_expr *expr = dim_expr_of(pool, atom);
    kt_dim stride;
    if (expr->kind != DIM_SYMBOL || !expr->last_data || dim_is_constant(expr->extent) ||
        dim_expr_of(pool, *sum)->has_index || !dim_stride(pool, *sum, atom, &stride) ||
        !dim_is_constant(stride) || stride > 0 ||
        dim_expr_of(pool, *sum)->terms.count + dim_expr_of(pool, expr->extent)->terms.count >=
            DIM_MAX_TERMS)
        return false;
    *sum = dim_substitute(pool, *sum, 1, &atom, &expr->extent);
    return true;
}

bool dim_proves_at_most(dim_pool *pool, kt_dim a, kt_dim b) {
    if (dim_highest(pool, a) <= dim_lowest(pool, b)) return true;
    const dim_expr *left = dim_expr_of(pool, a);
    if (left && left->kind == DIM_MOD && dim_add(pool, b, 1) == left->b) return true;

    /* Intervals cannot show that an index is below an open extent, so the indices go one by one. */
    kt_dim slack = dim_sub(pool, b, a);
    for (bool moved = true; moved && dim_lowest(pool, slack) < 0;) {
        const dim_expr *sum = dim_expr_of(pool, slack);
        if (!sum) break;
        moved = false;
        FOR_EACH (term, sum->terms)
            for (const kt_dim *atom = term->atoms; *atom && !moved; atom++)
                moved = move_to_least(pool, &slack, *atom) || move_to_limit(pool, &slack, *atom);
    }
    return dim_lowest(pool, slack) >= 0;
}

kt_dim dim_min(dim_pool *pool, kt_dim a, kt_dim b) {
    if (dim_proves_at_most(pool, a, b)) return a;
    if (dim_proves_at_most(pool, b, a)) return b;
    return intern_atom(pool, DIM_MIN, MIN(a, b), MAX(a, b));
}

kt_dim dim_max(dim_pool *pool, kt_dim a, kt_dim b) {
    if (dim_proves_at_most(pool, a, b)) return b;
    if (dim_proves_at_most(pool, b, a)) return a;
    return intern_atom(pool, DIM_MAX, MIN(a, b), MAX(a, b));
}

/* Dividing */

/* Writes a as quotient * b + rest, taking out the terms that b divides. Returns whether the rest is
 * known to be in [0, b). */
static bool divide(dim_pool *pool, kt_dim a, kt_dim b, kt_dim *quotient, kt_dim *rest) {
    *quotient = *rest = 0;
    if (dim_highest(pool, b) <= 0) return true; /* only an empty loop would use the result */
    polynomial dividend, divisor, whole;
    expand(pool, a, &dividend);
    expand(pool, b, &divisor);
    whole.count = 0;
    for (size_t i = 0; i < dividend.count && divisor.count; i++) {
        dim_term term = dividend.items[i], part;
        if (dim_is_constant(b) && !term.atoms[0])
            add_term(pool, &whole, (dim_term){.coefficient = floor_div(term.coefficient, b)});
        else if (divide_terms(&term, &divisor.items[0], &part))
            add_term(pool, &whole, part);
    }
    *quotient = intern_sum(pool, &whole);
    *rest = dim_sub(pool, a, dim_mul(pool, *quotient, b));
    if (*rest == 0) return true;
    if (dim_lowest(pool, *rest) >= 0 && dim_proves_at_most(pool, *rest, dim_sub(pool, b, 1)))
        return true;
    if (divisor.count > 1) *quotient = 0, *rest = a; /* the guess made nothing simpler */
    return false;
}

kt_dim dim_div(dim_pool *pool, kt_dim a, kt_dim b) {
    kt_dim quotient, rest;
    if (divide(pool, a, b, &quotient, &rest)) return quotient;
    return dim_add(pool, quotient, intern_atom(pool, DIM_DIV, rest, b));
}

kt_dim dim_mod(dim_pool *pool, kt_dim a, kt_dim b) {
    kt_dim quotient, rest;
    return divide(pool, a, b, &quotient, &rest) ? rest : intern_atom(pool, DIM_MOD, rest, b);
}

bool dim_is_multiple(dim_pool *pool, kt_dim a, kt_dim b) {
    if (dim_highest(pool, b) <= 0) return a == 0 || a == b;
    kt_dim quotient, rest;
    divide(pool, a, b, &quotient, &rest);
    return rest == 0;
}

kt_dim dim_ceil_div(dim_pool *pool, kt_dim a, kt_dim b) {
    return dim_div(pool, dim_add(pool, a, dim_sub(pool, b, 1)), b);
}

static int count_divisions(const dim_pool *pool, kt_dim dim) {
    const dim_expr *expr = dim_expr_of(pool, dim);
    if (!expr) return 0;
    int count = expr->kind == DIM_DIV || expr->kind == DIM_MOD;
    FOR_EACH (term, expr->terms)
        for (const kt_dim *atom = term->atoms; *atom; atom++)
            count += count_divisions(pool, *atom);
    return count;
}

kt_dim dim_recombine(dim_pool *pool, kt_dim dim) {
    const dim_expr *sum = dim_expr_of(pool, dim);
    if (!sum) return dim;
    FOR_EACH (term, sum->terms) {
        for (const kt_dim *atom = term->atoms; *atom; atom++) {
            const dim_expr *mod = dim_expr_of(pool, *atom);
            if (mod->kind != DIM_MOD) continue;
            kt_dim factor = term->coefficient;
            for (const kt_dim *other = term->atoms; *other; other++)
                if (other != atom) factor = dim_mul(pool, factor, *other);
            kt_dim whole = dim_mul(pool, dim_div(pool, mod->a, mod->b), mod->b);
            kt_dim zero = dim_sub(pool, dim_sub(pool, mod->a, whole), *atom);
            kt_dim rewritten = dim_mul_add(pool, factor, zero, dim);
            if (count_divisions(pool, rewritten) < count_divisions(pool, dim))
                return dim_recombine(pool, rewritten);
        }
    }
    return dim;
}

/* Looking inside */

bool dim_mentions(const dim_pool *pool, kt_dim dim, kt_dim symbol) {
    const dim_expr *expr = dim_expr_of(pool, dim);
    if (!expr || !(expr->symbols & symbols_in(pool, symbol))) return false;
    if (expr->kind == DIM_SYMBOL) return dim == symbol;
    FOR_EACH (term, expr->terms)
        for (const kt_dim *atom = term->atoms; *atom; atom++)
            if (dim_mentions(pool, *atom, symbol)) return true;
    return dim_mentions(pool, expr->a, symbol) || dim_mentions(pool, expr->b, symbol);
}

void dim_visit_symbols(const dim_pool *pool, kt_dim dim, dim_visitor *visit, void *context) {
    const dim_expr *expr = dim_expr_of(pool, dim);
    if (!expr) return;
    FOR_EACH (term, expr->terms)
        for (const kt_dim *atom = term->atoms; *atom; atom++)
            dim_visit_symbols(pool, *atom, visit, context);
    dim_visit_symbols(pool, expr->a, visit, context);
    dim_visit_symbols(pool, expr->b, visit, context);
    if (expr->kind == DIM_SYMBOL) visit(context, expr);
}

bool dim_stride(dim_pool *pool, kt_dim dim, kt_dim symbol, kt_dim *stride) {
    *stride = 0;
    if (!dim_mentions(pool, dim, symbol)) return true;
    polynomial sum, factor;
    expand(pool, dim, &sum);
    factor.count = 0;
    for (size_t i = 0; i < sum.count; i++) {
        dim_term rest;
        if (divide_terms(&sum.items[i], &(dim_term){1, {symbol}}, &rest))
            add_term(pool, &factor, rest);
        else
            rest = sum.items[i];
        for (const kt_dim *atom = rest.atoms; *atom; atom++)
            if (dim_mentions(pool, *atom, symbol)) return false;
    }
    *stride = intern_sum(pool, &factor);
    return true;
}

kt_dim dim_map(dim_pool *to, const dim_pool *from, kt_dim dim, dim_replacer *replace,
               void *context) {
    const dim_expr *expr = dim_expr_of(from, dim);
    if (!expr) return dim;
    if (expr->kind == DIM_SYMBOL) return replace(context, expr);
    if (expr->kind == DIM_SUM) {
        kt_dim sum = 0;
        FOR_EACH (term, expr->terms) {
            kt_dim factor = term->coefficient, last = 1;
            for (const kt_dim *atom = term->atoms; *atom; atom++) {
                if (last != 1) factor = dim_mul(to, factor, last);
                last = dim_map(to, from, *atom, replace, context);
            }
            sum = dim_mul_add(to, factor, last, sum);
        }
        return sum;
    }
    static kt_dim (*const rebuild[])(dim_pool *, kt_dim, kt_dim) = {
        [DIM_DIV] = dim_div, [DIM_MOD] = dim_mod, [DIM_MIN] = dim_min, [DIM_MAX] = dim_max};
    kt_dim a = dim_map(to, from, expr->a, replace, context);
    return rebuild[expr->kind](to, a, dim_map(to, from, expr->b, replace, context));
}

typedef struct {
    size_t count;
    const kt_dim *symbols, *values;
} substitution;

static kt_dim substituted(void *context, const dim_expr *symbol) {
    const substitution *pairs = context;
    for (size_t i = 0; i < pairs->count; i++)
        if (pairs->symbols[i] == symbol->self) return pairs->values[i];
    return symbol->self;
}

kt_dim dim_substitute(dim_pool *pool, kt_dim dim, size_t count, const kt_dim *symbols,
                      const kt_dim *values) {
    for (size_t i = 0; i < count; i++)
        if (dim_mentions(pool, dim, symbols[i]))
            return dim_map(pool, pool, dim, substituted, &(substitution){count, symbols, values});
    return dim;
}

static void print_term(text *out, const dim_pool *pool, const dim_term *term, bool first) {
    int64_t magnitude = term->coefficient < 0 ? -term->coefficient : term->coefficient;
    text_printf(out, "%s", term->coefficient < 0 ? "-" : first ? "" : "+");
    bool shows_number = magnitude != 1 || !term->atoms[0];
    if (shows_number) text_printf(out, "%" PRId64, magnitude);
    for (const kt_dim *atom = term->atoms; *atom; atom++) {
        if (shows_number || atom != term->atoms) text_printf(out, "*");
        dim_print(out, pool, *atom);
    }
}

const char *dim_print(text *out, const dim_pool *pool, kt_dim dim) {
    static const char *const names[] = {
        [DIM_DIV] = "div", [DIM_MOD] = "mod", [DIM_MIN] = "min", [DIM_MAX] = "max"};
    const dim_expr *expr = dim_expr_of(pool, dim);
    if (!expr) {
        text_printf(out, "%" PRId64, dim);
    } else if (expr->name) {
        text_printf(out, "%s", expr->name);
    } else if (expr->kind == DIM_SYMBOL) {
        text_printf(out, "i%zu", index_of(dim));
    } else if (expr->kind == DIM_SUM) {
        FOR_EACH (term, expr->terms)
            print_term(out, pool, term, term == expr->terms.items);
    } else {
        text_printf(out, "%s(", names[expr->kind]);
        dim_print(out, pool, expr->a);
        text_printf(out, ",");
        dim_print(out, pool, expr->b);
        text_printf(out, ")");
    }
    return text_string(out);
}
