/* Usage: keratin-bench-emit WORKLOAD PATH TARGET CPU. Writes an object, and prints its link line.
 */
#include <stdio.h>

#include "../workloads.h"

int main(int argc, char **argv) {
    const workload *w = argc == 5 ? workload_named(argv[1]) : NULL;
    if (!w) {
        fputs("usage: keratin-bench-emit WORKLOAD PATH TARGET CPU\n", stderr);
        return 2;
    }
    kt_graph *g = kt_graph_new();
    workload_build(w, g, true);
    const kt_object_report *report;
    const kt_object_options *object =
        KT_OBJECT(.target = argv[3], .with_runtime = 1, .report = &report);
    kt_status status = kt_emit_object(g, argv[2], KT_COMPILE(.cpu = argv[4], .object = object));
    if (status == KT_OK)
        puts(report->link_line);
    else
        fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    return status != KT_OK;
}
