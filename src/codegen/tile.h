/* The values of a kernel over one register tile. */
#ifndef CODEGEN_TILE_H
#define CODEGEN_TILE_H

#include "codegen/index.h"
#include "loop/kernel.h"

/* A place in the tile. Along the vector loop it counts vectors. */
typedef struct tile_place {
    int along[MAX_LOOPS];
} tile_place;

typedef struct tile {
    codegen *cg;
    const kernel *k;
    index_scope scope; /* has each loop's `inner` bound to where the tile begins */
    map addresses;     /* of the buffers */

    int sizes[MAX_LOOPS]; /* in places */
    unsigned last_lanes;  /* the active lanes of the last vector */
    cg_value lane_mask;   /* or these, when only the run knows */

    const loop_set *loops_of;
    const bool *is_inner;
    int pitches[MAX_LOOPS], places; /* for numbering the places of a whole tile */
    cg_value *known;                /* by value, then by place */
    struct walk *walks;             /* by value, then by store */
} tile;

void tile_init(tile *t, codegen *cg, const kernel *k);

/* Forgets the values emitted so far. Call it on entering each new body. */
void tile_restart(tile *t);

/* Steps through the places along the loops before `end`; false after the last. */
bool tile_next(const tile *t, tile_place *place, size_t end);

int tile_number(const tile *t, const tile_place *place, loop_set loops);

cg_value tile_value(tile *t, value_id id, const tile_place *place);
void tile_define(tile *t, value_id id, const tile_place *place, cg_value defined);

/* NULL if all lanes are active there. */
cg_value tile_active_lanes(const tile *t, const tile_place *place);

/* Where a load's vector begins; NULL if its lanes are not neighbours. */
cg_value tile_vector_address(tile *t, value_id id, const tile_place *place);

/* An op such as exp is a long run of dependent instructions, too long for the processor to overlap
 * with the next. This emits the epilogue's for several vectors at once, instruction by instruction.
 */
enum { MOST_INTERLEAVED = 4 };
void tile_interleave_long_ops(tile *t);

/* Does all of the kernel's stores for one place. */
void tile_store(tile *t, const tile_place *place);

#endif
