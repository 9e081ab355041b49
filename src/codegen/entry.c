#include "codegen/entry.h"

#include <inttypes.h>

#include "codegen/data.h"
#include "codegen/flow.h"
#include "codegen/reach.h"

static void check_sizes(flow *f, cg_value sizes) {
    codegen *cg = f->cg;
    const kt_graph *g = f->code->p->function.graph;
    FOR_EACH (named, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *named);
        cg_value given =
            cg_load(cg, cg_int_type(cg, 64), slot_at(cg, sizes, named - g->named_sizes.items));
        cg_bind(&f->scope, *named, cg_to_size(cg, given));
        fail_unless(f, cg_icmp(cg, LLVMIntULE, given, cg_i64(cg, size->highest)), KT_ERROR_SIZE,
                    text_format(cg->memory, "size '%s' must be from 0 to %" PRId64, size->name,
                                size->highest));
    }
    check_requirements(f, 0);
}

static void check_arguments(flow *f) {
    codegen *cg = f->cg;
    cg_value all_given = LLVMConstAllOnes(cg_int_type(cg, 1));
    FOR_EACH (b, f->code->p->buffers) {
        if ((*b)->home != HOME_ARGUMENT) continue;
        cg_value is_given =
            LLVMBuildIsNotNull(cg->builder, pointer_at(cg, f->arguments, (*b)->place), "");
        kt_dim count = (*b)->count;
        if (!cg_can_index(&f->scope, count)) count = dim_highest(f->scope.dims, count);
        cg_value is_empty = LLVMBuildIsNull(cg->builder, cg_index(&f->scope, count), "");
        all_given = cg_binary(cg, LLVMAnd, cg_binary(cg, LLVMOr, is_given, is_empty), all_given);
    }
    fail_unless(f, all_given, KT_ERROR_ARGUMENT, "an input or an output is NULL");
}

/* Unchanged states go first, since another state's output may be their input. */
static void deliver_states(flow *f) {
    for (int from_workspace = 0; from_workspace < 2; from_workspace++)
        FOR_EACH (state, f->code->p->deliveries)
            if ((state->from->home == HOME_WORKSPACE) == from_workspace)
                move_buffer(f, state->to, state->from);
}

/* A list for the runtime, which ends with -1. */
static cg_value variable_numbers(codegen *cg, program_code *code, buffer_list variables) {
    int64_t *numbers = NEW_ARRAY(cg->memory, int64_t, variables.count + 1), *next = numbers;
    FOR_EACH (b, variables)
        *next++ = module_variable(cg, code->plan, *b);
    *next++ = -1;
    return module_data(cg, code->plan, numbers, (next - numbers) * (int64_t)sizeof *next);
}

/* The variables that `prepare` reads, and those whose address the runtime has to look up. */
static buffer_list watched_variables(const program *p) {
    buffer_list watched = {0};
    bool *is_listed = NEW_ARRAY(p->memory, bool, p->buffers.count);
    for (int in_body = 0; in_body < 2; in_body++) {
        buffer_list reads = step_reads(p, &(step){.blocks = {in_body ? p->body : p->prepare}});
        FOR_EACH (b, reads) {
            if ((*b)->home != HOME_VARIABLE || is_listed[(*b)->id] || (in_body && !(*b)->layout))
                continue;
            is_listed[(*b)->id] = true;
            PUSH(p->memory, watched, *b);
        }
    }
    return watched;
}

static void note_writes(flow *f) {
    const program *p = f->code->p;
    buffer_list written = {0};
    FOR_EACH (b, p->buffers)
        if ((*b)->is_assigned) PUSH(p->memory, written, *b);
    if (written.count)
        cg_call_extern(f->cg, "kt_rt_note_writes", NULL,
                       VALUES(f->instance, variable_numbers(f->cg, f->code, written)));
}

/* NULL if there is nothing to prepare. */
static cg_value emit_prepare(codegen *cg, program_code *code, size_t number) {
    buffer_list watched = watched_variables(code->p);
    if (!watched.count && !code->p->prepare.count) return NULL;
    const char *name =
        text_format(cg->memory, "%s.prepare.%s", code->p->function.name, cg->target->name);
    cg_value prepare = cg_begin_function(cg, name, "vp");
    flow f;
    begin_flow(&f, code, cg, &code->p->prepare);
    f.instance = LLVMGetParam(prepare, 0);
    f.arguments = LLVMConstNull(cg_pointer_type(cg));
    cg_value is_stale = cg_call_extern(
        cg, "kt_rt_refresh", cg_int_type(cg, 64),
        VALUES(f.instance, cg_i64(cg, (int64_t)number), variable_numbers(cg, code, watched)));
    cg_branch stale = cg_if(cg, LLVMBuildIsNotNull(cg->builder, is_stale, ""));
    emit_block(&f, &code->p->prepare);
    cg_end_if(cg, stale);
    LLVMBuildRetVoid(cg->builder);
    return prepare;
}

program_functions emit_program(codegen *cg, module_plan *plan, size_t level, size_t number) {
    program_code code = {plan, plan_program(plan, level, number)};
    for (size_t i = 0; i < number; i++)
        code.derived_offset += plan_program(plan, level, i)->derived_bytes;
    if (cg_size_bits(cg) < 64) require_narrow_indices(code.p);
    cg_value prepare = emit_prepare(cg, &code, number);

    const char *name =
        text_format(cg->memory, "%s.entry.%s", code.p->function.name, cg->target->name);
    cg_value entry = cg_begin_function(cg, name, "ippp");
    flow f;
    begin_flow(&f, &code, cg, &code.p->body);
    f.instance = LLVMGetParam(entry, 0);
    f.arguments = LLVMGetParam(entry, 2);

    cg_call_extern(cg, "kt_rt_enter", NULL, VALUES(f.instance));
    const ir_function *function = &code.p->function;
    if (function->fingerprint)
        cg_call_extern(cg, "kt_rt_join", NULL,
                       VALUES(f.instance, cg_i64(cg, (int64_t)function->fingerprint)));
    check_sizes(&f, LLVMGetParam(entry, 1));
    check_arguments(&f);
    if (function->replicated.names)
        call_or_return(&f, "kt_rt_replicate",
                       VALUES(f.instance, cg_i64(cg, (int64_t)number),
                              module_data(cg, plan, function->replicated.names,
                                          (int64_t)function->replicated.bytes)));
    if (prepare) cg_call(cg, prepare, VALUES(f.instance));
    emit_block(&f, &code.p->body);
    deliver_states(&f);
    note_writes(&f);
    LLVMBuildRet(cg->builder,
                 cg_call_extern(cg, "kt_rt_leave", cg_int_type(cg, 32), VALUES(f.instance)));
    return (program_functions){entry, prepare};
}
