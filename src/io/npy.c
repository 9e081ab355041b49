/* NumPy's .npy: a signature, a version, the header's length, a Python dict, then the elements. */
#include "io/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/common.h"
#include "io/npz.h"
#include "keratin/io.h"
#include "runtime/for_compiler.h"

static const char signature[] = "\x93NUMPY";
enum { SIGNATURE_BYTES = sizeof signature - 1, LONGEST_HEADER = 10000, HEADER_ALIGNMENT = 64 };

static const char codes[KT_F64 + 1][3] = {
    [KT_BOOL] = "b1", [KT_I8] = "i1",  [KT_I16] = "i2", [KT_I32] = "i4",
    [KT_I64] = "i8",  [KT_U8] = "u1",  [KT_U16] = "u2", [KT_U32] = "u4",
    [KT_U64] = "u8",  [KT_F16] = "f2", [KT_F32] = "f4", [KT_F64] = "f8",
};

/* Reading */

const char npy_foreign_dtype[] = "its elements are not bools, integers or floats of up to 64 bits";
static const char malformed[] = "the header is malformed";

static bool accept(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0) return false;
    *at += strlen(token);
    return true;
}

static bool accept_string(const char **at, const char *contents) {
    for (const char *quote = "'\""; *quote; quote++) {
        text *token = SHORT_TEXT(32);
        text_printf(token, "%c%s%c", *quote, contents, *quote);
        if (accept(at, token->chars)) return true;
    }
    return false;
}

static const char *read_dtype(const char **at, npy_layout *l) {
    for (int dtype = KT_BOOL; dtype <= KT_F64; dtype++) {
        for (const char *order = "<>|="; *codes[dtype] && *order; order++) {
            if (!accept_string(at, (char[]){*order, codes[dtype][0], codes[dtype][1], 0})) continue;
            l->dtype = (kt_dtype)dtype;
            l->is_big_endian = *order == '>';
            return NULL;
        }
    }
    return npy_foreign_dtype;
}

static const char *read_order(const char **at, npy_layout *l) {
    l->is_fortran = accept(at, "True");
    return l->is_fortran || accept(at, "False") ? NULL : malformed;
}

static const char *read_shape(const char **at, npy_layout *l) {
    if (!accept(at, "(")) return malformed;
    for (bool is_open = true; !accept(at, ")"); is_open = accept(at, ",")) {
        size_t digits = strspn(*at, "0123456789");
        if (!is_open || !digits || digits > 18) return malformed;
        if (l->rank == KT_MAX_RANK) return "its rank is above 12";
        l->shape[l->rank++] = strtoll(*at, NULL, 10);
        *at += digits;
        accept(at, "L"); /* as Python 2 wrote them */
    }
    return NULL;
}

static const char *read_dict(const char *at, npy_layout *l) {
    static const struct {
        const char *key;
        const char *(*read)(const char **, npy_layout *);
    } fields[] = {{"descr", read_dtype}, {"fortran_order", read_order}, {"shape", read_shape}};
    unsigned seen = 0;
    if (!accept(&at, "{")) return malformed;
    for (bool is_open = true; !accept(&at, "}"); is_open = accept(&at, ",")) {
        size_t i = 0;
        while (i < COUNT_OF(fields) && !accept_string(&at, fields[i].key))
            i++;
        if (!is_open || i == COUNT_OF(fields) || seen >> i & 1 || !accept(&at, ":"))
            return malformed;
        seen |= 1U << i;
        const char *cause = fields[i].read(&at, l);
        if (cause) return cause;
    }
    return seen + 1 == 1U << COUNT_OF(fields) ? NULL : malformed;
}

static const char *take(npy_stream *stream, void *data, size_t bytes, const char *if_short) {
    if (bytes > stream->left) return if_short;
    stream->left -= bytes;
    return bytes ? stream->read(stream->context, data, bytes) : NULL;
}

static const char *check_length(const npy_stream *stream, const npy_layout *l) {
    kt_buffer type = {l->dtype, l->rank, l->shape, NULL};
    if (!kt_rt_type_is_valid(&type)) return "its shape is too large";
    if (kt_buffer_bytes(&type) > stream->left) return "the file ends before its data does";
    if (kt_buffer_bytes(&type) < stream->left)
        return "there is more data than its shape has room for";
    return NULL;
}

const char *npy_read_header(npy_stream *stream, npy_layout *l) {
    static const char foreign[] = "it is not a .npy file";
    unsigned char start[SIGNATURE_BYTES + 2] = {0};
    const char *cause = take(stream, start, sizeof start, foreign);
    if (cause) return cause;
    if (memcmp(start, signature, SIGNATURE_BYTES) != 0) return foreign;
    int version = start[SIGNATURE_BYTES];
    if (version < 1 || version > 3) return "its version is not 1, 2 or 3";

    uint32_t length = 0;
    char header[LONGEST_HEADER + 1] = {0};
    cause = take(stream, &length, version == 1 ? 2 : 4, malformed);
    if (!cause && length > LONGEST_HEADER) cause = "its header is above the limit of 10000 bytes";
    if (!cause) cause = take(stream, header, length, "the file ends inside its header");
    if (!cause) cause = read_dict(header, l);
    return cause ? cause : check_length(stream, l);
}

static void reverse_bytes(char *element, size_t width) {
    for (char *first = element, *last = element + width - 1; first < last; first++, last--) {
        char byte = *first;
        *first = *last;
        *last = byte;
    }
}

/* Walks the rows of `to`, keeping the matching place in column-major `from`. */
static void copy_transposed(const kt_buffer *to, const char *from) {
    size_t width = kt_dtype_size(to->dtype), bytes = kt_buffer_bytes(to), offset = 0;
    size_t strides[KT_MAX_RANK] = {0};
    int64_t index[KT_MAX_RANK] = {0};
    for (int32_t axis = 0; axis < to->rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * (size_t)to->shape[axis - 1] : width;
    for (size_t done = 0; done < bytes; done += width) {
        memcpy((char *)to->data + done, from + offset, width);
        for (int32_t axis = to->rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++index[axis] < to->shape[axis]) break;
            offset -= strides[axis] * (size_t)index[axis];
            index[axis] = 0;
        }
    }
}

const char *npy_read_elements(npy_stream *stream, const npy_layout *l, void *data) {
    kt_buffer value = {l->dtype, l->rank, l->shape, data};
    size_t width = kt_dtype_size(l->dtype), bytes = kt_buffer_bytes(&value);
    char *columns = l->is_fortran ? malloc(bytes + 1) : NULL;
    if (l->is_fortran && !columns) return "out of memory";
    char *raw = columns ? columns : data;
    const char *cause = take(stream, raw, bytes, "the file ends before its data does");
    for (size_t at = 0; !cause && l->is_big_endian && at < bytes; at += width)
        reverse_bytes(raw + at, width);
    for (size_t at = 0; !cause && l->dtype == KT_BOOL && at < bytes; at++)
        raw[at] = (char)(raw[at] != 0);
    if (!cause && columns) copy_transposed(&value, columns);
    free(columns);
    return cause;
}

static const char *read_file_bytes(void *file, void *data, size_t bytes) {
    return fread(data, 1, bytes, file) == bytes ? NULL : "cannot read all of the file";
}

static const char *read_array(FILE *file, uint64_t file_bytes, kt_array **array) {
    npy_stream stream = {read_file_bytes, file, file_bytes};
    npy_layout l = {0};
    const char *cause = npy_read_header(&stream, &l);
    if (cause) return cause;
    *array = kt_array_new(l.dtype, l.rank, l.shape, NULL);
    if (!*array) return "it is too large for memory";
    return npy_read_elements(&stream, &l, kt_array_buffer(*array)->data);
}

kt_array *kt_npy_load(const char *path, kt_message *error) {
    if (is_zip_archive(path)) return npz_load_only_array(path, error);
    FILE *file = NULL;
    uint64_t bytes = 0;
    kt_array *array = NULL;
    const char *cause = path ? kt_rt_os_open_file(path, &file, &bytes) : "the path is NULL";
    if (!cause) cause = read_array(file, bytes, &array);
    if (file) fclose(file);
    if (!cause) return array;
    SET_MESSAGE(error, "cannot load '%s': %s", path ? path : "", cause);
    kt_array_release(array);
    return NULL;
}

/* Writing */

static void write_array(FILE *file, const void *context) {
    const kt_buffer *value = context;
    text *header = SHORT_TEXT(512);
    text_printf(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                kt_dtype_size(value->dtype) == 1 ? '|' : '<', codes[value->dtype]);
    for (int32_t axis = 0; axis < value->rank; axis++)
        text_printf(header, "%s%" PRId64, axis ? ", " : "", value->shape[axis]);
    text_printf(header, "%s), }", value->rank == 1 ? "," : "");
    size_t used = SIGNATURE_BYTES + 4 + header->length + 1;
    text_printf(header, "%*s\n", (int)(-used % HEADER_ALIGNMENT), "");

    fprintf(file, "%s%c%c%c%c%s", signature, 1, 0, (int)(header->length & 0xFF),
            (int)(header->length >> 8), header->chars);
    if (kt_buffer_bytes(value)) fwrite(value->data, 1, kt_buffer_bytes(value), file);
}

kt_status kt_npy_save(const char *path, const kt_buffer *value, kt_message *error) {
    const char *refusal = !path || !buffer_is_valid(value) ? "the path or the buffer is not valid"
                          : !*codes[value->dtype] ? "NumPy has no bfloat16; safetensors has"
                                                  : NULL;
    const char *cause = refusal ? refusal : kt_rt_os_replace_file(path, write_array, value);
    if (cause) SET_MESSAGE(error, "cannot save '%s': %s", path ? path : "", cause);
    return refusal ? KT_ERROR_ARGUMENT : cause ? KT_ERROR_FILE : KT_OK;
}
