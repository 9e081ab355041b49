/* The structs that generated code shares with C. Each is an LLVM struct, so that its layout is the
 * target's and not this machine's. */
#ifndef CODEGEN_STRUCTS_H
#define CODEGEN_STRUCTS_H

#include "codegen/builder.h"

typedef enum {
    STRUCT_BUFFER,
    STRUCT_OP_CALL,
    STRUCT_COLLECTIVE,
    STRUCT_VARIABLE,
    STRUCT_PROGRAM,
    STRUCT_FRAME,
} shared_struct;

typedef enum {
    FRAME_WORKSPACE,
    FRAME_SCRATCH,
    FRAME_DERIVED,
    FRAME_VARIABLES,
    FRAME_LEVEL
} frame_field;

LLVMTypeRef cg_struct_type(codegen *cg, shared_struct which);

/* Both take every field, in the order of the C declaration. */
cg_value cg_constant_struct(codegen *cg, shared_struct which, cg_values fields);
void cg_store_struct(codegen *cg, shared_struct which, cg_values fields, cg_value address);

/* A new one on the stack. */
cg_value cg_local_struct(codegen *cg, shared_struct which, cg_values fields);

cg_value cg_frame_field(codegen *cg, cg_value instance, frame_field field);

#endif
