#include "codegen/maths/libm.h"

#include <string.h>

#include "codegen/maths/approximation.h"

cg_value cg_call_libm(codegen *cg, const char *name, cg_value x, cg_value y) {
    bool is_single = !is_f64(x) && cg->target->lacks_f64;
    LLVMTypeRef real = cg_memory_type(cg, is_single ? KT_F32 : KT_F64);
    if (is_single) name = text_format(cg->memory, "%sf", name);
    unsigned lanes = MAX(cg_lanes(x), y ? cg_lanes(y) : 1);
    cg_value arguments[] = {cg_convert(cg, LLVMFPExt, x, real),
                            y ? cg_convert(cg, LLVMFPExt, y, real) : NULL};
    cg_values list = {y ? 2 : 1, arguments};
    cg_value result;
    if (lanes == 1) {
        result = cg_call_extern(cg, name, real, list);
    } else {
        cg_value arrays[2];
        for (size_t i = 0; i < list.count; i++)
            arrays[i] = cg_local_with(cg, cg_broadcast(cg, arguments[i], lanes));
        cg_loop lane = cg_for(cg, cg_i64(cg, 0), cg_i64(cg, lanes));
        for (size_t i = 0; i < list.count; i++)
            arguments[i] = cg_load(cg, real, cg_address(cg, real, arrays[i], lane.index));
        cg_store(cg, cg_call_extern(cg, name, real, list),
                 cg_address(cg, real, arrays[0], lane.index));
        cg_end_for(cg, lane);
        result = cg_read(cg, arrays[0]);
    }
    return is_f64(x) ? result : to_f32(cg, result);
}

/* Branches if any lane holds. The weights keep the spills around a call off the usual path. */
static cg_branch if_rarely_any(codegen *cg, cg_value condition) {
    cg_value mask =
        LLVMBuildBitCast(cg->builder, condition, cg_int_type(cg, cg_lanes(condition)), "");
    LLVMBasicBlockRef before = LLVMGetInsertBlock(cg->builder);
    cg_branch branch = cg_if(cg, cg_icmp(cg, LLVMIntNE, mask, cg_int_like(mask, 0)));
    LLVMMetadataRef weights[] = {
        LLVMMDStringInContext2(cg->context, "branch_weights", strlen("branch_weights")),
        LLVMValueAsMetadata(cg_i32(cg, 1)), LLVMValueAsMetadata(cg_i32(cg, 1 << 20))};
    LLVMMetadataRef node = LLVMMDNodeInContext2(cg->context, weights, COUNT_OF(weights));
    LLVMSetMetadata(LLVMGetBasicBlockTerminator(before),
                    LLVMGetMDKindIDInContext(cg->context, "prof", strlen("prof")),
                    LLVMMetadataAsValue(cg->context, node));
    return branch;
}

cg_value cg_call_libm_where(codegen *cg, cg_value is_rare, const char *name, cg_value x,
                            cg_value usual) {
    cg_value result = cg_local_with(cg, usual);
    cg_branch branch = if_rarely_any(cg, is_rare);
    cg_store(cg, cg_select(cg, is_rare, cg_call_libm(cg, name, x, NULL), usual), result);
    cg_end_if(cg, branch);
    return cg_read(cg, result);
}
