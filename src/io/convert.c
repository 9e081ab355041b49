/* Giving data from a file the dtype that a function takes. */
#include <math.h>

#include "io/common.h"
#include "ir/dtype.h"
#include "keratin/io.h"

static bool survives(kt_dtype from, scalar before, kt_dtype to, scalar after) {
    double number = scalar_to_double(from, before);
    if (dtype_is_float(to)) return !isinf(after.f) || isinf(number);
    /* The doubles tell -1 from 2^64 - 1, and the bits tell apart what doubles cannot. */
    if (scalar_to_double(to, after) != number) return false;
    return dtype_is_float(from) ? number < (dtype_is_signed(to) ? 0x1p63 : 0x1p64)
                                : after.u == before.u;
}

kt_array *kt_array_convert(const kt_buffer *value, kt_dtype dtype, kt_message *error) {
    if (!buffer_is_valid(value) || !dtype_is_valid(dtype)) {
        SET_MESSAGE(error, "the buffer or the dtype is not valid");
        return NULL;
    }
    if (!kt_rt_type_is_valid(&(kt_buffer){dtype, value->rank, value->shape, NULL})) {
        SET_MESSAGE(error, "the shape is too large for %s", kt_dtype_name(dtype));
        return NULL;
    }
    bool is_copy = dtype == value->dtype;
    kt_array *result = kt_array_new(dtype, value->rank, value->shape, is_copy ? value->data : NULL);
    if (!result) SET_MESSAGE(error, "out of memory");
    int64_t count = (int64_t)(kt_buffer_bytes(value) / kt_dtype_size(value->dtype));
    for (int64_t i = 0; result && !is_copy && i < count; i++) {
        scalar before = scalar_load(value->dtype, value->data, i);
        scalar after = scalar_cast(dtype, value->dtype, before);
        if (!survives(value->dtype, before, dtype, after)) {
            SET_MESSAGE(error, "element %zu is %.17g, which %s cannot hold", (size_t)i,
                        scalar_to_double(value->dtype, before), kt_dtype_name(dtype));
            kt_array_release(result);
            return NULL;
        }
        scalar_store(dtype, kt_array_buffer(result)->data, i, after);
    }
    return result;
}
