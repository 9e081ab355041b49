/* Folds batch norms into int8 weights. Their steps are the same at any scale, so only the scales
 * of the channels change:
 *
 *     y = ((dot x, q * scale) + bias - mean) * factor + beta
 *     =>  y = (dot x, q * (scale * factor)) + ((bias - mean) * factor + beta) */
#include "keratin/eval.h"
#include "quantize/quantize.h"

/* A product, and the elementwise steps that follow it up to `last`. */
typedef struct {
    const kt_tensor *dot, *last;
    size_t side;
    const weight *w;
    int axis;                  /* of the channels, in `last` */
    kt_tensor *factor, *shift; /* vectors */
    bool is_scaled;
} chain;

typedef struct {
    narrowing *n;
    bool *is_fixed; /* by id: it can be evaluated now */
    size_t *uses;
    const kt_tensor **user;
    map chains; /* by each of their products and steps */
} folding;

static bool can_evaluate(const folding *f, const kt_tensor *x) {
    if (x->op == OP_variable) return is_frozen(f->n, x);
    bool can = x->op != OP_size && !x->has_effects && !ir_has_trait(x, IR_TUPLE);
    FOR_EACH (size, ir_shape(x))
        can = can && dim_is_constant(*size);
    FOR_EACH (input, x->inputs)
        can = can && f->is_fixed[(*input)->id];
    return can;
}

static void survey(folding *f, const ir_region *body) {
    FOR_EACH (result, body->results)
        f->uses[(*result)->id] += 2;
    FOR_EACH (node, body->nodes) {
        f->is_fixed[(*node)->id] = can_evaluate(f, *node);
        FOR_EACH (input, (*node)->inputs) {
            f->uses[(*input)->id]++;
            f->user[(*input)->id] = *node;
        }
    }
}

/* Finding chains */

/* The one axis that is longer than 1 and not in `others`, or -1. */
static int only_long_axis(const kt_tensor *x, axis_set others) {
    int found = -1;
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (x->type.dims[axis] == 1 || others >> axis & 1) continue;
        if (found >= 0) return -1;
        found = axis;
    }
    return found;
}

/* The values of a fixed tensor that varies along `axis` alone, or NULL. */
static kt_tensor *by_channel(const folding *f, kt_tensor *x, int axis) {
    while (x->op == OP_broadcast) {
        axis -= x->type.rank - ir_input(x, 0)->type.rank;
        x = ir_input(x, 0);
    }
    if (!f->is_fixed[x->id]) return NULL;
    kt_dim count = ir_element_count(x->graph, &x->type);
    return count == 1 || (axis >= 0 && x->type.dims[axis] == count) ? ir_reshape(x, KT_SHAPE(count))
                                                                    : NULL;
}

static bool extend(const folding *f, chain *c, const kt_tensor *x, const kt_tensor *step) {
    bool scales = step->op == OP_mul || step->op == OP_div;
    bool commutes = step->op == OP_mul || step->op == OP_add;
    if (!scales && step->op != OP_add && step->op != OP_sub) return false;
    size_t side = ir_input(step, 0) != x;
    kt_tensor *by = side && !commutes ? NULL : by_channel(f, ir_input(step, !side), c->axis);
    if (!by) return false;
    if (scales) c->factor = ir_binary(step->op, c->factor, by);
    c->shift = ir_binary(step->op, c->shift, by);
    c->is_scaled |= scales;
    c->last = step;
    return true;
}

static int axis_after_transpose(const kt_tensor *y, int axis) {
    int place = 0;
    while (y->transpose.order.items[place] != axis)
        place++;
    return place;
}

static bool keeps_order(const kt_tensor *view) {
    while (view->op == OP_transpose || view->op == OP_reshape || view->op == OP_identity)
        view = ir_input(view, 0);
    return !view->inputs.count;
}

static void find_chain(folding *f, const kt_tensor *dot, size_t side) {
    const weight *w = weight_of_operand(f->n, dot, side);
    const kt_tensor *operand = ir_input(dot, side);
    if (!w || dot->type.dtype != KT_F32 || !keeps_order(operand)) return;
    kt_ints labels = ir_dot_labels(dot, side);
    axis_set summed = 0;
    for (size_t axis = 0; axis < labels.count; axis++)
        summed |= (axis_set)(labels.items[axis] >= dot->type.rank) << axis;
    int axis = only_long_axis(operand, summed), own_axis = only_long_axis(w->scales, 0);
    if (axis < 0 || own_axis < 0 || operand->type.dims[axis] != w->scales->type.dims[own_axis])
        return;

    ir_type vector = {KT_F32, 1, {operand->type.dims[axis]}};
    chain c = {dot,
               dot,
               side,
               w,
               (int)labels.items[axis],
               ir_full(dot->graph, vector, 1),
               ir_full(dot->graph, vector, 0)};
    chain *whole = arena_copy(f->n->scratch, &c, 1, sizeof c);
    for (const kt_tensor *x = dot; f->uses[x->id] == 1; x = f->user[x->id]) {
        const kt_tensor *step = f->user[x->id];
        if (step->op == OP_transpose)
            c.axis = axis_after_transpose(step, c.axis);
        else if (extend(f, &c, x, step))
            *whole = c;
        else
            break;
    }
    if (!whole->is_scaled) return;
    for (const kt_tensor *x = dot; x != whole->last; x = f->user[x->id])
        if (x->op != OP_transpose) map_put_at(f->n->scratch, &f->chains, x, whole);
    map_put_at(f->n->scratch, &f->chains, whole->last, whole);
}

/* Rewriting */

static kt_tensor *evaluated(kt_tensor *x) {
    kt_array *value = kt_eval(x);
    if (!value) return &x->graph->poison;
    kt_tensor *constant = ir_constant(x->graph, x->type, kt_array_buffer(value)->data);
    kt_array_release(value);
    return constant;
}

static kt_tensor *scaled_product(ir_rewriter *r, const chain *c, kt_tensor draft) {
    kt_tensor *scales = c->w->scales, *operands[] = {ir_input(&draft, 0), ir_input(&draft, 1)};
    scales = evaluated(multiply(scales, ir_reshape(c->factor, ir_shape(scales))));
    kt_tensor *weights = kt_dequantize(c->w->stored, scales, NULL, NULL);
    operands[c->side] = view_again(ir_input(c->dot, c->side), weights);
    draft.inputs = (kt_list){2, operands};
    return keep_node(r, c->dot, draft);
}

static kt_tensor *fold_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    const folding *f = r->context;
    const chain *c = map_get_at(&f->chains, old);
    if (!c) return keep_node(r, old, draft);
    if (old == c->dot) return scaled_product(r, c, draft);
    const kt_tensor *first = ir_input(old, 0);
    while (first->op == OP_transpose)
        first = ir_input(first, 0);
    kt_tensor *x = ir_input(&draft, map_get_at(&f->chains, first) != c);
    if (old != c->last) return x;
    return add(x, formula_append_axes(evaluated(c->shift), old->type.rank - 1 - c->axis));
}

ir_function fold_norms(narrowing *n, const ir_function *function) {
    size_t count = n->g->node_count;
    folding f = {n, NEW_ARRAY(n->scratch, bool, count), NEW_ARRAY(n->scratch, size_t, count),
                 NEW_ARRAY(n->scratch, const kt_tensor *, count)};
    survey(&f, function->body);
    FOR_EACH (node, function->body->nodes)
        for (size_t side = 0; side < 2 && (*node)->op == OP_dot; side++)
            if (!map_get_at(&f.chains, *node)) find_chain(&f, *node, side);
    return rewrite_function(&(ir_rewriter){n->scratch, n->g, fold_node, .context = &f}, function);
}
