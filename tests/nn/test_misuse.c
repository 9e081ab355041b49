/* Every op on every pair of some odd tensors: it gives a sound result, or an error with its name.
 */
#include <string.h>

#include "fixture.h"

SUITE(misuse);

static void expect_sound(const char *call, kt_tensor *result) {
    const char *error = kt_graph_error(g), *name = call + strlen("kt_");
    if (error)
        cr_expect(!strncmp(error, name, strcspn(name, "(")), "%s: %s", call, error);
    else
        cr_expect_geq(kt_ndim(result), 0, "%s", call);
    kt_graph_clear_error(g);
}
#define TRY(call) expect_sound(#call, call)

static void try_every_op(kt_tensor *a, kt_tensor *b) {
    const kt_conv_options *same = KT_CONV(KT_INTS(2), .padding = KT_SAME, KT_CHANNELS_FIRST);
    kt_ints shape = kt_tensor_shape(b);
    TRY(kt_relu(a, KT_RELU(0.5, KT_SOME(2), -1)));
    TRY(kt_softmax(a, KT_SOFTMAX(shape)));
    TRY(kt_binary_crossentropy(a, b, NULL));
    TRY(kt_categorical_crossentropy(a, b, KT_FROM_LOGITS));
    TRY(kt_sparse_categorical_crossentropy(a, b, KT_CROSSENTROPY(.ignore_class = KT_SOME(1))));
    TRY(kt_l2_normalize(a, NULL));
    TRY(kt_conv1d(a, b, NULL));
    TRY(kt_conv2d(a, b, same));
    TRY(kt_separable_conv2d(a, b, b, same));
    TRY(kt_conv2d_transpose(a, b, shape, same));
    TRY(kt_pool2d(a, shape, KT_POOL(.padding = KT_SAME, .pool_mode = KT_POOL_AVG)));
    TRY(kt_bias_add(a, b, KT_FORMAT(KT_CHANNELS_FIRST)));
    TRY(kt_batch_normalization(a, b, b, b, NULL, KT_BATCH_NORMALIZATION(KT_SOME(1))));
    TRY(kt_normalize_batch_in_training(a, b, NULL, KT_AXES(0), NULL).variance);
    TRY(kt_layer_normalization(a, b, b, NULL));
    TRY(kt_resize_images(a, 2, INT32_MAX, KT_DEFAULT_FORMAT, KT_RESIZE(KT_BILINEAR)));
    TRY(kt_extract_image_patches(a, shape, shape, NULL));
    TRY(kt_depth_to_space(a, 2, NULL));
    TRY(kt_contrib_clip(a, b, NULL));
    TRY(kt_contrib_conv2d(a, b, NULL));
    TRY(kt_dropout(a, 0.5, KT_DROPOUT(shape)));
    TRY(kt_stateless_truncated_normal(a, shape, NULL));
    TRY(kt_ctc_batch_cost(b, a, b, b));
    TRY(kt_ctc_decode(a, b, NULL).scores);
    TRY(kt_ctc_decode(a, b, KT_CTC_DECODE(1, 3, 2)).scores);
}

Test(misuse, never_crashes) {
    kt_dim open = kt_dim_named(g, "open", 0);
    const kt_ints shapes[] = {
        KT_SCALAR,
        KT_SHAPE(2),
        KT_SHAPE(2, 1),
        KT_SHAPE(2, 0, 3),
        KT_SHAPE(open, open, open),
        KT_SHAPE(2, 2, 2, 4),
        KT_SHAPE(0, 0, 0, 0),
        KT_SHAPE(open, open, open, open),
        KT_SHAPE(1, 1LL << 58, 1, 1),
        KT_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2),
    };
    enum { SHAPES = sizeof shapes / sizeof *shapes, COUNT = SHAPES + 3 };
    kt_tensor *tensors[COUNT];
    for (int i = 0; i < SHAPES; i++)
        tensors[i] = kt_placeholder(g, NULL, KT_F32, shapes[i]);
    tensors[SHAPES] = kt_placeholder(g, NULL, KT_BOOL, KT_SHAPE(2, 2, 2, 4));
    tensors[SHAPES + 1] = kt_placeholder(g, NULL, KT_I8, KT_SHAPE(2));
    tensors[SHAPES + 2] = kt_placeholder(g, NULL, KT_F16, KT_SHAPE(2, 2, 2));
    cr_assert_null(kt_graph_error(g));
    for (int i = 0; i < COUNT * COUNT; i++)
        try_every_op(tensors[i / COUNT], tensors[i % COUNT]);
}
