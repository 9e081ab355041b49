/* A block as the recompute pass sees it: a flat list of units, over versions of buffers.
 *
 * A chain of kernels is opened, so that each member is a unit. Any other step is one unit, with all
 * that it holds. A step that writes in place turns one version of a buffer into the next.
 * Effects write a buffer of no size, which every write to the outside reads, so that the versions
 * alone say what must come before what. */
#ifndef SCHEDULE_RECOMPUTE_UNITS_H
#define SCHEDULE_RECOMPUTE_UNITS_H

#include "loop/program.h"

typedef VECTOR(struct unit *) unit_list;
typedef VECTOR(struct version *) version_list;

/* What a buffer that owns its memory holds, from one write to the next. */
typedef struct version {
    size_t number;
    buffer *root;
    struct version *previous;
    struct unit *writer, *overwriter; /* the writer is NULL for what the block is given */
    unit_list readers;                /* in order, with the overwriter among them */
    bool is_local;                    /* nothing outside the block knows the buffer */
    const step *private_to;           /* the chain in whose scratch memory it lies, if any */
    int64_t bytes; /* 0 unless it is local; for a private one, of all the parts together */
} version;

typedef struct unit {
    size_t position; /* from 1 */
    step *step;
    const step *chain; /* that it is a member of, or NULL */
    version_list reads, writes;

    /* The part of the step that can run again, which writes only local buffers; NULL if none can.
     */
    step *repeatable;
    version_list repeated_reads;
} unit;

typedef struct flat_block {
    program *p;
    unit_list units;
    version_list versions;
} flat_block;

flat_block flatten_block(program *p, const block *steps, bool is_body);

/* A copy of a kernel's step with only the stores that `is_kept` lists; NULL if there are none. */
step *with_stores(program *p, step *s, const bool *is_kept);

/* Of the step with all its repeats, in vector instructions. */
double step_work(const program *p, const step *s);

/* Moves units that free memory up, and those that only fill it down. */
void order_for_memory(flat_block *b);

#endif
