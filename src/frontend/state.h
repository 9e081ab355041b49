/* What the frontend keeps on a graph and on its tensors, beside the IR. */
#ifndef FRONTEND_STATE_H
#define FRONTEND_STATE_H

#include "ir/graph.h"

/* Each part is private to the file that it is named for, which makes it on first use. */
typedef struct frontend {
    struct settings *settings;
    struct names *names;
    struct scopes *scopes;
    struct variables *variables;
    struct random_streams *random;
    struct op_registry *op_registry;
    map optimizer_names;
    map list_copies;
    const struct loop_trace *loop; /* the innermost one being traced */
} frontend;

/* A loop whose body is being traced. Random ops mix the iterations in, to draw afresh in each. */
typedef struct loop_trace {
    kt_tensor *iteration; /* an i64 scalar */
    const struct loop_trace *outer;
} loop_trace;

typedef struct tensor_notes {
    struct kt_variable_options *variable;
    bool is_number; /* stands for a number in the source, as kt_scalar makes it */
    kt_tensor *mask;
    kt_tensor *logits;                    /* of a softmax, for the cross-entropies */
    unsigned logits_axes;                 /* that the softmax is over, a bit for each */
    const struct gradient_note *gradient; /* of a custom_gradient or a custom_call */
    struct moving_statistic *statistics;  /* of a batch norm's output */
} tensor_notes;

/* Both make the struct on first use, and return NULL, with the graph failed, if memory ran out. */
frontend *frontend_of(kt_graph *g);
tensor_notes *notes_of(kt_tensor *x);

#endif
