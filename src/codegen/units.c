#include "codegen/units.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/builder.h"
#include "codegen/cache.h"
#include "runtime/for_compiler.h"

/* Some tens of milliseconds of LLVM's work, where starting and loading a unit takes one or two. */
enum { UNIT_INSTRUCTIONS = 6000 };

/* Dealing kernels */

void units_begin(unit_list *units, machine *first) {
    PUSH(machine_codegen(first)->memory, units->all, (code_unit){first});
}

codegen *units_next_home(unit_list *units) {
    machine *first = units->all.items->source;
    const codegen *caller = machine_codegen(first);
    if (!units->stays_whole && units->instructions >= UNIT_INSTRUCTIONS) {
        PUSH(caller->memory, units->all, (code_unit){0});
        LAST(units->all).source = machine_open_like(first);
        units->instructions = 0;
    }
    codegen *home = machine_codegen(LAST(units->all).source);
    home->target = caller->target;
    return home;
}

static int64_t count_instructions(cg_value function) {
    int64_t count = 0;
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
        for (cg_value i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i))
            count++;
    return count;
}

cg_value units_add_kernel(unit_list *units, cg_value function) {
    units->instructions += count_instructions(function);
    if (units->all.count == 1) return function;

    codegen *caller = machine_codegen(units->all.items->source);
    const char *name = LLVMGetValueName2(function, &(size_t){0});
    if (!LAST(units->all).anchor) LAST(units->all).anchor = arena_string(caller->memory, name);
    LLVMSetLinkage(function, LLVMExternalLinkage);
    return cg_declare_function(caller, name, "vplll");
}

/* Compiling. Each unit has an LLVM context of its own, and no thread touches the arena. */

typedef struct {
    unit_list *units;
    code_cache cache;
    atomic_size_t next;
    atomic_bool has_failed;
    text *error; /* without an arena; for the thread that fails first */
} unit_queue;

static bytes emit_to_heap(machine *m, text *error) {
    bytes object = machine_emit(m, EMIT_OBJECT, error);
    if (!object.data) return object;
    char *copy = malloc(object.size);
    if (copy) return (bytes){memcpy(copy, object.data, object.size), object.size};
    text_printf(error, "out of memory");
    return (bytes){0};
}

static bytes object_for(machine *m, code_cache cache, text *error) {
    if (cache.folder < 0) return emit_to_heap(m, error);
    digest key = machine_digest(m);
    bytes object = cache_find(cache, &key);
    if (object.data) return object;
    object = emit_to_heap(m, error);
    if (object.data) cache_keep(cache, &key, object);
    return object;
}

/* A kt_task. Units differ much in their cost, so it takes them one by one, whatever its range. */
static void compile_queued(void *context, int64_t begin, int64_t end, int64_t worker) {
    (void)begin, (void)end, (void)worker;
    unit_queue *queue = context;
    for (size_t i; !queue->has_failed && (i = queue->next++) < queue->units->all.count;) {
        code_unit *unit = &queue->units->all.items[i];
        text *error = SHORT_TEXT(1024);
        unit->object = object_for(unit->source, queue->cache, error);
        machine_close(unit->source);
        if (!unit->object.data && !atomic_exchange(&queue->has_failed, true))
            text_printf(queue->error, "%s", text_string(error));
    }
}

bool units_compile(unit_list *units, const char *cache_folder, text *error) {
    unit_queue queue = {units, cache_open(cache_folder), .error = SHORT_TEXT(1024)};
    kt_rt_team team = {.threads = 1};
    if (units->all.count > 1) team = kt_rt_team_for(&(kt_open_options){0});
    kt_rt_team_run(&team, compile_queued, &queue, (int64_t)units->all.count);
    kt_rt_team_close(&team);
    cache_close(queue.cache);
    if (queue.has_failed) text_printf(error, "%s", text_string(queue.error));
    return !queue.has_failed;
}

void units_close(unit_list *units) {
    FOR_EACH (unit, units->all) {
        machine_close(unit->source);
        free((void *)unit->object.data);
    }
}
