/* What the two files of the commit pass share. */
#ifndef SCHEDULE_COMMIT_H
#define SCHEDULE_COMMIT_H

#include "loop/dependences.h"

/* Saves the elements that a scatter will overwrite, with their places, and gives it the kernel that
 * puts them back. */
void allow_undo(program *p, dependences *d, vertex *writer, const store *update);

/* Drops each copy of a whole buffer whose two ends can share their memory. */
void elide_copies(program *p, dependences *d);

#endif
