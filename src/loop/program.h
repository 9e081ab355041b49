/* A function as steps over buffers: what the passes after lowering work on. */
#ifndef LOOP_PROGRAM_H
#define LOOP_PROGRAM_H

#include "loop/cost.h"

typedef VECTOR(struct step *) block;

typedef enum {
    STEP_KERNEL,
    STEP_SORT, /* the first `count` positions of an argsort; see sort.h */
    STEP_CHECK,
    STEP_PRINT,
    STEP_CALL,    /* a custom call, or a collective */
    STEP_ALIAS,   /* no work: its output is what its inputs have left in the same memory */
    STEP_COND,    /* one of two blocks, by its input */
    STEP_SCAN,    /* its block for each `symbol` below `count`, in turn */
    STEP_CHAIN,   /* the same on threads, which share only the buffers among its outputs */
    STEP_LOOP,    /* its first block, then the second while the first has set `flag` */
    STEP_MEASURE, /* gives a size the value of its input; its output is a token */
} step_kind;

typedef struct step {
    step_kind kind;
    const kt_tensor *node;
    kernel *kernel;
    buffer_list inputs, outputs;
    block blocks[2];
    buffer_list carries; /* as the blocks read them */
    buffer *flag;
    buffer *awaits; /* a token, or NULL; a kernel has its own */
    kt_dim symbol, count;
    bool is_on_worker; /* its blocks run in a task, and so start none */
} step;

/* A next state, on its way to the caller once the call has succeeded. */
typedef struct delivery {
    buffer *from, *to;
} delivery;

typedef struct program {
    arena *memory; /* never returns NULL */
    const target *target;
    ir_function function;
    dim_pool *dims;
    buffer_list buffers;
    block prepare; /* builds the derived buffers, whenever the variables have changed */
    block body;
    VECTOR(delivery) deliveries;
    buffer_list lasting; /* what a delivery or an undo reads, after any step of the body */
    bool writes_variables;
    int64_t workspace_bytes, scratch_bytes, derived_bytes;
    int64_t live_bytes; /* the most of the workspace in use at once, and so the least it could be */
} program;

buffer *program_buffer(program *p, kt_dtype dtype, kt_dim count);

/* With its open sizes at their maximum. */
int64_t buffer_bytes(const program *p, const buffer *b);

/* The buffer that owns the memory. */
buffer *buffer_root(buffer *b);

step *kernel_step(program *p, kernel *k);

/* An empty kernel that does a part of the work of `k`, and so awaits what that does. */
kernel *kernel_serving(const program *p, const kernel *k);

/* A kernel that copies one buffer to another. */
kernel *copy_kernel(program *p, buffer *to, buffer *from, const kt_tensor *node);

/* Both include what its blocks do, and may name a buffer twice. */
buffer_list step_reads(const program *p, const step *s);
buffer_list step_writes(const program *p, const step *s);

/* For each buffer, how often the whole program reads it. */
size_t *program_count_reads(const program *p);

bool step_has_effects(const step *s);

/* Calls `visit` on every block, inner ones first. `owner` is NULL for the function's own two. */
typedef void block_visitor(program *p, block *steps, step *owner);
void program_visit_blocks(program *p, block_visitor *visit);

/* Appends the program in a readable form. */
void program_print(text *out, const program *p);

/* Appends a line's worth on what a kernel or a chain computes. */
void step_describe(text *out, const program *p, const step *s);

/* Checks that each buffer is written once and before its reads, and that the loads and stores that
 * have no guard stay inside their buffers, as far as constant sizes show. Fails the graph if not.
 */
bool program_verify(program *p, const char *stage);

#endif
