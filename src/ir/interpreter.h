/* The plain definition of every op. It folds constants, runs small graphs, and is the oracle that
 * compiled code is tested against. */
#ifndef IR_INTERPRETER_H
#define IR_INTERPRETER_H

#include "ir/graph.h"

/* Computes one node that has no regions, effects or open sizes, and is no tuple, from the data of
 * its operands. False if memory ran out. */
bool ir_interpret_node(const kt_tensor *node, const void *const *operands, void *result);

/* Runs a specialized function with no named sizes, and commits its updates to the store if it
 * succeeds. On failure the function's graph has the message. */
kt_status ir_interpret(const ir_function *function, const void *const *inputs,
                       void *const *outputs);

/* The type that `x` had in the latest run, with the sizes that were measured there. */
ir_type ir_measured_type(const kt_tensor *x);

#endif
