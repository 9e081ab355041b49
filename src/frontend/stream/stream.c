/* kt_stream: checking the request, and walking the graph. */
#include "keratin/stream.h"

#include "frontend/names.h"
#include "frontend/stream/stream.h"
#include "ir/function.h"
#include "ir/rewrite.h"

typedef struct {
    streamer s;
    kt_list inputs, outputs;
    kt_stream_options options;
    kt_stream_result result;
} streaming;

static void add_length(streamer *s, const kt_tensor *x, kt_dim length) {
    kt_graph *g = s->g;
    const dim_expr *open = dim_expr_of(&g->dims, length);
    if (open ? !open->name : length < 2)
        ir_fail(g, "the time axis of '%s' must be a named size or at least 2, not %s", x->text,
                DIM_TEXT(&g->dims, length));
    if (open) PUSH(s->scratch, s->named_lengths, length);
    if (!s->length) s->length = length;
    if (length != s->length && !(open && !dim_is_constant(s->length)))
        ir_fail(g, "the sequences must be of one length, but '%s' has %s steps and not %s", x->text,
                DIM_TEXT(&g->dims, length), DIM_TEXT(&g->dims, s->length));
}

static bool is_among(const kt_tensor *x, kt_list list) {
    FOR_EACH (item, list)
        if (*item == x) return true;
    return false;
}

/* Gives each sequence a placeholder for its block. */
static void add_sequences(streamer *s, kt_list inputs, kt_list sequences, kt_ints axes) {
    kt_graph *g = s->g;
    if (axes.count > 1 && axes.count != sequences.count)
        ir_fail(g, "there are %zu axes for %zu sequences", axes.count, sequences.count);
    for (size_t i = 0; i < sequences.count && !ir_failed(g); i++) {
        const kt_tensor *x = sequences.items[i];
        if (!is_among(x, inputs)) ir_fail(g, "sequence %zu is not one of the inputs", i);
        if (stream_flow(s, x)) ir_fail(g, "'%s' is given twice as a sequence", x->text);
        int axis = api_axis(g, axes.count ? axes.items[i % axes.count] : 1, x->type.rank);
        if (ir_failed(g)) return;
        add_length(s, x, x->type.dims[axis]);
        ir_type type = x->type;
        type.dims[axis] = s->block;
        const char *name = text_format(s->scratch, "%s_block", x->text);
        kt_tensor *block = ir_parameter(g, type, names_claim(g, NAME_PLACEHOLDER, name));
        stream_set_flow(s, x, (flow){block, .axis = axis, .rows = 1, .rate = {1, 1}});
    }
}

/* A requirement on the length would make it a size of the block's function. */
static const ir_requirement *without_length(const streamer *s, const ir_requirement *all) {
    const ir_requirement *kept = NULL;
    for (; all; all = all->earlier) {
        bool is_kept = true;
        FOR_EACH (length, s->named_lengths)
            is_kept &= !dim_mentions(&s->g->dims, all->slack, *length);
        ir_requirement copy = *all;
        copy.earlier = kept;
        if (is_kept) kept = arena_copy(&s->g->memory, &copy, 1, sizeof copy);
    }
    return kept;
}

static kt_tensor *copy_for_inference(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    if (old->op == OP_variable) return (kt_tensor *)old;
    if (old->op == OP_by_phase) return ir_input(&draft, 1);
    draft.notes = NULL; /* so that rewriting reads through a custom gradient */
    draft.requirements = without_length(r->context, old->requirements);
    return ir_rewrite_keep(r, old, draft);
}

/* The nodes that the outputs need in the inference phase. NULL after an error. */
static const ir_region *inference_region(streamer *s, const ir_region *whole) {
    ir_rewriter r = {s->scratch, s->g, copy_for_inference, .context = s,
                     .drops_unused_effects = true};
    kt_list outputs = ir_rewrite_inline(&r, whole, KT_NO_TENSORS);
    return ir_close_region(s->g, 0, whole->parameters, outputs, KT_NO_TENSORS);
}

/* The nodes that are read other than as the verdict of a check, which has its own rule. */
static map values_in(streamer *s, const ir_region *region) {
    map values = {0};
    FOR_EACH (result, region->results)
        map_put_at(s->scratch, &values, *result, *result);
    FOR_EACH (node, region->nodes)
        for (size_t i = 0; i < (*node)->inputs.count; i++) {
            kt_tensor *input = ir_input(*node, i);
            bool is_verdict = (*node)->op == OP_check && i > 0 && input->op == OP_reduce;
            if (!is_verdict) map_put_at(s->scratch, &values, input, input);
        }
    return values;
}

static void stream_nodes(streamer *s, const ir_region *region) {
    map values = values_in(s, region);
    FOR_EACH (each, region->nodes) {
        const kt_tensor *node = *each;
        size_t at = 0;
        while (at < node->inputs.count && !stream_flow(s, ir_input(node, at)))
            at++;
        s->g->scope = node->scope;
        if (at == node->inputs.count)
            stream_note_length(s, node);
        else if (map_get_at(&values, node))
            stream_node(s, node, at);
        else /* a verdict on a flow, which may guard nothing but a flow */
            map_put_at(s->scratch, &s->uses_length, node, *each);
        if (ir_failed(s->g)) return;
    }
}

static kt_tensor *block_of_output(streamer *s, kt_tensor *x) {
    const flow *f = stream_flow(s, x);
    if (!f) return stream_timeless(s, x, x);
    flow output = stream_delay(s, *f, 0);
    if (stream_steps_cut(s, x, &output))
        return stream_refuse(x, "gives an output that leaves out the last time steps");
    return output.block;
}

static kt_tensor *block_of_input(const streamer *s, kt_tensor *x) {
    const flow *f = stream_flow(s, x);
    if (f) return f->block;
    if (map_get_at(&s->uses_length, x))
        ir_fail(s->g, "input '%s' has the time axis, but is not among the sequences", x->text);
    return x;
}

static void derive(arena *scratch, void *context) {
    streaming *job = context;
    streamer *s = &job->s;
    kt_graph *g = s->g;
    s->scratch = scratch;
    const ir_region *region =
        ir_make_function(g, "stream", job->inputs, job->outputs, KT_NO_TENSORS, false).body;
    if (!region) return;
    kt_list sequences = job->options.sequences.count ? job->options.sequences : job->inputs;
    add_sequences(s, job->inputs, sequences, job->options.axes);
    region = inference_region(s, region);
    if (!region) return;

    s->position = ir_parameter(g, (ir_type){KT_I64}, names_claim(g, NAME_PLACEHOLDER, "position"));
    const char *scope = g->scope;
    tensor_vector inputs = {0}, outputs = {0};
    FOR_EACH (x, job->inputs) {
        if (!stream_flow(s, *x)) stream_note_length(s, *x);
        PUSH(scratch, inputs, block_of_input(s, *x));
    }
    stream_nodes(s, region);
    g->scope = scope;
    FOR_EACH (x, region->results)
        if (!ir_failed(g)) PUSH(scratch, outputs, block_of_output(s, *x));

    /* As the last node, the next position bears all that the strides require of the block. */
    PUSH(scratch, s->states, s->position);
    stream_carry_on(s, add(s->position, ir_size(g, KT_I64, s->block)));
    job->result = (kt_stream_result){joined(g, AS_LIST(inputs), AS_LIST(s->states)),
                                     joined(g, AS_LIST(outputs), AS_LIST(s->next_states)),
                                     (int64_t)s->states.count};
}

static void check_options(kt_graph *g, const kt_stream_options *options) {
    if (options->axes.count && !options->axes.items) ir_fail(g, "the list of axes is NULL");
    if (!api_check(g, options->sequences) || !ir_check_sizes(g, KT_INTS(options->block))) return;
    int64_t most = dim_highest(&g->dims, options->block);
    if (most < 1 || most > INT32_MAX)
        ir_fail(g, "the block must be from 1 to 2^31 - 1 steps, or have such a maximum, not %s",
                DIM_TEXT(&g->dims, options->block));
}

kt_stream_result kt_stream(kt_list inputs, kt_list outputs, const kt_stream_options *options) {
    kt_stream_result failure = {failed_list(), failed_list()};
    API_BEGIN(first_graph(inputs, outputs), inputs);
    if (call.poison || !api_check(g, outputs)) return failure;
    API_OPTIONS(kt_stream_options, given, options);
    if (!inputs.count) ir_fail(g, "there are no inputs");
    if (!given.block) given.block = 1;
    check_options(g, &given);
    if (ir_failed(g)) return failure;

    streaming job = {{g, .block = given.block}, inputs, outputs, given};
    const char *scope = g->scope;
    if (!arena_run(derive, &job)) ir_out_of_memory(g);
    g->scope = scope;
    return ir_failed(g) ? failure : job.result;
}
