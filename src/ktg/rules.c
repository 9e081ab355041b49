#include "ktg/rules.h"

#include <string.h>

#include "frontend/api.h"
#include "frontend/gradient/rules.h"
#include "frontend/lists.h"
#include "frontend/state.h"
#include "ir/rewrite.h"

kt_list ktg_rule_inputs(const kt_tensor *node) {
    size_t outputs = node->results.count;
    return (kt_list){node->inputs.count - outputs, node->inputs.items + outputs};
}

static const gradient_note *note_of(const kt_tensor *node) {
    return node->op == OP_custom_gradient && node->notes ? node->notes->gradient : NULL;
}

/* Saving */

static bool fits_in_a_file(const kt_tensor *node) {
    if (node->op == OP_assign || (node->callee && !node->callee->symbol)) return false;
    for (int i = 0; i < 2 && node->regions[i]; i++)
        FOR_EACH (inner, node->regions[i]->nodes)
            if (!fits_in_a_file(*inner)) return false;
    return true;
}

/* Unlike ir_close_region, this takes in older nodes too: those that only the rule reads. */
static bool collect_nodes(arena *scratch, ir_region *body, const map *in_scope) {
    map seen = {0};
    tensor_vector work = {0}, found = {0};
    FOR_EACH (parameter, body->parameters)
        map_put_at(scratch, &seen, *parameter, *parameter);
    FOR_EACH (gradient, body->results)
        PUSH(scratch, work, *gradient);
    while (work.count) {
        kt_tensor *node = POP(work);
        if (map_get_at(&seen, node) || map_get_at(in_scope, node)) continue;
        map_put_at(scratch, &seen, node, node);
        bool is_of_another_loop = node->op == OP_parameter && !node->text;
        if (is_of_another_loop || !fits_in_a_file(node)) return false;
        PUSH(scratch, found, node);
        FOR_EACH (input, node->inputs)
            PUSH(scratch, work, *input);
        FOR_EACH (measure, node->measures)
            PUSH(scratch, work, *measure);
    }
    ir_sort_nodes(&found);
    body->nodes = AS_LIST(found);
    return true;
}

/* A rule that fails is no reason to lose the rest of the graph, but a lack of memory is. */
static ktg_rule go_without_rule(kt_graph *g) {
    if (ir_failed(g) && !strstr(kt_graph_error(g), "out of memory")) kt_graph_clear_error(g);
    return (ktg_rule){0};
}

ktg_rule ktg_trace_rule(arena *scratch, const kt_tensor *node, const map *in_scope) {
    kt_graph *g = node->graph;
    const gradient_note *note = note_of(node);
    if (!note || ir_failed(g)) return (ktg_rule){0};
    const char *scope = g->scope;
    ir_caller caller = api_suspend(g);
    g->scope = node->scope;
    ir_recompute recompute = g->recompute;
    g->recompute = (ir_recompute){.is_backward = true};

    tensor_vector cotangents = {0}, results = {0};
    FOR_EACH (type, node->results)
        PUSH(scratch, cotangents, ir_parameter(g, *type, NULL));
    kt_list inputs = ktg_rule_inputs(node);
    kt_gradient_call call = {inputs, tuple_results((kt_tensor *)node), AS_LIST(cotangents),
                             KT_EMPTY, note->user};
    kt_tensor **gradients = NEW_ARRAY(scratch, kt_tensor *, inputs.count);
    if (!ir_failed(g)) note->rule(&call, gradients);
    g->scope = scope;
    g->recompute = recompute;
    api_resume(g, caller);

    VECTOR(int64_t) targets = {0};
    for (size_t i = 0; i < inputs.count; i++) {
        if (!gradients[i] || !require_like(g, gradients[i], inputs.items[i], "gradients")) continue;
        PUSH(scratch, results, gradients[i]);
        PUSH(scratch, targets, (int64_t)i);
    }
    ir_region *body = NEW(scratch, ir_region);
    *body = (ir_region){.parameters = call.cotangents, .results = AS_LIST(results)};
    if (ir_failed(g) || !collect_nodes(scratch, body, in_scope)) return go_without_rule(g);
    return (ktg_rule){body, {targets.count, targets.items}};
}

/* Loading */

/* A copy of the node shares the body with the one that was read, but has its own outer values. */
typedef struct {
    ktg_rule rule;
    const kt_tensor *original;
    kt_list outer;  /* as the body knows them */
    kt_list actual; /* what stands for each */
} stored_rule;

static kt_gradient_rule replay_rule;

static void set_note(kt_tensor *node, kt_gradient_rule *rule, const stored_rule *stored) {
    arena *memory = &node->graph->memory;
    gradient_note note = {rule, stored ? arena_copy(memory, stored, 1, sizeof *stored) : NULL};
    tensor_notes *notes = node->is_poison ? NULL : notes_of(node);
    if (notes) notes->gradient = arena_copy(memory, &note, 1, sizeof note);
}

/* A rule within the body serves the next order of gradient, and must read this copy's values. */
static kt_tensor *copy_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    const gradient_note *note = note_of(old);
    if (!note || note->rule != replay_rule) return ir_rewrite_keep(r, old, draft);
    stored_rule inner = *(const stored_rule *)note->user;
    tensor_vector actual = {0};
    FOR_EACH (value, inner.actual)
        PUSH(r->scratch, actual, ir_rewritten(r, *value));
    inner.actual = ir_keep_list(r->g, AS_LIST(actual));
    draft.notes = NULL;
    kt_tensor *copy = ir_add(r->g, draft);
    set_note(copy, replay_rule, &inner);
    return copy;
}

static void rewrite_each_as(ir_rewriter *r, kt_list old, kt_list values) {
    for (size_t i = 0; i < old.count; i++)
        ir_rewrite_as(r, old.items[i], values.items[i]);
}

typedef struct {
    const kt_gradient_call *call;
    kt_tensor **gradients;
} replay;

static void copy_body(arena *scratch, void *context) {
    const replay *job = context;
    const stored_rule *stored = job->call->user;
    kt_tensor *node = ir_input(job->call->outputs.items[0], 0);
    ir_rewriter r = {scratch, node->graph, copy_node, .drops_unused_effects = true};
    rewrite_each_as(&r, stored->outer, stored->actual);
    rewrite_each_as(&r, stored->original->inputs, node->inputs);
    ir_rewrite_as(&r, stored->original, node);
    kt_list results = ir_rewrite_inline(&r, stored->rule.body, job->call->cotangents);
    for (size_t i = 0; i < results.count && !ir_failed(r.g); i++)
        job->gradients[stored->rule.targets.items[i]] = results.items[i];
}

static void replay_rule(const kt_gradient_call *call, kt_tensor **gradients) {
    if (!arena_run(copy_body, &(replay){call, gradients}))
        ir_out_of_memory(call->outputs.items[0]->graph);
}

static void refuse_lost_rule(const kt_gradient_call *call, kt_tensor **gradients) {
    (void)gradients;
    ir_fail(call->outputs.items[0]->graph,
            "the graph's file has no rule for this custom gradient, or none of this order");
}

void ktg_attach_rule(kt_tensor *node, ktg_rule rule, kt_list outer) {
    if (!rule.body) {
        set_note(node, refuse_lost_rule, NULL);
        return;
    }
    kt_graph *g = node->graph;
    rule.targets.items =
        arena_copy(&g->memory, rule.targets.items, rule.targets.count, sizeof(int64_t));
    outer = ir_keep_list(g, outer);
    set_note(node, replay_rule, &(stored_rule){rule, node, outer, outer});
}
