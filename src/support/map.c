#include "support/map.h"

#include <stdint.h>
#include <string.h>

#include "support/hash.h"

struct map_entry {
    const void *key; /* NULL: free */
    size_t key_bytes;
    uint64_t hash;
    void *value;
};

/* The entry that has the key, or the free one where it would go. */
static struct map_entry *probe(const map *table, const void *key, size_t bytes, uint64_t hash) {
    for (size_t i = hash;; i++) {
        struct map_entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->key) return entry;
        if (entry->hash == hash && entry->key_bytes == bytes && !memcmp(entry->key, key, bytes))
            return entry;
    }
}

static bool grow(arena *memory, map *table) {
    map larger = {.count = table->count, .capacity = table->capacity ? 2 * table->capacity : 16};
    larger.entries = NEW_ARRAY(memory, struct map_entry, larger.capacity);
    if (!larger.entries) return false;
    for (size_t i = 0; i < table->capacity; i++) {
        struct map_entry entry = table->entries[i];
        if (entry.key) *probe(&larger, entry.key, entry.key_bytes, entry.hash) = entry;
    }
    *table = larger;
    return true;
}

void *map_get(const map *table, const void *key, size_t key_bytes) {
    if (!table->count) return NULL;
    return probe(table, key, key_bytes, hash_bytes(key, key_bytes))->value;
}

bool map_put(arena *memory, map *table, const void *key, size_t key_bytes, void *value) {
    if (2 * table->count >= table->capacity && !grow(memory, table)) return false;
    uint64_t hash = hash_bytes(key, key_bytes);
    struct map_entry *entry = probe(table, key, key_bytes, hash);
    if (!entry->key) {
        *entry = (struct map_entry){arena_copy(memory, key, key_bytes, 1), key_bytes, hash, NULL};
        if (!entry->key) return false;
        table->count++;
    }
    entry->value = value;
    return true;
}
