/* Element types, and the tensors that a model stores. */
#include "onnx/narrow.h"

/* By their numbers in a file. */
static const struct {
    const char *name;
    kt_dtype dtype;
} types[] = {
    {"undefined"},
    {"float", KT_F32},
    {"uint8", KT_U8},
    {"int8", KT_I8},
    {"uint16", KT_U16},
    {"int16", KT_I16},
    {"int32", KT_I32},
    {"int64", KT_I64},
    {"string"},
    {"bool", KT_BOOL},
    {"float16", KT_F16},
    {"double", KT_F64},
    {"uint32", KT_U32},
    {"uint64", KT_U64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", KT_BF16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
    {"float6e2m3"},
    {"float6e3m2"},
};

kt_dtype onnx_dtype(importer *im, int64_t code, const char *owner) {
    if (code < 0 || code >= (int64_t)COUNT_OF(types))
        onnx_refuse(im, "%s has the unknown element type %" PRId64, owner, code);
    if (onnx_narrow_type(code))
        onnx_refuse(im, "%s has the element type %s, which is not supported outside a model", owner,
                    types[code].name);
    if (!types[code].dtype)
        onnx_refuse(im, "%s has the element type %s, which is not supported", owner,
                    types[code].name);
    return types[code].dtype;
}

static size_t count_elements(importer *im, const tensor_proto *proto, const char *subject) {
    const int64_t most = (int64_t)1 << 46;
    if (proto->n_dims > KT_MAX_RANK)
        onnx_refuse(im, "%s has rank %zu, above the limit of %d", subject, proto->n_dims,
                    KT_MAX_RANK);
    int64_t room = 1, count = 1;
    for (size_t axis = 0; axis < proto->n_dims; axis++) {
        int64_t size = proto->dims[axis];
        if (size < 0) onnx_refuse(im, "%s has a negative size", subject);
        if (size > most / room) onnx_refuse(im, "the sizes of %s overflow", subject);
        room *= MAX(size, 1);
        count *= size;
    }
    return (size_t)count;
}

size_t onnx_external_bytes(importer *im, const tensor_proto *proto) {
    const char *subject = text_format(&im->memory, "tensor '%s'", proto->name);
    size_t count = count_elements(im, proto, subject);
    const narrow_type *narrow = onnx_narrow_type(proto->data_type);
    return narrow ? (count * narrow->bits + 7) / 8
                  : count * kt_dtype_size(onnx_dtype(im, proto->data_type, subject));
}

typedef struct {
    const void *items;
    size_t count, item_bytes;
} field;

/* Narrow types lie in the low bytes of wider numbers. */
static field typed_field(const tensor_proto *proto, kt_dtype dtype) {
    switch (dtype) {
    case KT_F32: return (field){proto->float_data, proto->n_float_data, sizeof(float)};
    case KT_F64: return (field){proto->double_data, proto->n_double_data, sizeof(double)};
    case KT_I64: return (field){proto->int64_data, proto->n_int64_data, sizeof(int64_t)};
    case KT_U32:
    case KT_U64: return (field){proto->uint64_data, proto->n_uint64_data, sizeof(uint64_t)};
    default: return (field){proto->int32_data, proto->n_int32_data, sizeof(int32_t)};
    }
}

static const void *packed(importer *im, field from, kt_dtype dtype) {
    size_t width = kt_dtype_size(dtype);
    if (from.item_bytes == width && dtype != KT_BOOL) return from.items;
    uint8_t *data = NEW_ARRAY(&im->memory, uint8_t, from.count * width);
    for (size_t i = 0; i < from.count; i++) {
        memcpy(data + i * width, (const char *)from.items + i * from.item_bytes, width);
        if (dtype == KT_BOOL) data[i] = data[i] != 0;
    }
    return data;
}

static const void *read_elements(importer *im, const tensor_proto *proto, kt_dtype dtype,
                                 size_t count, const char *subject) {
    size_t width = kt_dtype_size(dtype);
    if (proto->segment) onnx_refuse(im, "%s is in segments, which is not supported", subject);
    field stored = typed_field(proto, dtype);
    if (proto->data_location != ONNX__TENSOR_PROTO__DATA_LOCATION__DEFAULT) {
        stored = (field){onnx_read_external(im, proto, count * width), count, width};
    } else if (proto->has_raw_data) {
        if (proto->raw_data.len != count * width)
            onnx_refuse(im, "%s has %zu bytes, but its shape needs %zu", subject,
                        proto->raw_data.len, count * width);
        stored = (field){proto->raw_data.data, count, width};
    }
    if (stored.count != count)
        onnx_refuse(im, "%s has %zu elements, but its shape needs %zu", subject, stored.count,
                    count);
    return packed(im, stored, dtype);
}

/* Exporters also store a formula's numbers as initializers, and those are scalars. */
static bool is_weight(importer *im, const tensor_proto *proto, kt_dtype dtype,
                      const char *subject) {
    return kt_is_float_dtype(dtype) && proto->n_dims && count_elements(im, proto, subject);
}

static value *read_narrow(importer *im, const tensor_proto *proto, const narrow_type *type,
                          const char *subject) {
    size_t count = count_elements(im, proto, subject), bytes = (count * type->bits + 7) / 8;
    kt_ints shape = proto->n_dims ? (kt_ints){proto->n_dims, proto->dims} : KT_SCALAR;
    value *read = onnx_narrow_constant(im, type, shape, count,
                                       read_elements(im, proto, KT_U8, bytes, subject));
    arena_free(&im->passing);
    return read;
}

static value *read_tensor(importer *im, const tensor_proto *proto, bool may_vary) {
    const char *subject = text_format(&im->memory, "tensor '%s'", proto->name);
    const narrow_type *narrow = onnx_narrow_type(proto->data_type);
    if (narrow) return read_narrow(im, proto, narrow, subject);
    kt_dtype dtype = onnx_dtype(im, proto->data_type, subject);
    const void *data = read_elements(im, proto, dtype, count_elements(im, proto, subject), subject);
    kt_ints shape = proto->n_dims ? (kt_ints){proto->n_dims, proto->dims} : KT_SCALAR;
    value *read =
        may_vary && is_weight(im, proto, dtype, subject)
            ? value_new(im, kt_variable(im->g, proto->name, dtype, shape, data, NULL), STORED)
            : value_new(im, kt_prim_constant(im->g, dtype, shape, data), CONSTANT);
    arena_free(&im->passing);
    return read;
}

/* A function's constants are read once, however often it is called. */
value *onnx_constant(importer *im, const tensor_proto *proto) {
    value *constant = map_get_at(&im->constants, proto);
    if (constant) return constant;
    constant = read_tensor(im, proto, false);
    map_put_at(&im->memory, &im->constants, proto, constant);
    return constant;
}

value *onnx_initializer(importer *im, const tensor_proto *proto) {
    return read_tensor(im, proto, !onnx_is_scale(im, proto->name));
}
