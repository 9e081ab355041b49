/* Usage: generate MODEL PATH [OPTION...]
 *
 * Writes one of the tests' models as an object, and prints its link line. */
#include "models.h"

#include <stdio.h>
#include <string.h>

static kt_graph *graph_named(const char *name) {
    if (strcmp(name, "plus_one") == 0) return affine_graph(1, 1);
    if (strcmp(name, "twice") == 0) return affine_graph(2, 0);
    if (strcmp(name, "dense") == 0) return dense_graph();
    if (strcmp(name, "bytes") == 0) return bytes_graph();
    if (strcmp(name, "open_image") == 0) return open_image_graph();
    if (strcmp(name, "narrowing") == 0) return narrowing_graph();
    return strcmp(name, "awkward") == 0 ? awkward_graph() : varied_graph();
}

/* What follows `key` in an option, or NULL. */
static const char *option(char **options, const char *key) {
    for (; *options; options++)
        if (strncmp(*options, key, strlen(key)) == 0) return *options + strlen(key);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    char **options = argv + 3;
    const kt_object_report *report;
    const kt_object_options *object =
        KT_OBJECT(.target = option(options, "target="), .report = &report,
                  .emit = option(options, "llvm")  ? KT_EMIT_LLVM
                          : option(options, "asm") ? KT_EMIT_ASM
                                                   : KT_EMIT_DEFAULT,
                  .with_runtime = !option(options, "installed"),
                  .external_weights = option(options, "external") != NULL,
                  .shared = option(options, "shared") != NULL,
                  .self_test = option(options, "test") != NULL);
    kt_graph *g = graph_named(argv[1]);
    kt_status status =
        kt_emit_object(g, argv[2], KT_COMPILE(.cpu = option(options, "cpu="), .object = object));
    if (status == KT_OK)
        puts(report->link_line);
    else
        fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    return status != KT_OK;
}
