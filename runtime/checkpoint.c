/* Saving a store, and loading one: all of a file, or nothing of it. */
#include "runtime/internal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static kt_status checkpoint_fail(kt_message *error, kt_status status, const char *verb,
                                 const char *path, const char *tensor, const char *cause) {
    if (error)
        snprintf(error->text, sizeof error->text, "cannot %s '%.160s': %s%.160s%s%.160s", verb,
                 path ? path : "", tensor ? "tensor '" : "", tensor ? tensor : "",
                 tensor ? "': " : "", cause);
    return status;
}

static const char checkpoint_null[] = "the store or the path is NULL";

kt_status kt_store_save(const kt_store *store, const char *path, kt_message *error) {
    if (!store || !path)
        return checkpoint_fail(error, KT_ERROR_ARGUMENT, "save", path, NULL, checkpoint_null);
    if (kt_store_find(store, KT_RT_METADATA_KEY))
        return checkpoint_fail(error, KT_ERROR_ARGUMENT, "save", path, KT_RT_METADATA_KEY,
                               "safetensors reserves this name");
    const char *cause = kt_rt_os_replace_file(path, kt_rt_safetensors_write, store);
    return cause ? checkpoint_fail(error, KT_ERROR_FILE, "save", path, NULL, cause) : KT_OK;
}

/* Each step of a load returns the cause of its failure, or NULL. */
typedef struct {
    kt_store *store;
    kt_load_options options;
    FILE *file;
    kt_rt_tensor_index index;
    kt_store *staged; /* the file's tensors */
    char cause[160];
} checkpoint_load;

/* Appends to the cause, as far as it has room. */
static void checkpoint_describe(checkpoint_load *load, const char *before, const kt_buffer *type) {
    size_t room = sizeof load->cause, at = strlen(load->cause);
    at +=
        (size_t)snprintf(load->cause + at, room - at, "%s%s[", before, kt_dtype_name(type->dtype));
    for (int32_t axis = 0; axis < type->rank && at < room; axis++)
        at += (size_t)snprintf(load->cause + at, room - at, "%s%" PRId64, axis ? "," : "",
                               type->shape[axis]);
    if (at < room) snprintf(load->cause + at, room - at, "]");
}

/* A graph that drew its first weights has these two, and its object only if its functions draw. */
static bool checkpoint_is_generator(const char *name) {
    return strcmp(name, KT_RT_RANDOM_SEED) == 0 || strcmp(name, KT_RT_RANDOM_CALLS) == 0;
}

static const char *checkpoint_match(checkpoint_load *load, const char *name,
                                    const kt_buffer *type) {
    const kt_buffer *variable = kt_array_buffer(kt_store_find(load->store, name));
    bool may_be_extra = load->options.ignore_extra || load->options.add_extra ||
                        checkpoint_is_generator(name) ||
                        strncmp(name, KT_RT_CONSTANT_PREFIX, strlen(KT_RT_CONSTANT_PREFIX)) == 0;
    if (!variable) return may_be_extra ? NULL : "the file has it, but there is no such variable";
    if (variable->dtype == type->dtype && variable->rank == type->rank &&
        memcmp(variable->shape, type->shape, (size_t)type->rank * sizeof *type->shape) == 0)
        return NULL;
    checkpoint_describe(load, "the file has ", type);
    checkpoint_describe(load, ", but the variable is ", variable);
    return load->cause;
}

static const char *checkpoint_read(FILE *file, const kt_buffer *value) {
    size_t bytes = kt_buffer_bytes(value);
    if (fread(value->data, 1, bytes, file) != bytes)
        return ferror(file) ? strerror(errno) : "the file shrank while it was being read";
    for (size_t i = 0; value->dtype == KT_BOOL && i < bytes; i++)
        if (((const uint8_t *)value->data)[i] > 1) return "a bool is neither 0 nor 1";
    return NULL;
}

static const char *checkpoint_stage(checkpoint_load *load, const kt_rt_tensor_entry *tensor) {
    if (kt_store_find(load->staged, tensor->name)) return "the file has it twice";
    kt_buffer type = {tensor->dtype, tensor->rank, tensor->shape, NULL};
    const char *cause = checkpoint_match(load, tensor->name, &type);
    if (cause) return cause;
    kt_array *value = kt_array_new(type.dtype, type.rank, type.shape, NULL);
    cause = kt_store_add(load->staged, tensor->name, value) == KT_OK
                ? checkpoint_read(load->file, kt_array_buffer(value))
                : kt_rt_out_of_memory;
    kt_array_release(value);
    return cause;
}

static const char *checkpoint_stage_all(checkpoint_load *load) {
    load->staged = kt_store_new();
    if (!load->staged) return kt_rt_out_of_memory;
    for (size_t i = 0; i < load->index.count; i++) {
        load->index.culprit = load->index.tensors[i].name;
        const char *cause = checkpoint_stage(load, &load->index.tensors[i]);
        if (cause) return cause;
    }
    bool has_generator = kt_store_find(load->staged, KT_RT_RANDOM_SEED) ||
                         kt_store_find(load->staged, KT_RT_RANDOM_CALLS);
    for (size_t i = 0; !load->options.allow_missing && i < kt_store_count(load->store); i++) {
        load->index.culprit = kt_store_name(load->store, i);
        if (!has_generator && checkpoint_is_generator(load->index.culprit)) continue;
        if (!kt_store_find(load->staged, load->index.culprit)) return "the file lacks it";
    }
    load->index.culprit = NULL;
    return NULL;
}

/* Adding can run out of memory, so it comes before the first value is overwritten. */
static const char *checkpoint_commit(const checkpoint_load *load) {
    for (size_t i = 0; load->options.add_extra && i < load->index.count; i++) {
        const char *name = load->index.tensors[i].name;
        if (kt_store_add(load->store, name, kt_store_find(load->staged, name)) == KT_ERROR_MEMORY)
            return kt_rt_out_of_memory;
    }
    for (size_t i = 0; i < load->index.count; i++) {
        const char *name = load->index.tensors[i].name;
        const kt_buffer *value = kt_array_buffer(kt_store_find(load->staged, name));
        kt_store_set(load->store, name, value->data, kt_buffer_bytes(value)); /* or it is extra */
    }
    kt_rt_store_note_load(load->store);
    return NULL;
}

kt_status kt_store_load(kt_store *store, const char *path, const kt_load_options *options,
                        kt_message *error) {
    checkpoint_load load = {.store = store};
    const char *cause = store && path ? NULL : checkpoint_null;
    if (!kt_rt_read_options(&load.options, sizeof load.options, options))
        cause = "the options set a field that this runtime does not know";
    if (load.options.ignore_extra && load.options.add_extra)
        cause = "ignore_extra and add_extra exclude each other";
    if (cause) return checkpoint_fail(error, KT_ERROR_ARGUMENT, "load", path, NULL, cause);

    uint64_t bytes = 0;
    cause = kt_rt_os_open_file(path, &load.file, &bytes);
    if (!cause) cause = kt_rt_safetensors_index(load.file, bytes, &load.index);
    if (!cause) cause = checkpoint_stage_all(&load);
    if (!cause) cause = checkpoint_commit(&load);
    kt_status status = cause == kt_rt_out_of_memory ? KT_ERROR_MEMORY : KT_ERROR_FILE;
    if (cause) checkpoint_fail(error, status, "load", path, load.index.culprit, cause);

    if (load.file) fclose(load.file);
    kt_store_release(load.staged);
    free(load.index.tensors);
    free(load.index.header);
    return cause ? status : KT_OK;
}
