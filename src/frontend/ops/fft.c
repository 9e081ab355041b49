/* A length is a product of small radices, and each radix is one stage: a rotation of every element,
 * and a dot with a small matrix. That is more arithmetic than butterflies do, but it runs at the
 * speed of a matrix product, and a million points take four stages. The tables are computed from
 * iotas, so a saved graph stays small, and compiled code makes them once. */
#include "frontend/ops/fft.h"

enum {
    LARGEST_RADIX = 32, /* a stage costs 8 flops a point for each unit of its radix */
    LARGEST_PRIME = 97, /* above this, a convolution is cheaper than a stage of its own */
    MOST_STAGES = 16,   /* enough for four times LONGEST_FFT, since any two radices exceed 32 */
    OPEN_STAGES = 4,    /* each adds to the degree of the sizes' polynomials */
};

kt_tensor *with_size(kt_tensor *x, int axis, kt_dim size) {
    dim_pool *dims = &x->graph->dims;
    kt_dim kept = dim_min(dims, x->type.dims[axis], size);
    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    after[axis] = dim_sub(dims, size, kept);
    return ir_pad(ir_slice_axis(x, axis, 0, kept), ir_number_like(x, 0),
                  (kt_ints){x->type.rank, before}, (kt_ints){x->type.rank, after}, KT_EMPTY);
}

/* Angles. They are f64, and count whole turns. */

static kt_tensor *positions(kt_graph *g, kt_dtype dtype, kt_dim count, int later_axes) {
    return formula_append_axes(ir_iota(g, (ir_type){dtype, 1, {count}}, 0), later_axes);
}

/* Whole turns are dropped in integers, so the error does not grow with the steps. */
static kt_tensor *angle_of(kt_tensor *steps, kt_dim steps_a_turn, int sign) {
    kt_graph *g = steps->graph;
    steps = ir_binary(OP_rem, steps, ir_size(g, KT_I64, steps_a_turn));
    return times(divide(ir_cast(steps, KT_F64), ir_size(g, KT_F64, steps_a_turn)), sign);
}

/* As the sine of the way to the nearest zero, which is exact at every quarter of a turn. */
static kt_tensor *cosine(kt_tensor *angle, kt_dtype dtype) {
    kt_tensor *from_peak = ir_unary(OP_abs, subtract(angle, ir_unary(OP_round, angle)));
    return ir_cast(ir_unary(OP_sin, times(plus(from_peak, -0.25), -2 * PI)), dtype);
}

static kt_tensor *sine(kt_tensor *angle, kt_dtype dtype) {
    return cosine(plus(angle, -0.25), dtype);
}

/* Complex arithmetic, on tensors that have both parts */

/* z * (real + i * imag). The factors broadcast over the parts. */
static kt_tensor *complex_product(kt_tensor *z, kt_tensor *real, kt_tensor *imag) {
    kt_tensor *part = positions(z->graph, z->type.dtype, 2, z->type.rank - PART_AXIS - 1);
    kt_tensor *crossed = multiply(ir_reverse(z, KT_AXES(PART_AXIS)), imag);
    return add(multiply(z, real), multiply(crossed, plus(times(part, 2), -1)));
}

static kt_tensor *rotated(kt_tensor *z, kt_tensor *angle) {
    return complex_product(z, cosine(angle, z->type.dtype), sine(angle, z->type.dtype));
}

/* Plans */

typedef struct {
    int stages; /* 0 if the length has no plan */
    kt_dim radices[MOST_STAGES];
} plan;

/* Deals the prime factors, from the largest down, each to the stage with the least radix so far. */
static bool deal_factors(plan *p, int64_t length) {
    for (int i = 0; i < p->stages; i++)
        p->radices[i] = 1;
    for (int64_t factor = LARGEST_PRIME; factor > 1; factor--) {
        bool is_prime = true;
        for (int64_t divisor = 2; divisor * divisor <= factor; divisor++)
            is_prime &= factor % divisor != 0;
        for (; is_prime && length % factor == 0; length /= factor) {
            kt_dim *least = p->radices;
            for (int i = 1; i < p->stages; i++)
                if (p->radices[i] < *least) least = &p->radices[i];
            if (*least > 1 && *least * factor > LARGEST_RADIX) return false;
            *least *= factor;
        }
    }
    return length == 1;
}

static plan plan_for(kt_dim length) {
    for (plan p = {1}; dim_is_constant(length) && p.stages <= MOST_STAGES; p.stages++)
        if (deal_factors(&p, length)) return p;
    return (plan){0};
}

/* For any length from `least` up. A plain one is rounded up by less than a sixteenth. For an open
 * one, the radices are open sizes too, so the work follows the real length and not its maximum. */
static plan plan_for_at_least(dim_pool *dims, kt_dim least) {
    if (dim_is_constant(least)) {
        int64_t unit = 1;
        while (unit * LARGEST_RADIX < least)
            unit *= 2;
        return plan_for(round_up(least, unit));
    }
    plan p = {0};
    for (int64_t done = 1; p.stages < OPEN_STAGES; done *= LARGEST_RADIX) {
        kt_dim rest = dim_max(dims, dim_ceil_div(dims, least, done), 1);
        bool is_last = p.stages == OPEN_STAGES - 1 || dim_highest(dims, rest) <= LARGEST_RADIX;
        p.radices[p.stages++] = is_last ? rest : dim_min(dims, rest, LARGEST_RADIX);
        if (is_last) break;
    }
    return p;
}

/* Stages, in Stockham's order, which needs no reversal of digits.
 *
 * Between two stages z is [signals, parts, rest, done]: row j holds the transform, of length
 * `done`, of the samples j, j + rest, j + 2 rest and so on. A stage joins `radix` rows into one. */

/* [input parts, inputs, output parts, outputs]. The imaginary part is a quarter of a turn ahead. */
static kt_tensor *stage_matrix(const kt_tensor *z, fft_request stage) {
    kt_graph *g = z->graph;
    kt_tensor *steps = multiply(positions(g, KT_I64, z->type.dims[SAMPLE_AXIS], 2),
                                positions(g, KT_I64, stage.outputs, 0));
    kt_tensor *quarters = subtract(positions(g, KT_F64, z->type.dims[PART_AXIS], 3),
                                   positions(g, KT_F64, stage.parts, 1));
    return cosine(add(angle_of(steps, stage.length, stage.sign), times(quarters, 0.25)),
                  z->type.dtype);
}

/* From [signals, parts, inputs, rest, done] to [signals, parts, rest, outputs, done]. */
static kt_tensor *run_stage(kt_tensor *z, fft_request stage) {
    enum { SIGNAL, NEW_PART, REST, OUTPUT, DONE, OLD_PART, INPUT };
    kt_graph *g = z->graph;
    kt_dim done = z->type.dims[DONE];
    if (done != 1) {
        kt_tensor *steps =
            multiply(positions(g, KT_I64, stage.length, 2), positions(g, KT_I64, done, 0));
        z = rotated(z, angle_of(steps, dim_mul(&g->dims, stage.length, done), stage.sign));
    }
    return ir_dot(z, KT_INTS(SIGNAL, OLD_PART, INPUT, REST, DONE), stage_matrix(z, stage),
                  KT_INTS(OLD_PART, INPUT, NEW_PART, OUTPUT), DONE + 1);
}

/* How many of `radix` rows, each of `width`, hold the first `count` elements. */
static kt_dim rows_for(kt_dim count, kt_dim width, kt_dim radix) {
    bool is_plain = dim_is_constant(count) && dim_is_constant(width) && dim_is_constant(radix);
    return is_plain ? MAX(ceil_div(count, width), 1) : radix;
}

/* The first stage skips the inputs that are zeros, and the last the outputs that nobody wants. */
static kt_tensor *run_plan(kt_tensor *z, const plan *p, fft_request request) {
    kt_graph *g = z->graph;
    kt_dim signals = z->type.dims[SIGNAL_AXIS], done = 1;
    for (int i = 0; i < p->stages && !ir_failed(g); i++) {
        kt_dim radix = p->radices[i], inputs = radix;
        kt_dim rest = dim_product(&g->dims, p->radices + i + 1, p->stages - i - 1);
        fft_request stage = {radix, request.sign, radix, 2};
        if (i == 0) {
            inputs = rows_for(z->type.dims[SAMPLE_AXIS], rest, radix);
            z = with_size(z, SAMPLE_AXIS, dim_mul(&g->dims, inputs, rest));
        }
        if (i == p->stages - 1) {
            stage.outputs = rows_for(request.outputs, done, radix);
            stage.parts = request.parts;
        }
        z = ir_reshape(z, KT_SHAPE(signals, z->type.dims[PART_AXIS], inputs, rest, done));
        z = run_stage(z, stage);
        done = dim_mul(&g->dims, done, stage.outputs);
    }
    z = ir_reshape(z, KT_SHAPE(signals, request.parts, done));
    return ir_slice_axis(z, SAMPLE_AXIS, 0, request.outputs);
}

/* Bluestein's algorithm, for a length without a plan. As 2jk = j^2 + k^2 - (k - j)^2, a transform
 * is a convolution with a chirp between two rotations, and a convolution can be made at any length
 * that is long enough. */

static kt_tensor *chirp(kt_tensor *at, fft_request request) {
    return angle_of(square(at), dim_mul(&at->graph->dims, request.length, 2), request.sign);
}

/* [1, 2, period]: the lags from 0 up at the start, and the negative ones at the end. */
static kt_tensor *chirp_filter(const kt_tensor *z, kt_dim period, fft_request request) {
    kt_graph *g = z->graph;
    kt_tensor *at = positions(g, KT_I64, period, 0);
    kt_tensor *is_ahead = ir_binary(OP_less, at, ir_size(g, KT_I64, request.outputs));
    kt_tensor *lag = ir_select(is_ahead, at, subtract(ir_size(g, KT_I64, period), at));
    kt_tensor *angle = add(chirp(lag, request), times(positions(g, KT_F64, 2, 1), 0.25));
    return ir_reshape(cosine(angle, z->type.dtype), KT_SHAPE(1, 2, period));
}

static kt_tensor *by_convolution(kt_tensor *z, fft_request request) {
    kt_graph *g = z->graph;
    kt_dim inputs = z->type.dims[SAMPLE_AXIS];
    kt_dim lags = dim_add(&g->dims, dim_max(&g->dims, inputs, 1), request.outputs);
    plan p = plan_for_at_least(&g->dims, dim_sub(&g->dims, lags, 1));
    kt_dim period = dim_product(&g->dims, p.radices, p.stages);
    fft_request forward = {period, -1, period, 2}, backward = {period, 1, request.outputs, 2};

    kt_tensor *filter = run_plan(chirp_filter(z, period, request), &p, forward);
    filter = divide(filter, ir_size(g, z->type.dtype, period));
    z = rotated(with_size(z, PART_AXIS, 2), chirp(positions(g, KT_I64, inputs, 0), request));
    z = complex_product(run_plan(z, &p, forward), ir_slice_axis(filter, PART_AXIS, 0, 1),
                        ir_slice_axis(filter, PART_AXIS, 1, 1));
    z = run_plan(z, &p, backward);
    z = rotated(z, chirp(positions(g, KT_I64, request.outputs, 0), request));
    return ir_slice_axis(z, PART_AXIS, 0, request.parts);
}

kt_tensor *fft(kt_tensor *z, fft_request request) {
    if (ir_failed(z->graph)) return &z->graph->poison;
    plan p = plan_for(request.length);
    return p.stages ? run_plan(z, &p, request) : by_convolution(z, request);
}
