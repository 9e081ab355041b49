/* Loading a graph: all of a file, or nothing of it. */
#include <stdio.h>
#include <string.h>

#include "frontend/api.h"
#include "frontend/names.h"
#include "frontend/variables.h"
#include "keratin/io.h"
#include "ktg/read.h"
#include "runtime/for_compiler.h"

typedef struct {
    reader r;
    const char *path, *values_path; /* NULL for a text in memory */
    const char *source;
    size_t bytes;
    FILE *file;
    kt_message values_error;
    bool is_file_fault;
} loading;

static char *room_for_text(lexer *l, uint64_t bytes) {
    lex_require_at_most(l, MIN(bytes, SIZE_MAX), KTG_MAX_BYTES, "the number of bytes");
    return arena_alloc(l->scratch, bytes + 1, 1);
}

static const char *read_text(loading *job) {
    lexer *l = &job->r.l;
    uint64_t bytes = 0;
    job->is_file_fault = true;
    const char *cause = kt_rt_os_open_file(job->path, &job->file, &bytes);
    if (cause) lex_fail(l, "%s", cause);
    job->values_path = ktg_values_path(l->scratch, l->g, job->path);
    lex_check(l);
    char *source = room_for_text(l, bytes);
    job->bytes = fread(source, 1, bytes, job->file);
    if (job->bytes != bytes) lex_fail(l, "cannot read all of the file");
    job->is_file_fault = false;
    return source;
}

static void read_values(loading *job) {
    lexer *l = &job->r.l;
    job->r.values_name = text_format(l->scratch, "'%s'", job->values_path);
    kt_status status = kt_store_load(l->g->store, job->values_path, KT_LOAD(.add_extra = true),
                                     &job->values_error);
    if (status == KT_ERROR_MEMORY) lex_fail(l, "%s", job->values_error.text);
    if (status != KT_OK) job->r.values_fault = job->values_error.text;
}

static void adopt_declarations(const reader *r) {
    kt_graph *g = r->l.g;
    g->scope = "";
    FOR_EACH (variable, r->variables) {
        const char *name = variable->node->text;
        if (kt_store_add(r->own_store, name, kt_store_find(g->store, name)) != KT_OK)
            ir_out_of_memory(g);
        names_reserve(g, NAME_VARIABLE, name);
        variable_adopt(variable->node, variable->options);
    }
    FOR_EACH (placeholder, r->placeholders) {
        const char *name = names_claim(g, NAME_PLACEHOLDER, (*placeholder)->text);
        if (name) (*placeholder)->text = name;
    }
}

static void load_in_scratch(arena *scratch, void *context) {
    loading *job = context;
    lexer *l = &job->r.l;
    l->scratch = scratch;
    const char *source =
        job->path ? read_text(job) : memcpy(room_for_text(l, job->bytes), job->source, job->bytes);
    lex_begin(l, source, job->bytes);
    if (job->path) read_values(job);
    read_graph(&job->r);
    adopt_declarations(&job->r);
}

/* Puts the place before the message, as compilers do. */
static void locate_error(kt_graph *g, const char *path, size_t line) {
    text *message = SHORT_TEXT(sizeof g->error);
    if (path) text_printf(message, line ? "%s:" : "%s: ", path);
    if (line) text_printf(message, path ? "%zu: " : "line %zu: ", line);
    text_printf(message, "%s", kt_graph_error(g));
    kt_graph_clear_error(g);
    ir_fail(g, "%s", message->chars);
}

/* The shape rule of `assign` looks in the store, so the file's values stand in for it meanwhile. */
static kt_status load(kt_graph *g, loading *job, kt_store *values) {
    const char *scope = g->scope;
    ir_recompute recompute = g->recompute;
    size_t function_count = g->functions.count, size_count = g->named_sizes.count;
    ir_caller caller = api_suspend(g);
    job->r.l.g = g;
    job->r.own_store = g->store;
    g->store = values ? kt_store_retain(values) : kt_store_new();
    if (!g->store || !arena_run(load_in_scratch, job)) ir_out_of_memory(g);
    if (job->file) fclose(job->file);
    kt_store_release(g->store);
    g->store = job->r.own_store;
    g->scope = scope;
    g->recompute = recompute;
    if (ir_failed(g)) {
        g->functions.count = function_count;
        g->named_sizes.count = size_count;
        locate_error(g, job->path, job->r.l.line);
    }
    api_resume(g, caller);
    return job->is_file_fault ? KT_ERROR_FILE : api_status(g);
}

kt_status kt_graph_load(kt_graph *graph, const char *path) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (g && !path) ir_fail(g, "the path is NULL");
    return api_status(g) == KT_OK ? load(g, &(loading){.path = path}, NULL) : KT_ERROR_GRAPH;
}

kt_status kt_graph_parse(kt_graph *graph, const char *source, size_t bytes, kt_store *values) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (g && !source && bytes) ir_fail(g, "the text is NULL");
    loading job = {.r.values_name = "the store", .source = source ? source : "", .bytes = bytes};
    return api_status(g) == KT_OK ? load(g, &job, values) : KT_ERROR_GRAPH;
}
