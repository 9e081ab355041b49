/* How much memory a load takes, and variables that lie in a file or in the caller's memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "runtime/internal.h"
#include "stores.h"

TestSuite(mapping, .init = enter_empty_folder, .fini = remove_folder);

enum { COUNT = 4 << 20, BYTES = COUNT * sizeof(float) };

static kt_store *large_store(float value) {
    kt_store *store = kt_store_new();
    add(store, "w", KT_F32, KT_SHAPE(COUNT), NULL);
    float *w = floats_of(store, "w");
    for (size_t i = 0; i < COUNT; i++)
        w[i] = value;
    return store;
}

static long peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
}

/* Of the mapping that holds `address`. */
static long resident_bytes(const void *address) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    if (!maps) cr_skip_test("there is no /proc");
    long bytes = -1;
    bool is_inside = false;
    for (char line[512], *end; bytes < 0 && fgets(line, sizeof line, maps);) {
        uintptr_t start = strtoull(line, &end, 16), at = (uintptr_t)address;
        if (*end == '-') is_inside = start <= at && at < strtoull(end + 1, NULL, 16);
        if (is_inside && strncmp(line, "Rss:", 4) == 0) bytes = strtol(line + 4, NULL, 10) * 1024;
    }
    fclose(maps);
    return bytes;
}

static double sum_of(const float *values) {
    double sum = 0;
    for (size_t i = 0; i < COUNT; i++)
        sum += values[i];
    return sum;
}

Test(mapping, a_load_holds_no_second_copy) {
    kt_store *saved = large_store(1), *loaded = large_store(2);
    kt_store_save(saved, "w", NULL);
    long before = peak_bytes();
    cr_assert_eq(kt_store_load(loaded, "w", NULL, NULL), KT_OK);
    cr_expect_lt(peak_bytes() - before, BYTES / 4);
    cr_expect_eq(sum_of(floats_of(loaded, "w")), COUNT);
    kt_store_release(saved);
    kt_store_release(loaded);
}

Test(mapping, pages_come_when_read_and_a_write_leaves_the_file_alone) {
    kt_store *store = large_store(1);
    kt_store_save(store, "w", NULL);
    cr_assert_eq(kt_store_load(store, "w", KT_LOAD(.map = 1), NULL), KT_OK);
    float *w = floats_of(store, "w");
    cr_expect_lt(resident_bytes(w), BYTES / 4);
    cr_expect_eq(sum_of(w), COUNT);
    cr_expect_geq(resident_bytes(w), BYTES);

    kt_store *twos = large_store(2);
    cr_assert_eq(kt_store_set(store, "w", floats_of(twos, "w"), BYTES), KT_OK);
    cr_expect_eq(sum_of(w), 2 * COUNT);
    cr_assert_eq(kt_store_load(twos, "w", NULL, NULL), KT_OK);
    cr_expect_eq(sum_of(floats_of(twos, "w")), COUNT, "the file is as it was");
    kt_store_release(twos);
    kt_store_release(store);
}

/* "read" gives the sum of w, and "double" doubles w. */
static kt_graph *doubling_graph(int64_t count) {
    kt_graph *g = kt_graph_new();
    kt_tensor *w = kt_ones(g, "w", KT_F32, KT_SHAPE(count));
    kt_function(g, "read", KT_NO_TENSORS, KT_LIST(kt_sum(w, NULL)), NULL);
    kt_function(g, "double", KT_NO_TENSORS, KT_NO_TENSORS,
                KT_FUNCTION(.updates = KT_LIST(kt_update(w, kt_add(w, w)))));
    return g;
}

static float read_sum(kt_module *module) {
    float sum = 0;
    cr_assert_eq(kt_call(module, "read", NULL, NULL, KT_OUTPUTS(&sum)), KT_OK);
    return sum;
}

Test(mapping, an_open_module_follows_its_variables_and_trains_them) {
    enum { N = 10001 };
    kt_graph *g = doubling_graph(N);
    kt_store *store = kt_graph_store(g);
    kt_module *module = kt_jit(g, NULL);
    kt_store_save(store, "ones", NULL);
    kt_store_save(store, "copy", NULL);
    for (int round = 0; round < 2; round++) {
        cr_assert_eq(kt_call(module, "double", NULL, NULL, NULL), KT_OK);
        cr_expect_eq(read_sum(module), 2 * N);
        cr_expect(same_files("ones", "copy"));
        cr_assert_eq(kt_store_load(store, "ones", KT_LOAD(.map = 1), NULL), KT_OK);
        cr_expect_eq(read_sum(module), N);
    }
    cr_assert_eq(kt_call(module, "double", NULL, NULL, NULL), KT_OK);
    cr_expect_eq(kt_store_save(store, "ones", NULL), KT_OK, "a mapped file may be replaced");
    cr_expect_eq(read_sum(module), 2 * N);
    kt_module_free(module);
    kt_graph_free(g);
}

Test(mapping, misaligned_data_and_shared_arrays_are_copied) {
    const char *headers[] = {"{" TENSOR("a", "F32", "1", "0,4") "}  ",
                             "{" TENSOR("a", "F32", "1", "0,4") "}   "};
    for (size_t i = 0; i < 2; i++) {
        kt_store *store = pair(1, 2), *sharer = kt_store_new();
        if (strlen(headers[i]) % sizeof(float) == 0)
            kt_store_add(sharer, "a", kt_store_find(store, "a"));
        const float *before = floats_of(store, "a");
        write_safetensors("a", headers[i], (float[]){5}, sizeof(float));
        cr_assert_eq(kt_store_load(store, "a", KT_LOAD(.map = 1, .allow_missing = 1), NULL), KT_OK);
        cr_expect(floats_of(store, "a") == before && *before == 5);
        kt_store_release(store);
        kt_store_release(sharer);
    }
}

static void count_release(void *count) {
    ++*(int *)count;
}

Test(mapping, a_wrapped_variable_is_read_in_place_and_never_written) {
    static const float constants[] = {0, 1, 2, 4};
    int releases = 0;
    cr_expect_null(kt_array_wrap(KT_F32, 0, NULL, (const char *)constants + 1, NULL, NULL));
    kt_array *w = kt_array_wrap(KT_F32, 1, (int64_t[]){3}, constants + 1, count_release, &releases);
    kt_store *store = kt_store_new();
    kt_store_add(store, "w", w);
    kt_array_release(w);
    cr_expect_eq(floats_of(store, "w"), constants + 1);

    kt_message error;
    cr_expect_eq(kt_store_set(store, "w", constants, 3 * sizeof(float)), KT_ERROR_ARGUMENT);
    cr_assert_eq(kt_store_save(store, "w", NULL), KT_OK);
    cr_expect_eq(kt_store_load(store, "w", NULL, &error), KT_ERROR_FILE);
    expect_text(error.text, "tensor 'w': the variable is read-only");

    kt_graph *g = doubling_graph(3);
    kt_module *module = kt_jit(g, KT_COMPILE(.function = "read", .open = KT_OPEN(.store = store)));
    cr_expect_eq(read_sum(module), 7);
    kt_module_free(module);
    cr_expect_null(kt_jit(g, KT_COMPILE(.open = KT_OPEN(.store = store))));
    expect_text(kt_graph_error(g), "a function writes a variable that is read-only");
    kt_graph_free(g);
    cr_expect_eq(releases, 0);
    kt_store_release(store);
    cr_expect_eq(releases, 1);
}

Test(mapping, a_run_that_would_write_a_wrapped_variable_writes_none) {
    static const float constant = 3;
    kt_array *array = kt_array_wrap(KT_F32, 0, NULL, &constant, NULL, NULL);
    kt_graph *g = kt_graph_new();
    kt_store_add(kt_graph_store(g), "fixed", array);
    kt_array_release(array);
    kt_tensor *loose = kt_ones(g, "loose", KT_F32, KT_SCALAR);
    kt_tensor *fixed = kt_ones(g, "fixed", KT_F32, KT_SCALAR);
    kt_tensor *first = kt_update(loose, fixed);
    cr_expect_null(kt_eval(kt_add(first, kt_update(fixed, loose))));
    expect_error(g, "read-only");
    cr_expect_eq(first_float(kt_graph_store(g), "loose"), 1);
    kt_graph_free(g);
}
