/* What `prepare` can compute once, for many calls. */
#ifndef PASSES_FIXED_H
#define PASSES_FIXED_H

#include "ir/function.h"

/* By node id, whether it depends only on constants and variables. Nothing does in a function that
 * writes a variable, since `prepare` would run before each of its calls. */
bool *find_fixed(arena *scratch, const ir_function *function);

#endif
