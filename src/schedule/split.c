/* Cuts a long sum into partial sums, for accuracy, threads and the cache. The parts depend on the
 * shape and the target alone, so results do not depend on the number of threads.
 *
 *                                             for part < 16: over k < 4096
 *     over k < 65536                              t[part] = sum x[4096*part + k]
 *         y = sum x[k]                =>      over part < 16
 *                                                 y = sum t[part]
 */
#include "schedule/split.h"

#include <string.h>

#include "schedule/layout.h"
#include "schedule/passes.h"

enum {
    MOST_TERMS_IN_A_ROW =
        256, /* an f32 sum of this many drifts by a few parts in a million [train-convnet] */
    LEAST_ACCUMULATORS = 16, /* when a sum runs along vectors [none] */
    MOST_PRODUCTS = 8192,    /* bounds the drift of a contraction [none] */
    LEAST_SWEEPS =
        2, /* operands that are read fewer times need not be in the cache [train-resnet8] */
    LEAST_PARTS = 4,      /* fewer do not pay for adding them up [train-mlp] */
    LEAST_PRODUCTS = 128, /* with fewer, storing the partial tile shows in the time [train-mlp] */
};

/* Of the second-level cache. [train-convnet] */
static const double operands_of_a_part = 1.0 / 4;
static const double panel_share = 3.0 / 4; /* [infer-resnet50] */

/* The most that all the partial sums may weigh, as a share of the operands. [train-mlp] */
static const double partials_share = 1.0 / 2;

kt_dim piece_extent(dim_pool *dims, kt_dim extent, kt_dim piece, kt_dim part) {
    if (dim_is_multiple(dims, extent, piece)) return piece;
    return dim_min(dims, piece, dim_sub(dims, extent, dim_mul(dims, part, piece)));
}

kernel *split_off_total(program *p, kernel *k, const substitution *confined, kt_dim part,
                        kt_dim parts) {
    kernel *total = kernel_serving(p, k);
    FOR_EACH (l, k->loops)
        if (!l->reduces) PUSH(p->memory, total->loops, *l);
    kt_dim place = kernel_flat_index(k), places = kernel_points(k, false);
    kt_dim summed = kernel_add_loop(total, parts, true);

    kernel whole = *k;
    value_id *totals = NEW_ARRAY(p->memory, value_id, k->values.count);
    memset(&k->stores, 0, sizeof k->stores);
    for (value_id id = 1; id < (value_id)k->values.count; id++) {
        const value *v = kernel_value(k, id);
        if (v->kind != VALUE_REDUCE) continue;
        buffer *partials = program_buffer(p, v->dtype, dim_mul(p->dims, parts, places));
        kernel_store(k, partials, dim_mul_add(p->dims, part, places, place), id);
        value_id partial =
            kernel_load(total, partials, dim_mul_add(p->dims, summed, places, place));
        totals[id] = summed ? kernel_reduce(total, v->op, partial) : partial;
    }
    kernel_copy_body(total, &whole, NULL, totals);
    merge_loops(total);
    kernel_rewrite(k, confined);
    return total;
}

static bool runs_along_memory(const kernel *k) {
    FOR_EACH (v, k->values) {
        kt_dim stride;
        if (v->buffer && dim_stride(k->dims, v->index, LAST(k->loops).symbol, &stride) &&
            stride == 1)
            return true;
    }
    return false;
}

/* Whether the product has panels of columns enough for the threads, each of which stays in the
 * cache while the rows pass. It then sums in registers from the first term to the last. */
static bool streams_panels(const program *p, const kernel *k, int64_t terms) {
    bool has_panels = false;
    FOR_EACH (load, k->values)
        has_panels |= is_packed_weight(load->buffer) && column_loop(k, load);
    double panel_bytes = (double)terms * KT_RT_PANEL * sizeof(float);
    return has_panels && panel_bytes <= (double)p->target->cache.level2 * panel_share;
}

/* A contraction with few outputs, such as a filter's gradient, sweeps its operands once for each
 * tile, so a part of them should fit in the cache. */
static int64_t products_in_a_part(const program *p, const kernel *k, int64_t terms) {
    double operand_bytes = 0,
           output_bytes = sizeof(float) * (double)dim_highest(p->dims, kernel_points(k, false));
    double spread_bytes = 0; /* counting an element once for each window that it is in */
    const bool *is_inner = kernel_inner_values(k);
    const loop_set *loops = kernel_dependences(k);
    for (size_t id = 1; id < k->values.count; id++) {
        if (!is_inner[id] || !k->values.items[id].buffer) continue;
        operand_bytes += (double)buffer_bytes(p, k->values.items[id].buffer);
        spread_bytes += sizeof(float) * kernel_points_of(k, loops[id]);
    }
    if (streams_panels(p, k, terms)) return MOST_PRODUCTS;
    /* A sum across memory takes a cache line for each term, so it gains more from a cut. */
    double affordable =
        (runs_along_memory(k) ? operand_bytes : spread_bytes) * partials_share / output_bytes;
    double parts =
        MIN(operand_bytes / ((double)p->target->cache.level2 * operands_of_a_part), affordable);
    bool sweeps_once = operand_bytes * LEAST_SWEEPS > output_bytes * (double)terms;
    if (parts < LEAST_PARTS || sweeps_once || terms < (int64_t)LEAST_PARTS * LEAST_PRODUCTS)
        return MOST_PRODUCTS;
    return MIN(MAX((int64_t)((double)terms / parts), LEAST_PRODUCTS), MOST_PRODUCTS);
}

static int64_t terms_in_a_part(const program *p, const kernel *k, int64_t terms) {
    if (k->is_contraction) return products_in_a_part(p, k, terms);
    return runs_along_memory(k) ? MOST_TERMS_IN_A_ROW * LEAST_ACCUMULATORS : MOST_TERMS_IN_A_ROW;
}

/* At most `most`, and a divisor of the extent if one is near. */
static int64_t even_piece(kt_dim extent, int64_t most) {
    for (int64_t piece = most; dim_is_constant(extent) && 2 * piece > most; piece--)
        if (extent % piece == 0) return piece;
    return most;
}

/* A piece that may be cut short is small enough already, and has no fixed number of parts. */
static bool is_ragged_piece(const kernel *k, size_t depth) {
    for (size_t outer = 0; outer < depth; outer++)
        if (dim_mentions(k->dims, k->loops.items[depth].extent, k->loops.items[outer].symbol))
            return true;
    return false;
}

static void split_kernel(program *p, kernel *k, block *out) {
    size_t first = kernel_parallel_loops(k);
    int64_t terms = dim_highest(p->dims, kernel_points(k, true));
    if (first == k->loops.count || k->is_serial || k->loops.count == MAX_LOOPS ||
        is_ragged_piece(k, first) || terms <= terms_in_a_part(p, k, terms)) {
        PUSH(p->memory, *out, kernel_step(p, k));
        return;
    }
    loop old = k->loops.items[first];
    int64_t inner_terms = MAX(terms / dim_highest(p->dims, old.extent), 1);
    int64_t piece = even_piece(old.extent, MAX(terms_in_a_part(p, k, terms) / inner_terms, 1));
    kt_dim parts = dim_ceil_div(p->dims, old.extent, piece), part = dim_new_index(p->dims, parts);
    kt_dim extent = piece == 1 ? 1 : piece_extent(p->dims, old.extent, piece, part);
    kt_dim within = dim_new_index(p->dims, extent);
    substitution confined = {1, {old.symbol}, {dim_mul_add(p->dims, part, piece, within)}};
    kernel *total = split_off_total(p, k, &confined, part, parts);

    kernel_replace_loop(k, first, within, extent);
    loop outermost = {part, parts, false, .tile = 1};
    PUSH(p->memory, k->loops, outermost);
    memmove(k->loops.items + 1, k->loops.items, (k->loops.count - 1) * sizeof outermost);
    k->loops.items[0] = outermost;
    split_kernel(p, k, out);
    split_kernel(p, total, out);
}

static void split_block(program *p, block *steps, step *owner) {
    (void)owner;
    block out = {0};
    FOR_EACH (s, *steps) {
        if ((*s)->kernel)
            split_kernel(p, (*s)->kernel, &out);
        else
            PUSH(p->memory, out, *s);
    }
    *steps = out;
}

void split_reductions(program *p) {
    program_visit_blocks(p, split_block);
}
