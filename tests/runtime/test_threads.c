#include "runtime/abi.h"

#include <criterion/criterion.h>
#include <float.h>
#include <pthread.h>
#include <stdlib.h>

enum { MAX_ITEMS = 16 };

static const kt_rt_variable variable = {"w", KT_F32, 0, NULL, NULL};
static const kt_rt_program program = {KT_RT_ABI_VERSION, .variable_count = 1,
                                      .variables = &variable};

typedef struct {
    char workers[MAX_ITEMS + 1]; /* a digit for each item, or '!' if it ran twice */
    int flushed[MAX_ITEMS];
} loop_record;

static bool flushes_denormals(void) {
    volatile float smallest = FLT_MIN;
    volatile float half = smallest / 2;
    return half == 0;
}

static void record_range(void *context, int64_t begin, int64_t end, int64_t worker) {
    loop_record *record = context;
    for (int64_t i = begin; i < end; i++) {
        record->workers[i] = record->workers[i] ? '!' : (char)('0' + worker);
        record->flushed[i] = flushes_denormals();
    }
}

static loop_record run_loop(const kt_open_options *options, int64_t count) {
    loop_record record = {0};
    kt_instance *instance = kt_rt_open(&program, options);
    kt_rt_enter(instance);
    kt_rt_parallel(instance, record_range, &record, count);
    kt_rt_leave(instance);
    kt_rt_close(instance);
    return record;
}

static void expect_split(const kt_open_options *options, int64_t count, const char *workers) {
    loop_record record = run_loop(options, count);
    cr_expect_str_eq(record.workers, workers);
}

typedef struct {
    kt_task *task;
    void *context;
    int64_t item;
} hosted_item;

static pthread_barrier_t gate;

static void *run_hosted_item(void *argument) {
    pthread_barrier_wait(&gate);
    hosted_item *hosted = argument;
    hosted->task(hosted->context, hosted->item, hosted->item + 1, 1);
    return flushes_denormals() ? argument : NULL;
}

/* The host's thread starts before the call, so it does not inherit the call's mode. */
typedef struct {
    pthread_t thread;
    hosted_item last;
    void *left_flushing;
} host_pool;

static void host_parallel_for(void *user, kt_task *task, void *context, int64_t count) {
    host_pool *pool = user;
    pool->last = (hosted_item){task, context, count - 1};
    pthread_barrier_wait(&gate);
    task(context, 0, count - 1, 0);
    pthread_join(pool->thread, &pool->left_flushing);
}

Test(threads, the_host_may_bring_its_own) {
    host_pool pool;
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&pool.thread, NULL, run_hosted_item, &pool.last);
    loop_record record =
        run_loop(KT_OPEN(.threads = 2, .flush_denormals = 1, .parallel_for = host_parallel_for,
                         .parallel_user = &pool),
                 4);
    cr_expect_str_eq(record.workers, "0001");
    cr_expect(record.flushed[0] && record.flushed[3]);
    cr_expect(!pool.left_flushing && !flushes_denormals());
}

Test(threads, a_failed_call_restores_the_mode) {
    kt_instance *instance = kt_rt_open(&program, KT_OPEN(.flush_denormals = 1));
    kt_rt_enter(instance);
    bool flushed = flushes_denormals();
    kt_rt_fail(instance, KT_ERROR_SIZE, "too long");
    cr_expect(flushed && !flushes_denormals());
    kt_rt_close(instance);
}

Test(threads, one_takes_everything) {
    expect_split(KT_OPEN(.threads = 1), 4, "0000");
}

static void *open_many_times(void *store) {
    for (int i = 0; i < 1000; i++) {
        kt_instance *instance = kt_rt_open(&program, KT_OPEN(.store = store, .threads = 1));
        if (!instance) return NULL;
        kt_rt_close(instance);
    }
    return store;
}

Test(threads, several_may_open_on_one_store) {
    kt_store *store = kt_store_new();
    pthread_t openers[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&openers[i], NULL, open_many_times, store);
    for (int i = 0; i < 4; i++) {
        void *result;
        pthread_join(openers[i], &result);
        cr_expect_not_null(result);
    }
    cr_expect_eq(kt_store_count(store), 1);
    kt_store_release(store);
}
