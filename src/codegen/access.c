#include "codegen/access.h"

#include <llvm-c/Target.h>
#include <stdlib.h>

enum { WIDEST_VECTOR_BYTES = 128, MOST_LANES = 16, AVX2_BYTES = 32 };

cg_value cg_lane_mask(codegen *cg, unsigned lanes, unsigned active, cg_value guard) {
    cg_value mask =
        cg_icmp(cg, LLVMIntULT, cg_ramp(cg_int_type(cg, 32), lanes, 0, 1), cg_i32(cg, active));
    if (!guard) return mask;
    return active == lanes ? cg_broadcast(cg, guard, lanes) : cg_binary(cg, LLVMAnd, mask, guard);
}

static cg_value through_volatile_memory(codegen *cg, cg_value mask) {
    cg_value lanes = cg_resize_int(cg, mask, cg_int_type(cg, 8), true);
    cg_value copy = cg_read(cg, cg_local_with(cg, lanes));
    LLVMSetVolatile(copy, true);
    return cg_icmp(cg, LLVMIntSLT, copy, cg_int_like(copy, 0));
}

/* LLVM 19 cuts a masked load that is too wide for AVX2 in two. If it then finds that one half of a
 * mask is all false, it loads that half whole, or aborts. So it must not see into such a mask. */
static cg_value mask_of(codegen *cg, access a) {
    cg_value mask = cg_lane_mask(cg, a.lanes, a.active, a.guard);
    size_t size = a.lanes * LLVMABISizeOfType(LLVMGetModuleDataLayout(cg->module), a.element);
    bool is_cut = register_bytes(cg->target) == AVX2_BYTES && size > AVX2_BYTES;
    return is_cut && !LLVMIsConstant(mask) ? through_volatile_memory(cg, mask) : mask;
}

/* `stored` is NULL for a load. */
static cg_value call_masked(codegen *cg, access a, cg_value stored) {
    static const char *const names[2][2] = {{"llvm.masked.load", "llvm.masked.gather"},
                                            {"llvm.masked.store", "llvm.masked.scatter"}};
    LLVMTypeRef types[] = {LLVMVectorType(a.element, a.lanes), LLVMTypeOf(a.address)};
    cg_value function =
        cg_declare_intrinsic(cg, names[stored != NULL][cg_lanes(a.address) > 1], types, 2);
    cg_value arguments[4];
    size_t count = 0;
    if (stored) arguments[count++] = stored;
    arguments[count++] = a.address;
    if (LLVMCountParams(function) == 4) /* LLVM 22 dropped the alignment */
        arguments[count++] =
            cg_i32(cg, LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(cg->module), a.element));
    arguments[count++] = mask_of(cg, a);
    if (!stored) arguments[count++] = LLVMConstNull(types[0]);
    return cg_call(cg, function, (cg_values){count, arguments});
}

/* How far into the page of zeros a load may begin. */
static int64_t zero_page_reach(const codegen *cg) {
    return cg->target->is_microcontroller ? 1024 : 0;
}

static cg_value zero_page(codegen *cg) {
    cg_value zeros = LLVMGetNamedGlobal(cg->module, "zeros");
    if (zeros) return zeros;
    size_t words = (zero_page_reach(cg) + WIDEST_VECTOR_BYTES) / 8;
    zeros = cg_global(cg, LLVMConstNull(LLVMArrayType2(cg_int_type(cg, 64), words)));
    LLVMSetValueName2(zeros, "zeros", 5);
    LLVMSetAlignment(zeros, KT_RT_ALIGNMENT);
    return zeros;
}

/* The address, or zeros where the guard is false. Loads at small offsets from one base then share
 * one choice, which matters where each takes several instructions. */
static cg_value guarded_address(codegen *cg, access from) {
    cg_value offset =
        LLVMIsAGetElementPtrInst(from.address) ? LLVMGetOperand(from.address, 1) : NULL;
    if (offset && LLVMIsAConstantInt(offset)) {
        LLVMTypeRef step = LLVMGetGEPSourceElementType(from.address);
        int64_t distance = LLVMConstIntGetSExtValue(offset) *
                           (int64_t)LLVMABISizeOfType(LLVMGetModuleDataLayout(cg->module), step);
        if (distance >= 0 && distance < zero_page_reach(cg)) {
            cg_value base = LLVMGetOperand(from.address, 0);
            return cg_address(cg, step, cg_select(cg, from.guard, base, zero_page(cg)), offset);
        }
    }
    return cg_select(cg, from.guard, from.address, zero_page(cg));
}

/* One lane of an address or of an index, with its last steps done again on scalars. There they are
 * part of a load, and what leaves the vector is a narrow index, not a pointer. */
static cg_value lane_of(codegen *cg, cg_value all, unsigned lane) {
    if (cg_lanes(all) == 1) return all;
    LLVMOpcode op = LLVMIsAInstruction(all) ? LLVMGetInstructionOpcode(all) : LLVMExtractElement;
    if (op == LLVMSExt || op == LLVMZExt)
        return LLVMBuildCast(cg->builder, op, lane_of(cg, LLVMGetOperand(all, 0), lane),
                             LLVMGetElementType(LLVMTypeOf(all)), "");
    if (op != LLVMGetElementPtr && !(op == LLVMMul && LLVMIsConstant(LLVMGetOperand(all, 1))))
        return LLVMBuildExtractElement(cg->builder, all, cg_i32(cg, lane), "");
    cg_value a = lane_of(cg, LLVMGetOperand(all, 0), lane);
    cg_value b = lane_of(cg, LLVMGetOperand(all, 1), lane);
    return op == LLVMMul ? cg_mul(cg, a, b)
                         : cg_address(cg, LLVMGetGEPSourceElementType(all), a, b);
}

/* LLVM 19 can crash while it makes Helium's gathers and scatters. */
static bool takes_lanes_apart(const codegen *cg, access a) {
    return cg_lanes(a.address) > 1 && cg->target->is_microcontroller;
}

/* `instead` stands in where the guard is false. */
static cg_value address_of_lane(codegen *cg, access a, unsigned lane, cg_value instead) {
    cg_value address = lane_of(cg, a.address, lane);
    return a.guard ? cg_select(cg, lane_of(cg, a.guard, lane), address, instead) : address;
}

static void store_each_lane(codegen *cg, access to, cg_value stored) {
    cg_value unread = to.guard ? cg_local(cg, to.element) : NULL;
    for (unsigned lane = 0; lane < to.active; lane++)
        cg_store(cg, LLVMBuildExtractElement(cg->builder, stored, cg_i32(cg, lane), ""),
                 address_of_lane(cg, to, lane, unread));
}

static cg_value load_each_lane(codegen *cg, access from) {
    cg_value zeros = from.guard ? zero_page(cg) : NULL;
    cg_value all = LLVMConstNull(LLVMVectorType(from.element, from.lanes));
    for (unsigned lane = 0; lane < from.active; lane++) {
        cg_value element = cg_load(cg, from.element, address_of_lane(cg, from, lane, zeros));
        all = LLVMBuildInsertElement(cg->builder, all, element, cg_i32(cg, lane), "");
    }
    return all;
}

cg_value cg_load_lanes(codegen *cg, access from) {
    if (takes_lanes_apart(cg, from) ||
        (cg_lanes(from.address) > 1 && !from.guard && !cg->target->has_gathers))
        return load_each_lane(cg, from);
    if (cg_lanes(from.address) > 1 || (from.guard && cg_lanes(from.guard) > 1))
        return call_masked(cg, from, NULL);
    if (from.guard) from.address = guarded_address(cg, from);
    from.guard = NULL;
    if (from.active == from.lanes)
        return cg_load(cg, cg_vector_type(from.element, from.lanes), from.address);
    if (cg->target->has_masked_loads) return call_masked(cg, from, NULL);
    cg_value part = cg_load(cg, LLVMVectorType(from.element, from.active), from.address);
    return cg_shuffle(cg, part, NULL, from.lanes, 0, 1);
}

void cg_store_lanes(codegen *cg, access to, cg_value stored) {
    stored = cg_broadcast(cg, stored, to.lanes);
    bool is_partial = to.active < to.lanes;
    /* LLVM 22 turns a masked store of one lane into a scalar store, and forgets a truncation that
     * it has merged into it: so it writes past the lane. */
    bool wants_mask = is_partial && to.active > 1 && cg->target->has_masked_stores;
    if (takes_lanes_apart(cg, to))
        store_each_lane(cg, to, stored);
    else if (cg_lanes(to.address) > 1 || to.guard || wants_mask)
        call_masked(cg, to, stored);
    else
        cg_store(cg, is_partial ? cg_shuffle(cg, stored, NULL, to.active, 0, 1) : stored,
                 to.address);
}

/* Two loads that overlap, each of a power of two. LLVM 19 can crash on NEON while it cuts up a
 * vector of another length. */
static cg_value load_span(codegen *cg, LLVMTypeRef element, cg_value address, unsigned count) {
    if (cg->target->has_masked_loads || !(count & (count - 1)))
        return cg_load(cg, LLVMVectorType(element, count), address);
    unsigned piece = 1U << (31 - __builtin_clz(count));
    cg_value picks[BYTES_IN_A_LANE * MOST_LANES],
        end = cg_address(cg, element, address, cg_size(cg, count - piece));
    for (unsigned i = 0; i < count; i++)
        picks[i] = cg_i32(cg, i < piece ? i : i + 2 * piece - count);
    cg_value head = cg_load(cg, LLVMVectorType(element, piece), address);
    cg_value tail = cg_load(cg, LLVMVectorType(element, piece), end);
    return LLVMBuildShuffleVector(cg->builder, head, tail, LLVMConstVector(picks, count), "");
}

cg_value cg_load_strided(codegen *cg, access from, int stride) {
    int reach = ((int)from.active - 1) * stride, lowest = MIN(reach, 0);
    cg_value address = cg_address(cg, from.element, from.address, cg_size(cg, lowest));
    cg_value span = load_span(cg, from.element, address, abs(reach) + 1);
    return cg_shuffle(cg, cg_shuffle(cg, span, NULL, from.active, -lowest, stride), NULL,
                      from.lanes, 0, 1);
}

/* Within each group of four lanes, takes `pattern`, where 4 to 7 mean the lanes of `b`. */
static cg_value shuffle_quads(codegen *cg, cg_value a, cg_value b, const unsigned pattern[4]) {
    unsigned lanes = cg_lanes(a);
    cg_value picks[MOST_LANES];
    for (unsigned i = 0; i < lanes; i++)
        picks[i] = cg_i32(cg, i / 4 * 4 + pattern[i % 4] % 4 + pattern[i % 4] / 4 * lanes);
    return LLVMBuildShuffleVector(cg->builder, a, b, LLVMConstVector(picks, lanes), "");
}

/* Every fourth row from `row` on, end to end. */
static cg_value load_quads(codegen *cg, access from, cg_value stride, unsigned row,
                           unsigned lanes) {
    if (lanes > 4) {
        cg_value low = load_quads(cg, from, stride, row, lanes / 2);
        return cg_shuffle(cg, low, load_quads(cg, from, stride, row + lanes / 2, lanes / 2), lanes,
                          0, 1);
    }
    LLVMTypeRef quad = LLVMVectorType(from.element, 4);
    if (row >= from.active) return LLVMConstNull(quad);
    return cg_load(
        cg, quad, cg_address(cg, from.element, from.address, cg_mul(cg, stride, cg_size(cg, row))));
}

void cg_load_transposed(codegen *cg, access from, cg_value stride, cg_value columns[4]) {
    static const unsigned singles[2][4] = {{0, 4, 1, 5}, {2, 6, 3, 7}};
    static const unsigned pairs[2][4] = {{0, 1, 4, 5}, {2, 3, 6, 7}};
    cg_value rows[4];
    for (unsigned row = 0; row < 4; row++)
        rows[row] = load_quads(cg, from, stride, row, from.lanes);
    for (int half = 0; half < 2; half++) {
        cg_value upper = shuffle_quads(cg, rows[0], rows[1], singles[half]);
        cg_value lower = shuffle_quads(cg, rows[2], rows[3], singles[half]);
        for (int i = 0; i < 2; i++)
            columns[2 * half + i] = shuffle_quads(cg, upper, lower, pairs[i]);
    }
}
