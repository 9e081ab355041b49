#include "target.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_PATH = 1024 };

static char folder[LONGEST_PATH / 2];

static void remove_folder(void) {
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.') remove(scratch_path(entry->d_name));
    if (listing) closedir(listing);
    rmdir(folder);
}

const char *scratch_path(const char *name) {
    static char paths[5][LONGEST_PATH];
    static size_t calls;
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/keratin-XXXXXX", parent ? parent : "/tmp");
        REQUIRE(mkdtemp(folder), folder);
        atexit(remove_folder);
    }
    char *path = paths[calls++ % 5];
    snprintf(path, LONGEST_PATH, "%s/%s", folder, name);
    return path;
}

const char *scratch_file(const char *name, const void *data, size_t size) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0, path);
    return path;
}

void broken_promise(const char *condition, const char *detail) {
    fprintf(stderr, "not true: %s\n%s\n", condition, detail ? detail : "");
    abort();
}

bool same_buffers(const kt_buffer *a, const kt_buffer *b) {
    return a && b && a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0 &&
           memcmp(a->data, b->data, kt_buffer_bytes(a)) == 0;
}

bool load_graph(kt_graph *g, const uint8_t *data, size_t size) {
    size_t length = strnlen((const char *)data, size);
    if (length < size)
        scratch_file("a.safetensors", data + length + 1, size - length - 1);
    else
        remove(scratch_path("a.safetensors"));
    if (kt_graph_load(g, scratch_file("a.ktg", data, length)) == KT_OK) return true;
    REQUIRE(strstr(kt_graph_error(g), "a.ktg:"), kt_graph_error(g));
    kt_graph_clear_error(g);
    REQUIRE(!kt_graph_function(g, 0, &(kt_function_info){0}), NULL);
    REQUIRE(!kt_store_count(kt_graph_store(g)), NULL);
    return false;
}

kt_graph *new_classifier(void) {
    kt_graph *g = kt_graph_new();
    kt_dim batch = kt_dim_named(g, "batch", 0), steps = kt_dim_named(g, "steps", 0);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(batch, steps, 2));
    kt_tensor *pooled = kt_sum(x, KT_REDUCE(.axis = KT_AXES(1)));
    kt_tensor *logits = kt_nn_dense(NULL, pooled, 3, KT_NN_DENSE(.initializer = KT_ZEROS));
    kt_declare_training(KT_LIST(x), logits, KT_OBJECTIVE_SPARSE_CATEGORICAL_CROSSENTROPY,
                        KT_TRAINING(.optimizer = kt_sgd));
    REQUIRE(!kt_graph_error(g), kt_graph_error(g));
    return g;
}

kt_store *new_examples(void) {
    kt_array *x = kt_array_new(KT_F64, 3, (int64_t[]){5, 1, 2}, (double[10]){1, 2, -3, 4, 5, -6});
    kt_array *target = kt_array_new(KT_U8, 2, (int64_t[]){5, 1}, (uint8_t[]){0, 1, 2, 1, 0});
    kt_store *examples = kt_store_new();
    kt_store_add(examples, "x", x);
    kt_store_add(examples, "target", target);
    kt_array_release(x);
    kt_array_release(target);
    return examples;
}

kt_fit *new_run(kt_graph *classifier, const kt_store *examples) {
    return kt_fit_new(classifier, examples,
                      KT_FIT(.epochs = 2, .batch_size = 3, .validation_split = 0.3));
}

size_t pick(unsigned *seed, size_t count) {
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 8) % count;
}
