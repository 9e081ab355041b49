/* keratin-bench: times the workloads against the FMA peak of this core.
 *
 * Clocks drift and neighbours come and go, so each round measures the peak, one thread and two
 * threads in turn, and each figure is the best of its rounds. */
#include "peak.h"
#include "trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_ROUNDS = 15, MAX_ROUNDS = 10000 };

static const double batch_seconds = 0.04;

typedef struct {
    long rounds;
    bool profile;
} settings;

/* Warms the module up, and finds how many steps fill a batch. */
static int64_t steps_per_batch(const trial *t, kt_module *module) {
    trial_time(t, module, 1);
    int64_t steps = 1;
    while (trial_time(t, module, steps) * (double)steps < batch_seconds / 2)
        steps *= 2;
    return steps;
}

static void print_heading(void) {
    printf("The peak is of one core with %s. Denormals are flushed.\n"
           "Memory is for one thread, beside the variables.\n\n",
           peak_instruction_set());
    printf("%-18s %7s | %-26s | %-35s | %7s %8s\n", "", "peak", "one thread", "two threads",
           "compile", "memory");
    printf("%-18s %7s | %10s %8s %6s | %10s %8s %6s %8s | %7s %8s\n", "workload", "GFLOP/s", "us",
           "GFLOP/s", "share", "us", "GFLOP/s", "share", "speed-up", "ms", "KiB");
}

static void print_speed(const workload *w, double seconds, double peak) {
    double speed = w->megaflops * 1e6 / seconds;
    printf(" | %10.*f %8.1f %5.1f%%", seconds < 1e-4 ? 2 : 0, seconds * 1e6, speed / 1e9,
           100 * speed / peak);
}

static void report_times(const trial *t, long rounds) {
    kt_module *modules[2];
    int64_t steps[2];
    double compile_seconds[2];
    for (int i = 0; i < 2; i++) {
        modules[i] = trial_compile(t, i + 1, false, &compile_seconds[i]);
        steps[i] = steps_per_batch(t, modules[i]);
    }

    double peak = 0, best[2] = {INFINITY, INFINITY};
    for (long round = 0; round < rounds; round++) {
        peak = fmax(peak, measure_peak());
        for (int i = 0; i < 2; i++)
            best[i] = fmin(best[i], trial_time(t, modules[i], steps[i]));
    }

    printf("%-18s %7.1f", t->workload->name, peak / 1e9);
    print_speed(t->workload, best[0], peak);
    print_speed(t->workload, best[1], 2 * peak);
    printf(" %7.2fx | %7.0f %8.0f\n", best[0] / best[1], compile_seconds[0] * 1e3,
           (double)kt_module_memory(modules[0]) / 1024);
    kt_module_free(modules[0]);
    kt_module_free(modules[1]);
}

/* The kernels on one thread, in the order of the module. */
static void report_profile(const trial *t, long rounds) {
    kt_module *module = trial_compile(t, 1, true, NULL);
    int64_t steps = 0;
    for (double spent = 0; spent < batch_seconds * (double)rounds; steps++)
        spent += trial_time(t, module, 1);

    kt_kernel_profile line;
    double total = 0;
    for (size_t i = 0; kt_module_profile(module, i, &line); i++)
        total += line.seconds;

    printf("\n%12s %6s %9s %8s %7s  kernel\n", "us/step", "share", "runs/step", "GFLOP/s", "GB/s");
    for (size_t i = 0; kt_module_profile(module, i, &line); i++) {
        double runs_per_ns = line.seconds > 0 ? (double)line.runs / line.seconds / 1e9 : 0;
        printf("%12.2f %5.1f%% %9.3g %8.1f %7.1f  %s\n", line.seconds / (double)steps * 1e6,
               100 * line.seconds / total, (double)line.runs / (double)steps,
               line.flops * runs_per_ns, line.bytes * runs_per_ns, line.description);
    }
    putchar('\n');
    kt_module_free(module);
}

static void report(const workload *w, settings chosen) {
    trial t = trial_new(w);
    report_times(&t, chosen.rounds);
    if (chosen.profile) report_profile(&t, chosen.rounds);
    fflush(stdout);
    trial_free(&t);
}

static void print_usage(FILE *stream) {
    fprintf(stream,
            "usage: keratin-bench [--profile] [--rounds=N] [WORKLOAD...]\n"
            "  --profile   also time each kernel, on one thread\n"
            "  --rounds=N  take the best of N batches of steps; the default is %d\n"
            "The workloads, which all run if none is named:\n",
            DEFAULT_ROUNDS);
    for (size_t i = 0; workload_at(i); i++)
        fprintf(stream, "  %s\n", workload_at(i)->name);
}

static bool read_option(settings *chosen, const char *argument) {
    static const char rounds[] = "--rounds=";
    if (strcmp(argument, "--profile") == 0) {
        chosen->profile = true;
        return true;
    }
    if (strncmp(argument, rounds, strlen(rounds)) != 0) return false;
    char *rest;
    chosen->rounds = strtol(argument + strlen(rounds), &rest, 10);
    return !*rest && chosen->rounds >= 1 && chosen->rounds <= MAX_ROUNDS;
}

int main(int argc, char **argv) {
    settings chosen = {.rounds = DEFAULT_ROUNDS};
    bool any_named = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0) {
            print_usage(stdout);
            return EXIT_SUCCESS;
        }
        if (workload_named(argv[i])) {
            any_named = true;
        } else if (!read_option(&chosen, argv[i])) {
            fprintf(stderr, "keratin-bench: bad argument \"%s\"\n", argv[i]);
            print_usage(stderr);
            return EXIT_FAILURE;
        }
    }

    print_heading();
    for (int i = 1; i < argc; i++)
        if (workload_named(argv[i])) report(workload_named(argv[i]), chosen);
    for (size_t i = 0; !any_named && workload_at(i); i++)
        report(workload_at(i), chosen);
    return EXIT_SUCCESS;
}
