/* Running regions, and the ops that have effects or regions of their own. */
#include "ir/interpreter.h"

#include <stdalign.h>
#include <stdlib.h>

#include "ir/collective.h"
#include "ir/data_sizes.h"
#include "ir/interpreter_rules.h"
#include "runtime/for_compiler.h"

static ir_interpret_rule *const rules[OP_COUNT] = {
#define X(name, ...) interpret_elementwise,
    IR_ELEMENTWISE_OPS(X)
#undef X
#define X(name, ...) interpret_##name,
        IR_TENSOR_OPS(X)
#undef X
};

static kt_status run_rule(const ir_step *s) {
    bool does_nothing =
        !elements_of(&s->node->type) && !ir_has_trait(s->node, IR_EFFECT | IR_TUPLE);
    return does_nothing ? KT_OK : rules[s->node->op](s);
}

bool ir_interpret_node(const kt_tensor *node, const void *const *operands, void *result) {
    return run_rule(&(ir_step){node, operands, result}) == KT_OK;
}

/* Sizes that depend on data. A rule sees copies of its nodes, with numbers in their places. */

typedef struct {
    const kt_graph *g;
    bool is_complete;
} lookup;

static kt_dim measured_value(void *context, const dim_expr *symbol) {
    lookup *l = context;
    int64_t value = ir_last_data_size(l->g, symbol->self)->value;
    l->is_complete &= value >= 0;
    return MAX(value, 0);
}

static int64_t measured(kt_graph *g, kt_dim dim) {
    return dim_map(&g->dims, &g->dims, dim, measured_value, &(lookup){g});
}

static void put_measured(kt_graph *g, kt_dim *sizes, size_t count) {
    for (size_t i = 0; i < count; i++)
        sizes[i] = measured(g, sizes[i]);
}

ir_type ir_measured_type(const kt_tensor *x) {
    ir_type type = x->type;
    put_measured(x->graph, type.dims, type.rank);
    return type;
}

/* NULL if memory ran out. */
static const kt_tensor *with_measured_sizes(arena *memory, const kt_tensor *node) {
    kt_tensor *copies = NEW_ARRAY(memory, kt_tensor, node->operand_count + 1);
    kt_tensor **operands = NEW_ARRAY(memory, kt_tensor *, node->operand_count + 1);
    ir_type *results =
        arena_copy(memory, node->results.items, node->results.count, sizeof *results);
    if (memory->exhausted) return NULL;
    for (size_t i = 0; i <= node->operand_count; i++) {
        copies[i] = i < node->operand_count ? *ir_input(node, i) : *node;
        copies[i].type = ir_measured_type(&copies[i]);
        operands[i] = &copies[i];
    }
    kt_tensor *own = &copies[node->operand_count];
    own->inputs = (kt_list){node->operand_count, operands};
    own->results.items = results;
    for (size_t i = 0; i < node->results.count; i++)
        put_measured(node->graph, results[i].dims, results[i].rank);
    for (int i = 0; i < IR_MAX_ATTRIBUTES; i++) {
        kt_ints *list = &own->attributes[i];
        kt_dim *items = arena_copy(memory, list->items, list->count, sizeof *items);
        if (memory->exhausted) return NULL;
        put_measured(node->graph, items, list->count);
        list->items = items;
    }
    return own;
}

/* Values */

/* The value of the node that has this slot's index as its id. */
typedef struct slot {
    const void *data;
    void *allocation;          /* NULL if the data is borrowed */
    const ir_region *owner;    /* the running region that computes it */
    const kt_tensor *last_use; /* NULL: it lasts as long as its owner runs */
} slot;

static void release(slot *value) {
    free(value->allocation);
    *value = (slot){0};
}

/* One block with `count` pointers, and then the parts that they point to; NULL if memory ran out.
 */
static void **new_tuple(const ir_type *types, size_t count) {
    size_t header = round_up((int64_t)(count * sizeof(void *)), alignof(scalar)), bytes = header;
    for (size_t i = 0; i < count; i++)
        if (__builtin_add_overflow(bytes, round_up(bytes_of(&types[i]), alignof(scalar)), &bytes))
            return NULL;
    void **parts = malloc(MAX(bytes, 1));
    for (size_t i = 0, offset = header; parts && i < count; i++) {
        parts[i] = (char *)parts + offset;
        offset += round_up(bytes_of(&types[i]), alignof(scalar));
    }
    return parts;
}

/* The data that a constant or a variable has already; NULL for any other node. */
static const void *stored_data(const kt_tensor *node) {
    if (node->op != OP_variable) return node->op == OP_constant ? node->data : NULL;
    kt_array *stored = kt_store_find(node->graph->store, node->text);
    const kt_buffer *value = stored ? kt_array_buffer(stored) : NULL;
    return value && kt_buffer_bytes(value) == bytes_of(&node->type) ? value->data : NULL;
}

static kt_status compute(slot *slots, const kt_tensor *node) {
    slot *value = &slots[node->id];
    value->data = stored_data(node);
    if (value->data) return KT_OK;

    value->data = value->allocation = ir_has_trait(node, IR_TUPLE)
                                          ? new_tuple(node->results.items, node->results.count)
                                          : malloc(MAX(bytes_of(&node->type), 1));
    const void **operands = calloc(node->operand_count + 1, sizeof *operands);
    kt_status status = KT_ERROR_MEMORY;
    if (value->data && operands) {
        for (size_t i = 0; i < node->operand_count; i++)
            operands[i] = slots[ir_input(node, i)->id].data;
        status = run_rule(&(ir_step){node, operands, value->allocation, slots});
    }
    free(operands);
    return status;
}

static kt_status compute_at_its_sizes(slot *slots, const kt_tensor *node) {
    if (!node->last_measure || node->op == OP_measure) return compute(slots, node);
    arena memory = {0};
    const kt_tensor *sized = with_measured_sizes(&memory, node);
    kt_status status = sized ? compute(slots, sized) : KT_ERROR_MEMORY;
    arena_free(&memory);
    return status;
}

/* Regions */

/* Takes the nodes that no outer region has a value for, and finds the last use of each. One with
 * effects is kept, so that an inner region which lists it too does not repeat it. */
static void claim_nodes(slot *slots, const ir_region *region) {
    FOR_EACH (node, region->nodes) {
        if (slots[(*node)->id].owner) continue;
        slots[(*node)->id].owner = region;
        FOR_EACH (input, (*node)->inputs) {
            slot *used = &slots[(*input)->id];
            if (used->owner == region && !(*input)->has_effects) used->last_use = *node;
        }
    }
    FOR_EACH (result, region->results)
        if (slots[(*result)->id].owner == region) slots[(*result)->id].last_use = NULL;
}

/* Computes the results into `outputs`. The parameters' slots must have their data. */
static kt_status enter_region(slot *slots, const ir_region *region, void *const *outputs) {
    claim_nodes(slots, region);
    FOR_EACH (node, region->nodes) {
        if (slots[(*node)->id].owner != region) continue;
        kt_status status = compute_at_its_sizes(slots, *node);
        if (status != KT_OK) return status;
        FOR_EACH (input, (*node)->inputs)
            if (slots[(*input)->id].last_use == *node) release(&slots[(*input)->id]);
    }
    for (size_t i = 0; i < region->results.count; i++) {
        const kt_tensor *result = region->results.items[i];
        ir_type type = ir_measured_type(result);
        copy_tensor(outputs[i], slots[result->id].data, &type);
    }
    return KT_OK;
}

static void leave_region(slot *slots, const ir_region *region) {
    FOR_EACH (node, region->nodes)
        if (slots[(*node)->id].owner == region) release(&slots[(*node)->id]);
}

static kt_status run_region(slot *slots, const ir_region *region, void *const *outputs) {
    kt_status status = enter_region(slots, region, outputs);
    leave_region(slots, region);
    return status;
}

static void bind(slot *slots, const ir_region *region, size_t parameter, const void *data) {
    slots[region->parameters.items[parameter]->id].data = data;
}

/* Assigns hold copies of their values, so no write here can change what a later one writes. */
static kt_status commit(const slot *slots, const ir_function *function) {
    FOR_EACH (node, function->body->nodes) {
        if ((*node)->op != OP_assign) continue;
        if (!kt_array_is_read_only(kt_store_find(function->graph->store, (*node)->text))) continue;
        ir_fail(function->graph, "variable '%s' is read-only", (*node)->text);
        return KT_ERROR_ARGUMENT;
    }
    FOR_EACH (node, function->body->nodes) {
        if ((*node)->op != OP_assign) continue;
        kt_status status = kt_store_set(function->graph->store, (*node)->text,
                                        slots[(*node)->id].data, bytes_of(&(*node)->type));
        if (status == KT_OK) continue;
        ir_fail(function->graph, "variable '%s' could not be set", (*node)->text);
        return status;
    }
    return KT_OK;
}

static kt_status run_body(const ir_function *function, const void *const *inputs,
                          void *const *outputs) {
    const ir_region *body = function->body;
    slot *slots = calloc(function->graph->node_count, sizeof *slots);
    kt_status status = KT_ERROR_MEMORY;
    if (slots) {
        for (size_t i = 0; i < body->parameters.count; i++)
            bind(slots, body, i, inputs[i]);
        status = enter_region(slots, body, outputs);
        if (status == KT_OK) status = commit(slots, function);
        leave_region(slots, body);
    }
    free(slots);
    if (status == KT_ERROR_MEMORY) ir_out_of_memory(function->graph);
    return status;
}

/* Takes on a failure that every rank knows of. */
static kt_status shared_status(kt_graph *g, kt_status status) {
    if (status == KT_OK) return KT_OK;
    ir_fail(g, "%s", g->ranks->error->text);
    g->ranks->model = 0;
    return status;
}

kt_status ir_interpret(const ir_function *function, const void *const *inputs,
                       void *const *outputs) {
    kt_graph *g = function->graph;
    kt_rt_ranks ranks = {.model = function->fingerprint, .error = &(kt_message){""}};
    kt_rt_read_communicator(&ranks.table, g->communicator);
    g->ranks = &ranks;
    FOR_EACH (size, g->data_sizes)
        size->value = -1;
    const char *names = function->replicated.names;
    kt_status status =
        names ? shared_status(g, kt_rt_ranks_replicate(&ranks, g->store, names, true)) : KT_OK;
    if (status == KT_OK) status = run_body(function, inputs, outputs);
    if (status != KT_OK && ranks.model) kt_rt_ranks_fail(&ranks.table, status, kt_graph_error(g));
    g->ranks = NULL;
    return status;
}

/* Sources, and the ops that specializing removes */

kt_status interpret_constant(const ir_step *s) {
    copy_tensor(s->result, s->node->data, &s->node->type);
    return KT_OK;
}

kt_status interpret_variable(const ir_step *s) {
    const void *data = stored_data(s->node);
    if (!data) {
        ir_fail(s->node->graph, "the store has no variable '%s' of type %s", s->node->text,
                TYPE_TEXT(s->node));
        return KT_ERROR_GRAPH;
    }
    copy_tensor(s->result, data, &s->node->type);
    return KT_OK;
}

static kt_status has_no_value(const ir_step *s) {
    ir_fail(s->node->graph, "a %s has no value of its own", ir_ops[s->node->op].name);
    return KT_ERROR_GRAPH;
}

kt_status interpret_parameter(const ir_step *s) {
    return has_no_value(s);
}

kt_status interpret_by_phase(const ir_step *s) {
    return has_no_value(s);
}

kt_status interpret_custom_gradient(const ir_step *s) {
    return has_no_value(s);
}

/* Effects */

static kt_status pass_on(const ir_step *s) {
    copy_tensor(s->result, s->operands[0], &s->node->type);
    return KT_OK;
}

static kt_buffer buffer_of(const ir_type *type, const void *data) {
    return (kt_buffer){type->dtype, type->rank, type->dims, (void *)data};
}

kt_status interpret_assign(const ir_step *s) {
    return pass_on(s);
}

kt_status interpret_check(const ir_step *s) {
    if (scalar_load(KT_BOOL, s->operands[1], 0).u) return pass_on(s);
    if (s->node->operand_count == 2)
        ir_fail(s->node->graph, "%s", s->node->text);
    else
        ir_fail(s->node->graph, "%s %s", s->node->text,
                kt_rt_element_text(ir_input(s->node, 2)->type.dtype, s->operands[2], 0).chars);
    return KT_ERROR_CHECK;
}

kt_status interpret_print(const ir_step *s) {
    kt_buffer value = buffer_of(&s->node->type, s->operands[0]);
    kt_rt_print(s->node->text, &value, ir_single(s->node->print.summarize));
    return pass_on(s);
}

kt_status interpret_measure(const ir_step *s) {
    kt_graph *g = s->node->graph;
    kt_dim size = ir_single(s->node->measure.value);
    int64_t count = scalar_load(KT_I64, s->operands[0], 0).i;
    if (count < 0 || count > measured(g, dim_expr_of(&g->dims, size)->extent)) {
        ir_fail(g, "%s %s", ir_measure_failure(SHORT_TEXT(768), s->node),
                kt_rt_element_text(KT_I64, s->operands[0], 0).chars);
        return KT_ERROR_CHECK;
    }
    ir_last_data_size(g, size)->value = count;
    FOR_EACH (needed, g->requirements) {
        if (!ir_is_due(g, needed, size)) continue;
        lookup l = {g, true};
        int64_t slack = dim_map(&g->dims, &g->dims, needed->slack, measured_value, &l);
        if (!l.is_complete || (needed->exact ? slack == 0 : slack >= 0)) continue;
        ir_fail(g, "%s", needed->message);
        return KT_ERROR_SIZE;
    }
    return pass_on(s);
}

/* Tuples */

kt_status interpret_result(const ir_step *s) {
    void *const *parts = s->operands[0];
    copy_tensor(s->result, parts[ir_single(s->node->result.index)], &s->node->type);
    return KT_OK;
}

kt_status interpret_cond(const ir_step *s) {
    bool condition = scalar_load(KT_BOOL, s->operands[0], 0).u;
    return run_region(s->slots, s->node->regions[!condition], s->result);
}

/* A loop keeps its carries in its first results. The body writes the next ones elsewhere, since one
 * carry may become another. */
static void set_carries(const ir_step *s, size_t count, const void *const *values) {
    void **carries = s->result;
    for (size_t i = 0; i < count; i++)
        copy_tensor(carries[i], values[i], &s->node->results.items[i]);
}

/* Element t of a stack of tensors that are like `element`. */
static void *element_at(const void *stack, const kt_tensor *element, int64_t t) {
    ir_type type = ir_measured_type(element);
    size_t offset = t * bytes_of(&type);
    return offset ? (char *)stack + offset : (void *)stack;
}

kt_status interpret_scan(const ir_step *s) {
    const ir_region *body = s->node->regions[0];
    int64_t length = ir_single(s->node->scan.length);
    size_t carries = ir_single(s->node->scan.carries);
    void **results = s->result;
    void **next = new_tuple(s->node->results.items, carries);
    void **outputs = calloc(body->results.count + 1, sizeof *outputs);
    kt_status status = next && outputs ? KT_OK : KT_ERROR_MEMORY;

    set_carries(s, carries, s->operands);
    for (int64_t done = 0; done < length && status == KT_OK; done++) {
        int64_t t = ir_single(s->node->scan.reverse) ? length - 1 - done : done;
        bind(s->slots, body, 0, &t);
        for (size_t i = 0; i < s->node->operand_count; i++) {
            const kt_tensor *parameter = body->parameters.items[1 + i];
            bind(s->slots, body, 1 + i,
                 i < carries ? results[i] : element_at(s->operands[i], parameter, t));
        }
        for (size_t i = 0; i < body->results.count; i++)
            outputs[i] = i < carries ? next[i] : element_at(results[i], body->results.items[i], t);
        status = run_region(s->slots, body, outputs);
        if (status == KT_OK) set_carries(s, carries, (const void *const *)next);
    }
    free(outputs);
    free(next);
    return status;
}

static kt_status run_on_carries(const ir_step *s, const ir_region *region, void *const *outputs) {
    void **carries = s->result;
    for (size_t i = 0; i < region->parameters.count; i++)
        bind(s->slots, region, i, carries[i]);
    return run_region(s->slots, region, outputs);
}

kt_status interpret_loop(const ir_step *s) {
    size_t carries = s->node->operand_count;
    void **next = new_tuple(s->node->results.items, carries);
    void **test = new_tuple(&(ir_type){.dtype = KT_BOOL}, 1);
    kt_status status = next && test ? KT_OK : KT_ERROR_MEMORY;

    set_carries(s, carries, s->operands);
    while (status == KT_OK) {
        uint8_t *goes_on = test[0];
        *goes_on = false;
        status = run_on_carries(s, s->node->regions[0], test);
        if (status != KT_OK || !*goes_on) break;
        status = run_on_carries(s, s->node->regions[1], next);
        if (status == KT_OK) set_carries(s, carries, (const void *const *)next);
    }
    free(test);
    free(next);
    return status;
}

kt_status interpret_collective(const ir_step *s) {
    const kt_tensor *node = s->node;
    kt_rt_collective op = {ir_collective_kind(node), .value = ir_collective_value(node)};
    FOR_EACH (type, node->results) {
        op.dtype = type->dtype;
        op.count += elements_of(type);
    }
    char *message = op.data = malloc(MAX(op.count * kt_dtype_size((kt_dtype)op.dtype), 1));
    if (!message) return KT_ERROR_MEMORY;
    const ir_type *types = node->results.items;
    for (size_t i = 0, at = 0; i < node->results.count; at += bytes_of(&types[i++]))
        copy_tensor(message + at, s->operands[i], &types[i]);
    kt_status status = shared_status(node->graph, kt_rt_ranks_run(node->graph->ranks, &op));
    for (size_t i = 0, at = 0; i < node->results.count; at += bytes_of(&types[i++]))
        copy_tensor(((void **)s->result)[i], message + at, &types[i]);
    free(message);
    return status;
}

kt_status interpret_custom_call(const ir_step *s) {
    const kt_tensor *node = s->node;
    size_t inputs = node->operand_count, outputs = node->results.count;
    void **results = s->result;
    if (!node->callee->kernel) {
        ir_fail(node->graph, "custom op '%s' has no kernel in this process", node->text);
        return KT_ERROR_GRAPH;
    }
    kt_buffer *buffers = calloc(inputs + outputs + 1, sizeof *buffers);
    if (!buffers) return KT_ERROR_MEMORY;
    for (size_t i = 0; i < inputs; i++)
        buffers[i] = buffer_of(&ir_input(node, i)->type, s->operands[i]);
    for (size_t i = 0; i < outputs; i++)
        buffers[inputs + i] = buffer_of(&node->results.items[i], results[i]);

    kt_ints attributes = node->custom_call.attributes;
    int failed =
        node->callee->kernel(&(kt_op_call){inputs, buffers, outputs, buffers + inputs,
                                           attributes.count, attributes.items, node->callee->user});
    free(buffers);
    if (failed) ir_fail(node->graph, "custom op '%s' failed", node->text);
    return failed ? KT_ERROR_CUSTOM : KT_OK;
}
