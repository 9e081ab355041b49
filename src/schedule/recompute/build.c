/* Turns runs into steps. Members of one chain that still follow each other become a piece of it.
 * A private buffer that passes from one piece to another gets room for every part.
 *
 *     chain part < 16                         chain part < 16
 *         a = f(x)                                a = f(x), in A at part * 1024
 *         b = g(a)                    =>      w' = update w
 *     w' = update w                           chain part < 16
 *                                                 b = g(a)
 */
#include "schedule/recompute/runs.h"

/* Of an allocation. */
typedef struct {
    const run *last_use;
    size_t birth; /* the number of a piece, as are the next three */
    size_t read_after, written_after, written_in;
    bool is_shared; /* private, but used in more than one piece */
} usage;

typedef VECTOR(const run *) run_group;

/* Members of one chain, or a run that is no member. */
typedef VECTOR(run_group) group_list;

typedef struct {
    program *p;
    usage *usages;
    group_list groups;

    /* The piece in the making, and the other runs that have to wait for its end. */
    size_t piece;
    run_group members, after;
    int64_t idle_bytes, private_bytes;

    map allocations; /* of the run at hand, by root */
    map views;       /* by a view and its allocation */
} builder;

static usage *usage_of(const builder *b, const allocation *a) {
    return &b->usages[a->number];
}

static void bind_allocations(builder *b, const run *r) {
    FOR_EACH (a, r->reads)
        map_put_at(b->p->memory, &b->allocations, (*a)->first->root, *a);
    FOR_EACH (a, r->writes)
        map_put_at(b->p->memory, &b->allocations, (*a)->first->root, *a);
}

static allocation *allocation_of(const builder *b, buffer *used) {
    return map_get_at(&b->allocations, buffer_root(used));
}

/* Dropping what nothing reads */

static bool is_needed(const builder *b, const allocation *a) {
    return !a->first->is_local || usage_of(b, a)->last_use;
}

/* Leaves out the local allocations that the run no longer has among `used`. */
static void keep_used(const builder *b, allocation_list *list, buffer_list used) {
    size_t kept = 0;
    FOR_EACH (a, *list) {
        bool is_used = !(*a)->first->is_local;
        FOR_EACH (each, used)
            is_used |= allocation_of(b, *each) == *a;
        if (is_used) list->items[kept++] = *a;
    }
    list->count = kept;
}

static void keep_needed_part(builder *b, run *r) {
    const kernel *k = r->step->kernel;
    if (!k) {
        FOR_EACH (a, r->writes)
            if (is_needed(b, *a)) return;
        r->step = NULL;
        return;
    }
    bind_allocations(b, r);
    bool *is_kept = NEW_ARRAY(b->p->memory, bool, k->stores.count);
    FOR_EACH (stored, k->stores)
        is_kept[stored - k->stores.items] = is_needed(b, allocation_of(b, stored->buffer));
    r->step = with_stores(b->p, r->step, is_kept);
    if (!r->step) return;
    keep_used(b, &r->reads, step_reads(b->p, r->step));
    keep_used(b, &r->writes, step_writes(b->p, r->step));
}

static void drop_unread(builder *b, run_list runs) {
    for (size_t i = runs.count; i--;) {
        run *r = &runs.items[i];
        keep_needed_part(b, r);
        FOR_EACH (a, r->reads)
            if (r->step && !usage_of(b, *a)->last_use) usage_of(b, *a)->last_use = r;
    }
}

/* Grouping */

static void add_alone(builder *b, const run *r) {
    run_group alone = {0};
    PUSH(b->p->memory, alone, r);
    PUSH(b->p->memory, b->groups, alone);
}

static void end_piece(builder *b) {
    if (b->members.count) PUSH(b->p->memory, b->groups, b->members);
    FOR_EACH (r, b->after)
        add_alone(b, *r);
    b->members = b->after = (run_group){0};
    b->idle_bytes = b->private_bytes = 0;
    b->piece++;
}

static bool can_overtake_waiting_runs(const builder *b, const run *r) {
    FOR_EACH (a, r->reads)
        if (usage_of(b, *a)->written_after == b->piece) return false;
    FOR_EACH (a, r->writes)
        if (usage_of(b, *a)->read_after == b->piece || usage_of(b, *a)->written_after == b->piece)
            return false;
    return true;
}

/* As the packing of a weight can, so that the member which needs it does not end the piece. */
static bool can_precede_piece(const builder *b, const run *r) {
    FOR_EACH (a, r->reads)
        if (usage_of(b, *a)->written_in == b->piece) return false;
    FOR_EACH (a, r->writes)
        if (!(*a)->first->is_local || usage_of(b, *a)->birth) return false;
    return can_overtake_waiting_runs(b, r);
}

/* A piece holds all its shared buffers until its end. A cut frees those that are idle, but gives
 * room for every part to the private ones that are still to be read. */
static bool can_join(const builder *b, const run *r, const recompute_plan *plan) {
    return b->members.count && b->members.items[0]->unit->chain == r->unit->chain &&
           can_overtake_waiting_runs(b, r) && b->idle_bytes - b->private_bytes <= plan->most_idle;
}

static void count_bytes(builder *b, const run *r) {
    FOR_EACH (a, r->reads) {
        usage *used = usage_of(b, *a);
        bool is_private = (*a)->first->private_to && used->birth == b->piece;
        used->is_shared |= (*a)->first->private_to && !is_private;
        if (used->last_use != r) continue;
        if (is_private)
            b->private_bytes -= (*a)->first->bytes;
        else
            b->idle_bytes += (*a)->first->bytes;
    }
    FOR_EACH (a, r->writes) {
        usage_of(b, *a)->birth = b->piece;
        if ((*a)->first->private_to) b->private_bytes += (*a)->first->bytes;
    }
}

static void group_run(builder *b, const run *r, const recompute_plan *plan) {
    if (r->unit->chain) {
        if (!can_join(b, r, plan)) end_piece(b);
        PUSH(b->p->memory, b->members, r);
        FOR_EACH (a, r->writes)
            usage_of(b, *a)->written_in = b->piece;
    } else if (!b->members.count || can_precede_piece(b, r)) {
        add_alone(b, r);
    } else {
        PUSH(b->p->memory, b->after, r);
        FOR_EACH (a, r->reads)
            usage_of(b, *a)->read_after = b->piece;
        FOR_EACH (a, r->writes)
            usage_of(b, *a)->written_after = b->piece;
    }
    count_bytes(b, r);
}

/* Fresh buffers */

static buffer *copy_buffer(program *p, const buffer *old) {
    buffer *fresh = program_buffer(p, old->dtype, old->count);
    size_t id = fresh->id;
    *fresh = *old;
    fresh->id = id;
    return fresh;
}

/* The kernels' indices stay as they are, so that they share their code with the other runs. */
static void give_room_for_every_part(program *p, buffer *part, const step *chain) {
    int64_t pitch =
        round_up(buffer_bytes(p, part), KT_RT_ALIGNMENT) / (int64_t)kt_dtype_size(part->dtype);
    part->storage = program_buffer(p, part->dtype, dim_mul(p->dims, chain->count, pitch));
    part->offset = dim_mul(p->dims, chain->symbol, pitch);
    part->is_pinned = part->storage->is_pinned = true;
}

static buffer *renamed(builder *b, buffer *old) {
    const allocation *a = old ? allocation_of(b, old) : NULL;
    if (!a || !a->first->is_local) return old;
    const void *key[] = {old, a};
    buffer *fresh = map_get(&b->views, key, sizeof key);
    if (fresh) return fresh;
    fresh = copy_buffer(b->p, old);
    fresh->storage = renamed(b, old->storage);
    if (usage_of(b, a)->is_shared) give_room_for_every_part(b->p, fresh, a->first->private_to);
    map_put(b->p->memory, &b->views, key, sizeof key, fresh);
    return fresh;
}

static buffer_list renamed_list(builder *b, buffer_list old) {
    buffer_list fresh = {0};
    FOR_EACH (each, old) {
        buffer *one = renamed(b, *each);
        PUSH(b->p->memory, fresh, one);
    }
    return fresh;
}

static kernel *renamed_kernel(builder *b, const kernel *old) {
    arena *memory = b->p->memory;
    kernel *k = arena_copy(memory, old, 1, sizeof *old);
    k->memory = memory;
    k->interned = (map){0};
    k->values.items = arena_copy(memory, k->values.items, k->values.count, sizeof(value));
    k->stores.items = arena_copy(memory, k->stores.items, k->stores.count, sizeof(store));
    k->values.capacity = k->values.count, k->stores.capacity = k->stores.count;
    k->seed = renamed(b, k->seed);
    FOR_EACH (v, k->values)
        v->buffer = renamed(b, v->buffer);
    FOR_EACH (stored, k->stores)
        stored->buffer = renamed(b, stored->buffer);
    return k;
}

static step *renamed_step(builder *b, const step *old) {
    step *s = arena_copy(b->p->memory, old, 1, sizeof *old);
    if (old->kernel) s->kernel = renamed_kernel(b, old->kernel);
    s->inputs = renamed_list(b, old->inputs);
    s->outputs = renamed_list(b, old->outputs);
    s->carries = renamed_list(b, old->carries);
    s->flag = renamed(b, old->flag);
    for (int i = 0; i < 2; i++) {
        s->blocks[i] = (block){0};
        FOR_EACH (inner, old->blocks[i]) {
            step *fresh = renamed_step(b, *inner);
            PUSH(b->p->memory, s->blocks[i], fresh);
        }
    }
    return s;
}

static step *build_run(builder *b, const run *r) {
    bind_allocations(b, r);
    return renamed_step(b, r->step);
}

static step *build_piece(builder *b, run_group members) {
    const step *whole = members.items[0]->unit->chain;
    step *piece = NEW(b->p->memory, step);
    *piece = (step){STEP_CHAIN, members.items[0]->step->node, .symbol = whole->symbol,
                    .count = whole->count, .is_on_worker = true};
    FOR_EACH (r, members) {
        step *member = build_run(b, *r);
        PUSH(b->p->memory, piece->blocks[0], member);
        FOR_EACH (stored, (*r)->step->kernel->stores) {
            const allocation *a = allocation_of(b, stored->buffer);
            if (a->first->private_to && !usage_of(b, a)->is_shared) continue;
            buffer *shared = renamed(b, stored->buffer);
            PUSH(b->p->memory, piece->outputs, shared);
        }
    }
    return piece;
}

block build_steps(program *p, run_list runs, const recompute_plan *plan) {
    builder b = {p, NEW_ARRAY(p->memory, usage, runs.allocation_count), .piece = 1};
    drop_unread(&b, runs);
    FOR_EACH (r, runs)
        if (r->step) group_run(&b, r, plan);
    end_piece(&b);

    block steps = {0};
    FOR_EACH (group, b.groups) {
        const run *first = group->items[0];
        step *s = first->unit->chain ? build_piece(&b, *group) : build_run(&b, first);
        PUSH(p->memory, steps, s);
    }
    return steps;
}
