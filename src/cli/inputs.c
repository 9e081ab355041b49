/* Matching the files on the command line to a function's inputs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

/* The count of inputs if there is none such. */
static size_t input_named(const kt_function_info *f, const char *name, size_t length) {
    size_t index = 0;
    for (; index < f->inputs.count; index++) {
        const char *own = kt_tensor_name(f->inputs.items[index]);
        if (strlen(own) == length && strncmp(own, name, length) == 0) break;
    }
    return index;
}

/* A tensor that goes to the first input which no name has claimed. */
typedef struct {
    const char *path;
    kt_array *value;
} unnamed_tensor;

typedef struct {
    const request *r;
    const kt_function_info *f;
    kt_array **inputs;
    unnamed_tensor *unnamed; /* with room for one for each input */
    size_t unnamed_count;
} binding;

static void bind(const binding *b, size_t index, const char *path, kt_array *value) {
    const kt_tensor *input = b->f->inputs.items[index];
    if (b->inputs[index]) fail("input '%s' is given twice", kt_tensor_name(input));
    kt_message error;
    b->inputs[index] =
        kt_array_buffer(value)->dtype == kt_tensor_dtype(input)
            ? kt_array_retain(value)
            : kt_array_convert(kt_array_buffer(value), kt_tensor_dtype(input), &error);
    if (!b->inputs[index])
        fail("input '%s' from '%s': %s", kt_tensor_name(input), path, error.text);
}

static _Noreturn void refuse_surplus(const binding *b, const char *path) {
    fail("'%s' has no input left for '%s'", b->f->name, path);
}

/* Takes over the reference. */
static void add_unnamed(binding *b, const char *path, kt_array *value) {
    if (b->unnamed_count == b->f->inputs.count) refuse_surplus(b, path);
    b->unnamed[b->unnamed_count++] = (unnamed_tensor){path, value};
}

static bool has_named_tensors(const char *path) {
    return ends_with(path, ".safetensors") || ends_with(path, ".npz") || ends_with(path, ".json");
}

static void note_input(void *user, const char *path) {
    note_source(((const binding *)user)->r, path, "is an input", NULL);
}

static kt_store *read_tensors(binding *b, const char *path) {
    kt_message error;
    kt_store *store = kt_store_new();
    if (!store) fail("out of memory");
    const kt_load_options *options =
        KT_LOAD(.add_extra = true, .on_file = note_input, .on_file_user = b);
    if (kt_store_import(store, path, options, &error) != KT_OK) fail("%s", error.text);
    return store;
}

/* numpy.savez calls the arrays that it is given without a name arr_0, arr_1 and so on. */
static bool is_unnamed_array(const char *name, size_t number) {
    char expected[32];
    snprintf(expected, sizeof expected, "arr_%zu", number);
    return strcmp(name, expected) == 0;
}

static void bind_all_by_name(binding *b, const char *path) {
    kt_store *store = read_tensors(b, path);
    for (size_t i = 0, number = 0; i < kt_store_count(store); i++) {
        const char *name = kt_store_name(store, i);
        kt_array *value = kt_store_find(store, name);
        size_t index = input_named(b->f, name, strlen(name));
        if (index < b->f->inputs.count)
            bind(b, index, path, value);
        else if (is_unnamed_array(name, number++))
            add_unnamed(b, path, kt_array_retain(value));
        else
            fail("'%s' has the tensor '%s', but '%s' has no such input", path, name, b->f->name);
    }
    kt_store_release(store);
}

static kt_array *read_array(binding *b, const char *path) {
    kt_message error;
    kt_array *value = kt_npy_load(path, &error);
    if (!value) fail("%s", error.text);
    note_input(b, path);
    return value;
}

/* The tensor of that name, or else the only one. */
static kt_array *pick_tensor(binding *b, const char *path, const char *name) {
    kt_store *store = read_tensors(b, path);
    bool is_alone = kt_store_count(store) == 1;
    kt_array *value = kt_store_find(store, is_alone ? kt_store_name(store, 0) : name);
    if (!value) fail("'%s' has no tensor '%s'", path, name);
    kt_array_retain(value);
    kt_store_release(store);
    return value;
}

/* Takes NAME=FILE, where either part may hold a '=' too. False if it is a plain path. */
static bool bind_named(binding *b, const char *word) {
    const char *first = strchr(word, '=');
    for (const char *equals = first; equals; equals = strchr(equals + 1, '=')) {
        size_t index = input_named(b->f, word, (size_t)(equals - word));
        if (index == b->f->inputs.count) continue;
        const char *path = equals + 1, *name = kt_tensor_name(b->f->inputs.items[index]);
        kt_array *value =
            has_named_tensors(path) ? pick_tensor(b, path, name) : read_array(b, path);
        bind(b, index, path, value);
        kt_array_release(value);
        return true;
    }
    if (first && access(word, F_OK) != 0)
        fail("'%s' has no input '%.*s'", b->f->name, (int)(first - word), word);
    return false;
}

void read_inputs(const request *r, const kt_function_info *function, kt_array **inputs) {
    binding b = {r, function, inputs, allocate(function->inputs.count, sizeof(unnamed_tensor))};
    for (size_t i = 0; i < r->inputs.count; i++) {
        const char *word = r->inputs.items[i];
        if (bind_named(&b, word)) continue;
        if (has_named_tensors(word))
            bind_all_by_name(&b, word);
        else
            add_unnamed(&b, word, read_array(&b, word));
    }
    for (size_t i = 0, index = 0; i < b.unnamed_count; i++) {
        while (index < function->inputs.count && inputs[index])
            index++;
        if (index == function->inputs.count) refuse_surplus(&b, b.unnamed[i].path);
        bind(&b, index, b.unnamed[i].path, b.unnamed[i].value);
        kt_array_release(b.unnamed[i].value);
    }
    free(b.unnamed);
}
