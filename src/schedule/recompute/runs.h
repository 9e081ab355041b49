/* From units to runs, in which a unit may occur again, and from runs back to steps. */
#ifndef SCHEDULE_RECOMPUTE_RUNS_H
#define SCHEDULE_RECOMPUTE_RUNS_H

#include "schedule/recompute/units.h"

/* The choices that make one way to run a program. */
typedef struct recompute_plan {
    size_t scope_depth; /* of nested recompute scopes, only so many outer ones count */
    int64_t most_live;  /* bytes of a block's buffers, past which some are dropped */
    int64_t most_idle;  /* bytes that a chain may hold after their last use, before it is cut */
} recompute_plan;

#define NO_LIMIT DIM_LIMIT

/* Memory for a buffer. A version that is computed again has an allocation for each time. */
typedef struct allocation {
    size_t number;
    const version *first; /* that it holds */
} allocation;

typedef VECTOR(allocation *) allocation_list;

typedef struct run {
    const unit *unit;
    step *step; /* the unit's, or a part of it */
    allocation_list reads, writes;
} run;

typedef struct run_list {
    run *items;
    size_t count, capacity;
    size_t allocation_count;
} run_list;

/* Runs each unit in its order, after running again those whose dropped results it needs. */
run_list choose_runs(const flat_block *b, const recompute_plan *plan);

/* Drops what nothing reads, closes the chains again, and gives each allocation a fresh buffer. */
block build_steps(program *p, run_list runs, const recompute_plan *plan);

#endif
