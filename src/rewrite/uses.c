#include "rewrite/uses.h"

static void count_in(size_t *uses, const ir_region *region) {
    FOR_EACH (result, region->results)
        uses[(*result)->id]++;
    FOR_EACH (node, region->nodes) {
        FOR_EACH (input, (*node)->inputs)
            uses[(*input)->id]++;
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            count_in(uses, (*node)->regions[i]);
    }
}

const size_t *count_uses(arena *scratch, const ir_function *function) {
    size_t *uses = NEW_ARRAY(scratch, size_t, function->graph->node_count);
    count_in(uses, function->body);
    return uses;
}
