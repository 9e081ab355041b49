/* Checks run in a child process, so that a crash or a hang is one more fault. */
#ifndef TESTS_FUZZ_WORKER_H
#define TESTS_FUZZ_WORKER_H

#include "tests/fuzz/fuzz.h"

enum { ANY = -1 };

typedef struct {
    uint64_t graphs, threaded;
    double seconds; /* of CPU, but for the emulator's */
} tally;

typedef struct {
    uint64_t seed, graphs_left;
    double deadline; /* 0 for none */
    int only_kind, only_cpu;

    size_t cpu;
    verdict last; /* its counts of elements are running totals */
    tally by_kind[FUZZ_KIND_COUNT], by_cpu[FUZZ_CPU_COUNT];
} campaign;

/* Checks one seed after another in one child. True at the end, and false at a seed that fails. */
bool campaign_run(campaign *c);

verdict check_apart(const ir_function *function, uint64_t seed, size_t cpu);

double seconds_now(void);

#endif
