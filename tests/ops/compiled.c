/* Compiled code against the interpreter.
 *
 * For each CPU level a case becomes one module. A function with n open runs at all the sizes. The
 * main dtype has one of those for each variant, and functions with n pinned: at every size for the
 * first variant, and at a rotating size for the rest. Any other dtype is open and pinned on
 * alternate levels. KERATIN_TEST_EXHAUSTIVE=1 builds every combination, in several times as long.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ir/function.h"
#include "ir/interpreter.h"
#include "runtime/for_compiler.h"
#include "tests/ops/data.h"

static const int64_t sizes[] = {0, 1, 7, 16, 37, 67};
enum { LARGEST_N = 67, ELEMENTWISE_ROUNDS = 12, MOST_FAILURES = 4 };

/* Touching a guard page ends the process, which should say what it was doing. */
static char activity[256];
static struct sigaction earlier_action;

static void note_activity(const char *what) {
    snprintf(activity, sizeof activity, "crashed in: %s\n", what);
}

/* Returns to the faulting instruction, which then meets the earlier handler. */
static void report_crash(int signal_number) {
    sigaction(signal_number, &earlier_action, NULL);
    if (write(STDERR_FILENO, activity, strlen(activity)) < 0) return;
}

/* One function of a module. */
typedef struct {
    trial trial;
    bool has_gradients;
    const char *name;
} subject;

static subject declare(const op_case *c, kt_graph *g, kt_dtype dtype, int variant, kt_dim n,
                       bool has_gradients) {
    subject s = {{c, g, dtype, variant, n}, has_gradients};
    trial *t = &s.trial;
    trial_build(t);
    if (has_gradients) trial_add_gradients(t);
    s.name = text_format(&g->memory, "%s%s_v%d_%s_%s", c->name, has_gradients ? "_gradients" : "",
                         variant, dtype_short_name(dtype),
                         dim_is_constant(n) ? DIM_TEXT(&g->dims, n) : "open");
    kt_function(g, s.name, (kt_list){t->input_count, t->inputs},
                (kt_list){t->output_count, t->outputs}, KT_FUNCTION(.training = variant % 2));
    return s;
}

/* One run: the same function built for its size alone, with inputs and the interpreter's outputs.
 */
typedef struct {
    subject reference;
    bool at_end;
    guarded inputs[MOST_INPUTS];
    const void *input_data[MOST_INPUTS];
    void *expected[MOST_OUTPUTS];
} run;

static int64_t count_of(const kt_tensor *x) {
    return ir_element_count(x->graph, &x->type);
}

static size_t bytes_of(const kt_tensor *x) {
    return count_of(x) * kt_dtype_size(x->type.dtype);
}

static run begin_run(const subject *s, int64_t n, int round) {
    run r = {
        declare(s->trial.of, kt_graph_new(), s->trial.dtype, s->trial.variant, n, s->has_gradients),
        .at_end = round % 2 == 0};
    const trial *t = &r.reference.trial;
    uint64_t random = 1000 * n + round;
    for (size_t i = 0; i < t->input_count; i++) {
        const kt_tensor *x = t->inputs[i];
        r.inputs[i] = guarded_new(bytes_of(x), r.at_end, 0);
        r.input_data[i] = r.inputs[i].data;
        int64_t position = t->of->is_elementwise ? round * count_of(x) : SPECIAL_PAIRS;
        fill_data(t->fills[i], x->type.dtype, r.inputs[i].data, count_of(x), i, position, &random);
    }
    for (size_t i = 0; i < t->output_count; i++)
        r.expected[i] = arena_alloc(&t->g->memory, bytes_of(t->outputs[i]), 1);
    return r;
}

static void end_run(run *r) {
    for (size_t i = 0; i < r->reference.trial.input_count; i++)
        if (!guarded_free(&r->inputs[i]))
            cr_expect_fail("%s wrote beside input %zu", r->reference.name, i);
    kt_graph_free(r->reference.trial.g);
}

static void interpret(run *r) {
    kt_graph *g = r->reference.trial.g, *own = kt_graph_new_with_store(g->store);
    ir_function function = ir_specialize(own, ir_find_function(g, r->reference.name), NULL, 0);
    if (!function.body || ir_interpret(&function, r->input_data, r->expected) != KT_OK)
        cr_assert_fail("interpreting %s: %s", r->reference.name, kt_graph_error(own));
    kt_graph_free(own);
}

static bool check_output(const run *r, const char *where, match rule, size_t index,
                         const void *actual) {
    const trial *t = &r->reference.trial;
    const kt_tensor *y = t->outputs[index];
    int64_t at = first_mismatch(rule, y->type.dtype, actual, r->expected[index], count_of(y));
    if (at < 0) return true;
    text *operands = SHORT_TEXT(256);
    for (size_t i = 0; i < t->input_count && t->of->is_elementwise; i++) {
        text_printf(operands, i ? ", " : ", from ");
        print_element(operands, t->inputs[i]->type.dtype, r->input_data[i], at);
    }
    cr_expect_fail("%s: element %" PRId64 " of output %zu, %s, is %s and not %s%s", where, at,
                   index, TYPE_TEXT(y), print_element(SHORT_TEXT(32), y->type.dtype, actual, at),
                   print_element(SHORT_TEXT(32), y->type.dtype, r->expected[index], at),
                   text_string(operands));
    return false;
}

/* Calls the compiled function and holds it to r->expected, or with `records` replaces that. */
static bool call_compiled(run *r, kt_module *module, const subject *s, const char *where,
                          match rule, bool records) {
    const trial *t = &r->reference.trial;
    guarded outputs[MOST_OUTPUTS];
    void *data[MOST_OUTPUTS];
    for (size_t i = 0; i < t->output_count; i++) {
        outputs[i] = guarded_new(bytes_of(t->outputs[i]), r->at_end, 0);
        data[i] = outputs[i].data;
    }
    note_activity(where);
    bool passed = kt_call(module, s->name, &t->n, r->input_data, data) == KT_OK;
    if (!passed) cr_expect_fail("%s: %s", where, kt_module_error(module));
    for (size_t i = 0; i < t->output_count; i++) {
        if (records) memcpy(r->expected[i], data[i], outputs[i].bytes);
        passed = passed && check_output(r, where, rule, i, data[i]);
        if (guarded_free(&outputs[i])) continue;
        cr_expect_fail("%s: wrote beside output %zu", where, i);
        passed = false;
    }
    return passed;
}

static const kt_buffer *variable_at(const kt_store *store, const kt_store *names, size_t index) {
    return kt_array_buffer(kt_store_find(store, kt_store_name(names, index)));
}

static bool check_run(kt_module *module, const subject *s, const char *cpu, int64_t n, int round) {
    run r = begin_run(s, n, round);
    kt_store *expected = r.reference.trial.g->store, *actual = kt_module_store(module);
    const char *where =
        text_format(&r.reference.trial.g->memory, "%s on %s at n = %" PRId64, s->name, cpu, n);
    for (size_t i = 0; i < kt_store_count(expected); i++) {
        const kt_buffer *initial = variable_at(expected, expected, i);
        kt_store_set(actual, kt_store_name(expected, i), initial->data, kt_buffer_bytes(initial));
    }
    interpret(&r);
    bool passed = call_compiled(&r, module, s, where, s->trial.match, false);
    for (size_t i = 0; i < kt_store_count(expected) && passed; i++) {
        const kt_buffer *a = variable_at(actual, expected, i),
                        *e = variable_at(expected, expected, i);
        int64_t count = (int64_t)(kt_buffer_bytes(e) / kt_dtype_size(e->dtype));
        passed = first_mismatch(s->trial.match, e->dtype, a->data, e->data, count) < 0;
        if (!passed) cr_expect_fail("%s: variable '%s' differs", where, kt_store_name(expected, i));
    }
    end_run(&r);
    return passed;
}

static bool check_subject(kt_module *module, const subject *s, const char *cpu) {
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (dim_is_constant(s->trial.n) && s->trial.n != sizes[i]) continue;
        int rounds = s->trial.of->is_elementwise && sizes[i] == LARGEST_N ? ELEMENTWISE_ROUNDS : 2;
        for (int round = 0; round < rounds; round++)
            if (!check_run(module, s, cpu, sizes[i], round)) return false;
    }
    return true;
}

static kt_dtype main_dtype(const op_case *c) {
    if (c->dtypes & TAKES_F32) return KT_F32;
    return c->dtypes >> KT_I32 & 1 ? KT_I32 : (kt_dtype)__builtin_ctz(c->dtypes);
}

static bool has_compiled_gradients(const op_case *c) {
    return !c->has_no_gradient && !c->is_elementwise && main_dtype(c) == KT_F32;
}

static void check_cpu(const op_case *c, const char *cpu, size_t turn) {
    kt_graph *g = kt_graph_new();
    kt_dim open = kt_dim_named(g, "n", LARGEST_N);
    bool is_exhaustive = getenv("KERATIN_TEST_EXHAUSTIVE");
    VECTOR(subject) subjects = {0};
    for (int variant = 0; variant < case_variants(c); variant++) {
        for (kt_dtype dtype = KT_BOOL; dtype <= KT_F64; dtype++) {
            if (!(c->dtypes >> dtype & 1)) continue;
            bool is_main = dtype == main_dtype(c);
            for (int pass = 0; pass < 1 + (is_main && has_compiled_gradients(c)); pass++, turn++) {
                bool pins_all = is_exhaustive || (is_main && !variant && !pass);
                bool pins_one = is_main || turn % 2;
                for (size_t i = 0; i < COUNT_OF(sizes); i++)
                    if (pins_all || (pins_one && i == 1 + turn % (COUNT_OF(sizes) - 1)))
                        PUSH(&g->memory, subjects, declare(c, g, dtype, variant, sizes[i], pass));
                if (is_exhaustive || is_main || !pins_one)
                    PUSH(&g->memory, subjects, declare(c, g, dtype, variant, open, pass));
            }
        }
    }
    note_activity(text_format(&g->memory, "compiling %s for %s", c->name, cpu));
    kt_module *module = kt_jit(g, KT_COMPILE(.cpu = cpu, .open = KT_OPEN(.threads = 1)));
    cr_assert_not_null(module, "%s on %s: %s", c->name, cpu, kt_graph_error(g));
    int failures = 0;
    FOR_EACH (s, subjects)
        if (failures < MOST_FAILURES) failures += !check_subject(module, s, cpu);
    kt_module_free(module);
    kt_graph_free(g);
    cr_assert_eq(failures, 0);
}

/* Threads */

/* Runs the shares one at a time and backward, and counts the loops. */
static void backward_parallel_for(void *loops, kt_task *task, void *context, int64_t count) {
    ++*(int *)loops;
    for (int64_t i = count - 1; i >= 0; i--)
        task(context, i, i + 1, i % 3);
}

static void check_threads(const op_case *c, int variant) {
    kt_graph *g = kt_graph_new();
    subject s = declare(c, g, KT_F32, variant, c->threaded_n, has_compiled_gradients(c));
    int loops = 0;
    const kt_open_options *const ways[] = {
        KT_OPEN(.threads = 1), KT_OPEN(.threads = 2), KT_OPEN(.threads = 3),
        KT_OPEN(.threads = 3, .parallel_for = backward_parallel_for, .parallel_user = &loops)};

    /* Exact data would hide a change in the order of a sum. */
    run r = begin_run(&s, c->threaded_n, 0);
    uint64_t random = 1;
    for (size_t i = 0; i < s.trial.input_count; i++)
        if (s.trial.inputs[i]->type.dtype == KT_F32)
            fill_data(FILL_SMOOTH, KT_F32, r.inputs[i].data, count_of(s.trial.inputs[i]), i, 0,
                      &random);

    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        note_activity(text_format(&g->memory, "compiling %s", s.name));
        kt_module *module = kt_jit(g, KT_COMPILE(.open = ways[way]));
        cr_assert_not_null(module, "%s: %s", s.name, kt_graph_error(g));
        const char *where =
            text_format(&g->memory, "%s on %d threads%s", s.name, ways[way]->threads,
                        ways[way]->parallel_for ? " of the host's" : "");
        call_compiled(&r, module, &s, where, MATCH_BITS, way == 0);
        if (ways[way]->threads == 2) check_run(module, &s, "two threads", c->threaded_n, 0);
        kt_module_free(module);
    }
    cr_expect_gt(loops, 0, "%s uses no threads", s.name);
    end_run(&r);
    kt_graph_free(g);
}

void case_check_compiled(const op_case *c) {
    if (c->prints) cr_assert(freopen("/dev/null", "w", stdout));
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report_crash}, &earlier_action);
    check_cpu(c, "native", 0);
    if (kt_rt_host_has(KT_RT_AVX2)) check_cpu(c, "sse2", 3);
    if (kt_rt_host_has(KT_RT_AVX512)) check_cpu(c, "avx2", 6);
    for (int variant = 0; c->threaded_n && variant < MIN(case_variants(c), 2); variant++)
        check_threads(c, variant);
}
