/* A fresh graph `g` for each test of a suite, and short ways to make its inputs. */
#ifndef TESTS_NN_FIXTURE_H
#define TESTS_NN_FIXTURE_H

#include "../support/expect.h"

static kt_graph *g;
static uint64_t noise_seed;

static void open_graph(void) {
    g = kt_graph_new();
}

static void close_graph(void) {
    kt_graph_free(g);
}

#define SUITE(name) TestSuite(name, .init = open_graph, .fini = close_graph)
#define VECTOR_OF(dtype, ...) \
    test_constant(g, dtype, KT_SHAPE((int64_t)VALUES(__VA_ARGS__).count), VALUES(__VA_ARGS__))
#define F32(...) VECTOR_OF(KT_F32, __VA_ARGS__)
#define F64(...) VECTOR_OF(KT_F64, __VA_ARGS__)

/* Different f64 values in [-1, 1) at each call. */
static inline kt_tensor *noise(kt_ints shape) {
    return test_random(g, KT_F64, shape, -1, 1, ++noise_seed);
}

static inline kt_tensor *gradient(kt_tensor *y, kt_tensor *x) {
    return kt_gradients(y, KT_LIST(x)).items[0];
}

#endif
