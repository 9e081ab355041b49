/* The gradient of a slice or a gather is mostly zeros, so a sum of n of them would cost n times the
 * whole tensor. Pads that do not overlap are laid side by side instead:
 *
 *     a = pad da, after=[4]
 *     b = pad db, before=[4]          =>      dx = concatenate da, db
 *     dx = add a, b
 *
 * Any other such term is scattered into the sum so far, where a -0 that it misses stays -0:
 *
 *     a = scatter add zeros, rows, u
 *     dx = add sum, a                 =>      dx = scatter add sum, rows, u
 */
#include <stdlib.h>

#include "rewrite/passes.h"
#include "rewrite/simplify.h"
#include "rewrite/uses.h"

enum {
    MOST_DENSE_PADS = 4,   /* so few fuse with their neighbours, which a scatter cannot [none] */
    WHOLE_PER_PART = 4,    /* a pad of a larger part is not mostly zeros [none] */
    LEAST_ELEMENTS = 1024, /* of a sum that is worth a kernel for each term [none] */
};

/* A term has the sum's elements in their order, but may have another shape. */
typedef struct {
    enum { TERM_DENSE, TERM_PAD, TERM_UPDATES /* of a scatter, without its table */ } kind;
    const kt_tensor *node;
} term;

typedef struct {
    VECTOR(term) terms;
    size_t pads;
    bool drops_zeros;
    bool is_running; /* it adds to what came into its region, and so perhaps in every step */
} sum;

typedef struct {
    arena *scratch;
    const size_t *uses;
    bool *is_inside_sum; /* by node id */
    sum **sums;          /* by the id of their last add */
} summing;

/* Finding sums */

static bool is_zero_pad(const kt_tensor *x) {
    return x->op == OP_pad && is_everywhere(ir_input(x, 1), 0);
}

typedef struct {
    term pending;
    bool is_first; /* nothing is added before it */
} visit;

/* The terms, in their order. Halves have too few bits to be rounded in another order, so a sum of
 * them is opened only where its additions stay as they are. */
static sum *find_terms(summing *s, const kt_tensor *root) {
    bool may_regroup = !dtype_is_half(root->type.dtype);
    sum *found = NEW(s->scratch, sum);
    VECTOR(visit) work = {0};
    PUSH(s->scratch, work, (visit){{TERM_DENSE, root}, true});
    while (work.count) {
        visit v = POP(work);
        const kt_tensor *x = v.pending.node;
        bool is_private = x == root || s->uses[x->id] == 1;
        if (v.pending.kind == TERM_UPDATES) {
            PUSH(s->scratch, found->terms, v.pending);
        } else if (is_private && x->op == OP_reshape) {
            PUSH(s->scratch, work, (visit){{TERM_DENSE, ir_input(x, 0)}, v.is_first});
        } else if (is_private && x->op == OP_add && (may_regroup || v.is_first)) {
            s->is_inside_sum[x->id] = true;
            PUSH(s->scratch, work, (visit){{TERM_DENSE, ir_input(x, 1)}});
            PUSH(s->scratch, work, (visit){{TERM_DENSE, ir_input(x, 0)}, v.is_first});
        } else if (is_private && x->op == OP_scatter && ir_single(x->scatter.combiner) == OP_add &&
                   (may_regroup || v.is_first)) {
            PUSH(s->scratch, work, (visit){{TERM_UPDATES, x}});
            if (!v.is_first && is_everywhere(ir_input(x, 0), 0))
                found->drops_zeros = true;
            else
                PUSH(s->scratch, work, (visit){{TERM_DENSE, ir_input(x, 0)}, v.is_first});
        } else {
            found->pads += is_zero_pad(x);
            PUSH(s->scratch, found->terms, (term){is_zero_pad(x) ? TERM_PAD : TERM_DENSE, x});
        }
    }
    return found;
}

static void find_sums(summing *s, const ir_region *region, bool is_inner) {
    for (size_t at = region->nodes.count; at--;) {
        const kt_tensor *node = region->nodes.items[at];
        for (int i = 0; i < 2 && node->regions[i]; i++)
            find_sums(s, node->regions[i], true);
        if (node->op != OP_add || s->is_inside_sum[node->id]) continue;
        sum *found = s->sums[node->id] = find_terms(s, node);
        const kt_tensor *first = found->terms.items[0].node;
        found->is_running = is_inner && (first->id < region->nodes.items[0]->id ||
                                         (first->op == OP_result && found->terms.count > 1));
    }
}

/* Pads side by side */

/* The one axis that a pad lengthens, with no gaps and by plain numbers, or -1. */
static int padded_axis(const kt_tensor *pad) {
    int found = -1;
    for (int axis = 0; axis < pad->type.rank; axis++) {
        kt_dim own = ir_input(pad, 0)->type.dims[axis], whole = pad->type.dims[axis];
        if (own == whole) continue;
        if (found >= 0 || !dim_is_constant(own) || !dim_is_constant(whole) ||
            !dim_is_constant(pad->pad.before.items[axis]) || pad->pad.between.items[axis])
            return -1;
        found = axis;
    }
    return found;
}

typedef struct {
    kt_tensor *values;
    kt_dim start;
} piece;

static int by_start(const void *a, const void *b) {
    kt_dim x = ((const piece *)a)->start, y = ((const piece *)b)->start;
    return (x > y) - (x < y);
}

static kt_tensor *zeros_of(kt_graph *g, ir_type type, int axis, kt_dim size) {
    type.dims[axis] = size;
    return ir_full(g, type, 0);
}

/* The sum of `count` pads as a concatenation. NULL if they overlap, or are mostly zeros even so. */
static kt_tensor *join_pads(ir_rewriter *r, const term *pads, size_t count, bool is_whole_sum) {
    const ir_type *type = &pads[0].node->type;
    int axis = padded_axis(pads[0].node);
    if (count < 2 || axis < 0) return NULL;
    piece *pieces = NEW_ARRAY(r->scratch, piece, count);
    kt_dim covered = 0, end = 0;
    for (size_t i = 0; i < count; i++) {
        const kt_tensor *pad = pads[i].node;
        if (!ir_type_equal(&pad->type, type) || padded_axis(pad) != axis) return NULL;
        pieces[i] = (piece){ir_rewritten(r, ir_input(pad, 0)), pad->pad.before.items[axis]};
        covered += ir_input(pad, 0)->type.dims[axis];
    }
    if (!is_whole_sum && covered <= type->dims[axis] / WHOLE_PER_PART) return NULL;

    qsort(pieces, count, sizeof(piece), by_start);
    VECTOR(kt_tensor *) parts = {0};
    for (const piece *next = pieces; next < pieces + count; next++) {
        if (next->start < end) return NULL;
        if (next->start > end)
            PUSH(r->scratch, parts, zeros_of(r->g, *type, axis, next->start - end));
        kt_tensor *zero = ir_number_like(next->values, 0); /* -0 + 0 is +0 */
        PUSH(r->scratch, parts, ir_binary(OP_add, next->values, zero));
        end = next->start + next->values->type.dims[axis];
    }
    if (end < type->dims[axis])
        PUSH(r->scratch, parts, zeros_of(r->g, *type, axis, type->dims[axis] - end));
    return ir_concatenate((kt_list){parts.count, parts.items}, axis);
}

/* Pads as scatters */

static bool is_mostly_zeros(const kt_tensor *pad) {
    int64_t whole = ir_most_elements(pad), part = ir_most_elements(ir_input(pad, 0));
    return whole >= LEAST_ELEMENTS && part <= whole / WHOLE_PER_PART;
}

/* Scatters along one axis that merges those from the first padded one to the last. */
static kt_tensor *scatter_pad(kt_tensor *total, const kt_tensor *pad, kt_tensor *values) {
    kt_graph *g = pad->graph;
    const kt_dim *whole = pad->type.dims, *part = values->type.dims;
    int first = 0, end = pad->type.rank;
    while (whole[first] == part[first])
        first++;
    while (whole[end - 1] == part[end - 1])
        end--;

    ir_type block = ir_type_of(g, KT_I64, (kt_ints){end - first, part + first});
    kt_tensor *indices = ir_number(g, KT_I64, 0);
    for (int axis = first; axis < end; axis++) {
        kt_tensor *pitch = ir_size(g, KT_I64, pad->pad.between.items[axis] + 1);
        kt_tensor *place = ir_binary(OP_mul, ir_iota(g, block, axis - first), pitch);
        place = ir_binary(OP_add, place, ir_size(g, KT_I64, pad->pad.before.items[axis]));
        indices = ir_binary(OP_mul, indices, ir_size(g, KT_I64, whole[axis]));
        indices = ir_binary(OP_add, indices, place);
    }
    kt_dim shape[KT_MAX_RANK];
    size_t rank = 0;
    for (int axis = 0; axis < pad->type.rank; axis++)
        if (axis <= first || axis >= end) shape[rank++] = whole[axis];
    shape[first] = dim_product(&g->dims, whole + first, end - first);
    return ir_scatter(OP_add, ir_reshape(total, (kt_ints){rank, shape}), indices, values, first);
}

/* Adding up again */

typedef struct {
    ir_rewriter *r;
    const sum *sum;
    kt_tensor *total; /* NULL before the first term */
    bool is_cheaper;
} adder;

static kt_tensor *total_like(const adder *a, const kt_tensor *x) {
    return a->total ? ir_reshape(a->total, ir_shape(x)) : ir_full(a->r->g, x->type, 0);
}

static void add_dense(adder *a, kt_tensor *x) {
    a->total = a->total ? ir_binary(OP_add, total_like(a, x), x) : x;
}

static void add_pads(adder *a, const term *pads, size_t count) {
    kt_tensor *joined = join_pads(a->r, pads, count, count == a->sum->terms.count);
    if (joined) {
        add_dense(a, joined);
        a->is_cheaper = true;
        return;
    }
    bool are_many = a->sum->is_running || a->sum->pads > MOST_DENSE_PADS;
    for (size_t i = 0; i < count; i++) {
        const kt_tensor *pad = pads[i].node;
        if (are_many && is_mostly_zeros(pad)) {
            a->total = scatter_pad(total_like(a, pad), pad, ir_rewritten(a->r, ir_input(pad, 0)));
            a->is_cheaper = true;
        } else {
            add_dense(a, ir_rewritten(a->r, pad));
        }
    }
}

static void add_updates(adder *a, const kt_tensor *scatter) {
    a->total =
        ir_scatter(OP_add, total_like(a, scatter), ir_rewritten(a->r, ir_input(scatter, 1)),
                   ir_rewritten(a->r, ir_input(scatter, 2)), (int)ir_single(scatter->scatter.axis));
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    const sum *found = ((const summing *)r->context)->sums[old->id];
    if (!found || !(found->pads || found->drops_zeros)) return ir_rewrite_keep(r, old, draft);
    adder a = {r, found, .is_cheaper = found->drops_zeros};
    const term *end = found->terms.items + found->terms.count;
    for (const term *next = found->terms.items; next < end;) {
        const term *first = next++;
        while (first->kind == TERM_PAD && next < end && next->kind == TERM_PAD)
            next++;
        switch (first->kind) {
        case TERM_DENSE: add_dense(&a, ir_rewritten(r, first->node)); break;
        case TERM_PAD: add_pads(&a, first, next - first); break;
        case TERM_UPDATES: add_updates(&a, first->node); break;
        }
    }
    return a.is_cheaper ? total_like(&a, old) : ir_rewrite_keep(r, old, draft);
}

const ir_region *add_sparsely(arena *scratch, const ir_function *function) {
    size_t count = function->graph->node_count;
    summing s = {scratch, count_uses(scratch, function), NEW_ARRAY(scratch, bool, count),
                 NEW_ARRAY(scratch, sum *, count)};
    find_sums(&s, function->body, false);
    ir_rewriter r = {scratch, function->graph, rewrite_node, .context = &s};
    return ir_rewrite_body(&r, function->body);
}
