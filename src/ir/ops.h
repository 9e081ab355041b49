/* The one table of ops.
 *
 * Each layer expands these lists into a table of its own, so an op that lacks a rule does not
 * build:
 *
 *   layer                  elementwise op    other op
 *   ir/shape.c             (its columns)     shape_NAME
 *   ir/interpreter.c       compute_NAME      interpret_NAME
 *   frontend/gradient/     gradient_NAME     gradient_NAME
 *   lower/, codegen/       emit_NAME         lower_NAME
 */
#ifndef IR_OPS_H
#define IR_OPS_H

/* X(name, operands, the dtypes that it takes, the dtype that it gives). Operands have one shape and
 * one dtype, but for select's condition. Floats follow IEEE 754 and integers wrap. An op on f16 or
 * bf16 computes in f32 and rounds its result. */
#define IR_ELEMENTWISE_OPS(X)                                                                   \
    X(identity, 1, ANY, SAME)                                                                   \
    X(stop_gradient, 1, ANY, SAME)                                                              \
    X(cast, 1, ANY, GIVEN) /* to integer: truncates, saturates, NaN is 0; to a half: via f32 */ \
    X(bitcast, 1, NUMBER, GIVEN)                                                                \
    X(neg, 1, NUMBER, SAME)                                                                     \
    X(abs, 1, NUMBER, SAME)                                                                     \
    X(sign, 1, NUMBER, SAME) /* keeps zeros and NaN */                                          \
    X(floor, 1, FLOAT, SAME)                                                                    \
    X(ceil, 1, FLOAT, SAME)                                                                     \
    X(round, 1, FLOAT, SAME) /* halves go to even */                                            \
    X(sqrt, 1, FLOAT, SAME)                                                                     \
    X(exp, 1, FLOAT, SAME)                                                                      \
    X(expm1, 1, FLOAT, SAME)                                                                    \
    X(log, 1, FLOAT, SAME)                                                                      \
    X(log1p, 1, FLOAT, SAME)                                                                    \
    X(tanh, 1, FLOAT, SAME)                                                                     \
    X(logistic, 1, FLOAT, SAME)                                                                 \
    X(erf, 1, FLOAT, SAME)                                                                      \
    X(sin, 1, FLOAT, SAME)                                                                      \
    X(cos, 1, FLOAT, SAME)                                                                      \
    X(add, 2, NUMBER, SAME)                                                                     \
    X(sub, 2, NUMBER, SAME)                                                                     \
    X(mul, 2, NUMBER, SAME)                                                                     \
    X(div, 2, NUMBER, SAME) /* integers truncate, and x / 0 is 0 */                             \
    X(rem, 2, NUMBER, SAME) /* as C's % and fmod; for integers x % 0 is x */                    \
    X(pow, 2, NUMBER, SAME) /* a negative integer power truncates: 0, unless the base is +-1 */ \
    X(max, 2, ANY, SAME)    /* NaN wins; of two zeros, the second */                            \
    X(min, 2, ANY, SAME)                                                                        \
    X(bit_not, 1, BITS, SAME)                                                                   \
    X(bit_and, 2, BITS, SAME)                                                                   \
    X(bit_or, 2, BITS, SAME)                                                                    \
    X(bit_xor, 2, BITS, SAME)                                                                   \
    X(shift_left, 2, INTEGER, SAME)  /* the count is unsigned, and may shift every bit out */   \
    X(shift_right, 2, INTEGER, SAME) /* keeps the sign of a signed type */                      \
    X(equal, 2, ANY, BOOL)                                                                      \
    X(not_equal, 2, ANY, BOOL)                                                                  \
    X(less, 2, ANY, BOOL)                                                                       \
    X(less_equal, 2, ANY, BOOL)                                                                 \
    X(select, 3, ANY, SAME) /* condition, if true, if false */                                  \
    X(philox, 3, U64, SAME) /* index, stream, key: see kt_rt_philox */

/* X(name, operands or -1 for any number, traits, attributes). ir/build.h says what each one
 * computes. Each ATTR becomes a field of the node, such as node->slice.start. */
#define IR_TENSOR_OPS(X)                                                        \
    X(parameter, 0, IR_TYPED, )                                                 \
    X(variable, 0, IR_TYPED, )                                                  \
    X(constant, 0, IR_TYPED, )                                                  \
    X(iota, 0, IR_TYPED, ATTR(axis))                                            \
    X(size, 0, IR_TYPED, ATTR(value))                                           \
    X(reshape, 1, IR_TYPED | IR_VIEW, )                                         \
    X(broadcast, 1, IR_TYPED | IR_VIEW, )                                       \
    X(transpose, 1, IR_VIEW, ATTR(order))                                       \
    X(reverse, 1, IR_VIEW, ATTR(axes))                                          \
    X(slice, 1, IR_TYPED | IR_VIEW, ATTR(start) ATTR(step))                     \
    X(windows, 1, IR_VIEW, ATTR(axis) ATTR(window) ATTR(stride) ATTR(dilation)) \
    X(pad, 2, 0, ATTR(before) ATTR(after) ATTR(between))                        \
    X(concatenate, -1, 0, ATTR(axis))                                           \
    X(gather, 2, 0, ATTR(axis))                                                 \
    X(fold, 1, IR_TYPED, ATTR(axis) ATTR(window) ATTR(stride) ATTR(dilation))   \
    X(reduce, 1, 0, ATTR(combiner) ATTR(axes) ATTR(first_tie))                  \
    X(cumulative, 1, 0, ATTR(combiner) ATTR(axis))                              \
    X(dot, 2, 0, ATTR(left) ATTR(right) ATTR(rank))                             \
    X(scatter, 3, 0, ATTR(combiner) ATTR(axis))                                 \
    X(argsort, 1, 0, ATTR(axis) ATTR(descending))                               \
    X(by_phase, 2, 0, )                                                         \
    X(assign, 1, IR_EFFECT, )                                                   \
    X(check, -1, IR_EFFECT, )                                                   \
    X(print, 1, IR_EFFECT, ATTR(summarize))                                     \
    X(measure, 1, IR_EFFECT, ATTR(value))                                       \
    X(result, 1, 0, ATTR(index))                                                \
    X(cond, -1, IR_TUPLE, )                                                     \
    X(scan, -1, IR_TUPLE, ATTR(length) ATTR(carries) ATTR(reverse))             \
    X(loop, -1, IR_TUPLE, )                                                     \
    X(collective, -1, IR_TUPLE | IR_ORDERED, ATTR(value))                       \
    X(custom_call, -1, IR_TUPLE, ATTR(attributes))                              \
    X(custom_gradient, -1, IR_TUPLE, ATTR(outputs))

typedef enum ir_op {
#define X(name, ...) OP_##name,
    IR_ELEMENTWISE_OPS(X) IR_TENSOR_OPS(X)
#undef X
        OP_COUNT
} ir_op;

enum { IR_MAX_ATTRIBUTES = 4 };

enum ir_trait {
    IR_ELEMENTWISE = 1 << 0,
    IR_TYPED = 1 << 1,   /* the builder gives the shape, and the rule only checks it */
    IR_VIEW = 1 << 2,    /* each element is one element of the operand */
    IR_EFFECT = 1 << 3,  /* passes its first operand on, and does something besides */
    IR_TUPLE = 1 << 4,   /* has several results, read by `result` ops */
    IR_ORDERED = 1 << 5, /* has effects, but passes no operand on */
};

typedef struct ir_op_info {
    const char *name;
    int operands;
    unsigned traits;
    const char *attributes[IR_MAX_ATTRIBUTES + 1]; /* their names, then NULL */
} ir_op_info;

extern const ir_op_info ir_ops[OP_COUNT];

#endif
