/* What surrounds the functions: the choice of a level, and the descriptor for the runtime. */

#include <string.h>

#include "codegen/data.h"
#include "codegen/entry.h"
#include "codegen/exports.h"
#include "codegen/structs.h"

int64_t most_elements(const kt_tensor *x) {
    return MAX(ir_most_elements(x), 0);
}

/* Every member is aligned to 8 bytes, and has an element at least, as C demands. */
int64_t state_offset(const ir_function *function, size_t number) {
    int64_t offset = 0;
    for (size_t i = 0; i < number; i++) {
        const kt_tensor *state = function->body->parameters.items[plain_input_count(function) + i];
        int64_t count = MIN(MAX(most_elements(state), 1), DIM_LIMIT / 8);
        offset =
            MIN(offset + round_up(count * (int64_t)kt_dtype_size(state->type.dtype), 8), DIM_LIMIT);
    }
    return offset;
}

/* An instance has room for whichever level it picks. */
static kt_rt_program measure(const module_plan *plan) {
    kt_rt_program sizes = {.function_count = (int64_t)plan->function_count};
    for (size_t level = 0; level < plan->levels.count; level++) {
        int64_t derived_bytes = 0;
        for (size_t i = 0; i < plan->function_count; i++) {
            const program *p = plan_program(plan, level, i);
            sizes.workspace_bytes = MAX(sizes.workspace_bytes, p->workspace_bytes);
            sizes.scratch_bytes = MAX(sizes.scratch_bytes, p->scratch_bytes);
            derived_bytes += p->derived_bytes;
        }
        sizes.derived_bytes = MAX(sizes.derived_bytes, derived_bytes);
    }
    return sizes;
}

static cg_branch if_at_level(codegen *cg, cg_value instance, const target *level) {
    cg_value picked = cg_frame_field(cg, instance, FRAME_LEVEL);
    return cg_if(cg, cg_icmp(cg, LLVMIntEQ, picked, cg_i64(cg, level->features)));
}

/* `code` is in the order of the plan's programs, here and below. */
static cg_value emit_entry(codegen *cg, const module_plan *plan, const program_functions *code,
                           size_t number) {
    if (plan->levels.count == 1) return code[number].entry;
    cg_value entry = cg_begin_function(cg, "", "ippp");
    cg_values arguments =
        VALUES(LLVMGetParam(entry, 0), LLVMGetParam(entry, 1), LLVMGetParam(entry, 2));
    for (size_t level = 1; level < plan->levels.count; level++) {
        cg_branch picked = if_at_level(cg, arguments.items[0], &plan->levels.items[level]);
        LLVMBuildRet(cg->builder,
                     cg_call(cg, code[level * plan->function_count + number].entry, arguments));
        cg_end_if(cg, picked);
    }
    LLVMBuildRet(cg->builder, cg_call(cg, code[number].entry, arguments));
    return entry;
}

static cg_value emit_prepare_all(codegen *cg, const module_plan *plan,
                                 const program_functions *code) {
    cg_value prepare = NULL;
    for (size_t i = 0; i < plan->programs.count; i++) {
        if (!code[i].prepare) continue;
        if (!prepare) prepare = cg_begin_function(cg, "prepare.all", "vp");
        cg_value instance = LLVMGetParam(prepare, 0);
        cg_branch picked = if_at_level(cg, instance, plan->programs.items[i]->target);
        cg_call(cg, code[i].prepare, VALUES(instance));
        cg_end_if(cg, picked);
    }
    if (!prepare) return LLVMConstNull(cg_pointer_type(cg));
    LLVMBuildRetVoid(cg->builder);
    return prepare;
}

static cg_value emit_other_levels(codegen *cg, target_range levels) {
    cg_value *masks = NEW_ARRAY(cg->memory, cg_value, levels.count);
    for (size_t i = 1; i <= levels.count; i++)
        masks[i - 1] = cg_i64(cg, i < levels.count ? levels.items[i].features : 0);
    return cg_global(cg, LLVMConstArray2(cg_int_type(cg, 64), masks, levels.count));
}

/* A kt_rt_program. */
static cg_value emit_descriptor(codegen *cg, module_plan *plan, cg_value prepare) {
    kt_rt_program *sizes = &plan->sizes;
    sizes->variable_count = (int64_t)plan->variables.count;
    cg_values fields =
        VALUES(cg_i64(cg, KT_RT_ABI_VERSION), cg_i64(cg, plan->levels.items->features),
               cg_i64(cg, sizes->function_count), cg_i64(cg, sizes->variable_count),
               emit_variable_table(cg, plan), cg_i64(cg, sizes->workspace_bytes),
               cg_i64(cg, sizes->scratch_bytes), cg_i64(cg, sizes->derived_bytes),
               emit_other_levels(cg, plan->levels), prepare);
    return cg_global(cg, cg_constant_struct(cg, STRUCT_PROGRAM, fields));
}

/* The JIT looks these up; an object keeps them to itself. */
static void give_name(codegen *cg, const module_plan *plan, cg_value global, char separator,
                      const char *suffix) {
    const char *name = text_format(cg->memory, "%s%c%s", plan->name, separator, suffix);
    LLVMSetValueName2(global, name, strlen(name));
    if (!plan->is_object) LLVMSetLinkage(global, LLVMExternalLinkage);
}

bool emit_module(machine *m, module_plan *plan, text *error) {
    codegen *cg = machine_codegen(m);
    units_begin(&plan->units, m);
    plan->sizes = measure(plan);
    program_functions *code = NEW_ARRAY(cg->memory, program_functions, plan->programs.count);
    for (size_t i = 0; i < plan->programs.count; i++) {
        const ir_function *function = &plan->programs.items[i]->function;
        cg->target = plan->programs.items[i]->target;
        code[i] = emit_program(cg, plan, i / plan->function_count, i % plan->function_count);
        if (!ir_failed(function->graph)) continue;
        text_printf(error, "function '%s': %s", function->name, kt_graph_error(function->graph));
        return false;
    }

    cg->target = plan->levels.items;
    cg_value descriptor = emit_descriptor(cg, plan, emit_prepare_all(cg, plan, code));
    give_name(cg, plan, descriptor, '_', "program");
    for (size_t i = 0; i < plan->function_count; i++) {
        const ir_function *function = &plan_program(plan, 0, i)->function;
        cg_value entry = emit_entry(cg, plan, code, i);
        give_name(cg, plan, entry, '.', function->name);
        if (plan->is_object) export_function(cg, plan->name, function, entry);
    }
    if (plan->is_object) export_instance_functions(cg, plan, descriptor);
    if (plan->is_dll) list_exports_of_dll(cg);
    return true;
}
