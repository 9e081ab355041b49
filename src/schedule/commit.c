/* Updates variables, states and carries in place. A kernel may overwrite one only after every other
 * reader of the old value, and a variable or a state only after the last step that can fail.
 *
 *     w' = w - rate * g                       dx = dot dy, w
 *     dx = dot dy, w                  =>      check ok
 *     check ok                                w' = w - rate * g, in the memory of w
 *
 * A scatter that such a step waits for saves the elements that it overwrites, and a failure puts
 * them back. Where neither can be arranged, the kernel writes to the workspace, and a copy follows.
 */
#include "schedule/commit.h"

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

/* A kernel with the scatter's loops. They are parallel if no two points write one place. */
static kernel *with_loops_of(program *p, const kernel *scatter, bool is_serial) {
    kernel *k = kernel_serving(p, scatter);
    k->is_serial = is_serial;
    FOR_EACH (l, scatter->loops)
        PUSH(p->memory, k->loops, (loop){l->symbol, l->extent, l->reduces && is_serial, .tile = 1});
    return k;
}

void allow_undo(program *p, dependences *d, vertex *writer, const store *update) {
    kernel *scatter = writer->step->kernel, *save = with_loops_of(p, scatter, false);
    kt_dim point = kernel_flat_index(save), points = kernel_points(save, false);
    buffer *old = update->buffer->storage;
    buffer *elements = program_buffer(p, old->dtype, points);
    buffer *shifts = program_buffer(p, KT_I64, points);
    elements->is_pinned = shifts->is_pinned = true;

    kernel places = *scatter;
    places.stores.items = &(store){shifts, point, update->shift};
    kernel_copy_body(save, &places, NULL, NULL);
    value element = {VALUE_LOAD, old->dtype, .operands[LOAD_SHIFT] = save->stores.items[0].value,
                     .index = update->index, .buffer = old};
    kernel_store(save, elements, point, kernel_add(save, element));
    vertex *saver = new_vertex(d, kernel_step(p, save));
    record_reads(d, saver, saver->step);
    add_dependence(d, saver, writer);

    kernel *undo = scatter->undo = with_loops_of(p, scatter, true);
    store back = {scatter->seed, update->index, kernel_load(undo, elements, point)};
    back.shift = kernel_load(undo, shifts, point);
    PUSH(p->memory, undo->stores, back);
    PUSH(p->memory, p->lasting, elements);
    PUSH(p->memory, p->lasting, shifts);
}

static void commit(program *p, dependences *d, vertex *writer, const store *update) {
    const kernel *k = writer->step->kernel;
    const buffer *old = update->buffer->storage;
    vertex_list earlier = before_overwriting(d, k, old);
    bool is_blocked = any_waits_for(d, earlier, writer);
    if (reads_ahead_of_itself(k, update) ||
        (is_blocked && (!k->seed || any_waits_for(d, readers_of(d, old), writer)))) {
        writer = write_by_copy(p, d, writer, update->buffer);
    } else if (is_blocked) {
        allow_undo(p, d, writer, update);
        earlier = readers_of(d, old);
    }
    FOR_EACH (v, earlier)
        add_dependence(d, *v, writer);
}

static void order_block(program *p, block *steps, step *owner) {
    (void)owner;
    dependences d = find_dependences(p, steps);
    if (steps != &p->prepare) elide_copies(p, &d);
    for (size_t i = 0; i < steps->count; i++) {
        vertex *v = d.vertices.items[i];
        if (v->step && v->step->kernel)
            FOR_EACH (update, v->step->kernel->stores)
                if (update->buffer->overwrites) commit(p, &d, v, update);
    }
    *steps = sort_steps(&d);
}

void order_commits(program *p) {
    program_visit_blocks(p, order_block);
}
