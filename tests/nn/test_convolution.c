/* Convolution and pooling, against plain loops. */
#include <stdlib.h>

#include "fixture.h"

SUITE(convolution);
SUITE(pooling);

/* Three spatial axes, of which a lower rank uses the last. */
typedef struct {
    int rank;
    int64_t batch, groups, in, out; /* channels in each group */
    int64_t size[3], window[3], stride[3], dilation[3], before[3], positions[3];
    int64_t explicit_padding[6];
    kt_conv_options options;
} geometry;

static int64_t pick(uint64_t *state, int64_t lowest, int64_t highest) {
    return lowest + (int64_t)(test_next_random(state) >> 32) % (highest - lowest + 1);
}

static void choose_axis(geometry *c, int axis, uint64_t *state, bool dilated) {
    kt_padding padding = c->options.padding;
    int64_t k = c->window[axis] = pick(state, 1, 3);
    int64_t s = c->stride[axis] = padding && dilated ? 1 : pick(state, 1, 3);
    c->dilation[axis] = dilated ? pick(state, 1, 2) : 1;
    int64_t span = (k - 1) * c->dilation[axis] + 1, after = 0;
    int64_t n = c->size[axis] = pick(state, 1, 4) + (padding > KT_VALID ? 0 : span - 1);
    if (padding == KT_SAME) {
        int64_t total = ((n + s - 1) / s - 1) * s + span - n;
        c->before[axis] = total > 0 ? total / 2 : 0;
        after = total > 0 ? total - total / 2 : 0;
    } else if (padding == KT_CAUSAL) {
        c->before[axis] = span - 1;
    } else if (!padding) {
        c->before[axis] = c->explicit_padding[2 * axis] = pick(state, 0, 2);
        after = c->explicit_padding[2 * axis + 1] = pick(state, 0, 2);
    }
    c->positions[axis] = (n + c->before[axis] + after - span) / s + 1;
}

static void choose_geometry(geometry *c, uint64_t seed) {
    uint64_t *state = &seed;
    *c = (geometry){.rank = 1 + (int)(seed % 3), .options.size = sizeof c->options};
    int64_t *const counts[] = {&c->batch, &c->groups, &c->in, &c->out};
    for (int i = 0; i < 4; i++)
        *counts[i] = pick(state, 1, 3);
    c->options.padding = pick(state, 0, c->rank == 1 ? KT_CAUSAL : KT_SAME);
    c->options.data_format = pick(state, KT_CHANNELS_LAST, KT_CHANNELS_FIRST);
    bool dilated = pick(state, 0, 1);
    int first = 3 - c->rank;
    for (int axis = 0; axis < 3; axis++) {
        c->size[axis] = c->window[axis] = c->positions[axis] = 1;
        if (axis >= first) choose_axis(c, axis, state, dilated);
    }
    c->options.strides = (kt_ints){c->rank, c->stride + first};
    c->options.dilation_rate = (kt_ints){c->rank, c->dilation + first};
    if (!c->options.padding)
        c->options.explicit_padding =
            (kt_ints){2 * (size_t)c->rank, &c->explicit_padding[2 * first]};
}

static int64_t volume(const int64_t *sizes) {
    return sizes[0] * sizes[1] * sizes[2];
}

static kt_tensor *image(const geometry *c, const int64_t *sizes, int64_t channels) {
    bool first = c->options.data_format == KT_CHANNELS_FIRST;
    int64_t shape[5] = {c->batch};
    shape[first ? 1 : c->rank + 1] = channels;
    for (int axis = 0; axis < c->rank; axis++)
        shape[1 + first + axis] = sizes[3 - c->rank + axis];
    return noise((kt_ints){c->rank + 2, shape});
}

static int64_t offset(const geometry *c, const int64_t *sizes, int64_t channels, int64_t b,
                      int64_t pixel, int64_t channel) {
    if (c->options.data_format == KT_CHANNELS_FIRST)
        return (b * channels + channel) * volume(sizes) + pixel;
    return (b * volume(sizes) + pixel) * channels + channel;
}

/* The pixel under one tap of one window, or -1 in the padding. */
static int64_t pixel_under(const geometry *c, int64_t position, int64_t tap) {
    int64_t pixel = 0, step = 1;
    for (int axis = 2; axis >= 0; axis--) {
        int64_t at = position % c->positions[axis] * c->stride[axis] +
                     tap % c->window[axis] * c->dilation[axis] - c->before[axis];
        if (at < 0 || at >= c->size[axis]) return -1;
        pixel += at * step;
        step *= c->size[axis];
        position /= c->positions[axis];
        tap /= c->window[axis];
    }
    return pixel;
}

static kt_tensor *kernel_of(const geometry *c) {
    int64_t shape[] = {c->window[0], c->window[1], c->window[2], c->in, c->groups * c->out};
    return noise((kt_ints){c->rank + 2, shape + 3 - c->rank});
}

/* One loop nest gives the convolution of x, and the transposed convolution of y. */
static void check_convolution(const geometry *c) {
    int64_t ins = c->groups * c->in, outs = c->groups * c->out;
    kt_tensor *x = image(c, c->size, ins), *y = image(c, c->positions, outs), *w = kernel_of(c);
    test_values xs = test_eval(x), ys = test_eval(y), ws = test_eval(w);
    double *forward = calloc(ys.count, sizeof(double)),
           *backward = calloc(xs.count, sizeof(double));
    for (int64_t b = 0; b < c->batch; b++)
        for (int64_t p = 0; p < volume(c->positions); p++)
            for (int64_t k = 0; k < (int64_t)ws.count; k++) {
                int64_t o = k % outs, i = k / outs % c->in,
                        pixel = pixel_under(c, p, k / outs / c->in);
                if (pixel < 0) continue;
                int64_t from = offset(c, c->size, ins, b, pixel, o / c->out * c->in + i);
                int64_t to = offset(c, c->positions, outs, b, p, o);
                forward[to] += xs.items[from] * ws.items[k];
                backward[from] += ys.items[to] * ws.items[k];
            }

    __typeof__(&kt_conv1d) conv[] = {kt_conv1d, kt_conv2d, kt_conv3d};
    __typeof__(&kt_conv1d_transpose) transposed[] = {kt_conv1d_transpose, kt_conv2d_transpose,
                                                     kt_conv3d_transpose};
    kt_tensor *result = conv[c->rank - 1](x, w, &c->options);
    expect_type(result, KT_F64, kt_tensor_shape(y));
    expect_near(result, ((test_values){ys.count, forward}), 1e-12);
    expect_near(transposed[c->rank - 1](y, w, kt_tensor_shape(x), &c->options),
                ((test_values){xs.count, backward}), 1e-12);
    free(forward);
    free(backward);
}

Test(convolution, matches_plain_loops) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        geometry c;
        choose_geometry(&c, seed);
        check_convolution(&c);
    }
}

static void check_pooling(const geometry *c, kt_pool_mode mode, bool count_padding) {
    kt_tensor *x = image(c, c->size, c->in);
    test_values xs = test_eval(x);
    size_t count = c->batch * volume(c->positions) * c->in;
    double *expected = calloc(count, sizeof(double));
    for (int64_t i = 0; i < (int64_t)count; i++) {
        int64_t channel = i % c->in, b = i / c->in % c->batch, p = i / c->in / c->batch;
        double largest = -INFINITY, sum = 0, taps = 0;
        for (int64_t tap = 0; tap < volume(c->window); tap++) {
            int64_t pixel = pixel_under(c, p, tap);
            taps += pixel >= 0 || count_padding;
            if (pixel < 0) continue;
            double value = xs.items[offset(c, c->size, c->in, b, pixel, channel)];
            largest = fmax(largest, value);
            sum += value;
        }
        expected[offset(c, c->positions, c->in, b, p, channel)] =
            mode == KT_POOL_MAX ? largest : sum / taps;
    }
    const kt_conv_options *o = &c->options;
    __typeof__(&kt_pool1d) pool[] = {kt_pool1d, kt_pool2d, kt_pool3d};
    kt_tensor *y = pool[c->rank - 1](x, (kt_ints){c->rank, c->window + 3 - c->rank},
                                     KT_POOL(o->strides, o->padding, o->data_format, mode,
                                             count_padding, o->dilation_rate, o->explicit_padding));
    expect_near(y, ((test_values){count, expected}), 1e-12);
    free(expected);
}

Test(pooling, matches_plain_loops) {
    for (uint64_t seed = 100; seed < 130; seed++) {
        geometry c;
        choose_geometry(&c, seed);
        check_pooling(&c, KT_POOL_MAX, false);
        check_pooling(&c, KT_POOL_AVG, seed % 2);
    }
}

static kt_tensor *line(kt_tensor *values) {
    return kt_reshape(values, KT_SHAPE(1, -1, 1));
}

Test(convolution, same_pads_the_end) {
    kt_tensor *kernel = kt_reshape(F32(1, 10, 100), KT_SHAPE(3, 1, 1));
    const kt_conv_options *halving = KT_CONV(.strides = KT_INTS(2), .padding = KT_SAME);
    expect_values(kt_conv1d(line(F32(1, 2, 3, 4)), kernel, halving), VALUES(321, 43));
    expect_values(kt_conv1d_transpose(line(F32(1, 2)), kernel, KT_SHAPE(-1, 4, 1), halving),
                  VALUES(1, 10, 102, 20));
}

Test(convolution, causal_pads_time_with_channels_first) {
    kt_set_image_data_format(g, KT_CHANNELS_FIRST);
    kt_tensor *x = kt_reshape(F32(1, 2, 3), KT_SHAPE(1, 1, 3));
    kt_tensor *kernel = kt_reshape(F32(10, 1), KT_SHAPE(2, 1, 1));
    expect_values(kt_conv1d(x, kernel, KT_CONV(.padding = KT_CAUSAL)), VALUES(1, 12, 23));
}

Test(convolution, depthwise_and_separable) {
    kt_tensor *x = kt_reshape(F32(1, 10, 2, 20), KT_SHAPE(1, 2, 2));
    kt_tensor *kernel = kt_reshape(F32(1, 2, 3, 4, 5, 6, 7, 8), KT_SHAPE(2, 2, 2));
    expect_values(kt_depthwise_conv1d(x, kernel, NULL), VALUES(11, 14, 170, 200));
    expect_values(kt_separable_conv1d(x, kernel, line(F32(1, -1, 1, -1)), NULL), VALUES(-33));
}

static kt_tensor *small_network(kt_tensor *x, kt_tensor *kernel, int64_t stride) {
    const kt_conv_options *same = KT_CONV(.strides = KT_INTS(stride), .padding = KT_SAME);
    kt_tensor *y = kt_conv2d(x, kernel, same);
    y = kt_pool2d(y, KT_INTS(3, 2), KT_POOL(.padding = KT_SAME, .pool_mode = KT_POOL_AVG));
    y = kt_add(x, kt_conv2d_transpose(y, kernel, kt_tensor_shape(x), same));
    y = kt_resize_images(y, 2, 1, KT_CHANNELS_LAST, KT_RESIZE(.interpolation = KT_BILINEAR));
    return kt_pool2d(y, KT_INTS(2), KT_POOL(.strides = KT_INTS(2), .padding = KT_SAME));
}

Test(convolution, open_sizes_match_plain_ones) {
    kt_dim batch = kt_dim_named(g, "batch", 4), rows = kt_dim_named(g, "rows", 9);
    kt_tensor *x =
        kt_placeholder(g, "x", KT_F64, KT_SHAPE(batch, rows, kt_dim_named(g, "columns", 0), 4));
    kt_tensor *kernel = noise(KT_SHAPE(3, 2, 2, 6));
    const char *names[] = {"stride_1", "stride_2", "stride_3"};
    for (int stride = 1; stride <= 3; stride++) {
        kt_function(g, names[stride - 1], KT_LIST(x), KT_LIST(small_network(x, kernel, stride)),
                    NULL);
        for (int size = 1; size <= 6; size += stride + 1) {
            kt_tensor *plain = noise(KT_SHAPE(2, size, 7 - size, 4));
            kt_array *input = kt_eval(plain), *output;
            cr_assert_eq(kt_run(g, names[stride - 1], kt_array_buffer(input), 1, &output, 1, NULL),
                         KT_OK, "%s", kt_graph_error(g));
            const kt_buffer *got = kt_array_buffer(output);
            expect_same(kt_constant(g, KT_F64, (kt_ints){got->rank, got->shape}, got->data),
                        small_network(plain, kernel, stride), 1e-12);
            kt_array_release(input);
            kt_array_release(output);
        }
    }
}

static kt_tensor *squared_network(kt_list in, void *context) {
    (void)context;
    return kt_square(small_network(in.items[0], in.items[1], 2));
}

Test(convolution, differentiates_twice) {
    expect_gradients(squared_network, NULL,
                     KT_LIST(noise(KT_SHAPE(1, 3, 4, 2)), noise(KT_SHAPE(3, 2, 1, 4))));
}

Test(pooling, first_of_tied_maxima_takes_the_gradient_in_3d) {
    kt_tensor *x = F32(0, 5, 5, 1, 5, 2, 3, 5);
    kt_tensor *y = kt_pool3d(kt_reshape(x, KT_SHAPE(1, 2, 2, 2, 1)), KT_INTS(2), NULL);
    expect_values(gradient(y, x), VALUES(0, 1, 0, 0, 0, 0, 0, 0));
}

Test(convolution, errors) {
    kt_tensor *x = noise(KT_SHAPE(1, 4, 4, 4)), *kernel = noise(KT_SHAPE(3, 3, 4, 2));
    const struct {
        const kt_conv_options *options;
        const char *message;
    } cases[] = {
        {KT_CONV(.strides = KT_INTS(0)), "the stride must be"},
        {KT_CONV(.strides = KT_EMPTY), "0 values for 2 spatial axes"},
        {KT_CONV(.dilation_rate = KT_INTS(INT64_MAX)), "the dilation must be"},
        {KT_CONV(.dilation_rate = KT_INTS(2)), "must be at least 5, not 4"},
        {KT_CONV(.strides = KT_INTS(2), .dilation_rate = KT_INTS(2)), "a stride together with"},
        {KT_CONV(.padding = KT_CAUSAL), "causal padding is for one"},
        {KT_CONV(.padding = 9), "9 is not a padding"},
        {KT_CONV(.data_format = 9), "format"},
        {KT_CONV(.explicit_padding = KT_INTS(1, 1)), "needs 4 values"},
        {KT_CONV(.explicit_padding = KT_INTS(1, 1, -1, 1)), "the padding must be at least 0"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kt_conv2d(x, kernel, cases[i].options);
        expect_error(g, cases[i].message);
        kt_conv2d_transpose(noise(KT_SHAPE(1, 2, 2, 2)), kernel, kt_tensor_shape(x),
                            cases[i].options);
        expect_error(g, cases[i].message);
    }
    kt_conv3d(x, kernel, NULL);
    expect_error(g, "conv3d: the input must have rank 5, not 4");
    kt_conv2d(x, noise(KT_SHAPE(1, 1, 3, 2)), NULL);
    expect_error(g, "4 channels are no multiple of the kernel's 3");
    kt_conv2d(x, noise(KT_SHAPE(1, 1, 2, 3)), NULL);
    expect_error(g, "groups");
    kt_depthwise_conv2d(x, noise(KT_SHAPE(1, 1, 2, 1)), NULL);
    expect_error(g, "the channels of the input and of the kernel differ");
    kt_conv2d_transpose(noise(KT_SHAPE(1, 3, 2, 2)), kernel, kt_tensor_shape(x), NULL);
    expect_error(g, "differ: 3 and 2");
    kt_pool2d(x, KT_INTS(5), NULL);
    expect_error(g, "pool2d: the size under the window must be at least 5");
}
