/* Models without attention. Each gives the features that a head then reads. */
#include "tests/fuzz/model.h"

static kt_tensor *dense_block(model *m, kt_tensor *x, kt_dim width) {
    x = linear(m, x, width);
    x = chance(m->gen->r, 35) ? batch_norm(m, x) : biased(m, x);
    return activation(m, x);
}

/* Often with so many rows that sums over them are split. The layers are then narrower. */
kt_tensor *perceptron(model *m) {
    rng *r = m->gen->r;
    bool is_tall = chance(r, 60);
    int rows = is_tall ? between(r, 300, chance(r, 50) ? 900 : 5000)
                       : width_between(m, 1, chance(r, 30) ? 8 : 300);
    int narrowest = rows > 900 ? 5 : 90, widest = rows > 900 ? 70 : chance(r, 70) ? 300 : 800;
    kt_dim batch = maybe_open(m, "batch", rows, 50);
    kt_tensor *x = features(m, KT_SHAPE(batch, width_between(m, narrowest, widest)));
    for (int blocks = between(r, 1, 7); blocks; blocks--) {
        kt_tensor *y = dense_block(m, x, width_between(m, narrowest, widest));
        if (chance(r, 25))
            y = layer_norm(m, plus(x, linear(m, y, channels_of(x))));
        else if (chance(r, 10))
            y = ir_concatenate(KT_LIST(x, y), 1);
        x = interlude(m, y);
    }
    return x;
}

/* Convolutions */

static kt_tensor *convolve(model *m, kt_tensor *x, int window, int stride, kt_dim from, kt_dim to) {
    int reach = window / 2;
    x = kt_conv2d(x, weights(m->gen, KT_SHAPE(window, window, from, to)),
                  KT_CONV(.strides = KT_SHAPE(stride, stride),
                          .explicit_padding = KT_SHAPE(reach, reach, reach, reach)));
    return chance(m->gen->r, 60) ? batch_norm(m, x) : biased(m, x);
}

static kt_tensor *image_block(model *m, kt_tensor *x) {
    rng *r = m->gen->r;
    kt_dim channels = channels_of(x), width = width_between(m, 12, 130);
    switch (below(r, 6)) {
    case 0: return activation(m, plus(x, convolve(m, x, 3, 1, channels, channels)));
    case 1: /* an inverted residual */
        return plus(x, convolve(m, activation(m, convolve(m, x, 1, 1, channels, width)), 1, 1,
                                width, channels));
    case 2: /* depthwise, then pointwise */
        x = activation(m, convolve(m, x, ONE_OF(r, 3, 3, 5), between(r, 1, 2), 1, channels));
        return activation(m, convolve(m, x, 1, 1, channels, width));
    case 3: {
        bool takes_max = (!m->is_learning || m->may_kink) && chance(r, 60);
        return kt_pool2d(
            x, KT_SHAPE(2, 2),
            KT_POOL(.strides = KT_SHAPE(2, 2), .pool_mode = takes_max ? KT_POOL_MAX : KT_POOL_AVG));
    }
    default: return activation(m, convolve(m, x, 3, between(r, 1, 2), channels, width));
    }
}

kt_tensor *convolutional_network(model *m) {
    rng *r = m->gen->r;
    kt_dim batch = maybe_open(m, "batch", between(r, 1, chance(r, 50) ? 3 : 24), 40);
    kt_dim height = between(r, 8, 36), width = between(r, 8, 36), colors = ONE_OF(r, 1, 3, 3, 8);
    kt_tensor *x = new_input(m->gen, (ir_type){m->gen->dtype, 4, {batch, height, width, colors}});
    x = activation(m, convolve(m, x, 3, between(r, 1, 2), colors, width_between(m, 8, 64)));
    for (int blocks = between(r, 2, 6); blocks; blocks--)
        x = interlude(m, image_block(m, x));
    if (chance(r, 30)) return x;
    if (chance(r, 60)) return kt_mean(x, KT_REDUCE(.axis = KT_AXES(1, 2)));
    return ir_reshape(x, KT_SHAPE(batch, x->type.dims[1] * x->type.dims[2] * channels_of(x)));
}

/* Streams */

/* The state gates the input first, so a step has several products, each waiting for the last. */
static void deep_cell_step(void *user, kt_tensor *input, kt_list states, kt_results *results) {
    const cell *c = user;
    kt_tensor *gate = kt_sigmoid(project(c->gen, states.items[0], channels_of(input)));
    cell_step(user, ir_binary(OP_mul, input, gate), states, results);
}

static kt_tensor *recurrent_layer(model *m, kt_tensor *x) {
    generator *gen = m->gen;
    cell c = {gen, ONE_OF(gen->r, 3, 4), width_between(m, 17, 150)};
    ir_type type = {gen->dtype, 2, {x->type.dims[0], c.units}};
    bool is_stateful = chance(gen->r, 60);
    kt_tensor *first[2];
    kt_list states = {c.gates == 4 ? 2 : 1, first};
    for (size_t i = 0; i < states.count; i++)
        first[i] = is_stateful ? new_memory(m, shape_of(&type)) : ir_full(gen->g, type, 0);
    kt_rnn_options options = {sizeof options, .go_backwards = !is_stateful && chance(gen->r, 40)};
    kt_rnn_result y =
        kt_rnn(chance(gen->r, 40) ? deep_cell_step : cell_step, &c, x, states, &options);
    for (size_t i = 0; i < y.states.count && is_stateful; i++)
        remember(m, first[i], y.states.items[i]);
    return y.outputs;
}

/* It remembers the last steps of its input, so its next state is its state moved along. */
static kt_tensor *causal_convolution(model *m, kt_tensor *x) {
    int dilation = ONE_OF(m->gen->r, 1, 2, 8), reach = 2 * dilation;
    kt_tensor *past = new_memory(m, KT_SHAPE(x->type.dims[0], reach, channels_of(x)));
    kt_tensor *whole = ir_concatenate(KT_LIST(past, x), 1);
    remember(m, past, ir_slice_axis(whole, 1, x->type.dims[1], reach));
    kt_tensor *filter = weights(m->gen, KT_SHAPE(3, channels_of(x), width_between(m, 17, 150)));
    x = kt_conv1d(whole, filter, KT_CONV(.dilation_rate = KT_SHAPE(dilation)));
    return activation(m, biased(m, x));
}

kt_tensor *recurrent_network(model *m) {
    rng *r = m->gen->r;
    kt_dim batch = maybe_open(m, "batch", width_between(m, 1, chance(r, 30) ? 3 : 70), 35);
    kt_dim time = maybe_open(m, "time", between(r, 1, 24), 35);
    kt_tensor *x = features(m, KT_SHAPE(batch, time, width_between(m, 9, 130)));
    for (int layers = between(r, 1, 3); layers; layers--) {
        if (chance(r, 35)) x = causal_convolution(m, x);
        x = interlude(m, recurrent_layer(m, x));
        if (chance(r, 25)) x = layer_norm(m, x);
    }
    return x;
}
