/* kt_eval and kt_run: checking a caller's request, and finding its sizes. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "driver/execute.h"
#include "frontend/api.h"
#include "keratin/eval.h"
#include "keratin/settings.h"
#include "runtime/for_compiler.h"

/* How often we take it that a tensor is evaluated, and a function is run on each set of shapes. A
 * wrong guess costs at most so many times what the right one would have. */
enum { USUAL_EVALUATIONS = 10, USUAL_CALLS = 200 };

typedef struct {
    const ir_function *function;
    const kt_buffer *inputs;
    kt_array **outputs;
    kt_run_options options;
    kt_status status;
    bool has_begun;
} run;

/* Sizes */

/* The values of a graph's named sizes, with 0 for one that is not known yet. */
typedef struct {
    kt_graph *g;
    size_t count;
    const kt_dim *symbols;
    int64_t *values;
    bool *known;
} sizes;

static const char *size_name(const sizes *s, size_t index) {
    return dim_expr_of(&s->g->dims, s->symbols[index])->name;
}

static void learn(sizes *s, size_t index, int64_t value) {
    int64_t highest = MIN(dim_highest(&s->g->dims, s->symbols[index]), DIM_LIMIT - 1);
    if (value < 0 || value > highest) {
        ir_fail(s->g, "size '%s' is %" PRId64 ", but must be from 0 to %" PRId64,
                size_name(s, index), value, highest);
        value = 0;
    }
    s->values[index] = value;
    s->known[index] = true;
}

static void learn_pin(sizes *s, kt_pin pin) {
    size_t index = 0;
    while (pin.name && index < s->count && strcmp(size_name(s, index), pin.name) != 0)
        index++;
    if (!pin.name)
        ir_fail(s->g, "a pin has no name");
    else if (index == s->count)
        ir_fail(s->g, "there is no size '%s'", pin.name);
    else if (s->known[index])
        ir_fail(s->g, "size '%s' is pinned twice", pin.name);
    else
        learn(s, index, pin.value);
}

static int64_t value_of(const sizes *s, kt_dim dim) {
    return dim_substitute(&s->g->dims, dim, s->count, s->symbols, s->values);
}

/* How many unknown sizes `dim` mentions, and the last of them. */
static size_t unknowns_in(const sizes *s, kt_dim dim, size_t *last) {
    size_t count = 0;
    for (size_t i = 0; i < s->count; i++) {
        if (s->known[i] || !dim_mentions(&s->g->dims, dim, s->symbols[i])) continue;
        *last = i;
        count++;
    }
    return count;
}

/* Solves dim = actual, if that is linear in one unknown size. */
static bool solve(sizes *s, kt_dim dim, int64_t actual) {
    size_t unknown;
    kt_dim stride;
    if (unknowns_in(s, dim, &unknown) != 1 ||
        !dim_stride(&s->g->dims, dim, s->symbols[unknown], &stride) || !value_of(s, stride))
        return false;
    learn(s, unknown, MAX((actual - value_of(s, dim)) / value_of(s, stride), 0));
    return true;
}

static void learn_from_inputs(sizes *s, kt_list parameters, const kt_buffer *inputs) {
    for (bool progress = true; progress;) {
        progress = false;
        for (size_t i = 0; i < parameters.count; i++)
            for (int axis = 0; axis < inputs[i].rank; axis++)
                progress |= solve(s, parameters.items[i]->type.dims[axis], inputs[i].shape[axis]);
    }
}

/* Inputs */

/* Starts a message on an input of the wrong type. */
static const char *mismatch(text *out, const kt_tensor *parameter, const kt_buffer *input) {
    kt_graph *g = parameter->graph;
    ir_type given = ir_type_of(g, input->dtype, (kt_ints){input->rank, input->shape});
    text_printf(out, "input '%s' is ", parameter->text);
    ir_print_type(out, g, &given);
    text_printf(out, ", but must be %s", TYPE_TEXT(parameter));
    return text_string(out);
}

static void check_buffer(const kt_tensor *parameter, const kt_buffer *input) {
    kt_graph *g = parameter->graph;
    bool valid = input->rank >= 0 && input->rank <= KT_MAX_RANK && (!input->rank || input->shape);
    bool is_empty = false;
    for (int axis = 0; valid && axis < input->rank; axis++) {
        valid = input->shape[axis] >= 0 && input->shape[axis] < DIM_LIMIT;
        is_empty |= input->shape[axis] == 0;
    }
    if (!valid)
        ir_fail(g, "input '%s' has no valid shape", parameter->text);
    else if (input->dtype != parameter->type.dtype || input->rank != parameter->type.rank)
        ir_fail(g, "%s", mismatch(SHORT_TEXT(512), parameter, input));
    else if (!input->data && !is_empty)
        ir_fail(g, "input '%s' has no data", parameter->text);
    else if (!is_empty && (uintptr_t)input->data % kt_dtype_size(input->dtype))
        ir_fail(g, "input '%s' is not aligned for its dtype", parameter->text);
}

static void check_shape(const sizes *s, const kt_tensor *parameter, const kt_buffer *input) {
    for (int axis = 0; axis < input->rank; axis++) {
        kt_dim dim = parameter->type.dims[axis];
        size_t unknown;
        if (unknowns_in(s, dim, &unknown)) {
            ir_fail(s->g, "the shape of input '%s' does not give size '%s'; pin it",
                    parameter->text, size_name(s, unknown));
        } else if (value_of(s, dim) != input->shape[axis]) {
            text *message = SHORT_TEXT(512);
            mismatch(message, parameter, input);
            if (!dim_is_constant(dim))
                text_printf(message, ", where %s is %" PRId64, DIM_TEXT(&s->g->dims, dim),
                            value_of(s, dim));
            ir_fail(s->g, "%s", text_string(message));
        }
    }
}

/* Running */

static double expected_calls(const kt_run_options *options) {
    if (options->compile) return INFINITY;
    return options->expected_calls ? (double)options->expected_calls : USUAL_CALLS;
}

static kt_status check_and_execute(arena *scratch, run *r) {
    kt_graph *g = r->function->graph;
    kt_list parameters = r->function->body->parameters;
    size_t count = g->named_sizes.count;
    sizes s = {g, count, g->named_sizes.items, NEW_ARRAY(scratch, int64_t, count),
               NEW_ARRAY(scratch, bool, count)};

    const void **data = NEW_ARRAY(scratch, const void *, parameters.count);
    for (size_t i = 0; i < parameters.count; i++) {
        check_buffer(parameters.items[i], &r->inputs[i]);
        data[i] = r->inputs[i].data;
    }
    if (ir_failed(g)) return KT_ERROR_ARGUMENT;

    for (size_t i = 0; i < r->options.pin_count; i++)
        learn_pin(&s, r->options.pins[i]);
    learn_from_inputs(&s, parameters, r->inputs);
    for (size_t i = 0; i < parameters.count; i++)
        check_shape(&s, parameters.items[i], &r->inputs[i]);
    if (ir_failed(g)) return KT_ERROR_SIZE;

    VECTOR(kt_pin) pins = {0};
    for (size_t i = 0; i < count; i++)
        if (s.known[i]) PUSH(scratch, pins, (kt_pin){size_name(&s, i), s.values[i]});
    return driver_execute(scratch,
                          &(execution){r->function, pins.items, pins.count, data, r->outputs,
                                       expected_calls(&r->options), r->options.fast_math != 0,
                                       &r->has_begun, r->options.data_max});
}

static void run_in_scratch(arena *scratch, void *context) {
    run *r = context;
    r->status = check_and_execute(scratch, r);
}

/* For a failure before the function began, which the other ranks may be waiting in. */
static kt_status refuse(const ir_function *function, kt_status status) {
    kt_graph *g = function->graph;
    kt_graph *copy = g->communicator ? kt_graph_new_with_store(g->store) : NULL;
    if (copy && ir_specialize(copy, function, NULL, 0).fingerprint)
        kt_rt_ranks_fail(g->communicator, status, kt_graph_error(g));
    kt_graph_free(copy);
    return status;
}

static kt_status run_function(run r) {
    if (!arena_run(run_in_scratch, &r)) {
        ir_out_of_memory(r.function->graph);
        r.status = KT_ERROR_MEMORY;
    }
    return r.has_begun ? r.status : refuse(r.function, r.status);
}

static void clear_outputs(kt_array **outputs, size_t count) {
    for (size_t i = 0; outputs && i < count; i++)
        outputs[i] = NULL;
}

kt_status kt_run(kt_graph *graph, const char *function, const kt_buffer *inputs, size_t input_count,
                 kt_array **outputs, size_t output_count, const kt_run_options *options) {
    clear_outputs(outputs, output_count);
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_ERROR_GRAPH;
    API_OPTIONS(kt_run_options, given, options);
    const ir_function *found = function ? ir_find_function(g, function) : NULL;
    if (!found) {
        ir_fail(g, "there is no function '%s'", function ? function : "");
        return KT_ERROR_ARGUMENT;
    }
    const ir_region *body = found->body;
    if (input_count != body->parameters.count || output_count != body->results.count)
        ir_fail(g, "'%s' has %zu inputs and %zu outputs, not %zu and %zu", function,
                body->parameters.count, body->results.count, input_count, output_count);
    if ((input_count && !inputs) || (output_count && !outputs) || (given.pin_count && !given.pins))
        ir_fail(g, "the inputs, the outputs or the pins are NULL");
    if (given.expected_calls < 0) ir_fail(g, "expected_calls may not be negative");
    if (ir_failed(g)) return refuse(found, KT_ERROR_ARGUMENT);
    return run_function((run){found, inputs, outputs, given});
}

kt_status kt_eval_list(kt_list tensors, kt_array **values) {
    clear_outputs(values, tensors.count);
    if (!tensors.count) return KT_OK;
    API_BEGIN(NULL, tensors);
    if (call.poison) return KT_ERROR_GRAPH;
    if (!values) {
        ir_fail(g, "the array for the values is NULL");
        return KT_ERROR_ARGUMENT;
    }

    /* The body's lists go in a graph of their own, so that the caller's does not grow. */
    kt_graph *lists = kt_graph_new_with_store(g->store);
    ir_function function = {"eval", g, .training = kt_learning_phase(g)};
    if (lists) function.body = ir_close_region(lists, 0, KT_NO_TENSORS, tensors, KT_NO_TENSORS);
    kt_status status = KT_ERROR_GRAPH;
    if (function.body)
        status = run_function(
            (run){&function, .outputs = values, .options.expected_calls = USUAL_EVALUATIONS});
    else
        ir_fail(g, "%s", lists ? kt_graph_error(lists) : "out of memory");
    kt_graph_free(lists);
    return status;
}

kt_array *kt_eval(kt_tensor *x) {
    API_BEGIN(NULL, KT_LIST(x));
    kt_array *value = NULL;
    if (!call.poison) kt_eval_list(KT_LIST(x), &value);
    return value;
}
