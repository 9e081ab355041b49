/* Compiling a function, and calling it in every way that must not matter. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "driver/compile.h"
#include "tests/fuzz/emulator.h"
#include "tests/fuzz/reference.h"

enum { CALLS = 4 };

typedef struct {
    const ir_function *function;
    int64_t sizes[MOST_SIZES];
    reference *expected;
} call;

typedef struct {
    arena memory;
    verdict *result;
    ir_function functions[2]; /* the second, if there is one, only reads the variables */
    size_t function_count;
    call calls[CALLS];

    bool is_emulated;
    runner local;
} trial;

static bool fail(trial *t, fault kind, const char *message) {
    if (message) snprintf(t->result->message, sizeof t->result->message, "%s", message);
    t->result->kind = kind;
    return false;
}

/* The calls */

static void fill_variables(kt_store *weights, data_kind kind, uint64_t seed) {
    for (size_t i = 0; i < kt_store_count(weights); i++) {
        const char *name = kt_store_name(weights, i);
        const kt_buffer *held = kt_array_buffer(kt_store_find(weights, name));
        int64_t count = (int64_t)(kt_buffer_bytes(held) / kt_dtype_size(held->dtype));
        if (*name == 'w')
            fill_operand(&(operand){name, held->dtype, count, .before = held->data},
                         (kt_ints){held->rank, held->shape}, kind, seed);
    }
}

static bool uses_size(const kt_graph *specialized, const char *name) {
    FOR_EACH (size, specialized->named_sizes)
        if (!strcmp(dim_expr_of(&specialized->dims, *size)->name, name)) return true;
    return false;
}

/* The first call has the largest sizes, and the last has tiny ones. */
static void plan_call(trial *t, int number, const ir_function *function, data_kind kind,
                      uint64_t seed) {
    kt_graph *g = function->graph, *open = kt_graph_new_with_store(g->store);
    ir_specialize(open, function, NULL, 0);
    call *c = &t->calls[number];
    kt_pin pins[MOST_SIZES];
    size_t pin_count = 0, used = 0;
    FOR_EACH (named, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *named);
        rng own = rng_named(seed, size->name);
        int64_t most = size->highest,
                chosen = below(&own, number == CALLS - 1 ? MIN(most, 3) : most);
        pins[pin_count] = (kt_pin){size->name, number ? chosen + (number < CALLS - 1) : most};
        if (uses_size(open, size->name)) c->sizes[used++] = pins[pin_count].value;
        pin_count++;
    }
    kt_graph_free(open);
    c->function = function;
    c->expected = reference_new(&t->memory, function, pins, pin_count, kind, seed);
}

/* The second call finds the variables as the first left them, and the third finds new ones. Where
 * there are two functions, the one that reads comes before and after the one that writes. */
static bool plan_calls(trial *t, const ir_function *function, uint64_t seed) {
    rng r = rng_named(seed, "calls");
    t->functions[t->function_count++] = *function;
    if (chance(&r, 25) && function->updates.count) {
        t->functions[t->function_count] = *function;
        t->functions[t->function_count].name = "reader";
        t->functions[t->function_count++].updates = KT_NO_TENSORS;
    }
    data_kind kinds[CALLS] = {DATA_WHOLE, DATA_DYADIC, DATA_SMOOTH,
                              chance(&r, 50) ? DATA_EXTREME : DATA_WHOLE};
    bool has_reader = t->function_count == 2;
    for (int i = 0; i < CALLS; i++) {
        if (i == 0 || i == 2 + has_reader)
            fill_variables(function->graph->store, kinds[i], seed + i);
        plan_call(t, i, &t->functions[has_reader && i % 2 == 0], kinds[i], random_bits(&r));
        const reference *expected = t->calls[i].expected;
        if (expected->status == KT_ERROR_GRAPH || expected->status == KT_ERROR_MEMORY)
            return fail(t, FAULT_GENERATOR, kt_graph_error(expected->g));
    }
    return true;
}

/* Calling */

/* Sizes that must be refused come with empty buffers. */
static call_record *new_record(trial *t, const call *c, sharing way, bool at_end) {
    const reference *r = c->expected;
    size_t inputs = c->function->body->parameters.count, outputs = c->function->body->results.count;
    VECTOR(operand) operands = {0};
    FOR_EACH (x, r->inputs)
        PUSH(&t->memory, operands, *x);
    FOR_EACH (x, r->results)
        PUSH(&t->memory, operands, *x);
    while (operands.count < inputs + outputs)
        PUSH(&t->memory, operands, ((operand){"", .before = ""}));

    size_t offset = sizeof(call_record) + operands.count * sizeof(call_slot), total = offset;
    FOR_EACH (x, operands)
        total += round_up((int64_t)x->bytes, sizeof(scalar));
    call_record *record = arena_alloc(&t->memory, total, 1);
    *record = (call_record){total,
                            .sharing = way,
                            .at_end = at_end,
                            .input_count = inputs,
                            .output_count = outputs,
                            .slot_count = operands.count};
    snprintf(record->function, sizeof record->function, "%s", c->function->name);
    memcpy(record->sizes, c->sizes, sizeof c->sizes);
    for (size_t i = 0; i < operands.count; i++) {
        const operand *x = &operands.items[i];
        record->slots[i] = (call_slot){.offset = offset, .bytes = x->bytes};
        snprintf(record->slots[i].name, sizeof record->slots[i].name, "%s", x->name);
        memcpy(slot_data(record, i), x->before, x->bytes);
        offset += round_up((int64_t)x->bytes, sizeof(scalar));
    }
    return record;
}

/* NULL after a fault. */
static const call_record *make_call(trial *t, const call *c, sharing way, bool at_end) {
    call_record *record = new_record(t, c, way, at_end);
    if (!t->is_emulated)
        runner_call(&t->local, record);
    else if (!emulator_call(record))
        fail(t, FAULT_CRASH, "the guest crashed");
    if (!t->result->kind && !record->is_intact)
        fail(t, FAULT_STRAY_WRITE, "it wrote to an input, or beside a buffer");
    t->result->parallel_loops += record->parallel_loops;
    return t->result->kind ? NULL : record;
}

static bool check_results(trial *t, reference *r, const call_record *got) {
    if (!reference_allows_status(r, got->status))
        return fail(t, FAULT_STATUS, got->status ? got->error : "it should have failed");
    size_t first = got->status == KT_OK ? 0 : r->output_count;
    for (size_t i = first; i < r->results.count && got->status == r->status; i++)
        if (!reference_allows_value(r, &r->results.items[i], slot_data(got, got->input_count + i),
                                    t->result))
            return fail(t, FAULT_VALUE, NULL);
    return true;
}

static bool check_call(trial *t, const call *c, bool at_end) {
    const call_record *first = make_call(t, c, ON_ONE_WORKER, at_end);
    if (!first || !check_results(t, c->expected, first)) return false;
    for (sharing way = ON_TWO_THREADS; way < SHARING_COUNT && first->parallel_loops; way++) {
        const call_record *again = make_call(t, c, way, !at_end);
        if (!again) return false;
        for (size_t i = first->input_count; i < first->slot_count; i++)
            if (again->status != first->status ||
                memcmp(slot_data(first, i), slot_data(again, i), first->slots[i].bytes) != 0)
                return fail(t, FAULT_THREADS,
                            text_format(&t->memory, "%s has other bits on %d workers",
                                        first->slots[i].name, 1 + way));
    }
    return true;
}

static void check_calls(trial *t, bool at_end) {
    for (int i = 0; i < CALLS && !t->result->kind; i++) {
        const call *c = &t->calls[i];
        text *where = SHORT_TEXT(128);
        text_printf(where, "call %d, of %s, with sizes %" PRId64 " and %" PRId64, i,
                    c->function->name, c->sizes[0], c->sizes[1]);
        snprintf(t->result->message, sizeof t->result->message, "%s", where->chars);
        if (!check_call(t, c, at_end ^ (i % 2)))
            fail(t, t->result->kind,
                 text_format(&t->memory, "%s: %s", where->chars, t->result->message));
    }
}

/* Compiling */

static const struct {
    const char *name;
    int weight;
} cpus[FUZZ_CPU_COUNT] = {
    {"sse2", 25}, {"avx2", 55}, {"avx512", 55}, {"avx512-shapes", 14}, {"neon", 6}};

const char *fuzz_cpu(size_t number) {
    const target *cpu = target_find(cpus[number].name);
    bool runs = cpu ? cpu->isa <= kt_rt_host_isa() : emulator_is_built();
    return runs ? cpus[number].name : NULL;
}

/* It draws until the machine runs the level, so most seeds have the same one everywhere. */
size_t fuzz_cpu_for(uint64_t seed) {
    rng r = rng_named(seed, "cpu");
    size_t number;
    do
        number = below(&r, FUZZ_CPU_COUNT);
    while (!chance(&r, cpus[number].weight) || !fuzz_cpu(number));
    return number;
}

static kt_status enter_module(runner *r, void *const *arguments) {
    return kt_call(r->code, r->call->function, r->call->sizes, (const void *const *)arguments,
                   arguments + r->call->input_count);
}

static void check_cpu(trial *t, const char *cpu, bool at_end) {
    kt_graph *errors = kt_graph_new();
    t->is_emulated = !target_find(cpu);
    t->local.enter = enter_module;
    kt_open_options open = runner_begin(&t->local, errors->store);
    snprintf(t->result->message, sizeof t->result->message, "while compiling");
    if (t->is_emulated)
        emulator_load(errors, t->functions, t->function_count);
    else
        t->local.code = driver_jit(errors, t->functions, t->function_count,
                                   KT_COMPILE(.cpu = cpu, .open = &open));
    if (ir_failed(errors))
        fail(t, FAULT_REFUSED, kt_graph_error(errors));
    else
        check_calls(t, at_end);
    kt_module_free(t->local.code);
    runner_end(&t->local);
    kt_graph_free(errors);
}

void fuzz_check(const ir_function *function, uint64_t seed, size_t cpu, verdict *result) {
    trial t = {.result = result};
    snprintf(result->message, sizeof result->message, "while interpreting");
    if (plan_calls(&t, function, seed)) check_cpu(&t, fuzz_cpu(cpu), seed % 2);
    for (int i = 0; i < CALLS && t.calls[i].expected; i++)
        kt_graph_free(t.calls[i].expected->g);
    arena_free(&t.memory);
}
