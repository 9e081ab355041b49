/* From the tensor IR to the loop IR. */
#ifndef LOWER_LOWER_H
#define LOWER_LOWER_H

#include "loop/program.h"

/* Fills the program's body: one kernel for each tensor worth storing, with the others inlined. */
void lower(program *p);

#endif
