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

/* The data touches the page after it, or the one before. All that can be read holds `fill`. */
fenced fenced_new(size_t bytes, bool at_end, unsigned char fill);

/* False if something wrote beside the data. */
bool fenced_free(const fenced *memory);

#endif
