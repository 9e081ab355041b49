/* Emitting programs as one module. This header is free of LLVM's types. */
#ifndef CODEGEN_MODULE_H
#define CODEGEN_MODULE_H

#include "codegen/units.h"
#include "loop/program.h"

/* The form in which the JIT calls a function: `arguments` has the inputs, then the outputs. */
typedef int module_entry(kt_instance *instance, const int64_t *sizes, void *const *arguments);

typedef struct data_piece {
    const void *data;
    int64_t offset, bytes;
    const kt_rt_layout *layout; /* if `data`, which is row-major, has to be packed on its way */
    kt_dtype dtype;
} data_piece;

/* `to` has `bytes` of zeros. */
void copy_piece(void *to, const data_piece *piece);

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
    target_range levels;
    size_t function_count;
    VECTOR(program *) programs; /* every function for the first level, then for the next */
    kt_store *store;
    bool is_object; /* otherwise the code may use addresses of this process */
    bool is_dll;    /* which has to list its exports, and can take no symbol from its host */
    bool embeds_variables;
    const step_timer *timer;
    map learning_rates; /* the names of such variables, for an object's header */

    /* Set by emit_module. */
    VECTOR(const kt_tensor *) variables;
    VECTOR(const kt_rt_layout *) layouts; /* of each, or NULL */
    map variable_numbers;
    VECTOR(data_piece)
    data; /* what must lie at data.of.NAME: constants, and an object's variables */
    map pieces_by_address, pieces_by_contents;
    int64_t data_bytes;
    kt_rt_program sizes;
    VECTOR(uintptr_t) host_addresses; /* what must lie at host.addresses */
    unit_list units;                  /* for the caller to close */
};

static inline program *plan_program(const module_plan *plan, size_t level, size_t number) {
    return plan->programs.items[level * plan->function_count + number];
}

static inline bool plan_is_bare(const module_plan *plan) {
    return plan->levels.items->is_microcontroller;
}

/* Defines either the functions that the header declares, or NAME_program and for each function
 * NAME.FUNCTION as a module_entry. False, with the reason in `error`, if it cannot. */
bool emit_module(machine *m, module_plan *plan, text *error);

/* Defines an object's data, and returns its symbol; NULL if there is no data. As an LLVM
 * constant, data takes over four times its size in memory, so without `with_contents` it is zeros,
 * for the caller to overwrite in the file. */
const char *define_data(machine *m, const module_plan *plan, bool with_contents);

/* A function's states are its last inputs and its last outputs. */
static inline size_t plain_input_count(const ir_function *function) {
    return function->body->parameters.count - function->state_count;
}

static inline size_t plain_output_count(const ir_function *function) {
    return function->body->results.count - function->state_count;
}

/* With the open sizes at their maximum. */
int64_t most_elements(const kt_tensor *x);

/* Where state `number` lies in the struct that the header declares for a function's states. */
int64_t state_offset(const ir_function *function, size_t number);

#endif
