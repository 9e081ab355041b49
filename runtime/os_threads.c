/* What a pool needs from the operating system, on POSIX. */
#include "runtime/threads.h"

#if defined(KT_RT_HAS_POOL) && defined(KT_RT_POSIX)

#include <signal.h>
#include <time.h>

/* A thread inherits its creator's mask. The host's signals are for its own threads, but a fault
 * that is blocked would end the process without running the host's crash handler. */
bool kt_rt_thread_start(kt_rt_thread *thread, void *(*run)(void *), void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, own;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &own);
    bool has_started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    return has_started;
}

void kt_rt_thread_join(kt_rt_thread thread) {
    pthread_join(thread, NULL);
}

void kt_rt_event_init(kt_rt_event *event) {
    pthread_mutex_init(&event->mutex, NULL);
    pthread_cond_init(&event->changed, NULL);
    event->is_set = false;
}

void kt_rt_event_destroy(kt_rt_event *event) {
    pthread_cond_destroy(&event->changed);
    pthread_mutex_destroy(&event->mutex);
}

void kt_rt_event_set(kt_rt_event *event) {
    pthread_mutex_lock(&event->mutex);
    event->is_set = true;
    pthread_mutex_unlock(&event->mutex);
    pthread_cond_signal(&event->changed);
}

void kt_rt_event_wait(kt_rt_event *event) {
    pthread_mutex_lock(&event->mutex);
    while (!event->is_set)
        pthread_cond_wait(&event->changed, &event->mutex);
    event->is_set = false;
    pthread_mutex_unlock(&event->mutex);
}

static pthread_mutex_t pools_mutex = PTHREAD_MUTEX_INITIALIZER;

void kt_rt_pools_lock(void) {
    pthread_mutex_lock(&pools_mutex);
}

bool kt_rt_pools_try_lock(void) {
    return pthread_mutex_trylock(&pools_mutex) == 0;
}

void kt_rt_pools_unlock(void) {
    pthread_mutex_unlock(&pools_mutex);
}

static void resume_in_child(void) {
    kt_rt_pools_forget_workers();
    kt_rt_pools_unlock();
}

/* The C library drops these handlers when it unloads the code. */
__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(kt_rt_pools_lock, kt_rt_pools_unlock, resume_in_child);
}

int64_t kt_rt_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

#endif
