/* Classes of element types, and single elements. */
#ifndef IR_DTYPE_H
#define IR_DTYPE_H

#include "keratin/base.h"

static inline bool dtype_is_valid(kt_dtype dtype) {
    return dtype >= KT_BOOL && dtype <= KT_F64;
}

static inline bool dtype_is_float(kt_dtype dtype) {
    return dtype >= KT_F16 && dtype <= KT_F64;
}

/* Half precision: either of the 16-bit floats. */
static inline bool dtype_is_half(kt_dtype dtype) {
    return dtype == KT_F16 || dtype == KT_BF16;
}

static inline bool dtype_is_integer(kt_dtype dtype) {
    return dtype >= KT_I8 && dtype <= KT_U64;
}

static inline bool dtype_is_signed(kt_dtype dtype) {
    return dtype >= KT_I8 && dtype <= KT_I64;
}

/* As the IR's text has it: "f32". */
const char *dtype_short_name(kt_dtype dtype);

/* One element, widened: floats in `f`, signed integers in `i`, bool and unsigned ones in `u`. */
typedef union scalar {
    double f;
    int64_t i;
    uint64_t u;
} scalar;

scalar scalar_load(kt_dtype dtype, const void *data, int64_t index);

/* Rounds a float, and wraps an integer, to fit. */
void scalar_store(kt_dtype dtype, void *data, int64_t index, scalar value);

/* As the cast op does it. */
scalar scalar_cast(kt_dtype to, kt_dtype from, scalar value);

static inline scalar scalar_from_double(kt_dtype dtype, double value) {
    return scalar_cast(dtype, KT_F64, (scalar){.f = value});
}

static inline double scalar_to_double(kt_dtype dtype, scalar value) {
    return scalar_cast(KT_F64, dtype, value).f;
}

#endif
