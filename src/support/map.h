/* A hash map from byte strings to pointers, in an arena. It starts zeroed. */
#ifndef SUPPORT_MAP_H
#define SUPPORT_MAP_H

#include <string.h>

#include "support/arena.h"

typedef struct map {
    struct map_entry *entries;
    size_t count, capacity;
} map;

/* The value, or NULL. */
void *map_get(const map *table, const void *key, size_t key_bytes);

/* Copies the key. False if an arena without an escape ran out. */
bool map_put(arena *memory, map *table, const void *key, size_t key_bytes, void *value);

/* The same, keyed by an object's address. */
static inline void *map_get_at(const map *table, const void *address) {
    return map_get(table, &address, sizeof address);
}

static inline bool map_put_at(arena *memory, map *table, const void *address, void *value) {
    return map_put(memory, table, &address, sizeof address, value);
}

/* The same, keyed by a string. */
static inline void *map_get_named(const map *table, const char *name) {
    return map_get(table, name, strlen(name));
}

static inline bool map_put_named(arena *memory, map *table, const char *name, void *value) {
    return map_put(memory, table, name, strlen(name), value);
}

#endif
