/* kt_eval and kt_run, whichever way KERATIN_EVAL sends them. */
#include <stdlib.h>
#include <string.h>

#include "ir/build.h"
#include "tests/support/expect.h"

static kt_graph *g;

static void open_graph(void) {
    g = kt_graph_new();
}

static void close_graph(void) {
    cr_expect_null(kt_graph_error(g), "%s", kt_graph_error(g));
    kt_graph_free(g);
}

TestSuite(eval, .init = open_graph, .fini = close_graph);

static kt_tensor *number(double value) {
    return ir_number(g, KT_F32, value);
}

static kt_tensor *input(const char *name, kt_ints shape) {
    return ir_parameter(g, ir_type_of(g, KT_F32, shape), name);
}

static kt_tensor *variable(const char *name, float value) {
    kt_array *array = kt_array_new(KT_F32, 0, NULL, &value);
    kt_store_add(g->store, name, array);
    kt_array_release(array);
    return ir_variable(g, (ir_type){KT_F32}, name);
}

static kt_buffer vector_of(const int64_t *size) {
    static const float counting[100] = {1, 2, 3, 4, 5, 6, 7, 8};
    return (kt_buffer){KT_F32, 1, size, (void *)counting};
}
#define VECTOR_OF(size) vector_of((int64_t[]){size})

/* The first element of a function's one output. */
static double run(const char *name, const kt_buffer *inputs, size_t count,
                  const kt_run_options *options) {
    kt_array *output;
    if (kt_run(g, name, inputs, count, &output, 1, options) != KT_OK) {
        cr_expect_null(output);
        return NAN;
    }
    double value = test_element(output, 0);
    kt_array_release(output);
    return value;
}

static kt_tensor *sum(kt_tensor *x) {
    return kt_prim_reduce(x, KT_AXES(0), KT_COMBINE_ADD);
}

Test(eval, reads_variables_afresh_and_applies_updates) {
    kt_tensor *v = variable("v", 1);
    kt_tensor *doubled = kt_prim_assign(v, kt_prim_add(v, v));
    expect_values(doubled, VALUES(2));
    expect_values(doubled, VALUES(4));
    kt_store_set(g->store, "v", &(float){10}, sizeof(float));
    expect_values(doubled, VALUES(20));
    expect_values(v, VALUES(20));
}

Test(eval, repeated_work_carries_on_from_its_variables) {
    kt_tensor *v = variable("v", 0);
    kt_tensor *copies = ir_broadcast(kt_prim_add(v, number(1)), KT_SHAPE(1 << 18));
    kt_tensor *next = kt_prim_assign(v, kt_prim_div(sum(copies), number(1 << 18)));
    for (int i = 1; i <= 20; i++)
        expect_values(next, VALUES(i));
}

Test(eval, a_list_sees_the_variables_as_they_were) {
    kt_tensor *v = variable("v", 1);
    kt_array *values[3];
    cr_assert_eq(kt_eval_list(KT_LIST(kt_prim_assign(v, number(5)), v, v), values), KT_OK);
    for (int i = 0; i < 3; i++) {
        cr_expect_eq(test_element(values[i], 0), i ? 1 : 5);
        kt_array_release(values[i]);
    }
}

Test(eval, a_failed_check_changes_nothing) {
    kt_tensor *v = variable("v", 1);
    kt_tensor *next = kt_prim_assign(v, kt_prim_add(v, number(1)));
    kt_tensor *checked = kt_prim_check(next, kt_prim_less(next, number(3)), "too many");
    expect_values(checked, VALUES(2));
    kt_array *value;
    cr_expect_eq(kt_eval_list(KT_LIST(checked), &value), KT_ERROR_CHECK);
    cr_expect_null(value);
    expect_error(g, "prim_check: too many");
    expect_values(v, VALUES(2));
    kt_store_set(g->store, "v", &(float){0}, sizeof(float));
    expect_values(checked, VALUES(1));
}

Test(eval, does_not_grow_the_graph) {
    kt_tensor *x = kt_prim_exp(variable("v", 1));
    kt_array_release(kt_eval(x));
    const char *next_free = g->memory.next;
    for (int i = 0; i < 100; i++)
        kt_array_release(kt_eval(x));
    cr_expect_eq(g->memory.next, next_free);
}

Test(eval, refusals) {
    cr_expect_null(kt_eval(NULL));
    cr_expect_null(kt_eval(kt_prim_neg(input("x", KT_SHAPE(2)))));
    expect_error(g, "eval: placeholder 'x' f32[2] is needed but not fed");
    cr_expect_null(kt_eval(kt_prim_size(g, KT_I64, kt_dim_named(g, "n", 9))));
    expect_error(g, "size 'n' has no value");
    cr_expect_eq(kt_eval_list(KT_LIST(number(1)), NULL), KT_ERROR_ARGUMENT);
    expect_error(g, "is NULL");
    cr_expect_null(kt_eval(ir_full(g, (ir_type){KT_F32, 1, {(int64_t)1 << 59}}, 0)));
    expect_error(g, "out of memory");
    setenv("KERATIN_EVAL", "quickly", 1);
    cr_expect_null(kt_eval(number(1)));
    expect_error(g, "KERATIN_EVAL must be 'interpreter' or 'jit', not 'quickly'");
}

Test(eval, run_pins_sizes_from_shapes_and_options) {
    kt_dim n = kt_dim_named(g, "n", 0), k = kt_dim_named(g, "k", 10);
    kt_tensor *x = input("x", KT_SHAPE(n));
    kt_tensor *odd = input("odd", KT_SHAPE(kt_dim_add(g, kt_dim_multiply(g, n, 2), 1)));
    kt_function(g, "scaled", KT_LIST(x), KT_LIST(kt_prim_mul(sum(x), ir_size(g, KT_F32, k))), NULL);
    kt_function(g, "half", KT_LIST(odd), KT_LIST(ir_size(g, KT_F32, n)), NULL);

    cr_expect_eq(run("scaled", (kt_buffer[]){VECTOR_OF(3)}, 1, KT_RUN(KT_PINS({"k", 2}))), 12);
    cr_expect_eq(run("scaled", (kt_buffer[]){VECTOR_OF(4)}, 1, KT_RUN(KT_PINS({"k", 2}))), 20);
    cr_expect_eq(run("scaled", (kt_buffer[]){VECTOR_OF(3)}, 1, KT_RUN(KT_PINS({"k", 3}))), 18);
    cr_expect_eq(run("scaled", (kt_buffer[]){VECTOR_OF(0)}, 1, KT_RUN(KT_PINS({"k", 3}))), 0);
    cr_expect_eq(run("half", (kt_buffer[]){VECTOR_OF(7)}, 1, NULL), 3);

    run("half", (kt_buffer[]){VECTOR_OF(6)}, 1, NULL);
    expect_error(g, "input 'odd' is f32[6], but must be f32[2*n+1]");
    run("scaled", (kt_buffer[]){VECTOR_OF(3)}, 1, NULL);
    expect_error(g, "size 'k' has no value");
    run("scaled", (kt_buffer[]){VECTOR_OF(3)}, 1, KT_RUN(KT_PINS({"k", 11})));
    expect_error(g, "size 'k' is 11, but must be from 0 to 10");
    run("scaled", (kt_buffer[]){VECTOR_OF(3)}, 1, KT_RUN(KT_PINS({"j", 1})));
    expect_error(g, "there is no size 'j'");
}

Test(eval, run_refuses_inputs_that_do_not_fit) {
    kt_dim n = kt_dim_named(g, "n", 50);
    kt_tensor *x = input("x", KT_SHAPE(n)), *y = input("y", KT_SHAPE(n));
    kt_function(g, "f", KT_LIST(x, y), KT_LIST(sum(ir_slice_axis(kt_prim_add(x, y), 0, 0, 2))),
                NULL);
    kt_buffer good = VECTOR_OF(3), integers = good, no_data = good, no_shape = good;
    integers.dtype = KT_I32;
    no_data.data = NULL;
    no_shape.shape = NULL;

    run("other", NULL, 0, NULL);
    expect_error(g, "run: there is no function 'other'");
    run("f", &good, 1, NULL);
    expect_error(g, "'f' has 2 inputs and 1 outputs, not 1 and 1");
    run("f", NULL, 2, NULL);
    expect_error(g, "NULL");
    run("f", (kt_buffer[]){good, integers}, 2, NULL);
    expect_error(g, "input 'y' is i32[3], but must be f32[n]");
    run("f", (kt_buffer[]){good, VECTOR_OF(4)}, 2, NULL);
    expect_error(g, "input 'y' is f32[4], but must be f32[n], where n is 3");
    run("f", (kt_buffer[]){good, no_data}, 2, NULL);
    expect_error(g, "input 'y' has no data");
    run("f", (kt_buffer[]){no_shape, good}, 2, NULL);
    expect_error(g, "input 'x' has no valid shape");
    run("f", (kt_buffer[]){VECTOR_OF(51), VECTOR_OF(51)}, 2, NULL);
    expect_error(g, "size 'n' is 51");
    run("f", (kt_buffer[]){VECTOR_OF(1), VECTOR_OF(1)}, 2, NULL);
    expect_error(g, "must be at least 2, not 1");
    cr_expect_eq(run("f", (kt_buffer[]){good, good}, 2, NULL), 6);
}

Test(eval, run_follows_the_phase_and_updates_of_its_function) {
    kt_tensor *v = variable("v", 0), *phase = kt_prim_by_phase(number(1), number(2));
    kt_list count = KT_LIST(kt_prim_assign(v, kt_prim_add(v, number(1))));
    kt_function(g, "train", KT_NO_TENSORS, KT_LIST(phase),
                KT_FUNCTION(.updates = count, .training = true));
    kt_function(g, "test", KT_NO_TENSORS, KT_LIST(phase), NULL);
    cr_expect_eq(run("train", NULL, 0, NULL), 1);
    cr_expect_eq(run("test", NULL, 0, NULL), 2);
    cr_expect_eq(run("train", NULL, 0, NULL), 1);
    expect_values(v, VALUES(2));
}

/* The two ways add in different orders, so this tells them apart. */
static kt_tensor *inexact_sum(int64_t count) {
    kt_tensor *v = variable(count % 2 ? "odd" : "even", 0.1F);
    kt_tensor *terms = kt_prim_sin(kt_prim_mul(kt_prim_iota(g, KT_F32, KT_SHAPE(count), 0), v));
    return sum(terms);
}

Test(eval, every_call_gives_the_bits_of_the_first) {
    const int64_t counts[] = {3001, 40000};
    for (int i = 0; i < 2; i++) {
        kt_tensor *total = inexact_sum(counts[i]);
        const char *name = i ? "large" : "small";
        kt_function(g, name, KT_NO_TENSORS, KT_LIST(total), NULL);
        double evaluated = test_eval(total).items[0], first = run(name, NULL, 0, NULL);
        run(name, NULL, 0, KT_RUN(.compile = 1));
        for (int call = 0; call < 40; call++) {
            cr_assert_eq(test_eval(total).items[0], evaluated, "%s, call %d", name, call);
            cr_assert_eq(run(name, NULL, 0, NULL), first, "%s, call %d", name, call);
        }
    }
}

Test(eval, the_expected_calls_decide_the_way) {
    unsetenv("KERATIN_EVAL");
    kt_function(g, "f", KT_NO_TENSORS, KT_LIST(inexact_sum(3001)), NULL);
    double compiled = run("f", NULL, 0, KT_RUN(.compile = 1));
    cr_expect_eq(run("f", NULL, 0, KT_RUN(.expected_calls = 100000)), compiled);
    cr_expect_neq(run("f", NULL, 0, KT_RUN(.expected_calls = 1)), compiled);
    run("f", NULL, 0, KT_RUN(.expected_calls = -1));
    expect_error(g, "expected_calls may not be negative");
}

/* Winograd's algorithm subtracts infinities, where a direct sum only adds them. */
Test(eval, fast_math_has_code_of_its_own) {
    unsetenv("KERATIN_EVAL");
    kt_tensor *x = kt_divide(kt_ones(g, "x", KT_F32, KT_SHAPE(1, 34, 34, 64)), variable("zero", 0));
    kt_tensor *y = kt_conv2d(x, kt_ones(g, "w", KT_F32, KT_SHAPE(3, 3, 64, 64)), NULL);
    kt_function(g, "f", KT_NO_TENSORS, KT_LIST(y), NULL);
    cr_expect(isinf(run("f", NULL, 0, NULL)));
    cr_expect(isnan(run("f", NULL, 0, KT_RUN(.fast_math = 1))));
    cr_expect(isinf(run("f", NULL, 0, NULL)));
}

Test(eval, more_shapes_than_the_cache_holds) {
    kt_dim n = kt_dim_named(g, "n", 0);
    kt_function(g, "size", KT_NO_TENSORS, KT_LIST(ir_size(g, KT_F32, n)), NULL);
    for (int64_t i = 0; i < 75; i++)
        cr_expect_eq(run("size", NULL, 0, KT_RUN(KT_PINS({"n", i % 70}))), i % 70);
}

/* Gives its operand's triangular number, by running the function that it is part of. */
static int add_smaller(const kt_op_call *call) {
    float n = *(const float *)call->inputs[0].data, smaller = n - 1;
    float rest = n ? (float)run("triangle", &(kt_buffer){KT_F32, .data = &smaller}, 1, NULL) : 0;
    *(float *)call->outputs[0].data = n + rest;
    return n < 0;
}

Test(eval, a_host_function_may_run_the_function_that_called_it) {
    kt_tensor *n = input("n", KT_SCALAR);
    kt_tensor *call = ir_custom_call(g, "add_smaller", &(ir_callee){.kernel = add_smaller},
                                     KT_LIST(n), KT_EMPTY, &n->type, 1);
    kt_function(g, "triangle", KT_LIST(n), KT_LIST(ir_result(call, 0)), NULL);
    cr_expect_eq(run("triangle", &(kt_buffer){KT_F32, .data = &(float){3}}, 1, NULL), 6);
}

Test(eval, a_scan_swaps_its_carries_and_stacks_by_index) {
    kt_tensor *sequence = test_constant(g, KT_F32, KT_SHAPE(3), VALUES(10, 20, 30));
    uint32_t first = g->node_count;
    kt_tensor *t = ir_parameter(g, (ir_type){KT_I64}, NULL), *a = input(NULL, KT_SCALAR);
    kt_tensor *b = input(NULL, KT_SCALAR), *x = input(NULL, KT_SCALAR);
    const ir_region *body = ir_close_region(g, first, KT_LIST(t, a, b, x),
                                            KT_LIST(b, a, kt_prim_add(a, x), t), KT_NO_TENSORS);
    kt_tensor *scan = ir_scan(g, 3, 2, KT_LIST(number(1), number(2), sequence), body, true);
    expect_values(ir_result(scan, 0), VALUES(2));
    expect_values(ir_result(scan, 1), VALUES(1));
    expect_values(ir_result(scan, 2), VALUES(11, 22, 31));
    expect_values(ir_result(scan, 3), VALUES(0, 1, 2));
}

Test(eval, only_the_chosen_branch_runs) {
    kt_tensor *v = variable("v", 1), *positive = kt_prim_less(number(0), v);
    uint32_t first = g->node_count;
    kt_tensor *checked = kt_prim_check(v, positive, "the wrong branch ran");
    const ir_region *kept =
        ir_close_region(g, first, KT_NO_TENSORS, KT_LIST(checked), KT_NO_TENSORS);
    first = g->node_count;
    const ir_region *negated =
        ir_close_region(g, first, KT_NO_TENSORS, KT_LIST(kt_prim_neg(v)), KT_NO_TENSORS);
    kt_tensor *magnitude = ir_result(ir_cond(positive, kept, negated), 0);
    expect_values(magnitude, VALUES(1));
    kt_store_set(g->store, "v", &(float){-3}, sizeof(float));
    expect_values(magnitude, VALUES(3));
}
