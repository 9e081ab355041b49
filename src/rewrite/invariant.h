/* The nodes that have the same value in call after call, which `prepare` can compute once. */
#ifndef REWRITE_INVARIANT_H
#define REWRITE_INVARIANT_H

#include "ir/function.h"

/* By node id, whether it depends only on constants and variables. Nothing does in a function that
 * writes a variable, since `prepare` would run before each of its calls. */
bool *find_invariant_nodes(arena *scratch, const ir_function *function);

#endif
