/* What the Criterion suites share: making tensors, and checking values, errors and gradients.
 *
 *   kt_tensor *x = test_constant(g, KT_F32, KT_SHAPE(2), VALUES(1, 4));
 *   expect_values(kt_prim_sqrt(x), VALUES(1, 2));
 */
#ifndef TESTS_SUPPORT_EXPECT_H
#define TESTS_SUPPORT_EXPECT_H

#include <criterion/criterion.h>
#include <math.h>

#include "keratin/keratin.h"

/* Elements in row-major order. */
typedef struct test_values {
    size_t count;
    const double *items;
} test_values;
#define VALUES(...) ((test_values){KT_ARRAY_OF(const double, __VA_ARGS__)})
#define NO_VALUES ((test_values){0, NULL})

/* A constant with the values cast to `dtype`. */
kt_tensor *test_constant(kt_graph *g, kt_dtype dtype, kt_ints shape, test_values values);

/* A constant of values in [low, high), which depend on `seed` alone. */
kt_tensor *test_random(kt_graph *g, kt_dtype dtype, kt_ints shape, double low, double high,
                       uint64_t seed);

/* A repeatable random sequence; any state is a seed. */
uint64_t test_next_random(uint64_t *state);
double test_next_uniform(uint64_t *state, double low, double high);

/* The elements of `x` as doubles, which live as long as its graph. Ends the test on an error. */
#define test_eval(x) test_eval_at(TEST_HERE, x)

/* Element `index` of an array, as a double. */
double test_element(const kt_array *array, size_t index);

/* Of one call of each function, with open sizes at their maximum. */
double test_flops(const kt_module *module);

/* Whether they differ by at most tolerance * max(1, |expected|). NaN matches NaN, and an infinity
 * matches itself. */
bool test_is_close(double actual, double expected, double tolerance);

/* Evaluates `x` and compares its elements; expect_values allows 1e-6. */
#define expect_near(x, values, tolerance) expect_near_at(TEST_HERE, x, values, tolerance)
#define expect_values(x, values) expect_near_at(TEST_HERE, x, values, 1e-6)

/* Evaluates both, and compares shapes and elements. */
#define expect_same(x, expected, tolerance) expect_same_at(TEST_HERE, x, expected, tolerance)

#define expect_type(x, dtype, shape) expect_type_at(TEST_HERE, x, dtype, shape)

/* The graph's error contains `part`. Clears it, so that the test can go on. */
#define expect_error(g, part) expect_error_at(TEST_HERE, g, part)

/* Holds the first and second gradients of `build`, by each of its inputs, to central differences.
 * Forward mode is held to the first. The inputs are f64 tensors that can be evaluated, away from
 * any kink of the function. `build` is given placeholders in their place, and returns an f64 tensor
 * of any shape. */
typedef kt_tensor *test_builder(kt_list inputs, void *context);
#define expect_gradients(build, context, inputs) \
    expect_gradients_at(TEST_HERE, build, context, inputs, 2)

/* The same for the first gradients alone. */
#define expect_first_gradients(build, context, inputs) \
    expect_gradients_at(TEST_HERE, build, context, inputs, 1)

/* The functions behind the macros, which blame the line `where`. */
#define TEST_HERE __FILE__ ":" TEST_QUOTE(__LINE__)
#define TEST_QUOTE(line) TEST_QUOTE_EXPANDED(line)
#define TEST_QUOTE_EXPANDED(line) #line
test_values test_eval_at(const char *where, kt_tensor *x);
void expect_near_at(const char *where, kt_tensor *x, test_values expected, double tolerance);
void expect_same_at(const char *where, kt_tensor *x, kt_tensor *expected, double tolerance);
void expect_type_at(const char *where, const kt_tensor *x, kt_dtype dtype, kt_ints shape);
void expect_error_at(const char *where, kt_graph *g, const char *part);
void expect_gradients_at(const char *where, test_builder *build, void *context, kt_list inputs,
                         int order);

#endif
