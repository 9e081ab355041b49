#include "driver/compile.h"

#include <stdlib.h>
#include <string.h>

#include "driver/files.h"
#include "ir/function.h"
#include "passes/passes.h"

/* KERATIN_DUMP */

static const char *dump_folder(void) {
    const char *folder = getenv("KERATIN_DUMP");
    return folder && *folder ? folder : NULL;
}

static void dump(const compilation *c, const char *name, bytes contents, text *error) {
    const char *path = text_format(c->memory, "%s/%s", dump_folder(), name);
    make_folders(c->memory, path);
    if (!error->length) write_bytes(c->memory, path, contents, error);
}

typedef struct {
    const compilation *c;
    const char *function;
    text *error;
    int count;
} pass_dumper;

static void dump_pass(void *context, const char *pass, const char *listing) {
    pass_dumper *d = context;
    const char *name = text_format(d->c->memory, "%s.%02d.%s.txt", d->function, d->count++, pass);
    dump(d->c, name, (bytes){listing, strlen(listing)}, d->error);
}

bytes compilation_object(compilation *c, text *error) {
    if (dump_folder()) {
        dump(c, text_format(c->memory, "%s.ll", c->plan.name),
             machine_emit(c->machine, EMIT_LLVM, error), error);
        dump(c, text_format(c->memory, "%s.s", c->plan.name),
             machine_emit(c->machine, EMIT_ASSEMBLY, error), error);
    }
    return error->length ? (bytes){0} : machine_emit(c->machine, EMIT_OBJECT, error);
}

/* Compiling */

static void check_pins(kt_graph *g, const kt_compile_options *options) {
    if (options->pin_count && !options->pins) ir_fail(g, "the pins are NULL");
    for (size_t i = 0; i < options->pin_count && !ir_failed(g); i++) {
        const char *name = options->pins[i].name ? options->pins[i].name : "";
        bool is_known = false;
        FOR_EACH (size, g->named_sizes)
            is_known |= strcmp(dim_expr_of(&g->dims, *size)->name, name) == 0;
        if (!is_known) ir_fail(g, "there is no size named '%s' to pin", name);
    }
}

bool compilation_begin(compilation *c, kt_graph *graph, const kt_compile_options *options) {
    *c = (compilation){graph, graph->functions.items, graph->functions.count};
    if (!kt_rt_read_options(&c->options, sizeof c->options, options)) {
        ir_fail(graph, "the options have no size, or set a field that this version does not know");
        return false;
    }
    check_pins(graph, &c->options);
    if (c->options.function) {
        c->functions = ir_find_function(graph, c->options.function);
        c->function_count = 1;
        if (!c->functions) ir_fail(graph, "there is no function '%s'", c->options.function);
    }
    if (!c->function_count)
        ir_fail(graph, "the graph has no function; declare one with kt_function");
    return !ir_failed(graph);
}

static void require_maxima(kt_graph *g) {
    FOR_EACH (named, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *named);
        if (size->highest == DIM_LIMIT)
            ir_fail(g, "size '%s' has no maximum; pin it or give it one", size->name);
    }
}

static program *compile_function(compilation *c, size_t number, const target *cpu, text *error) {
    const ir_function *source = &c->functions[number];
    kt_graph *g = c->graphs[number] = kt_graph_new_with_store(source->graph->store);
    if (!g) {
        text_printf(error, "out of memory");
        return NULL;
    }
    ir_function function = ir_specialize(g, source, c->options.pins, c->options.pin_count);
    require_maxima(g);
    g->memory.escape = c->memory->escape;
    pass_observer observer = {dump_pass, &(pass_dumper){c, source->name, error}};
    program *p = ir_failed(g)
                     ? NULL
                     : run_passes(c->memory, function, cpu, dump_folder() ? &observer : NULL);
    if (!p) text_printf(error, "function '%s': %s", source->name, kt_graph_error(g));
    return p;
}

static void compile(compilation *c, text *error) {
    const target *cpu = target_find(c->options.cpu);
    if (!cpu) {
        text_printf(error, "there is no cpu '%s'; the known ones are ", c->options.cpu);
        target_list(error);
        return;
    }
    c->graphs = NEW_ARRAY(c->memory, kt_graph *, c->function_count);
    for (size_t i = 0; i < c->function_count; i++) {
        program *p = compile_function(c, i, cpu, error);
        if (error->length) return;
        PUSH(c->memory, c->plan.programs, p);
    }
    c->plan.store = c->functions->graph->store;
    c->machine = machine_open(c->memory, cpu, error);
    if (c->machine && emit_module(c->machine, &c->plan, error)) c->finish(c, error);
}

/* Not arena_run, since the graphs and LLVM have to be released before the arena is. */
static void compile_guarded(compilation *c, text *error) {
    jmp_buf escape;
    c->memory->escape = &escape;
    if (c->kept) c->kept->escape = &escape;
    if (setjmp(escape))
        text_printf(error, "out of memory");
    else
        compile(c, error);
    c->memory->escape = NULL;
    if (c->kept) c->kept->escape = NULL;
}

bool compilation_run(compilation *c) {
    arena memory = {0};
    text *error = SHORT_TEXT(sizeof c->errors->error);
    c->memory = &memory;
    compile_guarded(c, error);
    machine_close(c->machine);
    for (size_t i = 0; c->graphs && i < c->function_count; i++)
        kt_graph_free(c->graphs[i]);
    arena_free(&memory);
    c->memory = NULL;
    if (error->length) ir_fail(c->errors, "%s", error->chars);
    return !error->length;
}
