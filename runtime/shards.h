/* A checkpoint as safetensors files: one, or the shards that an index names. */
#ifndef KERATIN_RUNTIME_SHARDS_H
#define KERATIN_RUNTIME_SHARDS_H

#include "runtime/load.h"
#include "runtime/safetensors.h"

enum { KT_RT_LONGEST_JSON = 100000000 };

/* An open file. It is the `place` of its tensors. */
typedef struct kt_rt_shard {
    struct kt_rt_shard *next;
    FILE *file;
    const char *memory; /* its contents, in place of a file */
    uint64_t bytes, data_start;
    char *header;
    kt_array *mapping; /* NULL until a tensor is mapped */
    char path[];
} kt_rt_shard;

/* A name that the file lacks, and the tensor that stands for it. */
typedef struct {
    const char *name, *written;
} kt_rt_alias;

typedef struct {
    kt_rt_tensor_source source;
    const char *path;   /* as the caller gave it */
    kt_rt_shard *files; /* the shards, the index and config.json; the last opened comes first */
    const char *memory; /* the contents of the one file, if the caller has them */
    size_t memory_bytes;
    kt_rt_alias *aliases;
    size_t alias_count;
    bool has_sought_config;
    int64_t tied_vocabulary; /* its size if config.json ties the word embeddings, or else 0 */
} kt_rt_shards;

/* shards.c. Nothing is read before kt_rt_load opens the source. */
kt_rt_shards kt_rt_shards_at(const char *path);
KT_RT_COLD void kt_rt_shards_close(kt_rt_shards *all);

/* Returns the cause of a failure, or NULL. */
const char *kt_rt_shard_read(const kt_rt_shard *shard, uint64_t offset, void *data, size_t bytes);

/* safetensors.c */

/* Reads and checks a shard's header, and lists its tensors. Returns what is wrong, or NULL. */
KT_RT_COLD const char *kt_rt_safetensors_index(kt_rt_shards *all, kt_rt_shard *shard);

/* Where written bytes go. With neither a file nor memory it only counts them. */
typedef struct {
    FILE *file;
    char *memory;
    uint64_t bytes;
} kt_rt_sink;

/* Writes the first `count` variables. */
KT_RT_COLD void kt_rt_safetensors_write(kt_rt_sink *sink, const kt_store *store, size_t count);

#endif
