/* Calling a module, asking it about itself, and freeing it. */
#include "driver/loaded.h"

#include <stdlib.h>
#include <string.h>

#include "keratin/inspect.h"
#include "runtime/for_compiler.h"

/* The code has the shapes before the next states. */
void **module_output_argument(const module_function *f, size_t index) {
    bool is_state = index >= f->output_count - f->state_count;
    return &f->arguments[f->input_count + index + (is_state ? f->shape_count : 0)];
}

const char *module_open_instance(kt_module *m, kt_open_options options) {
    const char *reason = "cannot open the module";
    options.error = &reason;
    m->instance = kt_rt_open(m->descriptor, &options);
    return m->instance ? NULL : reason;
}

static kt_status refuse(kt_module *m, const char *reason, const char *function) {
    text_printf(&(text){.chars = m->error, .capacity = sizeof m->error}, "call of '%s': %s",
                function ? function : "", reason);
    return KT_ERROR_ARGUMENT;
}

static kt_status refuse_arguments(kt_module *m, const char *reason, const module_function *f) {
    kt_status status = refuse(m, reason, f->name);
    if (f->communicates) kt_rt_ranks_fail(&m->communicator, status, m->error);
    return status;
}

kt_status kt_call(kt_module *module, const char *function, const int64_t *sizes,
                  const void *const *inputs, void *const *outputs) {
    if (!module) return KT_ERROR_ARGUMENT;
    *module->error = '\0';
    if (!module->descriptor) return refuse(module, "the module only describes its code", function);
    const char *reason = module->instance ? NULL : module_open_instance(module, module->open);
    if (reason) {
        refuse(module, reason, function);
        return KT_ERROR_MEMORY; /* nothing else has changed since it last opened */
    }
    FOR_EACH (f, module->functions) {
        if (!function || strcmp(f->name, function) != 0) continue;
        if (f->size_count && !sizes)
            return refuse_arguments(module, "it has open sizes, and `sizes` is NULL", f);
        if ((f->input_count && !inputs) || (f->output_count && !outputs))
            return refuse_arguments(module, "`inputs` or `outputs` is NULL", f);
        for (size_t i = 0; i < f->input_count; i++)
            f->arguments[i] = (void *)inputs[i];
        for (size_t i = 0; i < f->output_count; i++)
            *module_output_argument(f, i) = outputs[i];
        return f->entry(module->instance, sizes, f->arguments);
    }
    return refuse(module, "the module has no such function", function);
}

static module_output find_output(const kt_module *m, const char *function, size_t index) {
    if (m && function)
        FOR_EACH (f, m->functions)
            if (strcmp(f->name, function) == 0 && index < f->output_count) return f->outputs[index];
    return (module_output){0};
}

size_t kt_output_bytes(const kt_module *module, const char *function, size_t index) {
    return find_output(module, function, index).bytes;
}

kt_ints kt_output_shape(const kt_module *module, const char *function, size_t index) {
    return find_output(module, function, index).shape;
}

static bool is_trimmed(const kt_module *m) {
    return m->descriptor && !m->instance;
}

const char *kt_module_error(const kt_module *module) {
    if (!module) return "the module is NULL";
    if (*module->error) return module->error;
    return is_trimmed(module) ? NULL : kt_instance_error(module->instance);
}

kt_store *kt_module_store(const kt_module *module) {
    if (!module) return NULL;
    return is_trimmed(module) ? module->open.store : kt_instance_store(module->instance);
}

kt_status kt_module_publish(kt_module *module, const kt_store *variables) {
    kt_status status = kt_instance_publish(module ? module->instance : NULL, variables);
    if (module && status == KT_OK) module->is_published_to = true;
    return status;
}

size_t kt_module_memory(const kt_module *module) {
    return module ? module->bytes : 0;
}

/* Why a new instance could not take the place of the present one, or NULL. */
static const char *trim_refusal(const kt_module *m) {
    if (m->open.memory) return "it lies in the caller's memory";
    if (m->is_published_to) return "it holds published variables";
    FOR_EACH (f, m->functions)
        if (f->communicates) return "it communicates with other ranks";
    return NULL;
}

kt_status kt_module_trim(kt_module *module) {
    if (!module) return KT_ERROR_ARGUMENT;
    const char *reason = trim_refusal(module);
    if (reason) {
        snprintf(module->error, sizeof module->error, "cannot trim the module: %s", reason);
        return KT_ERROR_ARGUMENT;
    }
    kt_rt_close(module->instance);
    module->instance = NULL;
    return KT_OK;
}

bool kt_module_profile(const kt_module *module, size_t index, kt_kernel_profile *line) {
    return module && line && profile_read(&module->kernels, index, line);
}

const char *kt_module_dot(const kt_module *module) {
    return module ? module->kernels.drawing.chars : NULL;
}

void kt_module_free(kt_module *module) {
    if (!module) return;
    kt_rt_close(module->instance);
    kt_store_release(module->open.store);
    code_free(module->code);
    arena_free(&module->memory);
    free(module);
}
