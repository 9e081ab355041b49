/* Trains the convnet of fashion_jit on several ranks: mpirun -n 2 fashion_mpi FOLDER. Each takes a
 * share of every batch, and common/classifier.c makes the optimizer distributed. */
#include <keratin/mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "classifier.h"
#include "convnet.h"

int main(int argc, char **argv) {
    kt_message error;
    kt_communicator *ranks = kt_mpi_open(NULL, &error);
    if (!ranks) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    int status = train_on_ranks(ranks, convnet, argc, argv);
    kt_mpi_close(ranks);
    return status;
}
