/* Rounds the inputs of products to u8, over the ranges that they have on sample inputs.
 *
 * A tensor is rounded where it is made, and for all that read it, so only its u8 form is stored:
 *
 *     h = relu ...                           h = dequantize (quantize (relu ...))
 *     y = dot (windows (pad h)), w     =>    y = dot (windows (pad h)), w
 *     z = add y, h                           z = add y, h */
#include <math.h>

#include "quantize/quantize.h"

/* A tensor that is rounded. */
typedef struct {
    const double *reaches; /* how far it goes below 0, and above; NULL for a pool of another */
    kt_tensor *codes, *scale, *zero_point;
} activation;

typedef struct {
    narrowing *n;
    VECTOR(kt_tensor *) measured;
    map activations; /* by the old tensors */
} rounding;

static bool is_padded_with(const kt_tensor *x, double number) {
    scalar fill;
    return x->op == OP_pad && ir_is_uniform(ir_input(x, 1), &fill) && fill.f == number;
}

/* A slice stops this, since the rest of its operand may have another range. */
static kt_tensor *source_of(kt_tensor *x, double fill) {
    for (int i = 0; i < MOST_VIEWS; i++, x = ir_input(x, 0))
        if ((!ir_has_trait(x, IR_VIEW) || x->op == OP_slice) && !is_padded_with(x, fill)) break;
    return x;
}

/* What a max pool reads, or NULL if x is none. */
static kt_tensor *pooled_by(const kt_tensor *x) {
    bool is_pool = x->op == OP_reduce && ir_single(x->reduce.combiner) == OP_max &&
                   ir_input(x, 0)->op == OP_windows;
    return is_pool ? source_of(ir_input(x, 0), -INFINITY) : NULL;
}

/* A maximum of rounded numbers is the rounded maximum, so a pool works on its input's codes. */
static void choose(rounding *r, kt_tensor *operand) {
    kt_tensor *x = source_of(operand, 0);
    if (x->op == OP_variable || x->op == OP_constant) return;
    for (; x && !map_get_at(&r->activations, x); x = pooled_by(x)) {
        map_put_at(r->n->scratch, &r->activations, x, NEW(r->n->scratch, activation));
        if (!pooled_by(x)) PUSH(r->n->scratch, r->measured, x);
    }
}

static void widen_reach(void *reaches, size_t index, const kt_buffer *reach,
                        const kt_buffer *none) {
    (void)none;
    double *so_far = (double *)reaches + index;
    *so_far = larger(*so_far, *(const double *)reach->data);
}

static void measure_ranges(rounding *r, const ir_function *function) {
    narrowing *n = r->n;
    size_t count = 2 * r->measured.count;
    double *reaches = NEW_ARRAY(n->scratch, double, count);
    kt_tensor **ends = NEW_ARRAY(n->scratch, kt_tensor *, count);
    for (size_t i = 0; i < count; i += 2) {
        kt_tensor *x = r->measured.items[i / 2];
        ((activation *)map_get_at(&r->activations, x))->reaches = reaches + i;
        ends[i] = ir_cast(ir_unary(OP_neg, formula_reduce(OP_min, x, all_axes(x))), KT_F64);
        ends[i + 1] = ir_cast(formula_reduce(OP_max, x, all_axes(x)), KT_F64);
    }
    run_on_samples(n, &(sample_run){function,
                                    n->options.calibration,
                                    n->options.calibration_count,
                                    {{count, ends}},
                                    widen_reach,
                                    reaches});
}

/* The ops from `source` to `x`, on the codes of the source. A pool pads with the least code. */
static kt_tensor *on_codes(const kt_tensor *x, const kt_tensor *source, kt_tensor *codes) {
    if (x == source) return codes;
    kt_tensor draft = *x;
    kt_tensor *operands[] = {on_codes(ir_input(x, 0), source, codes), ir_number_like(codes, 0)};
    draft.inputs.items = operands;
    draft.type.dtype = KT_U8;
    draft.notes = NULL;
    return ir_add(x->graph, draft);
}

static kt_tensor *rounded(const rounding *r, const kt_tensor *old, kt_tensor *x) {
    kt_graph *g = x->graph;
    activation *a = map_get_at(&r->activations, old);
    if (!a || ir_failed(g)) return x;
    if (!a->reaches) {
        *a = *(const activation *)map_get_at(&r->activations, pooled_by(old));
        a->codes = on_codes(old, pooled_by(old), a->codes);
        return kt_straight_through(kt_dequantize(a->codes, a->scale, a->zero_point, NULL), x);
    }
    double width = a->reaches[0] + a->reaches[1];
    if (!isfinite(width))
        return ir_fail(g, "on the calibration inputs, %s is not finite",
                       ir_describe(SHORT_TEXT(256), old));
    double scale = isnormal((float)(width / UINT8_MAX)) ? width / UINT8_MAX : 1;
    a->scale = ir_number(g, KT_F32, scale);
    a->zero_point = ir_number(g, KT_U8, round(a->reaches[0] / scale));
    a->codes = kt_quantize(x, a->scale, a->zero_point, NULL);
    return kt_fake_quantize(x, a->scale, a->zero_point, NULL);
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
    if (!r.measured.count)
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
