/* An archive is refused by name and adds nothing, or gives the same tensors a second time. */
#include <string.h>

#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = scratch_file("a.npz", data, size);
    kt_message error;
    kt_store *added = kt_store_new(), *filled = kt_store_new();
    if (kt_store_import(added, path, KT_LOAD(.add_extra = true), &error) != KT_OK) {
        REQUIRE(strstr(error.text, "a.npz") && !kt_store_count(added), error.text);
    } else {
        for (size_t i = 0; i < kt_store_count(added); i++) {
            const kt_buffer *value = kt_array_buffer(kt_store_find(added, kt_store_name(added, i)));
            kt_array *zeros = kt_array_new(value->dtype, value->rank, value->shape, NULL);
            kt_store_add(filled, kt_store_name(added, i), zeros);
            kt_array_release(zeros);
        }
        REQUIRE(kt_store_import(filled, path, NULL, &error) == KT_OK, error.text);
    }
    for (size_t i = 0; i < kt_store_count(added); i++) {
        const char *name = kt_store_name(added, i);
        REQUIRE(same_buffers(kt_array_buffer(kt_store_find(added, name)),
                             kt_array_buffer(kt_store_find(filled, name))),
                name);
    }
    kt_store_release(added);
    kt_store_release(filled);
    return 0;
}
