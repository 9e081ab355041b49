/* keratin compile */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

typedef struct {
    double start;
    bool in_place; /* a terminal shows one line, which each stage replaces */
    bool is_verbose;
} progress;

/* A log hears only of a compilation that is taking a while. */
static void show_progress(void *user, const char *stage, int64_t done, int64_t total) {
    const progress *p = user;
    if (p->in_place || p->is_verbose || seconds_now() - p->start >= 1)
        fprintf(stderr, "%s[%" PRId64 "/%" PRId64 "] %s%s", p->in_place ? ERASE_LINE : "", done + 1,
                total, stage, p->in_place ? "" : "\n");
}

static void print_memory(const kt_object_report *report) {
    printf("  %10s  variables\n", bytes_figure((double)report->variable_bytes).text);
    printf("  %10s  each instance\n", bytes_figure((double)report->instance_bytes).text);
    printf("  %10s  each further thread\n", bytes_figure((double)report->thread_bytes).text);
}

static void print_board_memory(const kt_object_report *report) {
    printf("  %10s  flash\n", bytes_figure((double)report->flash_bytes).text);
    printf("  %10s  RAM for each instance\n", bytes_figure((double)report->instance_bytes).text);
    printf("  %10s  stack\n", bytes_figure((double)report->stack_bytes).text);
}

static void print_report(const kt_object_report *report, double seconds) {
    printf("Compiled for %s (%s) in %s\n", report->target, report->cpus, time_figure(seconds).text);
    printf("Files\n");
    for (size_t i = 0; i < report->file_count; i++)
        printf("  %10s  %s\n", bytes_figure((double)report->files[i].bytes).text,
               report->files[i].path);
    printf("Memory\n");
    (report->flash_bytes ? print_board_memory : print_memory)(report);
    printf("Link\n  %s\n", report->link_line);
}

static void check_outputs(const request *r, const char *path) {
    const char *slash = strrchr(path, '/');
    int whole = (int)strlen(path), folder = slash ? (int)(slash + 1 - path) : 0;
    bool may_have_runtime = r->with_runtime || r->shared || r->target;
    const struct {
        bool is_written;
        int kept; /* of the path */
        const char *rest;
    } files[] = {
        {r->emit == KT_EMIT_DEFAULT, whole, ".o"},
        {r->emit == KT_EMIT_LLVM, whole, ".ll"},
        {r->emit == KT_EMIT_ASM, whole, ".s"},
        {true, whole, ".h"},
        {r->external_weights, whole, ".safetensors"},
        {r->shared, whole, ".so"},
        {r->shared, whole, ".dylib"},
        {r->shared, whole, ".dll"},
        {r->shared, whole, ".lib"},
        {r->shared, whole, ".wasm"},
        {r->shared, whole, ".mjs"},
        {r->shared, whole, ".d.mts"},
        {r->self_test, whole, "_test.c"},
        {may_have_runtime, folder, "keratin_rt.c"},
        {may_have_runtime, folder, "keratin_rt.h"},
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        char *file = format_text("%.*s%s", files[i].kept, path, files[i].rest);
        if (files[i].is_written) protect_sources(r, file, NULL);
        free(file);
    }
}

void compile_command(const request *r, kt_graph *g) {
    const char *path = r->outputs.items[0];
    check_outputs(r, path);
    require_bounded_sizes(r, g);

    const kt_object_report *report = NULL;
    progress p = {seconds_now(), !r->quiet && !r->verbose && isatty(STDERR_FILENO), r->verbose};
    kt_compile_options options = compile_options_of(r);
    options.progress = r->quiet ? NULL : show_progress;
    options.progress_user = &p;
    options.object =
        KT_OBJECT(.target = r->target, .emit = r->emit, .with_runtime = r->with_runtime,
                  .external_weights = r->external_weights, .shared = r->shared,
                  .self_test = r->self_test, .report = &report);
    kt_emit_object(g, path, &options);
    if (p.in_place) fputs(ERASE_LINE, stderr);
    check_graph(g);
    if (!r->quiet && report) print_report(report, seconds_now() - p.start);
}
