/* A reshape shows up in a kernel as a division of a loop's index, or as two loops that could be
 * one. This gives the kernel the loops that its indices ask for.
 *
 *     for n < 32                              for i < 4, for j < 8
 *         y[n] = x[n] + b[n % 8]      =>          y[8*i + j] = x[8*i + j] + b[j]
 */
#include <string.h>

#include "schedule/passes.h"

/* Leaves room for the loops that later passes add. */
enum { MOST_LOOPS = 16 };

/* The extent of an inner loop that, split off `l`, would take `l` out of a division; or 0. */
static kt_dim useful_split(dim_pool *dims, kt_dim index, const loop *l) {
    if (!dim_mentions(dims, index, l->symbol)) return 0;
    const dim_expr *expr = dim_expr_of(dims, index);
    kt_dim stride, inner = 0;
    if ((expr->kind == DIM_DIV || expr->kind == DIM_MOD) &&
        dim_stride(dims, expr->a, l->symbol, &stride)) {
        bool is_plain = dim_is_constant(stride) && dim_is_constant(expr->b);
        inner = is_plain ? expr->b / gcd(stride, expr->b) : expr->b;
        bool fits = inner != 1 && inner != l->extent && dim_is_multiple(dims, l->extent, inner);
        return fits && (is_plain || stride == 1) ? inner : 0;
    }
    FOR_EACH (term, expr->terms)
        for (const kt_dim *atom = term->atoms; *atom && !inner; atom++)
            inner = useful_split(dims, *atom, l);
    return inner ? inner : useful_split(dims, expr->a, l);
}

static loop new_loop(dim_pool *dims, kt_dim extent, loop like) {
    like.symbol = dim_new_index(dims, like.extent = extent);
    like.whole_extent = 0;
    return like;
}

static void split_loop(kernel *k, size_t at, kt_dim inner_extent) {
    loop old = k->loops.items[at];
    PUSH(k->memory, k->loops, old);
    loop *pair = &k->loops.items[at];
    memmove(pair + 1, pair, (k->loops.count - at - 1) * sizeof old);
    pair[0] = new_loop(k->dims, dim_div(k->dims, old.extent, inner_extent), old);
    pair[1] = new_loop(k->dims, inner_extent, old);
    kt_dim index = dim_mul_add(k->dims, pair[0].symbol, inner_extent, pair[1].symbol);
    kernel_rewrite(k, &(substitution){1, {old.symbol}, {index}});
}

static bool split_some_loop(kernel *k) {
    dim_list indices = kernel_indices(k);
    for (size_t at = 0; at < k->loops.count; at++) {
        if (k->loops.items[at].is_in_lane) continue;
        FOR_EACH (index, indices) {
            kt_dim inner = useful_split(k->dims, *index, &k->loops.items[at]);
            if (!inner) continue;
            split_loop(k, at, inner);
            return true;
        }
    }
    return false;
}

static bool walk_as_one(const kernel *k, const loop *outer, const loop *inner) {
    if (outer->reduces != inner->reduces || outer->is_in_subtotal != inner->is_in_subtotal ||
        inner->is_in_lane)
        return false;
    dim_list indices = kernel_indices(k);
    FOR_EACH (index, indices) {
        kt_dim large, small;
        if (!dim_stride(k->dims, *index, outer->symbol, &large) ||
            !dim_stride(k->dims, *index, inner->symbol, &small) ||
            large != dim_mul(k->dims, small, inner->extent))
            return false;
    }
    return true;
}

void merge_loops(kernel *k) {
    for (size_t at = k->loops.count; at-- > 1;) {
        loop *outer = &k->loops.items[at - 1], *inner = outer + 1;
        if (!walk_as_one(k, outer, inner)) continue;
        loop both = new_loop(k->dims, dim_mul(k->dims, outer->extent, inner->extent), *inner);
        substitution s = {2, {outer->symbol, inner->symbol}, {0, both.symbol}};
        *outer = both;
        memmove(inner, inner + 1, (--k->loops.count - at) * sizeof both);
        kernel_rewrite(k, &s);
    }
}

void normalize_kernel(kernel *k) {
    while (k->loops.count < MOST_LOOPS && split_some_loop(k)) {
    }
    merge_loops(k);
}

static void normalize_block(program *p, block *steps, step *owner) {
    (void)p, (void)owner;
    FOR_EACH (s, *steps)
        if ((*s)->kernel) normalize_kernel((*s)->kernel);
}

void normalize_loops(program *p) {
    program_visit_blocks(p, normalize_block);
}
