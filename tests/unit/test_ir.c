/* The printer, the verifier, and the interpreter on IR that no specializing has tidied. */
#include "ir/build.h"
#include "ir/function.h"
#include "ir/interpreter.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "tests/support/expect.h"

static kt_graph *g;

static void open_graph(void) {
    g = kt_graph_new();
}

static void close_graph(void) {
    cr_expect_null(kt_graph_error(g), "%s", kt_graph_error(g));
    kt_graph_free(g);
}

TestSuite(ir, .init = open_graph, .fini = close_graph);

static kt_tensor *parameter(const char *name, kt_dtype dtype, kt_ints shape) {
    return ir_parameter(g, ir_type_of(g, dtype, shape), name);
}

static ir_function function_of(kt_list inputs, kt_list outputs) {
    return ir_make_function(g, "f", inputs, outputs, KT_NO_TENSORS, false);
}

static void expect_text(ir_function function, const char *expected) {
    text out = {&g->memory};
    cr_assert_null(kt_graph_error(g), "%s", kt_graph_error(g));
    ir_print_function(&out, &function);
    cr_expect_str_eq(text_string(&out), expected);
}

/* Sums a sequence, each element scaled by a captured value. */
static ir_function scanning_function(void) {
    kt_tensor *xs = parameter("xs", KT_F32, KT_SHAPE(4)), *scale = ir_number(g, KT_F32, 0.1);
    uint32_t first = g->node_count;
    kt_tensor *t = parameter(NULL, KT_I64, KT_SCALAR), *sum = parameter(NULL, KT_F32, KT_SCALAR);
    kt_tensor *x = parameter(NULL, KT_F32, KT_SCALAR);
    kt_tensor *next = ir_binary(OP_add, sum, ir_binary(OP_mul, x, scale));
    const ir_region *body =
        ir_close_region(g, first, KT_LIST(t, sum, x), KT_LIST(next, x), KT_NO_TENSORS);
    kt_tensor *scan = ir_scan(g, 4, 1, KT_LIST(scale, xs), body, false);
    return function_of(KT_LIST(xs), KT_LIST(ir_result(scan, 0)));
}

Test(ir, prints_sizes_attributes_scopes_and_updates) {
    kt_array *zeros = kt_array_new(KT_F32, 1, (int64_t[]){3}, NULL);
    kt_store_add(g->store, "total", zeros);
    kt_array_release(zeros);
    kt_tensor *x = parameter("x", KT_F32, KT_SHAPE(kt_dim_named(g, "batch", 256), 7));
    kt_tensor *w = test_random(g, KT_F32, KT_SHAPE(7, 3), 0, 1, 1);
    ir_unary(OP_exp, x); /* unused, so it takes no number */
    g->scope = "dense";
    kt_tensor *y = ir_dot(x, KT_INTS(0, 2), w, KT_INTS(2, 1), 2);
    g->scope = "";
    kt_tensor *update = ir_assign(ir_reduce(OP_max, y, KT_AXES(0)), "total");
    kt_tensor *printed = ir_print(y, "a \"y\"\n", 3);
    expect_text(ir_make_function(g, "step", KT_LIST(x), KT_LIST(printed, x), KT_LIST(update), true),
                "size batch max=256\n"
                "function step(%0 \"x\" : f32[batch,7]) training {\n"
                "  %1 = constant [...] : f32[7,3]\n"
                "  %2 = dot %0, %1 left=[0,2] right=[2,1] rank=2 scope=\"dense\" : f32[batch,3]\n"
                "  %3 = reduce %2 combiner=max axes=[0] first_tie=0 : f32[3]\n"
                "  %4 = assign %3 \"total\" : f32[3]\n"
                "  %5 = print %2 \"a \\\"y\\\"\\x0a\" summarize=3 : f32[batch,3]\n"
                "  updates %4\n"
                "  return %5, %0\n"
                "}\n");
}

Test(ir, prints_the_shortest_numbers_that_read_back) {
    kt_tensor *f32 = test_constant(g, KT_F32, KT_SHAPE(7),
                                   VALUES(0.1, 1 / 3.0, 100, -0.0, 1e-20, -INFINITY, NAN));
    kt_tensor *f64 = ir_number(g, KT_F64, 0.1 + 0.2), *flag = ir_number(g, KT_BOOL, 1);
    kt_tensor *u64 = ir_number(g, KT_U64, INFINITY), *i8 = ir_number(g, KT_I8, -5);
    expect_text(function_of(KT_NO_TENSORS, KT_LIST(f32, f64, flag, u64, i8)),
                "function f() {\n"
                "  %0 = constant [0.1,0.33333334,100,-0,1e-20,-inf,nan] : f32[7]\n"
                "  %1 = constant 0.30000000000000004 : f64[]\n"
                "  %2 = constant true : bool[]\n"
                "  %3 = constant 18446744073709551615 : u64[]\n"
                "  %4 = constant -5 : i8[]\n"
                "  return %0, %1, %2, %3, %4\n"
                "}\n");
}

Test(ir, prints_regions_indented) {
    expect_text(scanning_function(),
                "function f(%0 \"xs\" : f32[4]) {\n"
                "  %1 = constant 0.1 : f32[]\n"
                "  %2 = scan %1, %0 length=4 carries=1 reverse=0 : (f32[], f32[4])\n"
                "    (%3 : i64[], %4 : f32[], %5 : f32[]) {\n"
                "      %6 = mul %5, %1 : f32[]\n"
                "      %7 = add %4, %6 : f32[]\n"
                "      yield %7, %5\n"
                "    }\n"
                "  %8 = result %2 index=0 : f32[]\n"
                "  return %8\n"
                "}\n");
}

static void expect_malformed(ir_function function, const char *part) {
    cr_expect_not(ir_verify(&g->memory, &function, "tampering"));
    expect_error(g, part);
}

static kt_tensor *scan_of(ir_function function) {
    return function.body->nodes.items[1];
}

static ir_region *body_of(ir_function function) {
    return (ir_region *)scan_of(function)->regions[0];
}

Test(ir, the_verifier_passes_good_functions_and_names_each_fault) {
    ir_function f = scanning_function();
    cr_expect(ir_verify(&g->memory, &f, "building"));

    body_of(f)->nodes.items[0]->type.dtype = KT_F64;
    expect_malformed(f, "function 'f' is malformed after tampering, at mul (node 6): its type is "
                        "f64[], but its shape rule gives f32[]");

    f = scanning_function();
    body_of(f)->captures.count = 0;
    expect_malformed(f, "its inputs are not its operands and then its regions' captures");
    scan_of(f)->inputs.count--;
    expect_malformed(f, "input 1 is neither defined earlier in its region nor captured");

    f = scanning_function();
    kt_tensor *mul = body_of(f)->nodes.items[0], *add = body_of(f)->nodes.items[1];
    body_of(f)->nodes = KT_LIST(add, mul);
    expect_malformed(f, "input 1 is neither defined");
    body_of(f)->nodes = KT_LIST(mul, mul, add);
    expect_malformed(f, "defined twice");
    body_of(f)->nodes = KT_LIST(mul, add);
    ((ir_region *)f.body)->results = KT_LIST(add);
    expect_malformed(f, "result 0 is neither defined");

    f = scanning_function();
    scan_of(f)->has_effects = true;
    expect_malformed(f, "wrong about having effects");

    f = scanning_function();
    ((int64_t *)scan_of(f)->scan.length.items)[0] = 5;
    expect_malformed(f, "the sizes differ: 4 and 5");
}

static int count_call(const kt_op_call *call) {
    *(float *)call->outputs[0].data = (float)++*(int *)call->user;
    return 0;
}

Test(ir, a_node_in_two_regions_takes_effect_once) {
    int calls = 0;
    kt_tensor *flag = ir_number(g, KT_BOOL, true);
    uint32_t first = g->node_count;
    kt_tensor *shared =
        ir_result(ir_custom_call(g, "count", &(ir_callee){NULL, count_call, &calls, true},
                                 KT_NO_TENSORS, KT_EMPTY, &(ir_type){KT_F32}, 1),
                  0);
    kt_tensor *outside = ir_unary(OP_neg, shared), *inside = ir_binary(OP_add, shared, shared);
    const ir_region *branch =
        ir_close_region(g, first, KT_NO_TENSORS, KT_LIST(inside), KT_NO_TENSORS);
    kt_tensor *chosen = ir_result(ir_cond(flag, branch, branch), 0);
    ir_function f = function_of(KT_NO_TENSORS, KT_LIST(outside, chosen));
    cr_assert(ir_verify(&g->memory, &f, "building"));

    float negated, doubled;
    cr_assert_eq(ir_interpret(&f, NULL, KT_OUTPUTS(&negated, &doubled)), KT_OK);
    cr_expect(calls == 1 && negated == -1 && doubled == 2);
}
