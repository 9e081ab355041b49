/* The cost model that chooses a kernel's register tile. */
#ifndef PASSES_TILE_H
#define PASSES_TILE_H

#include "passes/hoist.h"

typedef struct tiling {
    int vector_loop; /* -1: none */
    int lanes;
    int tiles[MAX_LOOPS]; /* in elements */
    double cost;
    const buffer *packed; /* the vector operand, if it should be read from a packed copy */
    bool packs_once;      /* that copy will be hoisted */
} tiling;

tiling choose_tiling(const program *p, const kernel *k, const invariance *outside);

#endif
