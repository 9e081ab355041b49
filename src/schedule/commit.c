/* Updates variables and carries in place. A kernel may overwrite one only after every other reader
 * of the old value, and a variable only after the last step that can fail. Where that cannot be
 * arranged, it writes to the workspace, and a copy follows.
 *
 *     w' = w - rate * g                       dx = dot dy, w
 *     dx = dot dy, w                  =>      check ok
 *     check ok                                w' = w - rate * g, in the memory of w
 */
#include "loop/dependences.h"
#include "schedule/passes.h"

static bool reads_ahead_of_itself(const kernel *k, const store *update) {
    FOR_EACH (load, k->values)
        if (load->buffer == update->buffer->storage &&
            (load->index != update->index || load->operands[LOAD_SHIFT] || k->is_serial))
            return true;
    return false;
}

static vertex *add_copy(program *p, dependences *d, buffer *to, buffer *from, const vertex *near) {
    vertex *copy = new_vertex(d, kernel_step(p, copy_kernel(p, to, from, near->step->node)));
    record_reads(d, copy, copy->step);
    return copy;
}

static vertex *write_by_copy(program *p, dependences *d, vertex *writer, buffer *next) {
    buffer *old = next->storage, *final = program_buffer(p, next->dtype, next->count);
    final->storage = old;
    final->overwrites = final->is_pinned = true;
    *next = (buffer){next->id, next->dtype, next->count};
    buffer *seed = writer->step->kernel->seed;
    if (seed) {
        seed->storage = NULL;
        next->storage = seed;
        next->is_pinned = true;
        add_dependence(d, add_copy(p, d, seed, old, writer), writer);
    }
    return add_copy(p, d, final, next, writer);
}

static void commit(program *p, dependences *d, vertex *writer, const store *update) {
    vertex_list earlier = before_overwriting(d, update->buffer->storage);
    if (reads_ahead_of_itself(writer->step->kernel, update) || any_waits_for(d, earlier, writer))
        writer = write_by_copy(p, d, writer, update->buffer);
    FOR_EACH (v, earlier)
        add_dependence(d, *v, writer);
}

static void order_block(program *p, block *steps, step *owner) {
    (void)owner;
    dependences d = find_dependences(p, steps);
    for (size_t i = 0; i < steps->count; i++) {
        vertex *v = d.vertices.items[i];
        if (v->step->kernel)
            FOR_EACH (update, v->step->kernel->stores)
                if (update->buffer->overwrites) commit(p, &d, v, update);
    }
    *steps = sort_steps(&d);
}

void order_commits(program *p) {
    program_visit_blocks(p, order_block);
}
