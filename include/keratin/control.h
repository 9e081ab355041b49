/* Branches and loops.
 *
 * Each callback is called once, before the function that takes it returns, to build its part of the
 * graph. It may use any tensor made earlier. It may not update a variable, and what it computes
 * from its arguments may leave it only as a result. */
#ifndef KERATIN_CONTROL_H
#define KERATIN_CONTROL_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* Collects the results of a callback, and lasts until that returns. */
typedef struct kt_results kt_results;

/* Appends to a callback's results. The list is copied, so it may be a KT_LIST. */
KT_API void kt_yield(kt_results *results, kt_list tensors);

/* Builds one side of a kt_switch. */
typedef kt_tensor *kt_expression(void *user);

/* Chooses between two expressions of one dtype; any non-zero condition is true. With a scalar
 * condition only the chosen one runs, and the two have one shape. Any other condition lines up with
 * their leading axes and chooses element by element. Gradient: by what the expressions use. */
KT_API kt_tensor *kt_switch(kt_tensor *condition, kt_expression *then_expression,
                            kt_expression *else_expression, void *user);

/* As kt_switch, between tensors that are both computed and that broadcast together.
 * Gradient: by then_value and else_value. */
KT_API kt_tensor *kt_switch_tensors(kt_tensor *condition, kt_tensor *then_value,
                                    kt_tensor *else_value);

/* Builds one side of a kt_cond, and yields its results. */
typedef void kt_branch(void *user, kt_results *results);

/* Runs one of two branches, by a scalar that is true if non-zero. They yield tensors of the same
 * types. The list is empty after an error. Gradient: by what the branches use. */
KT_API kt_list kt_cond(kt_tensor *condition, kt_branch *if_true, kt_branch *if_false, void *user);

/* Builds one step of a kt_scan. `index` is the position in the sequences, an int64 scalar, and
 * `elements` are the sequences there. It yields the next carries, then any outputs. */
typedef void kt_scan_body(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                          kt_results *results);

typedef struct kt_scan_options {
    size_t size;
    kt_dim length;   /* the number of steps; default: the sequences' first size, or 0 if none */
    int64_t reverse; /* non-zero: go from the last index down; each output stays at its index */
} kt_scan_options;
#define KT_SCAN(...) KT_OPTIONS(kt_scan_options, __VA_ARGS__)

/* Loops over the first axis of `sequences`, passing the carries from step to step. Returns the last
 * carries, then each output stacked along a new first axis; the list is empty after an error.
 * Gradient: yes. */
KT_API kt_list kt_scan(kt_graph *graph, kt_scan_body *body, void *user, kt_list carries,
                       kt_list sequences, const kt_scan_options *options);

/* Builds the test of a kt_while_loop: a scalar that is true if non-zero. */
typedef kt_tensor *kt_loop_condition(void *user, kt_list carries);

/* Builds one step of a kt_while_loop, and yields the next carries. */
typedef void kt_loop_body(void *user, kt_list carries, kt_results *results);

typedef struct kt_while_loop_options {
    size_t size;
    kt_optional max_iterations; /* stop after so many; default: no limit, and no gradient */
} kt_while_loop_options;
#define KT_WHILE_LOOP(...) KT_OPTIONS(kt_while_loop_options, __VA_ARGS__)

/* Replaces the carries by the body's results while the condition holds, and returns the last ones.
 * Without max_iterations, asking for a gradient through it is an error.
 * Gradient: yes, with max_iterations. */
KT_API kt_list kt_while_loop(kt_loop_condition *condition, kt_loop_body *body, void *user,
                             kt_list carries, const kt_while_loop_options *options);

/* Builds one step of a kt_rnn. `states` has the states and then the constants. It yields the
 * output, then the new states. */
typedef void kt_rnn_step(void *user, kt_tensor *input, kt_list states, kt_results *results);

typedef struct kt_rnn_options {
    size_t size;
    int64_t go_backwards; /* non-zero: start from the end; outputs are in the order of processing */
    kt_tensor *mask;      /* (batch, time) or (batch, time, 1); a zero skips the step */
    kt_list constants;
    int64_t unroll;               /* has no effect: the loop is always a loop */
    kt_tensor *input_length;      /* integers, (batch) or a scalar; masks the steps from there on */
    int64_t time_major;           /* non-zero: inputs, mask and outputs are (time, batch, ...) */
    int64_t zero_output_for_mask; /* non-zero: a skipped step gives zeros, not the output before */
    int64_t last_output_only;     /* non-zero: Keras's return_all_outputs=False */
} kt_rnn_options;
#define KT_RNN(...) KT_OPTIONS(kt_rnn_options, __VA_ARGS__)

typedef struct kt_rnn_result {
    kt_tensor *last_output;
    kt_tensor *outputs; /* (batch, time, ...), where time is 1 with last_output_only */
    kt_list states;
} kt_rnn_result;

/* Runs a step along the time axis of `inputs`, which are (batch, time, ...). A skipped step keeps
 * the states and repeats the output before it, which is zeros at the start. Gradient: yes. */
KT_API kt_rnn_result kt_rnn(kt_rnn_step *step_function, void *user, kt_tensor *inputs,
                            kt_list initial_states, const kt_rnn_options *options);

/* Builds one step of a kt_multi_rnn. It yields one or more outputs, then the new states. */
typedef void kt_multi_rnn_step(void *user, kt_list inputs, kt_list states, kt_results *results);

typedef struct kt_multi_rnn_result {
    kt_list last_outputs;
    kt_list outputs;
    kt_list states;
} kt_multi_rnn_result;

/* As kt_rnn, with any number of inputs and outputs, as Keras's nests flatten to. The inputs have
 * the same steps. The lists are empty after an error. Gradient: yes. */
KT_API kt_multi_rnn_result kt_multi_rnn(kt_multi_rnn_step *step_function, void *user,
                                        kt_list inputs, kt_list initial_states,
                                        const kt_rnn_options *options);

KT_END_DECLS
#endif
