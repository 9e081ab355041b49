#include "rewrite/quantized_operand.h"

#include <math.h>

#include "ir/build.h"

enum { MOST_OPS_PASSED = 12, SIGN_BIT = 128 };

static const quantized_operand not_quantized;

/* Zero points and scales */

static bool is_single(const kt_tensor *x) {
    return !x || ir_element_count(x->graph, &x->type) == 1;
}

/* x with sizes of 1 in front, up to `rank`. */
static kt_tensor *with_rank(kt_tensor *x, int rank) {
    kt_dim shape[KT_MAX_RANK];
    for (int axis = 0, added = rank - x->type.rank; axis < rank; axis++)
        shape[axis] = axis < added ? 1 : x->type.dims[axis - added];
    return ir_reshape(x, (kt_ints){rank, shape});
}

static kt_tensor *before_broadcast(kt_tensor *x) {
    return x->op == OP_broadcast ? with_rank(ir_input(x, 0), x->type.rank) : x;
}

static bool holds_any_byte(const kt_tensor *x) {
    return dtype_is_float(x->type.dtype) || x->type.dtype == KT_I16 || x->type.dtype == KT_I32;
}

/* Looks through views, and through the casts that change no byte's value. */
static const kt_tensor *source_of(const kt_tensor *x) {
    while (ir_has_trait(x, IR_VIEW) || (x->op == OP_cast && holds_any_byte(x)))
        x = ir_input(x, 0);
    return x;
}

static bool is_constant_within(const kt_tensor *x, double least, double most) {
    x = source_of(x);
    if (x->op != OP_constant) return false;
    for (int64_t i = ir_element_count(x->graph, &x->type); i--;) {
        double element = scalar_to_double(x->type.dtype, scalar_load(x->type.dtype, x->data, i));
        if (!(element >= least && element <= most) || element != floor(element)) return false;
    }
    return true;
}

/* Such a byte, as one of 4 bits is, has the same value signed and unsigned. */
static bool lacks_top_bit(const kt_tensor *x) {
    x = source_of(x);
    return x->op == OP_bit_and && is_constant_within(ir_input(x, 1), 0, INT8_MAX);
}

/* Padding stores a zero point among the codes, so it has to be one of their values. */
static bool is_a_code(const kt_tensor *x, kt_dtype dtype) {
    int least = dtype == KT_I8 ? INT8_MIN : 0;
    return source_of(x)->type.dtype == dtype || lacks_top_bit(x) ||
           is_constant_within(x, least, least + UINT8_MAX);
}

/* The parameter of a reshape's result. It varies along each axis that overlaps one that it did. */
static kt_tensor *reshaped_parameter(kt_tensor *parameter, const kt_tensor *reshape) {
    const ir_type *from = &ir_input(reshape, 0)->type, *to = &reshape->type;
    kt_dim start[KT_MAX_RANK] = {0}, shape[KT_MAX_RANK];
    int64_t stride = 1;
    for (int axis = to->rank; axis--; stride *= to->dims[axis]) {
        shape[axis] = 1;
        int64_t old_stride = 1;
        for (int old = from->rank; old--; old_stride *= from->dims[old]) {
            bool is_inside = stride % (old_stride * from->dims[old]) == 0;
            bool is_outside = old_stride % (stride * to->dims[axis]) == 0;
            if (parameter->type.dims[old] != 1 && !is_inside && !is_outside)
                shape[axis] = to->dims[axis];
        }
    }
    kt_tensor *whole = ir_broadcast(parameter, ir_shape(ir_input(reshape, 0)));
    return ir_slice(ir_reshape(whole, ir_shape(reshape)), (kt_ints){to->rank, start},
                    (kt_ints){to->rank, shape}, (kt_ints){0});
}

static kt_tensor *sliced_parameter(kt_tensor *parameter, const kt_tensor *slice) {
    kt_dim start[KT_MAX_RANK], shape[KT_MAX_RANK];
    size_t rank = slice->type.rank;
    for (size_t axis = 0; axis < rank; axis++) {
        bool varies = parameter->type.dims[axis] != 1;
        start[axis] = varies ? slice->slice.start.items[axis] : 0;
        shape[axis] = varies ? slice->type.dims[axis] : 1;
    }
    return ir_slice(parameter, (kt_ints){rank, start}, (kt_ints){rank, shape}, slice->slice.step);
}

/* NULL where the view mixes elements that have different parameters in a way that is not followed.
 */
static kt_tensor *viewed_parameter(kt_tensor *parameter, const kt_tensor *view) {
    kt_dim count = ir_element_count(view->graph, &view->type);
    if (is_single(parameter)) return with_rank(ir_reshape(parameter, KT_SCALAR), view->type.rank);
    if (view->op == OP_transpose) return ir_transpose(parameter, view->transpose.order);
    if (view->op == OP_broadcast) return with_rank(parameter, view->type.rank);
    if (view->op == OP_slice) return sliced_parameter(parameter, view);
    return view->op == OP_reshape && count > 0 ? reshaped_parameter(parameter, view) : NULL;
}

/* Codes */

/* The same view, or pad, of another tensor. */
static kt_tensor *viewed_like(const kt_tensor *view, kt_tensor *x, kt_tensor *fill) {
    kt_tensor draft = {.op = view->op, .type = view->type, .inputs = KT_LIST(x, fill)};
    draft.type.dtype = x->type.dtype;
    draft.inputs.count = view->inputs.count;
    for (int i = 0; i < IR_MAX_ATTRIBUTES; i++)
        draft.attributes[i] = view->attributes[i];
    return ir_add(x->graph, draft);
}

/* Flipping the top bit turns either kind of byte into the other, and moves its zero by 128. */
static quantized_operand read_bytes(kt_tensor *bytes, kt_dtype dtype) {
    quantized_operand q = {bytes, .stored_dtype = bytes->type.dtype};
    if (dtype == KT_F32) q.codes = ir_cast(bytes, KT_F32);
    if (dtype == KT_F32 || dtype == q.stored_dtype) return q;
    if (lacks_top_bit(bytes))
        return (quantized_operand){ir_bitcast(bytes, dtype), .stored_dtype = dtype};
    q.codes = ir_binary(OP_bit_xor, ir_bitcast(bytes, dtype),
                        ir_number(bytes->graph, dtype, dtype == KT_U8 ? SIGN_BIT : -SIGN_BIT));
    q.zero_point = with_rank(ir_number(bytes->graph, KT_I32, dtype == KT_U8 ? SIGN_BIT : -SIGN_BIT),
                             bytes->type.rank);
    return q;
}

static quantized_operand centered(quantized_operand q, kt_tensor *zero_point) {
    if (q.scale || !is_a_code(zero_point, q.stored_dtype)) return not_quantized;
    if (is_constant_within(zero_point, 0, 0)) return q;
    if (q.codes->type.dtype == KT_F32) {
        q.codes = ir_binary(OP_sub, q.codes, ir_cast(before_broadcast(zero_point), KT_F32));
        return q;
    }
    /* Most signed activations start at -128, which is an unsigned zero. */
    bool cancels = q.zero_point && q.stored_dtype == KT_I8 &&
                   is_constant_within(zero_point, -SIGN_BIT, -SIGN_BIT);
    zero_point = ir_cast(before_broadcast(zero_point), KT_I32);
    q.zero_point = cancels        ? NULL
                   : q.zero_point ? ir_binary(OP_add, q.zero_point, zero_point)
                                  : zero_point;
    return q;
}

static quantized_operand viewed(quantized_operand q, const kt_tensor *view) {
    kt_tensor **parameters[] = {&q.zero_point, &q.scale}, *fill = NULL;
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        if (*parameters[i] && !(*parameters[i] = viewed_parameter(*parameters[i], view)))
            return not_quantized;
    if (view->op == OP_pad) {
        if (!is_constant_within(ir_input(view, 1), 0, 0)) return not_quantized;
        fill = q.zero_point ? ir_cast(ir_reshape(q.zero_point, KT_SCALAR), q.codes->type.dtype)
                            : ir_number_like(q.codes, 0);
    }
    q.codes = viewed_like(view, q.codes, fill);
    return q;
}

/* The ops come in this order, from the outside in, with any views between them. */
typedef enum { EXPECTS_SCALE, EXPECTS_ZERO_POINT, EXPECTS_CAST } stage;

static quantized_operand read_from(kt_tensor *x, kt_dtype dtype, stage at, int depth) {
    if (depth == MOST_OPS_PASSED || !x->inputs.count) return not_quantized;
    kt_tensor *inner = ir_input(x, 0);
    if (x->op == OP_cast && holds_any_byte(x)) {
        if (inner->type.dtype == KT_I8 || inner->type.dtype == KT_U8)
            return read_bytes(inner, dtype);
        /* It holds any difference of two bytes too, but might round one that is scaled. */
        return read_from(inner, dtype, MAX(at, EXPECTS_ZERO_POINT), depth + 1);
    }

    if (ir_has_trait(x, IR_VIEW) || x->op == OP_pad) {
        quantized_operand q = read_from(inner, dtype, at, depth + 1);
        return q.codes ? viewed(q, x) : q;
    }
    if (x->op == OP_sub && at <= EXPECTS_ZERO_POINT) {
        quantized_operand q = read_from(inner, dtype, EXPECTS_CAST, depth + 1);
        return q.codes ? centered(q, ir_input(x, 1)) : q;
    }
    bool scales = x->op == OP_mul && x->type.dtype == KT_F32 && at == EXPECTS_SCALE;
    for (size_t side = 0; scales && side < 2; side++) {
        quantized_operand q = read_from(ir_input(x, side), dtype, EXPECTS_ZERO_POINT, depth + 1);
        q.scale = q.codes ? before_broadcast(ir_input(x, !side)) : NULL;
        if (q.codes) return q;
    }
    return not_quantized;
}

quantized_operand read_quantized(kt_tensor *x, kt_dtype dtype) {
    return read_from(x, dtype, EXPECTS_SCALE, 0);
}

static kt_tensor *widen_from(kt_tensor *x, int depth) {
    if (depth == MOST_OPS_PASSED || !(ir_has_trait(x, IR_VIEW) || x->op == OP_pad) ||
        x->op == OP_slice) /* which may read just a little of its operand */
        return ir_cast(x, KT_F32);
    kt_tensor *fill = x->op == OP_pad ? ir_cast(ir_input(x, 1), KT_F32) : NULL;
    return viewed_like(x, widen_from(ir_input(x, 0), depth + 1), fill);
}

kt_tensor *widen_beneath_views(kt_tensor *x) {
    return widen_from(x, 0);
}
