/* Ranges, repeats and selections whose lengths depend on data. */
#include "keratin/measured.h"

#include <inttypes.h>

#include "frontend/data_sizes.h"
#include "frontend/formula.h"
#include "ir/data_sizes.h"

static kt_tensor *as_counts(kt_tensor *x, const char *what) {
    if (dtype_is_integer(x->type.dtype)) return ir_cast(x, KT_I64);
    return ir_fail(x->graph, "%s must be integers, not %s", what, TYPE_TEXT(x));
}

static kt_tensor *none_negative(kt_tensor *x, const char *message) {
    return ir_check_elements(x, x, ir_binary(OP_less_equal, ir_number_like(x, 0), x), message);
}

static kt_dim measure_up_to(kt_tensor *count, kt_dim maximum) {
    kt_graph *g = count->graph;
    if (!ir_check_sizes(g, KT_INTS(maximum))) return 0;
    if (dim_is_constant(maximum) && (maximum < 0 || maximum >= DIM_LIMIT))
        ir_fail(g, "%" PRId64 " is no maximum", maximum);
    return ir_measure(count, maximum ? maximum : DIM_LIMIT);
}

/* x with `count` axes from `first` on as one. */
static kt_tensor *merge_axes(kt_tensor *x, int first, int count) {
    kt_graph *g = x->graph;
    if (first + count > x->type.rank)
        return ir_fail(g, "%s does not have %d axes from axis %d on", TYPE_TEXT(x), count, first);
    kt_dim shape[KT_MAX_RANK + 1];
    size_t rank = 0;
    for (int axis = 0; axis < first; axis++)
        shape[rank++] = x->type.dims[axis];
    shape[rank++] = dim_product(&g->dims, x->type.dims + first, count);
    for (int axis = first + count; axis < x->type.rank; axis++)
        shape[rank++] = x->type.dims[axis];
    return ir_reshape(x, (kt_ints){rank, shape});
}

static kt_tensor *flattened(kt_tensor *x) {
    return merge_axes(x, 0, x->type.rank);
}

/* Merges the axes of x that `keys` has an element for, from `first` on. */
static kt_tensor *merge_under(kt_tensor *x, const kt_tensor *keys, int first) {
    for (int axis = 0; axis < keys->type.rank && first + axis < x->type.rank; axis++)
        ir_require_equal(x->graph, x->type.dims[first + axis], keys->type.dims[axis],
                         "the sizes of the tensor and of what selects from it");
    return merge_axes(x, first, keys->type.rank);
}

static kt_tensor *flat_positions(kt_tensor *flags) {
    kt_tensor *flat = flattened(truth(flags));
    return true_positions(flat, flat->type.dims[0]);
}

kt_dim kt_dim_measure(kt_tensor *count, kt_dim maximum) {
    API_BEGIN(NULL, KT_LIST(count));
    if (call.poison) return 0;
    API_READ(count);
    if (!formula_require_rank(count, 0, "the count")) return 0;
    return measure_up_to(as_counts(count, "counts"), maximum);
}

/* Ranges and repeats */

static kt_tensor *length_of_range(kt_tensor *start, kt_tensor *stop, kt_tensor *step) {
    bool is_real = dtype_is_float(start->type.dtype);
    kt_dtype wide = is_real ? KT_F64 : KT_I64;
    kt_tensor *span = subtract(ir_cast(stop, wide), ir_cast(start, wide));
    step = ir_cast(step, wide);
    step = ir_check(step, truth(step), "the step is 0");
    if (is_real) return at_least(ir_cast(ir_unary(OP_ceil, divide(span, step)), KT_I64), 0);
    return at_least(divide(add(span, subtract(step, ir_unary(OP_sign, step))), step), 0);
}

kt_tensor *kt_range(kt_tensor *start, kt_tensor *stop, kt_tensor *step,
                    const kt_bound_options *options) {
    API_OP(start, stop, step);
    API_OPTIONS(kt_bound_options, given, options);
    kt_dtype dtype = start->type.dtype, working = working_dtype(dtype);
    if (start->type.rank || !ir_type_equal(&start->type, &stop->type) ||
        !ir_type_equal(&start->type, &step->type))
        return ir_fail(g, "the start, the stop and the step must be scalars of one dtype");
    kt_dim length = measure_up_to(length_of_range(start, stop, step), given.maximum);
    kt_tensor *index = ir_iota(g, (ir_type){working, 1, {length}}, 0);
    return ir_cast(add(ir_cast(start, working), multiply(index, ir_cast(step, working))), dtype);
}

/* The source of each result is the number of runs that have ended by there. */
kt_tensor *kt_repeat_by(kt_tensor *x, kt_tensor *counts, int64_t axis,
                        const kt_bound_options *options) {
    API_OP(x, counts);
    API_OPTIONS(kt_bound_options, given, options);
    int along = api_axis(g, axis, x->type.rank);
    if (counts->type.rank > 1) return ir_fail(g, "the counts must be a scalar or a vector");
    counts = none_negative(as_counts(counts, "counts"), "a count is negative");
    counts = ir_broadcast(counts, KT_SHAPE(x->type.dims[along]));
    /* One count past every bound is enough to fail, and no sum of these overflows. */
    counts = at_most(counts, 0x1p40);
    kt_dim length = measure_up_to(ir_reduce(OP_add, counts, KT_AXES(0)), given.maximum);

    kt_tensor *room = ir_full(g, (ir_type){KT_I64, 1, {dim_add(&g->dims, length, 1)}}, 0);
    kt_tensor *ends = ir_cumulative(OP_add, counts, 0);
    kt_tensor *ended = ir_scatter(OP_add, room, ends, ir_full(g, counts->type, 1), 0);
    return ir_gather(x, ir_cumulative(OP_add, ir_slice_axis(ended, 0, 0, length), 0), along);
}

/* Selections */

kt_tensor *kt_nonzero(kt_tensor *x) {
    API_OP(x);
    kt_tensor *rest = ir_keep_axes(flat_positions(x), KT_AXES(1)), *columns[KT_MAX_RANK];
    if (!x->type.rank) return ir_slice_axis(rest, 1, 0, 0);
    for (int axis = x->type.rank - 1; axis > 0; axis--) {
        kt_tensor *size = ir_size(g, KT_I64, x->type.dims[axis]);
        columns[axis] = ir_binary(OP_rem, rest, size);
        rest = divide(rest, size);
    }
    columns[0] = rest;
    return x->type.rank == 1 ? rest : ir_concatenate((kt_list){x->type.rank, columns}, 1);
}

kt_tensor *kt_boolean_mask(kt_tensor *x, kt_tensor *mask, const kt_axis_options *options) {
    API_OP(x, mask);
    API_OPTIONS(kt_axis_options, given, options);
    int axis = is_given(given.axis) ? api_optional_axis(g, given.axis, 0, x->type.rank) : 0;
    kt_tensor *merged = merge_under(x, mask, axis);
    return ir_gather(merged, flat_positions(mask), axis);
}

kt_list kt_dynamic_partition(kt_tensor *x, kt_tensor *indices, int64_t count) {
    enum { MOST_PARTITIONS = 1024 };
    API_BEGIN(NULL, KT_LIST(x, indices));
    if (call.poison) return failed_list();
    API_READ(x, indices);
    if (count < 1 || count > MOST_PARTITIONS)
        ir_fail(g, "the count must be from 1 to %d, not %" PRId64, MOST_PARTITIONS, count);
    kt_tensor *merged = merge_under(x, indices, 0);
    kt_tensor *homes = formula_checked_index(as_counts(indices, "the indices"), count,
                                             "an index names no partition");
    tensor_vector parts = {0};
    for (int64_t i = 0; i < count && !ir_failed(g); i++) {
        kt_tensor *own = flat_positions(equals(homes, ir_number_like(homes, (double)i)));
        PUSH(&g->memory, parts, ir_gather(merged, own, 0));
    }
    return ir_failed(g) ? failed_list() : AS_LIST(parts);
}

kt_tensor *kt_dynamic_stitch(kt_list indices, kt_list values, const kt_bound_options *options) {
    API_BEGIN(first_graph(indices, values), indices);
    if (call.poison) return call.poison;
    if (!api_check(g, values)) return &g->poison;
    API_OPTIONS(kt_bound_options, given, options);
    if (indices.count != values.count)
        return ir_fail(g, "there are %zu tensors of indices for %zu of values", indices.count,
                       values.count);
    tensor_vector all_places = {0}, all_slices = {0};
    for (size_t i = 0; i < indices.count; i++) {
        kt_tensor *own = as_counts(api_read(indices.items[i]), "the indices");
        PUSH(&g->memory, all_places, flattened(own));
        PUSH(&g->memory, all_slices, merge_under(api_read(values.items[i]), own, 0));
    }
    if (ir_failed(g)) return &g->poison;
    kt_tensor *places = concatenate_parts(AS_LIST(all_places), 0);
    kt_tensor *slices = concatenate_parts(AS_LIST(all_slices), 0);
    places = none_negative(places, "an index is negative");

    kt_tensor *length = at_least(plus(ir_reduce(OP_max, places, KT_AXES(0)), 1), 0);
    ir_type whole = slices->type;
    whole.dims[0] =
        given.maximum ? measure_up_to(length, given.maximum) : ir_measure(length, whole.dims[0]);
    return ir_scatter(OP_identity, ir_full(g, whole, 0), places, slices, 0);
}
