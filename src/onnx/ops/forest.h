/* Decision trees, whichever op wrote them down, and their walk. */
#ifndef ONNX_OPS_FOREST_H
#define ONNX_OPS_FOREST_H

#include "onnx/ops/ml.h"

/* In the order of their numbers in TreeEnsemble. */
typedef enum { AT_MOST, BELOW, AT_LEAST, ABOVE, EQUAL, UNEQUAL, MEMBER, LEAF } tree_test;

typedef struct {
    tree_test test;
    int64_t feature;
    reals values;       /* the threshold, or the members */
    bool holds_for_nan; /* whatever the test says */
    size_t if_true, if_false;
} tree_node;

typedef struct {
    size_t leaf;
    int64_t target;
    double weight;
} tree_vote;

/* Nodes go by their places in the list, and several may share a child. */
typedef struct {
    VECTOR(tree_node) nodes;
    VECTOR(size_t) roots;
    VECTOR(tree_vote) votes;
    int64_t target_count;
    kt_combiner combiner; /* of the trees' votes */
} forest;

/* Each row's combined votes, as f64 [rows, targets]; 0 where there is none. `x` is f32 or f64. */
kt_tensor *forest_votes(const node *n, const forest *trees, kt_tensor *x);

#endif
