#include "frontend/gradient/sweep.h"

#include "frontend/gradient/rules.h"

static cotangent *find_cotangent(const sweep *s, ir_value value) {
    return map_get(&s->by_value, &value, sizeof value);
}

static cotangent *begin_cotangent(sweep *s, ir_value value, kt_tensor *opening) {
    cotangent *first = NEW(s->scratch, cotangent);
    *first = (cotangent){value, opening, opening};
    map_put(s->scratch, &s->by_value, &value, sizeof value, first);
    PUSH(s->scratch, s->cotangents, first);
    return first;
}

kt_tensor *sweep_resume(sweep *s, ir_value value) {
    kt_tensor *sum = sweep_sum(s, value);
    if (sum || !s->open_sum) return sum;
    sum = s->open_sum(s->context, value);
    if (sum) begin_cotangent(s, value, sum);
    return sum;
}

kt_tensor *sweep_resume_or_zeros(sweep *s, ir_value value) {
    sweep_resume(s, value);
    return sweep_sum_or_zeros(s, value);
}

void sweep_replace(sweep *s, ir_value value, kt_tensor *sum, bool adds_dense_terms) {
    cotangent *known = find_cotangent(s, value);
    if (!known) known = begin_cotangent(s, value, NULL);
    known->sum = sum;
    known->is_dense |= adds_dense_terms;
}

static bool is_dense_term(const kt_tensor *term) {
    while (term->op == OP_reshape)
        term = ir_input(term, 0);
    return term->op != OP_pad && term->op != OP_scatter;
}

void sweep_add(sweep *s, ir_value value, kt_tensor *term) {
    if (!is_on_path(s->paths, value)) return;
    const ir_type *type = value_type(value);
    term = ir_broadcast(term, (kt_ints){type->rank, type->dims});
    kt_tensor *sum = sweep_resume(s, value);
    sweep_replace(s, value, sum ? ir_binary(OP_add, sum, term) : term, is_dense_term(term));
}

bool sweep_is_dense(const sweep *s, ir_value value) {
    const cotangent *known = find_cotangent(s, value);
    return known && known->is_dense;
}

kt_tensor *sweep_sum(const sweep *s, ir_value value) {
    const cotangent *known = find_cotangent(s, value);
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
