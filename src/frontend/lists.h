/* For the functions that take or return several tensors. */
#ifndef FRONTEND_LISTS_H
#define FRONTEND_LISTS_H

#include "ir/build.h"

/* The most tensors that one is split into. */
enum { MOST_PARTS = 1 << 20 };

/* What a public function returns after an error. Its count is 0, but a caller who checks for errors
 * only at the end will index it, and finds MOST_PARTS poisons. A call that is given it fails. */
kt_list failed_list(void);
bool is_failed_list(kt_list list);

/* The lists that these three return belong to the graph. */

/* Cut short if memory ran out, which fails the graph. */
kt_list joined(kt_graph *g, kt_list first, kt_list second);

/* Every result of a tuple; the failed list after an error. */
kt_list tuple_results(kt_tensor *tuple);

/* What a function with a fixed number of results returns after an error. `g` may be NULL. */
kt_list poison_list(kt_graph *g, size_t count);

/* The graph of the first tensor that has one, or NULL. */
kt_graph *first_graph(kt_list first, kt_list second);

/* Fails unless the user's `x` is a sound tensor with the type of `model`. `what` names the two. */
bool require_like(kt_graph *g, kt_tensor *x, const kt_tensor *model, const char *what);

#endif
