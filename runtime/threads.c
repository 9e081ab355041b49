/* Spreads a task over OpenMP's threads or the host's. No other file sees OpenMP. */
#include "runtime/internal.h"

#include <stdatomic.h>
#include <stdlib.h>

#ifdef _OPENMP
#include <omp.h>
#endif

typedef struct {
    kt_task *task;
    void *context;
    kt_rt_float_mode mode;
} parallel_job;

/* Every worker computes in the caller's floating-point mode, or the bits would depend on the split.
 */
static void run_share(void *context, int64_t begin, int64_t end, int64_t worker) {
    if (begin >= end) return;
    const parallel_job *job = context;
    kt_rt_float_mode own_mode = kt_rt_get_float_mode();
    kt_rt_set_float_mode(job->mode);
    job->task(job->context, begin, end, worker);
    kt_rt_set_float_mode(own_mode);
}

#ifdef _OPENMP

enum { HAS_OWN_THREADS = true };

/* This follows the affinity mask, and also knows it when OpenMP has bound the calling thread. */
static int32_t usable_cores(void) {
    return omp_get_num_procs();
}

/* A forked child has none of the pool's threads, and libgomp would wait for them for ever. */
static void dismiss_pool(void) {
    omp_pause_resource_all(omp_pause_soft);
}

static void prepare_own_threads(void) {
    static atomic_flag registered = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&registered)) kt_rt_os_before_fork(dismiss_pool);
}

static int64_t share_start(int64_t count, int64_t workers, int64_t worker) {
    int64_t extra = count % workers;
    return count / workers * worker + (worker < extra ? worker : extra);
}

/* Asks for the whole team even for a short loop: libgomp ends the threads that a team leaves out.
 */
static void run_on_own_threads(int32_t threads, parallel_job *job, int64_t count) {
#pragma omp parallel num_threads(threads)
    {
        int64_t workers = omp_get_num_threads();
        int64_t worker = omp_get_thread_num();
        run_share(job, share_start(count, workers, worker), share_start(count, workers, worker + 1),
                  worker);
    }
}

#else

enum { HAS_OWN_THREADS = false };

static int32_t usable_cores(void) {
    return kt_rt_os_cores();
}

static void prepare_own_threads(void) {
}

static void run_on_own_threads(int32_t threads, parallel_job *job, int64_t count) {
    (void)threads;
    run_share(job, 0, count, 0);
}

#endif

/* Not omp_get_max_threads, which other libraries in the process change for their own ends. */
static int32_t default_threads(void) {
    const char *setting = kt_rt_os_setting("OMP_NUM_THREADS");
    long threads = setting ? strtol(setting, NULL, 10) : 0;
    if (threads < 1) threads = usable_cores();
    return threads < KT_RT_MAX_THREADS ? (int32_t)threads : KT_RT_MAX_THREADS;
}

kt_rt_team kt_rt_team_for(const kt_open_options *options) {
    if (!options->parallel_for && !HAS_OWN_THREADS) return (kt_rt_team){.threads = 1};
    int32_t threads = options->threads ? options->threads : default_threads();
    if (threads > 1 && !options->parallel_for) prepare_own_threads();
    return (kt_rt_team){threads, options->parallel_for, options->parallel_user};
}

void kt_rt_team_run(const kt_rt_team *team, kt_task *task, void *context, int64_t count) {
    if (count <= 0) return;
    if (team->threads == 1 || count == 1) {
        task(context, 0, count, 0);
        return;
    }
    parallel_job job = {task, context, kt_rt_get_float_mode()};
    if (team->parallel_for)
        team->parallel_for(team->user, run_share, &job, count);
    else
        run_on_own_threads(team->threads, &job, count);
}
