/* The emitter of argsort, in two files: sort.c deals out the work and selects, and sort_phases.c
 * has the sweeps over a line.
 *
 * Each element becomes a record: an unsigned key that orders as the element should, above its
 * position. So all dtypes and both directions sort alike, and no two records are equal. */
#ifndef CODEGEN_SORT_H
#define CODEGEN_SORT_H

#include "codegen/flow.h"
#include "loop/sort.h"

void run_sort(flow *f, const step *s);

/* The context of every task of a sort, in 64-bit slots. */
typedef enum {
    SORT_INSTANCE,
    SORT_INPUT,   /* the whole tensor, and for a phase its line */
    SORT_OUTPUT,  /* likewise */
    SORT_TALLIES, /* the whole room, and for a phase its task's part */
    SORT_LINES,
    SORT_LENGTH,
    SORT_STRIDE,
    SORT_WANTED, /* how many positions of each line go to the output */
    SORT_CAPACITY,
    SORT_TASKS,
    SORT_PIECES,
    SORT_PIECE_LENGTH,

    /* These change while a line is sorted. */
    SORT_RECORDS,
    SORT_SPARE, /* the other array */
    SORT_COUNT, /* of the records that a phase sweeps */
    SORT_SHIFT, /* of the digit in a key */
    SORT_SLOTS
} sort_slot;

/* A tally's words after its counts, which the survey sets. */
enum { TALLY_VARYING_BITS = SORT_DIGITS, TALLY_DESCENTS };

typedef struct {
    codegen *cg;
    const char *name;
    sort_layout layout;
    kt_dtype dtype;
    bool descending;
    cg_value context;               /* of the function being emitted */
    cg_value constants[SORT_SLOTS]; /* the slots that are known while compiling */
} sorter;

/* Each is a kt_task over the pieces of a line. */
typedef struct {
    cg_value read;   /* makes records of the first elements */
    cg_value survey; /* finds the bits in which keys differ, and whether they are in order */
    cg_value count;  /* tallies one digit */
    cg_value deal;   /* moves the records to the spare array, at the offsets in the tallies */
    cg_value write;  /* stores their positions */
} sort_phases;

/* The middle three are NULL unless `uses_digits`. */
sort_phases emit_sort_phases(sorter *s, bool uses_digits);

/* Starts a kt_task, and takes its context. */
cg_value begin_sort_task(sorter *s, const char *name);

cg_value sort_number(const sorter *s, sort_slot slot);
cg_value sort_pointer(const sorter *s, sort_slot slot);
cg_value tally_of(const sorter *s, cg_value piece);

/* An i64. */
cg_value key_of_element(const sorter *s, cg_value line, cg_value stride, cg_value position);

cg_value new_record(const sorter *s, cg_value key, cg_value position);
cg_value key_of_record(const sorter *s, cg_value record);
cg_value record_at(const sorter *s, cg_value records, cg_value place);
void put_record(const sorter *s, cg_value record, cg_value records, cg_value place);

#endif
