/* Functions, and compiling them: into this process, or into an object file. */
#ifndef KERATIN_MODULE_H
#define KERATIN_MODULE_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

typedef struct kt_function_options {
    size_t size;
    kt_list updates;  /* from kt_update or an optimizer */
    int64_t training; /* the learning phase, which is fixed for the function */
} kt_function_options;
#define KT_FUNCTION(...) KT_OPTIONS(kt_function_options, __VA_ARGS__)

/* Declares a function from placeholders to tensors. `name` must be a C identifier. Everything in a
 * call reads the variables as they were when it began; a call that fails changes none of them. */
KT_API kt_status kt_function(kt_graph *graph, const char *name, kt_list inputs, kt_list outputs,
                             const kt_function_options *options);

/* Fixes a named size for one compilation. */
typedef struct kt_pin {
    const char *name;
    int64_t value;
} kt_pin;

typedef struct kt_compile_options {
    size_t size;
    const char *function; /* compile this one alone; default: all */
    const kt_pin *pins;   /* a named size that is not pinned stays open */
    size_t pin_count;
    const char *cpu;             /* "native" (the default), "sse2", "avx2" or "avx512" */
    const kt_open_options *open; /* for kt_jit; the store defaults to the graph's */
    int64_t profile;             /* for kt_jit; non-zero: time every kernel */
} kt_compile_options;
#define KT_COMPILE(...) KT_OPTIONS(kt_compile_options, __VA_ARGS__)
#define KT_PINS(...)                       \
    .pins = (const kt_pin[]){__VA_ARGS__}, \
    .pin_count = sizeof((const kt_pin[]){__VA_ARGS__}) / sizeof(kt_pin)

/* A graph's functions, compiled and loaded. It may outlive the graph. */
typedef struct kt_module kt_module;

/* Compiles into this process. Returns NULL on failure; see kt_graph_error. */
KT_API kt_module *kt_jit(kt_graph *graph, const kt_compile_options *options);

/* Writes PATH.o and PATH.h, with the variables' present values as the initial ones. The last part
 * of the path must be a C identifier, and starts every exported name. */
KT_API kt_status kt_emit_object(kt_graph *graph, const char *path,
                                const kt_compile_options *options);

/* Calls a function. `sizes` has the open sizes that it uses, in the order of their naming, and may
 * be NULL if there are none. Outputs may not overlap inputs or each other. */
KT_API kt_status kt_call(kt_module *module, const char *function, const int64_t *sizes,
                         const void *const *inputs, void *const *outputs);
#define KT_SIZES(...) ((const int64_t[]){__VA_ARGS__})
#define KT_INPUTS(...) ((const void *const[]){__VA_ARGS__})
#define KT_OUTPUTS(...) ((void *const[]){__VA_ARGS__})

/* Why the last call failed, or NULL if it did not. */
KT_API const char *kt_module_error(const kt_module *module);

/* The module's variables, borrowed. */
KT_API kt_store *kt_module_store(const kt_module *module);

/* The bytes that the module holds for its calls, on one thread, beside the variables. */
KT_API size_t kt_module_memory(const kt_module *module);

/* One line of a profile: a kernel, or a chain of kernels that runs as one task. */
typedef struct kt_kernel_profile {
    const char *function;
    const char *description; /* the fused ops and their name scopes */
    double flops;            /* of one run, with open sizes at their maximum */
    double bytes;
    int64_t runs;
    double seconds; /* over all runs and threads */
} kt_kernel_profile;

/* Reads one line of the profile; false past the last. Runs and seconds stay 0 unless the module was
 * compiled with `profile`. */
KT_API bool kt_module_profile(const kt_module *module, size_t index, kt_kernel_profile *line);

/* Frees the code and the workspace. NULL is fine. */
KT_API void kt_module_free(kt_module *module);

KT_END_DECLS
#endif
