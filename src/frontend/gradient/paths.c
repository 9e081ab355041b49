/* Two walks over one flat graph of values: back from the outputs, then forward from the sources.
 * A loop is a cycle in that graph, so its carries need no fixed point of their own. */
#include "frontend/gradient/paths.h"

#include "frontend/gradient/rules.h"

typedef struct place {
    ir_value value;
    VECTOR(struct place *) users;
    bool is_source, is_on_path, passes_gradient;
} place;

typedef struct {
    arena *scratch;
    paths found;
    map loop_operands; /* a parameter of a loop's body: the loop and the operand it starts as */
    VECTOR(place *) work;
} walk;

static place *find(const paths *found, ir_value value) {
    return map_get(&found->places, &value, sizeof value);
}

/* Notes that `user`, or else the loss, is computed from `x`. */
static void reach(walk *w, kt_tensor *x, place *user) {
    if (!dtype_is_float(x->type.dtype)) return;
    ir_value value = value_of(x);
    place *reached = find(&w->found, value);
    if (!reached) {
        reached = NEW(w->scratch, place);
        reached->value = value;
        map_put(w->scratch, &w->found.places, &value, sizeof value, reached);
        PUSH(w->scratch, w->work, reached);
    }
    if (user) PUSH(w->scratch, reached->users, user);
}

static const ir_region *body_of(const kt_tensor *loop) {
    return loop->regions[loop->op == OP_loop];
}

static size_t carry_count(const kt_tensor *loop) {
    return loop->op == OP_scan ? (size_t)ir_single(loop->scan.carries) : loop->operand_count;
}

static void enter_loop(walk *w, kt_tensor *loop) {
    kt_tensor *const *parameters = body_of(loop)->parameters.items + (loop->op == OP_scan);
    for (size_t i = 0; i < loop->operand_count; i++) {
        if (map_get_at(&w->loop_operands, parameters[i])) return;
        ir_value *operand = NEW(w->scratch, ir_value);
        *operand = (ir_value){loop, i};
        map_put_at(w->scratch, &w->loop_operands, parameters[i], operand);
    }
}

static void reach_inputs(walk *w, place *user) {
    kt_tensor *node = user->value.node;
    size_t index = user->value.index;
    const ir_value *start = node->op == OP_parameter ? map_get_at(&w->loop_operands, node) : NULL;
    if (start) {
        reach(w, ir_input(start->node, start->index), user);
        if (start->index < carry_count(start->node))
            reach(w, body_of(start->node)->results.items[start->index], user);
    } else if (node->op == OP_scan || node->op == OP_loop) {
        enter_loop(w, node);
        reach(w, body_of(node)->results.items[index], user);
        if (index < carry_count(node)) reach(w, ir_input(node, index), user);
    } else if (node->op == OP_cond) {
        reach(w, node->regions[0]->results.items[index], user);
        reach(w, node->regions[1]->results.items[index], user);
    } else if (is_differentiable(node)) {
        size_t first = node->op == OP_custom_gradient ? node->results.count : 0;
        for (size_t i = first; i < node->operand_count; i++)
            reach(w, ir_input(node, i), user);
    }
}

static void mark(walk *w, place *reached) {
    if (!reached->is_on_path) PUSH(w->scratch, w->work, reached);
    reached->is_on_path = true;
}

paths find_paths(arena *scratch, kt_list outputs, kt_list sources, uint32_t first_id) {
    walk w = {scratch};
    FOR_EACH (output, outputs)
        reach(&w, *output, NULL);
    while (w.work.count) {
        place *user = POP(w.work);
        if (user->value.node->id >= first_id) reach_inputs(&w, user);
    }

    FOR_EACH (x, sources) {
        place *source = find(&w.found, value_of(*x));
        if (!source) continue;
        source->is_source = true;
        mark(&w, source);
    }
    while (w.work.count) {
        const place *reached = POP(w.work);
        FOR_EACH (user, reached->users) {
            (*user)->passes_gradient = true;
            PUSH(scratch, w.found.nodes, (*user)->value.node);
            mark(&w, *user);
        }
    }
    ir_sort_nodes(&w.found.nodes);
    return w.found;
}

bool is_on_path(const paths *found, ir_value value) {
    const place *known = find(found, value);
    return known && known->is_on_path;
}

bool is_source(const paths *found, ir_value value) {
    const place *known = find(found, value);
    return known && known->is_source;
}

bool passes_gradient(const paths *found, ir_value value) {
    const place *known = find(found, value);
    return known && known->passes_gradient;
}
