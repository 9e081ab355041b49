#include "deploy.h"

#include "convnet.h"
#include "transformer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* No tensor of these models has more elements. */
enum { ROOM = 1 << 18 };

typedef struct {
    kt_module *module;
    int64_t size;
    const float *input;
    double best;
} contender;

static kt_module *compiled(kt_graph *g, const kt_compile_options *options) {
    kt_module *module = kt_jit(g, options);
    if (module) return module;
    fprintf(stderr, "%s\n", kt_graph_error(g));
    exit(EXIT_FAILURE);
}

/* Unlike the time on the wall, this leaves out what other programs take. */
static double cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double time_calls(const contender *c) {
    static float output[ROOM];
    double start = cpu_seconds(), spent = 0;
    int64_t calls = 0;
    for (; spent < 0.02; calls++) {
        if (kt_call(c->module, "step", &c->size, KT_INPUTS(c->input), KT_OUTPUTS(output))) {
            fprintf(stderr, "%s\n", kt_module_error(c->module));
            exit(EXIT_FAILURE);
        }
        spent = cpu_seconds() - start;
    }
    return spent / (double)calls;
}

static void time_in_turn(contender *all, size_t count, long rounds) {
    for (long round = 0; round < rounds; round++)
        for (contender *c = all; c < all + count; c++)
            c->best = round ? fmin(c->best, time_calls(c)) : time_calls(c);
}

static void print_ratio(double ratio, double goal) {
    printf(" %6.2f %-6s", ratio, ratio <= goal ? "" : "MISSED");
}

static const float *signal_samples(void) {
    static float samples[ROOM];
    for (int i = 0; i < ROOM; i++)
        samples[i] = sinf((float)i);
    return samples;
}

/* Open sizes */

static kt_tensor *perceptron(kt_tensor *x) {
    x = kt_relu(kt_nn_dense("first", x, 256, NULL), NULL);
    return kt_nn_dense("logits", kt_relu(kt_nn_dense("second", x, 128, NULL), NULL), 10, NULL);
}

static kt_tensor *recurrent(kt_tensor *x) {
    return kt_nn_dense("logits", kt_nn_lstm("lstm", x, 64, NULL).last_output, 10, NULL);
}

static kt_tensor *attention(kt_tensor *x) {
    return transformer_block("block", x, 4, 128);
}

typedef struct {
    const char *name;
    kt_tensor *(*model)(kt_tensor *x);
    size_t rank, open_axis;
    int64_t shape[4];
} sized_model;

static void declare_step(kt_graph *g, const sized_model *m, bool trains) {
    sized_model open = *m;
    open.shape[m->open_axis] = kt_dim_named(g, "n", m->shape[m->open_axis]);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, (kt_ints){m->rank, open.shape});
    kt_tensor *y = m->model(x), *loss = kt_mean(kt_square(y), NULL);
    kt_function(g, "step", KT_LIST(x), KT_LIST(trains ? loss : y),
                trains ? KT_FUNCTION(.updates = kt_adam(loss, NULL), .training = true) : NULL);
}

static void report_sizes(const sized_model *m, bool trains, long rounds) {
    kt_graph *g = kt_graph_new();
    declare_step(g, m, trains);
    int64_t most = m->shape[m->open_axis];
    const kt_open_options *alone = KT_OPEN(.threads = 1, .flush_denormals = true);
    kt_module *pinned = compiled(g, KT_COMPILE(KT_PINS({"n", most}), .open = alone));
    kt_module *open = compiled(g, KT_COMPILE(.open = alone));
    const float *input = signal_samples();
    contender all[] = {{pinned, most, input}, {open, most, input}, {open, most / 4, input}};
    time_in_turn(all, 3, rounds);

    printf("%-26s %-6s %9.1f %9.1f %9.1f", m->name, trains ? "train" : "infer", all[0].best * 1e6,
           all[1].best * 1e6, all[2].best * 1e6);
    print_ratio(all[1].best / all[0].best, 1.15);
    print_ratio(all[2].best / all[1].best, 0.4);
    putchar('\n');
    kt_module_free(pinned);
    kt_module_free(open);
    kt_graph_free(g);
}

/* Denormals */

enum { VOICES = 64, FRAMES = 1024, UNITS = 64 };

static void decay(void *feedback, kt_tensor *input, kt_list states, kt_results *results) {
    kt_tensor *state = kt_add(kt_dot(states.items[0], feedback), input);
    kt_yield(results, KT_LIST(state, state));
}

/* The state shrinks to 0.8 at each frame, so after an impulse it is denormal from frame 400 on,
 * and rounding keeps it from ever reaching zero. */
static void report_denormals(int32_t threads, bool flushes, long rounds) {
    static float impulse[ROOM];
    for (int voice = 0; voice < VOICES; voice++)
        impulse[voice * FRAMES] = 1;
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(VOICES, FRAMES, 1));
    kt_tensor *feedback =
        kt_multiply(kt_eye(g, "feedback", KT_F32, UNITS), kt_scalar(g, KT_F32, 0.8));
    kt_tensor *start = kt_full(g, KT_F32, KT_SHAPE(VOICES, UNITS), 0);
    kt_tensor *y = kt_rnn(decay, feedback, x, KT_LIST(start), NULL).last_output;
    kt_function(g, "step", KT_LIST(x), KT_LIST(y), NULL);
    kt_module *module =
        compiled(g, KT_COMPILE(.open = KT_OPEN(.threads = threads, .flush_denormals = flushes)));
    contender both[] = {{module, 0, signal_samples()}, {module, 0, impulse}};
    time_in_turn(both, 2, rounds);

    printf("%-7d %-8s %9.1f %9.1f", threads, flushes ? "flushed" : "kept", both[0].best * 1e6,
           both[1].best * 1e6);
    print_ratio(both[1].best / both[0].best, flushes ? 1.05 : INFINITY);
    putchar('\n');
    kt_module_free(module);
    kt_graph_free(g);
}

static void report_large_layer(void) {
    enum { SIDE = 8192 };
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(4, SIDE));
    kt_tensor *y = kt_dot(x, kt_ones(g, "w", KT_F32, KT_SHAPE(SIDE, SIDE)));
    kt_function(g, "step", KT_LIST(x), KT_LIST(y), NULL);
    clock_t start = clock();
    kt_module *module = compiled(g, KT_COMPILE(.freeze = true));
    printf("\nA frozen layer of 256 MiB compiles in %.2f s. The goal: 10 s.\n",
           (double)(clock() - start) / CLOCKS_PER_SEC);
    kt_module_free(module);
    kt_graph_free(g);
}

void report_deployment(long rounds) {
    static const sized_model models[] = {
        {"perceptron, batch 256", perceptron, 2, 0, {256, 784}},
        {"convnet, batch 128", convnet, 4, 0, {128, 28, 28, 1}},
        {"LSTM, batch 64", recurrent, 3, 0, {64, 28, 28}},
        {"LSTM, 128 steps", recurrent, 3, 1, {16, 128, 28}},
        {"transformer, 64 tokens", attention, 3, 1, {16, 64, 64}},
    };
    printf("CPU microseconds on one thread. The goals: open / pinned at most 1.15, and a quarter "
           "of the\n"
           "maximum at most 0.40 of the whole.\n\n%-33s %9s %9s %9s %-13s %s\n",
           "the size that is open", "pinned", "open", "quarter", "  open", "quarter");
    for (size_t i = 0; i < 2 * sizeof models / sizeof *models; i++)
        report_sizes(&models[i / 2], i % 2, rounds);

    printf("\nA decaying state. The goal: with denormals flushed, silence takes no longer than "
           "signal.\n\n"
           "%-16s %9s %9s %6s\n",
           "threads", "signal", "silence", "ratio");
    for (int32_t i = 0; i < 4; i++)
        report_denormals(1 + i / 2, i % 2, rounds);
    report_large_layer();
}
