/* The loops of a kernel. Maps, reductions and contractions are all this one nest; they differ in
 * the tile that the cost model gave them. */
#include "codegen/nest.h"

#include "codegen/byte_products.h"
#include "codegen/convert.h"
#include "codegen/elementwise.h"
#include "codegen/prefetch.h"
#include "ir/build.h"
#include "loop/cost.h"

/* In instructions. A longer epilogue is emitted once, in a loop over the rows of the tile. */
enum { MOST_UNROLLED_EPILOGUE = 160 };

typedef struct {
    tile t;
    size_t parallel_loops;
    loop_set accumulator_loops;
    VECTOR(value_id) reductions;
    value_id subtotal;
    size_t subtotal_depth;  /* of its first loop, or else the number of loops */
    cg_value *accumulators; /* by value, then by place */
    int epilogue_cost;
    bool has_long_ops; /* in the epilogue */
} nest;

static void emit_loops(nest *n, size_t depth);

static loop_set parallel_mask(const nest *n) {
    return first_loops(n->parallel_loops);
}

static bool reduces_lanes(const nest *n) {
    return n->t.k->vector_loop >= (int)n->parallel_loops;
}

/* The reduction loop whose steps in a tile have an accumulator each, or -1. */
static int spread_loop(const nest *n) {
    const kernel *k = n->t.k;
    return reduces_lanes(n) ? k->vector_loop : k->spreads_sums ? (int)k->loops.count - 1 : -1;
}

static cg_value *accumulator(const nest *n, const value_id *reduction, const tile_place *place) {
    size_t first = (size_t)*reduction * n->t.places;
    return &n->accumulators[first + tile_number(&n->t, place, n->accumulator_loops)];
}

static cg_value combine(codegen *cg, const value *reduction, cg_value a, cg_value b) {
    return cg_elementwise(cg, reduction->op, reduction->dtype, reduction->dtype,
                          (cg_value[]){a, b});
}

/* Inside the reduction loops */

static byte_vector bytes_of(tile *t, value_id widened, const tile_place *place) {
    value_id bytes = kernel_value(t->k, widened)->operands[0];
    bool is_broadcast = t->k->vector_loop >= 0 && !has_loop(t->loops_of[bytes], t->k->vector_loop);
    return (byte_vector){tile_value(t, bytes, place), kernel_value(t->k, bytes)->dtype == KT_I8,
                         is_broadcast};
}

static void accumulate(nest *n, const value_id *reduction, const tile_place *place) {
    tile *t = &n->t;
    const value *v = kernel_value(t->k, *reduction), *term = kernel_value(t->k, v->operands[0]);
    cg_value cell = *accumulator(n, reduction, place), old = cg_read(t->cg, cell), total;
    if (kernel_lane_terms(t->k) > 1 && v->operands[0] == kernel_product(t->k)) {
        byte_vector a = bytes_of(t, term->operands[0], place);
        total = cg_add_byte_products(t->cg, old, a, bytes_of(t, term->operands[1], place),
                                     term->constant.i);
    } else if (v->op == OP_add && term->kind == VALUE_OP && term->op == OP_mul) {
        cg_value a = tile_value(t, term->operands[0], place);
        total = cg_fma(t->cg, a, tile_value(t, term->operands[1], place), old);
    } else {
        total = combine(t->cg, v, old, tile_value(t, v->operands[0], place));
    }
    cg_value active = reduces_lanes(n) ? tile_active_lanes(t, place) : NULL;
    if (active) total = cg_select(t->cg, active, total, old);
    cg_store(t->cg, total, cell);
    tile_define(t, *reduction, place, total);
}

/* One step of the loops before `end`, which are all of them or those around a subtotal. */
static void emit_step(nest *n, size_t end) {
    bool is_within = n->subtotal && end > n->subtotal_depth;
    tile_restart(&n->t);
    tile_place place = {0};
    do {
        if (is_within) {
            accumulate(n, &n->subtotal, &place);
            continue;
        }
        if (n->subtotal)
            tile_define(
                &n->t, n->subtotal, &place,
                cg_widen_sums(n->t.cg, cg_read(n->t.cg, *accumulator(n, &n->subtotal, &place))));
        FOR_EACH (reduction, n->reductions)
            accumulate(n, reduction, &place);
        if (n->t.k->is_serial) tile_store(&n->t, &place);
    } while (tile_next(&n->t, &place, end));
}

/* Around them */

static int accumulators_of_a_total(const nest *n) {
    const kernel *k = n->t.k;
    if (spread_loop(n) < 0) return 1;
    return k->loops.items[spread_loop(n)].tile / (reduces_lanes(n) ? k->lanes : 1);
}

static kt_dtype byte_dtype(const kernel *k, value_id widened) {
    return kernel_value(k, kernel_value(k, widened)->operands[0])->dtype;
}

static cg_value empty_total(const nest *n, const value *sum) {
    const kernel *k = n->t.k;
    const value *product = kernel_value(k, sum->operands[0]);
    cg_value zeros = NULL;
    if (sum->kind == VALUE_SUBTOTAL && kernel_lane_terms(k) > 1 &&
        byte_dtype(k, product->operands[0]) != byte_dtype(k, product->operands[1])) {
        double terms = kernel_points_of(k, ~first_loops(n->subtotal_depth));
        zeros = cg_short_sums(n->t.cg, k->lanes, (int64_t)terms, product->constant.i);
    }
    return zeros ? zeros : cg_constant(n->t.cg, sum->dtype, ir_neutral(sum->op, sum->dtype));
}

static void start_accumulators(nest *n, const value_id *reduction) {
    codegen *cg = n->t.cg;
    cg_value neutral = empty_total(n, kernel_value(n->t.k, *reduction));
    tile_place place = {0};
    do {
        tile_place each = place;
        for (int i = 0; i < accumulators_of_a_total(n); i++) {
            if (i) each.along[spread_loop(n)] = i;
            *accumulator(n, reduction, &each) =
                cg_local_with(cg, cg_broadcast(cg, neutral, n->t.k->lanes));
        }
    } while (tile_next(&n->t, &place, n->parallel_loops));
}

static cg_value finish_reduction(nest *n, const value_id *reduction, tile_place place) {
    codegen *cg = n->t.cg;
    const value *v = kernel_value(n->t.k, *reduction);
    cg_value total = cg_read(cg, *accumulator(n, reduction, &place));
    if (spread_loop(n) < 0) return total;
    while (++place.along[spread_loop(n)] < accumulators_of_a_total(n))
        total = combine(cg, v, total, cg_read(cg, *accumulator(n, reduction, &place)));
    if (!reduces_lanes(n)) return total;
    for (unsigned half = n->t.k->lanes / 2; half; half /= 2)
        total = combine(cg, v, cg_shuffle(cg, total, NULL, half, 0, 1),
                        cg_shuffle(cg, total, NULL, half, (int)half, 1));
    return total;
}

static void store_tile(nest *n) {
    tile_interleave_long_ops(&n->t);
    tile_place place = {0};
    do
        tile_store(&n->t, &place);
    while (tile_next(&n->t, &place, n->parallel_loops));
}

/* Where the totals of a tile wait while its rows take turns. */
static cg_value spill_slot(nest *n, cg_value spill, cg_value row, const tile_place *place) {
    codegen *cg = n->t.cg;
    cg_value number = cg_add(cg, row, cg_size(cg, tile_number(&n->t, place, parallel_mask(n))));
    return cg_address(cg, LLVMGetElementType(LLVMGetAllocatedType(spill)), spill, number);
}

static void emit_rows(nest *n, const cg_value *spills, size_t depth, cg_value row) {
    tile *t = &n->t;
    codegen *cg = t->cg;
    if (depth == n->parallel_loops) {
        tile_restart(t);
        tile_place place = {0};
        do {
            for (size_t i = 0; i < n->reductions.count; i++) {
                LLVMTypeRef type = LLVMGetElementType(LLVMGetAllocatedType(spills[i]));
                tile_define(t, n->reductions.items[i], &place,
                            cg_load(cg, type, spill_slot(n, spills[i], row, &place)));
            }
        } while (tile_next(t, &place, n->parallel_loops));
        store_tile(n);
        return;
    }
    int rows = t->sizes[depth];
    int vectors = t->k->vector_loop < 0 ? 1 : t->sizes[t->k->vector_loop];
    int together = n->has_long_ops && rows % 2 == 0 && 2 * vectors <= MOST_INTERLEAVED ? 2 : 1;
    if (rows == together || (int)depth == t->k->vector_loop) {
        emit_rows(n, spills, depth + 1, row);
        return;
    }
    kt_dim inner = t->k->loops.items[depth].inner;
    cg_value begin = cg_index(&t->scope, inner); /* a piece of a tail starts within its tile */
    cg_loop each = cg_for(cg, cg_size(cg, 0), cg_size(cg, rows / together));
    cg_value first = cg_mul(cg, each.index, cg_size(cg, together));
    cg_bind(&t->scope, inner, cg_add(cg, begin, first));
    t->sizes[depth] = together;
    emit_rows(n, spills, depth + 1,
              cg_add(cg, row, cg_mul(cg, first, cg_size(cg, t->pitches[depth]))));
    t->sizes[depth] = rows;
    cg_bind(&t->scope, inner, begin);
    cg_end_for(cg, each);
}

static void emit_rolled_epilogue(nest *n) {
    codegen *cg = n->t.cg;
    cg_value *spills = NEW_ARRAY(cg->memory, cg_value, n->reductions.count), *spill = spills;
    FOR_EACH (reduction, n->reductions) {
        tile_place place = {0};
        do {
            cg_value total = finish_reduction(n, reduction, place);
            if (!*spill) *spill = cg_local(cg, LLVMArrayType2(LLVMTypeOf(total), n->t.places));
            cg_store(cg, total, spill_slot(n, *spill, cg_size(cg, 0), &place));
        } while (tile_next(&n->t, &place, n->parallel_loops));
        spill++;
    }
    emit_rows(n, spills, 0, cg_size(cg, 0));
}

static void emit_epilogue(nest *n) {
    int places = 1;
    for (size_t i = 0; i < n->parallel_loops; i++)
        places *= n->t.sizes[i];
    if (n->reductions.count && places * n->epilogue_cost > MOST_UNROLLED_EPILOGUE) {
        emit_rolled_epilogue(n);
        return;
    }
    tile_restart(&n->t);
    tile_place place = {0};
    do {
        FOR_EACH (reduction, n->reductions)
            tile_define(&n->t, *reduction, &place, finish_reduction(n, reduction, place));
    } while (tile_next(&n->t, &place, n->parallel_loops));
    store_tile(n);
}

/* Loops */

static void emit_inside(nest *n, size_t depth) {
    bool starts_sums = depth == n->parallel_loops;
    bool starts_subtotal = n->subtotal && depth == n->subtotal_depth;
    if (starts_sums) {
        FOR_EACH (reduction, n->reductions)
            start_accumulators(n, reduction);
        if (n->t.k->is_contraction) prefetch_for_epilogue(&n->t);
    }
    if (starts_subtotal) start_accumulators(n, &n->subtotal);
    if (!starts_sums || n->reductions.count || n->t.k->is_serial) emit_loops(n, depth);
    if (starts_subtotal) emit_step(n, depth);
    if (starts_sums && !n->t.k->is_serial) emit_epilogue(n);
}

/* Emits what is inside loop `depth`, for a tile of `size` elements along it. */
static void emit_tile(nest *n, size_t depth, int size, cg_value begin) {
    tile *t = &n->t;
    bool is_vector = (int)depth == t->k->vector_loop;
    t->sizes[depth] = is_vector ? (int)ceil_div(size, t->k->lanes) : size;
    if (t->k->loops.items[depth].is_in_lane) t->sizes[depth] = 1;
    if (is_vector) t->last_lanes = size - (t->sizes[depth] - 1) * t->k->lanes;
    cg_bind(&t->scope, t->k->loops.items[depth].inner, begin);
    emit_inside(n, depth + 1);
    cg_bind(&t->scope, t->k->loops.items[depth].inner, cg_size(t->cg, 0));
    if (is_vector) t->last_lanes = t->k->lanes;
}

/* One row of a product has too few sums to keep the multipliers busy: two take no longer. */
static bool takes_rows_in_pairs(const nest *n, size_t depth) {
    const kernel *k = n->t.k;
    return k->is_contraction && depth < n->parallel_loops && k->loops.items[depth].tile > 3;
}

static void emit_pairs(nest *n, size_t depth, kt_dim rest) {
    codegen *cg = n->t.cg;
    cg_value rows = cg_index(&n->t.scope, rest), one = cg_size(cg, 1);
    cg_loop each = cg_for(cg, cg_size(cg, 0), cg_binary(cg, LLVMLShr, rows, one));
    emit_tile(n, depth, 2, cg_add(cg, each.index, each.index));
    cg_end_for(cg, each);
    cg_branch is_odd = cg_if(cg, cg_icmp(cg, LLVMIntEQ, cg_binary(cg, LLVMAnd, rows, one), one));
    emit_tile(n, depth, 1, cg_sub(cg, rows, one));
    cg_end_if(cg, is_odd);
}

/* What the whole tiles leave over: one short tile, or a loop if its size is open. */
static void emit_tail(nest *n, size_t depth, kt_dim rest) {
    tile *t = &n->t;
    codegen *cg = t->cg;
    if (dim_is_constant(rest)) {
        emit_tile(n, depth, (int)rest, cg_size(cg, 0));
        return;
    }
    bool is_vector = (int)depth == t->k->vector_loop;
    if (!is_vector && takes_rows_in_pairs(n, depth)) {
        emit_pairs(n, depth, rest);
        return;
    }
    int unit = is_vector ? t->k->lanes : 1;
    cg_loop each =
        cg_for(cg, cg_size(cg, 0), cg_index(&t->scope, dim_ceil_div(t->k->dims, rest, unit)));
    cg_value begin = cg_mul(cg, each.index, cg_size(cg, unit));
    if (is_vector) {
        LLVMTypeRef i32 = cg_int_type(cg, 32);
        cg_value left = cg_resize_int(cg, cg_sub(cg, cg_index(&t->scope, rest), begin), i32, true);
        t->lane_mask = cg_icmp(cg, LLVMIntSLT, cg_ramp(i32, unit, 0, 1), left);
    }
    emit_tile(n, depth, unit, begin);
    if (is_vector) t->lane_mask = NULL;
    cg_end_for(cg, each);
}

static void emit_loops(nest *n, size_t depth) {
    tile *t = &n->t;
    codegen *cg = t->cg;
    if (depth == t->k->loops.count) {
        prefetch_next_panel(t);
        emit_step(n, depth);
        return;
    }
    const loop *l = &t->k->loops.items[depth];
    kt_dim whole = dim_div(t->k->dims, l->extent, l->tile),
           rest = dim_mod(t->k->dims, l->extent, l->tile);
    cg_value zero = cg_size(cg, 0), end = cg_index(&t->scope, whole);
    if (whole == 0) {
        cg_bind(&t->scope, l->symbol, zero);
        emit_tail(n, depth, rest);
    } else if ((int)depth >= t->k->task_loops) {
        cg_bind(&t->scope, l->symbol, zero);
        cg_loop each = whole == 1 ? (cg_loop){0} : cg_for_index(&t->scope, l->symbol, end);
        emit_tile(n, depth, l->tile, zero);
        if (whole != 1) cg_end_for_index(&t->scope, each);
        cg_bind(&t->scope, l->symbol, end);
        if (rest != 0) emit_tail(n, depth, rest);
    } else if (rest == 0) {
        emit_tile(n, depth, l->tile, zero);
    } else {
        cg_branch is_whole =
            cg_if(cg, cg_icmp(cg, LLVMIntSLT, cg_index(&t->scope, l->symbol), end));
        emit_tile(n, depth, l->tile, zero);
        cg_else(cg, &is_whole);
        emit_tail(n, depth, rest);
        cg_end_if(cg, is_whole);
    }
}

kt_dim kernel_task_count(const kernel *k) {
    kt_dim count = 1;
    for (int depth = 0; depth < k->task_loops; depth++)
        count = dim_mul(k->dims, count, loop_tiles(k->dims, &k->loops.items[depth]));
    return count;
}

/* The loops that threads share are one loop over the task's range. */
static void emit_tasks(nest *n, cg_value begin, cg_value end) {
    codegen *cg = n->t.cg;
    const kernel *k = n->t.k;
    cg_loop tasks = cg_for(cg, begin, end);
    cg_value rest = tasks.index;
    for (int depth = k->task_loops - 1; depth > 0; depth--) {
        cg_value count = cg_index(&n->t.scope, loop_tiles(k->dims, &k->loops.items[depth]));
        cg_bind(&n->t.scope, k->loops.items[depth].symbol, cg_binary(cg, LLVMURem, rest, count));
        rest = cg_binary(cg, LLVMUDiv, rest, count);
    }
    cg_bind(&n->t.scope, k->loops.items[0].symbol, rest);
    emit_inside(n, 0);
    cg_end_for(cg, tasks);
}

static void add_once(const kernel *k, buffer_list *buffers, buffer *b) {
    FOR_EACH (known, *buffers)
        if (*known == b) return;
    if (b) PUSH(k->memory, *buffers, b);
}

kernel_arguments kernel_arguments_of(const kernel *k) {
    kernel_arguments arguments = {.symbols = kernel_free_symbols(k)};
    FOR_EACH (v, k->values)
        add_once(k, &arguments.buffers, v->buffer);
    FOR_EACH (s, k->stores)
        add_once(k, &arguments.buffers, s->buffer);
    return arguments;
}

static void read_arguments(tile *t, const kernel_arguments *arguments, cg_value context) {
    codegen *cg = t->cg;
    LLVMTypeRef word = cg_size_type(cg);
    int64_t slot = 0;
    FOR_EACH (b, arguments->buffers) {
        cg_value address =
            cg_load(cg, cg_pointer_type(cg), cg_address(cg, word, context, cg_size(cg, slot++)));
        map_put_at(cg->memory, &t->addresses, *b, address);
    }
    FOR_EACH (symbol, arguments->symbols)
        cg_bind(&t->scope, *symbol,
                cg_load(cg, word, cg_address(cg, word, context, cg_size(cg, slot++))));
    FOR_EACH (l, t->k->loops)
        cg_bind(&t->scope, l->inner, cg_size(cg, 0));
}

cg_value emit_kernel(codegen *cg, const kernel *k, const kernel_arguments *arguments,
                     const char *name) {
    nest n = {.parallel_loops = kernel_parallel_loops(k), .epilogue_cost = (int)k->stores.count};
    tile_init(&n.t, cg, k);
    n.accumulator_loops =
        parallel_mask(&n) | (spread_loop(&n) >= 0 ? only_loop(spread_loop(&n)) : 0);

    for (value_id id = 1; id < (value_id)k->values.count; id++) {
        const value *v = kernel_value(k, id);
        if (v->kind == VALUE_REDUCE) PUSH(cg->memory, n.reductions, id);
        if (v->kind == VALUE_SUBTOTAL) n.subtotal = id;
        if (n.t.is_inner[id] || v->kind == VALUE_CONSTANT) continue;
        n.epilogue_cost += op_cost(cg->target, v->op);
        n.has_long_ops |= is_long_op(cg->target, v->op);
    }
    FOR_EACH (l, k->loops) {
        n.subtotal_depth += !l->is_in_subtotal;
        n.t.scope.hoists |= !dim_is_constant(loop_whole_extent(l));
    }
    n.accumulators = NEW_ARRAY(cg->memory, cg_value, k->values.count * n.t.places);

    cg_value function = cg_begin_function(cg, name, "vplll");
    read_arguments(&n.t, arguments, LLVMGetParam(function, 0));
    if (k->task_loops)
        emit_tasks(&n, cg_to_size(cg, LLVMGetParam(function, 1)),
                   cg_to_size(cg, LLVMGetParam(function, 2)));
    else
        emit_inside(&n, 0);
    LLVMBuildRetVoid(cg->builder);
    return function;
}
