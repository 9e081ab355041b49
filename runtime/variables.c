/* An instance's hold on the variables of its store, and noticing when they change. */
#include "runtime/array.h"

const char *kt_rt_variable_mismatch(const kt_rt_variable *variable, const kt_buffer *value) {
    if (value->dtype != variable->dtype) return "a variable in the store has another dtype";
    bool same_shape = value->rank == variable->rank;
    for (int32_t axis = 0; same_shape && axis < value->rank; axis++)
        same_shape = value->shape[axis] == variable->shape[axis];
    return same_shape ? NULL : "a variable in the store has another shape";
}

static const char *binding_refusal(const kt_rt_variable *variable, const kt_array *value) {
    if (variable->is_written && kt_array_is_read_only(value))
        return "a function writes a variable that is read-only in the store";
    return kt_rt_variable_mismatch(variable, kt_rt_array_type(value));
}

static const char *bind_variable(kt_store *store, const kt_rt_variable *variable,
                                 kt_rt_binding *binding) {
    if (!kt_store_find(store, variable->name)) {
        kt_array *value = kt_rt_weight_new(variable);
        kt_store_add(store, variable->name, value); /* another thread may get there first */
        kt_array_release(value);
    }
    kt_array *value = kt_store_find(store, variable->name);
    const char *error = value ? binding_refusal(variable, value) : kt_rt_out_of_memory;
    if (error || !variable->layout) return error;
    binding->form = kt_rt_weight_open(value, variable);
    return binding->form ? NULL : kt_rt_out_of_memory;
}

KT_RT_COLD const char *kt_rt_bind_variables(kt_instance *instance) {
    const kt_rt_program *program = instance->program;
    const char *error = NULL;
    /* Look before adding, so that a store which is refused stays as it was. */
    for (int64_t i = 0; !error && i < program->variable_count; i++) {
        const kt_array *value = kt_store_find(instance->store, program->variables[i].name);
        if (value) error = binding_refusal(&program->variables[i], value);
    }
    for (int64_t i = 0; !error && i < program->variable_count; i++)
        error = bind_variable(instance->store, &program->variables[i], &instance->bindings[i]);
    if (!error) kt_rt_locate_variables(instance);
    return error;
}

void kt_rt_locate_variables(kt_instance *instance) {
    instance->bound_version = kt_rt_store_load_version(instance->store);
    for (int64_t i = 0; i < instance->program->variable_count; i++) {
        const kt_rt_variable *variable = &instance->program->variables[i];
        kt_array *value = instance->bindings[i].array =
            kt_store_find(instance->store, variable->name);
        if (!variable->layout)
            instance->frame.variables[i] = kt_rt_array_pin(value, variable->is_written);
    }
}

KT_RT_COLD void kt_rt_unbind_variables(kt_instance *instance) {
    kt_store *store = instance->first_store;
    for (int64_t i = 0; i < instance->program->variable_count; i++) {
        struct weight_form *form = instance->first_bindings[i].form;
        kt_array *value = form ? kt_store_find(store, instance->program->variables[i].name) : NULL;
        if (value)
            kt_rt_weight_close(value, form,
                               !kt_rt_store_is_shared(store) && !kt_rt_array_is_shared(value));
    }
}

/* Versions only rise, so their sum changes whenever one of them does. */
int64_t kt_rt_refresh(kt_instance *instance, int64_t function, const int64_t *watched) {
    uint64_t stamp = 1;
    for (const int64_t *i = watched; *i >= 0; i++)
        stamp += atomic_load_explicit(&instance->bindings[*i].array->version, memory_order_acquire);
    if (stamp == instance->stamps[function]) return false;
    instance->stamps[function] = stamp;
    for (const int64_t *i = watched; *i >= 0; i++) {
        const kt_rt_binding *binding = &instance->bindings[*i];
        if (binding->form)
            instance->frame.variables[*i] =
                (void *)kt_rt_weight_data(binding->array, binding->form);
    }
    return true;
}

/* Two writers at once may count as one, which is still a change. */
void kt_rt_array_touch(kt_array *array) {
    uint64_t version = atomic_load_explicit(&array->version, memory_order_relaxed);
    atomic_store_explicit(&array->version, version + 1, memory_order_release);
}

void kt_rt_note_writes(kt_instance *instance, const int64_t *written) {
    for (const int64_t *i = written; *i >= 0; i++)
        kt_rt_array_touch(instance->bindings[*i].array);
}
