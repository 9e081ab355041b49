#include "frontend/lists.h"

#include <pthread.h>

#include "frontend/api.h"
#include "frontend/state.h"
#include "keratin/variables.h"

/* Failed lists */

static const kt_tensor failed_item = {.type.dtype = KT_F32, .is_poison = true};
static kt_tensor *failed_items[MOST_PARTS]; /* takes no memory until a list fails */

static void fill_failed_items(void) {
    for (size_t i = 0; i < COUNT_OF(failed_items); i++)
        failed_items[i] = (kt_tensor *)&failed_item;
}

kt_list failed_list(void) {
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_failed_items);
    return (kt_list){0, failed_items};
}

bool is_failed_list(kt_list list) {
    return list.items == failed_items;
}

kt_list poison_list(kt_graph *g, size_t count) {
    kt_tensor **items = g && count ? NEW_ARRAY(&g->memory, kt_tensor *, count) : NULL;
    for (size_t i = 0; items && i < count; i++)
        items[i] = &g->poison;
    return items ? (kt_list){count, items} : failed_list();
}

/* Making and checking lists */

kt_list kt_list_copy(kt_list tensors) {
    kt_graph *g = tensors.items ? first_graph(tensors, KT_NO_TENSORS) : NULL;
    frontend *state = g ? frontend_of(g) : NULL;
    if (!state) return (kt_list){tensors.count, NULL};
    size_t bytes = tensors.count * sizeof(kt_tensor *);
    kt_tensor **items = map_get(&state->list_copies, tensors.items, bytes);
    if (!items) {
        items = arena_copy(&g->memory, tensors.items, tensors.count, sizeof(kt_tensor *));
        if (items) map_put(&g->memory, &state->list_copies, items, bytes, items);
    }
    return (kt_list){tensors.count, items};
}

kt_list joined(kt_graph *g, kt_list first, kt_list second) {
    tensor_vector both = {0};
    FOR_EACH (x, first)
        PUSH(&g->memory, both, *x);
    FOR_EACH (x, second)
        PUSH(&g->memory, both, *x);
    return AS_LIST(both);
}

kt_list kt_list_join(kt_list first, kt_list second) {
    API_BEGIN(first_graph(first, second), first);
    if (!g && !first.count && !second.count) return is_failed_list(first) ? first : second;
    if (call.poison || !api_check(g, second)) return failed_list();
    kt_list both = joined(g, first, second);
    return ir_failed(g) ? failed_list() : both;
}

kt_list tuple_results(kt_tensor *tuple) {
    kt_graph *g = tuple->graph;
    kt_tensor **results = NEW_ARRAY(&g->memory, kt_tensor *, tuple->results.count);
    for (size_t i = 0; results && i < tuple->results.count; i++)
        results[i] = ir_result(tuple, i);
    return ir_failed(g) ? failed_list() : (kt_list){tuple->results.count, results};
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
