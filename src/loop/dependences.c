#include "loop/dependences.h"

void add_dependence(dependences *d, task *first, task *second) {
    if (!first || first == second || (first->after.count && LAST(first->after) == second)) return;
    PUSH(d->p->memory, first->after, second);
    PUSH(d->p->memory, second->before, first);
}

task *new_task(dependences *d, step *s) {
    task *t = NEW(d->p->memory, task);
    *t = (task){s, d->tasks.count};
    PUSH(d->p->memory, d->tasks, t);
    return t;
}

void record_writes(dependences *d, task *t, const step *s) {
    buffer_list writes = step_writes(d->p, s);
    FOR_EACH (written, writes)
        map_put_at(d->p->memory, &d->writers, *written, t);
}

void record_reads(dependences *d, task *t, const step *s) {
    arena *memory = d->p->memory;
    buffer_list reads = step_reads(d->p, s);
    FOR_EACH (read, reads) {
        add_dependence(d, map_get_at(&d->writers, *read), t);
        task_list *readers = map_get_at(&d->readers, *read);
        if (!readers) map_put_at(memory, &d->readers, *read, readers = NEW(memory, task_list));
        if (!readers->count || LAST(*readers) != t) PUSH(memory, *readers, t);
    }
    if (!step_has_effects(s)) return;
    add_dependence(d, d->last_effect, t);
    d->last_effect = t;
}

dependences find_dependences(const program *p, const block *steps) {
    dependences d = {p};
    FOR_EACH (s, *steps)
        record_writes(&d, new_task(&d, *s), *s);
    FOR_EACH (t, d.tasks)
        record_reads(&d, *t, (*t)->step);
    return d;
}

task_list before_overwriting(const dependences *d, const buffer *old) {
    task_list tasks = {0};
    const task_list *readers = map_get_at(&d->readers, old);
    if (readers)
        FOR_EACH (reader, *readers)
            PUSH(d->p->memory, tasks, *reader);
    if (old->home == HOME_VARIABLE && d->last_effect) PUSH(d->p->memory, tasks, d->last_effect);
    return tasks;
}

bool any_waits_for(dependences *d, task_list tasks, task *first) {
    task_list work = {0};
    d->visits++;
    PUSH(d->p->memory, work, first);
    while (work.count) {
        task *t = POP(work);
        FOR_EACH (next, t->after) {
            if ((*next)->visit != d->visits) PUSH(d->p->memory, work, *next);
            (*next)->visit = d->visits;
        }
    }
    FOR_EACH (t, tasks)
        if ((*t)->visit == d->visits) return true;
    return false;
}

typedef struct {
    task *task;
    size_t next;
} frame;

block sort_steps(dependences *d) {
    arena *memory = d->p->memory;
    block sorted = {0};
    VECTOR(frame) path = {0};
    d->visits++;
    FOR_EACH (root, d->tasks) {
        if ((*root)->visit != d->visits) PUSH(memory, path, (frame){*root, 0});
        while (path.count) {
            frame *top = &LAST(path);
            top->task->visit = d->visits;
            if (top->next == top->task->before.count) {
                PUSH(memory, sorted, POP(path).task->step);
                continue;
            }
            task *needed = top->task->before.items[top->next++];
            if (needed->visit != d->visits) PUSH(memory, path, (frame){needed, 0});
        }
    }
    return sorted;
}
