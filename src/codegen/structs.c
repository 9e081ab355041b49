#include "codegen/structs.h"

#include <string.h>

/* The fields have the letters of a signature. */
static const struct {
    const char *name, *fields;
} declarations[] = {
    [STRUCT_BUFFER] = {"kt_buffer", "iipp"},
    [STRUCT_OP_CALL] = {"kt_op_call", "zpzpzpp"},
    [STRUCT_COLLECTIVE] = {"kt_rt_collective", "lllpl"},
    [STRUCT_VARIABLE] = {"kt_rt_variable", "pllpplp"},
    [STRUCT_PROGRAM] = {"kt_rt_program", "llllplllpp"},
    [STRUCT_FRAME] = {"kt_rt_frame", "ppppl"},
};

LLVMTypeRef cg_struct_type(codegen *cg, shared_struct which) {
    const char *name = declarations[which].name, *letters = declarations[which].fields;
    LLVMTypeRef type = LLVMGetTypeByName2(cg->context, name);
    if (type) return type;
    type = LLVMStructCreateNamed(cg->context, name);
    LLVMStructSetBody(type, cg_types_of(cg, letters), strlen(letters), false);
    return type;
}

cg_value cg_constant_struct(codegen *cg, shared_struct which, cg_values fields) {
    return LLVMConstNamedStruct(cg_struct_type(cg, which), (cg_value *)fields.items, fields.count);
}

void cg_store_struct(codegen *cg, shared_struct which, cg_values fields, cg_value address) {
    LLVMTypeRef type = cg_struct_type(cg, which);
    for (unsigned i = 0; i < fields.count; i++)
        cg_store(cg, fields.items[i], LLVMBuildStructGEP2(cg->builder, type, address, i, ""));
}

cg_value cg_local_struct(codegen *cg, shared_struct which, cg_values fields) {
    cg_value local = cg_local(cg, cg_struct_type(cg, which));
    cg_store_struct(cg, which, fields, local);
    return local;
}

cg_value cg_frame_field(codegen *cg, cg_value instance, frame_field field) {
    LLVMTypeRef frame = cg_struct_type(cg, STRUCT_FRAME);
    return cg_load(cg, LLVMStructGetTypeAtIndex(frame, field),
                   LLVMBuildStructGEP2(cg->builder, frame, instance, field, ""));
}
