/* Asking a graph what it holds, such as one that came from a file. */
#ifndef KERATIN_INSPECT_H
#define KERATIN_INSPECT_H

#include "keratin/module.h"

KT_BEGIN_DECLS

/* A function as kt_function declared it. It lives as long as its graph. */
typedef struct kt_function_info {
    const char *name;
    kt_list inputs;
    kt_list outputs;
    kt_list updates;
    int64_t training;
    int64_t states;
} kt_function_info;

/* Reads one function, in the order of their declaring; false past the last. */
KT_API bool kt_graph_function(const kt_graph *graph, size_t index, kt_function_info *info);

/* The name that kt_function gave an output, or NULL. It lives as long as the graph. */
KT_API const char *kt_output_name(const kt_graph *graph, const char *function, size_t index);

/* Reads one named size and its maximum, which is 0 if it has none; false past the last. With the
 * name of a function it counts only the sizes which that uses, in the order that kt_call takes. */
KT_API bool kt_graph_size(kt_graph *graph, const char *function, size_t index, kt_pin *size);

/* All the graph's variables, oldest first, optimizer slots and random state among them. */
KT_API kt_list kt_variables(kt_graph *graph);

/* The number that `dim` is under these pins; -1 if it needs a named size that they lack. */
KT_API int64_t kt_dim_value(kt_graph *graph, kt_dim dim, const kt_pin *pins, size_t pin_count);

/* The type of `x` as messages show it, such as "f32[batch,10]". It lives as long as the graph. */
KT_API const char *kt_tensor_type_text(const kt_tensor *x);

/* The module's kernels and the data between them, in Graphviz's language. It lives as long as the
 * module, and is NULL unless that was compiled with `profile`. */
KT_API const char *kt_module_dot(const kt_module *module);

KT_END_DECLS
#endif
