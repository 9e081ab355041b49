/* Variables and their updates. The values live in the store; a variable's node only names one. */
#include "frontend/variables.h"

#include <string.h>

#include "frontend/api.h"
#include "frontend/lists.h"
#include "frontend/names.h"
#include "frontend/scopes.h"
#include "frontend/settings.h"
#include "frontend/state.h"
#include "keratin/inspect.h"
#include "runtime/for_compiler.h"

typedef struct variables {
    VECTOR(kt_tensor *) in_order;
    map by_name;
} variables;

static variables *variables_of(kt_graph *g) {
    frontend *state = frontend_of(g);
    if (state && !state->variables) state->variables = NEW(&g->memory, variables);
    return state ? state->variables : NULL;
}

/* NULL unless `x` is a variable. */
static kt_variable_options *options_of(const kt_tensor *x) {
    return x && x->notes ? x->notes->variable : NULL;
}

bool variable_check(const kt_tensor *x) {
    if (!options_of(x)) ir_fail(x->graph, "%s is not a variable", TYPE_TEXT(x));
    return !ir_failed(x->graph);
}

bool variable_check_value(const kt_tensor *x, const kt_tensor *value) {
    kt_graph *g = x->graph;
    if (!variable_check(x)) return false;
    bool fits = value->type.dtype == x->type.dtype && value->type.rank == x->type.rank;
    for (int axis = 0; fits && axis < x->type.rank; axis++) {
        kt_dim size = value->type.dims[axis];
        fits = dim_is_constant(size) ? size == x->type.dims[axis]
                                     : ir_require_equal(g, size, x->type.dims[axis],
                                                        "a variable's and its value's sizes");
    }
    if (!fits)
        ir_fail(g, "variable '%s' is %s, but the value is %s", x->text, TYPE_TEXT(x),
                TYPE_TEXT(value));
    return !ir_failed(g);
}

/* Making variables */

/* The first value: `data`, or else `fill` at every `stride`th element and zeros between. */
typedef struct {
    const void *data;
    double fill;
    int64_t stride;
} initializer;

static void add_to_store(const kt_tensor *x, initializer initial) {
    kt_graph *g = x->graph;
    kt_dtype dtype = x->type.dtype;
    kt_array *array = kt_array_new(dtype, x->type.rank, x->type.dims, initial.data);
    if (array && !initial.data && initial.fill != 0) {
        scalar fill = scalar_from_double(dtype, initial.fill);
        int64_t count = ir_element_count(g, &x->type);
        void *data = kt_rt_array_borrow(array, true);
        for (int64_t i = 0; i < count; i += initial.stride)
            scalar_store(dtype, data, i, fill);
        kt_rt_array_return(array, true);
    }
    if (!array || kt_store_add(g->store, x->text, array) != KT_OK) ir_out_of_memory(g);
    kt_array_release(array);
}

static void require_stored_type(kt_graph *g, const char *name, const ir_type *type) {
    const kt_buffer *value = kt_rt_array_type(kt_store_find(g->store, name));
    ir_type stored = ir_type_of(g, value->dtype, (kt_ints){value->rank, value->shape});
    if (!ir_type_equal(&stored, type))
        ir_fail(g, "the store has '%s' as %s, not %s", name,
                ir_print_type(SHORT_TEXT(256), g, &stored),
                ir_print_type(SHORT_TEXT(256), g, type));
}

void variable_adopt(kt_tensor *x, kt_variable_options options) {
    kt_graph *g = x->graph;
    variables *all = variables_of(g);
    tensor_notes *notes = notes_of(x);
    kt_variable_options *kept = arena_copy(&g->memory, &options, 1, sizeof options);
    if (ir_failed(g)) return;
    notes->variable = kept;
    if (PUSH(&g->memory, all->in_order, x)) map_put_named(&g->memory, &all->by_name, x->text, x);
}

void variables_retire(kt_graph *g, const map *retired) {
    variables *all = g->frontend ? g->frontend->variables : NULL;
    if (!all) return;

    /* A list that kt_variables gave out stays as it was. */
    kt_list old = {all->in_order.count, all->in_order.items};
    kt_tensor **kept = NEW_ARRAY(&g->memory, kt_tensor *, old.count);
    if (!kept) return;
    all->in_order = (__typeof__(all->in_order)){kept, 0, old.count};
    FOR_EACH (x, old)
        if (!map_get_at(retired, *x)) kept[all->in_order.count++] = *x;
}

static kt_tensor *find_variable(kt_graph *g, const char *name) {
    const variables *all = name ? variables_of(g) : NULL;
    return all ? map_get_named(&all->by_name, name) : NULL;
}

/* `name` is final. If a variable of the graph has it, that is the one. */
static kt_tensor *declare(kt_graph *g, const char *name, ir_type type, initializer initial,
                          kt_variable_options options) {
    kt_tensor *x = find_variable(g, name);
    if (x) {
        require_stored_type(g, name, &type);
        return ir_unless_failed(x);
    }
    x = ir_variable(g, type, name);
    if (x->is_poison) return x;
    if (kt_store_find(g->store, name))
        require_stored_type(g, name, &type);
    else
        add_to_store(x, initial);
    variable_adopt(x, options);
    return ir_unless_failed(x);
}

/* A generated name passes over those in the store: only a name that was asked for binds.
 * Only a shared scope gives out a name that the graph has. */
static const char *claim_name(kt_graph *g, const char *name) {
    const char *path;
    do
        path = names_claim(g, NAME_VARIABLE, name ? name : "variable");
    while (find_variable(g, path) ? !names_are_shared(g)
                                  : path && !name && kt_store_find(g->store, path));
    return path;
}

static kt_tensor *new_variable(kt_graph *g, const char *name, kt_dtype dtype, kt_ints shape,
                               initializer initial, const kt_variable_options *options) {
    API_OPTIONS(kt_variable_options, given, options);
    ir_type type = ir_type_of(g, settings_dtype(g, dtype), shape);
    return declare(g, claim_name(g, name), type, initial, given);
}

kt_tensor *kt_variable(kt_graph *graph, const char *name, kt_dtype dtype, kt_ints shape,
                       const void *data, const kt_variable_options *options) {
    API_SOURCE(graph);
    return new_variable(g, name, dtype, shape, (initializer){data}, options);
}

kt_tensor *kt_variable_from(const char *name, kt_tensor *value,
                            const kt_variable_options *options) {
    API_BEGIN(NULL, KT_LIST(value));
    if (call.poison) return call.poison;
    API_OPTIONS(kt_variable_options, given, options);
    const char *path = claim_name(g, name);
    /* A variable that the store has keeps its value, so there is none to compute. */
    bool binds = !path || kt_store_find(g->store, path);
    kt_array *first = binds ? NULL : variable_present_value(scopes_substitute(value));
    kt_tensor *x = declare(g, path, value->type,
                           (initializer){first ? kt_array_buffer(first)->data : NULL}, given);
    kt_array_release(first);
    return x;
}

kt_tensor *kt_zeros(kt_graph *graph, const char *name, kt_dtype dtype, kt_ints shape) {
    API_SOURCE(graph);
    return new_variable(g, name, dtype, shape, (initializer){0}, NULL);
}

kt_tensor *kt_ones(kt_graph *graph, const char *name, kt_dtype dtype, kt_ints shape) {
    API_SOURCE(graph);
    return new_variable(g, name, dtype, shape, (initializer){NULL, 1, 1}, NULL);
}

kt_tensor *kt_eye(kt_graph *graph, const char *name, kt_dtype dtype, int64_t size) {
    API_SOURCE(graph);
    initializer diagonal = {NULL, 1, MIN(size, DIM_LIMIT) + 1};
    return new_variable(g, name, dtype, KT_SHAPE(size, size), diagonal, NULL);
}

kt_tensor *variable_named(kt_graph *g, const char *name, ir_type type, double initial) {
    if (ir_failed(g)) return &g->poison;
    if (!find_variable(g, name)) names_reserve(g, NAME_VARIABLE, name);
    return declare(g, name, type, (initializer){NULL, initial, 1},
                   (kt_variable_options){.non_trainable = true, .no_autocast = true});
}

/* Properties */

bool kt_is_variable(const kt_tensor *x) {
    return options_of(x) != NULL;
}

bool kt_is_trainable(const kt_tensor *x) {
    return options_of(x) && !options_of(x)->non_trainable;
}

bool variable_is_learning_rate(const kt_tensor *variable) {
    const ir_type *type = &variable->type;
    if (!options_of(variable) || type->rank || (type->dtype != KT_F32 && type->dtype != KT_F64))
        return false;
    const char *slash = strrchr(variable->text, '/');
    return options_of(variable)->is_learning_rate || (slash && !strcmp(slash, "/learning_rate"));
}

kt_status kt_set_trainable(kt_tensor *variable, bool trainable) {
    API_BEGIN(NULL, KT_LIST(variable));
    if (!call.poison && variable_check(variable)) options_of(variable)->non_trainable = !trainable;
    return api_status(g);
}

kt_list kt_variables(kt_graph *graph) {
    API_BEGIN(graph, KT_NO_TENSORS);
    const variables *all = call.poison ? NULL : variables_of(g);
    return all ? (kt_list){all->in_order.count, all->in_order.items} : failed_list();
}

kt_list kt_trainable_variables(kt_graph *graph) {
    API_BEGIN(graph, KT_NO_TENSORS);
    const variables *all = call.poison ? NULL : variables_of(g);
    if (!all) return failed_list();
    VECTOR(kt_tensor *) trainable = {0};
    FOR_EACH (x, all->in_order)
        if (kt_is_trainable(*x)) PUSH(&g->memory, trainable, *x);
    return ir_failed(g) ? failed_list() : (kt_list){trainable.count, trainable.items};
}

bool variable_autocasts(const kt_tensor *variable) {
    const kt_variable_options *options = options_of(variable);
    return options && !options->no_autocast && dtype_is_float(variable->type.dtype);
}

kt_tensor *variable_value(kt_tensor *variable) {
    kt_tensor *value = scopes_substitute(variable);
    /* The identity hides the variable from the public ops that the caller may go on to use. */
    bool would_convert = kt_autocast_dtype(value->graph) && variable_autocasts(value);
    return would_convert ? ir_unary(OP_identity, value) : value;
}

kt_tensor *variable_constrain(kt_tensor *variable, kt_tensor *value) {
    kt_graph *g = variable->graph;
    const kt_variable_options *options = options_of(variable);
    if (!options || !options->constraint || ir_failed(g)) return value;
    ir_caller caller = api_suspend(g);
    kt_tensor *constrained = options->constraint(options->constraint_user, value);
    api_resume(g, caller);
    if (!constrained) return ir_fail(g, "the constraint of '%s' returned NULL", variable->text);
    return api_optional(g, constrained);
}

/* Updates */

/* Begins an update. Neither operand is autocast, and a value computed in the scope's dtype is
 * converted to the variable's. */
#define API_UPDATE(variable, value)                   \
    API_BEGIN(NULL, KT_LIST(variable, value));        \
    if (call.poison) return call.poison;              \
    if (!variable_check(variable)) return &g->poison; \
    (value) = in_dtype_of(variable, scopes_substitute(value))

static kt_tensor *in_dtype_of(const kt_tensor *variable, kt_tensor *value) {
    bool was_autocast = value->type.dtype == kt_autocast_dtype(value->graph) &&
                        dtype_is_float(variable->type.dtype);
    return was_autocast ? ir_cast(value, variable->type.dtype) : value;
}

static kt_tensor *assign(kt_tensor *variable, kt_tensor *value) {
    kt_graph *g = variable->graph;
    if (!variable_check_value(variable, value)) return &g->poison;
    return kt_in_stateless_scope(g) ? scopes_collect(variable, value)
                                    : ir_assign(value, variable->text);
}

kt_tensor *kt_update(kt_tensor *variable, kt_tensor *value) {
    API_UPDATE(variable, value);
    return assign(variable, value);
}

kt_tensor *kt_update_add(kt_tensor *variable, kt_tensor *increment) {
    API_UPDATE(variable, increment);
    return assign(variable, ir_binary(OP_add, scopes_substitute(variable), increment));
}

kt_tensor *kt_update_sub(kt_tensor *variable, kt_tensor *decrement) {
    API_UPDATE(variable, decrement);
    return assign(variable, ir_binary(OP_sub, scopes_substitute(variable), decrement));
}

kt_tensor *kt_moving_average_update(kt_tensor *variable, kt_tensor *value, double momentum) {
    API_UPDATE(variable, value);
    if (!dtype_is_float(variable->type.dtype)) return ir_fail(g, "the variable must hold floats");
    kt_tensor *kept =
        ir_binary(OP_mul, scopes_substitute(variable), ir_number_like(variable, momentum));
    kt_tensor *added = ir_binary(OP_mul, value, ir_number_like(variable, 1 - momentum));
    return assign(variable, ir_binary(OP_add, kept, added));
}
