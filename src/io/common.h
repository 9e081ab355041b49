/* Checks and errors for functions that have no graph. */
#ifndef IO_COMMON_H
#define IO_COMMON_H

#include "runtime/for_compiler.h"
#include "support/text.h"

/* Replaces the text of `error`, which may be NULL. */
#define SET_MESSAGE(error, ...)                                                          \
    do {                                                                                 \
        if (error)                                                                       \
            text_printf(&(text){.chars = (error)->text, .capacity = sizeof(kt_message)}, \
                        __VA_ARGS__);                                                    \
    } while (0)

/* Whether the type is one that an array can have, and the data is there. */
static inline bool buffer_is_valid(const kt_buffer *value) {
    return value && kt_rt_type_is_valid(value) && (value->data || !kt_buffer_bytes(value));
}

#endif
