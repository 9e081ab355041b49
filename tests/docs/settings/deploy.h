#include "amp.h"

kt_graph *g;
kt_tensor *hidden, *memory, *next_hidden, *next_memory;
amp *player, *learner;
amp_train_state lesson_state;
int64_t frames;
float loss;
/* The page has these as tensors in one block, and as arrays in the others. */
void *dry, *wet, *wanted;
