/* Tries every loop as the vector loop, with every tile that fits in the registers, and counts the
 * instructions that each would run. Open sizes count as their maximum. */
#include <math.h>

#include "schedule/tile.h"

enum {
    MOST_VECTORS = 8,     /* along a tile's vector loop [train-tiny] */
    MOST_MAPPED = 4,      /* vectors in the tile of a map [train-tiny] */
    MOST_TRANSPOSED = 16, /* or of a map that transposes [none] */
    MOST_TAPS = 7,        /* of a window's row, to unroll them all [none] */
    MOST_ROW_LOOPS = 2,   /* that a tile spans, beside its vector loop [train-convnet] */
    /* How often an operand must be read to pay for packing it: */
    LEAST_REUSE_TO_TRANSPOSE = 4, /* if its lanes lie apart [none] */
    LEAST_REUSE_TO_COPY = 48,     /* if only its rows do [train-lstm] */
    NARROW_ROW = 4, /* in vectors: such rows are a panel as they stand [train-convnet] */
};

/* Of the first-level cache: an operand within this needs no packing. [infer-tiny] */
static const double unpacked_share = 1.0 / 2;

/* Prices, as shares of a kernel's run time. */

/* Of each instruction emitted, since a larger tile has to pay for its compile time: */
static const double code_price = 2e-5;      /* in a reduction [train-tiny] */
static const double looped_map_factor = 10; /* times this for a map in a scan [train-lstm] */
static const double map_factor = 100;       /* or this for any other map [train-tiny] */

/* For each loop inside a tiled one: rows far apart suit neither cache nor prefetcher.
 * [train-convnet] */
static const double distance_price = 0.04;

/* With no register to spare, each load has to wait for the last use of the one before.
 * [train-tiny] */
static const double crowding_price = 0.03;

/* Of a sum that fetches each cache line more than once. [train-mobilenetv2] */
static const double refetch_price = 0.5;

/* Of a load's cost: what shows even where the arithmetic is the limit. [train-tiny] */
static const double exposed_load_share = 1.0 / 4;

/* One value or store, as the model sees it. */
typedef struct {
    loop_set loops;
    double ops, loads; /* for each vector */
    bool is_inner;
    /* If not 0, a step of `row_loop` moves a load as far as this many steps of the last loop. */
    int slide;
    bool is_transposed; /* a load that lies along `row_loop`, not along the lanes */
    int row_loop;
} work;

typedef struct {
    const program *p;
    const target *cpu;
    const kernel *k;
    const invariance *outside;
    const loop_set *loops_of;
    const bool *is_inner;
    loop_set bounding_loops; /* other loops' extents depend on these, so they cannot be tiled */
    loop_set reduction_loops, subtotal_loops;
    byte_products bytes; /* if a lane has several terms */
    int reductions, registers;
    double repeats; /* of the kernel in a call */
    double stall;   /* for each tile of a map, waiting for its long ops */
    double extents[MAX_LOOPS];

    tiling trial, best;
    VECTOR(work) works;
    double packing;
    int width_quantum; /* the vector loop's tile has to be a multiple of this */
} model;

static const loop *loop_at(const model *m, int number) {
    return &m->k->loops.items[number];
}

/* How many elements each lane of an access has. */
static int lane_terms(const model *m, kt_dim index) {
    int terms = kernel_lane_terms(m->k);
    return terms > 1 && dim_mentions(m->k->dims, index, LAST(m->k->loops).symbol) ? terms : 1;
}

static bool has_adjacent_terms(const model *m, kt_dim index) {
    kt_dim stride;
    return lane_terms(m, index) == 1 ||
           (dim_stride(m->k->dims, index, LAST(m->k->loops).symbol, &stride) && stride == 1);
}

static bool is_contiguous(const model *m, kt_dim index, value_id shift) {
    int vector_loop = m->trial.vector_loop;
    kt_dim stride;
    if (vector_loop < 0) return true;
    if (m->trial.lanes == 1) return has_adjacent_terms(m, index);
    return !has_loop(m->loops_of[shift], vector_loop) &&
           dim_stride(m->k->dims, index, loop_at(m, vector_loop)->symbol, &stride) &&
           (stride == 0 || (stride == lane_terms(m, index) && has_adjacent_terms(m, index)));
}

/* Whether the load reads a weight that is packed already, with its columns along the lanes. */
static bool reads_panels(const model *m, const value *load) {
    return is_packed_weight(load->buffer) && !load->operands[LOAD_SHIFT] &&
           m->trial.vector_loop >= 0 &&
           stride_in_panels(m->k->dims, load->index, loop_at(m, m->trial.vector_loop)->symbol) ==
               load->buffer->layout->column_step;
}

static bool is_free_to_pack(const model *m, value_id id) {
    const value *load = kernel_value(m->k, id);
    for (size_t i = 0; i < m->k->loops.count; i++)
        if (has_loop(m->loops_of[id], i) &&
            !index_is_invariant(m->outside, loop_whole_extent(loop_at(m, (int)i))))
            return false;
    /* An operand of windows would grow by the size of a window. */
    return buffer_is_invariant(m->outside, load->buffer) &&
           index_is_invariant(m->outside, load->index) &&
           kernel_points_of(m->k, m->loops_of[id]) <=
               (double)dim_highest(m->k->dims, load->buffer->count);
}

/* Whether to copy a contraction's vector operand into panels, in the order of its reading. */
static bool should_pack(const model *m, value_id id) {
    const value *load = kernel_value(m->k, id);
    int vector_loop = m->trial.vector_loop;
    loop_set loops = m->loops_of[id];
    if (vector_loop < 0 || loop_at(m, vector_loop)->reduces || !m->k->is_contraction ||
        !m->is_inner[id] || !has_loop(loops, vector_loop) || load->operands[LOAD_GUARD] ||
        load->operands[LOAD_SHIFT] || (m->bounding_loops & ~loops))
        return false;
    for (value_id other = 1; other < (value_id)m->k->values.count; other++)
        if (other != id && m->is_inner[other] && has_loop(m->loops_of[other], vector_loop) &&
            kernel_value(m->k, other)->buffer == load->buffer)
            return false;
    double reuse =
        is_free_to_pack(m, id) ? INFINITY : kernel_points_of(m->k, ~loops & ~m->reduction_loops);
    if (!is_contiguous(m, load->index, NO_VALUE)) return reuse >= LEAST_REUSE_TO_TRANSPOSE;

    kt_dim stride;
    if (!dim_stride(m->k->dims, load->index, LAST(m->k->loops).symbol, &stride)) return false;
    double row_bytes = (double)dim_highest(m->k->dims, stride) * (double)kt_dtype_size(load->dtype);
    if (row_bytes * kernel_points_of(m->k, m->reduction_loops) <=
        (double)m->cpu->cache.level1 * unpacked_share)
        return false;
    if (isinf(reuse)) return row_bytes > (double)NARROW_ROW * m->cpu->vector_bytes;
    return reuse >= LEAST_REUSE_TO_COPY && row_bytes >= (double)m->cpu->cache.aliasing_stride;
}

static double access_cost(const model *m, kt_dim index, value_id shift) {
    double cost =
        is_contiguous(m, index, shift) ? 1 : m->cpu->costs->gathered_lane * m->trial.lanes;
    return has_adjacent_terms(m, index) ? cost : cost * BYTES_IN_A_LANE;
}

static double store_cost(const model *m, const store *s) {
    return is_contiguous(m, s->index, s->shift) ? m->cpu->costs->store
                                                : m->cpu->costs->scattered_lane * m->trial.lanes;
}

static void add_work(model *m, work item) {
    FOR_EACH (known, m->works) {
        if (known->loops != item.loops || known->is_inner != item.is_inner || known->slide ||
            item.slide || known->is_transposed || item.is_transposed)
            continue;
        known->ops += item.ops;
        known->loads += item.loads;
        return;
    }
    PUSH(m->p->memory, m->works, item);
}

static bool is_product(const kernel *k, const value *sum) {
    const value *term = kernel_value(k, sum->operands[0]);
    return sum->op == OP_add && term->kind == VALUE_OP && term->op == OP_mul;
}

/* Neighbouring windows overlap, so a tile with all of a row's taps loads less than it uses. */
static void find_slide(model *m, const value *load, work *item) {
    int last = (int)m->k->loops.count - 1, vector_loop = m->trial.vector_loop;
    kt_dim tap, stride;
    if (!item->is_inner || vector_loop < 0 || vector_loop == last ||
        !has_loop(item->loops, vector_loop) || !m->k->is_contraction ||
        loop_at(m, last)->is_in_lane || !dim_is_constant(loop_at(m, last)->extent) ||
        m->extents[last] > MOST_TAPS ||
        !dim_stride(m->k->dims, load->index, loop_at(m, last)->symbol, &tap) || tap == 0)
        return;
    for (int i = 0; i < (int)kernel_parallel_loops(m->k); i++) {
        if (i == vector_loop ||
            !dim_stride(m->k->dims, load->index, loop_at(m, i)->symbol, &stride))
            continue;
        for (int slide = 1; 2 * slide <= m->extents[last] + 1; slide++) {
            if (stride != dim_mul(m->k->dims, tap, slide)) continue;
            item->row_loop = i;
            item->slide = slide;
            m->trial.tiles[last] = (int)m->extents[last];
        }
    }
}

/* A strided load may still do without a gather. */
static void find_shuffle(const model *m, const value *load, work *item) {
    kt_dim stride;
    if (m->trial.vector_loop < 0 || item->loads == 1 || load->operands[LOAD_GUARD] ||
        load->operands[LOAD_SHIFT] ||
        !dim_stride(m->k->dims, load->index, loop_at(m, m->trial.vector_loop)->symbol, &stride))
        return;
    if (is_short_stride(stride, load->dtype) && lane_terms(m, load->index) == 1) {
        item->loads = 2 * fabs((double)stride);
        return;
    }
    for (int i = 0; i < (int)kernel_parallel_loops(m->k) && !m->reductions && m->trial.lanes >= 4;
         i++) {
        if (!dim_stride(m->k->dims, load->index, loop_at(m, i)->symbol, &stride) || stride != 1)
            continue;
        item->is_transposed = true;
        item->row_loop = i;
    }
}

/* A short loop that some load does not vary with, as over the halves of a byte, is unrolled. */
static void unroll_around(model *m, loop_set loops) {
    for (size_t i = 0; i < m->k->loops.count; i++)
        if (has_loop(m->reduction_loops & ~loops, i) && loop_at(m, (int)i)->extent == 2 &&
            (int)i != m->trial.vector_loop &&
            loop_at(m, (int)i)->is_in_subtotal == LAST(m->k->loops).is_in_subtotal)
            m->trial.tiles[i] = 2;
}

static void count_load(model *m, value_id id, work *item) {
    const value *v = kernel_value(m->k, id);
    const buffer **free_place = m->trial.packed;
    while (free_place < m->trial.packed + MOST_PACKED && *free_place)
        free_place++;
    if (item->is_inner && m->k->is_contraction && kt_dtype_size(v->dtype) == 1)
        unroll_around(m, item->loops);
    if (v->operands[LOAD_GUARD]) item->ops = m->cpu->costs->scalar;

    item->loads = 1;
    if (reads_panels(m, v)) {
        if (!is_contiguous(m, v->index, NO_VALUE)) m->width_quantum = KT_RT_PANEL;
    } else if (free_place < m->trial.packed + MOST_PACKED && should_pack(m, id)) {
        *free_place = v->buffer;
        if (is_free_to_pack(m, id)) return;
        m->trial.packs_each_time = true;
        m->packing += kernel_points_of(m->k, item->loops) / m->trial.lanes /
                      lane_terms(m, v->index) *
                      (access_cost(m, v->index, NO_VALUE) / 2 + m->cpu->costs->store);
    } else {
        item->loads = access_cost(m, v->index, v->operands[LOAD_SHIFT]);
        find_slide(m, v, item);
        find_shuffle(m, v, item);
    }
}

/* Beside the one for the mul. */
static int instructions_to_add(const model *m, const value *sum) {
    if (kernel_lane_terms(m->k) == 1 || sum->operands[0] != kernel_product(m->k))
        return is_product(m->k, sum) && m->cpu->has_fma ? 0 : 1;
    if (!has_vectors(m->cpu)) return 1; /* two smlad */
    return m->bytes == BYTES_BY_FOURS ? 0 : m->bytes == BYTES_IN_PAIRS ? 2 : 3;
}

static double op_count(const model *m, const value *v, loop_set loops) {
    if (v->dtype == KT_BOOL && m->trial.lanes > 1 && !has_loop(loops, m->trial.vector_loop))
        return m->cpu->costs->scalar;
    if (v->op == OP_cast && kernel_lane_terms(m->k) > 1 && has_loop(loops, m->k->loops.count - 1))
        return m->bytes == BYTES_WIDENED ? 2 : 0;
    return v->kind == VALUE_OP ? op_cost(m->cpu, v->op) : 1;
}

/* Lists the work for the trial's vector loop. */
static void list_work(model *m) {
    const kernel *k = m->k;
    m->works.count = 0;
    m->packing = 0;
    m->width_quantum = 1;

    for (value_id id = 1; id < (value_id)k->values.count; id++) {
        const value *v = kernel_value(k, id);
        work item = {m->loops_of[id], .is_inner = m->is_inner[id]};
        if (v->kind == VALUE_LOAD) {
            count_load(m, id, &item);
        } else if (v->kind >= VALUE_SUBTOTAL) {
            item.loops = v->kind == VALUE_REDUCE ? ~m->subtotal_loops : ALL_LOOPS;
            item.ops = instructions_to_add(m, v);
        } else if (v->kind != VALUE_CONSTANT) {
            item.ops = op_count(m, v, item.loops);
        }
        if (item.is_inner && m->subtotal_loops && !(item.loops & m->subtotal_loops)) {
            double steps = kernel_points_of(k, m->subtotal_loops) / kernel_lane_terms(k);
            item = (work){item.loops, (item.ops + item.loads) / steps, .is_inner = true};
        }
        add_work(m, item);
    }
    FOR_EACH (s, k->stores)
        add_work(m, (work){ALL_LOOPS, .loads = store_cost(m, s), .is_inner = k->is_serial});
}

static double copies_of(const model *m, const work *item, const int *counts, loop_set walked) {
    double copies = 1;
    for (size_t i = 0; i < m->k->loops.count; i++)
        copies *= has_loop(item->loops & walked, i) ? counts[i] : 1;
    if (!item->slide) return copies;
    int rows = counts[item->row_loop], taps = counts[m->k->loops.count - 1];
    return copies / (rows * taps) * ((rows - 1) * item->slide + taps);
}

/* Each addition to an accumulator waits for the last, so a step with too few of them idles. */
static double latency_of_step(const model *m, const int *counts) {
    if (m->bytes != BYTES_BY_FOURS) return m->cpu->busy_accumulators;
    double latency = m->cpu->busy_dot_accumulators;
    for (size_t i = 0; i < m->k->loops.count; i++)
        latency *= has_loop(m->reduction_loops, i) ? counts[i] : 1;
    return latency;
}

/* The cost of one tile with `counts` vectors or elements along each loop. */
static double tile_cost(const model *m, const int *counts, bool inner, double *instructions) {
    double ops = 0, loads = 0, accumulators = m->reductions;
    loop_set walked = inner ? ALL_LOOPS : ~m->reduction_loops;
    for (size_t i = 0; i < m->k->loops.count; i++)
        accumulators *= has_loop(walked, i) ? counts[i] : 1;
    FOR_EACH (item, m->works) {
        if (item->is_inner != inner) continue;
        double copies = copies_of(m, item, counts, walked);
        ops += copies * item->ops;
        /* Four rows load together, and more use up each cache line while it is at hand. */
        int rows = counts[item->row_loop];
        bool has_fours = item->is_transposed && rows % 4 == 0;
        loads += copies * (has_fours ? m->trial.lanes * (0.25 + 2.0 / rows) : item->loads);
    }
    *instructions += ops + loads;
    double cost = m->cpu->is_microcontroller ? ops + loads : MAX(ops, loads);
    if (inner) cost = MAX(cost, latency_of_step(m, counts));
    int vector_loop = m->trial.vector_loop;
    if (!inner && vector_loop >= 0 && loop_at(m, vector_loop)->reduces)
        cost += accumulators *
                (m->cpu->costs->shuffle_step * log2(m->trial.lanes) + counts[vector_loop]);
    return cost + loads * exposed_load_share + 1 + m->stall;
}

/* Sums over the whole tiles and the last, short one of each loop from `from` on. */
static double nest_cost(const model *m, size_t from, int *counts, bool inner,
                        double *instructions) {
    if (from == m->k->loops.count) return tile_cost(m, counts, inner, instructions);
    int tile = m->trial.tiles[from], unit = (int)from == m->trial.vector_loop ? m->trial.lanes : 1;
    double whole = floor(m->extents[from] / tile), rest = m->extents[from] - whole * tile, cost = 0;
    if (!inner && loop_at(m, (int)from)->reduces) whole = 1, rest = 0;
    counts[from] = tile / unit;
    if (whole > 0) cost += whole * nest_cost(m, from + 1, counts, inner, instructions);
    if (rest > 0) {
        bool is_open = !dim_is_constant(loop_at(m, (int)from)->extent);
        double units = ceil(rest / unit);
        counts[from] = is_open ? 1 : (int)units;
        cost += (is_open ? units : 1) * nest_cost(m, from + 1, counts, inner, instructions);
    }
    return cost;
}

static int vectors_along(const model *m, size_t number) {
    return m->trial.tiles[number] / ((int)number == m->trial.vector_loop ? m->trial.lanes : 1);
}

/* The emitter walks a tile along its vectors first, and then from the inner loops out. It holds
 * what it has loaded for as long as an outer loop will come back to it. */
static int held_copies(const model *m, const work *item, const int *counts) {
    int vector_loop = m->trial.vector_loop, held = 1;
    int seen = vector_loop >= 0 && has_loop(item->loops, vector_loop) ? counts[vector_loop] : 1;
    for (int i = (int)kernel_parallel_loops(m->k) - 1; i >= 0; i--) {
        if (i == vector_loop || counts[i] == 1) continue;
        if (has_loop(item->loops, i))
            seen *= counts[i];
        else
            held = seen;
    }
    return held;
}

/* Bytes stay in their registers until both halves are decoded, with the help of a mask. */
static int held_for_decoding(const model *m, const work *item, const int *counts) {
    for (size_t i = 0; i < m->k->loops.count; i++)
        if (has_loop(m->reduction_loops & ~item->loops, i) && counts[i] > 1)
            return (int)copies_of(m, item, counts, ~m->reduction_loops) + 1;
    return 0;
}

/* Negative if the trial does not fit, and infinite if registers are not what limits it. */
static double spare_registers(const model *m) {
    int counts[MAX_LOOPS] = {0}, elements = 1, vector_loop = m->trial.vector_loop;
    for (int i = 0; i < (int)m->k->loops.count; i++) {
        counts[i] = vectors_along(m, i);
        if (!loop_at(m, i)->reduces || i == vector_loop) elements *= counts[i];
    }
    if (elements == 1) return INFINITY;
    FOR_EACH (item, m->works)
        if (item->is_transposed && elements == counts[item->row_loop])
            return elements <= MOST_TRANSPOSED ? INFINITY : -1;
    if (!m->reductions) return elements <= MOST_MAPPED ? INFINITY : -1;
    int registers = m->registers;
    if (!m->k->is_contraction) {
        bool fits =
            elements <= m->cpu->busy_accumulators && elements * m->reductions <= registers / 2;
        return fits ? INFINITY : -1;
    }

    int vectors = vector_loop < 0 ? 1 : counts[vector_loop];
    double operands = 1;
    FOR_EACH (item, m->works)
        if (item->is_inner && item->loads > 0) operands += held_copies(m, item, counts) - 1;
    FOR_EACH (item, m->works)
        if (item->slide) operands = copies_of(m, item, counts, ALL_LOOPS) + vectors;
    FOR_EACH (item, m->works)
        if (kernel_lane_terms(m->k) > 1 && item->is_inner && item->loads > 0 &&
            (item->loops & m->subtotal_loops))
            registers -= held_for_decoding(m, item, counts);
    if (kernel_lane_terms(m->k) == 1 || m->bytes == BYTES_BY_FOURS)
        return registers - (elements + operands + 2 - m->cpu->has_fma);
    registers -= m->cpu->products_in_flight;
    /* Pairs need a vector of ones, and widened bytes take two registers each. */
    return registers - (elements + (m->bytes == BYTES_IN_PAIRS ? operands + 3 : 2 * operands + 3));
}

/* Whether a sum down the columns of a matrix comes back to each cache line for the rest of it. */
static bool uses_part_of_lines(const model *m) {
    int vector_loop = m->trial.vector_loop;
    if (!m->reductions || m->k->is_contraction || vector_loop < 0 ||
        loop_at(m, vector_loop)->reduces)
        return false;
    int width = m->trial.tiles[vector_loop];
    return width < m->extents[vector_loop] && width * (int64_t)sizeof(float) % m->cpu->cache.line;
}

/* Whether the tile reads more rows than a set of the cache has ways, all of them in few sets. */
static bool crowds_a_set(const model *m) {
    int all_rows = 1;
    for (int i = 0; i < (int)kernel_parallel_loops(m->k); i++)
        all_rows *= i == m->trial.vector_loop ? 1 : m->trial.tiles[i];
    if (!m->k->is_contraction || !m->cpu->cache.ways || all_rows <= m->cpu->cache.ways)
        return false;
    FOR_EACH (load, m->k->values) {
        loop_set loops = m->loops_of[load - m->k->values.items];
        if (!load->buffer || !m->is_inner[load - m->k->values.items]) continue;
        int rows = 1;
        for (int i = 0; i < (int)kernel_parallel_loops(m->k); i++) {
            kt_dim stride;
            if (i != m->trial.vector_loop && m->trial.tiles[i] > 1 && has_loop(loops, i) &&
                dim_stride(m->k->dims, load->index, loop_at(m, i)->symbol, &stride) &&
                dim_is_constant(stride) &&
                stride * (int64_t)kt_dtype_size(load->dtype) %
                        (2 * m->cpu->cache.aliasing_stride) ==
                    0)
                rows *= m->trial.tiles[i];
        }
        if (rows > m->cpu->cache.ways) return true;
    }
    return false;
}

static bool consider(model *m) {
    double spare = spare_registers(m);
    if (spare < 0) return false;
    int counts[MAX_LOOPS] = {0};
    double instructions = 0, cost = m->packing + nest_cost(m, 0, counts, false, &instructions);
    if (m->reductions || m->k->is_serial) cost += nest_cost(m, 0, counts, true, &instructions);
    if (spare == 0) cost *= 1 + crowding_price;
    if (uses_part_of_lines(m) || crowds_a_set(m)) cost *= 1 + refetch_price;
    int loops_inside = 0;
    for (int i = (int)kernel_parallel_loops(m->k) - 1; i >= 0; i--) {
        if (i == m->trial.vector_loop) continue;
        if (m->trial.tiles[i] > 1) cost *= 1 + distance_price * loops_inside;
        loops_inside += m->trial.tiles[i] < m->extents[i];
    }
    double price = code_price * (m->reductions    ? 1
                                 : m->repeats > 1 ? looped_map_factor
                                                  : map_factor);
    m->trial.cost = cost * (1 + instructions * price) + instructions / m->repeats;
    if (m->trial.cost < m->best.cost) m->best = m->trial;
    return true;
}

/* Tries tiles on up to `budget` more of the parallel loops before `end`, inner ones first. */
static void try_rows(model *m, int end, int budget) {
    for (int i = end - 1; i >= 0 && budget; i--) {
        if (i == m->trial.vector_loop || has_loop(m->bounding_loops | m->reduction_loops, i))
            continue;
        for (m->trial.tiles[i] = 2; m->trial.tiles[i] <= m->extents[i] && consider(m);
             m->trial.tiles[i]++)
            try_rows(m, i, budget - 1);
        m->trial.tiles[i] = 1;
    }
}

static int natural_lanes(const model *m) {
    size_t widest = 1;
    FOR_EACH (v, m->k->values) {
        bool is_byte = v->dtype == KT_I8 || v->dtype == KT_U8 || v->kind == VALUE_IN_RANGE ||
                       (v->kind == VALUE_OP && v->op == OP_bit_and);
        widest = MAX(widest, v->dtype == KT_F64 ? 8 : is_byte ? 1 : 4);
    }
    return has_vectors(m->cpu) ? MIN(m->cpu->vector_bytes / (int)widest, KT_RT_PANEL) : 1;
}

static void try_vector_loop(model *m, int number) {
    m->trial = (tiling){number, number < 0 ? 1 : natural_lanes(m)};
    for (size_t i = 0; i < MAX_LOOPS; i++)
        m->trial.tiles[i] = 1;
    while (number >= 0 && m->trial.lanes > 2 && m->trial.lanes >= 2 * m->extents[number])
        m->trial.lanes /= 2;
    list_work(m);
    int most = number < 0 ? 1 : (int)MIN(ceil(m->extents[number] / m->trial.lanes), MOST_VECTORS);
    for (int vectors = 1; vectors <= most; vectors++) {
        if (number >= 0) m->trial.tiles[number] = vectors * m->trial.lanes;
        if (vectors * m->trial.lanes % m->width_quantum &&
            vectors * m->trial.lanes < m->extents[number])
            continue;
        if (consider(m)) try_rows(m, (int)m->k->loops.count, MOST_ROW_LOOPS);
    }
}

tiling choose_tiling(const program *p, const kernel *k, const invariance *outside) {
    model m = {p,
               p->target,
               k,
               outside,
               kernel_dependences(k),
               kernel_inner_values(k),
               .best.cost = INFINITY};
    m.repeats = outside->owner && outside->owner->count
                    ? (double)MAX(dim_highest(k->dims, outside->owner->count), 1)
                    : 1;
    FOR_EACH (v, k->values)
        m.reductions += v->kind == VALUE_REDUCE;
    bool sums_integers =
        k->is_contraction && !dtype_is_float(kernel_value(k, kernel_product(k))->dtype);
    m.registers = sums_integers && m.cpu->integer_registers ? m.cpu->integer_registers
                                                            : m.cpu->vector_registers;
    FOR_EACH (v, k->values)
        if (!m.reductions && v->kind == VALUE_OP && is_long_op(m.cpu, v->op))
            m.stall += m.cpu->costs->transcendental / 2.0;
    for (size_t i = 0; i < k->loops.count; i++) {
        m.extents[i] = (double)MAX(dim_highest(k->dims, k->loops.items[i].extent), 1);
        if (k->loops.items[i].is_in_lane) m.extents[i] = 1;
        m.subtotal_loops |= k->loops.items[i].is_in_subtotal ? only_loop(i) : 0;
        m.reduction_loops |= k->loops.items[i].reduces ? only_loop(i) : 0;
        FOR_EACH (other, k->loops)
            if (dim_mentions(k->dims, other->extent, k->loops.items[i].symbol))
                m.bounding_loops |= only_loop(i);
    }
    bool has_terms = kernel_lane_terms(k) > 1;
    if (has_terms) m.bytes = byte_method(m.cpu, kernel_value(k, kernel_product(k))->constant.i);
    bool keeps_sums_whole = k->is_serial || has_terms || m.subtotal_loops;
    loop_set excluded = m.bounding_loops | (keeps_sums_whole ? m.reduction_loops : 0);
    for (int i = (int)k->loops.count - 1; i >= -1; i--)
        if (i < 0 || !has_loop(excluded, i)) try_vector_loop(&m, i);
    if (has_terms) m.best.tiles[k->loops.count - 1] = BYTES_IN_A_LANE;
    return m.best;
}
