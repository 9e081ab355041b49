#define _DEFAULT_SOURCE /* for MAP_ANONYMOUS */
#include "tests/fuzz/worker.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* By the clock, since a hang may be the emulator's. */
enum { MOST_SECONDS = 600, MOST_CACHED_BYTES = 32 << 20 };

static double read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

double seconds_now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

static void check_one(campaign *c, const ir_function *function) {
    alarm(MOST_SECONDS);
    c->last.kind = FAULT_NONE;
    fuzz_check(function, c->seed, c->cpu, &c->last);
}

static void check_seed(campaign *c) {
    c->cpu = c->only_cpu == ANY ? fuzz_cpu_for(c->seed) : (size_t)c->only_cpu;
    tally *tallies[] = {&c->by_kind[fuzz_kind(c->seed)], &c->by_cpu[c->cpu]};
    double start = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    c->graphs_left--;
    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        tallies[i]->graphs++;

    c->last.kind = FAULT_GENERATOR;
    c->last.parallel_loops = 0;
    snprintf(c->last.message, sizeof c->last.message, "while generating");
    ir_function function = fuzz_generate(kt_graph_new(), c->seed);
    if (function.body)
        check_one(c, &function);
    else
        snprintf(c->last.message, sizeof c->last.message, "%s", kt_graph_error(function.graph));
    kt_graph_free(function.graph);

    for (size_t i = 0; i < COUNT_OF(tallies); i++) {
        tallies[i]->threaded += c->last.parallel_loops > 0;
        tallies[i]->seconds += read_clock(CLOCK_PROCESS_CPUTIME_ID) - start;
    }
}

static void check_seeds(campaign *c) {
    c->last.kind = FAULT_NONE;
    for (; c->graphs_left && (!c->deadline || seconds_now() < c->deadline); c->seed++) {
        if (c->only_kind == ANY || (size_t)c->only_kind == fuzz_kind(c->seed)) check_seed(c);
        if (c->last.kind) return;
    }
}

static _Noreturn void work(campaign *c, const ir_function *function) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* Otherwise each graph takes its pages from the system anew. */
    mallopt(M_MMAP_THRESHOLD, MOST_CACHED_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * MOST_CACHED_BYTES);
    if (!freopen("/dev/null", "w", stdout)) abort(); /* graphs print */
    if (function)
        check_one(c, function);
    else
        check_seeds(c);
    _exit(0);
}

/* Checks `function`, or the campaign's seeds if that is NULL. */
static void work_apart(campaign *c, const ir_function *function) {
    campaign *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared != MAP_FAILED) *shared = *c;
    fflush(stdout);
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (!child) work(shared, function);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("fuzz-graphs");
        exit(2);
    }
    *c = *shared;
    if (status) {
        int signal = WIFSIGNALED(status) ? WTERMSIG(status) : SIGABRT;
        if (c->last.kind != FAULT_GENERATOR)
            c->last.kind = signal == SIGALRM ? FAULT_TIMEOUT : FAULT_CRASH;
        snprintf(c->last.message, sizeof c->last.message, "%s: %.400s", strsignal(signal),
                 shared->last.message);
    }
    munmap(shared, sizeof *shared);
}

bool campaign_run(campaign *c) {
    work_apart(c, NULL);
    return c->last.kind == FAULT_NONE;
}

verdict check_apart(const ir_function *function, uint64_t seed, size_t cpu) {
    campaign c = {seed, .cpu = cpu};
    work_apart(&c, function);
    return c.last;
}
