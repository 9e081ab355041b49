/* Blocks of steps, with their branches and loops. */
#include "codegen/convert.h"
#include "codegen/flow.h"
#include "codegen/sort.h"
#include "ir/data_sizes.h"

/* A long list of calls is slow to optimize, and gains nothing unless a loop of its own repeats it.
 */
static void choose_effort(codegen *cg, cg_value function, const block *steps) {
    enum { MANY_STEPS = 24 };
    FOR_EACH (s, *steps)
        if ((*s)->kind == STEP_SCAN || (*s)->kind == STEP_LOOP || (*s)->kind == STEP_COND) return;
    if (steps->count >= MANY_STEPS) cg_compile_quickly(cg, function);
}

void begin_flow(flow *f, program_code *code, codegen *cg, const block *steps) {
    choose_effort(cg, LLVMGetBasicBlockParent(LLVMGetInsertBlock(cg->builder)), steps);
    *f = (flow){cg, code, {cg, code->p->dims}, .worker = cg_size(cg, 0), .slot_count = 1};
    f->slots = LLVMBuildArrayAlloca(cg->builder, cg_size_type(cg), cg_size(cg, 1), "slots");
}

static cg_value read_flag(flow *f, const buffer *b) {
    return cg_from_memory(f->cg, KT_BOOL, cg_load(f->cg, cg_int_type(f->cg, 8), address_of(f, b)));
}

void return_failure(flow *f, cg_value status) {
    if (!f->unwind) {
        LLVMBuildRet(f->cg->builder, status);
        return;
    }
    cg_store(f->cg, status, f->status);
    LLVMBuildBr(f->cg->builder, f->unwind);
}

/* From here on a failure runs `undo`, and then those of the scatters before it. */
static void undo_on_failure(flow *f, const kernel *undo) {
    codegen *cg = f->cg;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(cg->builder), unwind = cg_new_block(cg);
    if (!f->status) f->status = cg_local(cg, cg_int_type(cg, 32));
    LLVMPositionBuilderAtEnd(cg->builder, unwind);
    run_kernel(f, undo);
    return_failure(f, cg_read(cg, f->status));
    LLVMPositionBuilderAtEnd(cg->builder, here);
    f->unwind = unwind;
}

/* A seed that lies in a state starts as the present value, in the memory of the next one. */
static void take_state(flow *f, const buffer *seed) {
    const buffer *old = seed->storage;
    if (old && old->next_state) move_buffer(f, old->next_state, old);
}

static void run_kernel_step(flow *f, const kernel *k) {
    if (k->seed && !k->seed->overwrites) take_state(f, k->seed);
    run_kernel(f, k);
    if (k->undo) undo_on_failure(f, k->undo);
}

void fail_unless(flow *f, cg_value condition, kt_status status, const char *message) {
    codegen *cg = f->cg;
    cg_branch failed = cg_if(cg, LLVMBuildNot(cg->builder, condition, ""));
    return_failure(f,
                   cg_call_extern(cg, "kt_rt_fail", cg_int_type(cg, 32),
                                  VALUES(f->instance, cg_i64(cg, status), cg_string(cg, message))));
    cg_end_if(cg, failed);
}

void repeat_block(flow *f, const step *s, cg_value begin, cg_value end) {
    size_t outer_bindings = f->scope.bindings.count;
    cg_loop each = cg_for(f->cg, begin, end);
    cg_bind(&f->scope, s->symbol, each.index);
    emit_block(f, &s->blocks[0]);
    cg_end_for(f->cg, each);
    f->scope.bindings.count = outer_bindings;
}

/* As fail_unless, with a message that goes on with the one element of `culprit`. */
static void blame_unless(flow *f, cg_value condition, const char *message, const buffer *culprit) {
    codegen *cg = f->cg;
    cg_branch failed = cg_if(cg, LLVMBuildNot(cg->builder, condition, ""));
    return_failure(f, cg_call_extern(cg, "kt_rt_fail_on", cg_int_type(cg, 32),
                                     VALUES(f->instance, cg_string(cg, message),
                                            cg_i64(cg, culprit->dtype), address_of(f, culprit))));
    cg_end_if(cg, failed);
}

static void run_check(flow *f, const step *s) {
    cg_value ok = read_flag(f, s->inputs.items[0]);
    if (s->inputs.count == 1)
        fail_unless(f, ok, KT_ERROR_CHECK, s->node->text);
    else
        blame_unless(f, ok, s->node->text, s->inputs.items[1]);
}

/* One that names a size which is never measured came from a node that has been dropped. */
void check_requirements(flow *f, kt_dim size) {
    const kt_graph *g = f->code->p->function.graph;
    FOR_EACH (needed, g->requirements)
        if (ir_is_due(g, needed, size) && cg_can_index(&f->scope, needed->slack))
            fail_unless(f,
                        cg_icmp(f->cg, needed->exact ? LLVMIntEQ : LLVMIntSGE,
                                cg_index_in(&f->scope, needed->slack, 64), cg_i64(f->cg, 0)),
                        KT_ERROR_SIZE, needed->message);
}

static void run_measure(flow *f, const step *s) {
    codegen *cg = f->cg;
    kt_dim size = ir_single(s->node->measure.value);
    cg_value count = cg_load(cg, cg_int_type(cg, 64), address_of(f, s->inputs.items[0]));
    cg_value limit = cg_index_in(&f->scope, dim_expr_of(f->scope.dims, size)->extent, 64);
    cg_value fits = cg_binary(cg, LLVMAnd, cg_icmp(cg, LLVMIntSGE, count, cg_i64(cg, 0)),
                              cg_icmp(cg, LLVMIntSLE, count, limit));
    blame_unless(f, fits, ir_measure_failure(&(text){cg->memory}, s->node), s->inputs.items[0]);
    cg_bind(&f->scope, size, cg_to_size(cg, count));
    check_requirements(f, size);
}

/* The sizes that it measures end with it. */
static void emit_inner_block(flow *f, const block *steps) {
    size_t outer_bindings = f->scope.bindings.count;
    emit_block(f, steps);
    f->scope.bindings.count = outer_bindings;
}

static void run_cond(flow *f, const step *s) {
    cg_branch branch = cg_if(f->cg, read_flag(f, s->inputs.items[0]));
    emit_inner_block(f, &s->blocks[0]);
    cg_else(f->cg, &branch);
    emit_inner_block(f, &s->blocks[1]);
    cg_end_if(f->cg, branch);
}

static void run_loop(flow *f, const step *s) {
    cg_loop repeating = cg_forever(f->cg);
    emit_inner_block(f, &s->blocks[0]);
    cg_leave_unless(f->cg, repeating, read_flag(f, s->flag));
    emit_inner_block(f, &s->blocks[1]);
    cg_end_forever(f->cg, repeating);
}

static void emit_step(flow *f, const step *s) {
    codegen *cg = f->cg;
    switch (s->kind) {
    case STEP_KERNEL: run_kernel_step(f, s->kernel); break;
    case STEP_CHAIN: run_chain(f, s); break;
    case STEP_SCAN: repeat_block(f, s, cg_size(cg, 0), cg_index(&f->scope, s->count)); break;
    case STEP_ALIAS:
        if (s->outputs.items[0]->overwrites) take_state(f, s->outputs.items[0]);
        break;
    case STEP_COND: run_cond(f, s); break;
    case STEP_LOOP: run_loop(f, s); break;
    case STEP_CALL: (s->node->callee ? run_custom_call : run_collective)(f, s); break;
    case STEP_CHECK: run_check(f, s); break;
    case STEP_MEASURE: run_measure(f, s); break;
    case STEP_SORT: run_sort(f, s); break;
    case STEP_PRINT: run_print(f, s); break;
    }
}

void emit_block(flow *f, const block *steps) {
    codegen *cg = f->cg;
    const step_timer *timer = f->code->plan->timer;
    FOR_EACH (s, *steps) {
        void *watched = timer ? timer->watch(timer->context, f->code->p, *s) : NULL;
        cg_value started =
            watched ? call_host(f, (uintptr_t)timer->start, cg_int_type(cg, 64), (cg_values){0})
                    : NULL;
        emit_step(f, *s);
        if (watched)
            call_host(f, (uintptr_t)timer->stop, NULL,
                      VALUES(host_address(f, (uintptr_t)watched), started));
        /* LLVM's time grows faster than the length of a basic block. */
        LLVMBasicBlockRef next = cg_new_block(cg);
        cg_jump(cg, next, next);
    }
}
