/* The sizes of a STEP_SORT, on which lowering and the emitter must agree.
 *
 * Its input has lines along the sorted axis. Its first output has the first `count` positions of
 * each, and its second is room to work in. */
#ifndef LOOP_SORT_H
#define LOOP_SORT_H

#include "loop/program.h"

enum {
    SORT_DIGIT_BITS = 8,
    SORT_DIGITS = 1 << SORT_DIGIT_BITS,
    SORT_TALLY_WORDS = SORT_DIGITS + 8, /* a count for each digit, and a cache line for flags */
    SORT_LEAST_SHARED = 8192, /* elements for a thread: it is woken twice for each digit [none] */
};

typedef struct sort_layout {
    kt_dim lines, length, stride;
    kt_dim capacity;  /* how many elements of a line are held at once */
    int record_words; /* a record is a key above a position, in one 64-bit word or two */

    /* The room is a part for each task that takes lines. A part is a tally for each piece that a
     * line may be cut into, and then two arrays of records. */
    int64_t most_tasks, most_pieces, array_words, part_words;
} sort_layout;

sort_layout sort_layout_of(const program *p, const step *s);

#endif
