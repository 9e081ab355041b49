/* How often each node is read. */
#ifndef REWRITE_USES_H
#define REWRITE_USES_H

#include "ir/graph.h"

/* By node id. A node that an inner region reads has at least two uses, since it is captured too. */
const size_t *count_uses(arena *scratch, const ir_function *function);

#endif
