#include "loop/dependences.h"

void add_dependence(dependences *d, vertex *first, vertex *second) {
    if (!first || first == second || (first->after.count && LAST(first->after) == second)) return;
    PUSH(d->p->memory, first->after, second);
    PUSH(d->p->memory, second->before, first);
}

vertex *new_vertex(dependences *d, step *s) {
    vertex *v = NEW(d->p->memory, vertex);
    *v = (vertex){s, d->vertices.count};
    PUSH(d->p->memory, d->vertices, v);
    return v;
}

void record_writes(dependences *d, vertex *v, const step *s) {
    buffer_list writes = step_writes(d->p, s);
    FOR_EACH (written, writes)
        map_put_at(d->p->memory, &d->writers, *written, v);
}

void record_reads(dependences *d, vertex *v, const step *s) {
    arena *memory = d->p->memory;
    buffer_list reads = step_reads(d->p, s);
    FOR_EACH (read, reads) {
        add_dependence(d, map_get_at(&d->writers, *read), v);
        vertex_list *readers = map_get_at(&d->readers, *read);
        if (!readers) map_put_at(memory, &d->readers, *read, readers = NEW(memory, vertex_list));
        if (!readers->count || LAST(*readers) != v) PUSH(memory, *readers, v);
    }
    if (!step_has_effects(s)) return;
    add_dependence(d, d->last_effect, v);
    d->last_effect = v;
}

dependences find_dependences(const program *p, const block *steps) {
    dependences d = {p};
    FOR_EACH (s, *steps)
        record_writes(&d, new_vertex(&d, *s), *s);
    FOR_EACH (v, d.vertices)
        record_reads(&d, *v, (*v)->step);
    return d;
}

vertex_list readers_of(const dependences *d, const buffer *old) {
    vertex_list vertices = {0};
    const vertex_list *readers = map_get_at(&d->readers, old);
    if (readers)
        FOR_EACH (reader, *readers)
            PUSH(d->p->memory, vertices, *reader);
    return vertices;
}

vertex_list before_overwriting(const dependences *d, const kernel *writer, const buffer *old) {
    vertex_list vertices = readers_of(d, old);
    if (outlives_call(old) && d->last_effect && !(writer && writer->undo))
        PUSH(d->p->memory, vertices, d->last_effect);
    return vertices;
}

bool any_waits_for(dependences *d, vertex_list vertices, vertex *first) {
    vertex_list work = {0};
    d->visits++;
    PUSH(d->p->memory, work, first);
    while (work.count) {
        vertex *v = POP(work);
        FOR_EACH (next, v->after) {
            if ((*next)->visit != d->visits) PUSH(d->p->memory, work, *next);
            (*next)->visit = d->visits;
        }
    }
    FOR_EACH (v, vertices)
        if ((*v)->visit == d->visits) return true;
    return false;
}

typedef struct {
    vertex *vertex;
    size_t next;
} frame;

block sort_steps(dependences *d) {
    arena *memory = d->p->memory;
    block sorted = {0};
    VECTOR(frame) path = {0};
    d->visits++;
    FOR_EACH (root, d->vertices) {
        if ((*root)->visit != d->visits) PUSH(memory, path, (frame){*root, 0});
        while (path.count) {
            frame *top = &LAST(path);
            top->vertex->visit = d->visits;
            if (top->next == top->vertex->before.count) {
                step *s = POP(path).vertex->step;
                if (s) PUSH(memory, sorted, s);
                continue;
            }
            vertex *needed = top->vertex->before.items[top->next++];
            if (needed->visit != d->visits) PUSH(memory, path, (frame){needed, 0});
        }
    }
    return sorted;
}
