/* The ops of ai.onnx.ml that prepare features. */
#include "onnx/ops/ml.h"

static kt_tensor *as_floats(kt_tensor *x) {
    return kt_prim_cast(x, kt_tensor_dtype(x) == KT_F64 ? KT_F64 : KT_F32);
}

/* NaN matches NaN. */
static kt_tensor *matches(kt_tensor *a, kt_tensor *b) {
    return kt_logical_or(kt_equal(a, b), kt_logical_and(kt_not_equal(a, a), kt_not_equal(b, b)));
}

kt_tensor *import_scaler(node *n) {
    kt_tensor *x = as_floats(node_input(n, 0));
    reals offset = node_reals(n, "offset"), scale = node_reals(n, "scale");
    if (offset.count) x = kt_subtract(x, ml_vector(n, offset, kt_tensor_dtype(x)));
    if (scale.count) x = kt_multiply(x, ml_vector(n, scale, kt_tensor_dtype(x)));
    return kt_prim_cast(x, KT_F32);
}

kt_tensor *import_binarizer(node *n) {
    kt_tensor *x = node_input(n, 0), *real = as_floats(x);
    return cast_like(kt_greater(real, kt_scalar_like(real, node_float(n, "threshold", 0))), x);
}

/* A row whose norm is 0 stays as it is. */
kt_tensor *import_normalizer(node *n) {
    static reduction *const norms[] = {kt_max, onnx_l1, onnx_l2};
    kt_tensor *x = kt_prim_cast(node_input_of_rank(n, 0, 1, 2), KT_F32);
    kt_tensor *norm = norms[node_choice(n, "norm", CHOICES("MAX", "L1", "L2"))](
        x, KT_REDUCE(.axis = KT_AXES(-1), .keepdims = true));
    return kt_prim_div(x, kt_where(kt_logical_not(norm), kt_scalar_like(norm, 1), norm));
}

static kt_tensor *integer_attribute(node *n, const char *name, int64_t usual) {
    const attribute_proto *given = node_attribute(n, name, ATTRIBUTE_TYPE(INT));
    return kt_prim_constant(n->g, KT_I64, KT_SCALAR, given ? &given->i : &usual);
}

kt_tensor *import_imputer(node *n) {
    kt_tensor *x = node_input(n, 0);
    reals floats = node_reals(n, "imputed_value_floats");
    kt_ints integers = ml_integers(n, "imputed_value_int64s");
    REQUIRE(n, !floats.count != !integers.count, "it needs either floats or integers to impute");
    kt_tensor *old_float = kt_scalar(n->g, KT_F32, node_float(n, "replaced_value_float", 0));
    kt_tensor *old_integer = integer_attribute(n, "replaced_value_int64", 0);
    kt_tensor *fill = floats.count ? ml_vector(n, floats, KT_F32) : ml_integer_vector(n, integers);
    kt_tensor *is_missing = matches(x, cast_like(floats.count ? old_float : old_integer, x));
    return kt_where(is_missing, cast_like(fill, x), x);
}

kt_tensor *import_one_hot_encoder(node *n) {
    ml_refuse_strings(n, "cats_strings");
    kt_tensor *x = kt_expand_dims(kt_prim_cast(node_input(n, 0), KT_I64), NULL);
    kt_tensor *is_hot = kt_equal(x, ml_integer_vector(n, ml_integers(n, "cats_int64s")));
    if (!node_int(n, "zeros", 1))
        is_hot = kt_prim_check(is_hot, kt_any(is_hot, KT_REDUCE(.axis = KT_AXES(-1))),
                               "a feature is of none of its categories");
    return kt_prim_cast(is_hot, KT_F32);
}

/* The "keys" or the "values", in whichever of their forms the node has. */
static kt_tensor *read_column(node *n, const char *role) {
    arena *memory = &n->im->memory;
    ml_refuse_strings(n, text_format(memory, "%s_strings", role));
    const attribute_proto *tensor =
        node_attribute(n, text_format(memory, "%s_tensor", role), ATTRIBUTE_TYPE(TENSOR));
    reals floats = node_reals(n, text_format(memory, "%s_floats", role));
    kt_ints integers = ml_integers(n, text_format(memory, "%s_int64s", role));
    REQUIRE(n, tensor || floats.count || integers.count, "its %s are missing", role);
    if (tensor) return kt_flatten(onnx_constant(n->im, tensor->t)->tensor);
    return floats.count ? ml_vector(n, floats, KT_F32) : ml_integer_vector(n, integers);
}

static kt_tensor *read_default(node *n, const kt_tensor *values) {
    node_string(n, "default_string", "");
    const attribute_proto *tensor = node_attribute(n, "default_tensor", ATTRIBUTE_TYPE(TENSOR));
    kt_tensor *real = kt_scalar(n->g, KT_F32, node_float(n, "default_float", -0.0));
    kt_tensor *integer = integer_attribute(n, "default_int64", -1);
    if (tensor) return onnx_constant(n->im, tensor->t)->tensor;
    return kt_is_float_dtype(kt_tensor_dtype(values)) ? real : integer;
}

/* The default comes before the values, and of equal keys the last one counts. */
kt_tensor *import_label_encoder(node *n) {
    kt_tensor *keys = read_column(n, "keys"), *values = read_column(n, "values");
    kt_require_equal_sizes(n->g, size_of(keys, 0), size_of(values, 0),
                           "the numbers of keys and of values");
    kt_tensor *usual = kt_flatten(cast_like(read_default(n, values), values));
    kt_tensor *x = kt_expand_dims(node_input(n, 0), NULL);
    kt_tensor *places = plus(kt_prim_iota(n->g, KT_I32, kt_tensor_shape(keys), 0), 1);
    places = kt_where(matches(x, cast_like(keys, x)), places, kt_scalar_like(places, 0));
    return kt_prim_gather(kt_prim_concatenate(KT_LIST(usual, values), 0),
                          kt_max(places, KT_REDUCE(.axis = KT_AXES(-1))), 0);
}

kt_tensor *import_array_feature_extractor(node *n) {
    kt_tensor *x = node_input_of_rank(n, 0, 1, KT_MAX_RANK);
    if (rank_of(x) == 1) x = kt_expand_dims(x, KT_AXIS(0));
    return kt_take(x, kt_flatten(node_input(n, 1)), KT_AXIS(-1));
}

/* Each input is cut or padded to its declared width. */
kt_tensor *import_feature_vectorizer(node *n) {
    kt_ints widths = node_ints(n, "inputdimensions");
    REQUIRE(n, widths.count && widths.count == n->input_count, "it needs a width for each input");
    kt_tensor **parts = NEW_ARRAY(&n->im->memory, kt_tensor *, widths.count);
    for (size_t i = 0; i < widths.count; i++) {
        kt_tensor *x = kt_prim_cast(node_input(n, i), KT_F32);
        x = kt_batch_flatten(rank_of(x) == 1 ? kt_expand_dims(x, KT_AXIS(0)) : x);
        const kt_dim after[2] = {0, kt_dim_subtract(n->g, widths.items[i], size_of(x, 1))};
        parts[i] = onnx_pad(x, (kt_dim[2]){0}, after, NULL);
    }
    return kt_prim_concatenate((kt_list){widths.count, parts}, 1);
}

/* The maps would only give each column its label. */
kt_tensor *import_zip_map(node *n) {
    ml_integers(n, "classlabels_int64s");
    node_attribute(n, "classlabels_strings", ATTRIBUTE_TYPE(STRINGS));
    return node_input(n, 0);
}
