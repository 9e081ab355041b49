/* Sorting nodes. ONNX asks for a sorted list, but tools that edit graphs often leave none. */
#include "onnx/importer.h"

typedef VECTOR(const char *) name_list;

typedef struct {
    node_proto *proto;
    name_list reads; /* those that are still to be followed */
    enum { UNSEEN, ENTERED, PLACED } state;
} vertex;

static void add_name(arena *memory, map *set, const char *name, void *owner) {
    if (*name) map_put_named(memory, set, name, owner);
}

static void list_reads(arena *memory, const node_proto *proto, name_list *reads);

/* What a subgraph reads and does not define. */
static void list_captures(arena *memory, const graph_proto *graph, name_list *reads) {
    map own = {0};
    name_list inner = {0};
    for (size_t i = 0; i < graph->n_input; i++)
        add_name(memory, &own, graph->input[i]->name, &own);
    for (size_t i = 0; i < graph->n_initializer; i++)
        add_name(memory, &own, graph->initializer[i]->name, &own);
    for (size_t i = 0; i < graph->n_node; i++) {
        list_reads(memory, graph->node[i], &inner);
        for (size_t k = 0; k < graph->node[i]->n_output; k++)
            add_name(memory, &own, graph->node[i]->output[k], &own);
    }
    for (size_t i = 0; i < graph->n_output; i++)
        PUSH(memory, inner, graph->output[i]->name);
    FOR_EACH (name, inner)
        if (!map_get_named(&own, *name)) PUSH(memory, *reads, *name);
}

static void list_reads(arena *memory, const node_proto *proto, name_list *reads) {
    for (size_t i = 0; i < proto->n_input; i++)
        PUSH(memory, *reads, proto->input[i]);
    for (size_t i = 0; i < proto->n_attribute; i++)
        if (proto->attribute[i]->g) list_captures(memory, proto->attribute[i]->g, reads);
}

node_proto **onnx_order(importer *im, node_proto *const *nodes, size_t count) {
    arena *memory = &im->memory;
    vertex *vertices = NEW_ARRAY(memory, vertex, count);
    map makers = {0};
    VECTOR(vertex *) stack = {0};
    for (size_t i = count; i--;) {
        vertices[i].proto = nodes[i];
        list_reads(memory, nodes[i], &vertices[i].reads);
        for (size_t k = 0; k < nodes[i]->n_output; k++)
            add_name(memory, &makers, nodes[i]->output[k], &vertices[i]);
        PUSH(memory, stack, &vertices[i]);
    }

    node_proto **sorted = NEW_ARRAY(memory, node_proto *, count), **next = sorted;
    while (stack.count) {
        vertex *v = LAST(stack);
        if (!v->reads.count) {
            if (v->state != PLACED) *next++ = v->proto;
            POP(stack)->state = PLACED;
            continue;
        }
        v->state = ENTERED;
        const char *name = POP(v->reads);
        vertex *maker = map_get_named(&makers, name);
        if (maker && maker->state == ENTERED)
            onnx_refuse(im, "the graph has a cycle: '%s' depends on itself", name);
        if (maker && maker->state == UNSEEN) PUSH(memory, stack, maker);
    }
    return sorted;
}
