#include "frontend/gradient/residuals.h"

static const ir_region *forward_region(const pullback *p) {
    return p->owner->regions[p->side];
}

static bool is_forward(const pullback *p, const kt_tensor *node) {
    return map_get_at(&p->forward, node);
}

/* Outside loops everything counts as varying, so that a branch saves and does not recompute. */
static bool varies(const pullback *p, const kt_tensor *node) {
    return !p->sweep.varying || map_get_at(p->sweep.varying, node);
}

/* Whether a scan hands a carry on unchanged. */
static bool is_fixed_carry(const kt_tensor *scan, size_t index) {
    const ir_region *body = scan->regions[0];
    return index < (size_t)ir_single(scan->scan.carries) &&
           body->results.items[index] == body->parameters.items[1 + index];
}

static void mark_varying(pullback *p) {
    sweep *s = &p->sweep;
    const ir_region *region = forward_region(p);
    if (p->owner->op == OP_scan) s->varying = NEW(s->scratch, map);
    if (!s->varying) return;
    for (size_t i = 0; i < region->parameters.count; i++)
        if (i == 0 || !is_fixed_carry(p->owner, i - 1))
            map_put_at(s->scratch, s->varying, region->parameters.items[i], p);
    FOR_EACH (node, region->nodes) {
        bool changes = (*node)->has_effects;
        FOR_EACH (input, (*node)->inputs)
            changes |= varies(p, *input);
        if (changes) map_put_at(s->scratch, s->varying, *node, p);
    }
}

/* A check or a print has taken place in the forward pass, and only its value is wanted now. */
static kt_tensor *copy_node(ir_rewriter *r, const kt_tensor *old, kt_tensor copy) {
    if (ir_has_trait(old, IR_EFFECT) && is_forward(r->context, old)) return ir_input(&copy, 0);
    copy.recompute = (ir_recompute){.is_backward = true};
    return ir_rewrite_keep(r, old, copy);
}

static void add_forward(pullback *p, kt_list nodes) {
    FOR_EACH (node, nodes) {
        map_put_at(p->sweep.scratch, &p->forward, *node, *node);
        p->first_forward_id = MIN(p->first_forward_id, (*node)->id);
    }
}

pullback *pullback_begin(const sweep *outer, kt_tensor *owner, int side) {
    pullback *p = NEW(outer->scratch, pullback);
    *p = (pullback){
        .sweep = {outer->g, outer->scratch, outer->paths, outer->varying},
        .owner = owner,
        .side = side,
        .first_forward_id = owner->id,
        .first_pullback_id = outer->g->node_count,
        .copier = {outer->scratch, outer->g, copy_node, .context = p, .drops_unused_effects = true},
    };
    add_forward(p, forward_region(p)->parameters);
    add_forward(p, forward_region(p)->nodes);
    mark_varying(p);
    return p;
}

kt_tensor *pullback_input(pullback *p, const ir_type *type) {
    return ir_parameter(p->sweep.g, *type, NULL);
}

bool pullback_captures(const pullback *p, ir_value value) {
    return !is_forward(p, value.node);
}

void pullback_sweep(pullback *p) {
    sweep_back(&p->sweep, forward_region(p)->nodes);
    FOR_EACH (reached, p->sweep.cotangents)
        if (is_source(p->sweep.paths, (*reached)->of) && !pullback_captures(p, (*reached)->of))
            ir_fail(p->sweep.g, "a tensor made inside a branch or a loop has no gradient outside");
}

/* Choosing */

/* Beside the pullback's own nodes, these are the ones that were traced with the forward region but
 * that only a custom rule reads. */
static bool is_backward_only(const pullback *p, const kt_tensor *node) {
    bool was_traced = node->id >= p->first_forward_id && node->id < p->owner->id;
    return !node->is_global && (was_traced || node->id >= p->first_pullback_id);
}

static bool is_free_to_remake(const kt_tensor *node) {
    return ir_has_trait(node, IR_VIEW | IR_EFFECT) || node->op == OP_constant ||
           node->op == OP_iota || node->op == OP_size || node->op == OP_identity ||
           node->op == OP_stop_gradient;
}

static bool can_repeat(const kt_tensor *node) {
    if (node->op == OP_custom_call || (ir_has_trait(node, IR_TUPLE) && node->has_effects))
        return false;
    for (int i = 0; i < 2 && node->regions[i]; i++)
        FOR_EACH (inner, node->regions[i]->nodes)
            if (!can_repeat(*inner)) return false;
    return true;
}

/* Whether a recompute scope that was opened inside the region has the node, and it can be repeated.
 */
static bool is_to_be_recomputed(const pullback *p, const kt_tensor *node) {
    return node->recompute.scopes.count > p->owner->recompute.scopes.count && can_repeat(node);
}

/* Decides where the backward region gets `node` from. True if by copying it. */
static bool choose_copy_or_save(pullback *p, kt_tensor *node) {
    ir_value value = value_of(node);
    if (!is_forward(p, value.node)) {
        if (is_backward_only(p, value.node)) return node->op != OP_parameter;
        /* A tuple from outside is read outside, so that the region captures a plain tensor. */
        if (node != value.node) pullback_bind(p, node, ir_result(value.node, value.index));
        return false;
    }
    if (is_free_to_remake(node) || !varies(p, value.node) || is_to_be_recomputed(p, value.node))
        return true;
    if (ir_has_trait(node, IR_TUPLE))
        ir_fail(p->sweep.g, "cannot differentiate a gradient that was taken two regions deeper "
                            "than the loop or branch that it goes through");
    PUSH(p->sweep.scratch, p->saved, (residual){node});
    return false;
}

static void choose_for_parameters(pullback *p, map *seen) {
    kt_list parameters = forward_region(p)->parameters;
    for (size_t i = 0; i + 1 < parameters.count; i++) {
        kt_tensor *parameter = parameters.items[1 + i];
        if (!map_get_at(seen, parameter)) continue;
        if (is_fixed_carry(p->owner, i)) {
            pullback_bind(p, parameter, ir_input(p->owner, i));
        } else if (i < (size_t)ir_single(p->owner->scan.carries)) {
            PUSH(p->sweep.scratch, p->saved, (residual){parameter});
        } else {
            PUSH(p->sweep.scratch, p->elements, (residual){parameter, i});
        }
    }
}

static void choose_copies_and_saves(pullback *p) {
    arena *scratch = p->sweep.scratch;
    map seen = {0};
    tensor_vector work = {0};
    FOR_EACH (node, p->needed)
        PUSH(scratch, work, *node);
    while (work.count) {
        kt_tensor *node = POP(work);
        if (map_get_at(&seen, node)) continue;
        map_put_at(scratch, &seen, node, node);
        if (node->op == OP_parameter || !choose_copy_or_save(p, node)) continue;
        PUSH(scratch, p->copied, node);
        FOR_EACH (input, node->inputs)
            PUSH(scratch, work, *input);
    }
    choose_for_parameters(p, &seen);
    ir_sort_nodes(&p->copied);
}

/* Saving */

typedef struct {
    tensor_vector nodes, results;
} extension;

/* The new nodes read nothing new from outside, so the captures stay as they are. */
static const ir_region *extended(pullback *p, const ir_region *old, extension more) {
    ir_region region = *old;
    region.nodes = joined(p->sweep.g, old->nodes, AS_LIST(more.nodes));
    region.results = joined(p->sweep.g, old->results, AS_LIST(more.results));
    return arena_copy(&p->sweep.g->memory, &region, 1, sizeof region);
}

/* The branch that is not taken returns zeros for the other's residuals. */
static extension zeros_for(pullback *p, tensor_vector residuals) {
    extension zeros = {0};
    FOR_EACH (node, residuals) {
        kt_tensor *zero = ir_number_like(*node, 0), *full = ir_broadcast(zero, ir_shape(*node));
        PUSH(p->sweep.scratch, zeros.nodes, zero);
        if (full != zero) PUSH(p->sweep.scratch, zeros.nodes, full);
        PUSH(p->sweep.scratch, zeros.results, full);
    }
    return zeros;
}

/* Changes the owner in place. Results are only appended, so all that reads it stays valid. */
static void extend_owner(pullback *p, extension more) {
    kt_tensor owner = *p->owner;
    owner.regions[p->side] = extended(p, owner.regions[p->side], more);
    if (owner.op == OP_cond)
        owner.regions[!p->side] = extended(p, owner.regions[!p->side], zeros_for(p, more.results));
    if (!ir_failed(owner.graph) && ir_infer(&owner)) *p->owner = owner;
}

static size_t *note_result(pullback *p, map *known, kt_tensor *node, size_t index) {
    ir_value value = value_of(node);
    size_t *kept = arena_copy(p->sweep.scratch, &index, 1, sizeof index);
    map_put(p->sweep.scratch, known, &value, sizeof value, kept);
    return kept;
}

void pullback_save_residuals(pullback *p) {
    if (ir_failed(p->sweep.g)) return;
    choose_copies_and_saves(p);

    /* A scan's carries are results too, but they are not stacked. */
    kt_list results = forward_region(p)->results;
    map known = {0};
    for (size_t i = p->owner->op == OP_scan ? ir_single(p->owner->scan.carries) : 0;
         i < results.count; i++)
        note_result(p, &known, results.items[i], i);

    extension more = {0};
    FOR_EACH (saved, p->saved) {
        ir_value value = value_of(saved->node);
        const size_t *index = map_get(&known, &value, sizeof value);
        if (!index) {
            kt_tensor *node = saved->node;
            index = note_result(p, &known, node, results.count + more.results.count);
            if (!is_forward(p, node)) {
                node = ir_result(value.node, value.index);
                PUSH(p->sweep.scratch, more.nodes, node);
            }
            PUSH(p->sweep.scratch, more.results, node);
        }
        saved->index = *index;
    }
    if (more.results.count) extend_owner(p, more);
}

/* Copying */

void pullback_bind(pullback *p, const kt_tensor *node, kt_tensor *value) {
    ir_rewrite_as(&p->copier, node, value);
}

kt_list pullback_copy(pullback *p) {
    ir_rewrite_nodes(&p->copier, AS_LIST(p->copied));
    kt_tensor **copies = NEW_ARRAY(p->sweep.scratch, kt_tensor *, p->needed.count);
    for (size_t i = 0; i < p->needed.count; i++)
        copies[i] = ir_rewritten(&p->copier, p->needed.items[i]);
    return (kt_list){p->needed.count, copies};
}
