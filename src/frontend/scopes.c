/* The device, stateless and autocast scopes.
 *
 * The last two change what a variable reads as. That happens once, where a public op takes in its
 * operands (api_read), so the IR holds only ordinary casts and never learns of a scope. */
#include "frontend/scopes.h"

#include <strings.h>

#include "frontend/api.h"
#include "frontend/lists.h"
#include "frontend/state.h"
#include "frontend/variables.h"
#include "keratin/settings.h"

typedef struct {
    map values;     /* by variable */
    map is_updated; /* by variable */
    VECTOR(kt_tensor *) updated;
} stateless_scope;

/* The last of each stack is the innermost. */
typedef struct scopes {
    size_t device_depth;
    VECTOR(stateless_scope) stateless;
    VECTOR(kt_dtype) autocast;
} scopes;

static scopes *scopes_of(kt_graph *g) {
    frontend *state = g ? frontend_of(g) : NULL;
    if (state && !state->scopes) state->scopes = NEW(&g->memory, scopes);
    return state ? state->scopes : NULL;
}

static const scopes *open_scopes(const kt_graph *g) {
    static const scopes none;
    return g && g->frontend && g->frontend->scopes ? g->frontend->scopes : &none;
}

/* Whether there is a scope to close; fails if not. */
static bool can_pop(kt_graph *g, size_t depth, const char *kind) {
    if (g && !depth) ir_fail(g, "no %s scope is open", kind);
    return depth > 0;
}

/* Devices */

kt_status kt_push_device_scope(kt_graph *graph, const char *device) {
    API_BEGIN(graph, KT_NO_TENSORS);
    scopes *open = scopes_of(g);
    if (!open) return KT_ERROR_GRAPH;
    if (device && (strcasecmp(device, "cpu") == 0 || strcasecmp(device, "cpu:0") == 0))
        open->device_depth++;
    else
        ir_fail(g, "there is no device '%s'; the only one is 'cpu'", device ? device : "");
    return api_status(g);
}

kt_status kt_pop_device_scope(kt_graph *graph) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (can_pop(g, open_scopes(g)->device_depth, "device")) scopes_of(g)->device_depth--;
    return api_status(g);
}

/* Stateless scopes */

/* A variable among the values is wrapped, or a nested op would read it through the scopes again. */
static kt_tensor *map_variable(stateless_scope *scope, kt_tensor *variable, kt_tensor *value) {
    if (value->op == OP_variable) value = ir_unary(OP_identity, value);
    if (!value->is_poison) map_put_at(&variable->graph->memory, &scope->values, variable, value);
    return ir_unless_failed(value);
}

kt_status kt_push_stateless_scope(kt_graph *graph, kt_list variables, kt_list values) {
    API_BEGIN(graph, KT_NO_TENSORS);
    scopes *open = scopes_of(g);
    if (!open) return KT_ERROR_GRAPH;
    if (variables.count != values.count)
        ir_fail(g, "there are %zu variables but %zu values", variables.count, values.count);

    stateless_scope scope = {0};
    if (api_check(g, variables) && api_check(g, values)) {
        for (size_t i = 0; i < variables.count; i++)
            if (variable_check_value(variables.items[i], values.items[i]))
                map_variable(&scope, variables.items[i], scopes_substitute(values.items[i]));
    }
    bool refused = ir_failed(g) && !call.poison;
    if (!refused) PUSH(&g->memory, open->stateless, scope);
    return api_status(g);
}

kt_collected_updates kt_pop_stateless_scope(kt_graph *graph) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (!can_pop(g, open_scopes(g)->stateless.count, "stateless"))
        return (kt_collected_updates){failed_list(), failed_list()};
    scopes *open = scopes_of(g);
    stateless_scope scope = POP(open->stateless);
    size_t count = scope.updated.count;
    kt_tensor **values = NEW_ARRAY(&g->memory, kt_tensor *, count);
    if (ir_failed(g)) return (kt_collected_updates){failed_list(), failed_list()};
    for (size_t i = 0; i < count; i++)
        values[i] = map_get_at(&scope.values, scope.updated.items[i]);
    return (kt_collected_updates){{count, scope.updated.items}, {count, values}};
}

bool kt_in_stateless_scope(const kt_graph *graph) {
    return open_scopes(graph)->stateless.count > 0;
}

kt_tensor *scopes_substitute(kt_tensor *variable) {
    const scopes *open = open_scopes(variable->graph);
    if (!open->stateless.count) return variable;
    kt_tensor *value = map_get_at(&LAST(open->stateless).values, variable);
    return value ? value : variable;
}

kt_tensor *scopes_collect(kt_tensor *variable, kt_tensor *value) {
    kt_graph *g = variable->graph;
    stateless_scope *scope = &LAST(g->frontend->scopes->stateless);
    value = map_variable(scope, variable, value);
    if (!value->is_poison && !map_get_at(&scope->is_updated, variable) &&
        PUSH(&g->memory, scope->updated, variable))
        map_put_at(&g->memory, &scope->is_updated, variable, variable);
    return ir_unless_failed(value);
}

/* Autocast scopes */

kt_status kt_push_autocast_scope(kt_graph *graph, kt_dtype dtype) {
    API_BEGIN(graph, KT_NO_TENSORS);
    scopes *open = scopes_of(g);
    if (!open) return KT_ERROR_GRAPH;
    if (dtype == KT_DEFAULT_DTYPE || dtype_is_float(dtype))
        PUSH(&g->memory, open->autocast, dtype);
    else
        ir_fail(g, "%s is not a float type", dtype_short_name(dtype));
    return api_status(g);
}

kt_status kt_pop_autocast_scope(kt_graph *graph) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (can_pop(g, open_scopes(g)->autocast.count, "autocast")) scopes_of(g)->autocast.count--;
    return api_status(g);
}

kt_dtype kt_autocast_dtype(const kt_graph *graph) {
    const scopes *open = open_scopes(graph);
    return open->autocast.count ? LAST(open->autocast) : KT_DEFAULT_DTYPE;
}

kt_tensor *scopes_read(kt_tensor *variable) {
    kt_tensor *value = scopes_substitute(variable);
    kt_dtype dtype = kt_autocast_dtype(variable->graph);
    return dtype && variable_autocasts(variable) ? ir_cast(value, dtype) : value;
}
