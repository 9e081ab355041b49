/* What `prepare` can compute once, for many calls. */
#ifndef REWRITE_INVARIANT_H
#define REWRITE_INVARIANT_H

#include "ir/function.h"

/* By node id, whether it depends only on constants and variables. Nothing does in a function that
 * writes a variable, since `prepare` would run before each of its calls. */
bool *find_fixed(arena *scratch, const ir_function *function);

#endif
