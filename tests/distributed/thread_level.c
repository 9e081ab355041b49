/* A program that initializes MPI itself, for its main thread alone. */
#include <keratin/keratin.h>
#include <keratin/mpi.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "expected that %s\n", what);
    exit(EXIT_FAILURE);
}

static kt_status sum_ones(kt_module *module, float *sum) {
    return kt_call(module, "sum", NULL, KT_INPUTS(&(float){1}), KT_OUTPUTS(sum));
}

static void *try_on_another_thread(void *module) {
    kt_message error;
    require(!kt_mpi_open(NULL, &error) && strstr(error.text, "MPI_THREAD_SERIALIZED"),
            "opening names the thread level");
    require(sum_ones(module, &(float){0}) == KT_ERROR_RANKS &&
                strstr(kt_module_error(module), "MPI_THREAD_SERIALIZED"),
            "a call names the thread level");
    return NULL;
}

int main(void) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    kt_communicator *ranks = kt_mpi_open(NULL, NULL);
    require(ranks, "the main thread opens a communicator");
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SCALAR);
    kt_function(g, "sum", KT_LIST(x), KT_LIST(kt_allreduce(x, NULL)), NULL);
    kt_module *module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.communicator = ranks)));
    require(module, "the function compiles");

    if (level < MPI_THREAD_SERIALIZED) { /* MPI may give more than it is asked for */
        pthread_t other;
        pthread_create(&other, NULL, try_on_another_thread, module);
        pthread_join(other, NULL);
    }
    float sum = 0;
    require(sum_ones(module, &sum) == KT_OK && sum == (float)ranks->rank_count,
            "the main thread can go on");
    kt_module_free(module);
    kt_graph_free(g);
    kt_mpi_close(ranks);
    return MPI_Finalize();
}
