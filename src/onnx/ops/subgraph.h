/* A graph that is an attribute of a node. */
#ifndef ONNX_OPS_SUBGRAPH_H
#define ONNX_OPS_SUBGRAPH_H

#include "onnx/ops/rules.h"

typedef VECTOR(kt_tensor *) tensors;
#define AS_LIST(list) ((kt_list){(list).count, (list).items})

typedef struct {
    node *n;
    const scope *home;
    const graph_proto *proto;
} subgraph;

subgraph node_subgraph(node *n, const char *name, size_t output_count);

/* Imports it once more, and returns its outputs. */
value **subgraph_import(const subgraph *s, value *const *arguments, size_t count);

/* One of those outputs, which is to leave a branch or a loop. */
kt_tensor *subgraph_result(const subgraph *s, value *const *outputs, size_t index);

/* The one element of a constant, or of what follows from sizes. NULL if it is not known. */
const kt_dim *value_only_element(importer *im, value *v);

#endif
