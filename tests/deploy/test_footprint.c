/* The memory that compiling takes, and gives back. Sanitizers would falsify both. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static long mapping_count(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    cr_assert_not_null(maps);
    long count = 0;
    for (int c; (c = getc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

static void compile_run_and_free(int cycles) {
    for (int cycle = 0; cycle < cycles; cycle++) {
        kt_graph *g = kt_graph_new();
        kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SCALAR);
        kt_function(g, "add", KT_LIST(x), KT_LIST(kt_add(x, kt_scalar_like(x, cycle))), NULL);
        kt_module *module = kt_jit(g, NULL);
        float y = 0;
        kt_call(module, "add", NULL, KT_INPUTS(&(float){1}), KT_OUTPUTS(&y));
        if (y != (float)cycle + 1) cr_assert_fail("cycle %d gave %g", cycle, y);
        kt_module_free(module);
        kt_graph_free(g);
    }
}

Test(footprint, levels_off_over_five_thousand_modules) {
    compile_run_and_free(500);
    long kib = peak_kib(), mappings = mapping_count();
    compile_run_and_free(4500);
    cr_expect_lt(peak_kib() - kib, 1024, "it grew by %ld KiB", peak_kib() - kib);
    cr_expect_leq(mapping_count(), mappings + 4);
}

static bool file_has_run(const char *path, const void *run, size_t bytes) {
    FILE *file = fopen(path, "rb");
    char block[64];
    bool found = false;
    while (file && !found && fread(block, bytes, 1, file))
        found = memcmp(block, run, bytes) == 0;
    if (file) fclose(file);
    return found;
}

Test(footprint, a_layer_of_256_mib_compiles_in_little_memory) {
    enum { SIDE = 8192, WEIGHT_KIB = 256 << 10 };
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(4, SIDE));
    kt_tensor *w = kt_zeros(g, "w", KT_F32, KT_SHAPE(SIDE, SIDE));
    float *weights = kt_array_buffer(kt_store_find(kt_graph_store(g), "w"))->data;
    for (size_t i = 0; i < SIDE * SIDE; i++)
        weights[i] = (float)i;
    kt_function(g, "apply", KT_LIST(x), KT_LIST(kt_dot(x, w)), NULL);

    char path[32];
    snprintf(path, sizeof path, "large_%ld", (long)getpid());
    const kt_object_report *report;
    kt_emit_object(g, path, KT_COMPILE(.object = KT_OBJECT(.report = &report)));
    cr_assert_null(kt_graph_error(g), "%s", kt_graph_error(g));
    cr_expect_lt(peak_kib(), 3 * WEIGHT_KIB, "it took %ld KiB", peak_kib());
    cr_expect_eq(report->files[0].bytes >> 20, 256);
    cr_expect(file_has_run(report->files[0].path, &weights[SIDE * SIDE - 16], 64));
    for (size_t i = 0; i < report->file_count; i++)
        remove(report->files[i].path);
    kt_graph_free(g);
}
