/* Streams from C: their values against arithmetic, and what a step costs. tests/python has the
 * kinds of model. */
#include "tests/api/fixture.h"

GRAPH_SUITE(stream);

static kt_stream_result declare(kt_tensor *x, kt_tensor *y, kt_dim block) {
    kt_stream_result step = kt_stream(KT_LIST(x), KT_LIST(y), KT_STREAM(.block = block));
    kt_function(kt_tensor_graph(x), "step", step.inputs, step.outputs,
                KT_FUNCTION(.states = step.states));
    return step;
}

static kt_tensor *padded(kt_tensor *x, int64_t steps, double value) {
    return kt_pad(x, KT_INTS(0, steps, 0), KT_INTS(0, 0, 0),
                  KT_PAD(.value = kt_scalar_like(x, value)));
}

Test(stream, zeroed_states_begin_a_stream_with_any_padding) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(1, kt_dim_named(g, "time", 0), 1));
    kt_tensor *kernel = test_constant(g, KT_F32, KT_SHAPE(2, 1, 1), VALUES(100, 1));
    kt_stream_result step =
        declare(x, kt_conv1d(padded(x, 3, 7), kernel, KT_CONV(.dilation_rate = KT_INTS(3))), 2);
    cr_assert_eq(step.states, 2);
    expect_type(step.inputs.items[1], KT_F32, KT_SHAPE(1, 5, 1));
    kt_module *module = kt_jit(g, NULL);
    cr_assert(module, "%s", kt_graph_error(g));

    float ring[5] = {0}, y[2];
    int64_t position = 0;
    for (int t = 0; t < 24; t += 2) {
        float block[] = {(float)t, (float)t + 1};
        cr_assert_eq(kt_call(module, "step", NULL, KT_INPUTS(block, ring, &position),
                             KT_OUTPUTS(y, ring, &position)),
                     KT_OK);
        for (int now = t; now < t + 2; now++)
            cr_expect_eq(y[now - t], (float)(100 * (now < 3 ? 7 : now - 3) + now));
    }
    kt_module_free(module);
}

typedef struct {
    double bytes, flops, memory;
} cost;

static kt_tensor *layer(kt_tensor *x, int64_t dilation) {
    kt_tensor *kernel = kt_ones(kt_tensor_graph(x), "kernel", KT_F32, KT_SHAPE(3, 8, 8));
    kt_tensor *y = kt_conv1d(x, kernel, KT_CONV(.dilation_rate = KT_INTS(dilation)));
    return kt_tanh(kt_add(y, kt_ones(kt_tensor_graph(x), "bias", KT_F32, KT_SHAPE(8))));
}

/* A residual layer, a layer over a delay, and two layers that share one padding. */
static cost cost_of_a_step(int64_t dilation, double padding) {
    kt_graph *own = kt_graph_new();
    kt_ints shape = KT_SHAPE(kt_dim_named(own, "batch", 2), kt_dim_named(own, "time", 0), 8);
    kt_tensor *x = kt_placeholder(own, "x", KT_F32, shape);
    kt_tensor *y = kt_add(x, layer(padded(x, 2 * dilation, padding), dilation));
    y = kt_slice(padded(y, dilation, padding), KT_INTS(0, 0, 0), shape);
    y = layer(padded(y, 2 * dilation, padding), dilation);
    y = layer(layer(padded(y, 4 * dilation, padding), dilation), dilation);
    declare(x, y, 4);
    kt_module *module = kt_jit(own, KT_COMPILE(.describe_only = true));
    cr_assert(module, "%s", kt_graph_error(own));
    cost total = {.memory = (double)kt_module_memory(module)};
    kt_kernel_profile line;
    for (size_t i = 0; kt_module_profile(module, i, &line); i++) {
        total.bytes += line.bytes * line.repeats;
        total.flops += line.flops * line.repeats;
    }
    kt_module_free(module);
    kt_graph_free(own);
    return total;
}

Test(stream, a_step_costs_the_same_at_any_dilation) {
    for (int padding = 0; padding < 2; padding++) {
        cost near = cost_of_a_step(10, padding), far = cost_of_a_step(1000, padding);
        cr_expect_gt(near.bytes, 0);
        cr_expect_eq(far.bytes, near.bytes, "%g against %g", far.bytes, near.bytes);
        cr_expect_eq(far.flops, near.flops, "%g against %g", far.flops, near.flops);
        cr_expect_eq(far.memory, near.memory, "%g against %g", far.memory, near.memory);
    }
}

Test(stream, refusals) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(2, 9)), *y = kt_tanh(x);
    kt_stream(KT_LIST(x), KT_LIST(y), KT_STREAM(.block = -1));
    expect_error(g, "the block must be from 1");
    kt_stream(KT_LIST(x), KT_LIST(y), KT_STREAM(.axes = KT_AXES(0, 1)));
    expect_error(g, "2 axes for 1 sequences");
    kt_stream(KT_LIST(x), KT_LIST(y), KT_STREAM(.sequences = KT_LIST(x, x)));
    expect_error(g, "'x' is given twice");
    kt_stream(KT_LIST(y), KT_LIST(y), NULL);
    expect_error(g, "is not a placeholder");
    kt_stream(KT_NO_TENSORS, KT_LIST(y), NULL);
    expect_error(g, "there are no inputs");
}
