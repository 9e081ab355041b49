/* Functions, and compiling them: into this process, or into an object file. */
#ifndef KERATIN_MODULE_H
#define KERATIN_MODULE_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

typedef struct kt_function_options {
    size_t size;
    kt_list updates;  /* from kt_update or an optimizer */
    int64_t training; /* the learning phase, which is fixed for the function */
    int64_t states;   /* so many of the last outputs are the next values of the last inputs; a call
                         may give one buffer for both, and leaves it alone if it fails */
    const char *const *output_names; /* one for each output, for headers and listings; a name may be
                                        NULL, and those of states are not read */
} kt_function_options;
#define KT_FUNCTION(...) KT_OPTIONS(kt_function_options, __VA_ARGS__)

/* Declares a function from placeholders to tensors. `name` must be a C identifier. Everything in a
 * call reads the variables as they were when it began; a call that fails changes none of them. */
KT_API kt_status kt_function(kt_graph *graph, const char *name, kt_list inputs, kt_list outputs,
                             const kt_function_options *options);

/* A number for a named size, in one compilation. */
typedef struct kt_pin {
    const char *name;
    int64_t value;
} kt_pin;

/* A file that kt_emit_object wrote. */
typedef struct kt_object_file {
    const char *path;
    size_t bytes;
} kt_object_file;

/* What kt_emit_object did. It lives as long as the graph. */
typedef struct kt_object_report {
    const kt_object_file *files;
    size_t file_count;
    const char *target;    /* such as "x86_64-linux" */
    const char *cpus;      /* the levels that it has code for, such as "sse2, avx2, avx512" */
    size_t variable_bytes; /* in the store, which instances may share */
    size_t instance_bytes; /* for each instance, on one thread */
    size_t thread_bytes;   /* for each further thread of an instance */
    const char *link_line; /* a shell command that builds a program from main.c */

    /* For a microcontroller, where `instance_bytes` includes the variables; otherwise 0. */
    size_t flash_bytes; /* the code, the constants, and the most that the runtime adds */
    size_t stack_bytes; /* of the deepest call, without that of a custom op */
} kt_object_report;

typedef enum kt_emit {
    KT_EMIT_DEFAULT, /* PATH.o */
    KT_EMIT_LLVM,    /* PATH.ll in its place */
    KT_EMIT_ASM      /* PATH.s in its place */
} kt_emit;

/* What only kt_emit_object takes. Each flag is on if it is non-zero. */
typedef struct kt_object_options {
    size_t size;
    const char *target; /* one of docs/platforms.md, such as "aarch64-linux" or "wasm32", or its
                           usual triple; default: this machine */
    kt_emit emit;
    int32_t with_runtime;     /* also write keratin_rt.c and keratin_rt.h, in the same folder */
    int32_t external_weights; /* put the variables in PATH.safetensors, for NAME_load */
    int32_t shared;           /* also link a library with the runtime inside, by running $CC */
    int64_t self_test;        /* also write PATH_test.c, which checks the object on its target */
    const kt_object_report **report; /* receives the report after a success */
} kt_object_options;
#define KT_OBJECT(...) KT_OPTIONS(kt_object_options, __VA_ARGS__)

/* Is told of each stage of a compilation as it begins: `done` of `total` lie before it. */
typedef void kt_progress(void *user, const char *stage, int64_t done, int64_t total);

typedef struct kt_compile_options {
    size_t size;
    const char *function; /* compile this one alone; default: all */
    const kt_pin *pins;   /* a named size that is not pinned stays open */
    size_t pin_count;
    const kt_pin *maxima; /* for open sizes: lower than the declared one, or where there is none */
    size_t maximum_count;
    const char *cpu; /* a level such as "avx2" or "neon-dot", a CPU such as "znver3", "native"
                        (the JIT's default) or "all" (an object's: it picks a level on opening) */
    int64_t freeze;  /* non-zero: the variables that no compiled function writes become constants */
    kt_progress *progress;
    void *progress_user;

    /* For kt_jit alone. */
    const kt_open_options *open; /* the store and the communicator default to the graph's */
    int64_t profile;             /* non-zero: time every kernel */

    /* For kt_emit_object alone. */
    const kt_object_options *object;

    /* For kt_jit alone. Non-zero: take no memory for calls. The module tells its memory, its
     * kernels and its drawing, but cannot be called. */
    int64_t describe_only;

    /* Non-zero: allow faster algorithms whose results differ by more than the order of a sum. */
    int64_t fast_math;

    /* The most bytes that an instance may hold beside its variables, on one thread; default: no
     * limit. Values are computed again until it fits, and results keep their bits. */
    int64_t memory_budget;

    /* Non-zero: a function that updates float variables fails with KT_ERROR_CHECK, and changes
     * nothing, if an output such as the loss, or a variable's new value, is not finite. */
    int64_t check_finite;

    /* The bound of each size that depends on data, where its op gives none. */
    int64_t data_max;
} kt_compile_options;
#define KT_COMPILE(...) KT_OPTIONS(kt_compile_options, __VA_ARGS__)
#define KT_PINS(...) \
    .pins = KT_ITEMS_OF(kt_pin, __VA_ARGS__), .pin_count = KT_COUNT_OF(kt_pin, __VA_ARGS__)
#define KT_MAXIMA(...) \
    .maxima = KT_ITEMS_OF(kt_pin, __VA_ARGS__), .maximum_count = KT_COUNT_OF(kt_pin, __VA_ARGS__)

/* A graph's functions, compiled and loaded. It may outlive the graph. */
typedef struct kt_module kt_module;

/* Compiles into this process. Returns NULL on failure; see kt_graph_error. */
KT_API kt_module *kt_jit(kt_graph *graph, const kt_compile_options *options);

/* Keeps the machine code of what this graph compiles into the process in `folder`, for any process
 * to use again. NULL, the default, keeps none. The environment variable KERATIN_CACHE overrides it,
 * with a folder or "off". A folder that cannot be used costs only time. */
KT_API kt_status kt_set_cache_folder(kt_graph *graph, const char *folder);

/* Writes PATH.o and PATH.h, with the variables' present values as the initial ones. The last part
 * of the path must be a C identifier, and starts every exported name. */
KT_API kt_status kt_emit_object(kt_graph *graph, const char *path,
                                const kt_compile_options *options);

/* Calls a function. `sizes` has the open sizes that it uses, in the order of their naming, and may
 * be NULL if there are none. Outputs, but for next states, may overlap nothing. A next state that
 * scatters into the present one is written in place, and may overlap that alone. */
KT_API kt_status kt_call(kt_module *module, const char *function, const int64_t *sizes,
                         const void *const *inputs, void *const *outputs);
#ifndef __cplusplus
#define KT_SIZES(...) ((const int64_t[]){__VA_ARGS__})
#define KT_INPUTS(...) ((const void *const[]){__VA_ARGS__})
#define KT_OUTPUTS(...) ((void *const[]){__VA_ARGS__})
#else
#define KT_SIZES(...) (kt_literal_of<int64_t, kt_integer>({__VA_ARGS__}))
#define KT_INPUTS(...) (kt_literal_of<const void *, const void *>({__VA_ARGS__}))
#define KT_OUTPUTS(...) (kt_literal_of<void *, void *>({__VA_ARGS__}))

/* A call on one thread allocates nothing, so it reads those three where they are. */
inline kt_status kt_call_in_place(kt_module *module, const char *function,
                                  kt_borrowed<int64_t> sizes, kt_borrowed<const void *> inputs,
                                  kt_borrowed<void *> outputs) {
    return kt_call(module, function, sizes.items, inputs.items, outputs.items);
}
#define kt_call(...) kt_call_in_place(__VA_ARGS__)
#endif

/* The room that a function's output needs, with every size at its maximum; 0 if there is no such
 * output. One whose shape depends on data needs this much, and a call fills the start of it. */
KT_API size_t kt_output_bytes(const kt_module *module, const char *function, size_t index);

/* The real shape of an output that depends on data, after a call of its function has succeeded and
 * until the next. The items are NULL for any other output. */
KT_API kt_ints kt_output_shape(const kt_module *module, const char *function, size_t index);

/* Why the last call failed, or NULL if it did not. */
KT_API const char *kt_module_error(const kt_module *module);

/* The module's variables, borrowed. */
KT_API kt_store *kt_module_store(const kt_module *module);

/* kt_instance_publish, for a module. */
KT_API kt_status kt_module_publish(kt_module *module, const kt_store *variables);

/* The bytes that the module holds for its calls, on one thread, beside the variables. */
KT_API size_t kt_module_memory(const kt_module *module);

/* Frees that memory and keeps the code. The next call allocates it again, and only after that call
 * may variables be published. It refuses a module that lies in the caller's memory, has been
 * published to, or communicates with other ranks. */
KT_API kt_status kt_module_trim(kt_module *module);

/* One line of a profile: a kernel, or a chain of kernels that runs as one task. */
typedef struct kt_kernel_profile {
    const char *function;
    const char *description; /* the fused ops and their name scopes */
    double flops;            /* of one run, with open sizes at their maximum */
    double bytes;
    int64_t runs;
    double seconds; /* over all runs and threads */
    double repeats; /* its runs in one call, counting each branch and each `while` body once; 0 for
                       a kernel that runs only after the variables change */
} kt_kernel_profile;

/* Reads one line of the profile; false past the last. Runs and seconds stay 0 unless the module was
 * compiled with `profile`. */
KT_API bool kt_module_profile(const kt_module *module, size_t index, kt_kernel_profile *line);

/* Frees the code and the workspace. NULL is fine. */
KT_API void kt_module_free(kt_module *module);

KT_END_DECLS
#endif
