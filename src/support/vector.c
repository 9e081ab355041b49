#include "support/vector.h"

#include <string.h>

bool vector_reserve(arena *memory, void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity) return true;
    size_t larger = count ? 2 * count : 4;
    void *old, *grown = arena_alloc(memory, larger, item_size);
    if (!grown) return false;
    memcpy(&old, items, sizeof old);
    if (count) memcpy(grown, old, count * item_size);
    memcpy(items, &grown, sizeof grown);
    *capacity = larger;
    return true;
}
