#include "ir/rewrite.h"

#include "ir/build.h"

kt_tensor *ir_rewritten(const ir_rewriter *r, const kt_tensor *old) {
    kt_tensor *value = map_get_at(&r->values, old);
    return value ? value : (kt_tensor *)old;
}

void ir_rewrite_as(ir_rewriter *r, const kt_tensor *old, kt_tensor *value) {
    map_put_at(r->scratch, &r->values, old, value);
}

static void map_sizes(ir_rewriter *r, const kt_graph *from, kt_dim *sizes, size_t count) {
    for (size_t i = 0; i < count && r->replace_size; i++)
        sizes[i] = dim_map(&r->g->dims, &from->dims, sizes[i], r->replace_size, r->context);
}

kt_list ir_rewritten_list(const ir_rewriter *r, kt_list old) {
    kt_tensor **values = NEW_ARRAY(r->scratch, kt_tensor *, old.count);
    for (size_t i = 0; i < old.count; i++)
        values[i] = ir_rewritten(r, old.items[i]);
    return (kt_list){old.count, values};
}

static kt_tensor draft_of(ir_rewriter *r, const kt_tensor *old) {
    kt_tensor draft = *old;
    draft.graph = r->g;
    draft.inputs = ir_rewritten_list(r, (kt_list){old->operand_count, old->inputs.items});
    if (!r->replace_size) return draft;

    draft.notes = NULL;
    draft.requirements = NULL;
    map_sizes(r, old->graph, draft.type.dims, draft.type.rank);
    for (int i = 0; i < IR_MAX_ATTRIBUTES && old->attributes[i].items; i++) {
        kt_ints list = old->attributes[i];
        kt_dim *items = arena_copy(r->scratch, list.items, list.count, sizeof(kt_dim));
        map_sizes(r, old->graph, items, list.count);
        draft.attributes[i].items = items;
    }
    ir_type *types = arena_copy(r->scratch, old->results.items, old->results.count, sizeof *types);
    for (size_t i = 0; i < old->results.count; i++)
        map_sizes(r, old->graph, types[i].dims, types[i].rank);
    draft.results.items = types;
    return draft;
}

kt_tensor *ir_rewrite_keep(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    for (int i = 0; i < 2 && old->regions[i]; i++)
        draft.regions[i] = ir_rewrite_region(r, old->regions[i]);
    return ir_add(r->g, draft);
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old) {
    kt_tensor draft = draft_of(r, old);
    const kt_tensor *tuple = old->op == OP_result ? ir_input(&draft, 0) : NULL;
    if (tuple && tuple->op == OP_custom_gradient && !tuple->notes)
        return ir_input(tuple, ir_single(old->result.index));
    kt_tensor *value = (r->rule ? r->rule : ir_rewrite_keep)(r, old, draft);
    for (const ir_requirement *own = old->requirements; own && r->replace_size;
         own = own->earlier) {
        ir_requirement needed = *own;
        map_sizes(r, old->graph, &needed.slack, 1);
        ir_require_again(r->g, needed);
    }
    return value;
}

void ir_rewrite_nodes(ir_rewriter *r, kt_list nodes) {
    const char *scope = r->g->scope;
    ir_recompute recompute = r->g->recompute;
    FOR_EACH (old, nodes) {
        if (ir_failed(r->g)) break;
        if (map_get_at(&r->values, *old)) continue;
        r->g->scope = (*old)->scope;
        r->g->recompute = (*old)->recompute;
        uint32_t first_id = r->g->node_count;
        kt_tensor *value = rewrite_node(r, *old);
        ir_rewrite_as(r, *old, value);
        if (value->has_effects && value->id >= first_id && !r->drops_unused_effects)
            PUSH(r->scratch, r->effects, value);
    }
    r->g->scope = scope;
    r->g->recompute = recompute;
}

kt_list ir_rewrite_inline(ir_rewriter *r, const ir_region *region, kt_list arguments) {
    /* A node that an outer region has too is done already, and must stay so. */
    VECTOR(kt_tensor *) own = {0};
    FOR_EACH (old, region->nodes)
        if (!map_get_at(&r->values, *old)) PUSH(r->scratch, own, *old);
    for (size_t i = 0; i < arguments.count; i++)
        ir_rewrite_as(r, region->parameters.items[i], arguments.items[i]);

    ir_rewrite_nodes(r, (kt_list){own.count, own.items});
    kt_list results = ir_rewritten_list(r, region->results);
    FOR_EACH (old, own)
        ir_rewrite_as(r, *old, NULL);
    return results;
}

ir_region_mark ir_rewrite_begin(ir_rewriter *r) {
    return (ir_region_mark){r->g->node_count, r->effects.count};
}

const ir_region *ir_rewrite_end(ir_rewriter *r, ir_region_mark mark, kt_list parameters,
                                kt_list results) {
    kt_list effects = {r->effects.count - mark.first_effect, NULL};
    if (effects.count) effects.items = r->effects.items + mark.first_effect;
    r->effects.count = mark.first_effect;
    return ir_close_region(r->g, mark.first_id, parameters, results, effects);
}

static const ir_region *rewrite(ir_rewriter *r, const ir_region *region, ir_region_mark mark) {
    kt_tensor **fresh = NEW_ARRAY(r->scratch, kt_tensor *, region->parameters.count);
    for (size_t i = 0; i < region->parameters.count; i++)
        fresh[i] = ir_add(r->g, draft_of(r, region->parameters.items[i]));
    kt_list parameters = {region->parameters.count, fresh};
    return ir_rewrite_end(r, mark, parameters, ir_rewrite_inline(r, region, parameters));
}

const ir_region *ir_rewrite_region(ir_rewriter *r, const ir_region *region) {
    return rewrite(r, region, ir_rewrite_begin(r));
}

const ir_region *ir_rewrite_body(ir_rewriter *r, const ir_region *function_body) {
    return rewrite(r, function_body, (ir_region_mark){0, r->effects.count});
}
