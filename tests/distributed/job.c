#include "job.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

kt_communicator *world;
int rank, rank_count;

void job_fail(const char *file, int line, const char *what, const char *detail) {
    fprintf(stderr, "%s:%d: on rank %d of %d, expected %s %s\n", file, line, rank, rank_count, what,
            detail);
    exit(EXIT_FAILURE);
}

void expect_text_at(const char *file, int line, const char *text, const char *part) {
    if (!text || !strstr(text, part)) job_fail(file, line, part, text ? text : "(no error)");
}

void expect_near_at(const char *file, int line, double found, double expected) {
    char numbers[80];
    snprintf(numbers, sizeof numbers, "%.9g, not %.9g", expected, found);
    if (!(fabs(found - expected) <= 1e-5 * fmax(1, fabs(expected))))
        job_fail(file, line, numbers, "");
}

kt_graph *job_graph(void) {
    kt_graph *g = kt_graph_new();
    EXPECT(kt_set_communicator(g, world) == KT_OK);
    return g;
}

const double *evaluate(kt_tensor *x, int count) {
    static double elements[256];
    kt_array *value = kt_eval(kt_cast(x, KT_F64));
    if (!value) job_fail(__FILE__, __LINE__, "no error:", kt_graph_error(kt_tensor_graph(x)));
    size_t bytes = kt_buffer_bytes(kt_array_buffer(value));
    EXPECT(bytes == count * sizeof(double) && bytes <= sizeof elements);
    memcpy(elements, kt_array_buffer(value)->data, bytes);
    kt_array_release(value);
    return elements;
}

uint64_t hash_of_variables(const kt_store *store) {
    uint64_t hash = 0;
    for (size_t i = 0; i < kt_store_count(store); i++) {
        const kt_buffer *value = kt_array_buffer(kt_store_find(store, kt_store_name(store, i)));
        for (size_t at = 0; at < kt_buffer_bytes(value); at++)
            hash = (hash ^ ((const uint8_t *)value->data)[at]) * 0x100000001b3 + 1;
    }
    return hash;
}

bool is_same_on_all_ranks(uint64_t value) {
    uint64_t bits[] = {value, ~value};
    MPI_Allreduce(MPI_IN_PLACE, bits, 2, MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD);
    return bits[0] == ~bits[1];
}

int main(void) {
    kt_message error;
    world = kt_mpi_open(NULL, &error);
    if (!world) job_fail(__FILE__, __LINE__, "no error:", error.text);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    EXPECT(rank_count > 1);
    for (int compiles = 0; compiles < 2; compiles++) {
        setenv("KERATIN_EVAL", compiles ? "jit" : "interpreter", true);
        test_collectives();
        test_running();
    }
    unsetenv("KERATIN_EVAL");
    test_training();
    test_communicators();
    kt_mpi_close(world);
    EXPECT(!kt_mpi_open(NULL, &error));
    EXPECT_TEXT(error.text, "finalized");
    return EXIT_SUCCESS;
}
