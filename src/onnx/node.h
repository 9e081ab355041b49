/* A node as its rule sees it. Each reader refuses what is missing or of the wrong kind. */
#ifndef ONNX_NODE_H
#define ONNX_NODE_H

#include "onnx/importer.h"

#define ATTRIBUTE_TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

/* After a reference to an attribute of the enclosing call has been followed. */
typedef struct {
    const char *name;
    const attribute_proto *proto;
    const scope *home; /* where the names of a graph are looked up */
    bool is_read;      /* one that no rule reads is refused */
} attribute;

typedef struct node {
    importer *im;
    kt_graph *g;
    const node_proto *proto;
    const struct op *op; /* NULL for a call */
    int64_t opset;
    VECTOR(attribute) attributes;
    value **inputs; /* NULL where one is left out */
    value **outputs;
    size_t input_count, output_count;
} node;

#define REQUIRE(n, condition, ...) ((condition) ? (void)0 : onnx_refuse((n)->im, __VA_ARGS__))

/* Inputs */

bool node_has(const node *n, size_t index);
value *node_value(const node *n, size_t index);
kt_tensor *node_input(const node *n, size_t index);

/* NULL if it is left out. */
kt_tensor *node_optional(const node *n, size_t index);

/* Also refuses any other rank. */
kt_tensor *node_input_of_rank(const node *n, size_t index, size_t least, size_t most);

/* The elements of an input that decides a shape, which may be open sizes. */
kt_ints node_sizes(const node *n, size_t index);
kt_dim node_size(const node *n, size_t index);

/* The same for `count` numbers of any kind. */
const double *node_numbers(const node *n, size_t index, size_t count);

/* What older opsets have as an attribute, and newer ones as an input. NULL items if neither. */
kt_ints node_sizes_or_ints(node *n, size_t index, const char *name);

/* Attributes. Integers are within 32 bits, so that a rule may compute with them. */

attribute *node_find_attribute(const node *n, const char *name);

/* NULL if it is left out. */
const attribute_proto *node_attribute(node *n, const char *name, int type);

int64_t node_int(node *n, const char *name, int64_t usual);
int64_t node_required_int(node *n, const char *name);
double node_float(node *n, const char *name, double usual);
const char *node_string(node *n, const char *name, const char *usual);

/* NULL items if it is left out. */
kt_ints node_ints(node *n, const char *name);

typedef struct {
    size_t count;
    const double *items;
} reals;

/* A list of floats; empty if it is left out. */
reals node_reals(node *n, const char *name);

/* The position of a string among `choices`, which end with NULL and begin with the default. */
int node_choice(node *n, const char *name, const char *const *choices);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An element type; `usual` if it is left out or 0. */
kt_dtype node_dtype(node *n, const char *name, kt_dtype usual);

/* An axis that may count from the end. */
size_t node_axis(const node *n, int64_t axis, size_t rank);

/* Outputs. A rule returns the first, or sets it and returns NULL. */

bool node_wants(const node *n, size_t index);

/* Has no effect on an output that the node lacks. */
void node_set(node *n, size_t index, kt_tensor *tensor);

/* Runs the rule of the node's op. */
void node_apply(node *n);

#endif
