#include "codegen/tile.h"

#include <string.h>

#include "codegen/access.h"
#include "codegen/convert.h"
#include "codegen/elementwise.h"
#include "codegen/requantize.h"
#include "loop/cost.h"

/* How an index moves through the tile. */
typedef struct walk {
    kt_dim index;
    loop_set irregular; /* the loops along which it has no stride */
    kt_dim strides[MAX_LOOPS];
    kt_dim panel_stride;   /* if it is irregular along the vector loop, but not within a vector */
    cg_value base_address; /* the address at the tile's first place */
} walk;

static walk walk_of(const kernel *k, kt_dim index) {
    walk w = {index};
    for (size_t i = 0; i < k->loops.count; i++)
        if (!dim_stride(k->dims, index, k->loops.items[i].inner, &w.strides[i]))
            w.irregular |= only_loop(i);
    for (size_t i = 0; i < k->loops.count; i++)
        FOR_EACH (l, k->loops)
            if (dim_mentions(k->dims, w.strides[i], l->inner)) w.irregular |= only_loop(i);
    if (k->vector_loop >= 0 && has_loop(w.irregular, k->vector_loop) && KT_RT_PANEL % k->lanes == 0)
        w.panel_stride = stride_in_panels(k->dims, index, k->loops.items[k->vector_loop].inner);
    if (w.panel_stride != 1 && w.panel_stride != BYTES_IN_A_LANE) w.panel_stride = 0;
    return w;
}

static int step_along(const kernel *k, size_t loop_number) {
    return (int)loop_number == k->vector_loop ? k->lanes : 1;
}

void tile_init(tile *t, codegen *cg, const kernel *k) {
    *t = (tile){cg,
                k,
                {cg, k->dims},
                .last_lanes = k->lanes,
                .loops_of = kernel_dependences(k),
                .is_inner = kernel_inner_values(k),
                .places = 1};
    for (size_t i = k->loops.count; i--;) {
        t->pitches[i] = t->places;
        t->places *= (int)ceil_div(k->loops.items[i].tile, step_along(k, i));
    }
    t->known = NEW_ARRAY(cg->memory, cg_value, k->values.count * t->places);
    t->walks = NEW_ARRAY(cg->memory, walk, k->values.count + k->stores.count);
    walk *w = t->walks;
    FOR_EACH (v, k->values)
        *w++ = walk_of(k, v->index);
    FOR_EACH (s, k->stores)
        *w++ = walk_of(k, s->index);
}

void tile_restart(tile *t) {
    memset(t->known, 0, t->k->values.count * t->places * sizeof(cg_value));
    for (size_t i = 0; i < t->k->values.count + t->k->stores.count; i++)
        t->walks[i].base_address = NULL;
}

bool tile_next(const tile *t, tile_place *place, size_t end) {
    /* Vectors run fastest, so that a row's broadcast is used up before the next is made. */
    int vector_loop = t->k->vector_loop;
    if (vector_loop >= 0 && (size_t)vector_loop < end) {
        if (++place->along[vector_loop] < t->sizes[vector_loop]) return true;
        place->along[vector_loop] = 0;
    }
    size_t parallel = MIN(kernel_parallel_loops(t->k), end);
    for (size_t turn = 0; turn < end; turn++) {
        size_t i = turn < parallel ? parallel - 1 - turn : end - 1 - (turn - parallel);
        if ((int)i == vector_loop) continue;
        if (++place->along[i] < t->sizes[i]) return true;
        place->along[i] = 0;
    }
    return false;
}

int tile_number(const tile *t, const tile_place *place, loop_set loops) {
    int number = 0;
    for (size_t i = 0; i < t->k->loops.count; i++)
        if (has_loop(loops, i)) number += place->along[i] * t->pitches[i];
    return number;
}

/* Indices */

static bool is_irregular_in_lanes(const tile *t, const walk *w) {
    return t->k->vector_loop >= 0 && has_loop(w->irregular, t->k->vector_loop) && !w->panel_stride;
}

static kt_dim lane_stride(const tile *t, const walk *w) {
    if (w->panel_stride) return w->panel_stride;
    return t->k->vector_loop < 0 || is_irregular_in_lanes(t, w) ? 0 : w->strides[t->k->vector_loop];
}

static cg_value lane_numbers(const tile *t, unsigned bits) {
    return cg_ramp(cg_int_type(t->cg, bits), t->k->lanes, 0, 1);
}

/* The index at a place: that of its first lane, unless the lanes have no stride. */
static cg_value index_at(tile *t, const walk *w, const tile_place *place, unsigned bits) {
    cg_value begins[MAX_LOOPS] = {0};
    for (size_t i = 0; i < t->k->loops.count; i++) {
        kt_dim inner = t->k->loops.items[i].inner;
        cg_value at = begins[i] = cg_index(&t->scope, inner);
        if (place->along[i])
            at = cg_add(t->cg, at, cg_size(t->cg, (int64_t)place->along[i] * step_along(t->k, i)));
        if ((int)i == t->k->vector_loop && is_irregular_in_lanes(t, w))
            at = cg_add(t->cg, at, lane_numbers(t, cg_size_bits(t->cg)));
        cg_bind(&t->scope, inner, at);
    }
    cg_value index = cg_index_in(&t->scope, w->index, bits);
    for (size_t i = 0; i < t->k->loops.count; i++)
        cg_bind(&t->scope, t->k->loops.items[i].inner, begins[i]);
    return index;
}

static cg_value lane_offsets(tile *t, const walk *w, unsigned bits) {
    return cg_mul(t->cg, lane_numbers(t, bits), cg_index_in(&t->scope, lane_stride(t, w), bits));
}

static cg_value index_in_lanes(tile *t, const walk *w, const tile_place *place, unsigned bits) {
    cg_value index = index_at(t, w, place, bits);
    return lane_stride(t, w) == 0 ? index : cg_add(t->cg, index, lane_offsets(t, w, bits));
}

static cg_value emit_in_range(tile *t, const value *v, const walk *w, const tile_place *place) {
    bool has_lanes = lane_stride(t, w) != 0 || is_irregular_in_lanes(t, w);
    unsigned bits = MAX(cg_bits_for(&t->scope, v->index), cg_bits_for(&t->scope, v->limit));
    if (!has_lanes) bits = MAX(bits, cg_size_bits(t->cg));
    cg_value limit = cg_index_in(&t->scope, v->limit, bits);
    return cg_icmp(t->cg, LLVMIntULT, index_in_lanes(t, w, place, bits), limit);
}

/* Memory */

static cg_value first_address(tile *t, const buffer *b, walk *w, const tile_place *place) {
    codegen *cg = t->cg;
    LLVMTypeRef element = cg_memory_type(cg, b->dtype);
    cg_value base = map_get_at(&t->addresses, b);
    if (w->irregular) return cg_address(cg, element, base, index_at(t, w, place, cg_size_bits(cg)));
    if (!w->base_address)
        w->base_address = cg_address(cg, element, base, cg_index(&t->scope, w->index));
    kt_dim offset = 0;
    for (size_t i = 0; i < t->k->loops.count; i++)
        offset = dim_mul_add(t->k->dims, w->strides[i],
                             (int64_t)place->along[i] * step_along(t->k, i), offset);
    return cg_address(cg, element, w->base_address, cg_index(&t->scope, offset));
}

static unsigned active_lanes(const tile *t, const tile_place *place) {
    int vector_loop = t->k->vector_loop;
    bool is_last = vector_loop >= 0 && place->along[vector_loop] == t->sizes[vector_loop] - 1;
    return is_last ? t->last_lanes : (unsigned)t->k->lanes;
}

cg_value tile_active_lanes(const tile *t, const tile_place *place) {
    unsigned lanes = t->k->lanes, active = active_lanes(t, place);
    return active == lanes ? t->lane_mask : cg_lane_mask(t->cg, lanes, active, NULL);
}

static access access_at(tile *t, const buffer *b, walk *w, const tile_place *place, value_id shift,
                        value_id guard) {
    codegen *cg = t->cg;
    access a = {cg_memory_type(cg, b->dtype), first_address(t, b, w, place), 1, 1,
                guard ? tile_value(t, guard, place) : NULL};
    if (shift) a.address = cg_address(cg, a.element, a.address, tile_value(t, shift, place));
    kt_dim stride = lane_stride(t, w);
    if (stride == 0 && cg_lanes(a.address) == 1 && (!a.guard || cg_lanes(a.guard) == 1)) return a;
    if (stride != 1 || cg_lanes(a.address) > 1)
        a.address = cg_address(cg, a.element, a.address,
                               lane_offsets(t, w, cg_bits_for(&t->scope, b->count)));
    a.lanes = t->k->lanes;
    a.active = active_lanes(t, place);
    if (t->lane_mask)
        a.guard = a.guard ? cg_binary(cg, LLVMAnd, a.guard, t->lane_mask) : t->lane_mask;
    return a;
}

/* The loop along which the lanes of a strided load have neighbours in the tile, in fours; or -1. */
static int transposing_loop(const tile *t, const value *load, const walk *w) {
    kt_dim stride = lane_stride(t, w);
    if (stride == 0 || stride == 1 || w->irregular || t->lane_mask || t->k->lanes < 4 ||
        load->operands[LOAD_GUARD] || load->operands[LOAD_SHIFT])
        return -1;
    for (int i = 0; i < (int)t->k->loops.count; i++)
        if (w->strides[i] == 1 && t->sizes[i] % 4 == 0 && t->sizes[i]) return i;
    return -1;
}

static cg_value emit_load(tile *t, value_id id, const tile_place *place) {
    const value *load = kernel_value(t->k, id);
    walk *w = &t->walks[id];
    int across = transposing_loop(t, load, w);
    kt_dim stride = lane_stride(t, w);
    if (across < 0 && is_short_stride(stride, load->dtype) && !t->lane_mask &&
        !load->operands[LOAD_GUARD] && !load->operands[LOAD_SHIFT] && active_lanes(t, place) > 1) {
        access from = {cg_memory_type(t->cg, load->dtype), first_address(t, load->buffer, w, place),
                       t->k->lanes, active_lanes(t, place)};
        return cg_from_memory(t->cg, load->dtype, cg_load_strided(t->cg, from, (int)stride));
    }
    if (across < 0) {
        access from = access_at(t, load->buffer, w, place, load->operands[LOAD_SHIFT],
                                load->operands[LOAD_GUARD]);
        return cg_from_memory(t->cg, load->dtype, cg_load_lanes(t->cg, from));
    }
    tile_place quad = *place;
    quad.along[across] -= quad.along[across] % 4;
    access from = {cg_memory_type(t->cg, load->dtype), first_address(t, load->buffer, w, &quad),
                   t->k->lanes, active_lanes(t, place)};
    cg_value columns[4];
    cg_load_transposed(t->cg, from, cg_index(&t->scope, stride), columns);
    for (int i = 0; i < 4; i++, quad.along[across]++)
        tile_define(t, id, &quad, columns[i] = cg_from_memory(t->cg, load->dtype, columns[i]));
    return columns[place->along[across] % 4];
}

/* Where a lane has several terms, a value that varies with them is a vector of all their bytes. */

static bool has_terms(const tile *t, value_id id) {
    return kernel_lane_terms(t->k) > 1 && has_loop(t->loops_of[id], t->k->loops.count - 1);
}

static bool are_terms_adjacent(const tile *t, const walk *w) {
    size_t last = t->k->loops.count - 1;
    return !has_loop(w->irregular, last) && w->strides[last] == 1;
}

/* The access that takes each lane's adjacent terms as one word. */
static access words_at(tile *t, const buffer *b, walk *w, const tile_place *place) {
    access a = access_at(t, b, w, place, NO_VALUE, NO_VALUE);
    a.element = cg_int_type(t->cg, 8 * BYTES_IN_A_LANE);
    if (lane_stride(t, w) == BYTES_IN_A_LANE) a.address = first_address(t, b, w, place);
    return a;
}

static cg_value load_terms(tile *t, value_id id, const tile_place *place) {
    codegen *cg = t->cg;
    const buffer *b = kernel_value(t->k, id)->buffer;
    cg_value words = NULL;
    if (are_terms_adjacent(t, &t->walks[id])) {
        words = cg_load_lanes(cg, words_at(t, b, &t->walks[id], place));
        /* LLVM would join two aligned words into one load, which traps on a Cortex-M if they are
         * not. */
        if (LLVMIsALoadInst(words) && !has_vectors(cg->target)) LLVMSetAlignment(words, 1);
    } else {
        tile_place term = *place;
        for (int *i = &term.along[t->k->loops.count - 1]; *i < BYTES_IN_A_LANE; ++*i) {
            access from = access_at(t, b, &t->walks[id], &term, NO_VALUE, NO_VALUE);
            cg_value one = cg_resize_int(cg, cg_load_lanes(cg, from), cg_int_type(cg, 32), false);
            one = cg_binary(cg, LLVMShl, one, cg_i32(cg, (int64_t)8 * *i));
            words = words ? cg_binary(cg, LLVMOr, words, one) : one;
        }
    }
    LLVMTypeRef bytes = LLVMVectorType(cg_int_type(cg, 8), t->k->lanes * BYTES_IN_A_LANE);
    return LLVMBuildBitCast(cg->builder, cg_broadcast(cg, words, t->k->lanes), bytes, "");
}

/* Only a packed copy is stored so, and its terms are adjacent. */
static void store_terms(tile *t, const store *s, walk *w, const tile_place *place) {
    access to = words_at(t, s->buffer, w, place);
    LLVMTypeRef words = cg_vector_type(to.element, t->k->lanes);
    cg_store_lanes(t->cg, to,
                   LLVMBuildBitCast(t->cg->builder, tile_value(t, s->value, place), words, ""));
}

cg_value tile_vector_address(tile *t, value_id id, const tile_place *place) {
    const value *load = kernel_value(t->k, id);
    if (load->operands[LOAD_SHIFT] || lane_stride(t, &t->walks[id]) != 1) return NULL;
    return first_address(t, load->buffer, &t->walks[id], place);
}

/* All values come first, since a store may overwrite what another one's value reads. */
void tile_store(tile *t, const tile_place *place) {
    FOR_EACH (s, t->k->stores)
        tile_value(t, s->value, place);
    walk *w = &t->walks[t->k->values.count];
    FOR_EACH (s, t->k->stores) {
        if (has_terms(t, s->value)) {
            store_terms(t, s, w++, place);
            continue;
        }
        cg_value stored = cg_to_memory(t->cg, s->buffer->dtype, tile_value(t, s->value, place));
        cg_store_lanes(t->cg, access_at(t, s->buffer, w++, place, s->shift, NO_VALUE), stored);
    }
}

/* Values */

static cg_value emit_op(tile *t, const value *v, const tile_place *place) {
    cg_value code = t->cg->target->is_microcontroller ? emit_requantize(t, v, place) : NULL;
    if (code) return code;
    cg_value operands[3];
    int count = ir_ops[v->op].operands;
    for (int i = 0; i < count; i++)
        operands[i] = tile_value(t, v->operands[i], place);
    kt_dtype from = kernel_value(t->k, v->operands[count - 1])->dtype;
    return cg_elementwise(t->cg, v->op, v->dtype, from, operands);
}

static cg_value *known_value(const tile *t, value_id id, const tile_place *place) {
    return &t->known[id * t->places + tile_number(t, place, t->loops_of[id])];
}

void tile_define(tile *t, value_id id, const tile_place *place, cg_value defined) {
    *known_value(t, id, place) = defined;
}

cg_value tile_value(tile *t, value_id id, const tile_place *place) {
    cg_value *known = known_value(t, id, place);
    const value *v = kernel_value(t->k, id);
    if (*known) return *known;
    switch (v->kind) {
    case VALUE_CONSTANT: return *known = cg_constant(t->cg, v->dtype, v->constant);
    case VALUE_INDEX:
        return *known = index_in_lanes(t, &t->walks[id], place, 8 * kt_dtype_size(v->dtype));
    case VALUE_IN_RANGE: return *known = emit_in_range(t, v, &t->walks[id], place);
    case VALUE_LOAD: return *known = (has_terms(t, id) ? load_terms : emit_load)(t, id, place);
    default: return *known = emit_op(t, v, place); /* the nest defines each sum */
    }
}

/* LLVM cuts a vector that is too wide into registers, and takes those in turn for each instruction.
 */
static cg_value end_to_end(tile *t, value_id id, const tile_place *places, int count) {
    if (count == 1) return cg_broadcast(t->cg, tile_value(t, id, places), t->k->lanes);
    cg_value first = end_to_end(t, id, places, count / 2);
    cg_value second = end_to_end(t, id, places + count / 2, count / 2);
    return cg_shuffle(t->cg, first, second, count * t->k->lanes, 0, 1);
}

/* `count` is a power of two. */
static void emit_together(tile *t, value_id id, const tile_place *places, int count) {
    const value *v = kernel_value(t->k, id);
    cg_value operand = end_to_end(t, v->operands[0], places, count);
    cg_value all = cg_elementwise(t->cg, v->op, v->dtype, v->dtype, &operand);
    for (int i = 0, lanes = t->k->lanes; i < count; i++)
        tile_define(t, id, &places[i], cg_shuffle(t->cg, all, NULL, lanes, i * lanes, 1));
}

static void interleave(tile *t, value_id id) {
    tile_place place = {0}, waiting[MOST_INTERLEAVED];
    int count = 0;
    do {
        waiting[count++] = place;
        if (count == MOST_INTERLEAVED) emit_together(t, id, waiting, count), count = 0;
    } while (tile_next(t, &place, kernel_parallel_loops(t->k)));
    if (count >= 2) emit_together(t, id, waiting, 2);
}

void tile_interleave_long_ops(tile *t) {
    const kernel *k = t->k;
    loop_set spanned = 0;
    for (size_t i = 0; i < kernel_parallel_loops(k); i++)
        spanned |= t->sizes[i] > 1 ? only_loop(i) : 0;
    bool fills_registers = k->lanes * (int)sizeof(float) == t->cg->target->vector_bytes &&
                           t->cg->target->busy_accumulators >= 2 * MOST_INTERLEAVED;
    if (!fills_registers || k->vector_loop < 0 || k->loops.items[k->vector_loop].reduces) return;
    spanned |= only_loop(k->vector_loop);
    for (value_id id = 1; id < (value_id)k->values.count; id++) {
        const value *v = kernel_value(k, id);
        if (v->kind == VALUE_OP && !t->is_inner[id] && (t->loops_of[id] & spanned) == spanned &&
            ir_ops[v->op].operands == 1 && is_long_op(t->cg->target, v->op))
            interleave(t, id);
    }
}
