#include "io/npz.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "io/common.h"
#include "io/npy.h"
#include "keratin/io.h"
#include "runtime/load.h"

enum {
    MOST_MEMBERS = 100000,
    MOST_INFLATION = 1032, /* of deflate: 258 bytes from two bits */
};

static const char member_ending[] = ".npy";

/* A tensor's range has its member's index and size. */
typedef struct {
    kt_rt_tensor_source source;
    zip_t *archive;
    zip_file_t *member;       /* the one that is being read */
    uint64_t unclaimed_bytes; /* of the file, beside the members so far */
    arena names;
    char cause[160];
} npz_source;

bool is_zip_archive(const char *path) {
    FILE *file = NULL;
    char start[8] = {0};
    if (!path || kt_rt_os_open_file(path, &file, &(uint64_t){0})) return false;
    size_t count = fread(start, 1, sizeof start, file);
    fclose(file);
    /* A safetensors file may start with the same four bytes, but four zeros follow them. */
    bool has_member = memcmp(start, "PK\3\4", 4) == 0 && start[4];
    return count == sizeof start && (has_member || memcmp(start, "PK\5\6", 4) == 0);
}

static const char *zip_cause(npz_source *npz, zip_error_t *error) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY) return kt_rt_out_of_memory;
    snprintf(npz->cause, sizeof npz->cause, "the archive is damaged or cut short (%s)",
             zip_error_strerror(error));
    return npz->cause;
}

/* Members */

static const char *read_member_bytes(void *context, void *data, size_t bytes) {
    npz_source *npz = context;
    zip_int64_t count = zip_fread(npz->member, data, bytes);
    if (count < 0) return zip_cause(npz, zip_file_get_error(npz->member));
    return (size_t)count == bytes ? NULL : "it is shorter than the archive says";
}

static const char *open_member(npz_source *npz, const kt_rt_tensor_entry *tensor,
                               npy_stream *stream, npy_layout *layout) {
    if (npz->member) zip_fclose(npz->member);
    npz->member = zip_fopen_index(npz->archive, (zip_uint64_t)tensor->range[0], 0);
    if (!npz->member) return zip_cause(npz, zip_get_error(npz->archive));
    *stream = (npy_stream){read_member_bytes, npz, (uint64_t)tensor->range[1]};
    return npy_read_header(stream, layout);
}

static const char *read_tensor(kt_rt_tensor_source *source, const kt_rt_tensor_entry *tensor,
                               void *data) {
    npz_source *npz = (npz_source *)source;
    npy_stream stream;
    npy_layout layout = {0};
    const char *cause = open_member(npz, tensor, &stream, &layout);
    if (cause) return cause;
    if (layout.dtype != tensor->dtype || layout.rank != tensor->rank ||
        memcmp(layout.shape, tensor->shape, sizeof layout.shape) != 0)
        return "the file changed while it was being read";

    char discarded[1 << 14];
    if (data) cause = npy_read_elements(&stream, &layout, data);
    for (size_t count; !cause && stream.left; stream.left -= count) {
        count = MIN(stream.left, sizeof discarded);
        cause = read_member_bytes(npz, discarded, count);
    }
    if (cause) return cause;
    zip_int64_t more = zip_fread(npz->member, discarded, 1); /* the end checks the CRC */
    if (more < 0) return zip_cause(npz, zip_file_get_error(npz->member));
    return more ? "it is longer than the archive says" : NULL;
}

/* Holds each size to the file's length, so that a small file cannot ask for any amount of memory.
 */
static const char *claim_bytes(npz_source *npz, const zip_stat_t *facts) {
    bool is_deflated = facts->comp_method == ZIP_CM_DEFLATE;
    if (facts->encryption_method != ZIP_EM_NONE) return "it is encrypted";
    if (!is_deflated && facts->comp_method != ZIP_CM_STORE)
        return "it is neither stored nor deflated";
    if (facts->comp_size > npz->unclaimed_bytes ||
        facts->size / (is_deflated ? MOST_INFLATION : 1) > facts->comp_size)
        return "its size is more than the archive can hold";
    npz->unclaimed_bytes -= facts->comp_size;
    return NULL;
}

static bool has_ending(const char *name, const char *ending) {
    size_t length = strlen(name), wanted = strlen(ending);
    return length >= wanted && strcmp(name + length - wanted, ending) == 0;
}

static const char *list_member(npz_source *npz, zip_uint64_t index) {
    kt_rt_tensor_source *source = &npz->source;
    zip_stat_t facts;
    if (zip_stat_index(npz->archive, index, 0, &facts) != 0)
        return zip_cause(npz, zip_get_error(npz->archive));
    /* Archivers add folders, and macOS its own notes on each file. */
    if (has_ending(facts.name, "/") || strstr(facts.name, "__MACOSX/") == facts.name) return NULL;
    if (!has_ending(facts.name, member_ending)) {
        snprintf(npz->cause, sizeof npz->cause,
                 "it is a zip archive, but no .npz: '%.80s' is not a .npy file", facts.name);
        return npz->cause;
    }

    kt_rt_tensor_entry *tensor = &source->tensors[source->count++];
    int name_length = (int)(strlen(facts.name) - strlen(member_ending));
    source->culprit = tensor->name = text_format(&npz->names, "%.*s", name_length, facts.name);
    if (npz->names.exhausted) return kt_rt_out_of_memory;
    tensor->range[0] = (int64_t)index;
    tensor->range[1] = (int64_t)facts.size;
    npy_layout layout = {0};
    const char *cause = claim_bytes(npz, &facts);
    if (!cause) cause = open_member(npz, tensor, &(npy_stream){0}, &layout);
    if (cause && cause != npy_foreign_dtype) return cause;
    tensor->dtype = layout.dtype;
    tensor->rank = layout.rank;
    memcpy(tensor->shape, layout.shape, sizeof layout.shape);
    source->culprit = NULL;
    return NULL;
}

/* The archive */

static const char *open_archive(npz_source *npz) {
    FILE *file = NULL;
    const char *cause = kt_rt_os_open_file(npz->source.path, &file, &npz->unclaimed_bytes);
    if (cause) return cause;
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *contents = zip_source_filep_create(file, 0, -1, &error); /* which owns the file */
    if (contents)
        npz->archive = zip_open_from_source(contents, ZIP_RDONLY, &error);
    else
        fclose(file);
    if (!npz->archive) {
        cause = zip_cause(npz, &error);
        zip_source_free(contents);
    }
    zip_error_fini(&error);
    return cause;
}

static const char *list_tensors(kt_rt_tensor_source *source) {
    npz_source *npz = (npz_source *)source;
    const char *cause = open_archive(npz);
    if (cause) return cause;
    const kt_load_options *options = &source->options;
    if (options->on_file) options->on_file(options->on_file_user, source->path);

    zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(npz->archive, 0);
    if (count > MOST_MEMBERS) return "it has more than 100000 members";
    source->tensors = calloc(count + 1, sizeof *source->tensors);
    if (!source->tensors) return kt_rt_out_of_memory;
    for (zip_uint64_t i = 0; !cause && i < count; i++)
        cause = list_member(npz, i);
    return cause;
}

kt_status kt_store_import(kt_store *store, const char *path, const kt_load_options *options,
                          kt_message *error) {
    if (!is_zip_archive(path)) return kt_store_load(store, path, options, error);
    npz_source npz = {{.path = path, .open = list_tensors, .read = read_tensor}};
    kt_status status = kt_rt_load(store, &npz.source, options, error);
    if (npz.member) zip_fclose(npz.member);
    if (npz.archive) zip_discard(npz.archive);
    free(npz.source.tensors);
    arena_free(&npz.names);
    return status;
}

kt_array *npz_load_only_array(const char *path, kt_message *error) {
    kt_store *store = kt_store_new();
    kt_array *array = NULL;
    if (!store) {
        SET_MESSAGE(error, "cannot load '%s': %s", path, kt_rt_out_of_memory);
    } else if (kt_store_import(store, path, KT_LOAD(.add_extra = true), error) == KT_OK) {
        if (kt_store_count(store) == 1)
            array = kt_array_retain(kt_store_find(store, kt_store_name(store, 0)));
        else
            SET_MESSAGE(error, "cannot load '%s': the archive has %zu arrays, not one", path,
                        kt_store_count(store));
    }
    kt_store_release(store);
    return array;
}
