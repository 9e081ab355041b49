/* A quick hash, for tables and for telling data apart. It is not cryptographic. */
#ifndef SUPPORT_HASH_H
#define SUPPORT_HASH_H

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 32);
}

static inline uint64_t hash_bytes(const void *data, size_t bytes) {
    const unsigned char *key = data;
    uint64_t hash = bytes, word;
    for (; bytes >= sizeof word; bytes -= sizeof word, key += sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 0; bytes; bytes--)
        word = word << 8 | *key++;
    return hash_mix(hash, word);
}

#endif
