/* The parts of the runtime that the compiler and its interpreter call too. Generated code does not,
 * so a change here needs no new ABI version. */
#ifndef KERATIN_RUNTIME_FOR_COMPILER_H
#define KERATIN_RUNTIME_FOR_COMPILER_H

#include <stdio.h>

#include "runtime/abi.h"

/* One rank's side of a call that all make. */
typedef struct kt_rt_ranks {
    kt_communicator table;
    uint64_t model;    /* the function's fingerprint; 0 if it does not communicate */
    kt_message *error; /* receives the reason for a failure, which the other ranks know of */
} kt_rt_ranks;

/* What a communicator's function returns on a thread that may not use it. */
enum { KT_RT_WRONG_THREAD = INT32_MIN };

/* Copies a caller's table, where NULL is one process. Returns what is wrong with it, or NULL. */
const char *kt_rt_read_communicator(kt_communicator *table, const kt_communicator *given);

kt_status kt_rt_ranks_run(const kt_rt_ranks *ranks, const kt_rt_collective *op);

/* Takes the variables from rank 0 if that `is_due` on any rank. */
kt_status kt_rt_ranks_replicate(const kt_rt_ranks *ranks, kt_store *store, const char *names,
                                bool is_due);

/* Fails the call that the other ranks are in, or are about to make. */
void kt_rt_ranks_fail(const kt_communicator *table, kt_status status, const char *reason);

/* Fails every call of the other ranks, and returns when all of them are leaving too. */
void kt_rt_ranks_leave(const kt_communicator *table);

/* The threads that share a loop. If none of them can start, the caller runs it alone. */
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

/* Whether an array can have this dtype and shape, given the memory. */
bool kt_rt_type_is_valid(const kt_buffer *type);

/* kt_array_buffer without the promise of valid data, which would keep a packed weight in memory
 * twice. */
const kt_buffer *kt_rt_array_type(const kt_array *array);

/* The row-major data until the matching return. NULL, with no return due, if it is read-only and
 * wanted `to_write`. */
void *kt_rt_array_borrow(kt_array *array, bool to_write);
void kt_rt_array_return(kt_array *array, bool has_written);

/* Leaves the padding of the last panel as it is. */
void kt_rt_pack(const kt_rt_layout *layout, kt_dtype dtype, void *packed, const void *plain);

/* The first two words of Philox4x32-10, low word first, on the counter (index, stream). */
uint64_t kt_rt_philox(uint64_t index, uint64_t stream, uint64_t key);

/* Conversions of the 16-bit floats, rounding to nearest even. */
float kt_rt_f16_to_f32(uint16_t bits);
float kt_rt_bf16_to_f32(uint16_t bits);
uint16_t kt_rt_f32_to_f16(float value);
uint16_t kt_rt_f32_to_bf16(float value);

/* One element, with as many digits as it takes to read back the same value. */
typedef struct {
    char chars[32];
} kt_rt_number_text;
kt_rt_number_text kt_rt_element_text(kt_dtype dtype, const void *data, int64_t index);

/* What this CPU and its operating system support. */
kt_rt_features kt_rt_host_features(void);

static inline bool kt_rt_host_has(kt_rt_features features) {
    return !(features & ~kt_rt_host_features());
}

/* Opens a regular file for reading, and gives its size. Returns the cause of a failure, or NULL. */
const char *kt_rt_os_open_file(const char *path, FILE **file, uint64_t *bytes);

/* Has `writer` fill a new file, which takes the place of `path` once it is whole and on the disk.
 * Returns the cause of a failure, or NULL. */
typedef void kt_rt_file_writer(FILE *file, const void *context);
const char *kt_rt_os_replace_file(const char *path, kt_rt_file_writer *writer, const void *context);

/* Copies a caller's options, which may be NULL, older or newer, into `local`. False if they set a
 * field that this version does not know, or have no size. */
bool kt_rt_read_options(void *local, size_t local_size, const void *options);

#endif
