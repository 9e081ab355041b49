/* An instance's variables from outside its code: one at a time, or all as a checkpoint. */
#include "runtime/internal.h"

#include <float.h>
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

KT_RT_COLD static kt_status access_refuse(kt_instance *instance, const char *name,
                                          const char *cause) {
    snprintf(instance->message.text, sizeof instance->message.text, "variable '%.160s': %s",
             name ? name : "", cause);
    return access_end(instance, KT_ERROR_ARGUMENT);
}

KT_RT_COLD static kt_status access_copy(kt_instance *instance, const char *name, kt_dtype dtype,
                                        void *values, size_t count, bool writes) {
    if (!instance) return KT_ERROR_ARGUMENT;
    kt_array *array = kt_store_find(access_begin(instance), name);
    if (!array) return access_refuse(instance, name, "there is none of this name");
    const kt_buffer *type = kt_rt_array_type(array);
    size_t bytes = kt_buffer_bytes(type), own_count = bytes / kt_dtype_size(type->dtype);
    if (dtype != type->dtype || count != own_count) {
        char cause[100];
        const char *given = kt_dtype_name(dtype);
        snprintf(cause, sizeof cause, "it holds %zu of %s, not %zu of %s", own_count,
                 kt_dtype_name(type->dtype), count, given ? given : "no dtype");
        return access_refuse(instance, name, cause);
    }
    if (bytes && !values) return access_refuse(instance, name, "the values are NULL");
    void *own = kt_rt_array_borrow(array, writes);
    if (!own) return access_refuse(instance, name, "it is read-only");
    if (bytes) memmove(writes ? own : values, writes ? values : own, bytes);
    kt_rt_array_return(array, writes);
    return access_end(instance, KT_OK);
}

kt_status kt_instance_get_variable(kt_instance *instance, const char *name, kt_dtype dtype,
                                   void *values, size_t count) {
    return access_copy(instance, name, dtype, values, count, false);
}

kt_status kt_instance_set_variable(kt_instance *instance, const char *name, kt_dtype dtype,
                                   const void *values, size_t count) {
    return access_copy(instance, name, dtype, (void *)values, count, true);
}

/* Keras keeps its rate in f32, and the optimizers of the C API theirs in f64. */
kt_status kt_instance_get_learning_rate(kt_instance *instance, const char *name, double *rate) {
    float narrow = 0;
    if (!rate || access_copy(instance, name, KT_F32, &narrow, 1, false) != KT_OK)
        return access_copy(instance, name, KT_F64, rate, 1, false);
    *rate = narrow;
    return KT_OK;
}

kt_status kt_instance_set_learning_rate(kt_instance *instance, const char *name, double rate) {
    if (!instance) return KT_ERROR_ARGUMENT;
    if (!(rate >= 0 && rate <= FLT_MAX))
        return access_refuse(instance, name, "a learning rate must be finite, and not negative");
    if (access_copy(instance, name, KT_F32, &(float){(float)rate}, 1, true) == KT_OK) return KT_OK;
    return access_copy(instance, name, KT_F64, &rate, 1, true);
}
