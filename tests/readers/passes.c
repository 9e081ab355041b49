/* Whatever a .ktg file holds, once it loads, the passes take it or refuse it. */
#include "driver/pipeline.h"
#include <string.h>

#include "ir/function.h"
#include "target.h"

typedef struct {
    const ir_function *source;
    kt_graph *copy;
} job;

static void schedule(arena *memory, void *context) {
    const job *j = context;
    ir_function function = ir_specialize(j->copy, j->source, NULL, 0);
    FOR_EACH (size, j->copy->named_sizes)
        if (dim_highest(&j->copy->dims, *size) == DIM_LIMIT) return;
    if (!function.body || run_passes(memory, function, target_find("native"))) return;
    const char *error = kt_graph_error(j->copy);
    REQUIRE(!strstr(error, "internal error") && !strstr(error, "is malformed"), error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kt_graph *g = kt_graph_new();
    load_graph(g, data, size);
    FOR_EACH (function, g->functions) {
        job j = {function, kt_graph_new_with_store(g->store)};
        arena_run(schedule, &j);
        kt_graph_free(j.copy);
    }
    kt_graph_free(g);
    return 0;
}
