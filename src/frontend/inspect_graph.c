/* Asking a graph for its functions and named sizes. */
#include <string.h>

#include "frontend/api.h"
#include "ir/function.h"
#include "keratin/inspect.h"

bool kt_graph_function(const kt_graph *graph, size_t index, kt_function_info *info) {
    if (!graph || !info || index >= graph->functions.count) return false;
    const ir_function *f = &graph->functions.items[index];
    *info = (kt_function_info){f->name,    f->body->parameters, f->body->results,
                               f->updates, f->training,         (int64_t)f->state_count};
    return true;
}

const char *kt_output_name(const kt_graph *graph, const char *function, size_t index) {
    const ir_function *f = graph && function ? ir_find_function(graph, function) : NULL;
    return f && index < f->output_names.count ? f->output_names.items[index] : NULL;
}

static const dim_expr *size_at(const kt_graph *g, size_t index) {
    return index < g->named_sizes.count ? dim_expr_of(&g->dims, g->named_sizes.items[index]) : NULL;
}

/* Only specializing tells, since a size may serve the other learning phase alone. */
static const dim_expr *size_used_by(kt_graph *g, const char *name, size_t index) {
    const ir_function *function = ir_find_function(g, name);
    if (!function) {
        ir_fail(g, "there is no function '%s'", name);
        return NULL;
    }
    kt_graph *copy = kt_graph_new_with_store(g->store);
    if (!copy || !ir_specialize(copy, function, NULL, 0).body)
        ir_fail(g, "%s", copy ? kt_graph_error(copy) : "out of memory");
    const dim_expr *used = !copy || ir_failed(g) ? NULL : size_at(copy, index), *own = NULL;
    for (size_t i = 0; used && size_at(g, i) && !own; i++)
        if (strcmp(size_at(g, i)->name, used->name) == 0) own = size_at(g, i);
    kt_graph_free(copy);
    return own;
}

bool kt_graph_size(kt_graph *graph, const char *function, size_t index, kt_pin *size) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison || !size) return false;
    const dim_expr *found = function ? size_used_by(g, function, index) : size_at(g, index);
    if (found) *size = (kt_pin){found->name, found->highest < DIM_LIMIT ? found->highest : 0};
    return found != NULL;
}

typedef struct {
    const kt_pin *pins;
    size_t count;
    bool is_complete;
} pinning;

static kt_dim pinned_value(void *context, const dim_expr *size) {
    pinning *p = context;
    for (size_t i = 0; p->pins && size->name && i < p->count; i++) {
        kt_pin pin = p->pins[i];
        if (pin.name && strcmp(pin.name, size->name) == 0 && pin.value >= 0) return pin.value;
    }
    p->is_complete = false;
    return size->self;
}

int64_t kt_dim_value(kt_graph *graph, kt_dim dim, const kt_pin *pins, size_t pin_count) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison || !ir_check_sizes(g, KT_INTS(dim))) return -1;
    pinning p = {pins, pin_count, true};
    kt_dim value = dim_map(&g->dims, &g->dims, dim, pinned_value, &p);
    return p.is_complete && !ir_failed(g) ? value : -1;
}

const char *kt_tensor_type_text(const kt_tensor *x) {
    if (!x || x->is_poison) return "";
    return ir_print_type(&(text){&x->graph->memory}, x->graph, &x->type);
}
