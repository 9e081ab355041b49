/* Sets of variables: choosing them by name, copying them, and keeping the copies up. */
#include <string.h>

#include "frontend/api.h"
#include "frontend/lists.h"
#include "frontend/variables.h"
#include "keratin/inspect.h"
#include "keratin/settings.h"

kt_list kt_variables_under(kt_graph *graph, const char *path) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return failed_list();
    if (!path) path = "";
    size_t length = strlen(path);
    tensor_vector found = {0};
    kt_list all = kt_variables(g);
    FOR_EACH (x, all) {
        const char *name = (*x)->text;
        if (strncmp(name, path, length) == 0 && (!name[length] || name[length] == '/'))
            PUSH(&g->memory, found, *x);
    }
    if (!found.count) ir_fail(g, "there is no variable under '%s'", path);
    return ir_failed(g) ? failed_list() : AS_LIST(found);
}

kt_list kt_copy_variables(const char *name, kt_list variables) {
    API_BEGIN(NULL, variables);
    if (call.poison) return poison_list(g, variables.count);
    if (kt_push_name_scope(g, name) != KT_OK) return poison_list(g, variables.count);
    tensor_vector copies = {0};
    FOR_EACH (x, variables) {
        if (!variable_check(*x)) break;
        const kt_variable_options *options =
            KT_VARIABLE(.non_trainable = true, .no_autocast = !variable_autocasts(*x));
        PUSH(&g->memory, copies, kt_variable_from((*x)->text, *x, options));
    }
    kt_pop_name_scope(g);
    return ir_failed(g) ? poison_list(g, variables.count) : AS_LIST(copies);
}

kt_list kt_moving_average_updates(kt_list variables, kt_list values, double momentum) {
    API_BEGIN(first_graph(variables, values), variables);
    if (call.poison || !api_check(g, values)) return failed_list();
    if (variables.count != values.count)
        ir_fail(g, "there are %zu variables but %zu values", variables.count, values.count);
    if (!(momentum >= 0 && momentum <= 1))
        ir_fail(g, "the momentum must be from 0 to 1, not %g", momentum);
    tensor_vector updates = {0};
    for (size_t i = 0; i < variables.count && !ir_failed(g); i++) {
        kt_tensor *x = variables.items[i], *value = values.items[i];
        bool is_copy = momentum == 0 || !dtype_is_float(x->type.dtype);
        PUSH(&g->memory, updates,
             is_copy ? kt_update(x, value) : kt_moving_average_update(x, value, momentum));
    }
    return ir_failed(g) ? failed_list() : AS_LIST(updates);
}
