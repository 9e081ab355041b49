#include "onnx/ops/ml.h"

/* Attributes */

kt_ints ml_integers(node *n, const char *name) {
    const attribute_proto *list = node_attribute(n, name, ATTRIBUTE_TYPE(INTS));
    return list ? (kt_ints){list->n_ints, list->ints} : (kt_ints){0};
}

reals ml_tensor(node *n, const char *name) {
    const attribute_proto *given = node_attribute(n, name, ATTRIBUTE_TYPE(TENSOR));
    if (!given) return (reals){0};
    const value *v = onnx_constant(n->im, given->t);
    size_t count = (size_t)value_count(v);
    double *items = NEW_ARRAY(&n->im->memory, double, count);
    kt_get_value(kt_prim_cast(v->tensor, KT_F64), items, count * sizeof *items);
    onnx_check(n->im);
    return (reals){count, items};
}

reals ml_reals(node *n, const char *name) {
    reals floats = node_reals(n, name);
    reals wide = ml_tensor(n, text_format(&n->im->memory, "%s_as_tensor", name));
    return wide.count ? wide : floats;
}

kt_tensor *ml_vector(const node *n, reals numbers, kt_dtype dtype) {
    kt_ints shape = KT_SHAPE((kt_dim)numbers.count);
    if (dtype == KT_F64) return kt_prim_constant(n->g, KT_F64, shape, numbers.items);
    float *narrow = NEW_ARRAY(&n->im->memory, float, numbers.count);
    for (size_t i = 0; i < numbers.count; i++)
        narrow[i] = (float)numbers.items[i];
    return kt_prim_cast(kt_prim_constant(n->g, KT_F32, shape, narrow), dtype);
}

kt_tensor *ml_integer_vector(const node *n, kt_ints numbers) {
    return kt_prim_constant(n->g, KT_I64, KT_SHAPE((kt_dim)numbers.count), numbers.items);
}

kt_tensor *ml_rows(const node *n, kt_dtype dtype) {
    kt_tensor *x = kt_prim_cast(node_input_of_rank(n, 0, 1, 2), dtype);
    return rank_of(x) == 1 ? kt_expand_dims(x, KT_AXIS(0)) : x;
}

void ml_refuse_strings(const node *n, const char *name) {
    attribute *found = node_find_attribute(n, name);
    if (!found) return;
    REQUIRE(n, !found->proto->n_strings,
            "'%s' are strings, which are not supported; fit the model on numbers in their place",
            name);
    found->is_read = true;
}

/* Scores */

post_transform ml_read_transform(node *n) {
    return node_choice(n, "post_transform",
                       CHOICES("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"));
}

kt_tensor *ml_transformed(kt_tensor *scores, post_transform transform) {
    switch (transform) {
    case AS_THEY_ARE: return scores;
    case SOFTMAX: return kt_softmax(scores, NULL);
    case LOGISTIC: return kt_sigmoid(scores);
    case PROBIT: return times(kt_erfinv(plus(times(scores, 2), -1)), sqrt(2));
    case SOFTMAX_ZERO: break;
    }
    kt_tensor *counts = kt_greater(kt_abs(scores), kt_scalar_like(scores, 1e-7));
    return kt_softmax(kt_where(counts, scores, kt_scalar_like(scores, -INFINITY)), NULL);
}

kt_tensor *ml_both_classes(kt_tensor *second, bool is_probability) {
    kt_tensor *first = is_probability ? plus(kt_negative(second), 1) : kt_negative(second);
    return kt_prim_concatenate(KT_LIST(first, second), 1);
}

kt_tensor *ml_labels(node *n, const char *name) {
    ml_refuse_strings(n, "classlabels_strings");
    kt_ints labels = ml_integers(n, name);
    REQUIRE(n, labels.count, "attribute '%s' is missing", name);
    return ml_integer_vector(n, labels);
}

kt_tensor *ml_best_label(kt_tensor *labels, kt_tensor *scores) {
    kt_require_equal_sizes(kt_tensor_graph(labels), size_of(labels, 0), size_of(scores, 1),
                           "the numbers of labels and of classes");
    return kt_prim_gather(labels, kt_prim_argmax(scores, 1), 0);
}
