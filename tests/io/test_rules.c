/* The rules of custom gradients, through a file. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "folder.h"

static kt_graph *g, *loaded;
static kt_tensor *w; /* a variable of `g` */

static void set_up(void) {
    enter_empty_folder();
    g = kt_graph_new();
    loaded = kt_graph_new();
    w = kt_variable(g, "w", KT_F64, KT_SCALAR, (double[]){0.75}, NULL);
}

static void tear_down(void) {
    kt_graph_free(g);
    kt_graph_free(loaded);
    remove_folder();
}

TestSuite(rules, .init = set_up, .fini = tear_down);

/* `y` as the loaded graph has it. It goes through two files, so that loaded rules are saved too. */
static kt_tensor *reloaded(kt_tensor *y, const kt_graph_save_options *options) {
    kt_graph *between = kt_graph_new();
    kt_function(g, "f", KT_NO_TENSORS, KT_LIST(y), NULL);
    cr_assert_eq(kt_graph_save(g, "a.ktg", options), KT_OK, "%s", kt_graph_error(g));
    kt_graph_load(between, "a.ktg");
    cr_assert_eq(kt_graph_save(between, "b.ktg", NULL), KT_OK, "%s", kt_graph_error(between));
    kt_graph_free(between);
    cr_assert_eq(kt_graph_load(loaded, "b.ktg"), KT_OK, "%s", kt_graph_error(loaded));
    kt_function_info info;
    cr_assert(kt_graph_function(loaded, 0, &info));
    return info.outputs.items[0];
}

static kt_tensor *by_w(kt_tensor *y) {
    kt_list variables = kt_variables(kt_tensor_graph(y));
    for (size_t i = 0; i < variables.count; i++)
        if (strcmp(kt_tensor_name(variables.items[i]), "w") == 0)
            return kt_gradients(y, KT_LIST(variables.items[i])).items[0];
    return NULL;
}

static void expect_number(kt_tensor *x, double expected) {
    double found = NAN;
    cr_assert_eq(kt_get_value(x, &found, sizeof found), KT_OK, "%s", kt_graph_error(loaded));
    cr_expect_float_eq(found, expected, 1e-12 * fmax(fabs(expected), 1), "%g is not %g", found,
                       expected);
}

static kt_tensor *with_rule(kt_tensor *y, kt_tensor *x, kt_gradient_rule *rule, void *user) {
    return kt_custom_gradient(KT_LIST(y), KT_LIST(x), rule, user).items[0];
}

/* The slope is the tensor `user`. */
static void scale_by(const kt_gradient_call *call, kt_tensor **gradients) {
    gradients[0] = kt_multiply(call->cotangents.items[0], call->user);
}

Test(rules, each_rule_within_a_rule_serves_one_more_order) {
    kt_tensor *y = reloaded(kt_sinh(w), NULL); /* whose rule builds a cosh, and so on */
    for (int order = 1; order <= 4; order++) {
        y = by_w(y);
        expect_number(y, order % 2 ? cosh(0.75) : sinh(0.75));
    }
    by_w(y);
    expect_error(loaded, "none of this order");
}

Test(rules, a_rule_that_reads_its_output_serves_every_order) {
    kt_tensor *original = kt_tan(w), *y = reloaded(original, NULL);
    for (int order = 1; order <= 5; order++) {
        double expected = 0;
        original = by_w(original);
        y = by_w(y);
        kt_get_value(original, &expected, sizeof expected);
        expect_number(y, expected);
    }
}

Test(rules, a_layer_normalization_has_its_first_two_derivatives) {
    kt_tensor *ramp = kt_constant(g, KT_F64, KT_SHAPE(1, 3), (double[]){1, 2, 4});
    kt_tensor *x = kt_layer_normalization(kt_sin(kt_multiply(ramp, w)), NULL, NULL, NULL);
    kt_tensor *original = kt_sum(kt_multiply(kt_softmax(x, NULL), ramp), NULL);
    kt_tensor *y = reloaded(original, NULL);
    for (int order = 1; order <= 2; order++) {
        double expected = 0;
        original = by_w(original);
        y = by_w(y);
        kt_get_value(original, &expected, sizeof expected);
        cr_expect_gt(fabs(expected), 0.01);
        expect_number(y, expected);
    }
}

Test(rules, a_rule_brings_the_values_and_variables_that_only_it_reads) {
    kt_tensor *gain = kt_variable(g, "gain", KT_F64, KT_SCALAR, (double[]){3}, NULL);
    kt_tensor *y = with_rule(kt_round(w), w, scale_by, kt_multiply(kt_exp(w), gain));
    y = reloaded(y, KT_GRAPH_SAVE(.function = "f"));
    expect_number(y, 1);
    expect_number(by_w(y), 3 * exp(0.75));
    expect_number(by_w(by_w(y)), 3 * exp(0.75));
}

/* The slope is 1, but its own slope is the cotangent's double, which only an inner rule reads. */
static void nest(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor *dy = call->cotangents.items[0];
    gradients[0] = with_rule(dy, call->inputs.items[0], scale_by, kt_add(dy, dy));
}

Test(rules, an_inner_rule_reads_the_cotangent_of_the_outer_one) {
    kt_tensor *y = reloaded(with_rule(w, w, nest, NULL), NULL);
    for (int factor = 2; factor <= 3; factor++) {
        kt_tensor *slope = by_w(kt_multiply(y, kt_full(loaded, KT_F64, KT_SCALAR, factor)));
        expect_number(slope, factor);
        expect_number(by_w(slope), 2 * factor);
    }
}

static void second_only(const kt_gradient_call *call, kt_tensor **gradients) {
    gradients[1] = kt_subtract(call->cotangents.items[0], call->cotangents.items[1]);
}

Test(rules, a_rule_may_have_several_outputs_and_leave_out_an_input) {
    kt_list y = kt_custom_gradient(KT_LIST(w, w), KT_LIST(w, kt_square(w)), second_only, NULL);
    kt_tensor *sum = kt_add(y.items[0], kt_add(y.items[1], y.items[1]));
    expect_number(by_w(reloaded(sum, NULL)), (1 - 2) * 2 * 0.75);
}

static int copy_number(const kt_op_call *call) {
    memcpy(call->outputs[0].data, call->inputs[0].data, sizeof(double));
    return 0;
}

static void ask_the_host(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor_type type = {KT_F64, KT_SCALAR};
    gradients[0] = kt_host_call(g, copy_number, call->cotangents, &type, 1, NULL).items[0];
}

static void refuse(const kt_gradient_call *call, kt_tensor **gradients) {
    (void)call, (void)gradients;
    kt_graph_fail(g, "not written yet");
}

Test(rules, a_graph_is_saved_without_the_rules_that_a_file_cannot_hold) {
    kt_tensor *y = with_rule(with_rule(kt_round(w), w, ask_the_host, NULL), w, refuse, NULL);
    y = reloaded(y, NULL);
    expect_text(read_whole("a.ktg").data, "keratin graph 1\n");
    expect_number(y, 1);
    by_w(y);
    expect_error(loaded, "has no rule for this custom gradient");
}

Test(rules, without_rules_the_version_is_1) {
    reloaded(kt_sinh(w), KT_GRAPH_SAVE(.no_gradient_rules = 1));
    expect_text(read_whole("a.ktg").data, "keratin graph 1\n");
    kt_graph_save(g, "a.ktg", NULL);
    expect_text(read_whole("a.ktg").data, "keratin graph 2\n");
}

Test(rules, they_nest_four_deep_at_most) {
    char source[1000] = "keratin graph 2\n%d0 = parameter \"x\" : f32[]\n";
    for (int i = 0; i < 5; i++)
        snprintf(source + strlen(source), 150,
                 "%%y%d = custom_gradient %%d%d outputs=1 rule=[] : (f32[])\n(%%d%d : f32[]) {\n",
                 i, i, i + 1);
    kt_graph_parse(loaded, source, strlen(source), NULL);
    expect_error(loaded, "the nesting of gradient rules");
}

Test(rules, a_rule_that_does_not_fit_its_node_is_refused) {
    static const struct {
        int version;
        const char *targets, *region, *message;
    } cases[] = {
        {1, "0", "(%d : f32[]) {\nyield %d", "line 3: custom_gradient has no attribute 'rule'"},
        {2, "0", "() {\nyield %x", "line 3: a rule takes a cotangent for each"},
        {2, "0", "(%d : f64[]) {\nyield %x", "line 3: a rule takes a cotangent for each"},
        {2, "1", "(%d : f32[]) {\nyield %d", "line 3: a rule lists inputs"},
        {2, "-1", "(%d : f32[]) {\nyield %d", "line 3: a rule lists inputs"},
        {2, "0,0", "(%d : f32[]) {\nyield %d, %d", "line 3: a rule lists inputs"},
        {2, "", "(%d : f32[]) {\nyield %d", "line 3: a rule lists inputs"},
        {2, "0", "(%d : f32[]) {\n%p = parameter \"p\" : f32[]\nyield %p",
         "inside a gradient rule"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char source[400];
        snprintf(source, sizeof source,
                 "keratin graph %d\n%%x = parameter \"x\" : f32[]\n"
                 "%%y = custom_gradient %%x, %%x outputs=1 rule=[%s] : (f32[])\n%s\n}\nend",
                 cases[i].version, cases[i].targets, cases[i].region);
        kt_graph_parse(loaded, source, strlen(source), NULL);
        expect_error(loaded, cases[i].message);
    }
}
