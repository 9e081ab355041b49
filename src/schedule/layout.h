/* The packed layout of one weight: choosing it from a product, and reading through it. */
#ifndef SCHEDULE_LAYOUT_H
#define SCHEDULE_LAYOUT_H

#include "loop/kernel.h"

/* The loop along a contraction's columns, if it steps through this load's weight and not through
 * the other factor. Otherwise NULL. */
const loop *column_loop(const kernel *k, const value *load);

/* How far apart that contraction wants neighbouring columns: by as many terms as a lane takes. */
int64_t column_step(const kernel *k, const value *load);

/* The layout in which that contraction reads the weight from end to end. False if there is none. */
bool layout_for(const kernel *k, const value *load, kt_rt_layout *layout);

/* Where the element at a row-major index lies. */
kt_dim packed_index(dim_pool *dims, const kt_rt_layout *layout, kt_dim index);

/* The same for an index that is computed, as a gather's is. */
value_id packed_offset(kernel *k, const kt_rt_layout *layout, value_id offset);

#endif
