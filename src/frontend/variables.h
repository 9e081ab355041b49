/* Variables, as the rest of the frontend needs them. */
#ifndef FRONTEND_VARIABLES_H
#define FRONTEND_VARIABLES_H

#include "ir/graph.h"
#include "keratin/variables.h"

/* The non-trainable variable with exactly this name, whatever the name scope: for optimizer slots
 * and random state. It is the graph's own if there is one, or else bound to the store's value, or
 * else new, with `initial` in every element. It is never autocast. Fails if the type differs. */
kt_tensor *variable_named(kt_graph *g, const char *name, ir_type type, double initial);

/* Makes `x`, a variable node whose value the store has, one of its graph's variables. */
void variable_adopt(kt_tensor *x, kt_variable_options options);

/* Takes the variables that `retired` has, by their addresses, off the graph's list. They and their
 * values stay valid. */
void variables_retire(kt_graph *g, const map *retired);

/* The variable in its own dtype, or what a stateless scope has in its place. Compute an update from
 * this, and make it with kt_update, so that both kinds of scope are obeyed. */
kt_tensor *variable_value(kt_tensor *variable);

/* `value` after the variable's constraint, if it has one. */
kt_tensor *variable_constrain(kt_tensor *variable, kt_tensor *value);

/* Whether `x` is a variable, and `value` of its type. Each fails if not. */
bool variable_check(const kt_tensor *x);
bool variable_check_value(const kt_tensor *x, const kt_tensor *value);

/* Whether an autocast scope converts the variable. */
bool variable_autocasts(const kt_tensor *variable);

/* Whether it is one f32 or f64 that its options, or its name, call a learning rate. */
bool variable_is_learning_rate(const kt_tensor *variable);

/* A new reference to the value that any tensor has now; NULL after an error. This may have to run
 * the tensor, so it is the one function that the frontend takes from the driver. */
kt_array *variable_present_value(kt_tensor *x);

#endif
