/* Dropping what nothing reads from branches and loops. */
#ifndef IR_PRUNE_H
#define IR_PRUNE_H

#include "ir/graph.h"

/* A copy of a function's body without the results and carries that nothing reads; NULL after an
 * error. A branch or a loop that stays keeps all its effects. The body's own stay too if
 * `keeps_effects`, and otherwise only if a result needs them. */
const ir_region *ir_prune(arena *scratch, kt_graph *g, const ir_region *body, bool keeps_effects);

#endif
