/* The random ops that are elementwise formulas of their bits, and so fuse with their users. */
#include <float.h>
#include <math.h>

#include "frontend/formula.h"
#include "frontend/ops/random_source.h"
#include "frontend/settings.h"

/* Distributions */

static double rounded(kt_dtype dtype, double value) {
    return scalar_to_double(dtype, scalar_from_double(dtype, value));
}

static double largest_below(kt_dtype dtype, double limit) {
    double gap = fmax(fabs(limit) * DBL_EPSILON / 4, DBL_MIN);
    while (rounded(dtype, limit - gap) >= limit)
        gap *= 2;
    return rounded(dtype, limit - gap);
}

static kt_tensor *uniform_integers(kt_tensor *bits, kt_dtype dtype, double low, double high) {
    kt_graph *g = bits->graph;
    double greatest = scalar_to_double(dtype, ir_neutral(OP_min, dtype));
    if (low >= high || rounded(dtype, low) != low || high != trunc(high) || high > greatest + 1)
        return ir_fail(g, "[%g, %g) is no range of %s", low, high, dtype_short_name(dtype));
    kt_tensor *first = ir_scalar(g, KT_U64, (scalar){.u = wrapped(low)});
    kt_tensor *count = ir_scalar(g, KT_U64, (scalar){.u = wrapped(high) - wrapped(low)});
    return ir_cast(add(ir_binary(OP_rem, bits, count), first), dtype);
}

/* Each distribution has two parameters, and a dtype that is not the default. */
typedef kt_tensor *distribution(random_source from, kt_ints shape, kt_dtype dtype, double a,
                                double b);

static kt_tensor *uniform(random_source from, kt_ints shape, kt_dtype dtype, double low,
                          double high) {
    kt_tensor *bits = random_bits(from, shape);
    if (dtype == KT_BOOL) return ir_fail(bits->graph, "needs numbers, not bool");
    if (!dtype_is_float(dtype)) return uniform_integers(bits, dtype, low, high);
    double first = rounded(dtype, low), limit = rounded(dtype, high);
    if (low > high || !isfinite(rounded(working_dtype(dtype), limit - first)))
        return ir_fail(bits->graph, "[%g, %g) is no range of %s", low, high,
                       dtype_short_name(dtype));
    kt_tensor *x =
        ir_cast(plus(times(random_unit_interval(bits, dtype), limit - first), first), dtype);
    return at_most(x, fmax(largest_below(dtype, limit), first)); /* rounding can reach the limit */
}

static kt_tensor *unstandardized(kt_tensor *z, kt_dtype dtype, double mean, double stddev) {
    if (!dtype_is_float(dtype)) ir_fail(z->graph, "needs floats, not %s", dtype_short_name(dtype));
    if (!isfinite(mean) || !isfinite(stddev) || stddev < 0)
        ir_fail(z->graph, "no distribution has mean %g and standard deviation %g", mean, stddev);
    return ir_cast(plus(times(z, stddev), mean), dtype);
}

static kt_tensor *normal(random_source from, kt_ints shape, kt_dtype dtype, double mean,
                         double stddev) {
    return unstandardized(random_standard_normal(from, shape, dtype), dtype, mean, stddev);
}

/* Solves erf(z) = y for |z| <= sqrt(2) by Newton's method. The first guess is within 0.04, and the
 * steps bring that to 2e-3, 5e-6, 3e-11 and nothing. */
static kt_tensor *inverse_erf(kt_tensor *y) {
    kt_tensor *z = times(ir_unary(OP_log1p, times(square(y), -1)), -PI / 4);
    z = ir_unary(OP_sqrt, z);
    z = multiply(z, ir_unary(OP_sign, y));
    for (int steps = y->type.dtype == KT_F64 ? 4 : 3; steps; steps--) {
        kt_tensor *excess = subtract(ir_unary(OP_erf, z), y);
        z = subtract(z, multiply(excess, times(ir_unary(OP_exp, square(z)), sqrt(PI) / 2)));
    }
    return z;
}

static kt_tensor *truncated_normal(random_source from, kt_ints shape, kt_dtype dtype, double mean,
                                   double stddev) {
    kt_tensor *centred = plus(random_unit_interval(random_bits(from, shape), dtype), -0.5);
    kt_tensor *z = times(inverse_erf(times(centred, 2 * erf(sqrt(2)))), sqrt(2));
    return unstandardized(clamp(z, -2, 2), dtype, mean, stddev);
}

/* Ops. In each of these `key` is NULL for the form with state. */

static kt_tensor *draw_uniform(kt_graph *g, kt_tensor *key, kt_ints shape,
                               const kt_uniform_options *options) {
    API_OPTIONS(kt_uniform_options, given, options);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    return uniform(random_source_of(g, key, given.seed), shape, dtype, given.minval,
                   value_or(given.maxval, 1));
}

static kt_tensor *draw_normal(kt_graph *g, kt_tensor *key, kt_ints shape, distribution *kind,
                              const kt_normal_options *options) {
    API_OPTIONS(kt_normal_options, given, options);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    return kind(random_source_of(g, key, given.seed), shape, dtype, given.mean,
                value_or(given.stddev, 1));
}

static kt_tensor *drop(kt_graph *g, kt_tensor *key, kt_tensor *x, double level,
                       const kt_dropout_options *options) {
    API_OPTIONS(kt_dropout_options, given, options);
    if (!(level >= 0 && level < 1)) return ir_fail(g, "the level must be in [0, 1), not %g", level);
    ir_type noise = given.noise_shape.items ? ir_type_of(g, KT_U64, given.noise_shape) : x->type;
    int skipped = x->type.rank - noise.rank;
    if (skipped < 0) return ir_fail(g, "the noise shape has more axes than the input");
    for (int axis = 0; axis < noise.rank; axis++)
        if (noise.dims[axis] == -1) noise.dims[axis] = x->type.dims[skipped + axis];

    kt_tensor *kept = ir_cast(times(formula_float(x), 1 / (1 - level)), x->type.dtype);
    kt_tensor *bits =
        random_bits(random_source_of(g, key, given.seed), (kt_ints){noise.rank, noise.dims});
    kt_tensor *is_dropped = ir_broadcast(random_trial(bits, level), ir_shape(x));
    return level == 0 ? ir_unless_failed(x) : except_where(is_dropped, kept);
}

static kt_tensor *draw_variable(kt_graph *g, const char *name, kt_ints shape, distribution *kind,
                                double a, double b, const kt_random_variable_options *options) {
    API_OPTIONS(kt_random_variable_options, given, options);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    return kt_variable_from(name, kind(random_initial_source(g, given.seed), shape, dtype, a, b),
                            given.variable);
}

kt_tensor *kt_random_uniform(kt_graph *graph, kt_ints shape, const kt_uniform_options *options) {
    API_SOURCE(graph);
    return draw_uniform(g, NULL, shape, options);
}

kt_tensor *kt_random_normal(kt_graph *graph, kt_ints shape, const kt_normal_options *options) {
    API_SOURCE(graph);
    return draw_normal(g, NULL, shape, normal, options);
}

kt_tensor *kt_truncated_normal(kt_graph *graph, kt_ints shape, const kt_normal_options *options) {
    API_SOURCE(graph);
    return draw_normal(g, NULL, shape, truncated_normal, options);
}

kt_tensor *kt_dropout(kt_tensor *x, double level, const kt_dropout_options *options) {
    API_OP(x);
    return drop(g, NULL, x, level, options);
}

kt_tensor *kt_stateless_random_uniform(kt_tensor *key, kt_ints shape,
                                       const kt_uniform_options *options) {
    API_OP(key);
    return draw_uniform(g, key, shape, options);
}

kt_tensor *kt_stateless_random_normal(kt_tensor *key, kt_ints shape,
                                      const kt_normal_options *options) {
    API_OP(key);
    return draw_normal(g, key, shape, normal, options);
}

kt_tensor *kt_stateless_truncated_normal(kt_tensor *key, kt_ints shape,
                                         const kt_normal_options *options) {
    API_OP(key);
    return draw_normal(g, key, shape, truncated_normal, options);
}

kt_tensor *kt_stateless_random_bits(kt_tensor *key, kt_ints shape) {
    API_OP(key);
    return random_bits(random_source_of(g, key, (kt_optional){0}), shape);
}

kt_tensor *kt_stateless_dropout(kt_tensor *key, kt_tensor *x, double level,
                                const kt_dropout_options *options) {
    API_OP(key, x);
    return drop(g, key, x, level, options);
}

kt_tensor *kt_random_uniform_variable(kt_graph *graph, const char *name, kt_ints shape, double low,
                                      double high, const kt_random_variable_options *options) {
    API_SOURCE(graph);
    return draw_variable(g, name, shape, uniform, low, high, options);
}

kt_tensor *kt_random_normal_variable(kt_graph *graph, const char *name, kt_ints shape, double mean,
                                     double scale, const kt_random_variable_options *options) {
    API_SOURCE(graph);
    return draw_variable(g, name, shape, normal, mean, scale, options);
}

kt_tensor *kt_truncated_normal_variable(kt_graph *graph, const char *name, kt_ints shape,
                                        double mean, double scale,
                                        const kt_random_variable_options *options) {
    API_SOURCE(graph);
    return draw_variable(g, name, shape, truncated_normal, mean, scale, options);
}
