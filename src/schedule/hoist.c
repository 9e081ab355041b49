/* Loop-invariant code motion (LICM), where repeated calls count as a loop too. One rule moves a
 * recurrent weight's packing out of its scan, and a frozen weight's packing or a batch norm's scale
 * out of the call.
 *
 *     function                                prepare
 *         scale = gamma / sqrt variance           scale = gamma / sqrt variance
 *         y = x * scale               =>      function
 *                                                 y = x * scale
 */
#include "schedule/hoist.h"

#include "ir/data_sizes.h"
#include "loop/dependences.h"
#include "schedule/passes.h"

invariance find_invariance(const program *p, const block *steps, const step *owner) {
    bool repeats = owner ? owner->kind != STEP_COND : steps == &p->body;
    invariance v = {p, owner, repeats};
    if (owner)
        FOR_EACH (carry, owner->carries)
            map_put_at(p->memory, &v.varying, *carry, *carry);
    return v;
}

void mark_varying(invariance *v, const step *s) {
    buffer_list writes = step_writes(v->p, s);
    FOR_EACH (written, writes)
        map_put_at(v->p->memory, &v->varying, *written, *written);
}

bool buffer_is_invariant(const invariance *v, const buffer *b) {
    if (!v->repeats || map_get_at(&v->varying, b)) return false;
    /* What `prepare` made of a packed weight would be a second copy of it. */
    return v->owner || (b->home != HOME_ARGUMENT && !b->is_assigned && !is_packed_weight(b));
}

bool index_is_invariant(const invariance *v, kt_dim index) {
    if (v->owner) return !dim_mentions(v->p->dims, index, v->owner->symbol);
    FOR_EACH (size, v->p->function.graph->named_sizes)
        if (dim_mentions(v->p->dims, index, *size)) return false;
    return !ir_last_data_size(v->p->function.graph, index);
}

static bool is_invariant(const invariance *v, const step *s) {
    if (!v->repeats || s->kind != STEP_KERNEL) return false;
    if (v->owner && map_get_at(&v->varying, s->kernel->awaits)) return false;
    FOR_EACH (stored, s->kernel->stores)
        if (stored->buffer->is_pinned || (stored->buffer->is_transient && !v->owner)) return false;
    FOR_EACH (load, s->kernel->values)
        if (load->buffer && !buffer_is_invariant(v, load->buffer)) return false;
    dim_list symbols = kernel_free_symbols(s->kernel);
    FOR_EACH (symbol, symbols)
        if (!index_is_invariant(v, *symbol)) return false;
    return true;
}

/* Moves the invariant kernels of `steps` to the end of `outer`. */
static void hoist_from(program *p, block *steps, const step *owner, block *outer) {
    block with_inner = {0}, kept = {0};
    FOR_EACH (s, *steps) {
        for (int i = 0; i < 2; i++)
            hoist_from(p, &(*s)->blocks[i], *s, &with_inner);
        PUSH(p->memory, with_inner, *s);
    }
    invariance v = find_invariance(p, steps, owner);
    FOR_EACH (s, with_inner) {
        if (is_invariant(&v, *s)) {
            if (!owner) (*s)->kernel->awaits = NULL; /* it has no open size to wait for */
            PUSH(p->memory, *outer, *s);
        } else {
            mark_varying(&v, *s);
            PUSH(p->memory, kept, *s);
        }
    }
    *steps = kept;
}

void hoist_invariants(program *p) {
    hoist_from(p, &p->body, NULL, &p->prepare);

    /* Each weight is scaled just before it is packed, or all the scaled ones would live at once. */
    dependences d = find_dependences(p, &p->prepare);
    size_t count = 0;
    FOR_EACH (last, d.vertices)
        if (!(*last)->after.count) d.vertices.items[count++] = *last;
    d.vertices.count = count;
    p->prepare = sort_steps(&d);
}
