/* The safetensors format: the header's length as a little-endian u64, a JSON header that gives each
 * tensor's dtype, shape and range of bytes, then the data with no gaps. */
#include "runtime/internal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const char safetensors_dtypes[][5] = {
    [KT_BOOL] = "BOOL", [KT_I8] = "I8",   [KT_I16] = "I16", [KT_I32] = "I32", [KT_I64] = "I64",
    [KT_U8] = "U8",     [KT_U16] = "U16", [KT_U32] = "U32", [KT_U64] = "U64", [KT_F16] = "F16",
    [KT_BF16] = "BF16", [KT_F32] = "F32", [KT_F64] = "F64",
};

/* Writing */

/* Without a file it only counts. */
typedef struct {
    FILE *file;
    uint64_t bytes;
} json_sink;

static void json_put(json_sink *sink, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int bytes = sink->file ? vfprintf(sink->file, format, arguments)
                           : vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    sink->bytes += (uint64_t)bytes;
}

static void json_put_tensor(json_sink *sink, const char *name, const kt_buffer *value,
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

static const kt_buffer *safetensors_value(const kt_store *store, size_t index) {
    return kt_array_buffer(kt_store_find(store, kt_store_name(store, index)));
}

/* The widest elements come first, so that each tensor is aligned in the file. */
enum { WIDEST_ELEMENT = 8 };

static uint64_t json_put_header(FILE *file, const kt_store *store, size_t count) {
    json_sink sink = {file, 0};
    uint64_t offset = 0;
    json_put(&sink, "{");
    for (size_t width = WIDEST_ELEMENT; width; width /= 2) {
        for (size_t i = 0; i < count; i++) {
            const kt_buffer *value = safetensors_value(store, i);
            if (kt_dtype_size(value->dtype) != width) continue;
            if (sink.bytes > 1) json_put(&sink, ",");
            json_put_tensor(&sink, kt_store_name(store, i), value, offset);
            offset += kt_buffer_bytes(value);
        }
    }
    json_put(&sink, "}%*s", (int)(-(sink.bytes + 1) % WIDEST_ELEMENT), "");
    return sink.bytes;
}

void kt_rt_safetensors_write(FILE *file, const void *store) {
    size_t count = kt_store_count(store); /* another thread may be adding variables */
    uint64_t length = json_put_header(NULL, store, count);
    fwrite(&length, sizeof length, 1, file);
    json_put_header(file, store, count);
    for (size_t width = WIDEST_ELEMENT; width; width /= 2) {
        for (size_t i = 0; i < count && !ferror(file); i++) {
            const kt_buffer *value = safetensors_value(store, i);
            if (kt_dtype_size(value->dtype) == width)
                fwrite(value->data, 1, kt_buffer_bytes(value), file);
        }
    }
}

/* Reading JSON. The text ends with a NUL, which no rule accepts. After a fault every rule is idle.
 */

typedef struct {
    char *at;
    const char *fault;
} json_cursor;

static void json_require(json_cursor *json, bool condition, const char *fault) {
    if (!condition && !json->fault) json->fault = fault;
}

static const char json_malformed[] = "the header is not valid JSON";

static char json_peek(json_cursor *json) {
    json->at += strspn(json->at, " \t\r\n");
    return json->fault ? '\0' : *json->at;
}

static bool json_accept(json_cursor *json, char mark) {
    if (json_peek(json) != mark) return false;
    json->at++;
    return true;
}

static void json_expect(json_cursor *json, char mark) {
    json_require(json, json_accept(json, mark), json_malformed);
}

/* Steps to item `index` of an object or an array, whose two marks are given. False at its end. */
static bool json_next(json_cursor *json, const char *marks, size_t index) {
    if (!index) json_expect(json, marks[0]);
    if (json_accept(json, marks[1])) return false;
    if (index) json_expect(json, ',');
    return !json->fault;
}

static uint32_t json_code_unit(json_cursor *json) {
    char digits[5] = {0};
    for (int i = 0; i < 4 && *json->at && strchr("0123456789abcdefABCDEF", *json->at); i++)
        digits[i] = *json->at++;
    json_require(json, digits[3], json_malformed);
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* Reads what follows \u, appends it as UTF-8, and returns the new end. */
static char *json_unicode(json_cursor *json, char *out) {
    uint32_t code = json_code_unit(json);
    if (code >> 10 == 0xD800 >> 10 && strncmp(json->at, "\\u", 2) == 0) {
        json->at += 2;
        uint32_t low = json_code_unit(json);
        if (low >> 10 == 0xDC00 >> 10) code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    json_require(json, code && code >> 11 != 0xD800 >> 11, "a name is not valid text");
    if (json->fault) return out;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)((more ? 0xFF80 >> more : 0) | code >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return out;
}

/* Decodes in place, which never takes more room than the text had. */
static const char *json_string(json_cursor *json) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    json_expect(json, '"');
    char *start = json->at, *out = start;
    while (!json->fault && *json->at != '"') {
        bool is_escape = *json->at == '\\';
        char c = json->at[is_escape];
        json_require(json, (unsigned char)c >= ' ', json_malformed);
        if (json->fault) break;
        json->at += 1 + is_escape;
        if (!is_escape)
            *out++ = c;
        else if (strchr(escapes, c))
            *out++ = meanings[strchr(escapes, c) - escapes];
        else if (c == 'u')
            out = json_unicode(json, out);
        else
            json->fault = json_malformed;
    }
    if (json->fault) return "";
    json->at++;
    *out = '\0';
    return start;
}

static const char *json_key(json_cursor *json) {
    const char *key = json_string(json);
    json_expect(json, ':');
    return key;
}

/* Passes over a value of any kind, by its strings and brackets alone. */
static void json_skip(json_cursor *json) {
    for (size_t depth = 0;;) {
        char c = json_peek(json);
        json_require(json, c, json_malformed);
        if (!c || (!depth && strchr(",]}", c))) return;
        depth = depth + (c == '[' || c == '{') - (c == ']' || c == '}');
        if (c == '"')
            json_string(json);
        else
            json->at++;
    }
}

/* Returns how many there are. */
static size_t json_sizes(json_cursor *json, int64_t *sizes, size_t most, const char *too_many) {
    size_t count = 0;
    for (; json_next(json, "[]", count); count++) {
        json_require(json, count < most, too_many);
        size_t digits = json_peek(json) ? strspn(json->at, "0123456789") : 0;
        json_require(json, digits && digits <= 18, "a size is negative, too large or not a number");
        if (json->fault) break;
        sizes[count] = strtoll(json->at, &json->at, 10);
    }
    return count;
}

/* Reading the header */

static kt_dtype safetensors_dtype(const char *name) {
    for (int dtype = KT_BOOL; dtype <= KT_F64; dtype++)
        if (strcmp(name, safetensors_dtypes[dtype]) == 0) return (kt_dtype)dtype;
    return KT_DEFAULT_DTYPE;
}

static void safetensors_read_entry(json_cursor *json, kt_rt_tensor_entry *tensor) {
    static const char bad_range[] = "it needs two data_offsets";
    size_t offsets = 0;
    for (size_t i = 0; json_next(json, "{}", i); i++) {
        const char *key = json_key(json);
        if (strcmp(key, "dtype") == 0)
            tensor->dtype = safetensors_dtype(json_string(json));
        else if (strcmp(key, "shape") == 0)
            tensor->rank =
                (int32_t)json_sizes(json, tensor->shape, KT_MAX_RANK, "its rank is above 12");
        else if (strcmp(key, "data_offsets") == 0)
            offsets = json_sizes(json, tensor->range, 2, bad_range);
        else
            json_skip(json);
    }
    json_require(json, tensor->dtype, "its dtype is not one that Keratin has");
    json_require(json, tensor->rank >= 0, "it has no shape");
    json_require(json, offsets == 2, bad_range);
    kt_buffer type = {tensor->dtype, tensor->rank, tensor->shape, NULL};
    json_require(json, kt_rt_type_is_valid(&type), "its shape is too large");
    json_require(json, tensor->range[1] - tensor->range[0] == (int64_t)kt_buffer_bytes(&type),
                 "its data_offsets do not fit its shape");
}

static kt_rt_tensor_entry *safetensors_add_entry(kt_rt_tensor_index *index, const char *name) {
    size_t count = index->count;
    if (!(count & (count - 1))) { /* the array is full at every power of two */
        void *grown = realloc(index->tensors, (count ? 2 * count : 1) * sizeof *index->tensors);
        if (!grown) return NULL;
        index->tensors = grown;
    }
    index->tensors[count] = (kt_rt_tensor_entry){.name = name, .rank = -1};
    return &index->tensors[index->count++];
}

static const char *safetensors_read_entries(kt_rt_tensor_index *index, uint64_t length) {
    json_cursor json = {index->header, NULL};
    for (size_t i = 0; json_next(&json, "{}", i); i++) {
        const char *name = json_key(&json);
        if (json.fault || strcmp(name, KT_RT_METADATA_KEY) == 0) {
            json_skip(&json);
            continue;
        }
        kt_rt_tensor_entry *tensor = safetensors_add_entry(index, name);
        if (!tensor) return kt_rt_out_of_memory;
        safetensors_read_entry(&json, tensor);
        if (json.fault) index->culprit = name;
    }
    json_peek(&json);
    json_require(&json, json.at == index->header + length, json_malformed);
    return json.fault;
}

/* Ties keep the order of the header, where the names lie. */
static int safetensors_by_range(const void *first, const void *second) {
    const kt_rt_tensor_entry *a = first, *b = second;
    for (int i = 0; i < 2; i++)
        if (a->range[i] != b->range[i]) return a->range[i] < b->range[i] ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

static const char *safetensors_check_ranges(kt_rt_tensor_index *index, uint64_t data_bytes) {
    if (index->count)
        qsort(index->tensors, index->count, sizeof *index->tensors, safetensors_by_range);
    int64_t end = 0;
    for (size_t i = 0; i < index->count; i++) {
        const kt_rt_tensor_entry *tensor = &index->tensors[i];
        index->culprit = tensor->name;
        if (tensor->range[0] != end) return "its data overlaps another's, or follows a gap";
        end = tensor->range[1];
        if ((uint64_t)end > data_bytes) return "the file ends before its data does";
    }
    index->culprit = NULL;
    return (uint64_t)end == data_bytes ? NULL : "there is data that no tensor covers";
}

const char *kt_rt_safetensors_index(FILE *file, uint64_t file_bytes, kt_rt_tensor_index *index) {
    enum { LONGEST_HEADER = 100000000 };
    uint64_t length;
    if (file_bytes < sizeof length || fread(&length, sizeof length, 1, file) != 1 ||
        length > LONGEST_HEADER)
        return "it is not a safetensors file, or its header is above 100 MB";
    if (length > file_bytes - sizeof length) return "the file ends inside its header";
    index->header = malloc((size_t)length + 1);
    if (!index->header) return kt_rt_out_of_memory;
    index->header[fread(index->header, 1, (size_t)length, file)] = '\0';
    const char *fault = safetensors_read_entries(index, length);
    return fault ? fault : safetensors_check_ranges(index, file_bytes - sizeof length - length);
}
