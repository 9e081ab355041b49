/* Rejection sampling: a loop that proposes values until every element has accepted one. */
#ifndef FRONTEND_OPS_REJECTION_H
#define FRONTEND_OPS_REJECTION_H

#include "frontend/ops/random_source.h"

typedef struct proposal {
    kt_tensor *value, *is_accepted;
} proposal;

/* Builds one attempt for all elements. Each must have a fair chance, or the loop would not end. */
typedef proposal proposer(random_source from, const void *parameters);

/* The first f64 value that each element accepts, or NaN where it is not wanted. Each attempt has a
 * source of its own, so an element does not depend on how many attempts the others need. */
kt_tensor *draw_by_rejection(random_source from, kt_tensor *is_wanted, proposer *propose,
                             const void *parameters);

#endif
