/* Compiling into this process, and calling the result. */
#include <stdlib.h>
#include <string.h>

#include "codegen/loader.h"
#include "driver/compile.h"
#include "driver/files.h"
#include "driver/profile.h"
#include "frontend/api.h"
#include "ir/data_sizes.h"
#include "keratin/inspect.h"
#include "runtime/for_compiler.h"

typedef struct {
    size_t bytes;  /* at the most */
    kt_ints shape; /* as the latest call left it; without items unless it depends on data */
} module_output;

typedef struct {
    const char *name;
    module_entry *entry;
    size_t size_count, input_count, output_count;
    void **arguments;
    bool communicates;
    size_t state_count, shape_count; /* the shapes are outputs of the code, but not of a call */
    module_output *outputs;
} module_function;

struct kt_module {
    arena memory;
    loaded_code *code;
    const kt_rt_program *descriptor; /* NULL if the module only describes its code */
    kt_open_options open;            /* to open it again after a trim; it holds the store */
    kt_instance *instance;           /* NULL after a trim */
    bool is_published_to;
    kt_communicator communicator;
    VECTOR(module_function) functions;
    profile kernels;
    size_t bytes;
    char error[128]; /* of a call that did not get as far as the code */
};

typedef struct {
    kt_module *module;
    kt_open_options open;
} loading;

static char *gather_data(kt_module *m, const module_plan *plan) {
    char *data = arena_alloc(&m->memory, plan->data_bytes + KT_RT_ALIGNMENT, 1);
    data += -(uintptr_t)data % KT_RT_ALIGNMENT;
    FOR_EACH (piece, plan->data)
        copy_piece(data + piece->offset, piece);
    return data;
}

static const char *entry_name(const compilation *c, size_t number) {
    return text_format(c->memory, "%s.%s", c->plan.name, c->functions[number].name);
}

/* The code has the shapes before the next states. */
static void **output_argument(const module_function *f, size_t index) {
    bool is_state = index >= f->output_count - f->state_count;
    return &f->arguments[f->input_count + index + (is_state ? f->shape_count : 0)];
}

static void describe_outputs(kt_module *m, module_function *f, const ir_function *source) {
    f->state_count = source->state_count;
    f->shape_count = source->shape_count;
    f->output_count -= f->shape_count;
    f->outputs = NEW_ARRAY(&m->memory, module_output, f->output_count);
    void **next_shape = &f->arguments[f->input_count + f->output_count - f->state_count];
    for (size_t i = 0; i < f->output_count; i++) {
        ptrdiff_t result = output_argument(f, i) - f->arguments - (ptrdiff_t)f->input_count;
        const kt_tensor *y = source->body->results.items[result];
        f->outputs[i].bytes = (size_t)most_elements(y) * kt_dtype_size(y->type.dtype);
        if (!ir_output_is_measured(source, i)) continue;
        *next_shape = NEW_ARRAY(&m->memory, int64_t, y->type.rank);
        f->outputs[i].shape = (kt_ints){y->type.rank, *next_shape++};
    }
}

static bool find_functions(kt_module *m, compilation *c, text *error) {
    for (size_t i = 0; i < c->function_count; i++) {
        const ir_function *source = &plan_program(&c->plan, 0, i)->function;
        uintptr_t entry = code_find(m->code, entry_name(c, i), error);
        if (!entry) return false;
        module_function function = {arena_string(&m->memory, source->name), (module_entry *)entry,
                                    source->graph->named_sizes.count,
                                    source->body->parameters.count, source->body->results.count};
        function.arguments =
            NEW_ARRAY(&m->memory, void *, function.input_count + function.output_count);
        describe_outputs(m, &function, source);
        function.communicates = source->fingerprint != 0;
        PUSH(&m->memory, m->functions, function);
    }
    return true;
}

#define RUNTIME_BINDING(name) \
    { #name, (uintptr_t)(name) }

kt_status kt_set_cache_folder(kt_graph *graph, const char *folder) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return api_status(g);
    const char *copy = folder ? arena_string(&g->memory, folder) : NULL;
    if (folder && !copy)
        ir_out_of_memory(g);
    else if (folder && !*folder)
        ir_fail(g, "the folder's name is empty; NULL turns the cache off");
    else
        g->cache_folder = copy;
    return api_status(g);
}

/* Makes its parents. NULL for no cache, as after a dump, which has changed the module. */
static const char *prepare_cache_folder(const compilation *c) {
    const char *folder = getenv("KERATIN_CACHE");
    if (!folder || !*folder)
        folder = c->errors->cache_folder;
    else if (strcmp(folder, "off") == 0)
        folder = NULL;
    if (!folder || compilation_is_dumped()) return NULL;
    char *path = arena_string(c->memory, folder);
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
        path[end - 1] = '\0'; /* or the folder itself would be made, and not as a private one */
    make_folders(c->memory, path);
    return path;
}

static bool link_units(kt_module *m, compilation *c, text *error) {
    const module_plan *plan = &c->plan;
    const uintptr_t *host_addresses = arena_copy(&m->memory, plan->host_addresses.items,
                                                 plan->host_addresses.count, sizeof(uintptr_t));
    const symbol_binding bindings[] = {
        {"host.addresses", (uintptr_t)host_addresses},
        {"data.of.keratin", (uintptr_t)gather_data(m, &c->plan)},
        RUNTIME_BINDING(kt_rt_enter),
        RUNTIME_BINDING(kt_rt_leave),
        RUNTIME_BINDING(kt_rt_fail),
        RUNTIME_BINDING(kt_rt_fail_on),
        RUNTIME_BINDING(kt_rt_refresh),
        RUNTIME_BINDING(kt_rt_note_writes),
        RUNTIME_BINDING(kt_rt_parallel),
        RUNTIME_BINDING(kt_rt_print),
        RUNTIME_BINDING(kt_rt_join),
        RUNTIME_BINDING(kt_rt_communicate),
        RUNTIME_BINDING(kt_rt_replicate),
    };
    const code_unit *units = plan->units.all.items;
    m->code = code_load(units[0].object, bindings, COUNT_OF(bindings), error);
    for (size_t i = 1; m->code && i < plan->units.all.count; i++)
        if (!code_add(m->code, units[i].object, error)) return false;
    return m->code != NULL;
}

static void tell_perf(const kt_module *m, const compilation *c) {
    const char *is_wanted = getenv("KERATIN_PERF");
    if (!is_wanted || !*is_wanted) return;
    FOR_EACH (unit, c->plan.units.all)
        code_tell_perf(m->code, unit->object, unit->anchor ? unit->anchor : entry_name(c, 0));
}

/* Returns the reason for a failure, or NULL. */
static const char *open_instance(kt_module *m, kt_open_options options) {
    const char *reason = "cannot open the module";
    options.error = &reason;
    m->instance = kt_rt_open(m->descriptor, &options);
    return m->instance ? NULL : reason;
}

static void load(compilation *c, text *error) {
    loading *l = c->context;
    kt_module *m = l->module;
    profile_finish(&m->kernels);
    if (!compilation_dump(c, error) ||
        !units_compile(&c->plan.units, prepare_cache_folder(c), error) ||
        !link_units(m, c, error) || !find_functions(m, c, error))
        return;
    tell_perf(m, c);
    const kt_rt_program *descriptor =
        (const kt_rt_program *)code_find(m->code, "keratin_program", error);
    if (!descriptor) return;
    m->bytes = descriptor->workspace_bytes + descriptor->scratch_bytes + descriptor->derived_bytes;
    if (c->options.describe_only) return;

    m->descriptor = descriptor;
    const char *reason = open_instance(m, l->open);
    if (reason) text_printf(error, "%s", reason);
    m->open = l->open;
    kt_store_retain(m->open.store);
    /* The first acts once, and the others need not outlast kt_jit. */
    m->open.seed = 0;
    m->open.cpu = NULL;
    m->open.communicator = NULL;
}

/* Otherwise the code has to bring the first values of those that are missing. */
static bool has_all_of(const kt_store *other, const kt_store *own) {
    for (size_t i = 0; other != own && i < kt_store_count(own); i++)
        if (!kt_store_find(other, kt_store_name(own, i))) return false;
    return true;
}

static kt_module *jit(compilation *c) {
    loading l;
    if (!kt_rt_read_options(&l.open, sizeof l.open, c->options.open)) {
        ir_fail(c->errors,
                "the open options have no size, or set a field that this version does not know");
        return NULL;
    }
    if (c->options.object) {
        ir_fail(c->errors, "the option `object` is for kt_emit_object");
        return NULL;
    }
    kt_module *m = l.module = calloc(1, sizeof *m);
    if (!m) {
        ir_out_of_memory(c->errors);
        return NULL;
    }
    kt_store *own = c->functions->graph->store;
    l.open.size = sizeof l.open;
    if (!l.open.store) l.open.store = own;
    if (!l.open.communicator) l.open.communicator = c->functions->graph->communicator;
    kt_rt_read_communicator(&m->communicator, l.open.communicator); /* opening checks it */
    m->kernels = (profile){&m->memory, c->options.profile};
    step_timer timer = profile_timer(&m->kernels);
    c->plan = (module_plan){"keratin", .embeds_variables = !has_all_of(l.open.store, own),
                            .timer = &timer};
    c->system = platform_find(NULL, NULL);
    if (!c->options.cpu) c->options.cpu = "native";
    c->finish = load;
    c->context = &l;
    c->kept = &m->memory;
    if (compilation_run(c)) return m;
    kt_module_free(m);
    return NULL;
}

kt_module *driver_jit(kt_graph *errors, const ir_function *functions, size_t count,
                      const kt_compile_options *options) {
    compilation c = {errors, functions, count};
    if (options) c.options = *options;
    return jit(&c);
}

kt_module *kt_jit(kt_graph *graph, const kt_compile_options *options) {
    API_BEGIN(graph, KT_NO_TENSORS);
    compilation c;
    return !call.poison && compilation_begin(&c, g, options) ? jit(&c) : NULL;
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
    const char *reason = module->instance ? NULL : open_instance(module, module->open);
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
            *output_argument(f, i) = outputs[i];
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
