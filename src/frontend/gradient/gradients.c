/* The public ways to ask for a gradient in reverse mode. */
#include "keratin/gradients.h"

#include "frontend/api.h"
#include "frontend/gradient/rules.h"
#include "frontend/scan.h"
#include "ir/rewrite.h"

typedef struct {
    kt_graph *g;
    kt_list outputs, cotangents, wrt;
    kt_tensor **gradients;
} request;

static void differentiate(arena *scratch, void *context) {
    const request *r = context;
    paths found = find_paths(scratch, r->outputs, r->wrt, 0);
    sweep s = {r->g, scratch, &found};
    for (size_t i = 0; i < r->outputs.count; i++) {
        kt_tensor *output = r->outputs.items[i];
        kt_tensor *given = r->cotangents.count ? api_read(r->cotangents.items[i]) : NULL;
        GIVE(&s, output, given ? given : ir_number_like(output, 1));
    }
    sweep_back(&s, AS_LIST(found.nodes));
    for (size_t i = 0; i < r->wrt.count; i++)
        r->gradients[i] = sweep_sum(&s, value_of(r->wrt.items[i]));
}

static void check_cotangents(kt_graph *g, kt_list outputs, kt_list cotangents) {
    if (cotangents.count && (cotangents.count != outputs.count || !cotangents.items)) {
        ir_fail(g, "%zu outputs need as many cotangents, or none", outputs.count);
        return;
    }
    for (size_t i = 0; i < cotangents.count; i++)
        if (cotangents.items[i])
            require_like(g, cotangents.items[i], outputs.items[i], "a cotangent and its output");
}

kt_list kt_vjp(kt_list outputs, kt_list cotangents, kt_list wrt) {
    API_BEGIN(first_graph(outputs, wrt), outputs);
    if (call.poison || !api_check(g, wrt)) return poison_list(g, wrt.count);
    check_cotangents(g, outputs, cotangents);
    request r = {g, outputs, cotangents, wrt, NEW_ARRAY(&g->memory, kt_tensor *, wrt.count)};
    const char *scope = g->scope;
    ir_recompute recompute = g->recompute;
    g->recompute = (ir_recompute){.is_backward = true};
    if (!ir_failed(g) && !arena_run(differentiate, &r)) ir_out_of_memory(g);
    g->scope = scope;
    g->recompute = recompute;
    return ir_failed(g) ? poison_list(g, wrt.count) : (kt_list){wrt.count, r.gradients};
}

kt_list kt_gradients(kt_tensor *loss, kt_list wrt) {
    API_BEGIN(first_graph(KT_LIST(loss), wrt), KT_LIST(loss));
    return kt_vjp(KT_LIST(loss), KT_NO_TENSORS, wrt);
}

kt_tensor *kt_stop_gradient(kt_tensor *x) {
    API_OP(x);
    return ir_unary(OP_stop_gradient, x);
}

/* Jacobians */

typedef struct {
    const ir_region *row; /* from the position of an element of y to its gradient */
    kt_dim count;
    kt_tensor *rows;
} stacking;

/* Only what depends on the position goes into the loop. */
static void stack_rows(arena *scratch, void *context) {
    stacking *job = context;
    kt_tensor *position = job->row->parameters.items[0];
    kt_graph *g = position->graph;
    scan_builder scan = scan_begin(g);
    ir_rewriter r = {scratch, g, .drops_unused_effects = true};
    ir_rewrite_as(&r, position, scan.index);
    FOR_EACH (node, job->row->nodes) {
        bool varies = false;
        FOR_EACH (input, (*node)->inputs)
            varies |= ir_rewritten(&r, *input) != *input;
        if (varies) ir_rewrite_nodes(&r, KT_LIST(*node));
    }
    scan_add_output(&scan, ir_rewritten(&r, job->row->results.items[0]));
    job->rows = ir_result(scan_end(&scan, job->count, false), 0);
}

kt_tensor *kt_jacobian(kt_tensor *y, kt_tensor *x) {
    API_BEGIN(NULL, KT_LIST(y, x));
    if (call.poison) return call.poison;
    if (y->type.rank + x->type.rank > KT_MAX_RANK || x->type.rank == KT_MAX_RANK)
        return ir_fail(g, "the rank would be above the limit of %d", KT_MAX_RANK);
    ir_type type = ir_type_of(g, x->type.dtype, ir_shape(y));
    for (int axis = 0; axis < x->type.rank; axis++)
        type.dims[type.rank++] = x->type.dims[axis];

    uint32_t first_id = g->node_count;
    kt_dim count = ir_element_count(g, &y->type);
    kt_tensor *position = ir_parameter(g, (ir_type){.dtype = KT_I64}, NULL);
    kt_tensor *is_chosen = equals(ir_iota(g, (ir_type){KT_I64, 1, {count}}, 0), position);
    kt_tensor *unit = ir_reshape(ir_cast(is_chosen, y->type.dtype), ir_shape(y));
    kt_list row = kt_vjp(KT_LIST(y), KT_LIST(unit), KT_LIST(x));
    if (ir_failed(g) || !row.items[0]) return ir_full(g, type, 0);

    stacking job = {ir_close_region(g, first_id, KT_LIST(position), row, KT_NO_TENSORS), count};
    const char *scope = g->scope;
    ir_recompute recompute = g->recompute;
    if (job.row && !arena_run(stack_rows, &job)) ir_out_of_memory(g);
    g->scope = scope;
    g->recompute = recompute;
    return ir_failed(g) ? &g->poison : ir_reshape(job.rows, (kt_ints){type.rank, type.dims});
}
