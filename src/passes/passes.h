/* The road from a specialized function to a program that is ready for the emitters. */
#ifndef PASSES_PASSES_H
#define PASSES_PASSES_H

#include "passes/program.h"

/* Receives the function or the program as text after each pass. */
typedef struct pass_observer {
    void (*dump)(void *context, const char *pass, const char *listing);
    void *context;
} pass_observer;

/* Runs all of the passes below, in their order. Returns NULL after an error, which the function's
 * graph has. `observer` may be NULL. */
program *run_passes(arena *memory, ir_function function, const target *cpu,
                    const pass_observer *observer);

/* On the tensor IR. Each returns a new body, or NULL after an error. */

/* Folds constants, merges equal nodes, and rewrites what has a cheaper form. */
const ir_region *simplify(arena *scratch, const ir_function *function);

/* Leaves out the ends of tensors that no window reaches, and the zeros of their gradients. */
const ir_region *crop_unread(arena *scratch, const ir_function *function);

/* Computes a convolution's input gradient as a convolution, where that is cheaper. */
const ir_region *choose_convolutions(arena *scratch, const ir_function *function);

/* Folds fixed scales and shifts into weights, and makes descent through a gather sparse. */
const ir_region *reassociate(arena *scratch, const ir_function *function);

/* Computes 3x3 convolutions by fixed filters with fewer products, where that clearly pays. */
const ir_region *use_winograd(arena *scratch, const ir_function *function);

/* Moves the products that need no carry out of scans. */
const ir_region *hoist_scan_products(arena *scratch, const ir_function *function);

/* From tensors to steps: one kernel for each tensor worth storing, with the others inlined. */
void lower(program *p);

/* On the program, in place. */

/* Moves kernels out of the loops that they do not vary with, and from the body to `prepare`. */
void hoist_invariants(program *p);

/* Merges kernels that walk the same elements, and drops the stores that nothing reads any more. */
void fuse_kernels(program *p);

/* Splits loops to be rid of divisions, and merges those that walk memory as one. */
void normalize_loops(program *p);
void merge_loops(kernel *k); /* for a kernel that a later pass makes */

/* Orders the steps so that variables and carries are overwritten in place wherever that is safe. */
void order_commits(program *p);

/* Groups kernels that can take a few rows at a time through all of them. */
void chain_kernels(program *p);

/* Makes long reductions into partial ones, for accuracy, threads and the cache. */
void split_reductions(program *p);

/* Chooses each kernel's vector loop and register tile, and packs operands. */
void tile_kernels(program *p);

/* Marks the loops that threads share. */
void assign_threads(program *p);

/* Gives each buffer an offset. */
void plan_memory(program *p);

#endif
