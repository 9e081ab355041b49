/* Rounding weights, and reading them back.
 *
 *   f16, bf16   stored in the weight's shape
 *   int8        stored in the weight's shape, with a scale for each channel
 *   int4        stored as u8[channels, groups, group / 2], with scales[channels, groups] and a zero
 *               point of 8: the layout of ONNX Runtime's MatMulNBits */
#include <math.h>
#include <string.h>

#include "quantize/quantize.h"

enum {
    INT4_ZERO = 8,
    INT4_HIGHEST = 15,
    SHORTEST_ROW = 4, /* below this, the scales take back most of what is saved */

    /* A table of shorter rows is small, and may be one of positions, which needs more than 4 bits.
     */
    SHORTEST_INT4_TABLE_ROW = 256,
};

/* A weight as a matrix, with a row for each channel. */
typedef struct {
    const void *data;
    kt_dtype dtype;
    int64_t rows, columns;
    const int64_t *row_starts, *column_starts; /* their sums are offsets into the data */
} matrix;

static const int64_t *offsets_along(arena *scratch, const ir_type *type, axis_set axes,
                                    int64_t *count) {
    *count = 1;
    for (int axis = 0; axis < type->rank; axis++)
        if (axes >> axis & 1) *count *= type->dims[axis];
    int64_t *offsets = NEW_ARRAY(scratch, int64_t, *count), filled = 1, stride = 1;
    for (int axis = type->rank - 1; axis >= 0; stride *= type->dims[axis--]) {
        if (!(axes >> axis & 1)) continue;
        for (int64_t i = filled; i < filled * type->dims[axis]; i++)
            offsets[i] = offsets[i - filled] + stride;
        filled *= type->dims[axis];
    }
    return offsets;
}

static matrix matrix_of(arena *scratch, const weight *w) {
    const kt_tensor *x = w->original;
    matrix m = {x->data, x->type.dtype};
    if (x->op == OP_variable)
        m.data = kt_array_buffer(kt_store_find(x->graph->store, x->text))->data;
    m.row_starts = offsets_along(scratch, &x->type, ~w->summed, &m.rows);
    m.column_starts = offsets_along(scratch, &x->type, w->summed, &m.columns);
    return m;
}

static float element_at(const matrix *m, int64_t offset) {
    if (m->dtype == KT_F32) return ((const float *)m->data)[offset];
    return (float)scalar_load(m->dtype, m->data, offset).f;
}

static void read_row(const matrix *m, int64_t row, float *elements) {
    for (int64_t i = 0; i < m->columns; i++)
        elements[i] = element_at(m, m->row_starts[row] + m->column_starts[i]);
}

/* The element of the greatest magnitude. */
static float extreme_of(const float *elements, int64_t count) {
    float extreme = 0;
    for (int64_t i = 0; i < count; i++)
        if (fabsf(elements[i]) > fabsf(extreme)) extreme = elements[i];
    return extreme;
}

static bool is_all_below(const matrix *m, float limit) {
    for (int64_t i = 0; i < m->rows * m->columns; i++)
        if (!(fabsf(element_at(m, i)) < limit)) return false;
    return true;
}

/* Its elements are zeros. The pointer at `data` receives them, or NULL after an error. */
static kt_tensor *new_constant(kt_graph *g, kt_dtype dtype, kt_ints shape, void *data) {
    ir_type type = ir_type_of(g, dtype, shape);
    void *elements = arena_alloc(&g->memory, ir_element_count(g, &type), kt_dtype_size(dtype));
    memcpy(data, &elements, sizeof elements);
    return ir_add(g, (kt_tensor){.op = OP_constant, .type = type, .data = elements});
}

/* Rounding */

static void round_to_halves(weight *w, const matrix *m) {
    kt_dtype dtype = w->format == KT_WEIGHTS_F16 ? KT_F16 : KT_BF16;
    void *halves;
    w->stored = new_constant(w->original->graph, dtype, ir_shape(w->original), &halves);
    for (int64_t i = 0; halves && i < m->rows * m->columns; i++)
        scalar_store(dtype, halves, i, (scalar){.f = element_at(m, i)});
}

static void round_to_int8(arena *scratch, weight *w, const matrix *m) {
    kt_graph *g = w->original->graph;
    ir_type by_channel = w->original->type;
    for (int axis = 0; axis < by_channel.rank; axis++)
        if (w->summed >> axis & 1) by_channel.dims[axis] = 1;
    int8_t *steps;
    float *scales, *elements = NEW_ARRAY(scratch, float, m->columns);
    w->stored = new_constant(g, KT_I8, ir_shape(w->original), &steps);
    w->scales = new_constant(g, KT_F32, (kt_ints){by_channel.rank, by_channel.dims}, &scales);
    for (int64_t row = 0; steps && scales && row < m->rows; row++) {
        read_row(m, row, elements);
        float largest = fabsf(extreme_of(elements, m->columns));
        scales[row] = largest / INT8_MAX;
        for (int64_t i = 0; largest && i < m->columns; i++)
            steps[m->row_starts[row] + m->column_starts[i]] =
                (int8_t)lrintf(elements[i] / largest * INT8_MAX);
    }
}

/* `ratio` is an element over the extreme one, which is `reach` steps below the zero point. */
static int int4_code(float ratio, float reach) {
    int code = (int)(INT4_ZERO + 0.5F - ratio * reach);
    return MAX(MIN(code, INT4_HIGHEST), 0);
}

/* The extreme element goes to the longer, negative side. Of a few reaches for it, each with the
 * scale that fits its codes best, this takes the one with the least squared error. */
static float round_group(float *elements, int64_t count, uint8_t *bytes) {
    static const float reaches[] = {8, 7, 7.5F, 8.5F};
    float extreme = extreme_of(elements, count), best_reach = 0, best_fit = 0, best_scale = 0;
    for (int64_t i = 0; extreme && i < count; i++)
        elements[i] /= extreme;
    for (size_t k = 0; extreme && k < COUNT_OF(reaches); k++) {
        float products = 0, squares = 0;
        for (int64_t i = 0; i < count; i++) {
            float steps = (float)(int4_code(elements[i], reaches[k]) - INT4_ZERO);
            products += steps * elements[i];
            squares += steps * steps;
        }
        if (products * products / squares <= best_fit) continue;
        best_fit = products * products / squares;
        best_reach = reaches[k];
        best_scale = products / squares * extreme;
    }
    for (int64_t i = 0; i < count; i++)
        bytes[i / 2] |= (uint8_t)(int4_code(elements[i], best_reach) << (i % 2 * 4));
    return best_scale;
}

static void round_to_int4(arena *scratch, weight *w, const matrix *m, int64_t group) {
    kt_graph *g = w->original->graph;
    int64_t groups = ceil_div(m->columns, group);
    uint8_t *bytes;
    float *scales, *elements = NEW_ARRAY(scratch, float, groups *group);
    w->stored = new_constant(g, KT_U8, KT_SHAPE(m->rows, groups, group / 2), &bytes);
    w->scales = new_constant(g, KT_F32, KT_SHAPE(m->rows, groups), &scales);
    for (int64_t row = 0; bytes && scales && row < m->rows; row++) {
        read_row(m, row, elements);
        for (int64_t i = 0, at = row * groups; i < groups; i++, at++)
            scales[at] = round_group(elements + i * group, group, bytes + at * group / 2);
    }
}

/* Decoding */

static kt_tensor *int4_zero(kt_graph *g) {
    return ir_number(g, KT_U8, INT4_ZERO);
}

static int64_t row_length(const weight *w) {
    return ir_element_count(w->original->graph, &w->original->type) / w->stored->type.dims[0];
}

/* From any rows of what is stored. Those of int4 come out flat. */
static kt_tensor *decode(const weight *w, kt_tensor *stored, kt_tensor *scales) {
    kt_tensor *y = stored;
    if (w->format == KT_WEIGHTS_INT8) {
        y = kt_dequantize(stored, scales, NULL, NULL);
    } else if (scales) {
        y = kt_dequantize(kt_unpack_bits(stored, 4), formula_append_axes(scales, 1),
                          int4_zero(y->graph), NULL);
        if (y->is_poison) return y;
        ir_type rows = scales->type;
        rows.dims[rows.rank - 1] *= y->type.dims[rows.rank];
        y = ir_slice_axis(ir_reshape(y, (kt_ints){rows.rank, rows.dims}), rows.rank - 1, 0,
                          row_length(w));
    }
    return ir_cast(y, w->original->type.dtype);
}

/* From a row for each channel to the weight's own shape. */
static kt_tensor *from_rows(const weight *w, kt_tensor *rows) {
    const ir_type *type = &w->original->type;
    kt_dim shape[KT_MAX_RANK], order[KT_MAX_RANK], placed = 0;
    for (axis_set is_summed = 0; is_summed < 2; is_summed++)
        for (int axis = 0; axis < type->rank; axis++) {
            if ((w->summed >> axis & 1) != is_summed) continue;
            shape[placed] = type->dims[axis];
            order[axis] = placed++;
        }
    return ir_transpose(ir_reshape(rows, (kt_ints){type->rank, shape}),
                        (kt_ints){type->rank, order});
}

static kt_weights_format format_for(const narrowing *n, const weight *w, const matrix *m) {
    const float f16_overflow = 65520, any_overflow = 0x1.FFp127F;
    bool is_half = n->format == KT_WEIGHTS_F16 || n->format == KT_WEIGHTS_BF16;
    if (m->columns < SHORTEST_ROW || (is_half && dtype_is_half(m->dtype)) ||
        !is_all_below(m, n->format == KT_WEIGHTS_F16 ? f16_overflow : any_overflow))
        return KT_WEIGHTS_DEFAULT;
    int64_t shortest = MAX(n->options.group_size, w->is_multiplied ? 0 : SHORTEST_INT4_TABLE_ROW);
    return n->format == KT_WEIGHTS_INT4 && m->columns < shortest ? KT_WEIGHTS_INT8 : n->format;
}

void narrow_weight(narrowing *n, weight *w) {
    matrix m = matrix_of(n->scratch, w);
    w->format = format_for(n, w, &m);
    if (!w->format) return;
    if (w->format == KT_WEIGHTS_INT8)
        round_to_int8(n->scratch, w, &m);
    else if (w->format == KT_WEIGHTS_INT4)
        round_to_int4(n->scratch, w, &m, n->options.group_size);
    else
        round_to_halves(w, &m);
    if (ir_failed(n->g)) return;
    w->decoded = decode(w, w->stored, w->scales);
    if (w->format == KT_WEIGHTS_INT4) w->decoded = from_rows(w, w->decoded);
}

kt_tensor *gather_narrow(const weight *w, kt_tensor *indices, int axis) {
    kt_tensor *shaped = ir_gather(w->decoded, indices, axis);
    axis_set channels = all_axes(w->original) & ~w->summed;
    if (w->scales && channels != 1U << axis) return NULL;
    if (w->format == KT_WEIGHTS_INT4 && axis) return NULL;
    kt_tensor *scales = w->scales ? ir_gather(w->scales, indices, axis) : NULL;
    return ir_reshape(decode(w, ir_gather(w->stored, indices, axis), scales), ir_shape(shaped));
}

/* Whether `view` is the whole of the weight, as a matrix or its transpose. */
static bool is_plain_matrix(const kt_tensor *view) {
    while (view->op == OP_transpose || view->op == OP_identity || view->op == OP_cast)
        view = ir_input(view, 0);
    return !view->inputs.count && view->type.rank == 2;
}

kt_tensor *multiply_narrow(const weight *w, const kt_tensor *dot, size_t side, kt_tensor *x) {
    kt_ints own = ir_dot_labels(dot, side), labels = ir_dot_labels(dot, !side);
    int rank = dot->type.rank;
    if (w->format != KT_WEIGHTS_INT4 || !is_plain_matrix(ir_input(dot, side))) return NULL;
    int64_t channel = MIN(own.items[0], own.items[1]);
    if (channel >= rank || ir_dot_axis(dot, !side, channel) >= 0) return NULL;

    /* The summed axis of x goes last, and the channels take its place. */
    int64_t before[KT_MAX_RANK], after[KT_MAX_RANK], placed = 0;
    for (int axis = 0; axis < rank; axis++) {
        bool is_summed = labels.items[axis] >= rank;
        int64_t place = is_summed ? rank - 1 : placed++;
        before[place] = axis;
        after[is_summed ? channel : labels.items[axis]] = place;
    }
    kt_tensor *y = kt_quantized_matmul(ir_transpose(x, (kt_ints){rank, before}),
                                       kt_unpack_bits(w->stored, 4), w->scales, int4_zero(x->graph),
                                       KT_QUANTIZED_MATMUL(.quantize_input = true));
    return ir_transpose(y, (kt_ints){rank, after});
}
