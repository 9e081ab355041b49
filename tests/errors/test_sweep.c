/* Calls every public function that takes or gives tensors, with arguments drawn to be wrong.
 * write_calls.py makes the calls from the headers; the sanitizers watch them. */
#include <string.h>

#include "ir/graph.h"
#include "tests/api/fixture.h"

enum { ROUNDS = 400, LONGEST_LIST = 3, LISTS_IN_A_CALL = 16 };

/* A size that no machine has the memory for must be an error, under ASan too. */
const char *__asan_default_options(void) { /* NOLINT(bugprone-reserved-identifier) */
    return "allocator_may_return_null=1";
}

/* What the call in progress draws from, and what it returned. */
static struct {
    uint64_t random;
    bool is_wild;    /* whether the other arguments are wrong too */
    kt_tensor *only; /* unless `pool` has tensors, every tensor is this one */
    kt_list pool;
    size_t tensors_drawn;
    kt_dim open_size;
    kt_tensor *lists[LISTS_IN_A_CALL][LONGEST_LIST];
    size_t lists_drawn;
    kt_tensor *results[64];
    size_t result_count;
} sweep;

static size_t below(size_t count) {
    return test_next_random(&sweep.random) % count;
}

#define ONE_OF(type, ...) ((type[]){__VA_ARGS__}[below(COUNT_OF(((type[]){__VA_ARGS__})))])

static bool goes_wild(void) {
    return sweep.is_wild && below(4) == 0;
}

static bool has_options(void) {
    return sweep.pool.count && below(4);
}

static bool is_set(void) {
    return below(3) == 0;
}

static kt_graph *any_graph(void) {
    return goes_wild() && below(4) == 0 ? NULL : g;
}

static kt_tensor *any_tensor(void) {
    sweep.tensors_drawn++;
    return sweep.pool.count ? sweep.pool.items[below(sweep.pool.count)] : sweep.only;
}

static kt_list any_list(void) {
    if (goes_wild()) return (kt_list){below(2), NULL};
    kt_tensor **items = sweep.lists[sweep.lists_drawn++ % LISTS_IN_A_CALL];
    size_t count = 1 + below(LONGEST_LIST);
    for (size_t i = 0; i < count; i++)
        items[i] = any_tensor();
    return (kt_list){count, items};
}

static int64_t any_integer(void) {
    if (goes_wild())
        return ONE_OF(int64_t, INT64_MIN, INT64_MAX, -DIM_LIMIT, DIM_LIMIT - 1, -13, 13);
    return ONE_OF(int64_t, -1, 0, 1, 1, 2, 2);
}

static kt_dim any_dim(void) {
    return goes_wild() ? sweep.open_size : any_integer();
}

static kt_ints any_ints(void) {
    static int64_t storage[LISTS_IN_A_CALL][KT_MAX_RANK + 1];
    int64_t *items = storage[sweep.lists_drawn++ % LISTS_IN_A_CALL];
    if (goes_wild() && below(2)) return (kt_ints){below(3), NULL};
    size_t count = goes_wild() ? KT_MAX_RANK + below(2) : below(5);
    bool is_uniform = below(2);
    for (size_t i = 0; i < count; i++)
        items[i] = i && is_uniform && count < KT_MAX_RANK ? items[0] : any_dim();
    return (kt_ints){count, items};
}

static double any_double(void) {
    if (goes_wild()) return ONE_OF(double, NAN, INFINITY, -INFINITY, 1e300, -1e300, 1e-300);
    return ONE_OF(double, -1, 0, 0.5, 1, 2);
}

static kt_optional any_optional(void) {
    return KT_SOME(any_double());
}

static int any_choice(void) {
    return goes_wild() ? ONE_OF(int, -1, 5, 99) : (int)below(3);
}

static kt_dtype any_dtype(void) {
    return goes_wild() ? (kt_dtype)any_choice() : (kt_dtype)below(KT_F64 + 1);
}

static const char *any_string(void) {
    if (goes_wild())
        return ONE_OF(const char *, NULL, "", "%s%n", "..,.", "->,", "...,...->......");
    return ONE_OF(const char *, "name", "ij,jk", "...i,...i->...");
}

static kt_subscripts any_subscripts(void) {
    static kt_subscript items[KT_MAX_RANK + 1];
    size_t count = below(goes_wild() ? COUNT_OF(items) + 1 : 3);
    for (size_t i = 0; i < count; i++)
        items[i] = (kt_subscript){
            any_choice() + is_set(), is_set(), is_set(), any_dim(), any_dim(), any_integer()};
    return (kt_subscripts){count, goes_wild() ? NULL : items};
}

static void keep_tensor(kt_tensor *x) {
    if (x && sweep.result_count < COUNT_OF(sweep.results)) sweep.results[sweep.result_count++] = x;
}

static void keep_list(kt_list list) {
    FOR_EACH (x, list)
        keep_tensor(*x);
}

typedef struct {
    const char *name;
    void (*run)(void);
} public_call;

#include "calls.h"

static void run(const public_call *call) {
    sweep.tensors_drawn = sweep.result_count = 0;
    call->run();
}

#define EACH_CALL(call) (const public_call *call = calls; call < calls + COUNT_OF(calls); call++)

static bool expect_only_poison(const public_call *call) {
    for (size_t i = 0; i < sweep.result_count; i++) {
        if (sweep.results[i]->is_poison) continue;
        cr_expect_fail("%s gave a tensor, despite: %s", call->name, kt_graph_error(g));
        return false;
    }
    return true;
}

/* Those that only answer a question, and so report nothing. */
static bool only_asks(const public_call *call) {
    static const char *const prefixes[] = {"kt_tensor_",  "kt_is_variable",    "kt_is_trainable",
                                           "kt_ndim",     "kt_get_keras_mask", "kt_yield",
                                           "kt_list_copy"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(call->name, prefixes[i], strlen(prefixes[i])) == 0) return true;
    return false;
}

Test(sweep, null_and_poison_give_poison) {
    cr_assert_gt(COUNT_OF(calls), 150);
    for
        EACH_CALL(call) {
            g = kt_graph_new();
            sweep.only = NULL;
            run(call);
            if (sweep.tensors_drawn) expect_only_poison(call);

            sweep.only = kt_scalar(g, KT_BOOL, 2);
            kt_graph_clear_error(g);
            run(call);
            if (sweep.tensors_drawn && !only_asks(call)) {
                expect_only_poison(call);
                const char *error = kt_graph_error(g);
                cr_expect(error && strstr(error, call->name + strlen("kt_")), "%s: %s", call->name,
                          error);
            }
            kt_graph_free(g);
        }
}

static kt_tensor *ones(kt_graph *graph, kt_dtype dtype, size_t rank, kt_dim size) {
    kt_dim shape[KT_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++)
        shape[axis] = size;
    return kt_full(graph, dtype, (kt_ints){rank, shape}, 1);
}

Test(sweep, wrong_arguments_never_crash) {
    kt_graph *other = kt_graph_new();
    sweep.is_wild = true;
    for
        EACH_CALL(call) {
            g = kt_graph_new();
            kt_tensor *poison = kt_scalar(g, KT_BOOL, 2);
            kt_graph_clear_error(g);
            sweep.open_size = kt_dim_named(g, "n", 0);
            kt_tensor *pool[32] = {NULL, poison, kt_exp(NULL), ones(other, KT_F32, 2, 2)};
            size_t count = 4;
            for (size_t rank = 0; rank <= 5; rank++) {
                pool[count++] = ones(g, KT_F32, rank, 2);
                pool[count++] = ones(g, KT_F32, rank, ONE_OF(kt_dim, 0, 1, sweep.open_size));
                pool[count++] = ones(g, ONE_OF(kt_dtype, KT_I32, KT_BOOL, KT_U64, KT_F16), rank, 2);
            }
            pool[count++] = ones(g, KT_F32, KT_MAX_RANK, 1);
            pool[count++] = ones(g, KT_I32, KT_MAX_RANK, 1);
            pool[count++] = kt_ones(g, "v", KT_F32, KT_SHAPE(2, 2));
            sweep.pool = (kt_list){count, pool};

            for (int round = 0; round < ROUNDS; round++) {
                run(call);
                if (kt_graph_error(g) && !expect_only_poison(call)) break;
                kt_graph_clear_error(g);
                kt_graph_clear_error(other);
            }
            kt_graph_free(g);
        }
    kt_graph_free(other);
}

/* Whether `x` is computed from one of the pool's variables. */
static bool reads_pool(kt_tensor *x) {
    const ir_region *body = ir_close_region(g, 0, KT_NO_TENSORS, KT_LIST(x), KT_NO_TENSORS);
    cr_assert_not_null(body, "%s", kt_graph_error(g));
    FOR_EACH (node, body->nodes)
        FOR_EACH (variable, sweep.pool)
            if (*node == *variable) return true;
    return false;
}

/* An operand that misses api_read would quietly take the stored value. */
Test(sweep, no_op_reads_past_a_stateless_scope) {
    for
        EACH_CALL(call) {
            if (strstr(call->name, "_stateless_scope") || strstr(call->name, "trainable") ||
                strstr(call->name, "kt_list_"))
                continue;
            g = kt_graph_new();
            kt_tensor *variables[16], *values[16];
            for (size_t i = 0; i < 16; i++) {
                kt_dtype dtype = i < 12 ? KT_F32 : i < 15 ? KT_I32 : KT_BOOL;
                values[i] = ones(g, dtype, i < 12 ? i % 6 : i % 3, 2);
                variables[i] = kt_ones(g, NULL, dtype, kt_tensor_shape(values[i]));
            }
            sweep.pool = (kt_list){16, variables};
            kt_push_stateless_scope(g, sweep.pool, (kt_list){16, values});
            bool leaks = false;
            for (int round = 0; round < ROUNDS && !leaks; round++) {
                run(call);
                for (size_t i = 0; i < sweep.result_count && !kt_graph_error(g); i++)
                    leaks |= sweep.tensors_drawn && !sweep.results[i]->is_poison &&
                             reads_pool(sweep.results[i]);
                kt_graph_clear_error(g);
            }
            cr_expect_not(leaks, "%s reads a variable's stored value", call->name);
            kt_graph_free(g);
        }
}
