/* Moves a slice up to the argsort that it comes from, so that lowering sees how little of the order
 * is read. The start of a sorted tensor, or of positions that were cast, is then a selection too.
 *
 *     a = argsort x                           a = argsort x
 *     s = gather x, a                 =>      b = slice a
 *     y = slice s                             y = gather x, b
 */
#include "ir/build.h"
#include "ir/rewrite.h"
#include "rewrite/passes.h"

/* Enough for the index arithmetic of a sort along any axis, and a few ops after it. */
enum { MOST_DEPTH = 2 * KT_MAX_RANK + 4 };

/* Whether each element of `x` depends only on the same element of this operand. */
static bool maps_operand(const kt_tensor *x, size_t operand) {
    if (x->op == OP_gather) return operand == 1 && ir_input(x, 0)->type.rank == 1;
    return ir_has_trait(x, IR_ELEMENTWISE);
}

/* By new node: the operand through which it comes from an argsort, and in how many steps. */
typedef struct {
    const kt_tensor *sort;
    size_t operand;
    int depth;
} lineage;

static kt_tensor *sliced_like(const kt_tensor *slice, kt_tensor *x) {
    return ir_slice(x, slice->slice.start, ir_shape(slice), slice->slice.step);
}

static kt_tensor *slice_early(const map *lineages, const kt_tensor *slice, kt_tensor *x) {
    const lineage *from = map_get_at(lineages, x);
    if (!from->depth) return sliced_like(slice, x);
    kt_tensor *inner = slice_early(lineages, slice, ir_input(x, from->operand)), *operands[3];
    if (x->op == OP_gather) return ir_gather(ir_input(x, 0), inner, 0);
    if (x->op == OP_cast) return ir_cast(inner, x->type.dtype);
    if (x->op == OP_bitcast) return ir_bitcast(inner, x->type.dtype);
    for (size_t i = 0; i < x->operand_count; i++)
        operands[i] = i == from->operand ? inner : sliced_like(slice, ir_input(x, i));
    return ir_elementwise(x->op, (kt_list){x->operand_count, operands});
}

static void trace_lineage(ir_rewriter *r, const kt_tensor *x) {
    lineage own = {x->op == OP_argsort ? x : NULL};
    for (size_t i = 0; i < x->operand_count && !own.sort; i++) {
        const lineage *from = maps_operand(x, i) ? map_get_at(r->context, ir_input(x, i)) : NULL;
        if (from && from->depth < MOST_DEPTH) own = (lineage){from->sort, i, from->depth + 1};
    }
    if (own.sort)
        map_put_at(r->scratch, r->context, x, arena_copy(r->scratch, &own, 1, sizeof own));
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    kt_tensor *kept = ir_rewrite_keep(r, old, draft);
    trace_lineage(r, kept);
    const lineage *from = kept->op == OP_slice ? map_get_at(r->context, ir_input(kept, 0)) : NULL;
    if (!from || !from->depth) return kept;
    int64_t axis = ir_single(from->sort->argsort.axis);
    bool shortens = kept->type.dims[axis] != from->sort->type.dims[axis];
    return shortens ? slice_early(r->context, kept, ir_input(kept, 0)) : kept;
}

static bool has_sort(const ir_region *region) {
    FOR_EACH (node, region->nodes) {
        if ((*node)->op == OP_argsort) return true;
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            if (has_sort((*node)->regions[i])) return true;
    }
    return false;
}

const ir_region *expose_selections(arena *scratch, const ir_function *function) {
    if (!has_sort(function->body)) return function->body;
    ir_rewriter r = {scratch, function->graph, rewrite_node, .context = &(map){0}};
    return ir_rewrite_body(&r, function->body);
}
