/* Compiling a function, and calling it in every way that must not matter. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/compile.h"
#include "tests/fuzz/emulator.h"
#include "tests/fuzz/reference.h"

/* What happens in one call of a trial, and before it. */
typedef struct {
    enum { SET_NONE, SET_ONE, SET_ALL } variables;
    enum { SIZES_LARGEST, SIZES_ANY, SIZES_TINY } sizes;
    data_kind data;
    bool only_reads; /* it calls the reader, if there is one */
    bool
        is_single; /* repeating it would set the variables back, which hides stale copies of them */
} call_plan;

typedef struct {
    const ir_function *function;
    int64_t sizes[MOST_SIZES];
    reference *expected;
    sharing first_way;
    bool is_single, at_end, shares_states;
} call;

typedef struct {
    arena memory;
    verdict *result;
    uint64_t seed;
    rng r;
    bool is_model, fast_math;
    double budget_factor;     /* over the least memory that recomputing reaches; 0: no budget */
    ir_function functions[2]; /* the second, if there is one, only reads the variables */
    size_t function_count;
    VECTOR(call_plan) plans;

    bool is_emulated, flushes;
    runner local;
} trial;

static bool fail(trial *t, fault kind, const char *message) {
    if (message) snprintf(t->result->message, sizeof t->result->message, "%s", message);
    t->result->kind = kind;
    return false;
}

/* The calls */

static void fill_variable(kt_store *weights, const char *name, data_kind kind, uint64_t seed) {
    const kt_buffer *held = kt_array_buffer(kt_store_find(weights, name));
    int64_t count = (int64_t)(kt_buffer_bytes(held) / kt_dtype_size(held->dtype));
    fill_operand(&(operand){name, held->dtype, count, .before = held->data},
                 (kt_ints){held->rank, held->shape}, kind, seed);
}

static void set_variables(trial *t, const call_plan *plan, uint64_t seed) {
    kt_store *weights = t->functions->graph->store;
    VECTOR(const char *) names = {0};
    for (size_t i = 0; i < kt_store_count(weights); i++)
        if (*kt_store_name(weights, i) == 'w') PUSH(&t->memory, names, kt_store_name(weights, i));
    size_t chosen = below(&(rng){seed}, (int64_t)names.count);
    for (size_t i = 0; i < names.count; i++)
        if (plan->variables == SET_ALL || (plan->variables == SET_ONE && i == chosen))
            fill_variable(weights, names.items[i], plan->data, seed);
}

static bool uses_size(const kt_graph *specialized, const char *name) {
    FOR_EACH (size, specialized->named_sizes)
        if (!strcmp(dim_expr_of(&specialized->dims, *size)->name, name)) return true;
    return false;
}

/* Chooses the sizes and the data, and interprets the call. */
static void find_expected(trial *t, call *c, const call_plan *plan, uint64_t seed) {
    kt_graph *g = c->function->graph, *open = kt_graph_new_with_store(g->store);
    ir_specialize(open, c->function, NULL, 0);
    kt_pin pins[MOST_SIZES];
    size_t pin_count = 0, used = 0;
    FOR_EACH (named, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *named);
        rng own = rng_named(seed, size->name);
        int64_t chosen = plan->sizes == SIZES_LARGEST ? size->highest
                         : plan->sizes == SIZES_TINY  ? below(&own, MIN(size->highest, 3))
                                                      : 1 + below(&own, size->highest);
        pins[pin_count++] = (kt_pin){size->name, chosen};
        if (uses_size(open, size->name)) c->sizes[used++] = chosen;
    }
    kt_graph_free(open);
    c->expected = reference_new(&t->memory, c->function, pins, pin_count, plan->data, seed);
    c->expected->is_deep = t->is_model;
    c->expected->source.flushes = t->flushes;
    c->expected->exact.fast_math = t->fast_math; /* for the noise */
}

static void add_reader(trial *t) {
    ir_function *reader = &t->functions[t->function_count++];
    *reader = t->functions[0];
    reader->name = "reader";
    reader->updates = KT_NO_TENSORS;
}

/* The second call finds the variables as the first left them, and the third finds new ones. Where
 * there are two functions, the one that reads comes before and after the one that writes. */
static void plan_calls(trial *t) {
    bool has_reader = chance(&t->r, 25) && t->functions->updates.count;
    if (has_reader) add_reader(t);
    const call_plan plans[] = {
        {SET_ALL, SIZES_LARGEST, DATA_WHOLE, .only_reads = true},
        {SET_NONE, SIZES_ANY, DATA_DYADIC},
        {has_reader ? SET_NONE : SET_ALL, SIZES_ANY, DATA_SMOOTH, .only_reads = true},
        {has_reader ? SET_ALL : SET_NONE, SIZES_TINY,
         chance(&t->r, 50) ? DATA_EXTREME : DATA_WHOLE},
    };
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        PUSH(&t->memory, t->plans, plans[i]);
}

/* Each function must notice what it wrote itself, what the other wrote, and what was set. */
static void plan_model_calls(trial *t) {
    bool has_reader = chance(&t->r, 40) && t->functions->updates.count;
    if (has_reader) add_reader(t);
    const call_plan plans[] = {
        {SET_ALL, SIZES_LARGEST, DATA_BALANCED},
        {SET_NONE, SIZES_ANY, DATA_BALANCED, .only_reads = true, .is_single = true},
        {SET_NONE, SIZES_ANY, DATA_BALANCED, .is_single = true},
        {has_reader ? SET_NONE : SET_ONE, SIZES_ANY, DATA_BALANCED, .only_reads = true},
        {SET_ONE, SIZES_TINY, DATA_BALANCED},
    };
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        PUSH(&t->memory, t->plans, plans[i]);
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
                            .function_number = c->function - t->functions,
                            .sharing = way,
                            .at_end = at_end,
                            .shared_states = c->shares_states ? c->function->state_count : 0,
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
        fail(t, FAULT_STRAY_WRITE,
             "it wrote to an input, beside a buffer, or to a state before failing");
    if (!t->result->kind && record->has_race)
        fail(t, FAULT_THREADS, "two tasks wrote to the same place");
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

/* A model goes on from the compiled code's variables, so that the runner need not set them. */
static void keep_variables(const trial *t, const reference *r, const call_record *got) {
    for (size_t i = r->output_count; i < r->results.count; i++) {
        const operand *x = &r->results.items[i];
        reference_keep(r, x, t->is_model ? slot_data(got, got->input_count + i) : x->after);
    }
}

static bool check_call(trial *t, const call *c) {
    const call_record *first = make_call(t, c, c->first_way, c->at_end);
    if (!first || !check_results(t, c->expected, first)) return false;
    keep_variables(t, c->expected, first);
    for (int more = 1; more < SHARING_COUNT && first->parallel_loops && !c->is_single; more++) {
        sharing way = (c->first_way + more) % SHARING_COUNT;
        const call_record *again = make_call(t, c, way, !c->at_end);
        if (!again) return false;
        for (size_t i = first->input_count; i < first->slot_count; i++)
            if (again->status != first->status ||
                memcmp(slot_data(first, i), slot_data(again, i), first->slots[i].bytes) != 0)
                return fail(t, FAULT_THREADS,
                            text_format(&t->memory, "%s has other bits on %d workers than on %d",
                                        first->slots[i].name, 1 + way, 1 + c->first_way));
    }
    return true;
}

static void check_planned_call(trial *t, size_t number) {
    const call_plan *plan = &t->plans.items[number];
    uint64_t turn = t->seed + number;
    call c = {&t->functions[plan->only_reads ? t->function_count - 1 : 0],
              .first_way = t->is_model ? turn % SHARING_COUNT : ON_ONE_WORKER,
              .is_single = plan->is_single, .at_end = turn % 2, .shares_states = turn % 4};
    snprintf(t->result->message, sizeof t->result->message, "while interpreting");
    set_variables(t, plan, turn);
    find_expected(t, &c, plan, random_bits(&t->r));

    const char *where = text_format(
        &t->memory, "call %zu, of %s, with sizes %" PRId64 " and %" PRId64 "%s", number,
        c.function->name, c.sizes[0], c.sizes[1], t->fast_math ? ", under fast math" : "");
    snprintf(t->result->message, sizeof t->result->message, "%s", where);
    if (c.expected->status == KT_ERROR_GRAPH || c.expected->status == KT_ERROR_MEMORY)
        fail(t, FAULT_GENERATOR, kt_graph_error(c.expected->g));
    else if (!check_call(t, &c))
        fail(t, t->result->kind, text_format(&t->memory, "%s: %s", where, t->result->message));
    t->result->calls++;
    t->result->failed_calls += c.expected->status != KT_OK;
    t->result->noisy_calls += c.expected->jittered_runs > 0;
    kt_graph_free(c.expected->g);
}

/* Compiling */

static const struct {
    const char *name;
    int weight;        /* 0: only on request */
    bool is_for_bytes; /* other graphs would get the code of another level */
    const char *guest; /* the platform whose emulator runs it, unless this machine does */
    bool flushes;      /* its vectors have no denormals */
} cpus[FUZZ_CPU_COUNT] = {
    {"sse2", 25},
    {"avx2", 55},
    {"avx512", 55},
    {"avx512-shapes", 14},
    {"neon", 6, false, "aarch64-linux"},
    {"avx2-vnni", 40, true},
    {"avx512-vnni", 40, true},
    {"avx2-vnni-shapes", 20, true},
    {"avx512-vnni-shapes", 20, true},
    {"neon-dot", 15, true, "aarch64-linux"},
    {"neon-i8mm", 15, true, "aarch64-linux"},
    {"armv7-neon", .guest = "armv7-linux", .flushes = true},
    {"rvv", .guest = "riscv64-linux"},
    {"simd128", .guest = "wasm32"},
    {"cortex-m4", .guest = "cortex-m4"},
    {"cortex-m7", .guest = "cortex-m7"},
    {"cortex-m55", .guest = "cortex-m55", .flushes = true},
    /* A platform's name stands for any of its levels. */
    {"aarch64-android", .guest = "aarch64-android"},
    {"x86_64-mingw", .guest = "x86_64-mingw"},
    {"x86_64-windows", .guest = "x86_64-windows"},
};

const char *fuzz_cpu(size_t number) {
    const target *cpu = target_find(cpus[number].name);
    bool runs = cpu ? kt_rt_host_has(cpu->features)
                    : cpus[number].guest && emulator_is_built(cpus[number].guest);
    return runs ? cpus[number].name : NULL;
}

bool fuzz_cpu_is_usual(size_t number) {
    return cpus[number].weight > 0;
}

/* It draws until the machine runs the level, so most seeds have the same one everywhere. */
size_t fuzz_cpu_for(uint64_t seed) {
    rng r = rng_named(seed, "cpu");
    bool is_quantized = strcmp(fuzz_kind_name(fuzz_kind(seed)), "quantized") == 0;
    size_t number;
    do
        number = below(&r, FUZZ_CPU_COUNT);
    while (!chance(&r, cpus[number].weight) || !fuzz_cpu(number) ||
           (cpus[number].is_for_bytes && !is_quantized));
    return number;
}

static kt_status enter_module(runner *r, void *const *arguments) {
    return kt_call(r->code, r->call->function, r->call->sizes, (const void *const *)arguments,
                   arguments + r->call->input_count);
}

/* A budget that is too low fails with the least that would do. */
static kt_module *compile_natively(const trial *t, kt_graph *errors, kt_compile_options options) {
    static const char before_least[] = "recomputing reached is ";
    options.memory_budget = t->budget_factor > 0;
    kt_module *module = driver_jit(errors, t->functions, t->function_count, &options);
    const char *least = module ? NULL : strstr(kt_graph_error(errors), before_least);
    if (!least) return module;
    options.memory_budget =
        (int64_t)(strtod(least + strlen(before_least), NULL) * t->budget_factor);
    kt_graph_clear_error(errors);
    return driver_jit(errors, t->functions, t->function_count, &options);
}

/* Wine runs code on this machine's CPU, which may lack a level. */
static const char *draw_level(const char *platform_name, uint64_t seed) {
    target_range levels = platform_targets(platform_find(platform_name, NULL), "all", NULL);
    rng r = rng_named(seed, "level");
    for (;;) {
        const target *level = &levels.items[below(&r, levels.count + levels.more_for_bytes)];
        if (!target_find(level->name) || kt_rt_host_has(level->features)) return level->name;
    }
}

static void check_cpu(trial *t, size_t number) {
    const char *cpu = cpus[number].name, *guest = cpus[number].guest;
    kt_graph *errors = kt_graph_new();
    t->is_emulated = !target_find(cpu);
    t->flushes = cpus[number].flushes;
    if (guest && strcmp(cpu, guest) == 0) cpu = draw_level(guest, t->seed);
    t->local.enter = enter_module;
    kt_open_options open = runner_begin(&t->local, errors->store);
    snprintf(t->result->message, sizeof t->result->message, "while compiling");
    if (t->is_emulated)
        emulator_load(errors, t->functions, t->function_count, guest,
                      KT_COMPILE(.cpu = cpu, .fast_math = t->fast_math));
    else
        t->local.code = compile_natively(
            t, errors, *KT_COMPILE(.cpu = cpu, .fast_math = t->fast_math, .open = &open));
    if (ir_failed(errors)) fail(t, FAULT_REFUSED, kt_graph_error(errors));
    for (size_t i = 0; i < t->plans.count && !t->result->kind; i++)
        check_planned_call(t, i);
    kt_module_free(t->local.code);
    runner_end(&t->local);
    kt_graph_free(errors);
}

void fuzz_check(const ir_function *function, uint64_t seed, size_t cpu, verdict *result) {
    trial t = {.result = result,
               .seed = seed,
               .r = rng_named(seed, "calls"),
               .is_model = fuzz_kind_is_model(fuzz_kind(seed)),
               .functions = {*function},
               .function_count = 1};
    rng options = rng_named(seed, "options");
    t.fast_math = chance(&options, 50);
    if (chance(&options, 30)) t.budget_factor = 1 + (double)below(&options, 3) / 8;
    (t.is_model ? plan_model_calls : plan_calls)(&t);
    check_cpu(&t, cpu);
    arena_free(&t.memory);
}
