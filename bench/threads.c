/* keratin-bench-threads [WORKLOAD...]: the default threads against one, on an idle machine and
 * with one core kept busy by another process. Times are means, since stalls are the subject. */
#include "trial.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 5 };

/* Long enough for many of the scheduler's time slices. */
static const double batch_seconds = 0.1;

/* It also ends if this process is killed. */
static pid_t start_busy_process(void) {
    pid_t parent = getpid(), child = fork();
    if (child < 0) {
        perror("fork");
        exit(EXIT_FAILURE);
    }
    if (child) return child;
    while (getppid() == parent)
        continue;
    _exit(0);
}

static void compare(const trial *t, kt_module *const modules[2], int64_t steps) {
    double seconds[2] = {0};
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < 2; i++)
            seconds[i] += trial_time(t, modules[i], steps) / ROUNDS;
    printf(" | %10.1f %10.1f %7.2fx", seconds[0] * 1e6, seconds[1] * 1e6, seconds[0] / seconds[1]);
}

static void report(const workload *w) {
    trial *t = trial_new(w, NULL, true);
    kt_module *modules[] = {trial_compile(t, 1, false, &(double){0}),
                            trial_compile(t, 0, false, &(double){0})};
    for (int i = 0; i < 2; i++)
        trial_time(t, modules[i], 1);
    int64_t steps = 1 + (int64_t)(batch_seconds / trial_time(t, modules[0], 3));

    printf("%-18s", w->name);
    compare(t, modules, steps);
    pid_t busy = start_busy_process();
    compare(t, modules, steps);
    kill(busy, SIGKILL);
    waitpid(busy, NULL, 0);
    putchar('\n');
    fflush(stdout);

    for (int i = 0; i < 2; i++)
        kt_module_free(modules[i]);
    trial_free(t);
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (workload_named(argv[i])) continue;
        fprintf(stderr, "there is no workload '%s'; keratin-bench --help lists them\n", argv[i]);
        return EXIT_FAILURE;
    }
    printf("%-18s | %-30s | %s\n", "a step, us", "idle", "one core busy");
    printf("%-18s | %10s %10s %8s | %10s %10s %8s\n", "workload", "one thread", "default",
           "speed-up", "one thread", "default", "speed-up");
    for (int i = 1; i < argc; i++)
        report(workload_named(argv[i]));
    for (size_t i = 0; argc == 1 && workload_at(i); i++)
        report(workload_at(i));
    return EXIT_SUCCESS;
}
