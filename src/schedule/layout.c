#include "schedule/layout.h"

#include <stdlib.h>

/* The most that the padding of the last panel may add. [infer-mobilenetv2] */
static const double most_padding = 1.0 / 2;

const loop *column_loop(const kernel *k, const value *load) {
    size_t parallel = kernel_parallel_loops(k);
    if (!k->is_contraction || !parallel || load->operands[LOAD_GUARD] || load->operands[LOAD_SHIFT])
        return NULL;
    const loop *columns = &k->loops.items[parallel - 1];
    const bool *is_inner = kernel_inner_values(k);
    bool has_rows = false;
    FOR_EACH (v, k->values)
        has_rows |= v->buffer && is_inner[v - k->values.items] &&
                    dim_mentions(k->dims, v->index, LAST(k->loops).symbol) &&
                    !dim_mentions(k->dims, v->index, columns->symbol);
    bool fits = has_rows && is_inner[load - k->values.items] && dim_is_constant(columns->extent) &&
                dim_mentions(k->dims, load->index, columns->symbol);
    return fits ? columns : NULL;
}

int64_t column_step(const kernel *k, const value *load) {
    return dim_mentions(k->dims, load->index, LAST(k->loops).symbol) ? kernel_lane_terms(k) : 1;
}

/* Choosing */

/* Of the row-major weight. */
typedef struct {
    int64_t size, stride;
    int turn; /* the outermost loop that steps along it; -1 for none */
} axis;

static int64_t stride_of(const kernel *k, const value *load, const loop *l) {
    kt_dim stride;
    return dim_stride(k->dims, load->index, l->symbol, &stride) && dim_is_constant(stride)
               ? llabs(stride)
               : 0;
}

static int first_loop_along(const kernel *k, const value *load, axis a) {
    FOR_EACH (l, k->loops) {
        int64_t stride = stride_of(k, load, l);
        if (stride && stride < a.stride * a.size &&
            a.stride < stride * dim_highest(k->dims, l->extent))
            return (int)(l - k->loops.items);
    }
    return -1;
}

/* The weight's axes, innermost first. Neighbours that one loop steps through are one axis, and
 * the terms of a lane have one of their own. */
static int find_axes(const kernel *k, const value *load, axis *axes) {
    const ir_type *type = &load->buffer->source->type;
    int count = 0;
    int64_t stride = 1;
    int64_t term_stride = column_step(k, load) > 1 ? stride_of(k, load, &LAST(k->loops)) : 0;
    for (int i = type->rank; i--; stride *= type->dims[i]) {
        axis a = {type->dims[i], stride};
        if (a.size == 1) continue;
        if (a.stride == term_stride && a.size % BYTES_IN_A_LANE == 0) {
            axes[count++] = (axis){BYTES_IN_A_LANE, a.stride, (int)k->loops.count - 1};
            a = (axis){a.size / BYTES_IN_A_LANE, a.stride * BYTES_IN_A_LANE};
            if (a.size == 1) continue;
        }
        a.turn = first_loop_along(k, load, a);
        if (count && axes[count - 1].turn == a.turn)
            axes[count - 1].size *= a.size;
        else
            axes[count++] = a;
    }
    return count;
}

bool layout_for(const kernel *k, const value *load, kt_rt_layout *layout) {
    axis axes[KT_MAX_RANK + 1];
    const loop *columns = column_loop(k, load);
    int rank = find_axes(k, load, axes);
    int64_t step = column_step(k, load);
    if (rank > KT_MAX_RANK) return false;
    *layout = (kt_rt_layout){rank, KT_RT_PANEL * step, -1, step};
    for (int i = 0; i < rank; i++) {
        layout->sizes[rank - 1 - i] = axes[i].size;
        if (axes[i].stride == stride_of(k, load, columns)) layout->column_axis = rank - 1 - i;
    }
    if (layout->column_axis < 0 || columns->extent < KT_RT_PANEL) return false;

    /* The innermost loop's axis gets the least stride. */
    for (int turn = (int)k->loops.count - 1; turn >= -1; turn--) {
        for (int i = 0; i < rank; i++) {
            if (axes[i].turn != turn) continue;
            if (step > 1 && turn == (int)k->loops.count - 1) {
                if (axes[i].size != step) return false;
                layout->strides[rank - 1 - i] = 1;
                continue;
            }
            bool is_column = rank - 1 - i == layout->column_axis;
            layout->strides[rank - 1 - i] = layout->elements;
            layout->elements *= is_column ? ceil_div(axes[i].size, KT_RT_PANEL) : axes[i].size;
        }
    }
    return (double)layout->elements <= (double)load->buffer->count * (1 + most_padding);
}

/* Reading */

kt_dim packed_index(dim_pool *dims, const kt_rt_layout *layout, kt_dim index) {
    kt_dim packed = 0;
    for (int64_t i = layout->rank; i--; index = dim_div(dims, index, layout->sizes[i])) {
        kt_dim at = i ? dim_mod(dims, index, layout->sizes[i]) : index;
        if (i == layout->column_axis) {
            packed = dim_mul_add(dims, dim_mod(dims, at, KT_RT_PANEL), layout->column_step, packed);
            at = dim_div(dims, at, KT_RT_PANEL);
        }
        packed = dim_mul_add(dims, at, layout->strides[i], packed);
    }
    return packed;
}

static value_id by_number(kernel *k, ir_op op, value_id x, int64_t number) {
    return kernel_op(k, op, KT_I64, x, kernel_constant(k, KT_I64, (scalar){.i = number}), NO_VALUE);
}

value_id packed_offset(kernel *k, const kt_rt_layout *layout, value_id offset) {
    value_id packed = kernel_constant(k, KT_I64, (scalar){0});
    for (int64_t i = layout->rank; i--; offset = by_number(k, OP_div, offset, layout->sizes[i])) {
        value_id at = i ? by_number(k, OP_rem, offset, layout->sizes[i]) : offset;
        if (i == layout->column_axis) {
            value_id column = by_number(k, OP_rem, at, KT_RT_PANEL);
            packed = kernel_op(k, OP_add, KT_I64, packed,
                               by_number(k, OP_mul, column, layout->column_step), NO_VALUE);
            at = by_number(k, OP_div, at, KT_RT_PANEL);
        }
        packed = kernel_op(k, OP_add, KT_I64, packed, by_number(k, OP_mul, at, layout->strides[i]),
                           NO_VALUE);
    }
    return packed;
}
