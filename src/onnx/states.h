/* Inputs whose next values are outputs: an RNN's state, or a decoder's cache of keys and values.
 *
 * A model appends to a cache by copying it. Here the cache is a tensor of its capacity, of which
 * the model sees the filled part, and appending writes the new rows alone:
 *
 *     past    : [past, 64]                     state   : [capacity, 64]
 *     present = Concat(past, rows)     ->      past    = state[:past]
 *                                              next    = scatter(state, past + iota, rows)
 *                                              present = next[:past + length] */
#ifndef ONNX_STATES_H
#define ONNX_STATES_H

#include "onnx/node.h"

typedef struct state {
    const char *input_name, *output_name;
    size_t output; /* its index among the model's */
    kt_tensor *placeholder, *next;

    /* Of a cache alone */
    const node_proto *appender; /* the Concat or the Attention that makes the output */
    size_t appended_output;
    size_t axis;
} state;

/* Finds the pairs that the options name, and which of them are caches. */
void onnx_find_states(importer *im);

/* NULL if the input is none. */
state *onnx_state_of(const importer *im, const char *input_name);

/* Makes the placeholder of a cache, and returns its filled part, which has `shape`. */
kt_tensor *onnx_open_cache(importer *im, state *cache, kt_dtype dtype, kt_ints shape,
                           int64_t capacity);

/* The concatenation that is output `index` of a node. It appends to a cache where it can. */
kt_tensor *onnx_concatenate(const node *n, size_t index, kt_list parts, int64_t axis);

/* Output `index` of an attention: `past`, grown to `length` steps, with `steps` written into each
 * row of the batch from its own start on. They are [batch, heads, steps, depth]. */
kt_tensor *onnx_write_steps(const node *n, size_t index, kt_tensor *past, kt_tensor *steps,
                            kt_tensor *starts, kt_dim length);

/* Whether it holds floats that are elements of a state, or of a cache with its new rows. */
bool value_is_of_state(const importer *im, const value *v);

/* Moves the states to the end of the inputs, and their next values to the end of the outputs.
 * Returns how many there are. */
size_t onnx_put_states_last(importer *im, named_tensors *inputs, named_tensors *outputs);

#endif
