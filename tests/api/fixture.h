/* A fresh graph for each test, and short ways to make its tensors. */
#ifndef TESTS_API_FIXTURE_H
#define TESTS_API_FIXTURE_H

#include "tests/support/expect.h"

extern kt_graph *g;

/* The second fails the test if the graph is left with an error. */
void open_graph(void);
void close_graph(void);
#define GRAPH_SUITE(name) TestSuite(name, .init = open_graph, .fini = close_graph)

kt_tensor *number(double value);
kt_tensor *vector_of(kt_dtype dtype, test_values values);
#define floats(...) vector_of(KT_F32, VALUES(__VA_ARGS__))
#define ints(...) vector_of(KT_I32, VALUES(__VA_ARGS__))

/* 0, 1, 2, ... as f32, in row-major order. */
kt_tensor *counting(kt_ints shape);

/* The value of `y`, as a constant, when the placeholder `x` is fed that of `fed`. */
kt_tensor *run_with(kt_tensor *y, kt_tensor *x, kt_tensor *fed);

/* Evaluating `x` fails with a message that contains `part`. */
#define expect_failure(x, part)     \
    do {                            \
        cr_expect_null(kt_eval(x)); \
        expect_error(g, part);      \
    } while (0)

#endif
