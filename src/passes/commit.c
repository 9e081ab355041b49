/* A kernel may overwrite a variable or a carry only after every other reader of the old value, and
 * a variable only after the last step that can fail. Where that cannot be arranged, it writes to
 * the workspace, and a copy follows. */
#include "passes/dependences.h"
#include "passes/passes.h"

typedef VECTOR(task *) task_list;

typedef struct {
    program *p;
    dependences d;
    map readers; /* a task_list, by buffer */
} committer;

static bool reads_ahead_of_itself(const kernel *k, const store *update) {
    FOR_EACH (load, k->values)
        if (load->buffer == update->buffer->storage &&
            (load->index != update->index || load->operands[LOAD_SHIFT]))
            return true;
    return false;
}

static task_list must_precede(committer *c, buffer *old) {
    task_list tasks = {0};
    const task_list *readers = map_get_at(&c->readers, old);
    if (readers)
        FOR_EACH (reader, *readers)
            PUSH(c->p->memory, tasks, *reader);
    if (old->home == HOME_VARIABLE && c->d.last_effect) PUSH(c->p->memory, tasks, c->d.last_effect);
    return tasks;
}

static task *write_by_copy(committer *c, task *writer, buffer *next) {
    buffer *final = program_buffer(c->p, next->dtype, next->count);
    final->storage = next->storage;
    final->is_pinned = true;
    *next = (buffer){next->id, next->dtype, next->count};
    return add_task(&c->d, kernel_step(c->p, copy_kernel(c->p, final, next, writer->step->node)));
}

static void commit(committer *c, task *writer, const store *update) {
    task_list earlier = must_precede(c, update->buffer->storage);
    bool is_safe = !reads_ahead_of_itself(writer->step->kernel, update);
    FOR_EACH (t, earlier)
        is_safe = is_safe && !waits_for(&c->d, *t, writer);
    if (!is_safe) writer = write_by_copy(c, writer, update->buffer);
    FOR_EACH (t, earlier)
        add_dependence(&c->d, *t, writer);
}

static void order_block(program *p, block *steps, step *owner) {
    (void)owner;
    committer c = {p, find_dependences(p, steps)};
    FOR_EACH (t, c.d.tasks) {
        buffer_list reads = step_reads(p, (*t)->step);
        FOR_EACH (read, reads) {
            task_list *readers = map_get_at(&c.readers, *read);
            if (!readers)
                map_put_at(p->memory, &c.readers, *read, readers = NEW(p->memory, task_list));
            PUSH(p->memory, *readers, *t);
        }
    }
    for (size_t i = 0; i < steps->count; i++) {
        task *t = c.d.tasks.items[i];
        if (t->step->kernel)
            FOR_EACH (update, t->step->kernel->stores)
                if (update->buffer->overwrites) commit(&c, t, update);
    }
    *steps = sort_steps(&c.d);
}

void order_commits(program *p) {
    program_visit_blocks(p, order_block);
}
