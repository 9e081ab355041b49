/* How a kernel walks buffers that are seen as matrices with a common number of rows. */
#ifndef SCHEDULE_ROWS_H
#define SCHEDULE_ROWS_H

#include "loop/kernel.h"

/* The loops that together reach each row once, as the digits of its number. */
typedef struct row_walk {
    size_t count;
    size_t loops[MAX_LOOPS]; /* the fastest first */
    kt_dim row;              /* the row's number, in their symbols */
} row_walk;

/* False unless an access to `b` at `index` walks its `rows` so. Any access that does stays within
 * its row, provided that it has neither a guard nor a shift. */
bool find_row_walk(const kernel *k, const buffer *b, kt_dim index, kt_dim rows, row_walk *walk);

/* Whether every load and store of `b` in the kernel is in the row that `walk` is at. */
bool keeps_to_row(const kernel *k, const buffer *b, kt_dim rows, const row_walk *walk);

#endif
