/* Runs the kernels around a pairwise matrix by blocks of rows, so that only one block of it ever
 * exists. Attention then takes memory linear in the length, and its scores stay in the cache.
 *
 *                                         chain h: scan block
 *     for h, q, k: s = dot Q, K               for q < 48, k: s = dot Q, K
 *     for h, q: t = sum exp s      =>         for q < 48: t = sum exp s
 *     for h, q, d: O = dot s, V               for q < 48, d: O = dot s, V
 *
 * A block has whole rows, so a softmax needs no running maximum. A later phase, such as the
 * backward pass, computes its blocks of the matrix again. A sum over the rows, such as the gradient
 * of the keys, adds each block to its total in place. */
#include "loop/dependences.h"
#include "schedule/hidden_columns.h"
#include "schedule/pairwise.h"
#include "schedule/passes.h"
#include "schedule/split.h"

enum {
    ROW_QUANTUM = 24,         /* a multiple of every tile's rows [none] */
    MOST_QUANTA = 4,          /* in a block [none] */
    LEAST_SUMMED_QUANTA = 2,  /* with fewer, loading and storing the totals shows [none] */
    MOST_SUMMING_STRIPES = 4, /* each has its own copy of the totals [none] */
    LEAST_ROWS_OF_TASK = 64,  /* each task packs the keys anew [none] */
};

/* Of the second-level cache, for one block of one matrix. [none] */
static const double block_share = 1.0 / 4;

/* Of the cores' time. More tasks would each pack the keys again. [train-long] */
static const double busy_enough = 0.85;

/* One phase of one family, on its way to being a chain. */
typedef struct {
    program *p;
    const pairwise_plan *plan;
    const pairwise_family *family;
    int phase;

    map blocks; /* for each matrix that the phase needs, the buffer of one block */
    step *chain;
    block kernels, totals;

    /* In the symbols of the chain and its scans. */
    kt_dim run_number, first_row, block_rows;
    kt_dim stripe; /* the tasks of one span take every so-manyth block */
    int64_t stripes, most_block_rows;
    kt_dim round, rounds; /* the blocks of a task */
} blocking;

static bool is_in_blocks(const blocking *b, const buffer *matrix) {
    const pairwise_member *writer = map_get_at(&b->plan->writers, matrix);
    return writer && writer->family == b->family && !map_get_at(&b->plan->whole, matrix);
}

static bool is_delivered(const blocking *b, const pairwise_member *m, const store *stored) {
    return m->phase == b->phase && !is_in_blocks(b, stored->buffer);
}

static bool is_needed(const blocking *b, const pairwise_member *m, const store *stored) {
    return is_delivered(b, m, stored) || map_get_at(&b->blocks, stored->buffer);
}

/* A copy of the member's kernel with the stores that this phase needs; NULL if there are none. */
static kernel *needed_part(const blocking *b, const pairwise_member *m) {
    kernel part = *m->step->kernel, *k = kernel_like(&part);
    part.stores.items = NULL, part.stores.count = part.stores.capacity = 0;
    FOR_EACH (stored, m->step->kernel->stores)
        if (is_needed(b, m, stored)) PUSH(k->memory, part.stores, *stored);
    if (!part.stores.count) return NULL;
    FOR_EACH (l, part.loops)
        PUSH(k->memory, k->loops, *l);
    kernel_copy_body(k, &part, NULL, NULL);
    return k;
}

/* The loops */

static step *wrap(program *p, step_kind kind, kt_dim count, const kt_tensor *node) {
    step s = {kind, node, .symbol = dim_new_index(p->dims, count), .count = count,
              .is_on_worker = true};
    return arena_copy(p->memory, &s, 1, sizeof s);
}

static int64_t rows_in_a_block(const blocking *b, bool has_sums) {
    double row_bytes = sizeof(float) * (double)dim_highest(b->p->dims, b->family->columns);
    int64_t quanta =
        (int64_t)((double)b->p->target->cache.level2 * block_share / row_bytes) / ROW_QUANTUM;
    int64_t rows = ROW_QUANTUM * MIN(MAX(quanta, has_sums ? LEAST_SUMMED_QUANTA : 1), MOST_QUANTA);
    return MIN(rows, dim_highest(b->p->dims, b->family->run));
}

/* The fewest stripes for each span that leave the cores about equally busy. */
static int64_t even_stripes(const target *cpu, int64_t spans, int64_t most) {
    int64_t best = 1;
    for (int64_t stripes = 2; stripes <= most && busy_share(cpu, spans * best) < busy_enough;
         stripes++)
        if (busy_share(cpu, spans * stripes) > busy_share(cpu, spans * best)) best = stripes;
    return best;
}

/* A task has one stripe of one span, which it takes run by run and block by block. Returns the
 * innermost of those three loops. */
static step *make_loops(blocking *b, bool has_sums, const kt_tensor *node) {
    program *p = b->p;
    dim_pool *dims = p->dims;
    kt_dim run = b->family->run, span = has_sums ? b->family->span : run;
    kt_dim spans = dim_div(dims, b->family->rows, span);
    int64_t rows = b->most_block_rows = rows_in_a_block(b, has_sums);
    int64_t most_stripes = MAX(dim_highest(dims, run) / MAX(rows, LEAST_ROWS_OF_TASK), 1);
    if (has_sums) most_stripes = MIN(most_stripes, MOST_SUMMING_STRIPES);
    b->stripes = even_stripes(p->target, MAX(dim_highest(dims, spans), 1), most_stripes);

    /* A stripe with no rows still takes one block, which starts its totals. */
    kt_dim blocks = dim_max(dims, dim_ceil_div(dims, run, rows * b->stripes), 1);
    b->chain = wrap(p, STEP_CHAIN, dim_mul(dims, spans, b->stripes), node);
    step *each_run = wrap(p, STEP_SCAN, dim_div(dims, span, run), node);
    step *each_block = wrap(p, STEP_SCAN, blocks, node);

    b->stripe = dim_mod(dims, b->chain->symbol, b->stripes);
    b->run_number = dim_mul_add(dims, dim_div(dims, b->chain->symbol, b->stripes), each_run->count,
                                each_run->symbol);
    b->round = dim_mul_add(dims, each_run->symbol, blocks, each_block->symbol);
    b->rounds = dim_mul(dims, each_run->count, blocks);
    /* Sums start at the last block, since their first round takes every column, hidden or not. */
    kt_dim number =
        has_sums ? dim_sub(dims, dim_sub(dims, blocks, 1), each_block->symbol) : each_block->symbol;
    b->first_row = dim_mul(dims, dim_mul_add(dims, number, b->stripes, b->stripe), rows);
    b->block_rows = dim_max(dims, dim_min(dims, rows, dim_sub(dims, run, b->first_row)), 0);

    step *innermost = b->chain, *scans[] = {each_run, each_block};
    for (size_t i = 0; i < COUNT_OF(scans); i++) {
        if (!scans[i]->symbol) continue;
        PUSH(p->memory, innermost->blocks[0], scans[i]);
        innermost = scans[i];
    }
    return innermost;
}

/* The kernels */

/* The member's row loops, at row `within` of the block. */
static substitution at_block(const blocking *b, const pairwise_member *m, kt_dim within) {
    dim_pool *dims = b->p->dims;
    substitution s = {0};
    kt_dim rest = b->run_number;
    for (size_t i = 0; i < m->walk.count; i++) {
        const loop *l = &m->step->kernel->loops.items[m->walk.loops[i]];
        kt_dim radix = i ? l->extent : dim_div(dims, l->extent, b->family->run);
        kt_dim digit = i + 1 < m->walk.count ? dim_mod(dims, rest, radix) : rest;
        if (!i)
            digit = dim_mul_add(dims, digit, b->family->run, dim_add(dims, b->first_row, within));
        substitution_add(&s, l->symbol, digit);
        rest = dim_div(dims, rest, radix);
    }
    return s;
}

/* Elements after each row of a block, so that a column does not fall into one set of the cache. */
static int64_t row_padding(const blocking *b) {
    const cache_sizes *cache = &b->p->target->cache;
    int64_t alike = cache->aliasing_stride / (int64_t)sizeof(float);
    return dim_is_multiple(b->p->dims, b->family->columns, alike)
               ? cache->line / (int64_t)sizeof(float)
               : 0;
}

static void redirect_to_blocks(const blocking *b, const pairwise_member *m, kernel *k,
                               kt_dim within) {
    substitution in_block = {0};
    for (size_t i = 0; i < m->walk.count; i++)
        substitution_add(&in_block, k->loops.items[m->walk.loops[i]].symbol, i ? 0 : within);
    FOR_EACH (load, k->values) {
        if (!map_get_at(&b->blocks, load->buffer)) continue;
        load->index = dim_mul_add(k->dims, within, row_padding(b),
                                  substitute(k->dims, &in_block, load->index));
        load->buffer = map_get_at(&b->blocks, load->buffer);
    }
    FOR_EACH (stored, k->stores) {
        if (!map_get_at(&b->blocks, stored->buffer)) continue;
        stored->index = dim_mul_add(k->dims, within, row_padding(b),
                                    substitute(k->dims, &in_block, stored->index));
        stored->buffer = map_get_at(&b->blocks, stored->buffer);
    }
}

/* After its first round, a task combines each partial sum with what it stored before. */
static void accumulate_in_place(const blocking *b, kernel *k) {
    value later = {VALUE_IN_RANGE, KT_BOOL, .index = dim_sub(k->dims, b->round, 1),
                   .limit = b->rounds};
    value_id is_later = kernel_add(k, later);
    FOR_EACH (stored, k->stores) {
        kt_dtype dtype = stored->buffer->dtype;
        ir_op combiner = kernel_value(k, stored->value)->op;
        value_id before = kernel_add(k, (value){VALUE_LOAD, dtype, .operands[LOAD_GUARD] = is_later,
                                                .index = stored->index, .buffer = stored->buffer});
        value_id both = kernel_op(k, combiner, dtype, before, stored->value, NO_VALUE);
        stored->value = kernel_op(k, OP_select, dtype, is_later, both, stored->value);
    }
    kernel_rewrite(k, NULL);
}

static void confine(blocking *b, const pairwise_member *m, kernel *k) {
    program *p = b->p;
    kt_dim within = dim_new_index(p->dims, b->block_rows);
    substitution s = at_block(b, m, within);
    redirect_to_blocks(b, m, k, within);
    if (m->sums_rows) {
        PUSH(p->memory, b->totals,
             kernel_step(p, split_off_total(p, k, &s, b->stripe, b->stripes)));
        accumulate_in_place(b, k);
    } else {
        kernel_rewrite(k, &s);
    }

    loop_set row_loops = 0;
    for (size_t i = 0; i < m->walk.count; i++)
        row_loops |= only_loop(m->walk.loops[i]);
    for (size_t i = k->loops.count; i--;)
        if (has_loop(row_loops, i))
            kernel_replace_loop(k, i, i == m->walk.loops[0] ? within : 0, b->block_rows);
    PUSH(p->memory, b->kernels, kernel_step(p, k));
}

/* Appends the phase's chain to `out`, then the kernels that finish its sums. */
static void build_phase(blocking *b, block *out) {
    program *p = b->p;
    size_t count = b->family->members.count;
    kernel **parts = NEW_ARRAY(p->memory, kernel *, count);
    buffer_list blocks = {0};
    bool has_sums = false;
    const kt_tensor *node = NULL;
    for (size_t i = count; i--;) {
        const pairwise_member *m = b->family->members.items[i];
        if (!(parts[i] = needed_part(b, m))) continue;
        has_sums |= m->sums_rows;
        node = m->step->node;
        FOR_EACH (load, parts[i]->values) {
            if (!is_in_blocks(b, load->buffer) || map_get_at(&b->blocks, load->buffer)) continue;
            PUSH(p->memory, blocks, program_buffer(p, load->dtype, 0));
            map_put_at(p->memory, &b->blocks, load->buffer, LAST(blocks));
        }
    }
    if (!node) return;

    step *innermost = make_loops(b, has_sums, node);
    map is_block = {0};
    FOR_EACH (each, blocks) {
        (*each)->count = dim_mul(p->dims, b->most_block_rows,
                                 dim_add(p->dims, b->family->columns, row_padding(b)));
        map_put_at(p->memory, &is_block, *each, *each);
    }
    for (size_t i = 0; i < count; i++) {
        if (!parts[i]) continue;
        confine(b, b->family->members.items[i], parts[i]);
        FOR_EACH (stored, parts[i]->stores)
            if (!map_get_at(&is_block, stored->buffer))
                PUSH(p->memory, b->chain->outputs, stored->buffer);
    }
    skip_hidden_columns(
        p, &(block_of_rows){b->kernels, is_block, b->first_row, b->family->columns, b->round});
    innermost->blocks[0] = b->kernels;
    PUSH(p->memory, *out, b->chain);
    FOR_EACH (total, b->totals)
        PUSH(p->memory, *out, *total);
}

static bool ends_its_phase(const pairwise_member *m) {
    const pairwise_member *last = NULL;
    FOR_EACH (other, m->family->members)
        if ((*other)->phase == m->phase) last = *other;
    return last == m;
}

static void block_steps(program *p, block *steps, step *owner) {
    (void)owner;
    pairwise_plan plan = find_pairwise(p, steps);
    if (!plan.families.count) return;
    block out = {0};
    FOR_EACH (s, *steps) {
        const pairwise_member *m = map_get_at(&plan.members, *s);
        if (!m)
            PUSH(p->memory, out, *s);
        else if (ends_its_phase(m))
            build_phase(&(blocking){p, &plan, m->family, m->phase}, &out);
    }
    dependences d = find_dependences(p, &out);
    *steps = sort_steps(&d);
}

void block_pairwise(program *p) {
    program_visit_blocks(p, block_steps);
}
