/* The state of a run. A refusal records the graph's error and jumps out to fit_attempt, as running
 * out of memory does. */
#ifndef FIT_FIT_H
#define FIT_FIT_H

#include <inttypes.h>
#include <string.h>

#include "keratin/keratin.h"
#include "support/text.h"
#include "support/vector.h"

/* The examples of one input. */
typedef struct {
    const char *rows;
    size_t row_bytes;
    kt_dtype dtype;
} column;

/* A function, and the examples that it goes over. */
typedef struct {
    kt_function_info function;
    column *columns; /* one for each input */
    int64_t *order;  /* the rows of the columns that it takes, as this epoch does */
    int64_t row_count;
    void **arguments; /* the inputs of a batch, then the outputs */
    int64_t *open_sizes;
    kt_module *module;
} pass;

typedef struct {
    double weight, sums[KT_MAX_METRICS];
} totals;

/* All that a run needs to go on, beside the variables. */
typedef struct {
    int64_t batches_done; /* of both passes, in all epochs */
    totals totals[2];     /* of this epoch */
} position;

enum { TRAINING, VALIDATION };

struct kt_fit {
    kt_graph *g;
    arena memory;
    kt_fit_options options;
    kt_compile_options compile;
    VECTOR(kt_array *) held;
    VECTOR(kt_pin) sizes;       /* those of the batch come last, once it has a size */
    VECTOR(kt_pin) batch_sizes; /* the named ones with which inputs begin */
    bool is_batch_fixed;
    pass passes[2];
    int64_t *training_rows; /* before an epoch shuffles them */
    int64_t shuffled_epoch;
    kt_tensor *rate; /* the optimizer's variable, if the options touch it */
    uint64_t identity;
    position at;
    kt_fit_progress progress;
};

/* steps.c */

/* Whether `work` ran, and left the graph free of errors. */
bool fit_attempt(kt_fit *fit, void (*work)(kt_fit *fit, const void *context), const void *context);
_Noreturn void fit_refuse(kt_fit *fit, const char *format, ...) PRINTF_LIKE(2);

double fit_element(kt_dtype dtype, const void *data, int64_t index);
void fit_set_rate(const kt_fit *fit, double rate);

/* Brings the progress up to the position. */
void fit_report(kt_fit *fit);

/* examples.c */

/* Takes over a reference until the run is freed. */
const kt_buffer *fit_hold(kt_fit *fit, kt_array *array);

/* Finds the columns of the pass's function in `data`, and learns the sizes from them. */
void fit_read_examples(kt_fit *fit, pass *p, const kt_store *data);

/* Each stream gives another permutation. */
void fit_shuffle(const kt_fit *fit, int64_t *rows, int64_t count, uint64_t stream);

/* Copies the row at a place in the pass's order into the arguments. */
void fit_gather(const pass *p, int64_t place, int64_t row_of_batch);

/* resume.c. A hash of all that decides the course of the run. */
uint64_t fit_identity(kt_fit *fit);

#endif
