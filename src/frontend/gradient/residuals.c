#include "frontend/gradient/residuals.h"

static const ir_region *forward_region(const draft *d) {
    return d->owner->regions[d->side];
}

static bool is_forward(const draft *d, const kt_tensor *node) {
    return map_get_at(&d->forward, node);
}

/* Outside loops everything counts as varying, so that a branch saves and does not recompute. */
static bool varies(const draft *d, const kt_tensor *node) {
    return !d->sweep.varying || map_get_at(d->sweep.varying, node);
}

/* Whether a scan hands a carry on unchanged. */
static bool is_fixed_carry(const kt_tensor *scan, size_t index) {
    const ir_region *body = scan->regions[0];
    return index < (size_t)ir_single(scan->scan.carries) &&
           body->results.items[index] == body->parameters.items[1 + index];
}

static void mark_varying(draft *d) {
    sweep *s = &d->sweep;
    const ir_region *region = forward_region(d);
    if (d->owner->op == OP_scan) s->varying = NEW(s->scratch, map);
    if (!s->varying) return;
    for (size_t i = 0; i < region->parameters.count; i++)
        if (i == 0 || !is_fixed_carry(d->owner, i - 1))
            map_put_at(s->scratch, s->varying, region->parameters.items[i], d);
    FOR_EACH (node, region->nodes) {
        bool changes = (*node)->has_effects;
        FOR_EACH (input, (*node)->inputs)
            changes |= varies(d, *input);
        if (changes) map_put_at(s->scratch, s->varying, *node, d);
    }
}

/* A check or a print has taken place in the forward pass, and only its value is wanted now. */
static kt_tensor *copy_node(ir_rewriter *r, const kt_tensor *old, kt_tensor copy) {
    if (ir_has_trait(old, IR_EFFECT) && is_forward(r->context, old)) return ir_input(&copy, 0);
    return ir_rewrite_keep(r, old, copy);
}

static void add_forward(draft *d, kt_list nodes) {
    FOR_EACH (node, nodes) {
        map_put_at(d->sweep.scratch, &d->forward, *node, *node);
        d->first_forward_id = MIN(d->first_forward_id, (*node)->id);
    }
}

draft *draft_begin(const sweep *outer, kt_tensor *owner, int side) {
    draft *d = NEW(outer->scratch, draft);
    *d = (draft){
        .sweep = {outer->g, outer->scratch, outer->paths, outer->varying},
        .owner = owner,
        .side = side,
        .first_forward_id = owner->id,
        .first_draft_id = outer->g->node_count,
        .copier = {outer->scratch, outer->g, copy_node, .context = d, .drops_unused_effects = true},
    };
    add_forward(d, forward_region(d)->parameters);
    add_forward(d, forward_region(d)->nodes);
    mark_varying(d);
    return d;
}

kt_tensor *draft_input(draft *d, const ir_type *type) {
    return ir_parameter(d->sweep.g, *type, NULL);
}

bool draft_captures(const draft *d, ir_value value) {
    return !is_forward(d, value.node);
}

void draft_sweep(draft *d) {
    sweep_back(&d->sweep, forward_region(d)->nodes);
    FOR_EACH (reached, d->sweep.cotangents)
        if (is_source(d->sweep.paths, (*reached)->of) && !draft_captures(d, (*reached)->of))
            ir_fail(d->sweep.g, "a tensor made inside a branch or a loop has no gradient outside");
}

/* Choosing */

/* Beside the draft's own nodes, these are the ones that were traced with the forward region but
 * that only a custom rule reads. */
static bool is_backward_only(const draft *d, const kt_tensor *node) {
    bool was_traced = node->id >= d->first_forward_id && node->id < d->owner->id;
    return !node->is_global && (was_traced || node->id >= d->first_draft_id);
}

static bool is_free_to_remake(const kt_tensor *node) {
    return ir_has_trait(node, IR_VIEW | IR_EFFECT) || node->op == OP_constant ||
           node->op == OP_iota || node->op == OP_size || node->op == OP_identity ||
           node->op == OP_stop_gradient;
}

/* Decides where the backward region gets `node` from. True if by copying it. */
static bool choose_origin(draft *d, kt_tensor *node) {
    ir_value value = value_of(node);
    if (!is_forward(d, value.node)) {
        if (is_backward_only(d, value.node)) return node->op != OP_parameter;
        /* A tuple from outside is read outside, so that the region captures a plain tensor. */
        if (node != value.node) draft_bind(d, node, ir_result(value.node, value.index));
        return false;
    }
    if (is_free_to_remake(node) || !varies(d, value.node)) return true;
    if (ir_has_trait(node, IR_TUPLE))
        ir_fail(d->sweep.g, "cannot differentiate a gradient that was taken two regions deeper "
                            "than the loop or branch that it goes through");
    PUSH(d->sweep.scratch, d->saved, (residual){node});
    return false;
}

static void choose_for_parameters(draft *d, map *seen) {
    kt_list parameters = forward_region(d)->parameters;
    for (size_t i = 0; i + 1 < parameters.count; i++) {
        kt_tensor *parameter = parameters.items[1 + i];
        if (!map_get_at(seen, parameter)) continue;
        if (is_fixed_carry(d->owner, i)) {
            draft_bind(d, parameter, ir_input(d->owner, i));
        } else if (i < (size_t)ir_single(d->owner->scan.carries)) {
            PUSH(d->sweep.scratch, d->saved, (residual){parameter});
        } else {
            PUSH(d->sweep.scratch, d->elements, (residual){parameter, i});
        }
    }
}

static void choose_origins(draft *d) {
    arena *scratch = d->sweep.scratch;
    map seen = {0};
    tensor_vector work = {0};
    FOR_EACH (node, d->needed)
        PUSH(scratch, work, *node);
    while (work.count) {
        kt_tensor *node = POP(work);
        if (map_get_at(&seen, node)) continue;
        map_put_at(scratch, &seen, node, node);
        if (node->op == OP_parameter || !choose_origin(d, node)) continue;
        PUSH(scratch, d->copied, node);
        FOR_EACH (input, node->inputs)
            PUSH(scratch, work, *input);
    }
    choose_for_parameters(d, &seen);
    sort_nodes(&d->copied);
}

/* Saving */

typedef struct {
    tensor_vector nodes, results;
} extension;

/* The new nodes read nothing new from outside, so the captures stay as they are. */
static const ir_region *extended(draft *d, const ir_region *old, extension more) {
    ir_region region = *old;
    region.nodes = joined(d->sweep.g, old->nodes, AS_LIST(more.nodes));
    region.results = joined(d->sweep.g, old->results, AS_LIST(more.results));
    return arena_copy(&d->sweep.g->memory, &region, 1, sizeof region);
}

/* The branch that is not taken returns zeros for the other's residuals. */
static extension zeros_for(draft *d, tensor_vector residuals) {
    extension zeros = {0};
    FOR_EACH (node, residuals) {
        kt_tensor *zero = ir_number_like(*node, 0), *full = ir_broadcast(zero, ir_shape(*node));
        PUSH(d->sweep.scratch, zeros.nodes, zero);
        if (full != zero) PUSH(d->sweep.scratch, zeros.nodes, full);
        PUSH(d->sweep.scratch, zeros.results, full);
    }
    return zeros;
}

/* Changes the owner in place. Results are only appended, so all that reads it stays valid. */
static void extend_owner(draft *d, extension more) {
    kt_tensor owner = *d->owner;
    owner.regions[d->side] = extended(d, owner.regions[d->side], more);
    if (owner.op == OP_cond)
        owner.regions[!d->side] = extended(d, owner.regions[!d->side], zeros_for(d, more.results));
    if (!ir_failed(owner.graph) && ir_infer(&owner)) *d->owner = owner;
}

static size_t *note_result(draft *d, map *known, kt_tensor *node, size_t index) {
    ir_value value = value_of(node);
    size_t *kept = arena_copy(d->sweep.scratch, &index, 1, sizeof index);
    map_put(d->sweep.scratch, known, &value, sizeof value, kept);
    return kept;
}

void draft_save_residuals(draft *d) {
    if (ir_failed(d->sweep.g)) return;
    choose_origins(d);

    /* A scan's carries are results too, but they are not stacked. */
    kt_list results = forward_region(d)->results;
    map known = {0};
    for (size_t i = d->owner->op == OP_scan ? ir_single(d->owner->scan.carries) : 0;
         i < results.count; i++)
        note_result(d, &known, results.items[i], i);

    extension more = {0};
    FOR_EACH (saved, d->saved) {
        ir_value value = value_of(saved->node);
        const size_t *index = map_get(&known, &value, sizeof value);
        if (!index) {
            kt_tensor *node = saved->node;
            index = note_result(d, &known, node, results.count + more.results.count);
            if (!is_forward(d, node)) {
                node = ir_result(value.node, value.index);
                PUSH(d->sweep.scratch, more.nodes, node);
            }
            PUSH(d->sweep.scratch, more.results, node);
        }
        saved->index = *index;
    }
    if (more.results.count) extend_owner(d, more);
}

/* Copying */

void draft_bind(draft *d, const kt_tensor *node, kt_tensor *value) {
    ir_rewrite_as(&d->copier, node, value);
}

kt_list draft_copy(draft *d) {
    ir_rewrite_nodes(&d->copier, AS_LIST(d->copied));
    kt_tensor **copies = NEW_ARRAY(d->sweep.scratch, kt_tensor *, d->needed.count);
    for (size_t i = 0; i < d->needed.count; i++)
        copies[i] = ir_rewritten(&d->copier, d->needed.items[i]);
    return (kt_list){d->needed.count, copies};
}
