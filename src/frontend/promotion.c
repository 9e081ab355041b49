/* Keras 3's rules for dtypes. */
#include <inttypes.h>
#include <string.h>

#include "frontend/api.h"
#include "frontend/settings.h"

enum { WEAK_INT = KT_F64 + 1, WEAK_FLOAT, TYPE_COUNT };

/* The lattice, as the types right above each one. */
static const int next_above[TYPE_COUNT][2] = {
    [KT_BOOL] = {WEAK_INT},
    [WEAK_INT] = {KT_U8, KT_I8},
    [KT_U8] = {KT_U16, KT_I16},
    [KT_U16] = {KT_U32, KT_I32},
    [KT_U32] = {KT_U64, KT_I64},
    [KT_U64] = {WEAK_FLOAT},
    [KT_I8] = {KT_I16},
    [KT_I16] = {KT_I32},
    [KT_I32] = {KT_I64},
    [KT_I64] = {WEAK_FLOAT},
    [WEAK_FLOAT] = {KT_F16, KT_BF16},
    [KT_F16] = {KT_F32},
    [KT_BF16] = {KT_F32},
    [KT_F32] = {KT_F64},
};

/* The set of `type` and all that it promotes to. */
static unsigned upper_bounds(int type) {
    if (!type) return 0;
    return 1U << type | upper_bounds(next_above[type][0]) | upper_bounds(next_above[type][1]);
}

static int lattice_node(kt_graph *g, int64_t dtype) {
    if (dtype == KT_WEAK_INT) return WEAK_INT;
    if (dtype == KT_WEAK_FLOAT) return WEAK_FLOAT;
    if (dtype >= KT_DEFAULT_DTYPE && dtype <= KT_F64) return settings_dtype(g, (kt_dtype)dtype);
    ir_fail(g, "%" PRId64 " is not a dtype", dtype);
    return KT_BOOL;
}

/* A result that is still weak takes the width of floatx. */
static kt_dtype strengthened(int type, kt_dtype floatx) {
    if (type == WEAK_FLOAT) return floatx;
    if (type == WEAK_INT) return floatx == KT_F64 ? KT_I64 : floatx == KT_F16 ? KT_I16 : KT_I32;
    return (kt_dtype)type;
}

kt_dtype kt_result_type(kt_graph *graph, kt_ints dtypes) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_DEFAULT_DTYPE;
    if (!dtypes.count) return kt_floatx(g);
    if (!dtypes.items) ir_fail(g, "the list of dtypes is NULL");
    unsigned common = upper_bounds(KT_BOOL);
    FOR_EACH (dtype, dtypes)
        common &= upper_bounds(lattice_node(g, *dtype));

    int least = KT_BOOL;
    while (upper_bounds(least) != common)
        least++;
    return ir_failed(g) ? KT_DEFAULT_DTYPE : strengthened(least, kt_floatx(g));
}

kt_dtype kt_standardize_dtype(kt_graph *graph, const char *name) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_DEFAULT_DTYPE;
    if (!name) return kt_floatx(g);
    if (strcmp(name, "int") == 0) return KT_I32;
    if (strcmp(name, "float") == 0) return KT_F32;
    for (kt_dtype dtype = KT_BOOL; dtype <= KT_F64; dtype++)
        if (strcmp(name, kt_dtype_name(dtype)) == 0) return dtype;
    ir_fail(g, "'%s' is not a dtype", name);
    return KT_DEFAULT_DTYPE;
}

bool kt_is_float_dtype(kt_dtype dtype) {
    return dtype_is_float(dtype);
}

bool kt_is_int_dtype(kt_dtype dtype) {
    return dtype_is_integer(dtype);
}
