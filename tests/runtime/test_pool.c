/* The runtime's own threads. scripts/sanitize-threads runs this under ThreadSanitizer, where
 * Criterion cannot start. */
#include "runtime/abi.h"
#include "tests/runtime/heap.h"

#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

static void fail(int line, const char *condition) {
    fprintf(stderr, "line %d: not true: %s\n", line, condition);
    abort();
}

static const kt_rt_program program = {KT_RT_ABI_VERSION, .scratch_bytes = KT_RT_ALIGNMENT};

/* Threads are counted as they start and end, and can be refused or held back. */

static atomic_int threads_alive, threads_allowed;
static pthread_rwlock_t starting_gate = PTHREAD_RWLOCK_INITIALIZER;

typedef struct {
    void *(*run)(void *);
    void *argument;
} thread_start;

static void *run_counted(void *given) {
    thread_start start = *(thread_start *)given;
    free(given);
    pthread_rwlock_rdlock(&starting_gate);
    pthread_rwlock_unlock(&starting_gate);
    void *result = start.run(start.argument);
    threads_alive--;
    return result;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    if (threads_allowed-- <= 0) return EAGAIN;
    thread_start *start = malloc(sizeof *start);
    *start = (thread_start){run, argument};
    threads_alive++;
    return __real_pthread_create(thread, attributes, run_counted, start);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static kt_instance *open_on(int threads) {
    return kt_rt_open(&program, KT_OPEN(.threads = threads));
}

static void call(kt_instance *instance, kt_task *task, void *context, int64_t count) {
    kt_rt_enter(instance);
    kt_rt_parallel(instance, task, context, count);
    kt_rt_leave(instance);
}

/* A loop that checks what kt_task promises. Its fields are plain, for ThreadSanitizer to watch. */

enum { MOST_ITEMS = 700, MOST_WORKERS = 64 };

typedef struct {
    int runs[MOST_ITEMS];
    int64_t items_of[MOST_WORKERS];
} tally;

static void count_items(void *context, int64_t begin, int64_t end, int64_t worker) {
    tally *t = context;
    t->items_of[worker] += end - begin;
    for (int64_t i = begin; i < end && i < MOST_ITEMS; i++)
        t->runs[i]++;
}

static bool covers_once(kt_instance *instance, int workers, int64_t count) {
    tally t = {0};
    call(instance, count_items, &t, count);
    for (int64_t i = 0; i < MOST_ITEMS; i++)
        if (t.runs[i] != (i < count)) return false;
    for (int i = 0; i < workers; i++)
        count -= t.items_of[i];
    return count == 0;
}

/* A loop that ends only if all the workers are in it at once. */

typedef struct {
    pthread_barrier_t all_here;
    struct {
        bool has_come, flushes, rounds_down, takes_signals, takes_faults;
    } workers[MOST_WORKERS];
} meeting;

static void meet(void *context, int64_t begin, int64_t end, int64_t worker) {
    (void)begin, (void)end;
    meeting *m = context;
    if (m->workers[worker].has_come) return;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    volatile float one = 1, smallest = FLT_MIN, half = smallest / 2;
    m->workers[worker].has_come = true;
    m->workers[worker].flushes = half == 0;
    m->workers[worker].takes_signals = !sigismember(&blocked, SIGINT);
    m->workers[worker].takes_faults = !sigismember(&blocked, SIGSEGV);
    m->workers[worker].rounds_down = one - smallest < 1;
    pthread_barrier_wait(&m->all_here);
}

static meeting hold_meeting(kt_instance *instance, int workers) {
    meeting m = {0};
    pthread_barrier_init(&m.all_here, NULL, workers);
    call(instance, meet, &m, workers);
    pthread_barrier_destroy(&m.all_here);
    return m;
}

static void each_item_runs_once(void) {
    const char *const policies[] = {"", "passive"};
    const int sizes[] = {2, 3, 7, MOST_WORKERS};
    for (int i = 0; i < 8; i++) {
        setenv("OMP_WAIT_POLICY", policies[i / 4], true);
        kt_instance *instance = open_on(sizes[i % 4]);
        for (int64_t count = 0; count < MOST_ITEMS; count++)
            REQUIRE(covers_once(instance, sizes[i % 4], count * 37 % MOST_ITEMS));
        REQUIRE(covers_once(instance, sizes[i % 4], INT64_MAX));
        kt_rt_close(instance);
    }
}

static void sleepers_are_woken(void) {
    setenv("OMP_WAIT_POLICY", "passive", true);
    kt_instance *instance = open_on(13);
    for (int round = 0; round < 50; round++)
        REQUIRE(hold_meeting(instance, 13).workers[12].has_come);
    kt_rt_close(instance);
}

static void workers_have_the_callers_mode_and_no_signals(void) {
    kt_instance *plain = open_on(3);
    kt_instance *flushing = kt_rt_open(&program, KT_OPEN(.threads = 3, .flush_denormals = 1));
    for (int step = 0; step < 4; step++) {
        int rounding = step < 2 ? FE_TONEAREST : FE_DOWNWARD;
        fesetround(rounding);
        meeting m = hold_meeting(step % 2 ? flushing : plain, 3);
        for (int i = 0; i < 3; i++) {
            REQUIRE(m.workers[i].flushes == (step % 2));
            REQUIRE(m.workers[i].rounds_down == (rounding == FE_DOWNWARD));
            REQUIRE(m.workers[i].takes_signals == (i == 0));
            REQUIRE(m.workers[i].takes_faults);
        }
    }
    kt_rt_close(plain);
    kt_rt_close(flushing);
}

static void workers_start_for_the_work_and_end_with_the_last_close(void) {
    kt_instance *first = open_on(8), *second = open_on(8);
    REQUIRE(threads_alive == 0);
    REQUIRE(covers_once(first, 3, 3));
    REQUIRE(threads_alive == 2);
    REQUIRE(covers_once(second, 8, 100));
    REQUIRE(covers_once(second, 3, 3));
    REQUIRE(threads_alive == 7);
    kt_rt_close(second);
    REQUIRE(hold_meeting(first, 8).workers[7].has_come);
    kt_rt_close(first);
    REQUIRE(threads_alive == 0);
}

static void the_default_follows_the_environment_and_the_memory(void) {
    setenv("OMP_NUM_THREADS", "5", true);
    static char memory[4096];
    size_t bytes_for_two = kt_rt_memory_bytes(&program, 2);
    REQUIRE(bytes_for_two <= sizeof memory);
    for (int is_given = 0; is_given < 2; is_given++) {
        kt_instance *instance = kt_rt_open(
            &program, is_given ? KT_OPEN(.memory = memory, .memory_bytes = bytes_for_two) : NULL);
        REQUIRE(covers_once(instance, 5, 100));
        REQUIRE(threads_alive == (is_given ? 1 : 4));
        kt_rt_close(instance);
    }
}

static void nobody_waits_for_a_worker_that_is_late(void) {
    kt_instance *instance = open_on(4);
    pthread_rwlock_wrlock(&starting_gate);
    for (int64_t count = 0; count < 200; count++)
        REQUIRE(covers_once(instance, 1, count));
    pthread_rwlock_unlock(&starting_gate);
    REQUIRE(hold_meeting(instance, 4).workers[3].has_come);
    kt_rt_close(instance);
}

static void a_loop_runs_on_the_workers_that_could_start(void) {
    for (int allowed = 0; allowed < 3; allowed++) {
        kt_instance *instance = open_on(8);
        threads_allowed = allowed;
        REQUIRE(covers_once(instance, allowed + 1, 100));
        REQUIRE(hold_meeting(instance, allowed + 1).workers[allowed].has_come);
        kt_rt_close(instance);
    }
}

static void a_loop_runs_without_memory_for_a_pool(void) {
    kt_instance *instance = open_on(4);
    heap_allow(0);
    bool covers = covers_once(instance, 1, 100);
    heap_allow(-1);
    REQUIRE(covers && hold_meeting(instance, 4).workers[3].has_come);
    kt_rt_close(instance);
}

static void meet_inside(void *inner, int64_t begin, int64_t end, int64_t worker) {
    (void)end, (void)worker;
    if (begin == 0) REQUIRE(hold_meeting(inner, 3).workers[2].has_come);
}

static void a_loop_inside_another_has_workers_of_its_own(void) {
    kt_instance *outer = open_on(3), *inner = open_on(3);
    REQUIRE(covers_once(inner, 3, 10));
    call(outer, meet_inside, inner, 3);
    kt_rt_close(outer);
    kt_rt_close(inner);
}

static void *open_and_loop(void *unused) {
    for (int round = 0; round < 40; round++) {
        kt_instance *instance = open_on(2 + round % 2);
        for (int64_t count = 0; count < 50; count++)
            REQUIRE(covers_once(instance, 2 + round % 2, count));
        kt_rt_close(instance);
    }
    return unused;
}

static void callers_come_and_go_at_once(void) {
    pthread_t callers[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&callers[i], NULL, open_and_loop, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(callers[i], NULL);
}

typedef struct {
    kt_instance *instance;
    pthread_barrier_t has_begun, may_end;
} held_loop;

static void hold(void *context, int64_t begin, int64_t end, int64_t worker) {
    (void)begin, (void)end, (void)worker;
    held_loop *held = context;
    pthread_barrier_wait(&held->has_begun);
    pthread_barrier_wait(&held->may_end);
}

static void *call_and_hold(void *held) {
    call(((held_loop *)held)->instance, hold, held, 2);
    return NULL;
}

static void a_child_forked_during_a_loop_has_workers_again(void) {
    held_loop held = {open_on(2)};
    pthread_barrier_init(&held.has_begun, NULL, 3);
    pthread_barrier_init(&held.may_end, NULL, 3);
    pthread_t caller;
    pthread_create(&caller, NULL, call_and_hold, &held);
    pthread_barrier_wait(&held.has_begun);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        bool has_met = hold_meeting(held.instance, 2).workers[1].has_come;
        kt_rt_close(held.instance);
        _exit(!has_met);
    }
    int status = -1;
    waitpid(child, &status, 0);
    REQUIRE(status == 0);
    pthread_barrier_wait(&held.may_end);
    pthread_join(caller, NULL);
    REQUIRE(hold_meeting(held.instance, 2).workers[1].has_come);
    kt_rt_close(held.instance);
}

int main(void) {
    void (*const tests[])(void) = {
        each_item_runs_once,
        sleepers_are_woken,
        workers_have_the_callers_mode_and_no_signals,
        workers_start_for_the_work_and_end_with_the_last_close,
        the_default_follows_the_environment_and_the_memory,
        nobody_waits_for_a_worker_that_is_late,
        a_loop_runs_on_the_workers_that_could_start,
        a_loop_runs_without_memory_for_a_pool,
        a_loop_inside_another_has_workers_of_its_own,
        callers_come_and_go_at_once,
        a_child_forked_during_a_loop_has_workers_again,
    };
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        unsetenv("OMP_WAIT_POLICY");
        fesetround(FE_TONEAREST);
        threads_allowed = 1 << 20;
        tests[i]();
        REQUIRE(threads_alive == 0);
    }
    return 0;
}
