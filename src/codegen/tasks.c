/* Kernels and chains. Each is a kt_task: a function over a range, which threads can share. */
#include "codegen/flow.h"
#include "codegen/nest.h"
#include "loop/fingerprint.h"

/* Returns the context, so that one array serves all the tasks that a function starts. */
static cg_value fill_slots(flow *f, cg_values values) {
    for (size_t i = 0; i < values.count; i++)
        cg_store(f->cg, values.items[i], word_at(f->cg, f->slots, (int64_t)i));
    f->slot_count = MAX(f->slot_count, (int64_t)values.count);
    LLVMSetOperand(f->slots, 0, cg_size(f->cg, f->slot_count));
    return f->slots;
}

const char *task_name(flow *f, const char *kind) {
    return text_format(f->cg->memory, "%s.%s%d.%s", f->code->p->function.name, kind,
                       f->code->task_count++, f->cg->target->name);
}

static cg_value kernel_function(flow *f, const kernel *k, const kernel_arguments *arguments) {
    codegen *cg = f->cg;
    kernel_key key =
        kernel_fingerprint(k, arguments->buffers, arguments->symbols, &f->code->stand_ins);
    cg_value function = map_get(&f->code->kernels, key.items, key.count * sizeof(int64_t));
    if (function) return function;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(cg->builder);
    unit_list *units = &f->code->plan->units;
    const char *name = task_name(f, ir_ops[k->node->op].name);
    function = units_add_kernel(units, emit_kernel(units_next_home(units), k, arguments, name));
    LLVMPositionBuilderAtEnd(cg->builder, here);
    map_put(cg->memory, &f->code->kernels, key.items, key.count * sizeof(int64_t), function);
    return function;
}

static void run_task(flow *f, cg_value task, cg_values context, kt_dim count, bool on_threads) {
    cg_value slots = fill_slots(f, context), end = cg_index_in(&f->scope, count, 64);
    if (on_threads)
        cg_call_extern(f->cg, "kt_rt_parallel", NULL, VALUES(f->instance, task, slots, end));
    else
        cg_call(f->cg, task, VALUES(slots, cg_i64(f->cg, 0), end, cg_to_i64(f->cg, f->worker)));
}

void run_kernel(flow *f, const kernel *k) {
    kernel_arguments arguments = kernel_arguments_of(k);
    VECTOR(cg_value) context = {0};
    FOR_EACH (b, arguments.buffers)
        PUSH(f->cg->memory, context, address_of(f, *b));
    FOR_EACH (symbol, arguments.symbols)
        PUSH(f->cg->memory, context, cg_index(&f->scope, *symbol));
    run_task(f, kernel_function(f, k, &arguments), (cg_values){context.count, context.items},
             kernel_task_count(k), k->task_loops);
}

void run_chain(flow *f, const step *s) {
    codegen *cg = f->cg;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(cg->builder);
    cg_value task = cg_begin_function(cg, task_name(f, "chain"), "vplll"),
             slots = LLVMGetParam(task, 0);
    flow inner;
    begin_flow(&inner, f->code, cg, &s->blocks[0]);
    inner.instance = pointer_at(cg, slots, 0);
    inner.arguments = pointer_at(cg, slots, 1);
    inner.worker = cg_to_size(cg, LLVMGetParam(task, 3));
    VECTOR(cg_value) context = {0};
    PUSH(cg->memory, context, f->instance);
    PUSH(cg->memory, context, f->arguments);
    FOR_EACH (outer, f->scope.bindings) {
        cg_bind(&inner.scope, outer->symbol,
                cg_load(cg, cg_size_type(cg), word_at(cg, slots, (int64_t)context.count)));
        PUSH(cg->memory, context, outer->value);
    }
    repeat_block(&inner, s, cg_to_size(cg, LLVMGetParam(task, 1)),
                 cg_to_size(cg, LLVMGetParam(task, 2)));
    LLVMBuildRetVoid(cg->builder);
    LLVMPositionBuilderAtEnd(cg->builder, here);
    run_task(f, task, (cg_values){context.count, context.items}, s->count, true);
}
