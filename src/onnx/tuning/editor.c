#include "onnx/tuning/editor.h"

typedef VECTOR(node_proto *) node_list;

/* Names */

slot *edit_slot(editor *e, const char *name) {
    slot *found = map_get_named(&e->slots, name);
    if (found) return found;
    found = arena_copy(&e->im->memory, &(slot){name}, 1, sizeof *found);
    map_put_named(&e->im->memory, &e->slots, name, found);
    return found;
}

char *edit_claim_name(editor *e, const char *wanted) {
    const char *name = wanted;
    for (size_t number = 1; edit_slot(e, name)->is_taken; number++)
        name = text_format(&e->im->memory, "%s_%zu", wanted, number);
    edit_slot(e, name)->is_taken = true;
    return arena_string(&e->im->memory, name);
}

/* A subgraph reads the outer names, and may not define them again. */
static void index_names(editor *e, const graph_proto *graph) {
    for (size_t i = 0; i < graph->n_input; i++)
        edit_slot(e, graph->input[i]->name)->is_taken = true;
    for (size_t i = 0; i < graph->n_initializer; i++)
        edit_slot(e, graph->initializer[i]->name)->is_taken = true;
    for (size_t i = 0; i < graph->n_output; i++)
        edit_slot(e, graph->output[i]->name)->readers++;
    for (size_t i = 0; i < graph->n_node; i++) {
        const node_proto *node = graph->node[i];
        for (size_t k = 0; k < node->n_input; k++)
            edit_slot(e, node->input[k])->readers++;
        for (size_t k = 0; k < node->n_output; k++)
            edit_slot(e, node->output[k])->is_taken = true;
        for (size_t k = 0; k < node->n_attribute; k++)
            if (node->attribute[k]->g) index_names(e, node->attribute[k]->g);
    }
}

editor editor_open(importer *im) {
    editor e = {im, im->model->graph};
    graph_proto *graph = e.graph;
    graph->node = onnx_order(im, graph->node, graph->n_node);
    index_names(&e, graph);
    for (size_t i = 0; i < graph->n_initializer; i++)
        edit_slot(&e, graph->initializer[i]->name)->initializer = graph->initializer[i];
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0; k < graph->node[i]->n_output; k++)
            if (*graph->node[i]->output[k])
                edit_slot(&e, graph->node[i]->output[k])->maker = graph->node[i];
    return e;
}

/* Adding */

void edit_add_tensor(editor *e, tensor_proto *tensor) {
    edit_slot(e, tensor->name)->initializer = tensor;
    PUSH(&e->im->memory, e->added, tensor);
}

node_proto *edit_add_node(editor *e, const node_proto *leader, const char *op, const char *first,
                          const char *second, const char *output) {
    arena *memory = &e->im->memory;
    node_proto *node = NEW(memory, node_proto);
    onnx__node_proto__init(node);
    node->op_type = arena_string(memory, op);
    node->n_input = second ? 2 : 1;
    node->input = arena_copy(memory, (const char *[]){first, second}, 2, sizeof(char *));
    node->n_output = 1;
    node->output = arena_copy(memory, &output, 1, sizeof(char *));
    for (size_t i = 0; i < node->n_input; i++)
        edit_slot(e, node->input[i])->readers++;
    edit_slot(e, output)->maker = node;

    node_list *followers = map_get_at(&e->followers, leader);
    if (!followers) map_put_at(memory, &e->followers, leader, followers = NEW(memory, node_list));
    PUSH(memory, *followers, node);
    return node;
}

/* Removing */

void edit_drop_node(editor *e, node_proto *node) {
    map_put_at(&e->im->memory, &e->dropped_nodes, node, node);
    for (size_t i = 0; i < node->n_output; i++)
        edit_slot(e, node->output[i])->maker = NULL;
}

/* The depth bounds the recursion. A node that stays for that reason does no harm. */
static void release(editor *e, const char *name, int depth) {
    enum { MOST_DEPTH = 16 };
    slot *s = edit_slot(e, name);
    node_proto *maker = s->maker;
    if (--s->readers || !(s->initializer || (maker && maker->n_output == 1 && depth < MOST_DEPTH)))
        return;
    *s = (slot){s->name, .is_stale = true};
    if (!maker) return;
    edit_drop_node(e, maker);
    for (size_t i = 0; i < maker->n_input; i++)
        release(e, maker->input[i], depth + 1);
}

void edit_cut_inputs(editor *e, node_proto *node, size_t count) {
    while (node->n_input > count)
        release(e, node->input[--node->n_input], 0);
}

void edit_redirect_input(editor *e, node_proto *node, size_t index, const char *name) {
    edit_slot(e, name)->readers++;
    release(e, node->input[index], 0);
    node->input[index] = (char *)name;
}

void edit_replace_input(editor *e, node_proto *node, size_t index, tensor_proto *tensor) {
    release(e, node->input[index], 0);
    tensor->name = node->input[index] = edit_claim_name(e, node->input[index]);
    edit_slot(e, tensor->name)->readers++;
    edit_add_tensor(e, tensor);
}

/* Closing */

static size_t without_stale(editor *e, Onnx__ValueInfoProto **declared, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!edit_slot(e, declared[i]->name)->is_stale) declared[kept++] = declared[i];
    return kept;
}

void editor_close(editor *e) {
    arena *memory = &e->im->memory;
    graph_proto *graph = e->graph;
    node_list nodes = {0};
    for (size_t i = 0; i < graph->n_node; i++) {
        if (!map_get_at(&e->dropped_nodes, graph->node[i])) PUSH(memory, nodes, graph->node[i]);
        const node_list *followers = map_get_at(&e->followers, graph->node[i]);
        for (size_t k = 0; followers && k < followers->count; k++)
            PUSH(memory, nodes, followers->items[k]);
    }
    VECTOR(tensor_proto *) tensors = {0};
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!edit_slot(e, graph->initializer[i]->name)->is_stale)
            PUSH(memory, tensors, graph->initializer[i]);
    FOR_EACH (tensor, e->added)
        if (edit_slot(e, (*tensor)->name)->initializer == *tensor) PUSH(memory, tensors, *tensor);
    graph->node = nodes.items;
    graph->n_node = nodes.count;
    graph->initializer = tensors.items;
    graph->n_initializer = tensors.count;
    graph->n_input = without_stale(e, graph->input, graph->n_input);
    graph->n_value_info = without_stale(e, graph->value_info, graph->n_value_info);
}
