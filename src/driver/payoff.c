/* Work is counted in elements interpreted, at a few nanoseconds each. */
#include "driver/payoff.h"

#include "ir/build.h"

enum {
    WORK_TO_START_A_NODE = 30,
    WORK_TO_COMPILE_A_MODULE = 3000000,
    WORK_TO_COMPILE_A_NODE = 100000,
    GUESSED_ITERATIONS = 1000,
};

static double at_most(const kt_tensor *node, kt_dim size) {
    return (double)dim_highest(&node->graph->dims, size);
}

static double element_count(const kt_tensor *node) {
    return (double)ir_most_elements(node);
}

static double work_of(const ir_region *region, size_t *node_count) {
    double total = 0;
    *node_count += region->nodes.count;
    FOR_EACH (item, region->nodes) {
        const kt_tensor *node = *item;
        double work = node->op == OP_constant || node->op == OP_variable ? 0 : element_count(node);
        if (node->op == OP_reduce || node->op == OP_fold) work = element_count(ir_input(node, 0));
        for (size_t axis = 0; node->op == OP_dot && axis < node->dot.left.count; axis++)
            if (node->dot.left.items[axis] >= node->type.rank)
                work *= at_most(node, ir_input(node, 0)->type.dims[axis]);
        for (int i = 0; i < 2 && node->regions[i]; i++)
            work += work_of(node->regions[i], node_count);
        if (node->op == OP_scan) work *= at_most(node, ir_single(node->scan.length));
        if (node->op == OP_loop) work *= GUESSED_ITERATIONS;
        total += WORK_TO_START_A_NODE + work;
    }
    return total;
}

bool pays_to_compile(const ir_function *function, double calls) {
    size_t node_count = 0;
    double work = work_of(function->body, &node_count);
    return work >= (WORK_TO_COMPILE_A_MODULE + WORK_TO_COMPILE_A_NODE * (double)node_count) / calls;
}
