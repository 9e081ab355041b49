/* LoRA: a layer's weights stay, and the product of two thin ones is added to them. */
#include "onnx/tuning/edits.h"

typedef struct {
    const char *a, *b; /* the weights that go down to the rank, and up again */
} adapter;

static char *claim(tuning *t, const char *stem, const char *ending) {
    return edit_claim_name(&t->e, text_format(&t->e.im->memory, "%s.%s", stem, ending));
}

static void add_weights(tuning *t, tensor_proto *tensor, const char *name) {
    tensor->name = (char *)name;
    edit_add_tensor(&t->e, tensor);
    choose(t, name);
}

/* The second starts at zero, so the model starts as it was. */
static void add_pair(tuning *t, const layer *l, adapter names) {
    int64_t shape[KT_MAX_RANK];
    for (size_t axis = 0; axis < l->rank; axis++)
        shape[axis] = axis == l->outputs_axis ? l->shape[axis]
                      : axis < 2              ? t->options.lora_rank
                                              : 1;
    add_weights(t, drawn_weights(t, l, t->options.lora_rank), names.a);
    add_weights(t, filled_tensor(t, l->weight.type, (kt_ints){l->rank, shape}, 0), names.b);
}

/* The way down has the layer's attributes, such as its strides, so that the pair can be merged. */
static void insert(tuning *t, const layer *l, adapter names) {
    editor *e = &t->e;
    node_proto *node = l->node;
    const char *op = l->is_packed ? "MatMul" : node->op_type, *y = node->output[0];
    const char *low = claim(t, y, "lora_down"), *change = claim(t, y, "lora_up");
    add_pair(t, l, names);
    node_proto *down = edit_add_node(e, node, op, l->input, names.a, low);
    node_proto *up = edit_add_node(e, node, op, low, names.b, change);
    down->n_attribute = l->is_packed ? 0 : node->n_attribute;
    down->attribute = node->attribute;
    for (size_t i = 0; i < down->n_attribute; i++) {
        if (!same_text(node->attribute[i]->name, "transB")) continue;
        up->n_attribute = 1;
        up->attribute = &node->attribute[i];
    }
    node->output[0] = claim(t, y, "frozen");
    edit_add_node(e, node, "Add", node->output[0], change, y);
}

static kt_tensor *trained_matrix(tuning *t, const char *name) {
    kt_tensor *x = kt_onnx_value(t->trained, name);
    if (!x) onnx_refuse(t->e.im, "the file has changed since it was imported: '%s' is new", name);
    return kt_batch_flatten(kt_tensor_dtype(x) == KT_F64 ? x : kt_cast(x, KT_F32));
}

static void merge(tuning *t, const layer *l, adapter names) {
    importer *im = t->e.im;
    kt_tensor *a = trained_matrix(t, names.a), *b = trained_matrix(t, names.b);
    kt_tensor *sum = kt_add(trained_matrix(t, l->node->input[1]),
                            l->outputs_axis ? kt_matmul(a, b) : kt_matmul(b, a));
    kt_ints shape = {l->rank, l->shape};
    tensor_proto *merged = proto_new_tensor(im, l->weight.type, shape);
    edit_replace_input(&t->e, l->node, 1, merged);
    fill_from(im, merged,
              kt_cast(kt_reshape(sum, shape), onnx_dtype(im, l->weight.type, "a weight")));
    map_put_at(&im->memory, &t->is_merged, merged, merged);
}

static bool is_selected(const tuning *t, const layer *l, bool *has_matched) {
    bool is_any = !t->options.trainable_count;
    for (size_t i = 0; i < t->options.trainable_count; i++)
        if (pattern_selects(t->options.trainable[i], l->product, l->weight.home))
            is_any = has_matched[i] = true;
    return is_any;
}

void add_adapters(tuning *t) {
    static const char kinds[] = "a MatMul, a Gemm or a Conv without groups, over weights";
    editor *e = &t->e;
    bool *has_matched = NEW_ARRAY(&e->im->memory, bool, t->options.trainable_count);
    VECTOR(layer) layers = {0}; /* all are found before a merge renames a shared weight */
    for (size_t i = 0; i < e->graph->n_node; i++) {
        layer l;
        if (layer_of(e, e->graph->node[i], &l) && is_selected(t, &l, has_matched) &&
            l.node != t->head)
            PUSH(&e->im->memory, layers, l);
    }
    for (size_t i = 0; i < t->options.trainable_count; i++)
        if (!has_matched[i])
            onnx_refuse(e->im, "no layer for LoRA matches '%s'; such a layer is %s",
                        t->options.trainable[i], kinds);
    if (!layers.count) onnx_refuse(e->im, "there is no layer for LoRA, which is %s", kinds);
    FOR_EACH (l, layers) {
        const char *stem = l->weight.home->name;
        adapter names = {claim(t, stem, "lora_a")};
        names.b = claim(t, stem, "lora_b");
        (t->trained && !l->weight.is_quantized ? merge : insert)(t, l, names);
    }
}
