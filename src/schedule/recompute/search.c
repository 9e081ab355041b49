#include "schedule/recompute/search.h"

#include "schedule/passes.h"

enum {
    MOST_SCOPE_DEPTHS = 4, /* that are tried [none] */
    MOST_FUTILE_PLANS = 3, /* in a row, that lower the limit but not the memory [none] */
    REFINEMENTS = 3,       /* halvings between a limit that fits and one that does not [none] */
};

/* From each limit to the next. [none] */
static const double limit_ratio = 3.0 / 4;

/* Of the plain program's memory, for a plan's most_idle. [none] */
static const double idle_shares[] = {1.0 / 16, 1.0 / 128};

static block rebuild_block(program *p, const block *old, const recompute_plan *plan, bool is_body) {
    block steps = {0};
    FOR_EACH (item, *old) {
        step *s = arena_copy(p->memory, *item, 1, sizeof(step));
        for (int i = 0; i < 2 && !s->is_on_worker; i++)
            if (s->blocks[i].count) s->blocks[i] = rebuild_block(p, &s->blocks[i], plan, false);
        PUSH(p->memory, steps, s);
    }
    flat_block flat = flatten_block(p, &steps, is_body);
    order_for_memory(&flat);
    return build_steps(p, choose_runs(&flat, plan), plan);
}

void carry_out(program *p, const outcome *chosen) {
    if (!chosen->is_plain) p->body = rebuild_block(p, &p->body, &chosen->plan, true);
}

/* Measuring */

typedef struct {
    const program *p;
    outcome *result;
} measurement;

static void measure_in(arena *scratch, void *context) {
    const measurement *m = context;
    program trial = *m->p;
    trial.memory = scratch;
    trial.buffers.capacity = trial.buffers.count; /* so that it grows in the scratch arena */
    carry_out(&trial, m->result);

    buffer *unplanned = NEW_ARRAY(scratch, buffer, m->p->buffers.count);
    FOR_EACH (b, m->p->buffers)
        unplanned[(*b)->id] = **b;
    plan_memory(&trial);
    FOR_EACH (b, m->p->buffers)
        **b = unplanned[(*b)->id];
    m->result->workspace_bytes = trial.workspace_bytes;
    m->result->scratch_bytes = trial.scratch_bytes;
    m->result->derived_bytes = trial.derived_bytes;
    m->result->work = step_work(&trial, &(step){.blocks = {trial.body}});
}

static outcome measure(const program *p, outcome result) {
    if (!arena_run(measure_in, &(measurement){p, &result})) longjmp(*p->memory->escape, 1);
    return result;
}

static int64_t bytes_of(const outcome *o) {
    return o->workspace_bytes + o->scratch_bytes;
}

/* The plans that differ only in how readily they cut chains. The first never does. */
enum { CUTTINGS = 1 + COUNT_OF(idle_shares) };

static recompute_plan unlimited_plan(const search *s, size_t scope_depth, size_t cutting) {
    int64_t most_idle =
        cutting ? (int64_t)((double)s->plain_bytes * idle_shares[cutting - 1]) : NO_LIMIT;
    return (recompute_plan){scope_depth, NO_LIMIT, most_idle};
}

/* Scopes */

static size_t deepest_scope(const block *steps) {
    size_t depth = 0;
    FOR_EACH (s, *steps) {
        depth = MAX(depth, (*s)->node->recompute.scopes.count);
        for (int i = 0; i < 2; i++) {
            size_t inner = deepest_scope(&(*s)->blocks[i]);
            depth = MAX(depth, inner);
        }
    }
    return depth;
}

/* Keras puts a scope around every layer, and around those that hold layers. Some depth among them
 * keeps the least. */
search follow_scopes(program *p, bool is_measured) {
    size_t deepest = deepest_scope(&p->body);
    outcome best = {.is_plain = true};
    if (deepest || is_measured) best = measure(p, best);
    search s = {p, bytes_of(&best)};
    for (size_t i = 1; i <= MIN(deepest, MOST_SCOPE_DEPTHS); i++) {
        size_t depth = i == MOST_SCOPE_DEPTHS ? deepest : i;
        for (size_t cutting = 0; cutting < CUTTINGS; cutting++) {
            outcome o = measure(p, (outcome){unlimited_plan(&s, depth, cutting)});
            if (bytes_of(&o) < bytes_of(&best)) best = o;
        }
    }
    PUSH(p->memory, s.outcomes, best);
    return s;
}

/* Limits */

static bool are_equal(recompute_plan a, recompute_plan b) {
    return a.scope_depth == b.scope_depth && a.most_live == b.most_live &&
           a.most_idle == b.most_idle;
}

static int64_t try_plan(search *s, recompute_plan plan) {
    FOR_EACH (known, s->outcomes)
        if (!known->is_plain && are_equal(known->plan, plan)) return bytes_of(known);
    outcome o = measure(s->p, (outcome){plan});
    PUSH(s->p->memory, s->outcomes, o);
    return bytes_of(&o);
}

static void lower_limit(search *s, recompute_plan plan, int64_t room) {
    int64_t least = try_plan(s, plan), too_high = least;
    if (least <= room) return;
    for (int futile = 0; least > room;) {
        if (futile == MOST_FUTILE_PLANS) return;
        too_high = MIN(plan.most_live, too_high);
        plan.most_live = (int64_t)((double)too_high * limit_ratio);
        int64_t bytes = try_plan(s, plan);
        futile = bytes < least ? 0 : futile + 1;
        least = MIN(least, bytes);
    }
    int64_t low_enough = plan.most_live;
    for (int i = 0; i < REFINEMENTS; i++) {
        plan.most_live = low_enough + (too_high - low_enough) / 2;
        *(try_plan(s, plan) <= room ? &low_enough : &too_high) = plan.most_live;
    }
}

void search_within(search *s, int64_t room) {
    if (bytes_of(&s->outcomes.items[0]) <= room) return;
    for (size_t cutting = 0; cutting < CUTTINGS; cutting++)
        lower_limit(s, unlimited_plan(s, s->outcomes.items[0].plan.scope_depth, cutting), room);
}
