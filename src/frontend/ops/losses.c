#include "keratin/losses.h"

#include "frontend/formula.h"
#include "frontend/state.h"
#include "keratin/settings.h"

static kt_tensor *clamp_probability(kt_tensor *p) {
    double epsilon = kt_epsilon(p->graph);
    return clamp(p, epsilon, 1 - epsilon);
}

/* The logits that `output` is or was made from, or NULL. */
static kt_tensor *logits_of(kt_tensor *output, int axis, bool from_logits) {
    if (from_logits) return output;
    const tensor_notes *notes = output->notes;
    return notes && notes->logits_axes == 1U << axis ? notes->logits : NULL;
}

static void require_same_shape(const kt_tensor *target, const ir_type *expected) {
    if (!formula_require_rank(target, expected->rank, "the target")) return;
    for (int axis = 0; axis < expected->rank; axis++)
        ir_require_equal(target->graph, target->type.dims[axis], expected->dims[axis],
                         "the sizes of the target and the output");
}

kt_tensor *kt_binary_crossentropy(kt_tensor *target, kt_tensor *output,
                                  const kt_crossentropy_options *options) {
    API_OP(target, output);
    API_OPTIONS(kt_crossentropy_options, given, options);
    if (is_given(given.axis) || is_given(given.ignore_class))
        return ir_fail(g, "takes no axis or ignore_class");

    kt_tensor *t = formula_float_like(target, output), *loss;
    if (given.from_logits || output->op == OP_logistic) {
        kt_tensor *logits = formula_float(given.from_logits ? output : ir_input(output, 0));
        loss = formula_softplus(logits, t);
    } else {
        kt_tensor *p = clamp_probability(formula_float(output));
        kt_tensor *log_yes = ir_unary(OP_log, plus(p, kt_epsilon(g)));
        kt_tensor *log_no = ir_unary(OP_log, plus(one_minus(p), kt_epsilon(g)));
        kt_tensor *if_yes = multiply(t, log_yes);
        loss = ir_unary(OP_neg, add(if_yes, multiply(one_minus(t), log_no)));
    }
    return ir_cast(loss, output->type.dtype);
}

kt_tensor *kt_categorical_crossentropy(kt_tensor *target, kt_tensor *output,
                                       const kt_crossentropy_options *options) {
    API_OP(target, output);
    API_OPTIONS(kt_crossentropy_options, given, options);
    if (is_given(given.ignore_class)) return ir_fail(g, "takes no ignore_class");
    int axis = api_optional_axis(g, given.axis, -1, output->type.rank);
    axis_set classes = 1U << axis;
    require_same_shape(target, &output->type);

    kt_tensor *logits = logits_of(output, axis, given.from_logits), *log_p;
    if (logits) {
        log_p = formula_log_softmax(formula_float(logits), classes);
    } else {
        kt_tensor *p = formula_float(output);
        log_p = ir_unary(OP_log, clamp_probability(divide(p, formula_reduce(OP_add, p, classes))));
    }
    kt_tensor *terms = multiply(formula_float_like(target, output), log_p);
    return ir_cast(ir_unary(OP_neg, ir_reduce(OP_add, terms, KT_AXES(axis))), output->type.dtype);
}

/* The target, with the output's shape but for a size of 1 on the axis of the classes. */
static kt_tensor *aligned_labels(kt_tensor *target, const kt_tensor *output, int axis) {
    int rank = output->type.rank;
    if (target->type.rank == rank && target->type.dims[axis] == 1)
        target = formula_squeeze(target, 1U << axis);
    else if (target->type.rank == rank && target->type.dims[rank - 1] == 1)
        target = formula_squeeze(target, 1U << (rank - 1));

    ir_type expected = {0};
    for (int other = 0; other < rank; other++)
        if (other != axis) expected.dims[expected.rank++] = output->type.dims[other];
    require_same_shape(target, &expected);
    return ir_keep_axes(target, KT_AXES(axis));
}

/* A select and a sum fuse with the softmax around them, forward and backward; a gather would not.
 */
static kt_tensor *pick(kt_tensor *x, kt_tensor *labels, int axis) {
    ir_type type = x->type;
    type.dtype = labels->type.dtype;
    kt_tensor *is_label = ir_binary(OP_equal, ir_iota(x->graph, type, axis), labels);
    return formula_reduce(OP_add, only_where(is_label, x), 1U << axis);
}

kt_tensor *kt_sparse_categorical_crossentropy(kt_tensor *target, kt_tensor *output,
                                              const kt_crossentropy_options *options) {
    API_OP(target, output);
    API_OPTIONS(kt_crossentropy_options, given, options);
    int axis = api_optional_axis(g, given.axis, -1, output->type.rank);
    axis_set classes = 1U << axis;
    if (ir_failed(g)) return &g->poison;

    kt_tensor *labels = aligned_labels(target, output, axis), *counts = NULL;
    if (is_given(given.ignore_class)) {
        counts = ir_binary(OP_not_equal, ir_cast(labels, KT_F64),
                           ir_number(g, KT_F64, given.ignore_class.value));
        labels = only_where(counts, labels);
    }
    labels = formula_checked_index(labels, output->type.dims[axis], "a label is out of range");

    kt_tensor *logits = logits_of(output, axis, given.from_logits), *weights, *log_weight;
    if (logits) {
        kt_tensor *shifted = formula_shift_logits(formula_float(logits), classes);
        weights = formula_significant_exp(shifted);
        log_weight = pick(shifted, labels, axis);
    } else {
        weights = clamp_probability(formula_float(output));
        log_weight = ir_unary(OP_log, pick(weights, labels, axis));
    }
    kt_tensor *loss =
        subtract(ir_unary(OP_log, formula_reduce(OP_add, weights, classes)), log_weight);
    if (counts) loss = only_where(counts, loss);
    return ir_cast(formula_squeeze(loss, classes), output->type.dtype);
}

kt_tensor *kt_l2_normalize(kt_tensor *x, const kt_l2_normalize_options *options) {
    API_OP(x);
    API_OPTIONS(kt_l2_normalize_options, given, options);
    axis_set axes = given.axis.items ? formula_axes(x, given.axis) : all_axes(x);
    kt_tensor *wide = formula_float(x);
    kt_tensor *squares = formula_reduce(OP_add, square(wide), axes);
    kt_tensor *scale = inverse_root(at_least(squares, value_or(given.epsilon, 1e-12)));
    return ir_cast(multiply(wide, scale), x->type.dtype);
}
