/* Reference-counted tensor values. */
#include "runtime/array.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

const char kt_rt_out_of_memory[] = "there is not enough memory";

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

/* The data is the `room` that follows the shape, and is not aligned yet. */
static kt_array *array_allocate(const kt_buffer *type, size_t room, bool is_zeroed) {
    size_t shape_bytes = (size_t)type->rank * sizeof *type->shape;
    size_t header = sizeof(kt_array) + shape_bytes;
    kt_array *array = is_zeroed ? calloc(1, header + room) : malloc(header + room);
    if (!array) return NULL;
    *array = (kt_array){.references = 1, .access = ARRAY_WRITABLE, .version = 1};
    array->buffer = (kt_buffer){type->dtype, type->rank, array->shape, (char *)array + header};
    if (type->rank) memcpy(array->shape, type->shape, shape_bytes);
    return array;
}

kt_array *kt_array_new(kt_dtype dtype, int32_t rank, const int64_t *shape, const void *data) {
    kt_buffer type = {.dtype = dtype, .rank = rank, .shape = shape};
    if (!kt_rt_type_is_valid(&type)) return NULL;
    size_t bytes = kt_buffer_bytes(&type);
    kt_array *array = array_allocate(&type, KT_RT_ALIGNMENT + bytes, !data);
    if (!array) return NULL;
    char *start = array->buffer.data;
    array->buffer.data = start + kt_rt_padding((uintptr_t)start);
    if (data) memcpy(array->buffer.data, data, bytes);
    return array;
}

kt_array *kt_array_wrap(kt_dtype dtype, int32_t rank, const int64_t *shape, const void *data,
                        kt_release_callback *release, void *user) {
    kt_buffer type = {.dtype = dtype, .rank = rank, .shape = shape};
    if (!kt_rt_type_is_valid(&type) || !data || (uintptr_t)data % kt_dtype_size(dtype)) return NULL;
    kt_array *array = array_allocate(&type, 0, false);
    if (!array) return NULL;
    array->access = ARRAY_READ_ONLY;
    array->release = release;
    array->user = user;
    array->buffer.data = (void *)data;
    return array;
}

static void array_release_file(void *file) {
    kt_array_release(file);
}

kt_array *kt_rt_array_in_file(const kt_buffer *type, kt_array *file, uint64_t offset) {
    kt_array *array = kt_array_wrap(type->dtype, type->rank, type->shape,
                                    (char *)file->buffer.data + offset, array_release_file, file);
    if (!array) return NULL;
    kt_array_retain(file);
    array->access = ARRAY_AS_IN_FILE;
    return array;
}

bool kt_array_is_read_only(const kt_array *array) {
    return array && array->access == ARRAY_READ_ONLY;
}

bool kt_rt_array_is_shared(const kt_array *array) {
    return array->references > 1;
}

kt_array *kt_array_retain(kt_array *array) {
    if (array) atomic_fetch_add_explicit(&array->references, 1, memory_order_relaxed);
    return array;
}

void kt_array_release(kt_array *array) {
    if (!array || atomic_fetch_sub(&array->references, 1) != 1) return;
    if (array->release) array->release(array->user);
    free(array->forms); /* only one that no instance got to open */
    free(array);
}

const kt_buffer *kt_rt_array_type(const kt_array *array) {
    return array ? &array->buffer : NULL;
}
