/* Running a function over sample inputs, a few examples at a time. */
#include <inttypes.h>

#include "ir/function.h"
#include "keratin/eval.h"
#include "keratin/inspect.h"
#include "quantize/quantize.h"

enum { MOST_CALIBRATED_IN_A_CALL = 32 };

static kt_tensor *take_inference(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    return old->op == OP_by_phase ? ir_input(&draft, 1) : keep_node(r, old, draft);
}

ir_function for_samples(narrowing *n, const ir_function *function) {
    ir_function copy = rewrite_function(&(ir_rewriter){n->scratch, n->g, take_inference}, function);
    map assigned = {0};
    ir_note_assigned(n->scratch, &copy, &assigned);
    if (function->training || assigned.count)
        ir_fail(n->g, "'%s' trains or updates variables, so it cannot be run on samples",
                function->name);
    return copy;
}

typedef struct {
    kt_buffer *inputs; /* of the next call */
    size_t *steps;     /* the bytes from there to the call after it */
    int64_t calls;
} schedule;

/* A divisor of the total, so that all calls are of one shape. Other inputs than the calibration's
 * stay whole if they can, since their first axis may be no batch. */
static int64_t examples_in_a_call(const narrowing *n, const kt_tensor *first,
                                  const kt_buffer *samples) {
    int64_t total = samples->shape[0];
    kt_dim size = first->type.dims[0];
    int64_t each = kt_dim_value(n->g, size, n->options.pins, n->options.pin_count);
    if (each > 0 && total % each)
        ir_fail(n->g, "input '%s' takes %" PRId64 " examples at a time, but there are %" PRId64,
                first->text, each, total);
    if (each > 0) return each;
    int64_t most = samples == n->options.calibration ? MOST_CALIBRATED_IN_A_CALL : total;
    each = MAX(MIN(dim_highest(&n->g->dims, size), most), 1);
    while (total % each)
        each--;
    return each;
}

static bool has_rows(const kt_tensor *input, const kt_buffer *sample) {
    return input->type.rank && sample->rank == input->type.rank && sample->shape && sample->data;
}

/* The examples lie along the first axis of the first input, and of any other with that size. */
static schedule plan_calls(const narrowing *n, kt_list inputs, const kt_buffer *samples) {
    schedule s = {arena_copy(n->scratch, samples, inputs.count, sizeof *samples),
                  NEW_ARRAY(n->scratch, size_t, inputs.count), 1};
    if (!inputs.count || !has_rows(inputs.items[0], samples)) return s;
    int64_t total = samples->shape[0], each = examples_in_a_call(n, inputs.items[0], samples);
    if (total < 1) ir_fail(n->g, "input '%s' has no examples", inputs.items[0]->text);
    s.calls = total / each;
    for (size_t i = 0; i < inputs.count; i++) {
        if (!has_rows(inputs.items[i], &samples[i]) || samples[i].shape[0] != total ||
            inputs.items[i]->type.dims[0] != inputs.items[0]->type.dims[0])
            continue;
        int64_t *shape = arena_copy(n->scratch, samples[i].shape, samples[i].rank, sizeof *shape);
        shape[0] = each;
        s.inputs[i].shape = shape;
        s.steps[i] = kt_buffer_bytes(&s.inputs[i]);
    }
    return s;
}

/* Puts a function of `outputs` among the graph's, and returns its name, which no user can give. */
static const char *add_probe(narrowing *n, kt_list inputs, kt_list outputs) {
    kt_graph *g = n->g;
    const char *name = text_format(&g->memory, "the samples (%zu)", g->functions.count);
    ir_function probe = ir_make_function(g, name, inputs, outputs, KT_NO_TENSORS, false);
    if (!ir_failed(g)) PUSH(&g->memory, g->functions, probe);
    return name;
}

void run_on_samples(narrowing *n, const sample_run *run) {
    kt_graph *g = n->g;
    kt_list inputs = run->function->body->parameters;
    if (run->sample_count != inputs.count || !run->samples)
        ir_fail(g, "'%s' has %zu inputs, but there are samples of %zu", run->function->name,
                inputs.count, run->samples ? run->sample_count : 0);
    if (ir_failed(g) || !run->samples) return;
    schedule s = plan_calls(n, inputs, run->samples);
    size_t each = run->outputs[0].count, versions = run->outputs[1].items ? 2 : 1;
    kt_array **results = NEW_ARRAY(n->scratch, kt_array *, versions * each);
    const kt_run_options *options =
        KT_RUN(.pins = n->options.pins, .pin_count = n->options.pin_count,
               .expected_calls = s.calls, .data_max = n->options.data_max);

    size_t declared = g->functions.count;
    const char *names[2];
    for (size_t v = 0; v < versions; v++)
        names[v] = add_probe(n, inputs, run->outputs[v]);
    for (int64_t call = 0; call < s.calls && !ir_failed(g); call++) {
        for (size_t v = 0; v < versions; v++)
            kt_run(g, names[v], s.inputs, inputs.count, results + v * each, each, options);
        for (size_t i = 0; i < each && !ir_failed(g); i++)
            run->take(run->context, i, kt_array_buffer(results[i]),
                      versions == 2 ? kt_array_buffer(results[each + i]) : NULL);
        for (size_t i = 0; i < versions * each; i++) {
            kt_array_release(results[i]);
            results[i] = NULL;
        }
        for (size_t i = 0; i < inputs.count; i++)
            if (s.steps[i]) s.inputs[i].data = (char *)s.inputs[i].data + s.steps[i];
    }
    g->functions.count = declared;
}
