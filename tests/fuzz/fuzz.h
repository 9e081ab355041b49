/* Random functions, compiled and held to the interpreter. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "ir/function.h"

/* The function that a seed stands for, in the empty graph `g`. Its body is NULL after an error. */
ir_function fuzz_generate(kt_graph *g, uint64_t seed);

/* A function of the placeholders that `outputs` and `updates` need. */
ir_function fuzz_function(kt_graph *g, kt_list outputs, kt_list updates, bool training);

typedef enum {
    FAULT_NONE,
    FAULT_GENERATOR, /* the function could not be built or interpreted */
    FAULT_REFUSED,   /* it did not compile */
    FAULT_STATUS,
    FAULT_VALUE,
    FAULT_THREADS, /* the bits depend on how the work is shared */
    FAULT_STRAY_WRITE,
    FAULT_CRASH,
    FAULT_TIMEOUT,
} fault;

typedef struct {
    fault kind;
    const char *cpu; /* given: the only one to try, or NULL for all; returned: the last one tried */
    char message[512];
    int64_t exact, close, unknown; /* elements: equal, within rounding, or too unstable to judge */
    int64_t parallel_loops;
} verdict;

/* The CPU levels that this machine runs. */
size_t fuzz_cpu_count(void);
const char *fuzz_cpu(size_t number);

/* Calls the function several times on each CPU level, with data and sizes from `seed`. Variables
 * whose names start with 'w' get random values, and the others keep theirs. It keeps `result` up to
 * date, so that after a crash it says where. */
void fuzz_check(const ir_function *function, uint64_t seed, verdict *result);

/* The smallest function, in the same graph, that it can find for which `still_fails` holds. */
typedef bool fuzz_predicate(const ir_function *candidate, void *context);
ir_function fuzz_shrink(ir_function function, fuzz_predicate *still_fails, void *context);

#endif
