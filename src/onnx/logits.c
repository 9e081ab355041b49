/* From probabilities back to the logits that they were made of.
 *
 * A probability rounds to 0 or 1 just where a prediction is most wrong, and a loss on it then has
 * no gradient. So its formula is built again in logarithms: exp(z) / sum(exp(z)) becomes
 * z - logsumexp(z), and a reshape after it becomes a reshape of that. */
#include "onnx/ops/compose.h"

typedef struct {
    importer *im;
    int steps_left; /* a value with several users is built for each, so this bounds the work */
} rebuilding;

/* The node that made `v` once more, with another op and another first input. */
static kt_tensor *remade(importer *im, const value *v, const op *with, kt_tensor *x) {
    if (!x) return NULL;
    node twin = *v->maker;
    twin.op = with;
    twin.inputs = arena_copy(&im->memory, twin.inputs, twin.input_count, sizeof(value *));
    twin.inputs[0] = value_new(im, x, VARYING);
    node_apply(&twin);
    size_t index = 0;
    while (v->maker->outputs[index] != v)
        index++;
    return twin.outputs[index]->tensor;
}

static kt_tensor *moved_like(importer *im, const value *v, kt_tensor *x) {
    if (x && v->maker->op->fold != FOLD_MOVE) return cast_like(x, v->tensor);
    return remade(im, v, v->maker->op, x);
}

/* NULL unless `v` is made of exponentials and positive numbers. */
static kt_tensor *log_of(rebuilding *r, const value *v) {
    importer *im = r->im;
    if (r->steps_left-- <= 0 || !kt_is_float_dtype(kt_tensor_dtype(v->tensor))) return NULL;
    const value *x = value_operand(v, 0), *divisor = value_inverted(im, v);
    const double *number = value_number(im, v);
    if (number) return *number > 0 ? kt_log(v->tensor) : NULL;
    if (value_is_moved(v)) return moved_like(im, v, log_of(r, x));
    if (MADE_BY(v, "Exp")) return x->tensor;
    if (MADE_BY(v, "Sigmoid")) return kt_log_sigmoid(x->tensor);
    if (MADE_BY(v, "Softmax")) return remade(im, v, onnx_find_op("LogSoftmax"), x->tensor);
    if (MADE_BY(v, "ReduceSum", "ReduceL1"))
        return remade(im, v, onnx_find_op("ReduceLogSumExp"), log_of(r, x));
    if (!divisor && !MADE_BY(v, "Add", "Mul", "Div")) return NULL;

    kt_tensor *a = divisor ? kt_zeros_like(v->tensor, KT_DEFAULT_DTYPE) : log_of(r, x);
    kt_tensor *b = a ? log_of(r, divisor ? divisor : value_operand(v, 1)) : NULL;
    if (!b) return NULL;
    return (MADE_BY(v, "Add") ? kt_logaddexp : MADE_BY(v, "Mul") ? kt_add : kt_subtract)(a, b);
}

/* The e of 1 + e, or NULL. */
static const value *added_to_one(importer *im, const value *v) {
    for (size_t i = 0; i < 2 && MADE_BY(v, "Add"); i++)
        if (value_equals(im, value_operand(v, i), 1)) return value_operand(v, !i);
    return NULL;
}

/* log(v / (1 - v)). NULL unless `v` is a sigmoid, 1 / (1 + e) or e / (1 + e). */
static kt_tensor *log_odds_of(rebuilding *r, const value *v) {
    importer *im = r->im;
    if (r->steps_left-- <= 0) return NULL;
    const value *x = value_operand(v, 0), *divisor = value_inverted(im, v);
    if (value_is_moved(v)) return moved_like(im, v, log_odds_of(r, x));
    if (MADE_BY(v, "Sigmoid")) return x->tensor;
    if (!divisor && !MADE_BY(v, "Div")) return NULL;
    const value *e = added_to_one(im, divisor ? divisor : value_operand(v, 1));
    kt_tensor *log_e = e && (divisor || e == x) ? log_of(r, e) : NULL;
    if (!log_e) return NULL;
    return kt_prim_broadcast(divisor ? kt_negative(log_e) : log_e, kt_tensor_shape(v->tensor));
}

output_scores onnx_scores(importer *im, const value *output) {
    enum { MOST_STEPS = 128 };
    if (!value_is_probability(im, output)) return (output_scores){KT_ONNX_OUTPUT_LOGITS};
    kt_tensor *logs = log_of(&(rebuilding){im, MOST_STEPS}, output);
    kt_tensor *log_odds = log_odds_of(&(rebuilding){im, MOST_STEPS}, output);
    return (output_scores){KT_ONNX_OUTPUT_PROBABILITIES, logs, log_odds};
}

/* A class that a mask rules out has the logarithm -inf, which a target of 0 would make a NaN. */
static kt_tensor *finite(kt_tensor *logs) {
    const double lowest = -6e4; /* that every float type holds */
    kt_tensor *is_ruled_out = kt_equal(logs, kt_scalar_like(logs, -INFINITY));
    return kt_where(is_ruled_out, kt_scalar_like(logs, lowest), logs);
}

kt_tensor *onnx_logits_of(kt_tensor *probabilities, const output_scores *scores, bool is_binary) {
    kt_tensor *exact = is_binary ? scores->log_odds : scores->logs;
    if (exact) return finite(exact);
    double epsilon = kt_epsilon(kt_tensor_graph(probabilities));
    kt_tensor *p = onnx_widen(probabilities), *least = kt_scalar_like(p, epsilon);
    kt_tensor *logits = kt_log(kt_maximum(p, least));
    if (is_binary) logits = kt_subtract(logits, kt_log(kt_maximum(plus(kt_negative(p), 1), least)));
    return cast_like(logits, probabilities);
}
