/* An instance's variables from outside its code: one at a time, or all as a checkpoint. */
#include "runtime/by_name.h"
#include "runtime/internal.h"

#include <string.h>

/* Takes up published variables first, as a call would. */
static kt_store *access_begin(kt_instance *instance) {
    kt_rt_adopt_snapshot(instance);
    return instance->store;
}

static kt_status access_end(kt_instance *instance, kt_status status) {
    instance->error = status == KT_OK ? NULL : instance->message.text;
    return status;
}

KT_RT_COLD kt_status kt_instance_save(kt_instance *instance, const char *path) {
    if (!instance) return KT_ERROR_ARGUMENT;
    return access_end(instance, kt_store_save(access_begin(instance), path, &instance->message));
}

KT_RT_COLD kt_status kt_instance_load(kt_instance *instance, const char *path) {
    if (!instance) return KT_ERROR_ARGUMENT;
    return access_end(instance,
                      kt_store_load(access_begin(instance), path, NULL, &instance->message));
}

KT_RT_COLD kt_status kt_instance_save_to_memory(kt_instance *instance, void *data, size_t capacity,
                                                size_t *bytes) {
    if (!instance) return KT_ERROR_ARGUMENT;
    return access_end(instance, kt_store_save_to_memory(access_begin(instance), data, capacity,
                                                        bytes, &instance->message));
}

KT_RT_COLD kt_status kt_instance_load_from_memory(kt_instance *instance, const void *data,
                                                  size_t bytes) {
    if (!instance) return KT_ERROR_ARGUMENT;
    return access_end(instance, kt_store_load_from_memory(access_begin(instance), data, bytes, NULL,
                                                          &instance->message));
}

KT_RT_COLD kt_status kt_rt_refuse_variable(kt_instance *instance, const char *name,
                                           const char *cause) {
    snprintf(instance->message.text, sizeof instance->message.text, "variable '%.160s': %s",
             name ? name : "", cause);
    return access_end(instance, KT_ERROR_ARGUMENT);
}

KT_RT_COLD kt_status kt_rt_copy_variable(kt_instance *instance, const char *name, kt_dtype dtype,
                                         void *values, size_t count, bool writes) {
    if (!instance) return KT_ERROR_ARGUMENT;
    kt_array *array = kt_store_find(access_begin(instance), name);
    if (!array) return kt_rt_refuse_variable(instance, name, "there is none of this name");
    const kt_buffer *type = kt_rt_array_type(array);
    size_t bytes = kt_buffer_bytes(type), own_count = bytes / kt_dtype_size(type->dtype);
    if (dtype != type->dtype || count != own_count) {
        char cause[100];
        const char *given = kt_dtype_name(dtype);
        snprintf(cause, sizeof cause, "it holds %zu of %s, not %zu of %s", own_count,
                 kt_dtype_name(type->dtype), count, given ? given : "no dtype");
        return kt_rt_refuse_variable(instance, name, cause);
    }
    if (bytes && !values) return kt_rt_refuse_variable(instance, name, "the values are NULL");
    void *own = kt_rt_array_borrow(array, writes);
    if (!own) return kt_rt_refuse_variable(instance, name, "it is read-only");
    if (bytes) memmove(writes ? own : values, writes ? values : own, bytes);
    kt_rt_array_return(array, writes);
    return access_end(instance, KT_OK);
}
