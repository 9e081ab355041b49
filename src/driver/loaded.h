/* A module that has been compiled into this process. jit.c makes it, and loaded.c serves it. */
#ifndef DRIVER_LOADED_H
#define DRIVER_LOADED_H

#include "codegen/loader.h"
#include "driver/compile.h"
#include "driver/profile.h"

typedef struct {
    size_t bytes;  /* at the most */
    kt_ints shape; /* as the latest call left it; without items unless it depends on data */
} module_output;

typedef struct {
    const char *name;
    module_entry *entry;
    size_t size_count, input_count, output_count;
    void **arguments;
    bool communicates;
    size_t state_count, shape_count; /* the shapes are outputs of the code, but not of a call */
    module_output *outputs;
} module_function;

struct kt_module {
    arena memory;
    loaded_code *code;
    const kt_rt_program *descriptor; /* NULL if the module only describes its code */
    kt_open_options open;            /* to open it again after a trim; it holds the store */
    kt_instance *instance;           /* NULL after a trim */
    bool is_published_to;
    kt_communicator communicator;
    VECTOR(module_function) functions;
    profile kernels;
    size_t bytes;
    char error[128]; /* of a call that did not get as far as the code */
};

/* Where a call passes output `index`. */
void **module_output_argument(const module_function *f, size_t index);

/* Returns the reason for a failure, or NULL. */
const char *module_open_instance(kt_module *m, kt_open_options options);

#endif
