/* keratin-bench: times the workloads against the FMA peak of this core.
 *
 * Clocks drift and neighbours come and go, so each round measures the peak, one thread and two
 * threads in turn, and each figure is the best of its rounds. */
#include "budget.h"
#include "deploy.h"
#include "peak.h"
#include "probes.h"
#include "trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_ROUNDS = 15, MAX_ROUNDS = 10000 };

static const double batch_seconds = 0.04;

typedef struct {
    long rounds;
    bool profile, sweep, scaling, compile, deploy, budget;
} settings;

/* One side of a comparison. */
typedef struct {
    const trial *trial;
    kt_module *module;
    int64_t steps; /* in a batch */
    double compile_seconds, best;
} entrant;

/* Compiles, warms the module up, and finds how many steps fill a batch. */
static entrant enter(const trial *t, int32_t threads) {
    entrant e = {t, .steps = 1, .best = INFINITY};
    e.module = trial_compile(t, threads, false, &e.compile_seconds);
    trial_time(t, e.module, 1);
    while (trial_time(t, e.module, e.steps) * (double)e.steps < batch_seconds / 2)
        e.steps *= 2;
    return e;
}

/* Times the two in turn, and returns the peak. */
static double race(entrant pair[static 2], long rounds) {
    double peak = 0;
    for (long round = 0; round < rounds; round++) {
        peak = fmax(peak, measure_peak());
        for (entrant *e = pair; e < pair + 2; e++)
            e->best = fmin(e->best, trial_time(e->trial, e->module, e->steps));
    }
    return peak;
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

static void report_times(const workload *w, const trial *t, long rounds) {
    entrant pair[] = {enter(t, 1), enter(t, 2)};
    double peak = race(pair, rounds);
    printf("%-18s %7.1f", w->name, peak / 1e9);
    print_speed(w, pair[0].best, peak);
    print_speed(w, pair[1].best, 2 * peak);
    printf(" %7.2fx | %7.0f %8.0f\n", pair[0].best / pair[1].best, pair[0].compile_seconds * 1e3,
           (double)kt_module_memory(pair[0].module) / 1024);
    kt_module_free(pair[0].module);
    kt_module_free(pair[1].module);
}

/* The kernels on one thread, in the order of the module. */
static void report_profile(const trial *t, long rounds) {
    kt_module *module = trial_compile(t, 1, true, NULL);
    trial_time(t, module, 1); /* the first step also pays for its pages, and does not count */
    size_t count = 0;
    kt_kernel_profile line;
    while (kt_module_profile(module, count, &line))
        count++;
    kt_kernel_profile *first = calloc(count, sizeof *first);
    for (size_t i = 0; i < count; i++)
        kt_module_profile(module, i, &first[i]);

    int64_t steps = 0;
    for (double spent = 0; spent < batch_seconds * (double)rounds; steps++)
        spent += trial_time(t, module, 1);
    double total = 0;
    for (size_t i = 0; i < count && kt_module_profile(module, i, &line); i++)
        total += line.seconds - first[i].seconds;

    printf("\n%12s %6s %9s %8s %7s  kernel\n", "us/step", "share", "runs/step", "GFLOP/s", "GB/s");
    for (size_t i = 0; i < count && kt_module_profile(module, i, &line); i++) {
        line.seconds -= first[i].seconds;
        line.runs -= first[i].runs;
        double runs_per_ns = line.seconds > 0 ? (double)line.runs / line.seconds / 1e9 : 0;
        printf("%12.2f %5.1f%% %9.3g %8.1f %7.1f  %s\n", line.seconds / (double)steps * 1e6,
               100 * line.seconds / total, (double)line.runs / (double)steps,
               line.flops * runs_per_ns, line.bytes * runs_per_ns, line.description);
    }
    putchar('\n');
    free(first);
    kt_module_free(module);
}

static void report(const workload *w, settings chosen) {
    if (chosen.compile) {
        printf("%-18s compiles in %6.0f ms\n", w->name, trial_compile_seconds(w) * 1e3);
    } else {
        trial *t = trial_new(w, NULL, true);
        report_times(w, t, chosen.rounds);
        if (chosen.profile) report_profile(t, chosen.rounds);
        trial_free(t);
    }
    fflush(stdout);
}

static void report_growth(const growth *g, settings chosen) {
    trial *small = trial_new(&g->small, NULL, true), *large = trial_new(&g->large, NULL, true);
    entrant pair[] = {enter(small, 1), enter(large, 1)};
    race(pair, chosen.rounds);
    printf("%-36s | %9.1f %9.1f %6.1fx | %7.0f %7.0f %6.1fx\n", g->small.name, pair[0].best * 1e6,
           pair[1].best * 1e6, pair[1].best / pair[0].best, pair[0].compile_seconds * 1e3,
           pair[1].compile_seconds * 1e3, pair[1].compile_seconds / pair[0].compile_seconds);
    if (chosen.profile) report_profile(large, chosen.rounds);
    fflush(stdout);
    kt_module_free(pair[0].module);
    kt_module_free(pair[1].module);
    trial_free(small);
    trial_free(large);
}

static void report_scaling(settings chosen) {
    /* LLVM's start would otherwise flatter the first ratio. */
    trial_compile_seconds(workload_named("infer-tiny"));
    printf("%-36s | %-27s | %s\n", "", "a step on one thread, us", "compile, ms");
    printf("%-36s | %9s %9s %7s | %7s %7s %7s\n", "training step", "small", "large", "ratio",
           "small", "large", "ratio");
    for (size_t i = 0; growth_at(i); i++)
        report_growth(growth_at(i), chosen);
}

static void print_usage(FILE *stream) {
    fprintf(stream,
            "usage: keratin-bench [OPTION...] [WORKLOAD...]\n"
            "  --profile   also time each kernel, on one thread\n"
            "  --rounds=N  take the best of N batches of steps; the default is %d\n"
            "  --compile   only compile; with no workload named, train-resnet50 too\n"
            "  --sweep     run training steps of odd widths in place of the workloads; each\n"
            "              is a workload itself, such as conv5-97\n"
            "  --scaling   only show how the times grow with the batch, the steps, the layers\n"
            "              and the rows of a table\n"
            "  --deploy    only compare open sizes with pinned ones, and silence with signal\n"
            "  --budget    only show what a memory budget costs a transformer of 12 blocks\n"
            "The workloads, which all run if none is named:\n",
            DEFAULT_ROUNDS);
    for (size_t i = 0; workload_at(i); i++)
        fprintf(stream, "  %s\n", workload_at(i)->name);
    fputs("The full-size ones, which run only by name:\n", stream);
    for (size_t i = 0; full_size_at(i); i++)
        fprintf(stream, "  %s\n", full_size_at(i)->name);
}

static bool *flag_named(settings *chosen, const char *name) {
    if (strcmp(name, "--profile") == 0) return &chosen->profile;
    if (strcmp(name, "--compile") == 0) return &chosen->compile;
    if (strcmp(name, "--deploy") == 0) return &chosen->deploy;
    if (strcmp(name, "--budget") == 0) return &chosen->budget;
    if (strcmp(name, "--sweep") == 0) return &chosen->sweep;
    if (strcmp(name, "--scaling") == 0) return &chosen->scaling;
    return NULL;
}

static bool read_option(settings *chosen, const char *argument) {
    static const char rounds[] = "--rounds=";
    bool *flag = flag_named(chosen, argument);
    if (flag) {
        *flag = true;
        return true;
    }
    if (strncmp(argument, rounds, strlen(rounds)) != 0) return false;
    char *rest;
    chosen->rounds = strtol(argument + strlen(rounds), &rest, 10);
    return !*rest && chosen->rounds >= 1 && chosen->rounds <= MAX_ROUNDS;
}

int main(int argc, char **argv) {
    settings chosen = {.rounds = DEFAULT_ROUNDS};
    setenv("KERATIN_CACHE", "off", true); /* compile times include LLVM's */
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

    if (chosen.deploy) {
        report_deployment(chosen.rounds);
        return EXIT_SUCCESS;
    }
    if (chosen.budget) {
        report_budgets(chosen.rounds);
        return EXIT_SUCCESS;
    }
    if (chosen.scaling) {
        report_scaling(chosen);
        return EXIT_SUCCESS;
    }
    if (!chosen.compile) print_heading();
    for (int i = 1; i < argc; i++)
        if (workload_named(argv[i])) report(workload_named(argv[i]), chosen);
    if (any_named) return EXIT_SUCCESS;

    const workload *(*at)(size_t) = chosen.sweep ? sweep_at : workload_at;
    for (size_t i = 0; at(i); i++)
        report(at(i), chosen);
    if (chosen.compile && !chosen.sweep) report(workload_named("train-resnet50"), chosen);
    return EXIT_SUCCESS;
}
