/* The contract between generated code and the runtime. Any change needs a new KT_RT_ABI_VERSION. */
#ifndef KERATIN_RUNTIME_ABI_H
#define KERATIN_RUNTIME_ABI_H

#include "keratin/runtime.h"

enum { KT_RT_ABI_VERSION = 4, KT_RT_ALIGNMENT = 64, KT_RT_MAX_THREADS = 1024 };

/* On a microcontroller, each variable and each block of an instance has only this alignment. */
enum { KT_RT_BARE_ALIGNMENT = 8 };

/* The random state is two ordinary u64 scalar variables, so that it commits and saves with the
 * rest. */
#define KT_RT_RANDOM_SEED "keratin/random_seed"
#define KT_RT_RANDOM_CALLS "keratin/random_calls"

/* How the names of a saved graph's large constants begin. They are never extra to a checkpoint. */
#define KT_RT_CONSTANT_PREFIX "keratin/constant/"

/* What a CPU may have beyond its architecture's baseline. A level of the instruction set is a mask
 * of these, and of two levels the one with the greater mask is the better. */
typedef int64_t kt_rt_features;
enum {
    KT_RT_AVX2 = 1 << 0, /* with all of x86-64-v3 */
    KT_RT_AVX_VNNI = 1 << 1,
    KT_RT_AVX512 = 1 << 2, /* with all of x86-64-v4 */
    KT_RT_AVX512_VNNI = 1 << 3,
    KT_RT_NEON_DOT = 1 << 4,
    KT_RT_NEON_I8MM = 1 << 5,
};

/* src/codegen/structs.c declares these structs again, for LLVM. A kt_rt_layout is copied as bytes,
 * so it has only int64_t. */

/* How compiled code reads a weight. Its columns go in panels of KT_RT_PANEL, so that a product
 * reads each panel from end to end. An element lies at the sum of its coordinates times `strides`,
 * except that column c adds (c / KT_RT_PANEL) * strides[column_axis] + c % KT_RT_PANEL *
 * column_step.
 */
enum { KT_RT_PANEL = 16 };
typedef struct {
    int64_t rank;     /* 0: plain row-major order */
    int64_t elements; /* with the padding of the last panel; 0 for the plain order */
    int64_t column_axis;
    int64_t column_step;        /* 1, or 4 where a column has four bytes in a row */
    int64_t sizes[KT_MAX_RANK]; /* the weight's shape, or that with some neighbouring axes merged */
    int64_t strides[KT_MAX_RANK];
} kt_rt_layout;

typedef struct {
    const char *name;
    int64_t dtype;
    int64_t rank;
    const int64_t *shape;
    const void *initial; /* in its layout; NULL: zeros */
    int64_t is_written;  /* by any function of the program */
    /* For a large variable that is not written. Its address is then valid after kt_rt_refresh. */
    const kt_rt_layout *layout;
} kt_rt_variable;

typedef struct {
    int64_t abi_version;
    kt_rt_features least_level; /* that the code runs on */
    int64_t function_count;
    int64_t variable_count;
    const kt_rt_variable *variables;
    int64_t workspace_bytes;            /* shared by the functions; holds nothing between calls */
    int64_t scratch_bytes;              /* for each worker; a multiple of KT_RT_ALIGNMENT */
    int64_t derived_bytes;              /* what `prepare` computes, kept between calls */
    const kt_rt_features *other_levels; /* ending with 0; may be NULL */
    void (*prepare)(kt_instance *instance); /* builds all stale derived buffers; may be NULL */
} kt_rt_program;

/* The first member of a kt_instance. Each block is aligned to KT_RT_ALIGNMENT, but a variable,
 * which may be mapped or wrapped, only for one element. */
typedef struct {
    char *workspace;
    char *scratch; /* worker w has the block at w * scratch_bytes */
    char *derived;
    void **variables;     /* their data, in the program's order */
    kt_rt_features level; /* the one that was picked */
} kt_rt_frame;

/* Returns NULL on failure, with the reason in *options->error. */
KT_API kt_instance *kt_rt_open(const kt_rt_program *program, const kt_open_options *options);
KT_API void kt_rt_close(kt_instance *instance);

/* The least `memory_bytes` that opens the program on this many threads. */
KT_API size_t kt_rt_memory_bytes(const kt_rt_program *program, int32_t threads);

/* Starts a call: clears the error, takes up published variables and sets the floating-point mode.
 */
KT_API void kt_rt_enter(kt_instance *instance);

/* The next two take the numbers of some variables, ending with -1. */

/* Non-zero if any of them has changed since this was last asked for `function`, and the first time.
 * It then locates those that have a layout, and the caller rebuilds its derived buffers. */
KT_API int64_t kt_rt_refresh(kt_instance *instance, int64_t function, const int64_t *watched);

/* Tells every instance that reads these variables of their new values. */
KT_API void kt_rt_note_writes(kt_instance *instance, const int64_t *written);

/* Ends a call that succeeded, and returns KT_OK. */
KT_API int kt_rt_leave(kt_instance *instance);

/* Ends a call that failed, and returns `status`. The message must outlive the instance. */
KT_API int kt_rt_fail(kt_instance *instance, int64_t status, const char *message);

/* The same for a failed check, whose message goes on with the element at fault. */
KT_API int kt_rt_fail_on(kt_instance *instance, const char *message, int64_t dtype,
                         const void *culprit);

/* Runs `task` on ranges that cover [0, count) once, on at most `count` threads. A worker may get
 * several ranges or none. */
KT_API void kt_rt_parallel(kt_instance *instance, kt_task *task, void *context, int64_t count);

/* Prints "message [0 1 2 ... 6 7 8]" on stdout, with `summarize` elements at each end of each axis,
 * or all of them if it is negative. */
KT_API void kt_rt_print(const char *message, const kt_buffer *value, int64_t summarize);

typedef enum {
    KT_RT_SUM,
    KT_RT_BROADCAST,
    KT_RT_GATHER,
    KT_RT_RANK,
    KT_RT_RANK_COUNT,
    KT_RT_AGREE
} kt_rt_collective_kind;

/* It works in place, on `count` elements. */
typedef struct {
    int64_t kind, dtype, count;
    void *data;
    int64_t value; /* a broadcast's root, or how many elements this rank gives to a gather */
} kt_rt_collective;

/* Follows kt_rt_enter in a function that the ranks call together, so that kt_rt_fail tells them. */
KT_API void kt_rt_join(kt_instance *instance, int64_t fingerprint);

/* These two return KT_OK, or else the status of a call that they have ended. */
KT_API int kt_rt_communicate(kt_instance *instance, const kt_rt_collective *op);

/* Takes variables from rank 0, in any rank's first call of `function` and after any has loaded a
 * checkpoint. Each name ends with a NUL, and an empty one ends them. */
KT_API int kt_rt_replicate(kt_instance *instance, int64_t function, const char *names);

#endif
