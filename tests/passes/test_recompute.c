/* Recompute scopes and the memory budget, held to the plain program by bytes, work and bits. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/expect.h"

enum { STEPS = 2, MOST_ELEMENTS = 1 << 18 };

typedef kt_tensor *layer(kt_tensor *x);

typedef struct {
    layer *block;
    int depth;
    kt_ints shape;
    bool has_scopes, is_wrapped; /* around each block, and around them all */
} model;

static kt_graph *g;
static uint64_t seed;
static kt_tensor *updates[256];
static size_t update_count;
static int host_calls;

/* Models */

static kt_tensor *weights(kt_ints shape) {
    static float data[MOST_ELEMENTS];
    for (int64_t i = 0; i < shape.items[0] * (shape.count > 1 ? shape.items[1] : 1); i++)
        data[i] = (float)test_next_uniform(&seed, -0.2, 0.2);
    return kt_variable(g, NULL, KT_F32, shape, data, NULL);
}

static int64_t width_of(kt_tensor *x) {
    return kt_tensor_shape(x).items[kt_tensor_shape(x).count - 1];
}

static kt_tensor *dense(kt_tensor *x, int64_t units) {
    return kt_add(kt_dot(x, weights(KT_SHAPE(width_of(x), units))), weights(KT_SHAPE(units)));
}

static kt_tensor *perceptron(kt_tensor *x) {
    return kt_add(x, dense(kt_gelu(dense(x, 8 * width_of(x)), NULL), width_of(x)));
}

/* It draws random bits and updates a variable of its own, as dropout and a batch norm do. */
static kt_tensor *noisy_perceptron(kt_tensor *x) {
    kt_tensor *mean = kt_mean(x, KT_REDUCE(.axis = KT_AXES(0)));
    updates[update_count++] = kt_moving_average_update(weights(KT_SHAPE(width_of(x))), mean, 0.9);
    kt_tensor *hidden = kt_dropout(kt_tanh(dense(kt_subtract(x, mean), 256)), 0.25, NULL);
    return kt_add(x, dense(hidden, width_of(x)));
}

static void cell(void *user, kt_tensor *index, kt_list carries, kt_list elements, kt_results *out) {
    (void)index;
    kt_tensor *const *w = user;
    kt_tensor *hidden = kt_tanh(kt_dot(kt_add(carries.items[0], elements.items[0]), w[0]));
    kt_tensor *next = kt_tanh(kt_dot(kt_sin(hidden), w[1]));
    kt_yield(out, KT_LIST(next, next));
}

static void scoped_cell(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                        kt_results *out) {
    kt_push_recompute_scope(g);
    cell(user, index, carries, elements, out);
    kt_pop_recompute_scope(g);
}

/* Over (time, batch, width). */
static kt_tensor *scan_with(kt_scan_body *body, kt_tensor *x) {
    int64_t width = width_of(x);
    kt_tensor *w[] = {weights(KT_SHAPE(width, 8 * width)), weights(KT_SHAPE(8 * width, width))};
    kt_tensor *first = weights(KT_SHAPE(kt_tensor_shape(x).items[1], width));
    return kt_scan(g, body, w, KT_LIST(first), KT_LIST(x), NULL).items[1];
}

static kt_tensor *recurrent(kt_tensor *x) {
    return scan_with(cell, x);
}

static kt_tensor *recurrent_with_scoped_cell(kt_tensor *x) {
    return scan_with(scoped_cell, x);
}

typedef struct {
    layer *block;
    kt_tensor *x;
} application;

static void apply(void *user, kt_results *results) {
    const application *a = user;
    kt_yield(results, KT_LIST(a->block(a->x)));
}

static kt_graph *build(model m) {
    g = kt_graph_new();
    seed = update_count = 0;
    kt_set_random_seed(g, 1);
    kt_tensor *input = kt_placeholder(g, "x", KT_F32, m.shape), *x = input;
    if (m.is_wrapped) kt_push_recompute_scope(g);
    for (int i = 0; i < m.depth; i++)
        x = m.has_scopes ? kt_recompute(g, apply, &(application){m.block, x}).items[0] : m.block(x);
    if (m.is_wrapped) kt_pop_recompute_scope(g);
    kt_tensor *loss = kt_mean(kt_square(x), NULL);
    kt_list steps = kt_adam(loss, NULL);
    for (size_t i = 0; i < steps.count; i++)
        updates[update_count++] = steps.items[i];
    kt_function(g, "step", KT_LIST(input), KT_LIST(loss),
                KT_FUNCTION(.updates = {update_count, updates}, .training = 1));
    cr_assert_null(kt_graph_error(g), "%s", kt_graph_error(g));
    return g;
}

/* Training */

typedef struct {
    double bytes, flops;
    float losses[STEPS];
    kt_store *variables;
} trained;

/* Frees the graph. */
static trained train(kt_graph *graph, int64_t budget) {
    static float input[MOST_ELEMENTS];
    for (int i = 0; i < MOST_ELEMENTS; i++)
        input[i] = sinf((float)i);
    kt_module *module =
        kt_jit(graph, KT_COMPILE(.memory_budget = budget, .open = KT_OPEN(.threads = 2)));
    cr_assert_not_null(module, "%s", kt_graph_error(graph));
    trained t = {(double)kt_module_memory(module),
                 .variables = kt_store_retain(kt_graph_store(graph))};
    kt_kernel_profile line;
    for (size_t i = 0; kt_module_profile(module, i, &line); i++)
        t.flops += line.flops * line.repeats;
    for (int i = 0; i < STEPS; i++)
        cr_assert_eq(kt_call(module, "step", NULL, KT_INPUTS(input), KT_OUTPUTS(&t.losses[i])),
                     KT_OK);
    kt_module_free(module);
    kt_graph_free(graph);
    return t;
}

/* Expects at most so many times the plain bytes and work, and the same bits. Releases both. */
static void expect_trade(trained plain, trained lean, double bytes, double work) {
    cr_expect_leq(lean.bytes, plain.bytes * bytes, "%g of the bytes", lean.bytes / plain.bytes);
    cr_expect_leq(lean.flops, plain.flops * work, "%g times the work", lean.flops / plain.flops);
    cr_expect_arr_eq(lean.losses, plain.losses, sizeof plain.losses);
    cr_expect(isfinite(plain.losses[1]) && plain.losses[0] != plain.losses[1]);
    for (size_t i = 0; i < kt_store_count(plain.variables); i++) {
        const char *name = kt_store_name(plain.variables, i);
        const kt_buffer *a = kt_array_buffer(kt_store_find(plain.variables, name));
        const kt_buffer *b = kt_array_buffer(kt_store_find(lean.variables, name));
        cr_expect(!memcmp(a->data, b->data, kt_buffer_bytes(a)), "%s differs", name);
    }
    kt_store_release(plain.variables);
    kt_store_release(lean.variables);
}

static void expect_scopes_to_pay(model m, double bytes, double work) {
    trained plain = train(build((model){m.block, m.depth, m.shape}), 0);
    expect_trade(plain, train(build(m), 0), bytes, work);
}

static void expect_budget_to_hold(model m, double share, double work) {
    trained plain = train(build(m), 0);
    expect_trade(plain, train(build(m), (int64_t)(plain.bytes * share)), share, work);
}

/* A forward pass is a third of a step, so one more costs at most this. */
static const double one_more_pass = 1.4;

Test(recompute, scopes_keep_only_what_passes_between_blocks) {
    expect_scopes_to_pay((model){perceptron, 8, KT_SHAPE(1024, 32), true}, 0.4, one_more_pass);
}

Test(recompute, a_scope_around_all_the_others_does_not_spoil_them) {
    expect_scopes_to_pay((model){perceptron, 8, KT_SHAPE(1024, 32), true, true}, 0.4,
                         one_more_pass);
}

Test(recompute, random_bits_are_the_same_and_updates_happen_once) {
    expect_scopes_to_pay((model){noisy_perceptron, 8, KT_SHAPE(512, 16), true}, 0.5, one_more_pass);
}

Test(recompute, a_whole_scan_runs_again) {
    expect_scopes_to_pay((model){recurrent, 5, KT_SHAPE(32, 16, 16), true}, 0.5, 1.5);
}

/* Of three wide stacks, the two that the weights' gradients multiply are left. */
Test(recompute, a_scope_in_the_body_of_a_scan_saves_no_residuals) {
    kt_ints shape = KT_SHAPE(128, 64, 16);
    expect_trade(train(build((model){recurrent, 1, shape}), 0),
                 train(build((model){recurrent_with_scoped_cell, 1, shape}), 0), 0.75, 1.5);
}

static int count_and_copy(const kt_op_call *call) {
    host_calls++;
    memcpy(call->outputs[0].data, call->inputs[0].data, kt_buffer_bytes(&call->inputs[0]));
    return 0;
}

static kt_tensor *calling_perceptron(kt_tensor *x) {
    kt_tensor *fixed = kt_stop_gradient(x);
    kt_tensor_type type = {KT_F32, kt_tensor_shape(x)};
    kt_tensor *copy = kt_host_call(g, count_and_copy, KT_LIST(fixed), &type, 1, NULL).items[0];
    return perceptron(kt_multiply(x, kt_cos(copy)));
}

Test(recompute, a_custom_call_is_never_repeated) {
    expect_scopes_to_pay((model){calling_perceptron, 6, KT_SHAPE(512, 16), true}, 0.6,
                         one_more_pass);
    cr_expect_eq(host_calls, 2 * STEPS * 6);
}

Test(recompute, scopes_survive_a_file) {
    char folder[] = "/tmp/keratin-XXXXXX", path[64];
    snprintf(path, sizeof path, "%s/net.ktg", mkdtemp(folder));
    kt_graph *built = build((model){perceptron, 6, KT_SHAPE(512, 16), true}),
             *loaded = kt_graph_new();
    cr_assert_eq(kt_graph_save(built, path, NULL), KT_OK, "%s", kt_graph_error(built));
    cr_assert_eq(kt_graph_load(loaded, path), KT_OK, "%s", kt_graph_error(loaded));
    expect_trade(train(built, 0), train(loaded, 0), 1, 1);
    unlink(path);
    snprintf(path, sizeof path, "%s/net.safetensors", folder);
    unlink(path);
    rmdir(folder);
}

Test(recompute, a_budget_is_met) {
    expect_budget_to_hold((model){perceptron, 12, KT_SHAPE(1024, 32)}, 1.0 / 3, one_more_pass);
    expect_budget_to_hold((model){noisy_perceptron, 12, KT_SHAPE(512, 16)}, 1.0 / 3, one_more_pass);
    expect_budget_to_hold((model){recurrent, 5, KT_SHAPE(32, 16, 16)}, 0.6, one_more_pass);
}

Test(recompute, a_budget_that_is_met_already_costs_nothing) {
    model m = {perceptron, 2, KT_SHAPE(64, 16)};
    expect_trade(train(build(m), 0), train(build(m), INT64_MAX), 1, 1);
}

Test(recompute, a_budget_out_of_reach_names_one_within) {
    model m = {perceptron, 8, KT_SHAPE(256, 16)};
    cr_assert_null(kt_jit(build(m), KT_COMPILE(.memory_budget = 1000)));
    int64_t least = strtoll(strrchr(kt_graph_error(g), ' '), NULL, 10);
    expect_error(g, "it does not fit in a memory budget of 1000 bytes; the least");
    cr_expect_null(kt_jit(g, KT_COMPILE(.memory_budget = least - 1)));
    expect_error(g, "does not fit");
    trained lean = train(g, least);
    cr_expect_leq(lean.bytes, (double)least);
    expect_trade(train(build(m), 0), lean, 0.4, 4);
}

Test(recompute, misuse_is_named) {
    build((model){perceptron, 1, KT_SHAPE(2, 2)});
    kt_jit(g, KT_COMPILE(.memory_budget = -1));
    expect_error(g, "the memory budget is negative");
    kt_pop_recompute_scope(g);
    expect_error(g, "no recompute scope is open");
    cr_expect_eq(kt_recompute(g, NULL, NULL).count, 0);
    expect_error(g, "the body is NULL");
    while (kt_push_recompute_scope(g) == KT_OK) {
    }
    expect_error(g, "nested 64 deep at most");
    kt_graph_free(g);
}
