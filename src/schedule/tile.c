/* Register tiling and vectorization: applies the cost model's choice to each kernel.
 *
 *     for i < 96, j < 64: over k              for i*6+a < 96, j*16+b < 64 with 8 lanes: over k
 *         y[i,j] = sum x[i,k] * w[k,j]  =>        y[6*i+a, 16*j+b] = sum x[6*i+a, k] * w[k, 16*j+b]
 *
 * The emitter unrolls `a` and `b`, so these 6 x 2 vectors of sums stay in registers. */
#include "schedule/tile.h"

#include "schedule/passes.h"

enum {
    MOST_UNROLLED_STEPS = 4,  /* of a reduction [train-transformer] */
    MOST_UNROLLED_WORDS = 16, /* of a product of bytes [samples/microcontroller] */
    SMALL_TILE = 12,          /* in vectors: a larger one hides the cost of its loop [train-tiny] */
    LEAST_TERMS_TO_SPREAD = 16, /* over several accumulators [none] */
};

/* Of the second-level cache: an operand within this stays there between its sweeps. [train-mlp]
 */
static const double resident_share = 1.0 / 2;

void apply_tiles(kernel *k, const int *tiles) {
    substitution s = {0};
    for (size_t i = 0; i < k->loops.count; i++) {
        loop *l = &k->loops.items[i];
        if (tiles[i] == 1) continue;
        kt_dim old = l->symbol;
        l->tile = tiles[i];
        l->symbol = dim_new_index(k->dims, loop_tiles(k->dims, l));
        l->inner = dim_new_index(k->dims, l->tile);
        substitution_add(&s, old, dim_mul_add(k->dims, l->symbol, l->tile, l->inner));
    }
    kernel_rewrite(k, &s);
}

/* A small tile would spend its time on the loop itself. LLVM mixes the unrolled steps, and spills
 * unless it has registers to spare. */
static void unroll_reduction(const program *p, kernel *k, tiling *t) {
    size_t last = k->loops.count - 1;
    if (!k->is_contraction || !LAST(k->loops).reduces || t->tiles[last] != 1 ||
        LAST(k->loops).is_in_subtotal)
        return;
    int products = 1;
    for (size_t i = 0; i < last; i++)
        products *= t->tiles[i] / ((int)i == t->vector_loop ? t->lanes : 1);
    kt_dim extent = LAST(k->loops).extent;
    if (!dim_is_constant(extent)) return;
    if (products > MIN(SMALL_TILE, p->target->vector_registers / 2)) return;
    k->spreads_sums =
        2 * products <= p->target->busy_accumulators && extent >= LEAST_TERMS_TO_SPREAD;
    if (k->spreads_sums)
        t->tiles[last] = MIN(p->target->busy_accumulators / products, MOST_UNROLLED_STEPS);
    else if (extent <= MOST_UNROLLED_STEPS)
        t->tiles[last] = (int)extent;
    else if (extent % 2 == 0)
        t->tiles[last] = 2;
}

/* A microcontroller runs nothing beside the loop's own instructions, and has no register to spare
 * for its counter. */
static void unroll_words(const program *p, const kernel *k, tiling *t) {
    if (has_vectors(p->target) || kernel_lane_terms(k) == 1 || k->loops.count < 2) return;
    size_t words = k->loops.count - 2;
    kt_dim extent = k->loops.items[words].extent;
    if (!k->loops.items[words].reduces || t->tiles[words] != 1 || !dim_is_constant(extent)) return;
    int steps = (int)MIN(extent, MOST_UNROLLED_WORDS);
    while (steps > 1 && extent % steps)
        steps--;
    t->tiles[words] = MAX(steps, 1);
}

void move_vector_loop(kernel *k, int to) {
    loop *loops = k->loops.items, moved = loops[k->vector_loop];
    for (int way = to < k->vector_loop ? -1 : 1; k->vector_loop != to; k->vector_loop += way)
        loops[k->vector_loop] = loops[k->vector_loop + way];
    loops[to] = moved;
}

/* A panel is the strip of the vector operand that one tile's columns read. If that operand is the
 * larger one, its panels become the outer loop, so that each comes from memory only once. */
static void order_panels(const program *p, kernel *k) {
    if (!k->is_contraction || k->vector_loop < 0 || k->loops.items[k->vector_loop].reduces) return;
    const loop_set *loops = kernel_dependences(k);
    const bool *is_inner = kernel_inner_values(k);
    loop_set in_panels = 0;
    int64_t bytes[2] = {0};
    for (size_t id = 1; id < k->values.count; id++) {
        if (!is_inner[id] || !k->values.items[id].buffer) continue;
        if (has_loop(loops[id], k->vector_loop)) in_panels |= loops[id];
        bytes[has_loop(loops[id], k->vector_loop)] += buffer_bytes(p, k->values.items[id].buffer);
    }
    if (!bytes[0] || (bytes[1] < bytes[0] &&
                      (double)bytes[1] <= (double)p->target->cache.level2 * resident_share))
        return;
    for (int i = 0; i < k->vector_loop; i++)
        if (!has_loop(in_panels, i) && loop_tiles(k->dims, &k->loops.items[i]) != 1)
            move_vector_loop(k, i);
}

static void tile_kernel(program *p, step *s, const invariance *outside, block *out) {
    kernel *k = s->kernel;
    tiling t = choose_tiling(p, k, outside);
    unroll_reduction(p, k, &t);
    unroll_words(p, k, &t);
    k->vector_loop = t.vector_loop;
    k->lanes = t.lanes;
    k->cost = t.cost;
    apply_tiles(k, t.tiles);
    order_panels(p, k);
    pack_operands(p, s, &t, outside, out);
}

static void tile_block(program *p, block *steps, step *owner) {
    invariance outside = find_invariance(p, steps, owner);
    block out = {0};
    FOR_EACH (s, *steps) {
        if ((*s)->kernel)
            tile_kernel(p, *s, &outside, &out);
        else
            PUSH(p->memory, out, *s);
        mark_varying(&outside, *s);
    }
    /* A vector of one lane has served to choose the panels, and is emitted as the scalar it is. */
    FOR_EACH (s, out)
        if ((*s)->kernel && (*s)->kernel->lanes == 1) (*s)->kernel->vector_loop = -1;
    *steps = out;
}

void tile_kernels(program *p) {
    program_visit_blocks(p, tile_block);
}
