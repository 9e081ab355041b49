/* What the runtime's files share, and nothing outside sees. */
#ifndef KERATIN_RUNTIME_INTERNAL_H
#define KERATIN_RUNTIME_INTERNAL_H

#include <stdatomic.h>

#include "runtime/for_compiler.h"

/* For a function that waits on files: the compiler makes it, and what only it calls, small. */
#define KT_RT_COLD __attribute__((cold))

/* The bytes from `address` to the next multiple of KT_RT_ALIGNMENT. */
static inline size_t kt_rt_padding(uintptr_t address) {
    return (size_t)(-address % KT_RT_ALIGNMENT);
}

/* store.c. The version is never 0, and changes whenever a value does. */
uint64_t kt_rt_store_version(const kt_store *store);
void kt_rt_store_touch(kt_store *store);

/* Gives an existing variable another array of its type. kt_rt_store_note_load must follow, which
 * makes each instance look its variables up again. */
void kt_rt_store_replace(kt_store *store, const char *name, kt_array *value);

/* The version that the last load of a checkpoint left, or the first one. */
uint64_t kt_rt_store_load_version(const kt_store *store);
void kt_rt_store_note_load(kt_store *store);

/* cpu.c. A thread's rounding and denormal controls. */
typedef uint64_t kt_rt_float_mode;
kt_rt_float_mode kt_rt_get_float_mode(void);
void kt_rt_set_float_mode(kt_rt_float_mode mode);
kt_rt_float_mode kt_rt_without_denormals(kt_rt_float_mode mode);

/* One turn of a spinning wait, in which the core spares its power and its other thread. */
void kt_rt_pause(void);

/* threads.c */
typedef struct kt_rt_pool kt_rt_pool;
typedef struct {
    int32_t threads;
    kt_parallel_for *parallel_for; /* NULL: the runtime's own threads */
    void *user;
    kt_rt_pool *pool; /* the one that ran its last loop, if any */
} kt_rt_team;
kt_rt_team kt_rt_team_for(const kt_open_options *options);
void kt_rt_team_run(kt_rt_team *team, kt_task *task, void *context, int64_t count);
void kt_rt_team_close(kt_rt_team *team);

/* instance.c */
struct kt_instance {
    kt_rt_frame frame;
    const kt_rt_program *program;
    kt_store *store;        /* borrowed from `first_store` or from `adopted` */
    uint64_t *stamps;       /* for each function, the store version behind its derived buffers */
    uint64_t *replications; /* for each function, the store's load version at its last one */
    uint64_t bound_version; /* the store's load version when `frame.variables` was filled */
    kt_rt_ranks ranks;
    kt_rt_team team;
    bool flush_denormals;
    kt_rt_float_mode caller_mode;
    const char *error;
    kt_message message; /* where `error` points after a save, a load or a collective */
    kt_store *first_store;
    void *allocation; /* NULL in the caller's memory */

    /* The editions of publish.c, each NULL until it is needed. */
    kt_instance *adopted, *draft;
    atomic_uintptr_t between;
};

/* How `value` differs from the variable's type, or NULL. */
const char *kt_rt_variable_mismatch(const kt_rt_variable *variable, const kt_buffer *value);

/* publish.c */
void kt_rt_adopt_edition(kt_instance *instance);
void kt_rt_close_editions(kt_instance *instance);

/* array.c */

/* A cause that callers tell from the others by its address. */
extern const char kt_rt_out_of_memory[];

/* An array over a part of a mapped `file`, which it keeps alive. */
kt_array *kt_rt_array_in_file(const kt_buffer *type, kt_array *file, uint64_t offset);

/* Whether it has more than one reference. */
bool kt_rt_array_is_shared(const kt_array *array);

/* The data, or NULL if it is read-only. Whatever writes a variable asks this first. */
void *kt_rt_array_for_writing(kt_array *array);

/* Gives a mapped array's memory back to the system; the next read brings it from the file again.
 * Does nothing to any other array, or to one that may have been written. */
void kt_rt_array_drop_pages(const kt_array *array);

/* os.c */
const char *kt_rt_os_setting(const char *name);
void kt_rt_os_yield(void);

/* These two return the cause of a failure, or NULL. A write to the mapping stays in memory. */
const char *kt_rt_os_read_file(FILE *file, uint64_t offset, void *data, size_t bytes);
const char *kt_rt_os_map_file(FILE *file, uint64_t bytes, kt_array **contents);
void kt_rt_os_drop_pages(void *data, size_t bytes);

#endif
