/* Growing arrays in an arena. They start zeroed. */
#ifndef SUPPORT_VECTOR_H
#define SUPPORT_VECTOR_H

#include "support/arena.h"

#define VECTOR(type)            \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Appends, and yields false if an arena without an escape ran out. The value may not itself push
 * to the same vector. */
#define PUSH(memory, vector, ...)                                                                \
    vector_succeeded(vector_reserve(memory, &(vector).items, (vector).count, &(vector).capacity, \
                                    sizeof(__typeof__(*(vector).items))) &&                      \
                     ((vector).items[(vector).count] = __VA_ARGS__, ++(vector).count))

#define POP(vector) ((vector).items[--(vector).count])
#define LAST(vector) ((vector).items[(vector).count - 1])

/* Declares `item` as a pointer to each element of anything with `items` and `count`. */
#define FOR_EACH(item, list)                             \
    for (__typeof__(&*(list).items) item = (list).items; \
         (item) && (item) < (list).items + (list).count; (item)++)

/* Makes room for one more element; `items` is the address of the array's pointer. */
bool vector_reserve(arena *memory, void *items, size_t count, size_t *capacity, size_t item_size);

/* Lets a caller of PUSH ignore its result without a warning. */
static inline bool vector_succeeded(bool result) {
    return result;
}

#endif
