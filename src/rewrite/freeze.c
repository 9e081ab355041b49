#include "rewrite/freeze.h"

#include <string.h>

#include "ir/function.h"
#include "ir/rewrite.h"
#include "runtime/abi.h"

typedef struct {
    const map *written, *kept;
} exceptions;

static kt_tensor *freeze_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    const exceptions *e = r->context;
    if (old->op != OP_variable || map_get(e->written, old->text, strlen(old->text)) ||
        (e->kept && map_get(e->kept, old->text, strlen(old->text))))
        return ir_rewrite_keep(r, old, draft);
    const kt_buffer *value = kt_array_buffer(kt_store_find(r->g->store, old->text));
    return ir_add(r->g, (kt_tensor){.op = OP_constant, .type = old->type, .data = value->data});
}

void freeze_variables(arena *scratch, ir_function *functions, size_t count, const map *kept) {
    map written = {0};
    /* Opening an instance may write the seed. */
    map_put(scratch, &written, KT_RT_RANDOM_SEED, strlen(KT_RT_RANDOM_SEED), functions);
    for (size_t i = 0; i < count; i++)
        ir_note_assigned(scratch, &functions[i], &written);
    for (size_t i = 0; i < count; i++) {
        ir_rewriter r = {scratch, functions[i].graph, freeze_node,
                         .context = &(exceptions){&written, kept}};
        functions[i].body = ir_rewrite_body(&r, functions[i].body);
    }
}
