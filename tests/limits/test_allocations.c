/* Our allocations fail in turn, the arenas' among them. Each failure is an error that says so, and
 * leaks nothing, not even LLVM's objects.
 *
 * The first and the last allocation fail of each place that allocates, as the innermost calls tell.
 * With KERATIN_TEST_THOROUGH=1, every one does. */
#include <execinfo.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "model.h"
#include "tests/io/folder.h"
#include "tests/runtime/heap.h"

TestSuite(allocations, .init = enter_empty_folder, .fini = remove_folder);

/* Choosing what fails */

enum { CALLS_COMPARED = 6, SITE_SLOTS = 1 << 16, MOST_ALLOCATIONS = 1 << 20 };

static long asked, doomed;
static bool (*present_judge)(void);
static bool is_chosen[MOST_ALLOCATIONS];

/* A chain of calls that allocates, and the numbers of its first and last allocation. */
static struct site {
    uint64_t hash;
    long first, last;
} sites[SITE_SLOTS];

static bool note_site(void) {
    void *calls[CALLS_COMPARED];
    uint64_t hash = 1;
    for (int i = backtrace(calls, CALLS_COMPARED); i--;)
        hash = (hash ^ (uintptr_t)calls[i]) * 0x9E3779B97F4A7C15;
    size_t slot = hash >> 48;
    while (sites[slot].hash && sites[slot].hash != hash)
        slot = (slot + 1) % SITE_SLOTS;
    if (!sites[slot].hash) sites[slot] = (struct site){hash, asked};
    sites[slot].last = asked++;
    return true;
}

static bool is_thorough(void) {
    return getenv("KERATIN_TEST_THOROUGH");
}

static void choose(long count) {
    cr_assert(count > 0 && count < MOST_ALLOCATIONS);
    memset(is_chosen, is_thorough(), (size_t)count);
    for (const struct site *site = sites; site < sites + SITE_SLOTS; site++)
        if (site->hash) is_chosen[site->first] = is_chosen[site->last] = true;
}

static bool spare(void) {
    return asked++ != doomed;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): it is there if a sanitizer has replaced malloc. */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static size_t bytes_in_use(void) {
    if (__sanitizer_get_current_allocated_bytes) return __sanitizer_get_current_allocated_bytes();
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* A trial frees all that it makes, and leaves in `cause` why it failed, or nothing. */
static kt_message cause;

static void run(void (*trial)(void), bool (*judge)(void)) {
    asked = 0;
    *cause.text = '\0';
    heap_ask(present_judge = judge);
    trial();
    heap_ask(NULL);
}

/* Criterion's own threads allocate now and then too, but only a leak shows each time. */
static size_t bytes_leaked(void (*trial)(void)) {
    size_t least = SIZE_MAX;
    for (int attempt = 0; attempt < 5 && least; attempt++) {
        size_t before = bytes_in_use();
        run(trial, spare);
        size_t after = bytes_in_use(), growth = after > before ? after - before : 0;
        if (growth < least) least = growth;
    }
    return least;
}

static void fail_each(const char *name, void (*trial)(void)) {
    run(trial, note_site);
    cr_assert_str_empty(cause.text, "%s", cause.text);
    long count = asked, failed = 0;
    choose(count);
    for (doomed = 0; doomed < count; doomed++) {
        if (!is_chosen[doomed]) continue;
        size_t leaked = bytes_leaked(trial);
        cr_assert_gt(asked, doomed);
        cr_assert(strstr(cause.text, "memory"), "allocation %ld: '%s'", doomed, cause.text);
        cr_assert_eq(leaked, 0, "allocation %ld leaks %zu bytes", doomed, leaked);
        failed++;
    }
    printf("%s: %ld of %ld allocations failed in turn\n", name, failed, count);
}

static void finish(kt_graph *g) {
    const char *error = g ? kt_graph_error(g) : "no memory for a graph";
    if (error && !*cause.text) snprintf(cause.text, sizeof cause.text, "%s", error);
    kt_graph_free(g);
}

/* The trials */

/* The model, built without a failure, for the trials of what comes after that. */
static kt_graph *sound_model(void) {
    heap_ask(NULL);
    kt_graph *g = add_model(kt_graph_new());
    heap_ask(present_judge);
    return g;
}

static void build(void) {
    kt_graph *g = kt_graph_new();
    finish(g ? add_model(g) : NULL);
}

Test(allocations, building) {
    fail_each("building", build);
}

static void compile_and_open(void) {
    kt_graph *g = sound_model();
    kt_module *module = kt_jit(g, NULL);
    cr_assert_eq(!module, kt_graph_error(g) != NULL);
    kt_module_free(module);
    finish(g);
}

Test(allocations, compiling_and_opening) {
    fail_each("compiling and opening", compile_and_open);
}

static void emit(void) {
    heap_ask(NULL);
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(kt_dim_named(g, "n", 2)));
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_add(x, kt_ones(g, "b", KT_F32, KT_SCALAR))), NULL);
    heap_ask(present_judge);
    const kt_object_report *report;
    kt_emit_object(g, "net",
                   KT_COMPILE(.cpu = "native",
                              .object = KT_OBJECT(.self_test = is_thorough(), .report = &report)));
    finish(g);
}

Test(allocations, writing_an_object) {
    fail_each("writing an object", emit);
}

static void interpret(void) {
    static float x[STEPS * WIDTH];
    const kt_buffer inputs[] = {{KT_F32, 3, (int64_t[]){STEPS, 1, WIDTH}, x},
                                {KT_I32, 1, (int64_t[]){1}, (int32_t[]){2}}};
    kt_graph *g = sound_model();
    kt_array *loss;
    if (kt_run(g, "train", inputs, 2, &loss, 1, NULL) != KT_OK) {
        snprintf(cause.text, sizeof cause.text, "%s", kt_graph_error(g));
        kt_graph_clear_error(g);
        cr_assert_eq(kt_run(g, "train", inputs, 2, &loss, 1, NULL), KT_OK);
    }
    /* The failed step left nothing behind, so the one that succeeded was the first. */
    cr_assert_eq(test_element(kt_store_find(kt_graph_store(g), "adam/iterations"), 0), 1);
    kt_array_release(loss);
    finish(g);
}

Test(allocations, interpreting) {
    setenv("KERATIN_EVAL", "interpreter", true);
    fail_each("interpreting", interpret);
}

static void save_and_load(void) {
    kt_graph *g = sound_model();
    if (kt_graph_save(g, "net.ktg", NULL) == KT_OK) {
        kt_graph *loaded = kt_graph_new();
        kt_graph_load(loaded, "net.ktg");
        finish(loaded);
    }
    finish(g);
}

Test(allocations, saving_and_loading) {
    fail_each("saving and loading", save_and_load);
}

static void read_and_convert(void) {
    kt_array *columns = kt_npy_load("a.npy", &cause);
    if (columns) kt_array_release(kt_array_convert(kt_array_buffer(columns), KT_F32, &cause));
    if (columns && !*cause.text) kt_npy_save("b.npy", kt_array_buffer(columns), &cause);
    kt_array_release(columns);
}

static void write_array(void) {
    const char file[] = "\x93NUMPY\1\0\x32\0{'descr':'|u1','fortran_order':True,'shape':(1,2)}ab";
    write_whole("a.npy", file, sizeof file - 1);
}

Test(allocations, arrays) {
    write_array();
    fail_each("arrays", read_and_convert);
}

static void import_tensors(const char *path) {
    heap_ask(NULL);
    kt_store *store = kt_store_new();
    heap_ask(present_judge);
    kt_store_import(store, path, KT_LOAD(.add_extra = true), &cause);
    kt_store_release(store);
}

static void read_archive(void) {
    import_tensors("a.npz");
}

Test(allocations, archives) {
    write_array();
    zip_t *archive = zip_open("a.npz", ZIP_CREATE, NULL);
    cr_assert_geq(zip_file_add(archive, "a.npy", zip_source_file(archive, "a.npy", 0, -1), 0), 0);
    cr_assert_eq(zip_close(archive), 0);
    fail_each("archives", read_archive);
}

static void read_shards(void) {
    import_tensors("index.json");
}

Test(allocations, shards) {
    for (const char *const *name = (const char *[]){"a", "b", NULL}; *name; name++) {
        kt_graph *g = kt_graph_new();
        kt_ones(g, *name, KT_F32, KT_SCALAR);
        cr_assert_eq(kt_store_save(kt_graph_store(g), *name, NULL), KT_OK);
        kt_graph_free(g);
    }
    const char index[] = "{\"weight_map\": {\"a\": \"a\", \"b\": \"b\"}}";
    write_whole("index.json", index, sizeof index - 1);
    fail_each("shards", read_shards);
}

#ifdef WITH_ONNX

/* A field of a protocol buffer that is shorter than 128 bytes. */
static char *put_field(char *at, int number, const char *bytes, size_t count) {
    *at++ = (char)(number << 3 | 2);
    *at++ = (char)count;
    return (char *)memcpy(at, bytes, count) + count;
}
#define PUT(at, number, literal) put_field(at, number, literal, sizeof(literal) - 1)

/* y = Reshape(Add(x, w), Shape(x)), for x of float[n] and the weight w of float[1]. */
static void write_onnx_model(void) {
    char graph[128], model[160], *at = graph;
    at = PUT(at, 1, "\n\1x\n\1w\22\1a\42\3Add");
    at = PUT(at, 1, "\n\1x\22\1s\42\5Shape");
    at = PUT(at, 1, "\n\1a\n\1s\22\1y\42\7Reshape");
    at = PUT(at, 5, "\10\1\20\1\102\1w\112\4\0\0\x80\x3F");
    at = PUT(at, 11, "\n\1x\22\13\n\11\10\1\22\5\n\3\22\1n");
    at = PUT(at, 12, "\n\1y");
    at = put_field(PUT(model, 8, "\20\25"), 7, graph, (size_t)(at - graph));
    write_whole("net.onnx", model, (size_t)(at - model));
}

static void import(void) {
    kt_graph *g = kt_graph_new();
    kt_onnx_import(g, "net.onnx", NULL);
    finish(g);
}

Test(allocations, importing) {
    write_onnx_model();
    fail_each("importing", import);
}

#endif
