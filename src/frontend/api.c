#include "frontend/api.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "frontend/lists.h"
#include "frontend/scopes.h"
#include "runtime/for_compiler.h"

static const char *without_prefix(const char *function) {
    return strncmp(function, "kt_", 3) == 0 ? function + 3 : function;
}

bool api_check(kt_graph *g, kt_list tensors) {
    if (tensors.count && !tensors.items) ir_fail(g, "a list of %zu tensors is NULL", tensors.count);
    if (is_failed_list(tensors))
        ir_fail(g, "a list comes from a call that failed, or that was given NULL for a tensor");
    for (size_t i = 0; tensors.items && i < tensors.count; i++) {
        const kt_tensor *x = tensors.items[i];
        if (!x)
            ir_fail(g, "tensor %zu is NULL", i + 1);
        else if (!x->graph && x->text)
            ir_fail(g, "tensor %zu comes from %s, which was given NULL", i + 1,
                    without_prefix(x->text));
        else if (x->graph && x->graph != g)
            ir_fail(g, "tensor %zu, %s, belongs to another graph", i + 1, TYPE_TEXT(x));
        else if (x->is_poison)
            ir_fail(g, "tensor %zu is the result of a failed op", i + 1);
    }
    return !ir_failed(g);
}

api_call api_enter(const kt_tensor *orphan, kt_graph *g, kt_list tensors) {
    const kt_tensor *first_orphan = orphan;
    FOR_EACH (x, tensors) {
        if (*x && !g) g = (*x)->graph;
        if (*x && !g) first_orphan = *x;
    }
    if (!g) return (api_call){.poison = (kt_tensor *)first_orphan};

    api_call call = {g, g->caller, NULL};
    if (!g->caller.name) g->caller = (ir_caller){without_prefix(orphan->text), tensors};
    if (!api_check(g, tensors)) call.poison = &g->poison;
    return call;
}

void api_leave(api_call *call) {
    if (call->g && !call->outer.name) call->g->caller = call->outer;
}

kt_tensor *api_read(kt_tensor *x) {
    return x && x->op == OP_variable ? scopes_read(x) : x;
}

kt_list api_read_list(kt_graph *g, kt_list tensors) {
    kt_tensor **read = NEW_ARRAY(&g->memory, kt_tensor *, tensors.count);
    for (size_t i = 0; read && i < tensors.count; i++)
        read[i] = api_read(tensors.items[i]);
    return ir_failed(g) ? KT_NO_TENSORS : (kt_list){tensors.count, read};
}

void api_read_all(kt_tensor **const *operands) {
    for (; *operands; operands++)
        **operands = api_read(**operands);
}

kt_tensor *api_optional(kt_graph *g, kt_tensor *x) {
    if (!x) return NULL;
    return api_check(g, KT_LIST(x)) ? api_read(x) : &g->poison;
}

bool api_check_ints(kt_graph *g, kt_ints list, const char *what) {
    if (list.count && !list.items) ir_fail(g, "%s is NULL", what);
    if (list.count > KT_MAX_RANK)
        ir_fail(g, "%s has %zu values, above the limit of %d", what, list.count, KT_MAX_RANK);
    return !ir_failed(g) && ir_check_sizes(g, list);
}

void api_read_options(kt_graph *g, void *local, size_t local_size, const void *options) {
    if (kt_rt_read_options(local, local_size, options)) return;
    memset(local, 0, local_size);
    ir_fail(g, "the options have no size, or set a field that this version does not know");
}

int api_axis(kt_graph *g, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    ir_fail(g, "there is no axis %" PRId64 " at rank %d", axis, rank);
    return 0;
}

int api_optional_axis(kt_graph *g, kt_optional axis, int usual, int rank) {
    if (!is_given(axis)) return api_axis(g, usual, rank);
    if (fabs(axis.value) <= INT32_MAX && axis.value == floor(axis.value))
        return api_axis(g, (int64_t)axis.value, rank);
    ir_fail(g, "there is no axis %g at rank %d", axis.value, rank);
    return 0;
}

kt_ints api_axes(kt_graph *g, kt_ints axes, int rank, int64_t storage[KT_MAX_RANK]) {
    if (!api_check_ints(g, axes, "the list of axes")) axes.count = 0;
    unsigned seen = 0;
    for (size_t i = 0; i < axes.count; i++) {
        int axis = api_axis(g, axes.items[i], rank);
        if (seen >> axis & 1) ir_fail(g, "axis %d is named twice", axis);
        seen |= 1U << axis;
        storage[i] = axis;
    }
    return (kt_ints){ir_failed(g) ? 0 : axes.count, storage};
}

ir_caller api_suspend(kt_graph *g) {
    ir_caller caller = g->caller;
    g->caller = (ir_caller){0};
    return caller;
}

void api_resume(kt_graph *g, ir_caller caller) {
    g->caller = caller;
}
