/* Loop fusion. A kernel joins an earlier one if both walk some buffer element by element: a map
 * joins its producer as an epilogue, and siblings that read one tensor share a sweep.
 *
 *     for i, j: over k                        for i, j: over k
 *         a[i,j] = sum x[i,k] * w[k,j]            t = sum x[i,k] * w[k,j]
 *     for n                           =>          y[i,j] = max t, 0
 *         y[n] = max a[n], 0
 */
#include "loop/dependences.h"
#include "schedule/passes.h"

enum {
    MOST_VALUES = 300,       /* of one kernel, or it spills registers [none] */
    MOST_STORES = 16,        /* likewise, for its addresses [train-resnet8] */
    MOST_SIBLINGS_TRIED = 4, /* keeps the pass linear [train-resnet8] */
};

/* A step, with the ones that have joined it. Its depth is greater than that of every group that it
 * waits for, so comparing depths shows that a merge makes no cycle. */
typedef struct {
    step *step;
    size_t depth;
    bool is_awaited;
} group;

typedef VECTOR(group *) group_list;

typedef struct {
    program *p;
    map writers; /* a group, by buffer */
    map readers; /* a group_list, by buffer */
    group *last_effect;
} fuser;

/* If `index` reaches each position below some count at exactly one point of the loops, gives their
 * numbers from the fastest to the slowest. */
static bool find_dense_order(const kernel *k, size_t loop_count, kt_dim index, size_t *order) {
    kt_dim stride = 1, rebuilt = 0;
    loop_set placed = 0;
    for (size_t found = 0; found < loop_count; found++) {
        size_t i = 0;
        for (kt_dim own; i < loop_count; i++)
            if (!has_loop(placed, i) &&
                dim_stride(k->dims, index, k->loops.items[i].symbol, &own) && own == stride)
                break;
        if (i == loop_count) return false;
        order[found] = i;
        placed |= only_loop(i);
        rebuilt = dim_mul_add(k->dims, k->loops.items[i].symbol, stride, rebuilt);
        stride = dim_mul(k->dims, stride, k->loops.items[i].extent);
    }
    return rebuilt == index;
}

static bool keeps_loop_kinds(const kernel *host, const kernel *guest, const size_t *order,
                             const substitution *s) {
    for (size_t i = 0; i < s->count; i++)
        FOR_EACH (l, host->loops)
            if (l->reduces != guest->loops.items[order[i]].reduces &&
                dim_mentions(host->dims, s->values[i], l->symbol))
                return false;
    return true;
}

/* Expresses the guest's loops in the host's, so that `guest_index` becomes `host_index`. */
static bool align_loops(const kernel *host, kt_dim host_index, const kernel *guest,
                        kt_dim guest_index, substitution *s) {
    size_t order[MAX_LOOPS] = {0}, count = guest->loops.count;
    if (!find_dense_order(guest, count, guest_index, order)) return false;
    if (count && order[0] != count - 1 && !LAST(guest->loops).reduces)
        return false; /* its stores would be scattered */
    *s = (substitution){0};
    for (size_t i = 0; i < count; i++) {
        const loop *l = &guest->loops.items[order[i]];
        substitution_add(s, l->symbol,
                         i + 1 < count ? dim_mod(host->dims, host_index, l->extent) : host_index);
        host_index = dim_div(host->dims, host_index, l->extent);
    }
    return keeps_loop_kinds(host, guest, order, s);
}

static bool reduces(const kernel *k) {
    return k->loops.count && LAST(k->loops).reduces;
}

/* Whether each of the guest's reads of the host's output is of the element at hand. */
static bool reads_in_step(const kernel *host, const kernel *guest, const substitution *s) {
    FOR_EACH (load, guest->values) {
        bool is_written = false, is_at_hand = false;
        FOR_EACH (stored, host->stores) {
            if (stored->buffer != load->buffer) continue;
            is_written = true;
            is_at_hand |= substitute(host->dims, s, load->index) == stored->index;
        }
        if (is_written && (!is_at_hand || load->operands[LOAD_SHIFT] || reduces(guest)))
            return false;
    }
    return true;
}

static bool may_share_loops(const kernel *host, const kernel *guest) {
    if (!host || host->is_serial || guest->is_serial ||
        host->values.count + guest->values.count > MOST_VALUES ||
        host->stores.count + guest->stores.count > MOST_STORES ||
        kernel_points(host, false) != kernel_points(guest, false))
        return false;
    return !reduces(guest) || (kernel_points(host, true) == kernel_points(guest, true) &&
                               !host->is_contraction && !guest->is_contraction);
}

/* Maps over slices of one tensor, as the gates of a recurrent cell are, line up just as they stand.
 */
static bool have_same_loops(const kernel *host, const kernel *guest, substitution *s) {
    if (reduces(host) || host->loops.count != guest->loops.count) return false;
    *s = (substitution){0};
    for (size_t i = 0; i < host->loops.count; i++) {
        if (host->loops.items[i].extent != guest->loops.items[i].extent) return false;
        substitution_add(s, guest->loops.items[i].symbol, host->loops.items[i].symbol);
    }
    return true;
}

/* Tries to line the kernels up on the buffer that `load`, of the guest, reads. */
static bool find_alignment(const kernel *host, const kernel *guest, const value *load,
                           substitution *s) {
    dim_list indices = {0};
    FOR_EACH (stored, host->stores)
        if (stored->buffer == load->buffer) PUSH(host->memory, indices, stored->index);
    FOR_EACH (v, host->values)
        if (v->buffer == load->buffer) PUSH(host->memory, indices, v->index);

    size_t order[MAX_LOOPS],
        shared = reduces(guest) ? host->loops.count : kernel_parallel_loops(host);
    FOR_EACH (index, indices)
        if (find_dense_order(host, shared, *index, order) &&
            align_loops(host, *index, guest, load->index, s) && reads_in_step(host, guest, s))
            return true;
    return have_same_loops(host, guest, s) && reads_in_step(host, guest, s);
}

static size_t depth_after(const group_list *needs, const group *except) {
    size_t depth = 0;
    FOR_EACH (needed, *needs)
        if (*needed != except) depth = MAX(depth, (*needed)->depth + 1);
    return depth;
}

static bool try_join(group *host, const kernel *guest, const value *load, const group_list *needs) {
    substitution s;
    if (!host || !may_share_loops(host->step->kernel, guest)) return false;
    if (host->is_awaited && depth_after(needs, host) > host->depth) return false;
    if (!find_alignment(host->step->kernel, guest, load, &s)) return false;
    kernel_copy_body(host->step->kernel, guest, &s, NULL);
    return true;
}

static group *find_host(fuser *f, const kernel *guest, const group_list *needs) {
    /* The deepest producer is the only one that can take it without waiting longer. */
    const value *latest = NULL;
    group *producer = NULL;
    FOR_EACH (load, guest->values) {
        group *writer = load->buffer ? map_get_at(&f->writers, load->buffer) : NULL;
        if (!writer || !may_share_loops(writer->step->kernel, guest)) continue;
        if (!producer || writer->depth > producer->depth) producer = writer, latest = load;
    }
    if (producer && try_join(producer, guest, latest, needs)) return producer;

    FOR_EACH (load, guest->values) {
        bool is_wide = load->buffer && dim_highest(guest->dims, load->buffer->count) >=
                                           dim_highest(guest->dims, kernel_points(guest, false));
        group_list *siblings = is_wide ? map_get_at(&f->readers, load->buffer) : NULL;
        for (size_t i = 0; siblings && i < MIN(siblings->count, MOST_SIBLINGS_TRIED); i++) {
            group *sibling = siblings->items[siblings->count - 1 - i];
            bool is_ready = depth_after(needs, sibling) <= sibling->depth + 1;
            if (is_ready && try_join(sibling, guest, load, needs)) return sibling;
        }
    }
    return NULL;
}

static void record(fuser *f, group *g, const step *s, const group_list *needs) {
    arena *memory = f->p->memory;
    size_t depth = depth_after(needs, g);
    g->depth = MAX(g->depth, depth);
    FOR_EACH (needed, *needs)
        (*needed)->is_awaited |= *needed != g;
    buffer_list writes = step_writes(f->p, s), reads = step_reads(f->p, s);
    FOR_EACH (written, writes)
        map_put_at(memory, &f->writers, *written, g);
    FOR_EACH (read, reads) {
        group_list *readers = map_get_at(&f->readers, *read);
        if (!readers) map_put_at(memory, &f->readers, *read, readers = NEW(memory, group_list));
        if (!readers->count || LAST(*readers) != g) PUSH(memory, *readers, g);
    }
}

static void fuse_block(program *p, block *steps, step *owner) {
    (void)owner;
    fuser f = {p};
    block kept = {0};
    FOR_EACH (s, *steps) {
        group_list needs = {0};
        buffer_list reads = step_reads(p, *s);
        FOR_EACH (read, reads)
            if (map_get_at(&f.writers, *read))
                PUSH(p->memory, needs, map_get_at(&f.writers, *read));
        bool has_effects = step_has_effects(*s);
        if (has_effects && f.last_effect) PUSH(p->memory, needs, f.last_effect);

        group *g = (*s)->kernel ? find_host(&f, (*s)->kernel, &needs) : NULL;
        if (!g) {
            g = NEW(p->memory, group);
            g->step = *s;
            PUSH(p->memory, kept, *s);
        }
        record(&f, g, *s, &needs);
        if (has_effects) f.last_effect = g;
    }
    dependences d = find_dependences(p, &kept);
    *steps = sort_steps(&d);
}

/* Goes backward, so that what only dead stores needed is dead too. */
static void drop_dead_stores(program *p, block *steps, bool *is_read) {
    size_t first_kept = steps->count;
    for (size_t at = steps->count; at--;) {
        step *s = steps->items[at];
        for (int i = 0; i < 2; i++)
            drop_dead_stores(p, &s->blocks[i], is_read);
        if (s->kernel) {
            size_t live = 0;
            FOR_EACH (stored, s->kernel->stores)
                if (stored->buffer->is_pinned || is_read[stored->buffer->id])
                    s->kernel->stores.items[live++] = *stored;
            s->kernel->stores.count = live;
            if (!live) continue;
            kernel_rewrite(s->kernel, NULL);
        }
        buffer_list reads = step_reads(p, s);
        FOR_EACH (read, reads)
            is_read[(*read)->id] = true;
        steps->items[--first_kept] = s;
    }
    if (first_kept) *steps = (block){steps->items + first_kept, steps->count - first_kept};
}

void fuse_kernels(program *p) {
    program_visit_blocks(p, fuse_block);
    bool *is_read = NEW_ARRAY(p->memory, bool, p->buffers.count);
    drop_dead_stores(p, &p->body, is_read);
    drop_dead_stores(p, &p->prepare, is_read);
}
