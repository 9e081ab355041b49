#include "tests/support/expect.h"

#include <string.h>

#include "ir/build.h"

enum { MISMATCHES_SHOWN = 3 };

kt_tensor *test_constant(kt_graph *g, kt_dtype dtype, kt_ints shape, test_values values) {
    ir_type type = ir_type_of(g, dtype, shape);
    cr_assert_eq(ir_element_count(g, &type), (kt_dim)values.count,
                 "%zu values do not fill the shape %s", values.count,
                 ir_print_type(SHORT_TEXT(128), g, &type));
    void *data = arena_alloc(&g->memory, values.count, kt_dtype_size(dtype));
    for (size_t i = 0; i < values.count; i++)
        scalar_store(dtype, data, (int64_t)i, scalar_from_double(dtype, values.items[i]));
    return ir_constant(g, type, data);
}

uint64_t test_next_random(uint64_t *state) {
    uint64_t z = *state += 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

double test_next_uniform(uint64_t *state, double low, double high) {
    return low + (high - low) * ldexp((double)(test_next_random(state) >> 11), -53);
}

kt_tensor *test_random(kt_graph *g, kt_dtype dtype, kt_ints shape, double low, double high,
                       uint64_t seed) {
    size_t count = dim_product(&g->dims, shape.items, shape.count);
    double *values = NEW_ARRAY(&g->memory, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = test_next_uniform(&seed, low, high);
    return test_constant(g, dtype, shape, (test_values){count, values});
}

double test_element(const kt_array *array, size_t index) {
    const kt_buffer *buffer = kt_array_buffer(array);
    cr_assert_lt(index * kt_dtype_size(buffer->dtype), kt_buffer_bytes(buffer));
    return scalar_to_double(buffer->dtype, scalar_load(buffer->dtype, buffer->data, index));
}

double test_flops(const kt_module *module) {
    double flops = 0;
    kt_kernel_profile line;
    for (size_t i = 0; kt_module_profile(module, i, &line); i++)
        flops += line.flops * line.repeats;
    return flops;
}

bool test_is_close(double actual, double expected, double tolerance) {
    if (isnan(expected)) return isnan(actual);
    if (isinf(expected)) return actual == expected;
    return fabs(actual - expected) <= tolerance * fmax(1, fabs(expected));
}

static void require_tensor(const char *where, const kt_tensor *x) {
    cr_assert(x && x->graph, "%s: the tensor is NULL, or was made from NULL", where);
    cr_assert_null(kt_graph_error(x->graph), "%s: %s", where, kt_graph_error(x->graph));
}

test_values test_eval_at(const char *where, kt_tensor *x) {
    require_tensor(where, x);
    kt_array *array = kt_eval(x);
    cr_assert_not_null(array, "%s: %s", where, kt_graph_error(x->graph));
    const kt_buffer *buffer = kt_array_buffer(array);
    size_t count = kt_buffer_bytes(buffer) / kt_dtype_size(buffer->dtype);
    double *values = NEW_ARRAY(&x->graph->memory, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = scalar_to_double(buffer->dtype, scalar_load(buffer->dtype, buffer->data, i));
    kt_array_release(array);
    return (test_values){count, values};
}

void expect_near_at(const char *where, kt_tensor *x, test_values expected, double tolerance) {
    test_values actual = test_eval_at(where, x);
    cr_expect_eq(actual.count, expected.count, "%s: %s does not have %zu elements", where,
                 TYPE_TEXT(x), expected.count);
    size_t shown = 0;
    for (size_t i = 0; actual.count == expected.count && i < actual.count; i++) {
        if (test_is_close(actual.items[i], expected.items[i], tolerance)) continue;
        cr_expect_fail("%s: element %zu of %s is %.17g, not %.17g", where, i, TYPE_TEXT(x),
                       actual.items[i], expected.items[i]);
        if (++shown == MISMATCHES_SHOWN) break;
    }
}

void expect_same_at(const char *where, kt_tensor *x, kt_tensor *expected, double tolerance) {
    test_values values = test_eval_at(where, expected);
    expect_type_at(where, x, kt_tensor_dtype(x), ir_shape(expected));
    expect_near_at(where, x, values, tolerance);
}

void expect_type_at(const char *where, const kt_tensor *x, kt_dtype dtype, kt_ints shape) {
    require_tensor(where, x);
    ir_type expected = ir_type_of(x->graph, dtype, shape);
    cr_expect(ir_type_equal(&x->type, &expected), "%s: the type is %s, not %s", where, TYPE_TEXT(x),
              ir_print_type(SHORT_TEXT(256), x->graph, &expected));
}

void expect_error_at(const char *where, kt_graph *g, const char *part) {
    const char *error = kt_graph_error(g);
    cr_expect(error && strstr(error, part), "%s: expected an error with \"%s\", but got: %s", where,
              part, error ? error : "none");
    kt_graph_clear_error(g);
}
