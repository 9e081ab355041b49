/* How far right answers may differ.
 *
 * Compiled code may round a sum or a function otherwise than the interpreter does. So the function
 * is interpreted again with noise added wherever a value was rounded, and nowhere else. The noise
 * is well above any rounding error, and the ops downstream carry it as they would carry that error:
 * exact results stay exact, cancellation widens the spread, and a comparison near a tie flips. */
#ifndef TESTS_FUZZ_JITTER_H
#define TESTS_FUZZ_JITTER_H

#include "ir/graph.h"
#include "tests/fuzz/random.h"

typedef struct {
    rng r;
    double strength; /* 1 is 16 rounding errors; the same draws with -1 go the other way */
    bool is_biased;  /* all of it has the sign of `strength` */
    bool flushes;    /* the machine's vectors take an f32 denormal for zero */
} noise;

/* A copy of a specialized function that reads `source` whenever it is interpreted. */
ir_function with_jitter(arena *memory, const ir_function *function, noise *source);

#endif
