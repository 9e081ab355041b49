/* Which values lie on a differentiable path from the sources to the outputs. */
#ifndef FRONTEND_GRADIENT_PATHS_H
#define FRONTEND_GRADIENT_PATHS_H

#include "frontend/lists.h"

/* A node, or one result of a tuple. Several `result` nodes may read the same value. */
typedef struct ir_value {
    kt_tensor *node;
    size_t index;
} ir_value;

static inline ir_value value_of(kt_tensor *x) {
    return x->op == OP_result ? (ir_value){ir_input(x, 0), ir_single(x->result.index)}
                              : (ir_value){x, 0};
}

static inline const ir_type *value_type(ir_value value) {
    const kt_tensor *node = value.node;
    return ir_has_trait(node, IR_TUPLE) ? &node->results.items[value.index] : &node->type;
}

/* The paths run through branches and around loops, value by value. */
typedef struct paths {
    map places;
    tensor_vector nodes; /* those that pass a gradient on, at any depth, oldest first */
} paths;

/* No path leads through a node that is older than `first_id`. */
paths find_paths(arena *scratch, kt_list outputs, kt_list sources, uint32_t first_id);

bool is_on_path(const paths *found, ir_value value);
bool is_source(const paths *found, ir_value value);

/* Whether the value is on a path and is computed from another that is. */
bool passes_gradient(const paths *found, ir_value value);

#endif
