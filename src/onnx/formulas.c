/* What the formula behind a value tells of sizes, where its own elements are not sizes.
 *
 *     floor(float(width) * 0.5)       is the size width / 2
 *     x[i * 8 : (i + 1) * 8]          has 8 elements, whatever i is */
#include <math.h>

#include "onnx/table.h"

enum { MOST_DEPTH = 12, LARGEST_FACTOR = 1 << 20 };

fraction onnx_meant_fraction(double scale) {
    fraction before = {0, 1}, now = {1, 0};
    double dividend = scale, divisor = 1;
    do {
        double rest = fmod(dividend, divisor);
        kt_dim term = (kt_dim)round((dividend - rest) / divisor);
        fraction next = {term * now.numerator + before.numerator,
                         term * now.denominator + before.denominator};
        before = now;
        now = next;
        dividend = divisor;
        divisor = rest;
    } while (divisor > 0 &&
             (float)((double)now.numerator / (double)now.denominator) != (float)scale);
    return now;
}

typedef struct {
    value *of;
    int64_t index;
} element;

static bool holds_floats(const value *v) {
    return kt_is_float_dtype(kt_tensor_dtype(v->tensor));
}

static bool keeps_numbers(const value *v) {
    if (MADE_BY(v, "Reshape", "Squeeze", "Unsqueeze", "Flatten")) return true;
    kt_dtype to = kt_tensor_dtype(v->tensor);
    return MADE_BY(v, "Cast", "CastLike") &&
           (holds_floats(value_operand(v, 0)) ? to == KT_F32 || to == KT_F64
                                              : to == KT_I32 || to == KT_I64);
}

/* The same number, before the ops that only pass it on. */
static element origin_of(element e) {
    while (!e.of->contents) {
        const node *maker = e.of->maker;
        if (keeps_numbers(e.of)) {
            e.of = maker->inputs[0];
        } else if (MADE_BY(e.of, "Concat") && kt_ndim(e.of->tensor) == 1) {
            value **part = maker->inputs;
            for (; e.index >= value_count(*part); part++)
                e.index -= value_count(*part);
            e.of = *part;
        } else {
            break;
        }
    }
    return e;
}

/* False unless `e` comes from an op on two operands that broadcast in the plainest way. */
static bool find_operands(element e, element operands[2]) {
    if (!e.of->maker || e.of->maker->input_count != 2 || !e.of->maker->op->binary) return false;
    for (size_t i = 0; i < 2; i++) {
        value *v = value_operand(e.of, i);
        if (value_count(v) != 1 && value_count(v) != value_count(e.of)) return false;
        operands[i] = (element){v, e.index % value_count(v)};
    }
    return true;
}

static bool is_factor(kt_dim size) {
    return kt_dim_is_constant(size) && size >= -LARGEST_FACTOR && size <= LARGEST_FACTOR;
}

/* Single elements */

static bool is_known_at(importer *im, element e, int depth, kt_dim *size) {
    e = origin_of(e);
    const kt_dim *contents = value_contents(im, e.of, STORED);
    if (contents) *size = contents[e.index];
    if (contents) return true;
    const node *maker = e.of->maker;
    if (depth == MOST_DEPTH || !maker || maker->op->fold <= FOLD_WHOLE || maker->input_count > 3 ||
        holds_floats(e.of) || (maker->op->most_inputs == MANY && maker->input_count != 2))
        return false;
    kt_dim operands[3] = {0};
    for (size_t i = 0; i < maker->input_count; i++) {
        int64_t count = value_count(maker->inputs[i]);
        if ((count != 1 && count != value_count(e.of)) || count < 1 ||
            !is_known_at(im, (element){maker->inputs[i], e.index % count}, depth + 1, &operands[i]))
            return false;
    }
    *size = onnx_compute(maker, operands);
    return *size != FAR;
}

bool onnx_known_element(importer *im, value *v, int64_t index, kt_dim *size) {
    return is_known_at(im, (element){v, index}, 0, size);
}

/* Sizes through floats */

typedef struct {
    kt_dim numerator;
    int64_t denominator; /* 0 if the number is not known */
    bool may_be_high;    /* in f32 it may lie just above a whole number that it should equal */
} ratio;

/* A product rounds away a relative error of under 2^-25 in its factor. */
static ratio ratio_of_number(double number) {
    if (!number) return (ratio){0, 1};
    if (!(fabs(number) * LARGEST_FACTOR > 1 && fabs(number) < LARGEST_FACTOR)) return (ratio){0};
    fraction meant = onnx_meant_fraction(fabs(number));
    double excess = fabs(number) * (double)meant.denominator / (double)meant.numerator - 1;
    bool is_high = excess >= 0x1p-25;
    if (meant.denominator > LARGEST_SIMPLE_DENOMINATOR || excess <= -0x1p-25) return (ratio){0};
    if (number < 0 && is_high) return (ratio){0};
    return (ratio){number < 0 ? -meant.numerator : meant.numerator, meant.denominator, is_high};
}

static ratio combine(kt_graph *g, folding fold, ratio a, ratio b) {
    bool subtracts = fold == FOLD_SUB || fold == FOLD_DIV;
    if (!a.denominator || !b.denominator || (subtracts && b.may_be_high)) return (ratio){0};
    ratio result = {0, a.denominator * b.denominator, a.may_be_high || b.may_be_high};
    kt_dim left = kt_dim_multiply(g, a.numerator, b.denominator);
    kt_dim right = kt_dim_multiply(g, b.numerator, a.denominator);
    switch (fold) {
    case FOLD_ADD: result.numerator = kt_dim_add(g, left, right); break;
    case FOLD_SUB: result.numerator = kt_dim_subtract(g, left, right); break;
    case FOLD_MIN: result.numerator = kt_dim_minimum(g, left, right); break;
    case FOLD_MAX: result.numerator = kt_dim_maximum(g, left, right); break;
    case FOLD_MUL: result.numerator = kt_dim_multiply(g, a.numerator, b.numerator); break;
    case FOLD_DIV:
        if (!is_factor(right) || right <= 0) return (ratio){0};
        result.numerator = left;
        result.denominator = right;
        break;
    default: return (ratio){0};
    }
    return result.denominator <= LARGEST_FACTOR ? result : (ratio){0};
}

static ratio ratio_at(importer *im, element e, int depth) {
    e = origin_of(e);
    if (e.of->contents && !kt_dim_is_constant(e.of->contents[e.index]))
        return (ratio){e.of->contents[e.index], 1};
    if (e.of->contents) return ratio_of_number((double)e.of->contents[e.index]);
    const double *numbers = value_numbers(im, e.of, STORED);
    if (numbers && kt_is_variable(e.of->tensor)) kt_set_trainable(e.of->tensor, false);
    if (numbers) return ratio_of_number(numbers[e.index]);
    element operands[2];
    if (depth == MOST_DEPTH || !holds_floats(e.of) || !find_operands(e, operands))
        return (ratio){0};
    ratio a = ratio_at(im, operands[0], depth + 1), b = ratio_at(im, operands[1], depth + 1);
    return combine(im->g, e.of->maker->op->fold, a, b);
}

const kt_dim *onnx_rounded_sizes(const node *n) {
    kt_graph *g = n->g;
    value *x = n->inputs[0];
    bool truncates = kt_is_int_dtype(kt_tensor_dtype(n->outputs[0]->tensor));
    bool rounds_up = node_is(n, "Ceil");
    if (x->source || x->constancy != VARYING || !holds_floats(x)) return NULL;
    if (!truncates && !rounds_up && !node_is(n, "Floor")) return NULL;
    kt_dim *sizes = NEW_ARRAY(&n->im->memory, kt_dim, value_count(x));
    for (int64_t i = 0; i < value_count(x); i++) {
        ratio r = ratio_at(n->im, (element){x, i}, 0);
        if (!r.denominator || (rounds_up && r.may_be_high)) return NULL;
        kt_dim lift = rounds_up ? r.denominator - 1 : 0;
        sizes[i] = truncates ? onnx_divide_toward_zero(g, r.numerator, r.denominator)
                             : kt_dim_divide(g, kt_dim_add(g, r.numerator, lift), r.denominator);
    }
    return sizes;
}

/* Distances between integers that only a call knows */

/* slope * unknown + offset. A slope of 0 has no unknown. */
typedef struct {
    element unknown;
    int64_t slope;
    kt_dim offset;
} line;

static line line_at(importer *im, element e, int depth) {
    kt_graph *g = im->g;
    e = origin_of(e);
    const kt_dim *known = value_contents(im, e.of, CONSTANT);
    if (known) return (line){.offset = known[e.index]};
    element operands[2];
    line itself = {e, 1};
    if (depth == MOST_DEPTH || holds_floats(e.of) || !find_operands(e, operands)) return itself;
    line a = line_at(im, operands[0], depth + 1), b = line_at(im, operands[1], depth + 1);
    if (!a.slope == !b.slope) return itself;
    line moving = a.slope ? a : b;
    kt_dim fixed = a.slope ? b.offset : a.offset;
    switch (e.of->maker->op->fold) {
    case FOLD_ADD: return (line){moving.unknown, moving.slope, kt_dim_add(g, a.offset, b.offset)};
    case FOLD_SUB:
        return (line){moving.unknown, a.slope - b.slope, kt_dim_subtract(g, a.offset, b.offset)};
    case FOLD_MUL:
        if (!fixed || !is_factor(fixed) || !is_factor(moving.slope)) return itself;
        return (line){moving.unknown, moving.slope * fixed,
                      kt_dim_multiply(g, moving.offset, fixed)};
    default: return itself;
    }
}

bool onnx_find_span(importer *im, value *starts, value *ends, int64_t index, span_of_slice *found) {
    line start = line_at(im, (element){starts, index}, 0);
    line end = line_at(im, (element){ends, index}, 0);
    if (start.slope != end.slope || start.unknown.of != end.unknown.of ||
        start.unknown.index != end.unknown.index)
        return false;
    *found = (span_of_slice){start.offset, end.offset, start.slope != 0};
    return true;
}
