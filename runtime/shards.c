/* Finding tensors in a checkpoint as Hugging Face's libraries lay it out: in one file or in shards,
 * with those left out that are tied to another. */
#include "runtime/shards.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/json.h"

/* All stay open until the load ends, and 1,024 descriptors are a usual limit. */
enum { MOST_SHARDS = 512 };

/* Files */

static const char *shards_base_name(const char *path) {
    for (const char *separator; (separator = strpbrk(path, KT_RT_SEPARATORS));)
        path = separator + 1;
    return path;
}

static size_t shards_folder_length(const kt_rt_shards *all) {
    return (size_t)(shards_base_name(all->path) - all->path);
}

/* Opens a file in the checkpoint's folder, as the first of `files`. */
static const char *shards_open_file(kt_rt_shards *all, const char *name) {
    size_t folder = shards_folder_length(all), name_bytes = strlen(name) + 1;
    kt_rt_shard *shard = calloc(1, sizeof *shard + folder + name_bytes);
    if (!shard) return kt_rt_out_of_memory;
    memcpy(shard->path, all->path, folder);
    memcpy(shard->path + folder, name, name_bytes);
    shard->next = all->files;
    all->files = shard;
    all->source.path = shard->path;
    shard->memory = all->memory;
    shard->bytes = all->memory_bytes;
    if (shard->memory) return NULL;

    const kt_load_options *options = &all->source.options;
    const char *cause = kt_rt_os_open_file(shard->path, &shard->file, &shard->bytes);
    if (!cause && options->on_file) options->on_file(options->on_file_user, shard->path);
    return cause;
}

const char *kt_rt_shard_read(const kt_rt_shard *shard, uint64_t offset, void *data, size_t bytes) {
    if (!shard->memory) return kt_rt_os_read_file(shard->file, offset, data, bytes);
    if (offset + bytes > shard->bytes) return "it ends too soon";
    memcpy(data, shard->memory + offset, bytes);
    return NULL;
}

/* The whole file becomes its header. */
static kt_rt_json shards_read_json(kt_rt_shard *file) {
    static char nothing[1];
    const char *cause = file->bytes > KT_RT_LONGEST_JSON ? "it is above 100 MB" : NULL;
    if (!cause) {
        file->header = calloc((size_t)file->bytes + 1, 1);
        cause = file->header ? kt_rt_os_read_file(file->file, 0, file->header, (size_t)file->bytes)
                             : kt_rt_out_of_memory;
    }
    if (cause) return (kt_rt_json){nothing, cause};
    bool has_byte_order_mark = strncmp(file->header, "\xEF\xBB\xBF", 3) == 0;
    return (kt_rt_json){file->header + (has_byte_order_mark ? 3 : 0), NULL};
}

void kt_rt_shards_close(kt_rt_shards *all) {
    for (kt_rt_shard *shard = all->files, *next; shard; shard = next) {
        next = shard->next;
        if (shard->file) fclose(shard->file);
        kt_array_release(shard->mapping);
        free(shard->header);
        free(shard);
    }
    free(all->aliases);
    free(all->source.tensors);
}

/* The index: {"weight_map": {"TENSOR": "SHARD", ...}} */

static const char *shards_open_once(kt_rt_shards *all, const char *name) {
    size_t count = 0, folder = shards_folder_length(all);
    for (const kt_rt_shard *shard = all->files; shard->next; shard = shard->next, count++)
        if (strcmp(shard->path + folder, name) == 0) return NULL;
    all->source.path = all->path;
    if (count == MOST_SHARDS) return "it names more than 512 shards";
    if (strpbrk(name, KT_RT_SEPARATORS)) return "it names a shard outside its own folder";
    const char *cause = shards_open_file(all, name);
    return cause ? cause : kt_rt_safetensors_index(all, all->files);
}

static const char *shards_read_index(kt_rt_shards *all) {
    kt_rt_json json = shards_read_json(all->files);
    const kt_rt_shard *index = all->files;
    for (size_t i = 0; kt_rt_json_next(&json, "{}", i); i++) {
        if (strcmp(kt_rt_json_key(&json), "weight_map") != 0) {
            kt_rt_json_skip(&json);
            continue;
        }
        for (size_t j = 0; kt_rt_json_next(&json, "{}", j); j++) {
            kt_rt_json_key(&json); /* each shard's own header says what it holds */
            const char *shard = kt_rt_json_string(&json);
            const char *cause = json.fault ? NULL : shards_open_once(all, shard);
            if (cause) return cause;
        }
    }
    if (!json.fault) kt_rt_json_end(&json, index->header + index->bytes);
    kt_rt_json_require(&json, all->files != index, "it has no weight_map that names a shard");
    all->source.path = all->path;
    return json.fault;
}

static int shards_by_alias(const void *a, const void *b) {
    return strcmp(((const kt_rt_alias *)a)->name, ((const kt_rt_alias *)b)->name);
}

static const char *shards_last_part(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot : "";
}

/* A safetensors file may have any name, but its eighth byte is zero, as no text's is. */
static bool shards_is_index(const kt_rt_shard *file) {
    char eighth = 1;
    kt_rt_shard_read(file, 7, &eighth, 1);
    return eighth && strcmp(shards_last_part(file->path), ".json") == 0;
}

KT_RT_COLD static const char *shards_open(kt_rt_tensor_source *source) {
    kt_rt_shards *all = (kt_rt_shards *)source;
    const char *cause = shards_open_file(all, shards_base_name(all->path));
    if (cause) return cause;
    cause = shards_is_index(all->files) ? shards_read_index(all)
                                        : kt_rt_safetensors_index(all, all->files);
    if (all->alias_count)
        qsort(all->aliases, all->alias_count, sizeof *all->aliases, shards_by_alias);
    return cause;
}

/* Tied tensors */

/* A model of text and images keeps the text's settings one level down. Returns whether the word
 * embeddings are tied, which `transformers` leaves unsaid if they are. */
static bool shards_read_config(kt_rt_json *json, int64_t *vocabulary, bool is_outermost) {
    bool is_tied = true;
    for (size_t i = 0; kt_rt_json_next(json, "{}", i); i++) {
        const char *key = kt_rt_json_key(json);
        char first = kt_rt_json_peek(json);
        if (strcmp(key, "vocab_size") == 0) *vocabulary = strtoll(json->at, NULL, 10);
        if (strcmp(key, "tie_word_embeddings") == 0 && first == 'f') is_tied = false;
        if (is_outermost && first == '{' && strcmp(key, "text_config") == 0)
            is_tied &= shards_read_config(json, vocabulary, false);
        else
            kt_rt_json_skip(json);
    }
    return is_tied;
}

/* A folder with no config.json, or with some other program's, ties nothing. */
static const char *shards_seek_config(kt_rt_shards *all) {
    if (all->has_sought_config) return NULL;
    all->has_sought_config = true;
    int64_t vocabulary = 0;
    const char *cause = shards_open_file(all, "config.json");
    if (!cause) {
        kt_rt_json json = shards_read_json(all->files);
        if (shards_read_config(&json, &vocabulary, true) && !json.fault)
            all->tied_vocabulary = vocabulary;
        cause = json.fault;
    }
    all->source.path = all->path;
    return cause == kt_rt_out_of_memory ? cause : NULL;
}

/* save_pretrained leaves out "lm_head.weight" and its like, and notes nowhere what they were tied
 * to. That is the one ".weight" or ".bias" of the same shape, with a row for each word. */
static kt_rt_tensor_entry *shards_find_embedding(const kt_rt_shards *all, const char *name,
                                                 const kt_buffer *type) {
    if (all->tied_vocabulary <= 0 || type->shape[0] != all->tied_vocabulary) return NULL;
    kt_rt_tensor_entry *found = NULL;
    for (size_t i = 0; i < all->source.count; i++) {
        kt_rt_tensor_entry *tensor = &all->source.tensors[i];
        if (tensor->rank != type->rank ||
            memcmp(tensor->shape, type->shape, (size_t)type->rank * sizeof *type->shape) != 0 ||
            strcmp(shards_last_part(tensor->name), shards_last_part(name)) != 0)
            continue;
        if (found) return NULL;
        found = tensor;
    }
    return found;
}

KT_RT_COLD static const char *shards_find_tied(kt_rt_tensor_source *source, const char *name,
                                               const kt_buffer *type, kt_rt_tensor_entry **tensor) {
    kt_rt_shards *all = (kt_rt_shards *)source;
    const kt_rt_alias *alias = all->alias_count
                                   ? bsearch(&(kt_rt_alias){name, NULL}, all->aliases,
                                             all->alias_count, sizeof *alias, shards_by_alias)
                                   : NULL;
    if (alias) *tensor = kt_rt_find_tensor(source, alias->written);

    /* An optimizer's slots have the shapes of their weights, but a slash in their names. */
    bool is_named_as_in_pytorch = *shards_last_part(name) && !strchr(name, '/');
    if (*tensor || !type->rank || !is_named_as_in_pytorch) return NULL;
    const char *cause = shards_seek_config(all);
    *tensor = shards_find_embedding(all, name, type);
    return cause;
}

/* Data */

static const char *shards_read(kt_rt_tensor_source *source, const kt_rt_tensor_entry *tensor,
                               void *data) {
    enum { CHUNK_BYTES = 1 << 14 };
    uint8_t discarded[CHUNK_BYTES];
    const kt_rt_shard *shard = tensor->place;
    uint64_t start = shard->data_start + (uint64_t)tensor->range[0];
    source->path = shard->path;
    for (size_t done = 0, bytes = (size_t)(tensor->range[1] - tensor->range[0]); done < bytes;) {
        size_t count = data || bytes - done < CHUNK_BYTES ? bytes - done : CHUNK_BYTES;
        uint8_t *chunk = data ? data : discarded;
        const char *cause = kt_rt_shard_read(shard, start + done, chunk, count);
        if (cause) return cause;
        for (size_t i = 0; tensor->dtype == KT_BOOL && i < count; i++)
            if (chunk[i] > 1) return "a bool is neither 0 nor 1";
        done += count;
    }
    return NULL;
}

/* Bools have to be read to be checked, and early writers did not align their data. */
KT_RT_COLD static const char *shards_map(kt_rt_tensor_source *source,
                                         const kt_rt_tensor_entry *tensor, kt_array **array) {
    kt_rt_shard *shard = tensor->place;
    kt_buffer type = kt_rt_entry_type(tensor);
    uint64_t start = shard->data_start + (uint64_t)tensor->range[0];
    if (type.dtype == KT_BOOL || start % kt_dtype_size(type.dtype)) return NULL;
    source->path = shard->path;
    const char *cause =
        shard->mapping ? NULL : kt_rt_os_map_file(shard->file, shard->bytes, &shard->mapping);
    if (cause) return cause;
    *array = kt_rt_array_in_file(&type, shard->mapping, start);
    return *array ? NULL : kt_rt_out_of_memory;
}

kt_rt_shards kt_rt_shards_at(const char *path) {
    return (kt_rt_shards){.source = {.path = path,
                                     .open = shards_open,
                                     .read = shards_read,
                                     .map = shards_map,
                                     .find_tied = shards_find_tied},
                          .path = path};
}
