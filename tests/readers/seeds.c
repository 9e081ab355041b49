/* Usage: write-seeds FOLDER GRAPHS
 * Writes valid inputs for each target to FOLDER/ktg and the like, trying so many random graphs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

#include "codegen/cache.h"
#include "target.h"
#include "tests/fuzz/fuzz.h"

/* Fuzzers work best on small inputs. */
enum { LARGEST_SEED = 3000 };

typedef struct {
    char bytes[LARGEST_SEED + 1];
    size_t size;
} seed;

static const char *root;

static void add_bytes(seed *s, const void *data, size_t size) {
    size = MIN(size, sizeof s->bytes - s->size);
    memcpy(s->bytes + s->size, data, size);
    s->size += size;
}

static void add_file(seed *s, const char *name) {
    FILE *file = fopen(scratch_path(name), "rb");
    REQUIRE(file, name);
    s->size += fread(s->bytes + s->size, 1, sizeof s->bytes - s->size, file);
    fclose(file);
}

static void write_seed(const char *kind, const seed *s) {
    static int count;
    if (s->size > LARGEST_SEED) return;
    char path[4096];
    int folder_length = snprintf(path, sizeof path, "%s/%s", root, kind);
    mkdir(path, 0777);
    snprintf(path + folder_length, sizeof path - folder_length, "/%d", count++);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(s->bytes, 1, s->size, file) == s->size && fclose(file) == 0, path);
}

static void write_file_as_seed(const char *kind, const char *name) {
    seed s = {0};
    add_file(&s, name);
    write_seed(kind, &s);
}

static void write_text_as_seed(const char *kind, const char *contents) {
    seed s = {0};
    add_bytes(&s, contents, strlen(contents));
    write_seed(kind, &s);
}

static void write_saved_graph(void) {
    seed s = {0};
    add_file(&s, "a.ktg");
    add_bytes(&s, "", 1);
    add_file(&s, "a.safetensors");
    write_seed("ktg", &s);
}

static void write_graphs(long count) {
    for (int number = 0; number < count; number++) {
        kt_graph *g = kt_graph_new();
        ir_function function = fuzz_generate(g, number);
        bool is_small = function.body && function.body->nodes.count < LARGEST_SEED / 40;
        if (is_small && PUSH(&g->memory, g->functions, function) &&
            kt_graph_save(g, scratch_path("a.ktg"), NULL) == KT_OK)
            write_saved_graph();
        kt_graph_free(g);
    }
}

/* Of a.npy twice, stored and deflated. */
static void write_archive(void) {
    zip_t *archive = zip_open(scratch_path("a.npz"), ZIP_CREATE | ZIP_TRUNCATE, NULL);
    REQUIRE(archive, NULL);
    for (zip_uint64_t i = 0; i < 2; i++) {
        zip_source_t *member = zip_source_file(archive, scratch_path("a.npy"), 0, -1);
        REQUIRE(zip_file_add(archive, i ? "b.npy" : "a.npy", member, 0) >= 0, NULL);
        zip_set_file_compression(archive, i, i ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 0);
    }
    REQUIRE(zip_close(archive) == 0, NULL);
    write_file_as_seed("npz", "a.npz");
}

static void write_arrays(void) {
    static const uint64_t data[6] = {1, 0x100, 0x10001};
    for (kt_dtype dtype = KT_BOOL; dtype <= KT_F64; dtype++) {
        kt_array *value = kt_array_new(dtype, (int32_t)dtype % 4, (int64_t[]){2, 3, 1}, data);
        kt_array *w = kt_array_new(KT_F32, 1, (int64_t[]){2}, data);
        kt_store *store = kt_store_new();
        kt_store_add(store, "w", w);
        kt_store_add(store, dtype % 2 ? "a\"\n\xC3\xA9" : "keratin/random_seed", value);
        REQUIRE(kt_store_save(store, scratch_path("a.safetensors"), NULL) == KT_OK, NULL);
        write_file_as_seed("safetensors", "a.safetensors");
        if (kt_npy_save(scratch_path("a.npy"), kt_array_buffer(value), NULL) == KT_OK) {
            write_file_as_seed("npy", "a.npy");
            write_archive();
        }
        kt_store_release(store);
        kt_array_release(w);
        kt_array_release(value);
    }
}

/* The length of the header is a little-endian number of `width` bytes. */
static void write_header(const char *kind, const char *start, size_t width, const char *header) {
    seed s = {0};
    add_bytes(&s, start, *start ? 8 : 0);
    add_bytes(&s, &(uint64_t){strlen(header)}, width);
    add_bytes(&s, header, strlen(header));
    add_bytes(&s, "abcdefghijkl", 12);
    write_seed(kind, &s);
}

/* What other programs write, and Keratin does not. */
static void write_foreign_files(void) {
    write_header("npy", "\x93NUMPY\2", 4,
                 "{\"shape\": (2L, 3L), 'descr': '>i2', 'fortran_order': True}\n");
    write_header("safetensors", "", 8,
                 "{\"__metadata__\": {\"a\": [1, {\"b\": \"]\"}]}, \"\\ud83d\\ude42\\t\": "
                 "{\"shape\": [3], \"dtype\": \"F32\", \"data_offsets\": [0, 12], \"x\": null}, "
                 "\"e\": {\"shape\": [0, 5], \"dtype\": \"U8\", \"data_offsets\": [12, 12]}}");
    static const char graph[] = "\xEF\xBB\xBFkeratin graph 1\r\nsize n max=9 # rows\r\nsize m\r\n"
                                "%x = parameter \"\\x41\\\"\" : f32[n,min(div(m+1,2),mod(n*m,7))]\n"
                                "%s = parameter \"s\" : f16[3]\n"
                                "%c = constant [-.5e-1, 0x7e01, -inf] scope=\"a\" : f16[3]\n"
                                "%y = add %s, %c requires(n-2 >= 0, \"two\") : f16[3]\n"
                                "function f(%x, %s) -> (%x, %y) states=1 training\nend";
    write_text_as_seed("ktg", graph);

    static const char ruled[] = "keratin graph 2\n%x = parameter \"x\" : f32[2]\n"
                                "%t = custom_gradient %x, %x outputs=1 rule=[0] : (f32[2])\n"
                                "(%d : f32[2]) {\n%r = result %t index=0 : f32[2]\n"
                                "%m = mul %d, %r : f32[2]\nyield %m\n}\n"
                                "%y = result %t index=0 : f32[2]\nfunction f(%x) -> (%y)\nend";
    write_text_as_seed("ktg", ruled);

    static const char index[] = "{\"metadata\": {\"total_size\": 8}, \"vocab_size\": 1,\n"
                                " \"weight_map\": {\"embed.weight\": \"1\", \"norm.bias\": \"2\"}}";
    write_text_as_seed("shards", index);
}

/* What version 2 of the text adds, and random graphs seldom or never have. */
static void write_newer_graph(void) {
    kt_graph *g = kt_graph_new();
    kt_tensor *count = kt_placeholder(g, "count", KT_I32, KT_SCALAR);
    kt_tensor *rate =
        kt_variable(g, "rate", KT_F32, KT_SCALAR, &(float){1}, KT_VARIABLE(.is_learning_rate = 1));
    kt_push_recompute_scope(g);
    kt_tensor *rounded = kt_straight_through(kt_round(rate), kt_exp(rate));
    kt_pop_recompute_scope(g);
    kt_tensor *slope = kt_gradients(kt_square(rounded), KT_LIST(rate)).items[0];
    kt_tensor *row = kt_broadcast_to(slope, KT_SHAPE(kt_dim_measure(count, 4)));
    kt_function(g, "f", KT_LIST(count), KT_LIST(row, rounded),
                KT_FUNCTION(.output_names = (const char *[]){"row", "rounded"}));
    REQUIRE(kt_graph_save(g, scratch_path("a.ktg"), NULL) == KT_OK, kt_graph_error(g));
    write_saved_graph();
    kt_graph_free(g);
}

static void write_training_files(void) {
    kt_store *examples = new_examples();
    REQUIRE(kt_store_save(examples, scratch_path("examples"), NULL) == KT_OK, NULL);
    write_file_as_seed("examples", "examples");
    kt_graph *g = new_classifier();
    kt_fit *run = new_run(g, examples);
    do {
        REQUIRE(kt_fit_save(run, scratch_path("a.resume")) == KT_OK, kt_graph_error(g));
        write_file_as_seed("resume", "a.resume");
    } while (kt_fit_step(run));
    kt_fit_free(run);
    kt_graph_free(g);
    kt_store_release(examples);
}

static void write_cache_entry(void) {
    code_cache cache = cache_open(scratch_path(""));
    cache_keep(cache, &(digest){0}, (bytes){"an object", 9});
    write_file_as_seed("cache", ENTRY_OF_ZERO_KEY);
    remove(scratch_path(ENTRY_OF_ZERO_KEY));
    cache_close(cache);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3, "usage: write-seeds FOLDER GRAPHS");
    root = argv[1];
    mkdir(root, 0777);
    write_graphs(strtol(argv[2], NULL, 10));
    write_arrays();
    write_foreign_files();
    write_newer_graph();
    write_training_files();
    write_cache_entry();
    return 0;
}
