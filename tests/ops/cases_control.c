/* Variables, effects, branches, loops and custom calls. */
#include <string.h>

#include "ir/data_sizes.h"
#include "tests/ops/case.h"

/* The functions of a module share their variables, so the name tells the dtypes apart. */
static kt_tensor *variable(trial *t, const char *name, kt_ints shape) {
    const char *full = text_format(&t->g->memory, "%s_%s", name, dtype_short_name(t->dtype));
    kt_tensor *initial = test_random(t->g, t->dtype, shape, -9, 9, strlen(name));
    if (!kt_store_find(t->g->store, full)) {
        kt_array *value = kt_array_new(t->dtype, (int32_t)shape.count, shape.items, initial->data);
        kt_store_add(t->g->store, full, value);
        kt_array_release(value);
    }
    return ir_variable(t->g, initial->type, full);
}

CASE(variable, .dtypes = TAKES_ANY) {
    kt_tensor *v = variable(t, "v", KT_SHAPE(19));
    also_output(t, v);
    return ir_binary(OP_min, v, input(t, KT_SHAPE(t->n, 1)));
}

/* Compiled code may keep its own packed copy of the weights. */
CASE(variable_as_weights, .dtypes = TAKES_WIDE_FLOAT, .fill = FILL_EIGHTHS, .match = MATCH_CLOSE) {
    kt_tensor *w = variable(t, "w", KT_SHAPE(19, 5));
    return ir_dot(input(t, KT_SHAPE(t->n, 5)), KT_INTS(0, 2), w, KT_INTS(1, 2), 2);
}

CASE(assign, .dtypes = TAKES_ANY, .match = MATCH_VALUE, .has_no_gradient = true) {
    kt_tensor *v = variable(t, "v", KT_SHAPE(19));
    kt_tensor *largest = ir_reduce(OP_max, input(t, KT_SHAPE(t->n, 19)), KT_AXES(0));
    also_output(t, v);
    return ir_assign(ir_binary(OP_max, largest, ir_reverse(v, KT_AXES(0))), v->text);
}

CASE(assign_passes_its_value_on, .dtypes = TAKES_WIDE_FLOAT) {
    return ir_assign(input(t, KT_SHAPE(3)), variable(t, "v", KT_SHAPE(3))->text);
}

/* The product reads the weights that its own result goes on to replace. */
CASE(assign_after_a_product, .dtypes = TAKES_WIDE_FLOAT, .fill = FILL_EIGHTHS, .match = MATCH_CLOSE,
     .has_no_gradient = true) {
    kt_tensor *w = variable(t, "w", KT_SHAPE(35, 35));
    kt_tensor *small = ir_binary(OP_div, ir_unary(OP_round, w), ir_number_like(w, 8));
    kt_tensor *square = ir_dot(small, KT_INTS(0, 2), small, KT_INTS(2, 1), 2);
    also_output(t, ir_assign(ir_binary(OP_sub, w, square), w->text));
    return ir_dot(input(t, KT_SHAPE(t->n, 35)), KT_INTS(0, 2), small, KT_INTS(2, 1), 2);
}

/* Odd variants train. */
CASE(by_phase, .dtypes = TAKES_ANY, .variants = 2) {
    kt_tensor *training = input(t, KT_SHAPE(t->n));
    return ir_by_phase(training, input(t, KT_SHAPE(t->n)));
}

/* It takes as many elements as are positive. */
CASE(measure, .dtypes = TAKES_WIDE_FLOAT, .fill = FILL_EIGHTHS, .match = MATCH_CLOSE,
     .has_no_gradient = true) {
    kt_tensor *x = input(t, KT_SHAPE(t->n));
    kt_tensor *ones = ir_cast(ir_binary(OP_less, ir_number_like(x, 0), x), KT_I64);
    kt_dim count = ir_measure(ir_reduce(OP_add, ones, KT_AXES(0)), t->n);
    return ir_reduce(OP_add, ir_slice_axis(x, 0, 0, count), KT_AXES(0));
}

CASE(check, .dtypes = TAKES_ANY, .fill = FILL_EIGHTHS) {
    kt_tensor *x = input(t, KT_SHAPE(t->n));
    return ir_check(x, ir_binary(OP_equal, x, x), "is NaN");
}

CASE(print, .dtypes = TAKES_ANY, .prints = true) {
    return ir_print(ir_reverse(input(t, KT_SHAPE(2, t->n)), KT_AXES(1)), "x", 1);
}

/* Branches */

static void yield_largest(void *user, kt_results *results) {
    kt_tensor *const *x = user;
    kt_yield(results, KT_LIST(ir_binary(OP_max, x[0], x[1]), x[0]));
}

static void yield_reversed(void *user, kt_results *results) {
    kt_tensor *const *x = user;
    kt_yield(results, KT_LIST(x[1], ir_reverse(x[1], KT_AXES(0))));
}

static kt_list either_branch(trial *t) {
    kt_tensor *x[2] = {input(t, KT_SHAPE(t->n))};
    x[1] = input(t, KT_SHAPE(t->n));
    return kt_cond(other_input(t, KT_BOOL, FILL_ANY, KT_SCALAR), yield_largest, yield_reversed, x);
}

static kt_tensor *output_all(trial *t, kt_list results) {
    if (!results.count) return &t->g->poison;
    for (size_t i = 1; i < results.count; i++)
        also_output(t, results.items[i]);
    return results.items[0];
}

CASE(cond, .dtypes = TAKES_ANY) {
    return output_all(t, either_branch(t));
}

CASE(result, .dtypes = TAKES_WIDE_FLOAT) {
    return either_branch(t).items[1];
}

/* Scans */

static void rotate_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                        kt_results *results) {
    (void)user, (void)index;
    kt_tensor *a = carries.items[0], *b = carries.items[1];
    kt_yield(results,
             KT_LIST(ir_binary(OP_max, b, elements.items[0]), a, ir_reverse(a, KT_AXES(0))));
}

/* One carry becomes the other, over n steps. */
CASE(scan, .dtypes = TAKES_ANY) {
    kt_tensor *a = input(t, KT_SHAPE(5)), *b = input(t, KT_SHAPE(5));
    return output_all(t, kt_scan(t->g, rotate_step, NULL, KT_LIST(a, b),
                                 KT_LIST(input(t, KT_SHAPE(t->n, 5))), NULL));
}

static void recurrent_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                           kt_results *results) {
    kt_tensor *const *weights = user;
    kt_tensor *fed = ir_dot(elements.items[0], KT_INTS(0, 2), weights[0], KT_INTS(2, 1), 2);
    kt_tensor *kept = ir_dot(carries.items[0], KT_INTS(0, 2), weights[1], KT_INTS(2, 1), 2);
    kt_tensor *damped = ir_binary(OP_div, ir_binary(OP_add, fed, kept), ir_number_like(fed, 16));
    kt_tensor *state = ir_unary(OP_tanh, damped);
    kt_tensor *late = ir_binary(OP_less, ir_number_like(index, 1), index);
    kt_yield(results, KT_LIST(state, ir_select(late, state, fed)));
}

/* Forward with an open batch, and backward with an open length. */
CASE(scan_of_products, .dtypes = TAKES_WIDE_FLOAT, .variants = 2, .fill = FILL_SMOOTH,
     .match = MATCH_CLOSE) {
    kt_dim batch = t->variant ? 3 : t->n, steps = t->variant ? t->n : 3;
    kt_tensor *weights[2] = {input(t, KT_SHAPE(4, 19))};
    weights[1] = input(t, KT_SHAPE(19, 19));
    kt_tensor *state = input(t, KT_SHAPE(batch, 19));
    return output_all(t, kt_scan(t->g, recurrent_step, weights, KT_LIST(state),
                                 KT_LIST(input(t, KT_SHAPE(steps, batch, 4))),
                                 KT_SCAN(.reverse = t->variant)));
}

static void branching_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                           kt_results *results) {
    (void)elements;
    kt_tensor *x[] = {carries.items[0], user};
    kt_tensor *is_odd = ir_binary(OP_bit_and, index, ir_number_like(index, 1));
    kt_list chosen = kt_cond(is_odd, yield_largest, yield_reversed, x);
    kt_yield(results, KT_LIST(ir_binary(OP_sub, chosen.items[0], chosen.items[1])));
}

static void nested_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                        kt_results *results) {
    (void)user, (void)index;
    kt_list inner = kt_scan(index->graph, branching_step, elements.items[0], carries, KT_NO_TENSORS,
                            KT_SCAN(.length = 2));
    kt_yield(results, KT_LIST(ir_binary(OP_add, inner.items[0], carries.items[0]), inner.items[0]));
}

CASE(scan_of_scans_of_branches, .dtypes = TAKES_WIDE_FLOAT, .fill = FILL_EIGHTHS,
     .match = MATCH_VALUE) {
    kt_tensor *state = input(t, KT_SHAPE(t->n));
    return output_all(t, kt_scan(t->g, nested_step, NULL, KT_LIST(state),
                                 KT_LIST(input(t, KT_SHAPE(3, t->n))), NULL));
}

/* Loops */

static kt_tensor *has_turns_left(void *user, kt_list carries) {
    (void)user;
    return ir_binary(OP_less, ir_number_like(carries.items[0], 0), carries.items[0]);
}

static void take_turn(void *user, kt_list carries, kt_results *results) {
    kt_tensor *turns = carries.items[0], *a = carries.items[1], *b = carries.items[2];
    kt_yield(results, KT_LIST(ir_binary(OP_sub, turns, ir_number_like(turns, 1)),
                              ir_binary(OP_max, ir_reverse(b, KT_AXES(0)), user), a));
}

static kt_tensor *turn_taking(trial *t, const kt_while_loop_options *options) {
    kt_tensor *turns = other_input(t, KT_I8, FILL_INDEX, KT_SCALAR);
    kt_tensor *a = input(t, KT_SHAPE(t->n)), *b = input(t, KT_SHAPE(t->n));
    kt_tensor *floor = input(t, KT_SCALAR);
    return output_all(
        t, kt_while_loop(has_turns_left, take_turn, floor, KT_LIST(turns, a, b), options));
}

CASE(loop, .dtypes = TAKES_ANY, .fill = FILL_EIGHTHS, .has_no_gradient = true) {
    return turn_taking(t, NULL);
}

CASE(loop_with_a_limit, .dtypes = TAKES_WIDE_FLOAT, .fill = FILL_EIGHTHS) {
    return turn_taking(t, KT_WHILE_LOOP(.max_iterations = KT_SOME(4)));
}

/* Custom ops */

/* Gives the rows of its operand backward, and their number plus the attribute. */
static int reverse_rows(const kt_op_call *call) {
    const kt_buffer *x = &call->inputs[0];
    int64_t rows = x->shape[0];
    size_t row = x->shape[1] * kt_dtype_size(x->dtype);
    for (int64_t i = 0; i < rows; i++)
        memcpy((char *)call->outputs[0].data + i * row, (char *)x->data + (rows - 1 - i) * row,
               row);
    *(int64_t *)call->outputs[1].data = call->outputs[0].shape[0] + call->attributes[0];
    return call->input_count != 1 || call->output_count != 2 || call->attribute_count != 1;
}

CASE(custom_call, .dtypes = TAKES_ANY, .has_no_gradient = true) {
    kt_tensor *x = ir_transpose(input(t, KT_SHAPE(3, t->n)), KT_AXES(1, 0));
    kt_tensor *call = ir_custom_call(t->g, "reverse_rows", &(ir_callee){.kernel = reverse_rows},
                                     KT_LIST(x), KT_INTS(100), (ir_type[]){x->type, {KT_I64}}, 2);
    also_output(t, ir_result(call, 1));
    return ir_result(call, 0);
}

/* With one process, every collective is an identity. tests/distributed has the rest. */
CASE(collective, .dtypes = TAKES_FLOAT) {
    kt_tensor *x = input(t, KT_SHAPE(t->n, 3)), *y = input(t, KT_SHAPE(2));
    kt_list sums = kt_allreduce_list(KT_LIST(x, y), NULL);
    also_output(t, kt_broadcast(sums.items[1], 0));
    return kt_allgather(sums.items[0], kt_dim_add(t->g, t->n, 2)).values;
}

static void gradient_of_square(const kt_gradient_call *call, kt_tensor **gradients) {
    kt_tensor *x = call->inputs.items[0];
    gradients[0] = ir_binary(OP_mul, call->cotangents.items[0], ir_binary(OP_add, x, x));
}

CASE(custom_gradient, .dtypes = TAKES_FLOAT) {
    kt_tensor *x = input(t, KT_SHAPE(t->n)), *hidden = ir_unary(OP_stop_gradient, x);
    kt_list square = KT_LIST(ir_binary(OP_mul, hidden, hidden));
    return output_all(t, kt_custom_gradient(square, KT_LIST(x), gradient_of_square, NULL));
}
