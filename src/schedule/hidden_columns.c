/* A causal mask compares a column with a row, so past a block's last row it has one value. This
 * follows that value through the block's kernels, by constant propagation. If each sum then gets
 * zeros and each maximum gets -inf, their loops end there.
 *
 *     for q < 48, k < 1024                    for q < 48, k < 48*block + 48
 *         s = k <= 48*block + q ? t : -inf            s = k <= 48*block + q ? t : -inf
 *     for q < 48, d: over k < 1024    =>      for q < 48, d: over k < 48*block + 48
 *         y = sum (exp s) * V                     y = sum (exp s) * V
 */
#include "schedule/hidden_columns.h"

#include <math.h>

/* Loops end at a multiple of this, so that they need no partial vectors. [none] */
enum { COLUMN_QUANTUM = 32 };

/* What exporters write for -inf. No score is assumed to come near it. */
static const double hiding_score = -1e9;

/* Masks */

/* The integer that a value is, as an expression of the loops. */
static bool as_index(const kernel *k, value_id id, kt_dim *index) {
    const value *v = kernel_value(k, id);
    kt_dim a, b;
    if (!dtype_is_signed(v->dtype) || kt_dtype_size(v->dtype) < sizeof(int32_t)) return false;
    if (v->kind == VALUE_CONSTANT || v->kind == VALUE_INDEX) {
        *index = v->kind == VALUE_INDEX ? v->index : v->constant.i;
        return v->kind == VALUE_INDEX || (*index > INT16_MIN && *index < INT32_MAX / 4);
    }
    if (v->kind != VALUE_OP || !as_index(k, v->operands[0], &a)) return false;
    if (v->op == OP_cast) return *index = a, true;
    if ((v->op != OP_add && v->op != OP_sub) || !as_index(k, v->operands[1], &b)) return false;
    *index = (v->op == OP_add ? dim_add : dim_sub)(k->dims, a, b);
    return true;
}

/* From `first` on, every column makes the comparison `outcome`. */
typedef struct {
    kt_dim first;
    bool outcome;
} boundary;

static bool find_boundary(const kernel *k, const value *v, kt_dim column, boundary *found) {
    kt_dim a, b, stride;
    if (v->kind != VALUE_OP || (v->op != OP_less && v->op != OP_less_equal) ||
        !as_index(k, v->operands[0], &a) || !as_index(k, v->operands[1], &b))
        return false;
    /* It holds where this is positive. */
    kt_dim margin = dim_add(k->dims, dim_sub(k->dims, b, a), v->op == OP_less_equal);
    if (!dim_stride(k->dims, margin, column, &stride) || (stride != 1 && stride != -1))
        return false;
    kt_dim rest = dim_mul_add(k->dims, column, -stride, margin);
    *found = (boundary){stride < 0 ? rest : dim_sub(k->dims, 1, rest), stride > 0};
    return true;
}

/* The greatest that an index is in any row of the block. */
static bool in_last_row(const kernel *k, kt_dim *index) {
    FOR_EACH (l, k->loops) {
        kt_dim stride;
        if (!dim_stride(k->dims, *index, l->symbol, &stride) || (stride != 0 && stride != 1))
            return false;
        kt_dim last = dim_sub(k->dims, dim_highest(k->dims, l->extent), 1);
        *index = substitute(k->dims, &(substitution){1, {l->symbol}, {last}}, *index);
    }
    return true;
}

/* Values in the hidden columns. NaN stands for one that is not known. */

typedef struct {
    program *p;
    const block_of_rows *rows;
    kt_dim end;   /* of the columns that some row sees */
    map contents; /* a double, by block buffer */
} propagation;

static bool hides(double x) {
    return x <= hiding_score;
}

static double known_result(const value *v, double a, double b, double c) {
    switch (v->op) {
    case OP_cast: return a == 0 || a == 1 || (hides(a) && dtype_is_float(v->dtype)) ? a : NAN;
    case OP_select: return a == 1 ? b : a == 0 ? c : b == c ? b : NAN;
    case OP_bit_not: return v->dtype == KT_BOOL ? 1 - a : NAN;
    case OP_bit_and: return a == 0 || b == 0 ? 0 : a == 1 && b == 1 ? 1 : NAN;
    case OP_bit_or:
        return v->dtype == KT_BOOL && (a == 1 || b == 1) ? 1 : a == 0 && b == 0 ? 0 : NAN;
    case OP_not_equal: return isnan(a) || isnan(b) ? NAN : a != b;
    case OP_equal: return isnan(a) || isnan(b) ? NAN : a == b;
    default: break;
    }
    if (!dtype_is_float(v->dtype)) return NAN;
    switch (v->op) {
    case OP_add: return hides(a) && isnan(b) ? a : hides(b) && isnan(a) ? b : a + b;
    case OP_sub: return hides(a) && isnan(b) ? a : a - b;
    case OP_mul: return a == 0 || b == 0 ? 0 : a * b;
    case OP_div: return a == 0 ? 0 : a / b;
    case OP_neg: return -a;
    case OP_exp: return hides(a) ? 0 : NAN;
    default: return NAN;
    }
}

/* A finite score hides a column only from a row that sees some other one. That is sure if one
 * comparison alone decides the mask, and lets every row see its first column. */
static bool shows_every_row_a_column(const kernel *k, kt_dim column, kt_dim first_row) {
    const bool *is_inner = kernel_inner_values(k);
    size_t comparisons = 0;
    FOR_EACH (v, k->values) {
        boundary found;
        if (v->buffer && !is_inner[v - k->values.items]) return false;
        if (v->kind != VALUE_OP || v->dtype != KT_BOOL || v->op < OP_equal || v->op > OP_less_equal)
            continue;
        if (comparisons++ || !find_boundary(k, v, column, &found) ||
            dim_lowest(k->dims, dim_sub(k->dims, found.first, first_row)) < 1)
            return false;
    }
    return true;
}

static double known_value(const propagation *f, const kernel *k, const value *v, kt_dim column,
                          const double *known) {
    boundary found;
    if (v->kind == VALUE_CONSTANT) {
        double number = scalar_to_double(v->dtype, v->constant);
        bool is_in_doubt = hides(number) && isfinite(number) &&
                           !shows_every_row_a_column(k, column, f->rows->first_row);
        return is_in_doubt ? NAN : number;
    }
    if (v->kind == VALUE_LOAD) {
        const double *contents = map_get_at(&f->contents, v->buffer);
        return contents && !v->operands[LOAD_GUARD] ? *contents : NAN;
    }
    if (find_boundary(k, v, column, &found) && in_last_row(k, &found.first) &&
        dim_proves_at_most(k->dims, found.first, f->end))
        return found.outcome;
    if (v->kind != VALUE_OP) return NAN;
    const value_id *operands = v->operands;
    double a = known[operands[0]], b = known[operands[1]];
    /* The softmax asks whether a weight would be a denormal. */
    if (v->op == OP_less && hides(a) && !hides(b) && !isnan(b)) return 1;
    return known_result(v, a, b, known[operands[2]]);
}

/* Kernels */

/* NULL if it touches no block, and the end of its loops if it has no one loop over the columns. */
static const loop *loop_over_columns(const block_of_rows *rows, const kernel *k) {
    dim_list indices = {0};
    FOR_EACH (load, k->values)
        if (map_get_at(&rows->buffers, load->buffer)) PUSH(k->memory, indices, load->index);
    FOR_EACH (stored, k->stores)
        if (map_get_at(&rows->buffers, stored->buffer)) PUSH(k->memory, indices, stored->index);
    if (!indices.count) return NULL;
    FOR_EACH (l, k->loops) {
        bool is_along = l->extent == rows->columns;
        FOR_EACH (index, indices) {
            kt_dim stride;
            is_along = is_along && dim_stride(k->dims, *index, l->symbol, &stride) && stride == 1;
        }
        if (is_along) return l;
    }
    return k->loops.items + k->loops.count;
}

/* Whether the kernel may end its loop over the columns early. */
static bool propagate(propagation *f, const kernel *k, const loop *columns, bool *sums_rows) {
    double *known = NEW_ARRAY(k->memory, double, k->values.count);
    bool adds_nothing = true, has_sums = false;
    for (size_t id = 1; id < k->values.count; id++) {
        const value *v = &k->values.items[id];
        known[id] = known_value(f, k, v, columns->symbol, known);
        if (v->kind != VALUE_REDUCE) continue;
        double term = known[v->operands[0]];
        adds_nothing &=
            v->op == OP_add ? term == 0 : v->op == OP_max && columns->reduces && hides(term);
        has_sums = true;
    }
    if (columns->reduces) return adds_nothing;
    FOR_EACH (stored, k->stores) {
        buffer *b = stored->buffer;
        if (map_get_at(&f->rows->buffers, b)) {
            map_put_at(k->memory, &f->contents, b, &known[stored->value]);
            continue;
        }
        bool accumulates = false;
        FOR_EACH (load, k->values)
            accumulates |= load->buffer == b;
        if (!has_sums || !adds_nothing || !accumulates) return false;
        *sums_rows = true;
    }
    return true;
}

static void end_early(kernel *k, size_t number, kt_dim extent) {
    loop old = k->loops.items[number];
    kt_dim symbol = dim_new_index(k->dims, extent);
    kernel_replace_loop(k, number, symbol, extent);
    k->loops.items[number].whole_extent = old.extent;
    kernel_rewrite(k, &(substitution){1, {old.symbol}, {symbol}});
}

static bool try_ending_at(program *p, const block_of_rows *rows, kt_dim end) {
    propagation f = {p, rows, end};
    bool sums_rows = false;
    FOR_EACH (s, rows->kernels) {
        const kernel *k = (*s)->kernel;
        const loop *columns = loop_over_columns(rows, k);
        if (columns == k->loops.items + k->loops.count) return false;
        if (columns && !propagate(&f, k, columns, &sums_rows)) return false;
    }
    dim_pool *dims = p->dims;
    int64_t quantum = dim_is_multiple(dims, rows->columns, COLUMN_QUANTUM) ? COLUMN_QUANTUM : 1;
    kt_dim all = dim_div(dims, rows->columns, quantum);
    kt_dim seen = dim_mul(dims, dim_ceil_div(dims, dim_max(dims, end, 1), COLUMN_QUANTUM),
                          COLUMN_QUANTUM / quantum);
    if (sums_rows) seen = dim_max(dims, seen, dim_sub(dims, all, dim_mul(dims, all, rows->round)));
    kt_dim extent = dim_mul(dims, dim_min(dims, seen, all), quantum);
    FOR_EACH (s, rows->kernels) {
        const loop *columns = loop_over_columns(rows, (*s)->kernel);
        if (columns) end_early((*s)->kernel, columns - (*s)->kernel->loops.items, extent);
    }
    return true;
}

void skip_hidden_columns(program *p, const block_of_rows *rows) {
    FOR_EACH (s, rows->kernels) {
        const kernel *k = (*s)->kernel;
        const loop *columns = loop_over_columns(rows, k);
        if (!columns || columns == k->loops.items + k->loops.count) continue;
        FOR_EACH (v, k->values) {
            boundary found;
            if (find_boundary(k, v, columns->symbol, &found) && in_last_row(k, &found.first) &&
                try_ending_at(p, rows, found.first))
                return;
        }
    }
}
