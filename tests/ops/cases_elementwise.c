/* A case for each row of the elementwise table, and chains of them. */
#include "tests/ops/case.h"

static bool is_approximate(ir_op op) {
    return (op >= OP_exp && op <= OP_cos) || op == OP_pow;
}

/* The variant picks the dtype to convert to. */
static kt_tensor *build_conversion(trial *t, kt_tensor *x) {
    static const kt_dtype of_width[][4] = {[1] = {KT_I8, KT_U8, KT_I8, KT_U8},
                                           [2] = {KT_I16, KT_U16, KT_F16, KT_BF16},
                                           [4] = {KT_I32, KT_U32, KT_F32, KT_F32},
                                           [8] = {KT_I64, KT_U64, KT_F64, KT_F64}};
    if (t->of->op == OP_cast) return ir_cast(x, KT_BOOL + t->variant);
    return ir_bitcast(x, of_width[kt_dtype_size(t->dtype)][t->variant]);
}

static kt_tensor *build_elementwise(trial *t) {
    ir_op op = t->of->op;
    kt_tensor *operands[3] = {0};
    for (int i = 0; i < ir_ops[op].operands; i++)
        operands[i] =
            other_input(t, op == OP_select && !i ? KT_BOOL : t->dtype, FILL_ANY, KT_SHAPE(t->n));
    if (op == OP_cast || op == OP_bitcast) return build_conversion(t, operands[0]);
    if (is_approximate(op)) t->match = MATCH_ULPS;
    return ir_elementwise(op, (kt_list){ir_ops[op].operands, operands});
}

#define X(name, operands, takes, gives)                                                            \
    CASE_WITH(                                                                                     \
        name, build_elementwise, .op = OP_##name, .dtypes = TAKES_##takes, .is_elementwise = true, \
        .variants = OP_##name == OP_cast      ? KT_F64                                             \
                    : OP_##name == OP_bitcast ? 4                                                  \
                                              : 1,                                                 \
        .has_no_gradient = OP_##name == OP_stop_gradient || OP_##name == OP_bitcast,               \
        .needs_positive = OP_##name == OP_sqrt || OP_##name == OP_log || OP_##name == OP_log1p ||  \
                          OP_##name == OP_pow || OP_##name == OP_div || OP_##name == OP_rem)
IR_ELEMENTWISE_OPS(X)
#undef X

/* Simplifying an op with a constant must keep NaN, infinities and the signs of zeros. */
CASE(with_constants, .dtypes = TAKES_F32 | 1U << KT_I32 | 1U << KT_U8, .variants = 7,
     .is_elementwise = true) {
    static const ir_op ops[] = {OP_add, OP_sub, OP_mul, OP_div, OP_rem, OP_max, OP_pow};
    static const double constants[] = {0, -0.0, 1, -1, 2, 3, 0.5};
    ir_op op = ops[t->variant];
    kt_tensor *x = input(t, KT_SHAPE(t->n));
    if (op == OP_pow) t->match = MATCH_ULPS;
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        also_output(t, ir_binary(op, x, ir_number_like(x, constants[i])));
    also_output(t, ir_binary(op, ir_number_like(x, 0), x));
    also_output(t, ir_binary(op, ir_number_like(x, 1), x));
    return ir_binary(op, x, x);
}

/* Each step rounds, though nothing is stored between them. */
CASE(chain_of_halves, .dtypes = 1U << KT_F16 | 1U << KT_BF16, .is_elementwise = true) {
    kt_tensor *a = input(t, KT_SHAPE(t->n)), *b = input(t, KT_SHAPE(t->n));
    also_output(
        t, ir_cast(ir_cast(ir_binary(OP_div, ir_cast(a, KT_F32), ir_cast(b, KT_F32)), t->dtype),
                   KT_F32));
    return ir_binary(OP_sub, ir_binary(OP_add, ir_binary(OP_mul, a, b), a), b);
}

CASE(chain_of_widths, .dtypes = TAKES_F32, .is_elementwise = true) {
    kt_tensor *x = input(t, KT_SHAPE(t->n));
    kt_tensor *bytes = other_input(t, KT_I8, FILL_ANY, KT_SHAPE(t->n));
    kt_tensor *is_less = ir_binary(OP_less, ir_cast(x, KT_F64), ir_cast(bytes, KT_F64));
    also_output(t, is_less);
    return ir_select(is_less, ir_cast(bytes, KT_I64), ir_cast(ir_cast(x, KT_I16), KT_I64));
}

CASE(chain_with_broadcasts, .dtypes = TAKES_WIDE_FLOAT, .fill = FILL_EIGHTHS, .match = MATCH_CLOSE,
     .variants = 2, .threaded_n = 20001) {
    kt_dim rows = t->variant ? t->n : 5, columns = t->variant ? 5 : t->n;
    kt_tensor *x = input(t, KT_SHAPE(rows, columns));
    kt_tensor *scaled = ir_binary(OP_mul, x, input(t, KT_SHAPE(rows, 1)));
    kt_tensor *shifted = ir_binary(OP_add, scaled, input(t, KT_SHAPE(columns)));
    also_output(t, ir_binary(OP_mul, shifted, input(t, KT_SCALAR)));
    return ir_unary(OP_tanh, ir_binary(OP_mul, x, x));
}
