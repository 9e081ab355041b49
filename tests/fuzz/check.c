/* Compiling a function, and calling it in every way that must not matter. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/compile.h"
#include "runtime/abi.h"
#include "tests/fuzz/guard.h"
#include "tests/fuzz/reference.h"

enum { CALLS = 4, WORKERS = 3, MOST_SIZES = 4, INSTANCE_BYTES = 1 << 30 };

typedef struct {
    const char *function;
    int64_t sizes[MOST_SIZES];
    reference *expected;
} call;

typedef struct {
    arena memory;
    verdict *result;
    ir_function functions[2]; /* the second, if there is one, only reads the variables */
    size_t function_count;
    call calls[CALLS];

    kt_module *module;
    kt_rt_frame *frame;
    size_t workspace_bytes, scratch_bytes;
    int threads;
    bool is_parallel;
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
static void plan_call(trial *t, int number, const ir_function *function, data_kind kind, rng *r) {
    kt_graph *g = function->graph, *open = kt_graph_new_with_store(g->store);
    ir_specialize(open, function, NULL, 0);
    call *c = &t->calls[number];
    kt_pin pins[MOST_SIZES];
    size_t pin_count = 0, used = 0;
    FOR_EACH (named, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *named);
        int64_t most = size->highest, chosen = below(r, number == CALLS - 1 ? MIN(most, 3) : most);
        pins[pin_count] = (kt_pin){size->name, number ? chosen + (number < CALLS - 1) : most};
        if (uses_size(open, size->name)) c->sizes[used++] = pins[pin_count].value;
        pin_count++;
    }
    kt_graph_free(open);
    c->function = function->name;
    c->expected = reference_new(&t->memory, function, pins, pin_count, kind, random_bits(r));
}

/* The second call finds the variables as the first left them, and the third finds new ones. Where
 * there are two functions, the one that reads comes before and after the one that writes. */
static bool plan_calls(trial *t, const ir_function *function, uint64_t seed) {
    rng r = {seed};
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
        plan_call(t, i, &t->functions[has_reader && i % 2 == 0], kinds[i], &r);
        const reference *expected = t->calls[i].expected;
        if (expected->status == KT_ERROR_GRAPH || expected->status == KT_ERROR_MEMORY)
            return fail(t, FAULT_GENERATOR, kt_graph_error(expected->g));
    }
    return true;
}

/* Threads. One module serves every count, since its loops come through here. */

typedef struct {
    kt_task *task;
    void *context;
    int64_t begin, end, worker;
} share;

static void *run_share(void *given) {
    const share *s = given;
    s->task(s->context, s->begin, s->end, s->worker);
    return NULL;
}

/* Two run at once. Three take turns, backward and in small pieces, which shows a wrong order even
 * where a race would be rare. */
static void parallel_for(void *user, kt_task *task, void *context, int64_t count) {
    trial *t = user;
    t->is_parallel = true;
    t->result->parallel_loops++;
    pthread_t other;
    if (t->threads == 3) {
        for (int64_t end = count; end > 0; end -= 1 + end % 2)
            task(context, MAX(end - 1 - end % 2, 0), end, end % WORKERS);
    } else if (t->threads == 2) {
        share half = {task, context, count / 2, count, 1};
        bool has_started = !pthread_create(&other, NULL, run_share, &half);
        task(context, 0, has_started ? half.begin : count, 0);
        if (has_started) pthread_join(other, NULL);
    } else {
        task(context, 0, count, 0);
    }
}

/* Calling */

/* Where the module keeps a result; NULL for an output, or a variable that it does not use. */
static const kt_buffer *variable_of(const trial *t, const operand *x) {
    return kt_array_buffer(kt_store_find(kt_module_store(t->module), x->name));
}

/* Setting a variable to what it holds would hide a stale derived buffer. */
static void restore_variables(trial *t, const reference *r) {
    FOR_EACH (x, r->results) {
        const kt_buffer *held = variable_of(t, x);
        if (held && memcmp(held->data, x->before, x->bytes) != 0)
            kt_store_set(kt_module_store(t->module), x->name, x->before, x->bytes);
    }
}

/* Copies result i to results[i]. Memory that a call must not rely on starts as a different rubbish
 * for each thread count, and the fences change sides. */
static bool call_fenced(trial *t, const call *c, bool at_end, kt_status *status, void **results) {
    const reference *r = c->expected;
    unsigned char fill = (const unsigned char[]){0xff, 0x7b, 0}[t->threads - 1];
    size_t input_count = r->inputs.count, count = input_count + r->output_count;
    fenced *blocks = NEW_ARRAY(&t->memory, fenced, count + 2);
    void **data = NEW_ARRAY(&t->memory, void *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const operand *x =
            i < input_count ? &r->inputs.items[i] : &r->results.items[i - input_count];
        blocks[i] = fenced_new(x->bytes, at_end, fill);
        data[i] = i < input_count ? memcpy(blocks[i].data, x->before, x->bytes) : blocks[i].data;
    }
    t->frame->workspace = (blocks[count] = fenced_new(t->workspace_bytes, at_end, fill)).data;
    t->frame->scratch = (blocks[count + 1] = fenced_new(t->scratch_bytes, at_end, fill)).data;

    restore_variables(t, r);
    *status =
        kt_call(t->module, c->function, c->sizes, (const void *const *)data, data + input_count);
    for (size_t i = 0; i < r->results.count; i++) {
        const operand *x = &r->results.items[i];
        const kt_buffer *variable = variable_of(t, x);
        const void *held = variable ? variable->data : x->before;
        if (i < r->output_count) held = *status == KT_OK ? data[input_count + i] : x->after;
        results[i] = arena_copy(&t->memory, held, x->bytes, 1);
    }
    bool is_intact = true;
    for (size_t i = 0; i < input_count; i++)
        is_intact &= !memcmp(data[i], r->inputs.items[i].before, blocks[i].bytes);
    for (size_t i = 0; i < count + 2; i++)
        is_intact &= fenced_free(&blocks[i]);
    return is_intact || fail(t, FAULT_STRAY_WRITE, "it wrote to an input, or beside a buffer");
}

static bool check_refusal(trial *t, const call *c) {
    void *none[256] = {0};
    if (kt_call(t->module, c->function, c->sizes, (const void *const *)none, none) != KT_OK)
        return true;
    return fail(t, FAULT_STATUS, "it took sizes that cannot be pinned");
}

static bool check_call(trial *t, const call *c, bool at_end) {
    reference *r = c->expected;
    if (r->status == KT_ERROR_SIZE) return check_refusal(t, c);
    void **first = NEW_ARRAY(&t->memory, void *, r->results.count + 1);
    void **again = NEW_ARRAY(&t->memory, void *, r->results.count + 1);
    kt_status status, later;
    t->threads = 1;
    t->is_parallel = false;
    if (!call_fenced(t, c, at_end, &status, first)) return false;
    if (!reference_allows_status(r, status))
        return fail(t, FAULT_STATUS, status ? kt_module_error(t->module) : "a check did not fail");
    for (size_t i = 0; i < r->results.count && status == r->status; i++)
        if (!reference_allows_value(r, &r->results.items[i], first[i], t->result))
            return fail(t, FAULT_VALUE, NULL);

    for (t->threads = 2; t->threads <= WORKERS && t->is_parallel; t->threads++) {
        if (!call_fenced(t, c, !at_end, &later, again)) return false;
        for (size_t i = 0; i < r->results.count; i++) {
            const operand *x = &r->results.items[i];
            if (later != status || memcmp(first[i], again[i], x->bytes) != 0)
                return fail(t, FAULT_THREADS,
                            text_format(&t->memory, "%s has other bits on %d threads", x->name,
                                        t->threads));
        }
    }
    return true;
}

/* The frame leads the instance, so each of its blocks can be measured and moved behind fences. */
static fenced fence_frame(trial *t, void *instance, bool at_end) {
    t->frame = (kt_rt_frame *)((char *)instance + -(uintptr_t)instance % KT_RT_ALIGNMENT);
    t->workspace_bytes = t->frame->scratch - t->frame->workspace;
    t->scratch_bytes = t->frame->derived - t->frame->scratch;
    size_t all = round_up((int64_t)kt_module_memory(t->module), KT_RT_ALIGNMENT);
    fenced derived =
        fenced_new(all - t->workspace_bytes - t->scratch_bytes / WORKERS, at_end, 0xff);
    t->frame->derived = derived.data;
    return derived;
}

static bool check_cpu(trial *t, const char *cpu, bool at_end) {
    kt_graph *errors = kt_graph_new();
    void *instance = malloc(INSTANCE_BYTES);
    t->result->cpu = cpu;
    snprintf(t->result->message, sizeof t->result->message, "while compiling");
    t->module =
        driver_jit(errors, t->functions, t->function_count,
                   KT_COMPILE(.cpu = cpu,
                              .open = KT_OPEN(.threads = WORKERS, .store = errors->store,
                                              .parallel_for = parallel_for, .parallel_user = t,
                                              .memory = instance, .memory_bytes = INSTANCE_BYTES)));
    bool passed = t->module || fail(t, FAULT_REFUSED, kt_graph_error(errors));
    if (passed) {
        fenced derived = fence_frame(t, instance, at_end);
        for (int i = 0; i < CALLS && passed; i++) {
            const call *c = &t->calls[i];
            text *where = SHORT_TEXT(128);
            text_printf(where, "call %d, of %s, with sizes %" PRId64 " and %" PRId64, i,
                        c->function, c->sizes[0], c->sizes[1]);
            snprintf(t->result->message, sizeof t->result->message, "%s", where->chars);
            passed = check_call(t, c, at_end ^ (i % 2)) ||
                     fail(t, t->result->kind,
                          text_format(&t->memory, "%s: %s", where->chars, t->result->message));
        }
        if (!fenced_free(&derived)) passed = fail(t, FAULT_STRAY_WRITE, "beside the derived block");
    }
    kt_module_free(t->module);
    kt_graph_free(errors);
    free(instance);
    return passed;
}

size_t fuzz_cpu_count(void) {
    return 1 + kt_rt_host_isa();
}

const char *fuzz_cpu(size_t number) {
    return (const char *const[]){"native", "sse2", "avx2"}[number];
}

void fuzz_check(const ir_function *function, uint64_t seed, verdict *result) {
    const char *only = result->cpu;
    trial t = {.result = result};
    snprintf(result->message, sizeof result->message, "while interpreting");
    bool passed = plan_calls(&t, function, seed);
    for (size_t i = 0; passed && i < (only ? 1 : fuzz_cpu_count()); i++)
        passed = check_cpu(&t, only ? only : fuzz_cpu(i), seed % 2);
    for (int i = 0; i < CALLS && t.calls[i].expected; i++)
        kt_graph_free(t.calls[i].expected->g);
    arena_free(&t.memory);
}
