/* Recompute scopes. They only mark the nodes made in them; schedule/recompute.c does the rest. */
#include <string.h>

#include "frontend/api.h"
#include "frontend/control.h"
#include "keratin/gradients.h"

kt_status kt_push_recompute_scope(kt_graph *graph) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_ERROR_GRAPH;
    kt_ints outer = g->recompute.scopes;
    int64_t *scopes = NEW_ARRAY(&g->memory, int64_t, outer.count + 1);
    if (outer.count == IR_MAX_NESTING)
        ir_fail(g, "recompute scopes may be nested %d deep at most", IR_MAX_NESTING);
    if (ir_failed(g)) return api_status(g);
    if (outer.count) memcpy(scopes, outer.items, outer.count * sizeof *scopes);
    scopes[outer.count] = g->node_count;
    g->recompute.scopes = (kt_ints){outer.count + 1, scopes};
    return KT_OK;
}

kt_status kt_pop_recompute_scope(kt_graph *graph) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (g && g->recompute.scopes.count)
        g->recompute.scopes.count--;
    else if (g)
        ir_fail(g, "no recompute scope is open");
    return api_status(g);
}

kt_list kt_recompute(kt_graph *graph, kt_branch *body, void *user) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return failed_list();
    if (!body) ir_fail(g, "the body is NULL");
    ir_recompute outer = g->recompute;
    callback_frame frame;
    kt_list results = KT_NO_TENSORS;
    if (body && kt_push_recompute_scope(g) == KT_OK && callback_enter(&frame, g, NULL)) {
        body(user, &frame.results);
        results = callback_leave(&frame);
        if (!results.count) ir_fail(g, "the body yields nothing");
    }
    g->recompute = outer;
    return ir_failed(g) ? failed_list() : results;
}
