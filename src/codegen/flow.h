/* The state of emitting a program's control flow, which these files share:
 *
 *   entry.c      a function's entry and its `prepare`: the checks, then the steps
 *   steps.c      blocks, branches and loops
 *   tasks.c      the steps that threads can share: kernels and chains
 *   calls.c      the steps that leave the generated code: custom ops, collectives and prints
 *   addresses.c  where each buffer lies
 */
#ifndef CODEGEN_FLOW_H
#define CODEGEN_FLOW_H

#include "codegen/index.h"
#include "codegen/module.h"
#include "codegen/structs.h"

/* What the functions of one program share. */
typedef struct {
    module_plan *plan;
    program *p;
    map kernels;   /* functions, by fingerprint */
    map sorts;     /* functions, by what decides their code */
    map constants; /* addresses, by buffer */
    dim_list stand_ins;
    int task_count;
    int64_t derived_offset;
} program_code;

/* One function that runs steps: the entry, or the task of a chain. */
typedef struct {
    codegen *cg;
    program_code *code;
    index_scope scope;
    cg_value instance, arguments, worker;
    cg_value slots; /* the context for its tasks, in words */
    int64_t slot_count;

    /* Where a failure goes, with its status in a local, once there are scatters to undo. */
    LLVMBasicBlockRef unwind;
    cg_value status;
} flow;

/* steps.c */

/* Starts a flow in the function that the builder is in, which is to run `steps`. */
void begin_flow(flow *f, program_code *code, codegen *cg, const block *steps);
void emit_block(flow *f, const block *steps);

/* Runs the step's block with its symbol going from `begin` to just before `end`. */
void repeat_block(flow *f, const step *s, cg_value begin, cg_value end);

/* Returns from a call that the runtime has ended with this status. */
void return_failure(flow *f, cg_value status);

/* Ends the call with an error unless the condition holds. */
void fail_unless(flow *f, cg_value condition, kt_status status, const char *message);

/* Checks the requirements that are due once `size` is measured, or on entry if it is 0. */
void check_requirements(flow *f, kt_dim size);

/* tasks.c */

/* A name for a new function of the module. */
const char *task_name(flow *f, const char *kind);

void run_kernel(flow *f, const kernel *k);
void run_chain(flow *f, const step *s);

/* calls.c */

void run_custom_call(flow *f, const step *s);
void run_collective(flow *f, const step *s);
void run_print(flow *f, const step *s);

/* Calls an address of this process. A NULL `result` means void. */
cg_value call_host(flow *f, uintptr_t function, LLVMTypeRef result, cg_values arguments);

/* For a function of the runtime that ends the call itself if it fails. */
void call_or_return(flow *f, const char *function, cg_values arguments);

/* addresses.c */

cg_value address_of(flow *f, const buffer *b);

/* The address of a 64-bit slot in an array of them. */
cg_value slot_at(codegen *cg, cg_value slots, int64_t number);

/* The same in an array of pointers and sizes, and the pointer that lies there. */
cg_value word_at(codegen *cg, cg_value words, int64_t number);
cg_value pointer_at(codegen *cg, cg_value words, int64_t number);

/* An address of this process. It is read from a table, so that the code suits any process. */
cg_value host_address(flow *f, uintptr_t address);

/* Copies a buffer, unless the two are the same memory. */
void move_buffer(flow *f, const buffer *to, const buffer *from);

#endif
