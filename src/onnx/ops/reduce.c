/* Reductions, and running sums and products. */
#include "onnx/ops/rules.h"

kt_tensor *onnx_l1(kt_tensor *x, const kt_reduce_options *options) {
    return kt_sum(kt_abs(x), options);
}

kt_tensor *onnx_sum_square(kt_tensor *x, const kt_reduce_options *options) {
    return kt_sum(kt_square(x), options);
}

kt_tensor *onnx_l2(kt_tensor *x, const kt_reduce_options *options) {
    return cast_like(kt_prim_sqrt(onnx_sum_square(onnx_widen(x), options)), x);
}

kt_tensor *onnx_log_sum(kt_tensor *x, const kt_reduce_options *options) {
    return cast_like(kt_log(kt_sum(onnx_widen(x), options)), x);
}

kt_tensor *onnx_log_sum_exp(kt_tensor *x, const kt_reduce_options *options) {
    return cast_like(kt_logsumexp(onnx_widen(x), options), x);
}

kt_tensor *import_reduce(node *n) {
    kt_tensor *x = node_input(n, 0);
    kt_ints given = node_sizes_or_ints(n, 1, "axes");
    bool none_means_none = node_int(n, "noop_with_empty_axes", 0);
    if (!given.count) given = none_means_none ? KT_EMPTY : (kt_ints){0};
    dims axes = onnx_axes(n, given, rank_of(x));
    return n->op->reduction(x,
                            KT_REDUCE(.axis = INTS(axes), .keepdims = node_int(n, "keepdims", 1)));
}

kt_tensor *import_global_pool(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 2, KT_MAX_RANK);
    dims axes = counting(2, rank_of(x));
    return n->op->reduction(x, KT_REDUCE(.axis = INTS(axes), .keepdims = true));
}

kt_tensor *import_global_lp_pool(node *n) {
    kt_tensor *given = node_input_of_rank(n, 0, 2, KT_MAX_RANK), *x = onnx_widen(given);
    double p = (double)node_int(n, "p", 2);
    REQUIRE(n, p > 0, "p must be positive");
    dims axes = counting(2, rank_of(x));
    kt_tensor *powers = kt_pow(kt_abs(x), kt_scalar_like(x, p));
    kt_tensor *sums = kt_sum(powers, KT_REDUCE(.axis = INTS(axes), .keepdims = true));
    return cast_like(kt_prim_pow(sums, kt_scalar_like(x, 1 / p)), given);
}

kt_tensor *import_arg_extreme(node *n) {
    kt_tensor *x = node_input(n, 0);
    int64_t axis = (int64_t)node_axis(n, node_int(n, "axis", 0), rank_of(x));
    bool takes_last = node_int(n, "select_last_index", 0);
    kt_tensor *lines = takes_last ? kt_prim_reverse(x, KT_AXES(axis)) : x;
    kt_tensor *at = (node_is(n, "ArgMax") ? kt_prim_argmax : kt_prim_argmin)(lines, axis);
    if (takes_last) at = kt_subtract(plus(size_like(at, size_of(x, axis)), -1), at);
    return node_int(n, "keepdims", 1) ? kt_expand_dims(at, KT_AXIS(axis)) : at;
}

static kt_tensor *accumulate(node *n, size_t axis) {
    kt_tensor *x = node_input(n, 0);
    kt_ints reversed = node_int(n, "reverse", 0) ? KT_AXES((int64_t)axis) : KT_EMPTY;
    x = kt_prim_reverse(x, reversed);
    if (node_int(n, "exclusive", 0)) {
        dims before = repeated(0, rank_of(x)), after = before;
        before.items[axis] = 1;
        kt_tensor *neutral = kt_scalar_like(x, n->op->combiner == KT_COMBINE_MUL);
        x = onnx_slice(kt_prim_pad(x, neutral, INTS(before), INTS(after), KT_EMPTY), axis, 0,
                       size_of(x, axis));
    }
    return kt_prim_reverse(kt_prim_cumulative(x, (int64_t)axis, n->op->combiner), reversed);
}

/* The axis leaves the shape alone, so a call may bring it. */
kt_tensor *import_cumulative(node *n) {
    size_t rank = rank_of(node_input_of_rank(n, 0, 1, KT_MAX_RANK));
    if (node_value(n, 1)->constancy != VARYING)
        return accumulate(n, node_axis(n, node_size(n, 1), rank));
    kt_tensor *given = kt_prim_cast(as_scalar(node_input(n, 1)), KT_I64);
    kt_tensor *chosen = kt_take(kt_prim_iota(n->g, KT_I64, KT_SHAPE((kt_dim)rank), 0), given, NULL);
    kt_tensor *result = NULL;
    for (size_t axis = 0; axis < rank; axis++) {
        kt_tensor *along = accumulate(n, axis);
        kt_tensor *is_chosen = kt_equal(chosen, kt_scalar_like(chosen, (double)axis));
        result = kt_where(is_chosen, along, result ? result : kt_zeros_like(along, 0));
    }
    return result;
}

static void add_in_logs(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                        kt_results *results) {
    (void)user, (void)index;
    kt_tensor *total = kt_logaddexp(carries.items[0], elements.items[0]);
    kt_yield(results, KT_LIST(total, total));
}

/* No one shift suits every prefix, so the sum goes a step at a time. */
kt_tensor *import_log_cum_sum_exp(node *n) {
    kt_tensor *given = node_input_of_rank(n, 0, 1, KT_MAX_RANK);
    size_t axis = node_axis(n, node_int(n, "axis", 0), rank_of(given));
    kt_tensor *x = onnx_move_axis(onnx_widen(given), axis, 0);
    onnx_check(n->im);
    kt_ints shape = {rank_of(x) - 1, kt_tensor_shape(x).items + 1};
    kt_tensor *nothing = kt_full(n->g, kt_tensor_dtype(x), shape, -INFINITY);
    kt_list results = kt_scan(n->g, add_in_logs, NULL, KT_LIST(nothing), KT_LIST(x), NULL);
    onnx_check(n->im);
    return cast_like(onnx_move_axis(results.items[1], 0, axis), given);
}
