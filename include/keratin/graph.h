/* Graphs, tensors and sizes.
 *
 * A graph owns its tensors and keeps its first error. After an error every op returns a poison
 * tensor, so build the whole model, check once and free once. */
#ifndef KERATIN_GRAPH_H
#define KERATIN_GRAPH_H

#include "keratin/runtime.h"

KT_BEGIN_DECLS

typedef struct kt_graph kt_graph;
typedef struct kt_tensor kt_tensor;

/* A size: a plain number, or a handle from kt_dim_named and the arithmetic below. */
typedef int64_t kt_dim;

/* A shape, or a list of axes or counts. NULL `items` means "not given", which is not KT_EMPTY. */
typedef struct kt_ints {
    size_t count;
    const int64_t *items;
} kt_ints;

/* Tensors. A list that the library returns lives as long as its graph. */
typedef struct kt_list {
    size_t count;
    kt_tensor *const *items;
} kt_list;

/* An optional number, for the options where zero is a real value. Set one with KT_SOME. A value
 * other than zero counts without `is_set`, so that `.axis = 1` cannot come to mean something else.
 * A bare `.axis = 0` means "not given". The compiler warns of both. */
typedef struct kt_optional {
    double value;
    int64_t is_set;
} kt_optional;

/* An empty graph with a store of its own, or NULL if there is no memory. */
KT_API kt_graph *kt_graph_new(void);

/* An empty graph over `store`. A variable that the store already has keeps its value. */
KT_API kt_graph *kt_graph_new_with_store(kt_store *store);

/* Frees the graph and its tensors. Its store and the modules compiled from it live on. */
KT_API void kt_graph_free(kt_graph *graph);

/* The first error, or NULL. It names the op, the name scope and the shapes. */
KT_API const char *kt_graph_error(const kt_graph *graph);

/* Forgets the error, so that building can go on from the tensors made before it. */
KT_API void kt_graph_clear_error(kt_graph *graph);

/* Records an error of the caller's own, from a callback for example. */
KT_API void kt_graph_fail(kt_graph *graph, const char *message);

/* Zeroed memory that lives as long as the graph, for what an importer or a callback keeps beside
 * its tensors. NULL, with the graph failed, if there is none. */
KT_API void *kt_graph_alloc(kt_graph *graph, size_t bytes);

/* The graph's variables, borrowed. */
KT_API kt_store *kt_graph_store(const kt_graph *graph);

/* The graph that owns `x`. */
KT_API kt_graph *kt_tensor_graph(const kt_tensor *x);

/* The element type of `x`. */
KT_API kt_dtype kt_tensor_dtype(const kt_tensor *x);

/* The sizes of `x`, which live as long as its graph. */
KT_API kt_ints kt_tensor_shape(const kt_tensor *x);

/* The name of a placeholder or a variable; NULL for any other tensor. */
KT_API const char *kt_tensor_name(const kt_tensor *x);

/* A size that is chosen later: pinned when compiling, or passed at run time up to `maximum`. With a
 * maximum of 0 it has no bound and must be pinned. The same name gives the same size. */
KT_API kt_dim kt_dim_named(kt_graph *graph, const char *name, int64_t maximum);

/* Whether `dim` is a plain number. */
KT_API bool kt_dim_is_constant(kt_dim dim);

/* a + b. */
KT_API kt_dim kt_dim_add(kt_graph *graph, kt_dim a, kt_dim b);

/* a - b. */
KT_API kt_dim kt_dim_subtract(kt_graph *graph, kt_dim a, kt_dim b);

/* a * b. */
KT_API kt_dim kt_dim_multiply(kt_graph *graph, kt_dim a, kt_dim b);

/* a / b, rounded down, for a positive b. */
KT_API kt_dim kt_dim_divide(kt_graph *graph, kt_dim a, kt_dim b);

/* The smaller of a and b. */
KT_API kt_dim kt_dim_minimum(kt_graph *graph, kt_dim a, kt_dim b);

/* The larger of a and b. */
KT_API kt_dim kt_dim_maximum(kt_graph *graph, kt_dim a, kt_dim b);

/* A copy of `tensors` that lives as long as their graph, and that equal lists share. Its items are
 * NULL if none of them has a graph, or there is no memory. In C++, KT_LIST calls this. */
KT_API kt_list kt_list_copy(kt_list tensors);

KT_END_DECLS

/* Literals. In C they last as long as their block, and in C++ as long as they can be of use. */
#ifdef __cplusplus
inline kt_ints kt_ints_of(std::initializer_list<int64_t> items) {
    return kt_ints{items.size(), kt_lasting(items)};
}
inline kt_ints kt_ints_of_integers(std::initializer_list<kt_integer> items) {
    return kt_ints{items.size(), reinterpret_cast<const int64_t *>(kt_lasting(items))};
}
inline kt_list kt_list_of(std::initializer_list<kt_tensor *> items) {
    kt_list copy = kt_list_copy(kt_list{items.size(), items.begin()});
    return copy.items ? copy : kt_list{items.size(), kt_lasting(items)};
}
#define KT_INTS(...) kt_ints_of_integers({__VA_ARGS__})
#define KT_LIST(...) kt_list_of({__VA_ARGS__})
#define KT_EMPTY (kt_ints{0, kt_ints_of({0}).items})
#define KT_NO_TENSORS (kt_list{0, nullptr})
#define KT_SOME(value) (kt_optional{static_cast<double>(value), 1})
#else
#define KT_INTS(...) ((kt_ints){KT_ARRAY_OF(const int64_t, __VA_ARGS__)})
#define KT_LIST(...) ((kt_list){KT_ARRAY_OF(kt_tensor *const, __VA_ARGS__)})
#define KT_EMPTY ((kt_ints){0, (const int64_t[]){0}})
#define KT_NO_TENSORS ((kt_list){0, NULL})
#define KT_SOME(value) ((kt_optional){(value), 1})
#endif
#define KT_SHAPE KT_INTS
#define KT_AXES KT_INTS
#define KT_SCALAR KT_EMPTY

#endif
