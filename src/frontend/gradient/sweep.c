#include "frontend/gradient/sweep.h"

#include "frontend/gradient/rules.h"

void sweep_add(sweep *s, ir_value value, kt_tensor *term) {
    if (!is_on_path(s->paths, value)) return;
    const ir_type *type = value_type(value);
    term = ir_broadcast(term, (kt_ints){type->rank, type->dims});
    cotangent *known = map_get(&s->by_value, &value, sizeof value);
    if (known) {
        known->sum = ir_binary(OP_add, known->sum, term);
        return;
    }
    cotangent *first = NEW(s->scratch, cotangent);
    *first = (cotangent){value, term};
    map_put(s->scratch, &s->by_value, &value, sizeof value, first);
    PUSH(s->scratch, s->cotangents, first);
}

kt_tensor *sweep_sum(const sweep *s, ir_value value) {
    const cotangent *known = map_get(&s->by_value, &value, sizeof value);
    return known ? known->sum : NULL;
}

kt_tensor *sweep_sum_or_zeros(const sweep *s, ir_value value) {
    kt_tensor *sum = sweep_sum(s, value);
    return sum ? sum : ir_full(s->g, *value_type(value), 0);
}

/* The cotangent of the node, or of any one result of a tuple, if it has somewhere to go. */
static kt_tensor *cotangent_to_pass(const sweep *s, kt_tensor *node) {
    size_t count = ir_has_trait(node, IR_TUPLE) ? node->results.count : 1;
    for (ir_value value = {node, 0}; value.index < count; value.index++)
        if (sweep_sum(s, value) && passes_gradient(s->paths, value)) return sweep_sum(s, value);
    return NULL;
}

void sweep_back(sweep *s, kt_list nodes) {
    const char *scope = s->g->scope;
    for (size_t i = nodes.count; i-- && !ir_failed(s->g);) {
        kt_tensor *node = nodes.items[i], *dy = cotangent_to_pass(s, node);
        if (!dy) continue;
        s->g->scope = node->scope;
        gradient_rules[node->op](s, node, dy);
    }
    s->g->scope = scope;
}
