/* Handing variables to an instance while another thread calls it.
 *
 * An edition is a private instance of the same program, which holds one copy of the variables with
 * their derived buffers. The publisher owns the `draft` and the caller owns the `adopted` one. Each
 * side only ever exchanges its own for the one in between, so neither waits for the other. */
#include "runtime/internal.h"

/* Set in `between` while the caller has not seen that edition. */
enum { EDITION_IS_NEW = 1 };

static kt_instance *exchange_edition(kt_instance *instance, uintptr_t own) {
    uintptr_t other = atomic_exchange_explicit(&instance->between, own, memory_order_acq_rel);
    return (kt_instance *)(other & ~(uintptr_t)EDITION_IS_NEW);
}

static const kt_buffer *published_value(const kt_store *store, const kt_rt_variable *variable) {
    const kt_buffer *value = kt_array_buffer(kt_store_find(store, variable->name));
    return value && !kt_rt_variable_mismatch(variable, value) ? value : NULL;
}

static kt_instance *open_edition(const kt_instance *instance) {
    kt_instance *edition = kt_rt_open(
        instance->program, KT_OPEN(.threads = 1, .flush_denormals = instance->flush_denormals));
    if (edition) edition->frame.isa = instance->frame.isa;
    return edition;
}

kt_status kt_instance_publish(kt_instance *instance, const kt_store *variables) {
    if (!instance || !variables) return KT_ERROR_ARGUMENT;
    const kt_rt_program *program = instance->program;
    for (int64_t i = 0; i < program->variable_count; i++)
        if (!published_value(variables, &program->variables[i])) return KT_ERROR_ARGUMENT;
    if (!instance->draft) instance->draft = open_edition(instance);
    kt_instance *draft = instance->draft;
    if (!draft) return KT_ERROR_MEMORY;

    for (int64_t i = 0; i < program->variable_count; i++) {
        const kt_buffer *value = published_value(variables, &program->variables[i]);
        kt_store_set(draft->store, program->variables[i].name, value->data, kt_buffer_bytes(value));
    }
    kt_rt_enter(draft);
    if (program->prepare) program->prepare(draft);
    kt_rt_leave(draft, false);
    instance->draft = exchange_edition(instance, (uintptr_t)draft | EDITION_IS_NEW);
    return KT_OK;
}

void kt_rt_adopt_edition(kt_instance *instance) {
    if (!(atomic_load_explicit(&instance->between, memory_order_relaxed) & EDITION_IS_NEW)) return;
    kt_instance *edition = exchange_edition(instance, (uintptr_t)instance->adopted);
    instance->adopted = edition;
    instance->frame.variables = edition->frame.variables;
    instance->frame.derived = edition->frame.derived;
    instance->stamps = edition->stamps;
    instance->store = edition->store;
    instance->bound_version = edition->bound_version;
}

void kt_rt_close_editions(kt_instance *instance) {
    kt_rt_close(instance->draft);
    kt_rt_close(instance->adopted);
    kt_rt_close(exchange_edition(instance, 0));
}
