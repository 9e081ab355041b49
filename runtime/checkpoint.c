/* Saving a store as safetensors, and loading one. */
#include "runtime/shards.h"

static kt_status checkpoint_refuse(kt_message *error, kt_status status, const char *path,
                                   const char *tensor, const char *cause) {
    kt_rt_describe_failure(error, "save", path, tensor, cause);
    return status;
}

kt_status kt_store_save(const kt_store *store, const char *path, kt_message *error) {
    if (!store || !path)
        return checkpoint_refuse(error, KT_ERROR_ARGUMENT, path, NULL,
                                 "the store or the path is NULL");
    if (kt_store_find(store, KT_RT_METADATA_KEY))
        return checkpoint_refuse(error, KT_ERROR_ARGUMENT, path, KT_RT_METADATA_KEY,
                                 "safetensors reserves this name");
    const char *cause = kt_rt_os_replace_file(path, kt_rt_safetensors_write, store);
    return cause ? checkpoint_refuse(error, KT_ERROR_FILE, path, NULL, cause) : KT_OK;
}

kt_status kt_store_load(kt_store *store, const char *path, const kt_load_options *options,
                        kt_message *error) {
    kt_rt_shards shards = kt_rt_shards_at(path);
    kt_status status = kt_rt_load(store, &shards.source, options, error);
    kt_rt_shards_close(&shards);
    return status;
}
