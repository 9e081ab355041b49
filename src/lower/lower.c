/* Turns regions into blocks of steps: a kernel for each tensor that is stored, with the others
 * computed inside the kernels that read them.
 *
 *     t = transpose x                         for i < 8, for j < 4
 *     y: f32[8,4] = exp t             =>          y[4*i + j] = exp x[8*j + i]
 */
#include <string.h>

#include "lower/element.h"
#include "lower/lower.h"
#include "lower/sorts.h"

enum {
    MOST_PARTS_OF_KERNEL = 16, /* of a concatenation: each has an address in a register [none] */
    TABLE_PER_SLICE = 4, /* a larger slice costs about as much as a copy of its table [none] */
};

static void lower_nodes(lowering *l, kt_list nodes);

static lowered_node *lowered_as(lowering *l, const kt_tensor *node) {
    return &l->lowered[node->id];
}

static buffer *buffer_for(lowering *l, const ir_type *type) {
    return program_buffer(l->p, type->dtype, ir_element_count(l->p->function.graph, type));
}

static buffer *buffer_at(lowering *l, const ir_type *type, buffer_home home, int64_t place) {
    buffer *b = buffer_for(l, type);
    b->home = home;
    b->place = place;
    b->is_pinned = true;
    return b;
}

static buffer *buffer_inside(lowering *l, buffer *storage, kt_dim count, kt_dim offset) {
    buffer *b = program_buffer(l->p, storage->dtype, count);
    b->storage = storage;
    b->offset = offset;
    b->is_pinned = storage->is_pinned = true;
    return b;
}

static buffer *buffer_over(lowering *l, buffer *storage) {
    return buffer_inside(l, storage, storage->count, 0);
}

/* The next value of a variable, a state or a carry. */
static buffer *successor_of(lowering *l, buffer *old) {
    buffer *next = buffer_over(l, old);
    next->overwrites = true;
    return next;
}

buffer *token_of(const lowering *l, const kt_tensor *measure) {
    const step *s = measure ? l->lowered[measure->id].tuple : NULL;
    return s ? s->outputs.items[0] : NULL;
}

static step *add_step(lowering *l, step made) {
    made.awaits = token_of(l, made.node->last_measure);
    step *s = arena_copy(l->p->memory, &made, 1, sizeof made);
    PUSH(l->p->memory, *l->steps, s);
    return s;
}

/* Kernels */

/* Starts a kernel that walks `type`, with the axes in [first, end) as its reduction loops. */
static kernel_builder begin_kernel(lowering *l, const kt_tensor *node, const ir_type *type,
                                   int first, int end, position *where) {
    kernel *k = kernel_new(l->p->memory, l->p->dims, node);
    k->awaits = token_of(l, node->last_measure);
    *where = (position){0};
    for (int axis = 0; axis < type->rank; axis++)
        if (axis < first || axis >= end)
            where->at[axis] = kernel_add_loop(k, type->dims[axis], false);
    for (int axis = first; axis < end; axis++)
        where->at[axis] = kernel_add_loop(k, type->dims[axis], true);
    return (kernel_builder){l, k};
}

static void end_kernel(const kernel_builder *d) {
    kernel_rewrite(d->k, NULL);
    PUSH(d->l->p->memory, *d->l->steps, kernel_step(d->l->p, d->k));
}

/* Adds a kernel that writes the node's elements to `to`. */
static buffer *compute_into(lowering *l, const kt_tensor *node, buffer *to) {
    if (to->count == 0) return to;
    bool is_running = node->op == OP_cumulative && !lowered_as(l, node)->buffer;
    int axis = is_running ? (int)ir_single(node->cumulative.axis) : 0;
    position where;
    kernel_builder d = begin_kernel(l, node, &node->type, axis, axis + is_running, &where);
    d.k->is_serial = is_running;
    value_id element = element_at(&d, node, &where);
    kernel_store(d.k, to, flat_index(l->p->dims, &node->type, &where), element);
    end_kernel(&d);
    return to;
}

static buffer *private_copy(lowering *l, const kt_tensor *node) {
    return compute_into(l, node, buffer_for(l, &node->type));
}

/* A step that makes `whole` of what other steps have written inside it. */
static buffer *add_alias(lowering *l, const kt_tensor *node, buffer_list parts, buffer *whole) {
    step *s = add_step(l, (step){STEP_ALIAS, node, .inputs = parts});
    PUSH(l->p->memory, s->outputs, whole);
    return whole;
}

/* A copy for a step to change. The commit pass drops the copying where the original can be spared.
 */
static buffer *seed_from(lowering *l, const kt_tensor *node) {
    buffer *seed = buffer_for(l, &node->type);
    seed->is_seed = true;
    const kt_tensor *source = node;
    while (ir_has_trait(source, IR_VIEW))
        source = ir_input(source, 0);
    return source->is_unspecified ? add_alias(l, node, (buffer_list){0}, seed)
                                  : compute_into(l, node, seed);
}

/* Looks through the ops that leave the elements where they are, up to one that has a buffer. */
static const kt_tensor *same_elements(lowering *l, const kt_tensor *node) {
    while (!lowered_as(l, node)->buffer &&
           (node->op == OP_reshape || ir_has_trait(node, IR_EFFECT)))
        node = ir_input(node, 0);
    return node;
}

static buffer *stored_buffer(lowering *l, const kt_tensor *node) {
    return lowered_as(l, same_elements(l, node))->buffer;
}

buffer *buffer_with(lowering *l, const kt_tensor *node) {
    buffer *stored = stored_buffer(l, node);
    return stored ? stored : private_copy(l, node);
}

static void store_equal_parts(lowering *l, const kt_tensor *node, buffer *to) {
    const ir_type *part_type = &ir_input(node, 0)->type;
    int64_t axis = ir_single(node->concatenate.axis);
    position where;
    kernel_builder d = begin_kernel(l, node, part_type, 0, 0, &where);
    position shifted = where;
    FOR_EACH (part, node->inputs) {
        value_id element = element_at(&d, *part, &where);
        kernel_store(d.k, to, flat_index(l->p->dims, &node->type, &shifted), element);
        shifted.at[axis] = dim_add(l->p->dims, shifted.at[axis], part_type->dims[axis]);
    }
    end_kernel(&d);
}

/* Each part's start is in its buffer and not in its index, so that like parts share their code. */
static void store_each_part(lowering *l, const kt_tensor *node, buffer *to) {
    dim_pool *dims = l->p->dims;
    int64_t axis = ir_single(node->concatenate.axis);
    buffer_list places = {0};
    position start = {0};
    FOR_EACH (item, node->inputs) {
        const kt_tensor *part = *item;
        if (ir_element_count(node->graph, &part->type) == 0) continue;
        buffer *place = buffer_inside(l, to, to->count, flat_index(dims, &node->type, &start));
        position where;
        kernel_builder d = begin_kernel(l, node, &part->type, 0, 0, &where);
        value_id element = element_at(&d, part, &where);
        kernel_store(d.k, place, flat_index(dims, &node->type, &where), element);
        end_kernel(&d);
        PUSH(l->p->memory, places, place);
        start.at[axis] = dim_add(dims, start.at[axis], part->type.dims[axis]);
    }
    add_alias(l, node, places, to);
}

static buffer *lower_parts(lowering *l, const kt_tensor *node) {
    buffer *to = buffer_for(l, &node->type);
    bool is_one_kernel = node->inputs.count <= MOST_PARTS_OF_KERNEL && has_equal_parts(node);
    if (to->count != 0) (is_one_kernel ? store_equal_parts : store_each_part)(l, node, to);
    return to;
}

static buffer *lower_scatter(lowering *l, const kt_tensor *node) {
    const kt_tensor *updates = ir_input(node, 2);
    if (ir_element_count(node->graph, &updates->type) == 0)
        return private_copy(l, ir_input(node, 0));
    buffer *successor = lowered_as(l, node)->successor;
    buffer *seed = successor ? buffer_over(l, successor->storage) : seed_from(l, ir_input(node, 0));

    int axis = (int)ir_single(node->scatter.axis), end = axis + ir_input(node, 1)->type.rank;
    position where;
    kernel_builder d = begin_kernel(l, node, &updates->type, axis, end, &where);
    d.k->is_serial = true;
    d.k->seed = seed;
    store update = {successor ? successor : buffer_over(l, seed),
                    .value = element_at(&d, updates, &where)};
    update.shift = indexed_shift(&d, node, axis, &where, &update.index);
    if (ir_single(node->scatter.combiner) != OP_identity) {
        value old = {VALUE_LOAD, seed->dtype, .operands[LOAD_SHIFT] = update.shift,
                     .index = update.index, .buffer = seed};
        update.value = kernel_op(d.k, ir_single(node->scatter.combiner), seed->dtype,
                                 kernel_add(d.k, old), update.value, NO_VALUE);
    }
    PUSH(l->p->memory, d.k->stores, update);
    end_kernel(&d);
    return update.buffer;
}

static const kt_tensor *before_reshapes(const kt_tensor *node) {
    while (node->op == OP_reshape)
        node = ir_input(node, 0);
    return node;
}

static void mark_scattered_into(bool *marks, const ir_region *region) {
    FOR_EACH (node, region->nodes) {
        if ((*node)->op == OP_scatter) marks[before_reshapes(ir_input(*node, 0))->id] = true;
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            mark_scattered_into(marks, (*node)->regions[i]);
    }
}

/* Whether the node reads a little of a table that a scatter changes. Inlined, it might be computed
 * in or after that scatter, which would then have to work on a copy. */
static bool reads_before_scatter(lowering *l, const kt_tensor *node) {
    if (node->op != OP_gather && node->op != OP_slice) return false;
    const kt_tensor *table = before_reshapes(ir_input(node, 0));
    int64_t read = ir_most_elements(node), whole = ir_most_elements(table);
    return l->is_scattered_into[table->id] && stored_buffer(l, table) &&
           (node->op == OP_gather ? read < whole : read <= whole / TABLE_PER_SLICE);
}

/* Steps that work on whole buffers */

static step *add_opaque_step(lowering *l, step_kind kind, const kt_tensor *node,
                             size_t first_input) {
    step s = {kind, node};
    for (size_t i = first_input; i < node->operand_count; i++) {
        buffer *input = buffer_with(l, ir_input(node, i));
        PUSH(l->p->memory, s.inputs, input);
    }
    FOR_EACH (type, node->results)
        PUSH(l->p->memory, s.outputs, buffer_for(l, type));
    return add_step(l, s);
}

/* The operands are computed side by side into one message, where the results take their places. */
static step *lower_collective(lowering *l, const kt_tensor *node) {
    step s = {STEP_CALL, node};
    buffer *message = NULL;
    FOR_EACH (operand, node->inputs) {
        if (!message) message = program_buffer(l->p, (*operand)->type.dtype, 0);
        kt_dim count = ir_element_count(node->graph, &(*operand)->type), offset = message->count;
        message->count = dim_add(l->p->dims, offset, count);
        buffer *part = compute_into(l, *operand, buffer_inside(l, message, count, offset));
        PUSH(l->p->memory, s.inputs, part);
        PUSH(l->p->memory, s.outputs, buffer_inside(l, message, count, offset));
    }
    return add_step(l, s);
}

static step *lower_measurement(lowering *l, const kt_tensor *node) {
    step *s = add_opaque_step(l, STEP_MEASURE, node, 0);
    PUSH(l->p->memory, s->outputs, buffer_at(l, &(ir_type){KT_I64, 1, {0}}, HOME_WORKSPACE, 0));
    return s;
}

static buffer *variable_buffer(lowering *l, const kt_tensor *node) {
    buffer *b = map_get(&l->variables, node->text, strlen(node->text));
    if (b) return b;
    b = buffer_at(l, &node->type, HOME_VARIABLE, 0);
    b->source = node;
    map_put(l->p->memory, &l->variables, node->text, strlen(node->text), b);
    return b;
}

static buffer *constant_buffer(lowering *l, const kt_tensor *node) {
    if (ir_element_count(node->graph, &node->type) == 1) return NULL;
    buffer *b = buffer_at(l, &node->type, HOME_CONSTANT, 0);
    b->source = node;
    return b;
}

/* Branches and loops */

static bool scatters_into(lowering *l, const kt_tensor *result, const buffer *old) {
    const kt_tensor *node = same_elements(l, result);
    return node->op == OP_scatter && stored_buffer(l, ir_input(node, 0)) == old;
}

/* What a scatter, a loop or a branch updates to make `node`; NULL for a node that is no update. */
static const kt_tensor *updated_operand(const kt_tensor *node) {
    if (node->op == OP_scatter) return ir_input(node, 0);
    if (node->op != OP_result) return NULL;
    const kt_tensor *tuple = ir_input(node, 0);
    int64_t index = ir_single(node->result.index);
    if (tuple->op == OP_cond) {
        const kt_tensor *otherwise = tuple->regions[1]->results.items[index];
        bool goes_back = otherwise->op == OP_scatter || !tuple->regions[1]->nodes.count;
        return goes_back ? otherwise : tuple->regions[0]->results.items[index];
    }
    bool is_carry =
        tuple->op == OP_loop || (tuple->op == OP_scan && index < ir_single(tuple->scan.carries));
    return is_carry ? ir_input(tuple, index) : NULL;
}

/* The stored tensor that `result` comes from by any number of updates, or NULL. */
static const kt_tensor *origin_of(lowering *l, const kt_tensor *result) {
    while (result && !stored_buffer(l, result))
        result = updated_operand(same_elements(l, result));
    return result ? same_elements(l, result) : NULL;
}

/* A scatter whose result replaces its own operand need not copy it. */
static void offer_successor(lowering *l, const kt_tensor *result, buffer *next) {
    if (next->overwrites && scatters_into(l, result, next->storage))
        lowered_as(l, same_elements(l, result))->successor = next;
}

/* A result that the region has stored anyway is stored in its destination, which saves a copy. */
static void deliver(lowering *l, const kt_tensor *result, buffer *destination,
                    size_t first_buffer) {
    buffer *own = stored_buffer(l, result);
    if (own == destination || (destination->overwrites && own == destination->storage)) return;
    destination->is_result = true;
    if (!own || own->id < first_buffer || own->storage || own->home != HOME_WORKSPACE ||
        destination->overwrites) {
        compute_into(l, result, destination);
        return;
    }
    own->storage = destination;
    own->is_pinned = true;
}

/* Lowers a region into `steps`, with result i going to destinations[i]. */
static void lower_region(lowering *l, const ir_region *region, block *steps,
                         buffer_list destinations) {
    block *outer = l->steps;
    l->steps = steps;
    for (size_t i = 0; i < destinations.count; i++)
        offer_successor(l, region->results.items[i], destinations.items[i]);
    size_t first_buffer = l->p->buffers.count;
    lower_nodes(l, region->nodes);
    for (size_t i = 0; i < destinations.count; i++)
        deliver(l, region->results.items[i], destinations.items[i], first_buffer);
    l->steps = outer;
}

/* A carry lives in one place throughout: first as a copy of its operand, last as the result.
 * Returns it as the step's blocks read it. */
static buffer *add_carry(lowering *l, step *s, const kt_tensor *operand) {
    buffer *first = seed_from(l, operand), *carry = buffer_over(l, first);
    PUSH(l->p->memory, s->inputs, first);
    PUSH(l->p->memory, s->carries, carry);
    PUSH(l->p->memory, s->outputs, buffer_over(l, first));
    return carry;
}

/* The tensor that a cond may update in place to make a result: one that both branches update or
 * pass on, or a loop's carry that either does. */
static const kt_tensor *updated_by_cond(lowering *l, const step *s, size_t result) {
    const kt_tensor *a = origin_of(l, s->node->regions[0]->results.items[result]);
    const kt_tensor *b = origin_of(l, s->node->regions[1]->results.items[result]);
    const kt_tensor *old = b ? b : a;
    if (!old) return NULL;
    const buffer *stored = lowered_as(l, old)->buffer;
    FOR_EACH (taken, s->carries)
        if (*taken == stored) return NULL;
    return a == b || (old->op == OP_parameter && stored->storage) ? old : NULL;
}

static step *lower_cond(lowering *l, const kt_tensor *node) {
    arena *memory = l->p->memory;
    step s = {STEP_COND, node};
    buffer *flag = buffer_with(l, ir_input(node, 0));
    PUSH(memory, s.inputs, flag);

    /* Within the branches, a tensor that is updated in place is a carry. */
    VECTOR(struct shadowed {
        lowered_node *node;
        lowered_node outside;
    })
    shadows = {0};
    buffer_list destinations[2] = {0};
    for (size_t i = 0; i < node->results.count; i++) {
        const kt_tensor *old = updated_by_cond(l, &s, i);
        if (old) {
            PUSH(memory, shadows, (struct shadowed){lowered_as(l, old), *lowered_as(l, old)});
            buffer *carry = add_carry(l, &s, old);
            *lowered_as(l, old) = (lowered_node){carry};
        } else {
            PUSH(memory, s.outputs, buffer_for(l, &node->results.items[i]));
        }
        for (int branch = 0; branch < 2; branch++)
            PUSH(memory, destinations[branch],
                 old ? successor_of(l, LAST(s.carries)) : buffer_over(l, LAST(s.outputs)));
    }
    step *added = add_step(l, s);
    for (int branch = 0; branch < 2; branch++)
        lower_region(l, node->regions[branch], &added->blocks[branch], destinations[branch]);
    FOR_EACH (shadow, shadows)
        *shadow->node = shadow->outside;
    return added;
}

static step *add_carrying_step(lowering *l, step_kind kind, const kt_tensor *node, size_t count,
                               buffer_list *next) {
    step s = {kind, node};
    for (size_t i = 0; i < count; i++) {
        buffer *carry = add_carry(l, &s, ir_input(node, i));
        PUSH(l->p->memory, *next, successor_of(l, carry));
    }
    return add_step(l, s);
}

static step *lower_scan(lowering *l, const kt_tensor *node) {
    dim_pool *dims = l->p->dims;
    const ir_region *body = node->regions[0];
    size_t carries = ir_single(node->scan.carries);
    buffer_list destinations = {0};
    step *s = add_carrying_step(l, STEP_SCAN, node, carries, &destinations);
    s->count = ir_single(node->scan.length);
    s->symbol = dim_new_index(dims, s->count);
    kt_dim time = ir_single(node->scan.reverse)
                      ? dim_sub(dims, dim_sub(dims, s->count, 1), s->symbol)
                      : s->symbol;

    *lowered_as(l, body->parameters.items[0]) = (lowered_node){.time = time};
    for (size_t i = 0; i < node->operand_count; i++)
        *lowered_as(l, body->parameters.items[1 + i]) =
            i < carries ? (lowered_node){s->carries.items[i]}
                        : (lowered_node){.sequence = ir_input(node, i), .time = time};
    for (size_t i = carries; i < node->results.count; i++) {
        buffer *stack = buffer_for(l, &node->results.items[i]);
        kt_dim count = ir_element_count(node->graph, &body->results.items[i]->type);
        PUSH(l->p->memory, s->outputs, stack);
        PUSH(l->p->memory, destinations,
             buffer_inside(l, stack, count, dim_mul(dims, time, count)));
    }
    if (s->count != 0) lower_region(l, body, &s->blocks[0], destinations);
    return s;
}

static step *lower_loop(lowering *l, const kt_tensor *node) {
    buffer_list destinations[2] = {0};
    step *s = add_carrying_step(l, STEP_LOOP, node, node->operand_count, &destinations[1]);
    s->flag = buffer_at(l, &(ir_type){KT_BOOL}, HOME_WORKSPACE, 0);
    PUSH(l->p->memory, destinations[0], s->flag);
    for (int part = 0; part < 2; part++) {
        for (size_t i = 0; i < node->operand_count; i++)
            lowered_as(l, node->regions[part]->parameters.items[i])->buffer = s->carries.items[i];
        lower_region(l, node->regions[part], &s->blocks[part], destinations[part]);
    }
    return s;
}

static lowered_node lower_node(lowering *l, const kt_tensor *node) {
    switch (node->op) {
    case OP_variable: return *lowered_as(l, node);
    case OP_constant: return (lowered_node){constant_buffer(l, node)};
    case OP_scatter: return (lowered_node){lower_scatter(l, node)};
    case OP_argsort: return lower_sort(l, add_opaque_step(l, STEP_SORT, node, 0));
    case OP_cond: return (lowered_node){.tuple = lower_cond(l, node)};
    case OP_scan: return (lowered_node){.tuple = lower_scan(l, node)};
    case OP_loop: return (lowered_node){.tuple = lower_loop(l, node)};
    case OP_collective: return (lowered_node){.tuple = lower_collective(l, node)};
    case OP_custom_call: return (lowered_node){.tuple = add_opaque_step(l, STEP_CALL, node, 0)};
    case OP_measure: return (lowered_node){.tuple = lower_measurement(l, node)};
    case OP_result:
        return (lowered_node){
            lowered_as(l, ir_input(node, 0))->tuple->outputs.items[ir_single(node->result.index)]};
    case OP_check: add_opaque_step(l, STEP_CHECK, node, 1); break;
    case OP_print: add_opaque_step(l, STEP_PRINT, node, 0); break;
    case OP_assign: deliver(l, ir_input(node, 0), lowered_as(l, node)->successor, SIZE_MAX); break;
    default: break;
    }
    if (node->op == OP_reshape && stored_buffer(l, node)) return (lowered_node){0};
    if (is_stored_by_parts(node)) return (lowered_node){lower_parts(l, node)};
    bool is_stored = !is_inlined(l->placements[node->id]) || reads_before_scatter(l, node);
    return (lowered_node){is_stored ? private_copy(l, node) : NULL};
}

static void lower_nodes(lowering *l, kt_list nodes) {
    FOR_EACH (node, nodes)
        *lowered_as(l, *node) = lower_node(l, *node);
}

/* Where the next value of a state goes. One that is an update of the present value is written in
 * place. Any other waits in the workspace, since the caller may give one buffer for both. */
static buffer *next_state_buffer(lowering *l, const kt_tensor *next, buffer *in, buffer *out) {
    const kt_tensor *origin = origin_of(l, next);
    bool is_unchanged = stored_buffer(l, next) == in;
    if (origin && stored_buffer(l, origin) == in && !is_unchanged) {
        in->next_state = out;
        return successor_of(l, in);
    }
    buffer *waiting = is_unchanged ? in : buffer_at(l, &next->type, HOME_WORKSPACE, 0);
    PUSH(l->p->memory, l->p->deliveries, (delivery){waiting, out});
    PUSH(l->p->memory, l->p->lasting, waiting);
    return waiting;
}

void lower(program *p) {
    const ir_region *body = p->function.body;
    lowering l = {p, &p->body, choose_placements(p->memory, p->target, &p->function),
                  NEW_ARRAY(p->memory, lowered_node, p->function.graph->node_count)};
    l.sorted_counts = find_sorted_counts(p->memory, &p->function);
    bool *is_scattered_into = NEW_ARRAY(p->memory, bool, p->function.graph->node_count);
    mark_scattered_into(is_scattered_into, body);
    l.is_scattered_into = is_scattered_into;
    int64_t argument = 0;
    FOR_EACH (input, body->parameters)
        lowered_as(&l, *input)->buffer = buffer_at(&l, &(*input)->type, HOME_ARGUMENT, argument++);
    buffer_list outputs = {0};
    FOR_EACH (output, body->results)
        PUSH(p->memory, outputs, buffer_at(&l, &(*output)->type, HOME_ARGUMENT, argument++));
    FOR_EACH (node, body->nodes) {
        lowered_node *own = lowered_as(&l, *node);
        if ((*node)->op == OP_variable) own->buffer = variable_buffer(&l, *node);
        if ((*node)->op != OP_assign) continue;
        own->successor = successor_of(&l, variable_buffer(&l, *node));
        own->successor->storage->is_assigned = true;
        offer_successor(&l, ir_input(*node, 0), own->successor);
        p->writes_variables = true;
    }
    for (size_t back = p->function.state_count; back; back--) {
        buffer **out = &outputs.items[outputs.count - back];
        buffer *in = lowered_as(&l, body->parameters.items[body->parameters.count - back])->buffer;
        *out = next_state_buffer(&l, body->results.items[outputs.count - back], in, *out);
    }
    lower_region(&l, body, &p->body, outputs);
}
