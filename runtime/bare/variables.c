/* An instance's variables: reaching them by name, and noticing when they change. */
#include "runtime/bare/bare.h"

#include <float.h>
#include <string.h>

size_t kt_rt_variable_count(const kt_rt_variable *variable) {
    size_t count = 1;
    for (int axis = 0; axis < variable->rank; axis++)
        count *= (size_t)variable->shape[axis];
    return count;
}

size_t kt_rt_variable_bytes(const kt_rt_variable *variable) {
    return kt_rt_variable_count(variable) * kt_dtype_size((kt_dtype)variable->dtype);
}

int kt_rt_find_variable(const kt_instance *instance, const char *name) {
    for (int i = 0; name && i < instance->program->variable_count; i++)
        if (strcmp(instance->program->variables[i].name, name) == 0) return i;
    return -1;
}

/* Versions only rise, so their sum changes whenever one of them does. */
int64_t kt_rt_refresh(kt_instance *instance, int64_t function, const int64_t *watched) {
    uint32_t stamp = 1, old = instance->stamps[function];
    for (const int64_t *i = watched; *i >= 0; i++)
        stamp += instance->slots[*i].version;
    instance->stamps[function] = stamp;
    return stamp != old;
}

void kt_rt_note_writes(kt_instance *instance, const int64_t *written) {
    for (const int64_t *i = written; *i >= 0; i++)
        instance->slots[*i].version++;
}

static kt_status access_refuse(kt_instance *instance, const char *name, const char *cause) {
    kt_rt_writer out = kt_rt_begin_error(instance);
    kt_rt_put_text(&out, "variable '");
    kt_rt_put_text(&out, name ? name : "");
    kt_rt_put_text(&out, "': ");
    kt_rt_put_text(&out, cause);
    return KT_ERROR_ARGUMENT;
}

static kt_status access_copy(kt_instance *instance, const char *name, kt_dtype dtype, void *values,
                             size_t count, bool writes) {
    if (!instance) return KT_ERROR_ARGUMENT;
    int number = kt_rt_find_variable(instance, name);
    if (number < 0)
        return access_refuse(instance, name,
                             "there is none of this name; weights that no function writes are "
                             "constants on a microcontroller");
    const kt_rt_variable *variable = &instance->program->variables[number];
    if (dtype != variable->dtype || count != kt_rt_variable_count(variable))
        return access_refuse(instance, name, "it has another dtype, or another count of elements");
    if (count && !values) return access_refuse(instance, name, "the values are NULL");
    void *own = instance->frame.variables[number];
    if (count) memmove(writes ? own : values, writes ? values : own, count * kt_dtype_size(dtype));
    instance->slots[number].version += writes;
    instance->error = NULL;
    return KT_OK;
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
