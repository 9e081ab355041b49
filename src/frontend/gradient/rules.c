/* Rules read a node's output rather than its operands wherever that is enough, since the next
 * layer usually keeps the output alive anyway. */
#include "frontend/gradient/rules.h"

#include "frontend/state.h"

#define NOT_DIFFERENTIABLE NULL
#define gradient_stop_gradient NOT_DIFFERENTIABLE
#define gradient_bitcast NOT_DIFFERENTIABLE
#define gradient_floor NOT_DIFFERENTIABLE
#define gradient_ceil NOT_DIFFERENTIABLE
#define gradient_round NOT_DIFFERENTIABLE
#define gradient_bit_not NOT_DIFFERENTIABLE
#define gradient_bit_and NOT_DIFFERENTIABLE
#define gradient_bit_or NOT_DIFFERENTIABLE
#define gradient_bit_xor NOT_DIFFERENTIABLE
#define gradient_shift_left NOT_DIFFERENTIABLE
#define gradient_shift_right NOT_DIFFERENTIABLE
#define gradient_equal NOT_DIFFERENTIABLE
#define gradient_not_equal NOT_DIFFERENTIABLE
#define gradient_less NOT_DIFFERENTIABLE
#define gradient_less_equal NOT_DIFFERENTIABLE
#define gradient_philox NOT_DIFFERENTIABLE
#define gradient_parameter NOT_DIFFERENTIABLE
#define gradient_variable NOT_DIFFERENTIABLE
#define gradient_constant NOT_DIFFERENTIABLE
#define gradient_iota NOT_DIFFERENTIABLE
#define gradient_size NOT_DIFFERENTIABLE
#define gradient_argsort NOT_DIFFERENTIABLE

/* Ops whose gradient goes to their first operand `x` alone */

#define RULE(name, term)                                                 \
    static void gradient_##name(sweep *s, kt_tensor *y, kt_tensor *dy) { \
        kt_tensor *x = ir_input(y, 0);                                   \
        (void)dy;                                                        \
        GIVE(s, x, term);                                                \
    }
#define WINDOW_OF(y) \
    (int)ir_single(y->windows.axis), (y)->windows.window, (y)->windows.stride, (y)->windows.dilation

static const double two_over_root_pi = 1.1283791670955126;

/* As in TensorFlow, a cotangent of zero stays zero where the slope is infinite, so that a root
 * which a select or a mask discards does no harm. */
static kt_tensor *through_root(kt_tensor *dy, kt_tensor *root) {
    kt_tensor *is_defined = ir_binary(OP_bit_or, truth(root), truth(dy));
    return divide(dy, where_else(is_defined, add(root, root), 1));
}

RULE(identity, dy)
RULE(cast, ir_cast(dy, x->type.dtype))
RULE(neg, ir_unary(OP_neg, dy))
RULE(abs, multiply(dy, ir_unary(OP_sign, x)))
RULE(sign, ir_number_like(y, 0))
RULE(sqrt, is_flat_at_zero(s, x) ? divide_or_zero(dy, add(y, y)) : through_root(dy, y))
RULE(exp, multiply(dy, y))
RULE(expm1, multiply(dy, plus(y, 1)))
RULE(log, is_flat_at_zero(s, x) ? divide_or_zero(dy, x) : divide(dy, x))
RULE(log1p, divide(dy, plus(x, 1)))
RULE(tanh, multiply(dy, one_minus(square(y))))
RULE(logistic, multiply(dy, multiply(y, one_minus(y))))
RULE(erf, multiply(times(dy, two_over_root_pi), ir_unary(OP_exp, ir_unary(OP_neg, square(x)))))
RULE(sin, multiply(dy, ir_unary(OP_cos, x)))
RULE(cos, ir_unary(OP_neg, multiply(dy, ir_unary(OP_sin, x))))
RULE(reshape, ir_reshape(dy, ir_shape(x)))
RULE(reverse, ir_reverse(dy, y->reverse.axes))
RULE(windows, ir_fold(dy, ir_shape(x), WINDOW_OF(y)))
RULE(fold, ir_windows(dy, WINDOW_OF(y)))

#define gradient_assign gradient_identity
#define gradient_check gradient_identity
#define gradient_print gradient_identity
#define gradient_measure gradient_identity
#define gradient_result gradient_identity /* the sweep needs no call: see value_of */

/* Elementwise ops of several operands */

static void gradient_add(sweep *s, kt_tensor *y, kt_tensor *dy) {
    GIVE(s, ir_input(y, 0), dy);
    GIVE(s, ir_input(y, 1), dy);
}

static void gradient_sub(sweep *s, kt_tensor *y, kt_tensor *dy) {
    GIVE(s, ir_input(y, 0), dy);
    GIVE(s, ir_input(y, 1), ir_unary(OP_neg, dy));
}

static void gradient_mul(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *a = ir_input(y, 0), *b = ir_input(y, 1);
    GIVE(s, a, multiply(dy, b));
    GIVE(s, b, multiply(dy, a));
}

static void gradient_div(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *a = ir_input(y, 0), *b = ir_input(y, 1), *divisor = b;
    /* A quotient by a norm of 0 is usually discarded, by a select or a bound, and then does no
     * harm. */
    if (is_flat_at_zero(s, b)) {
        kt_tensor *counts = ir_binary(OP_bit_or, truth(b), truth(dy));
        divisor = where_else(counts, b, 1);
        y = only_where(counts, y);
    }
    kt_tensor *scaled = divide(dy, divisor);
    GIVE(s, a, scaled);
    GIVE(s, b, ir_unary(OP_neg, multiply(scaled, y)));
}

static void gradient_rem(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *a = ir_input(y, 0), *b = ir_input(y, 1);
    GIVE(s, a, dy);
    GIVE(s, b, multiply(dy, ir_unary(OP_round, divide(subtract(y, a), b))));
}

/* b * a^(b - 1), except that a^0 is flat even at zero. */
static kt_tensor *slope_by_base(kt_tensor *a, kt_tensor *b) {
    kt_tensor *zero = ir_number_like(a, 0), *one = ir_number_like(a, 1);
    scalar known;
    if (!ir_is_uniform(b, &known) || known.f == 0)
        a = ir_select(ir_binary(OP_bit_and, equals(a, zero), equals(b, zero)), one, a);
    return multiply(b, ir_binary(OP_pow, a, subtract(b, one)));
}

/* A power below 1 is as steep at 0 as a root is, and follows the same two rules there. */
static kt_tensor *through_power(const sweep *s, kt_tensor *dy, kt_tensor *a, kt_tensor *b) {
    if (number_in(b) >= 1) return multiply(dy, slope_by_base(a, b));
    kt_tensor *counts =
        ir_binary(OP_bit_or, truth(a), ir_binary(OP_less_equal, ir_number_like(b, 1), b));
    if (!is_flat_at_zero(s, a)) counts = ir_binary(OP_bit_or, counts, truth(dy));
    kt_tensor *term = multiply(dy, slope_by_base(where_else(counts, a, 1), b));
    return only_where(counts, term);
}

/* log(a), or zero where there is no logarithm. */
static kt_tensor *log_of_positive(kt_tensor *a) {
    return ir_unary(OP_log, where_else(is_positive(a), a, 1));
}

static void gradient_pow(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *a = ir_input(y, 0), *b = ir_input(y, 1);
    GIVE(s, a, through_power(s, dy, a, b));
    GIVE(s, b, multiply(dy, multiply(y, log_of_positive(a))));
}

static void gradient_max(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *a = ir_input(y, 0), *b = ir_input(y, 1), *is_first = equals(y, a);
    GIVE(s, a, only_where(is_first, dy));
    GIVE(s, b, except_where(is_first, dy));
}
#define gradient_min gradient_max

static void gradient_select(sweep *s, kt_tensor *y, kt_tensor *dy) {
    GIVE(s, ir_input(y, 1), only_where(ir_input(y, 0), dy));
    GIVE(s, ir_input(y, 2), except_where(ir_input(y, 0), dy));
}

static void gradient_by_phase(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *zeros = ir_full(s->g, y->type, 0);
    GIVE(s, ir_input(y, 0), ir_by_phase(dy, zeros));
    GIVE(s, ir_input(y, 1), ir_by_phase(zeros, dy));
}

/* Moving data */

/* Sums `x` over the axes that broadcasting `shape` to it would add or stretch. */
static kt_tensor *sum_to(kt_tensor *x, kt_ints shape) {
    int64_t axes[KT_MAX_RANK];
    size_t count = 0;
    int added = x->type.rank - (int)shape.count;
    for (int axis = 0; axis < x->type.rank; axis++)
        if (axis < added || (shape.items[axis - added] == 1 && x->type.dims[axis] != 1))
            axes[count++] = axis;
    return ir_reshape(ir_reduce(OP_add, x, (kt_ints){count, axes}), shape);
}

RULE(broadcast, sum_to(dy, ir_shape(x)))

static void gradient_transpose(sweep *s, kt_tensor *y, kt_tensor *dy) {
    int64_t inverse[KT_MAX_RANK];
    for (int axis = 0; axis < y->type.rank; axis++)
        inverse[y->transpose.order.items[axis]] = axis;
    GIVE(s, ir_input(y, 0), ir_transpose(dy, (kt_ints){y->type.rank, inverse}));
}

static void gradient_slice(sweep *s, kt_tensor *y, kt_tensor *dy) {
    dim_pool *dims = &s->g->dims;
    kt_tensor *x = ir_input(y, 0);
    kt_ints start = y->slice.start, step = y->slice.step;
    kt_dim after[KT_MAX_RANK], between[KT_MAX_RANK];
    for (int axis = 0; axis < y->type.rank; axis++) {
        between[axis] = step.items[axis] - 1;
        kt_dim span = dim_mul_add(dims, y->type.dims[axis], step.items[axis], -between[axis]);
        kt_dim end = dim_add(dims, start.items[axis], dim_max(dims, span, 0));
        after[axis] = dim_sub(dims, x->type.dims[axis], end);
    }
    kt_ints ends = {start.count, after}, gaps = {start.count, between};
    GIVE(s, x, ir_pad(dy, ir_number_like(y, 0), start, ends, gaps));
}

/* True where a pad has its fill. */
static kt_tensor *padding_of(const kt_tensor *pad) {
    kt_graph *g = pad->graph;
    kt_tensor *inner = ir_broadcast(ir_number(g, KT_BOOL, false), ir_shape(ir_input(pad, 0)));
    return ir_pad(inner, ir_number(g, KT_BOOL, true), pad->pad.before, pad->pad.after,
                  pad->pad.between);
}

static void gradient_pad(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *x = ir_input(y, 0), *fill = ir_input(y, 1);
    int64_t step[KT_MAX_RANK];
    for (int axis = 0; axis < y->type.rank; axis++)
        step[axis] = y->pad.between.items[axis] + 1;
    GIVE(s, x, ir_slice(dy, y->pad.before, ir_shape(x), (kt_ints){y->type.rank, step}));
    GIVE(s, fill, sum_to(only_where(padding_of(y), dy), KT_SCALAR));
}

static void gradient_concatenate(sweep *s, kt_tensor *y, kt_tensor *dy) {
    int axis = (int)ir_single(y->concatenate.axis);
    kt_dim start = 0;
    FOR_EACH (part, y->inputs) {
        kt_dim size = (*part)->type.dims[axis];
        GIVE(s, *part, ir_slice_axis(dy, axis, start, size));
        start = dim_add(&s->g->dims, start, size);
    }
}

/* Products */

/* The same dot with `dy` in the place of one operand, relabelled to give that operand's axes. */
static kt_tensor *dot_by_operand(const kt_tensor *y, kt_tensor *dy, int side) {
    kt_ints own = ir_dot_labels(y, side), other = ir_dot_labels(y, !side);
    int64_t renamed[IR_MAX_LABELS], next = (int64_t)own.count;
    for (int label = 0; label < IR_MAX_LABELS; label++)
        renamed[label] = -1;
    for (size_t axis = 0; axis < own.count; axis++)
        renamed[own.items[axis]] = (int64_t)axis;
    for (int label = 0; label < y->type.rank; label++)
        if (renamed[label] < 0) renamed[label] = next++;

    int64_t kept[KT_MAX_RANK];
    for (size_t axis = 0; axis < other.count; axis++)
        kept[axis] = renamed[other.items[axis]];
    kt_ints dy_labels = {y->type.rank, renamed}, kept_labels = {other.count, kept};
    if (side == 0) return ir_dot(dy, dy_labels, ir_input(y, 1), kept_labels, (int)own.count);
    return ir_dot(ir_input(y, 0), kept_labels, dy, dy_labels, (int)own.count);
}

static void gradient_dot(sweep *s, kt_tensor *y, kt_tensor *dy) {
    GIVE(s, ir_input(y, 0), dot_by_operand(y, dy, 0));
    GIVE(s, ir_input(y, 1), dot_by_operand(y, dy, 1));
}

/* The user's rules */

static void call_user_rule(sweep *s, kt_tensor *y, kt_list inputs, kt_ints attributes) {
    const gradient_note *note = y->notes->gradient;
    kt_tensor **cotangents = NEW_ARRAY(s->scratch, kt_tensor *, y->results.count);
    kt_tensor **gradients = NEW_ARRAY(s->scratch, kt_tensor *, inputs.count);
    for (size_t i = 0; i < y->results.count; i++)
        cotangents[i] = sweep_sum_or_zeros(s, (ir_value){y, i});
    kt_gradient_call call = {
        inputs, tuple_results(y), {y->results.count, cotangents}, attributes, note->user};
    if (ir_failed(s->g)) return;

    ir_caller caller = api_suspend(s->g);
    note->rule(&call, gradients);
    api_resume(s->g, caller);
    for (size_t i = 0; i < inputs.count; i++) {
        text *what = SHORT_TEXT(256);
        text_printf(what, "gradient %zu from the rule of %s and its input", i + 1,
                    y->text ? y->text : "custom_gradient");
        if (gradients[i] && require_like(s->g, gradients[i], inputs.items[i], what->chars))
            GIVE(s, inputs.items[i], gradients[i]);
    }
}

static void gradient_custom_call(sweep *s, kt_tensor *y, kt_tensor *dy) {
    (void)dy;
    if (y->notes && y->notes->gradient && y->notes->gradient->rule)
        call_user_rule(s, y, y->inputs, y->custom_call.attributes);
    else
        ir_fail(s->g, "the op '%s' has no gradient, and is not marked not differentiable", y->text);
}

static void gradient_custom_gradient(sweep *s, kt_tensor *y, kt_tensor *dy) {
    (void)dy;
    size_t outputs = y->results.count;
    call_user_rule(s, y, (kt_list){y->inputs.count - outputs, y->inputs.items + outputs}, KT_EMPTY);
}

gradient_rule *const gradient_rules[OP_COUNT] = {
#define X(name, ...) gradient_##name,
    IR_ELEMENTWISE_OPS(X) IR_TENSOR_OPS(X)
#undef X
};

bool is_differentiable(const kt_tensor *node) {
    const gradient_note *note = node->notes ? node->notes->gradient : NULL;
    return gradient_rules[node->op] && !(note && note->not_differentiable);
}
