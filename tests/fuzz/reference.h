/* One call of a function: its data, and what the interpreter makes of it. */
#ifndef TESTS_FUZZ_REFERENCE_H
#define TESTS_FUZZ_REFERENCE_H

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/jitter.h"

typedef enum {
    DATA_WHOLE,
    DATA_DYADIC,
    DATA_SMOOTH,
    DATA_EXTREME,
    DATA_BALANCED, /* smooth, with weights that keep the variance through any number of layers */
} data_kind;

/* An input, an output or a variable. */
typedef struct {
    const char *name;
    kt_dtype dtype;
    int64_t count;
    size_t bytes;
    void *before, *after;
    double *spread; /* of `after` under jitter so far; NULL before the first try */
} operand;

typedef VECTOR(operand) operand_list;

typedef struct {
    arena *memory;
    kt_graph *g;
    ir_function exact, jittered;
    noise source;
    int jittered_runs;
    unsigned statuses; /* a bit for each that some run gave */
    kt_status status;
    operand_list inputs;
    operand_list results; /* the outputs, then every variable of the store */
    size_t output_count;
    bool is_deep; /* so that nearly every value is rounded, and noise is a last resort */
} reference;

void fill_operand(const operand *x, kt_ints shape, data_kind kind, uint64_t seed);

/* Interprets the function on the store as it is, and leaves the store as the call does. A function
 * that cannot take the sizes has the status KT_ERROR_SIZE, and no operands. */
reference *reference_new(arena *memory, const ir_function *function, const kt_pin *pins,
                         size_t pin_count, data_kind kind, uint64_t seed);

/* Gives variable `x` these contents, for the next call. */
void reference_keep(const reference *r, const operand *x, const void *data);

/* Both run more jittered calls until they can say yes, up to a limit. */
bool reference_allows_status(reference *r, kt_status status);
bool reference_allows_value(reference *r, const operand *expected, const void *actual,
                            verdict *result);

#endif
