/* What surrounds the functions: the tables for the runtime, the data, and the exported names. */
#include <string.h>

#include "codegen/flow.h"

static const char *symbol_name(codegen *cg, const module_plan *plan, const char *suffix) {
    return text_format(cg->memory, "%s_%s", plan->name, suffix);
}

static cg_value exported(cg_value global) {
    LLVMSetLinkage(global, LLVMExternalLinkage);
    return global;
}

cg_value module_data(codegen *cg, module_plan *plan, const void *data, int64_t size) {
    const char *name = symbol_name(cg, plan, "data");
    cg_value all = LLVMGetNamedGlobal(cg->module, name);
    if (!all) all = LLVMAddGlobal(cg->module, LLVMArrayType2(cg_int_type(cg, 8), 0), name);
    if (plan->is_object) LLVMSetVisibility(all, LLVMHiddenVisibility);

    const data_piece *piece = map_get_at(&plan->pieces, data);
    if (!piece) {
        PUSH(cg->memory, plan->data, (data_piece){data, plan->data_bytes, size});
        plan->data_bytes += round_up(size, KT_RT_ALIGNMENT);
        piece = &LAST(plan->data);
        map_put_at(cg->memory, &plan->pieces, data, (void *)piece);
    }
    cg_value offset = cg_i64(cg, piece->offset);
    return LLVMConstGEP2(cg_int_type(cg, 8), all, &offset, 1);
}

int64_t module_variable(codegen *cg, module_plan *plan, const kt_tensor *variable) {
    size_t length = strlen(variable->text), number = plan->variables.count;
    const size_t *known = map_get(&plan->variable_numbers, variable->text, length);
    if (known) return (int64_t)*known;
    PUSH(cg->memory, plan->variables, variable);
    map_put(cg->memory, &plan->variable_numbers, variable->text, length,
            arena_copy(cg->memory, &number, 1, sizeof number));
    return (int64_t)number;
}

static cg_value record(codegen *cg, cg_values fields) {
    return LLVMConstStructInContext(cg->context, (cg_value *)fields.items, fields.count, false);
}

/* Zeros need no room. */
static cg_value initial_value(codegen *cg, module_plan *plan, const kt_tensor *variable) {
    const kt_buffer *stored = kt_array_buffer(kt_store_find(plan->store, variable->text));
    size_t size = plan->embeds_variables ? kt_buffer_bytes(stored) : 0;
    for (size_t i = 0; i < size; i++)
        if (((const char *)stored->data)[i])
            return module_data(cg, plan, stored->data, (int64_t)size);
    return LLVMConstNull(cg_pointer_type(cg));
}

static cg_value emit_variable_table(codegen *cg, module_plan *plan) {
    VECTOR(cg_value) rows = {0};
    FOR_EACH (variable, plan->variables) {
        const ir_type *type = &(*variable)->type;
        cg_value shape[KT_MAX_RANK];
        for (int axis = 0; axis < type->rank; axis++)
            shape[axis] = cg_i64(cg, type->dims[axis]);
        cg_value row = record(
            cg, VALUES(cg_string(cg, (*variable)->text), cg_i64(cg, type->dtype),
                       cg_i64(cg, type->rank),
                       cg_global(cg, LLVMConstArray2(cg_int_type(cg, 64), shape, type->rank)),
                       initial_value(cg, plan, *variable)));
        PUSH(cg->memory, rows, row);
    }
    return cg_global(cg, record(cg, (cg_values){rows.count, rows.items}));
}

static cg_value emit_descriptor(codegen *cg, module_plan *plan) {
    const kt_rt_program *sizes = &plan->sizes;
    cg_value descriptor = cg_global(
        cg, record(cg, VALUES(cg_i64(cg, KT_RT_ABI_VERSION), cg_i64(cg, cg->target->isa),
                              cg_i64(cg, (int64_t)plan->programs.count),
                              cg_i64(cg, (int64_t)plan->variables.count),
                              emit_variable_table(cg, plan), cg_i64(cg, sizes->workspace_bytes),
                              cg_i64(cg, sizes->scratch_bytes), cg_i64(cg, sizes->derived_bytes))));
    const char *name = symbol_name(cg, plan, "program");
    LLVMSetValueName2(descriptor, name, strlen(name));
    return plan->is_object ? descriptor : exported(descriptor);
}

/* The functions of an object's header */

/* These run before the CPU has been checked, so they keep to the baseline. */
static cg_value begin_export(codegen *cg, const module_plan *plan, const char *suffix,
                             const char *signature) {
    cg_value function = exported(cg_begin_function(cg, symbol_name(cg, plan, suffix), signature));
    LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, "target-cpu",
                                     strlen("target-cpu"));
    return function;
}

static void emit_instance_functions(codegen *cg, const module_plan *plan, cg_value descriptor) {
    LLVMTypeRef pointer = cg_pointer_type(cg);
    cg_value options = LLVMGetParam(begin_export(cg, plan, "open", "pp"), 0);
    LLVMBuildRet(cg->builder,
                 cg_call_extern(cg, "kt_rt_open", pointer, VALUES(descriptor, options)));

    cg_value instance = LLVMGetParam(begin_export(cg, plan, "close", "vp"), 0);
    cg_call_extern(cg, "kt_rt_close", NULL, VALUES(instance));
    LLVMBuildRetVoid(cg->builder);

    instance = LLVMGetParam(begin_export(cg, plan, "error", "pp"), 0);
    LLVMBuildRet(cg->builder, cg_call_extern(cg, "kt_instance_error", pointer, VALUES(instance)));

    instance = LLVMGetParam(begin_export(cg, plan, "store", "pp"), 0);
    LLVMBuildRet(cg->builder, cg_call_extern(cg, "kt_instance_store", pointer, VALUES(instance)));
}

static void emit_wrapper(codegen *cg, const module_plan *plan, const ir_function *function,
                         cg_value entry) {
    size_t sizes = function->graph->named_sizes.count;
    size_t count = sizes + function->body->parameters.count + function->body->results.count;
    text signature = {cg->memory};
    text_printf(&signature, "ip");
    for (size_t i = 0; i < count; i++)
        text_printf(&signature, i < sizes ? "l" : "p");
    cg_value wrapper = begin_export(cg, plan, function->name, signature.chars),
             instance = LLVMGetParam(wrapper, 0);

    LLVMTypeRef i64 = cg_int_type(cg, 64);
    cg_value words = cg_local(cg, LLVMArrayType2(i64, count));
    for (size_t i = 0; i < count; i++)
        cg_store(cg, LLVMGetParam(wrapper, 1 + i),
                 cg_address(cg, i64, words, cg_i64(cg, (int64_t)i)));
    cg_branch is_closed = cg_if(cg, LLVMBuildIsNull(cg->builder, instance, ""));
    LLVMBuildRet(cg->builder, cg_i32(cg, KT_ERROR_ARGUMENT));
    cg_end_if(cg, is_closed);
    LLVMBuildRet(
        cg->builder,
        cg_call(cg, entry,
                VALUES(instance, words, cg_address(cg, i64, words, cg_i64(cg, (int64_t)sizes)))));
}

static bool has_reserved_name(const ir_function *function) {
    static const char *const reserved[] = {"open", "close", "error", "store",
                                           "save", "load",  "data",  "program"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcmp(function->name, reserved[i]) == 0) return true;
    return false;
}

bool emit_module(machine *m, module_plan *plan, text *error) {
    codegen *cg = machine_codegen(m);
    FOR_EACH (p, plan->programs) {
        plan->sizes.workspace_bytes = MAX(plan->sizes.workspace_bytes, (*p)->workspace_bytes);
        plan->sizes.scratch_bytes = MAX(plan->sizes.scratch_bytes, (*p)->scratch_bytes);
        plan->sizes.derived_bytes += (*p)->derived_bytes;
    }
    for (size_t i = 0; i < plan->programs.count; i++) {
        const ir_function *function = &plan->programs.items[i]->function;
        if (plan->is_object && has_reserved_name(function))
            ir_fail(function->graph, "the name %s_%s is taken", plan->name, function->name);
        cg_value entry = emit_program(cg, plan, i);
        if (ir_failed(function->graph)) {
            text_printf(error, "function '%s': %s", function->name,
                        kt_graph_error(function->graph));
            return false;
        }
        if (plan->is_object)
            emit_wrapper(cg, plan, function, entry);
        else
            exported(entry);
    }
    cg_value descriptor = emit_descriptor(cg, plan);
    if (plan->is_object) emit_instance_functions(cg, plan, descriptor);
    return machine_finish(m, error);
}

/* As an LLVM constant, data takes over four times its size in memory. */
void emit_data_from_file(machine *m, const module_plan *plan, const char *path) {
    codegen *cg = machine_codegen(m);
    text source = {cg->memory};
    text_printf(&source, ".pushsection .rodata\n.balign %d\n%s:\n.incbin \"", KT_RT_ALIGNMENT,
                symbol_name(cg, plan, "data"));
    for (const char *c = path; *c; c++)
        text_printf(&source, "\\%03o", (unsigned char)*c);
    text_printf(&source, "\"\n.popsection\n");
    LLVMSetModuleInlineAsm2(cg->module, source.chars, source.length);
}
