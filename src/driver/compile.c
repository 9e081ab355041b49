#include "driver/compile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "driver/files.h"
#include "driver/pipeline.h"
#include "ir/data_sizes.h"
#include "ir/function.h"
#include "rewrite/freeze.h"
#include "runtime/for_compiler.h"
#include "schedule/passes.h"

/* KERATIN_DUMP */

static const char *dump_folder(void) {
    const char *folder = getenv("KERATIN_DUMP");
    return folder && *folder ? folder : NULL;
}

bool compilation_is_dumped(void) {
    return dump_folder() != NULL;
}

static void dump(const compilation *c, const char *name, bytes contents, text *error) {
    const char *path = text_format(c->memory, "%s/%s", dump_folder(), name);
    make_folders(c->memory, path);
    if (!error->length) write_bytes(path, contents, error);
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

bool compilation_dump(compilation *c, text *error) {
    if (dump_folder()) {
        dump(c, text_format(c->memory, "%s.ll", c->plan.name),
             machine_emit(c->machine, EMIT_LLVM, error), error);
        dump(c, text_format(c->memory, "%s.s", c->plan.name),
             machine_emit(c->machine, EMIT_ASSEMBLY, error), error);
    }
    return !error->length;
}

/* Options */

static const dim_expr *size_named(kt_graph *g, const char *name, const char *purpose) {
    FOR_EACH (named, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *named);
        if (name && strcmp(size->name, name) == 0) return size;
    }
    ir_fail(g, "there is no size named '%s' to %s", name ? name : "", purpose);
    return NULL;
}

/* A maximum cannot rise, since the graph was simplified on the strength of the declared one. */
static void check_sizes(kt_graph *g, const kt_compile_options *options) {
    if (options->pin_count && !options->pins) ir_fail(g, "the pins are NULL");
    if (options->maximum_count && !options->maxima) ir_fail(g, "the maxima are NULL");
    for (size_t i = 0; options->pins && i < options->pin_count; i++)
        size_named(g, options->pins[i].name, "pin");
    for (size_t i = 0; options->maxima && i < options->maximum_count; i++) {
        kt_pin given = options->maxima[i];
        const dim_expr *size = size_named(g, given.name, "limit");
        if (size && (given.value < 1 || given.value > size->highest))
            ir_fail(g,
                    "the maximum of size '%s' is %" PRId64
                    ", but must be from 1 to the declared %" PRId64,
                    given.name, given.value, size->highest);
    }
}

bool compilation_begin(compilation *c, kt_graph *graph, const kt_compile_options *options) {
    *c = (compilation){graph, graph->functions.items, graph->functions.count};
    if (!kt_rt_read_options(&c->options, sizeof c->options, options)) {
        ir_fail(graph, "the options have no size, or set a field that this version does not know");
        return false;
    }
    check_sizes(graph, &c->options);
    if (c->options.memory_budget < 0) ir_fail(graph, "the memory budget is negative");
    if (c->options.function) {
        c->functions = ir_find_function(graph, c->options.function);
        c->function_count = 1;
        if (!c->functions) ir_fail(graph, "there is no function '%s'", c->options.function);
    }
    if (!c->function_count)
        ir_fail(graph, "the graph has no function; declare one with kt_function");
    return !ir_failed(graph);
}

/* Compiling */

static void require_maxima(kt_graph *g) {
    FOR_EACH (named, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *named);
        if (size->highest == DIM_LIMIT)
            ir_fail(g, "size '%s' has no maximum; pin it or give it one", size->name);
    }
}

/* The stages are each function at each level, and then LLVM's. Levels for bytes raise the total. */
static void begin_stage(compilation *c, const char *stage) {
    int64_t total = (int64_t)(c->plan.levels.count * c->function_count) + 1;
    if (c->options.progress)
        c->options.progress(c->options.progress_user, stage, c->stages_done++, total);
}

static bool succeeded(const ir_function *function, text *error) {
    if (ir_failed(function->graph))
        text_printf(error, "function '%s': %s", function->name, kt_graph_error(function->graph));
    return !error->length;
}

/* Each level starts from graphs of its own, so that its code does not depend on the other levels.
 */
static ir_function *specialize_functions(compilation *c, text *error) {
    ir_function *functions = NEW_ARRAY(c->memory, ir_function, c->function_count);
    for (size_t i = 0; i < c->function_count; i++) {
        PUSH(c->memory, c->graphs, NULL);
        kt_graph *g = LAST(c->graphs) = kt_graph_new_with_store(c->plan.store);
        if (!g) longjmp(*c->memory->escape, 1);
        functions[i] = ir_specialize_for(g, &c->functions[i], &c->options);
        require_maxima(g);
        ir_require_data_bounds(&functions[i]);
        g->memory.escape = c->memory->escape;
        if (!ir_failed(g)) ir_report_shapes(c->memory, &functions[i]);
        if (!succeeded(&functions[i], error)) return NULL;
    }
    if (c->options.freeze || c->freezes_weights)
        freeze_variables(c->memory, functions, c->function_count,
                         c->options.freeze ? NULL : &c->plan.learning_rates);
    return functions;
}

static const pass_observer *new_observer(const compilation *c, const char *function,
                                         const target *cpu, text *error) {
    if (!dump_folder()) return NULL;
    if (c->plan.levels.count + c->plan.levels.more_for_bytes > 1)
        function = text_format(c->memory, "%s.%s", function, cpu->name);
    pass_dumper dumper = {c, function, error};
    pass_observer observer = {dump_pass, arena_copy(c->memory, &dumper, 1, sizeof dumper)};
    return arena_copy(c->memory, &observer, 1, sizeof observer);
}

/* The budget is for all that NAME_MEMORY_BYTES(1) counts, and so for the instance's tables too. */
static bool recompute(const compilation *c, text *error) {
    int64_t budget = c->options.memory_budget;
    if (!budget) {
        recompute_scopes(c->plan.programs.items, c->plan.programs.count);
        return true;
    }
    kt_rt_program empty = {.function_count = (int64_t)c->function_count,
                           .variable_count = (int64_t)kt_store_count(c->plan.store)};
    int64_t tables = (int64_t)kt_rt_memory_bytes(&empty, 1);
    int64_t needed =
        tables + recompute_within(c->plan.programs.items, c->plan.programs.count, c->function_count,
                                  MIN(budget, DIM_LIMIT / 2) - tables);
    if (needed > budget)
        text_printf(error,
                    "it does not fit in a memory budget of %" PRId64
                    " bytes; the least that recomputing reached is %" PRId64,
                    budget, needed);
    return needed <= budget;
}

static bool multiplies_bytes(const block *steps) {
    FOR_EACH (s, *steps)
        if (((*s)->kernel && kernel_lane_terms((*s)->kernel) > 1) ||
            multiplies_bytes(&(*s)->blocks[0]) || multiplies_bytes(&(*s)->blocks[1]))
            return true;
    return false;
}

/* Without a product of bytes, these levels would only repeat the code of others. */
static void add_levels_for_bytes(target_range *levels, const program *p) {
    if (!multiplies_bytes(&p->body)) return;
    *levels = (target_range){levels->items, levels->count + levels->more_for_bytes};
}

static bool make_programs(compilation *c, text *error) {
    VECTOR(const pass_observer *) observers = {0};
    for (size_t level = 0; level < c->plan.levels.count; level++) {
        const target *cpu = &c->plan.levels.items[level];
        ir_function *functions = specialize_functions(c, error);
        if (!functions) return false;
        for (const ir_function *f = functions; f < functions + c->function_count; f++) {
            begin_stage(c, text_format(c->memory, "%s for %s", f->name, cpu->name));
            PUSH(c->memory, observers, new_observer(c, f->name, cpu, error));
            program *p = f->body ? run_early_passes(c->memory, *f, cpu, LAST(observers)) : NULL;
            if (!succeeded(f, error)) return false;
            PUSH(c->memory, c->plan.programs, p);
            add_levels_for_bytes(&c->plan.levels, p);
        }
    }
    lay_out_weights(c->plan.programs.items, c->plan.programs.count);
    for (size_t i = 0; i < observers.count; i++) {
        run_late_passes(c->plan.programs.items[i], observers.items[i]);
        if (!succeeded(&c->plan.programs.items[i]->function, error)) return false;
    }
    if (!recompute(c, error)) return false;
    for (size_t i = 0; i < observers.count; i++) {
        run_last_passes(c->plan.programs.items[i], observers.items[i]);
        if (!succeeded(&c->plan.programs.items[i]->function, error)) return false;
    }
    return true;
}

static void compile(compilation *c, text *error) {
    c->plan.levels = platform_targets(c->system, c->options.cpu, error);
    c->plan.function_count = c->function_count;
    c->plan.store = c->functions->graph->store;
    if (!c->plan.levels.count || !make_programs(c, error)) return;
    begin_stage(c, "machine code");
    /* A dump shows all the code in one file. */
    c->plan.units.stays_whole = c->plan.is_object || compilation_is_dumped();
    c->machine = machine_open(c->memory, c->system, c->plan.levels.items, error);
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
    units_close(&c->plan.units);
    machine_close(c->machine);
    FOR_EACH (g, c->graphs)
        kt_graph_free(*g);
    arena_free(&memory);
    c->memory = NULL;
    if (error->length) ir_fail(c->errors, "%s", error->chars);
    return !error->length;
}
