/* Rounds the inputs of products to u8, over the ranges that they have on sample inputs.
 *
 * A tensor is rounded where it is made, and for all that read it, so only its u8 form is stored:
 *
 *     h = relu ...                           h = dequantize (quantize (relu ...))
 *     y = dot (windows (pad h)), w     =>    y = dot (windows (pad h)), w
 *     z = add y, h                           z = add y, h */
#include <math.h>

#include "quantize/quantize.h"

typedef struct {
    narrowing *n;
    VECTOR(kt_tensor *) tensors;
    map is_chosen;
    map ranges; /* two statistics, by each tensor: how far it reaches below 0, and above */
} rounding;

/* A slice stops this, since the rest of its operand may have another range. */
static kt_tensor *source_of(kt_tensor *x) {
    scalar fill;
    while ((ir_has_trait(x, IR_VIEW) && x->op != OP_slice) ||
           (x->op == OP_pad && ir_is_uniform(ir_input(x, 1), &fill) &&
            (fill.f == 0 || fill.f == -INFINITY)))
        x = ir_input(x, 0);
    return x;
}

static bool is_max_pool(const kt_tensor *x) {
    return x->op == OP_reduce && ir_single(x->reduce.combiner) == OP_max &&
           ir_input(x, 0)->op == OP_windows;
}

/* A maximum of rounded numbers is the rounded maximum, so a pool's input is narrow at no loss. */
static void choose(rounding *r, kt_tensor *operand) {
    for (kt_tensor *x = source_of(operand); !map_get_at(&r->is_chosen, x);
         x = source_of(ir_input(x, 0))) {
        if (x->op == OP_variable || x->op == OP_constant) return;
        map_put_at(r->n->scratch, &r->is_chosen, x, x);
        PUSH(r->n->scratch, r->tensors, x);
        if (!is_max_pool(x)) return;
    }
}

static void measure_ranges(rounding *r, const ir_function *function) {
    narrowing *n = r->n;
    statistic *reaches = NEW_ARRAY(n->scratch, statistic, 2 * r->tensors.count), *next = reaches;
    FOR_EACH (x, r->tensors) {
        map_put_at(n->scratch, &r->ranges, *x, next);
        *next++ = (statistic){ir_unary(OP_neg, formula_reduce(OP_min, *x, all_axes(*x))), OP_max};
        *next++ = (statistic){formula_reduce(OP_max, *x, all_axes(*x)), OP_max};
    }
    measure(n, function, n->options.calibration, n->options.calibration_count, reaches,
            2 * r->tensors.count);
}

static kt_tensor *rounded(const rounding *r, const kt_tensor *old, kt_tensor *x) {
    kt_graph *g = x->graph;
    const statistic *reaches = map_get_at(&r->ranges, old);
    if (!reaches) return x;
    double width = reaches[0].total + reaches[1].total;
    if (!isfinite(width))
        return ir_fail(g, "on the calibration inputs, %s is not finite",
                       ir_describe(SHORT_TEXT(256), old));
    double scale = isnormal((float)(width / UINT8_MAX)) ? width / UINT8_MAX : 1;
    return kt_fake_quantize(x, ir_number(g, KT_F32, scale),
                            ir_number(g, KT_U8, round(reaches[0].total / scale)), NULL);
}

static kt_tensor *round_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    return rounded(r->context, old, keep_node(r, old, draft));
}

ir_function round_activations(narrowing *n, const ir_function *function) {
    rounding r = {n};
    FOR_EACH (node, function->body->nodes)
        for (size_t side = 0; side < 2 && (*node)->op == OP_dot; side++)
            if ((*node)->type.dtype == KT_F32 && weight_of_operand(n, *node, side))
                choose(&r, ir_input(*node, !side));
    if (!r.tensors.count)
        ir_fail(n->g,
                "there is nothing to calibrate: outside its loops and branches, '%s' has no "
                "f32 product with frozen weights",
                function->name);
    measure_ranges(&r, function);

    ir_rewriter rewriter = {n->scratch, n->g, round_node, .context = &r};
    FOR_EACH (input, function->body->parameters)
        ir_rewrite_as(&rewriter, *input, rounded(&r, *input, *input));
    return rewrite_function(&rewriter, function);
}
