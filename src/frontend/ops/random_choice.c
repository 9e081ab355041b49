/* Random positions along an axis: categorical draws and shuffles. */
#include "frontend/formula.h"
#include "frontend/ops/random_source.h"
#include "frontend/settings.h"
#include "keratin/control.h"
#include "keratin/index.h"
#include "keratin/reduce.h"

/* The classes divide a line by their weights. Bisection finds the one that each point is in. */
typedef struct {
    kt_tensor *ends, *points;
} search;

enum { LOWEST, HIGHEST }; /* the carries: the classes that a point may still be in */

static kt_tensor *any_is_undecided(void *user, kt_list carries) {
    (void)user;
    return kt_any(ir_binary(OP_less, carries.items[LOWEST], carries.items[HIGHEST]), NULL);
}

static void bisect(void *user, kt_list carries, kt_results *results) {
    const search *s = user;
    kt_tensor *lowest = carries.items[LOWEST], *highest = carries.items[HIGHEST];
    kt_tensor *middle = divide(add(lowest, highest), ir_number_like(lowest, 2));
    kt_tensor *is_before = ir_binary(OP_less, s->points, kt_take_along_axis(s->ends, middle, -1));
    kt_yield(results,
             KT_LIST(ir_select(is_before, lowest, ir_binary(OP_min, plus(middle, 1), highest)),
                     ir_select(is_before, middle, highest)));
}

/* Where each class ends. The greatest logit weighs 1, even if it is infinite. */
static kt_tensor *class_ends(kt_tensor *logits, int axis) {
    logits = ir_check(logits, equals(logits, logits), "a logit is NaN");
    kt_tensor *greatest = formula_reduce(OP_max, logits, 1U << axis);
    kt_tensor *shifted = except_where(equals(logits, greatest), subtract(logits, greatest));
    return ir_cumulative(OP_add, ir_unary(OP_exp, shifted), axis);
}

/* In each of these `key` is NULL for the form with state. */

static kt_tensor *draw_classes(kt_graph *g, kt_tensor *key, kt_tensor *logits, kt_dim num_samples,
                               const kt_draw_options *options) {
    API_OPTIONS(kt_draw_options, given, options);
    kt_dtype dtype = given.dtype ? settings_dtype(g, given.dtype) : KT_I32;
    int axis = logits->type.rank - 1;
    if (axis < 0) return ir_fail(g, "the logits need an axis of classes");
    kt_dim classes = logits->type.dims[axis], last = dim_sub(&g->dims, classes, 1);
    if (!ir_require_at_least(g, classes, 1, "the number of classes")) return &g->poison;
    if (!dtype_is_float(dtype)) {
        double greatest = scalar_to_double(dtype, ir_neutral(OP_min, dtype));
        if (greatest < (double)dim_highest(&g->dims, last))
            ir_require_at_least(g, (kt_dim)greatest, last, "the dtype's largest value");
    }

    ir_type type = logits->type;
    type.dims[axis] = num_samples;
    kt_ints shape = {type.rank, type.dims};
    kt_tensor *shares = random_shares(random_source_of(g, key, given.seed), shape);
    kt_tensor *ends = class_ends(ir_cast(ir_unary(OP_stop_gradient, logits), KT_F64), axis);
    if (ir_failed(g)) return &g->poison;
    search s = {ends, multiply(shares, ir_slice_axis(ends, axis, last, 1))};
    kt_list all = KT_LIST(ir_broadcast(ir_number(g, KT_I64, 0), shape),
                          ir_broadcast(ir_size(g, KT_I64, last), shape));
    kt_list found = kt_while_loop(any_is_undecided, bisect, &s, all, NULL);
    return ir_failed(g) ? &g->poison : ir_cast(found.items[LOWEST], dtype);
}

/* Sorts by random bits. Of 64 bits each, ties are too rare to matter. */
static kt_tensor *shuffle(kt_graph *g, kt_tensor *key, kt_tensor *x,
                          const kt_shuffle_options *options) {
    API_OPTIONS(kt_shuffle_options, given, options);
    int axis = api_axis(g, given.axis, x->type.rank);
    random_source from = random_source_of(g, key, given.seed);
    if (given.independent)
        return kt_take_along_axis(x, ir_argsort(random_bits(from, ir_shape(x)), axis, false), axis);
    return ir_gather(x, ir_argsort(random_bits(from, KT_SHAPE(x->type.dims[axis])), 0, false),
                     axis);
}

kt_tensor *kt_random_categorical(kt_tensor *logits, kt_dim num_samples,
                                 const kt_draw_options *options) {
    API_OP(logits);
    return draw_classes(g, NULL, logits, num_samples, options);
}

kt_tensor *kt_random_shuffle(kt_tensor *x, const kt_shuffle_options *options) {
    API_OP(x);
    return shuffle(g, NULL, x, options);
}

kt_tensor *kt_stateless_random_categorical(kt_tensor *key, kt_tensor *logits, kt_dim num_samples,
                                           const kt_draw_options *options) {
    API_OP(key, logits);
    return draw_classes(g, key, logits, num_samples, options);
}

kt_tensor *kt_stateless_random_shuffle(kt_tensor *key, kt_tensor *x,
                                       const kt_shuffle_options *options) {
    API_OP(key, x);
    return shuffle(g, key, x, options);
}
