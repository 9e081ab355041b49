/* The rules that the table leads to, by their files. */
#ifndef ONNX_OPS_RULES_H
#define ONNX_OPS_RULES_H

#include "onnx/ops/compose.h"

/* activations.c */
op_rule import_activation, import_gelu, import_gated_unit, import_hardmax, import_prelu,
    import_softmax;

typedef struct {
    const char *name;
    kt_tensor *(*apply)(kt_tensor *x, double first, double second);
    struct {
        const char *name; /* NULL if there is no such parameter */
        double usual;
    } parameters[2];
} activation;

/* By its name in any case. Refuses an unknown one. */
const activation *onnx_activation(const node *n, const char *name);

kt_tensor *onnx_log_softmax(kt_tensor *x, kt_ints axes);

/* attention.c */
op_rule import_attention, import_rotary_embedding;

/* From [batch, steps, heads * depth] to [batch, heads, steps, depth], and back. */
kt_tensor *onnx_split_heads(kt_tensor *x, kt_dim heads);
kt_tensor *onnx_join_heads(kt_tensor *x);

/* control.c */
op_rule import_if, import_scan, import_sequence_map;

/* detection.c */
op_rule import_non_max_suppression, import_roi_align;

/* elementwise.c */
op_rule import_binary, import_bit_cast, import_bit_shift, import_cast, import_cast_like,
    import_clip, import_dropout, import_identity, import_is_inf, import_mean, import_mod,
    import_pow, import_reciprocal, import_unary, import_variadic, import_where;

/* fused.c */
op_rule import_bias_gelu, import_embed_layer_normalization, import_fused_conv, import_fused_gemm,
    import_fused_mat_mul, import_quick_gelu, import_skip_layer_normalization;

/* fused_attention.c */
op_rule import_group_query_attention, import_multi_head_attention, import_projected_attention,
    import_rotary_at_positions;

/* index.c */
op_rule import_gather, import_gather_elements, import_gather_nd, import_one_hot,
    import_reverse_sequence, import_scatter_elements, import_scatter_nd, import_tensor_scatter,
    import_top_k, import_trilu;

/* linear_attention.c */
op_rule import_linear_attention;

/* loop.c */
op_rule import_loop;

/* losses.c */
op_rule import_negative_log_likelihood, import_softmax_cross_entropy;

/* ml_features.c */
op_rule import_array_feature_extractor, import_binarizer, import_feature_vectorizer, import_imputer,
    import_label_encoder, import_normalizer, import_one_hot_encoder, import_scaler, import_zip_map;

/* ml_linear.c */
op_rule import_linear_classifier, import_linear_regressor, import_svm_classifier,
    import_svm_regressor;

/* ml_trees.c */
op_rule import_tree_classifier, import_tree_ensemble, import_tree_regressor;

/* normalization.c */
op_rule import_batch_normalization, import_group_normalization, import_layer_normalization,
    import_lp_normalization, import_lrn, import_mean_variance_normalization;

/* products.c */
op_rule import_einsum, import_gemm, import_grouped_mat_mul, import_mat_mul;

/* quantization.c */
op_rule import_dequantize, import_dynamic_quantize, import_quantize;

typedef struct {
    kt_tensor *steps, *scale;
    kt_tensor *zero_point, *smooth; /* either may be NULL; `smooth` is as in a value */
} quantized;

/* To u8, over the range that x has in each call. */
quantized onnx_quantize_dynamically(kt_tensor *x);

/* Input `index`, as the zero point of the codes of a narrow type. NULL if that is 0. */
kt_tensor *onnx_zero_point_of_codes(const node *n, const struct narrow_type *type, size_t index);

/* A cast that passes its gradient to the value's smooth twin. */
kt_tensor *onnx_cast_value(const value *v, kt_dtype dtype);

/* integer_products.c */
op_rule import_conv_integer, import_dynamic_quantize_mat_mul, import_mat_mul_integer,
    import_mat_mul_integer_to_float, import_qgemm, import_qlinear_conv, import_qlinear_mat_mul;

/* packed_weights.c */
op_rule import_gather_block_quantized, import_mat_mul_bnb4, import_mat_mul_n_bits;

/* quantized_layers.c */
op_rule import_dynamic_quantize_lstm, import_nhwc_max_pool, import_qattention,
    import_qembed_layer_normalization, import_qlinear, import_qlinear_concat, import_qlinear_where;

/* Each moves the channels only if the node has `channels_last`. */
kt_tensor *onnx_channels_first(node *n, kt_tensor *x);
kt_tensor *onnx_channels_back(node *n, kt_tensor *y);

/* recurrent.c */
op_rule import_gru, import_lstm, import_rnn;

/* Sets the outputs of an LSTM that rounds its state for each product. */
void onnx_lstm(node *n, kt_tensor *(*round_state)(kt_tensor *state));

/* reduce.c */
op_rule import_arg_extreme, import_cumulative, import_global_lp_pool, import_global_pool,
    import_log_cum_sum_exp, import_reduce;
typedef kt_tensor *reduction(kt_tensor *x, const kt_reduce_options *options);
reduction onnx_l1, onnx_l2, onnx_log_sum, onnx_log_sum_exp, onnx_sum_square;

/* resize.c */
op_rule import_resize, import_upsample;

/* sampling.c */
op_rule import_affine_grid, import_grid_sample;

/* selection.c */
op_rule import_compress, import_non_zero, import_unique;

/* sequences.c */
op_rule import_concat_from_sequence, import_optional, import_optional_get_element,
    import_optional_has_element, import_sequence_at, import_sequence_construct,
    import_sequence_erase, import_sequence_insert, import_sequence_length, import_split_to_sequence;

/* shape.c */
kt_subscript onnx_range_of(const node *n, kt_dim length, kt_dim start, kt_dim stop, kt_dim step);
op_rule import_center_crop_pad, import_concat, import_depth_to_space, import_expand, import_flatten,
    import_pad, import_reshape, import_slice, import_space_to_depth, import_split, import_squeeze,
    import_tile, import_transpose, import_unsqueeze;

/* signal.c */
op_rule import_dft, import_stft, import_window;

/* sliding.c */
op_rule import_average_pool, import_causal_conv, import_col2im, import_conv, import_conv_transpose,
    import_deform_conv, import_lp_pool, import_max_pool, import_max_unpool;

/* A convolution by the node's attributes. `bias` may be NULL. */
kt_tensor *onnx_convolve(node *n, kt_tensor *x, kt_tensor *weights, kt_tensor *bias);

/* sources.c */
op_rule import_bernoulli, import_constant, import_constant_of_shape, import_eye_like,
    import_multinomial, import_random_normal, import_random_uniform, import_range, import_shape,
    import_size;

#endif
