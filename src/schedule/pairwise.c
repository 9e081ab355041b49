#include "schedule/pairwise.h"

#include "loop/dependences.h"

enum {
    /* Bounds on computing a matrix again in a later phase. Attention's weights take one product,
     * then a mask, a maximum, an exponential and a division. [none] */
    MOST_REPEATED_PRODUCTS = 1,
    MOST_REPEATED_DEPTH = 8,
};

/* Of the second-level cache: a smaller matrix may as well stay whole. [train-transformer] */
static const double whole_share = 1.0 / 2;

typedef struct {
    const program *p;
    dependences d;
    map prepared; /* buffers */
    pairwise_plan plan;
} search;

static bool is_matrix(const search *s, const pairwise_family *f, const buffer *b) {
    return b && b->count == dim_mul(s->p->dims, f->rows, f->columns);
}

static pairwise_member *member_at(const search *s, const vertex *v) {
    return map_get_at(&s->plan.members, v->step);
}

/* Starting a family */

static bool is_weight(const search *s, const buffer *b) {
    return b->home == HOME_VARIABLE || b->home == HOME_CONSTANT || map_get_at(&s->prepared, b);
}

/* A product of two computed operands, whose result is larger than both together. */
static bool is_pairwise_product(const search *s, const kernel *k) {
    size_t parallel = kernel_parallel_loops(k);
    if (!k->is_contraction || parallel < 2) return false;
    const loop_set *loops = kernel_dependences(k);
    const bool *is_inner = kernel_inner_values(k);
    double results = kernel_points_of(k, first_loops(parallel)), operands = 0;
    for (size_t id = 1; id < k->values.count; id++) {
        const buffer *b = k->values.items[id].buffer;
        if (!b || !is_inner[id]) continue;
        if (is_weight(s, b) ||
            has_loop(loops[id], parallel - 1) == has_loop(loops[id], parallel - 2))
            return false;
        operands += kernel_points_of(k, loops[id]);
    }
    return results > operands &&
           results * sizeof(float) > (double)s->p->target->cache.level2 * whole_share;
}

/* Growing it */

/* The loops that sum over rows have to be the fastest, so that each sum is over one span of rows.
 */
static bool find_span(const pairwise_member *m, kt_dim *span) {
    const kernel *k = m->step->kernel;
    size_t summed = 0;
    *span = 1;
    for (size_t i = 0; i < m->walk.count; i++) {
        const loop *l = &k->loops.items[m->walk.loops[i]];
        if (!l->reduces) continue;
        if (i != summed++) return false;
        *span = dim_mul(k->dims, *span, l->extent);
    }
    return true;
}

static bool fits_family(const search *s, pairwise_member *m) {
    pairwise_family *f = m->family;
    const kernel *k = m->step->kernel;
    kt_dim span;
    if (!dim_is_multiple(k->dims, k->loops.items[m->walk.loops[0]].extent, f->run) ||
        !find_span(m, &span))
        return false;
    m->sums_rows = span != 1;
    if (m->sums_rows &&
        (f->span ? span != f->span : !dim_is_constant(dim_div(k->dims, span, f->run))))
        return false;
    FOR_EACH (load, k->values)
        if (is_matrix(s, f, load->buffer) && map_get_at(&s->d.writers, load->buffer) &&
            !keeps_to_row(k, load->buffer, f->rows, &m->walk))
            return false;
    FOR_EACH (stored, k->stores)
        if (stored->buffer->overwrites && !m->sums_rows) return false;
    if (m->sums_rows) f->span = span;
    return true;
}

static kt_dim index_into(const kernel *k, const buffer *b) {
    FOR_EACH (stored, k->stores)
        if (stored->buffer == b) return stored->index;
    FOR_EACH (load, k->values)
        if (load->buffer == b) return load->index;
    return 0;
}

/* Admits a step that walks the rows of `b`, to which a member has led. */
static void try_admit(search *s, pairwise_family *f, const vertex *v, const buffer *b) {
    const kernel *k = v ? v->step->kernel : NULL;
    if (!k || k->is_serial || member_at(s, v)) return;
    pairwise_member m = {v->step, f};
    if (!find_row_walk(k, b, index_into(k, b), f->rows, &m.walk) ||
        !keeps_to_row(k, b, f->rows, &m.walk) || !fits_family(s, &m))
        return;
    pairwise_member *kept = arena_copy(s->p->memory, &m, 1, sizeof m);
    map_put_at(s->p->memory, &s->plan.members, v->step, kept);
    PUSH(s->p->memory, f->members, kept);
}

static void admit_readers(search *s, pairwise_family *f, const buffer *b) {
    const vertex_list *readers = map_get_at(&s->d.readers, b);
    for (size_t i = 0; readers && i < readers->count; i++) {
        const kernel *k = readers->items[i]->step->kernel;
        /* A number for each row, such as its maximum, leads only to more of the kind. */
        if (k && (is_matrix(s, f, b) || kernel_points(k, false) == f->rows))
            try_admit(s, f, readers->items[i], b);
    }
}

static void grow_family(search *s, pairwise_family *f) {
    for (size_t i = 0; i < f->members.count; i++) {
        const pairwise_member *m = f->members.items[i];
        FOR_EACH (load, m->step->kernel->values)
            if (is_matrix(s, f, load->buffer))
                try_admit(s, f, map_get_at(&s->d.writers, load->buffer), load->buffer);
        FOR_EACH (stored, m->step->kernel->stores) {
            buffer *b = stored->buffer;
            if (m->sums_rows || !keeps_to_row(m->step->kernel, b, f->rows, &m->walk)) continue;
            if (is_matrix(s, f, b)) map_put_at(s->p->memory, &s->plan.writers, b, (void *)m);
            if (is_matrix(s, f, b) || b->count == f->rows) admit_readers(s, f, b);
        }
    }
}

static void start_family(search *s, const vertex *v) {
    const kernel *k = v->step->kernel;
    if (!k || member_at(s, v) || !is_pairwise_product(s, k)) return;
    size_t last = kernel_parallel_loops(k) - 1;
    pairwise_family *f = NEW(s->p->memory, pairwise_family);
    *f = (pairwise_family){1, k->loops.items[last].extent, k->loops.items[last - 1].extent};
    for (size_t i = 0; i < last; i++)
        f->rows = dim_mul(k->dims, f->rows, k->loops.items[i].extent);
    try_admit(s, f, v, k->stores.items[0].buffer);
    grow_family(s, f);

    /* Without a kernel that shrinks a matrix again, there is no memory to save. */
    bool shrinks = false;
    FOR_EACH (m, f->members)
        shrinks |= kernel_points((*m)->step->kernel, false) != kernel_points(k, false);
    FOR_EACH (m, f->members)
        if (!shrinks) map_put_at(s->p->memory, &s->plan.members, (*m)->step, NULL);
    if (shrinks) PUSH(s->p->memory, s->plan.families, f);
    f->members.count = 0; /* number_phases lists them again, in order */
}

/* Phases */

/* Whether `reader` needs no more of what `writer` makes than the row at hand. */
static bool follows_by_rows(const pairwise_member *writer, const pairwise_member *reader) {
    if (!reader || reader->family != writer->family || writer->sums_rows) return false;
    const kernel *k = reader->step->kernel;
    kt_dim rows = writer->family->rows;
    FOR_EACH (stored, writer->step->kernel->stores)
        FOR_EACH (load, k->values)
            if (load->buffer == stored->buffer &&
                (!keeps_to_row(writer->step->kernel, load->buffer, rows, &writer->walk) ||
                 !keeps_to_row(k, load->buffer, rows, &reader->walk)))
                return false;
    return true;
}

/* Every other way out of a member raises the phase, so joining a phase's members makes no cycle. */
static void number_phases(search *s) {
    int *phases = NEW_ARRAY(s->p->memory, int, s->d.vertices.count);
    FOR_EACH (v, s->d.vertices) {
        pairwise_member *m = member_at(s, *v);
        int *phase = &phases[(*v)->number];
        FOR_EACH (earlier, (*v)->before) {
            const pairwise_member *writer = member_at(s, *earlier);
            bool is_later = writer && !follows_by_rows(writer, m);
            *phase = MAX(*phase, phases[(*earlier)->number] + is_later);
        }
        if (!m) continue;
        m->phase = *phase;
        PUSH(s->p->memory, m->family->members, m);
    }
}

/* What stays whole */

static void keep_whole(search *s, buffer *b) {
    map_put_at(s->p->memory, &s->plan.whole, b, b);
}

static void judge_reads(search *s, const step *reader) {
    pairwise_member *m = map_get_at(&s->plan.members, reader);
    buffer_list reads = step_reads(s->p, reader);
    FOR_EACH (b, reads) {
        const pairwise_member *writer = map_get_at(&s->plan.writers, *b);
        if (!writer || !map_get_at(&s->plan.members, writer->step)) continue;
        if (!follows_by_rows(writer, m) || (*b)->is_pinned ||
            (writer->phase < m->phase &&
             (writer->products > MOST_REPEATED_PRODUCTS || writer->depth > MOST_REPEATED_DEPTH))) {
            keep_whole(s, *b);
            continue;
        }
        m->depth = MAX(m->depth, writer->depth);
        m->products = MAX(m->products, writer->products);
    }
    if (!m) return;
    m->depth++;
    m->products += reader->kernel->is_contraction;
    FOR_EACH (stored, reader->kernel->stores)
        if (stored->buffer->is_pinned || !map_get_at(&s->d.readers, stored->buffer))
            keep_whole(s, stored->buffer);
}

pairwise_plan find_pairwise(const program *p, const block *steps) {
    search s = {p};
    buffer_list prepared = step_writes(p, &(step){.blocks = {p->prepare}});
    FOR_EACH (b, prepared)
        map_put_at(p->memory, &s.prepared, *b, *b);
    bool has_any = false;
    FOR_EACH (each, *steps)
        has_any |= (*each)->kernel && is_pairwise_product(&s, (*each)->kernel);
    if (!has_any) return s.plan;

    s.d = find_dependences(p, steps);
    FOR_EACH (v, s.d.vertices)
        start_family(&s, *v);
    number_phases(&s);
    FOR_EACH (each, *steps)
        judge_reads(&s, *each);
    return s.plan;
}
