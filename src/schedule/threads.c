/* Threads share the outer loops of any kernel with enough work, unless a chain has them already.
 *
 *     for i < 16, j < 32, k < 512     =>      for i < 16, j < 32 on threads: for k < 512
 */
#include "schedule/passes.h"

static bool has_own_extent(const kernel *k, size_t depth) {
    for (size_t outer = 0; outer < depth; outer++)
        if (dim_mentions(k->dims, k->loops.items[depth].extent, k->loops.items[outer].symbol))
            return false;
    return true;
}

static void share_loops(const target *cpu, kernel *k) {
    int64_t tasks = 1;
    size_t shared = 0;
    for (;
         shared < kernel_parallel_loops(k) && tasks < cpu->most_cores && has_own_extent(k, shared);
         shared++)
        tasks *= dim_highest(k->dims, loop_tiles(k->dims, &k->loops.items[shared]));
    if (tasks > 1) k->task_loops = (int)shared;
}

/* A product of one row does little arithmetic, but two cores fetch its weights faster than one. */
static double cost_of_weights(const target *cpu, const kernel *k) {
    const loop_set *loops = kernel_dependences(k);
    double bytes = 0;
    for (size_t id = 1; id < k->values.count; id++) {
        const buffer *b = k->values.items[id].buffer;
        if (is_packed_weight(b))
            bytes += kernel_points_of(k, loops[id]) * (double)kt_dtype_size(b->dtype);
    }
    return bytes * cpu->costs->streamed_byte;
}

static void share_block(program *p, block *steps, step *owner) {
    if (owner && owner->is_on_worker) return;
    FOR_EACH (s, *steps)
        if ((*s)->kernel && (*s)->kernel->cost + cost_of_weights(p->target, (*s)->kernel) >=
                                p->target->costs->parallel_loop)
            share_loops(p->target, (*s)->kernel);
}

void assign_threads(program *p) {
    program_visit_blocks(p, share_block);
}
