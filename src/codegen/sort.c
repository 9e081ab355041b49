/* A heap sort: it needs no memory and no recursion, and ties broken by position make it stable. */
#include "codegen/sort.h"

#include "codegen/convert.h"
#include "codegen/elementwise.h"

/* One line along the sorted axis. */
typedef struct {
    codegen *cg;
    kt_dtype dtype;
    bool descending;
    cg_value keys, order, stride;
} line;

static cg_value slot(const line *l, cg_value place) {
    return cg_address(l->cg, cg_int_type(l->cg, 64), l->order, cg_mul(l->cg, place, l->stride));
}

static cg_value position_at(const line *l, cg_value place) {
    return cg_load(l->cg, cg_int_type(l->cg, 64), slot(l, place));
}

static cg_value key_of(const line *l, cg_value position) {
    LLVMTypeRef type = cg_memory_type(l->cg, l->dtype);
    cg_value address = cg_address(l->cg, type, l->keys, cg_mul(l->cg, position, l->stride));
    return cg_from_memory(l->cg, l->dtype, cg_load(l->cg, type, address));
}

static cg_value is_below(const line *l, cg_value a, cg_value b) {
    if (!dtype_is_float(l->dtype))
        return cg_elementwise(l->cg, OP_less, KT_BOOL, l->dtype, (cg_value[]){a, b});
    return cg_binary(l->cg, LLVMAnd, cg_fcmp(l->cg, LLVMRealULT, a, b),
                     cg_fcmp(l->cg, LLVMRealORD, a, a));
}

static cg_value goes_before(const line *l, cg_value place, cg_value other) {
    cg_value i = position_at(l, place), j = position_at(l, other);
    cg_value a = key_of(l, l->descending ? j : i), b = key_of(l, l->descending ? i : j);
    cg_value by_position = cg_binary(l->cg, LLVMAnd, cg_icmp(l->cg, LLVMIntSLT, i, j),
                                     LLVMBuildNot(l->cg->builder, is_below(l, b, a), ""));
    return cg_binary(l->cg, LLVMOr, is_below(l, a, b), by_position);
}

static void swap(const line *l, cg_value place, cg_value other) {
    cg_value i = position_at(l, place), j = position_at(l, other);
    cg_store(l->cg, j, slot(l, place));
    cg_store(l->cg, i, slot(l, other));
}

static void sift_down(const line *l, cg_value start, cg_value end) {
    codegen *cg = l->cg;
    cg_value one = cg_i64(cg, 1), cell = cg_local_with(cg, start);
    cg_loop sinking = cg_forever(cg);
    cg_value parent = cg_read(cg, cell), left = cg_add(cg, cg_add(cg, parent, parent), one);
    cg_leave_unless(cg, sinking, cg_icmp(cg, LLVMIntSLT, left, end));
    cg_value right =
        cg_intrinsic(cg, "llvm.smin", VALUES(cg_add(cg, left, one), cg_sub(cg, end, one)));
    cg_value child = cg_select(cg, goes_before(l, left, right), right, left);
    cg_leave_unless(cg, sinking, goes_before(l, parent, child));
    swap(l, parent, child);
    cg_store(cg, child, cell);
    cg_end_forever(cg, sinking);
}

static void sort_line(const line *l, cg_value count) {
    codegen *cg = l->cg;
    cg_value zero = cg_i64(cg, 0), last = cg_sub(cg, count, cg_i64(cg, 1));
    cg_loop filling = cg_for(cg, zero, count);
    cg_store(cg, filling.index, slot(l, filling.index));
    cg_end_for(cg, filling);

    cg_loop building = cg_for(cg, zero, count);
    sift_down(l, cg_sub(cg, last, building.index), count);
    cg_end_for(cg, building);

    cg_loop draining = cg_for(cg, zero, last);
    cg_value end = cg_sub(cg, last, draining.index);
    swap(l, zero, end);
    sift_down(l, zero, end);
    cg_end_for(cg, draining);
}

void emit_argsort(const index_scope *scope, const kt_tensor *node, cg_value keys, cg_value order) {
    codegen *cg = scope->cg;
    const ir_type *x = &ir_input(node, 0)->type;
    int64_t axis = ir_single(node->argsort.axis);
    cg_value count = cg_index(scope, x->dims[axis]);
    cg_value stride =
        cg_index(scope, dim_product(scope->dims, x->dims + axis + 1, x->rank - axis - 1));

    cg_loop outer =
        cg_for(cg, cg_i64(cg, 0), cg_index(scope, dim_product(scope->dims, x->dims, axis)));
    cg_loop inner = cg_for(cg, cg_i64(cg, 0), stride);
    cg_value first = cg_add(cg, cg_mul(cg, outer.index, cg_mul(cg, count, stride)), inner.index);
    line l = {cg,
              x->dtype,
              ir_single(node->argsort.descending),
              cg_address(cg, cg_memory_type(cg, x->dtype), keys, first),
              cg_address(cg, cg_int_type(cg, 64), order, first),
              stride};
    sort_line(&l, count);
    cg_end_for(cg, inner);
    cg_end_for(cg, outer);
}
