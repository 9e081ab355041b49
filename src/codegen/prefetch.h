/* Asking for memory that is far from the core before a product needs it. */
#ifndef CODEGEN_PREFETCH_H
#define CODEGEN_PREFETCH_H

#include "codegen/tile.h"

/* What the epilogue will read can travel while the tile's products are summed. */
void prefetch_for_epilogue(tile *t);

/* At each step of the sums, asks for a little of the next panel of weights. */
void prefetch_next_panel(tile *t);

#endif
