/* What the suites for gradients and control flow share. Each test has a fresh graph `g`. */
#ifndef TESTS_GRADIENTS_COMMON_H
#define TESTS_GRADIENTS_COMMON_H

#include "ir/graph.h"
#include "tests/support/expect.h"

static kt_graph *g;

static void open_graph(void) {
    g = kt_graph_new();
}

static void close_graph(void) {
    cr_expect_null(kt_graph_error(g), "%s", kt_graph_error(g));
    kt_graph_free(g);
}

#define GRAPH_SUITE(name) TestSuite(name, .init = open_graph, .fini = close_graph)
#define VECTOR_OF(...) \
    test_constant(g, KT_F64, KT_SHAPE(VALUES(__VA_ARGS__).count), VALUES(__VA_ARGS__))

static inline kt_tensor *number(double value) {
    return kt_scalar(g, KT_F64, value);
}

/* Other values at each call, and the same ones in each run. */
static inline kt_tensor *noise(kt_ints shape) {
    return test_random(g, KT_F64, shape, -1, 1, g->node_count);
}

static inline kt_tensor *gradient_of(kt_tensor *loss, kt_tensor *x) {
    return kt_gradients(loss, KT_LIST(x)).items[0];
}

/* The nodes that `x` needs, outside any loop or branch. All its placeholders must be `inputs`. */
static inline kt_list nodes_for(kt_tensor *x, kt_list inputs) {
    const ir_region *body = ir_close_region(g, 0, inputs, KT_LIST(x), KT_NO_TENSORS);
    cr_assert_not_null(body, "%s", kt_graph_error(g));
    return body->nodes;
}

/* At any depth. */
static inline size_t count_ops(kt_list nodes, ir_op op) {
    size_t count = 0;
    FOR_EACH (node, nodes) {
        count += (*node)->op == op;
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            count += count_ops((*node)->regions[i]->nodes, op);
    }
    return count;
}

static inline size_t ops_for(kt_tensor *x, ir_op op) {
    return count_ops(nodes_for(x, KT_NO_TENSORS), op);
}

/* A host function that passes its f64 scalar on, and adds one to the int at `user`. */
static inline int count_call(const kt_op_call *call) {
    ++*(int *)call->user;
    *(double *)call->outputs[0].data = *(const double *)call->inputs[0].data;
    return 0;
}

static inline void pass_cotangent(const kt_gradient_call *call, kt_tensor **gradients) {
    gradients[0] = call->cotangents.items[0];
}

/* The scalar `x`, with `calls` counting how often it is computed. */
static inline kt_tensor *counted(kt_tensor *x, int *calls) {
    return kt_host_call(g, count_call, KT_LIST(x), &(kt_tensor_type){KT_F64, KT_SCALAR}, 1,
                        KT_HOST_CALL(.user = calls, .gradient = pass_cotangent))
        .items[0];
}

#endif
