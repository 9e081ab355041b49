#include "board.h"

#include <string.h>

const char *board_open(board *b, const char *folder) {
    b->summary = kt_summary_open(folder, &b->error);
    return b->summary ? NULL : b->error.text;
}

const char *board_scalar(board *b, const char *tag, int64_t step, double value) {
    if (!b->summary) return NULL;
    return kt_summary_scalar(b->summary, tag, step, value, &b->error) ? b->error.text : NULL;
}

static bool starts_with(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

const char *board_weights(board *b, const kt_store *variables, int64_t step) {
    for (size_t i = 0; b->summary && i < kt_store_count(variables); i++) {
        const char *name = kt_store_name(variables, i);
        if (starts_with(name, "adam/") || starts_with(name, "keratin/")) continue;
        const kt_buffer *values = kt_array_buffer(kt_store_find(variables, name));
        if (kt_summary_histogram(b->summary, name, step, values, &b->error)) return b->error.text;
    }
    return NULL;
}

void board_close(board *b) {
    kt_summary_close(b->summary);
}
