#include "rewrite/invariant.h"

static void mark(bool *is_fixed, const ir_region *region) {
    FOR_EACH (item, region->nodes) {
        const kt_tensor *node = *item;
        is_fixed[node->id] = !node->has_effects && !ir_has_trait(node, IR_TUPLE);
        FOR_EACH (input, node->inputs)
            is_fixed[node->id] &= is_fixed[(*input)->id];
        for (int i = 0; i < 2 && node->regions[i]; i++)
            mark(is_fixed, node->regions[i]);
    }
}

bool *find_fixed(arena *scratch, const ir_function *function) {
    bool *is_fixed = NEW_ARRAY(scratch, bool, function->graph->node_count);
    FOR_EACH (node, function->body->nodes)
        if ((*node)->op == OP_assign) return is_fixed;
    mark(is_fixed, function->body);
    return is_fixed;
}
