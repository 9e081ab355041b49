/* libkeratin-mpi: a communicator over MPI. Link with `pkg-config --libs keratin-mpi`. */
#ifndef KERATIN_MPI_H
#define KERATIN_MPI_H

#include "keratin/runtime.h"

KT_BEGIN_DECLS

/* A communicator over a duplicate of the MPI_Comm that `mpi_comm` points to, or of MPI_COMM_WORLD
 * if it is NULL. Every rank calls this. It initializes MPI if the program has not. Returns NULL on
 * failure; `error` may be NULL. */
KT_API kt_communicator *kt_mpi_open(const void *mpi_comm, kt_message *error);

/* Waits until every rank has called this, and fails any call that the others make meanwhile. It
 * finalizes MPI if opening this communicator initialized it. NULL is fine. */
KT_API void kt_mpi_close(kt_communicator *communicator);

KT_END_DECLS
#endif
