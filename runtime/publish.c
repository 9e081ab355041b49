/* Handing variables to an instance while another thread calls it.
 *
 * A snapshot is a private instance of the same program, which holds one copy of the variables with
 * their derived buffers. The publisher owns the `spare` and the caller owns the `adopted` one. Each
 * side only ever exchanges its own for the one in between, so neither waits for the other. */
#include "runtime/internal.h"

/* Set in `between` while the caller has not seen that snapshot. */
enum { SNAPSHOT_IS_NEW = 1 };

static kt_instance *exchange_snapshot(kt_instance *instance, uintptr_t own) {
    uintptr_t other = atomic_exchange_explicit(&instance->between, own, memory_order_acq_rel);
    return (kt_instance *)(other & ~(uintptr_t)SNAPSHOT_IS_NEW);
}

static kt_array *published_value(const kt_store *store, const kt_rt_variable *variable) {
    kt_array *value = kt_store_find(store, variable->name);
    return value && !kt_rt_variable_mismatch(variable, kt_rt_array_type(value)) ? value : NULL;
}

static kt_instance *open_snapshot(const kt_instance *instance) {
    kt_instance *snapshot = kt_rt_open(
        instance->program, KT_OPEN(.threads = 1, .flush_denormals = instance->flush_denormals));
    if (snapshot) snapshot->frame.level = instance->frame.level;
    return snapshot;
}

kt_status kt_instance_publish(kt_instance *instance, const kt_store *variables) {
    if (!instance || !variables) return KT_ERROR_ARGUMENT;
    const kt_rt_program *program = instance->program;
    for (int64_t i = 0; i < program->variable_count; i++)
        if (!published_value(variables, &program->variables[i])) return KT_ERROR_ARGUMENT;
    if (!instance->spare) instance->spare = open_snapshot(instance);
    kt_instance *spare = instance->spare;
    if (!spare) return KT_ERROR_MEMORY;

    for (int64_t i = 0; i < program->variable_count; i++) {
        kt_array *value = published_value(variables, &program->variables[i]);
        kt_store_set(spare->store, program->variables[i].name, kt_rt_array_borrow(value, false),
                     kt_buffer_bytes(kt_rt_array_type(value)));
        kt_rt_array_return(value, false);
    }
    kt_rt_enter(spare);
    if (program->prepare) program->prepare(spare);
    kt_rt_leave(spare);
    instance->spare = exchange_snapshot(instance, (uintptr_t)spare | SNAPSHOT_IS_NEW);
    return KT_OK;
}

void kt_rt_adopt_snapshot(kt_instance *instance) {
    if (!(atomic_load_explicit(&instance->between, memory_order_relaxed) & SNAPSHOT_IS_NEW)) return;
    kt_instance *snapshot = exchange_snapshot(instance, (uintptr_t)instance->adopted);
    instance->adopted = snapshot;
    instance->frame.variables = snapshot->frame.variables;
    instance->frame.derived = snapshot->frame.derived;
    instance->bindings = snapshot->bindings;
    instance->bound_version = snapshot->bound_version;
    instance->stamps = snapshot->stamps;
    instance->store = snapshot->store;
    instance->bound_version = snapshot->bound_version;
}

void kt_rt_close_snapshots(kt_instance *instance) {
    kt_rt_close(instance->spare);
    kt_rt_close(instance->adopted);
    kt_rt_close(exchange_snapshot(instance, 0));
}
