/* The losses that compare two tensors along their last axis. */
#include "frontend/formula.h"
#include "keratin/losses.h"
#include "keratin/settings.h"

/* Both in the working dtype. Nothing broadcasts: [n] against [n, 1] would quietly make [n, n]. */
typedef struct {
    kt_tensor *target, *output;
    kt_dtype dtype;
} pair;

static pair pair_of(kt_tensor *target, kt_tensor *output) {
    kt_graph *g = output->graph;
    if (!output->type.rank) ir_fail(g, "the output needs an axis to reduce");
    formula_require_rank(target, output->type.rank, "the target");
    for (int axis = 0; axis < output->type.rank; axis++)
        ir_require_equal(g, target->type.dims[axis], output->type.dims[axis],
                         "the sizes of the target and the output");
    kt_tensor *wide = formula_float(output);
    return (pair){ir_cast(target, wide->type.dtype), wide, output->type.dtype};
}

static axis_set last_axis(const kt_tensor *x) {
    return 1U << MAX(x->type.rank - 1, 0);
}

static kt_tensor *mean_of(pair p, kt_tensor *terms) {
    axis_set last = last_axis(terms);
    return ir_cast(formula_squeeze(formula_mean(terms, last), last), p.dtype);
}

static kt_tensor *sum_of(pair p, kt_tensor *terms) {
    return ir_cast(ir_reduce(OP_add, terms, KT_AXES(MAX(terms->type.rank - 1, 0))), p.dtype);
}

kt_tensor *kt_mean_squared_error(kt_tensor *target, kt_tensor *output) {
    API_OP(target, output);
    pair p = pair_of(target, output);
    return mean_of(p, square(subtract(p.output, p.target)));
}

kt_tensor *kt_mean_absolute_error(kt_tensor *target, kt_tensor *output) {
    API_OP(target, output);
    pair p = pair_of(target, output);
    return mean_of(p, ir_unary(OP_abs, subtract(p.output, p.target)));
}

kt_tensor *kt_huber(kt_tensor *target, kt_tensor *output, double delta) {
    API_OP(target, output);
    if (!(delta > 0)) return ir_fail(g, "delta must be positive, not %g", delta);
    pair p = pair_of(target, output);
    kt_tensor *error = subtract(p.output, p.target), *near = clamp(error, -delta, delta);
    return mean_of(p, multiply(near, subtract(error, times(near, 0.5))));
}

kt_tensor *kt_hinge(kt_tensor *target, kt_tensor *output) {
    API_OP(target, output);
    pair p = pair_of(target, output);
    kt_tensor *side = where_else(truth(p.target), p.target, -1);
    return mean_of(p, at_least(one_minus(multiply(side, p.output)), 0));
}

kt_tensor *kt_kl_divergence(kt_tensor *target, kt_tensor *output) {
    API_OP(target, output);
    pair p = pair_of(target, output);
    kt_tensor *wanted = clamp(p.target, kt_epsilon(g), 1);
    kt_tensor *ratio = divide(wanted, clamp(p.output, kt_epsilon(g), 1));
    return sum_of(p, multiply(wanted, ir_unary(OP_log, ratio)));
}

kt_tensor *kt_cosine_similarity(kt_tensor *target, kt_tensor *output) {
    API_OP(target, output);
    pair p = pair_of(target, output);
    const kt_l2_normalize_options *by_row = KT_L2_NORMALIZE(.axis = KT_AXES(-1));
    kt_tensor *direction = kt_l2_normalize(p.target, by_row);
    return sum_of(p, ir_unary(OP_neg, multiply(direction, kt_l2_normalize(p.output, by_row))));
}
