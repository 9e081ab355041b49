/* The benchmark's models. They are a library of their own, so that any driver can load them.
 *
 * All are float32 with pinned sizes, and their variables have Keras's layouts. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include <keratin/keratin.h>

enum { WORKLOAD_CLASSES = 10 };

typedef enum {
    WORKLOAD_PRODUCT,   /* step(x, y) -> the product of two square matrices */
    WORKLOAD_TRAINING,  /* step(x, labels) -> the mean cross-entropy, with a step of Adam */
    WORKLOAD_INFERENCE, /* step(x) -> the model's output */
    WORKLOAD_LOOKUP     /* step(rows) -> a loss on those rows of a table, with a step of SGD */
} workload_kind;

typedef struct {
    const char *name;
    workload_kind kind;
    kt_tensor *(*model)(kt_tensor *x);
    kt_ints shape;    /* of x, or of the table */
    double megaflops; /* twice the multiply-adds of the step's products and convolutions */
    const kt_communicator *ranks; /* if set, they train it together */
} workload;

/* KT_SHAPE is an expression, and a table needs an initialiser. */
#define SHAPE(...) \
    { KT_ARRAY_OF(const int64_t, __VA_ARGS__) }

/* The placeholders and the result of a step. */
typedef struct {
    size_t input_count;
    kt_tensor *inputs[2];
    kt_tensor *output;
    int64_t index_limit; /* what the elements of an integer input stay below */
} workload_step;

/* NULL past the last. */
KT_API const workload *workload_at(size_t index);

/* The same for those that are too slow for every run. */
KT_API const workload *full_size_at(size_t index);

/* Finds those of both lists and of the sweep. NULL for an unknown name. */
KT_API const workload *workload_named(const char *name);

/* For a driver that is not in C. */
KT_API double workload_megaflops(const workload *w);

/* Builds the model in `g`, and declares the function "step". Any error is left in the graph. */
KT_API workload_step workload_build(const workload *w, kt_graph *g, bool dropout);

#endif
