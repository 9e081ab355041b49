/* A node whose op the user has registered with the graph. */
#include <stdlib.h>

#include "onnx/ops/rules.h"

const char *onnx_registered_name(importer *im, const char *op_name) {
    char *name = arena_string(&im->memory, op_name);
    for (char *c = name; *c; c++)
        if (!text_is_identifier((char[]){'_', *c, 0})) *c = '_';
    return name;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const attribute *)a)->name, ((const attribute *)b)->name);
}

/* NULL for a kind that no tensor can hold. */
static kt_tensor *as_tensor(node *n, const attribute *a) {
    const attribute_proto *it = a->proto;
    switch (it->type) {
    case ATTRIBUTE_TYPE(FLOAT): return kt_prim_constant(n->g, KT_F32, KT_SCALAR, &it->f);
    case ATTRIBUTE_TYPE(FLOATS):
        return kt_prim_constant(n->g, KT_F32, KT_SHAPE((kt_dim)it->n_floats), it->floats);
    case ATTRIBUTE_TYPE(STRING):
        return kt_prim_constant(n->g, KT_U8, KT_SHAPE((kt_dim)it->s.len), it->s.data);
    case ATTRIBUTE_TYPE(TENSOR): return it->t ? onnx_constant(n->im, it->t)->tensor : NULL;
    default: return NULL;
    }
}

/* An op's attributes are integers, so the node's other ones follow its inputs. */
static kt_tensor *import_registered(node *n) {
    arena *memory = &n->im->memory;
    VECTOR(kt_tensor *) inputs = {0};
    VECTOR(int64_t) integers = {0};
    for (size_t i = 0; i < n->input_count; i++)
        if (node_has(n, i)) PUSH(memory, inputs, node_input(n, i));
    if (n->attributes.count)
        qsort(n->attributes.items, n->attributes.count, sizeof(attribute), by_name);
    FOR_EACH (a, n->attributes) {
        const attribute_proto *it = a->proto;
        kt_tensor *x = as_tensor(n, a);
        if (x) PUSH(memory, inputs, x);
        if (it->type == ATTRIBUTE_TYPE(INT)) PUSH(memory, integers, it->i);
        for (size_t i = 0; i < it->n_ints; i++)
            PUSH(memory, integers, it->ints[i]);
        a->is_read = x || it->type == ATTRIBUTE_TYPE(INT) || it->type == ATTRIBUTE_TYPE(INTS);
    }
    kt_list outputs = kt_apply_op(n->g, onnx_registered_name(n->im, n->op->name),
                                  (kt_list){inputs.count, inputs.items}, INTS(integers));
    for (size_t i = 0; i < outputs.count; i++)
        node_set(n, i, outputs.items[i]);
    return NULL;
}

const op *onnx_op_of(importer *im, const node_proto *proto) {
    const char *name = onnx_op_name(im, proto);
    const op *own = onnx_find_op(name);
    if (own ||
        kt_op_gradient_status(im->g, onnx_registered_name(im, name)) == KT_GRADIENT_UNKNOWN_OP)
        return own;
    return arena_copy(&im->memory, &(op){name, import_registered, MANY}, 1, sizeof(op));
}
