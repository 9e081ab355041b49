/* The moving statistics of batch norms. No result depends on their updates, so each is noted on the
 * layer's output, and a function that computes that output takes it from there. */
#ifndef FRONTEND_NN_STATISTICS_H
#define FRONTEND_NN_STATISTICS_H

#include "ir/graph.h"

/* Moves `variable` toward `value` in the functions that compute `output` and train, or with
 * `in_any_phase` in all that compute it. A stateless scope collects the update instead. */
void statistics_follow(kt_tensor *output, kt_tensor *variable, kt_tensor *value, double momentum,
                       bool in_any_phase);

/* The updates that the function's layers ask for, one for each variable. */
kt_list statistics_updates(const ir_function *function);

#endif
