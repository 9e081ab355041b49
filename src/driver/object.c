/* Compiling ahead of time, to NAME.o, NAME.h and the files that may go with them. */
#include "driver/object.h"

#include <string.h>
#include <sys/stat.h>

#include "codegen/es_module.h"
#include "codegen/header.h"
#include "driver/files.h"
#include "frontend/api.h"
#include "frontend/variables.h"
#include "runtime/for_compiler.h"

/* Code reaches its data by 32-bit offsets. */
static const int64_t most_data_bytes = ((int64_t)1 << 31) - (64 << 20);

static const char *path_with(const emission *e, const char *ending) {
    return text_format(e->c.memory, "%s%s", e->path, ending);
}

static const char *add_draft(emission *e, const char *path, text *error) {
    return file_set_add(&e->drafts, e->c.memory, path, error);
}

/* Lists a file in the report if its draft `is_written`, and returns that. */
static bool note_file(emission *e, const char *path, const char *draft, bool is_written) {
    struct stat facts;
    if (is_written && stat(draft, &facts) == 0)
        PUSH(e->c.kept, e->files, (kt_object_file){arena_string(e->c.kept, path), facts.st_size});
    return is_written;
}

static bool write_whole(emission *e, const char *path, bytes contents, text *error) {
    const char *draft = add_draft(e, path, error);
    return note_file(e, path, draft, draft && write_bytes(draft, contents, error));
}

static bool write_text(emission *e, const char *ending, const text *contents, text *error) {
    return write_whole(e, path_with(e, ending), (bytes){contents->chars, contents->length}, error);
}

/* LLVM ends the process if a write fails. So it writes only an object that is too large to hold in
 * memory, and only once the disk has shown that it has the room. */
static bool write_draft(const emission *e, const char *draft, text *error) {
    const compilation *c = &e->c;
    int64_t ample_code_bytes = 16 << 20;
    if (c->plan.data_bytes > ample_code_bytes)
        return reserve_file(draft, c->plan.data_bytes + ample_code_bytes, error) &&
               machine_write_object(c->machine, draft, error);
    return write_bytes(draft, machine_emit(c->machine, EMIT_OBJECT, error), error);
}

/* LLVM leaves room for the data, which then goes straight from the store into the file. It cannot
 * tell where that room lies in WebAssembly. */
static bool write_object(emission *e, text *error) {
    compilation *c = &e->c;
    bool is_filled = c->system->format == FORMAT_WASM;
    const char *data = define_data(c->machine, &c->plan, is_filled);
    const char *draft = add_draft(e, e->code, error);
    if (!draft || !compilation_dump(c, error) || !write_draft(e, draft, error)) return false;
    if (is_filled) return note_file(e, e->code, draft, true);
    int64_t offset = data ? object_file_offset(draft, data, error) : 0;
    return offset >= 0 &&
           note_file(e, e->code, draft,
                     write_pieces(draft, offset, c->plan.data.items, c->plan.data.count, error));
}

static bool write_code(emission *e, text *error) {
    compilation *c = &e->c;
    if (c->plan.data_bytes > most_data_bytes) {
        text_printf(error, "an object cannot hold 2 GB of data; ask for external weights");
        return false;
    }
    static const char *const endings[] = {".o", ".ll", ".s"};
    e->code = path_with(e, endings[e->options.emit]);
    if (e->options.emit == KT_EMIT_DEFAULT) return write_object(e, error);
    define_data(c->machine, &c->plan, true);
    machine_output form = e->options.emit == KT_EMIT_LLVM ? EMIT_LLVM : EMIT_ASSEMBLY;
    return write_whole(e, e->code, machine_emit(c->machine, form, error), error);
}

static bool write_header(emission *e, text *error) {
    text header = {e->c.memory};
    print_header(&header, &e->c.plan, &e->options, &e->report);
    return write_text(e, ".h", &header, error);
}

static bool write_runtime(emission *e, text *error) {
    arena *memory = e->c.memory;
    bytes source = platform_is_bare(e->c.system) ? bare_runtime_source : runtime_source;
    return write_whole(e, text_format(memory, "%skeratin_rt.c", e->folder), source, error) &&
           write_whole(e, text_format(memory, "%skeratin_rt.h", e->folder), runtime_header, error);
}

/* Just the variables that the object has, since NAME_load refuses any other. */
static bool write_weights(emission *e, text *error) {
    const char *path = path_with(e, ".safetensors"), *draft = add_draft(e, path, error);
    if (!draft) return false;
    kt_message reason = {"out of memory"};
    kt_store *used = kt_store_new();
    bool ok = used;
    FOR_EACH (variable, e->c.plan.variables) {
        const char *name = (*variable)->text;
        ok = ok && kt_store_add(used, name, kt_store_find(e->c.plan.store, name)) == KT_OK;
    }
    ok = ok && kt_store_save(used, draft, &reason) == KT_OK;
    kt_store_release(used);
    if (!ok) text_printf(error, "%s", reason.text);
    return note_file(e, path, draft, ok);
}

/* The linker writes a DLL's import library too. */
static bool write_library(emission *e, text *error) {
    const char *path = path_with(e, library_ending(e->c.system));
    const char *draft = add_draft(e, path, error);
    if (!note_file(e, path, draft, draft && link_shared_library(e, draft, error))) return false;
    if (!e->c.plan.is_dll) return true;
    path = path_with(e, ".lib"), draft = add_draft(e, path, error);
    return note_file(e, path, draft, draft);
}

static bool write_es_module(emission *e, text *error) {
    text module = {e->c.memory}, types = {e->c.memory};
    print_es_module(&module, &e->c.plan);
    print_es_types(&types, &e->c.plan);
    return write_text(e, ".mjs", &module, error) && write_text(e, ".d.mts", &types, error);
}

static bool write_self_test(emission *e, text *error) {
    text source = {e->c.memory};
    return print_self_test(&source, e, error) && write_text(e, "_test.c", &source, error);
}

static kt_object_report describe_module(const emission *e) {
    const module_plan *plan = &e->c.plan;
    text cpus = {e->c.kept};
    FOR_EACH (level, plan->levels)
        text_printf(&cpus, cpus.length ? ", %s" : "%s", level->name);
    kt_object_report report = {.target = e->c.system->name,
                               .cpus = cpus.chars,
                               .instance_bytes = kt_rt_memory_bytes(&plan->sizes, 1),
                               .thread_bytes = plan->sizes.scratch_bytes};
    FOR_EACH (variable, plan->variables)
        report.variable_bytes += most_elements(*variable) * kt_dtype_size((*variable)->type.dtype);
    return report;
}

static void write_outputs(compilation *c, text *error) {
    emission *e = c->context;
    const kt_object_options *asked = &e->options;
    e->folder = text_format(c->memory, "%.*s", (int)(c->plan.name - e->path), e->path);
    e->report = describe_module(e);
    if (platform_is_bare(c->system) && !describe_firmware(e, error)) return;
    make_folders(c->memory, e->path);
    if (!write_code(e, error) || !write_header(e, error) ||
        (asked->external_weights && !write_weights(e, error)) ||
        (asked->with_runtime && !write_runtime(e, error)) ||
        (asked->shared && !write_library(e, error)) ||
        (asked->shared && c->system->format == FORMAT_WASM && !write_es_module(e, error)) ||
        (asked->self_test && !write_self_test(e, error)))
        return;

    e->report.files = e->files.items;
    e->report.file_count = e->files.count;
    e->report.link_line = arena_string(c->kept, link_line(e));
    const kt_object_report *report = arena_copy(c->kept, &e->report, 1, sizeof e->report);
    if (file_set_commit(&e->drafts, error) && asked->report) *asked->report = report;
}

static const char *option_conflict(const emission *e) {
    const kt_object_options *asked = &e->options;
    if (e->c.options.open || e->c.options.profile || e->c.options.describe_only)
        return "the options `open`, `profile` and `describe_only` are for kt_jit";
    if ((unsigned)asked->emit > KT_EMIT_ASM) return "`emit` is not a kt_emit";
    if (asked->external_weights && e->c.options.freeze)
        return "weights cannot be both frozen and external";
    if (asked->shared && platform_is_bare(e->c.system))
        return "a microcontroller has no shared libraries; link the object into its firmware";
    if (asked->external_weights && platform_is_bare(e->c.system))
        return "a microcontroller has no files for external weights; it reads them from its flash";
    if (asked->shared && asked->emit) return "a shared library cannot be emitted as text";
    if (asked->shared && e->c.system->is_ios)
        return "an app for arm64-ios cannot have a bare shared library; link the object into it";
    return NULL;
}

static void check_request(arena *scratch, void *context) {
    emission *e = context;
    compilation *c = &e->c;
    text error = {scratch};
    if (!kt_rt_read_options(&e->options, sizeof e->options, c->options.object))
        text_printf(
            &error,
            "the object options have no size, or set a field that this version does not know");
    else if (!text_is_identifier(c->plan.name))
        text_printf(&error, "the last part of the path '%s' must be a C identifier", e->path);
    else if (check_exported_names(scratch, c->plan.name, c->functions, c->function_count, &error))
        c->system = platform_find(e->options.target, &error);
    if (c->system && option_conflict(e)) text_printf(&error, "%s", option_conflict(e));
    if (error.length) ir_fail(c->errors, "%s", error.chars);
}

static void note_learning_rates(arena *memory, compilation *c) {
    for (const ir_function *f = c->functions; f < c->functions + c->function_count; f++)
        FOR_EACH (node, f->body->nodes)
            if (variable_is_learning_rate(*node))
                map_put_named(memory, &c->plan.learning_rates, (*node)->text, *node);
}

kt_status kt_emit_object(kt_graph *graph, const char *path, const kt_compile_options *options) {
    API_BEGIN(graph, KT_NO_TENSORS);
    emission e = {.path = path ? path : ""};
    compilation *c = &e.c;
    if (call.poison || !compilation_begin(c, g, options)) return KT_ERROR_GRAPH;
    const char *slash = strrchr(e.path, '/');
    c->plan = (module_plan){slash ? slash + 1 : e.path, .is_object = true};
    note_learning_rates(&g->memory, c);
    if (!arena_run(check_request, &e)) ir_out_of_memory(g);
    if (ir_failed(g)) return KT_ERROR_GRAPH;

    /* The installed runtime serves neither another platform nor a library that stands alone. */
    if (e.options.shared || !platform_is_host(c->system)) e.options.with_runtime = true;
    if (!c->options.cpu) c->options.cpu = "all";
    c->plan.is_dll = e.options.shared && c->system->format == FORMAT_COFF;
    c->plan.embeds_variables = !e.options.external_weights;
    c->freezes_weights = platform_is_bare(c->system);
    c->finish = write_outputs;
    c->context = &e;
    c->kept = &g->memory;
    bool is_written = compilation_run(c);
    file_set_close(&e.drafts, g->error);
    return is_written ? KT_OK : KT_ERROR_GRAPH;
}
