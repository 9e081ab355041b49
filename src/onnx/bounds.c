/* Bounds on a value's elements, from the ops that compute it. They tell probabilities from logits.
 *
 * Interval arithmetic finds that 1 / (1 + exp(-x)) lies between 0 and 1. It cannot see that two
 * operands are related, so a part divided by its whole, as in a softmax, has a rule of its own. */
#include <math.h>

#include "onnx/table.h"

/* How far to look back from an output, and from a divisor to its terms. */
enum { MOST_DEPTH = 64, MOST_TERM_DEPTH = 4 };

typedef struct {
    double low, high;
} interval;

static const interval unbounded = {-INFINITY, INFINITY}, unit = {0, 1};

typedef struct {
    importer *im;
    map known; /* intervals, by their values */
    int depth;
} analysis;

static interval bounds_of(analysis *a, const value *v);

/* Arithmetic */

static interval hull(interval x, interval y) {
    return (interval){fmin(x.low, y.low), fmax(x.high, y.high)};
}

static interval mapped(double (*rising)(double), interval x) {
    return (interval){rising(x.low), rising(x.high)};
}

static interval combined(double (*rising)(double, double), interval x, interval y) {
    return (interval){rising(x.low, y.low), rising(x.high, y.high)};
}

static interval sum(interval x, interval y) {
    return (interval){x.low + y.low, x.high + y.high};
}

/* An infinite bound is never reached, so its product with 0 is 0. */
static interval scaled(interval x, double factor) {
    double a = x.low && factor ? x.low * factor : 0, b = x.high && factor ? x.high * factor : 0;
    return (interval){fmin(a, b), fmax(a, b)};
}

static interval product(interval x, interval y) {
    return hull(scaled(x, y.low), scaled(x, y.high));
}

static interval inverse(interval x) {
    return x.low >= 0 ? (interval){1 / fabs(x.high), 1 / fabs(x.low)} : unbounded;
}

/* Parts and wholes */

/* What `v` was before any move or cast. */
static const value *unmoved(const value *v) {
    while (value_is_moved(v))
        v = value_operand(v, 0);
    return v;
}

/* An exporter may compute an exponential twice. */
static bool are_same(const value *x, const value *y) {
    return x == y || (MADE_BY(x, "Exp") && MADE_BY(y, "Exp") &&
                      unmoved(value_operand(x, 0)) == unmoved(value_operand(y, 0)));
}

/* Whether `part` is among the terms of `whole`, which may also be kept from 0. */
static bool is_term(analysis *a, const value *part, const value *whole, int depth) {
    whole = unmoved(whole);
    if (are_same(part, whole)) return bounds_of(a, part).low >= 0;
    if (!depth || !MADE_BY(whole, "ReduceSum", "ReduceL1", "Add", "Sum", "Max", "Clip"))
        return false;
    const value *first = value_operand(whole, 0), *second = value_operand(whole, 1);
    if (MADE_BY(whole, "ReduceSum") && are_same(part, unmoved(first))) return true;
    if (!second || !MADE_BY(whole, "Add", "Sum", "Max")) return is_term(a, part, first, depth - 1);
    return (is_term(a, part, first, depth - 1) && bounds_of(a, second).low >= 0) ||
           (is_term(a, part, second, depth - 1) && bounds_of(a, first).low >= 0);
}

static bool is_share(analysis *a, const value *part, const value *whole) {
    return whole && is_term(a, unmoved(part), whole, MOST_TERM_DEPTH);
}

/* log(sum(exp(x))), with or without the maximum that was taken from x added again. */
static bool is_log_sum(const value *v, int depth) {
    v = unmoved(v);
    if (MADE_BY(v, "Log")) return MADE_BY(unmoved(value_operand(v, 0)), "ReduceSum");
    if (!depth || !MADE_BY(v, "Add")) return MADE_BY(v, "ReduceLogSumExp", "ReduceLogSum");
    return is_log_sum(value_operand(v, 0), depth - 1) || is_log_sum(value_operand(v, 1), depth - 1);
}

static bool is_normalized(analysis *a, const value *v) {
    const value *x = value_operand(v, 0), *y = value_operand(v, 1);
    if (MADE_BY(v, "Div")) return is_share(a, x, y);
    if (MADE_BY(v, "Mul"))
        return is_share(a, x, value_inverted(a->im, unmoved(y))) ||
               is_share(a, y, value_inverted(a->im, unmoved(x)));
    if (!MADE_BY(v, "LpNormalization")) return false;
    const attribute *p = node_find_attribute(v->maker, "p");
    return p && p->proto->i == 1 && bounds_of(a, x).low >= 0;
}

/* Ops */

static interval of_operand(analysis *a, const value *v, size_t index) {
    return bounds_of(a, value_operand(v, index));
}

static interval of_clip_bound(analysis *a, const value *v, size_t index, const char *old_name,
                              double usual) {
    if (value_operand(v, index)) return of_operand(a, v, index);
    const attribute *old = node_find_attribute(v->maker, old_name);
    return old ? (interval){old->proto->f, old->proto->f} : (interval){usual, usual};
}

static interval of_variadic(analysis *a, const value *v) {
    interval all = of_operand(a, v, 0);
    for (size_t i = 1; i < v->maker->input_count; i++) {
        interval next = of_operand(a, v, i);
        all = MADE_BY(v, "Add", "Sum") ? sum(all, next)
              : MADE_BY(v, "Max")      ? combined(fmax, all, next)
              : MADE_BY(v, "Min")      ? combined(fmin, all, next)
                                       : hull(all, next);
    }
    return all;
}

static interval of_op(analysis *a, const value *v) {
    if (MADE_BY(v, "Softmax", "Sigmoid", "HardSigmoid") || is_normalized(a, v)) return unit;
    if (MADE_BY(v, "LogSoftmax") ||
        (MADE_BY(v, "Sub") && is_log_sum(value_operand(v, 1), MOST_TERM_DEPTH)))
        return (interval){-INFINITY, 0};
    if (MADE_BY(v, "Softplus", "Abs")) return (interval){0, INFINITY};
    if (MADE_BY(v, "Add", "Sum", "Max", "Min", "Mean", "Concat")) return of_variadic(a, v);
    if (MADE_BY(v, "Where")) return hull(of_operand(a, v, 1), of_operand(a, v, 2));
    const value *divisor = value_inverted(a->im, v);
    if (divisor) return inverse(bounds_of(a, divisor));

    interval x = of_operand(a, v, 0);
    if (MADE_BY(v, "ReduceMean", "ReduceMax", "ReduceMin", "AveragePool", "MaxPool",
                "GlobalAveragePool", "GlobalMaxPool", "Resize", "Upsample", "Dropout"))
        return x;
    if (MADE_BY(v, "ReduceSum")) return product(x, (interval){0, INFINITY});
    if (MADE_BY(v, "Exp")) return mapped(exp, x);
    if (MADE_BY(v, "Tanh")) return mapped(tanh, x);
    if (MADE_BY(v, "Log") && x.low >= 0) return mapped(log, x);
    if (MADE_BY(v, "Relu")) return combined(fmax, x, (interval){0, 0});
    if (MADE_BY(v, "Neg")) return scaled(x, -1);
    if (MADE_BY(v, "Sub")) return sum(x, scaled(of_operand(a, v, 1), -1));
    if (MADE_BY(v, "Mul")) return product(x, of_operand(a, v, 1));
    if (MADE_BY(v, "Div")) return product(x, inverse(of_operand(a, v, 1)));
    if (!MADE_BY(v, "Clip")) return unbounded;
    x = combined(fmax, x, of_clip_bound(a, v, 1, "min", -INFINITY));
    return combined(fmin, x, of_clip_bound(a, v, 2, "max", INFINITY));
}

static interval bounds_of(analysis *a, const value *v) {
    if (!v || a->depth == MOST_DEPTH) return unbounded;
    v = unmoved(v);
    const interval *known = map_get_at(&a->known, v);
    if (known) return *known;
    const double *number = value_number(a->im, v);
    a->depth++;
    interval found = number ? (interval){*number, *number} : of_op(a, v);
    a->depth--;
    map_put_at(&a->im->memory, &a->known, v, arena_copy(&a->im->memory, &found, 1, sizeof found));
    return found;
}

bool value_is_probability(importer *im, const value *v) {
    const double slack = 1e-3; /* for rounded constants, and an epsilon that is added */
    interval found = bounds_of(&(analysis){im}, v);
    return found.low >= -slack && found.high <= 1 + slack;
}
