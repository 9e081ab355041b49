/* Every call to the operating system. Define KT_RT_NO_OS where there is no POSIX. */
#include "runtime/internal.h"

#ifndef KT_RT_NO_OS

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

int32_t kt_rt_os_cores(void) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return cores > 0 ? (int32_t)cores : 1;
}

const char *kt_rt_os_setting(const char *name) {
    return getenv(name);
}

void kt_rt_os_yield(void) {
    sched_yield();
}

void kt_rt_os_before_fork(void (*handler)(void)) {
    pthread_atfork(handler, NULL, NULL);
}

#else

int32_t kt_rt_os_cores(void) {
    return 1;
}

const char *kt_rt_os_setting(const char *name) {
    (void)name;
    return NULL;
}

void kt_rt_os_yield(void) {
}

void kt_rt_os_before_fork(void (*handler)(void)) {
    (void)handler;
}

#endif
