/* Turning variables into constants.
 *
 *     w = variable "dense/kernel"     =>      w = constant [0.12, -0.4, ...]
 */
#ifndef REWRITE_FREEZE_H
#define REWRITE_FREEZE_H

#include "ir/graph.h"

/* Gives each specialized function a body in which the variables that none of them writes are
 * constants, which borrow the store's data. Those named in `kept`, which may be NULL, stay. A body
 * is NULL after an error. */
void freeze_variables(arena *scratch, ir_function *functions, size_t count, const map *kept);

#endif
