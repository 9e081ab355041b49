/* The passes from loop IR to loop IR. Each changes the program in place.
 *
 * Facts of a machine are fields of the target. Any other constant that decides a schedule, here and
 * in rewrite/ and lower/, names in brackets a workload of bench/ whose schedule changes if it is
 * halved or doubled. Measure that one when you change it. [none] marks one that is a limit for
 * unusual graphs, or that no workload comes near. */
#ifndef SCHEDULE_PASSES_H
#define SCHEDULE_PASSES_H

#include "loop/program.h"

/* Moves kernels out of the loops that they do not vary with, and from the body to `prepare`. */
void hoist_invariants(program *p);

/* On a microcontroller, turns what `prepare` makes of constants into constants. */
void precompute_constants(program *p);

/* Moves a short integer product into the kernel that adds up its scaled results. */
void nest_subtotals(program *p);

/* Merges kernels that walk the same elements, and drops the stores that nothing reads any more. */
void fuse_kernels(program *p);

/* Runs the kernels around attention's scores, and the like, by blocks of rows. */
void block_pairwise(program *p);

/* Splits loops to be rid of divisions, and merges those that walk memory as one. */
void normalize_loops(program *p);

/* Both halves of that, and the second alone, for a kernel that a later pass changes. */
void normalize_kernel(kernel *k);
void merge_loops(kernel *k);

/* Gives a product of bytes an innermost loop over the four terms that one lane takes. */
void group_byte_terms(program *p);

/* Gives each large weight that none of a module's programs writes one layout for all of them. */
void lay_out_weights(program *const *programs, size_t count);

/* Orders the steps so that variables and carries are overwritten in place wherever that is safe. */
void order_commits(program *p);

/* Lets a product of many rows decode its narrow weights once, a panel at a time. */
void decode_by_panels(program *p);

/* Groups kernels that can take a few rows at a time through all of them. */
void chain_kernels(program *p);

/* Makes long reductions into partial ones, for accuracy, threads and the cache. */
void split_reductions(program *p);

/* Chooses each kernel's vector loop and register tile, and packs operands. */
void tile_kernels(program *p);

/* Marks the loops that threads share. */
void assign_threads(program *p);

/* Computes the values inside recompute scopes again, in place of keeping them. */
void recompute_scopes(program *const *programs, size_t count);

/* The same, and as many more as it takes to fit an instance's workspace, derived buffers and one
 * thread's scratch memory in `budget`. The programs are a module's, level by level. Returns the
 * budget, or more if that is the least that it reached. */
int64_t recompute_within(program *const *programs, size_t count, size_t function_count,
                         int64_t budget);

/* Gives each buffer an offset. */
void plan_memory(program *p);

#endif
