/* Emitting programs as one module. This header is free of LLVM's types. */
#ifndef CODEGEN_MODULE_H
#define CODEGEN_MODULE_H

#include "codegen/machine.h"
#include "passes/program.h"

/* The form in which the JIT calls a function: `arguments` has the inputs, then the outputs. */
typedef int module_entry(kt_instance *instance, const int64_t *sizes, void *const *arguments);

typedef struct data_piece {
    const void *data;
    int64_t offset, bytes;
} data_piece;

typedef struct module_plan module_plan;

/* The JIT's profile. `watch` gives an address for each step that is to be timed, and the code then
 * calls stop(address, start()) around that step. */
typedef struct step_timer {
    void *(*watch)(void *context, const program *p, const step *s);
    void *context;
    int64_t (*start)(void);
    void (*stop)(void *watched, int64_t started);
} step_timer;

struct module_plan {
    const char *name;
    VECTOR(program *) programs;
    kt_store *store;
    bool is_object; /* otherwise the code may hold addresses of this process */
    bool embeds_variables;
    const step_timer *timer;

    /* Set by emit_module. */
    VECTOR(const kt_tensor *) variables;
    map variable_numbers;
    VECTOR(data_piece) data; /* what must lie at NAME_data: constants, and an object's variables */
    map pieces;
    int64_t data_bytes;
    kt_rt_program sizes;
};

/* Defines NAME_program, and for each function either NAME_FUNCTION as the header declares it, or
 * NAME.FUNCTION as a module_entry. False, with the reason in `error`, if it cannot. */
bool emit_module(machine *m, module_plan *plan, text *error);

/* Defines NAME_data as the contents of a file, which the assembler reads when the object is made.
 */
void emit_data_from_file(machine *m, const module_plan *plan, const char *path);

/* Appends the C header of an object. */
void print_header(text *out, const module_plan *plan);

#endif
