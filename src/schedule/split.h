/* Computing a reduction in parts. */
#ifndef SCHEDULE_SPLIT_H
#define SCHEDULE_SPLIT_H

#include "loop/program.h"

/* Makes `k` reduce over `part` alone, one of `parts`, given a substitution that confines its loops
 * to that part, and returns the kernel that combines the parts and does what `k` did with the
 * total. The caller then changes the loops of `k` to match. */
kernel *split_off_total(program *p, kernel *k, const substitution *confined, kt_dim part,
                        kt_dim parts);

/* The extent of piece `part`, when `extent` is cut into pieces of `piece`. */
kt_dim piece_extent(dim_pool *dims, kt_dim extent, kt_dim piece, kt_dim part);

#endif
