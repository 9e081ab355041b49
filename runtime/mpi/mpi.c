/* The only file that sees MPI. */
#include "keratin/mpi.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/for_compiler.h"

/* MPI counts in ints, so a longer message goes in pieces of this many elements. */
enum { MOST_ELEMENTS = 1 << 27 };

typedef struct {
    kt_communicator table;
    MPI_Comm comm;
    bool owns_mpi;
    uint64_t gathered_bytes[]; /* of each rank */
} job;

/* Keratin's workers never call MPI, so any level will do on the thread that initialized it. */
static bool is_wrong_thread(void) {
    int level, is_main;
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    return level < MPI_THREAD_SERIALIZED && !is_main;
}

static int piece_length(size_t count, size_t done) {
    return count - done < MOST_ELEMENTS ? (int)(count - done) : MOST_ELEMENTS;
}

static int allreduce(void *user, void *data, size_t count, kt_dtype dtype, kt_reduction reduction) {
    const job *self = user;
    if (is_wrong_thread()) return KT_RT_WRONG_THREAD;
    if (dtype != KT_F32 && dtype != KT_F64 && dtype != KT_I64) return MPI_ERR_TYPE;
    MPI_Datatype type = dtype == KT_F32 ? MPI_FLOAT : dtype == KT_F64 ? MPI_DOUBLE : MPI_INT64_T;
    MPI_Op op = reduction == KT_REDUCTION_MAX ? MPI_MAX : MPI_SUM;
    int error = MPI_SUCCESS;
    for (size_t done = 0; done < count && !error; done += MOST_ELEMENTS)
        error = MPI_Allreduce(MPI_IN_PLACE, (char *)data + done * kt_dtype_size(dtype),
                              piece_length(count, done), type, op, self->comm);
    return error;
}

static int broadcast(void *user, void *data, size_t bytes, int32_t root) {
    const job *self = user;
    if (is_wrong_thread()) return KT_RT_WRONG_THREAD;
    int error = MPI_SUCCESS;
    for (size_t done = 0; done < bytes && !error; done += MOST_ELEMENTS)
        error =
            MPI_Bcast((char *)data + done, piece_length(bytes, done), MPI_BYTE, root, self->comm);
    return error;
}

/* A broadcast from each rank, since MPI_Allgatherv cannot reach past 2 GB. */
static int allgather(void *user, void *data, size_t bytes, size_t capacity) {
    job *self = user;
    if (is_wrong_thread()) return KT_RT_WRONG_THREAD;
    uint64_t own = bytes, total = 0;
    int error =
        MPI_Allgather(&own, 1, MPI_UINT64_T, self->gathered_bytes, 1, MPI_UINT64_T, self->comm);
    if (error) return error;
    size_t own_offset = 0;
    for (int32_t rank = 0; rank < self->table.rank_count; rank++) {
        if (rank == self->table.rank) own_offset = total;
        total += self->gathered_bytes[rank];
    }
    if (total > capacity) return MPI_ERR_TRUNCATE;
    char *place = data;
    memmove(place + own_offset, data, bytes);
    for (int32_t rank = 0; rank < self->table.rank_count && !error; rank++) {
        error = broadcast(self, place, self->gathered_bytes[rank], rank);
        place += self->gathered_bytes[rank];
    }
    return error;
}

static kt_communicator *refuse(kt_message *error, const char *reason) {
    if (error) snprintf(error->text, sizeof error->text, "cannot open a communicator: %s", reason);
    return NULL;
}

kt_communicator *kt_mpi_open(const void *mpi_comm, kt_message *error) {
    int has_started, has_ended, thread_level, rank, rank_count;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    if (has_ended) return refuse(error, "MPI has been finalized");
    MPI_Comm given = mpi_comm ? *(const MPI_Comm *)mpi_comm : MPI_COMM_WORLD;
    if (given == MPI_COMM_NULL) return refuse(error, "it is MPI_COMM_NULL");
    if (!has_started && MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &thread_level))
        return refuse(error, "MPI did not start");
    if (is_wrong_thread())
        return refuse(error, "this is not MPI's main thread, and MPI was initialized below "
                             "MPI_THREAD_SERIALIZED");
    if (MPI_Comm_rank(given, &rank) || MPI_Comm_size(given, &rank_count))
        return refuse(error, "MPI does not know it");

    job *self = malloc(sizeof *self + (size_t)rank_count * sizeof *self->gathered_bytes);
    if (!self) return refuse(error, "out of memory");
    self->table = (kt_communicator){sizeof self->table, rank,      rank_count, self,
                                    allreduce,          allgather, broadcast};
    self->owns_mpi = !has_started;
    if (MPI_Comm_dup(given, &self->comm)) {
        free(self);
        return refuse(error, "MPI could not duplicate it");
    }
    MPI_Comm_set_errhandler(self->comm, MPI_ERRORS_RETURN);
    return &self->table;
}

void kt_mpi_close(kt_communicator *communicator) {
    if (!communicator) return;
    job *self = communicator->user;
    int has_ended;
    MPI_Finalized(&has_ended);
    if (!has_ended) {
        kt_rt_ranks_leave(&self->table);
        MPI_Comm_free(&self->comm);
        if (self->owns_mpi) MPI_Finalize();
    }
    free(self);
}
