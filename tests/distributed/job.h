/* What the tests that run under mpirun share. Every rank runs every test, and the first failed
 * expectation ends the job. */
#ifndef TESTS_DISTRIBUTED_JOB_H
#define TESTS_DISTRIBUTED_JOB_H

#include <keratin/keratin.h>
#include <keratin/mpi.h>

extern kt_communicator *world;
extern int rank, rank_count;

#define EXPECT(condition) ((condition) ? (void)0 : job_fail(__FILE__, __LINE__, #condition, ""))
#define EXPECT_NO_ERROR(text) ((text) ? job_fail(__FILE__, __LINE__, "no error:", text) : (void)0)
#define EXPECT_TEXT(text, part) expect_text_at(__FILE__, __LINE__, text, part)
#define EXPECT_ELEMENTS(x, count, formula)                         \
    do {                                                           \
        const double *found = evaluate(x, count);                  \
        for (int i = 0; i < (count); i++)                          \
            expect_near_at(__FILE__, __LINE__, found[i], formula); \
    } while (0)

_Noreturn void job_fail(const char *file, int line, const char *what, const char *detail);
void expect_text_at(const char *file, int line, const char *text, const char *part);
void expect_near_at(const char *file, int line, double found, double expected);

/* A graph with the world's communicator. */
kt_graph *job_graph(void);

/* The `count` elements of `x`, until the next call. */
const double *evaluate(kt_tensor *x, int count);

uint64_t hash_of_variables(const kt_store *store);

/* This goes through MPI itself, and not through the code under test. */
bool is_same_on_all_ranks(uint64_t value);

/* These run twice: by the interpreter, and compiled. */
void test_collectives(void);
void test_running(void);

void test_training(void);
void test_communicators(void);

#endif
