/* Drawing programs for Graphviz. */
#ifndef DRIVER_DOT_H
#define DRIVER_DOT_H

#include "loop/program.h"

/* Appends a cluster with a box for each step, and an arrow wherever one reads what another wrote.
 */
void dot_print_program(text *out, const program *p);

#endif
