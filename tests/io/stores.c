#include "stores.h"

#include <stdio.h>
#include <string.h>

void add(kt_store *store, const char *name, kt_dtype dtype, kt_ints shape, const void *data) {
    kt_array *value = kt_array_new(dtype, (int32_t)shape.count, shape.items, data);
    cr_assert_eq(kt_store_add(store, name, value), KT_OK);
    kt_array_release(value);
}

float *floats_of(const kt_store *store, const char *name) {
    return kt_array_buffer(kt_store_find(store, name))->data;
}

float first_float(const kt_store *store, const char *name) {
    return *floats_of(store, name);
}

kt_store *pair(float a, float b) {
    kt_store *store = kt_store_new();
    add(store, "a", KT_F32, KT_SHAPE(1), &a);
    add(store, "b", KT_F32, KT_SHAPE(1), &b);
    return store;
}

void write_safetensors(const char *path, const char *header, const void *data, size_t bytes) {
    FILE *file = fopen(path, "wb");
    uint64_t length = strlen(header);
    fwrite(&length, sizeof length, 1, file);
    fputs(header, file);
    fwrite(data, 1, bytes, file);
    fclose(file);
}
