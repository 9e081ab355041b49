/* Graphs and tensors in files. Checkpoints are in runtime.h. */
#ifndef KERATIN_IO_H
#define KERATIN_IO_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

typedef struct kt_graph_save_options {
    size_t size;
    const char *function; /* save this one alone, with the variables that it uses; default: all */
    int64_t no_gradient_rules; /* non-zero: neither call nor store custom gradients' rules */
} kt_graph_save_options;
#define KT_GRAPH_SAVE(...) KT_OPTIONS(kt_graph_save_options, __VA_ARGS__)

/* Writes the graph's functions to `path`, which ends in ".ktg", and its variables and large
 * constants to the ".safetensors" file of the same name. It calls the rule of each custom gradient,
 * to store what that builds. A host call cannot be saved. */
KT_API kt_status kt_graph_save(kt_graph *graph, const char *path,
                               const kt_graph_save_options *options);

/* Adds the functions and variables of a saved graph to `graph`, which has none of those names yet.
 * Register its custom ops first. An error gives the file, the line and the cause, and adds nothing.
 */
KT_API kt_status kt_graph_load(kt_graph *graph, const char *path);

/* The same for the text of a .ktg file in memory. The graph shares the arrays of `values`, which
 * may be NULL if the text names none. */
KT_API kt_status kt_graph_parse(kt_graph *graph, const char *source, size_t bytes,
                                kt_store *values);

/* kt_store_load for more formats than the runtime has room for: it also reads a NumPy .npz archive,
 * which it tells by its contents. */
KT_API kt_status kt_store_import(kt_store *store, const char *path, const kt_load_options *options,
                                 kt_message *error);

/* Reads a NumPy .npy file, in either order and either byte order, or a .npz archive of one array.
 * Returns NULL on failure, with the reason in `error` unless that is NULL. The caller releases the
 * array. */
KT_API kt_array *kt_npy_load(const char *path, kt_message *error);

/* Writes a .npy file, whole or not at all. NumPy has no bfloat16. `error` may be NULL. */
KT_API kt_status kt_npy_save(const char *path, const kt_buffer *value, kt_message *error);

/* A new array with the elements of `value` as `dtype`. A float type rounds them, but refuses to
 * turn a finite one into an infinity; any other must hold them exactly. Returns NULL on failure. */
KT_API kt_array *kt_array_convert(const kt_buffer *value, kt_dtype dtype, kt_message *error);

KT_END_DECLS
#endif
