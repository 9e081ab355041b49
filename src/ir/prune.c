/* Differentiation gives loops and branches every result that some gradient might want. This keeps
 * the ones that the function reads. */
#include "ir/prune.h"

#include "ir/build.h"
#include "ir/rewrite.h"

typedef struct {
    arena *scratch;
    bool *is_live; /* by node */
    bool **reads;  /* by tuple, then by result */
    VECTOR(const kt_tensor *) work;
    const kt_tensor **scan_of; /* by parameter of a scan's body */
} liveness;

static bool is_prunable(const kt_tensor *node) {
    return node->op == OP_scan || node->op == OP_cond;
}

static size_t carry_count(const kt_tensor *node) {
    return node->op == OP_scan ? ir_single(node->scan.carries) : 0;
}

static void mark(liveness *l, const kt_tensor *node) {
    if (l->is_live[node->id]) return;
    l->is_live[node->id] = true;
    PUSH(l->scratch, l->work, node);
}

static void mark_result(liveness *l, const kt_tensor *tuple, size_t index) {
    l->reads[tuple->id][index] = true;
    mark(l, tuple->regions[0]->results.items[index]);
    if (tuple->op == OP_cond) mark(l, tuple->regions[1]->results.items[index]);
    if (index < carry_count(tuple)) mark(l, tuple->regions[0]->parameters.items[1 + index]);
}

static void mark_effects(liveness *l, const ir_region *region) {
    FOR_EACH (node, region->nodes)
        if ((*node)->has_effects) mark(l, *node);
}

static void mark_needs(liveness *l, const kt_tensor *node) {
    for (int i = 0; i < 2 && node->regions[i]; i++)
        mark_effects(l, node->regions[i]);
    FOR_EACH (measure, node->measures)
        mark(l, *measure);
    const kt_tensor *scan = l->scan_of[node->id];
    for (size_t i = 0; scan && i < scan->operand_count; i++) {
        if (scan->regions[0]->parameters.items[1 + i] != node) continue;
        mark(l, ir_input(scan, i));
        if (i < carry_count(scan)) mark_result(l, scan, i);
    }
    if (node->op == OP_result && is_prunable(ir_input(node, 0)))
        mark_result(l, ir_input(node, 0), ir_single(node->result.index));
    for (size_t i = 0; i < node->operand_count && node->op != OP_scan; i++)
        mark(l, ir_input(node, i));
    for (int i = 0; node->op == OP_loop && i < 2 && node->regions[i]; i++)
        FOR_EACH (result, node->regions[i]->results)
            mark(l, *result);
}

static void start_region(liveness *l, const ir_region *region) {
    FOR_EACH (item, region->nodes) {
        const kt_tensor *node = *item;
        if (is_prunable(node))
            l->reads[node->id] = NEW_ARRAY(l->scratch, bool, node->results.count);
        if (node->op == OP_scan)
            FOR_EACH (parameter, node->regions[0]->parameters)
                l->scan_of[(*parameter)->id] = node;
        for (int i = 0; i < 2 && node->regions[i]; i++)
            start_region(l, node->regions[i]);
    }
}

static const ir_region *prune_region(ir_rewriter *r, const ir_region *old, const bool *reads) {
    const liveness *l = r->context;
    VECTOR(kt_tensor *) parameters = {0}, results = {0};
    for (size_t i = 0; i < old->parameters.count; i++)
        if (i == 0 || l->is_live[old->parameters.items[i]->id])
            PUSH(r->scratch, parameters, old->parameters.items[i]);
    for (size_t i = 0; i < old->results.count; i++)
        if (reads[i]) PUSH(r->scratch, results, old->results.items[i]);
    return ir_rewrite_region(r, &(ir_region){{parameters.count, parameters.items},
                                             old->nodes,
                                             {results.count, results.items}});
}

static int64_t count_read(const bool *reads, size_t end) {
    int64_t count = 0;
    for (size_t i = 0; i < end; i++)
        count += reads[i];
    return count;
}

static kt_tensor *prune_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    const liveness *l = r->context;
    if (!l->is_live[old->id]) return &r->g->poison; /* a stand-in that nothing will read */
    if (old->op == OP_result && is_prunable(ir_input(old, 0)))
        return ir_result(ir_input(&draft, 0),
                         count_read(l->reads[ir_input(old, 0)->id], ir_single(old->result.index)));
    if (!is_prunable(old)) return ir_rewrite_keep(r, old, draft);

    const bool *reads = l->reads[old->id];
    const ir_region *first = prune_region(r, old->regions[0], reads);
    if (old->op == OP_cond)
        return ir_cond(ir_input(&draft, 0), first, prune_region(r, old->regions[1], reads));
    VECTOR(kt_tensor *) operands = {0};
    for (size_t i = 0; i < old->operand_count; i++)
        if (l->is_live[old->regions[0]->parameters.items[1 + i]->id])
            PUSH(r->scratch, operands, ir_input(&draft, i));
    return ir_scan(r->g, ir_single(old->scan.length), count_read(reads, carry_count(old)),
                   (kt_list){operands.count, operands.items}, first, ir_single(old->scan.reverse));
}

const ir_region *ir_prune(arena *scratch, kt_graph *g, const ir_region *body, bool keeps_effects) {
    size_t count = g->node_count;
    liveness l = {scratch, NEW_ARRAY(scratch, bool, count), NEW_ARRAY(scratch, bool *, count),
                  .scan_of = NEW_ARRAY(scratch, const kt_tensor *, count)};
    start_region(&l, body);
    if (keeps_effects) mark_effects(&l, body);
    FOR_EACH (result, body->results)
        mark(&l, *result);
    while (l.work.count)
        mark_needs(&l, POP(l.work));

    ir_rewriter r = {scratch, g, prune_node, .context = &l};
    return ir_rewrite_body(&r, body);
}
