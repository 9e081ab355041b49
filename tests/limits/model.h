/* A small recurrent classifier, whose building goes on safely after any error. */
#ifndef TESTS_LIMITS_MODEL_H
#define TESTS_LIMITS_MODEL_H

#include "keratin/keratin.h"

enum { STEPS = 2, BATCH = 4, WIDTH = 5 };

/* Adds "train", from x[STEPS, batch, WIDTH] and y[batch] to the loss. Returns `g`. */
kt_graph *add_model(kt_graph *g);

#endif
