/* Choosing a kernel's register tile, and arranging its loops and operands to suit. */
#ifndef SCHEDULE_TILE_H
#define SCHEDULE_TILE_H

#include "schedule/hoist.h"

enum { MOST_PACKED = 3 }; /* weights, with their scales and zero points */

typedef struct tiling {
    int vector_loop; /* -1: none */
    int lanes;
    int tiles[MAX_LOOPS]; /* in elements */
    double cost;
    const buffer *packed[MOST_PACKED]; /* the vector operands to read from packed copies */
    bool packs_each_time;              /* some copy will not be hoisted */
} tiling;

tiling choose_tiling(const program *p, const kernel *k, const invariance *outside);

/* Rewrites the kernel over tiles of its loops; a tile of 1 leaves a loop as it is. */
void apply_tiles(kernel *k, const int *tiles);
void move_vector_loop(kernel *k, int to);

/* Appends a tiled kernel's step to `out`, with the kernels that pack its operands. */
void pack_operands(program *p, step *s, const tiling *t, const invariance *outside, block *out);

#endif
