#include "ir/function.h"

#include <inttypes.h>
#include <string.h>

#include "ir/build.h"
#include "ir/collective.h"
#include "ir/data_sizes.h"
#include "ir/finite.h"
#include "ir/prune.h"
#include "ir/rewrite.h"

ir_function ir_make_function(kt_graph *g, const char *name, kt_list inputs, kt_list outputs,
                             kt_list updates, bool training) {
    for (size_t i = 0; i < inputs.count; i++) {
        const kt_tensor *input = inputs.items[i];
        if (input->op != OP_parameter || !input->text)
            ir_fail(g, "input %zu, %s, is not a placeholder", i, TYPE_TEXT(input));
        for (size_t j = 0; j < i; j++)
            if (inputs.items[j] == input) ir_fail(g, "inputs %zu and %zu are the same", j, i);
    }
    return (ir_function){arena_string(&g->memory, name), g,
                         ir_close_region(g, 0, inputs, outputs, updates), ir_keep_list(g, updates),
                         training};
}

void ir_declare_states(ir_function *function, int64_t count) {
    if (!function->body) return;
    kt_list inputs = function->body->parameters, outputs = function->body->results;
    if (count < 0 || (size_t)count > MIN(inputs.count, outputs.count)) {
        ir_fail(function->graph, "%zu inputs and %zu outputs cannot hold %" PRId64 " states",
                inputs.count, outputs.count, count);
        return;
    }
    function->state_count = (size_t)count;
    for (; count; count--) {
        const kt_tensor *state = inputs.items[inputs.count - count];
        const kt_tensor *next = outputs.items[outputs.count - count];
        if (!ir_type_equal(&state->type, &next->type))
            ir_fail(function->graph, "state '%s' is %s, but its next value is %s", state->text,
                    TYPE_TEXT(state), TYPE_TEXT(next));
    }
}

void ir_name_outputs(ir_function *function, const char *const *names) {
    if (!function->body || !names) return;
    arena *memory = &function->graph->memory;
    size_t count = function->body->results.count - function->state_count;
    const char **copies = NEW_ARRAY(memory, const char *, count);
    function->output_names.items = copies;
    for (size_t i = 0; copies && i < count; i++) {
        if (!names[i] || !*names[i]) continue;
        copies[i] = arena_string(memory, names[i]);
        function->output_names.count = count;
    }
}

void ir_note_assigned(arena *memory, const ir_function *function, map *assigned) {
    FOR_EACH (node, function->body->nodes)
        if ((*node)->op == OP_assign) map_put_named(memory, assigned, (*node)->text, *node);
}

const ir_function *ir_find_function(const kt_graph *g, const char *name) {
    FOR_EACH (function, g->functions)
        if (!strcmp(function->name, name)) return function;
    return NULL;
}

typedef struct {
    const ir_function *source;
    const kt_compile_options *options;
    ir_function copy;
    kt_dim *data_sizes; /* the copy's, by the numbers of the source's */
} specializing;

static const kt_pin *find_pin(const kt_pin *pins, size_t count, const char *name) {
    for (size_t i = 0; pins && i < count; i++)
        if (strcmp(pins[i].name, name) == 0) return &pins[i];
    return NULL;
}

static dim_replacer pinned_or_open;

static kt_dim bounded(specializing *s, const dim_expr *size) {
    kt_graph *g = s->copy.graph;
    kt_dim *own = &s->data_sizes[size->last_data];
    if (*own) return *own;
    kt_dim limit = dim_map(&g->dims, &s->source->graph->dims, size->extent, pinned_or_open, s);
    if (limit == DIM_LIMIT && s->options->data_max) limit = s->options->data_max;
    return *own = ir_new_data_size(g, size->name, limit);
}

static kt_dim pinned_or_open(void *context, const dim_expr *size) {
    specializing *s = context;
    if (size->last_data) return bounded(s, size);
    kt_graph *g = s->copy.graph;
    const kt_pin *pin = find_pin(s->options->pins, s->options->pin_count, size->name);
    if (pin) {
        if (pin->value >= 0 && pin->value <= size->highest) return pin->value;
        ir_fail(g, "size '%s' is %" PRId64 ", but must be from 0 to %" PRId64, size->name,
                pin->value, size->highest);
        return 0;
    }
    FOR_EACH (open, g->named_sizes)
        if (!strcmp(dim_expr_of(&g->dims, *open)->name, size->name)) return *open;
    const kt_pin *maximum = find_pin(s->options->maxima, s->options->maximum_count, size->name);
    kt_dim open = dim_new_size(&g->dims, size->name, maximum ? maximum->value : size->highest);
    if (open) PUSH(&g->memory, g->named_sizes, open);
    return open;
}

/* Regions that may not run. A requirement is checked where its last size is measured, but a branch
 * may be there to guard against just that size, and a scan over it may take no step. So one that
 * requires something of an outer size measures it again, and works with its own. */

typedef struct {
    VECTOR(kt_dim) outer, inner;
} renaming;

/* The same elements, with other names for their sizes. */
static kt_tensor *renamed(kt_tensor *x, size_t count, const kt_dim *from, const kt_dim *to) {
    if (ir_has_trait(x, IR_TUPLE)) return x;
    kt_dim start[KT_MAX_RANK] = {0}, shape[KT_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++)
        shape[axis] = dim_substitute(&x->graph->dims, x->type.dims[axis], count, from, to);
    return ir_slice(x, (kt_ints){x->type.rank, start}, (kt_ints){x->type.rank, shape}, KT_EMPTY);
}

static void rename_sizes(specializing *s, size_t count, const kt_dim *from, const kt_dim *to) {
    for (size_t i = 1; i <= s->source->graph->data_sizes.count; i++)
        s->data_sizes[i] = dim_substitute(&s->copy.graph->dims, s->data_sizes[i], count, from, to);
}

static const ir_region *measuring_again(ir_rewriter *r, const ir_region *region, kt_list like,
                                        renaming sizes) {
    ir_region_mark mark = ir_rewrite_begin(r);
    FOR_EACH (size, sizes.outer)
        PUSH(r->scratch, sizes.inner, ir_measure(ir_size(r->g, KT_I64, *size), *size));
    size_t count = sizes.outer.count;
    const kt_dim *outer = sizes.outer.items, *inner = sizes.inner.items;
    VECTOR(kt_tensor *) parameters = {0}, arguments = {0}, results = {0};
    FOR_EACH (x, like) {
        PUSH(r->scratch, parameters, ir_parameter(r->g, (*x)->type, NULL));
        PUSH(r->scratch, arguments, renamed(LAST(parameters), count, outer, inner));
    }
    kt_list captures = region->captures;
    kt_tensor **outside = NEW_ARRAY(r->scratch, kt_tensor *, captures.count);
    for (size_t i = 0; i < captures.count; i++) {
        outside[i] = ir_rewritten(r, captures.items[i]);
        ir_rewrite_as(r, captures.items[i], renamed(outside[i], count, outer, inner));
    }
    rename_sizes(r->context, count, outer, inner);
    kt_list own = ir_rewrite_inline(r, region, (kt_list){arguments.count, arguments.items});
    rename_sizes(r->context, count, inner, outer);
    for (size_t i = 0; i < captures.count; i++)
        ir_rewrite_as(r, captures.items[i], outside[i]);
    FOR_EACH (y, own)
        PUSH(r->scratch, results, renamed(*y, count, inner, outer));
    return ir_rewrite_end(r, mark, (kt_list){parameters.count, parameters.items},
                          (kt_list){results.count, results.items});
}

static const ir_region *specialize_guarded(ir_rewriter *r, const ir_region *region) {
    specializing *s = r->context;
    kt_graph *g = r->g;
    size_t requirement_count = g->requirements.count, outer_count = g->data_sizes.count;
    const ir_region *plain = ir_rewrite_region(r, region);
    renaming sizes = {0};
    for (size_t i = 0; i < outer_count; i++) {
        bool is_due = false;
        for (size_t j = requirement_count; j < g->requirements.count; j++)
            is_due |= ir_is_due(g, &g->requirements.items[j], g->data_sizes.items[i].symbol);
        if (is_due) PUSH(r->scratch, sizes.outer, g->data_sizes.items[i].symbol);
    }
    if (!plain || !sizes.outer.count) return plain;

    g->requirements.count = requirement_count;
    for (size_t i = 1; i <= s->source->graph->data_sizes.count; i++)
        if (s->data_sizes[i] && dim_expr_of(&g->dims, s->data_sizes[i])->last_data > outer_count)
            s->data_sizes[i] = 0;
    return measuring_again(r, region, plain->parameters, sizes);
}

static kt_tensor *specialize_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    const specializing *s = r->context;
    if (old->op == OP_by_phase) return ir_input(&draft, s->source->training ? 0 : 1);
    bool may_not_run =
        old->op == OP_cond ||
        (old->op == OP_scan && ir_last_data_size(r->g, ir_single(draft.scan.length)));
    if (!may_not_run) return ir_rewrite_keep(r, old, draft);
    for (int i = 0; i < 2 && old->regions[i]; i++)
        draft.regions[i] = specialize_guarded(r, old->regions[i]);
    return ir_add(r->g, draft);
}

/* Callers pass open sizes in the order of their naming, not of their use. */
static void order_sizes(kt_graph *g, const kt_graph *source) {
    kt_dim *sizes = g->named_sizes.items;
    size_t placed = 0;
    FOR_EACH (named, source->named_sizes) {
        const char *name = dim_expr_of(&source->dims, *named)->name;
        for (size_t i = placed; i < g->named_sizes.count; i++) {
            kt_dim size = sizes[i];
            if (strcmp(dim_expr_of(&g->dims, size)->name, name) != 0) continue;
            sizes[i] = sizes[placed];
            sizes[placed++] = size;
        }
    }
}

static void require_single_updates(arena *scratch, kt_graph *g, const ir_region *body) {
    map updated = {0};
    FOR_EACH (node, body->nodes) {
        if ((*node)->op != OP_assign) continue;
        const char *name = (*node)->text;
        if (map_get_named(&updated, name))
            ir_fail(g, "variable '%s' is updated twice in one function", name);
        map_put_named(scratch, &updated, name, *node);
    }
}

static bool has_regions(const ir_region *body) {
    FOR_EACH (node, body->nodes)
        if ((*node)->regions[0]) return true;
    return false;
}

static void specialize(arena *scratch, void *context) {
    specializing *s = context;
    kt_graph *g = s->copy.graph;
    ir_region old = *s->source->body;
    s->data_sizes = NEW_ARRAY(scratch, kt_dim, s->source->graph->data_sizes.count + 1);
    if (s->options->data_max < 0 || s->options->data_max >= DIM_LIMIT)
        ir_fail(g, "%" PRId64 " is no value for data_max", s->options->data_max);

    /* The updates ride along as results. Any other effect stays only if something still needs it,
     * so that what belongs to the other phase goes. */
    VECTOR(kt_tensor *) roots = {0};
    FOR_EACH (output, old.results)
        PUSH(scratch, roots, *output);
    FOR_EACH (update, s->source->updates)
        PUSH(scratch, roots, *update);
    size_t output_count = old.results.count;
    old.results = (kt_list){roots.count, roots.items};

    ir_rewriter r = {scratch, g, specialize_node, pinned_or_open, s, .drops_unused_effects = true};
    const ir_region *rooted = ir_rewrite_body(&r, &old);
    if (rooted && has_regions(rooted)) rooted = ir_prune(scratch, g, rooted, false);
    if (!rooted) return;
    ir_region body = *rooted;
    body.results.count = output_count;
    bool *had_data_sizes = NEW_ARRAY(&g->memory, bool, output_count);
    for (size_t i = 0; had_data_sizes && i < output_count; i++)
        had_data_sizes[i] = ir_output_is_measured(s->source, i);
    s->copy.had_data_sizes = had_data_sizes;
    order_sizes(g, s->source->graph);
    require_single_updates(scratch, g, &body);
    s->copy.body = arena_copy(&g->memory, &body, 1, sizeof body);
    if (!ir_failed(g) && s->options->check_finite) ir_check_finite(scratch, &s->copy);
    if (!ir_failed(g) && !s->copy.fingerprint) ir_distribute(scratch, &s->copy);
}

/* A requirement's message was written while its sizes were open, and so has only their names. */
static void name_pins(kt_graph *g, const kt_compile_options *options) {
    text message = {.chars = g->error, .length = strlen(g->error), .capacity = sizeof g->error};
    for (size_t i = 0; *g->error && i < options->pin_count; i++)
        text_printf(&message, "%s %s = %" PRId64, i ? "," : ", with", options->pins[i].name,
                    options->pins[i].value);
}

ir_function ir_specialize(kt_graph *into, const ir_function *source, const kt_pin *pins,
                          size_t pin_count) {
    return ir_specialize_for(into, source, KT_COMPILE(.pins = pins, .pin_count = pin_count));
}

ir_function ir_specialize_for(kt_graph *into, const ir_function *source,
                              const kt_compile_options *options) {
    specializing s = {source, options, *source};
    s.copy.graph = into;
    s.copy.updates = KT_NO_TENSORS;
    s.copy.fast_math = options->fast_math != 0;
    into->communicator = source->graph->communicator;
    if (!arena_run(specialize, &s)) ir_out_of_memory(into);
    if (ir_failed(into)) {
        s.copy.body = NULL;
        name_pins(into, options);
    }
    return s.copy;
}
