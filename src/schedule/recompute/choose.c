/* Chooses what to drop and compute again, by walking through the block and counting its memory.
 *
 * A version is dropped when its recompute scope is done with it, or when the count passes the
 * plan's limit. Then the one goes that frees the most bytes for the longest time, for the least
 * work. Its next reader has it computed again, and so in turn for the inputs that are gone too.
 *
 * These choices cannot make a program wrong. Memory is planned afterwards, so whatever turns out to
 * be needed and cannot be computed again is simply kept. */
#include <string.h>

#include "schedule/recompute/runs.h"

enum {
    MOST_RUNS_OF_A_UNIT = 4, /* on average; past it, nothing more is computed again [none] */
    MOST_UNITS_COSTED = 64,  /* for one choice; keeps the pass near linear [none] */
    SMALL_SHARE = 2048,      /* of the limit: a smaller buffer is not worth dropping [none] */
};

typedef enum { UNUSED, HELD, DROPPED } presence;

typedef struct {
    presence presence;
    allocation *allocation; /* where it was last computed */
    bool is_overwritten;    /* there */
    bool is_listed;         /* among the candidates */
    int locks;              /* by the units that are about to run */
    size_t next_reader;
    size_t first_need, last_need; /* the positions at which dropped versions will need it */
    double burden;                /* the work of those, which dropping it would add to */
    size_t end_of_scope;          /* if its scope drops it, the position after which it does */
} version_state;

typedef struct {
    size_t deadline; /* the last position before which it can run again; 0 if it never can */
    double work, bytes;
    size_t visit;
    version_list last_chances; /* dropped versions whose deadline it is */
} unit_state;

typedef struct {
    const unit *unit;
    version_list reads;
    size_t next_read;
} pending_run;

typedef struct {
    arena *memory;
    const recompute_plan *plan;
    version_state *versions;
    unit_state *units;
    run_list runs;
    size_t now, most_runs, visits;
    int64_t live_bytes;
    version_list candidates, walk;
    VECTOR(pending_run) pending;
} chooser;

static version_state *state_of(const chooser *c, const version *v) {
    return &c->versions[v->number];
}

/* What is known beforehand */

static size_t deadline_of(const chooser *c, const version *v) {
    return v->is_local ? c->units[v->writer->position].deadline : 0;
}

static void study_unit(chooser *c, const program *p, const unit *u) {
    if (!u->repeatable) return;
    unit_state *own = &c->units[u->position];
    own->deadline = SIZE_MAX;
    FOR_EACH (v, u->repeated_reads)
        if ((*v)->overwriter)
            own->deadline = MIN(own->deadline, MAX((*v)->overwriter->position, deadline_of(c, *v)));
    own->work = step_work(p, u->repeatable) *
                (u->chain ? (double)dim_highest(p->dims, u->chain->count) : 1);
    FOR_EACH (v, u->writes)
        own->bytes += (double)(*v)->bytes;
}

static kt_ints scopes_of(const chooser *c, const unit *u) {
    kt_ints scopes = u->step->node->recompute.scopes;
    scopes.count = MIN(scopes.count, c->plan->scope_depth);
    return scopes;
}

static bool starts_with(kt_ints scopes, kt_ints outer) {
    return scopes.count >= outer.count &&
           !memcmp(scopes.items, outer.items, outer.count * sizeof *outer.items);
}

/* A version that only its own scope and the backward pass read is dropped between the two. */
static size_t end_of_scope(const chooser *c, const version *v) {
    kt_ints scopes = v->is_local ? scopes_of(c, v->writer) : (kt_ints){0};
    if (!scopes.count) return 0;
    size_t end = v->writer->position;
    FOR_EACH (reader, v->readers) {
        if ((*reader)->step->node->recompute.is_backward) continue;
        if (!starts_with(scopes_of(c, *reader), scopes)) return 0;
        end = (*reader)->position;
    }
    return end;
}

/* Counting memory */

/* A chain that is never cut keeps one part of each private buffer. */
static int64_t counted_bytes(const chooser *c, const version *v) {
    if (!v->private_to || c->plan->most_idle < NO_LIMIT) return v->bytes;
    return v->bytes / MAX(dim_highest(v->writer->step->kernel->dims, v->private_to->count), 1);
}

static bool is_worth_dropping(const chooser *c, const version *v) {
    return counted_bytes(c, v) > c->plan->most_live / SMALL_SHARE;
}

static void set_presence(chooser *c, version *v, presence to) {
    version_state *s = state_of(c, v);
    c->live_bytes += counted_bytes(c, v) * ((to == HELD) - (s->presence == HELD));
    s->presence = to;
    if (to != HELD || s->is_listed || !is_worth_dropping(c, v)) return;
    s->is_listed = true;
    PUSH(c->memory, c->candidates, v);
}

/* The position of its next use after the present unit; 0 if there is none. */
static size_t next_use(const chooser *c, const version *v) {
    version_state *s = state_of(c, v);
    while (s->next_reader < v->readers.count &&
           v->readers.items[s->next_reader]->position <= c->now)
        s->next_reader++;
    size_t need = s->first_need > c->now ? s->first_need : s->last_need > c->now ? s->last_need : 0;
    if (s->next_reader == v->readers.count) return need;
    size_t read = v->readers.items[s->next_reader]->position;
    return need ? MIN(need, read) : read;
}

/* Dropping */

/* When it would be computed again: for its next use, or before an update makes that impossible. */
static size_t due_at(const chooser *c, const version *v) {
    size_t use = next_use(c, v);
    return MIN(use, deadline_of(c, v));
}

/* Whether `v`, as the input of something that is dropped until `when`, is computed again too. */
static bool is_repeated(const chooser *c, const version *v, size_t when, bool by_scope) {
    const version_state *s = state_of(c, v);
    if (when > deadline_of(c, v)) return false;
    if (s->is_overwritten || s->presence == DROPPED) return true;
    if (s->presence == HELD) return false;
    return by_scope ? s->end_of_scope != 0 : is_worth_dropping(c, v);
}

/* The work of computing `v` again at `when`. Outputs of one unit share its work by their bytes. */
static double work_to_repeat(chooser *c, version *v, size_t when) {
    const unit_state *own = &c->units[v->writer->position];
    double work = 0;
    c->visits++;
    c->walk.count = 0;
    PUSH(c->memory, c->walk, v);
    for (size_t i = 0; i < MIN(c->walk.count, MOST_UNITS_COSTED); i++) {
        const unit *u = c->walk.items[i]->writer;
        if (c->units[u->position].visit == c->visits) continue;
        c->units[u->position].visit = c->visits;
        work += c->units[u->position].work;
        FOR_EACH (input, u->repeated_reads)
            if (is_repeated(c, *input, when, false)) PUSH(c->memory, c->walk, *input);
    }
    return work * (double)v->bytes / own->bytes;
}

/* Drops `v` until it is due, and sees to it that its inputs can be had then. */
static void drop(chooser *c, version *v, bool by_scope, double work) {
    size_t when = due_at(c, v);
    if (when < next_use(c, v)) PUSH(c->memory, c->units[when].last_chances, v);
    set_presence(c, v, DROPPED);
    c->walk.count = 0;
    PUSH(c->memory, c->walk, v);
    while (c->walk.count) {
        const unit *u = POP(c->walk)->writer;
        FOR_EACH (input, u->repeated_reads) {
            version_state *s = state_of(c, *input);
            size_t before = next_use(c, *input);
            bool is_gone = is_repeated(c, *input, when, by_scope);
            if (is_gone && (s->presence != DROPPED || !before || when < before))
                PUSH(c->memory, c->walk, *input);
            s->first_need = before ? MIN(before, when) : when;
            s->last_need = MAX(s->last_need, when);
            s->burden = MAX(s->burden, work);
            set_presence(c, *input, is_gone ? DROPPED : HELD);
        }
    }
}

static void release_if_unused(chooser *c, version *v) {
    const version_state *s = state_of(c, v);
    if (s->presence == HELD && !s->locks && !next_use(c, v)) set_presence(c, v, UNUSED);
}

static void prune_candidates(chooser *c) {
    size_t kept = 0;
    FOR_EACH (v, c->candidates) {
        release_if_unused(c, *v);
        state_of(c, *v)->is_listed = state_of(c, *v)->presence == HELD;
        if (state_of(c, *v)->is_listed) c->candidates.items[kept++] = *v;
    }
    c->candidates.count = kept;
}

static bool drop_the_best(chooser *c) {
    version *best = NULL;
    double best_score = 0, best_work = 0;
    FOR_EACH (item, c->candidates) {
        version *v = *item;
        const version_state *s = state_of(c, v);
        size_t when = due_at(c, v);
        if (s->presence != HELD || s->locks || when <= c->now + 1) continue;
        const unit_state *writer = &c->units[v->writer->position];
        double gain = (double)counted_bytes(c, v) * (double)(when - c->now);
        double least_work = writer->work * (double)v->bytes / writer->bytes;
        if (gain <= best_score * (1 + least_work + s->burden)) continue;
        double work = work_to_repeat(c, v, when) + s->burden;
        if (gain > best_score * (1 + work))
            best = v, best_score = gain / (1 + work), best_work = work;
    }
    if (best) drop(c, best, false, best_work);
    return best;
}

static void make_room(chooser *c) {
    if (c->live_bytes <= c->plan->most_live || c->runs.count >= c->most_runs) return;
    prune_candidates(c);
    while (c->live_bytes > c->plan->most_live && drop_the_best(c)) {
    }
}

static void drop_if_scope_ends(chooser *c, version *v) {
    const version_state *s = state_of(c, v);
    if (s->end_of_scope == c->now && s->presence == HELD && due_at(c, v) > c->now + 1)
        drop(c, v, true, 0);
}

/* Running */

static allocation *new_allocation(chooser *c, const version *v) {
    allocation made = {c->runs.allocation_count++, v};
    return arena_copy(c->memory, &made, 1, sizeof made);
}

static void record_write(chooser *c, run *r, version *v) {
    version_state *s = state_of(c, v);
    allocation *to = v->previous ? state_of(c, v->previous)->allocation : new_allocation(c, v);
    PUSH(c->memory, r->writes, to);
    if (v->previous) {
        state_of(c, v->previous)->is_overwritten = true;
        set_presence(c, v->previous, UNUSED);
    }
    s->locks++;
    if (s->presence == HELD) return; /* a unit runs again for the sake of another output */
    s->allocation = to;
    s->is_overwritten = false;
    s->burden = 0;
    set_presence(c, v, HELD);
}

static void record_run(chooser *c, const pending_run *due) {
    const unit *u = due->unit;
    bool is_repeat = u->position < c->now;
    run r = {u, is_repeat ? u->repeatable : u->step};
    FOR_EACH (v, due->reads)
        PUSH(c->memory, r.reads, state_of(c, *v)->allocation);
    version_list written = {0};
    FOR_EACH (v, u->writes)
        if (!is_repeat || (*v)->is_local) PUSH(c->memory, written, *v);
    FOR_EACH (v, written)
        record_write(c, &r, *v);
    PUSH(c->memory, c->runs, r);

    make_room(c);
    const version_list touched[] = {due->reads, written};
    for (size_t i = 0; i < COUNT_OF(touched); i++) {
        FOR_EACH (v, touched[i]) {
            state_of(c, *v)->locks--;
            release_if_unused(c, *v);
        }
    }
}

static void begin_run(chooser *c, const unit *u, version_list reads) {
    FOR_EACH (v, reads)
        state_of(c, *v)->locks++;
    PUSH(c->memory, c->pending, (pending_run){u, reads});
}

static bool must_repeat(const chooser *c, const version *v) {
    const version_state *s = state_of(c, v);
    return s->is_overwritten ||
           (s->presence == DROPPED && c->now <= deadline_of(c, v) && c->runs.count < c->most_runs);
}

static void finish_pending_runs(chooser *c) {
    while (c->pending.count) {
        pending_run *top = &LAST(c->pending);
        if (top->next_read == top->reads.count) {
            record_run(c, &POP(c->pending));
            continue;
        }
        version *v = top->reads.items[top->next_read++];
        if (must_repeat(c, v))
            begin_run(c, v->writer, v->writer->repeated_reads);
        else
            set_presence(c, v, HELD);
    }
}

static void run_unit(chooser *c, const unit *u) {
    c->now = u->position;
    FOR_EACH (v, c->units[u->position].last_chances) {
        if (must_repeat(c, *v)) begin_run(c, (*v)->writer, (*v)->writer->repeated_reads);
        finish_pending_runs(c);
    }
    begin_run(c, u, u->reads);
    finish_pending_runs(c);
    FOR_EACH (v, u->reads)
        drop_if_scope_ends(c, *v);
    FOR_EACH (v, u->writes)
        drop_if_scope_ends(c, *v);
}

run_list choose_runs(const flat_block *b, const recompute_plan *plan) {
    arena *memory = b->p->memory;
    chooser c = {memory, plan, NEW_ARRAY(memory, version_state, b->versions.count),
                 NEW_ARRAY(memory, unit_state, b->units.count + 1),
                 .most_runs = b->units.count * MOST_RUNS_OF_A_UNIT};
    FOR_EACH (u, b->units)
        study_unit(&c, b->p, *u);
    FOR_EACH (v, b->versions) {
        state_of(&c, *v)->end_of_scope = end_of_scope(&c, *v);
        if (!(*v)->writer) state_of(&c, *v)->allocation = new_allocation(&c, *v);
    }
    FOR_EACH (u, b->units)
        run_unit(&c, *u);
    return c.runs;
}
