/* Custom gradients, the registry of ops, and calls into the host. */
#include "keratin/custom.h"

#include <dlfcn.h>
#include <string.h>

#include "frontend/api.h"
#include "frontend/gradient/rules.h"
#include "frontend/lists.h"
#include "frontend/state.h"
#include "keratin/gradients.h"
#include "keratin/settings.h"

static kt_list results_with_note(kt_tensor *tuple, gradient_note note) {
    tensor_notes *notes = tuple->is_poison ? NULL : notes_of(tuple);
    if (notes) notes->gradient = arena_copy(&tuple->graph->memory, &note, 1, sizeof note);
    return tuple_results(tuple);
}

kt_list kt_custom_gradient(kt_list outputs, kt_list inputs, kt_gradient_rule *rule, void *user) {
    API_BEGIN(first_graph(outputs, inputs), outputs);
    if (call.poison || !api_check(g, inputs)) return poison_list(g, outputs.count);
    if (!rule) ir_fail(g, "the rule is NULL");
    if (!outputs.count) ir_fail(g, "there are no outputs");
    kt_list operands = joined(g, outputs, inputs);
    if (ir_failed(g)) return poison_list(g, outputs.count);
    kt_list results =
        results_with_note(ir_custom_gradient(operands, outputs.count), (gradient_note){rule, user});
    return results.count ? results : poison_list(g, outputs.count);
}

/* The registry */

typedef struct {
    kt_shape_rule *shape;
    ir_callee callee;
    gradient_note gradient;
} registered_op;

struct op_registry {
    map by_name;
};

static const registered_op *find_registered(const kt_graph *g, const char *name) {
    if (!g->frontend || !g->frontend->op_registry) return NULL;
    return map_get_named(&g->frontend->op_registry->by_name, name);
}

static bool add_registered(kt_graph *g, const char *name, registered_op op) {
    frontend *state = frontend_of(g);
    if (state && !state->op_registry) state->op_registry = NEW(&g->memory, struct op_registry);
    registered_op *kept = arena_copy(&g->memory, &op, 1, sizeof op);
    return !ir_failed(g) &&
           map_put_named(&g->memory, &g->frontend->op_registry->by_name, name, kept);
}

kt_gradient_status kt_op_gradient_status(kt_graph *graph, const char *name) {
    if (!name) return KT_GRADIENT_UNKNOWN_OP;
    for (int op = 0; op < OP_COUNT; op++) {
        if (strcmp(ir_ops[op].name, name) != 0) continue;
        if (op == OP_loop) return KT_GRADIENT_MISSING;
        return gradient_rules[op] ? KT_GRADIENT_DEFINED : KT_GRADIENT_NONE;
    }
    const registered_op *op = graph ? find_registered(graph, name) : NULL;
    if (!op) return KT_GRADIENT_UNKNOWN_OP;
    if (op->gradient.not_differentiable) return KT_GRADIENT_NONE;
    return op->gradient.rule ? KT_GRADIENT_DEFINED : KT_GRADIENT_MISSING;
}

static gradient_note checked_note(kt_graph *g, kt_gradient_rule *rule, void *user, int64_t mark) {
    if (rule && mark) ir_fail(g, "an op with a gradient cannot be marked not differentiable");
    return (gradient_note){rule, user, mark != 0};
}

kt_status kt_register_op(kt_graph *graph, const char *name, kt_shape_rule *shape,
                         kt_op_kernel *kernel, const kt_op_options *options) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_ERROR_GRAPH;
    API_OPTIONS(kt_op_options, given, options);
    const char *symbol = given.symbol ? given.symbol : name;
    if (!text_is_identifier(name) || !text_is_identifier(symbol))
        ir_fail(g, "the name and the symbol must be C identifiers");
    else if (kt_op_gradient_status(g, name) != KT_GRADIENT_UNKNOWN_OP)
        ir_fail(g, "there is already an op '%s'", name);
    else if (!shape || !kernel)
        ir_fail(g, "the op '%s' needs a shape rule and a kernel", name);
    registered_op op = {
        shape,
        {arena_string(&g->memory, symbol), kernel, given.user, given.has_effects != 0},
        checked_note(g, given.gradient, given.user, given.not_differentiable),
    };
    return add_registered(g, name, op) ? KT_OK : KT_ERROR_GRAPH;
}

/* Applying */

struct kt_op_outputs {
    kt_graph *g;
    VECTOR(ir_type) types;
};

void kt_declare_output(kt_op_outputs *outputs, kt_dtype dtype, kt_ints shape) {
    API_BEGIN(outputs ? outputs->g : NULL, KT_NO_TENSORS);
    if (!outputs || call.poison) return;
    ir_type type = ir_type_of(g, dtype == KT_DEFAULT_DTYPE ? kt_floatx(g) : dtype, shape);
    if (ir_check_sizes(g, (kt_ints){type.rank, type.dims})) PUSH(&g->memory, outputs->types, type);
}

bool kt_require_equal_sizes(kt_graph *graph, kt_dim a, kt_dim b, const char *what) {
    return graph && ir_check_sizes(graph, KT_INTS(a, b)) &&
           ir_require_equal(graph, a, b, what ? what : "the sizes");
}

static kt_list call_kernel(const kt_op_outputs *outputs, const char *name, const ir_callee *callee,
                           kt_list inputs, kt_ints attributes, gradient_note gradient) {
    kt_graph *g = outputs->g;
    if (!outputs->types.count) ir_fail(g, "'%s' needs at least one output", name);
    return results_with_note(ir_custom_call(g, name, callee, inputs, attributes,
                                            outputs->types.items, outputs->types.count),
                             gradient);
}

kt_list kt_apply_op(kt_graph *graph, const char *name, kt_list inputs, kt_ints attributes) {
    API_BEGIN(graph, inputs);
    if (call.poison) return failed_list();
    const registered_op *op = name ? find_registered(g, name) : NULL;
    if (!op) ir_fail(g, "no op '%s' is registered", name ? name : "");
    if (attributes.count && !attributes.items) ir_fail(g, "the attributes are NULL");
    FOR_EACH (value, attributes)
        if (!dim_is_constant(*value)) ir_fail(g, "an attribute is an open size, or below -2^60");
    if (!op || ir_failed(g)) return failed_list();
    attributes = attributes.count ? attributes : KT_EMPTY;

    /* The op takes the blame for what its shape rule rejects. */
    if (!call.outer.name) g->caller.name = name;
    kt_op_outputs outputs = {g};
    op->shape(&(kt_shape_call){g, inputs, attributes, op->callee.user}, &outputs);
    return call_kernel(&outputs, name, &op->callee, inputs, attributes, op->gradient);
}

kt_list kt_host_call(kt_graph *graph, kt_op_kernel *function, kt_list inputs,
                     const kt_tensor_type *outputs, size_t output_count,
                     const kt_host_call_options *options) {
    API_BEGIN(graph, inputs);
    if (call.poison) return failed_list();
    API_OPTIONS(kt_host_call_options, given, options);
    if (!function) ir_fail(g, "the function is NULL");
    kt_op_outputs declared = {g};
    for (size_t i = 0; outputs && i < output_count; i++)
        kt_declare_output(&declared, outputs[i].dtype, outputs[i].shape);
    ir_callee callee = {.kernel = function, .user = given.user, .has_effects = true};
    return call_kernel(&declared, given.name ? given.name : "host_call", &callee, inputs, KT_EMPTY,
                       checked_note(g, given.gradient, given.user, given.not_differentiable));
}

/* Libraries */

kt_status kt_load_op_library(kt_graph *graph, const char *path) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_ERROR_GRAPH;
    if (!path || !*path) {
        ir_fail(g, "there is no path");
        return KT_ERROR_ARGUMENT;
    }
    /* Once its ops are registered it is never closed, for any module may be calling them. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    kt_op_library_entry *entry =
        library ? (kt_op_library_entry *)dlsym(library, "keratin_register_ops") : NULL;
    if (!entry) {
        ir_fail(g, "%s", dlerror());
        if (library) dlclose(library);
        return KT_ERROR_FILE;
    }
    ir_caller caller = api_suspend(g);
    kt_status status = entry(g);
    api_resume(g, caller);
    if (status != KT_OK) ir_fail(g, "'%s' could not register its ops", path);
    return ir_failed(g) ? KT_ERROR_GRAPH : KT_OK;
}
