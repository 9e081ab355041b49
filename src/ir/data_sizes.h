/* Sizes that depend on data.
 *
 * Such a size is a symbol with a limit, and a `measure` node gives it its value. Every node that
 * mentions the symbol depends on that node, as it does on an operand. One that is measured inside a
 * branch or a loop stays inside. */
#ifndef IR_DATA_SIZES_H
#define IR_DATA_SIZES_H

#include "ir/graph.h"

/* A symbol that has yet to be measured. With a limit of DIM_LIMIT, compiling has to give it one. It
 * is called `name` if no other size is. */
kt_dim ir_new_data_size(kt_graph *g, const char *name, kt_dim limit);

/* The size that `count`, an i64 scalar, holds. A call fails unless that is from 0 to `limit`. */
kt_dim ir_measure(kt_tensor *count, kt_dim limit);

/* Sets the node's `measures` and `last_measure`, or fails if it mentions a size out of reach. */
void ir_link_measures(kt_tensor *node);

/* Of the sizes that `dim` mentions, the one that is measured last; NULL if it mentions none. */
ir_data_size *ir_last_data_size(const kt_graph *g, kt_dim dim);

bool ir_depends_on_data(const kt_graph *g, const ir_type *type);

/* Whether a node of its regions, at any depth, is a measure. */
bool ir_measures_inside(const kt_tensor *node);

/* Whether the requirement can first be checked once `size` is measured; on entry, if that is 0. */
bool ir_is_due(const kt_graph *g, const ir_requirement *needed, kt_dim size);

/* How the message of a measure that fails begins. The count completes it. */
const char *ir_measure_failure(text *out, const kt_tensor *measure);

/* Fails if a size that the function measures has no bound. */
void ir_require_data_bounds(const ir_function *function);

/* Whether a result is an output whose shape depends on data. It still counts if pinning has made
 * that shape plain, so that what a call reports follows from the user's graph. */
bool ir_output_is_measured(const ir_function *function, size_t index);

/* Adds a result with the shape of each output that depends on data, before any next states. */
void ir_report_shapes(arena *scratch, ir_function *function);

#endif
