/* Applies the cost model's choice to each kernel. */
#include "passes/tile.h"

#include <string.h>

#include "passes/passes.h"

enum {
    LEAST_PANELS = 4,
    MOST_UNROLLED_STEPS = 4,
    SMALL_TILE = 12,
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

/* A small tile would spend its time on the loop itself. */
static void unroll_reduction(const kernel *k, tiling *t) {
    size_t last = k->loops.count - 1;
    if (!kernel_is_contraction(k) || !LAST(k->loops).reduces || t->tiles[last] != 1) return;
    int products = 1;
    for (size_t i = 0; i < last; i++)
        products *= t->tiles[i] / ((int)i == t->vector_loop ? t->lanes : 1);
    kt_dim extent = LAST(k->loops).extent;
    if (!dim_is_constant(extent)) return;
    if (products > SMALL_TILE) return;
    if (extent <= MOST_UNROLLED_STEPS)
        t->tiles[last] = (int)extent;
    else if (extent % 2 == 0)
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

/* The emitter transposes four neighbouring elements at a time, if the tile has them. */
static void tile_for_transposing(kernel *pack) {
    int tiles[MAX_LOOPS];
    bool has_four = false;
    for (size_t i = 0; i < pack->loops.count; i++) {
        const loop *l = &pack->loops.items[i];
        kt_dim stride;
        bool is_along = !has_four && l->tile == 1 && dim_highest(pack->dims, l->extent) >= 4 &&
                        dim_stride(pack->dims, LAST(pack->values).index, l->symbol, &stride) &&
                        stride == 1;
        FOR_EACH (other, pack->loops)
            is_along = is_along && !dim_mentions(pack->dims, other->extent, l->symbol);
        tiles[i] = is_along ? 4 : 1;
        has_four |= is_along;
    }
    apply_tiles(pack, tiles);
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
    tile_for_transposing(pack);
    pack->lanes = k->lanes;
    pack->cost = 8.0 * (double)packed->count / k->lanes;
    load->buffer = packed;
    load->index = index;
    return pack;
}

/* How many outer loops lead to one panel of `pack`, if a task could pack that and use it at once.
 */
static size_t loops_to_panel(const kernel *k, const kernel *pack) {
    size_t count = (size_t)k->vector_loop + 1;
    int64_t panels = 1;
    for (size_t i = 0; i < count; i++) {
        const loop *l = &k->loops.items[i];
        if (i >= pack->loops.count || pack->loops.items[i].symbol != l->symbol ||
            !dim_is_constant(l->extent) || l->extent % l->tile || (l->tile > 1 && i + 1 < count))
            return 0;
        panels *= l->extent / l->tile;
    }
    return panels >= LEAST_PANELS && k->cost >= LEAST_WORK_FOR_THREADS ? count : 0;
}

/* A chain of the two over the panels, so that each is still in the cache when it is read. */
static step *chain_by_panels(program *p, kernel *k, kernel *pack, size_t count) {
    step *chain = NEW(p->memory, step);
    *chain = (step){STEP_CHAIN, k->origin, .count = 1, .is_on_worker = true};
    for (size_t i = 0; i < count; i++)
        chain->count *= loop_tiles(p->dims, &k->loops.items[i]);
    kt_dim rest = chain->symbol = dim_new_index(p->dims, chain->count);
    substitution to_panel = {0}, to_first = {0};
    for (size_t i = count; i--;) {
        loop *l = &k->loops.items[i];
        substitution_add(&to_panel, l->symbol, dim_mod(p->dims, rest, loop_tiles(p->dims, l)));
        substitution_add(&to_first, l->symbol, 0);
        rest = dim_div(p->dims, rest, loop_tiles(p->dims, l));
        pack->loops.items[i] = *l = (loop){0, l->tile, .tile = l->tile, .inner = l->inner};
    }
    store *panel = &pack->stores.items[0];
    panel->buffer->count /= chain->count;
    panel->index = substitute(p->dims, &to_first, panel->index);
    FOR_EACH (load, k->values)
        if (load->buffer == panel->buffer)
            load->index = substitute(p->dims, &to_first, load->index);
    kernel *both[] = {pack, k};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        kernel_rewrite(both[i], &to_panel);
        FOR_EACH (l, both[i]->loops)
            l->extent = substitute(p->dims, &to_panel, l->extent);
        PUSH(p->memory, chain->blocks[0], kernel_step(p, both[i]));
    }
    FOR_EACH (stored, k->stores)
        PUSH(p->memory, chain->outputs, stored->buffer);
    return chain;
}

static void tile_kernel(program *p, step *s, const invariance *outside, block *out) {
    kernel *k = s->kernel;
    tiling t = choose_tiling(p, k, outside);
    unroll_reduction(k, &t);
    k->vector_loop = t.vector_loop;
    k->lanes = t.lanes;
    k->cost = t.cost;
    apply_tiles(k, t.tiles);
    order_panels(p, k);
    if (!t.packed) {
        PUSH(p->memory, *out, s);
        return;
    }
    const uint32_t *loops = kernel_dependences(k);
    const bool *is_inner = kernel_inner_values(k);
    size_t id = 1;
    while (k->values.items[id].buffer != t.packed || !is_inner[id] ||
           !(loops[id] >> k->vector_loop & 1))
        id++;
    kernel *pack = pack_operand(p, k, &k->values.items[id], loops[id]);
    bool has_threads = !outside->owner || !outside->owner->is_on_worker;
    size_t count = has_threads && !t.packs_once ? loops_to_panel(k, pack) : 0;
    PUSH(p->memory, *out, count ? chain_by_panels(p, k, pack, count) : kernel_step(p, pack));
    if (!count) PUSH(p->memory, *out, s);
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
    *steps = out;
}

void tile_kernels(program *p) {
    program_visit_blocks(p, tile_block);
}
