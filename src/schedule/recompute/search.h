/* Trying plans on one program. A trial is measured by the memory pass, and changes nothing. */
#ifndef SCHEDULE_RECOMPUTE_SEARCH_H
#define SCHEDULE_RECOMPUTE_SEARCH_H

#include "schedule/recompute/runs.h"

typedef struct outcome {
    recompute_plan plan;
    bool is_plain; /* the program stays as it is */
    int64_t workspace_bytes, scratch_bytes, derived_bytes;
    double work;
} outcome;

typedef struct search {
    program *p;
    int64_t plain_bytes;
    VECTOR(outcome) outcomes; /* the first is what the recompute scopes alone give */
} search;

/* Measures nothing unless the program has scopes, or `is_measured`. */
search follow_scopes(program *p, bool is_measured);

/* Adds outcomes that take less and less memory, until the workspace and the scratch memory fit in
 * `room` or shrink no further. With no room it always adds the same ones. */
void search_within(search *s, int64_t room);

void carry_out(program *p, const outcome *chosen);

#endif
