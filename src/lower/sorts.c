/* An argsort that only slices read becomes a selection, which is how top_k is compiled.
 *
 *     a: i64[50000] = argsort x               b: i64[5] = sort x, 5
 *     y: i64[5] = slice a             =>      for i < 5: y[i] = b[i]
 */
#include "lower/sorts.h"

#include "ir/data_sizes.h"
#include "loop/sort.h"

/* `user` is NULL for a region's result. */
static void note_read(kt_dim *counts, const kt_tensor *x, const kt_tensor *user) {
    if (x->op != OP_argsort) return;
    dim_pool *dims = &x->graph->dims;
    int64_t axis = ir_single(x->argsort.axis);
    kt_dim end = x->type.dims[axis];
    if (user && user->op == OP_slice && counts[x->id] != end) {
        kt_dim reach = dim_mul_add(dims, user->type.dims[axis], user->slice.step.items[axis],
                                   user->slice.start.items[axis]);
        const ir_data_size *size = ir_last_data_size(x->graph, reach);
        if (size && size->measure->id > x->id) reach = dim_highest(dims, reach); /* not known yet */
        end = dim_min(dims, end, dim_max(dims, counts[x->id], reach));
    }
    counts[x->id] = end;
}

static void note_reads(kt_dim *counts, const ir_region *region) {
    FOR_EACH (node, region->nodes) {
        for (size_t i = 0; i < (*node)->operand_count; i++)
            note_read(counts, ir_input(*node, i), *node);
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            note_reads(counts, (*node)->regions[i]);
    }
    FOR_EACH (result, region->results)
        note_read(counts, *result, NULL);
}

const kt_dim *find_sorted_counts(arena *memory, const ir_function *function) {
    kt_dim *counts = NEW_ARRAY(memory, kt_dim, function->graph->node_count);
    note_reads(counts, function->body);
    return counts;
}

lowered_node lower_sort(const lowering *l, step *s) {
    program *p = l->p;
    s->count = l->sorted_counts[s->node->id];
    const ir_data_size *size = ir_last_data_size(s->node->graph, s->count);
    if (size) s->awaits = later_token(s->awaits, token_of(l, size->measure));
    ir_type *held = arena_copy(p->memory, &s->node->type, 1, sizeof *held);
    held->dims[ir_single(s->node->argsort.axis)] = s->count;
    sort_layout layout = sort_layout_of(p, s);
    buffer *order = program_buffer(p, KT_I64, ir_element_count(s->node->graph, held));
    buffer *room = program_buffer(p, KT_I64, layout.most_tasks * layout.part_words);
    PUSH(p->memory, s->outputs, order);
    PUSH(p->memory, s->outputs, room);
    return (lowered_node){order, .held = held};
}
