/* Kernels that treat the rows of their tensors independently (the images of a batch, say) become a
 * chain: one task takes a few rows through all of them.
 *
 *                                             chain part < 16
 *     for i < 128, j: a[i,j] = ...                for i < 8, j: a[i,j] = ...
 *     for i < 128: y[i] = sum a[i,j]  =>          for i < 8: y[8*part + i] = sum a[i,j]
 *
 * What passes between them then stays in the cache, and threads meet once, not after every kernel.
 * A kernel that sums over the rows joins with a partial sum, so a whole training step can be one
 * chain. */
#include <stdlib.h>

#include "loop/dependences.h"
#include "schedule/passes.h"
#include "schedule/split.h"

enum {
    LEAST_ROWS_OF_PRODUCT = 16, /* or its weights are read for too little work [train-mlp] */
    LEAST_ROWS = 4,             /* a member may not leave the chain fewer to share out [none] */
    LOOPS_OF_LARGE_PRODUCT =
        8,               /* its work, in those least worth a parallel loop [infer-resnet50] */
    PARTS_OF_A_LOOP = 4, /* that such a least work is still worth cutting into [none] */
    MOST_MEMBERS = 256,  /* keeps the pass linear [none] */
};

/* Shares of the second-level cache. */
static const double weights_of_a_member = 1.0 / 4; /* [infer-mobilenetv2] */
static const double weights_of_a_chain = 1.0 / 2;  /* [train-lstm] */
static const double negligible_weights = 1.0 / 64; /* [train-transformer] */
static const double rows_of_a_part = 1.0 / 2;      /* [train-resnet8] */

/* Of the bytes that the members touch: most are read again, and die soon after. [train-resnet8] */
static const double live_share = 1.0 / 4;

/* Of a chain's work: a product with less does not get to choose the rows. [none] */
static const double minor_share = 1.0 / 32;

static double cache_share(const program *p, double share) {
    return (double)p->target->cache.level2 * share;
}

typedef struct {
    step *step;
    size_t row_loop;
    vertex *total; /* if it sums over the rows */
} member;

typedef struct {
    vertex *vertex;
    VECTOR(member) members;
    kt_dim rows; /* each member's row loop has a multiple of this; 0 until there is one */
    double work, shared_bytes;
    double repeats; /* of a scan, or 0 */
} chain;

typedef struct {
    program *p;
    dependences d;
    VECTOR(chain *) chains; /* by vertex; NULL for a vertex that is none */
    size_t *reads;          /* by buffer, in the whole program */
} chainer;

/* Rows */

static const loop *row_loop(const member *m) {
    return &m->step->kernel->loops.items[m->row_loop];
}

/* Writes an extent as a number times what is open in it. */
static int64_t constant_factor(dim_pool *dims, kt_dim extent, kt_dim *open) {
    const dim_expr *expr = dim_expr_of(dims, extent);
    int64_t factor = !expr ? extent : expr->terms.count == 1 ? expr->terms.items[0].coefficient : 1;
    *open = dim_div(dims, extent, factor);
    return factor;
}

/* A common divisor of the chain's rows and the member's: the greatest, but for odd open sizes. */
static kt_dim common_rows(dim_pool *dims, const chain *ch, const member *m) {
    if (!ch->rows) return row_loop(m)->extent;
    kt_dim a, b;
    int64_t factor =
        gcd(constant_factor(dims, ch->rows, &a), constant_factor(dims, row_loop(m)->extent, &b));
    kt_dim open = dim_is_multiple(dims, b, a) ? a : dim_is_multiple(dims, a, b) ? b : 1;
    return dim_mul(dims, factor, open);
}

/* An access that is in bounds at the first and the last row stays within its own row at each. */
static bool goes_by_rows(const member *m, const buffer *b, kt_dim index, value_id shift) {
    dim_pool *dims = m->step->kernel->dims;
    kt_dim stride;
    return !shift && dim_stride(dims, index, row_loop(m)->symbol, &stride) &&
           dim_mul(dims, stride, row_loop(m)->extent) == b->count;
}

static bool loads_by_rows(const member *m, const value *load, const loop_set *loops_of) {
    return goes_by_rows(m, load->buffer, load->index, load->operands[LOAD_SHIFT]) &&
           !has_loop(loops_of[load->operands[LOAD_GUARD]], m->row_loop);
}

static bool reads_by_rows(const member *m, const buffer *b) {
    const loop_set *loops_of = NULL;
    FOR_EACH (load, m->step->kernel->values) {
        if (load->buffer != b) continue;
        if (!loops_of) loops_of = kernel_dependences(m->step->kernel);
        if (!loads_by_rows(m, load, loops_of)) return false;
    }
    return true;
}

typedef struct {
    double by_rows, shared; /* bytes; what is shared is read, or summed into, by every part */
} traffic;

static traffic traffic_of(const program *p, const member *m) {
    const kernel *k = m->step->kernel;
    const bool *is_inner = kernel_inner_values(k);
    bool sums_rows = row_loop(m)->reduces;
    traffic t = {0};
    map counted = {0};
    for (size_t id = 1; id < k->values.count; id++) {
        const value *v = &k->values.items[id];
        if (v->kind == VALUE_REDUCE && sums_rows)
            t.shared += (double)kt_dtype_size(v->dtype) *
                        (double)dim_highest(p->dims, kernel_points(k, false));
        if (!v->buffer || (sums_rows && !is_inner[id]) || map_get_at(&counted, v->buffer)) continue;
        map_put_at(p->memory, &counted, v->buffer, v->buffer);
        bool by_rows = dim_mentions(p->dims, v->index, row_loop(m)->symbol);
        if (by_rows || !v->operands[LOAD_SHIFT])
            *(by_rows ? &t.by_rows : &t.shared) += (double)buffer_bytes(p, v->buffer);
    }
    if (!sums_rows) t.by_rows += (double)buffer_bytes(p, k->stores.items[0].buffer);
    return t;
}

/* A product of one vector has no rows. Cutting its weight instead would break up the panels. */
static bool cuts_weight(const member *m) {
    const kernel *k = m->step->kernel;
    FOR_EACH (load, k->values)
        if (is_packed_weight(load->buffer) &&
            dim_mentions(k->dims, load->index, row_loop(m)->symbol))
            return true;
    return false;
}

/* Parts of a sum down the columns of a matrix would each read a sliver of every row. */
static bool cuts_columns(const member *m) {
    const kernel *k = m->step->kernel;
    if (m->row_loop + 1 != kernel_parallel_loops(k) || !LAST(k->loops).reduces) return false;
    FOR_EACH (load, k->values) {
        kt_dim stride;
        if (load->buffer && dim_mentions(k->dims, load->index, LAST(k->loops).symbol) &&
            dim_stride(k->dims, load->index, row_loop(m)->symbol, &stride) && stride == 1)
            return true;
    }
    return false;
}

static double rows_of_product(const kernel *k) {
    size_t parallel = kernel_parallel_loops(k);
    return parallel ? kernel_points_of(k, first_loops(parallel - 1)) : 1;
}

/* Alone, a large product shares its columns among the cores too. */
static bool has_too_few_rows(const program *p, const kernel *k) {
    return k->is_contraction && rows_of_product(k) < LEAST_ROWS_OF_PRODUCT * p->target->cores &&
           kernel_work(p->target, k) > LOOPS_OF_LARGE_PRODUCT * p->target->costs->parallel_loop;
}

static bool can_be_member(const program *p, const member *m, bool is_in_scan) {
    const kernel *k = m->step->kernel;
    if (m->row_loop >= k->loops.count || k->is_serial || cuts_weight(m) || cuts_columns(m))
        return false;
    if (row_loop(m)->is_in_lane || row_loop(m)->is_in_subtotal) return false;
    traffic t = traffic_of(p, m);
    if (row_loop(m)->reduces) return t.shared * p->target->cores <= t.by_rows;
    FOR_EACH (s, k->stores)
        if (!goes_by_rows(m, s->buffer, s->index, s->shift)) return false;
    if (!is_in_scan && has_too_few_rows(p, k)) return false;
    /* Large weights are better split among the threads than read by each, unless that has the
     * threads meet at every step. */
    return t.shared <= MAX(t.by_rows, cache_share(p, is_in_scan ? 1 : weights_of_a_member));
}

/* Forming chains */

static chain *chain_of(const chainer *c, const vertex *t) {
    return t && t->number < c->chains.count ? c->chains.items[t->number] : NULL;
}

static vertex_list needs_of(chainer *c, const step *s) {
    vertex_list needs = {0};
    buffer_list reads = step_reads(c->p, s);
    FOR_EACH (read, reads)
        if (map_get_at(&c->d.writers, *read))
            PUSH(c->p->memory, needs, map_get_at(&c->d.writers, *read));
    if (!s->kernel && s->kind != STEP_ALIAS) return needs;
    buffer_list writes = step_writes(c->p, s);
    FOR_EACH (written, writes) {
        if (!(*written)->overwrites) continue;
        vertex_list earlier = before_overwriting(&c->d, s->kernel, (*written)->storage);
        FOR_EACH (t, earlier)
            PUSH(c->p->memory, needs, *t);
    }
    return needs;
}

/* Whether no part would touch a row that another part has yet to read or write. */
static bool keeps_to_its_rows(const chainer *c, const chain *host, const member *m) {
    const kernel *k = m->step->kernel;
    const bool *is_inner = kernel_inner_values(k);
    for (size_t id = 1; id < k->values.count; id++) {
        const buffer *read = k->values.items[id].buffer;
        if (!read || map_get_at(&c->d.writers, read) != host->vertex) continue;
        if (!reads_by_rows(m, read) || (row_loop(m)->reduces && !is_inner[id])) return false;
    }
    FOR_EACH (stored, k->stores)
        FOR_EACH (earlier, host->members)
            if (stored->buffer->overwrites && !row_loop(m)->reduces &&
                !reads_by_rows(earlier, stored->buffer->storage))
                return false;
    return true;
}

static bool can_join(chainer *c, const chain *host, const member *m, vertex_list needs) {
    if (host->members.count == MOST_MEMBERS || !can_be_member(c->p, m, false)) return false;
    /* Once the weights overflow the cache, each part fetches them anew. Then admit only small ones.
     */
    traffic t = traffic_of(c->p, m);
    if (host->shared_bytes + t.shared > cache_share(c->p, weights_of_a_chain) &&
        t.shared > MAX(t.by_rows * live_share, cache_share(c->p, negligible_weights)))
        return false;
    int64_t rows = dim_highest(c->p->dims, common_rows(c->p->dims, host, m));
    return rows >= MIN(dim_highest(c->p->dims, host->rows), LEAST_ROWS) &&
           keeps_to_its_rows(c, host, m) && !any_waits_for(&c->d, needs, host->vertex);
}

static void add_member(const program *p, chain *ch, member m) {
    ch->rows = common_rows(p->dims, ch, &m);
    ch->work += kernel_work(p->target, m.step->kernel);
    ch->shared_bytes += traffic_of(p, &m).shared;
    PUSH(p->memory, ch->members, m);
}

static void join(chainer *c, chain *host, member m, vertex_list needs) {
    vertex *writer = host->vertex;
    if (row_loop(&m)->reduces) {
        writer = m.total = new_vertex(&c->d, m.step);
        add_dependence(&c->d, host->vertex, m.total);
        record_reads(&c->d, m.total, m.step);
    }
    FOR_EACH (needed, needs)
        add_dependence(&c->d, *needed, writer);
    record_reads(&c->d, host->vertex, m.step);
    record_writes(&c->d, writer, m.step);
    add_member(c->p, host, m);
}

static int by_work(const void *a, const void *b) {
    const chain *x = *(chain *const *)a, *y = *(chain *const *)b;
    if (x->work != y->work) return x->work > y->work ? -1 : 1;
    return (x->vertex->number < y->vertex->number) - (x->vertex->number > y->vertex->number);
}

static bool join_producer(chainer *c, step *s, vertex_list needs) {
    VECTOR(chain *) producers = {0};
    FOR_EACH (load, s->kernel->values) {
        chain *producer =
            load->buffer ? chain_of(c, map_get_at(&c->d.writers, load->buffer)) : NULL;
        if (producer) PUSH(c->p->memory, producers, producer);
    }
    if (producers.count) qsort(producers.items, producers.count, sizeof(chain *), by_work);
    const member ways[] = {{s, 0}, {s, kernel_parallel_loops(s->kernel)}};
    FOR_EACH (host, producers) {
        bool is_new = host == producers.items || *host != host[-1];
        for (size_t i = 0; is_new && i < COUNT_OF(ways); i++) {
            if (!can_join(c, *host, &ways[i], needs)) continue;
            join(c, *host, ways[i], needs);
            return true;
        }
    }
    return false;
}

static void place_step(chainer *c, step *s) {
    vertex_list needs = needs_of(c, s);
    if (s->kernel && join_producer(c, s, needs)) return;
    vertex *t = new_vertex(&c->d, s);
    member first = {s, 0};
    if (s->kernel && can_be_member(c->p, &first, false) && !row_loop(&first)->reduces) {
        while (c->chains.count <= t->number)
            PUSH(c->p->memory, c->chains, NULL);
        chain *started = LAST(c->chains) = NEW(c->p->memory, chain);
        started->vertex = t;
        join(c, started, first, needs);
        return;
    }
    FOR_EACH (needed, needs)
        add_dependence(&c->d, *needed, t);
    record_reads(&c->d, t, s);
    record_writes(&c->d, t, s);
}

/* Cutting them into parts */

/* The rows of a part: few enough for the cache and the threads, and enough for each member. */
static int64_t rows_in_a_part(const program *p, const chain *ch) {
    double work = ch->work, bytes = 0;
    FOR_EACH (m, ch->members)
        bytes += traffic_of(p, m).by_rows * live_share;
    int64_t rows = dim_highest(p->dims, ch->rows);
    double parts = MAX(MIN(p->target->cores, work * MAX(ch->repeats, 1) /
                                                 p->target->costs->parallel_loop * PARTS_OF_A_LOOP),
                       bytes / cache_share(p, rows_of_a_part));
    FOR_EACH (m, ch->members) {
        const kernel *k = m->step->kernel;
        traffic t = traffic_of(p, m);
        if (m->total) {
            parts = MIN(parts, MAX(t.by_rows / t.shared / 2, p->target->cores));
        } else if (k->is_contraction && kernel_work(p->target, k) > work * minor_share) {
            bool stays_in_cache =
                ch->repeats && ch->shared_bytes <= cache_share(p, weights_of_a_chain);
            parts =
                MIN(parts, rows_of_product(k) / LEAST_ROWS_OF_PRODUCT * (stays_in_cache ? 2 : 1));
        }
    }
    /* With so few parts most cores would idle, where each member alone could use them all. */
    double work_of_member = work / (double)ch->members.count;
    if (!ch->repeats && 2 * rows < p->target->cores &&
        work_of_member > LOOPS_OF_LARGE_PRODUCT * p->target->costs->parallel_loop)
        return rows;
    if (parts < 2 || work * MAX(ch->repeats, 1) < 2 * p->target->costs->parallel_loop) return rows;
    int64_t piece = MAX((int64_t)((double)rows / parts), 1);
    for (int64_t even = piece; even < 2 * piece; even++)
        if (rows % even == 0 && (rows / even) % 2 == 0) return even;
    return piece;
}

static void confine(program *p, const chain *ch, const member *m, const step *chain_step,
                    int64_t piece) {
    dim_pool *dims = p->dims;
    kernel *k = m->step->kernel;
    kt_dim rows = ch->rows, part = chain_step->symbol;
    kt_dim per_row = dim_div(dims, row_loop(m)->extent, rows);
    kt_dim extent = dim_mul(dims, piece_extent(dims, rows, piece, part), per_row),
           within = dim_new_index(dims, extent);
    substitution s = {
        1, {row_loop(m)->symbol}, {dim_mul_add(dims, part, dim_mul(dims, piece, per_row), within)}};
    if (m->total)
        m->total->step = kernel_step(p, split_off_total(p, k, &s, part, chain_step->count));
    else
        kernel_rewrite(k, &s);
    kernel_replace_loop(k, m->row_loop, within, extent);
}

/* What only the chain reads needs room for one part, in each worker's scratch memory. */
static void shrink_buffers(chainer *c, step *s, const chain *ch, int64_t piece) {
    dim_pool *dims = c->p->dims;
    buffer_list reads = step_reads(c->p, s), writes = step_writes(c->p, s);
    map is_private = {0};
    FOR_EACH (written, writes) {
        buffer *b = *written;
        size_t inside = 0;
        FOR_EACH (read, reads)
            inside += *read == b;
        if (b->is_pinned || !inside || inside != c->reads[b->id]) {
            PUSH(c->p->memory, s->outputs, b);
        } else if (!map_get_at(&is_private, b)) {
            map_put_at(c->p->memory, &is_private, b, b);
            b->count = dim_mul(dims, dim_div(dims, b->count, ch->rows), piece);
        }
    }
    substitution first_part = {1, {s->symbol}, {0}};
    FOR_EACH (inner, s->blocks[0]) {
        FOR_EACH (load, (*inner)->kernel->values)
            if (map_get_at(&is_private, load->buffer))
                load->index = substitute(dims, &first_part, load->index);
        FOR_EACH (stored, (*inner)->kernel->stores)
            if (map_get_at(&is_private, stored->buffer))
                stored->index = substitute(dims, &first_part, stored->index);
    }
}

/* Gives the chain's vertex its step. One that is not worth parts stays a plain run of its members.
 */
static void build_chain(chainer *c, const chain *ch) {
    program *p = c->p;
    step *s = ch->vertex->step = NEW(p->memory, step);
    kt_dim rows = ch->rows;
    int64_t piece = rows_in_a_part(p, ch);
    *s = (step){STEP_CHAIN, ch->members.items[0].step->node, .count = 1, .is_on_worker = true};
    if ((ch->members.count > 1 || ch->repeats) && piece < dim_highest(p->dims, rows))
        s->count = dim_ceil_div(p->dims, rows, piece);
    s->symbol = dim_new_index(p->dims, s->count);
    FOR_EACH (m, ch->members) {
        if (s->symbol || !m->total) PUSH(p->memory, s->blocks[0], m->step);
        if (s->symbol) confine(p, ch, m, s, piece);
    }
    if (s->symbol) shrink_buffers(c, s, ch, piece);
}

/* Whole scans */

static bool is_row_by_row(const program *p, chain *ch, const step *scan) {
    buffer_list varying = step_writes(p, scan);
    FOR_EACH (s, scan->blocks[0]) {
        member m = {*s, 0};
        if (!(*s)->kernel || !can_be_member(p, &m, true) || row_loop(&m)->reduces) return false;
        FOR_EACH (b, varying)
            if (!reads_by_rows(&m, *b)) return false;
        add_member(p, ch, m);
    }
    return true;
}

/* Turns a scan whose rows never meet inside out, into a chain whose every part runs all the steps.
 */
static bool chain_whole_scan(chainer *c, step *scan) {
    chain whole = {&(vertex){0}};
    if (scan->blocks[0].count > MOST_MEMBERS || !is_row_by_row(c->p, &whole, scan) ||
        !whole.members.count)
        return false;
    whole.repeats = (double)dim_highest(c->p->dims, scan->count);
    c->reads = program_count_reads(c->p);
    build_chain(c, &whole);
    step *outer = whole.vertex->step;
    if (!outer->symbol) return true;

    step *inner = arena_copy(c->p->memory, scan, 1, sizeof *scan);
    inner->is_on_worker = true;
    FOR_EACH (output, inner->outputs)
        PUSH(c->p->memory, outer->outputs, *output);
    outer->blocks[0] = (block){0};
    PUSH(c->p->memory, outer->blocks[0], inner);
    *scan = *outer;
    return true;
}

static void chain_block(program *p, block *steps, step *owner) {
    if (owner && owner->is_on_worker) return;
    chainer c = {p, {p}};
    if (owner && owner->kind == STEP_SCAN && chain_whole_scan(&c, owner)) return;
    FOR_EACH (s, *steps)
        place_step(&c, *s);
    if (c.chains.count) c.reads = program_count_reads(p);
    bool has_changed = false;
    FOR_EACH (ch, c.chains) {
        if (*ch) build_chain(&c, *ch);
        has_changed |= *ch && (*ch)->vertex->step->symbol;
    }
    if (!has_changed) return;

    block sorted = sort_steps(&c.d);
    *steps = (block){0};
    FOR_EACH (s, sorted) {
        bool is_plain_run = (*s)->kind == STEP_CHAIN && !(*s)->symbol;
        block run = is_plain_run ? (*s)->blocks[0] : (block){s, 1};
        FOR_EACH (inner, run)
            PUSH(p->memory, *steps, *inner);
    }
}

void chain_kernels(program *p) {
    program_visit_blocks(p, chain_block);
}
