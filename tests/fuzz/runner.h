/* Calling compiled code behind fences. This needs only the runtime, so it also builds for the
 * emulated machine. */
#ifndef TESTS_FUZZ_RUNNER_H
#define TESTS_FUZZ_RUNNER_H

#include "runtime/for_compiler.h"
#include "tests/fuzz/guard.h"

enum { MOST_SIZES = 4 };

/* How a parallel loop is run. One module serves them all, since its loops come through here. */
typedef enum {
    ON_ONE_WORKER,
    ON_TWO_THREADS,
    BACKWARD_ON_THREE, /* in small pieces, which shows a wrong order even where a race is rare */
    SHARING_COUNT
} sharing;

typedef struct {
    char name[128];
    uint32_t offset, bytes;
} call_slot;

/* A call's arguments and results. The slots' data follows the slots, and each field has one width
 * everywhere, so a record can go to another platform as it is. */
typedef struct {
    uint32_t bytes; /* of it all */
    char function[32];
    uint32_t function_number;
    int64_t sizes[MOST_SIZES];
    int32_t sharing;
    bool at_end;            /* where the buffers touch their fences */
    uint32_t shared_states; /* so many of the last inputs have one buffer with their outputs */

    uint32_t status;
    char error[256];
    bool is_intact; /* nothing wrote to an input, or beside a buffer */
    bool has_race;  /* two tasks of one loop changed the same byte of the workspace */
    int64_t parallel_loops;

    uint32_t input_count, output_count, slot_count;
    call_slot slots[]; /* the inputs, the outputs, and any variables */
} call_record;

static inline char *slot_data(const call_record *record, size_t slot) {
    return (char *)record + record->slots[slot].offset;
}

typedef struct runner {
    /* Set by the owner. `arguments` has the inputs, then the outputs. */
    kt_status (*enter)(struct runner *r, void *const *arguments);
    void *code;

    kt_instance *instance;
    fenced derived;
    call_record *call;
} runner;

/* The owner opens an instance with these options, in a store of its own, and one at a time. */
kt_open_options runner_begin(runner *r, kt_store *store);

/* Replaces the record's outputs and variables by what the call leaves. */
void runner_call(runner *r, call_record *call);

/* After the instance has been closed. */
void runner_end(runner *r);

/* The one custom op of random graphs. */
int fuzz_reverse_elements(const kt_op_call *call);

#endif
