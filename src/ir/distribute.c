/* Readies a function to run on several ranks.
 *
 * A data-parallel function keeps the same bits in every rank's variables. They start equal, so it
 * is enough to combine each update that may differ between the ranks. */
#include <string.h>

#include "ir/collective.h"
#include "ir/rewrite.h"
#include "runtime/for_compiler.h"

/* Far above any count of calls, so that no two ranks ever share a stream. */
enum { RANK_SHIFT_IN_STREAM = 40 };

static bool is_collective(const kt_tensor *node, const char *kind) {
    return node->op == OP_collective && strcmp(node->text, kind) == 0;
}

/* Whether the test holds for the node, or for any in its regions. */
static bool any_within(const kt_tensor *node, bool (*test)(const kt_tensor *)) {
    for (int i = 0; i < 2 && node->regions[i]; i++)
        FOR_EACH (inner, node->regions[i]->nodes)
            if (any_within(*inner, test)) return true;
    return test(node);
}

static bool communicates(const kt_tensor *node) {
    return node->op == OP_collective && !is_collective(node, "rank") &&
           !is_collective(node, "rank_count");
}

/* The fingerprint. Shards may differ in size, and a size of 1 changes which views and reductions a
 * composition makes, so it covers only the variables' types and which arithmetic there is. */

static uint64_t mixed(uint64_t hash, int64_t word) {
    return kt_rt_philox((uint64_t)word, 0, hash);
}

static void note_arithmetic(const ir_region *region, bool *is_used) {
    FOR_EACH (node, region->nodes) {
        is_used[(*node)->op] = ir_has_trait(*node, IR_ELEMENTWISE);
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            note_arithmetic((*node)->regions[i], is_used);
    }
}

static uint64_t fingerprint_of(const ir_region *body) {
    uint64_t hash = 0;
    bool is_used[OP_COUNT] = {0};
    note_arithmetic(body, is_used);
    for (int op = 0; op < OP_COUNT; op++)
        if (is_used[op]) hash = mixed(hash, op);
    FOR_EACH (node, body->nodes) {
        if ((*node)->op != OP_variable && (*node)->op != OP_assign) continue;
        hash = mixed(hash, (*node)->type.dtype);
        for (int axis = 0; axis < (*node)->type.rank; axis++)
            hash = mixed(hash, (*node)->type.dims[axis]);
    }
    return hash | 1;
}

/* What may differ between ranks */

static bool starts_difference(const kt_tensor *node) {
    return node->op == OP_philox || node->op == OP_size || node->op == OP_custom_call ||
           is_collective(node, "rank");
}

/* By node id. */
static const bool *find_differing(arena *scratch, const ir_function *function) {
    bool *differs = NEW_ARRAY(scratch, bool, function->graph->node_count);
    FOR_EACH (parameter, function->body->parameters)
        differs[(*parameter)->id] = true;
    FOR_EACH (item, function->body->nodes) {
        const kt_tensor *node = *item;
        if (communicates(node)) continue;
        size_t read = ir_has_trait(node, IR_EFFECT) ? 1 : node->inputs.count;
        differs[node->id] = any_within(node, starts_difference);
        for (size_t i = 0; i < read; i++)
            differs[node->id] |= differs[ir_input(node, i)->id];
    }
    return differs;
}

/* Making a function data-parallel */

typedef struct {
    const bool *differs;
    kt_tensor *stream_offset;
    tensor_vector floats, others; /* the old assigns that wait for the end of the function */
} replication;

static kt_tensor *replicate_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    replication *state = r->context;
    if (old->op == OP_philox) {
        kt_tensor *stream = ir_binary(OP_add, ir_input(&draft, 1), state->stream_offset);
        return ir_elementwise(OP_philox, KT_LIST(ir_input(&draft, 0), stream, ir_input(&draft, 2)));
    }
    if (old->op != OP_assign || !state->differs[old->id]) return ir_rewrite_keep(r, old, draft);
    tensor_vector *waiting = dtype_is_float(old->type.dtype) ? &state->floats : &state->others;
    PUSH(r->scratch, *waiting, (kt_tensor *)old);
    return ir_input(&draft, 0);
}

static void assign_at_end(ir_rewriter *r, const kt_tensor *old, kt_tensor *value) {
    kt_tensor *stored = ir_assign(value, old->text);
    PUSH(r->scratch, r->effects, stored);
}

static void combine_updates(ir_rewriter *r, kt_tensor *shards) {
    const replication *state = r->context;
    tensor_vector values = {0};
    FOR_EACH (old, state->floats)
        PUSH(r->scratch, values, ir_rewritten(r, *old));
    kt_list means = ir_mean_over_shards(shards, (kt_list){values.count, values.items});
    for (size_t i = 0; i < means.count; i++)
        assign_at_end(r, state->floats.items[i], means.items[i]);
    FOR_EACH (old, state->others)
        assign_at_end(r, *old, ir_broadcast_from(ir_rewritten(r, *old), 0));
}

static const ir_region *data_parallel_body(arena *scratch, const ir_function *function,
                                           const kt_tensor *shards) {
    kt_graph *g = function->graph;
    const ir_region *old = function->body;
    replication state = {find_differing(scratch, function)};
    kt_tensor *rank = ir_cast(ir_rank(g), KT_U64);
    state.stream_offset =
        ir_binary(OP_shift_left, rank, ir_number_like(rank, RANK_SHIFT_IN_STREAM));
    ir_rewriter r = {scratch, g, replicate_node, .context = &state};
    ir_rewrite_nodes(&r, old->nodes);
    combine_updates(&r, ir_rewritten(&r, shards));
    tensor_vector results = {0};
    FOR_EACH (result, old->results)
        PUSH(scratch, results, ir_rewritten(&r, *result));
    return ir_rewrite_end(&r, (ir_region_mark){0}, old->parameters,
                          (kt_list){results.count, results.items});
}

static void list_variables(arena *scratch, ir_function *function) {
    arena *memory = &function->graph->memory;
    VECTOR(char) names = {0};
    map listed = {0};
    FOR_EACH (node, function->body->nodes) {
        const char *name = (*node)->text;
        bool is_named = (*node)->op == OP_variable || (*node)->op == OP_assign;
        if (!is_named || map_get_named(&listed, name)) continue;
        map_put_named(scratch, &listed, name, *node);
        do
            PUSH(scratch, names, *name);
        while (*name++);
    }
    PUSH(scratch, names, '\0');
    function->replicated.names = arena_copy(memory, names.items, names.count, 1);
    function->replicated.bytes = names.count;
}

void ir_distribute(arena *scratch, ir_function *function) {
    kt_graph *g = function->graph;
    const kt_tensor *shards = NULL;
    bool is_alone = true;
    FOR_EACH (node, function->body->nodes) {
        is_alone = is_alone && !any_within(*node, communicates);
        if (!shards && is_collective(*node, "shards")) shards = *node;
    }
    if (is_alone) return;
    function->fingerprint = fingerprint_of(function->body);
    if (shards) {
        list_variables(scratch, function);
        function->body = data_parallel_body(scratch, function, shards);
    }
    if (!function->body) return;

    /* As the last effect, it comes before every write to a variable. */
    tensor_vector effects = {0};
    FOR_EACH (node, function->body->nodes)
        if ((*node)->has_effects) PUSH(scratch, effects, *node);
    kt_tensor *agreement = ir_collective(g, "agree", KT_NO_TENSORS, 0);
    PUSH(scratch, effects, agreement);
    function->body = ir_close_region(g, 0, function->body->parameters, function->body->results,
                                     (kt_list){effects.count, effects.items});
}
