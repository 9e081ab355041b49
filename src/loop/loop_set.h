/* Sets of a kernel's loops, by their numbers. `|`, `&` and `~` are union, intersection and
 * complement. */
#ifndef LOOP_LOOP_SET_H
#define LOOP_LOOP_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t loop_set;

enum { MAX_LOOPS = 32 };
#define ALL_LOOPS ((loop_set)UINT32_MAX)

static inline loop_set only_loop(size_t number) {
    return (loop_set)1 << number;
}

/* The outermost `count` loops. */
static inline loop_set first_loops(size_t count) {
    return (loop_set)(((uint64_t)1 << count) - 1);
}

static inline bool has_loop(loop_set loops, size_t number) {
    return loops >> number & 1;
}

#endif
