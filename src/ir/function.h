/* Taking one function out of a user's graph, to run or compile it. */
#ifndef IR_FUNCTION_H
#define IR_FUNCTION_H

#include "ir/graph.h"
#include "keratin/module.h"

/* A function whose results are `outputs`, and that also computes `updates`. Its body is NULL after
 * an error, such as a placeholder that is not among the inputs. */
ir_function ir_make_function(kt_graph *g, const char *name, kt_list inputs, kt_list outputs,
                             kt_list updates, bool training);

/* Makes the last `count` inputs states, or fails if the last outputs do not match them. */
void ir_declare_states(ir_function *function, int64_t count);

/* Copies a name for each output that is no state's. `names` may be NULL. */
void ir_name_outputs(ir_function *function, const char *const *names);

/* Adds the function's assign nodes to `assigned`, by the names of their variables. */
void ir_note_assigned(arena *memory, const ir_function *function, map *assigned);

const ir_function *ir_find_function(const kt_graph *g, const char *name);

/* Copies a function into `into`, an empty graph over the same store, with the pinned sizes replaced
 * and the learning phase decided, so that no by_phase or custom_gradient is left. The named sizes
 * and requirements of `into` are then just those of the function. The copy borrows constants, scope
 * names and the communicator from the source's graph. Its body is NULL after an error, which `into`
 * has. */
ir_function ir_specialize(kt_graph *into, const ir_function *source, const kt_pin *pins,
                          size_t pin_count);

/* The same, with the pins, the maxima and the choices of `options`. */
ir_function ir_specialize_for(kt_graph *into, const ir_function *source,
                              const kt_compile_options *options);

#endif
