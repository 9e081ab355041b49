/* Random ops: elementwise chains on Philox of each element's index, a stream and a key. */
#include "keratin/random.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "frontend/formula.h"
#include "frontend/settings.h"
#include "frontend/state.h"
#include "frontend/variables.h"
#include "runtime/abi.h"

typedef struct random_streams {
    kt_tensor *calls; /* the one update of KT_RT_RANDOM_CALLS, which every unseeded op reads */
    uint64_t unseeded_ops, seeded_ops;
} random_streams;

/* Two u64 scalars that decide every element of a draw. */
typedef struct {
    kt_tensor *key, *stream;
} source;

/* Sources */

static kt_tensor *u64(kt_graph *g, uint64_t value) {
    return ir_scalar(g, KT_U64, (scalar){.u = value});
}

static kt_tensor *philox(kt_tensor *index, kt_tensor *stream, kt_tensor *key) {
    return ir_elementwise(OP_philox, KT_LIST(index, stream, key));
}

static kt_tensor *state_variable(kt_graph *g, const char *name) {
    return variable_named(g, name, (ir_type){.dtype = KT_U64}, 0);
}

/* A counter's next value, which a call stores when it commits. It is outside any loop or branch. */
static kt_tensor *advance(kt_graph *g, const char *name) {
    kt_tensor *one = u64(g, 1), *next = add(state_variable(g, name), one);
    kt_tensor *stored = ir_assign(next, name);
    if (!ir_failed(g)) one->is_global = next->is_global = stored->is_global = true;
    return stored;
}

static random_streams *streams_of(kt_graph *g) {
    frontend *state = frontend_of(g);
    if (state && !state->random) state->random = NEW(&g->memory, random_streams);
    return ir_failed(g) || !state ? NULL : state->random;
}

/* A whole number from -2^63 to 2^64, modulo 2^64. */
static uint64_t wrapped(double whole) {
    return whole < 0 ? (uint64_t)(int64_t)whole : whole < 0x1p64 ? (uint64_t)whole : 0;
}

static kt_tensor *seed_key(kt_graph *g, double seed) {
    if (seed != trunc(seed) || seed < -0x1p63 || seed > 0x1p64)
        return ir_fail(g, "the seed must be a whole number of 64 bits, not %g", seed);
    return u64(g, wrapped(seed));
}

static source graph_source(kt_graph *g, random_streams *streams, uint64_t ordinal) {
    kt_tensor *seed = state_variable(g, KT_RT_RANDOM_SEED);
    if (!streams->calls || streams->calls->is_poison)
        streams->calls = advance(g, KT_RT_RANDOM_CALLS);
    kt_tensor *index = u64(g, ordinal);
    return (source){philox(index, u64(g, 0), seed), streams->calls};
}

/* For an op that draws afresh in each call and each iteration. */
static source running_source(kt_graph *g, kt_optional seed) {
    random_streams *streams = streams_of(g);
    if (!streams) return (source){&g->poison, &g->poison};
    source from;
    if (is_given(seed)) {
        from.key = seed_key(g, seed.value);
        from.stream = advance(
            g, text_format(&g->memory, KT_RT_RANDOM_CALLS "_%" PRIu64, ++streams->seeded_ops));
    } else {
        from = graph_source(g, streams, ++streams->unseeded_ops);
    }
    for (const loop_trace *loop = g->frontend->loop; loop; loop = loop->outer)
        from.stream = philox(ir_cast(loop->iteration, KT_U64), from.stream, from.key);
    return from;
}

/* For a variable. Each is drawn in a call of its own, so they can all share the ordinal 0. */
static source initial_source(kt_graph *g, kt_optional seed) {
    random_streams *streams = streams_of(g);
    if (!streams) return (source){&g->poison, &g->poison};
    if (!is_given(seed)) return graph_source(g, streams, 0);
    kt_tensor *key = seed_key(g, seed.value);
    return (source){key, u64(g, 1)};
}

/* `key` is NULL for an op with state. */
static source source_of(kt_graph *g, kt_tensor *key, kt_optional seed) {
    if (!key) return running_source(g, seed);
    kt_dim count = ir_element_count(g, &key->type);
    if (is_given(seed)) ir_fail(g, "takes a key, and so no seed");
    if (!dtype_is_integer(key->type.dtype) || count < 1 || count > 2)
        ir_fail(g, "the key must be one or two integers");
    kt_tensor *words = ir_reshape(ir_cast(key, KT_U64), KT_SHAPE(count));
    kt_tensor *first = ir_reshape(ir_slice_axis(words, 0, 0, 1), KT_SCALAR);
    return (source){first,
                    count == 2 ? ir_reshape(ir_slice_axis(words, 0, 1, 1), KT_SCALAR) : u64(g, 0)};
}

kt_status kt_set_random_seed(kt_graph *graph, uint64_t seed) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return api_status(g);
    const uint64_t no_calls = 0;
    kt_set_value(state_variable(g, KT_RT_RANDOM_SEED), &seed, sizeof seed);
    return kt_set_value(state_variable(g, KT_RT_RANDOM_CALLS), &no_calls, sizeof no_calls);
}

/* Distributions */

static kt_tensor *random_bits(source from, kt_ints shape) {
    kt_graph *g = from.key->graph;
    ir_type type = ir_type_of(g, KT_U64, shape);
    if (!ir_check_sizes(g, shape)) return &g->poison;
    for (int axis = 0; axis < type.rank; axis++)
        ir_require_at_least(g, type.dims[axis], 0, "a size");
    kt_tensor *flat = ir_iota(g, (ir_type){KT_U64, 1, {ir_element_count(g, &type)}}, 0);
    return philox(ir_reshape(flat, (kt_ints){type.rank, type.dims}), from.stream, from.key);
}

static kt_tensor *shift_right(kt_tensor *x, int count) {
    return ir_binary(OP_shift_right, x, ir_number_like(x, count));
}

/* Uniform in [0, 1), in the working dtype. An f32 takes the low word, to keep vectors narrow. The
 * way through a signed type is because x86 has no instruction to convert an unsigned one. */
static kt_tensor *unit_interval(kt_tensor *bits, kt_dtype dtype) {
    if (dtype == KT_F64)
        return times(ir_cast(ir_bitcast(shift_right(bits, 11), KT_I64), KT_F64), 0x1p-53);
    kt_tensor *word = ir_cast(bits, KT_U32);
    return times(ir_cast(ir_bitcast(shift_right(word, 8), KT_I32), KT_F32), 0x1p-24);
}

/* True with probability p, to the nearest 2^-32. */
static kt_tensor *trial(kt_tensor *bits, double p) {
    kt_tensor *word = ir_cast(bits, KT_U32);
    double threshold = round(p * 0x1p32);
    if (threshold > UINT32_MAX) return ir_binary(OP_equal, word, word);
    return ir_binary(OP_less, word, ir_number_like(word, threshold));
}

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
    kt_tensor *offset = ir_binary(OP_rem, bits, u64(g, wrapped(high) - wrapped(low)));
    return ir_cast(add(offset, u64(g, wrapped(low))), dtype);
}

/* Each distribution has two parameters, and a dtype that is not the default. */
typedef kt_tensor *distribution(source from, kt_ints shape, kt_dtype dtype, double a, double b);

static kt_tensor *uniform(source from, kt_ints shape, kt_dtype dtype, double low, double high) {
    kt_tensor *bits = random_bits(from, shape);
    if (dtype == KT_BOOL) return ir_fail(bits->graph, "needs numbers, not bool");
    if (!dtype_is_float(dtype)) return uniform_integers(bits, dtype, low, high);
    double first = rounded(dtype, low), limit = rounded(dtype, high);
    if (low > high || !isfinite(rounded(working_dtype(dtype), limit - first)))
        return ir_fail(bits->graph, "[%g, %g) is no range of %s", low, high,
                       dtype_short_name(dtype));
    kt_tensor *x = ir_cast(plus(times(unit_interval(bits, dtype), limit - first), first), dtype);
    return at_most(x, fmax(largest_below(dtype, limit), first)); /* rounding can reach the limit */
}

static kt_tensor *unstandardized(kt_tensor *z, kt_dtype dtype, double mean, double stddev) {
    if (!dtype_is_float(dtype)) ir_fail(z->graph, "needs floats, not %s", dtype_short_name(dtype));
    if (!isfinite(mean) || !isfinite(stddev) || stddev < 0)
        ir_fail(z->graph, "no distribution has mean %g and standard deviation %g", mean, stddev);
    return ir_cast(plus(times(z, stddev), mean), dtype);
}

/* Box and Muller's method. One draw has the bits for two f32 uniforms, but not for two f64. */
static kt_tensor *normal(source from, kt_ints shape, kt_dtype dtype, double mean, double stddev) {
    kt_tensor *bits = random_bits(from, shape);
    kt_tensor *more =
        dtype == KT_F64 ? random_bits((source){ir_unary(OP_bit_not, from.key), from.stream}, shape)
                        : shift_right(bits, 32);
    kt_tensor *logarithm = ir_unary(OP_log, one_minus(unit_interval(bits, dtype)));
    kt_tensor *radius = ir_unary(OP_sqrt, times(logarithm, -2));
    kt_tensor *angle = times(unit_interval(more, dtype), 2 * PI);
    return unstandardized(multiply(radius, ir_unary(OP_cos, angle)), dtype, mean, stddev);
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

static kt_tensor *truncated_normal(source from, kt_ints shape, kt_dtype dtype, double mean,
                                   double stddev) {
    kt_tensor *centred = plus(unit_interval(random_bits(from, shape), dtype), -0.5);
    kt_tensor *z = times(inverse_erf(times(centred, 2 * erf(sqrt(2)))), sqrt(2));
    return unstandardized(clamp(z, -2, 2), dtype, mean, stddev);
}

/* Ops. In each of these `key` is NULL for the form with state. */

static kt_tensor *draw_uniform(kt_graph *g, kt_tensor *key, kt_ints shape,
                               const kt_uniform_options *options) {
    API_OPTIONS(kt_uniform_options, given, options);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    return uniform(source_of(g, key, given.seed), shape, dtype, given.minval,
                   value_or(given.maxval, 1));
}

static kt_tensor *draw_normal(kt_graph *g, kt_tensor *key, kt_ints shape, distribution *kind,
                              const kt_normal_options *options) {
    API_OPTIONS(kt_normal_options, given, options);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    return kind(source_of(g, key, given.seed), shape, dtype, given.mean, value_or(given.stddev, 1));
}

static kt_tensor *draw_binomial(kt_graph *g, kt_tensor *key, kt_ints shape,
                                const kt_binomial_options *options) {
    API_OPTIONS(kt_binomial_options, given, options);
    if (!(given.p >= 0 && given.p <= 1)) return ir_fail(g, "p must be in [0, 1], not %g", given.p);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    return ir_cast(trial(random_bits(source_of(g, key, given.seed), shape), given.p), dtype);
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
    kt_tensor *bits = random_bits(source_of(g, key, given.seed), (kt_ints){noise.rank, noise.dims});
    kt_tensor *is_dropped = ir_broadcast(trial(bits, level), ir_shape(x));
    return level == 0 ? ir_unless_failed(x) : except_where(is_dropped, kept);
}

static kt_tensor *draw_variable(kt_graph *g, const char *name, kt_ints shape, distribution *kind,
                                double a, double b, const kt_random_variable_options *options) {
    API_OPTIONS(kt_random_variable_options, given, options);
    kt_dtype dtype = settings_dtype(g, given.dtype);
    return kt_variable_from(name, kind(initial_source(g, given.seed), shape, dtype, a, b),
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

kt_tensor *kt_random_binomial(kt_graph *graph, kt_ints shape, const kt_binomial_options *options) {
    API_SOURCE(graph);
    return draw_binomial(g, NULL, shape, options);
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

kt_tensor *kt_stateless_random_binomial(kt_tensor *key, kt_ints shape,
                                        const kt_binomial_options *options) {
    API_OP(key);
    return draw_binomial(g, key, shape, options);
}

kt_tensor *kt_stateless_random_bits(kt_tensor *key, kt_ints shape) {
    API_OP(key);
    return random_bits(source_of(g, key, (kt_optional){0}), shape);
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
