#include "amp.h"

kt_graph *g;
kt_tensor *hidden, *memory, *next_hidden, *next_memory;
amp *player;
int64_t frames;
/* The page has these as tensors in one block, and as arrays in the others. */
void *dry, *wet;
