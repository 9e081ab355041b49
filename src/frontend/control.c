/* Branches and loops, traced from callbacks. */
#include "frontend/control.h"

#include <math.h>

#include "frontend/data_sizes.h"
#include "frontend/formula.h"
#include "frontend/scan.h"

void kt_yield(kt_results *results, kt_list tensors) {
    API_BEGIN(results ? results->g : NULL, tensors);
    if (call.poison) return;
    if (!results) ir_fail(g, "the results are NULL");
    for (size_t i = 0; results && i < tensors.count; i++)
        PUSH(&g->memory, results->tensors, api_read(tensors.items[i]));
}

bool callback_enter(callback_frame *frame, kt_graph *g, kt_tensor *iteration) {
    frontend *state = frontend_of(g);
    if (ir_failed(g)) return false;
    *frame = (callback_frame){{g}, api_suspend(g), {iteration, state->loop}};
    if (iteration) state->loop = &frame->loop;
    return true;
}

kt_list callback_leave(callback_frame *frame) {
    kt_graph *g = frame->results.g;
    g->frontend->loop = frame->loop.outer;
    api_resume(g, frame->caller);
    return ir_failed(g) ? KT_NO_TENSORS : AS_LIST(frame->results.tensors);
}

kt_tensor *select_leading(kt_tensor *condition, kt_tensor *if_true, kt_tensor *if_false) {
    int rank = MAX(if_true->type.rank, if_false->type.rank);
    ir_type aligned = condition->type;
    if (aligned.rank > rank)
        return ir_fail(condition->graph, "a condition %s cannot choose between %s and %s",
                       TYPE_TEXT(condition), TYPE_TEXT(if_true), TYPE_TEXT(if_false));
    while (aligned.rank && aligned.rank < rank)
        aligned.dims[aligned.rank++] = 1;
    condition = ir_reshape(truth(condition), (kt_ints){aligned.rank, aligned.dims});
    return ir_select(condition, if_true, if_false);
}

/* Branches */

static const ir_region *close_branch(kt_graph *g, uint32_t first_id, kt_list results) {
    return ir_close_region(g, first_id, KT_NO_TENSORS, results, KT_NO_TENSORS);
}

/* A branch that computes nothing. */
static const ir_region *passing(kt_graph *g, kt_list results) {
    return close_branch(g, g->node_count, results);
}

static traced_branch trace_branch(kt_graph *g, kt_branch *branch, void *user) {
    uint32_t first_id = g->node_count;
    callback_frame frame;
    if (!callback_enter(&frame, g, NULL)) return (traced_branch){0};
    branch(user, &frame.results);
    kt_list results = callback_leave(&frame);
    if (!results.count) ir_fail(g, "a branch yields nothing");
    return (traced_branch){first_id, results};
}

kt_list kt_cond(kt_tensor *condition, kt_branch *if_true, kt_branch *if_false, void *user) {
    API_BEGIN(NULL, KT_LIST(condition));
    if (call.poison) return failed_list();
    API_READ(condition);
    if (!if_true || !if_false) return tuple_results(ir_fail(g, "a branch is NULL"));
    if (condition->type.rank) ir_fail(g, "the condition must be a scalar");
    kt_tensor *flag = truth(condition);
    traced_branch first = trace_branch(g, if_true, user);
    return join_branches(flag, (traced_branch[]){first, trace_branch(g, if_false, user)});
}

static kt_tensor *trace_expression(kt_graph *g, kt_expression *expression, void *user) {
    callback_frame frame;
    if (!callback_enter(&frame, g, NULL)) return &g->poison;
    kt_tensor *value = expression(user);
    callback_leave(&frame);
    if (!value) return ir_fail(g, "an expression returned NULL");
    return api_check(g, KT_LIST(value)) ? api_read(value) : &g->poison;
}

/* Only a constant can choose between two fixed shapes. NULL otherwise. */
static kt_tensor *choose_shape(kt_tensor *condition, kt_tensor *a, kt_tensor *b) {
    scalar known;
    if (condition->type.rank || !ir_is_uniform(condition, &known)) return NULL;
    if (a->type.dtype != b->type.dtype || ir_type_equal(&a->type, &b->type)) return NULL;
    return scalar_to_double(condition->type.dtype, known) != 0 ? a : b;
}

kt_tensor *kt_switch_tensors(kt_tensor *condition, kt_tensor *then_value, kt_tensor *else_value) {
    API_OP(condition, then_value, else_value);
    kt_tensor *chosen = choose_shape(condition, then_value, else_value);
    return chosen ? chosen : select_leading(condition, then_value, else_value);
}

kt_tensor *kt_switch(kt_tensor *condition, kt_expression *then_expression,
                     kt_expression *else_expression, void *user) {
    API_OP(condition);
    if (!then_expression || !else_expression) return ir_fail(g, "an expression is NULL");
    uint32_t then_id = g->node_count;
    kt_tensor *a = trace_expression(g, then_expression, user);
    uint32_t else_id = g->node_count;
    kt_tensor *b = trace_expression(g, else_expression, user);
    if (ir_failed(g)) return &g->poison;
    if (condition->type.rank || choose_shape(condition, a, b))
        return kt_switch_tensors(condition, a, b);

    const traced_branch branches[] = {{then_id, KT_LIST(a)}, {else_id, KT_LIST(b)}};
    kt_list chosen = join_branches(truth(condition), branches);
    return ir_failed(g) ? &g->poison : chosen.items[0];
}

/* Scans */

kt_list kt_scan(kt_graph *graph, kt_scan_body *body, void *user, kt_list carries, kt_list sequences,
                const kt_scan_options *options) {
    API_BEGIN(graph, carries);
    if (call.poison || !api_check(g, sequences)) return failed_list();
    API_OPTIONS(kt_scan_options, given, options);
    if (!body) return tuple_results(ir_fail(g, "the body is NULL"));
    if (!ir_check_sizes(g, KT_INTS(given.length))) return failed_list();
    if (!given.length && sequences.count) given.length = sequences.items[0]->type.dims[0];

    carries = api_read_list(g, carries);
    sequences = api_read_list(g, sequences);
    scan_builder scan = scan_begin(g);
    FOR_EACH (initial, carries)
        scan_add_carry(&scan, *initial);
    FOR_EACH (sequence, sequences) {
        scan_add_sequence(&scan, *sequence);
        ir_require_equal(g, given.length, (*sequence)->type.dims[0], "the sequences' lengths");
    }
    callback_frame frame;
    if (!callback_enter(&frame, g, scan.index)) return failed_list();
    body(user, scan.index, AS_LIST(scan.carries), AS_LIST(scan.elements), &frame.results);
    kt_list results = callback_leave(&frame);

    if (!results.count) ir_fail(g, "the body yields nothing");
    if (results.count < carries.count)
        ir_fail(g, "the body yields %zu tensors for %zu carries", results.count, carries.count);
    for (size_t i = 0; i < results.count; i++)
        (i < carries.count ? scan_add_next : scan_add_output)(&scan, results.items[i]);
    return tuple_results(scan_end(&scan, given.length, given.reverse != 0));
}

/* While loops */

typedef struct {
    kt_graph *g;
    kt_loop_condition *condition;
    kt_loop_body *body;
    void *user;
} while_loop;

static kt_tensor *trace_condition(const while_loop *loop, kt_tensor *iteration, kt_list carries) {
    kt_graph *g = loop->g;
    callback_frame frame;
    if (!callback_enter(&frame, g, iteration)) return &g->poison;
    kt_tensor *holds = loop->condition(loop->user, carries);
    callback_leave(&frame);
    if (!holds) return ir_fail(g, "the condition returned NULL");
    if (!api_check(g, KT_LIST(holds))) return &g->poison;
    if (holds->type.rank)
        return ir_fail(g, "the condition must be a scalar, not %s", TYPE_TEXT(holds));
    return truth(api_read(holds));
}

/* The next carries; empty after an error. */
static kt_list trace_body(const while_loop *loop, kt_tensor *iteration, kt_list carries) {
    kt_graph *g = loop->g;
    callback_frame frame;
    if (!callback_enter(&frame, g, iteration)) return KT_NO_TENSORS;
    loop->body(loop->user, carries, &frame.results);
    kt_list next = callback_leave(&frame);
    if (next.count != carries.count)
        ir_fail(g, "the body yields %zu tensors for %zu carries", next.count, carries.count);
    for (size_t i = 0; i < next.count && !ir_failed(g); i++)
        require_like(g, next.items[i], carries.items[i], "the new and the old value of a carry");
    return ir_failed(g) ? KT_NO_TENSORS : next;
}

static kt_list parameters_like(kt_graph *g, kt_list values) {
    tensor_vector parameters = {0};
    FOR_EACH (value, values)
        PUSH(&g->memory, parameters, ir_parameter(g, (*value)->type, NULL));
    return AS_LIST(parameters);
}

/* A last, hidden carry counts the iterations. */
static kt_tensor *build_unbounded(const while_loop *loop, kt_list initial) {
    kt_graph *g = loop->g;
    size_t count = initial.count;
    kt_list operands = joined(g, initial, KT_LIST(ir_number(g, KT_I64, 0)));

    uint32_t first_id = g->node_count;
    kt_list state = parameters_like(g, operands);
    if (state.count <= count) return &g->poison;
    kt_tensor *holds = trace_condition(loop, state.items[count], (kt_list){count, state.items});
    const ir_region *test = ir_close_region(g, first_id, state, KT_LIST(holds), KT_NO_TENSORS);

    first_id = g->node_count;
    state = parameters_like(g, operands);
    if (state.count <= count) return &g->poison;
    kt_tensor *iteration = state.items[count];
    kt_list next = trace_body(loop, iteration, (kt_list){count, state.items});
    next = joined(g, next, KT_LIST(ir_binary(OP_add, iteration, ir_number_like(iteration, 1))));
    return ir_loop(operands, test, ir_close_region(g, first_id, state, next, KT_NO_TENSORS));
}

/* One step of a bounded loop. A carry that the body leaves alone goes around the branch, so that
 * the gradient can see that it is invariant. */
static void step_if(scan_builder *scan, kt_tensor *goes_on, const while_loop *loop, kt_list old) {
    kt_graph *g = scan->g;
    uint32_t first_id = g->node_count;
    kt_list next = trace_body(loop, scan->index, old);
    const ir_region *body = close_branch(g, first_id, next);
    kt_tensor *step = ir_cond(goes_on, body, passing(g, old));
    for (size_t i = 0; i < next.count; i++)
        scan_add_next(scan, next.items[i] == old.items[i] ? old.items[i] : ir_result(step, i));
}

/* A last, hidden carry says whether the loop is still running. Once it is not, neither callback's
 * part of the graph runs again. */
static kt_tensor *build_bounded(const while_loop *loop, kt_list initial, int64_t limit) {
    kt_graph *g = loop->g;
    kt_tensor *yes = ir_number(g, KT_BOOL, true);
    scan_builder scan = scan_begin(g);
    FOR_EACH (value, initial)
        scan_add_carry(&scan, *value);
    kt_tensor *running = scan_add_carry(&scan, yes);
    kt_list carries = {initial.count, scan.carries.items};

    uint32_t first_id = g->node_count;
    kt_tensor *holds = trace_condition(loop, scan.index, carries);
    const ir_region *test = close_branch(g, first_id, KT_LIST(holds));
    kt_tensor *goes_on = ir_result(ir_cond(running, test, passing(g, KT_LIST(running))), 0);
    if (ir_failed(g)) return &g->poison;
    step_if(&scan, goes_on, loop, carries);
    scan_add_next(&scan, goes_on);
    return scan_end(&scan, limit, false);
}

kt_list kt_while_loop(kt_loop_condition *condition, kt_loop_body *body, void *user, kt_list carries,
                      const kt_while_loop_options *options) {
    API_BEGIN(NULL, carries);
    if (call.poison) return poison_list(g, carries.count);
    API_OPTIONS(kt_while_loop_options, given, options);
    if (!condition || !body) ir_fail(g, "the condition or the body is NULL");
    double limit = value_or(given.max_iterations, 0);
    if (!(limit >= 0 && limit < 0x1p53 && limit == floor(limit)))
        ir_fail(g, "max_iterations must be a whole number from 0 to 2^53 - 1, not %g", limit);
    if (!condition || !body || ir_failed(g)) return poison_list(g, carries.count);

    while_loop loop = {g, condition, body, user};
    kt_list initial = api_read_list(g, carries);
    kt_list last =
        tuple_results(is_given(given.max_iterations) ? build_bounded(&loop, initial, (int64_t)limit)
                                                     : build_unbounded(&loop, initial));
    return last.count ? (kt_list){carries.count, last.items} : poison_list(g, carries.count);
}
