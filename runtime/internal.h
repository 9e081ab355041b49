/* What the runtime's files share, and nothing outside sees. */
#ifndef KERATIN_RUNTIME_INTERNAL_H
#define KERATIN_RUNTIME_INTERNAL_H

#include "runtime/abi.h"

/* The bytes from `address` to the next multiple of KT_RT_ALIGNMENT. */
static inline size_t kt_rt_padding(uintptr_t address) {
    return (size_t)(-address % KT_RT_ALIGNMENT);
}

/* store.c. The version is never 0, and changes whenever a value does. */
uint64_t kt_rt_store_version(const kt_store *store);
void kt_rt_store_touch(kt_store *store);

/* cpu.c. A thread's rounding and denormal controls. */
typedef uint64_t kt_rt_float_mode;
kt_rt_float_mode kt_rt_get_float_mode(void);
void kt_rt_set_float_mode(kt_rt_float_mode mode);
kt_rt_float_mode kt_rt_without_denormals(kt_rt_float_mode mode);

/* threads.c */
typedef struct {
    int32_t threads;
    kt_parallel_for *parallel_for; /* NULL: OpenMP */
    void *user;
} kt_rt_team;
kt_rt_team kt_rt_team_for(const kt_open_options *options);
void kt_rt_team_run(const kt_rt_team *team, kt_task *task, void *context, int64_t count);

/* os.c */
int32_t kt_rt_os_cores(void);
const char *kt_rt_os_setting(const char *name);
void kt_rt_os_yield(void);
void kt_rt_os_before_fork(void (*handler)(void));

#endif
