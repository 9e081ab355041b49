/* What is known of a value's elements while importing.
 *
 * Exporters compute shapes with ordinary ops. A chain of those over constants is evaluated when a
 * rule asks for its result. One over open sizes cannot be, so its elements follow it as sizes. */
#include <math.h>

#include "onnx/table.h"

enum { MOST_EVALUATED = 1 << 12 };

static int64_t count_of(const kt_tensor *x) {
    kt_ints shape = kt_tensor_shape(x);
    double count = 1;
    FOR_EACH (size, shape) {
        if (!kt_dim_is_constant(*size)) return -1;
        count = fmin(count * (double)*size, (double)FAR);
    }
    return (int64_t)count;
}

int64_t value_count(const value *v) {
    return count_of(v->tensor);
}

static bool is_small(const kt_tensor *x) {
    return count_of(x) >= 0 && count_of(x) <= MOST_EVALUATED;
}

bool value_is_small(const value *v) {
    return is_small(v->tensor);
}

value *value_new(importer *im, kt_tensor *tensor, constancy at_most) {
    onnx_check(im);
    value made = {tensor, .constancy = is_small(tensor) ? at_most : VARYING, .op = ""};
    return arena_copy(&im->memory, &made, 1, sizeof made);
}

static bool has_open_size(const value *v) {
    for (int64_t i = v && v->contents ? value_count(v) : 0; i--;)
        if (!kt_dim_is_constant(v->contents[i])) return true;
    return false;
}

/* Numbers that come out of open sizes, such as the channels of a shape, are constants again. */
static void learn_contents(importer *im, value *v, const kt_dim *contents) {
    v->contents = contents;
    for (int64_t i = value_count(v); i--;)
        if (contents[i] <= -FAR || contents[i] >= FAR) return;
    kt_tensor *constant = kt_prim_constant(im->g, KT_I64, kt_tensor_shape(v->tensor), contents);
    v->tensor = kt_prim_cast(constant, kt_tensor_dtype(v->tensor));
    v->constancy = CONSTANT;
}

value *value_of_sizes(importer *im, kt_ints shape, const kt_dim *sizes) {
    value *v = value_new(im, kt_full(im->g, KT_I64, shape, 0), VARYING);
    size_t count = (size_t)value_count(v);
    learn_contents(im, v, arena_copy(&im->memory, sizes, count, sizeof *sizes));
    if (v->constancy == CONSTANT) return v;
    kt_tensor **elements = NEW_ARRAY(&im->memory, kt_tensor *, count);
    for (size_t i = 0; i < count; i++)
        elements[i] = kt_prim_size(im->g, KT_I64, sizes[i]);
    v->tensor = kt_prim_reshape(kt_stack((kt_list){count, elements}, NULL), shape);
    return v;
}

static void *evaluate(importer *im, kt_tensor *x, kt_dtype dtype) {
    size_t count = (size_t)count_of(x), width = kt_dtype_size(dtype);
    void *elements = arena_alloc(&im->memory, count, width);
    kt_get_value(kt_prim_cast(x, dtype), elements, count * width);
    onnx_check(im);
    return elements;
}

const double *value_numbers(importer *im, const value *v, constancy least) {
    return v->constancy >= least ? evaluate(im, v->tensor, KT_F64) : NULL;
}

const kt_dim *value_contents(importer *im, value *v, constancy least) {
    const double *numbers = v->contents ? NULL : value_numbers(im, v, least);
    if (!numbers) return v->contents;
    kt_dim *contents = NEW_ARRAY(&im->memory, kt_dim, value_count(v));
    for (int64_t i = value_count(v); i--;) {
        if (numbers[i] != floor(numbers[i])) return NULL;
        contents[i] = (int64_t)fmax(fmin(numbers[i], (double)FAR), (double)-FAR);
    }
    if (v->constancy == CONSTANT) v->contents = contents;
    return contents;
}

/* Moving elements */

/* A size is an int64, so the op's own rule can move sizes around as if they were numbers. */
static void fold_move(const node *n, size_t moved_inputs) {
    importer *im = n->im;
    node twin = *n;
    twin.inputs = arena_copy(&im->memory, n->inputs, n->input_count, sizeof(value *));
    for (size_t i = 0; i < n->input_count; i++) {
        const value *v = n->inputs[i];
        if (i >= moved_inputs && has_open_size(v)) return;
        if (i >= moved_inputs || !v) continue;
        kt_tensor *sizes = kt_prim_constant(n->g, KT_I64, kt_tensor_shape(v->tensor), v->contents);
        twin.inputs[i] = value_new(im, sizes, CONSTANT);
    }
    node_apply(&twin);
    for (size_t i = 0; i < n->output_count; i++)
        if (n->outputs[i] && is_small(n->outputs[i]->tensor))
            learn_contents(im, n->outputs[i], evaluate(im, twin.outputs[i]->tensor, KT_I64));
}

/* Arithmetic. A truth is 0 or 1, and turns into a plain number wherever the sizes' bounds tell. */

static kt_dim is_less(kt_graph *g, kt_dim a, kt_dim b) {
    return kt_dim_minimum(g, kt_dim_maximum(g, kt_dim_subtract(g, b, a), 0), 1);
}

static kt_dim differs(kt_graph *g, kt_dim a, kt_dim b) {
    kt_dim below = is_less(g, a, b), above = is_less(g, b, a);
    return kt_dim_add(g, below, above);
}

static bool can_divide_by(const node *n, kt_dim b) {
    return kt_is_int_dtype(kt_tensor_dtype(n->outputs[0]->tensor)) && b != 0 &&
           is_less(n->g, b, 0) == 0;
}

/* One of the two parts is always 0. */
kt_dim onnx_divide_toward_zero(kt_graph *g, kt_dim a, kt_dim b) {
    kt_dim above = kt_dim_divide(g, kt_dim_maximum(g, a, 0), b);
    kt_dim below = kt_dim_divide(g, kt_dim_maximum(g, kt_dim_subtract(g, 0, a), 0), b);
    return kt_dim_subtract(g, above, below);
}

/* FAR if the result is not known. */
static kt_dim compute(const node *n, kt_dim a, kt_dim b, kt_dim c) {
    kt_graph *g = n->g;
    switch (n->op->fold) {
    case FOLD_WHOLE:
        return kt_tensor_dtype(n->outputs[0]->tensor) == KT_BOOL ? differs(g, a, 0) : a;
    case FOLD_NEG: return kt_dim_subtract(g, 0, a);
    case FOLD_ABS: return kt_dim_maximum(g, a, kt_dim_subtract(g, 0, a));
    case FOLD_NOT: return kt_dim_subtract(g, 1, a);
    case FOLD_ADD: return kt_dim_add(g, a, b);
    case FOLD_SUB: return kt_dim_subtract(g, a, b);
    case FOLD_MUL: return kt_dim_multiply(g, a, b);
    case FOLD_DIV: return can_divide_by(n, b) ? onnx_divide_toward_zero(g, a, b) : FAR;
    case FOLD_MOD:
        if (!can_divide_by(n, b) || is_less(g, a, 0) != 0) return FAR;
        return kt_dim_subtract(g, a, kt_dim_multiply(g, kt_dim_divide(g, a, b), b));
    case FOLD_MIN: return kt_dim_minimum(g, a, b);
    case FOLD_MAX: return kt_dim_maximum(g, a, b);
    case FOLD_EQUAL: return kt_dim_subtract(g, 1, differs(g, a, b));
    case FOLD_LESS: return is_less(g, a, b);
    case FOLD_GREATER: return is_less(g, b, a);
    case FOLD_AT_MOST: return kt_dim_subtract(g, 1, is_less(g, b, a));
    case FOLD_AT_LEAST: return kt_dim_subtract(g, 1, is_less(g, a, b));
    case FOLD_WHERE: return kt_dim_add(g, c, kt_dim_multiply(g, a, kt_dim_subtract(g, b, c)));
    default: return FAR;
    }
}

/* Within this, no product overflows a size. */
static bool is_modest(kt_dim size) {
    return !kt_dim_is_constant(size) || (size > -(1 << 29) && size < 1 << 29);
}

kt_dim onnx_compute(const node *n, const kt_dim operands[3]) {
    for (size_t i = 0; i < 3; i++)
        if (!is_modest(operands[i])) return FAR;
    return compute(n, operands[0], operands[1], operands[2]);
}

static void fold_elementwise(const node *n) {
    int64_t count = value_count(n->outputs[0]);
    bool is_variadic = n->op->most_inputs == MANY;
    if (is_variadic && n->input_count != 2) return;
    kt_dim *results = NEW_ARRAY(&n->im->memory, kt_dim, count);
    for (int64_t at = 0; at < count; at++) {
        kt_dim operands[3] = {0};
        for (size_t i = 0; i < n->input_count; i++) {
            const value *v = n->inputs[i];
            if (!v) continue;
            if (value_count(v) != 1 && value_count(v) != count) return;
            operands[i] = v->contents[at % value_count(v)];
        }
        results[at] = onnx_compute(n, operands);
        if (results[at] == FAR) return;
    }
    learn_contents(n->im, n->outputs[0], results);
}

static void fold_reduction(const node *n, kt_dim (*combine)(kt_graph *, kt_dim, kt_dim)) {
    if (value_count(n->outputs[0]) != 1 || !value_count(n->inputs[0])) return;
    const kt_dim *elements = n->inputs[0]->contents;
    kt_dim *result = arena_copy(&n->im->memory, elements, 1, sizeof(kt_dim));
    for (int64_t i = 1; i < value_count(n->inputs[0]); i++)
        *result = combine(n->g, *result, elements[i]);
    learn_contents(n->im, n->outputs[0], result);
}

/* A narrower type would wrap or round where a size does not. */
static bool holds_sizes(const kt_tensor *x) {
    kt_dtype dtype = kt_tensor_dtype(x);
    return is_small(x) && (dtype == KT_BOOL || dtype == KT_I32 || dtype == KT_I64 ||
                           dtype == KT_F32 || dtype == KT_F64);
}

void onnx_fold(const node *n) {
    folding fold = n->op->fold;
    const value *result = n->outputs[0];
    if (fold <= FOLD_NUMBERS || !result || !holds_sizes(result->tensor)) return;
    bool is_open = false;
    for (size_t i = 0; i < n->input_count; i++)
        is_open |= has_open_size(n->inputs[i]);
    const kt_dim *rounded = fold == FOLD_WHOLE && !is_open ? onnx_rounded_sizes(n) : NULL;
    if (rounded) learn_contents(n->im, n->outputs[0], rounded);
    if (!is_open) return;
    for (size_t i = 0; i < n->input_count; i++)
        if (n->inputs[i] && !value_contents(n->im, n->inputs[i], CONSTANT)) return;

    if (fold == FOLD_MOVE)
        fold_move(n, n->op->most_inputs == MANY ? n->input_count : 1);
    else if (fold == FOLD_PRODUCT)
        fold_reduction(n, kt_dim_multiply);
    else if (fold == FOLD_LEAST || fold == FOLD_GREATEST)
        fold_reduction(n, fold == FOLD_LEAST ? kt_dim_minimum : kt_dim_maximum);
    else
        fold_elementwise(n);
}
