/* Small stores, and safetensors files written by hand. */
#ifndef TESTS_IO_STORES_H
#define TESTS_IO_STORES_H

#include "folder.h"

void add(kt_store *store, const char *name, kt_dtype dtype, kt_ints shape, const void *data);
float *floats_of(const kt_store *store, const char *name);
float first_float(const kt_store *store, const char *name);

/* The variables "a" and "b", each f32[1]. */
kt_store *pair(float a, float b);

/* The header is not padded, so its length decides how the data is aligned. */
void write_safetensors(const char *path, const char *header, const void *data, size_t bytes);

#define TENSOR(name, dtype, shape, range) \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" range "]}"

#endif
