/* Random functions, compiled and held to the interpreter. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "ir/function.h"

/* Generating */

enum { FUZZ_KIND_COUNT = 13 };

/* The seeds from here on stand for models, which take a hundred times as long as other graphs. */
#define FUZZ_FIRST_MODEL UINT64_C(1000000000000)

/* Which of the kinds of graph a seed stands for. */
size_t fuzz_kind(uint64_t seed);
const char *fuzz_kind_name(size_t kind);
bool fuzz_kind_is_model(size_t kind);

/* The function that a seed stands for, in the empty graph `g`. Its body is NULL after an error. */
ir_function fuzz_generate(kt_graph *g, uint64_t seed);

/* With those of its inner regions. */
size_t fuzz_node_count(const ir_region *region);

/* For a graph that is to load such a function. */
void fuzz_register_ops(kt_graph *g);

/* A function of the placeholders that `outputs` and `updates` need. The last outputs are the next
 * values of the `states`. */
ir_function fuzz_function(kt_graph *g, kt_list outputs, kt_list updates, kt_list states,
                          bool training);

/* Checking */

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
    char message[512];
    int64_t exact, close, unknown; /* elements: equal, within rounding, or too unstable to judge */
    int64_t parallel_loops;
    int64_t calls, failed_calls,
        noisy_calls; /* the last needed the interpreter's runs with noise */
} verdict;

enum { FUZZ_CPU_COUNT = 20 };

/* The name of a CPU level, or NULL if this machine can neither run nor emulate it. */
const char *fuzz_cpu(size_t number);

/* Whether the level is checked even if nobody names it. */
bool fuzz_cpu_is_usual(size_t number);

/* One of those that are. */
size_t fuzz_cpu_for(uint64_t seed);

/* Calls the function several times, with data and sizes from `seed`. Variables whose names start
 * with 'w' get random values, and the others start from theirs. It keeps `result` up to date, so
 * that after a crash it says where. */
void fuzz_check(const ir_function *function, uint64_t seed, size_t cpu, verdict *result);

/* Keeping failures */

/* The smallest function, in the same graph, that it can find for which `still_fails` holds. */
typedef bool fuzz_predicate(const ir_function *candidate, void *context);
ir_function fuzz_shrink(ir_function function, fuzz_predicate *still_fails, void *context);

/* A .ktg file holds the seed of the data too, in the name of its function. After an error, which
 * the graph has, the first is false and the second gives a NULL body. */
bool fuzz_save(ir_function function, uint64_t seed, const char *path);
ir_function fuzz_load(kt_graph *g, const char *path, uint64_t *seed);

#endif
