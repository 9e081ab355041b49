/* Sequences and optionals. They exist only while importing: a sequence is a list of values, and an
 * optional is its value, or a value that holds nothing. */
#ifndef ONNX_OPS_SEQUENCES_H
#define ONNX_OPS_SEQUENCES_H

#include "onnx/ops/rules.h"

typedef enum {
    ONE_ELEMENT,
    STACKED_ELEMENTS, /* along the first axis, whose size may be open */
    EARLIER_ELEMENTS  /* in the body of a loop, what the sequence held before this iteration */
} run_kind;

typedef struct {
    run_kind kind;
    value *value;
} run;

typedef struct sequence {
    VECTOR(run) runs;
} sequence;

value *value_of_sequence(importer *im, sequence list);

/* A copy with one more run. */
sequence sequence_with(importer *im, const sequence *list, run last);

/* Refuses an input of another kind. */
const sequence *node_sequence(const node *n, size_t index);

/* The same sequence, with a run for each element. Refuses one of an open length. */
sequence sequence_elements(const node *n, const sequence *list);

#endif
