/* Copy coalescing. Lowering gives a scatter, a loop or a branch a copy of what it changes: its
 * seed. A seed takes the memory of its original if the other readers of that can go first. A run of
 * such updates then lies in one place, and that can be where its result goes.
 *
 *     a = copy table
 *     b = scatter into a                      a = alias table
 *     c = copy b                      =>      b = scatter into a
 *     d = scatter into c                      c = alias b
 *     table' = copy d                         d = scatter into c
 */
#include "schedule/commit.h"

typedef struct {
    buffer *from, *to; /* NULL if the step is not a copy of a whole buffer */
} copy;

static copy copy_made_by(const vertex *v) {
    const kernel *k = v && v->step ? v->step->kernel : NULL;
    if (!k || k->is_serial || k->stores.count != 1) return (copy){0};
    const store *stored = k->stores.items;
    const value *load = kernel_value(k, stored->value);
    bool is_copy = load->kind == VALUE_LOAD && !load->operands[LOAD_GUARD] &&
                   !load->operands[LOAD_SHIFT] && load->index == stored->index &&
                   load->buffer->count == stored->buffer->count &&
                   kernel_points(k, false) == stored->buffer->count;
    return is_copy ? (copy){load->buffer, stored->buffer} : (copy){0};
}

static vertex *writer_of(const dependences *d, const buffer *b) {
    return map_get_at(&d->writers, b);
}

/* Whether the buffer's memory belongs to this block, and so nothing outside it looks there. */
static bool is_local(const dependences *d, buffer *b) {
    const buffer *root = buffer_root(b);
    return root->home == HOME_WORKSPACE && !root->is_result && writer_of(d, root);
}

/* Turns the copy into an alias, after `earlier`. False if one of those needs the copy. */
static bool take_original(program *p, dependences *d, vertex *v, vertex_list earlier) {
    copy c = copy_made_by(v);
    bool is_alone = earlier.count == 1 && earlier.items[0] == v;
    if (!c.to || (!is_alone && any_waits_for(d, earlier, v))) return false;
    FOR_EACH (first, earlier)
        add_dependence(d, *first, v);
    c.to->storage = c.from;
    c.to->overwrites = c.from->is_pinned = buffer_root(c.from)->is_pinned = true;
    *v->step = (step){STEP_ALIAS, v->step->node};
    PUSH(p->memory, v->step->inputs, c.from);
    PUSH(p->memory, v->step->outputs, c.to);
    return true;
}

/* The writers of the run of updates that ends in `last`, if all are scatters. */
static vertex_list scatters_up_to(const dependences *d, const buffer *last) {
    vertex_list scatters = {0};
    for (const buffer *b = last; b->storage; b = b->storage) {
        if (b->is_seed) continue;
        vertex *writer = writer_of(d, b);
        if (!writer->step->kernel) return (vertex_list){0};
        PUSH(d->p->memory, scatters, writer);
    }
    return scatters;
}

/* Moves a run of updates into the variable, state or carry that it starts from and ends in. */
static bool update_in_place(program *p, dependences *d, copy back) {
    const buffer *old = back.to->storage, *seed = buffer_root(back.from);
    vertex *first = writer_of(d, seed);
    if (!seed->is_seed || copy_made_by(first).from != old) return false;
    vertex_list scatters = scatters_up_to(d, back.from);
    if (take_original(p, d, first, before_overwriting(d, NULL, old))) return true;
    if (!scatters.count || !take_original(p, d, first, readers_of(d, old))) return false;
    FOR_EACH (scatter, scatters)
        allow_undo(p, d, *scatter, (*scatter)->step->kernel->stores.items);
    return true;
}

/* Makes a result where it is wanted. False if it still has to be copied there. */
static bool make_in_place(program *p, dependences *d, copy result) {
    if (!result.to || !is_local(d, result.from)) return false;
    if (result.to->overwrites) return update_in_place(p, d, result);
    buffer *root = buffer_root(result.from);
    root->storage = result.to;
    root->is_pinned = true;
    return true;
}

void elide_copies(program *p, dependences *d) {
    vertex_list results = {0};
    map is_returned = {0};
    FOR_EACH (v, d->vertices) {
        copy c = copy_made_by(*v);
        if (!c.to || !c.to->is_result) continue;
        PUSH(p->memory, results, *v);
        map_put_at(p->memory, &is_returned, c.from, c.from);
    }
    FOR_EACH (v, d->vertices) {
        copy c = copy_made_by(*v);
        if (c.to && c.to->is_seed && is_local(d, c.from) && !map_get_at(&is_returned, c.from))
            take_original(p, d, *v, readers_of(d, c.from));
    }
    FOR_EACH (v, results)
        if (make_in_place(p, d, copy_made_by(*v))) (*v)->step = NULL;
}
