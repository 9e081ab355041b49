/* Choosing between the interpreter and the compiler. */
#ifndef DRIVER_PAYOFF_H
#define DRIVER_PAYOFF_H

#include "ir/function.h"

/* Whether interpreting so many calls would take longer than compiling. */
bool pays_to_compile(const ir_function *function, double calls);

#endif
