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

/* The first line of a public function that returns a tensor: from tensors, or from a graph. */
#define API_OP(...)                        \
    API_BEGIN(NULL, KT_LIST(__VA_ARGS__)); \
    if (call.poison) return call.poison
#define API_SOURCE(graph)            \
    API_BEGIN(graph, KT_NO_TENSORS); \
    if (call.poison) return call.poison

/* Checks more tensors in the same way, such as optional ones or a callback's results. */
bool api_check(kt_graph *g, kt_list tensors);

/* Declares `name` as a copy of the caller's options, with zeros for what they lack. On an error the
 * graph has failed, so the function may run on and will return the poison. */
#define API_OPTIONS(type, name, options) \
    type name;                           \
    api_read_options(g, &(name), sizeof(name), options)
void api_read_options(kt_graph *g, void *local, size_t local_size, const void *options);

/* An axis that may count from the end. Fails, and gives 0, if there is none such. */
int api_axis(kt_graph *g, int64_t axis, int rank);

/* A user's callback makes public calls of its own, which take their own blame. Put it between these
 * two. */
ir_caller api_suspend(kt_graph *g);
void api_resume(kt_graph *g, ir_caller caller);

#endif
