/* Compiling into this process. */
#include <stdlib.h>
#include <string.h>

#include "driver/files.h"
#include "driver/loaded.h"
#include "frontend/api.h"
#include "ir/data_sizes.h"
#include "runtime/for_compiler.h"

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

static void describe_outputs(kt_module *m, module_function *f, const ir_function *source) {
    f->state_count = source->state_count;
    f->shape_count = source->shape_count;
    f->output_count -= f->shape_count;
    f->outputs = NEW_ARRAY(&m->memory, module_output, f->output_count);
    void **next_shape = &f->arguments[f->input_count + f->output_count - f->state_count];
    for (size_t i = 0; i < f->output_count; i++) {
        ptrdiff_t result = module_output_argument(f, i) - f->arguments - (ptrdiff_t)f->input_count;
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
    const char *reason = module_open_instance(m, l->open);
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
