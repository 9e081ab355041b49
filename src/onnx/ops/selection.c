/* Ops that keep as many elements as the data say. */
#include "onnx/ops/rules.h"

/* How many elements are not zero, if that needs no call; otherwise -1. Old exporters write a range
 * as the NonZero of ones. */
static kt_dim known_nonzeros(const node *n, const value *x) {
    const attribute *given =
        MADE_BY(x, "ConstantOfShape") ? node_find_attribute(x->maker, "value") : NULL;
    const double *fill = given ? value_number(n->im, onnx_constant(n->im, given->proto->t)) : NULL;
    if (fill) return *fill ? onnx_product(x->tensor, 0, rank_of(x->tensor)) : 0;
    const double *numbers = value_numbers(n->im, x, CONSTANT);
    if (!numbers) return -1;
    kt_dim count = 0;
    for (int64_t i = value_count(x); i--;)
        count += numbers[i] != 0;
    return count;
}

/* Exporters repeat this op for each use of a mask, and one result gives all those the same size. */
kt_tensor *import_non_zero(node *n) {
    value *x = node_value(n, 0);
    if (x->nonzeros) return x->nonzeros;
    kt_tensor *rows = kt_nonzero(x->tensor);
    kt_dim count = known_nonzeros(n, x);
    if (count != -1) rows = onnx_slice(rows, 0, 0, count);
    kt_tensor *columns = kt_transpose(rows);
    if (n->im->nesting == 1) x->nonzeros = columns; /* what a branch measures stays inside it */
    return columns;
}

/* The condition may be shorter than the axis, or longer. */
kt_tensor *import_compress(node *n) {
    kt_tensor *x = node_input(n, 0), *condition = node_input_of_rank(n, 1, 1, 1);
    if (!node_find_attribute(n, "axis")) x = kt_flatten(x);
    size_t axis = node_axis(n, node_int(n, "axis", 0), rank_of(x));
    kt_dim length = kt_dim_minimum(n->g, size_of(x, axis), size_of(condition, 0));
    return kt_boolean_mask(onnx_slice(x, axis, 0, length), onnx_slice(condition, 0, 0, length),
                           KT_AXIS(axis));
}

kt_tensor *import_unique(node *n) {
    kt_tensor *x = node_input(n, 0);
    kt_unique_options options = {sizeof options, .unsorted = !node_int(n, "sorted", 1)};
    if (node_find_attribute(n, "axis"))
        options.axis = KT_SOME(node_axis(n, node_int(n, "axis", 0), rank_of(x)));
    kt_unique_result found = kt_unique(x, &options);
    node_set(n, 1, found.indices);
    node_set(n, 2, found.inverse);
    node_set(n, 3, found.counts);
    return found.values;
}
