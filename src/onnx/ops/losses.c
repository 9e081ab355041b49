/* The two losses. Axis 1 has the classes. */
#include "onnx/ops/rules.h"

static kt_tensor *loss_of(node *n, kt_tensor *log_chances) {
    kt_tensor *targets = kt_prim_cast(node_input(n, 1), KT_I64);
    kt_tensor *counts = kt_ones_like(targets, KT_BOOL), *zero = kt_scalar_like(log_chances, 0);
    const attribute_proto *ignored = node_attribute(n, "ignore_index", ATTRIBUTE_TYPE(INT));
    if (ignored) {
        counts = kt_not_equal(targets, kt_prim_constant(n->g, KT_I64, KT_SCALAR, &ignored->i));
        targets = kt_where(counts, targets, kt_scalar_like(targets, 0));
    }
    targets = kt_assert(targets, kt_greater_equal(targets, kt_scalar_like(targets, 0)),
                        "a class is negative");
    kt_tensor *picked = kt_take_along_axis(log_chances, kt_expand_dims(targets, KT_AXIS(1)), 1);
    kt_tensor *weights = node_has(n, 2) ? kt_gather(cast_like(node_input(n, 2), zero), targets)
                                        : kt_scalar_like(zero, 1);
    kt_tensor *loss =
        kt_where(counts, kt_multiply(kt_negative(kt_squeeze(picked, 1)), weights), zero);

    enum { MEAN, SUM, NONE } way = node_choice(n, "reduction", CHOICES("mean", "sum", "none"));
    if (way != NONE) loss = kt_sum(loss, NULL);
    if (way == MEAN) loss = kt_prim_div(loss, kt_sum(kt_where(counts, weights, zero), NULL));
    return cast_like(loss, node_input(n, 0));
}

kt_tensor *import_negative_log_likelihood(node *n) {
    return loss_of(n, onnx_widen(node_input(n, 0)));
}

kt_tensor *import_softmax_cross_entropy(node *n) {
    kt_tensor *scores = node_input(n, 0);
    kt_tensor *log_chances = onnx_log_softmax(onnx_widen(scores), KT_AXES(1));
    node_set(n, 1, cast_like(log_chances, scores));
    return loss_of(n, log_chances);
}
