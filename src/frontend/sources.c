/* The tensors that have no operand: placeholders, constants, ranges and sizes. */
#include <math.h>

#include "frontend/api.h"
#include "frontend/names.h"
#include "frontend/settings.h"
#include "frontend/state.h"
#include "keratin/variables.h"

kt_tensor *kt_placeholder(kt_graph *graph, const char *name, kt_dtype dtype, kt_ints shape) {
    API_SOURCE(graph);
    ir_type type = ir_type_of(g, settings_dtype(g, dtype), shape);
    return ir_parameter(g, type, names_claim(g, NAME_PLACEHOLDER, name ? name : "placeholder"));
}

kt_tensor *kt_constant(kt_graph *graph, kt_dtype dtype, kt_ints shape, const void *data) {
    API_SOURCE(graph);
    return ir_constant(g, ir_type_of(g, settings_dtype(g, dtype), shape), data);
}

/* A float type rounds a number; any other must hold it. */
static kt_tensor *exact_number(kt_graph *g, kt_dtype dtype, double value) {
    if (!dtype_is_float(dtype) &&
        scalar_to_double(dtype, scalar_from_double(dtype, value)) != value)
        return ir_fail(g, "%s cannot hold %.17g", dtype_short_name(dtype), value);
    return ir_number(g, dtype, value);
}

kt_tensor *kt_scalar(kt_graph *graph, kt_dtype dtype, double value) {
    API_SOURCE(graph);
    kt_tensor *number = exact_number(g, settings_dtype(g, dtype), value);
    tensor_notes *notes = number->is_poison ? NULL : notes_of(number);
    if (notes) notes->is_number = true;
    return ir_unless_failed(number);
}

kt_tensor *kt_scalar_like(kt_tensor *x, double value) {
    API_OP(x);
    return kt_scalar(g, x->type.dtype, value);
}

kt_tensor *kt_full(kt_graph *graph, kt_dtype dtype, kt_ints shape, double value) {
    API_SOURCE(graph);
    return ir_broadcast(exact_number(g, settings_dtype(g, dtype), value), shape);
}

kt_tensor *kt_zeros_like(kt_tensor *x, kt_dtype dtype) {
    API_OP(x);
    return kt_full(g, dtype ? dtype : x->type.dtype, ir_shape(x), 0);
}

kt_tensor *kt_ones_like(kt_tensor *x, kt_dtype dtype) {
    API_OP(x);
    return kt_full(g, dtype ? dtype : x->type.dtype, ir_shape(x), 1);
}

static bool is_whole(double value) {
    return value == floor(value);
}

kt_tensor *kt_arange(kt_graph *graph, double start, const kt_arange_options *options) {
    API_SOURCE(graph);
    API_OPTIONS(kt_arange_options, given, options);
    double first = is_given(given.stop) ? start : 0,
           step = is_given(given.step) ? given.step.value : 1;
    double stop = is_given(given.stop) ? given.stop.value : start < 0 ? 0 : start;
    double count = ceil((stop - first) / step);
    if (!isfinite(step) || !((stop - first) / step >= 0 && count < (double)DIM_LIMIT))
        return ir_fail(g, "steps of %g do not lead from %g to %g", step, first, stop);

    bool is_exact = is_whole(first) && is_whole(step) && is_whole(stop);
    kt_dtype dtype = !given.dtype && is_exact ? KT_I32 : settings_dtype(g, given.dtype);
    /* In 64 bits, so that each element rounds only once. */
    kt_dtype wide = is_exact && !dtype_is_float(dtype) ? KT_I64 : KT_F64;
    kt_tensor *index = ir_iota(g, (ir_type){wide, 1, {(kt_dim)count}}, 0);
    kt_tensor *offset = ir_binary(OP_mul, index, ir_number(g, wide, step));
    return ir_cast(ir_binary(OP_add, offset, ir_number(g, wide, first)), dtype);
}

kt_tensor *kt_dim_tensor(kt_graph *graph, kt_dtype dtype, kt_dim size) {
    API_SOURCE(graph);
    dtype = dtype ? settings_dtype(g, dtype) : KT_I32;
    if (dim_is_constant(size) && dtype != KT_I64) return exact_number(g, dtype, (double)size);
    return ir_size(g, dtype, size);
}

kt_tensor *kt_shape(kt_tensor *x) {
    API_OP(x);
    if (!x->type.rank) return kt_full(g, KT_I32, KT_SHAPE(0), 0);
    kt_tensor *sizes[KT_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++)
        sizes[axis] = ir_reshape(kt_dim_tensor(g, KT_I32, x->type.dims[axis]), KT_SHAPE(1));
    return ir_concatenate((kt_list){x->type.rank, sizes}, 0);
}
