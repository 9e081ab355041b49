/* Failing a step that would put a NaN or an infinity into the variables. */
#ifndef IR_FINITE_H
#define IR_FINITE_H

#include "ir/graph.h"

/* If the specialized function updates a float variable, makes it check its float results and
 * updates. `scratch` never returns NULL. */
void ir_check_finite(arena *scratch, ir_function *function);

#endif
