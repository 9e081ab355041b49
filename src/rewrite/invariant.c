#include "rewrite/invariant.h"

static void mark(bool *is_invariant, const ir_region *region) {
    FOR_EACH (item, region->nodes) {
        const kt_tensor *node = *item;
        is_invariant[node->id] = !node->has_effects && !ir_has_trait(node, IR_TUPLE);
        FOR_EACH (input, node->inputs)
            is_invariant[node->id] &= is_invariant[(*input)->id];
        for (int i = 0; i < 2 && node->regions[i]; i++)
            mark(is_invariant, node->regions[i]);
    }
}

bool *find_invariant_nodes(arena *scratch, const ir_function *function) {
    bool *is_invariant = NEW_ARRAY(scratch, bool, function->graph->node_count);
    FOR_EACH (node, function->body->nodes)
        if ((*node)->op == OP_assign) return is_invariant;
    mark(is_invariant, function->body);
    return is_invariant;
}
