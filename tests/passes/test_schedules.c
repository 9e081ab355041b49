/* The kernels that key graphs become, so that a lost fusion fails without a clock. */
#include <string.h>

#include "driver/pipeline.h"
#include "ir/function.h"
#include "tests/support/expect.h"

static kt_graph *g, *compiled;
static arena memory;
static const char *cpu = "native";

static void open_graph(void) {
    g = kt_graph_new();
    compiled = kt_graph_new_with_store(kt_graph_store(g));
}

static void close_graph(void) {
    kt_graph_free(compiled);
    kt_graph_free(g);
    arena_free(&memory);
}

TestSuite(schedules, .init = open_graph, .fini = close_graph);

static const program *schedule(kt_list inputs, kt_tensor *output, kt_list updates) {
    kt_function(g, "f", inputs, KT_LIST(output),
                KT_FUNCTION(.updates = updates, .training = updates.count > 0));
    cr_assert_null(kt_graph_error(g), "%s", kt_graph_error(g));
    ir_function function = ir_specialize(compiled, ir_find_function(g, "f"), NULL, 0);
    const program *p = run_passes(&memory, function, target_find(cpu));
    cr_assert_not_null(p, "%s", kt_graph_error(compiled));
    return p;
}

typedef bool step_filter(const step *s);

static size_t count(const block *steps, step_filter *counts) {
    size_t total = 0;
    FOR_EACH (s, *steps)
        total += counts(*s) + count(&(*s)->blocks[0], counts) + count(&(*s)->blocks[1], counts);
    return total;
}

static bool kernels(const step *s) {
    return s->kernel;
}

static bool contractions(const step *s) {
    return s->kernel && s->kernel->is_contraction;
}

static bool chains(const step *s) {
    return s->kind == STEP_CHAIN;
}

static bool updating_contractions(const step *s) {
    return contractions(s) && s->kernel->stores.items[0].buffer->overwrites;
}

static const step *nth_step(const block *steps, step_kind kind, size_t number) {
    FOR_EACH (s, *steps)
        if ((*s)->kind == kind && !number--) return *s;
    cr_assert_fail("there is no such step");
    return NULL;
}

static kt_tensor *input(const char *name, kt_ints shape) {
    return kt_placeholder(g, name, KT_F32, shape);
}

static kt_tensor *weights(kt_ints shape) {
    return kt_ones(g, NULL, KT_F32, shape);
}

static kt_tensor *dense(kt_tensor *x, int64_t units) {
    kt_tensor *product = kt_dot(x, weights(KT_SHAPE(kt_tensor_shape(x).items[1], units)));
    return kt_bias_add(product, weights(KT_SHAPE(units)), NULL);
}

static kt_tensor *mean_square(kt_tensor *x) {
    return kt_mean(kt_square(x), NULL);
}

Test(schedules, a_dense_layer_is_one_kernel_on_weights_packed_once) {
    kt_tensor *x = input("x", KT_SHAPE(1, 512));
    const program *p = schedule(KT_LIST(x), kt_relu(dense(x, 1000), NULL), KT_NO_TENSORS);
    cr_expect_eq(count(&p->body, contractions), 1);
    cr_expect_leq(count(&p->body, kernels), 2);
    cr_expect_eq(p->derived_bytes, 0, "the weights are packed outside the instance");
}

Test(schedules, views_and_elementwise_ops_share_a_kernel) {
    kt_tensor *x = input("x", KT_SHAPE(6, 40)), *y = input("y", KT_SHAPE(40, 6));
    kt_tensor *sum = kt_add(kt_exp(x), kt_reverse(kt_transpose(y), KT_AXES(0)));
    const program *p =
        schedule(KT_LIST(x, y), kt_flatten(kt_multiply(sum, kt_tanh(sum))), KT_NO_TENSORS);
    cr_expect_eq(count(&p->body, kernels), 1);
    cr_expect_eq(p->workspace_bytes, 0);
}

Test(schedules, a_batch_norm_folds_into_its_convolution) {
    kt_tensor *x = input("x", KT_SHAPE(1, 12, 12, 16));
    kt_tensor *y = kt_conv2d(x, weights(KT_SHAPE(3, 3, 16, 32)), NULL);
    kt_ints channels = KT_SHAPE(32);
    y = kt_batch_normalization(y, weights(channels), weights(channels), weights(channels),
                               weights(channels), NULL);
    const program *p = schedule(KT_LIST(x), kt_relu(y, NULL), KT_NO_TENSORS);
    cr_assert_eq(count(&p->body, kernels), 1);
    cr_expect_eq(step_reads(p, p->body.items[0]).count, 3, "the image, the filter and one shift");
}

Test(schedules, channels_first_costs_a_transpose_at_the_edges_alone) {
    kt_set_image_data_format(g, KT_CHANNELS_FIRST);
    kt_tensor *x = input("x", KT_SHAPE(2, 16, 12, 12)), *y = x;
    for (int layer = 0; layer < 3; layer++) {
        kt_tensor *z = kt_conv2d(y, weights(KT_SHAPE(3, 3, 16, 16)), KT_CONV(.padding = KT_SAME));
        z = kt_relu(kt_bias_add(z, weights(KT_SHAPE(16)), NULL), NULL);
        y = layer ? kt_add(y, z) : z;
    }
    kt_tensor *loss = mean_square(y);
    const program *p = schedule(KT_LIST(x), loss, kt_sgd(loss, NULL));
    size_t transposes = 0;
    FOR_EACH (node, p->function.body->nodes)
        transposes += (*node)->op == OP_transpose;
    cr_expect_eq(transposes, 1);
}

Test(schedules, a_large_softmax_is_one_task_with_no_shared_temporary) {
    kt_tensor *x = input("x", KT_SHAPE(4096, 256));
    const program *p = schedule(KT_LIST(x), kt_softmax(x, NULL), KT_NO_TENSORS);
    cr_expect_eq(p->body.count, 1);
    cr_expect_eq(count(&p->body, chains), 1);
    cr_expect_eq(p->workspace_bytes, 0);
}

Test(schedules, adam_runs_on_the_tile_of_each_weight_gradient) {
    kt_tensor *x = input("x", KT_SHAPE(128, 784));
    kt_tensor *loss = mean_square(dense(kt_relu(dense(x, 512), NULL), 256));
    const program *p = schedule(KT_LIST(x), loss, kt_adam(loss, NULL));
    cr_expect_eq(count(&p->body, contractions), 5);
    cr_expect_eq(count(&p->body, updating_contractions), 2);
    cr_expect_lt(p->workspace_bytes, 784 * 512 * 4, "a weight gradient was stored");
}

Test(schedules, a_convnet_trains_image_by_image) {
    kt_tensor *x = input("x", KT_SHAPE(128, 28, 28, 1));
    kt_tensor *y = kt_relu(kt_conv2d(x, weights(KT_SHAPE(3, 3, 1, 32)), NULL), NULL);
    y = kt_pool2d(y, KT_INTS(2, 2), KT_POOL(.strides = KT_INTS(2, 2)));
    kt_tensor *loss = mean_square(kt_conv2d(y, weights(KT_SHAPE(3, 3, 32, 32)), NULL));
    const program *p = schedule(KT_LIST(x), loss, kt_sgd(loss, NULL));
    cr_expect_eq(count(&nth_step(&p->body, STEP_CHAIN, 0)->blocks[0], contractions), 5);
    cr_expect_lt(p->workspace_bytes + p->scratch_bytes, 128 * 26 * 26 * 32 * 4 / 2);
}

static double products_in(const block *steps, double runs) {
    double products = 0;
    FOR_EACH (s, *steps) {
        if (contractions(*s)) products += runs * kernel_points_of((*s)->kernel, ALL_LOOPS);
        if (chains(*s)) products += products_in(&(*s)->blocks[0], runs * (double)(*s)->count);
    }
    return products;
}

Test(schedules, what_no_pooling_reads_is_not_convolved_either_way) {
    kt_tensor *x = input("x", KT_SHAPE(4, 7, 7, 32));
    kt_tensor *y = kt_relu(kt_conv2d(x, weights(KT_SHAPE(3, 3, 32, 32)), NULL), NULL);
    kt_tensor *loss = kt_mean(kt_pool2d(y, KT_INTS(2), KT_POOL(.strides = KT_INTS(2))), NULL);
    const program *p = schedule(KT_LIST(x), loss, kt_sgd(loss, NULL));
    cr_expect_eq(products_in(&p->body, 1), 2 * (4 * 4 * 4) * (3 * 3 * 32 * 32));
}

static void gated_cell(void *user, kt_tensor *x, kt_list states, kt_results *results) {
    kt_tensor *const *w = user;
    kt_list gates =
        kt_split(kt_add(kt_dot(x, w[0]), kt_dot(states.items[0], w[1])), 2, KT_AXIS(-1));
    kt_tensor *state = kt_multiply(kt_sigmoid(gates.items[0]), kt_tanh(gates.items[1]));
    kt_yield(results, KT_LIST(state, state));
}

Test(schedules, only_the_recurrent_products_stay_in_a_scan) {
    kt_tensor *x = input("x", KT_SHAPE(4, 50, 24)), *first = input("state", KT_SHAPE(4, 64));
    kt_tensor *w[] = {weights(KT_SHAPE(24, 128)), weights(KT_SHAPE(64, 128))};
    kt_tensor *scaled = kt_multiply(x, weights(KT_SHAPE(24))); /* so the input has a gradient */
    kt_tensor *loss = mean_square(kt_rnn(gated_cell, w, scaled, KT_LIST(first), NULL).last_output);
    const program *p = schedule(KT_LIST(x, first), loss, kt_sgd(loss, NULL));
    for (size_t pass = 0; pass < 2; pass++) {
        const block *body = &nth_step(&p->body, STEP_SCAN, pass)->blocks[0];
        cr_expect_eq(count(body, contractions), 1);
        cr_expect_leq(count(body, kernels), 3);
    }
}

#ifdef __x86_64__
Test(schedules, a_product_leaves_a_register_free_on_avx2) {
    cpu = "avx2";
    kt_tensor *x = input("x", KT_SHAPE(512, 512));
    const program *p = schedule(KT_LIST(x), dense(x, 512), KT_NO_TENSORS);
    const kernel *k = nth_step(&p->body, STEP_KERNEL, 0)->kernel;
    int elements = 1;
    FOR_EACH (l, k->loops)
        elements *= l->tile;
    /* Twelve sums, two vectors and a broadcast, not unrolled. Three rows of 32 would spill. */
    cr_expect_eq(k->loops.items[k->vector_loop].tile, 16);
    cr_expect_eq(elements, 6 * 16);
}

Test(schedules, a_scan_whose_weights_fill_half_the_cache_is_one_task) {
    cpu = "avx2";
    kt_tensor *x = input("x", KT_SHAPE(32, 50, 24)), *first = input("state", KT_SHAPE(32, 192));
    kt_tensor *w[] = {weights(KT_SHAPE(24, 384)), weights(KT_SHAPE(192, 384))};
    kt_tensor *last = kt_rnn(gated_cell, w, x, KT_LIST(first), NULL).last_output;
    const program *p = schedule(KT_LIST(x, first), last, KT_NO_TENSORS);
    cr_expect_eq(nth_step(&p->body, STEP_CHAIN, 0)->blocks[0].items[0]->kind, STEP_SCAN);
}
#endif

static void dropping_cell(void *user, kt_tensor *x, kt_list states, kt_results *results) {
    kt_tensor *kept =
        kt_in_train_phase(kt_dropout(states.items[0], 0.5, NULL), states.items[0], NULL);
    kt_tensor *state = kt_tanh(kt_add(x, kt_dot(kept, user)));
    kt_yield(results, KT_LIST(state, state));
}

Test(schedules, the_residuals_of_a_gradient_bring_no_dropout_into_inference) {
    kt_tensor *x = input("x", KT_SHAPE(4, 10, 8)), *first = input("state", KT_SHAPE(4, 8));
    kt_tensor *last =
        kt_rnn(dropping_cell, weights(KT_SHAPE(8, 8)), x, KT_LIST(first), NULL).last_output;
    cr_assert_gt(kt_sgd(mean_square(last), NULL).count, 0);
    cr_expect_not(schedule(KT_LIST(x, first), last, KT_NO_TENSORS)->writes_variables);
}

Test(schedules, descent_through_a_gather_leaves_the_other_rows_alone) {
    kt_tensor *table = weights(KT_SHAPE(100000, 4)),
              *rows = kt_placeholder(g, "rows", KT_I32, KT_SHAPE(3));
    kt_tensor *loss = kt_sum(kt_square(kt_gather(table, rows)), NULL);
    const program *p =
        schedule(KT_LIST(rows), loss, kt_sgd(loss, KT_OPTIMIZER(.learning_rate = KT_SOME(0.125))));
    cr_expect_lt(p->workspace_bytes, 1024);
    FOR_EACH (s, p->body)
        if ((*s)->kernel) cr_expect_leq(kernel_points((*s)->kernel, false), 12);

    kt_module *module = kt_jit(g, NULL);
    float total;
    cr_assert_eq(kt_call(module, "f", NULL, KT_INPUTS((int32_t[]){2, 0, 2}), KT_OUTPUTS(&total)),
                 KT_OK);
    const float *after =
        kt_array_buffer(kt_store_find(kt_graph_store(g), kt_tensor_name(table)))->data;
    cr_expect(total == 12 && after[0] == 0.75F && after[4] == 1 && after[8] == 0.5F &&
              after[12] == 1);
    kt_module_free(module);
}

Test(schedules, what_a_composition_requires_of_an_open_size_is_checked) {
    kt_tensor *x = input("x", KT_SHAPE(kt_dim_named(g, "n", 8)));
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_argmax(x, NULL)), NULL);
    kt_module *module = kt_jit(g, NULL);
    int64_t position;
    cr_expect_eq(kt_call(module, "f", KT_SIZES(0), KT_INPUTS((float[]){0}), KT_OUTPUTS(&position)),
                 KT_ERROR_SIZE);
    cr_expect_not_null(strstr(kt_module_error(module), "argmax"));
    kt_module_free(module);
    cr_expect_null(kt_jit(g, KT_COMPILE(KT_PINS({"n", 0}))));
    expect_error(g, "must be at least 1, not n (operands: f32[n]), with n = 0");
}

Test(schedules, a_tensor_that_no_machine_holds_is_refused) {
    kt_dim n = kt_dim_named(g, "n", 1 << 30);
    kt_tensor *x = input("x", KT_SHAPE(n, n));
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_exp(x)), NULL);
    cr_expect_null(kt_jit(g, NULL));
    expect_error(g, "f32[n,n] can have more than 2^46 elements");
}

Test(schedules, a_trained_head_leaves_the_layers_under_it_prepared) {
    kt_tensor *x = input("x", KT_SHAPE(2, 12, 12, 16));
    kt_ints channels = KT_SHAPE(32);
    kt_tensor *y = kt_conv2d(x, weights(KT_SHAPE(3, 3, 16, 32)), NULL);
    y = kt_batch_normalization(y, weights(channels), weights(channels), weights(channels),
                               weights(channels), NULL);
    kt_tensor *features = kt_dropout(dense(kt_batch_flatten(y), 64), 0.5, NULL);
    kt_tensor *head = weights(KT_SHAPE(64, 3)), *loss = mean_square(kt_dot(features, head));
    kt_tensor *slope = kt_gradients(loss, KT_LIST(head)).items[0];
    const program *p = schedule(KT_LIST(x), loss, KT_LIST(kt_update_sub(head, slope)));
    cr_expect_eq(step_reads(p, nth_step(&p->body, STEP_KERNEL, 0)).count, 3,
                 "the image, the filter and one shift");
    cr_expect_lt(p->workspace_bytes + p->scratch_bytes + p->derived_bytes, 3200 * 64 * 4 / 8,
                 "the dense layer's weights were copied");
}

Test(schedules, a_vector_by_a_transposed_table_is_one_sweep_of_it) {
    kt_tensor *table = weights(KT_SHAPE(5000, 192)),
              *row = kt_placeholder(g, "row", KT_I32, KT_SHAPE(1));
    kt_tensor *x = kt_tanh(dense(kt_gather(table, row), 192));
    const program *p = schedule(KT_LIST(row), kt_dot(x, kt_transpose(table)), KT_NO_TENSORS);
    const kernel *head = LAST(p->body)->kernel;
    cr_assert(head && head->is_contraction);
    cr_expect_eq(head->loops.items[head->vector_loop].extent, 5000);
    cr_expect_lt(p->workspace_bytes + p->scratch_bytes + p->derived_bytes, 5000 * 4);
}
