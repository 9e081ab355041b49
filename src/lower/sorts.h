/* Lowers an argsort to a step that finds only as many positions as are read. */
#ifndef LOWER_SORTS_H
#define LOWER_SORTS_H

#include "lower/element.h"

/* By node id, for each argsort: its users read so many positions at the start of each line. */
const kt_dim *find_sorted_counts(arena *memory, const ir_function *function);

/* Completes a step that has its input. */
lowered_node lower_sort(const lowering *l, step *s);

#endif
