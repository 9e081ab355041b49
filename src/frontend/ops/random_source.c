#include "frontend/ops/random_source.h"

#include <inttypes.h>
#include <math.h>

#include "frontend/formula.h"
#include "frontend/state.h"
#include "frontend/variables.h"
#include "runtime/abi.h"

typedef struct random_streams {
    kt_tensor *calls; /* the one update of KT_RT_RANDOM_CALLS, which every unseeded op reads */
    uint64_t unseeded_ops, seeded_ops;
} random_streams;

static kt_tensor *u64(kt_graph *g, uint64_t value) {
    return ir_scalar(g, KT_U64, (scalar){.u = value});
}

static kt_tensor *philox(kt_tensor *index, kt_tensor *stream, kt_tensor *key) {
    return ir_elementwise(OP_philox, KT_LIST(index, stream, key));
}

random_source random_fork(random_source from, kt_tensor *number) {
    return (random_source){from.key, philox(ir_cast(number, KT_U64), from.stream, from.key)};
}

random_source random_part(random_source from, int number) {
    return random_fork(from, u64(from.key->graph, (uint64_t)number));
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

static kt_tensor *seed_key(kt_graph *g, double seed) {
    if (seed != trunc(seed) || seed < -0x1p63 || seed > 0x1p64)
        return ir_fail(g, "the seed must be a whole number of 64 bits, not %g", seed);
    return u64(g, wrapped(seed));
}

static random_source graph_source(kt_graph *g, random_streams *streams, uint64_t ordinal) {
    kt_tensor *seed = state_variable(g, KT_RT_RANDOM_SEED);
    if (!streams->calls || streams->calls->is_poison)
        streams->calls = advance(g, KT_RT_RANDOM_CALLS);
    kt_tensor *index = u64(g, ordinal);
    return (random_source){philox(index, u64(g, 0), seed), streams->calls};
}

/* For an op that draws afresh in each call and each iteration. */
static random_source running_source(kt_graph *g, kt_optional seed) {
    random_streams *streams = streams_of(g);
    if (!streams) return (random_source){&g->poison, &g->poison};
    random_source from;
    if (is_given(seed)) {
        from.key = seed_key(g, seed.value);
        from.stream = advance(
            g, text_format(&g->memory, KT_RT_RANDOM_CALLS "_%" PRIu64, ++streams->seeded_ops));
    } else {
        from = graph_source(g, streams, ++streams->unseeded_ops);
    }
    for (const loop_trace *loop = g->frontend->loop; loop; loop = loop->outer)
        from = random_fork(from, loop->iteration);
    return from;
}

/* Each variable is drawn in a call of its own, so they can all share the ordinal 0. */
random_source random_initial_source(kt_graph *g, kt_optional seed) {
    random_streams *streams = streams_of(g);
    if (!streams) return (random_source){&g->poison, &g->poison};
    if (!is_given(seed)) return graph_source(g, streams, 0);
    kt_tensor *key = seed_key(g, seed.value);
    return (random_source){key, u64(g, 1)};
}

random_source random_source_of(kt_graph *g, kt_tensor *key, kt_optional seed) {
    if (!key) return running_source(g, seed);
    kt_dim count = ir_element_count(g, &key->type);
    if (is_given(seed)) ir_fail(g, "takes a key, and so no seed");
    if (!dtype_is_integer(key->type.dtype) || count < 1 || count > 2)
        ir_fail(g, "the key must be one or two integers");
    kt_tensor *words = ir_reshape(ir_cast(key, KT_U64), KT_SHAPE(count));
    kt_tensor *first = ir_reshape(ir_slice_axis(words, 0, 0, 1), KT_SCALAR);
    return (random_source){first, count == 2 ? ir_reshape(ir_slice_axis(words, 0, 1, 1), KT_SCALAR)
                                             : u64(g, 0)};
}

kt_status kt_set_random_seed(kt_graph *graph, uint64_t seed) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return api_status(g);
    const uint64_t no_calls = 0;
    kt_set_value(state_variable(g, KT_RT_RANDOM_SEED), &seed, sizeof seed);
    return kt_set_value(state_variable(g, KT_RT_RANDOM_CALLS), &no_calls, sizeof no_calls);
}

kt_tensor *random_bits(random_source from, kt_ints shape) {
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

/* An f32 takes the low word, to keep vectors narrow. The
 * way through a signed type is because x86 has no instruction to convert an unsigned one. */
kt_tensor *random_unit_interval(kt_tensor *bits, kt_dtype dtype) {
    if (dtype == KT_F64)
        return times(ir_cast(ir_bitcast(shift_right(bits, 11), KT_I64), KT_F64), 0x1p-53);
    kt_tensor *word = ir_cast(bits, KT_U32);
    return times(ir_cast(ir_bitcast(shift_right(word, 8), KT_I32), KT_F32), 0x1p-24);
}

kt_tensor *random_trial(kt_tensor *bits, double p) {
    kt_tensor *word = ir_cast(bits, KT_U32);
    double threshold = round(p * 0x1p32);
    if (threshold > UINT32_MAX) return ir_binary(OP_equal, word, word);
    return ir_binary(OP_less, word, ir_number_like(word, threshold));
}

/* Box and Muller's method. One draw has the bits for two f32 uniforms, but not for two f64. */
kt_tensor *random_standard_normal(random_source from, kt_ints shape, kt_dtype dtype) {
    kt_tensor *bits = random_bits(from, shape);
    kt_tensor *more =
        dtype == KT_F64
            ? random_bits((random_source){ir_unary(OP_bit_not, from.key), from.stream}, shape)
            : shift_right(bits, 32);
    kt_tensor *logarithm = ir_unary(OP_log, one_minus(random_unit_interval(bits, dtype)));
    kt_tensor *radius = ir_unary(OP_sqrt, times(logarithm, -2));
    kt_tensor *angle = times(random_unit_interval(more, dtype), 2 * PI);
    return multiply(radius, ir_unary(OP_cos, angle));
}

kt_tensor *random_shares(random_source from, kt_ints shape) {
    return random_unit_interval(random_bits(from, shape), KT_F64);
}

kt_tensor *random_parameter(kt_tensor *x, kt_ints shape) {
    if (!api_check_ints(x->graph, shape, "the shape") || !ir_check_sizes(x->graph, shape))
        return &x->graph->poison;
    return ir_broadcast(ir_cast(x, KT_F64), shape);
}
