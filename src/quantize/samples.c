/* Running a function over sample inputs, a few examples at a time. */
#include <inttypes.h>
#include <math.h>

#include "ir/function.h"
#include "keratin/eval.h"
#include "keratin/inspect.h"
#include "quantize/quantize.h"

enum { MOST_CALIBRATED_IN_A_CALL = 32 };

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

/* NaN stays. */
static void accumulate(statistic *s, kt_array *result) {
    double value = *(const double *)kt_array_buffer(result)->data;
    if (s->combiner == OP_add)
        s->total += value;
    else if (value > s->total || isnan(value))
        s->total = value;
    kt_array_release(result);
}

void measure(narrowing *n, const ir_function *function, const kt_buffer *samples, size_t count,
             statistic *statistics, size_t statistic_count) {
    kt_graph *g = n->g;
    kt_list inputs = function->body->parameters;
    if (count != inputs.count || !samples)
        ir_fail(g, "'%s' has %zu inputs, but there are samples of %zu", function->name,
                inputs.count, samples ? count : 0);
    if (ir_failed(g) || !samples) return;
    schedule s = plan_calls(n, inputs, samples);
    kt_array **results = NEW_ARRAY(n->scratch, kt_array *, statistic_count);
    kt_tensor **values = NEW_ARRAY(n->scratch, kt_tensor *, statistic_count);
    for (size_t i = 0; i < statistic_count; i++)
        values[i] = ir_cast(statistics[i].value, KT_F64);

    /* No function of the user's can have this name. */
    ir_function probe = ir_make_function(g, "the samples", inputs,
                                         (kt_list){statistic_count, values}, KT_NO_TENSORS, false);
    if (ir_failed(g) || !PUSH(&g->memory, g->functions, probe)) return;
    const kt_run_options *options =
        KT_RUN(.pins = n->options.pins, .pin_count = n->options.pin_count,
               .expected_calls = s.calls);
    for (int64_t call = 0; call < s.calls; call++) {
        if (kt_run(g, probe.name, s.inputs, count, results, statistic_count, options) != KT_OK)
            break;
        for (size_t i = 0; i < statistic_count; i++)
            accumulate(&statistics[i], results[i]);
        for (size_t i = 0; i < count; i++)
            if (s.steps[i]) s.inputs[i].data = (char *)s.inputs[i].data + s.steps[i];
    }
    g->functions.count--;
}
