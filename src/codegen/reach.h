/* What a target with 32-bit indices cannot address or count. */
#ifndef CODEGEN_REACH_H
#define CODEGEN_REACH_H

#include "loop/program.h"

/* Fails the program's graph, with the name of the first thing that is too large. */
void require_narrow_indices(const program *p);

#endif
