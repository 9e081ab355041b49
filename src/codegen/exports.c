#include "codegen/exports.h"

#include <string.h>

/* MODEL_open runs before the CPU has been checked, so exports keep to the baseline. */
static cg_value begin_export(codegen *cg, const char *model, const char *suffix,
                             const char *signature) {
    cg_value function =
        cg_begin_function(cg, text_format(cg->memory, "%s_%s", model, suffix), signature);
    LLVMSetLinkage(function, LLVMExternalLinkage);
    LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, "target-cpu",
                                     strlen("target-cpu"));
    return function;
}

void export_instance_functions(codegen *cg, const char *model, cg_value descriptor) {
    static const struct {
        const char *suffix, *signature, *callee;
    } forwarded[] = {
        {"close", "vp", "kt_rt_close"},       {"error", "pp", "kt_instance_error"},
        {"store", "pp", "kt_instance_store"}, {"save", "ipp", "kt_instance_save"},
        {"load", "ipp", "kt_instance_load"},  {"publish", "ipp", "kt_instance_publish"},
    };
    cg_value options = LLVMGetParam(begin_export(cg, model, "open", "pp"), 0);
    LLVMBuildRet(cg->builder, cg_call_extern(cg, "kt_rt_open", cg_pointer_type(cg),
                                             VALUES(descriptor, options)));

    for (size_t i = 0; i < COUNT_OF(forwarded); i++) {
        cg_value function = begin_export(cg, model, forwarded[i].suffix, forwarded[i].signature);
        cg_value arguments[2];
        LLVMGetParams(function, arguments);
        cg_value result = cg_call_extern(cg, forwarded[i].callee,
                                         LLVMGetReturnType(LLVMGlobalGetValueType(function)),
                                         (cg_values){LLVMCountParams(function), arguments});
        if (*forwarded[i].signature == 'v')
            LLVMBuildRetVoid(cg->builder);
        else
            LLVMBuildRet(cg->builder, result);
    }
}

typedef VECTOR(cg_value) word_list;

static void push_parameters(codegen *cg, word_list *words, cg_value *next, size_t count) {
    for (; count; count--, *next = LLVMGetNextParam(*next))
        PUSH(cg->memory, *words, *next);
}

/* A NULL struct gives NULL members, for the entry to refuse. */
static void push_states(codegen *cg, word_list *words, const ir_function *function, cg_value all) {
    for (size_t i = 0; i < function->state_count; i++) {
        cg_value member =
            cg_address(cg, cg_int_type(cg, 8), all, cg_i64(cg, state_offset(function, i)));
        cg_value word = cg_select(cg, LLVMBuildIsNull(cg->builder, all, ""), all, member);
        PUSH(cg->memory, *words, word);
    }
}

void export_function(codegen *cg, const char *model, const ir_function *function, cg_value entry) {
    size_t sizes = function->graph->named_sizes.count;
    size_t inputs = plain_input_count(function), outputs = plain_output_count(function);
    text signature = {cg->memory};
    text_printf(&signature, "ip");
    for (size_t i = 0; i < sizes + inputs + outputs + (function->state_count > 0); i++)
        text_printf(&signature, i < sizes ? "l" : "p");
    cg_value wrapper = begin_export(cg, model, function->name, signature.chars);
    cg_value instance = LLVMGetFirstParam(wrapper), next = LLVMGetNextParam(instance);

    word_list words = {0};
    push_parameters(cg, &words, &next, sizes + inputs);
    push_states(cg, &words, function, LLVMGetLastParam(wrapper));
    push_parameters(cg, &words, &next, outputs);
    push_states(cg, &words, function, LLVMGetLastParam(wrapper));
    LLVMTypeRef i64 = cg_int_type(cg, 64);
    cg_value array = cg_local(cg, LLVMArrayType2(i64, words.count));
    for (size_t i = 0; i < words.count; i++)
        cg_store(cg, words.items[i], cg_address(cg, i64, array, cg_i64(cg, (int64_t)i)));

    cg_branch is_closed = cg_if(cg, LLVMBuildIsNull(cg->builder, instance, ""));
    LLVMBuildRet(cg->builder, cg_i32(cg, KT_ERROR_ARGUMENT));
    cg_end_if(cg, is_closed);
    cg_value arguments = cg_address(cg, i64, array, cg_i64(cg, (int64_t)sizes));
    LLVMBuildRet(cg->builder, cg_call(cg, entry, VALUES(instance, array, arguments)));
}
