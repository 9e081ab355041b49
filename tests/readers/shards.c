/* The bytes are both the index and the config.json of a checkpoint with two shards. A load gives
 * each variable its own tensor's value, or is refused and changes none. */
#include "target.h"

static kt_store *store_of(const char *const *names, float value) {
    kt_store *store = kt_store_new();
    for (; *names; names++) {
        kt_array *array = kt_array_new(KT_F32, 1, (int64_t[]){1}, &value);
        kt_store_add(store, *names, array);
        kt_array_release(array);
    }
    return store;
}

static void write_shard(const char *file, const char *name, float value) {
    kt_store *store = store_of((const char *[]){name, NULL}, value);
    REQUIRE(kt_store_save(store, scratch_path(file), NULL) == KT_OK, file);
    kt_store_release(store);
}

static float value_of(const kt_store *store, const char *name) {
    return *(const float *)kt_array_buffer(kt_store_find(store, name))->data;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    write_shard("1", "embed.weight", 1);
    write_shard("2", "norm.bias", 2);
    scratch_file("config.json", data, size);
    const char *index = scratch_file("index.json", data, size);
    kt_store *store =
        store_of((const char *[]){"embed.weight", "norm.bias", "head.weight", NULL}, 0);
    kt_message error = {""};
    float loaded = kt_store_load(store, index, KT_LOAD(.map = size % 2), &error) == KT_OK;
    REQUIRE(value_of(store, "embed.weight") == loaded && value_of(store, "head.weight") == loaded &&
                value_of(store, "norm.bias") == 2 * loaded,
            error.text);
    kt_store_release(store);
    return 0;
}
