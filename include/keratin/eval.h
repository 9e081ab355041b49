/* Getting values without managing a module.
 *
 * Small work goes to the interpreter, and large work is compiled. The choice is made before the
 * first call on a set of shapes and never changes, so every call gives the same bits. The
 * environment variable KERATIN_EVAL, set to "interpreter" or "jit", forces one way. A failure sets
 * the graph's error and changes no variable. One thread at a time may use a graph. */
#ifndef KERATIN_EVAL_H
#define KERATIN_EVAL_H

#include "keratin/module.h"

KT_BEGIN_DECLS

/* The value of a tensor that needs no placeholder, in the graph's learning phase, or NULL on
 * failure. The updates that it is computed from take place. The caller releases the array. */
KT_API kt_array *kt_eval(kt_tensor *x);

/* Evaluates several tensors in one call, so that they see the same variables and random draws.
 * `values` receives a new array for each, or NULLs on failure. */
KT_API kt_status kt_eval_list(kt_list tensors, kt_array **values);

typedef struct kt_run_options {
    size_t size;
    const kt_pin *pins; /* the named sizes that the inputs' shapes do not give; see KT_PINS */
    size_t pin_count;
    int64_t compile;        /* non-zero: compile, however small the work */
    int64_t expected_calls; /* on these shapes; more make compiling pay sooner; default 200 */
    int64_t fast_math;      /* as in kt_compile_options, for work that is compiled */
    int64_t data_max;       /* as in kt_compile_options */
} kt_run_options;
#define KT_RUN(...) KT_OPTIONS(kt_run_options, __VA_ARGS__)

/* Runs a function that kt_function declared, with its named sizes read from the inputs' shapes.
 * `outputs` receives new arrays, or NULLs on failure. The graph keeps the code that it compiled for
 * the shapes used most recently. */
KT_API kt_status kt_run(kt_graph *graph, const char *function, const kt_buffer *inputs,
                        size_t input_count, kt_array **outputs, size_t output_count,
                        const kt_run_options *options);

KT_END_DECLS
#endif
