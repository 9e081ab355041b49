/* Running a causal model block by block, from the definition that takes whole sequences. */
#ifndef KERATIN_STREAM_H
#define KERATIN_STREAM_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

typedef struct kt_stream_options {
    size_t size;
    kt_list sequences; /* the inputs that have a time axis; default: all */
    kt_ints axes;      /* the time axis of each of those, or one for all; default: 1 */
    kt_dim block;      /* the steps of one call: a number, or a size with a maximum; default: 1 */
} kt_stream_options;
#define KT_STREAM(...) KT_OPTIONS(kt_stream_options, __VA_ARGS__)

/* What kt_function takes to declare the function of one block. */
typedef struct kt_stream_result {
    kt_list inputs;  /* the given ones, with NAME_block for each sequence, then the states */
    kt_list outputs; /* a block of each given one, then the next states */
    int64_t states;
} kt_stream_result;

/* Derives, from `outputs` over whole sequences, the same outputs for one block of time steps, in
 * the inference phase and with the same variables. States of zeros are the start of a stream. An
 * op that looks ahead or reduces over time is an error. Gradient: as the ops that compute the
 * block, without their custom gradients. */
KT_API kt_stream_result kt_stream(kt_list inputs, kt_list outputs,
                                  const kt_stream_options *options);

KT_END_DECLS
#endif
