/* Compiling functions to object code, which the JIT and the object file share. */
#ifndef DRIVER_COMPILE_H
#define DRIVER_COMPILE_H

#include "codegen/module.h"
#include "keratin/module.h"

typedef struct compilation {
    kt_graph *errors;
    const ir_function *functions;
    size_t function_count;
    kt_compile_options options;
    const platform *system;
    module_plan plan; /* the caller sets its name and its kind */

    /* Takes the emitted module from here, and appends to `error` if it cannot. */
    void (*finish)(struct compilation *c, text *error);
    void *context;
    arena *kept; /* optional: the caller's, which while compiling never returns NULL either */

    arena *memory;
    machine *machine;
    VECTOR(kt_graph *) graphs; /* one for each function and level */
    int64_t stages_done;
    bool freezes_weights; /* as `freeze` does, but learning rates stay variables */
} compilation;

/* Reads the caller's options, and picks the functions that they ask for. False after an error. */
bool compilation_begin(compilation *c, kt_graph *graph, const kt_compile_options *options);

/* Compiles, calls `finish` and frees everything. False after an error. */
bool compilation_run(compilation *c);

/* Whether KERATIN_DUMP is set. */
bool compilation_is_dumped(void);

/* For `finish`: writes the module where KERATIN_DUMP asks for it. False after an error. */
bool compilation_dump(compilation *c, text *error);

/* Compiles functions that need not be any graph's own, and binds them to their store. */
kt_module *driver_jit(kt_graph *errors, const ir_function *functions, size_t count,
                      const kt_compile_options *options);

#endif
