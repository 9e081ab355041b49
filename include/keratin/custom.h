/* Gradients and ops of the user's own, and calls into the host program. */
#ifndef KERATIN_CUSTOM_H
#define KERATIN_CUSTOM_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* What a gradient rule receives. */
typedef struct kt_gradient_call {
    kt_list inputs;
    kt_list outputs;
    kt_list cotangents; /* one for each output; zeros where the loss does not depend on it */
    kt_ints attributes; /* of a registered op */
    void *user;
} kt_gradient_call;

/* Builds the gradient by each input into `gradients`, with the input's type; an entry left NULL
 * means no gradient. It is called whenever a gradient is asked for through its op, and by
 * kt_graph_save, so `user` must last until then. Beside those in `call`, it may use any tensor that
 * the forward pass could. */
typedef void kt_gradient_rule(const kt_gradient_call *call, kt_tensor **gradients);

/* Returns `outputs` unchanged, but their gradient goes to `inputs` by `rule`, and to nothing else
 * that they were computed from. Gradient: by inputs. */
KT_API kt_list kt_custom_gradient(kt_list outputs, kt_list inputs, kt_gradient_rule *rule,
                                  void *user);

/* Collects the types of an op's outputs, and lasts until the shape rule returns. */
typedef struct kt_op_outputs kt_op_outputs;

/* Declares the next output. The shape is copied, and may have open sizes. */
KT_API void kt_declare_output(kt_op_outputs *outputs, kt_dtype dtype, kt_ints shape);

/* What a shape rule receives. */
typedef struct kt_shape_call {
    kt_graph *graph;
    kt_list inputs;
    kt_ints attributes;
    void *user;
} kt_shape_call;

/* Declares at least one output, or rejects the inputs with kt_graph_fail. */
typedef void kt_shape_rule(const kt_shape_call *call, kt_op_outputs *outputs);

/* For shape rules: fails the graph if two sizes differ. Open sizes are compared when they are
 * known. `what` is the subject of the message, such as "the batch sizes". */
KT_API bool kt_require_equal_sizes(kt_graph *graph, kt_dim a, kt_dim b, const char *what);

typedef struct kt_op_options {
    size_t size;
    const char *symbol;         /* the kernel's name in an object file; default: the op's name */
    kt_gradient_rule *gradient; /* without this or the mark, asking for a gradient is an error */
    int64_t not_differentiable; /* non-zero: a path through the op gives no gradient */
    int64_t has_effects;        /* non-zero: calls keep their order and are never merged */
    void *user;                 /* for the rules, and for the kernel except in an object file */
} kt_op_options;
#define KT_OP(...) KT_OPTIONS(kt_op_options, __VA_ARGS__)

/* Adds an op to the graph's registry. The name is a C identifier that no other op has. */
KT_API kt_status kt_register_op(kt_graph *graph, const char *name, kt_shape_rule *shape,
                                kt_op_kernel *kernel, const kt_op_options *options);

/* Applies a registered op. Its rules and its kernel receive `attributes`, which are plain numbers
 * from -2^60 up. The list is empty after an error. Gradient: as the op was registered. */
KT_API kt_list kt_apply_op(kt_graph *graph, const char *name, kt_list inputs, kt_ints attributes);

/* The type of a tensor that is yet to be made. */
typedef struct kt_tensor_type {
    kt_dtype dtype;
    kt_ints shape;
} kt_tensor_type;

typedef struct kt_host_call_options {
    size_t size;
    const char *name;           /* for messages; default: "host_call" */
    void *user;                 /* for the function and the gradient */
    kt_gradient_rule *gradient; /* without this or the mark, asking for a gradient is an error */
    int64_t not_differentiable; /* non-zero: a path through the call gives no gradient */
} kt_host_call_options;
#define KT_HOST_CALL(...) KT_OPTIONS(kt_host_call_options, __VA_ARGS__)

/* Calls a function of this process whenever one of its outputs, of which it has at least one, is
 * needed. Host calls, prints and checks take place in the order of their making. An object file
 * cannot hold one. The list is empty after an error. Gradient: as the options say. */
KT_API kt_list kt_host_call(kt_graph *graph, kt_op_kernel *function, kt_list inputs,
                            const kt_tensor_type *outputs, size_t output_count,
                            const kt_host_call_options *options);

/* A library of ops exports a function of this type named `keratin_register_ops`, which calls
 * kt_register_op for each of them. */
typedef kt_status kt_op_library_entry(kt_graph *graph);

/* Loads a shared object and registers its ops. It stays loaded until the process ends, since a
 * module may outlive the graph. */
KT_API kt_status kt_load_op_library(kt_graph *graph, const char *path);

KT_END_DECLS
#endif
