/* keratin bench */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

enum { FEWEST_CALLS = 3, MOST_CALLS = 1000000 };

static int rising(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Fills `times`, fastest first, and returns their count. */
static size_t time_calls(const call *c, kt_module *module, double seconds, double *times) {
    size_t count = 0;
    double start = seconds_now(), now = start;
    while (count < FEWEST_CALLS || (count < MOST_CALLS && now - start < seconds)) {
        double before = now;
        call_run(c, module);
        now = seconds_now();
        times[count++] = now - before;
    }
    qsort(times, count, sizeof *times, rising);
    return count;
}

static int slowest_first(const void *a, const void *b) {
    return rising(&((const kt_kernel_profile *)b)->seconds,
                  &((const kt_kernel_profile *)a)->seconds);
}

static void print_profile(const kt_module *module, size_t calls) {
    size_t count = 0;
    double total = 0;
    for (kt_kernel_profile line; kt_module_profile(module, count, &line); count++)
        total += line.seconds;
    kt_kernel_profile *lines = allocate(count, sizeof *lines);
    for (size_t i = 0; i < count; i++)
        kt_module_profile(module, i, &lines[i]);
    qsort(lines, count, sizeof *lines, slowest_first);

    printf("  %6s %9s %9s %8s %8s  %s\n", "share", "time", "runs", "GFLOP/s", "GB/s", "kernel");
    for (const kt_kernel_profile *k = lines; k < lines + count && k->seconds > 0; k++) {
        double rate = (double)k->runs / k->seconds * 1e-9;
        printf("  %5.1f%% %9s %9.4g %8.1f %8.1f  %s\n", 100 * k->seconds / total,
               time_figure(k->seconds / (double)calls).text, (double)k->runs / (double)calls,
               k->flops * rate, k->bytes * rate, k->description);
    }
    free(lines);
}

/* The clock around each kernel slows a call down, so the profile has a module of its own. */
static void bench(const request *r, kt_graph *g, kt_function_info function) {
    call c = call_prepare(r, g, function, true);
    double *times = allocate(MOST_CALLS, sizeof *times), start = seconds_now();
    kt_module *module = call_compile(&c, r, g, false);
    printf("%s", function.name);
    for (size_t i = 0; i < c.sizes.count; i++)
        printf(" %s=%" PRId64, c.sizes.items[i].name, c.sizes.items[i].value);
    printf(", compiled in %s\n", time_figure(seconds_now() - start).text);

    call_run(&c, module);
    size_t count = time_calls(&c, module, r->seconds, times);
    printf("  median %s, fastest %s, slowest %s, over %zu calls\n",
           time_figure(times[count / 2]).text, time_figure(times[0]).text,
           time_figure(times[count - 1]).text, count);
    kt_module_free(module);

    module = call_compile(&c, r, g, true);
    print_profile(module, time_calls(&c, module, r->seconds / 2, times));
    kt_module_free(module);
    free(times);
    call_free(&c);
}

void bench_command(const request *r, kt_graph *g) {
    kt_function_info function;
    if (r->inputs.count || !selected_function(r, g, 0, &function)) only_function(r, g);
    for (size_t i = 0; selected_function(r, g, i, &function); i++) {
        if (i) printf("\n");
        bench(r, g, function);
    }
}
