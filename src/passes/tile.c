/* Applies the cost model's choice to each kernel. */
#include "passes/tile.h"

#include <string.h>

#include "passes/passes.h"

enum {
    MOST_UNROLLED_STEPS = 4,
    MOST_UNROLLED_PRODUCTS = 96,
};

/* Rewrites the kernel over the tiles of its loops. */
static void apply_tiles(kernel *k, const int *tiles) {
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

/* A short innermost reduction, or a small tile, would spend its time on the loop itself. */
static void unroll_reduction(const kernel *k, tiling *t) {
    size_t last = k->loops.count - 1;
    if (!kernel_is_contraction(k) || !LAST(k->loops).reduces || t->tiles[last] != 1) return;
    int products = 1;
    for (size_t i = 0; i < last; i++)
        products *= t->tiles[i] / ((int)i == t->vector_loop ? t->lanes : 1);
    kt_dim extent = LAST(k->loops).extent;
    if (!dim_is_constant(extent)) return;
    if (extent <= MOST_UNROLLED_STEPS && extent * products <= MOST_UNROLLED_PRODUCTS)
        t->tiles[last] = (int)extent;
    else if (products <= 12 && extent % 2 == 0)
        t->tiles[last] = 2;
}

static void move_loop(kernel *k, int from, int to) {
    loop moved = k->loops.items[from];
    memmove(&k->loops.items[to + 1], &k->loops.items[to], (from - to) * sizeof moved);
    k->loops.items[to] = moved;
    k->vector_loop = to;
}

/* Panels go outermost if the operand that they cut up is the one too large to read again. */
static void order_panels(const program *p, kernel *k) {
    if (!kernel_is_contraction(k) || k->vector_loop < 0 || k->loops.items[k->vector_loop].reduces)
        return;
    const uint32_t *loops = kernel_dependences(k);
    const bool *is_inner = kernel_inner_values(k);
    uint32_t shared = UINT32_MAX;
    int64_t bytes[2] = {0};
    for (size_t id = 1; id < k->values.count; id++) {
        if (!is_inner[id] || !k->values.items[id].buffer) continue;
        shared &= loops[id];
        bytes[loops[id] >> k->vector_loop & 1] += buffer_bytes(p, k->values.items[id].buffer);
    }
    if (!bytes[0] || (bytes[1] < bytes[0] && bytes[1] <= p->target->cache_bytes / 2)) return;
    int first_unshared = 0;
    while (first_unshared < k->vector_loop && shared >> first_unshared & 1)
        first_unshared++;
    move_loop(k, k->vector_loop, first_unshared);
}

/* Makes a load read a copy laid out as [other loops][panel][reduction loops][lanes of the panel],
 * and returns the kernel that writes the copy. */
static kernel *pack_operand(program *p, kernel *k, value *load, uint32_t loops) {
    kernel *pack = kernel_new(p->memory, p->dims, k->origin);
    const loop *panels = &k->loops.items[k->vector_loop];
    kt_dim index = 0, count = 1;
    for (size_t i = 0; i < k->loops.count; i++) {
        loop l = k->loops.items[i];
        if (!(loops >> i & 1)) continue;
        int64_t extent = dim_highest(p->dims, l.extent);
        kt_dim position = dim_mul_add(p->dims, l.symbol, l.tile, l.inner);
        if ((int)i == k->vector_loop) {
            extent = ceil_div(extent, l.tile);
            position = l.symbol;
            pack->vector_loop = (int)pack->loops.count;
        }
        index = dim_mul_add(p->dims, index, extent, position);
        count = dim_mul(p->dims, count, extent);
        l.reduces = false;
        PUSH(p->memory, pack->loops, l);
    }
    index = dim_mul_add(p->dims, index, panels->tile, panels->inner);
    buffer *packed = program_buffer(p, load->dtype, dim_mul(p->dims, count, panels->tile));
    kernel_store(pack, packed, index, kernel_load(pack, load->buffer, load->index));
    pack->lanes = k->lanes;
    pack->cost = 8.0 * (double)packed->count / k->lanes;
    load->buffer = packed;
    load->index = index;
    return pack;
}

static void tile_kernel(program *p, kernel *k, const invariance *outside, block *out) {
    tiling t = choose_tiling(p, k, outside);
    buffer_list packed = {0};
    for (size_t id = 1; id < k->values.count; id++)
        if (t.packs[id]) PUSH(p->memory, packed, k->values.items[id].buffer);
    unroll_reduction(k, &t);
    k->vector_loop = t.vector_loop;
    k->lanes = t.lanes;
    k->cost = t.cost;
    apply_tiles(k, t.tiles);
    order_panels(p, k);

    const uint32_t *loops = kernel_dependences(k);
    const bool *is_inner = kernel_inner_values(k);
    for (size_t id = 1; id < k->values.count; id++) {
        value *load = &k->values.items[id];
        FOR_EACH (source, packed) {
            if (load->buffer != *source || !is_inner[id] || !(loops[id] >> k->vector_loop & 1) ||
                load->operands[LOAD_GUARD] || load->operands[LOAD_SHIFT])
                continue;
            kernel *pack = pack_operand(p, k, load, loops[id]);

            PUSH(p->memory, *out, kernel_step(p, pack));
        }
    }
}

static void tile_block(program *p, block *steps, step *owner) {
    invariance outside = find_invariance(p, steps, owner);
    block out = {0};
    FOR_EACH (s, *steps) {
        if ((*s)->kernel) tile_kernel(p, (*s)->kernel, &outside, &out);
        mark_varying(&outside, *s);
        PUSH(p->memory, out, *s);
    }
    *steps = out;
}

void tile_kernels(program *p) {
    program_visit_blocks(p, tile_block);
}
