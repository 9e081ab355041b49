/* Buffers that catch stray accesses, what goes in them, and comparing what comes out. */
#ifndef TESTS_OPS_DATA_H
#define TESTS_OPS_DATA_H

#include "tests/ops/case.h"

/* Memory between two guard pages, filled with a pattern. */
typedef struct guarded {
    void *data;
    size_t bytes;
    unsigned char *pages;
    size_t page_bytes;
} guarded;

/* The data starts `gap` bytes after the first guard or, if `at_end`, ends at the second. */
guarded guarded_new(size_t bytes, bool at_end, size_t gap);

/* Returns false if a byte outside the data had been overwritten. */
bool guarded_free(guarded *buffer);

/* With FILL_ANY, the first two inputs go through all pairs of special values in the first
 * SPECIAL_PAIRS positions. `position` is that of the first element, and goes on across runs. */
enum { SPECIAL_COUNT = 20, SPECIAL_PAIRS = SPECIAL_COUNT * SPECIAL_COUNT };
void fill_data(fill values, kt_dtype dtype, void *data, int64_t count, size_t input_index,
               int64_t position, uint64_t *random);

/* The first element that does not match, or -1. */
int64_t first_mismatch(match rule, kt_dtype dtype, const void *actual, const void *expected,
                       int64_t count);

const char *print_element(text *out, kt_dtype dtype, const void *data, int64_t index);

#endif
