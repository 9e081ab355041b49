/* An instance's team: how many threads it has, and whose they are. */
#include "runtime/threads.h"

#include <stdlib.h>

/* For a thread that is not the runtime's own, and so gets its floating-point mode back. */
static void run_as_guest(void *context, int64_t begin, int64_t end, int64_t worker) {
    if (begin >= end) return;
    const kt_rt_loop *loop = context;
    kt_rt_float_mode own_mode = kt_rt_get_float_mode();
    kt_rt_set_float_mode(loop->mode);
    loop->task(loop->context, begin, end, worker);
    kt_rt_set_float_mode(own_mode);
}

#if defined(KT_RT_HAS_POOL)

enum { HAS_OWN_THREADS = true };

static bool run_on_own_threads(kt_rt_team *team, kt_rt_loop *loop) {
    return kt_rt_pool_run(team, loop);
}

#elif defined(_OPENMP) && !defined(KT_RT_NO_THREADS)

enum { HAS_OWN_THREADS = true };

/* Without the system's calls, OpenMP is the only way to a thread. */
static bool run_on_own_threads(kt_rt_team *team, kt_rt_loop *loop) {
    int32_t threads = team->threads;
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int32_t i = 0; i < threads; i++)
        run_as_guest(loop, loop->count * i / threads, loop->count * (i + 1) / threads, i);
    return true;
}

#else

enum { HAS_OWN_THREADS = false };

static bool run_on_own_threads(kt_rt_team *team, kt_rt_loop *loop) {
    (void)team, (void)loop;
    return false;
}

#endif

static int32_t default_threads(void) {
    const char *setting = kt_rt_os_setting("OMP_NUM_THREADS");
    long threads = setting ? strtol(setting, NULL, 10) : 0;
    if (threads < 1) threads = kt_rt_usable_cores();
    return threads < KT_RT_MAX_THREADS ? (int32_t)threads : KT_RT_MAX_THREADS;
}

kt_rt_team kt_rt_team_for(const kt_open_options *options) {
    if (!options->parallel_for && !HAS_OWN_THREADS) return (kt_rt_team){.threads = 1};
    return (kt_rt_team){.threads = options->threads ? options->threads : default_threads(),
                        .parallel_for = options->parallel_for,
                        .user = options->parallel_user};
}

void kt_rt_team_run(kt_rt_team *team, kt_task *task, void *context, int64_t count) {
    if (count <= 0) return;
    if (team->threads == 1 || count == 1) {
        task(context, 0, count, 0);
        return;
    }
    kt_rt_loop loop = {task, context, count, kt_rt_get_float_mode()};
    if (team->parallel_for)
        team->parallel_for(team->user, run_as_guest, &loop, count);
    else if (!run_on_own_threads(team, &loop))
        task(context, 0, count, 0);
}

void kt_rt_team_close(kt_rt_team *team) {
#ifdef KT_RT_HAS_POOL
    kt_rt_pool_leave(team);
#else
    (void)team;
#endif
}
