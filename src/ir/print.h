/* The IR as text. */
#ifndef IR_PRINT_H
#define IR_PRINT_H

#include "ir/graph.h"

/* Deterministic: values are numbered in the order of their printing. `out` needs an arena that
 * never returns NULL. */
void ir_print_function(text *out, const ir_function *function);

#endif
