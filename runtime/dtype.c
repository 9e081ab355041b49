/* The sizes and names of the element types. */
#include "keratin/runtime.h"

static const struct {
    const char *name;
    size_t size;
} dtype_table[] = {
    [KT_BOOL] = {"bool", 1},   [KT_I8] = {"int8", 1},       [KT_I16] = {"int16", 2},
    [KT_I32] = {"int32", 4},   [KT_I64] = {"int64", 8},     [KT_U8] = {"uint8", 1},
    [KT_U16] = {"uint16", 2},  [KT_U32] = {"uint32", 4},    [KT_U64] = {"uint64", 8},
    [KT_F16] = {"float16", 2}, [KT_BF16] = {"bfloat16", 2}, [KT_F32] = {"float32", 4},
    [KT_F64] = {"float64", 8},
};

static bool dtype_is_listed(kt_dtype dtype) {
    return (size_t)dtype < sizeof dtype_table / sizeof *dtype_table;
}

size_t kt_dtype_size(kt_dtype dtype) {
    return dtype_is_listed(dtype) ? dtype_table[dtype].size : 0;
}

const char *kt_dtype_name(kt_dtype dtype) {
    return dtype_is_listed(dtype) ? dtype_table[dtype].name : NULL;
}
