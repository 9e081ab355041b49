/* Building cases, checking their gradients, and making sure that every op has one. */
#include "tests/ops/case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const op_case *all_cases;

void case_register(op_case *c) {
    c->next = all_cases;
    all_cases = c;
}

kt_tensor *other_input(trial *t, kt_dtype dtype, fill values, kt_ints shape) {
    size_t i = t->input_count++;
    if (i == MOST_INPUTS) cr_assert_fail("%s has too many inputs", t->of->name);
    const char *name = text_format(&t->g->memory, "input_%zu", i);
    t->fills[i] = values;
    t->inputs[i] = t->supplied ? t->supplied[i] : kt_placeholder(t->g, name, dtype, shape);
    return t->inputs[i];
}

kt_tensor *input(trial *t, kt_ints shape) {
    return other_input(t, t->dtype, t->of->fill, shape);
}

void also_output(trial *t, kt_tensor *x) {
    if (t->output_count == MOST_OUTPUTS) cr_assert_fail("%s has too many outputs", t->of->name);
    t->outputs[t->output_count++] = x;
}

kt_dim n_plus(const trial *t, int64_t more) {
    return kt_dim_add(t->g, t->n, more);
}

static void require_built(const trial *t) {
    if (kt_graph_error(t->g))
        cr_assert_fail("%s, variant %d, %s: %s", t->of->name, t->variant,
                       dtype_short_name(t->dtype), kt_graph_error(t->g));
}

void trial_build(trial *t) {
    t->match = t->of->match;
    also_output(t, t->of->build(t));
    require_built(t);
}

void trial_add_gradients(trial *t) {
    kt_tensor *outputs[MOST_OUTPUTS], *cotangents[MOST_OUTPUTS], *wrt[MOST_INPUTS];
    size_t output_count = 0, wrt_count = 0;
    for (size_t i = 0; i < t->input_count; i++) {
        if (!dtype_is_float(t->inputs[i]->type.dtype)) continue;
        wrt[wrt_count++] = t->inputs[i];
        if (t->fills[i] == FILL_ANY || t->fills[i] == FILL_NON_FINITE) t->fills[i] = FILL_EIGHTHS;
    }
    for (size_t i = 0; i < t->output_count; i++) {
        kt_tensor *y = t->outputs[i];
        if (!dtype_is_float(y->type.dtype)) continue;
        outputs[output_count] = y;
        cotangents[output_count++] = other_input(t, y->type.dtype, FILL_EIGHTHS, ir_shape(y));
    }
    kt_list gradients = kt_vjp((kt_list){output_count, outputs},
                               (kt_list){output_count, cotangents}, (kt_list){wrt_count, wrt});
    FOR_EACH (gradient, gradients)
        if (*gradient) also_output(t, *gradient);
    t->match = MATCH_CLOSE;
    require_built(t);
}

/* Gradients */

/* Builds a trial again with `floats` in place of its float inputs, and joins its float outputs. */
static kt_tensor *build_over(kt_list floats, void *context) {
    const trial *first = context;
    kt_tensor *supplied[MOST_INPUTS], *flat[MOST_OUTPUTS];
    for (size_t i = 0, taken = 0; i < first->input_count; i++) {
        kt_tensor *x = first->inputs[i];
        supplied[i] = x->type.dtype == KT_F64 ? floats.items[taken++] : x;
    }
    trial t = {first->of, first->g, first->dtype, first->variant, first->n, supplied};
    trial_build(&t);
    for (size_t i = 0; i < t.output_count; i++)
        flat[i] = ir_reshape(ir_cast(t.outputs[i], KT_F64),
                             KT_SHAPE(ir_element_count(t.g, &t.outputs[i]->type)));
    return ir_concatenate((kt_list){t.output_count, flat}, 0);
}

static kt_tensor *random_like(const trial *t, const kt_tensor *x, uint64_t seed) {
    kt_dtype dtype = x->type.dtype;
    if (dtype == KT_BOOL)
        return ir_cast(test_random(t->g, KT_U8, ir_shape(x), 0, 2, seed), KT_BOOL);
    if (dtype_is_integer(dtype)) return test_random(t->g, dtype, ir_shape(x), -2, 8, seed);
    return t->of->needs_positive ? test_random(t->g, dtype, ir_shape(x), 0.5, 2, seed)
                                 : test_random(t->g, dtype, ir_shape(x), -1.5, 1.5, seed);
}

static void check_gradients_at(const op_case *c, int variant, int64_t n) {
    trial t = {c, kt_graph_new(), KT_F64, variant, n};
    trial_build(&t);
    kt_tensor *floats[MOST_INPUTS];
    size_t count = 0;
    for (size_t i = 0; i < t.input_count; i++) {
        t.inputs[i] = random_like(&t, t.inputs[i], 1000 * n + 10 * variant + i);
        if (t.inputs[i]->type.dtype == KT_F64) floats[count++] = t.inputs[i];
    }
    const char *where =
        text_format(&t.g->memory, "%s, variant %d, n = %d", c->name, variant, (int)n);
    kt_dtype result = t.outputs[0]->type.dtype;
    if (result == KT_F64 || !dtype_is_float(result)) /* differences need every digit */
        expect_gradients_at(where, build_over, &t, (kt_list){count, floats}, 2);
    kt_graph_free(t.g);
}

void case_check_gradients(const op_case *c) {
    if (c->has_no_gradient || !(c->dtypes >> KT_F64 & 1)) return;
    if (c->prints) cr_assert(freopen("/dev/null", "w", stdout));
    setenv("KERATIN_EVAL", "interpreter", 1);
    static const int64_t sizes[] = {0, 1, 7};
    for (int variant = 0; variant < case_variants(c); variant++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            check_gradients_at(c, variant, sizes[i]);
}

/* Coverage */

static bool region_has(const ir_region *region, ir_op op) {
    if (op == OP_parameter) return region->parameters.count;
    FOR_EACH (node, region->nodes)
        if ((*node)->op == op) return true;
    return false;
}

/* A case counts for an op if it is named for it, and really builds it. */
static bool case_covers(const op_case *c, ir_op op) {
    size_t length = strlen(ir_ops[op].name);
    if (strncmp(c->name, ir_ops[op].name, length) != 0 ||
        (c->name[length] && c->name[length] != '_'))
        return false;
    bool found = false;
    for (int variant = 0; variant < case_variants(c) && !found; variant++) {
        trial t = {c, kt_graph_new(), 31 - __builtin_clz(c->dtypes), variant, 7};
        trial_build(&t);
        found = region_has(ir_close_region(t.g, 0, (kt_list){t.input_count, t.inputs},
                                           (kt_list){t.output_count, t.outputs}, KT_NO_TENSORS),
                           op);
        kt_graph_free(t.g);
    }
    return found;
}

Test(coverage, every_op_has_a_case) {
    for (ir_op op = 0; op < OP_COUNT; op++) {
        const op_case *c = all_cases;
        while (c && !case_covers(c, op))
            c = c->next;
        cr_expect_not_null(c, "op '%s' has no case", ir_ops[op].name);
    }
}
