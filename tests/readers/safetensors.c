/* A checkpoint is refused whole, or holds what a save of it gives back. */
#include <string.h>

#include "target.h"

static void check_round_trip(const kt_store *store) {
    kt_message error;
    kt_store *again = kt_store_new();
    const char *path = scratch_path("b.safetensors");
    REQUIRE(kt_store_save(store, path, &error) == KT_OK, error.text);
    REQUIRE(kt_store_load(again, path, KT_LOAD(.add_extra = true), &error) == KT_OK, error.text);
    REQUIRE(kt_store_count(again) == kt_store_count(store), NULL);
    for (size_t i = 0; i < kt_store_count(store); i++) {
        const char *name = kt_store_name(store, i);
        REQUIRE(same_buffers(kt_array_buffer(kt_store_find(store, name)),
                             kt_array_buffer(kt_store_find(again, name))),
                name);
    }
    kt_store_release(again);
}

/* Returns the status of a load into a store with one variable, which a refusal must not change. */
static kt_status check_load(const char *path, const kt_load_options *options) {
    const kt_buffer before = {KT_F32, 1, (int64_t[]){2}, (float[]){1, 2}};
    kt_array *w = kt_array_new(before.dtype, before.rank, before.shape, before.data);
    kt_store *store = kt_store_new();
    kt_store_add(store, "w", w);
    kt_message error;
    kt_status status = kt_store_load(store, path, options, &error);
    if (status != KT_OK) {
        REQUIRE(status == KT_ERROR_FILE && strstr(error.text, "a.safetensors"), error.text);
        REQUIRE(kt_store_count(store) == 1 && same_buffers(kt_array_buffer(w), &before), NULL);
    } else {
        check_round_trip(store);
    }
    kt_array_release(w);
    kt_store_release(store);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = scratch_file("a.safetensors", data, size);
    if (check_load(path, KT_LOAD(.add_extra = true, .allow_missing = true)) == KT_OK)
        check_load(path, NULL);
    return 0;
}
