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
        kept = unmasked_steps(api_read(options->mask), options);
        ir_require_equal(g, kept->type.dims[0], shape.items[0], "the steps of the mask and inputs");
        kept = ir_broadcast(kept, shape);
    }
    if (options->input_length && api_check(g, KT_LIST(options->input_length))) {
        kt_tensor *within = steps_within(api_read(options->input_length), shape);
        kept = kept ? ir_binary(OP_bit_and, kept, within) : within;
    }
    return kept;
}

/* Ends the body's work on the states, and returns the step's outputs: none after an error. `kept`
 * is the step's row of the mask, or NULL. */
static kt_list trace_step(scan_builder *scan, kt_multi_rnn_step *step, void *user, kt_list inputs,
                          kt_list constants, kt_tensor *kept) {
    kt_graph *g = scan->g;
    kt_list states = AS_LIST(scan->carries), arguments = joined(g, states, constants);
    callback_frame frame;
    if (!callback_enter(&frame, g, scan->index)) return KT_NO_TENSORS;
    step(user, inputs, arguments, &frame.results);
    kt_list results = callback_leave(&frame);
    if (results.count <= states.count) {
        ir_fail(g, "the step yields %zu tensors, not an output and %zu states", results.count,
                states.count);
        return KT_NO_TENSORS;
    }
    kt_list outputs = {results.count - states.count, results.items};
    for (size_t i = 0; i < states.count; i++) {
        kt_tensor *state = results.items[outputs.count + i], *old = states.items[i];
        if (!require_like(g, state, old, "a new state and the old one")) return KT_NO_TENSORS;
        scan_add_next(scan, kept ? select_leading(kept, state, old) : state);
    }
    return outputs;
}

/* Returns the carry that holds the output's latest value: one that does so anyway, if there is
 * sure to be a step, or else one added for it. */
static size_t add_output(scan_builder *scan, kt_tensor *output, kt_tensor *kept, kt_dim length,
                         const kt_rnn_options *options) {
    kt_graph *g = scan->g;
    size_t latest = scan->next.count;
    if (!kept && dim_lowest(&g->dims, length) > 0)
        for (size_t i = 0; i < scan->next.count; i++)
            if (scan->next.items[i] == output) latest = i;
    if (latest == scan->next.count) {
        kt_tensor *before = scan_add_carry(scan, ir_full(g, output->type, 0));
        if (options->zero_output_for_mask) before = ir_number_like(output, 0);
        if (kept) output = select_leading(kept, output, before);
        scan_add_next(scan, output);
    }
    if (!options->last_output_only) scan_add_output(scan, output);
    return latest;
}

static kt_multi_rnn_result failure(void) {
    return (kt_multi_rnn_result){failed_list(), failed_list(), failed_list()};
}

kt_multi_rnn_result kt_multi_rnn(kt_multi_rnn_step *step_function, void *user, kt_list inputs,
                                 kt_list initial_states, const kt_rnn_options *options) {
    API_BEGIN(first_graph(inputs, initial_states), inputs);
    if (call.poison) return failure();
    API_OPTIONS(kt_rnn_options, given, options);
    if (!step_function) ir_fail(g, "the step function is NULL");
    if (!inputs.count) ir_fail(g, "there are no inputs");
    FOR_EACH (x, inputs)
        if ((*x)->type.rank < 2) ir_fail(g, "the inputs need a batch axis and a time axis");
    if (!step_function || !api_check(g, initial_states) || !api_check(g, given.constants))
        return failure();

    kt_list states = api_read_list(g, initial_states);
    tensor_vector sequences = {0};
    FOR_EACH (x, inputs)
        PUSH(&g->memory, sequences, in_step_order(relaid(api_read(*x), &given), &given));
    if (!sequences.count) return failure();
    kt_tensor *kept = kept_steps(sequences.items[0], &given);
    if (kept) kept = in_step_order(kept, &given);
    kt_dim length = sequences.items[0]->type.dims[0];

    scan_builder scan = scan_begin(g);
    FOR_EACH (state, states)
        scan_add_carry(&scan, *state);
    FOR_EACH (x, sequences) {
        ir_require_equal(g, length, (*x)->type.dims[0], "the steps of the inputs");
        scan_add_sequence(&scan, *x);
    }
    if (kept) kept = scan_add_sequence(&scan, kept);
    kt_list elements = {inputs.count, scan.elements.items};
    kt_list outputs = trace_step(&scan, step_function, user, elements, given.constants, kept);
    size_t *latest = NEW_ARRAY(&g->memory, size_t, outputs.count);
    if (ir_failed(g)) return failure();
    for (size_t i = 0; i < outputs.count; i++)
        latest[i] = add_output(&scan, outputs.items[i], kept, length, &given);
    kt_list results = tuple_results(scan_end(&scan, length, false));
    if (!results.count) return failure();

    tensor_vector last = {0}, all = {0};
    for (size_t i = 0; i < outputs.count; i++) {
        kt_tensor *value = results.items[latest[i]];
        kt_tensor *steps = given.last_output_only ? ir_keep_axes(value, KT_AXES(0))
                                                  : results.items[scan.carries.count + i];
        PUSH(&g->memory, last, value);
        PUSH(&g->memory, all, relaid(steps, &given));
    }
    if (ir_failed(g)) return failure();
    return (kt_multi_rnn_result){AS_LIST(last), AS_LIST(all), {states.count, results.items}};
}

typedef struct {
    kt_rnn_step *step;
    void *user;
} single_step;

static void step_on_first(void *user, kt_list inputs, kt_list states, kt_results *results) {
    const single_step *single = user;
    single->step(single->user, inputs.items[0], states, results);
}

kt_rnn_result kt_rnn(kt_rnn_step *step_function, void *user, kt_tensor *inputs,
                     kt_list initial_states, const kt_rnn_options *options) {
    API_BEGIN(first_graph(KT_LIST(inputs), initial_states), KT_LIST(inputs));
    kt_multi_rnn_result all =
        kt_multi_rnn(step_function ? step_on_first : NULL, &(single_step){step_function, user},
                     KT_LIST(inputs), initial_states, options);
    if (all.outputs.count == 1)
        return (kt_rnn_result){all.last_outputs.items[0], all.outputs.items[0], all.states};
    if (all.outputs.count)
        ir_fail(g, "the step yields %zu tensors, not an output and %zu states",
                all.outputs.count + all.states.count, all.states.count);
    kt_tensor *poison = g ? &g->poison : call.poison;
    return (kt_rnn_result){poison, poison, poison_list(g, initial_states.count)};
}
