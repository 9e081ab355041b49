/* Buffers whose lives do not overlap share memory. The largest are placed first, each at the lowest
 * offset that is free for all of its life. */
#include <stdlib.h>

#include "passes/passes.h"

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
} planner;

typedef VECTOR(life *) life_list;

static void touch(planner *m, buffer_list buffers) {
    FOR_EACH (b, buffers) {
        life *l = &m->lives[buffer_root(*b)->id];
        if (!l->first) l->first = m->now;
        l->last = m->now;
    }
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
        size_t start = ++m->now;
        buffer_list reads = step_reads(m->p, s), writes = step_writes(m->p, s);
        if (s->kind == STEP_CHAIN) keep_to_workers(s, writes);
        touch(m, s->kernel ? writes : s->outputs);
        for (int i = 0; i < 2; i++)
            trace_block(m, &s->blocks[i]);

        /* What was there when the step began must survive its every iteration. */
        FOR_EACH (b, reads)
            if (m->lives[buffer_root(*b)->id].first <= start) touch(m, (buffer_list){b, 1});
        FOR_EACH (b, writes)
            if (m->lives[buffer_root(*b)->id].first <= start || buffer_root(*b) == s->flag)
                touch(m, (buffer_list){b, 1});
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

void plan_memory(program *p) {
    planner m = {p, NEW_ARRAY(p->memory, life, p->buffers.count)};
    trace_block(&m, &p->prepare);
    size_t prepared = m.now;
    trace_block(&m, &p->body);
    FOR_EACH (b, p->buffers) {
        life *l = &m.lives[(*b)->id];
        if ((*b)->home != HOME_WORKSPACE || !l->first || l->first > prepared || l->last <= prepared)
            continue;
        (*b)->home = HOME_DERIVED;
        l->last = m.now;
    }
    p->workspace_bytes = plan_home(&m, HOME_WORKSPACE);
    p->scratch_bytes = plan_home(&m, HOME_SCRATCH);
    p->derived_bytes = plan_home(&m, HOME_DERIVED);
}
