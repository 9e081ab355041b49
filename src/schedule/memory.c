/* Buffers whose lives do not overlap share memory. The largest are placed first, each at the lowest
 * offset that is free for all of its life.
 *
 *     a = f(x)                                a at 0
 *     b = g(a)                        =>      b at 4096
 *     c = h(b)                                c at 0, since a is dead
 */
#include <stdlib.h>

#include "schedule/passes.h"

/* Placing by size is quadratic. Past this many buffers they go in order of birth, which is not. */
enum { MOST_COMPARED = 2048 };

typedef struct {
    buffer *buffer;
    int64_t bytes;
    size_t first, last; /* steps, counted through all blocks; 0: never used */
} life;

typedef struct {
    program *p;
    life *lives; /* by buffer */
    size_t now;
    VECTOR(const kernel *) kernels; /* by time; NULL at any other step */
} planner;

typedef VECTOR(life *) life_list;

static void touch(planner *m, buffer_list buffers) {
    FOR_EACH (b, buffers) {
        life *l = &m->lives[buffer_root(*b)->id];
        if (!l->first) l->first = m->now;
        l->last = m->now;
    }
}

static size_t tick(planner *m, const kernel *k) {
    PUSH(m->p->memory, m->kernels, k);
    return ++m->now;
}

static void keep_to_workers(const step *chain, buffer_list writes) {
    FOR_EACH (b, writes)
        if ((*b)->home == HOME_WORKSPACE) (*b)->home = HOME_SCRATCH;
    FOR_EACH (b, chain->outputs)
        if ((*b)->home == HOME_SCRATCH) (*b)->home = HOME_WORKSPACE;
}

static void trace_block(planner *m, const block *steps) {
    FOR_EACH (item, *steps) {
        const step *s = *item;
        size_t start = tick(m, s->kernel);
        buffer_list reads = step_reads(m->p, s), writes = step_writes(m->p, s);
        if (s->kind == STEP_CHAIN) keep_to_workers(s, writes);
        touch(m, s->kernel ? writes : s->outputs);
        for (int i = 0; i < 2; i++)
            trace_block(m, &s->blocks[i]);

        /* What was there when the step began must survive its every iteration. */
        if (!s->kernel) tick(m, NULL);
        FOR_EACH (b, reads)
            if (m->lives[buffer_root(*b)->id].first <= start) touch(m, (buffer_list){b, 1});
        FOR_EACH (b, writes)
            if (m->lives[buffer_root(*b)->id].first <= start || buffer_root(*b) == s->flag)
                touch(m, (buffer_list){b, 1});
    }
}

/* Whether the kernel reads each element of `input` only to compute the same element of the store.
 */
static bool can_overwrite(const kernel *k, const store *output, const buffer *input) {
    FOR_EACH (load, k->values)
        if (load->buffer && buffer_root(load->buffer) == buffer_root((buffer *)input) &&
            (load->buffer != input || load->index != output->index || load->operands[LOAD_SHIFT]))
            return false;
    FOR_EACH (other, k->stores)
        if (other != output && buffer_root(other->buffer) == output->buffer) return false;
    return !k->is_serial && input->count == output->buffer->count && input->offset == 0 &&
           kt_dtype_size(input->dtype) == kt_dtype_size(output->buffer->dtype);
}

/* An output takes the place of an input that dies there, which is in the cache already. */
static void reuse_inputs(planner *m, const kernel *k, size_t now) {
    FOR_EACH (output, k->stores) {
        life *born = &m->lives[output->buffer->id];
        FOR_EACH (load, k->values) {
            if (!load->buffer || load->buffer->is_pinned || born->first != now) continue;
            buffer *root = buffer_root(load->buffer);
            life *dying = &m->lives[root->id];
            if (dying->last != now || root->home != output->buffer->home ||
                root->home >= HOME_DERIVED || !can_overwrite(k, output, load->buffer))
                continue;
            output->buffer->storage = root;
            dying->last = MAX(born->last, now + 1);
            *born = (life){0};
        }
    }
}

static int by_size(const void *a, const void *b) {
    const life *x = *(life *const *)a, *y = *(life *const *)b;
    if (x->bytes != y->bytes) return x->bytes > y->bytes ? -1 : 1;
    return x->buffer->id < y->buffer->id ? -1 : 1;
}

static int by_birth(const void *a, const void *b) {
    const life *x = *(life *const *)a, *y = *(life *const *)b;
    return x->first != y->first ? (x->first < y->first ? -1 : 1) : by_size(a, b);
}

/* `placed` is in order of offset, and stays so. */
static void place(arena *memory, life_list *placed, life *l) {
    int64_t offset = 0;
    FOR_EACH (other, *placed) {
        if ((*other)->last < l->first || l->last < (*other)->first) continue;
        if (offset + l->bytes <= (*other)->buffer->place) break;
        offset = MAX(offset, MIN((*other)->buffer->place + (*other)->bytes, DIM_LIMIT));
    }
    l->buffer->place = offset;
    PUSH(memory, *placed, l);
    for (life **at = &LAST(*placed); at > placed->items && at[-1]->buffer->place > offset; at--) {
        at[0] = at[-1];
        at[-1] = l;
    }
}

static void forget_dead(life_list *placed, size_t now) {
    size_t alive = 0;
    FOR_EACH (l, *placed)
        if ((*l)->last >= now) placed->items[alive++] = *l;
    placed->count = alive;
}

static int64_t plan_home(planner *m, buffer_home home) {
    life_list wanted = {0}, placed = {0};
    FOR_EACH (b, m->p->buffers) {
        life *l = &m->lives[(*b)->id];
        l->buffer = *b;
        l->bytes = round_up(buffer_bytes(m->p, *b), KT_RT_ALIGNMENT);
        if (l->first && (*b)->home == home) PUSH(m->p->memory, wanted, l);
    }
    bool in_time_order = wanted.count > MOST_COMPARED;
    if (wanted.count)
        qsort(wanted.items, wanted.count, sizeof(life *), in_time_order ? by_birth : by_size);
    int64_t total = 0;
    FOR_EACH (l, wanted) {
        if (in_time_order) forget_dead(&placed, (*l)->first);
        place(m->p->memory, &placed, *l);
        total = MAX(total, (*l)->buffer->place + (*l)->bytes);
    }
    return total;
}

static int64_t most_live_bytes(const planner *m) {
    int64_t *changes = NEW_ARRAY(m->p->memory, int64_t, m->now + 3), live = 0, most = 0;
    FOR_EACH (b, m->p->buffers) {
        const life *l = &m->lives[(*b)->id];
        if (!l->first || (*b)->home != HOME_WORKSPACE) continue;
        changes[l->first] += MIN(l->bytes, DIM_LIMIT / (int64_t)m->p->buffers.count);
        changes[l->last + 1] -= MIN(l->bytes, DIM_LIMIT / (int64_t)m->p->buffers.count);
    }
    for (size_t now = 1; now <= m->now; now++) {
        live += changes[now];
        most = MAX(most, live);
    }
    return most;
}

static void mark_far_buffers(program *p) {
    double bytes = (double)p->workspace_bytes;
    FOR_EACH (b, p->buffers)
        if ((*b)->home == HOME_VARIABLE || (*b)->home == HOME_CONSTANT)
            bytes += (double)buffer_bytes(p, *b);
    FOR_EACH (b, p->buffers)
        (*b)->is_far = bytes > (double)p->target->cache.level2 &&
                       buffer_root(*b)->home != HOME_SCRATCH &&
                       buffer_bytes(p, buffer_root(*b)) >= p->target->cache.level1 / 2;
}

void plan_memory(program *p) {
    planner m = {p, NEW_ARRAY(p->memory, life, p->buffers.count)};
    trace_block(&m, &p->prepare);
    size_t prepared = m.now;
    trace_block(&m, &p->body);
    tick(&m, NULL);
    touch(&m, p->lasting);
    FOR_EACH (b, p->buffers) {
        life *l = &m.lives[(*b)->id];
        if ((*b)->home != HOME_WORKSPACE || !l->first || l->first > prepared || l->last <= prepared)
            continue;
        (*b)->home = HOME_DERIVED;
        l->last = m.now;
    }
    FOR_EACH (k, m.kernels)
        if (*k) reuse_inputs(&m, *k, k - m.kernels.items + 1);
    p->workspace_bytes = plan_home(&m, HOME_WORKSPACE);
    p->scratch_bytes = plan_home(&m, HOME_SCRATCH);
    p->derived_bytes = plan_home(&m, HOME_DERIVED);
    p->live_bytes = most_live_bytes(&m);
    mark_far_buffers(p);
}
