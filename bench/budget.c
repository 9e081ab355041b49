#include "budget.h"

#include "transformer.h"
#include "trial.h"

#include <math.h>
#include <stdio.h>

enum { BLOCKS = 12, MOST_DIVISOR = 4, GOAL_DIVISOR = 3 };

static const double goal_slowdown = 1.4;

static kt_tensor *deep_transformer(kt_tensor *x) {
    for (int i = 0; i < BLOCKS; i++)
        x = transformer_block("block", x, 4, 512);
    return kt_nn_dense("logits", kt_mean(x, KT_REDUCE(.axis = KT_AXES(1))), WORKLOAD_CLASSES, NULL);
}

static double flops_of(const kt_module *module) {
    double flops = 0;
    kt_kernel_profile line;
    for (size_t i = 0; kt_module_profile(module, i, &line); i++)
        flops += line.flops * line.repeats;
    return flops;
}

void report_budgets(long rounds) {
    const workload w = {"train-transformer12", WORKLOAD_TRAINING, deep_transformer,
                        SHAPE(16, 128, 128)};
    trial *t = trial_new(&w, NULL, true);
    kt_module *modules[MOST_DIVISOR] = {trial_compile(t, 1, false, NULL)};
    int64_t plain_bytes = (int64_t)kt_module_memory(modules[0]);
    for (int i = 1; i < MOST_DIVISOR; i++)
        modules[i] = trial_compile_within(t, plain_bytes / (i + 1));

    double best[MOST_DIVISOR] = {0};
    for (long round = 0; round <= rounds; round++)
        for (int i = 0; i < MOST_DIVISOR; i++)
            best[i] = fmin(trial_time(t, modules[i], 1), round ? best[i] : INFINITY);

    printf("A training step of %d transformer blocks, on one thread. The goal is 1/%d of the\n"
           "memory for at most %.1fx the time.\n\n",
           BLOCKS, GOAL_DIVISOR, goal_slowdown);
    printf("%-6s %8s %8s %6s %8s %6s\n", "budget", "MiB", "GFLOP", "ratio", "ms", "ratio");
    for (int i = 0; i < MOST_DIVISOR; i++) {
        bool is_missed = i + 1 == GOAL_DIVISOR && best[i] > best[0] * goal_slowdown;
        printf("1/%-4d %8.1f %8.2f %6.2f %8.1f %6.2f%s\n", i + 1,
               (double)kt_module_memory(modules[i]) / (1 << 20), flops_of(modules[i]) / 1e9,
               flops_of(modules[i]) / flops_of(modules[0]), best[i] * 1e3, best[i] / best[0],
               is_missed ? " MISSED" : "");
    }
    for (int i = 0; i < MOST_DIVISOR; i++)
        kt_module_free(modules[i]);
    trial_free(t);
}
