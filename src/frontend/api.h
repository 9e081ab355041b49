/* How a public function begins. */
#ifndef FRONTEND_API_H
#define FRONTEND_API_H

#include "ir/build.h"

typedef struct api_call {
    kt_graph *g; /* NULL if the arguments name none */
    ir_caller outer;
    kt_tensor *poison; /* set if the call cannot go on */
} api_call;

/* Checks that no tensor is NULL or of another graph, and reports errors against `orphan`'s name
 * until api_leave. The outermost public call keeps the blame, since it is the one the user wrote.
 */
api_call api_enter(const kt_tensor *orphan, kt_graph *g, kt_list tensors);
void api_leave(api_call *call);

/* Declares `g` and `call`. An op whose tensors are all NULL has no graph to report to, so it
 * returns an orphan: a poison that carries its name to the next call that has one. */
#define API_BEGIN(graph, tensors)                                                                \
    static const kt_tensor orphan = {.type.dtype = KT_F32, .text = __func__, .is_poison = true}; \
    __attribute__((cleanup(api_leave))) api_call call = api_enter(&orphan, graph, tensors);      \
    __attribute__((unused)) kt_graph *const g = call.g

/* What an op computes with when it is given `x`: itself, unless it is a variable that a stateless
 * or an autocast scope replaces. NULL stays NULL. */
kt_tensor *api_read(kt_tensor *x);

/* The same for a checked list. The result lives in the graph, and is empty after an error. */
kt_list api_read_list(kt_graph *g, kt_list tensors);

/* Replaces each of up to eight tensor variables by its api_read. */
#define API_READ(...) API_READ_8(__VA_ARGS__, API_SPARES, API_SPARES, )
#define API_READ_8(...) API_READ_FIRST_8(__VA_ARGS__)
#define API_SPARES                                                        \
    (kt_tensor *){0}, (kt_tensor *){0}, (kt_tensor *){0}, (kt_tensor *) { \
        0                                                                 \
    }
#define API_READ_FIRST_8(a, b, c, d, e, f, g, h, ...) \
    api_read_all((kt_tensor **const[]){&(a), &(b), &(c), &(d), &(e), &(f), &(g), &(h), NULL})
void api_read_all(kt_tensor **const *operands);

/* The first line of a public function that returns a tensor: from tensors, or from a graph. API_OP
 * reassigns its arguments, so the scopes work without any composition knowing of them. */
#define API_OP(...)                        \
    API_BEGIN(NULL, KT_LIST(__VA_ARGS__)); \
    if (call.poison) return call.poison;   \
    API_READ(__VA_ARGS__)
#define API_SOURCE(graph)            \
    API_BEGIN(graph, KT_NO_TENSORS); \
    if (call.poison) return call.poison

/* How a public function that returns a status ends. */
static inline kt_status api_status(kt_graph *g) {
    return g && !ir_failed(g) ? KT_OK : KT_ERROR_GRAPH;
}

/* Checks more tensors in the same way, such as optional ones or a callback's results. */
bool api_check(kt_graph *g, kt_list tensors);

/* Checks and reads a tensor that may be NULL, and stays so. Gives the poison after an error. */
kt_tensor *api_optional(kt_graph *g, kt_tensor *x);

/* Whether a caller's list can be read, and has one value for each axis at most. Fails if not. */
bool api_check_ints(kt_graph *g, kt_ints list, const char *what);

/* Declares `name` as a copy of the caller's options, with zeros for what they lack. On an error the
 * graph has failed, so the function may run on and will return the poison. */
#define API_OPTIONS(type, name, options) \
    type name;                           \
    api_read_options(g, &(name), sizeof(name), options)
void api_read_options(kt_graph *g, void *local, size_t local_size, const void *options);

static inline bool is_given(kt_optional option) {
    return option.is_set || option.value != 0;
}

/* An axis that may count from the end. Fails, and gives 0, if there is none such. */
int api_axis(kt_graph *g, int64_t axis, int rank);

/* The same for an axis that is `usual` unless it is set. */
int api_optional_axis(kt_graph *g, kt_optional axis, int usual, int rank);

/* The same for a list of distinct axes, kept in `storage`. Empty after an error. */
kt_ints api_axes(kt_graph *g, kt_ints axes, int rank, int64_t storage[KT_MAX_RANK]);

/* A user's callback makes public calls of its own, which take their own blame. Put it between these
 * two. */
ir_caller api_suspend(kt_graph *g);
void api_resume(kt_graph *g, ir_caller caller);

#endif
