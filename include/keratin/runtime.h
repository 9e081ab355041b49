/* libkeratin-rt: all that compiled code needs at run time. */
#ifndef KERATIN_RUNTIME_H
#define KERATIN_RUNTIME_H

#include "keratin/base.h"

KT_BEGIN_DECLS

/* A reference-counted tensor value. */
typedef struct kt_array kt_array;

/* Copies `data`, or fills with zeros if it is NULL. Returns NULL for a bad type or no memory. */
KT_API kt_array *kt_array_new(kt_dtype dtype, int32_t rank, const int64_t *shape, const void *data);

/* Called with `user` when the last reference to a wrapped array is dropped. */
typedef void kt_release_callback(void *user);

/* A read-only array over the caller's memory, which must be aligned for one element and may not
 * change. As a variable it cannot be set, loaded or written by a function. `release` may be NULL.
 * Returns NULL, and releases nothing, for a bad type or address, or no memory. */
KT_API kt_array *kt_array_wrap(kt_dtype dtype, int32_t rank, const int64_t *shape, const void *data,
                               kt_release_callback *release, void *user);

/* Whether the array comes from kt_array_wrap. */
KT_API bool kt_array_is_read_only(const kt_array *array);

/* Takes one more reference, and returns `array`. */
KT_API kt_array *kt_array_retain(kt_array *array);

/* Drops one reference. NULL is fine. */
KT_API void kt_array_release(kt_array *array);

/* The array's type and data, valid while the array lives. */
KT_API const kt_buffer *kt_array_buffer(const kt_array *array);

/* The size of a buffer's data. */
KT_API size_t kt_buffer_bytes(const kt_buffer *buffer);

/* The values of variables, by name. Graphs and instances hold references to a store. */
typedef struct kt_store kt_store;

/* An empty store, or NULL if there is no memory. */
KT_API kt_store *kt_store_new(void);

/* Takes one more reference, and returns `store`. */
KT_API kt_store *kt_store_retain(kt_store *store);

/* Drops one reference. NULL is fine. */
KT_API void kt_store_release(kt_store *store);

/* Adds a variable, keeping a reference to `value`. The name must be new. */
KT_API kt_status kt_store_add(kt_store *store, const char *name, kt_array *value);

/* The variable's value, borrowed and for reading, or NULL. */
KT_API kt_array *kt_store_find(const kt_store *store, const char *name);

/* Overwrites a variable with exactly `bytes` of data. Every later call sees the new value. */
KT_API kt_status kt_store_set(kt_store *store, const char *name, const void *data, size_t bytes);

/* The number of variables. */
KT_API size_t kt_store_count(const kt_store *store);

/* The name of a variable, in the order of their adding, or NULL past the end. */
KT_API const char *kt_store_name(const kt_store *store, size_t index);

/* Receives the reason for a failure, where there is no graph or instance to keep it. */
typedef struct kt_message {
    char text[512];
} kt_message;

/* Writes a checkpoint: every variable of the store, optimizer slots and random state among them, as
 * a safetensors file. The file is replaced whole or not at all. No call may be changing the
 * variables meanwhile. `error` may be NULL. */
KT_API kt_status kt_store_save(const kt_store *store, const char *path, kt_message *error);

/* Receives the path of a file that is being read. */
typedef void kt_file_callback(void *user, const char *path);

typedef struct kt_load_options {
    size_t size;
    int64_t ignore_extra;  /* non-zero: pass over the tensors that the store has no variable for */
    int64_t add_extra;     /* non-zero: add them to the store */
    int64_t allow_missing; /* non-zero: a variable that the file lacks keeps its value */

    /* Non-zero: map the file, and do not copy it. Writing a variable never changes the file, and
     * nothing else may while it is mapped. What kt_store_find gave before is no longer valid. */
    int64_t map;
    kt_file_callback *on_file; /* hears of each file that the load opens, shards among them */
    void *on_file_user;
} kt_load_options;
#define KT_LOAD(...) KT_OPTIONS(kt_load_options, __VA_ARGS__)

/* Reads a safetensors file, or the shards that an index ending in ".json" names, into the
 * variables. f16 and bf16 tensors fill f32 variables, and a tensor fills those tied to it. An
 * extra, missing or misshapen tensor is refused by name, and then no variable has changed. `error`
 * may be NULL. */
KT_API kt_status kt_store_load(kt_store *store, const char *path, const kt_load_options *options,
                               kt_message *error);

/* kt_store_save into `capacity` bytes at `data`. `*bytes` receives the checkpoint's size, also if
 * it does not fit, which fails and writes nothing. With NULL for `data` it only measures. */
KT_API kt_status kt_store_save_to_memory(const kt_store *store, void *data, size_t capacity,
                                         size_t *bytes, kt_message *error);

/* kt_store_load from the contents of a safetensors file, which are copied and cannot be mapped. */
KT_API kt_status kt_store_load_from_memory(kt_store *store, const void *data, size_t bytes,
                                           const kt_load_options *options, kt_message *error);

/* Compiled code with its workspace. One thread at a time may call into an instance. */
typedef struct kt_instance kt_instance;

/* A share of a parallel loop. No two shares that run at once may have the same `worker`. */
typedef void kt_task(void *context, int64_t begin, int64_t end, int64_t worker);

/* Runs `task` on ranges that cover [0, count) once, with workers below the instance's thread count,
 * and returns when all have ended. */
typedef void kt_parallel_for(void *user, kt_task *task, void *context, int64_t count);

typedef enum kt_reduction { KT_REDUCTION_SUM, KT_REDUCTION_MAX } kt_reduction;

/* How the processes of a job, its ranks, reach each other. kt_mpi_open makes one from MPI. Every
 * rank calls the same function at once; each works in place, and returns 0 for success. One thread
 * at a time may be in a call that uses a communicator. */
typedef struct kt_communicator {
    size_t size;
    int32_t rank, rank_count;
    void *user;

    /* Combines f32, f64 or i64 elements over the ranks, and gives all of them the same bits. */
    int (*allreduce)(void *user, void *data, size_t count, kt_dtype dtype, kt_reduction reduction);

    /* Replaces the start of `data` by the first `bytes` of each rank's, in the order of the ranks.
     * It fails on all if that is more than `capacity`. */
    int (*allgather)(void *user, void *data, size_t bytes, size_t capacity);

    /* Replaces `data` by the root's. */
    int (*broadcast)(void *user, void *data, size_t bytes, int32_t root);
} kt_communicator;

/* For a rank that cannot make a call that the others are making, for want of data say: theirs fails
 * with KT_ERROR_RANKS and this reason. */
KT_API kt_status kt_abandon_call(const kt_communicator *communicator, const char *reason);

typedef struct kt_open_options {
    size_t size;
    int32_t threads;               /* default: one for each core */
    int32_t flush_denormals;       /* non-zero: treat denormals as zero during calls */
    uint64_t seed;                 /* non-zero: restart the random state from this seed */
    kt_store *store;               /* share these variables; missing ones are added */
    kt_parallel_for *parallel_for; /* the host's own threads, in place of the runtime's */
    void *parallel_user;
    void *memory; /* the instance and its workspace go here, not on the heap */
    size_t memory_bytes;
    const char **error; /* receives the reason if opening fails */
    const char *cpu;    /* the highest level to use, such as "avx2" or "neon-dot" */
    const kt_communicator *communicator; /* for collectives; it is copied. Default: one process */
} kt_open_options;
#define KT_OPEN(...) KT_OPTIONS(kt_open_options, __VA_ARGS__)

/* Hands a copy of `variables` to an instance that another thread may be calling, which takes it up
 * as its next call begins, without a lock, a copy or an allocation. This thread does the copying
 * and packs the weights. One thread at a time may publish to an instance, and none may be changing
 * `variables`, which must have every variable of the instance, in its type. */
KT_API kt_status kt_instance_publish(kt_instance *instance, const kt_store *variables);

/* The instance's variables, borrowed: after a publication, only until the next call. */
KT_API kt_store *kt_instance_store(const kt_instance *instance);

/* Why the last call failed, or NULL if it did not. */
KT_API const char *kt_instance_error(const kt_instance *instance);

/* kt_store_save on the instance's store, with the reason for a failure in kt_instance_error. */
KT_API kt_status kt_instance_save(kt_instance *instance, const char *path);

/* kt_store_load on the instance's store, without options: the file must hold exactly its variables.
 * The reason for a failure is in kt_instance_error. */
KT_API kt_status kt_instance_load(kt_instance *instance, const char *path);

/* kt_store_save_to_memory, as kt_instance_save is kt_store_save. */
KT_API kt_status kt_instance_save_to_memory(kt_instance *instance, void *data, size_t capacity,
                                            size_t *bytes);

/* kt_store_load_from_memory, as kt_instance_load is kt_store_load. */
KT_API kt_status kt_instance_load_from_memory(kt_instance *instance, const void *data,
                                              size_t bytes);

/* A row of the list of variables in an object's header. */
typedef struct kt_variable_entry {
    const char *name;
    kt_dtype dtype;
    int32_t rank;
    int64_t shape[KT_MAX_RANK];
    size_t count; /* of elements */
} kt_variable_entry;

/* Copies out a variable, which must have `count` elements of `dtype`. The reason for a failure is
 * in kt_instance_error. */
KT_API kt_status kt_instance_get_variable(kt_instance *instance, const char *name, kt_dtype dtype,
                                          void *values, size_t count);

/* Overwrites a variable, with the same checks. Every later call sees the new value. */
KT_API kt_status kt_instance_set_variable(kt_instance *instance, const char *name, kt_dtype dtype,
                                          const void *values, size_t count);

/* Reads the learning rate in the variable `name`, which is one f32 or f64. */
KT_API kt_status kt_instance_get_learning_rate(kt_instance *instance, const char *name,
                                               double *rate);

/* Sets it to a finite number from 0 up. */
KT_API kt_status kt_instance_set_learning_rate(kt_instance *instance, const char *name,
                                               double rate);

/* What the kernel of a custom op receives. */
typedef struct kt_op_call {
    size_t input_count;
    const kt_buffer *inputs;
    size_t output_count;
    const kt_buffer *outputs; /* the kernel writes every element */
    size_t attribute_count;
    const int64_t *attributes;
    void *user; /* NULL in an object file */
} kt_op_call;

/* Returns 0 for success. Anything else fails the call with KT_ERROR_CUSTOM. */
typedef int kt_op_kernel(const kt_op_call *call);

KT_END_DECLS
#endif
