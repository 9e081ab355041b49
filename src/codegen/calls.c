/* The steps that leave the generated code: custom ops, collectives and prints. */

#include "codegen/flow.h"
#include "ir/collective.h"

/* An array of int64_t. */
static cg_value local_sizes(flow *f, kt_ints sizes) {
    codegen *cg = f->cg;
    cg_value array = cg_local(cg, LLVMArrayType2(cg_int_type(cg, 64), sizes.count));
    FOR_EACH (size, sizes)
        cg_store(cg, cg_index_in(&f->scope, *size, 64), slot_at(cg, array, size - sizes.items));
    return array;
}

/* An array of kt_buffer, for the step's inputs or for its outputs. */
static cg_value local_buffers(flow *f, const step *s, bool outputs) {
    codegen *cg = f->cg;
    buffer_list buffers = outputs ? s->outputs : s->inputs;
    LLVMTypeRef item = cg_struct_type(cg, STRUCT_BUFFER);
    cg_value array = cg_local(cg, LLVMArrayType2(item, buffers.count));
    for (size_t i = 0; i < buffers.count; i++) {
        const ir_type *type = outputs ? &s->node->results.items[i] : &ir_input(s->node, i)->type;
        cg_value shape = local_sizes(f, (kt_ints){type->rank, type->dims});
        cg_values fields = VALUES(cg_i32(cg, type->dtype), cg_i32(cg, type->rank), shape,
                                  address_of(f, buffers.items[i]));
        cg_store_struct(cg, STRUCT_BUFFER, fields,
                        cg_address(cg, item, array, cg_size(cg, (int64_t)i)));
    }
    return array;
}

cg_value call_host(flow *f, uintptr_t function, LLVMTypeRef result, cg_values arguments) {
    codegen *cg = f->cg;
    LLVMTypeRef parameters[2];
    for (size_t i = 0; i < arguments.count; i++)
        parameters[i] = LLVMTypeOf(arguments.items[i]);
    LLVMTypeRef type = LLVMFunctionType(result ? result : LLVMVoidTypeInContext(cg->context),
                                        parameters, arguments.count, false);
    return LLVMBuildCall2(cg->builder, type, host_address(f, function), (cg_value *)arguments.items,
                          arguments.count, "");
}

void run_custom_call(flow *f, const step *s) {
    codegen *cg = f->cg;
    const ir_callee *callee = s->node->callee;
    bool by_symbol = f->code->plan->is_object;
    kt_ints attributes = s->node->custom_call.attributes;
    cg_value call =
        cg_local_struct(cg, STRUCT_OP_CALL,
                        VALUES(cg_size(cg, (int64_t)s->inputs.count), local_buffers(f, s, false),
                               cg_size(cg, (int64_t)s->outputs.count), local_buffers(f, s, true),
                               cg_size(cg, (int64_t)attributes.count), local_sizes(f, attributes),
                               host_address(f, by_symbol ? 0 : (uintptr_t)callee->user)));
    if (by_symbol && !callee->symbol) {
        ir_fail(s->node->graph, "'%s' has no symbol, so an object file cannot call it",
                s->node->text);
        return;
    }
    if (f->code->plan->is_dll) {
        ir_fail(s->node->graph,
                "a DLL cannot take the custom op '%s' from its host; link the object with '%s'",
                s->node->text, callee->symbol);
        return;
    }
    LLVMTypeRef i32 = cg_int_type(cg, 32);
    cg_value status = by_symbol ? cg_call_extern(cg, callee->symbol, i32, VALUES(call))
                                : call_host(f, (uintptr_t)callee->kernel, i32, VALUES(call));
    fail_unless(f, cg_icmp(cg, LLVMIntEQ, status, cg_i32(cg, 0)), KT_ERROR_CUSTOM,
                text_format(cg->memory, "custom op '%s' failed", s->node->text));
}

void call_or_return(flow *f, const char *function, cg_values arguments) {
    codegen *cg = f->cg;
    cg_value status = cg_call_extern(cg, function, cg_int_type(cg, 32), arguments);
    cg_branch failed = cg_if(cg, LLVMBuildIsNotNull(cg->builder, status, ""));
    return_failure(f, status);
    cg_end_if(cg, failed);
}

void run_collective(flow *f, const step *s) {
    codegen *cg = f->cg;
    const buffer *message = s->outputs.count ? s->outputs.items[0]->storage : NULL;
    cg_value op = cg_local_struct(cg, STRUCT_COLLECTIVE,
                                  VALUES(cg_i64(cg, ir_collective_kind(s->node)),
                                         cg_i64(cg, message ? message->dtype : 0),
                                         cg_index_in(&f->scope, message ? message->count : 0, 64),
                                         message ? address_of(f, message) : host_address(f, 0),
                                         cg_index_in(&f->scope, ir_collective_value(s->node), 64)));
    call_or_return(f, "kt_rt_communicate", VALUES(f->instance, op));
}

void run_print(flow *f, const step *s) {
    codegen *cg = f->cg;
    cg_call_extern(cg, "kt_rt_print", NULL,
                   VALUES(cg_string(cg, s->node->text), local_buffers(f, s, false),
                          cg_i64(cg, ir_single(s->node->print.summarize))));
}
