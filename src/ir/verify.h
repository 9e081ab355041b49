/* Checking that a pass left the IR well formed. */
#ifndef IR_VERIFY_H
#define IR_VERIFY_H

#include "ir/graph.h"

/* Checks that each value is defined before its use and in scope, that captures are listed, and that
 * each shape rule still gives its node's type. Fails the graph, naming `stage`, if not. */
bool ir_verify(arena *scratch, const ir_function *function, const char *stage);

#endif
