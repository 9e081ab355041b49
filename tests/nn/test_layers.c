/* Biases, normalisation, resizing and the contrib functions. */
#include "fixture.h"

SUITE(layers);

Test(layers, full_bias_is_transposed_for_channels_first) {
    kt_tensor *bias = kt_reshape(F32(1, 2, 3, 4, 5, 6), KT_SHAPE(3, 2));
    kt_tensor *x = kt_full(g, KT_F32, KT_SHAPE(1, 2, 3), 10);
    expect_values(kt_bias_add(x, bias, KT_FORMAT(KT_CHANNELS_FIRST)),
                  VALUES(11, 13, 15, 12, 14, 16));
}

Test(layers, batch_variance_divides_by_n_at_rank_4) {
    kt_tensor *values = F32(1, 3, 5, 7), *x = kt_reshape(values, KT_SHAPE(1, 2, 2, 1));
    kt_normalize_batch_result batch =
        kt_normalize_batch_in_training(x, NULL, NULL, KT_AXES(0, 1, 2), NULL);
    expect_type(batch.mean, KT_F32, KT_SHAPE(1));
    expect_values(batch.variance, VALUES(5));
    expect_values(gradient(batch.variance, values), VALUES(-1.5, -0.5, 0.5, 1.5));
}

Test(layers, moments_are_accurate_around_a_large_mean) {
    kt_tensor *x = kt_tile(F32(99999, 100001), KT_INTS(500));
    expect_values(kt_moments(x, KT_AXES(0), NULL).variance, VALUES(1));
    expect_same(
        kt_layer_normalization(x, NULL, NULL, KT_LAYER_NORMALIZATION(.epsilon = KT_SOME(0))),
        kt_tile(F32(-1, 1), KT_INTS(500)), 1e-6);
}

Test(layers, layer_normalization_scales_and_shifts) {
    kt_tensor *x = kt_reshape(F32(1, 0, 7, 4), KT_SHAPE(2, 2)), *gamma = F32(2, 3);
    expect_values(kt_layer_normalization(x, gamma, F32(10, 20),
                                         KT_LAYER_NORMALIZATION(KT_AXES(0), KT_SOME(0))),
                  VALUES(8, 8, 23, 23));
    expect_values(
        kt_layer_normalization(F32(1, 7), gamma, NULL,
                               KT_LAYER_NORMALIZATION(.epsilon = KT_SOME(0), .rms_scaling = 1)),
        VALUES(0.4, 4.2));
}

static kt_tensor *every_normalization(kt_list in, void *context) {
    (void)context;
    kt_tensor *x = in.items[0], *a = in.items[1], *b = in.items[2];
    kt_normalize_batch_result batch =
        kt_normalize_batch_in_training(x, a, b, KT_AXES(0, 2, 3), NULL);
    kt_tensor *y = kt_batch_normalization(x, a, kt_exp(b), b, batch.variance,
                                          KT_BATCH_NORMALIZATION(.axis = KT_SOME(1)));
    return kt_stack(KT_LIST(batch.output, y, kt_layer_normalization(x, a, b, NULL)), NULL);
}

Test(layers, normalization_differentiates_twice_by_its_statistics_too) {
    expect_gradients(every_normalization, NULL,
                     KT_LIST(noise(KT_SHAPE(2, 3, 1, 3)), noise(KT_SHAPE(3)), noise(KT_SHAPE(3))));
}

Test(layers, optional_parameters_obey_autocast) {
    kt_tensor *gamma = kt_ones(g, "gamma", KT_F32, KT_SHAPE(2));
    kt_push_autocast_scope(g, KT_BF16);
    kt_tensor *y = kt_layer_normalization(VECTOR_OF(KT_BF16, 0, 8), gamma, NULL, NULL);
    expect_type(y, KT_BF16, KT_SHAPE(2));
    expect_values(y, VALUES(-1, 1));
}

Test(layers, resizing) {
    kt_tensor *x = kt_reshape(F64(0, 4), KT_SHAPE(1, 1, 2, 1));
    kt_tensor *smooth = kt_resize_images(x, 1, 2, KT_CHANNELS_LAST, KT_RESIZE(KT_BILINEAR));
    expect_type(smooth, KT_F64, KT_SHAPE(1, 1, 4, 1));
    expect_values(smooth, VALUES(0, 1, 3, 4));
    expect_values(kt_resize_images(x, 2, 2, KT_CHANNELS_LAST, NULL),
                  VALUES(0, 0, 4, 4, 0, 0, 4, 4));
    expect_values(kt_resize_volumes(kt_expand_dims(x, NULL), 1, 2, 1, KT_CHANNELS_FIRST),
                  VALUES(0, 0, 4, 4));
}

Test(layers, contrib) {
    kt_tensor *x = kt_reshape(F64(0, 1, 2, 3, 4, 5, 6, 7), KT_SHAPE(1, 1, 2, 4));
    expect_values(kt_depth_to_space(x, 2, NULL), VALUES(0, 1, 4, 5, 2, 3, 6, 7));
    expect_values(kt_extract_image_patches(x, KT_INTS(1, 3), KT_INTS(2, 2),
                                           KT_PATCHES(.data_format = KT_CHANNELS_FIRST)),
                  VALUES(0, 1, 2, 2, 3, 0));
    expect_values(kt_contrib_conv2d(x, kt_reshape(F64(1, 10), KT_SHAPE(1, 1, 2, 1)), NULL),
                  VALUES(40, 51, 62, 73));
    expect_values(kt_contrib_clip(F32(0, 5, 9), F32(1, 7, 1), F32(2, 6, 2)), VALUES(1, 7, 2));
}

Test(layers, errors) {
    kt_tensor *x = noise(KT_SHAPE(1, 2, 2, 3));
    kt_bias_add(x, F64(1), NULL);
    expect_error(g, "the channels of the input and of the bias differ: 3 and 1");
    kt_layer_normalization(x, F64(1, 2), NULL, NULL);
    expect_error(g, "the sizes of a parameter and its axes differ");
    kt_normalize_batch_in_training(x, NULL, NULL, KT_AXES(0, -4), NULL);
    expect_error(g, "axis 0 is named twice");
    kt_resize_images(x, 0, 1, KT_CHANNELS_LAST, NULL);
    expect_error(g, "a factor must be");
    kt_depth_to_space(x, 2, NULL);
    expect_error(g, "depth_to_space: the channels");
}

Test(layers, space_to_depth_undoes_depth_to_space) {
    kt_tensor *x = noise(KT_SHAPE(2, 8, 3, 4));
    for (kt_data_format format = KT_CHANNELS_LAST; format <= KT_CHANNELS_FIRST; format++) {
        const kt_format_options *options = KT_FORMAT(format);
        expect_same(kt_space_to_depth(kt_depth_to_space(x, 2, options), 2, options), x, 0);
    }
    kt_space_to_depth(x, 2, NULL);
    expect_error(g, "modulo the scale");
}

Test(layers, adaptive_windows_overlap_and_differ_in_width) {
    kt_tensor *values = F32(1, 5, 2, 8, 3), *x = kt_reshape(values, KT_SHAPE(1, 5, 1));
    const kt_adaptive_pool_options *average = KT_ADAPTIVE_POOL(.pool_mode = KT_POOL_AVG);
    expect_values(kt_adaptive_pool(x, KT_INTS(3), average), VALUES(3, 5, 5.5));
    expect_values(kt_adaptive_pool(x, KT_INTS(7), NULL), VALUES(1, 5, 5, 2, 8, 8, 3));
    expect_values(gradient(kt_adaptive_pool(x, KT_INTS(3), NULL), values), VALUES(0, 1, 0, 2, 0));

    kt_tensor *images = noise(KT_SHAPE(2, 3, 4, 6));
    expect_same(
        kt_adaptive_pool(images, KT_INTS(2), KT_ADAPTIVE_POOL(KT_CHANNELS_FIRST, KT_POOL_AVG)),
        kt_pool2d(images, KT_INTS(2, 3),
                  KT_POOL(KT_INTS(2, 3), KT_VALID, KT_CHANNELS_FIRST, KT_POOL_AVG)),
        1e-12);
}

Test(layers, attention_weighs_the_keys_that_it_sees) {
    kt_ints shape = KT_SHAPE(1, 2, 1, 1);
    kt_tensor *query = kt_reshape(F64(1, 2), shape), *key = kt_reshape(F64(0, log(2)), shape);
    kt_tensor *value = kt_reshape(F64(0, 15), shape);
    expect_values(kt_dot_product_attention(query, key, value, NULL), VALUES(10, 12));
    expect_values(kt_dot_product_attention(query, key, value, KT_ATTENTION(.is_causal = 1)),
                  VALUES(0, 12));
    expect_values(kt_dot_product_attention(
                      query, key, value, KT_ATTENTION(.bias = F64(log(4), 0), .scale = KT_SOME(2))),
                  VALUES(7.5, 12));
    kt_tensor *mask = kt_reshape(F32(0, 0, 0, 1), KT_SHAPE(2, 2));
    expect_values(kt_dot_product_attention(query, key, value, KT_ATTENTION(.mask = mask)),
                  VALUES(7.5, 15));
}

static kt_tensor *attend(kt_list in, void *context) {
    return kt_dot_product_attention(in.items[0], in.items[1], in.items[2], context);
}

Test(layers, grouped_attention_repeats_the_keys_and_values) {
    kt_tensor *query = noise(KT_SHAPE(1, 2, 4, 2)), *key = noise(KT_SHAPE(1, 3, 2, 2));
    kt_tensor *value = noise(KT_SHAPE(1, 3, 2, 1));
    const kt_attention_options *options = KT_ATTENTION(.bias = noise(KT_SHAPE(4, 2, 3)));
    expect_same(kt_dot_product_attention(query, key, value, options),
                kt_dot_product_attention(query, kt_repeat_elements(key, 2, 2),
                                         kt_repeat_elements(value, 2, 2), options),
                1e-12);
    expect_first_gradients(attend, NULL, KT_LIST(query, key, value));
    kt_dot_product_attention(key, query, query, NULL);
    expect_error(g, "the query's heads modulo the key's");
}
