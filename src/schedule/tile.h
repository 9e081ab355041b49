/* Choosing a kernel's register tile, and arranging its loops and operands to suit. */
#ifndef SCHEDULE_TILE_H
#define SCHEDULE_TILE_H

#include "schedule/hoist.h"

typedef struct tiling {
    int vector_loop; /* -1: none */
    int lanes;
    int tiles[MAX_LOOPS]; /* in elements */
    double cost;
    const buffer *packed; /* the vector operand, if it should be read from a packed copy */
    bool packs_once;      /* that copy will be hoisted */
} tiling;

tiling choose_tiling(const program *p, const kernel *k, const invariance *outside);

/* Rewrites the kernel over tiles of its loops; a tile of 1 leaves a loop as it is. */
void apply_tiles(kernel *k, const int *tiles);
void move_vector_loop(kernel *k, int to);

/* Appends a tiled kernel's step to `out`, with the kernels that pack its operands. */
void pack_operands(program *p, step *s, const tiling *t, const invariance *outside, block *out);

#endif
