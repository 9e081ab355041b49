/* Keras's rnn, as one scan along time. */
#include "frontend/control.h"
#include "frontend/formula.h"
#include "frontend/scan.h"

static kt_tensor *swap_first_axes(kt_tensor *x) {
    int64_t order[KT_MAX_RANK] = {1, 0};
    for (int axis = 2; axis < x->type.rank; axis++)
        order[axis] = axis;
    return ir_transpose(x, (kt_ints){x->type.rank, order});
}

/* Between the caller's layout and (time, batch, ...), in either direction. */
static kt_tensor *relaid(kt_tensor *x, const kt_rnn_options *options) {
    return options->time_major || x->type.rank < 2 ? x : swap_first_axes(x);
}

static kt_tensor *in_step_order(kt_tensor *x, const kt_rnn_options *options) {
    return options->go_backwards ? ir_reverse(x, KT_AXES(0)) : x;
}

static kt_tensor *unmasked_steps(kt_tensor *mask, const kt_rnn_options *options) {
    const ir_type *type = &mask->type;
    if (type->rank != 2 && (type->rank != 3 || type->dims[2] != 1))
        return ir_fail(mask->graph, "the mask must be (batch, time) or (batch, time, 1), not %s",
                       TYPE_TEXT(mask));
    return relaid(ir_reshape(truth(mask), (kt_ints){2, type->dims}), options);
}

static kt_tensor *steps_within(kt_tensor *lengths, kt_ints shape) {
    kt_graph *g = lengths->graph;
    if (!dtype_is_integer(lengths->type.dtype) || lengths->type.rank > 1)
        return ir_fail(g, "input_length must be integers of rank 0 or 1, not %s",
                       TYPE_TEXT(lengths));
    kt_tensor *time = ir_iota(g, ir_type_of(g, KT_I64, shape), 0);
    return ir_binary(OP_less, time, ir_broadcast(ir_cast(lengths, KT_I64), shape));
}

/* True for the steps that are not skipped, as (time, batch); NULL if none is. */
static kt_tensor *kept_steps(const kt_tensor *sequence, const kt_rnn_options *options) {
    kt_graph *g = sequence->graph;
    kt_ints shape = {2, sequence->type.dims};
    kt_tensor *kept = NULL;
    if (options->mask && api_check(g, KT_LIST(options->mask))) {
        kept = unmasked_steps(options->mask, options);
        ir_require_equal(g, kept->type.dims[0], shape.items[0], "the steps of the mask and inputs");
        kept = ir_broadcast(kept, shape);
    }
    if (options->input_length && api_check(g, KT_LIST(options->input_length))) {
        kt_tensor *within = steps_within(options->input_length, shape);
        kept = kept ? ir_binary(OP_bit_and, kept, within) : within;
    }
    return kept;
}

/* The output and then the new states; empty after an error. */
static kt_list trace_step(const scan_builder *scan, kt_rnn_step *step, void *user,
                          kt_list constants) {
    kt_graph *g = scan->g;
    kt_list states = AS_LIST(scan->carries), arguments = joined(g, states, constants);
    callback_frame frame;
    if (!callback_enter(&frame, g, scan->index)) return KT_NO_TENSORS;
    step(user, scan->elements.items[0], arguments, &frame.results);
    kt_list results = callback_leave(&frame);
    if (results.count != 1 + states.count)
        ir_fail(g, "the step yields %zu tensors, not an output and %zu states", results.count,
                states.count);
    for (size_t i = 0; i < states.count && !ir_failed(g); i++)
        require_like(g, results.items[1 + i], states.items[i], "a new state and the old one");
    return ir_failed(g) ? KT_NO_TENSORS : results;
}

/* Ends the body with the step's results. `kept` is the step's row of the mask, or NULL. Returns the
 * carry that holds the latest output: a state if one is that output, or else one added for it. */
static size_t finish_body(scan_builder *scan, kt_list results, kt_tensor *kept, kt_dim length,
                          const kt_rnn_options *options) {
    kt_graph *g = scan->g;
    kt_tensor *output = results.items[0];
    size_t states = results.count - 1, latest = states;
    for (size_t i = 0; i < states; i++) {
        kt_tensor *state = results.items[1 + i], *old = scan->carries.items[i];
        scan_add_next(scan, kept ? select_leading(kept, state, old) : state);
        if (state == output && !kept && dim_lowest(&g->dims, length) > 0) latest = i;
    }
    if (latest == states) {
        kt_tensor *before = scan_add_carry(scan, ir_full(g, output->type, 0));
        if (options->zero_output_for_mask) before = ir_number_like(output, 0);
        if (kept) output = select_leading(kept, output, before);
        scan_add_next(scan, output);
    }
    if (!options->last_output_only) scan_add_output(scan, output);
    return latest;
}

static kt_tensor *as_one_step(kt_tensor *x) {
    kt_dim shape[1 + KT_MAX_RANK] = {1};
    for (int axis = 0; axis < x->type.rank; axis++)
        shape[1 + axis] = x->type.dims[axis];
    return ir_reshape(x, (kt_ints){1 + x->type.rank, shape});
}

kt_rnn_result kt_rnn(kt_rnn_step *step_function, void *user, kt_tensor *inputs,
                     kt_list initial_states, const kt_rnn_options *options) {
    API_BEGIN(first_graph(KT_LIST(inputs), initial_states), KT_LIST(inputs));
    kt_tensor *poison = g ? &g->poison : call.poison;
    kt_rnn_result failure = {poison, poison, poison_list(g, initial_states.count)};
    if (call.poison) return failure;
    API_OPTIONS(kt_rnn_options, given, options);
    if (!step_function) ir_fail(g, "the step function is NULL");
    if (inputs->type.rank < 2) ir_fail(g, "the inputs need a batch axis and a time axis");
    if (!api_check(g, initial_states) || !api_check(g, given.constants)) return failure;

    kt_tensor *sequence = relaid(inputs, &given), *kept = kept_steps(sequence, &given);
    kt_dim length = sequence->type.dims[0];
    scan_builder scan = scan_begin(g);
    FOR_EACH (state, initial_states)
        scan_add_carry(&scan, *state);
    scan_add_sequence(&scan, in_step_order(sequence, &given));
    if (kept) kept = scan_add_sequence(&scan, in_step_order(kept, &given));

    kt_list step = trace_step(&scan, step_function, user, given.constants);
    if (!step.count) return failure;
    size_t latest = finish_body(&scan, step, kept, length, &given);
    kt_list results = tuple_results(scan_end(&scan, length, false));
    if (!results.count) return failure;

    kt_tensor *last = results.items[latest];
    kt_tensor *outputs = relaid(given.last_output_only ? as_one_step(last) : LAST(results), &given);
    if (ir_failed(g)) return failure;
    return (kt_rnn_result){last, outputs, {initial_states.count, results.items}};
}
