/* The runtime of a microcontroller. It keeps abi.h's contract with no heap, no operating system and
 * no atomics, and so has no store: an instance's variables lie in the memory that its caller gave.
 *
 * It formats its own text, since printf brings malloc with it in some C libraries. */
#ifndef KERATIN_RUNTIME_BARE_H
#define KERATIN_RUNTIME_BARE_H

#include "runtime/for_compiler.h"

typedef struct {
    uint32_t version;
    const char *source; /* during a load: its data in the checkpoint, or NULL */
    kt_dtype source_dtype;
} kt_rt_slot;

struct kt_instance {
    kt_rt_frame frame;
    const kt_rt_program *program;
    kt_rt_slot *slots; /* for each variable */
    uint32_t *stamps;  /* for each function, the versions behind its derived buffers */
    bool flush_denormals;
    uint32_t caller_mode;
    const char *error;
    kt_message message;
};

/* variables.c */

size_t kt_rt_variable_count(const kt_rt_variable *variable);
size_t kt_rt_variable_bytes(const kt_rt_variable *variable);

/* The number of the variable with this name, or -1. */
int kt_rt_find_variable(const kt_instance *instance, const char *name);

/* text.c */

/* What does not fit is counted, but not written. */
typedef struct {
    char *data;
    size_t capacity, length;
} kt_rt_writer;

void kt_rt_put(kt_rt_writer *out, const void *data, size_t bytes);
void kt_rt_put_text(kt_rt_writer *out, const char *text);
void kt_rt_put_number(kt_rt_writer *out, uint64_t number);

/* Empties the instance's message, and makes it the error. */
kt_rt_writer kt_rt_begin_error(kt_instance *instance);

#endif
