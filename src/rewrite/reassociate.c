/* Two rewrites that change the rounding of a result, for a large gain.
 *
 * Scales and shifts that are the same in every call, such as a batch norm's, become one of each,
 * and the scale moves into the weights if they are few:
 *
 *     y = mul (dot x, w), scale       =>      y = dot x, (mul w, scale)
 *
 * A step of descent through a gather touches only the rows that were gathered:
 *
 *     g = scatter zeros, rows, dy
 *     w' = sub w, (mul rate, g)       =>      w' = scatter w, rows, (mul -rate, dy)
 */
#include "ir/build.h"
#include "ir/rewrite.h"
#include "rewrite/invariant.h"
#include "rewrite/passes.h"
#include "rewrite/uses.h"

/* Scaled weights are a second copy. A larger product has sums so long that one multiplication after
 * each costs nothing, so it keeps the scale there. [infer-mobilenetv2] */
enum { MOST_SCALED_WEIGHTS = 8191 };

/* dot(data, weights) * scale + shift. The scale and the shift may be NULL. */
typedef struct {
    kt_tensor *dot;
    size_t weights_side;
    kt_tensor *scale, *shift; /* vectors along the last axis */
} affine;

typedef struct {
    const size_t *uses;       /* by old node */
    const bool *is_invariant; /* by old node */
    map forms;                /* an affine, by old node */
} reassociation;

/* f16 and bf16 have too few bits to be rounded in another order. */
static bool is_wide_float(const kt_tensor *x) {
    return x->type.dtype == KT_F32 || x->type.dtype == KT_F64;
}

/* Scales and shifts */

/* The values of a tensor that varies only along its last axis, if it is seen to be one. */
static kt_tensor *per_channel(kt_tensor *x) {
    kt_tensor *source = x->op == OP_broadcast ? ir_input(x, 0) : x;
    for (int axis = 0; axis < source->type.rank - 1; axis++)
        if (source->type.dims[axis] != 1) return NULL;
    return ir_reshape(source, KT_SHAPE(ir_element_count(x->graph, &source->type)));
}

static int channel_axis(const kt_tensor *dot, size_t side) {
    return ir_dot_axis(dot, side, dot->type.rank - 1);
}

static kt_tensor *scaled_product(const affine *form) {
    kt_tensor *dot = form->dot, *operands[] = {ir_input(dot, 0), ir_input(dot, 1)};
    kt_tensor **weights = &operands[form->weights_side];
    kt_dim count = ir_element_count(dot->graph, &(*weights)->type);
    if (dim_highest(&dot->graph->dims, count) > MOST_SCALED_WEIGHTS)
        return ir_binary(OP_mul, dot, form->scale);

    kt_dim shape[KT_MAX_RANK];
    for (int axis = 0; axis < (*weights)->type.rank; axis++)
        shape[axis] = axis == channel_axis(dot, form->weights_side) ? form->scale->type.dims[0] : 1;
    *weights = ir_binary(OP_mul, *weights,
                         ir_reshape(form->scale, (kt_ints){(*weights)->type.rank, shape}));
    return ir_dot(operands[0], dot->dot.left, operands[1], dot->dot.right, dot->type.rank);
}

static kt_tensor *build_affine(const affine *form) {
    kt_tensor *product = scaled_product(form);
    return form->shift ? ir_binary(OP_add, product, form->shift) : product;
}

static affine *extend(ir_rewriter *r, const affine *before, ir_op op, kt_tensor *by) {
    affine *form = arena_copy(r->scratch, before, 1, sizeof *form);
    if (op == OP_sub) by = ir_unary(OP_neg, by);
    if (op == OP_mul) form->scale = form->scale ? ir_binary(OP_mul, form->scale, by) : by;
    if (form->shift)
        form->shift = ir_binary(op == OP_mul ? OP_mul : OP_add, form->shift, by);
    else if (op != OP_mul)
        form->shift = by;
    return form;
}

/* Each add or mul after a product builds the whole affine form anew. Only the last one is read. */
static kt_tensor *absorb_into_weights(ir_rewriter *r, const kt_tensor *old, kt_tensor *kept) {
    reassociation *a = r->context;
    if (!is_wide_float(old) || !old->type.rank) return NULL;
    for (size_t side = 0; side < 2 && old->op == OP_dot; side++)
        if (a->is_invariant[ir_input(old, side)->id] && channel_axis(old, side) >= 0)
            map_put_at(r->scratch, &a->forms, old,
                       arena_copy(r->scratch, &(affine){kept, side}, 1, sizeof(affine)));

    size_t sides = old->op == OP_add || old->op == OP_mul ? 2 : old->op == OP_sub;
    for (size_t side = 0; side < sides; side++) {
        const affine *before = map_get_at(&a->forms, ir_input(old, side));
        if (!before || a->uses[ir_input(old, side)->id] > 1 ||
            !a->is_invariant[ir_input(old, !side)->id])
            continue;
        kt_tensor *by = per_channel(ir_input(kept, !side));
        if (!by) continue;
        affine *form = extend(r, before, old->op, by);
        map_put_at(r->scratch, &a->forms, old, form);
        return form->scale ? build_affine(form) : NULL;
    }
    return NULL;
}

/* Sparse descent */

typedef VECTOR(const kt_tensor *) scatter_list;

/* The scatters that add up to `x` from zeros, last one first; none if it is made otherwise. */
static scatter_list scatters_into_zeros(arena *scratch, const kt_tensor *x) {
    scatter_list scatters = {0};
    for (; x->op == OP_scatter && ir_single(x->scatter.combiner) == OP_add; x = ir_input(x, 0))
        PUSH(scratch, scatters, x);
    scalar element;
    bool is_sum = is_wide_float(x) && ir_is_uniform(x, &element) && element.f == 0;
    return is_sum ? scatters : (scatter_list){0};
}

/* variable - rate * scatter(zeros, updates) becomes scatter(variable, -rate * updates). */
static kt_tensor *descend_sparsely(arena *scratch, kt_tensor *node) {
    if (node->op != OP_sub || ir_input(node, 0)->op != OP_variable ||
        ir_input(node, 1)->op != OP_mul)
        return NULL;
    for (size_t side = 0; side < 2; side++) {
        kt_tensor *rate = ir_input(ir_input(node, 1), side),
                  *gradient = ir_input(ir_input(node, 1), !side);
        if (rate->op != OP_broadcast || ir_input(rate, 0)->type.rank) continue;
        scatter_list scatters = scatters_into_zeros(scratch, gradient);
        if (!scatters.count) continue;
        kt_tensor *next = ir_input(node, 0), *step = ir_unary(OP_neg, ir_input(rate, 0));
        while (scatters.count) {
            const kt_tensor *part = POP(scatters);
            next = ir_scatter(OP_add, next, ir_input(part, 1),
                              ir_binary(OP_mul, step, ir_input(part, 2)),
                              (int)ir_single(part->scatter.axis));
        }
        return next;
    }
    return NULL;
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    kt_tensor *kept = ir_rewrite_keep(r, old, draft), *better = NULL;
    if (!kept->is_poison) better = absorb_into_weights(r, old, kept);
    if (!better) better = descend_sparsely(r->scratch, kept);
    return better ? better : kept;
}

const ir_region *reassociate(arena *scratch, const ir_function *function) {
    reassociation a = {count_uses(scratch, function), find_invariant_nodes(scratch, function)};
    ir_rewriter r = {scratch, function->graph, rewrite_node, .context = &a};
    return ir_rewrite_body(&r, function->body);
}
