/* What every reader and writer of safetensors has to know of the format. */
#ifndef KERATIN_RUNTIME_SAFETENSORS_H
#define KERATIN_RUNTIME_SAFETENSORS_H

#include <string.h>

#include "keratin/runtime.h"
#include "runtime/json.h"

#define KT_RT_METADATA_KEY "__metadata__"

/* The widest elements come first, so that each tensor is aligned in the file. */
enum { WIDEST_ELEMENT = 8 };

static const char safetensors_dtypes[][5] = {
    [KT_BOOL] = "BOOL", [KT_I8] = "I8",   [KT_I16] = "I16", [KT_I32] = "I32", [KT_I64] = "I64",
    [KT_U8] = "U8",     [KT_U16] = "U16", [KT_U32] = "U32", [KT_U64] = "U64", [KT_F16] = "F16",
    [KT_BF16] = "BF16", [KT_F32] = "F32", [KT_F64] = "F64",
};

typedef struct {
    kt_dtype dtype; /* 0 for one that Keratin lacks */
    int32_t rank;
    int64_t shape[KT_MAX_RANK];
    int64_t range[2];
} kt_rt_tensor_header;

static inline kt_dtype safetensors_dtype(const char *name) {
    for (int dtype = KT_BOOL; dtype <= KT_F64; dtype++)
        if (strcmp(name, safetensors_dtypes[dtype]) == 0) return (kt_dtype)dtype;
    return KT_DEFAULT_DTYPE;
}

/* A dtype that Keratin lacks is no fault yet, since the load may pass over the tensor. */
static inline kt_rt_tensor_header safetensors_read_tensor(kt_rt_json *json) {
    static const char bad_range[] = "it needs two data_offsets";
    kt_rt_tensor_header tensor = {.rank = -1};
    size_t offsets = 0;
    for (size_t i = 0; kt_rt_json_next(json, "{}", i); i++) {
        const char *key = kt_rt_json_key(json);
        if (strcmp(key, "dtype") == 0)
            tensor.dtype = safetensors_dtype(kt_rt_json_string(json));
        else if (strcmp(key, "shape") == 0)
            tensor.rank =
                (int32_t)kt_rt_json_sizes(json, tensor.shape, KT_MAX_RANK, "its rank is above 12");
        else if (strcmp(key, "data_offsets") == 0)
            offsets = kt_rt_json_sizes(json, tensor.range, 2, bad_range);
        else
            kt_rt_json_skip(json);
    }
    kt_rt_json_require(json, tensor.rank >= 0, "it has no shape");
    kt_rt_json_require(json, offsets == 2, bad_range);
    return tensor;
}

#endif
