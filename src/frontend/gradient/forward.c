/* Forward mode, with no second table of rules.
 *
 * An op's gradient rule builds a linear map of its cotangent, the transpose of its Jacobian. A
 * backward sweep over just those new nodes transposes that again, which gives the op's tangent.
 * A branch or a loop gets a twin instead, which has the tangents as more operands and results. */
#include "frontend/gradient/rules.h"
#include "ir/rewrite.h"
#include "keratin/gradients.h"

typedef struct {
    sweep tangents; /* serves as the table of sums */
    map is_done;    /* a node may be in several regions */
} forward;

static void push_nodes(forward *f, kt_list nodes);

static size_t result_count(const kt_tensor *node) {
    return ir_has_trait(node, IR_TUPLE) ? node->results.count : 1;
}

static bool changes(const forward *f, kt_tensor *node, size_t result) {
    return passes_gradient(f->tangents.paths, (ir_value){node, result});
}

static kt_tensor *tangent_or_zeros(const forward *f, kt_tensor *x) {
    return sweep_sum_or_zeros(&f->tangents, value_of(x));
}

static void push_through_rule(forward *f, kt_tensor *node) {
    kt_graph *g = node->graph;
    arena *scratch = f->tangents.scratch;
    uint32_t first_id = g->node_count;

    /* A probe stands for a cotangent. The map is linear, so its value reaches no tangent. */
    sweep rule = {g, scratch, f->tangents.paths};
    tensor_vector probes = {0}, terms = {0}, directions = {0};
    for (ir_value value = {node, 0}; value.index < result_count(node); value.index++) {
        if (!changes(f, node, value.index)) continue;
        PUSH(scratch, probes, ir_unary(OP_identity, ir_full(g, *value_type(value), 1)));
        sweep_replace(&rule, value, LAST(probes), true);
    }
    sweep_back(&rule, KT_LIST(node));
    for (size_t i = probes.count; i < rule.cotangents.count; i++) {
        kt_tensor *direction = sweep_sum(&f->tangents, rule.cotangents.items[i]->of);
        if (!direction) continue;
        PUSH(scratch, terms, rule.cotangents.items[i]->sum);
        PUSH(scratch, directions, direction);
    }

    paths linear = find_paths(scratch, AS_LIST(terms), AS_LIST(probes), first_id);
    sweep transpose = {g, scratch, &linear};
    for (size_t i = 0; i < terms.count; i++)
        sweep_add(&transpose, value_of(terms.items[i]), directions.items[i]);
    sweep_back(&transpose, AS_LIST(linear.nodes));
    for (size_t i = 0; i < probes.count; i++) {
        kt_tensor *tangent = sweep_sum(&transpose, value_of(probes.items[i]));
        if (tangent) sweep_add(&f->tangents, rule.cotangents.items[i]->of, tangent);
    }
}

/* Branches and loops */

static void append(const forward *f, tensor_vector *to, kt_list tensors, size_t from, size_t end) {
    for (size_t i = from; i < end; i++)
        PUSH(f->tangents.scratch, *to, tensors.items[i]);
}

/* The nodes of a region of `owner`, with those of `added`. A user's rule may also read a tensor
 * that was made with the region, and that no result of it needs. */
static kt_list merged_nodes(const forward *f, const kt_tensor *owner, const ir_region *region,
                            const ir_region *added) {
    kt_list oldest = region->parameters.count ? region->parameters : region->nodes;
    uint32_t first_id = oldest.count ? oldest.items[0]->id : owner->id;
    tensor_vector nodes = {0}, work = {0};
    append(f, &nodes, region->nodes, 0, region->nodes.count);
    append(f, &nodes, added->nodes, 0, added->nodes.count);
    append(f, &work, added->captures, 0, added->captures.count);
    map seen = {0};
    while (work.count) {
        kt_tensor *node = POP(work);
        bool is_inside = node->id >= first_id && node->id < owner->id && !node->is_global;
        if (!is_inside || node->op == OP_parameter || map_get_at(&seen, node)) continue;
        map_put_at(f->tangents.scratch, &seen, node, node);
        PUSH(f->tangents.scratch, nodes, node);
        append(f, &work, node->inputs, 0, node->inputs.count);
    }
    ir_sort_nodes(&nodes);
    return AS_LIST(nodes);
}

/* A copy of a region with other parameters and results, which may need the nodes from `first_id`
 * on. Tangents are built on the original and copied with it, since a user's rule may name its
 * tensors. */
static const ir_region *twin_of(const forward *f, const kt_tensor *owner, int side,
                                uint32_t first_id, tensor_vector parameters,
                                tensor_vector results) {
    kt_graph *g = owner->graph;
    const ir_region *added =
        ir_close_region(g, first_id, KT_NO_TENSORS, AS_LIST(results), KT_NO_TENSORS);
    if (!added) return NULL;
    kt_list nodes = merged_nodes(f, owner, owner->regions[side], added);
    ir_rewriter r = {f->tangents.scratch, g, .drops_unused_effects = true};
    return ir_rewrite_region(&r, &(ir_region){AS_LIST(parameters), nodes, AS_LIST(results)});
}

static void push_through_cond(forward *f, kt_tensor *cond) {
    const ir_region *twins[2];
    for (int side = 0; side < 2; side++) {
        const ir_region *branch = cond->regions[side];
        uint32_t first_id = cond->graph->node_count;
        push_nodes(f, branch->nodes);
        tensor_vector results = {0};
        for (size_t i = 0; i < branch->results.count; i++)
            if (changes(f, cond, i))
                PUSH(f->tangents.scratch, results, tangent_or_zeros(f, branch->results.items[i]));
        twins[side] = twin_of(f, cond, side, first_id, (tensor_vector){0}, results);
    }
    kt_tensor *twin = ir_cond(ir_input(cond, 0), twins[0], twins[1]);
    for (size_t i = 0, next = 0; i < cond->results.count; i++)
        if (changes(f, cond, i))
            sweep_add(&f->tangents, (ir_value){cond, i}, ir_result(twin, next++));
}

/* The twin of a loop has, in order: the carries, their tangents, the sequences, their tangents.
 * Its results are the carries, their tangents, and the tangents of the outputs. */
typedef struct {
    kt_tensor *loop;
    kt_list old_parameters; /* one for each operand */
    size_t carry_count;
    tensor_vector operands, parameters;
    VECTOR(size_t) changing; /* the results of the loop that get a tangent */
} loop_twin;

static void add_operands(forward *f, loop_twin *t, size_t from, size_t end) {
    arena *scratch = f->tangents.scratch;
    append(f, &t->operands, t->loop->inputs, from, end);
    append(f, &t->parameters, t->old_parameters, from, end);
    for (size_t i = from; i < end; i++) {
        kt_tensor *parameter = t->old_parameters.items[i];
        bool is_carry = i < t->carry_count;
        if (!is_on_path(f->tangents.paths, value_of(parameter)) &&
            !(is_carry && changes(f, t->loop, i)))
            continue;
        PUSH(scratch, t->operands, tangent_or_zeros(f, ir_input(t->loop, i)));
        PUSH(scratch, t->parameters, ir_parameter(parameter->graph, parameter->type, NULL));
        sweep_add(&f->tangents, value_of(parameter), LAST(t->parameters));
        if (is_carry) PUSH(scratch, t->changing, i);
    }
}

static kt_tensor *build_while_loop(const forward *f, const loop_twin *t, const ir_region *body) {
    const ir_region *test = t->loop->regions[0];
    tensor_vector parameters = {0}, holds = {0};
    append(f, &parameters, test->parameters, 0, t->carry_count);
    append(f, &parameters, AS_LIST(t->parameters), t->carry_count, t->parameters.count);
    append(f, &holds, test->results, 0, 1);
    test = twin_of(f, t->loop, 0, t->loop->graph->node_count, parameters, holds);
    return ir_loop(AS_LIST(t->operands), test, body);
}

static void push_through_loop(forward *f, kt_tensor *loop) {
    kt_graph *g = loop->graph;
    arena *scratch = f->tangents.scratch;
    bool is_scan = loop->op == OP_scan;
    const ir_region *body = loop->regions[!is_scan];
    loop_twin t = {loop, {loop->operand_count, body->parameters.items + is_scan}};
    t.carry_count = is_scan ? (size_t)ir_single(loop->scan.carries) : loop->operand_count;
    append(f, &t.parameters, body->parameters, 0, is_scan);
    add_operands(f, &t, 0, t.carry_count);
    size_t twin_carries = t.operands.count;
    add_operands(f, &t, t.carry_count, loop->operand_count);
    for (size_t i = t.carry_count; i < loop->results.count; i++)
        if (changes(f, loop, i)) PUSH(scratch, t.changing, i);

    uint32_t first_id = g->node_count;
    push_nodes(f, body->nodes);
    tensor_vector results = {0};
    append(f, &results, body->results, 0, t.carry_count);
    FOR_EACH (i, t.changing)
        PUSH(scratch, results, tangent_or_zeros(f, body->results.items[*i]));
    body = twin_of(f, loop, !is_scan, first_id, t.parameters, results);
    kt_tensor *twin = is_scan ? ir_scan(g, ir_single(loop->scan.length), twin_carries,
                                        AS_LIST(t.operands), body, ir_single(loop->scan.reverse))
                              : build_while_loop(f, &t, body);
    for (size_t i = 0; i < t.changing.count; i++)
        sweep_add(&f->tangents, (ir_value){loop, t.changing.items[i]},
                  ir_result(twin, t.carry_count + i));
}

/* The sweep */

static bool needs_tangent(const forward *f, kt_tensor *node) {
    if (map_get_at(&f->is_done, node)) return false;
    for (size_t i = 0; i < result_count(node); i++)
        if (changes(f, node, i)) return true;
    return false;
}

static void push_nodes(forward *f, kt_list nodes) {
    kt_graph *g = f->tangents.g;
    for (size_t i = 0; i < nodes.count && !ir_failed(g); i++) {
        kt_tensor *node = nodes.items[i];
        if (!needs_tangent(f, node)) continue;
        map_put_at(f->tangents.scratch, &f->is_done, node, node);
        g->scope = node->scope;
        if (node->op == OP_cond)
            push_through_cond(f, node);
        else if (node->op == OP_scan || node->op == OP_loop)
            push_through_loop(f, node);
        else
            push_through_rule(f, node);
    }
}

/* The nodes of the paths that lie at the depth of the outputs, oldest first. */
static kt_list outermost(arena *scratch, const paths *found, kt_list outputs) {
    map is_read = {0};
    FOR_EACH (output, outputs)
        map_put_at(scratch, &is_read, value_of(*output).node, *output);
    tensor_vector nodes = {0};
    for (size_t i = found->nodes.count; i--;) {
        kt_tensor *node = found->nodes.items[i];
        if (node->op == OP_parameter || !map_get_at(&is_read, node)) continue;
        PUSH(scratch, nodes, node);
        FOR_EACH (input, node->inputs)
            map_put_at(scratch, &is_read, value_of(*input).node, *input);
    }
    ir_sort_nodes(&nodes);
    return AS_LIST(nodes);
}

typedef struct {
    kt_graph *g;
    kt_list outputs, wrt, tangents;
    kt_tensor **results;
} request;

static void differentiate(arena *scratch, void *context) {
    const request *r = context;
    paths found = find_paths(scratch, r->outputs, r->wrt, 0);
    forward f = {{r->g, scratch, &found}};
    for (size_t i = 0; i < r->wrt.count; i++) {
        kt_tensor *x = r->wrt.items[i];
        kt_tensor *given = r->tangents.count ? r->tangents.items[i] : NULL;
        /* An autocast scope converts x after this point, and its tangent with it. */
        GIVE(&f.tangents, x,
             given ? ir_cast(api_read(given), x->type.dtype) : ir_number_like(x, 1));
    }
    push_nodes(&f, outermost(scratch, &found, r->outputs));
    for (size_t i = 0; i < r->outputs.count; i++)
        r->results[i] = sweep_sum(&f.tangents, value_of(r->outputs.items[i]));
}

kt_list kt_jvp(kt_list outputs, kt_list wrt, kt_list tangents) {
    API_BEGIN(first_graph(outputs, wrt), outputs);
    if (call.poison || !api_check(g, wrt)) return poison_list(g, outputs.count);
    if (tangents.count && (tangents.count != wrt.count || !tangents.items))
        ir_fail(g, "%zu tensors need as many tangents, or none", wrt.count);
    for (size_t i = 0; tangents.items && i < tangents.count && !ir_failed(g); i++)
        if (tangents.items[i])
            require_like(g, tangents.items[i], wrt.items[i], "a tangent and its tensor");
    request r = {g, outputs, wrt, tangents, NEW_ARRAY(&g->memory, kt_tensor *, outputs.count)};
    const char *scope = g->scope;
    ir_recompute recompute = g->recompute;
    if (!ir_failed(g) && !arena_run(differentiate, &r)) ir_out_of_memory(g);
    g->scope = scope;
    g->recompute = recompute;
    return ir_failed(g) ? poison_list(g, outputs.count) : (kt_list){outputs.count, r.results};
}
