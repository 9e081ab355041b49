/* A thin layer over LLVM's builder, so that emitters read as loops and arithmetic.
 *
 * A value is a scalar while it is the same in every lane. Where a scalar meets a vector, these
 * functions broadcast it. In registers bool is i1, and f16 and bf16 are rounded f32 values. */
#ifndef CODEGEN_BUILDER_H
#define CODEGEN_BUILDER_H

#include <llvm-c/Core.h>

#include "target/target.h"

typedef LLVMValueRef cg_value;

typedef struct codegen {
    arena *memory; /* never returns NULL */
    const target *target;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
} codegen;

/* Types */

LLVMTypeRef cg_int_type(codegen *cg, unsigned bits);
LLVMTypeRef cg_pointer_type(codegen *cg);
LLVMTypeRef cg_register_type(codegen *cg, kt_dtype dtype);
LLVMTypeRef cg_memory_type(codegen *cg, kt_dtype dtype);

/* Sizes and indices are as wide as the target's pointers. */
unsigned cg_size_bits(codegen *cg);
LLVMTypeRef cg_size_type(codegen *cg);

/* A type for each letter: v void, p pointer, i i32, l i64, z size, d f64. */
LLVMTypeRef *cg_types_of(codegen *cg, const char *letters);

/* 1 for a scalar. */
unsigned cg_lanes(cg_value value);
LLVMTypeRef cg_element_type(cg_value value);

/* `element` itself if there is one lane. */
LLVMTypeRef cg_vector_type(LLVMTypeRef element, unsigned lanes);

/* Constants */

cg_value cg_i32(codegen *cg, int64_t number);
cg_value cg_i64(codegen *cg, int64_t number);
cg_value cg_size(codegen *cg, int64_t number);

/* A number with the type and the lanes of `like`. */
cg_value cg_int_like(cg_value like, int64_t number);
cg_value cg_float_like(cg_value like, double number);

/* <first, first + step, ...>, of integers. */
cg_value cg_ramp(LLVMTypeRef element, unsigned lanes, int64_t first, int64_t step);

/* Private constant data. */
cg_value cg_global(codegen *cg, cg_value initializer);
cg_value cg_string(codegen *cg, const char *string);

/* Arithmetic */

/* Widens a scalar; a vector stays as it is. */
cg_value cg_broadcast(codegen *cg, cg_value value, unsigned lanes);

/* Lanes first, first + step, ... of the two vectors laid end to end. `b` may be NULL, for zeros. */
cg_value cg_shuffle(codegen *cg, cg_value a, cg_value b, unsigned lanes, int first, int step);

cg_value cg_binary(codegen *cg, LLVMOpcode opcode, cg_value a, cg_value b);

/* For integers and floats alike. */
cg_value cg_add(codegen *cg, cg_value a, cg_value b);
cg_value cg_sub(codegen *cg, cg_value a, cg_value b);
cg_value cg_mul(codegen *cg, cg_value a, cg_value b);

/* a * b + c, rounded once on a target with FMA and twice on any other. */
cg_value cg_fma(codegen *cg, cg_value a, cg_value b, cg_value c);

cg_value cg_icmp(codegen *cg, LLVMIntPredicate predicate, cg_value a, cg_value b);
cg_value cg_fcmp(codegen *cg, LLVMRealPredicate predicate, cg_value a, cg_value b);
cg_value cg_select(codegen *cg, cg_value condition, cg_value if_true, cg_value if_false);

/* Converts each lane to `element`. */
cg_value cg_convert(codegen *cg, LLVMOpcode opcode, cg_value value, LLVMTypeRef element);
cg_value cg_resize_int(codegen *cg, cg_value value, LLVMTypeRef element, bool is_signed);

/* A float that is about to become an integer, or has just been one. cg_convert does this itself. */
cg_value cg_beside_conversion(codegen *cg, cg_value x);

cg_value cg_to_size(codegen *cg, cg_value number);
cg_value cg_to_i64(codegen *cg, cg_value size);

/* Calls */

typedef struct cg_values {
    size_t count;
    const cg_value *items;
} cg_values;
#define VALUES(...) \
    ((cg_values){sizeof((cg_value[]){__VA_ARGS__}) / sizeof(cg_value), (cg_value[]){__VA_ARGS__}})

/* An intrinsic whose operands and result all have one type, such as "llvm.fabs". */
cg_value cg_intrinsic(codegen *cg, const char *name, cg_values operands);

/* Declares an intrinsic that is overloaded on `types`. */
cg_value cg_declare_intrinsic(codegen *cg, const char *name, LLVMTypeRef *types, size_t count);

cg_value cg_call(codegen *cg, cg_value function, cg_values arguments);

/* Calls an outside function, declaring it from the arguments. A NULL `result` means void. */
cg_value cg_call_extern(codegen *cg, const char *name, LLVMTypeRef result, cg_values arguments);

/* Memory */

/* The address of element `index`. */
cg_value cg_address(codegen *cg, LLVMTypeRef element, cg_value base, cg_value index);

/* Both assume no more than the alignment of one element. */
cg_value cg_load(codegen *cg, LLVMTypeRef type, cg_value address);
void cg_store(codegen *cg, cg_value value, cg_value address);

/* Room on the stack. One that is only loaded and stored whole ends up in a register. */
cg_value cg_local(codegen *cg, LLVMTypeRef type);
cg_value cg_local_with(codegen *cg, cg_value initial);
cg_value cg_read(codegen *cg, cg_value local);

/* Control */

/* Starts the body of a new internal function. The signature has a letter for the result and one for
 * each parameter. */
cg_value cg_begin_function(codegen *cg, const char *name, const char *signature);

/* A function of another module, with such a signature. */
cg_value cg_declare_function(codegen *cg, const char *name, const char *signature);

/* Leaves a function unoptimized. */
void cg_compile_quickly(codegen *cg, cg_value function);

LLVMBasicBlockRef cg_new_block(codegen *cg);

/* Ends the current block, unless it has returned, with a jump to `target`, and goes on in `next`.
 */
void cg_jump(codegen *cg, LLVMBasicBlockRef to, LLVMBasicBlockRef next);

typedef struct cg_loop {
    cg_value index, end;
    LLVMBasicBlockRef body, after;
} cg_loop;

cg_loop cg_for(codegen *cg, cg_value begin, cg_value end);
void cg_end_for(codegen *cg, cg_loop loop);

typedef struct cg_branch {
    LLVMBasicBlockRef otherwise, after;
} cg_branch;

cg_branch cg_if(codegen *cg, cg_value condition);
void cg_else(codegen *cg, cg_branch *branch);
void cg_end_if(codegen *cg, cg_branch branch);

/* A loop that runs until cg_leave_unless leaves it. */
cg_loop cg_forever(codegen *cg);
void cg_leave_unless(codegen *cg, cg_loop loop, cg_value condition);
void cg_end_forever(codegen *cg, cg_loop loop);

#endif
