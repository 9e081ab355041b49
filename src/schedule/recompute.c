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
 * their bits. A plan says how hard to try. recompute/search.c measures some plans for each program,
 * and this file picks those with which the programs fit in one instance. */
#include "schedule/passes.h"
#include "schedule/recompute/search.h"

typedef struct {
    search *items;
    size_t count;
} search_list;

/* An instance has one workspace and one scratch memory, each as large as any program needs. */
typedef struct {
    int64_t workspace_bytes, scratch_bytes;
} division;

/* NULL if none fits. */
static const outcome *cheapest_within(const search *s, division room) {
    const outcome *best = NULL;
    FOR_EACH (o, s->outcomes) {
        if (o->workspace_bytes > room.workspace_bytes || o->scratch_bytes > room.scratch_bytes)
            continue;
        if (o == s->outcomes.items) return o;
        if (!best || o->work < best->work) best = o;
    }
    return best;
}

static int64_t least_workspace(search_list searches, int64_t scratch_bytes) {
    int64_t most = 0;
    FOR_EACH (s, searches) {
        int64_t least = NO_LIMIT;
        FOR_EACH (o, s->outcomes)
            if (o->scratch_bytes <= scratch_bytes) least = MIN(least, o->workspace_bytes);
        most = MAX(most, least);
    }
    return most;
}

static double work_within(search_list searches, division room) {
    double work = 0;
    FOR_EACH (s, searches)
        work += cheapest_within(s, room)->work;
    return work;
}

static int64_t total_of(division d) {
    return d.workspace_bytes + d.scratch_bytes;
}

/* The division of `room` with the least work, or else the smallest that the programs fit in. */
static division divide(search_list searches, int64_t room) {
    division best = {NO_LIMIT};
    FOR_EACH (s, searches) {
        FOR_EACH (o, s->outcomes) {
            division d = {least_workspace(searches, o->scratch_bytes), o->scratch_bytes};
            d.workspace_bytes = MAX(d.workspace_bytes, room - d.scratch_bytes);
            if (d.workspace_bytes == NO_LIMIT || total_of(d) > total_of(best)) continue;
            if (total_of(d) < total_of(best) ||
                work_within(searches, d) < work_within(searches, best))
                best = d;
        }
    }
    return best;
}

/* An instance has room for the derived buffers of every function, at whichever level it picks. */
static int64_t derived_bytes(search_list searches, size_t function_count) {
    int64_t most = 0, level = 0;
    for (size_t i = 0; i < searches.count; i++) {
        level =
            (i % function_count ? level : 0) + searches.items[i].outcomes.items[0].derived_bytes;
        most = MAX(most, level);
    }
    return most;
}

void recompute_scopes(program *const *programs, size_t count) {
    for (size_t i = 0; i < count; i++)
        carry_out(programs[i], follow_scopes(programs[i], false).outcomes.items);
}

int64_t recompute_within(program *const *programs, size_t count, size_t function_count,
                         int64_t budget) {
    search_list searches = {NEW_ARRAY(programs[0]->memory, search, count), count};
    for (size_t i = 0; i < count; i++)
        searches.items[i] = follow_scopes(programs[i], true);
    int64_t derived = derived_bytes(searches, function_count), room = budget - derived;
    FOR_EACH (s, searches)
        search_within(s, room);
    division chosen = divide(searches, room);

    /* The full searches do not depend on the budget, so the least that they reach is one that
     * holds.
     */
    if (total_of(chosen) > room) {
        FOR_EACH (s, searches)
            search_within(s, 0);
        chosen = divide(searches, room);
    }
    FOR_EACH (s, searches)
        if (total_of(chosen) <= room) carry_out(s->p, cheapest_within(s, chosen));
    return total_of(chosen) + derived;
}
