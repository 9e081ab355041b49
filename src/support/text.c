#include "support/text.h"

#include <stdio.h>
#include <string.h>

static void reserve(text *out, size_t extra) {
    if (!out->memory || out->length + extra < out->capacity) return;
    size_t capacity = 2 * out->length + extra + 1;
    char *chars = arena_alloc(out->memory, capacity, 1);
    if (!chars) return;
    if (out->length) memcpy(chars, out->chars, out->length);
    out->chars = chars;
    out->capacity = capacity;
}

void text_vprintf(text *out, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int needed = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (needed <= 0) return;
    reserve(out, needed);
    if (!out->capacity) return;
    vsnprintf(out->chars + out->length, out->capacity - out->length, format, arguments);
    out->length = MIN(out->length + needed, out->capacity - 1);
}

void text_printf(text *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(out, format, arguments);
    va_end(arguments);
}

const char *text_string(const text *source) {
    return source->chars ? source->chars : "";
}

const char *text_format(arena *memory, const char *format, ...) {
    text out = {.memory = memory};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&out, format, arguments);
    va_end(arguments);
    return text_string(&out);
}

bool text_is_identifier(const char *string) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return string && *string > '9' && !string[strspn(string, allowed)];
}

bool text_has_word(const char *words, const char *word) {
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (strncmp(words, word, length) == 0 && !word[length]) return true;
    }
    return false;
}
