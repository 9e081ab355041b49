/* keratin run */
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

static bool is_one_file(words outputs) {
    return outputs.count == 1 && ends_with(outputs.items[0], ".safetensors");
}

static void check_outputs(words files, const kt_function_info *function) {
    if (!files.count || is_one_file(files)) return;
    for (size_t i = 0; i < files.count; i++)
        if (!ends_with(files.items[i], ".npy"))
            fail_usage("-o takes one .safetensors file or .npy files, not '%s'", files.items[i]);
    if (files.count != function->outputs.count)
        fail_usage("'%s' has %zu outputs; give -o a .npy file for each, or one .safetensors file",
                   function->name, function->outputs.count);
}

static void check_places(const request *r) {
    if (r->save) protect_sources(r, r->save, CHECKPOINT_ROLE);
    for (size_t i = 0; i < r->outputs.count; i++) {
        const char *path = r->outputs.items[i];
        protect_sources(r, path, NULL);
        bool is_taken = r->save && is_same_file(path, r->save);
        for (size_t j = 0; j < i; j++)
            is_taken |= is_same_file(path, r->outputs.items[j]);
        if (is_taken) fail_usage("'%s' would be written twice", path);
    }
}

/* Long axes show their ends only. */
static void print_output(const char *name, const char *own_name, const kt_buffer *value) {
    enum { MOST_SHOWN_IN_FULL = 1000 };
    size_t count = kt_buffer_bytes(value) / kt_dtype_size(value->dtype);
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_constant(g, value->dtype, (kt_ints){value->rank, value->shape}, value->data);
    printf("%s: ", name);
    print_output_type(x, own_name);
    kt_optional summarize = KT_SOME(count > MOST_SHOWN_IN_FULL ? 3 : -1);
    kt_array_release(kt_eval(kt_print_tensor(x, KT_PRINT(.summarize = summarize))));
    check_graph(g);
    kt_graph_free(g);
}

static void save_store(const kt_store *store, const char *path) {
    kt_message error;
    if (kt_store_save(store, path, &error) != KT_OK) fail("%s", error.text);
}

static void write_outputs(words files, const kt_graph *g, const kt_function_info *function,
                          kt_array *const *outputs) {
    kt_message error;
    kt_store *all = kt_store_new();
    for (size_t i = 0; i < function->outputs.count; i++) {
        char *name = format_text("output_%zu", i);
        if (kt_store_add(all, name, outputs[i]) != KT_OK) fail("out of memory");
        if (!files.count)
            print_output(name, kt_output_name(g, function->name, i), kt_array_buffer(outputs[i]));
        else if (!is_one_file(files) &&
                 kt_npy_save(files.items[i], kt_array_buffer(outputs[i]), &error) != KT_OK)
            fail("%s", error.text);
        free(name);
    }
    if (is_one_file(files)) save_store(all, files.items[0]);
    kt_store_release(all);
}

void run_command(const request *r, kt_graph *g) {
    kt_function_info function = only_function(r, g);
    check_outputs(r->outputs, &function);
    call c = call_prepare(r, g, function, false);
    check_places(r);
    kt_module *module = call_compile(&c, r, g, false);
    call_run(&c, module);
    call_cut_outputs(&c, module);
    write_outputs(r->outputs, g, &function, c.arrays + function.inputs.count);
    if (r->save) save_store(kt_graph_store(g), r->save);
    kt_module_free(module);
    call_free(&c);
}
