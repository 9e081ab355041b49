#include "codegen/exports.h"

#include <string.h>

#include "codegen/accessors.h"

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

static void end_with_call(codegen *cg, cg_value function, const char *callee, cg_values arguments) {
    LLVMTypeRef type = LLVMGetReturnType(LLVMGlobalGetValueType(function));
    cg_value result = cg_call_extern(cg, callee, type, arguments);
    if (LLVMGetTypeKind(type) == LLVMVoidTypeKind)
        LLVMBuildRetVoid(cg->builder);
    else
        LLVMBuildRet(cg->builder, result);
}

static void export_for_variable(codegen *cg, cg_value function, const char *callee,
                                const char *variable) {
    end_with_call(
        cg, function, callee,
        VALUES(LLVMGetParam(function, 0), cg_string(cg, variable), LLVMGetParam(function, 1)));
}

void export_instance_functions(codegen *cg, const module_plan *plan, cg_value descriptor) {
    static const struct {
        const char *suffix, *signature, *callee;
        bool needs_store;
    } forwarded[] = {
        {"close", "vp", "kt_rt_close"},
        {"error", "pp", "kt_instance_error"},
        {"store", "pp", "kt_instance_store", true},
        {"save", "ipp", "kt_instance_save", true},
        {"load", "ipp", "kt_instance_load", true},
        {"publish", "ipp", "kt_instance_publish", true},
        {"save_to_memory", "ippzp", "kt_instance_save_to_memory"},
        {"load_from_memory", "ippz", "kt_instance_load_from_memory"},
        {"get_variable", "ippipz", "kt_instance_get_variable"},
        {"set_variable", "ippipz", "kt_instance_set_variable"},
    };
    const char *model = plan->name;
    cg_value open = begin_export(cg, model, "open", "pp");
    end_with_call(cg, open, "kt_rt_open", VALUES(descriptor, LLVMGetParam(open, 0)));

    for (size_t i = 0; i < COUNT_OF(forwarded); i++) {
        if (forwarded[i].needs_store && plan_is_bare(plan)) continue;
        const char *suffix = accessor_suffix(cg->memory, plan, forwarded[i].suffix);
        cg_value function = begin_export(cg, model, suffix, forwarded[i].signature);
        cg_value *arguments = NEW_ARRAY(cg->memory, cg_value, LLVMCountParams(function));
        LLVMGetParams(function, arguments);
        end_with_call(cg, function, forwarded[i].callee,
                      (cg_values){LLVMCountParams(function), arguments});
    }
    learning_rate_list rates = object_learning_rates(cg->memory, plan);
    FOR_EACH (rate, rates) {
        export_for_variable(cg, begin_export(cg, model, rate->getter, "ipp"),
                            "kt_instance_get_learning_rate", rate->variable);
        export_for_variable(cg, begin_export(cg, model, rate->setter, "ipd"),
                            "kt_instance_set_learning_rate", rate->variable);
    }
}

void list_exports_of_dll(codegen *cg) {
    for (cg_value f = LLVMGetFirstFunction(cg->module); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f) && LLVMGetLinkage(f) == LLVMExternalLinkage)
            LLVMSetDLLStorageClass(f, LLVMDLLExportStorageClass);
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
            cg_address(cg, cg_int_type(cg, 8), all, cg_size(cg, state_offset(function, i)));
        cg_value word = cg_select(cg, LLVMBuildIsNull(cg->builder, all, ""), all, member);
        PUSH(cg->memory, *words, word);
    }
}

/* On the stack. */
static cg_value local_array(codegen *cg, LLVMTypeRef element, const word_list *words) {
    cg_value array = cg_local(cg, LLVMArrayType2(element, words->count));
    for (size_t i = 0; i < words->count; i++)
        cg_store(cg, words->items[i], cg_address(cg, element, array, cg_size(cg, (int64_t)i)));
    return array;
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

    word_list numbers = {0}, words = {0};
    push_parameters(cg, &numbers, &next, sizes);
    push_parameters(cg, &words, &next, inputs);
    push_states(cg, &words, function, LLVMGetLastParam(wrapper));
    push_parameters(cg, &words, &next, outputs);
    push_states(cg, &words, function, LLVMGetLastParam(wrapper));
    cg_value size_array = local_array(cg, cg_int_type(cg, 64), &numbers);
    cg_value arguments = local_array(cg, cg_pointer_type(cg), &words);

    cg_branch is_closed = cg_if(cg, LLVMBuildIsNull(cg->builder, instance, ""));
    LLVMBuildRet(cg->builder, cg_i32(cg, KT_ERROR_ARGUMENT));
    cg_end_if(cg, is_closed);

    LLVMBuildRet(cg->builder, cg_call(cg, entry, VALUES(instance, size_array, arguments)));
}
