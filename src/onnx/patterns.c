#include "onnx/patterns.h"

size_t pattern_count_stars(const char *pattern) {
    size_t count = 0;
    for (; *pattern; pattern++)
        count += *pattern == '*';
    return count;
}

/* Only the latest star ever has to take more. */
bool pattern_matches(const char *pattern, const char *name, name_part *parts) {
    const char *after_star = NULL;
    name_part *latest = NULL;
    while (*name || *pattern) {
        if (*pattern == '*') {
            latest = latest ? latest + 1 : parts;
            *latest = (name_part){name, 0};
            after_star = ++pattern;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (latest && latest->start[latest->length]) {
            name = latest->start + ++latest->length;
            pattern = after_star;
        } else {
            return false;
        }
    }
    return true;
}

const char *pattern_fill_in(arena *memory, const char *pattern, const name_part *parts) {
    text name = {memory};
    for (; *pattern; pattern++) {
        name_part part = *pattern == '*' ? *parts++ : (name_part){pattern, 1};
        text_printf(&name, "%.*s", part.length, part.start);
    }
    return text_string(&name);
}
