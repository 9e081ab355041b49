/* What the runtime's files share, and nothing outside sees. */
#ifndef KERATIN_RUNTIME_INTERNAL_H
#define KERATIN_RUNTIME_INTERNAL_H

#include <stdatomic.h>

#include "runtime/for_compiler.h"

/* A page has no files and no threads. */
#if defined(__wasm__) && !defined(KT_RT_NO_OS)
#define KT_RT_NO_OS
#endif

/* The system whose files and threads these are. KT_RT_NO_OS asks for neither. */
#if defined(_WIN32) && !defined(KT_RT_NO_OS)
#define KT_RT_WINDOWS
#elif !defined(KT_RT_NO_OS)
#define KT_RT_POSIX
#endif

/* What may stand before a file's own name in a path. */
#ifdef _WIN32
#define KT_RT_SEPARATORS "/\\:"
#else
#define KT_RT_SEPARATORS "/"
#endif

/* For a function that waits on files: the compiler makes it, and what only it calls, small. */
#ifdef __GNUC__
#define KT_RT_COLD __attribute__((cold))
#else
#define KT_RT_COLD
#endif

/* The bytes from `address` to the next multiple of KT_RT_ALIGNMENT. */
static inline size_t kt_rt_padding(uintptr_t address) {
    return (size_t)((0 - address) % KT_RT_ALIGNMENT);
}

/* store.c */

/* A spin lock, for what is held briefly or seldom. On RISC-V, a byte would need libatomic. */
void kt_rt_lock(atomic_int *lock);
void kt_rt_unlock(atomic_int *lock);

/* Whether it has more than one reference. */
bool kt_rt_store_is_shared(const kt_store *store);

/* Gives an existing variable another array of its type. kt_rt_store_note_load must follow, which
 * makes each instance look its variables up again. */
void kt_rt_store_replace(kt_store *store, const char *name, kt_array *value);

/* Never 0, and changes with each load of a checkpoint. */
uint64_t kt_rt_store_load_version(const kt_store *store);
void kt_rt_store_note_load(kt_store *store);

/* cpu.c. A thread's rounding and denormal controls. */
typedef uint64_t kt_rt_float_mode;
kt_rt_float_mode kt_rt_get_float_mode(void);
void kt_rt_set_float_mode(kt_rt_float_mode mode);
kt_rt_float_mode kt_rt_without_denormals(kt_rt_float_mode mode);

/* One turn of a spinning wait, in which the core spares its power and its other thread. */
void kt_rt_pause(void);

/* instance.c */
typedef struct {
    kt_array *array;          /* borrowed from the store */
    struct weight_form *form; /* if the variable has a layout */
} kt_rt_binding;

struct kt_instance {
    kt_rt_frame frame;
    const kt_rt_program *program;
    kt_store *store;         /* borrowed from `first_store` or from `adopted` */
    kt_rt_binding *bindings; /* for each variable, in that store */
    uint64_t *stamps;        /* for each function, the versions behind its derived buffers */
    uint64_t *replications;  /* for each function, the store's load version at its last one */
    uint64_t bound_version;  /* the store's load version when `frame.variables` was filled */
    kt_rt_ranks ranks;
    kt_rt_team team;
    bool flush_denormals;
    kt_rt_float_mode caller_mode;
    const char *error;
    kt_message message; /* where `error` points after a save, a load or a collective */
    kt_store *first_store;
    kt_rt_binding *first_bindings;
    void *allocation; /* NULL in the caller's memory */

    /* The snapshots of publish.c, each NULL until it is needed. */
    kt_instance *adopted, *spare;
    atomic_uintptr_t between;
};

/* How `value` differs from the variable's type, or NULL. */
const char *kt_rt_variable_mismatch(const kt_rt_variable *variable, const kt_buffer *value);

/* publish.c */
void kt_rt_adopt_snapshot(kt_instance *instance);
void kt_rt_close_snapshots(kt_instance *instance);

/* array.c */

/* A cause that callers tell from the others by its address. */
extern const char kt_rt_out_of_memory[];

/* An array over a part of a mapped `file`, which it keeps alive. */
kt_array *kt_rt_array_in_file(const kt_buffer *type, kt_array *file, uint64_t offset);

/* Whether it has more than one reference. */
bool kt_rt_array_is_shared(const kt_array *array);

/* variables.c */

/* Binding adds the variables that the store lacks. It returns what is wrong, or NULL. */
const char *kt_rt_bind_variables(kt_instance *instance);
void kt_rt_unbind_variables(kt_instance *instance);

/* A load that maps its file moves the variables, so this follows each load. */
void kt_rt_locate_variables(kt_instance *instance);

/* Gives the array a new version. */
void kt_rt_array_touch(kt_array *array);

/* weights.c */

/* As kt_rt_array_borrow, for as long as the array lives. */
void *kt_rt_array_pin(kt_array *array, bool to_write);

/* An array with the variable's initial value, or NULL if there is no memory. */
kt_array *kt_rt_weight_new(const kt_rt_variable *variable);

/* The form of the array in the variable's layout, or NULL if there is no memory. */
struct weight_form *kt_rt_weight_open(kt_array *array, const kt_rt_variable *variable);
void kt_rt_weight_close(kt_array *array, struct weight_form *form, bool is_last_reader);

/* Brings the form up to date. The address holds until the array's version changes. */
const void *kt_rt_weight_data(kt_array *array, struct weight_form *form);

/* Hands the forms of `old` to a new array that takes its place. */
void kt_rt_weight_succeed(kt_array *array, kt_array *old);

/* layout.c */
void kt_rt_unpack(const kt_rt_layout *layout, kt_dtype dtype, const void *packed, void *plain);

/* os.c, or windows_files.c */
const char *kt_rt_os_setting(const char *name);
void kt_rt_os_yield(void);

/* These two return the cause of a failure, or NULL. A write to the mapping stays in memory. */
const char *kt_rt_os_read_file(FILE *file, uint64_t offset, void *data, size_t bytes);
const char *kt_rt_os_map_file(FILE *file, uint64_t bytes, kt_array **contents);
void kt_rt_os_drop_pages(void *data, size_t bytes);

#endif
