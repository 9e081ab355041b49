#include "frontend/lists.h"

#include "frontend/api.h"

kt_list joined(kt_graph *g, kt_list first, kt_list second) {
    tensor_vector both = {0};
    FOR_EACH (x, first)
        PUSH(&g->memory, both, *x);
    FOR_EACH (x, second)
        PUSH(&g->memory, both, *x);
    return AS_LIST(both);
}

kt_list tuple_results(kt_tensor *tuple) {
    kt_graph *g = tuple->graph;
    kt_tensor **results = NEW_ARRAY(&g->memory, kt_tensor *, tuple->results.count);
    for (size_t i = 0; results && i < tuple->results.count; i++)
        results[i] = ir_result(tuple, i);
    return ir_failed(g) ? KT_NO_TENSORS : (kt_list){tuple->results.count, results};
}

kt_list poison_list(kt_graph *g, size_t count) {
    kt_tensor **items = g ? NEW_ARRAY(&g->memory, kt_tensor *, count) : NULL;
    for (size_t i = 0; items && i < count; i++)
        items[i] = &g->poison;
    return (kt_list){items ? count : 0, items};
}

kt_graph *first_graph(kt_list first, kt_list second) {
    FOR_EACH (x, first)
        if (*x && (*x)->graph) return (*x)->graph;
    return second.count ? first_graph(second, KT_NO_TENSORS) : NULL;
}

bool require_like(kt_graph *g, kt_tensor *x, const kt_tensor *model, const char *what) {
    if (!api_check(g, KT_LIST(x))) return false;
    if (ir_type_equal(&x->type, &model->type)) return true;
    text *both = SHORT_TEXT(768);
    text_printf(both, "%s, %s and %s,", what, TYPE_TEXT(x), TYPE_TEXT(model));
    if (x->type.dtype != model->type.dtype || x->type.rank != model->type.rank)
        ir_fail(g, "%s differ", both->chars);
    for (int axis = 0; axis < x->type.rank && !ir_failed(g); axis++)
        ir_require_equal(g, x->type.dims[axis], model->type.dims[axis], both->chars);
    return !ir_failed(g);
}
