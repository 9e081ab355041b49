#include "frontend/nn/statistics.h"

#include "frontend/formula.h"
#include "frontend/lists.h"
#include "frontend/state.h"
#include "frontend/variables.h"

typedef struct moving_statistic {
    const kt_tensor *output; /* a copy of that node shares its notes, and does not count */
    kt_tensor *variable, *value, *update;
    double momentum;
    bool in_any_phase;
    struct moving_statistic *next;
} moving_statistic;

static kt_tensor *moved(kt_tensor *average, kt_tensor *value, double momentum) {
    kt_tensor *kept = times(average, momentum);
    return add(kept, times(value, 1 - momentum));
}

void statistics_follow(kt_tensor *output, kt_tensor *variable, kt_tensor *value, double momentum,
                       bool in_any_phase) {
    kt_graph *g = output->graph;
    if (ir_failed(g)) return;
    kt_tensor *old = variable_value(variable), *next = moved(old, value, momentum);
    if (kt_in_stateless_scope(g)) {
        kt_update(variable, in_any_phase ? next : ir_by_phase(next, old));
        return;
    }
    tensor_notes *notes = notes_of(output);
    if (!notes) return;
    moving_statistic note = {output,   variable,    value, kt_update(variable, next),
                             momentum, in_any_phase};
    moving_statistic **end = &notes->statistics;
    while (*end)
        end = &(*end)->next;
    *end = arena_copy(&g->memory, &note, 1, sizeof note);
}

typedef struct {
    const ir_function *function;
    map latest;              /* the update of each variable */
    tensor_vector variables; /* in the order of their first updates */
} collection;

/* A layer that is applied twice moves its statistics twice. */
static void collect(collection *c, const moving_statistic *note) {
    kt_graph *g = c->function->graph;
    if (ir_failed(g)) return;
    kt_tensor *earlier = map_get_at(&c->latest, note->variable), *update = note->update;
    if (earlier)
        update = ir_assign(moved(ir_input(earlier, 0), note->value, note->momentum),
                           note->variable->text);
    else
        PUSH(&g->memory, c->variables, note->variable);
    map_put_at(&g->memory, &c->latest, note->variable, update);
}

static void visit(collection *c, const ir_region *region) {
    FOR_EACH (node, region->nodes) {
        const moving_statistic *note = (*node)->notes ? (*node)->notes->statistics : NULL;
        for (; note && note->output == *node; note = note->next) {
            if (!note->in_any_phase && !c->function->training) continue;
            if (region == c->function->body)
                collect(c, note);
            else
                ir_fail(c->function->graph,
                        "the batch norm '%s' cannot update its statistics inside a branch or a "
                        "loop; give it .training = KT_SOME(false)",
                        (*node)->scope);
        }
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            visit(c, (*node)->regions[i]);
    }
}

kt_list statistics_updates(const ir_function *function) {
    collection c = {function};
    if (function->body) visit(&c, function->body);
    if (ir_failed(function->graph)) return KT_NO_TENSORS;
    tensor_vector updates = {0};
    FOR_EACH (variable, c.variables)
        PUSH(&function->graph->memory, updates, map_get_at(&c.latest, *variable));
    return AS_LIST(updates);
}
