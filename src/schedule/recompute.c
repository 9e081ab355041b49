/* Rematerialization: computes values again where they are read late, so that they need no memory
 * meanwhile. It serves the recompute scopes and the memory budget.
 *
 *     a = f(x)                                a = f(x)
 *     y = g(a)                                y = g(a)
 *     ...                             =>      ...
 *     dw = h(a, dy)                           b = f(x)
 *                                             dw = h(b, dy)
 *
 * It copies and moves steps that are tiled already, so every sum keeps its order, and the results
 * their bits. A plan says how hard to try. This file tries some plans and measures each with the
 * memory pass; recompute/ carries one out. */
#include <inttypes.h>

#include "schedule/passes.h"
#include "schedule/recompute/runs.h"

enum {
    MOST_SCOPE_DEPTHS = 4, /* that are tried [none] */
    MOST_FUTILE_PLANS = 3, /* in a row, that lower the limit but not the memory [none] */
    REFINEMENTS = 3,       /* halvings between a limit that fits and one that does not [none] */
};

/* From each limit to the next. [none] */
static const double limit_ratio = 3.0 / 4;

/* Of the plain program's memory, for a plan's most_idle. [none] */
static const double idle_shares[] = {1.0 / 16, 1.0 / 128};

typedef struct {
    recompute_plan plan;
    bool is_plain; /* the program stays as it is */
    int64_t bytes;
    double work;
} outcome;

typedef struct {
    program *p;
    int64_t budget; /* 0: none */
    outcome best;
} search;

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
    if (!m->result->is_plain)
        trial.body = rebuild_block(&trial, &trial.body, &m->result->plan, true);

    buffer *unplanned = NEW_ARRAY(scratch, buffer, m->p->buffers.count);
    FOR_EACH (b, m->p->buffers)
        unplanned[(*b)->id] = **b;
    plan_memory(&trial);
    FOR_EACH (b, m->p->buffers)
        **b = unplanned[(*b)->id];
    m->result->bytes = trial.workspace_bytes + trial.scratch_bytes;
    m->result->work = step_work(&trial, &(step){.blocks = {trial.body}});
}

static outcome measure(const program *p, outcome result) {
    if (!arena_run(measure_in, &(measurement){p, &result})) longjmp(*p->memory->escape, 1);
    return result;
}

/* Searching */

static bool fits(const search *s, const outcome *o) {
    return o->bytes <= s->budget;
}

/* The best plan is the one with the least work that fits, or else the one with the least memory. */
static outcome try_plan(search *s, recompute_plan plan) {
    outcome o = measure(s->p, (outcome){plan});
    bool is_better =
        fits(s, &s->best) ? fits(s, &o) && o.work < s->best.work : o.bytes < s->best.bytes;
    if (is_better) s->best = o;
    return o;
}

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
static void follow_scopes(search *s, size_t deepest, int64_t plain_bytes) {
    for (size_t i = 1; i <= MIN(deepest, MOST_SCOPE_DEPTHS); i++) {
        size_t depth = i == MOST_SCOPE_DEPTHS ? deepest : i;
        try_plan(s, (recompute_plan){depth, NO_LIMIT, NO_LIMIT});
        for (size_t j = 0; j < COUNT_OF(idle_shares); j++)
            try_plan(s, (recompute_plan){depth, NO_LIMIT,
                                         (int64_t)((double)plain_bytes * idle_shares[j])});
    }
}

/* The limits do not depend on the budget, so the least that one search reaches, the next does too.
 */
static void lower_limit(search *s, recompute_plan plan) {
    outcome last = try_plan(s, plan);
    int64_t least = last.bytes, too_high = last.bytes;
    for (int futile = 0; !fits(s, &last) && futile < MOST_FUTILE_PLANS;) {
        too_high = MIN(plan.most_live, too_high);
        plan.most_live = (int64_t)((double)too_high * limit_ratio);
        last = try_plan(s, plan);
        futile = last.bytes < least ? 0 : futile + 1;
        least = MIN(least, last.bytes);
    }
    if (!fits(s, &last) || plan.most_live == NO_LIMIT) return;
    int64_t low_enough = plan.most_live;
    for (int i = 0; i < REFINEMENTS; i++) {
        plan.most_live = low_enough + (too_high - low_enough) / 2;
        last = try_plan(s, plan);
        *(fits(s, &last) ? &low_enough : &too_high) = plan.most_live;
    }
}

static void meet_budget(search *s, int64_t plain_bytes) {
    size_t depth = s->best.plan.scope_depth;
    lower_limit(s, (recompute_plan){depth, NO_LIMIT, NO_LIMIT});
    for (size_t i = 0; i < COUNT_OF(idle_shares); i++)
        lower_limit(
            s, (recompute_plan){depth, NO_LIMIT, (int64_t)((double)plain_bytes * idle_shares[i])});
    if (!fits(s, &s->best))
        ir_fail(s->p->function.graph,
                "it does not fit in a memory budget of %" PRId64
                " bytes; the least that recomputing reached is %" PRId64,
                s->budget, s->best.bytes);
}

void recompute_values(program *p) {
    size_t deepest = deepest_scope(&p->body);
    int64_t budget = p->function.memory_budget;
    if (!deepest && !budget) return;
    outcome plain = measure(p, (outcome){.is_plain = true});
    search s = {p, .best = plain};
    follow_scopes(&s, deepest, plain.bytes);
    s.budget = budget;
    if (budget && !fits(&s, &s.best)) meet_budget(&s, plain.bytes);
    if (!s.best.is_plain && !ir_failed(p->function.graph))
        p->body = rebuild_block(p, &p->body, &s.best.plan, true);
}
