/* The safetensors format: the header's length as a little-endian u64, a JSON header that gives each
 * tensor's dtype, shape and range of bytes, then the data with no gaps. */
#include "runtime/safetensors.h"
#include "runtime/shards.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Writing */

static void sink_put(kt_rt_sink *sink, const void *data, size_t bytes) {
    if (sink->file) fwrite(data, 1, bytes, sink->file);
    if (sink->memory) memcpy(sink->memory + sink->bytes, data, bytes);
    sink->bytes += bytes;
}

static void json_put(kt_rt_sink *sink, const char *format, ...) {
    char piece[80]; /* the longest is a pair of offsets */
    va_list arguments;
    va_start(arguments, format);
    sink_put(sink, piece, (size_t)vsnprintf(piece, sizeof piece, format, arguments));
    va_end(arguments);
}

static void json_put_tensor(kt_rt_sink *sink, const char *name, const kt_buffer *value,
                            uint64_t offset) {
    json_put(sink, "\"");
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        json_put(sink, *c < ' ' ? "\\u%04x" : *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    json_put(sink, "\":{\"dtype\":\"%s\",\"shape\":[", safetensors_dtypes[value->dtype]);
    for (int32_t axis = 0; axis < value->rank; axis++)
        json_put(sink, "%s%" PRId64, axis ? "," : "", value->shape[axis]);
    json_put(sink, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset,
             offset + kt_buffer_bytes(value));
}

static kt_array *safetensors_array(const kt_store *store, size_t index) {
    return kt_store_find(store, kt_store_name(store, index));
}

static void json_put_header(kt_rt_sink *sink, const kt_store *store, size_t count) {
    uint64_t offset = 0, start = sink->bytes;
    json_put(sink, "{");
    for (size_t width = WIDEST_ELEMENT; width; width /= 2) {
        for (size_t i = 0; i < count; i++) {
            const kt_buffer *value = kt_rt_array_type(safetensors_array(store, i));
            if (kt_dtype_size(value->dtype) != width) continue;
            if (sink->bytes > start + 1) json_put(sink, ",");
            json_put_tensor(sink, kt_store_name(store, i), value, offset);
            offset += kt_buffer_bytes(value);
        }
    }
    json_put(sink, "}%*s", (int)(-(sink->bytes + 1) % WIDEST_ELEMENT), "");
}

/* Measuring leaves a packed weight as it is. */
static void sink_put_array(kt_rt_sink *sink, kt_array *array) {
    bool has_place = sink->memory || (sink->file && !ferror(sink->file));
    size_t bytes = kt_buffer_bytes(kt_rt_array_type(array));
    if (!has_place) {
        sink->bytes += bytes;
        return;
    }
    sink_put(sink, kt_rt_array_borrow(array, false), bytes);
    kt_rt_array_return(array, false);
}

void kt_rt_safetensors_write(kt_rt_sink *sink, const kt_store *store, size_t count) {
    kt_rt_sink header = {0};
    json_put_header(&header, store, count);
    sink_put(sink, &header.bytes, sizeof header.bytes);
    json_put_header(sink, store, count);
    for (size_t width = WIDEST_ELEMENT; width; width /= 2) {
        for (size_t i = 0; i < count; i++) {
            kt_array *array = safetensors_array(store, i);
            if (kt_dtype_size(kt_rt_array_type(array)->dtype) == width) sink_put_array(sink, array);
        }
    }
}

/* Reading */

static void safetensors_read_entry(kt_rt_json *json, kt_rt_tensor_entry *tensor) {
    kt_rt_tensor_header header = safetensors_read_tensor(json);
    tensor->dtype = header.dtype;
    tensor->rank = header.rank;
    memcpy(tensor->shape, header.shape, sizeof header.shape);
    memcpy(tensor->range, header.range, sizeof header.range);
    kt_buffer type = kt_rt_entry_type(tensor);
    int64_t bytes = tensor->range[1] - tensor->range[0];
    kt_rt_json_require(json, !type.dtype || kt_rt_type_is_valid(&type), "its shape is too large");
    kt_rt_json_require(json, type.dtype ? bytes == (int64_t)kt_buffer_bytes(&type) : bytes >= 0,
                       "its data_offsets do not fit its shape");
}

/* Makes room for one more item in an array that is full at every power of two. */
static void *safetensors_grow(kt_rt_json *json, void *items, size_t count, size_t item_bytes) {
    if (count & (count - 1)) return items;
    void *grown = realloc(items, (count ? 2 * count : 1) * item_bytes);
    kt_rt_json_require(json, grown, kt_rt_out_of_memory);
    return grown ? grown : items;
}

/* Of tensors that share their data, safetensors' save_model writes one, and notes each other here
 * as "OTHER": "WRITTEN". A pair that means something else matches no variable. */
static void safetensors_read_metadata(kt_rt_json *json, kt_rt_shards *all) {
    for (size_t i = 0; kt_rt_json_next(json, "{}", i); i++) {
        const char *name = kt_rt_json_key(json);
        if (kt_rt_json_peek(json) != '"') {
            kt_rt_json_skip(json);
            continue;
        }
        const char *written = kt_rt_json_string(json);
        all->aliases = safetensors_grow(json, all->aliases, all->alias_count, sizeof *all->aliases);
        if (!json->fault) all->aliases[all->alias_count++] = (kt_rt_alias){name, written};
    }
}

static const char *safetensors_read_header(kt_rt_shards *all, kt_rt_shard *shard, size_t length) {
    kt_rt_tensor_source *source = &all->source;
    kt_rt_json json = {shard->header, NULL};
    for (size_t i = 0; kt_rt_json_next(&json, "{}", i); i++) {
        const char *name = kt_rt_json_key(&json);
        if (strcmp(name, KT_RT_METADATA_KEY) == 0) {
            if (kt_rt_json_peek(&json) == '{')
                safetensors_read_metadata(&json, all);
            else
                kt_rt_json_skip(&json);
            continue;
        }
        source->tensors =
            safetensors_grow(&json, source->tensors, source->count, sizeof *source->tensors);
        if (json.fault) break;
        kt_rt_tensor_entry *tensor = &source->tensors[source->count++];
        *tensor = (kt_rt_tensor_entry){.name = name, .rank = -1, .place = shard};
        safetensors_read_entry(&json, tensor);
        if (json.fault) source->culprit = name;
    }
    kt_rt_json_end(&json, shard->header + length);
    return json.fault;
}

/* Ties keep the order of the header, where the names lie. */
static int safetensors_by_range(const void *first, const void *second) {
    const kt_rt_tensor_entry *a = first, *b = second;
    for (int i = 0; i < 2; i++)
        if (a->range[i] != b->range[i]) return a->range[i] < b->range[i] ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

/* Of the tensors from `first` on. */
static const char *safetensors_check_ranges(kt_rt_tensor_source *source, size_t first,
                                            uint64_t data_bytes) {
    if (source->count > first)
        qsort(source->tensors + first, source->count - first, sizeof *source->tensors,
              safetensors_by_range);
    int64_t end = 0;
    for (size_t i = first; i < source->count; i++) {
        const kt_rt_tensor_entry *tensor = &source->tensors[i];
        source->culprit = tensor->name;
        if (tensor->range[0] != end) return "its data overlaps another's, or follows a gap";
        end = tensor->range[1];
        if ((uint64_t)end > data_bytes) return "the file ends before its data does";
    }
    source->culprit = NULL;
    return (uint64_t)end == data_bytes ? NULL : "there is data that no tensor covers";
}

const char *kt_rt_safetensors_index(kt_rt_shards *all, kt_rt_shard *shard) {
    uint64_t length = UINT64_MAX;
    kt_rt_shard_read(shard, 0, &length, sizeof length);
    if (memcmp(&length, "PK\3\4", 4) == 0 && length >> 32)
        return "it is a zip archive, as .npz is, and not a safetensors file; see kt_store_import";
    if (shard->bytes < sizeof length || length > KT_RT_LONGEST_JSON)
        return "it is not a safetensors file, or its header is above 100 MB";
    shard->data_start = sizeof length + length;
    if (shard->data_start > shard->bytes) return "the file ends inside its header";

    size_t first = all->source.count;
    shard->header = calloc((size_t)length + 1, 1);
    if (!shard->header) return kt_rt_out_of_memory;
    const char *fault = kt_rt_shard_read(shard, sizeof length, shard->header, (size_t)length);
    if (!fault) fault = safetensors_read_header(all, shard, (size_t)length);
    if (fault) return fault;
    return safetensors_check_ranges(&all->source, first, shard->bytes - shard->data_start);
}
