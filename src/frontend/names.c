/* Name scopes, unique names and uids. */
#include "frontend/names.h"

#include <inttypes.h>
#include <string.h>

#include "frontend/api.h"
#include "frontend/state.h"
#include "keratin/nn.h"
#include "keratin/settings.h"

/* What closing a scope goes back to. */
typedef struct {
    const char *path;
    bool was_shared;       /* the scope inside it, which then has names of its own */
    map scopes, variables; /* those that were taken before that */
} outer_scope;

typedef struct names {
    map taken[NAME_KINDS]; /* each name to the number of times that it was asked for */
    map uids;
    VECTOR(outer_scope) outer_scopes;
} names;

static names *names_of(kt_graph *g) {
    frontend *state = g ? frontend_of(g) : NULL;
    if (state && !state->names) state->names = NEW(&g->memory, names);
    return state ? state->names : NULL;
}

/* Counts the calls with `key`, from 1; 0 if memory ran out. */
static int64_t count_use(kt_graph *g, map *counts, const char *key) {
    int64_t *count = map_get_named(counts, key);
    if (!count) {
        count = NEW(&g->memory, int64_t);
        if (!count || !map_put_named(&g->memory, counts, key, count)) return 0;
    }
    return ++*count;
}

static const char *path_of(kt_graph *g, const char *name) {
    if (!name || !*name) {
        ir_fail(g, "the name is empty");
        return NULL;
    }
    return text_format(&g->memory, "%s%s%s", g->scope, *g->scope ? "/" : "", name);
}

const char *names_claim(kt_graph *g, name_kind kind, const char *name) {
    const char *path = path_of(g, name);
    names *all = names_of(g);
    while (path && !g->memory.exhausted) {
        int64_t uses = count_use(g, &all->taken[kind], path);
        if (uses == 1) return path;
        const char *numbered = text_format(&g->memory, "%s_%" PRId64, path, uses - 1);
        if (uses && count_use(g, &all->taken[kind], numbered) == 1) return numbered;
    }
    return NULL;
}

void names_reserve(kt_graph *g, name_kind kind, const char *path) {
    names *all = names_of(g);
    if (all) count_use(g, &all->taken[kind], path);
}

kt_status kt_push_name_scope(kt_graph *graph, const char *name) {
    API_BEGIN(graph, KT_NO_TENSORS);
    const char *path = g ? names_claim(g, NAME_SCOPE, name) : NULL;
    if (path && PUSH(&g->memory, g->frontend->names->outer_scopes, (outer_scope){g->scope}))
        g->scope = path;
    return api_status(g);
}

kt_status kt_push_shared_scope(kt_graph *graph, const char *name) {
    API_BEGIN(graph, KT_NO_TENSORS);
    names *all = names_of(g);
    const char *path = all ? path_of(g, name) : NULL;
    if (!path) return KT_ERROR_GRAPH;
    map *scopes = &all->taken[NAME_SCOPE], *variables = &all->taken[NAME_VARIABLE];
    if (!map_get_named(scopes, path)) count_use(g, scopes, path);
    outer_scope outer = {g->scope, true, *scopes, *variables};
    if (PUSH(&g->memory, all->outer_scopes, outer)) {
        *scopes = *variables = (map){0};
        g->scope = path;
    }
    return api_status(g);
}

bool names_are_shared(kt_graph *g) {
    const names *all = names_of(g);
    for (size_t i = 0; all && i < all->outer_scopes.count; i++)
        if (all->outer_scopes.items[i].was_shared) return true;
    return false;
}

static void close_scope(kt_graph *g, names *all) {
    outer_scope outer = POP(all->outer_scopes);
    g->scope = outer.path;
    if (!outer.was_shared) return;
    all->taken[NAME_SCOPE] = outer.scopes;
    all->taken[NAME_VARIABLE] = outer.variables;
}

kt_status kt_pop_name_scope(kt_graph *graph) {
    API_BEGIN(graph, KT_NO_TENSORS);
    names *all = names_of(g);
    if (all && all->outer_scopes.count)
        close_scope(g, all);
    else if (g)
        ir_fail(g, "no name scope is open");
    return api_status(g);
}

const char *kt_name_scope(const kt_graph *graph) {
    return graph ? graph->scope : "";
}

int64_t kt_get_uid(kt_graph *graph, const char *prefix) {
    names *all = names_of(graph);
    return all ? count_use(graph, &all->uids, prefix ? prefix : "") : 0;
}

void kt_reset_uids(kt_graph *graph) {
    names *all = names_of(graph);
    if (all) all->uids = (map){0};
}
