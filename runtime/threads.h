/* What lies below a team: the pools of workers, and the little that they need from the system. */
#ifndef KERATIN_RUNTIME_THREADS_H
#define KERATIN_RUNTIME_THREADS_H

#include "runtime/internal.h"

/* A compiler defines _REENTRANT for -pthread, and _OPENMP for -fopenmp, which implies it.
 * Windows needs no flag. */
#if (defined(_REENTRANT) || defined(_OPENMP) || defined(_WIN32)) && !defined(KT_RT_NO_OS) && \
    !defined(KT_RT_NO_THREADS)
#define KT_RT_HAS_POOL
#endif

typedef struct {
    kt_task *task;
    void *context;
    int64_t count;
    kt_rt_float_mode mode; /* the caller's, or the bits would depend on who runs a task */
} kt_rt_loop;

/* cores.c. How many threads can run at once, by the affinity mask and the CPU quota. */
int32_t kt_rt_usable_cores(void);

/* Lets a new worker use all those cores, if OpenMP had bound its creator to fewer. */
void kt_rt_unbind_worker(void);

/* The tightest quota of this process's cgroups and their ancestors, in cores, rounded up. It is
 * INT32_MAX if there is none. `root` stands before /proc and each mount point. */
int32_t kt_rt_quota_cores(const char *root);

#ifdef KT_RT_HAS_POOL

#ifdef KT_RT_POSIX

#include <pthread.h>
#include <strings.h>

#define kt_rt_compare_caseless strcasecmp
typedef pthread_t kt_rt_thread;
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool is_set;
} kt_rt_event;

#else

/* Plain pointers stand for the types of windows.h, whose macros the other files are spared. */
#include <string.h>

#define kt_rt_compare_caseless _stricmp
typedef struct {
    void *(*run)(void *);
    void *argument, *library, *has_returned, *handle;
} kt_rt_thread;
typedef struct {
    void *lock, *changed;
    bool is_set;
} kt_rt_event;

#endif

/* pool.c. The first fails, and has run nothing, if there is no memory for a pool. */
bool kt_rt_pool_run(kt_rt_team *team, const kt_rt_loop *loop);
void kt_rt_pool_leave(kt_rt_team *team);

/* os_threads.c, or windows_threads.c. `thread` stays where it is until the join. */
bool kt_rt_thread_start(kt_rt_thread *thread, void *(*run)(void *), void *argument);
void kt_rt_thread_join(kt_rt_thread thread);

/* A wait returns once the event is set, and clears it. */
void kt_rt_event_init(kt_rt_event *event);
void kt_rt_event_destroy(kt_rt_event *event);
void kt_rt_event_set(kt_rt_event *event);
void kt_rt_event_wait(kt_rt_event *event);

/* The one lock on the list of pools. A fork waits for it, and the child then calls
 * kt_rt_pools_forget_workers, which is pool.c's. */
void kt_rt_pools_lock(void);
bool kt_rt_pools_try_lock(void);
void kt_rt_pools_unlock(void);
void kt_rt_pools_forget_workers(void);

int64_t kt_rt_microseconds(void);

#endif
#endif
