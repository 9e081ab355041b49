/* Checks and errors for functions that have no graph. */
#ifndef IO_COMMON_H
#define IO_COMMON_H

#include "keratin/runtime.h"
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
    if (!value || !kt_dtype_size(value->dtype) || value->rank < 0 || value->rank > KT_MAX_RANK ||
        (value->rank && !value->shape))
        return false;
    bool is_empty = false;
    for (int32_t axis = 0; axis < value->rank; axis++) {
        if (value->shape[axis] < 0) return false;
        is_empty |= value->shape[axis] == 0;
    }
    return is_empty || (value->data && kt_buffer_bytes(value));
}

#endif
