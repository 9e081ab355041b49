/* The elementwise ops, one element at a time.
 *
 * Floats are computed in f64 and rounded on storing, which for arithmetic and square roots gives
 * the bits that the narrower type would. Integers are computed in 64 bits and wrap on storing. */
#include <math.h>

#include "ir/interpreter_rules.h"
#include "runtime/for_compiler.h"

typedef struct {
    kt_dtype dtype, result_dtype;
    scalar a, b, c;
} element;

static scalar real(double value) {
    return (scalar){.f = value};
}

static scalar bits(uint64_t value) {
    return (scalar){.u = value};
}

static bool is_float(const element *e) {
    return dtype_is_float(e->dtype);
}

static bool is_negative_integer(const element *e, scalar x) {
    return dtype_is_signed(e->dtype) && x.i < 0;
}

static bool is_nan(const element *e, scalar x) {
    return is_float(e) && isnan(x.f);
}

static bool is_below(const element *e, scalar x, scalar y) {
    if (is_float(e)) return x.f < y.f;
    return dtype_is_signed(e->dtype) ? x.i < y.i : x.u < y.u;
}

static scalar compute_identity(const element *e) {
    return e->a;
}

#define compute_stop_gradient compute_identity
#define compute_bitcast compute_identity

static scalar compute_cast(const element *e) {
    return scalar_cast(e->result_dtype, e->dtype, e->a);
}

static scalar compute_neg(const element *e) {
    return is_float(e) ? real(-e->a.f) : bits(-e->a.u);
}

static scalar compute_abs(const element *e) {
    if (is_float(e)) return real(fabs(e->a.f));
    return is_negative_integer(e, e->a) ? bits(-e->a.u) : e->a;
}

static scalar compute_sign(const element *e) {
    if (is_float(e)) return e->a.f == 0 || isnan(e->a.f) ? e->a : real(copysign(1, e->a.f));
    return is_negative_integer(e, e->a) ? (scalar){.i = -1} : bits(e->a.u != 0);
}

static double logistic(double x) {
    return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

#define FLOAT_FUNCTION(name, function)               \
    static scalar compute_##name(const element *e) { \
        return real(function(e->a.f));               \
    }
FLOAT_FUNCTION(floor, floor)
FLOAT_FUNCTION(ceil, ceil)
FLOAT_FUNCTION(round, nearbyint)
FLOAT_FUNCTION(sqrt, sqrt)
FLOAT_FUNCTION(exp, exp)
FLOAT_FUNCTION(expm1, expm1)
FLOAT_FUNCTION(log, log)
FLOAT_FUNCTION(log1p, log1p)
FLOAT_FUNCTION(tanh, tanh)
FLOAT_FUNCTION(logistic, logistic)
FLOAT_FUNCTION(erf, erf)
FLOAT_FUNCTION(sin, sin)
FLOAT_FUNCTION(cos, cos)

static scalar compute_add(const element *e) {
    return is_float(e) ? real(e->a.f + e->b.f) : bits(e->a.u + e->b.u);
}

static scalar compute_sub(const element *e) {
    return is_float(e) ? real(e->a.f - e->b.f) : bits(e->a.u - e->b.u);
}

static scalar compute_mul(const element *e) {
    return is_float(e) ? real(e->a.f * e->b.f) : bits(e->a.u * e->b.u);
}

static scalar compute_div(const element *e) {
    if (is_float(e)) return real(e->a.f / e->b.f);
    if (e->b.u == 0) return bits(0);
    if (!dtype_is_signed(e->dtype)) return bits(e->a.u / e->b.u);
    return e->b.i == -1 ? bits(-e->a.u) : (scalar){.i = e->a.i / e->b.i};
}

static scalar compute_rem(const element *e) {
    if (is_float(e)) return real(fmod(e->a.f, e->b.f));
    return bits(e->a.u - compute_div(e).u * e->b.u);
}

static scalar compute_pow(const element *e) {
    if (is_float(e)) return real(pow(e->a.f, e->b.f));
    if (is_negative_integer(e, e->b) && e->a.i != 1 && e->a.i != -1) return bits(0);
    uint64_t power = 1;
    for (uint64_t base = e->a.u, exponent = e->b.u; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) power *= base;
    return bits(power);
}

static scalar compute_max(const element *e) {
    return is_below(e, e->b, e->a) || is_nan(e, e->a) ? e->a : e->b;
}

static scalar compute_min(const element *e) {
    return is_below(e, e->a, e->b) || is_nan(e, e->a) ? e->a : e->b;
}

static scalar compute_bit_not(const element *e) {
    return bits(~e->a.u);
}

static scalar compute_bit_and(const element *e) {
    return bits(e->a.u & e->b.u);
}

static scalar compute_bit_or(const element *e) {
    return bits(e->a.u | e->b.u);
}

static scalar compute_bit_xor(const element *e) {
    return bits(e->a.u ^ e->b.u);
}

static scalar compute_shift_left(const element *e) {
    return bits(e->b.u < 64 ? e->a.u << e->b.u : 0);
}

static scalar compute_shift_right(const element *e) {
    uint64_t sign = is_negative_integer(e, e->a) ? UINT64_MAX : 0;
    return bits(sign ^ (e->b.u < 64 ? (sign ^ e->a.u) >> e->b.u : 0));
}

static scalar compute_equal(const element *e) {
    return bits(is_float(e) ? e->a.f == e->b.f : e->a.u == e->b.u);
}

static scalar compute_not_equal(const element *e) {
    return bits(!compute_equal(e).u);
}

static scalar compute_less(const element *e) {
    return bits(is_below(e, e->a, e->b));
}

static scalar compute_less_equal(const element *e) {
    return bits(compute_less(e).u || compute_equal(e).u);
}

static scalar compute_select(const element *e) {
    return e->a.u ? e->b : e->c;
}

static scalar compute_philox(const element *e) {
    return bits(kt_rt_philox(e->a.u, e->b.u, e->c.u));
}

static scalar (*const computations[])(const element *) = {
#define X(name, ...) compute_##name,
    IR_ELEMENTWISE_OPS(X)
#undef X
};

scalar interpreter_combine(ir_op op, kt_dtype dtype, scalar a, scalar b) {
    return computations[op](&(element){dtype, dtype, a, b});
}

/* An op that only moves elements reads floats as integers, since widening can change a NaN. */
static kt_dtype dtype_for(ir_op op, kt_dtype dtype) {
    bool moves = op == OP_identity || op == OP_stop_gradient || op == OP_bitcast || op == OP_select;
    if (!moves || !dtype_is_float(dtype)) return dtype;
    return dtype == KT_F64 ? KT_U64 : dtype == KT_F32 ? KT_U32 : KT_U16;
}

kt_status interpret_elementwise(const ir_step *s) {
    const kt_tensor *node = s->node;
    kt_dtype dtypes[3] = {0};
    for (size_t k = 0; k < node->operand_count; k++)
        dtypes[k] = dtype_for(node->op, ir_input(node, k)->type.dtype);
    element e = {dtypes[node->operand_count - 1], dtype_for(node->op, node->type.dtype)};

    for (int64_t i = 0, count = elements_of(&node->type); i < count; i++) {
        e.a = scalar_load(dtypes[0], s->operands[0], i);
        if (node->operand_count > 1) e.b = scalar_load(dtypes[1], s->operands[1], i);
        if (node->operand_count > 2) e.c = scalar_load(dtypes[2], s->operands[2], i);
        scalar_store(e.result_dtype, s->result, i, computations[node->op](&e));
    }
    return KT_OK;
}
