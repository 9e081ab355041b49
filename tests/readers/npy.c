/* A .npy file is refused by name, or holds what a save of it gives back, and converts or not. */
#include <string.h>

#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kt_message error;
    kt_array *array = kt_npy_load(scratch_file("a.npy", data, size), &error);
    if (!array) {
        REQUIRE(strstr(error.text, "a.npy") && !strstr(error.text, "memory"), error.text);
        return 0;
    }
    const kt_buffer *value = kt_array_buffer(array);
    REQUIRE(kt_npy_save(scratch_path("b.npy"), value, &error) == KT_OK, error.text);
    kt_array *again = kt_npy_load(scratch_path("b.npy"), &error);
    REQUIRE(same_buffers(value, kt_array_buffer(again)), again ? NULL : error.text);
    kt_array_release(again);
    for (kt_dtype dtype = KT_BOOL; dtype <= KT_F64; dtype++) {
        kt_array *converted = kt_array_convert(value, dtype, &error);
        REQUIRE(converted || !strstr(error.text, "memory"), error.text);
        kt_array_release(converted);
    }
    kt_array_release(array);
    return 0;
}
