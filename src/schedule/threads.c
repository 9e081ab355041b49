/* Threads share the outer loops of any kernel with enough work, unless a chain has them already. */
#include "schedule/passes.h"

enum { ENOUGH_TASKS = 64 };

static bool has_own_extent(const kernel *k, size_t level) {
    for (size_t outer = 0; outer < level; outer++)
        if (dim_mentions(k->dims, k->loops.items[level].extent, k->loops.items[outer].symbol))
            return false;
    return true;
}

static void share_loops(kernel *k) {
    int64_t tasks = 1;
    size_t shared = 0;
    for (; shared < kernel_parallel_loops(k) && tasks < ENOUGH_TASKS && has_own_extent(k, shared);
         shared++)
        tasks *= dim_highest(k->dims, loop_tiles(k->dims, &k->loops.items[shared]));
    if (tasks > 1) k->task_loops = (int)shared;
}

static void share_block(program *p, block *steps, step *owner) {
    (void)p;
    if (owner && owner->is_on_worker) return;
    FOR_EACH (s, *steps)
        if ((*s)->kernel && (*s)->kernel->cost >= LEAST_WORK_FOR_THREADS) share_loops((*s)->kernel);
}

void assign_threads(program *p) {
    program_visit_blocks(p, share_block);
}
