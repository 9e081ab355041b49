/* What ONNX Runtime's optimizer fuses, taken apart again: Keratin does its own fusing. */
#include "onnx/ops/rules.h"

/* Products */

kt_tensor *import_fused_conv(node *n) {
    kt_tensor *y = import_conv(n);
    if (node_has(n, 3)) y = kt_add(y, node_input(n, 3));
    const char *name = node_string(n, "activation", "");
    reals given = node_reals(n, "activation_params");
    if (!*name) return y;
    if (same_text(name, "Clip")) {
        REQUIRE(n, given.count == 2, "a Clip needs two activation_params");
        return kt_minimum(kt_maximum(y, kt_scalar_like(y, given.items[0])),
                          kt_scalar_like(y, given.items[1]));
    }
    const activation *f = onnx_activation(n, name);
    double first = given.count > 0 ? given.items[0] : f->parameters[0].usual;
    double second = given.count > 1 ? given.items[1] : f->parameters[1].usual;
    return cast_like(f->apply(onnx_widen(y), first, second), y);
}

kt_tensor *import_fused_gemm(node *n) {
    kt_tensor *y = import_gemm(n);
    const char *name = node_string(n, "activation", "");
    if (!*name) return y;
    const activation *f = onnx_activation(n, name);
    double given[2] = {0};
    for (size_t i = 0; i < 2 && f->parameters[i].name; i++)
        given[i] =
            node_float(n, text_format(&n->im->memory, "activation_%s", f->parameters[i].name),
                       f->parameters[i].usual);
    return cast_like(f->apply(onnx_widen(y), given[0], given[1]), y);
}

static kt_tensor *transposed(node *n, size_t index, const char *matrix, const char *batch) {
    kt_tensor *x = node_input(n, index);
    bool swaps = node_int(n, matrix, 0), has_rows_first = node_int(n, batch, 0);
    size_t rank = rank_of(x);
    if (rank < 2) return x;
    if (has_rows_first) x = onnx_move_axis(x, 0, rank - 2);
    return swaps ? onnx_move_axis(x, rank - 1, rank - 2) : x;
}

kt_tensor *import_fused_mat_mul(node *n) {
    kt_tensor *a = transposed(n, 0, "transA", "transBatchA");
    kt_tensor *b = transposed(n, 1, "transB", "transBatchB");
    double alpha = node_float(n, "alpha", 1);
    kt_tensor *y = kt_matmul(a, b);
    return alpha == 1 ? y : times(y, alpha);
}

/* Activations */

static kt_tensor *plus_optional(const node *n, kt_tensor *x, size_t index) {
    return node_has(n, index) ? kt_add(x, cast_like(node_input(n, index), x)) : x;
}

/* BiasGelu, and FastGelu, which is the approximation by tanh. */
kt_tensor *import_bias_gelu(node *n) {
    kt_tensor *x = node_input(n, 0);
    bool is_fast = node_is(n, "com.microsoft.FastGelu");
    return cast_like(kt_gelu(plus_optional(n, onnx_widen(x), 1), KT_GELU(.approximate = is_fast)),
                     x);
}

kt_tensor *import_quick_gelu(node *n) {
    kt_tensor *x = node_input(n, 0);
    double alpha = node_float(n, "alpha", 1.702);
    return cast_like(onnx_activation(n, "Swish")->apply(onnx_widen(x), alpha, 0), x);
}

/* Normalizations */

static kt_tensor *normalized(node *n, kt_tensor *x, size_t gamma, bool is_centered) {
    kt_optional epsilon = KT_SOME(node_float(n, "epsilon", 1e-12));
    kt_tensor *y = kt_layer_normalization(
        x, NULL, NULL, KT_LAYER_NORMALIZATION(.epsilon = epsilon, .rms_scaling = !is_centered));
    y = kt_multiply(y, cast_like(node_input(n, gamma), y));
    return cast_like(is_centered ? plus_optional(n, y, gamma + 1) : y, node_input(n, gamma));
}

/* Also the simplified one, which subtracts no mean and has no beta. */
kt_tensor *import_skip_layer_normalization(node *n) {
    enum { GAMMA = 2, SUM = 3 };
    bool is_centered = node_is(n, "com.microsoft.SkipLayerNormalization");
    kt_tensor *x = node_input(n, 0);
    kt_tensor *sum = kt_add(onnx_widen(x), onnx_widen(node_input(n, 1)));
    sum = plus_optional(n, sum, GAMMA + 1 + is_centered);
    node_set(n, SUM, cast_like(sum, x));
    return normalized(n, sum, GAMMA, is_centered);
}

static kt_tensor *embedded(const node *n, size_t table, kt_tensor *ids) {
    return onnx_widen(kt_gather(node_input_of_rank(n, table, 2, 2), ids));
}

kt_tensor *import_embed_layer_normalization(node *n) {
    enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };
    kt_tensor *ids = node_input_of_rank(n, IDS, 2, 2);
    kt_tensor *places = node_has(n, POSITION_IDS)
                            ? node_input(n, POSITION_IDS)
                            : onnx_positions(n->g, KT_I64, size_of(ids, 1), 1, 2);
    kt_tensor *sum = kt_add(embedded(n, WORDS, ids), embedded(n, POSITIONS, places));
    if (node_has(n, SEGMENT_IDS))
        sum = kt_add(sum, embedded(n, SEGMENTS, node_input(n, SEGMENT_IDS)));

    node_int(n, "mask_index_type", 0); /* only a GPU's kernels differ by it */
    kt_tensor *mask = node_has(n, MASK) ? node_input(n, MASK) : kt_zeros_like(ids, KT_I32);
    kt_tensor *is_token = kt_prim_cast(kt_equal(mask, kt_scalar_like(mask, 1)), KT_I32);
    node_set(n, 1, kt_sum(is_token, KT_REDUCE(.axis = KT_AXES(1))));
    node_set(n, 2, cast_like(sum, node_input(n, WORDS)));
    return normalized(n, sum, GAMMA, true);
}
