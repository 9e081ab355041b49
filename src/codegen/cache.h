/* Objects on disk, by a hash of all that decides them. docs/limits.md has the rules.
 *
 * Nothing here can fail a compilation: what cannot be read is a miss, and what cannot be written is
 * not kept. Any number of threads and processes may use a folder at once. */
#ifndef CODEGEN_CACHE_H
#define CODEGEN_CACHE_H

#include "codegen/machine.h"

/* Entries are spread over subfolders, each with a limit of its own, so that making room for one
 * lists only a few of them. An entry counts in whole blocks. */
enum { CACHE_SHARDS = 64, CACHE_SHARD_BYTES = 8 << 20, CACHE_BLOCK_BYTES = 4096 };

typedef struct code_cache {
    int folder; /* a descriptor; negative for a cache that holds nothing */
} code_cache;

/* Creates the folder, if its parent exists. `path` may be NULL. */
code_cache cache_open(const char *path);
void cache_close(code_cache cache);

/* The caller frees the data, which is NULL for a miss. */
bytes cache_find(code_cache cache, const digest *key);
void cache_keep(code_cache cache, const digest *key, bytes object);

#endif
