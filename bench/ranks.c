/* How data-parallel training scales: mpirun -n N keratin-bench-ranks [WORKLOAD [ROUNDS]].
 *
 * Every rank has one thread and the workload's whole batch. Each round times rank 0 while the
 * others sleep, then all ranks without communication, then all ranks as one job. */
#include <keratin/mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "trial.h"

enum { DEFAULT_ROUNDS = 15, MOST_ROUNDS = 1000 };
enum { ALONE, APART, TOGETHER, WAY_COUNT };

static const double seconds_a_trial = 0.25;

static double slowest(const kt_communicator *ranks, double seconds) {
    if (ranks->allreduce(ranks->user, &seconds, 1, KT_F64, KT_REDUCTION_MAX)) exit(EXIT_FAILURE);
    return seconds;
}

/* A rank that waited in MPI would spin, and could slow the one that is being timed. */
static double sleep_for(double seconds) {
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)(1e9 * (seconds - (double)whole))}, NULL);
    return 0;
}

static int by_value(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double *values, long count) {
    qsort(values, (size_t)count, sizeof *values, by_value);
    return values[count / 2];
}

static void report(const workload *w, int32_t rank_count, double (*seconds)[MOST_ROUNDS],
                   long rounds) {
    static const char *const names[] = {"one rank", "all, apart", "all, as a job"};
    printf("%s on %d ranks, medians of %ld rounds\n", w->name, (int)rank_count, rounds);
    for (int way = WAY_COUNT; way--;) { /* the median sorts the times of ALONE, so it comes last */
        double workers = way == ALONE ? 1 : rank_count, speedups[MOST_ROUNDS];
        for (long round = 0; round < rounds; round++)
            speedups[round] = workers * seconds[ALONE][round] / seconds[way][round];
        double step = median(seconds[way], rounds);
        printf("%-14s %9.3f ms a step %9.0f examples/s %6.2fx\n", names[way], 1e3 * step,
               workers * (double)w->shape.items[0] / step, median(speedups, rounds));
    }
}

static void measure(const kt_communicator *ranks, const workload *w, long rounds) {
    workload shared = *w;
    shared.ranks = ranks;
    trial *own = trial_new(w, NULL, true), *joint = trial_new(&shared, NULL, true);
    kt_module *own_code = trial_compile(own, 1, false, NULL);
    kt_module *joint_code = trial_compile(joint, 1, false, NULL);
    trial_time(joint, joint_code, 2);
    double guess = slowest(ranks, trial_time(own, own_code, 2));
    int64_t steps = 1 + (int64_t)(seconds_a_trial / guess);

    static double seconds[WAY_COUNT][MOST_ROUNDS];
    for (long round = 0; round < rounds; round++) {
        double alone = ranks->rank == 0 ? trial_time(own, own_code, steps)
                                        : sleep_for(1.5 * guess * (double)steps);
        seconds[ALONE][round] = slowest(ranks, alone);
        seconds[APART][round] = slowest(ranks, trial_time(own, own_code, steps));
        seconds[TOGETHER][round] = slowest(ranks, trial_time(joint, joint_code, steps));
    }
    if (ranks->rank == 0) report(w, ranks->rank_count, seconds, rounds);
    kt_module_free(own_code);
    kt_module_free(joint_code);
    trial_free(own);
    trial_free(joint);
}

int main(int argc, char **argv) {
    const workload *w = workload_named(argc > 1 ? argv[1] : "train-resnet8");
    char *rest = "";
    long rounds = argc > 2 ? strtol(argv[2], &rest, 10) : DEFAULT_ROUNDS;
    if (!w || w->kind != WORKLOAD_TRAINING || argc > 3 || *rest || rounds < 1 ||
        rounds > MOST_ROUNDS) {
        fprintf(stderr, "usage: mpirun -n N %s [TRAINING_WORKLOAD [ROUNDS]]\n", argv[0]);
        return EXIT_FAILURE;
    }
    kt_message error;
    kt_communicator *ranks = kt_mpi_open(NULL, &error);
    if (!ranks) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    measure(ranks, w, rounds);
    kt_mpi_close(ranks);
    return EXIT_SUCCESS;
}
