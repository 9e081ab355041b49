/* Skipping the columns of a pairwise matrix that a causal mask hides from a whole block of rows. */
#ifndef SCHEDULE_HIDDEN_COLUMNS_H
#define SCHEDULE_HIDDEN_COLUMNS_H

#include "loop/program.h"

typedef struct block_of_rows {
    block kernels;
    map buffers; /* those that hold one block of a matrix */
    kt_dim first_row, columns;
    kt_dim round; /* counts the blocks of a task, whose first starts the sums over rows */
} block_of_rows;

/* Ends the kernels' loops over the columns early, if the rest adds nothing to any result. */
void skip_hidden_columns(program *p, const block_of_rows *rows);

#endif
