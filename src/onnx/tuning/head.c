/* A new last layer, for another number of classes. */
#include "onnx/tuning/edits.h"

static void give(tuning *t, node_proto *node, size_t index, tensor_proto *tensor) {
    edit_replace_input(&t->e, node, index, tensor);
    choose(t, tensor->name);
}

static _Noreturn void refuse_node(tuning *t, const node_proto *node) {
    onnx_refuse(
        t->e.im,
        "output '%s' cannot have a new head: it ends in %s, %s, and not in a MatMul, a Gemm "
        "or a Conv without groups",
        t->output, node->op_type, onnx_describe(SHORT_TEXT(256), node));
}

static void renew_layer(tuning *t, const layer *l) {
    node_proto *node = l->node;
    if (l->is_packed) {
        edit_redirect_input(&t->e, node, 1, l->weight.home->name);
        edit_redirect_input(&t->e, node, 0, l->input);
        edit_cut_inputs(&t->e, node, 2);
        node->op_type = "MatMul";
        node->domain = "";
        node->n_attribute = 0;
    }
    give(t, node, 1, drawn_weights(t, l, t->options.new_head));
    if (proto_has_input(node, 2))
        give(t, node, 2, filled_tensor(t, l->weight.type, KT_SHAPE(t->options.new_head), 0));
}

/* A list of sizes that spells out the old number of classes. */
static void renew_sizes(tuning *t, const layer *l, node_proto *node, size_t index, weight w) {
    importer *im = t->e.im;
    value *old = onnx_constant(im, w.tensor);
    const kt_dim *contents = value_contents(im, old, CONSTANT);
    if (!contents) return;
    size_t count = (size_t)value_count(old), place = count;
    for (size_t i = 1; i < count; i++) /* a convolution's classes come before its other axes */
        if (contents[i] == l->shape[l->outputs_axis] && (place == count || l->rank == 2)) place = i;
    if (place == count) return;
    int64_t *sizes = arena_copy(&im->memory, contents, count, sizeof *sizes);
    sizes[place] = t->options.new_head;
    tensor_proto *tensor = proto_new_tensor(im, w.type, KT_SHAPE((int64_t)count));
    proto_set_data(tensor, sizes, count * sizeof *sizes);
    edit_replace_input(&t->e, node, index, tensor);
}

/* A bias or a factor for each class. */
static void renew_operand(tuning *t, const layer *l, node_proto *node, size_t index, weight w) {
    editor *e = &t->e;
    bool is_bias = proto_is(e->im, node, "Add") || proto_is(e->im, node, "Sub");
    double count = 1;
    for (size_t axis = 0; axis < w.tensor->n_dims; axis++)
        count *= (double)w.tensor->dims[axis];
    if (count != (double)l->shape[l->outputs_axis] || (count == 1 && !is_bias)) return;
    int64_t shape[KT_MAX_RANK];
    for (size_t axis = 0; axis + 1 < l->rank; axis++)
        shape[axis] = axis ? 1 : t->options.new_head;
    give(t, node, index, filled_tensor(t, w.type, (kt_ints){l->rank - 1, shape}, !is_bias));
}

static bool is_arithmetic(editor *e, const node_proto *node) {
    return proto_is(e->im, node, "Add") || proto_is(e->im, node, "Sub") ||
           proto_is(e->im, node, "Mul") || proto_is(e->im, node, "Div");
}

static bool resizes(editor *e, const node_proto *node) {
    return proto_is(e->im, node, "Reshape") || proto_is(e->im, node, "Resize");
}

static void renew_follower(tuning *t, const layer *l, node_proto *node) {
    for (size_t i = 0; i < node->n_input; i++) {
        weight w = weight_of(&t->e, node, i);
        if (!w.tensor || !w.tensor->n_dims) continue;
        if (w.type == ONNX__TENSOR_PROTO__DATA_TYPE__INT64 && resizes(&t->e, node))
            renew_sizes(t, l, node, i, w);
        else if (is_float_type(w.type) && is_arithmetic(&t->e, node))
            renew_operand(t, l, node, i, w);
    }
}

/* The node before one that lies between the head and the output. */
static node_proto *step_back(tuning *t, const node_proto *node) {
    editor *e = &t->e;
    node_proto *before = NULL;
    for (size_t i = 0; i < node->n_input; i++) {
        weight w = weight_of(e, node, i);
        bool has_weights = w.tensor && w.tensor->n_dims && is_float_type(w.type);
        if (has_weights && !is_arithmetic(e, node) && !resizes(e, node)) refuse_node(t, node);
        if (!before && !w.tensor) before = edit_slot(e, node->input[i])->maker;
    }
    if (!before || proto_is(e->im, node, "MatMul")) refuse_node(t, node);
    return before;
}

void replace_head(tuning *t) {
    enum { MOST_FOLLOWERS = 32 };
    editor *e = &t->e;
    node_proto *followers[MOST_FOLLOWERS], *node = edit_slot(e, t->output)->maker;
    if (!node) onnx_refuse(e->im, "no node makes output '%s', so it has no head", t->output);
    size_t count = 0;
    layer l;
    for (; !layer_of(e, node, &l); node = step_back(t, node)) {
        if (count == MOST_FOLLOWERS) refuse_node(t, followers[0]);
        followers[count++] = node;
    }
    renew_layer(t, &l);
    while (count)
        renew_follower(t, &l, followers[--count]);
    t->head = node;
    e->graph->n_value_info = 0; /* they have the old number */
}
