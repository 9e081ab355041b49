/* Making a failing function smaller, one edit at a time. */
#include "frontend/lists.h"
#include "ir/data_sizes.h"
#include "ir/rewrite.h"
#include "tests/fuzz/fuzz.h"

typedef struct {
    ir_function best;
    fuzz_predicate *still_fails;
    void *context;
    arena memory;
} shrinker;

static size_t size_of(const ir_region *region) {
    return 2 * fuzz_node_count(region) + region->results.count;
}

/* The states remain so while the last outputs can be their next values. */
static kt_list states_for(const ir_function *function, kt_list outputs) {
    kt_list inputs = function->body->parameters;
    size_t count = 0;
    while (count < MIN(function->state_count, outputs.count) &&
           ir_type_equal(&inputs.items[inputs.count - 1 - count]->type,
                         &outputs.items[outputs.count - 1 - count]->type))
        count++;
    return (kt_list){count, count ? inputs.items + inputs.count - count : NULL};
}

static bool try_function(shrinker *s, kt_list outputs, kt_list updates) {
    kt_graph *g = s->best.graph;
    FOR_EACH (y, outputs)
        if (ir_depends_on_data(g, &(*y)->type)) return false; /* the runner needs plain sizes */
    ir_function candidate =
        fuzz_function(g, outputs, updates, states_for(&s->best, outputs), s->best.training);
    bool is_better = candidate.body && !ir_failed(g) &&
                     size_of(candidate.body) < size_of(s->best.body) &&
                     s->still_fails(&candidate, s->context);
    kt_graph_clear_error(g);
    if (is_better) s->best = candidate;
    return is_better;
}

/* Outputs and updates */

static kt_list without(shrinker *s, kt_list list, size_t first, size_t count) {
    size_t end = MIN(first + count, list.count);
    return joined(s->best.graph, (kt_list){first, list.items},
                  (kt_list){list.count - end, list.items + end});
}

static void drop_roots(shrinker *s) {
    for (size_t run = MAX(s->best.updates.count, s->best.body->results.count); run; run /= 2) {
        for (size_t i = 0; i < s->best.updates.count;)
            if (!try_function(s, s->best.body->results, without(s, s->best.updates, i, run)))
                i += run;
        for (size_t i = 0; i < s->best.body->results.count;)
            if (!try_function(s, without(s, s->best.body->results, i, run), s->best.updates))
                i += run;
    }
}

/* Ends the function at its earliest node that still shows the fault. */
static void cut_tail(shrinker *s) {
    kt_list nodes = s->best.body->nodes;
    FOR_EACH (node, nodes)
        if ((*node)->inputs.count && !ir_has_trait(*node, IR_TUPLE | IR_VIEW) &&
            try_function(s, KT_LIST(*node), KT_NO_TENSORS))
            return;
}

/* Nodes */

typedef struct {
    const kt_tensor *node;
    int operand; /* the one that takes its place, or -1 for a new input */
} edit;

static kt_tensor *apply_edit(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    const edit *e = r->context;
    if (old->op == OP_variable) return (kt_tensor *)old; /* a file names each one once */
    if (old != e->node) return ir_rewrite_keep(r, old, draft);
    if (e->operand >= 0) return ir_input(&draft, e->operand);
    return ir_parameter(r->g, old->type, text_format(&r->g->memory, "cut%u", old->id));
}

static kt_list rewritten(ir_rewriter *r, kt_list old) {
    tensor_vector values = {0};
    FOR_EACH (x, old)
        PUSH(r->scratch, values, ir_rewritten(r, *x));
    return AS_LIST(values);
}

static bool try_edit(shrinker *s, edit e) {
    ir_rewriter r = {&s->memory, s->best.graph, apply_edit, .context = &e,
                     .drops_unused_effects = true};
    ir_rewrite_nodes(&r, s->best.body->nodes);
    return try_function(s, rewritten(&r, s->best.body->results), rewritten(&r, s->best.updates));
}

static bool try_replacing(shrinker *s, const kt_tensor *node) {
    if (!node->inputs.count || ir_has_trait(node, IR_TUPLE) || node->op == OP_assign) return false;
    if (try_edit(s, (edit){node, -1})) return true;
    for (size_t i = 0; i < node->operand_count && node->op != OP_result; i++)
        if (ir_type_equal(&ir_input(node, i)->type, &node->type) &&
            try_edit(s, (edit){node, (int)i}))
            return true;
    return false;
}

static void list_nodes(arena *memory, tensor_vector *all, const ir_region *region) {
    FOR_EACH (node, region->nodes) {
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            list_nodes(memory, all, (*node)->regions[i]);
        PUSH(memory, *all, *node);
    }
}

/* From the last one back, since a late cut removes the most. */
static void replace_nodes(shrinker *s) {
    tensor_vector all = {0};
    list_nodes(&s->memory, &all, s->best.body);
    for (size_t kept = 0; kept < all.count;) {
        if (!try_replacing(s, all.items[all.count - 1 - kept])) {
            kept++;
            continue;
        }
        all.count = 0;
        list_nodes(&s->memory, &all, s->best.body);
    }
}

ir_function fuzz_shrink(ir_function function, fuzz_predicate *still_fails, void *context) {
    shrinker s = {function, still_fails, context};
    for (const ir_region *before = NULL; before != s.best.body;) {
        before = s.best.body;
        drop_roots(&s);
        cut_tail(&s);
        replace_nodes(&s);
    }
    arena_free(&s.memory);
    return s.best;
}
