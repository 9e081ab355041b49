/* Writing a graph as NAME.ktg and NAME.safetensors. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "frontend/api.h"
#include "frontend/state.h"
#include "ir/function.h"
#include "ir/print.h"
#include "keratin/inspect.h"
#include "keratin/io.h"
#include "keratin/variables.h"
#include "ktg/format.h"
#include "ktg/rules.h"
#include "runtime/for_compiler.h"
#include "support/file_set.h"

typedef struct {
    ir_listing listing;
    kt_list variables;
    bool is_partial; /* leaves out the variables that the functions do not use */
    bool wants_rules, has_rules, has_recompute_scopes, has_learning_rate;
    const char *path;
    kt_store *values;
    file_set files;
    size_t constant_count;
    kt_status status;
} saving;

const char *ktg_values_path(arena *memory, kt_graph *g, const char *path) {
    const char *ending = path ? strrchr(path, '.') : NULL;
    if (ending && strcasecmp(ending, ".ktg") == 0)
        return text_format(memory, "%.*s.safetensors", (int)(ending - path), path);
    ir_fail(g, "the path '%s' must end in .ktg", path ? path : "");
    return NULL;
}

static void keep_value(saving *s, const char *name, kt_array *value) {
    kt_status status = value ? kt_store_add(s->values, name, value) : KT_ERROR_MEMORY;
    if (status == KT_ERROR_MEMORY) ir_out_of_memory(s->listing.graph);
    if (status != KT_OK) ir_fail(s->listing.graph, "the name '%s' is used twice", name);
}

static void print_numbers(text *out, const char *name, kt_ints numbers) {
    text_printf(out, " %s=[", name);
    for (size_t i = 0; i < numbers.count; i++)
        text_printf(out, "%s%" PRId64, i ? "," : "", numbers.items[i]);
    text_printf(out, "]");
}

static const ir_region *annotate_rule(saving *s, text *out, const kt_tensor *node,
                                      const map *in_scope) {
    ktg_rule rule = ktg_trace_rule(out->memory, node, in_scope);
    if (!rule.body) return NULL;
    s->has_rules = true;
    print_numbers(out, "rule", rule.targets);
    return rule.body;
}

/* That a node is of a backward pass matters only once there is a scope for it to read from. */
static void annotate_recompute(saving *s, text *out, ir_recompute marks) {
    s->has_recompute_scopes |= marks.scopes.count > 0;
    if (marks.scopes.count) print_numbers(out, "recompute", marks.scopes);
    if (marks.is_backward && s->has_recompute_scopes) text_printf(out, " backward=1");
}

static const ir_region *annotate(void *context, text *out, const kt_tensor *node,
                                 const map *in_scope, int rule_depth) {
    saving *s = context;
    if (s->wants_rules) annotate_recompute(s, out, node->recompute);
    if (node->op == OP_custom_gradient && s->wants_rules && rule_depth < KTG_MAX_RULE_DEPTH)
        return annotate_rule(s, out, node, in_scope);
    if (node->callee && !node->callee->symbol)
        ir_fail(node->graph,
                "'%s' calls into this process, which a file cannot hold; make it an "
                "op with kt_register_op",
                node->text);
    if (node->op == OP_variable) {
        if (!kt_is_trainable(node)) text_printf(out, " trainable=0");
        if (kt_is_variable(node) && node->notes->variable->no_autocast)
            text_printf(out, " autocast=0");
        if (s->wants_rules && kt_is_variable(node) && node->notes->variable->is_learning_rate) {
            text_printf(out, " learning_rate=1");
            s->has_learning_rate = true;
        }
        keep_value(s, node->text, kt_store_find(node->graph->store, node->text));
    } else if (ir_is_large_constant(node)) {
        const char *name =
            text_format(out->memory, KT_RT_CONSTANT_PREFIX "%zu", s->constant_count++);
        kt_array *copy =
            kt_array_new(node->type.dtype, node->type.rank, node->type.dims, node->data);
        keep_value(s, name, copy);
        kt_array_release(copy);
        text_printf(out, " \"%s\"", name);
    }
    return NULL;
}

static void place_by_id(kt_tensor **places, kt_list nodes) {
    FOR_EACH (node, nodes)
        places[(*node)->id] = *node;
}

static kt_list needed_nodes(arena *scratch, const saving *s) {
    size_t ids = s->listing.graph->node_count, count = 0;
    kt_tensor **nodes = NEW_ARRAY(scratch, kt_tensor *, ids);
    for (size_t i = 0; i < s->listing.function_count; i++) {
        place_by_id(nodes, s->listing.functions[i].body->parameters);
        place_by_id(nodes, s->listing.functions[i].body->nodes);
    }

    /* A variable that is only written is no function's node. */
    map written = {0};
    for (size_t id = 0; id < ids; id++)
        if (nodes[id] && nodes[id]->op == OP_assign)
            map_put_named(scratch, &written, nodes[id]->text, nodes[id]);
    FOR_EACH (x, s->variables)
        if (!s->is_partial || map_get_named(&written, (*x)->text)) nodes[(*x)->id] = *x;

    for (size_t id = 0; id < ids; id++)
        if (nodes[id]) nodes[count++] = nodes[id];
    return (kt_list){count, nodes};
}

static void write_text(FILE *file, const void *source) {
    fputs(text_string(source), file);
}

/* Tries the text on an empty graph with the same ops, so that no file is written that is past one
 * of the reader's limits. */
static void require_readable(const saving *s, const text *source) {
    kt_graph *g = s->listing.graph, *trial = kt_graph_new();
    frontend *state = trial ? frontend_of(trial) : NULL;
    if (state && g->frontend) state->op_registry = g->frontend->op_registry;
    if (!state)
        ir_out_of_memory(g);
    else if (kt_graph_parse(trial, source->chars, source->length, s->values) != KT_OK)
        ir_fail(g, "the file would not load: %s", kt_graph_error(trial));
    kt_graph_free(trial);
}

static kt_status write_files(saving *s, const char *values_path, const text *source, text *error) {
    const char *text_draft = file_set_add(&s->files, error->memory, s->path, error);
    const char *values_draft =
        text_draft ? file_set_add(&s->files, error->memory, values_path, error) : NULL;
    if (!values_draft) return KT_ERROR_FILE;
    kt_message reason;
    kt_status status = kt_store_save(s->values, values_draft, &reason);
    if (status != KT_OK) {
        text_printf(error, "%s", reason.text);
        return status;
    }
    const char *cause = kt_rt_os_replace_file(text_draft, write_text, source);
    if (cause) text_printf(error, "cannot save '%s': %s", s->path, cause);
    return !cause && file_set_commit(&s->files, error) ? KT_OK : KT_ERROR_FILE;
}

static int oldest_version_for(const saving *s) {
    bool is_newer = s->has_rules || s->has_recompute_scopes || s->has_learning_rate;
    for (size_t i = 0; i < s->listing.function_count; i++)
        is_newer |= s->listing.functions[i].output_names.count > 0;
    return is_newer ? KTG_VERSION : KTG_FIRST_VERSION;
}

static void save(arena *scratch, void *context) {
    saving *s = context;
    kt_graph *g = s->listing.graph;
    const char *values_path = ktg_values_path(scratch, g, s->path);
    text body = {scratch}, source = {scratch};
    s->listing.nodes = needed_nodes(scratch, s);
    ir_print_listing(&body, &s->listing);
    text_printf(&source, KTG_SIGNATURE " %d\n%send\n", oldest_version_for(s), text_string(&body));
    if (!ir_failed(g)) require_readable(s, &source);
    if (ir_failed(g)) return;

    text error = {scratch};
    s->status = write_files(s, values_path, &source, &error);
    if (s->status != KT_OK) ir_fail(g, "%s", text_string(&error));
}

kt_status kt_graph_save(kt_graph *graph, const char *path, const kt_graph_save_options *options) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_ERROR_GRAPH;
    API_OPTIONS(kt_graph_save_options, given, options);
    saving s = {.path = path, .variables = kt_variables(g), .status = KT_ERROR_GRAPH};
    s.wants_rules = !given.no_gradient_rules;
    s.listing = (ir_listing){g, {0}, g->functions.items, g->functions.count, annotate, &s};
    if (given.function) {
        s.listing.functions = ir_find_function(g, given.function);
        s.listing.function_count = 1;
        s.is_partial = true;
        if (!s.listing.functions) ir_fail(g, "there is no function '%s'", given.function);
    }
    if (ir_failed(g)) return KT_ERROR_GRAPH;
    s.values = kt_store_new();
    if (!s.values || !arena_run(save, &s)) ir_out_of_memory(g);
    file_set_close(&s.files, g->error);
    kt_store_release(s.values);
    return s.status;
}
