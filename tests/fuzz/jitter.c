#include "tests/fuzz/jitter.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "ir/build.h"
#include "ir/interpreter.h"
#include "ir/rewrite.h"
#include "tests/fuzz/generator.h"

typedef struct {
    double epsilon, least, most;
} format;

static format format_of(kt_dtype dtype) {
    if (dtype == KT_F16) return (format){0x1p-11, 0x1p-24, 65504};
    if (dtype == KT_BF16) return (format){0x1p-8, 0x1p-133, FLT_MAX};
    if (dtype == KT_F32) return (format){0x1p-24, 0x1p-149, FLT_MAX};
    return (format){0x1p-53, 0x1p-1074, DBL_MAX};
}

/* A kernel's inputs are the node's value and then its operands. */
typedef struct {
    const kt_tensor *node;
    noise *source;
    bool is_regrouped; /* a factor may move inside this sum, or it may join a longer one */
    bool spreads_nans; /* in another form, any element may meet a term that is not finite */
} site;

typedef struct {
    noise *source;
    bool fast_math;
    map sites; /* by old node */
} jitterer;

static int64_t count_of(const kt_buffer *x) {
    return (int64_t)(kt_buffer_bytes(x) / kt_dtype_size(x->dtype));
}

static double element(const kt_buffer *x, int64_t i) {
    return x->dtype == KT_F32 ? ((const float *)x->data)[i] : scalar_load(x->dtype, x->data, i).f;
}

/* Writes element `i`, moved by up to `error`. An infinite error means that anything goes. The sign
 * of a NaN always does, and that of a zero if the order of a reduction decides it. */
static void disturb(const kt_op_call *call, int64_t i, double error) {
    const site *s = call->user;
    kt_dtype dtype = call->outputs->dtype;
    double y = element(call->inputs, i), draw = 2 * random_fraction(&s->source->r) - 1;
    double shift = (s->source->is_biased || draw > 0 ? 0.5 : -0.5) * (1 + fabs(draw));
    shift *= s->source->strength;
    if (s->source->flushes && dtype != KT_F64 && y != 0 && fabs(y) < FLT_MIN) error += FLT_MIN;
    if (!isfinite(error))
        y = shift > 0 ? NAN : draw;
    else if (s->source->is_biased && y != 0 && fabs(y) < error)
        y = 0; /* another order may cancel exactly, which no draw would hit */
    else if (error > 0 && isinf(y) && shift < 0 && dtype_is_half(dtype))
        y = copysign(format_of(dtype).most, y);
    else if (error > 0)
        y += shift * (error + format_of(dtype).least +
                      dtype_is_half(dtype) * fabs(y) * format_of(dtype).epsilon);
    else if (isnan(y) || (y == 0 && !ir_has_trait(s->node, IR_ELEMENTWISE)))
        y = copysign(y, shift);
    scalar_store(dtype, call->outputs->data, i, (scalar){.f = y});
}

static double rounding_of(kt_dtype dtype) {
    return 16 * format_of(dtype_is_half(dtype) ? KT_F32 : dtype).epsilon;
}

/* Elementwise ops */

/* Arithmetic that rounds may be fused or regrouped, except in halves, where each op rounds. */
static bool may_round(const kt_op_call *call, ir_op op, int64_t i) {
    if (op >= OP_exp && op <= OP_cos) return element(call->inputs + 1, i) != 0;
    if (op == OP_pow) return true;
    if (op < OP_add || op > OP_div || dtype_is_half(call->outputs->dtype)) return false;
    double y = element(call->inputs, i), a = element(call->inputs + 1, i),
           b = element(call->inputs + 2, i);
    if (op == OP_sub) b = -b;
    if (op == OP_mul) return fma(a, b, -y) != 0;
    return op == OP_div ? fma(y, b, -a) != 0 : y - a != b || y - b != a;
}

static int jitter_elementwise(const kt_op_call *call) {
    const kt_tensor *node = ((const site *)call->user)->node;
    double rounding = rounding_of(node->type.dtype), least = format_of(node->type.dtype).least;
    for (int64_t i = 0, count = count_of(call->outputs); i < count; i++) {
        double y = element(call->inputs, i);
        bool is_inexact = isfinite(y) && may_round(call, node->op, i);
        if (node->op == OP_mul && isinf(y) && isfinite(element(call->inputs + 1, i)) &&
            isfinite(element(call->inputs + 2, i)))
            is_inexact = true; /* inside a multiply-add it does not overflow */
        disturb(call, i, is_inexact ? rounding * fabs(y) + least : 0);
    }
    return 0;
}

/* Sums and products */

/* The lowest bit that is set in any element. */
static double grain_of(const kt_buffer *x) {
    double grain = INFINITY;
    for (int64_t i = 0, count = count_of(x); i < count; i++) {
        int exponent;
        double value = fabs(element(x, i));
        if (value == 0 || !isfinite(value)) continue;
        int zeros = __builtin_ctzll((uint64_t)(frexp(value, &exponent) * 0x1p53));
        grain = fmin(grain, ldexp(1, exponent - 53 + zeros));
    }
    return grain;
}

/* The node again in f64, on `measure` of each element of its float operands. */
static double *measured(const kt_op_call *call, double measure(double)) {
    kt_tensor node = *((const site *)call->user)->node, operands[3], *inputs[3];
    const void *data[3];
    double *copies[3] = {0};
    for (size_t k = 0; k < node.operand_count; k++) {
        const kt_buffer *x = &call->inputs[1 + k];
        operands[k] = *ir_input(&node, k);
        operands[k].type = ir_measured_type(&operands[k]);
        inputs[k] = &operands[k];
        data[k] = x->data;
        if (!dtype_is_float(x->dtype)) continue;
        operands[k].type.dtype = KT_F64;
        data[k] = copies[k] = calloc(count_of(x) + 1, sizeof(double));
        for (int64_t i = 0, count = count_of(x); i < count; i++)
            copies[k][i] = measure(element(x, i));
    }
    node.type = ir_measured_type(&node);
    node.type.dtype = KT_F64;
    node.inputs.items = inputs;
    double *result = calloc(count_of(call->outputs) + 1, sizeof(double));
    ir_interpret_node(&node, data, result);
    for (size_t k = 0; k < node.operand_count; k++)
        free(copies[k]);
    return result;
}

/* At most how many terms an element of the result has. */
static double terms_of(const kt_op_call *call) {
    const kt_tensor *node = ((const site *)call->user)->node;
    const ir_type measured_type = ir_measured_type(ir_input(node, 0)), *x = &measured_type;
    if (node->op == OP_scatter) return 1 + (double)count_of(call->inputs + 2);
    if (node->op == OP_cumulative) return (double)x->dims[ir_single(node->cumulative.axis)];
    double terms = 1;
    if (node->op == OP_dot) {
        for (int axis = 0; axis < x->rank; axis++)
            if (node->dot.left.items[axis] >= node->type.rank) terms *= (double)x->dims[axis];
    } else {
        FOR_EACH (item, node->reduce.axes)
            terms *= (double)(node->op == OP_fold ? *item : x->dims[*item]);
    }
    return terms;
}

static format accumulator_of(const kt_tensor *node) {
    return format_of(dtype_is_half(node->type.dtype) ? KT_F32 : node->type.dtype);
}

static double finite_size(double x) {
    return isfinite(x) ? fabs(x) : 0;
}

static bool has_only_finite_operands(const kt_op_call *call) {
    for (const kt_buffer *x = call->inputs + 1; x < call->inputs + call->input_count; x++)
        for (int64_t i = 0, count = count_of(x); i < count; i++)
            if (!isfinite(element(x, i))) return false;
    return true;
}

static int jitter_sum(const kt_op_call *call) {
    const kt_tensor *node = ((const site *)call->user)->node;
    format f = accumulator_of(node);
    double grain = grain_of(call->inputs + 1), *sizes = measured(call, finite_size);
    if (node->op == OP_dot) grain *= grain_of(call->inputs + 2);
    if (node->op == OP_scatter) grain = fmin(grain, grain_of(call->inputs + 3));
    if (((const site *)call->user)->is_regrouped) grain = 0;
    bool is_lost = ((const site *)call->user)->spreads_nans && !has_only_finite_operands(call);
    double terms = terms_of(call), rounding = f.epsilon * (16 + 2 * sqrt(terms) + terms / 16);
    for (int64_t i = 0, count = count_of(call->outputs); i < count; i++) {
        bool is_exact = !sizes[i] || (sizes[i] * f.epsilon < grain && grain >= f.least);
        double error = is_exact ? 0 : rounding * sizes[i] + terms * f.least;
        disturb(call, i, is_lost || sizes[i] > f.most ? INFINITY : error);
    }
    free(sizes);
    return 0;
}

static double distance_from_one(double x) {
    return x == 0 || !isfinite(x) ? 1 : fmax(fabs(x), 1 / fabs(x));
}

/* In some order, a product may overflow or underflow on the way. */
static int jitter_product(const kt_op_call *call) {
    format f = accumulator_of(((const site *)call->user)->node);
    double *ranges = measured(call, distance_from_one),
           rounding = f.epsilon * (16 + terms_of(call));
    for (int64_t i = 0, count = count_of(call->outputs); i < count; i++)
        disturb(call, i,
                ranges[i] > f.most / 4 ? INFINITY
                                       : rounding * finite_size(element(call->inputs, i)));
    free(ranges);
    return 0;
}

static int jitter_extreme(const kt_op_call *call) {
    for (int64_t i = 0, count = count_of(call->outputs); i < count; i++)
        disturb(call, i, 0);
    return 0;
}

static kt_op_kernel *kernel_for(const kt_tensor *node) {
    if (!dtype_is_float(node->type.dtype) || node->op == OP_select) return NULL;
    if (ir_has_trait(node, IR_ELEMENTWISE)) return jitter_elementwise;
    if (node->op == OP_dot || node->op == OP_fold) return jitter_sum;
    if (node->op != OP_reduce && node->op != OP_cumulative && node->op != OP_scatter) return NULL;
    ir_op combiner = ir_single(node->reduce.combiner);
    return combiner == OP_add ? jitter_sum : combiner == OP_mul ? jitter_product : jitter_extreme;
}

static void mark_regrouped(jitterer *j, const kt_tensor *x, int depth) {
    site *s = map_get_at(&j->sites, x);
    if (s && (x->op == OP_dot || x->op == OP_scatter)) s->is_regrouped = true;
    if (depth && (x->op == OP_add || x->op == OP_sub))
        FOR_EACH (operand, x->inputs)
            mark_regrouped(j, *operand, depth - 1);
}

/* With fewer channels than these, Winograd's form never pays. */
static bool may_be_winograd(const kt_tensor *dot) {
    enum { LEAST_CHANNELS = 15 };
    FOR_EACH (x, dot->inputs) {
        const kt_dim *sizes = (*x)->type.dims;
        if ((*x)->op == OP_windows && (*x)->type.dtype == KT_F32 && (*x)->type.rank == 6 &&
            sizes[3] == 3 && sizes[4] == 3 && sizes[5] >= LEAST_CHANNELS)
            return true;
    }
    return false;
}

/* With less padding or fewer channels than this, leaving out the padding's taps never pays. */
static bool may_skip_taps(const kt_tensor *dot) {
    enum { LEAST_CHANNELS = 22 };
    FOR_EACH (x, dot->inputs) {
        const kt_tensor *padded = (*x)->op == OP_windows ? ir_input(*x, 0) : NULL;
        if (padded && padded->op == OP_pad && channels_of(padded) >= LEAST_CHANNELS &&
            3 * most_elements_of(padded) > 4 * most_elements_of(ir_input(padded, 0)))
            return true;
    }
    return false;
}

static kt_tensor *add_jitter(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    kt_tensor *y = ir_rewrite_keep(r, old, draft), *operands[4] = {y};
    kt_op_kernel *kernel = ir_has_trait(y, IR_TUPLE) || y->is_poison ? NULL : kernel_for(y);
    if (!kernel) return y;
    for (size_t i = 0; i < y->operand_count; i++)
        operands[1 + i] = ir_input(y, i);
    jitterer *j = r->context;
    site *s = arena_copy(r->scratch, &(site){y, j->source}, 1, sizeof *s);
    map_put_at(r->scratch, &j->sites, old, s);
    for (size_t side = 0; side < 2 && old->op == OP_mul; side++)
        if (ir_input(old, !side)->op != OP_parameter) mark_regrouped(j, ir_input(old, side), 4);
    for (size_t side = 0; side < 2 && old->op == OP_add; side++) {
        const kt_tensor *carry = ir_input(old, !side), *term = ir_input(old, side);
        site *sum = carry->op == OP_parameter && !carry->text ? map_get_at(&j->sites, term) : NULL;
        if (sum && !dtype_is_half(term->type.dtype)) sum->is_regrouped = true; /* over all steps */
    }
    if (j->fast_math && old->op == OP_dot && may_be_winograd(old))
        s->is_regrouped = s->spreads_nans = true;
    if (old->op == OP_dot && may_skip_taps(old)) s->spreads_nans = true;
    if (old->op == OP_fold && ir_input(old, 0)->op == OP_dot) {
        s->spreads_nans = true; /* as a convolution, it multiplies the filter by padding */
        if (dtype_is_half(old->type.dtype)) mark_regrouped(j, ir_input(old, 0), 0);
    }
    return ir_result(ir_custom_call(r->g, "jitter", &(ir_callee){.kernel = kernel, .user = s},
                                    (kt_list){1 + y->operand_count, operands}, KT_EMPTY, &y->type,
                                    1),
                     0);
}

ir_function with_jitter(arena *memory, const ir_function *function, noise *source) {
    ir_function copy = *function;
    ir_rewriter r = {memory, function->graph, add_jitter,
                     .context = &(jitterer){source, function->fast_math}};
    copy.body = ir_rewrite_body(&r, function->body);
    return copy;
}
