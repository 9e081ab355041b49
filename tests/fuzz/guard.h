/* Memory between two pages that fault, since sanitizers do not see into generated code. */
#ifndef TESTS_FUZZ_GUARD_H
#define TESTS_FUZZ_GUARD_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *data;
    size_t bytes;
    char *pages;
    size_t page_bytes;
    unsigned char fill;
} fenced;

/* The data is as near to the page after it, or the one before, as its alignment allows. All that
 * can be read holds `fill`. For one thread only. */
fenced fenced_new(size_t bytes, size_t alignment, bool at_end, unsigned char fill);

/* False if something wrote beside the data. */
bool fenced_free(const fenced *memory);

#endif
