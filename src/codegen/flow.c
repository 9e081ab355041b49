#include "codegen/flow.h"

#include <inttypes.h>
#include <stddef.h>

#include "codegen/convert.h"
#include "codegen/data.h"
#include "codegen/nest.h"
#include "codegen/sort.h"
#include "ir/collective.h"
#include "loop/fingerprint.h"

/* What the functions of one program share. */
typedef struct {
    module_plan *plan;
    program *p;
    map kernels;   /* functions, by fingerprint */
    map constants; /* addresses, by buffer */
    dim_list stand_ins;
    int task_count;
    int64_t derived_offset;
} program_code;

/* One function that runs steps: the entry, or the task of a chain. */
typedef struct {
    codegen *cg;
    program_code *code;
    index_scope scope;
    cg_value instance, arguments, worker;
    cg_value slots; /* the context for its tasks */
    int64_t slot_count;
} flow;

static void emit_block(flow *f, const block *steps);

static cg_value slot_at(codegen *cg, cg_value slots, int64_t number) {
    return cg_address(cg, cg_int_type(cg, 64), slots, cg_i64(cg, number));
}

static cg_value bytes_past(codegen *cg, cg_value base, int64_t offset) {
    return cg_address(cg, cg_int_type(cg, 8), base, cg_i64(cg, offset));
}

static cg_value pointer_at(codegen *cg, cg_value base, int64_t offset) {
    return cg_load(cg, cg_pointer_type(cg), bytes_past(cg, base, offset));
}

static cg_value host_address(codegen *cg, uintptr_t address) {
    return LLVMConstIntToPtr(cg_i64(cg, (int64_t)address), cg_pointer_type(cg));
}

static cg_value constant_address(flow *f, const buffer *b) {
    cg_value address = map_get_at(&f->code->constants, b);
    if (address) return address;
    address = module_data(f->cg, f->code->plan, b->source->data, buffer_bytes(f->code->p, b));
    map_put_at(f->cg->memory, &f->code->constants, b, address);
    return address;
}

/* A next state stays in the workspace until the call has succeeded, so that the caller may give one
 * buffer for it and for the present state. */
static int64_t waiting_place(const program *p, size_t state) {
    return p->workspace_bytes + state_offset(&p->function, state);
}

int64_t program_workspace_bytes(const program *p) {
    return waiting_place(p, p->function.state_count);
}

static size_t first_next_state(const program *p) {
    return p->function.body->parameters.count + plain_output_count(&p->function);
}

static cg_value in_workspace(flow *f, int64_t offset) {
    return bytes_past(f->cg, pointer_at(f->cg, f->instance, offsetof(kt_rt_frame, workspace)),
                      offset);
}

static cg_value argument_address(flow *f, size_t number) {
    const program *p = f->code->p;
    if (number < first_next_state(p)) return pointer_at(f->cg, f->arguments, 8 * (int64_t)number);
    return in_workspace(f, waiting_place(p, number - first_next_state(p)));
}

static cg_value address_of(flow *f, const buffer *b) {
    codegen *cg = f->cg;
    if (b->storage)
        return cg_address(cg, cg_memory_type(cg, b->dtype), address_of(f, b->storage),
                          cg_index(&f->scope, b->offset));
    switch (b->home) {
    case HOME_ARGUMENT: return argument_address(f, b->place);
    case HOME_CONSTANT: return constant_address(f, b);
    case HOME_VARIABLE:
        return pointer_at(cg, pointer_at(cg, f->instance, offsetof(kt_rt_frame, variables)),
                          8 * module_variable(cg, f->code->plan, b->source));
    case HOME_DERIVED:
        return bytes_past(cg, pointer_at(cg, f->instance, offsetof(kt_rt_frame, derived)),
                          f->code->derived_offset + b->place);
    case HOME_SCRATCH: {
        cg_value own = cg_mul(cg, f->worker, cg_i64(cg, f->code->plan->sizes.scratch_bytes));
        cg_value all = pointer_at(cg, f->instance, offsetof(kt_rt_frame, scratch));
        return bytes_past(cg, cg_address(cg, cg_int_type(cg, 8), all, own), b->place);
    }
    default: return in_workspace(f, b->place);
    }
}

static cg_value read_flag(flow *f, const buffer *b) {
    return cg_from_memory(f->cg, KT_BOOL, cg_load(f->cg, cg_int_type(f->cg, 8), address_of(f, b)));
}

static void fail_unless(flow *f, cg_value condition, kt_status status, const char *message) {
    codegen *cg = f->cg;
    cg_branch failed = cg_if(cg, LLVMBuildNot(cg->builder, condition, ""));
    LLVMBuildRet(cg->builder,
                 cg_call_extern(cg, "kt_rt_fail", cg_int_type(cg, 32),
                                VALUES(f->instance, cg_i64(cg, status), cg_string(cg, message))));
    cg_end_if(cg, failed);
}

static void begin_flow(flow *f, program_code *code, codegen *cg) {
    *f = (flow){cg, code, {cg, code->p->dims}, .worker = cg_i64(cg, 0), .slot_count = 1};
    f->slots = LLVMBuildArrayAlloca(cg->builder, cg_int_type(cg, 64), cg_i64(cg, 1), "slots");
}

/* Returns the context, so that one array serves all the tasks that a function starts. */
static cg_value fill_slots(flow *f, cg_values values) {
    for (size_t i = 0; i < values.count; i++)
        cg_store(f->cg, values.items[i], slot_at(f->cg, f->slots, (int64_t)i));
    f->slot_count = MAX(f->slot_count, (int64_t)values.count);
    LLVMSetOperand(f->slots, 0, cg_i64(f->cg, f->slot_count));
    return f->slots;
}

static const char *task_name(flow *f, const char *kind) {
    return text_format(f->cg->memory, "%s.%s%d.%s", f->code->p->function.name, kind,
                       f->code->task_count++, f->cg->target->name);
}

/* Kernels and chains */

static cg_value kernel_function(flow *f, const kernel *k, const kernel_arguments *arguments) {
    codegen *cg = f->cg;
    kernel_key key =
        kernel_fingerprint(k, arguments->buffers, arguments->symbols, &f->code->stand_ins);
    cg_value function = map_get(&f->code->kernels, key.items, key.count * sizeof(int64_t));
    if (function) return function;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(cg->builder);
    function = emit_kernel(cg, k, arguments, task_name(f, ir_ops[k->origin->op].name));
    LLVMPositionBuilderAtEnd(cg->builder, here);
    map_put(cg->memory, &f->code->kernels, key.items, key.count * sizeof(int64_t), function);
    return function;
}

static void run_task(flow *f, cg_value task, cg_values context, kt_dim count, bool on_threads) {
    cg_value slots = fill_slots(f, context), end = cg_index(&f->scope, count);
    if (on_threads)
        cg_call_extern(f->cg, "kt_rt_parallel", NULL, VALUES(f->instance, task, slots, end));
    else
        cg_call(f->cg, task, VALUES(slots, cg_i64(f->cg, 0), end, f->worker));
}

static void run_kernel(flow *f, const kernel *k) {
    kernel_arguments arguments = kernel_arguments_of(k);
    VECTOR(cg_value) context = {0};
    FOR_EACH (b, arguments.buffers)
        PUSH(f->cg->memory, context, address_of(f, *b));
    FOR_EACH (symbol, arguments.symbols)
        PUSH(f->cg->memory, context, cg_index(&f->scope, *symbol));
    run_task(f, kernel_function(f, k, &arguments), (cg_values){context.count, context.items},
             kernel_task_count(k), k->task_loops);
}

static void repeat_block(flow *f, const step *s, cg_value begin, cg_value end) {
    size_t outer_bindings = f->scope.bindings.count;
    cg_loop each = cg_for(f->cg, begin, end);
    cg_bind(&f->scope, s->symbol, each.index);
    emit_block(f, &s->blocks[0]);
    cg_end_for(f->cg, each);
    f->scope.bindings.count = outer_bindings;
}

/* A long list of calls is slow to optimize, and gains nothing unless a loop of its own repeats it.
 */
static void choose_effort(codegen *cg, cg_value function, const block *steps) {
    enum { MANY_STEPS = 24 };
    FOR_EACH (s, *steps)
        if ((*s)->kind == STEP_SCAN || (*s)->kind == STEP_LOOP || (*s)->kind == STEP_SORT ||
            (*s)->kind == STEP_COND)
            return;
    if (steps->count >= MANY_STEPS) cg_compile_quickly(cg, function);
}

static void run_chain(flow *f, const step *s) {
    codegen *cg = f->cg;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(cg->builder);
    cg_value task = cg_begin_function(cg, task_name(f, "chain"), "vplll"),
             slots = LLVMGetParam(task, 0);
    choose_effort(cg, task, &s->blocks[0]);
    flow inner;
    begin_flow(&inner, f->code, cg);
    inner.instance = pointer_at(cg, slots, 0);
    inner.arguments = pointer_at(cg, slots, 8);
    inner.worker = LLVMGetParam(task, 3);
    VECTOR(cg_value) context = {0};
    PUSH(cg->memory, context, f->instance);
    PUSH(cg->memory, context, f->arguments);
    FOR_EACH (outer, f->scope.bindings) {
        cg_bind(&inner.scope, outer->symbol,
                cg_load(cg, cg_int_type(cg, 64), slot_at(cg, slots, (int64_t)context.count)));
        PUSH(cg->memory, context, outer->value);
    }
    repeat_block(&inner, s, LLVMGetParam(task, 1), LLVMGetParam(task, 2));
    LLVMBuildRetVoid(cg->builder);
    LLVMPositionBuilderAtEnd(cg->builder, here);
    run_task(f, task, (cg_values){context.count, context.items}, s->count, true);
}

/* Calls out */

static cg_value local_array(codegen *cg, cg_values words) {
    cg_value array = cg_local(cg, LLVMArrayType2(cg_int_type(cg, 64), words.count));
    for (size_t i = 0; i < words.count; i++)
        cg_store(cg, words.items[i], slot_at(cg, array, (int64_t)i));
    return array;
}

static cg_value local_sizes(flow *f, kt_ints sizes) {
    VECTOR(cg_value) words = {0};
    FOR_EACH (size, sizes)
        PUSH(f->cg->memory, words, cg_index(&f->scope, *size));
    return local_array(f->cg, (cg_values){words.count, words.items});
}

/* An array of kt_buffer, for the step's inputs or for its outputs. */
static cg_value local_buffers(flow *f, const step *s, bool outputs) {
    codegen *cg = f->cg;
    buffer_list buffers = outputs ? s->outputs : s->inputs;
    cg_value array =
        cg_local(cg, LLVMArrayType2(cg_int_type(cg, 64), buffers.count * sizeof(kt_buffer) / 8));
    for (size_t i = 0; i < buffers.count; i++) {
        const ir_type *type = outputs ? &s->node->results.items[i] : &ir_input(s->node, i)->type;
        cg_value item = bytes_past(cg, array, (int64_t)(i * sizeof(kt_buffer)));
        cg_store(cg, cg_i32(cg, type->dtype), bytes_past(cg, item, offsetof(kt_buffer, dtype)));
        cg_store(cg, cg_i32(cg, type->rank), bytes_past(cg, item, offsetof(kt_buffer, rank)));
        cg_store(cg, local_sizes(f, (kt_ints){type->rank, type->dims}),
                 bytes_past(cg, item, offsetof(kt_buffer, shape)));
        cg_store(cg, address_of(f, buffers.items[i]),
                 bytes_past(cg, item, offsetof(kt_buffer, data)));
    }
    return array;
}

/* Calls an address of this process. A NULL `result` means void. */
static cg_value call_host(codegen *cg, uintptr_t function, LLVMTypeRef result,
                          cg_values arguments) {
    LLVMTypeRef parameters[2];
    for (size_t i = 0; i < arguments.count; i++)
        parameters[i] = LLVMTypeOf(arguments.items[i]);
    LLVMTypeRef type = LLVMFunctionType(result ? result : LLVMVoidTypeInContext(cg->context),
                                        parameters, arguments.count, false);
    return LLVMBuildCall2(cg->builder, type, host_address(cg, function),
                          (cg_value *)arguments.items, arguments.count, "");
}

static void run_custom_call(flow *f, const step *s) {
    codegen *cg = f->cg;
    const ir_callee *callee = s->node->callee;
    bool by_symbol = f->code->plan->is_object;
    kt_ints attributes = s->node->custom_call.attributes;
    cg_value call =
        local_array(cg, VALUES(cg_i64(cg, (int64_t)s->inputs.count), local_buffers(f, s, false),
                               cg_i64(cg, (int64_t)s->outputs.count), local_buffers(f, s, true),
                               cg_i64(cg, (int64_t)attributes.count), local_sizes(f, attributes),
                               host_address(cg, by_symbol ? 0 : (uintptr_t)callee->user)));
    if (by_symbol && !callee->symbol) {
        ir_fail(s->node->graph, "'%s' has no symbol, so an object file cannot call it",
                s->node->text);
        return;
    }
    LLVMTypeRef i32 = cg_int_type(cg, 32);
    cg_value status = by_symbol ? cg_call_extern(cg, callee->symbol, i32, VALUES(call))
                                : call_host(cg, (uintptr_t)callee->kernel, i32, VALUES(call));
    fail_unless(f, cg_icmp(cg, LLVMIntEQ, status, cg_i32(cg, 0)), KT_ERROR_CUSTOM,
                text_format(cg->memory, "custom op '%s' failed", s->node->text));
}

/* For a function of the runtime that ends the call itself if it fails. */
static void call_or_return(codegen *cg, const char *function, cg_values arguments) {
    cg_value status = cg_call_extern(cg, function, cg_int_type(cg, 32), arguments);
    cg_branch failed = cg_if(cg, LLVMBuildIsNotNull(cg->builder, status, ""));
    LLVMBuildRet(cg->builder, status);
    cg_end_if(cg, failed);
}

static void run_collective(flow *f, const step *s) {
    codegen *cg = f->cg;
    const buffer *message = s->outputs.count ? s->outputs.items[0]->storage : NULL;
    cg_value op = local_array(cg, VALUES(cg_i64(cg, ir_collective_kind(s->node)),
                                         cg_i64(cg, message ? message->dtype : 0),
                                         cg_index(&f->scope, message ? message->count : 0),
                                         message ? address_of(f, message) : host_address(cg, 0),
                                         cg_index(&f->scope, ir_collective_value(s->node))));
    call_or_return(cg, "kt_rt_communicate", VALUES(f->instance, op));
}

/* Control */

static void run_cond(flow *f, const step *s) {
    cg_branch branch = cg_if(f->cg, read_flag(f, s->inputs.items[0]));
    emit_block(f, &s->blocks[0]);
    cg_else(f->cg, &branch);
    emit_block(f, &s->blocks[1]);
    cg_end_if(f->cg, branch);
}

static void run_loop(flow *f, const step *s) {
    cg_loop repeating = cg_forever(f->cg);
    emit_block(f, &s->blocks[0]);
    cg_leave_unless(f->cg, repeating, read_flag(f, s->flag));
    emit_block(f, &s->blocks[1]);
    cg_end_forever(f->cg, repeating);
}

static void emit_step(flow *f, const step *s) {
    codegen *cg = f->cg;
    switch (s->kind) {
    case STEP_KERNEL: run_kernel(f, s->kernel); break;
    case STEP_CHAIN: run_chain(f, s); break;
    case STEP_SCAN: repeat_block(f, s, cg_i64(cg, 0), cg_index(&f->scope, s->count)); break;
    case STEP_COND: run_cond(f, s); break;
    case STEP_LOOP: run_loop(f, s); break;
    case STEP_CALL: (s->node->callee ? run_custom_call : run_collective)(f, s); break;
    case STEP_CHECK:
        fail_unless(f, read_flag(f, s->inputs.items[0]), KT_ERROR_CHECK, s->node->text);
        break;
    case STEP_SORT:
        emit_argsort(&f->scope, s->node, address_of(f, s->inputs.items[0]),
                     address_of(f, s->outputs.items[0]));
        break;
    case STEP_PRINT:
        cg_call_extern(cg, "kt_rt_print", NULL,
                       VALUES(cg_string(cg, s->node->text), local_buffers(f, s, false),
                              cg_i64(cg, ir_single(s->node->print.summarize))));
        break;
    }
}

static void emit_block(flow *f, const block *steps) {
    codegen *cg = f->cg;
    const step_timer *timer = f->code->plan->timer;
    FOR_EACH (s, *steps) {
        void *watched = timer ? timer->watch(timer->context, f->code->p, *s) : NULL;
        cg_value started =
            watched ? call_host(cg, (uintptr_t)timer->start, cg_int_type(cg, 64), (cg_values){0})
                    : NULL;
        emit_step(f, *s);
        if (watched)
            call_host(cg, (uintptr_t)timer->stop, NULL,
                      VALUES(host_address(cg, (uintptr_t)watched), started));
        /* LLVM's time grows faster than the length of a basic block. */
        LLVMBasicBlockRef next = cg_new_block(cg);
        cg_jump(cg, next, next);
    }
}

/* The entry */

static void check_sizes(flow *f, cg_value sizes) {
    codegen *cg = f->cg;
    const kt_graph *g = f->code->p->function.graph;
    FOR_EACH (named, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *named);
        cg_value given =
            cg_load(cg, cg_int_type(cg, 64), slot_at(cg, sizes, named - g->named_sizes.items));
        cg_bind(&f->scope, *named, given);
        fail_unless(f, cg_icmp(cg, LLVMIntULE, given, cg_i64(cg, size->highest)), KT_ERROR_SIZE,
                    text_format(cg->memory, "size '%s' must be from 0 to %" PRId64, size->name,
                                size->highest));
    }
    FOR_EACH (needed, g->requirements)
        fail_unless(f,
                    cg_icmp(cg, needed->exact ? LLVMIntEQ : LLVMIntSGE,
                            cg_index(&f->scope, needed->slack), cg_i64(cg, 0)),
                    KT_ERROR_SIZE, needed->message);
}

static void check_arguments(flow *f) {
    codegen *cg = f->cg;
    cg_value all_given = LLVMConstAllOnes(cg_int_type(cg, 1));
    FOR_EACH (b, f->code->p->buffers) {
        if ((*b)->home != HOME_ARGUMENT) continue;
        cg_value is_given =
            LLVMBuildIsNotNull(cg->builder, pointer_at(cg, f->arguments, 8 * (*b)->place), "");
        cg_value is_empty = LLVMBuildIsNull(cg->builder, cg_index(&f->scope, (*b)->count), "");
        all_given = cg_binary(cg, LLVMAnd, cg_binary(cg, LLVMOr, is_given, is_empty), all_given);
    }
    fail_unless(f, all_given, KT_ERROR_ARGUMENT, "an input or an output is NULL");
}

static void deliver_states(flow *f) {
    codegen *cg = f->cg;
    const program *p = f->code->p;
    FOR_EACH (b, p->buffers) {
        if ((*b)->home != HOME_ARGUMENT || (size_t)(*b)->place < first_next_state(p)) continue;
        cg_value size = cg_mul(cg, cg_index(&f->scope, (*b)->count),
                               cg_i64(cg, (int64_t)kt_dtype_size((*b)->dtype)));
        LLVMBuildMemCpy(cg->builder, pointer_at(cg, f->arguments, 8 * (*b)->place), 1,
                        address_of(f, *b), 1, size);
    }
}

static cg_value emit_prepare(codegen *cg, program_code *code, size_t number) {
    const char *name =
        text_format(cg->memory, "%s.prepare.%s", code->p->function.name, cg->target->name);
    cg_value prepare = cg_begin_function(cg, name, "vp");
    choose_effort(cg, prepare, &code->p->prepare);
    flow f;
    begin_flow(&f, code, cg);
    f.instance = LLVMGetParam(prepare, 0);
    f.arguments = LLVMConstNull(cg_pointer_type(cg));
    cg_value is_stale = cg_call_extern(cg, "kt_rt_is_stale", cg_int_type(cg, 64),
                                       VALUES(f.instance, cg_i64(cg, (int64_t)number)));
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
    cg_value prepare = code.p->prepare.count ? emit_prepare(cg, &code, number) : NULL;

    const char *name =
        text_format(cg->memory, "%s.entry.%s", code.p->function.name, cg->target->name);
    cg_value entry = cg_begin_function(cg, name, "ippp");
    choose_effort(cg, entry, &code.p->body);
    flow f;
    begin_flow(&f, &code, cg);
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
        call_or_return(cg, "kt_rt_replicate",
                       VALUES(f.instance, cg_i64(cg, (int64_t)number),
                              module_data(cg, plan, function->replicated.names,
                                          (int64_t)function->replicated.bytes)));
    if (prepare) cg_call(cg, prepare, VALUES(f.instance));
    emit_block(&f, &code.p->body);
    deliver_states(&f);
    LLVMBuildRet(cg->builder,
                 cg_call_extern(cg, "kt_rt_leave", cg_int_type(cg, 32),
                                VALUES(f.instance, cg_i64(cg, code.p->writes_variables))));
    return (program_functions){entry, prepare};
}
