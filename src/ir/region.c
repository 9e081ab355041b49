/* Finding the nodes of a region. */
#include <stdlib.h>

#include "ir/graph.h"

typedef struct {
    kt_graph *g;
    uint32_t first_id;
    kt_list effects;
    ir_region region;
} closing;

static int by_id(const void *a, const void *b) {
    uint32_t x = (*(kt_tensor *const *)a)->id, y = (*(kt_tensor *const *)b)->id;
    return (x > y) - (x < y);
}

void ir_sort_nodes(tensor_vector *nodes) {
    if (!nodes->count) return;
    qsort(nodes->items, nodes->count, sizeof(kt_tensor *), by_id);
    size_t kept = 1;
    for (size_t i = 1; i < nodes->count; i++)
        if (nodes->items[i] != nodes->items[kept - 1]) nodes->items[kept++] = nodes->items[i];
    nodes->count = kept;
}

static kt_list keep_sorted(kt_graph *g, tensor_vector *nodes) {
    ir_sort_nodes(nodes);
    return ir_keep_list(g, AS_LIST(*nodes));
}

static void collect(arena *scratch, void *context) {
    closing *c = context;
    map seen = {0};
    tensor_vector work = {0}, inside = {0}, outside = {0};
    FOR_EACH (parameter, c->region.parameters)
        map_put_at(scratch, &seen, *parameter, *parameter);
    FOR_EACH (result, c->region.results)
        PUSH(scratch, work, *result);
    FOR_EACH (effect, c->effects)
        PUSH(scratch, work, *effect);

    while (work.count) {
        kt_tensor *node = POP(work);
        if (map_get_at(&seen, node)) continue;
        map_put_at(scratch, &seen, node, node);
        if (node->is_poison) {
            ir_fail(c->g, "a result is that of a failed op");
        } else if (node->id < c->first_id || (c->first_id && node->is_global)) {
            PUSH(scratch, outside, node);
        } else if (node->op == OP_parameter && node->text) {
            ir_fail(c->g, "placeholder '%s' %s is needed but not fed", node->text, TYPE_TEXT(node));
        } else if (node->op == OP_parameter) {
            ir_fail(c->g, "a tensor made inside a loop is used outside it");
        } else if (node->op == OP_assign && c->first_id) {
            ir_fail(c->g, "'%s' is updated inside a branch or a loop; return the value instead",
                    node->text);
        } else {
            PUSH(scratch, inside, node);
            FOR_EACH (input, node->inputs)
                PUSH(scratch, work, *input);
            FOR_EACH (measure, node->measures)
                PUSH(scratch, work, *measure);
            for (int i = 0; i < 2 && node->regions[i]; i++)
                c->region.nesting = MAX(c->region.nesting, node->regions[i]->nesting + 1);
        }
    }
    if (c->region.nesting + (c->first_id != 0) > IR_MAX_NESTING)
        ir_fail(c->g, "the nesting of branches and loops is above the limit of %d", IR_MAX_NESTING);
    c->region.nodes = keep_sorted(c->g, &inside);
    c->region.captures = keep_sorted(c->g, &outside);
}

const ir_region *ir_close_region(kt_graph *g, uint32_t first_id, kt_list parameters,
                                 kt_list results, kt_list effects) {
    if (ir_failed(g)) return NULL;
    closing c = {g, first_id, effects, {.parameters = ir_keep_list(g, parameters)}};
    c.region.results = ir_keep_list(g, results);
    /* The arena of a graph that is being compiled would jump past the freeing of the scratch. */
    jmp_buf *escape = g->memory.escape;
    g->memory.escape = NULL;
    if (!arena_run(collect, &c)) ir_out_of_memory(g);
    g->memory.escape = escape;
    const ir_region *region = arena_copy(&g->memory, &c.region, 1, sizeof c.region);
    return ir_failed(g) ? NULL : region;
}
