/* Variables by name: a list in the order of their adding, with a hash index over it. */
#include "runtime/internal.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *name;
    kt_array *value;
} store_entry;

struct kt_store {
    atomic_size_t references;
    _Atomic uint64_t load_version;
    atomic_int locked; /* guards the rest; only the first call after a load takes it */
    size_t count;
    size_t capacity; /* 0 or a power of two */
    store_entry *entries;
    size_t *slots; /* twice the capacity; each is 0 or one past the index of an entry */
};

void kt_rt_lock(atomic_int *lock) {
    while (atomic_exchange_explicit(lock, true, memory_order_acquire))
        kt_rt_os_yield();
}

void kt_rt_unlock(atomic_int *lock) {
    atomic_store_explicit(lock, false, memory_order_release);
}

static void store_lock(const kt_store *store) {
    kt_rt_lock((atomic_int *)&store->locked);
}

static void store_unlock(const kt_store *store) {
    kt_rt_unlock((atomic_int *)&store->locked);
}

/* FNV-1a, with the high half folded into the bits that pick a slot. */
static size_t store_hash(const char *name) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    return (size_t)(hash ^ hash >> 32);
}

/* The slot that holds `name`, or the empty one where it belongs. */
static size_t *store_slot(const kt_store *store, const char *name) {
    for (size_t probe = store_hash(name);; probe++) {
        size_t *slot = &store->slots[probe & (2 * store->capacity - 1)];
        if (!*slot || strcmp(store->entries[*slot - 1].name, name) == 0) return slot;
    }
}

static bool store_grow(kt_store *store) {
    size_t capacity = store->capacity ? 2 * store->capacity : 16;
    store_entry *entries = realloc(store->entries, capacity * sizeof *entries);
    if (!entries) return false;
    store->entries = entries;
    size_t *slots = calloc(2 * capacity, sizeof *slots);
    if (!slots) return false;

    free(store->slots);
    store->slots = slots;
    store->capacity = capacity;
    for (size_t i = 0; i < store->count; i++)
        *store_slot(store, entries[i].name) = i + 1;
    return true;
}

static kt_status store_insert(kt_store *store, const char *name, kt_array *value) {
    if (store->count == store->capacity && !store_grow(store)) return KT_ERROR_MEMORY;
    size_t *slot = store_slot(store, name);
    if (*slot) return KT_ERROR_ARGUMENT;
    size_t bytes = strlen(name) + 1;
    char *copy = malloc(bytes);
    if (!copy) return KT_ERROR_MEMORY;
    store->entries[store->count] = (store_entry){memcpy(copy, name, bytes), kt_array_retain(value)};
    *slot = ++store->count;
    return KT_OK;
}

kt_store *kt_store_new(void) {
    kt_store *store = malloc(sizeof *store);
    if (store) *store = (kt_store){.references = 1, .load_version = 1};
    return store;
}

kt_store *kt_store_retain(kt_store *store) {
    if (store) atomic_fetch_add_explicit(&store->references, 1, memory_order_relaxed);
    return store;
}

void kt_store_release(kt_store *store) {
    if (!store || atomic_fetch_sub(&store->references, 1) != 1) return;
    for (size_t i = 0; i < store->count; i++) {
        free(store->entries[i].name);
        kt_array_release(store->entries[i].value);
    }
    free(store->entries);
    free(store->slots);
    free(store);
}

kt_status kt_store_add(kt_store *store, const char *name, kt_array *value) {
    if (!store || !name || !value) return KT_ERROR_ARGUMENT;
    store_lock(store);
    kt_status status = store_insert(store, name, value);
    store_unlock(store);
    return status;
}

kt_array *kt_store_find(const kt_store *store, const char *name) {
    if (!store || !name) return NULL;
    store_lock(store);
    size_t position = store->count ? *store_slot(store, name) : 0;
    kt_array *value = position ? store->entries[position - 1].value : NULL;
    store_unlock(store);
    return value;
}

kt_status kt_store_set(kt_store *store, const char *name, const void *data, size_t bytes) {
    kt_array *value = kt_store_find(store, name);
    if (!value || bytes != kt_buffer_bytes(kt_rt_array_type(value)) || (bytes && !data))
        return KT_ERROR_ARGUMENT;
    void *own = kt_rt_array_borrow(value, true);
    if (!own) return KT_ERROR_ARGUMENT;
    if (bytes && data != own) memmove(own, data, bytes);
    kt_rt_array_return(value, true);
    return KT_OK;
}

void kt_rt_store_replace(kt_store *store, const char *name, kt_array *value) {
    store_lock(store);
    store_entry *entry = &store->entries[*store_slot(store, name) - 1];
    kt_array *old = entry->value;
    kt_rt_weight_succeed(value, old);
    entry->value = kt_array_retain(value);
    store_unlock(store);
    kt_array_release(old);
}

size_t kt_store_count(const kt_store *store) {
    if (!store) return 0;
    store_lock(store);
    size_t count = store->count;
    store_unlock(store);
    return count;
}

const char *kt_store_name(const kt_store *store, size_t index) {
    if (!store) return NULL;
    store_lock(store);
    const char *name = index < store->count ? store->entries[index].name : NULL;
    store_unlock(store);
    return name;
}

bool kt_rt_store_is_shared(const kt_store *store) {
    return store->references > 1;
}

uint64_t kt_rt_store_load_version(const kt_store *store) {
    return store->load_version;
}

void kt_rt_store_note_load(kt_store *store) {
    store->load_version++;
}
