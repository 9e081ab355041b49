/* A failing function and the seed of its data, as a .ktg file. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "keratin/io.h"
#include "ktg/format.h"
#include "tests/fuzz/fuzz.h"

#define NAME_PREFIX "seed_"

/* The size of a safetensors file with no tensors. */
enum { EMPTY_VALUES_BYTES = 16 };

static void remove_if_empty(const char *path) {
    char start[EMPTY_VALUES_BYTES + 1];
    FILE *file = fopen(path, "rb");
    if (!file) return;
    if (fread(start, 1, sizeof start, file) < sizeof start) remove(path);
    fclose(file);
}

bool fuzz_save(ir_function function, uint64_t seed, const char *path) {
    kt_graph *g = function.graph;
    function.name = text_format(&g->memory, NAME_PREFIX "%" PRIu64, seed);
    PUSH(&g->memory, g->functions, function);
    if (kt_graph_save(g, path, KT_GRAPH_SAVE(.function = function.name)) != KT_OK) return false;
    remove_if_empty(ktg_values_path(&g->memory, g, path));
    return true;
}

ir_function fuzz_load(kt_graph *g, const char *path, uint64_t *seed) {
    fuzz_register_ops(g);
    if (kt_graph_load(g, path) == KT_OK && g->functions.count != 1)
        ir_fail(g, "%s must have one function", path);
    if (ir_failed(g)) return (ir_function){.graph = g};
    ir_function function = *g->functions.items;
    size_t prefix = strlen(NAME_PREFIX);
    if (!strncmp(function.name, NAME_PREFIX, prefix))
        *seed = strtoull(function.name + prefix, NULL, 10);
    function.name = "f";
    return function;
}
