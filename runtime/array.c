/* Reference-counted tensor values. */
#include "runtime/internal.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

const char kt_rt_out_of_memory[] = "there is not enough memory";

/* The aligned data follows in the same allocation. */
struct kt_array {
    atomic_size_t references;
    kt_buffer buffer;
    int64_t shape[];
};

/* Zero sizes count as one, so that no stride of a valid shape can overflow. */
bool kt_rt_type_is_valid(const kt_buffer *type) {
    size_t bytes = kt_dtype_size(type->dtype);
    if (!bytes || type->rank < 0 || type->rank > KT_MAX_RANK) return false;
    if (type->rank && !type->shape) return false;
    for (int32_t axis = 0; axis < type->rank; axis++) {
        int64_t size = type->shape[axis];
        if (size < 0 || (uint64_t)size > PTRDIFF_MAX / 2 / bytes) return false;
        if (size) bytes *= (size_t)size;
    }
    return true;
}

size_t kt_buffer_bytes(const kt_buffer *buffer) {
    if (!buffer || !kt_rt_type_is_valid(buffer)) return 0;
    size_t bytes = kt_dtype_size(buffer->dtype);
    for (int32_t axis = 0; axis < buffer->rank; axis++)
        bytes *= (size_t)buffer->shape[axis];
    return bytes;
}

kt_array *kt_array_new(kt_dtype dtype, int32_t rank, const int64_t *shape, const void *data) {
    kt_buffer type = {.dtype = dtype, .rank = rank, .shape = shape};
    if (!kt_rt_type_is_valid(&type)) return NULL;
    size_t bytes = kt_buffer_bytes(&type);
    size_t header = sizeof(kt_array) + (size_t)rank * sizeof *shape;
    size_t total = header + KT_RT_ALIGNMENT + bytes;
    kt_array *array = data ? malloc(total) : calloc(1, total);
    if (!array) return NULL;

    char *start = (char *)array + header;
    atomic_init(&array->references, 1);
    array->buffer = (kt_buffer){dtype, rank, array->shape, start + kt_rt_padding((uintptr_t)start)};
    if (rank) memcpy(array->shape, shape, (size_t)rank * sizeof *shape);
    if (data) memcpy(array->buffer.data, data, bytes);
    return array;
}

kt_array *kt_array_retain(kt_array *array) {
    if (array) atomic_fetch_add_explicit(&array->references, 1, memory_order_relaxed);
    return array;
}

void kt_array_release(kt_array *array) {
    if (array && atomic_fetch_sub(&array->references, 1) == 1) free(array);
}

const kt_buffer *kt_array_buffer(const kt_array *array) {
    return array ? &array->buffer : NULL;
}
