/* Shortens lives by moving units, which costs nothing. Members of chains keep their order.
 *
 *     p = pack w                              partials = dot x, dy
 *     partials = dot x, dy                    v' = v - sum partials
 *     dx = dot dy, p                  =>      p = pack w
 *     v' = v - sum partials                   dx = dot dy, p
 */
#include "schedule/recompute/units.h"

enum {
    SMALL_BYTES = 1024, /* a unit that writes less may run at any time [none] */
    LONGEST_TAIL = 4,   /* pack, multiply, add up, update [none] */
};

typedef struct {
    unit_list before, after;
    size_t waiting, next; /* how many of `before` are not placed, and the first that may be one */
    int tail;             /* if not 0, the longest path from it to the outside has so many units */
    bool is_placed;
} progress;

typedef struct {
    arena *memory;
    progress *units; /* by the old position */
    size_t *unread;  /* by version: its readers that are neither placed nor tails */
    unit_list placed, candidates;
} orderer;

static progress *progress_of(const orderer *o, const unit *u) {
    return &o->units[u->position];
}

static void add_edge(orderer *o, unit *first, unit *second) {
    if (!first || first == second) return;
    PUSH(o->memory, progress_of(o, first)->after, second);
    PUSH(o->memory, progress_of(o, second)->before, first);
    progress_of(o, second)->waiting++;
}

static int64_t bytes_of(version_list versions) {
    int64_t bytes = 0;
    FOR_EACH (v, versions)
        bytes += (*v)->bytes;
    return bytes;
}

static bool is_movable(const unit *u) {
    return !u->chain && (u->step->kind == STEP_CHECK || !step_has_effects(u->step));
}

/* What a tail writes soon leaves the block, as a weight's gradient does. */
static int tail_length(const orderer *o, const unit *u) {
    int longest = 0;
    FOR_EACH (v, u->writes) {
        if (!(*v)->is_local) continue;
        FOR_EACH (reader, (*v)->readers) {
            if (!progress_of(o, *reader)->tail) return 0;
            longest = MAX(longest, progress_of(o, *reader)->tail);
        }
    }
    return is_movable(u) && longest < LONGEST_TAIL ? longest + 1 : 0;
}

/* It waits until something needs it. */
static bool is_lazy(const unit *u) {
    int64_t written = bytes_of(u->writes);
    return is_movable(u) && written > SMALL_BYTES && written / 2 > bytes_of(u->reads);
}

/* It runs as soon as it can. Small ones do, or a learning rate would hold every update back. */
static bool is_eager(const orderer *o, const unit *u) {
    bool is_tail = progress_of(o, u)->tail;
    int64_t written = bytes_of(u->writes), freed = 0;
    FOR_EACH (v, u->reads)
        if (o->unread[(*v)->number] == !is_tail) freed += (*v)->bytes;
    bool is_small = (written && written <= SMALL_BYTES) || u->step->kind == STEP_CHECK;
    return is_movable(u) && (is_small || freed > (is_tail ? 0 : written));
}

static void place(orderer *o, unit *u) {
    progress *own = progress_of(o, u);
    own->is_placed = true;
    PUSH(o->memory, o->placed, u);
    FOR_EACH (v, u->reads)
        if (!own->tail && --o->unread[(*v)->number] <= 1)
            FOR_EACH (reader, (*v)->readers)
                PUSH(o->memory, o->candidates, *reader);
    FOR_EACH (later, own->after)
        if (!--progress_of(o, *later)->waiting) PUSH(o->memory, o->candidates, *later);
}

static void place_eager_units(orderer *o) {
    while (o->candidates.count) {
        unit *u = POP(o->candidates);
        if (!progress_of(o, u)->is_placed && !progress_of(o, u)->waiting && is_eager(o, u))
            place(o, u);
    }
}

static void place_with_needs(orderer *o, unit *u) {
    unit_list path = {0};
    if (!progress_of(o, u)->is_placed) PUSH(o->memory, path, u);
    while (path.count) {
        progress *top = progress_of(o, LAST(path));
        if (!top->waiting) {
            place(o, POP(path));
            continue;
        }
        unit *needed = top->before.items[top->next++];
        if (!progress_of(o, needed)->is_placed) PUSH(o->memory, path, needed);
    }
    place_eager_units(o);
}

void order_for_memory(flat_block *b) {
    arena *memory = b->p->memory;
    orderer o = {memory, NEW_ARRAY(memory, progress, b->units.count + 1),
                 NEW_ARRAY(memory, size_t, b->versions.count)};
    for (size_t i = b->units.count; i--;) {
        progress_of(&o, b->units.items[i])->tail = tail_length(&o, b->units.items[i]);
        PUSH(memory, o.candidates, b->units.items[i]);
    }
    FOR_EACH (v, b->versions) {
        FOR_EACH (reader, (*v)->readers) {
            add_edge(&o, (*v)->writer, *reader);
            if ((*v)->overwriter) add_edge(&o, *reader, (*v)->overwriter);
            o.unread[(*v)->number] += !progress_of(&o, *reader)->tail;
        }
    }

    place_eager_units(&o);
    FOR_EACH (u, b->units)
        if (!is_lazy(*u)) place_with_needs(&o, *u);
    FOR_EACH (u, b->units)
        place_with_needs(&o, *u);

    b->units = o.placed;
    FOR_EACH (v, b->versions)
        (*v)->readers.count = 0;
    FOR_EACH (u, b->units) {
        (*u)->position = (size_t)(u - b->units.items) + 1;
        FOR_EACH (v, (*u)->reads)
            PUSH(memory, (*v)->readers, *u);
    }
}
