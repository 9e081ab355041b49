/* An instance's variables: reaching them by name, and noticing when they change. */
#include "runtime/bare/bare.h"
#include "runtime/by_name.h"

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

kt_status kt_rt_refuse_variable(kt_instance *instance, const char *name, const char *cause) {
    kt_rt_writer out = kt_rt_begin_error(instance);
    kt_rt_put_text(&out, "variable '");
    kt_rt_put_text(&out, name ? name : "");
    kt_rt_put_text(&out, "': ");
    kt_rt_put_text(&out, cause);
    return KT_ERROR_ARGUMENT;
}

kt_status kt_rt_copy_variable(kt_instance *instance, const char *name, kt_dtype dtype, void *values,
                              size_t count, bool writes) {
    if (!instance) return KT_ERROR_ARGUMENT;
    int number = kt_rt_find_variable(instance, name);
    if (number < 0)
        return kt_rt_refuse_variable(
            instance, name,
            "there is none of this name; weights that no function writes are "
            "constants on a microcontroller");
    const kt_rt_variable *variable = &instance->program->variables[number];
    if (dtype != variable->dtype || count != kt_rt_variable_count(variable))
        return kt_rt_refuse_variable(instance, name,
                                     "it has another dtype, or another count of elements");
    if (count && !values) return kt_rt_refuse_variable(instance, name, "the values are NULL");
    void *own = instance->frame.variables[number];
    if (count) memmove(writes ? own : values, writes ? values : own, count * kt_dtype_size(dtype));
    instance->slots[number].version += writes;
    instance->error = NULL;
    return KT_OK;
}
