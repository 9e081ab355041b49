#include "passes/dependences.h"

void add_dependence(dependences *d, task *first, task *second) {
    if (!first || first == second || (first->after.count && LAST(first->after) == second)) return;
    PUSH(d->p->memory, first->after, second);
    PUSH(d->p->memory, second->before, first);
}

static task *record_writes(dependences *d, step *s) {
    task *t = NEW(d->p->memory, task);
    t->step = s;
    PUSH(d->p->memory, d->tasks, t);
    buffer_list writes = step_writes(d->p, s);
    FOR_EACH (written, writes)
        map_put_at(d->p->memory, &d->writers, *written, t);
    return t;
}

static void record_reads(dependences *d, task *t) {
    buffer_list reads = step_reads(d->p, t->step);
    FOR_EACH (read, reads)
        add_dependence(d, map_get_at(&d->writers, *read), t);
    if (!step_has_effects(t->step)) return;
    add_dependence(d, d->last_effect, t);
    d->last_effect = t;
}

task *add_task(dependences *d, step *s) {
    task *t = record_writes(d, s);
    record_reads(d, t);
    return t;
}

dependences find_dependences(const program *p, const block *steps) {
    dependences d = {p};
    FOR_EACH (s, *steps)
        record_writes(&d, *s);
    FOR_EACH (t, d.tasks)
        record_reads(&d, *t);
    return d;
}

bool waits_for(dependences *d, task *second, task *first) {
    VECTOR(task *) work = {0};
    d->visits++;
    PUSH(d->p->memory, work, first);
    while (work.count) {
        task *t = POP(work);
        FOR_EACH (next, t->after) {
            if (*next == second) return true;
            if ((*next)->visit != d->visits) PUSH(d->p->memory, work, *next);
            (*next)->visit = d->visits;
        }
    }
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
