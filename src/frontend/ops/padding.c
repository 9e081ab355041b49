/* Padding. A constant is the pad primitive; every other mode gathers from the operand itself. */
#include "frontend/formula.h"
#include "frontend/settings.h"
#include "keratin/math.h"
#include "keratin/shape.h"

kt_tensor *formula_source_positions(kt_tensor *positions, kt_dim size, kt_pad_mode mode) {
    kt_graph *g = positions->graph;
    if (mode == KT_PAD_EDGE)
        return ir_binary(OP_min, at_least(positions, 0),
                         ir_size(g, KT_I64, dim_sub(&g->dims, size, 1)));
    if (mode == KT_PAD_WRAP) return kt_mod(positions, ir_size(g, KT_I64, size));

    /* Mirrored copies repeat after going there and back, which is shorter without the edges. */
    bool repeats_edge = mode == KT_PAD_SYMMETRIC;
    kt_dim period = dim_max(&g->dims, dim_mul_add(&g->dims, size, 2, repeats_edge ? 0 : -2), 1);
    kt_tensor *forward = kt_mod(positions, ir_size(g, KT_I64, period));
    kt_tensor *mirror = ir_size(g, KT_I64, dim_sub(&g->dims, period, repeats_edge));
    return ir_binary(OP_min, forward, ir_binary(OP_sub, mirror, forward));
}

static kt_tensor *pad_with_copies(kt_tensor *x, int axis, kt_dim before, kt_dim after,
                                  kt_pad_mode mode) {
    kt_graph *g = x->graph;
    if (before == 0 && after == 0) return x;
    ir_require_at_least(g, before, 0, "the padding");
    ir_require_at_least(g, after, 0, "the padding");
    kt_dim size = x->type.dims[axis];
    kt_dim padded = dim_add(&g->dims, size, dim_add(&g->dims, before, after));
    kt_tensor *index = ir_iota(g, (ir_type){KT_I64, 1, {padded}}, 0);
    kt_tensor *positions = ir_binary(OP_sub, index, ir_size(g, KT_I64, before));
    return ir_gather(x, formula_source_positions(positions, size, mode), axis);
}

kt_tensor *kt_pad(kt_tensor *x, kt_ints before, kt_ints after, const kt_pad_options *options) {
    API_OP(x);
    API_OPTIONS(kt_pad_options, given, options);
    int rank = x->type.rank;
    if (before.count != (size_t)rank || after.count != (size_t)rank)
        ir_fail(g, "needs two counts for each of the %d axes", rank);
    if ((unsigned)given.mode > KT_PAD_WRAP) ir_fail(g, "%d is not a padding mode", given.mode);
    if (!api_check_ints(g, before, "the padding") || !api_check_ints(g, after, "the padding"))
        return &g->poison;

    if (given.mode == KT_PAD_DEFAULT || given.mode == KT_PAD_CONSTANT) {
        kt_tensor *fill = given.value ? api_optional(g, given.value) : ir_number_like(x, 0);
        return ir_pad(x, fill, before, after, KT_EMPTY);
    }
    if (given.value) return ir_fail(g, "only constant padding takes a value");
    for (int axis = 0; axis < rank; axis++)
        x = pad_with_copies(x, axis, before.items[axis], after.items[axis], given.mode);
    return x;
}

/* Pads the `count` axes that are neither the batch nor the channels. */
static kt_tensor *pad_with_zeros(kt_tensor *x, int count, const kt_zero_padding_options *options) {
    kt_graph *g = x->graph;
    API_OPTIONS(kt_zero_padding_options, given, options);
    int rank = count + 2;
    if (x->type.rank != rank) ir_fail(g, "the rank must be %d, not %d", rank, x->type.rank);
    if (given.padding.items && given.padding.count != 2 * (size_t)count)
        ir_fail(g, "the padding needs %d counts, not %zu", 2 * count, given.padding.count);
    bool channels_first =
        count > 1 && settings_data_format(g, given.data_format) == KT_CHANNELS_FIRST;
    if (!api_check_ints(g, given.padding, "the padding")) return &g->poison;

    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    const kt_dim *pair =
        given.padding.items ? given.padding.items : (const kt_dim[]){1, 1, 1, 1, 1, 1};
    for (int i = 0; i < count; i++, pair += 2) {
        before[1 + channels_first + i] = pair[0];
        after[1 + channels_first + i] = pair[1];
    }
    return ir_pad(x, ir_number_like(x, 0), (kt_ints){rank, before}, (kt_ints){rank, after},
                  KT_EMPTY);
}

kt_tensor *kt_temporal_padding(kt_tensor *x, const kt_zero_padding_options *options) {
    API_OP(x);
    return pad_with_zeros(x, 1, options);
}

kt_tensor *kt_spatial_2d_padding(kt_tensor *x, const kt_zero_padding_options *options) {
    API_OP(x);
    return pad_with_zeros(x, 2, options);
}

kt_tensor *kt_spatial_3d_padding(kt_tensor *x, const kt_zero_padding_options *options) {
    API_OP(x);
    return pad_with_zeros(x, 3, options);
}
