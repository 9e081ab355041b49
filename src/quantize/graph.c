/* kt_quantize_graph: the order of its stages, and its report. */
#include <inttypes.h>
#include <string.h>

#include "frontend/variables.h"
#include "ir/function.h"
#include "quantize/quantize.h"

enum { USUAL_GROUP_SIZE = 32, LARGEST_GROUP_SIZE = 1 << 16 };

/* Building functions again */

kt_tensor *keep_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    if (old->op == OP_variable || old->op == OP_constant) return (kt_tensor *)old;
    if (!ir_has_trait(old, IR_TUPLE)) draft.notes = NULL;
    return ir_rewrite_keep(r, old, draft);
}

ir_function rewrite_function(ir_rewriter *r, const ir_function *function) {
    const ir_region *body = function->body;
    ir_rewrite_nodes(r, body->nodes);
    ir_function copy = ir_make_function(
        r->g, function->name, body->parameters, ir_rewritten_list(r, body->results),
        ir_rewritten_list(r, function->updates), function->training);
    copy.state_count = function->state_count;
    copy.output_names = function->output_names;
    return copy.body ? copy : *function;
}

static kt_tensor *read_narrow(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    const narrowing *n = r->context;
    const weight *w = map_get_at(&n->weights, old);
    if (w && w->format) return w->decoded;
    kt_tensor *better = NULL;
    w = old->op == OP_gather ? map_get_at(&n->weights, ir_input(old, 0)) : NULL;
    if (w && w->format)
        better = gather_narrow(w, ir_input(&draft, 1), (int)ir_single(old->gather.axis));
    for (size_t side = 0; side < 2 && old->op == OP_dot && n->options.fast_math; side++) {
        w = weight_of_operand(n, old, side);
        if (w && !better) better = multiply_narrow(w, old, side, ir_input(&draft, !side));
    }
    return better ? better : keep_node(r, old, draft);
}

static ir_function narrow_function(narrowing *n, const ir_function *old, bool is_calibrated) {
    ir_function function = *old;
    if (is_calibrated) {
        function = for_samples(n, &function);
        function = round_activations(n, &function);
        function = fold_norms(n, &function);
    }
    return rewrite_function(&(ir_rewriter){n->scratch, n->g, read_narrow, .context = n}, &function);
}

/* The report */

/* Counts each variable and constant once, and adds it to `seen`. */
static size_t bytes_in(const narrowing *n, const ir_region *region, map *seen) {
    size_t bytes = 0;
    FOR_EACH (item, region->nodes) {
        kt_tensor *x = *item;
        for (int i = 0; i < 2 && x->regions[i]; i++)
            bytes += bytes_in(n, x->regions[i], seen);
        if ((x->op != OP_variable && x->op != OP_constant) || map_get_at(seen, x)) continue;
        map_put_at(n->scratch, seen, x, x);
        if (x->type.rank) bytes += ir_element_count(n->g, &x->type) * kt_dtype_size(x->type.dtype);
    }
    return bytes;
}

/* The whole */

static void check_options(narrowing *n) {
    kt_graph *g = n->g;
    kt_quantize_graph_options *given = &n->options;
    if (n->format < KT_WEIGHTS_INT8 || n->format > KT_WEIGHTS_BF16)
        ir_fail(g, "the format must be int8, int4, f16 or bf16");
    if (given->calibration_count && n->format != KT_WEIGHTS_INT8)
        ir_fail(g, "calibration goes with int8");
    if (given->group_size && n->format != KT_WEIGHTS_INT4) ir_fail(g, "groups go with int4");
    if (!given->group_size) given->group_size = USUAL_GROUP_SIZE;
    if (given->group_size < 2 || given->group_size % 2 || given->group_size > LARGEST_GROUP_SIZE)
        ir_fail(g, "the group size must be even, from 2 to %d, not %" PRId64, LARGEST_GROUP_SIZE,
                given->group_size);
    if (given->pin_count && !given->pins) ir_fail(g, "the pins are NULL");
    if (given->function && !ir_find_function(g, given->function))
        ir_fail(g, "there is no function '%s'", given->function);
    if (!g->functions.count) ir_fail(g, "the graph has no function; declare one with kt_function");
    if (!api_check(g, given->keep)) return;
    FOR_EACH (x, given->keep)
        if (variable_check(*x)) map_put_named(n->scratch, &n->varying, (*x)->text, *x);
}

static bool is_selected(const narrowing *n, const ir_function *function) {
    return !n->options.function || !strcmp(function->name, n->options.function);
}

/* The one that is named, or else the first that does not train. */
static size_t sampled_index(const narrowing *n, const ir_function *functions, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (n->options.function ? is_selected(n, &functions[i]) : !functions[i].training) return i;
    return 0;
}

typedef struct {
    narrowing n;
    kt_quantize_report *report;
} job;

static void replace_functions(narrowing *n, const ir_function *functions) {
    kt_graph *g = n->g;
    map used = {0}, narrowed = {0};
    for (size_t i = 0; i < g->functions.count; i++)
        bytes_in(n, functions[i].body, &used);
    FOR_EACH (w, n->in_order)
        if ((*w)->format && !map_get_at(&used, (*w)->original))
            map_put_at(n->scratch, &narrowed, (*w)->original, *w);
    memcpy(g->functions.items, functions, g->functions.count * sizeof *functions);
    variables_retire(g, &narrowed);
}

static void quantize_graph(arena *scratch, void *context) {
    narrowing *n = &((job *)context)->n;
    kt_quantize_report *report = ((job *)context)->report;
    kt_graph *g = n->g;
    n->scratch = scratch;
    check_options(n);
    if (ir_failed(g)) return;
    size_t count = g->functions.count;
    ir_function *functions = arena_copy(scratch, g->functions.items, count, sizeof *functions);
    for (size_t i = 0; i < count; i++)
        ir_note_assigned(scratch, &functions[i], &n->varying);
    for (size_t i = 0; i < count; i++)
        if (is_selected(n, &functions[i])) find_weights(n, functions[i].body);
    FOR_EACH (w, n->in_order) {
        if (!ir_failed(g)) narrow_weight(n, *w);
        report->narrowed += (*w)->format != KT_WEIGHTS_DEFAULT;
    }

    size_t sampled = sampled_index(n, functions, count);
    map before = {0}, after = {0};
    for (size_t i = 0; i < count && !ir_failed(g); i++) {
        if (!is_selected(n, &functions[i])) continue;
        ir_function old = functions[i];
        functions[i] = narrow_function(n, &old, i == sampled && n->options.calibration_count);
        report->bytes_before += bytes_in(n, old.body, &before);
        report->bytes_after += bytes_in(n, functions[i].body, &after);
        if (i == sampled && n->options.input_count) report_errors(n, &old, &functions[i], report);
    }
    if (!ir_failed(g)) replace_functions(n, functions);
}

const kt_quantize_report *kt_quantize_graph(kt_graph *graph, kt_weights_format format,
                                            const kt_quantize_graph_options *options) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return NULL;
    API_OPTIONS(kt_quantize_graph_options, given, options);
    job j = {{g, .format = format, .options = given}, NEW(&g->memory, kt_quantize_report)};
    if (!ir_failed(g) && !arena_run(quantize_graph, &j)) ir_out_of_memory(g);
    return ir_failed(g) ? NULL : j.report;
}
