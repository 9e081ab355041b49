/* What the frontend does about sizes that depend on data. */
#ifndef FRONTEND_DATA_SIZES_H
#define FRONTEND_DATA_SIZES_H

#include "frontend/lists.h"

/* The i64 positions at which a bool vector is true. There are at most `limit` of them. */
kt_tensor *true_positions(kt_tensor *flags, kt_dim limit);

/* ir_concatenate, for any number of parts whose sizes depend on data. */
kt_tensor *concatenate_parts(kt_list parts, int axis);

/* A branch that has been traced. Its nodes are those from `first_id` on. */
typedef struct {
    uint32_t first_id;
    kt_list results;
} traced_branch;

/* The results of a cond. Where the branches differ in a size that depends on data, the result has
 * the size of the branch that is taken. */
kt_list join_branches(kt_tensor *condition, const traced_branch branches[2]);

#endif
