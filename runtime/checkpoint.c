/* Saving a store as safetensors, and loading one. */
#include "runtime/shards.h"

/* What messages call a checkpoint that is no file. */
static const char checkpoint_in_memory[] = "<memory>";

static kt_status checkpoint_refuse(kt_message *error, kt_status status, const char *path,
                                   const char *tensor, const char *cause) {
    kt_rt_describe_failure(error, "save", path, tensor, cause);
    return status;
}

static kt_status checkpoint_check_store(const kt_store *store, const char *path,
                                        kt_message *error) {
    if (!store || !path)
        return checkpoint_refuse(error, KT_ERROR_ARGUMENT, path, NULL,
                                 "the store or the path is NULL");
    if (kt_store_find(store, KT_RT_METADATA_KEY))
        return checkpoint_refuse(error, KT_ERROR_ARGUMENT, path, KT_RT_METADATA_KEY,
                                 "safetensors reserves this name");
    return KT_OK;
}

static void checkpoint_write_file(FILE *file, const void *store) {
    kt_rt_safetensors_write(&(kt_rt_sink){.file = file}, store, kt_store_count(store));
}

KT_RT_COLD kt_status kt_store_save(const kt_store *store, const char *path, kt_message *error) {
    if (checkpoint_check_store(store, path, error) != KT_OK) return KT_ERROR_ARGUMENT;
    const char *cause = kt_rt_os_replace_file(path, checkpoint_write_file, store);
    return cause ? checkpoint_refuse(error, KT_ERROR_FILE, path, NULL, cause) : KT_OK;
}

KT_RT_COLD kt_status kt_store_save_to_memory(const kt_store *store, void *data, size_t capacity,
                                             size_t *bytes, kt_message *error) {
    if (checkpoint_check_store(store, checkpoint_in_memory, error) != KT_OK)
        return KT_ERROR_ARGUMENT;
    size_t count = kt_store_count(store); /* another thread may be adding variables */
    kt_rt_sink measure = {0};
    kt_rt_safetensors_write(&measure, store, count);
    if (bytes) *bytes = (size_t)measure.bytes;
    if (!data) return KT_OK;
    if (measure.bytes > capacity)
        return checkpoint_refuse(error, KT_ERROR_ARGUMENT, checkpoint_in_memory, NULL,
                                 "the checkpoint is larger than the capacity given");
    kt_rt_safetensors_write(&(kt_rt_sink){.memory = data}, store, count);
    return KT_OK;
}

static kt_status checkpoint_load(kt_store *store, kt_rt_shards *shards,
                                 const kt_load_options *options, kt_message *error) {
    kt_status status = kt_rt_load(store, &shards->source, options, error);
    kt_rt_shards_close(shards);
    return status;
}

KT_RT_COLD kt_status kt_store_load(kt_store *store, const char *path,
                                   const kt_load_options *options, kt_message *error) {
    kt_rt_shards shards = kt_rt_shards_at(path);
    return checkpoint_load(store, &shards, options, error);
}

KT_RT_COLD kt_status kt_store_load_from_memory(kt_store *store, const void *data, size_t bytes,
                                               const kt_load_options *options, kt_message *error) {
    kt_rt_shards shards = kt_rt_shards_at(checkpoint_in_memory);
    shards.memory = data ? data : "";
    shards.memory_bytes = data ? bytes : 0;
    shards.source.map = NULL;
    shards.has_sought_config = true; /* it lies in no folder */
    return checkpoint_load(store, &shards, options, error);
}
