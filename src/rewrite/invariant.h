/* The nodes that have the same value in call after call, which `prepare` can compute once. */
#ifndef REWRITE_INVARIANT_H
#define REWRITE_INVARIANT_H

#include "ir/function.h"

/* By node id, whether it depends only on constants, and on variables that the function does not
 * write. */
bool *find_invariant_nodes(arena *scratch, const ir_function *function);

#endif
