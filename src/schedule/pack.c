/* Copies a contraction's operands into the order in which its tiles read them.
 *
 *                                             for j < 4, k < 256, b < 16
 *     for j*16+b < 64: over k < 256               panels[j, k, b] = w[k, 16*j + b]
 *         sum x[k] * w[k, 16*j + b]   =>      for j*16+b < 64: over k < 256
 *                                                 sum x[k] * panels[j, k, b]
 */
#include "schedule/tile.h"

enum {
    LEAST_PANELS = 4,    /* to share among threads, or to read a packed copy [train-mlp] */
    COST_OF_PACKING = 8, /* one vector, with its cache misses [train-mlp] */
};

/* Of the second-level cache: a column that spans less is read in place. [train-mlp] */
static const double column_share = 1.0 / 2;

/* The emitter transposes four neighbouring elements at a time, if the tile has them. */
static void tile_for_transposing(kernel *pack) {
    int tiles[MAX_LOOPS];
    bool has_four = kernel_lane_terms(pack) > 1; /* which load as one word */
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

/* Makes a load read a copy laid out as [other loops][panel][reduction loops][lanes of the panel]
 * [terms of a lane], and returns the kernel that writes the copy. */
static kernel *pack_operand(program *p, kernel *k, value *load, loop_set loops, int panel_loop,
                            bool is_hoisted) {
    kernel *pack = kernel_serving(p, k);
    const loop *panels = &k->loops.items[panel_loop];
    kt_dim index = 0, count = 1;
    for (size_t i = 0; i < k->loops.count; i++) {
        loop l = k->loops.items[i];
        if (!has_loop(loops, i)) continue;
        if (is_hoisted) l.extent = loop_whole_extent(&l);
        int64_t extent = dim_highest(p->dims, l.extent);
        kt_dim position = dim_mul_add(p->dims, l.symbol, l.tile, l.inner);
        if ((int)i == panel_loop) {
            extent = ceil_div(extent, l.tile);
            position = l.symbol;
            pack->vector_loop = (int)pack->loops.count;
        }
        if (!l.is_in_lane) index = dim_mul_add(p->dims, index, extent, position);
        count = dim_mul(p->dims, count, extent);
        l.reduces = l.is_in_subtotal = false;
        PUSH(p->memory, pack->loops, l);
    }
    index = dim_mul_add(p->dims, index, panels->tile, panels->inner);
    if (kernel_lane_terms(pack) > 1)
        index = dim_mul_add(p->dims, index, BYTES_IN_A_LANE, LAST(pack->loops).inner);
    buffer *packed = program_buffer(p, load->dtype, dim_mul(p->dims, count, panels->tile));
    kernel_store(pack, packed, index, kernel_load(pack, load->buffer, load->index));
    pack->lanes = k->lanes;
    while (pack->lanes >= 2 * panels->tile)
        pack->lanes /= 2;
    pack->cost = COST_OF_PACKING * (double)packed->count / pack->lanes;
    load->buffer = packed;
    load->index = index;
    return pack;
}

/* How many outer loops lead to one panel of `pack`, if a task could pack that and use it at once.
 */
static size_t loops_to_panel(const program *p, const kernel *k, const kernel *pack) {
    size_t count = (size_t)k->vector_loop + 1;
    int64_t panels = 1;
    for (size_t i = 0; i < count; i++) {
        const loop *l = &k->loops.items[i];
        if (i >= pack->loops.count || pack->loops.items[i].symbol != l->symbol ||
            !dim_is_constant(l->extent) || l->extent % l->tile || (l->tile > 1 && i + 1 < count))
            return 0;
        panels *= l->extent / l->tile;
    }
    return panels >= LEAST_PANELS && k->cost >= p->target->costs->parallel_loop ? count : 0;
}

/* A chain of the two over the panels, so that each is still in the cache when it is read. */
static step *chain_by_panels(program *p, kernel *k, kernel *pack, size_t count) {
    step *chain = NEW(p->memory, step);
    *chain = (step){STEP_CHAIN, k->node, .count = 1, .is_on_worker = true};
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

/* The tiled loop along which a broadcast operand lies in memory, if its columns are long and far
 * apart, as those of a transposed matrix are, and many panels walk them. Otherwise -1. */
static int rows_worth_packing(const program *p, const kernel *k, const value *load,
                              loop_set loops) {
    kt_dim stride;
    if (!load->buffer || load->operands[LOAD_GUARD] || load->operands[LOAD_SHIFT] ||
        has_loop(loops, k->vector_loop) || LAST(k->loops).is_in_lane ||
        dim_highest(p->dims, loop_tiles(p->dims, &k->loops.items[k->vector_loop])) < LEAST_PANELS ||
        !dim_stride(p->dims, load->index, LAST(k->loops).symbol, &stride))
        return -1;
    double pitch = (double)dim_highest(p->dims, stride) * (double)kt_dtype_size(load->dtype) /
                   LAST(k->loops).tile;
    /* Half the aliasing stride crowds the sets already, and takes a column over many pages. */
    if (2 * pitch < (double)p->target->cache.aliasing_stride ||
        pitch * (double)dim_highest(p->dims, kernel_points(k, true)) <=
            (double)p->target->cache.level2 * column_share)
        return -1;
    int rows = -1;
    for (int i = 0; i < (int)k->loops.count; i++) {
        const loop *l = &k->loops.items[i];
        if (!l->reduces && l->tile <= k->lanes &&
            dim_stride(p->dims, load->index, l->inner, &stride) && stride == 1)
            rows = i;
        FOR_EACH (other, k->loops)
            if (!has_loop(loops, i) && dim_mentions(p->dims, other->extent, l->symbol)) return -1;
    }
    /* An operand of windows would grow by the size of a window. */
    return kernel_points_of(k, loops) < 2 * (double)dim_highest(p->dims, load->buffer->count) ? rows
                                                                                              : -1;
}

static bool is_to_pack(const tiling *t, const buffer *b) {
    for (size_t i = 0; i < MOST_PACKED; i++)
        if (t->packed[i] == b) return true;
    return false;
}

void pack_operands(program *p, step *s, const tiling *t, const invariance *outside, block *out) {
    kernel *k = s->kernel, *panels = NULL;
    bool has_panels =
        k->is_contraction && k->vector_loop >= 0 && !k->loops.items[k->vector_loop].reduces;
    const loop_set *loops = kernel_dependences(k);
    const bool *is_inner = kernel_inner_values(k);
    for (size_t id = 1; id < k->values.count && has_panels; id++) {
        value *load = &k->values.items[id];
        if (!is_inner[id] || !load->buffer) continue;
        int rows = rows_worth_packing(p, k, load, loops[id]);
        if (rows >= 0) {
            kernel *pack = pack_operand(p, k, load, loops[id], rows, false);
            move_vector_loop(pack, (int)pack->loops.count - 1); /* to read along memory */
            PUSH(p->memory, *out, kernel_step(p, pack));
        } else if (is_to_pack(t, load->buffer) && has_loop(loops[id], k->vector_loop)) {
            if (panels) PUSH(p->memory, *out, kernel_step(p, panels));
            panels = pack_operand(p, k, load, loops[id], k->vector_loop, !t->packs_each_time);
            tile_for_transposing(panels);
        }
    }
    bool has_threads = !outside->owner || !outside->owner->is_on_worker;
    size_t count = panels && has_threads && t->packs_each_time ? loops_to_panel(p, k, panels) : 0;
    if (panels && !count) PUSH(p->memory, *out, kernel_step(p, panels));
    PUSH(p->memory, *out, count ? chain_by_panels(p, k, panels, count) : s);
}
