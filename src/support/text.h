/* Building strings. */
#ifndef SUPPORT_TEXT_H
#define SUPPORT_TEXT_H

#include <stdarg.h>

#include "support/arena.h"
#include "support/common.h"

/* Grows in `memory`. Without an arena it stays within `capacity`, and drops what does not fit. */
typedef struct text {
    arena *memory;
    char *chars;
    size_t length, capacity;
} text;

/* A text on the stack, for messages; it lasts to the end of the enclosing block. */
#define SHORT_TEXT(bytes) (&(text){.chars = (char[bytes]){0}, .capacity = (bytes)})

void text_printf(text *out, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(text *out, const char *format, va_list arguments);

/* Never NULL. */
const char *text_string(const text *source);

/* A new string in `memory`; empty if that ran out. */
const char *text_format(arena *memory, const char *format, ...) PRINTF_LIKE(2);

/* Whether `string` is an ASCII C identifier. NULL is not. */
bool text_is_identifier(const char *string);

/* Whether `word` is among `words`, which spaces separate. */
bool text_has_word(const char *words, const char *word);

#endif
