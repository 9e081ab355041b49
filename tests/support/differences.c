/* Gradients against central differences. */
#include <string.h>

#include "ir/build.h"
#include "keratin/gradients.h"
#include "tests/support/expect.h"

static const double STEP = 1e-5, TOLERANCE = 1e-6;

/* A larger input has this many of its elements checked singly, and all of them at once. */
enum { ELEMENTS_CHECKED = 12 };

typedef struct {
    const char *where;
    kt_graph *g;
    kt_list placeholders;
    kt_buffer *point;
    int order;
    uint64_t random;
} check;

/* A scalar that depends on every element in its own way. NULL tensors count as zeros. */
static kt_tensor *weighted_sum(check *c, kt_list tensors) {
    kt_tensor *total = ir_number(c->g, KT_F64, 0);
    FOR_EACH (x, tensors) {
        if (!*x) continue;
        kt_dim count = ir_element_count(c->g, &(*x)->type);
        kt_tensor *weights =
            test_random(c->g, KT_F64, KT_SHAPE(count), 0.5, 1.5, test_next_random(&c->random));
        kt_tensor *flat = ir_reshape(*x, KT_SHAPE(count));
        total = ir_binary(OP_add, total, ir_dot(flat, KT_INTS(0), weights, KT_INTS(0), 0));
    }
    return total;
}

static const char *declare(check *c, kt_tensor *output) {
    const char *name = text_format(&c->g->memory, "checked_%zu", c->g->functions.count);
    kt_function(c->g, name, c->placeholders, KT_LIST(output), NULL);
    return name;
}

static kt_array *run(check *c, const char *function) {
    kt_array *result;
    kt_status status = kt_run(c->g, function, c->point, c->placeholders.count, &result, 1, NULL);
    cr_assert_eq(status, KT_OK, "%s: %s", c->where, kt_graph_error(c->g));
    return result;
}

static double loss_after_step(check *c, const char *loss, size_t input, test_values direction,
                              double step) {
    const double *original = c->point[input].data;
    double *moved = NEW_ARRAY(&c->g->memory, double, direction.count);
    for (size_t i = 0; i < direction.count; i++)
        moved[i] = original[i] + step * direction.items[i];
    c->point[input].data = moved;
    kt_array *result = run(c, loss);
    c->point[input].data = (void *)original;
    double value = test_element(result, 0);
    kt_array_release(result);
    return value;
}

static bool check_direction(check *c, const char *loss, size_t input, const double *gradient,
                            test_values direction, const char *along) {
    double ahead = loss_after_step(c, loss, input, direction, STEP);
    double behind = loss_after_step(c, loss, input, direction, -STEP);
    double measured = (ahead - behind) / (2 * STEP), derived = 0;
    for (size_t i = 0; i < direction.count; i++)
        derived += gradient[i] * direction.items[i];
    double rounding = 1e-14 * fabs(ahead) / STEP;
    bool agrees = isfinite(measured) && test_is_close(derived, measured, TOLERANCE + rounding);
    cr_expect(agrees, "%s: gradient of order %d by input %zu, along %s: %.12g, but measured %.12g",
              c->where, c->order, input, along, derived, measured);
    return agrees;
}

static void check_input(check *c, const char *loss, size_t input, kt_tensor *gradient) {
    const ir_type *type = &c->placeholders.items[input]->type;
    size_t count = ir_element_count(c->g, type);
    if (!gradient) gradient = ir_full(c->g, *type, 0);
    expect_type_at(c->where, gradient, KT_F64, (kt_ints){type->rank, type->dims});
    kt_array *array = run(c, declare(c, gradient));
    const double *derived = arena_copy(&c->g->memory, kt_array_buffer(array)->data, count, 8);
    kt_array_release(array);

    double *items = NEW_ARRAY(&c->g->memory, double, count);
    test_values direction = {count, items};
    for (size_t k = 0; k < MIN(count, ELEMENTS_CHECKED); k++) {
        size_t i = count > ELEMENTS_CHECKED ? k * (count - 1) / (ELEMENTS_CHECKED - 1) : k;
        items[i] = 1;
        if (!check_direction(c, loss, input, derived, direction,
                             text_format(&c->g->memory, "element %zu", i)))
            return;
        items[i] = 0;
    }
    for (size_t i = 0; i < count; i++)
        items[i] = test_next_uniform(&c->random, -1, 1);
    if (count) check_direction(c, loss, input, derived, direction, "a random direction");
}

/* Forward mode, along a random direction of all the inputs at once, against the gradients. */
static void check_tangent(check *c, kt_tensor *loss, kt_list gradients) {
    kt_tensor **directions = NEW_ARRAY(&c->g->memory, kt_tensor *, gradients.count);
    kt_tensor *zero = ir_number(c->g, KT_F64, 0), *expected = zero;
    for (size_t i = 0; i < gradients.count; i++) {
        kt_ints shape = ir_shape(c->placeholders.items[i]);
        directions[i] = test_random(c->g, KT_F64, shape, -1, 1, i);
        if (gradients.items[i])
            expected =
                kt_add(expected, kt_sum(kt_multiply(gradients.items[i], directions[i]), NULL));
    }
    kt_tensor *tangent =
        kt_jvp(KT_LIST(loss), c->placeholders, (kt_list){gradients.count, directions}).items[0];
    kt_array *both =
        run(c, declare(c, kt_stack(KT_LIST(tangent ? tangent : zero, expected), NULL)));
    cr_expect(test_is_close(test_element(both, 0), test_element(both, 1), TOLERANCE),
              "%s: forward mode gives %.12g, but reverse mode %.12g", c->where,
              test_element(both, 0), test_element(both, 1));
    kt_array_release(both);
}

void expect_gradients_at(const char *where, test_builder *build, void *context, kt_list inputs,
                         int order) {
    kt_graph *g = kt_tensor_graph(inputs.items[0]);
    kt_tensor **placeholders = NEW_ARRAY(&g->memory, kt_tensor *, inputs.count);
    check c = {
        where, g, {inputs.count, placeholders}, NEW_ARRAY(&g->memory, kt_buffer, inputs.count)};
    for (size_t i = 0; i < inputs.count; i++) {
        test_values values = test_eval_at(where, inputs.items[i]);
        const ir_type *type = &inputs.items[i]->type;
        cr_assert_eq(type->dtype, KT_F64, "%s: input %zu is not f64", where, i);
        placeholders[i] = ir_parameter(g, *type, text_format(&g->memory, "input_%zu", i));
        c.point[i] = (kt_buffer){KT_F64, type->rank, type->dims, (void *)values.items};
    }

    kt_list outputs = KT_LIST(build(c.placeholders, context));
    cr_assert_not_null(outputs.items[0], "%s: the builder gave NULL", where);
    for (c.order = 1; c.order <= order; c.order++) {
        kt_tensor *loss = weighted_sum(&c, outputs);
        outputs = kt_gradients(loss, c.placeholders);
        const char *name = declare(&c, loss);
        cr_assert_null(kt_graph_error(g), "%s: %s", where, kt_graph_error(g));
        for (size_t i = 0; i < inputs.count; i++)
            check_input(&c, name, i, outputs.items[i]);
        if (c.order == 1) check_tangent(&c, loss, outputs);
    }
}
