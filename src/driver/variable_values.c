/* Moving values in and out of variables at once, outside any function. */
#include <string.h>

#include "frontend/api.h"
#include "frontend/variables.h"
#include "keratin/eval.h"
#include "runtime/for_compiler.h"

kt_array *variable_present_value(kt_tensor *x) {
    if (kt_is_variable(x)) return kt_array_retain(kt_store_find(x->graph->store, x->text));
    return kt_eval(x);
}

static bool check_room(kt_graph *g, const kt_array *value, const void *data, size_t bytes) {
    size_t needed = kt_buffer_bytes(kt_rt_array_type(value));
    if (bytes != needed) ir_fail(g, "the value takes %zu bytes, not %zu", needed, bytes);
    if (bytes && !data) ir_fail(g, "the data is NULL");
    return !ir_failed(g);
}

kt_status kt_get_value(kt_tensor *x, void *data, size_t bytes) {
    API_BEGIN(NULL, KT_LIST(x));
    kt_array *value = call.poison ? NULL : variable_present_value(x);
    if (value && check_room(g, value, data, bytes) && bytes) {
        memcpy(data, kt_rt_array_borrow(value, false), bytes);
        kt_rt_array_return(value, false);
    }
    kt_array_release(value);
    return api_status(g);
}

kt_status kt_set_value(kt_tensor *variable, const void *data, size_t bytes) {
    API_BEGIN(NULL, KT_LIST(variable));
    if (call.poison || !variable_check(variable) ||
        !check_room(g, kt_store_find(g->store, variable->text), data, bytes))
        return KT_ERROR_GRAPH;
    if (kt_store_set(g->store, variable->text, data, bytes) != KT_OK)
        ir_fail(g, "variable '%s' is read-only", variable->text);
    return api_status(g);
}
