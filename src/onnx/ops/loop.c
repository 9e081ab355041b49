/* Loop, in the first of these forms that fits:
 *
 *     unrolled    a few iterations that carry a sequence, or a tensor whose shape changes
 *     a scan      it is sure to run its whole count
 *     a while     it stacks nothing
 *     a scan of branches, over the most iterations that it may take, with the stacks cut to those
 *                 that it took
 *
 * What a rolled body appends to a carried sequence is one more stack. */
#include "onnx/ops/computed.h"
#include "onnx/ops/sequences.h"
#include "onnx/ops/subgraph.h"

enum { TRIP_COUNT, CONDITION, FIRST_CARRY };

enum {
    MOST_UNROLLED = 64,
    MOST_BOUNDED = 1 << 12 /* a while has a gradient only up to this count */
};

typedef struct {
    node *n;
    subgraph body;
    value **carried; /* the first values */
    size_t carried_count;
    tensors initial;     /* those of them that are tensors */
    const kt_dim *count; /* NULL if it is not known, or stands for no limit */
    bool surely_starts, can_unroll;

    /* What importing an iteration finds */
    bool may_stop, changes_shape;

    /* The iteration in hand */
    kt_tensor *index, *goes_on;
    kt_list carries;
    tensors next, stacked;
} loop;

/* One iteration */

/* An iteration runs only if its condition holds, so the body is given a constant for that. The
 * next condition, which is the first output, means nothing to a node that has no first one. */
static value **import_body(const loop *l, value *index, value *const *carried) {
    importer *im = l->n->im;
    value **arguments = NEW_ARRAY(&im->memory, value *, FIRST_CARRY + l->carried_count);
    arguments[TRIP_COUNT] = index;
    arguments[CONDITION] = value_new(im, kt_scalar(im->g, KT_BOOL, true), CONSTANT);
    for (size_t i = 0; i < l->carried_count; i++)
        arguments[FIRST_CARRY + i] = carried[i];
    value **outputs = subgraph_import(&l->body, arguments, FIRST_CARRY + l->carried_count);
    if (!node_has(l->n, CONDITION)) outputs[0] = arguments[CONDITION];
    subgraph_result(&l->body, outputs, 0);
    return outputs;
}

static bool surely_differ(kt_ints a, kt_ints b) {
    for (size_t i = 0; i < a.count && a.count == b.count; i++)
        if (a.items[i] != b.items[i] && a.items[i] >= 0 && b.items[i] >= 0) return true;
    return a.count != b.count;
}

static kt_tensor *appended_element(const loop *l, const value *next) {
    const sequence *list = next->sequence;
    REQUIRE(l->n,
            list && list->runs.count == 2 && list->runs.items[0].kind == EARLIER_ELEMENTS &&
                list->runs.items[1].kind == ONE_ELEMENT,
            "each of many or unknown iterations must append one tensor to a carried sequence");
    return list->runs.items[1].value->tensor;
}

static void import_iteration(void *context) {
    loop *l = context;
    importer *im = l->n->im;
    value **carried = NEW_ARRAY(&im->memory, value *, l->carried_count);
    sequence earlier = sequence_with(im, &(sequence){0}, (run){EARLIER_ELEMENTS});
    for (size_t i = 0, taken = 0; i < l->carried_count; i++)
        carried[i] = l->carried[i]->sequence ? value_of_sequence(im, earlier)
                                             : value_new(im, l->carries.items[taken++], VARYING);
    value **outputs = import_body(l, value_new(im, l->index, VARYING), carried);

    const kt_dim *known = value_only_element(im, outputs[0]);
    l->may_stop = !known || *known != 1;
    l->goes_on = as_scalar(outputs[0]->tensor);
    for (size_t i = 0; i < l->n->output_count; i++) {
        kt_tensor *before = i < l->carried_count ? carried[i]->tensor : NULL;
        kt_tensor *y = i < l->carried_count && !before ? appended_element(l, outputs[1 + i])
                                                       : subgraph_result(&l->body, outputs, 1 + i);
        if (!before) {
            PUSH(&im->memory, l->stacked, y);
            continue;
        }
        l->changes_shape |=
            l->can_unroll && surely_differ(kt_tensor_shape(before), kt_tensor_shape(y));
        PUSH(&im->memory, l->next, l->changes_shape ? before : y); /* such a scan is dropped */
    }
}

/* For the callbacks. False after an error. */
static bool iterate(loop *l, kt_tensor *index, kt_list carries) {
    l->index = index;
    l->carries = carries;
    l->next = l->stacked = (tensors){0};
    return onnx_attempt(l->n->im, import_iteration, l);
}

/* Unrolled */

/* False if only a call knows when it ends. */
static bool try_unrolled(const loop *l) {
    node *n = l->n;
    importer *im = n->im;
    size_t count = l->carried_count;
    value **carried = l->carried;
    tensors *stacks = NEW_ARRAY(&im->memory, tensors, n->output_count);
    for (kt_dim step = 0; step < *l->count; step++) {
        value **outputs = import_body(l, value_of_sizes(im, KT_SCALAR, &step), carried);
        carried = outputs + 1;
        for (size_t i = count; i < n->output_count; i++) {
            kt_tensor *y = subgraph_result(&l->body, outputs, 1 + i);
            PUSH(&im->memory, stacks[i], y);
        }
        const kt_dim *goes_on = value_only_element(im, outputs[0]);
        if (!goes_on || !kt_dim_is_constant(*goes_on)) return false;
        if (!*goes_on) break;
    }
    for (size_t i = 0; i < n->output_count; i++) {
        if (i < count)
            n->outputs[i] = carried[i];
        else
            node_set(n, i, kt_stack(AS_LIST(stacks[i]), NULL));
    }
    return true;
}

/* A scan */

static void counted_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                         kt_results *results) {
    (void)elements;
    loop *l = user;
    if (!iterate(l, index, carries)) return;
    kt_yield(results, AS_LIST(l->next));
    kt_yield(results, AS_LIST(l->stacked));
}

static kt_list scanned(loop *l, kt_scan_body *step, kt_list carries, kt_dim length) {
    kt_list results = kt_scan(l->n->g, step, l, carries, KT_NO_TENSORS,
                              KT_SCAN(.length = kt_dim_maximum(l->n->g, length, 0)));
    onnx_check(l->n->im);
    return results;
}

/* The other forms have two more carries: the condition, and the iterations so far. */

static kt_list with_progress(const loop *l) {
    kt_graph *g = l->n->g;
    size_t count = l->initial.count;
    kt_tensor **all = NEW_ARRAY(&l->n->im->memory, kt_tensor *, count + 2);
    for (size_t i = 0; i < count; i++)
        all[i] = l->initial.items[i];
    kt_tensor *first = as_scalar(node_optional(l->n, CONDITION));
    all[count] = first ? first : kt_scalar(g, KT_BOOL, true);
    all[count + 1] = kt_scalar(g, KT_I64, 0);
    return (kt_list){count + 2, all};
}

static kt_tensor *may_go_on(void *user, kt_list carries) {
    kt_tensor *limit = as_scalar(node_optional(((loop *)user)->n, TRIP_COUNT));
    kt_tensor *holds = carries.items[carries.count - 2];
    return limit ? kt_logical_and(holds, kt_less(LAST(carries), limit)) : holds;
}

static void open_step(void *user, kt_list carries, kt_results *results) {
    loop *l = user;
    if (!iterate(l, LAST(carries), carries)) return;
    kt_yield(results, AS_LIST(l->next));
    kt_yield(results, KT_LIST(l->goes_on, plus(l->index, 1)));
}

static kt_list run_while(loop *l) {
    REQUIRE(l->n, node_has(l->n, CONDITION) || node_has(l->n, TRIP_COUNT), "it would never end");
    bool is_bounded = l->count && *l->count >= 0 && *l->count <= MOST_BOUNDED;
    kt_optional most = is_bounded ? KT_SOME((double)*l->count) : (kt_optional){0};
    kt_list results = kt_while_loop(may_go_on, open_step, l, with_progress(l),
                                    KT_WHILE_LOOP(.max_iterations = most));
    onnx_check(l->n->im);
    return results;
}

static void take_step(void *user, kt_results *results) {
    loop *l = user;
    open_step(l, l->carries, results);
    kt_yield(results, AS_LIST(l->stacked));
}

static void skip_step(void *user, kt_results *results) {
    const loop *l = user;
    kt_yield(results, l->carries);
    FOR_EACH (y, l->stacked)
        kt_yield(results, KT_LIST(kt_full(l->n->g, kt_tensor_dtype(*y), kt_tensor_shape(*y), 0)));
}

static void guarded_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                         kt_results *results) {
    (void)index, (void)elements;
    ((loop *)user)->carries = carries;
    kt_yield(results, kt_cond(may_go_on(user, carries), take_step, skip_step, user));
}

/* Without a count to go by, the loop first runs once just to find that. */
static kt_dim most_iterations(loop *l) {
    if (l->count) return kt_dim_maximum(l->n->g, *l->count, 0);
    if (!node_is_computed(l->n, TRIP_COUNT)) {
        kt_list results = run_while(l);
        return kt_dim_measure(LAST(results), 0);
    }
    kt_tensor *limit = as_scalar(node_input(l->n, TRIP_COUNT));
    return kt_dim_measure(kt_maximum(limit, kt_scalar_like(limit, 0)), 0);
}

static kt_list run_guarded(loop *l) {
    kt_dim most = most_iterations(l);
    kt_list all = scanned(l, guarded_step, with_progress(l), most);
    size_t count = l->initial.count;
    kt_dim taken = most ? kt_dim_measure(all.items[count + 1], most) : 0;
    kt_tensor **results = NEW_ARRAY(&l->n->im->memory, kt_tensor *, all.count - 2);
    for (size_t i = 0; i < all.count - 2; i++)
        results[i] = i < count ? all.items[i] : onnx_slice(all.items[i + 2], 0, 0, taken);
    return (kt_list){all.count - 2, results};
}

/* The node */

static loop read_loop(node *n) {
    importer *im = n->im;
    size_t count = MAX(n->input_count, FIRST_CARRY) - FIRST_CARRY;
    REQUIRE(n, count <= n->output_count, "it has fewer outputs than carried values");
    loop l = {n, node_subgraph(n, "body", 1 + n->output_count),
              n->inputs + MIN(n->input_count, FIRST_CARRY), count};
    for (size_t i = FIRST_CARRY; i < n->input_count; i++) {
        if (node_has(n, i) && n->inputs[i]->sequence) continue;
        kt_tensor *x = node_input(n, i);
        PUSH(&im->memory, l.initial, x);
    }
    /* Both decide the length of a stack, so a caller who can fix them is asked to. */
    for (size_t i = TRIP_COUNT; i <= CONDITION && l.initial.count < n->output_count; i++)
        if (node_has(n, i) && !node_is_computed(n, i)) node_size(n, i);
    if (node_has(n, TRIP_COUNT)) l.count = value_only_element(im, node_value(n, TRIP_COUNT));
    if (l.count && *l.count >= INT32_MAX) l.count = NULL;
    const kt_dim *first =
        node_has(n, CONDITION) ? value_only_element(im, node_value(n, CONDITION)) : &(kt_dim){1};
    l.surely_starts = first && *first == 1;
    l.can_unroll = l.surely_starts && l.count && *l.count > 0 && *l.count <= MOST_UNROLLED;
    return l;
}

/* `results` are the carried tensors, and then the stacks. */
static void set_outputs(const loop *l, kt_list results) {
    importer *im = l->n->im;
    kt_tensor *const *carry = results.items, *const *stack = results.items + l->initial.count;
    for (size_t i = 0; i < l->n->output_count; i++) {
        const sequence *before = i < l->carried_count ? l->carried[i]->sequence : NULL;
        if (before) {
            run added = {STACKED_ELEMENTS, value_new(im, *stack++, VARYING)};
            l->n->outputs[i] = value_of_sequence(im, sequence_with(im, before, added));
        } else {
            node_set(l->n, i, i < l->carried_count ? *carry++ : *stack++);
        }
    }
}

kt_tensor *import_loop(node *n) {
    loop l = read_loop(n);
    if (l.can_unroll && l.initial.count < l.carried_count && try_unrolled(&l)) return NULL;
    bool is_counted = l.count && l.surely_starts;
    kt_list results =
        is_counted ? scanned(&l, counted_step, AS_LIST(l.initial), *l.count) : KT_NO_TENSORS;
    if (l.changes_shape) {
        REQUIRE(n, try_unrolled(&l), "a carried tensor changes its shape, and data ends the loop");
        return NULL;
    }
    if (!is_counted || l.may_stop)
        results = l.initial.count < n->output_count ? run_guarded(&l) : run_while(&l);
    set_outputs(&l, results);
    return NULL;
}
