/* Names with stars, each of which stands for any text. Unlike fnmatch, a match tells what. */
#ifndef ONNX_PATTERNS_H
#define ONNX_PATTERNS_H

#include "support/text.h"

enum { MOST_STARS = 8 };

typedef struct {
    const char *start;
    int length;
} name_part;

size_t pattern_count_stars(const char *pattern);

/* `parts` receives what each star stands for. */
bool pattern_matches(const char *pattern, const char *name, name_part *parts);

/* The name that has `parts` for the stars. */
const char *pattern_fill_in(arena *memory, const char *pattern, const name_part *parts);

#endif
