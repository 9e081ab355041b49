#include "codegen/prefetch.h"

enum { MOST_PANELS_AHEAD = 4 };
enum { INTO_SECOND_LEVEL = 2, INTO_EVERY_LEVEL = 3 };

static void prefetch(codegen *cg, cg_value address, int locality) {
    enum { FOR_READING = 0, DATA = 1 };
    if (cg->target->is_microcontroller) return;
    LLVMTypeRef pointer = cg_pointer_type(cg);
    cg_call(cg, cg_declare_intrinsic(cg, "llvm.prefetch", &pointer, 1),
            VALUES(address, cg_i32(cg, FOR_READING), cg_i32(cg, locality), cg_i32(cg, DATA)));
}

void prefetch_for_epilogue(tile *t) {
    const kernel *k = t->k;
    tile_restart(t);
    tile_place place = {0};
    do {
        for (value_id id = 1; id < (value_id)k->values.count && k->vector_loop >= 0; id++) {
            const value *load = kernel_value(k, id);
            size_t offset = place.along[k->vector_loop] * k->lanes * kt_dtype_size(load->dtype);
            if (!load->buffer || !load->buffer->is_far || t->is_inner[id] ||
                offset % t->cg->target->cache.line)
                continue;
            cg_value address = tile_vector_address(t, id, &place);
            if (address) prefetch(t->cg, address, INTO_EVERY_LEVEL);
        }
    } while (tile_next(t, &place, kernel_parallel_loops(k)));
}

/* The first tile of rows would otherwise wait for a whole panel, while the memory is idle during
 * the others. So the steps of all those tiles share the next panel out among themselves. */
static void prefetch_panel_after(tile *t, const value *load) {
    const kernel *k = t->k;
    dim_pool *dims = k->dims;
    const loop *columns = &k->loops.items[k->vector_loop];
    substitution to_next = {
        2, {columns->symbol, columns->inner}, {dim_add(dims, columns->symbol, 1), 0}};
    kt_dim step = 0;
    int64_t steps = 1;
    for (const loop *l = columns + 1; l < k->loops.items + k->loops.count; l++) {
        int64_t count = dim_highest(dims, loop_tiles(dims, l));
        step = dim_mul_add(dims, step, count, l->symbol);
        /* An open size is seldom at its maximum, and asking early does no harm. */
        steps *= l->reduces || dim_is_constant(l->extent) ? count
                                                          : ceil_div(count, MOST_PANELS_AHEAD - 1);
        if (l->symbol) substitution_add(&to_next, l->symbol, 0);
        if (l->inner) substitution_add(&to_next, l->inner, 0);
    }
    kt_dim panel;
    kt_dim next = substitute(dims, &to_next, load->index);
    if (!columns->symbol || !dim_stride(dims, next, columns->symbol, &panel) || panel <= 0) return;

    int64_t line = t->cg->target->cache.line / (int64_t)kt_dtype_size(load->dtype);
    int64_t share = ceil_div(panel, steps);
    /* With more rows the wait does not show, and with fewer the memory is never idle. */
    if (share * steps > MOST_PANELS_AHEAD * panel || share > line) return;
    cg_value index = cg_index(&t->scope, dim_mul_add(dims, step, share, next));
    LLVMTypeRef element = cg_memory_type(t->cg, load->dtype);
    prefetch(t->cg, cg_address(t->cg, element, map_get_at(&t->addresses, load->buffer), index),
             INTO_SECOND_LEVEL);
}

void prefetch_next_panel(tile *t) {
    const kernel *k = t->k;
    if (!k->is_contraction || k->vector_loop < 0 || k->loops.items[k->vector_loop].reduces) return;
    FOR_EACH (load, k->values) {
        loop_set loops = t->loops_of[load - k->values.items];
        if (is_packed_weight(load->buffer) && load->buffer->is_far && !load->operands[LOAD_SHIFT] &&
            has_loop(loops, k->vector_loop) && has_loop(loops, k->loops.count - 1) &&
            loops >> k->vector_loop << k->vector_loop == loops) {
            prefetch_panel_after(t, load);
            return;
        }
    }
}
