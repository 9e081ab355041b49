#include "schedule/recompute/units.h"

/* A shorter chain packs an operand and uses it at once, and opening it would gain nothing. */
enum { LEAST_MEMBERS = 3 };

typedef struct {
    flat_block b;
    bool is_body;
    map latest;     /* a version, by root */
    map is_lasting; /* by root */
    buffer *effects;
} flattener;

step *with_stores(program *p, step *s, const bool *is_kept) {
    kernel k = *s->kernel;
    k.memory = p->memory;
    k.stores.items = NULL, k.stores.count = k.stores.capacity = 0;
    FOR_EACH (stored, s->kernel->stores)
        if (is_kept[stored - s->kernel->stores.items]) PUSH(p->memory, k.stores, *stored);
    if (k.stores.count == s->kernel->stores.count) return s;
    if (!k.stores.count) return NULL;
    kernel_rewrite(&k, NULL);
    return kernel_step(p, arena_copy(p->memory, &k, 1, sizeof k));
}

static double trips_of(const program *p, const step *s) {
    bool is_counted = s && (s->kind == STEP_SCAN || s->kind == STEP_CHAIN);
    return is_counted ? (double)MAX(dim_highest(p->dims, s->count), 1) : 1;
}

double step_work(const program *p, const step *s) {
    if (s->kernel) return kernel_work(p->target, s->kernel);
    double work = 0;
    for (int i = 0; i < 2; i++)
        FOR_EACH (inner, s->blocks[i])
            work += step_work(p, *inner);
    if (s->kind == STEP_SORT)
        work =
            p->target->costs->composite * (double)dim_highest(p->dims, s->inputs.items[0]->count);
    return work * trips_of(p, s) + (s->kind == STEP_CHAIN ? p->target->costs->parallel_loop : 0);
}

static version *add_version(flattener *f, version made) {
    made.number = f->b.versions.count;
    version *v = arena_copy(f->b.p->memory, &made, 1, sizeof made);
    PUSH(f->b.p->memory, f->b.versions, v);
    map_put_at(f->b.p->memory, &f->latest, v->root, v);
    return v;
}

/* The latest version, which is one from outside if the block has not met the buffer yet. */
static version *version_of(flattener *f, buffer *root) {
    version *v = map_get_at(&f->latest, root);
    return v ? v : add_version(f, (version){.root = root});
}

static void add_read(flattener *f, unit *u, buffer *root) {
    version *v = version_of(f, root);
    if (v->writer == u || (v->readers.count && LAST(v->readers) == u)) return;
    PUSH(f->b.p->memory, v->readers, u);
    PUSH(f->b.p->memory, u->reads, v);
}

/* Inside a branch or a loop, a pinned buffer may be a carry or a result. */
static bool is_local(const flattener *f, const buffer *root) {
    const version *v = map_get_at(&f->latest, root);
    if (v) return v->is_local;
    return root->home == HOME_WORKSPACE && (f->is_body || !root->is_pinned) &&
           !map_get_at(&f->is_lasting, root);
}

static bool is_private(const step *chain, const buffer *root) {
    FOR_EACH (shared, chain->outputs)
        if (buffer_root(*shared) == root) return false;
    return true;
}

static void add_write(flattener *f, unit *u, buffer *root) {
    const program *p = f->b.p;
    version made = {.root = root, .writer = u, .is_local = is_local(f, root)};
    made.previous = made.is_local ? map_get_at(&f->latest, root) : version_of(f, root);
    if (made.previous && made.previous->writer == u) return;
    if (made.previous) {
        add_read(f, u, root);
        made.previous->overwriter = u;
    }
    if (!made.is_local) add_read(f, u, f->effects);
    if (made.is_local && u->chain && is_private(u->chain, root)) made.private_to = u->chain;
    if (made.is_local) {
        double bytes = (double)round_up(buffer_bytes(p, root), KT_RT_ALIGNMENT);
        made.bytes = (int64_t)MIN(bytes * trips_of(p, made.private_to),
                                  (double)DIM_LIMIT / (double)p->buffers.count);
    }
    version *v = add_version(f, made);
    PUSH(p->memory, u->writes, v);
}

static step *repeatable_part(const flattener *f, const unit *u) {
    program *p = f->b.p;
    if (!u->step->kernel) {
        FOR_EACH (v, u->writes)
            if (!(*v)->is_local) return NULL; /* so no effect is repeated */
        return u->step;
    }
    const kernel *k = u->step->kernel;
    bool *is_kept = NEW_ARRAY(p->memory, bool, k->stores.count);
    FOR_EACH (stored, k->stores)
        is_kept[stored - k->stores.items] = is_local(f, buffer_root(stored->buffer));
    return with_stores(p, u->step, is_kept);
}

static void find_repeated_reads(const flattener *f, unit *u) {
    const program *p = f->b.p;
    map is_read = {0};
    buffer_list reads = step_reads(p, u->repeatable);
    FOR_EACH (b, reads)
        map_put_at(p->memory, &is_read, buffer_root(*b), u);
    FOR_EACH (v, u->reads)
        if (map_get_at(&is_read, (*v)->root) || ((*v)->is_local && (*v)->overwriter == u))
            PUSH(p->memory, u->repeated_reads, *v);
}

static void add_unit(flattener *f, step *s, const step *chain) {
    const program *p = f->b.p;
    unit *u = NEW(p->memory, unit);
    *u = (unit){f->b.units.count + 1, s, chain};
    PUSH(p->memory, f->b.units, u);

    /* A step with blocks reads what it has written itself, so its writes are taken first. */
    buffer_list reads = step_reads(p, s), writes = step_writes(p, s);
    if (step_has_effects(s)) PUSH(p->memory, writes, f->effects);
    FOR_EACH (b, reads)
        if (s->kernel) add_read(f, u, buffer_root(*b));
    FOR_EACH (b, writes)
        add_write(f, u, buffer_root(*b));
    FOR_EACH (b, reads)
        add_read(f, u, buffer_root(*b));
    u->repeatable = repeatable_part(f, u);
    if (u->repeatable) find_repeated_reads(f, u);
}

static bool can_open(const step *s) {
    if (s->kind != STEP_CHAIN || s->blocks[0].count < LEAST_MEMBERS) return false;
    FOR_EACH (member, s->blocks[0])
        if (!(*member)->kernel) return false;
    return true;
}

flat_block flatten_block(program *p, const block *steps, bool is_body) {
    flattener f = {{p}, is_body, .effects = NEW(p->memory, buffer)};
    f.effects->home = HOME_ARGUMENT;
    FOR_EACH (b, p->lasting)
        map_put_at(p->memory, &f.is_lasting, buffer_root(*b), *b);
    FOR_EACH (s, *steps) {
        bool is_opened = can_open(*s);
        block members = is_opened ? (*s)->blocks[0] : (block){s, 1};
        FOR_EACH (member, members)
            add_unit(&f, *member, is_opened ? *s : NULL);
    }
    return f.b;
}
