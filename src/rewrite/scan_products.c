/* Takes the products that need no carry out of a scan, where each is one large product: those of a
 * sequence with a weight go before it, and those that are only added up or stacked go after it.
 *
 *                                             ps = dot xs, w
 *     scan (h, sum; x of xs)                  scan (h; p of ps)
 *         h' = f(h, dot x, w)         =>          h' = f(h, p)
 *         sum' = add sum, (dot h, h')             stack h and h'
 *                                             sum = dot hs, hs'
 */
#include "ir/build.h"
#include "ir/data_sizes.h"
#include "ir/rewrite.h"
#include "rewrite/passes.h"

enum {
    /* With this many rows, one step's product is efficient and stays in the cache. [none] */
    ENOUGH_ROWS = 16,
    /* A shorter sum is cheaper to compute in each step than to load. [none] */
    LEAST_TERMS = 4,
};

typedef struct {
    ir_rewriter *r;
    kt_tensor *scan;
    const ir_region *body;
    size_t carries;
    map uses;      /* a count, by node of the body */
    map sequences; /* for a parameter, or a product taken out: its value at all steps */
    tensor_vector parameters, operands, results;
} scan_edit;

static size_t *uses_of(scan_edit *e, const kt_tensor *node) {
    return map_get_at(&e->uses, node);
}

static void count_uses(scan_edit *e) {
    const kt_list own[] = {e->body->parameters, e->body->nodes};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        FOR_EACH (node, own[i])
            map_put_at(e->r->scratch, &e->uses, *node, NEW(e->r->scratch, size_t));
    FOR_EACH (node, e->body->nodes)
        FOR_EACH (input, (*node)->inputs)
            if (uses_of(e, *input)) ++*uses_of(e, *input);
    FOR_EACH (result, e->body->results)
        if (uses_of(e, *result)) ++*uses_of(e, *result);
}

static bool has_room_for_time(const kt_tensor *dot) {
    return MAX(dot->type.rank, MAX(ir_input(dot, 0)->type.rank, ir_input(dot, 1)->type.rank)) <
           KT_MAX_RANK;
}

/* The product at all steps. An operand that `has_time` is a sequence, whose first axis either stays
 * as the result's first or is summed over. */
static kt_tensor *product_over_time(const kt_tensor *dot, kt_tensor *operands[2],
                                    const bool has_time[2], bool keeps_time) {
    int64_t labels[2][KT_MAX_RANK], rank = dot->type.rank;
    size_t counts[2] = {0};
    for (size_t side = 0; side < 2; side++) {
        if (has_time[side]) labels[side][counts[side]++] = keeps_time ? 0 : rank;
        FOR_EACH (label, ir_dot_labels(dot, side))
            labels[side][counts[side]++] =
                *label < rank ? *label + keeps_time : rank + 1 + ir_dot_axis(dot, 0, *label);
    }
    return ir_dot(operands[0], (kt_ints){counts[0], labels[0]}, operands[1],
                  (kt_ints){counts[1], labels[1]}, (int)rank + keeps_time);
}

/* Before the scan */

static bool is_worth_projecting(const kt_tensor *dot, size_t side) {
    const ir_type *x = &ir_input(dot, side)->type;
    double rows = 1, terms = 1;
    for (int axis = 0; axis < x->rank; axis++)
        *(ir_dot_labels(dot, side).items[axis] < dot->type.rank ? &rows : &terms) *=
            (double)dim_highest(&dot->graph->dims, x->dims[axis]);
    return rows < ENOUGH_ROWS && terms >= LEAST_TERMS;
}

static void project_sequences(scan_edit *e) {
    FOR_EACH (item, e->body->nodes) {
        kt_tensor *dot = *item;
        for (size_t side = 0; side < 2 && dot->op == OP_dot && has_room_for_time(dot); side++) {
            kt_tensor *operands[] = {ir_input(dot, 0), ir_input(dot, 1)};
            operands[side] = map_get_at(&e->sequences, operands[side]);
            if (!operands[side] || uses_of(e, operands[!side]) || !is_worth_projecting(dot, side))
                continue;
            map_put_at(e->r->scratch, &e->sequences, dot,
                       product_over_time(dot, operands, (bool[]){!side, side}, true));
            PUSH(e->r->scratch, e->parameters, dot);
            PUSH(e->r->scratch, e->operands, map_get_at(&e->sequences, dot));
        }
    }
}

/* After it */

/* If a carry does nothing but add up a product or a sum, returns that. */
static kt_tensor *added_term(scan_edit *e, size_t carry) {
    const kt_tensor *old = e->body->parameters.items[1 + carry],
                    *next = e->body->results.items[carry];
    if (next->op != OP_add || *uses_of(e, old) != 1 || !uses_of(e, next) || *uses_of(e, next) != 1)
        return NULL;
    kt_tensor *term = ir_input(next, ir_input(next, 0) == old);
    if ((ir_input(next, 0) != old && ir_input(next, 1) != old) || !uses_of(e, term) ||
        *uses_of(e, term) != 1 || map_get_at(&e->sequences, term) ||
        dtype_is_half(term->type.dtype))
        return NULL;
    FOR_EACH (operand, term->inputs)
        if (!uses_of(e, *operand) || (*operand)->op == OP_windows || (*operand)->op == OP_broadcast)
            return NULL;
    bool is_sum = term->op == OP_reduce && ir_single(term->reduce.combiner) == OP_add;
    return (term->op == OP_dot && has_room_for_time(term)) || is_sum ? term : NULL;
}

/* The number of the result that stacks `node`, or the count of results if none does. */
static size_t stack_number(const scan_edit *e, const kt_tensor *node) {
    size_t number = e->carries;
    while (number < e->results.count && e->results.items[number] != node)
        number++;
    return number;
}

static bool is_kept(const scan_edit *e, const kt_tensor *node) {
    return map_get_at(&e->sequences, node) || stack_number(e, node) < e->results.count;
}

static kt_tensor *over_all_steps(const scan_edit *e, kt_tensor *scan, const kt_tensor *node) {
    kt_tensor *sequence = map_get_at(&e->sequences, node);
    return sequence ? sequence : ir_result(scan, stack_number(e, node));
}

static kt_tensor *total_of(const scan_edit *e, kt_tensor *scan, const kt_tensor *term) {
    kt_tensor *operands[2] = {0};
    for (size_t i = 0; i < term->inputs.count; i++)
        operands[i] = over_all_steps(e, scan, ir_input(term, i));
    if (term->op == OP_dot) return product_over_time(term, operands, (bool[]){true, true}, false);
    int64_t axes[KT_MAX_RANK + 1] = {0};
    for (size_t i = 0; i < term->reduce.axes.count; i++)
        axes[1 + i] = 1 + term->reduce.axes.items[i];
    return ir_reduce(OP_add, operands[0], (kt_ints){1 + term->reduce.axes.count, axes});
}

/* Chooses the terms to add up afterwards, by carry. A sum goes only if its operand is kept anyway.
 */
static kt_tensor **defer_totals(scan_edit *e) {
    kt_tensor **terms = NEW_ARRAY(e->r->scratch, kt_tensor *, e->carries);
    for (int sums = 0; sums < 2; sums++) {
        for (size_t i = 0; i < e->carries; i++) {
            kt_tensor *term = added_term(e, i);
            if (!term || (term->op == OP_reduce) != sums ||
                (sums && !is_kept(e, ir_input(term, 0))))
                continue;
            terms[i] = term;
            e->results.items[i] = e->body->parameters.items[1 + i]; /* pruning removes the carry */
            FOR_EACH (operand, term->inputs)
                if (!is_kept(e, *operand)) PUSH(e->r->scratch, e->results, *operand);
        }
    }
    return terms;
}

/* If a result is only the product of a weight with something that is stacked anyway, computes it
 * from that stack. So does the gradient of a recurrent layer's input. Pruning removes the old one.
 */
static kt_tensor *stacked_product(scan_edit *e, kt_tensor *scan, const kt_tensor *dot) {
    if (dot->op != OP_dot || !uses_of(e, dot) || *uses_of(e, dot) != 1 ||
        map_get_at(&e->sequences, dot) || !has_room_for_time(dot))
        return NULL;
    for (size_t side = 0; side < 2; side++) {
        kt_tensor *operands[] = {ir_input(dot, 0), ir_input(dot, 1)};
        if (uses_of(e, operands[!side]) || !is_kept(e, operands[side]) ||
            !is_worth_projecting(dot, side))
            continue;
        operands[side] = over_all_steps(e, scan, operands[side]);
        return product_over_time(dot, operands, (bool[]){!side, side}, true);
    }
    return NULL;
}

static kt_tensor *rebuild(scan_edit *e) {
    ir_rewriter inner = {e->r->scratch, e->r->g};
    ir_region_mark mark = ir_rewrite_begin(&inner);
    kt_tensor **fresh = NEW_ARRAY(inner.scratch, kt_tensor *, e->parameters.count);
    for (size_t i = 0; i < e->parameters.count; i++)
        ir_rewrite_as(&inner, e->parameters.items[i],
                      fresh[i] = ir_parameter(inner.g, e->parameters.items[i]->type, NULL));
    kt_list results = ir_rewrite_inline(
        &inner,
        &(ir_region){.nodes = e->body->nodes, .results = {e->results.count, e->results.items}},
        KT_NO_TENSORS);
    const ir_region *body =
        ir_rewrite_end(&inner, mark, (kt_list){e->parameters.count, fresh}, results);
    return ir_scan(inner.g, ir_single(e->scan->scan.length), e->carries,
                   (kt_list){e->operands.count, e->operands.items}, body,
                   ir_single(e->scan->scan.reverse));
}

static kt_tensor *edit_scan(ir_rewriter *r, kt_tensor *scan) {
    scan_edit e = {r, scan, scan->regions[0], ir_single(scan->scan.carries)};
    count_uses(&e);
    FOR_EACH (parameter, e.body->parameters)
        PUSH(r->scratch, e.parameters, *parameter);
    FOR_EACH (result, e.body->results)
        PUSH(r->scratch, e.results, *result);
    for (size_t i = 0; i < scan->operand_count; i++) {
        PUSH(r->scratch, e.operands, ir_input(scan, i));
        if (i >= e.carries)
            map_put_at(r->scratch, &e.sequences, e.parameters.items[1 + i], ir_input(scan, i));
    }
    project_sequences(&e);
    kt_tensor **terms = defer_totals(&e), *edited = rebuild(&e);
    if (edited->has_effects) PUSH(r->scratch, r->effects, edited);

    kt_tensor **results = NEW_ARRAY(r->scratch, kt_tensor *, scan->results.count);
    for (size_t i = 0; i < scan->results.count; i++) {
        if (i >= e.carries)
            results[i] = stacked_product(&e, edited, e.body->results.items[i]);
        else if (terms[i])
            results[i] = ir_binary(OP_add, ir_input(scan, i), total_of(&e, edited, terms[i]));
        if (!results[i]) results[i] = ir_result(edited, i);
    }
    return ir_tuple(r->g, (kt_list){scan->results.count, results});
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    kt_tensor *kept = ir_rewrite_keep(r, old, draft);
    return kept->op == OP_scan && !ir_measures_inside(kept) ? edit_scan(r, kept) : kept;
}

const ir_region *hoist_scan_products(arena *scratch, const ir_function *function) {
    ir_rewriter r = {scratch, function->graph, rewrite_node};
    return ir_rewrite_body(&r, function->body);
}
