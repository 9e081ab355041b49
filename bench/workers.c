/* keratin-bench-workers: simulates steps on 16 and 64 workers, and lists what limits them. */
#include "simulation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 3, LIMITS = 12, MOST_SIZES = 8, FEW = 16, MANY = 64 };

static const char usage[] =
    "usage: keratin-bench-workers [SIZE=N...] WORKLOAD|FILE.onnx...\n"
    "  SIZE=N pins a named size in the files after it, whose inputs are zeros.\n"
    "  keratin-bench --help lists the workloads.\n";

static void report(const char *name, trial *t) {
    simulation *s = simulation_new(t, ROUNDS);
    double alone = simulation_seconds(s, 1);
    printf("%s: %.2f ms on one worker, %.1f%% of it serial. Simulated: %.1fx on %d, %.1fx on %d\n",
           name, alone * 1e3, 100 * simulation_serial_share(s), alone / simulation_seconds(s, FEW),
           FEW, alone / simulation_seconds(s, MANY), MANY);
    simulation_print_limits(s, FEW, LIMITS);
    putchar('\n');
    fflush(stdout);
    simulation_free(s);
    trial_free(t);
}

/* Leaves the name in `argument`. */
static bool read_size(char *argument, trial_size *size) {
    char *equals = strchr(argument, '='), *rest;
    if (!equals) return false;
    *size = (trial_size){argument, strtol(equals + 1, &rest, 10)};
    if (*rest || size->value < 1) return false;
    *equals = '\0';
    return true;
}

int main(int argc, char **argv) {
    if (argc == 1 || strcmp(argv[1], "--help") == 0) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    printf("A simulation: each task is timed on one core, and dealt to the first free worker.\n"
           "Lost is the share of the step on %d workers that a perfect cut would save.\n\n",
           FEW);
    trial_size sizes[MOST_SIZES];
    size_t size_count = 0;
    for (int i = 1; i < argc; i++) {
        if (workload_named(argv[i])) {
            report(argv[i], trial_new(workload_named(argv[i]), NULL, true));
        } else if (strstr(argv[i], ".onnx")) {
            report(argv[i], trial_import(argv[i], sizes, size_count, false));
        } else if (size_count == MOST_SIZES || !read_size(argv[i], &sizes[size_count++])) {
            fprintf(stderr, "keratin-bench-workers: bad argument \"%s\"\n%s", argv[i], usage);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
