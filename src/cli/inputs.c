/* Matching the files on the command line to a function's inputs. */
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

static void bind(const kt_function_info *f, kt_array **inputs, size_t index, const char *path,
                 const kt_array *value) {
    const kt_tensor *input = f->inputs.items[index];
    if (inputs[index]) fail("input '%s' is given twice", kt_tensor_name(input));
    kt_message error;
    inputs[index] = kt_array_convert(kt_array_buffer(value), kt_tensor_dtype(input), &error);
    if (!inputs[index]) fail("input '%s' from '%s': %s", kt_tensor_name(input), path, error.text);
}

static kt_store *read_tensors(const char *path) {
    kt_message error;
    kt_store *store = kt_store_new();
    if (!store) fail("out of memory");
    if (kt_store_load(store, path, KT_LOAD(.add_extra = true), &error) != KT_OK)
        fail("%s", error.text);
    return store;
}

static void bind_all_by_name(const kt_function_info *f, kt_array **inputs, const char *path) {
    kt_store *store = read_tensors(path);
    for (size_t i = 0; i < kt_store_count(store); i++) {
        const char *name = kt_store_name(store, i);
        size_t index = input_named(f, name, strlen(name));
        if (index == f->inputs.count)
            fail("'%s' has the tensor '%s', but '%s' has no such input", path, name, f->name);
        bind(f, inputs, index, path, kt_store_find(store, name));
    }
    kt_store_release(store);
}

/* From a safetensors file, the tensor of the input's name, or else the only one. */
static kt_array *read_one(const char *path, const char *name) {
    if (!ends_with(path, ".safetensors")) {
        kt_message error;
        kt_array *value = kt_npy_load(path, &error);
        if (!value) fail("%s", error.text);
        return value;
    }
    kt_store *store = read_tensors(path);
    bool is_alone = kt_store_count(store) == 1;
    kt_array *value = kt_store_find(store, is_alone ? kt_store_name(store, 0) : name);
    if (!value) fail("'%s' has no tensor '%s'", path, name);
    kt_array_retain(value);
    kt_store_release(store);
    return value;
}

static void bind_one(const kt_function_info *f, kt_array **inputs, size_t index, const char *path) {
    kt_array *value = read_one(path, kt_tensor_name(f->inputs.items[index]));
    bind(f, inputs, index, path, value);
    kt_array_release(value);
}

/* Takes NAME=FILE, where either part may hold a '=' too. False if it is a plain path. */
static bool bind_named(const kt_function_info *f, kt_array **inputs, const char *word) {
    const char *first = strchr(word, '=');
    for (const char *equals = first; equals; equals = strchr(equals + 1, '=')) {
        size_t index = input_named(f, word, (size_t)(equals - word));
        if (index == f->inputs.count) continue;
        bind_one(f, inputs, index, equals + 1);
        return true;
    }
    if (first && access(word, F_OK) != 0)
        fail("'%s' has no input '%.*s'", f->name, (int)(first - word), word);
    return false;
}

void read_inputs(words files, const kt_function_info *function, kt_array **inputs) {
    words unnamed = {allocate(files.count, sizeof(char *)), 0};
    for (size_t i = 0; i < files.count; i++) {
        const char *word = files.items[i];
        if (bind_named(function, inputs, word)) continue;
        if (ends_with(word, ".safetensors"))
            bind_all_by_name(function, inputs, word);
        else
            unnamed.items[unnamed.count++] = word;
    }
    for (size_t i = 0, index = 0; i < unnamed.count; i++) {
        while (index < function->inputs.count && inputs[index])
            index++;
        if (index == function->inputs.count)
            fail("'%s' has no input left for '%s'", function->name, unnamed.items[i]);
        bind_one(function, inputs, index, unnamed.items[i]);
    }
    free(unnamed.items);
}
