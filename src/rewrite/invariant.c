#include "rewrite/invariant.h"

#include <string.h>

static void mark(bool *is_invariant, const map *assigned, const ir_region *region) {
    FOR_EACH (item, region->nodes) {
        const kt_tensor *node = *item;
        bool is_assigned =
            node->op == OP_variable && map_get(assigned, node->text, strlen(node->text));
        is_invariant[node->id] = !is_assigned && !node->has_effects && !node->last_measure &&
                                 !ir_has_trait(node, IR_TUPLE);
        FOR_EACH (input, node->inputs)
            is_invariant[node->id] &= is_invariant[(*input)->id];
        for (int i = 0; i < 2 && node->regions[i]; i++)
            mark(is_invariant, assigned, node->regions[i]);
    }
}

bool *find_invariant_nodes(arena *scratch, const ir_function *function) {
    map assigned = {0};
    ir_note_assigned(scratch, function, &assigned);
    bool *is_invariant = NEW_ARRAY(scratch, bool, function->graph->node_count);
    mark(is_invariant, &assigned, function->body);
    return is_invariant;
}
