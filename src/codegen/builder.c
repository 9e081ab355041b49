#include "codegen/builder.h"

#include <llvm-c/Target.h>
#include <string.h>

#include "ir/dtype.h"

enum { MAX_LANES = 64, MAX_ARGUMENTS = 8 };

LLVMTypeRef cg_int_type(codegen *cg, unsigned bits) {
    return LLVMIntTypeInContext(cg->context, bits);
}

LLVMTypeRef cg_pointer_type(codegen *cg) {
    return LLVMPointerTypeInContext(cg->context, 0);
}

unsigned cg_size_bits(codegen *cg) {
    return 8 * LLVMPointerSize(LLVMGetModuleDataLayout(cg->module));
}

LLVMTypeRef cg_size_type(codegen *cg) {
    return cg_int_type(cg, cg_size_bits(cg));
}

LLVMTypeRef cg_memory_type(codegen *cg, kt_dtype dtype) {
    if (dtype == KT_F32) return LLVMFloatTypeInContext(cg->context);
    if (dtype == KT_F64) return LLVMDoubleTypeInContext(cg->context);
    return cg_int_type(cg, 8 * kt_dtype_size(dtype));
}

LLVMTypeRef cg_register_type(codegen *cg, kt_dtype dtype) {
    if (dtype == KT_BOOL) return cg_int_type(cg, 1);
    return cg_memory_type(cg, dtype_is_half(dtype) ? KT_F32 : dtype);
}

static bool is_vector(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

static LLVMTypeRef element_of(LLVMTypeRef type) {
    return is_vector(type) ? LLVMGetElementType(type) : type;
}

unsigned cg_lanes(cg_value value) {
    return is_vector(LLVMTypeOf(value)) ? LLVMGetVectorSize(LLVMTypeOf(value)) : 1;
}

LLVMTypeRef cg_element_type(cg_value value) {
    return element_of(LLVMTypeOf(value));
}

LLVMTypeRef cg_vector_type(LLVMTypeRef element, unsigned lanes) {
    return lanes == 1 ? element : LLVMVectorType(element, lanes);
}

cg_value cg_i32(codegen *cg, int64_t number) {
    return LLVMConstInt(cg_int_type(cg, 32), number, true);
}

cg_value cg_i64(codegen *cg, int64_t number) {
    return LLVMConstInt(cg_int_type(cg, 64), number, true);
}

static cg_value repeated(cg_value constant, unsigned lanes) {
    cg_value items[MAX_LANES];
    for (unsigned i = 0; i < lanes; i++)
        items[i] = constant;
    return lanes == 1 ? constant : LLVMConstVector(items, lanes);
}

static cg_value wrapped_int(LLVMTypeRef type, uint64_t number) {
    unsigned bits = LLVMGetIntTypeWidth(type);
    return LLVMConstInt(type, bits < 64 ? number & ((UINT64_C(1) << bits) - 1) : number, bits > 64);
}

cg_value cg_size(codegen *cg, int64_t number) {
    return wrapped_int(cg_size_type(cg), number);
}

cg_value cg_int_like(cg_value like, int64_t number) {
    return repeated(wrapped_int(cg_element_type(like), number), cg_lanes(like));
}

cg_value cg_float_like(cg_value like, double number) {
    return repeated(LLVMConstReal(cg_element_type(like), number), cg_lanes(like));
}

cg_value cg_ramp(LLVMTypeRef element, unsigned lanes, int64_t first, int64_t step) {
    cg_value items[MAX_LANES] = {0};
    for (unsigned i = 0; i < lanes; i++)
        items[i] = wrapped_int(element, (uint64_t)first + (uint64_t)step * i);
    return lanes == 1 ? items[0] : LLVMConstVector(items, lanes);
}

cg_value cg_global(codegen *cg, cg_value initializer) {
    cg_value global = LLVMAddGlobal(cg->module, LLVMTypeOf(initializer), "data");
    LLVMSetInitializer(global, initializer);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    return global;
}

cg_value cg_string(codegen *cg, const char *string) {
    return cg_global(cg, LLVMConstStringInContext2(cg->context, string, strlen(string), false));
}

cg_value cg_broadcast(codegen *cg, cg_value value, unsigned lanes) {
    if (cg_lanes(value) >= lanes) return value;
    if (LLVMIsConstant(value)) return repeated(value, lanes);
    cg_value empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), lanes));
    cg_value first = LLVMBuildInsertElement(cg->builder, empty, value, cg_i32(cg, 0), "");
    return cg_shuffle(cg, first, empty, lanes, 0, 0);
}

cg_value cg_shuffle(codegen *cg, cg_value a, cg_value b, unsigned lanes, int first, int step) {
    if (lanes == 1) return LLVMBuildExtractElement(cg->builder, a, cg_i32(cg, first), "");
    cg_value picks[MAX_LANES];
    for (unsigned i = 0; i < lanes; i++)
        picks[i] = cg_i32(cg, MIN(first + (int)i * step, 2 * (int)cg_lanes(a) - 1));
    return LLVMBuildShuffleVector(cg->builder, a, b ? b : LLVMConstNull(LLVMTypeOf(a)),
                                  LLVMConstVector(picks, lanes), "");
}

static void match_lanes(codegen *cg, cg_value *a, cg_value *b) {
    *a = cg_broadcast(cg, *a, cg_lanes(*b));
    *b = cg_broadcast(cg, *b, cg_lanes(*a));
}

/* On x86, LLVM 19 may zero some lanes of a quotient by zeroing them in both operands, which gives
 * NaN. It does not look through a fence, which takes no instruction. */
cg_value cg_binary(codegen *cg, LLVMOpcode opcode, cg_value a, cg_value b) {
    match_lanes(cg, &a, &b);
    cg_value result = LLVMBuildBinOp(cg->builder, opcode, a, b, "");
    bool needs_fence = opcode == LLVMFDiv && cg_lanes(result) > 1 && !LLVMIsConstant(result) &&
                       cg->target->architecture == ARCHITECTURE_X86_64;
    return needs_fence ? cg_intrinsic(cg, "llvm.arithmetic.fence", VALUES(result)) : result;
}

static bool holds_integers(cg_value value) {
    return LLVMGetTypeKind(cg_element_type(value)) == LLVMIntegerTypeKind;
}

cg_value cg_add(codegen *cg, cg_value a, cg_value b) {
    return cg_binary(cg, holds_integers(a) ? LLVMAdd : LLVMFAdd, a, b);
}

cg_value cg_sub(codegen *cg, cg_value a, cg_value b) {
    return cg_binary(cg, holds_integers(a) ? LLVMSub : LLVMFSub, a, b);
}

cg_value cg_mul(codegen *cg, cg_value a, cg_value b) {
    return cg_binary(cg, holds_integers(a) ? LLVMMul : LLVMFMul, a, b);
}

cg_value cg_fma(codegen *cg, cg_value a, cg_value b, cg_value c) {
    if (!cg->target->has_fma || holds_integers(a)) return cg_add(cg, cg_mul(cg, a, b), c);
    return cg_intrinsic(cg, "llvm.fma", VALUES(a, b, c));
}

cg_value cg_icmp(codegen *cg, LLVMIntPredicate predicate, cg_value a, cg_value b) {
    match_lanes(cg, &a, &b);
    return LLVMBuildICmp(cg->builder, predicate, a, b, "");
}

/* For Helium, LLVM 19 turns `scalar > x` into a `x < scalar` that also holds for a NaN. So there
 * the comparisons that rest on an order test for NaN by themselves. */
cg_value cg_fcmp(codegen *cg, LLVMRealPredicate predicate, cg_value a, cg_value b) {
    cg_value operands[] = {a, b};
    match_lanes(cg, &a, &b);
    cg_value holds = LLVMBuildFCmp(cg->builder, predicate, a, b, "");
    bool has_order = predicate >= LLVMRealOGT && predicate <= LLVMRealONE;
    if (!has_order || !cg->target->is_microcontroller || cg_lanes(a) == 1) return holds;
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        holds = cg_binary(cg, LLVMAnd, holds,
                          LLVMBuildFCmp(cg->builder, LLVMRealOEQ, operands[i], operands[i], ""));
    return holds;
}

cg_value cg_select(codegen *cg, cg_value condition, cg_value if_true, cg_value if_false) {
    if_true = cg_broadcast(cg, if_true, cg_lanes(condition));
    match_lanes(cg, &if_true, &if_false);
    /* LLVM would make a branch of a scalar condition. */
    condition = cg_broadcast(cg, condition, cg_lanes(if_true));
    return LLVMBuildSelect(cg->builder, condition, if_true, if_false, "");
}

/* For Helium, LLVM 19 merges a conversion with a product by 2^n, and may encode another n. */
cg_value cg_beside_conversion(codegen *cg, cg_value x) {
    bool is_at_risk = cg->target->is_microcontroller && cg_lanes(x) > 1 && !LLVMIsConstant(x) &&
                      LLVMGetTypeKind(cg_element_type(x)) == LLVMFloatTypeKind;
    return is_at_risk ? cg_intrinsic(cg, "llvm.arithmetic.fence", VALUES(x)) : x;
}

cg_value cg_convert(codegen *cg, LLVMOpcode opcode, cg_value value, LLVMTypeRef element) {
    if (cg_element_type(value) == element) return value;
    if (opcode == LLVMFPToSI || opcode == LLVMFPToUI) value = cg_beside_conversion(cg, value);
    value = LLVMBuildCast(cg->builder, opcode, value, cg_vector_type(element, cg_lanes(value)), "");
    return opcode == LLVMSIToFP || opcode == LLVMUIToFP ? cg_beside_conversion(cg, value) : value;
}

cg_value cg_resize_int(codegen *cg, cg_value value, LLVMTypeRef element, bool is_signed) {
    LLVMTypeRef type = cg_vector_type(element, cg_lanes(value));
    return LLVMBuildIntCast2(cg->builder, value, type, is_signed, "");
}

cg_value cg_to_size(codegen *cg, cg_value number) {
    return cg_resize_int(cg, number, cg_size_type(cg), true);
}

cg_value cg_to_i64(codegen *cg, cg_value size) {
    return cg_resize_int(cg, size, cg_int_type(cg, 64), true);
}

cg_value cg_declare_intrinsic(codegen *cg, const char *name, LLVMTypeRef *types, size_t count) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    return LLVMGetIntrinsicDeclaration(cg->module, id, types, count);
}

cg_value cg_intrinsic(codegen *cg, const char *name, cg_values operands) {
    cg_value matched[MAX_ARGUMENTS] = {0};
    unsigned lanes = 1;
    for (size_t i = 0; i < operands.count; i++)
        lanes = MAX(lanes, cg_lanes(operands.items[i]));
    for (size_t i = 0; i < operands.count; i++)
        matched[i] = cg_broadcast(cg, operands.items[i], lanes);
    LLVMTypeRef type = LLVMTypeOf(matched[0]);
    return cg_call(cg, cg_declare_intrinsic(cg, name, &type, 1),
                   (cg_values){operands.count, matched});
}

cg_value cg_call(codegen *cg, cg_value function, cg_values arguments) {
    return LLVMBuildCall2(cg->builder, LLVMGlobalGetValueType(function), function,
                          (cg_value *)arguments.items, arguments.count, "");
}

cg_value cg_call_extern(codegen *cg, const char *name, LLVMTypeRef result, cg_values arguments) {
    LLVMTypeRef parameters[MAX_ARGUMENTS];
    for (size_t i = 0; i < arguments.count; i++)
        parameters[i] = LLVMTypeOf(arguments.items[i]);
    if (!result) result = LLVMVoidTypeInContext(cg->context);
    LLVMTypeRef type = LLVMFunctionType(result, parameters, arguments.count, false);
    cg_value function = LLVMGetNamedFunction(cg->module, name);
    if (!function) function = LLVMAddFunction(cg->module, name, type);
    return LLVMBuildCall2(cg->builder, type, function, (cg_value *)arguments.items, arguments.count,
                          "");
}

cg_value cg_address(codegen *cg, LLVMTypeRef element, cg_value base, cg_value index) {
    if (LLVMIsConstant(index) && LLVMIsNull(index) && cg_lanes(index) == 1) return base;
    return LLVMBuildGEP2(cg->builder, element, base, &index, 1, "");
}

static unsigned element_alignment(codegen *cg, LLVMTypeRef type) {
    return LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(cg->module), element_of(type));
}

cg_value cg_load(codegen *cg, LLVMTypeRef type, cg_value address) {
    cg_value load = LLVMBuildLoad2(cg->builder, type, address, "");
    LLVMSetAlignment(load, element_alignment(cg, type));
    return load;
}

void cg_store(codegen *cg, cg_value value, cg_value address) {
    LLVMSetAlignment(LLVMBuildStore(cg->builder, value, address),
                     element_alignment(cg, LLVMTypeOf(value)));
}

cg_value cg_local(codegen *cg, LLVMTypeRef type) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(cg->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(here));
    LLVMPositionBuilder(cg->builder, entry, LLVMGetFirstInstruction(entry));
    cg_value local = LLVMBuildAlloca(cg->builder, type, "");
    LLVMPositionBuilderAtEnd(cg->builder, here);
    return local;
}

cg_value cg_local_with(codegen *cg, cg_value initial) {
    cg_value local = cg_local(cg, LLVMTypeOf(initial));
    cg_store(cg, initial, local);
    return local;
}

cg_value cg_read(codegen *cg, cg_value local) {
    return cg_load(cg, LLVMGetAllocatedType(local), local);
}

static LLVMTypeRef type_for_letter(codegen *cg, char letter) {
    if (letter == 'd') return LLVMDoubleTypeInContext(cg->context);
    if (letter == 'z') return cg_size_type(cg);
    if (letter == 'v') return LLVMVoidTypeInContext(cg->context);
    return letter == 'p' ? cg_pointer_type(cg) : cg_int_type(cg, letter == 'i' ? 32 : 64);
}

LLVMTypeRef *cg_types_of(codegen *cg, const char *letters) {
    LLVMTypeRef *types = NEW_ARRAY(cg->memory, LLVMTypeRef, strlen(letters));
    for (size_t i = 0; letters[i]; i++)
        types[i] = type_for_letter(cg, letters[i]);
    return types;
}

static void add_attribute(codegen *cg, cg_value function, const char *name) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(cg->context, kind, 0));
}

void cg_compile_quickly(codegen *cg, cg_value function) {
    add_attribute(cg, function, "noinline");
    add_attribute(cg, function, "optnone");
}

cg_value cg_declare_function(codegen *cg, const char *name, const char *signature) {
    LLVMTypeRef *types = cg_types_of(cg, signature);
    LLVMTypeRef type = LLVMFunctionType(*types, types + 1, strlen(signature) - 1, false);
    return LLVMAddFunction(cg->module, name, type);
}

cg_value cg_begin_function(codegen *cg, const char *name, const char *signature) {
    cg_value function = cg_declare_function(cg, name, signature);
    LLVMSetLinkage(function, LLVMInternalLinkage);

    add_attribute(cg, function, "nounwind");
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", cg->target->llvm_cpu);
    if (cg->target->llvm_features)
        LLVMAddTargetDependentFunctionAttr(function, "target-features", cg->target->llvm_features);
    LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width", "512");
    LLVMPositionBuilderAtEnd(cg->builder, LLVMAppendBasicBlockInContext(cg->context, function, ""));
    return function;
}

LLVMBasicBlockRef cg_new_block(codegen *cg) {
    cg_value function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(cg->builder));
    return LLVMAppendBasicBlockInContext(cg->context, function, "");
}

/* Keeps the blocks in the order of their emission, which makes dumps readable. */
static void continue_in(codegen *cg, LLVMBasicBlockRef block) {
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(cg->builder));
    LLVMPositionBuilderAtEnd(cg->builder, block);
}

void cg_jump(codegen *cg, LLVMBasicBlockRef to, LLVMBasicBlockRef next) {
    if (!LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(cg->builder))) LLVMBuildBr(cg->builder, to);
    continue_in(cg, next);
}

cg_loop cg_for(codegen *cg, cg_value begin, cg_value end) {
    cg_loop loop = {NULL, end, cg_new_block(cg), cg_new_block(cg)};
    LLVMBasicBlockRef before = LLVMGetInsertBlock(cg->builder);
    cg_value runs = cg_icmp(cg, LLVMIntSLT, begin, end);
    if (LLVMIsConstant(runs) && !LLVMIsNull(runs))
        LLVMBuildBr(cg->builder, loop.body);
    else
        LLVMBuildCondBr(cg->builder, runs, loop.body, loop.after);
    continue_in(cg, loop.body);
    loop.index = LLVMBuildPhi(cg->builder, LLVMTypeOf(begin), "i");
    LLVMAddIncoming(loop.index, &begin, &before, 1);
    return loop;
}

void cg_end_for(codegen *cg, cg_loop loop) {
    cg_value next = LLVMBuildNSWAdd(cg->builder, loop.index, cg_int_like(loop.index, 1), "");
    LLVMBasicBlockRef last = LLVMGetInsertBlock(cg->builder);
    LLVMAddIncoming(loop.index, &next, &last, 1);
    LLVMBuildCondBr(cg->builder, cg_icmp(cg, LLVMIntNE, next, loop.end), loop.body, loop.after);
    continue_in(cg, loop.after);
}

cg_branch cg_if(codegen *cg, cg_value condition) {
    LLVMBasicBlockRef then = cg_new_block(cg), otherwise = cg_new_block(cg);
    LLVMBuildCondBr(cg->builder, condition, then, otherwise);
    continue_in(cg, then);
    return (cg_branch){otherwise, otherwise};
}

void cg_else(codegen *cg, cg_branch *branch) {
    branch->after = cg_new_block(cg);
    cg_jump(cg, branch->after, branch->otherwise);
}

void cg_end_if(codegen *cg, cg_branch branch) {
    cg_jump(cg, branch.after, branch.after);
}

cg_loop cg_forever(codegen *cg) {
    cg_loop loop = {.body = cg_new_block(cg), .after = cg_new_block(cg)};
    cg_jump(cg, loop.body, loop.body);
    return loop;
}

void cg_leave_unless(codegen *cg, cg_loop loop, cg_value condition) {
    LLVMBasicBlockRef rest = cg_new_block(cg);
    LLVMBuildCondBr(cg->builder, condition, rest, loop.after);
    continue_in(cg, rest);
}

void cg_end_forever(codegen *cg, cg_loop loop) {
    cg_jump(cg, loop.body, loop.after);
}
