/* Going through the nodes of graphs, subgraphs and functions. */
#include "onnx/table.h"

/* Stands for a function's input that its call leaves out. */
static const value left_out;

void scope_bind(importer *im, scope *names, const char *name, value *bound) {
    if (!*name) onnx_refuse(im, "a value has no name");
    if (map_get_named(&names->by_name, name)) onnx_refuse(im, "'%s' is defined twice", name);
    map_put_named(&im->memory, &names->by_name, name, bound ? bound : (void *)&left_out);
    PUSH(&im->memory, names->bindings, (binding){name, bound});
}

value *scope_find(importer *im, const scope *names, const char *name) {
    for (; names; names = names->outer) {
        value *found = map_get_named(&names->by_name, name);
        if (found) return found == &left_out ? NULL : found;
    }
    onnx_refuse(im, "nothing defines '%s'", name);
}

static void import_nodes(importer *im, scope *names, node_proto *const *nodes, size_t count);

/* Calls */

static void add_attribute(node *n, attribute a) {
    enum { MOST_ATTRIBUTES = 256 };
    REQUIRE(n, n->attributes.count < MOST_ATTRIBUTES, "there are more than %d attributes",
            MOST_ATTRIBUTES);
    REQUIRE(n, !node_find_attribute(n, a.name), "attribute '%s' is given twice", a.name);
    PUSH(&n->im->memory, n->attributes, a);
}

/* Accepts the attributes that the function declares, and adds its defaults for the others. */
static void complete_attributes(node *n, const function_proto *callee, const scope *names) {
    for (size_t i = 0; i < callee->n_attribute; i++) {
        attribute *given = node_find_attribute(n, callee->attribute[i]);
        if (given) given->is_read = true;
    }
    for (size_t i = 0; i < callee->n_attribute_proto; i++) {
        const attribute_proto *usual = callee->attribute_proto[i];
        attribute *given = node_find_attribute(n, usual->name);
        if (given)
            given->is_read = true;
        else
            add_attribute(n, (attribute){usual->name, usual, names, true});
    }
}

static void inline_call(node *n, const function_proto *callee) {
    importer *im = n->im;
    REQUIRE(n, n->input_count <= callee->n_input && n->output_count <= callee->n_output,
            "the function has only %zu inputs and %zu outputs", callee->n_input, callee->n_output);
    scope names = {NULL, onnx_opset(im, callee->opset_import, callee->n_opset_import, n->opset), n};
    complete_attributes(n, callee, &names);
    for (size_t i = 0; i < callee->n_input; i++)
        scope_bind(im, &names, callee->input[i], node_has(n, i) ? n->inputs[i] : NULL);
    import_nodes(im, &names, callee->node, callee->n_node);
    n->outputs = NEW_ARRAY(&im->memory, value *, n->output_count);
    for (size_t i = 0; i < n->output_count; i++)
        n->outputs[i] = scope_find(im, &names, callee->output[i]);
}

/* Nodes */

typedef struct {
    node n;
    scope *names;
} step;

static void read_operands(node *n, const scope *names) {
    const node_proto *proto = n->proto;
    n->inputs = NEW_ARRAY(&n->im->memory, value *, proto->n_input);
    for (size_t i = 0; i < proto->n_input; i++)
        if (*proto->input[i]) n->inputs[i] = scope_find(n->im, names, proto->input[i]);
    for (size_t i = 0; i < proto->n_attribute; i++) {
        const attribute_proto *own = proto->attribute[i];
        if (!*own->ref_attr_name) {
            add_attribute(n, (attribute){own->name, own, names});
            continue;
        }
        REQUIRE(n, names->call, "attribute '%s' is a reference, outside a function", own->name);
        const attribute *given = node_find_attribute(names->call, own->ref_attr_name);
        if (given) add_attribute(n, (attribute){own->name, given->proto, given->home});
    }
}

static void apply_op(node *n) {
    n->op = onnx_op_of(n->im, n->proto);
    REQUIRE(n, n->op, "the op is not supported");
    bool is_standard = !strchr(n->op->name, '.');
    REQUIRE(n, !is_standard || n->opset >= MAX(n->op->since, 1),
            "its form in opset %" PRId64 " is not supported", n->opset);
    while (n->input_count && !n->inputs[n->input_count - 1] && n->op->most_inputs != MANY)
        n->input_count--;
    REQUIRE(n, n->op->most_inputs == MANY || n->input_count <= (size_t)n->op->most_inputs,
            "it has %zu inputs, but takes at most %d", n->input_count, n->op->most_inputs);
    for (size_t i = 0; i < n->input_count && !n->op->takes_lists; i++)
        if (node_has(n, i)) node_value(n, i); /* which must be a tensor */
    node_apply(n);
    onnx_keep_precision(n);
    onnx_fold(n);
}

static void import_node(void *context) {
    step *s = context;
    node *n = &s->n;
    REQUIRE(n, n->output_count, "it has no output");
    read_operands(n, s->names);
    const function_proto *callee = onnx_callee(n->im, n->proto);
    if (callee)
        inline_call(n, callee);
    else
        apply_op(n);
    FOR_EACH (a, n->attributes)
        REQUIRE(n, a->is_read, "attribute '%s' is not supported", a->name);
    for (size_t i = 0; i < n->output_count; i++) {
        if (!node_wants(n, i)) continue;
        REQUIRE(n, n->outputs[i], "output %zu is not supported", i + 1);
        scope_bind(n->im, s->names, n->proto->output[i], n->outputs[i]);
    }
}

/* Profiles and the errors of calls then name the node. */
static void import_in_name_scope(importer *im, scope *names, const node_proto *proto) {
    text *label = SHORT_TEXT(128), *place = SHORT_TEXT(512);
    text_printf(label, "%s", proto->name + strspn(proto->name, "/"));
    kt_push_name_scope(im->g, label->length ? text_string(label) : proto->op_type);
    onnx_check(im);
    step *s = NEW(&im->memory, step); /* the outputs refer to their node */
    *s = (step){{im, im->g, proto, .opset = names->opset, .input_count = proto->n_input,
                 .output_count = proto->n_output},
                names};
    if (!onnx_attempt(im, import_node, s) && !im->error_has_node) {
        text_printf(place, "%.100s, ", proto->op_type);
        onnx_locate_error(im->g, onnx_describe(place, proto));
        im->error_has_node = true;
    }
    kt_pop_name_scope(im->g);
    onnx_check(im);
}

static void import_nodes(importer *im, scope *names, node_proto *const *nodes, size_t count) {
    if (im->nesting++ > MOST_NESTING)
        onnx_refuse(im,
                    "a function calls itself, or the model is nested deeper than the limit of "
                    "%d levels",
                    MOST_NESTING);
    im->node_count += count;
    if (im->node_count > MOST_NODES)
        onnx_refuse(im, "with its calls inlined, the model has more than %d nodes", MOST_NODES);
    node_proto **sorted = onnx_order(im, nodes, count);
    for (size_t i = 0; i < count; i++)
        import_in_name_scope(im, names, sorted[i]);
    im->nesting--;
}

/* Graphs */

value **onnx_walk(importer *im, scope *names, const graph_proto *graph) {
    if (graph->n_sparse_initializer) onnx_refuse(im, "sparse initializers are not supported");
    if (!graph->n_output) onnx_refuse(im, "graph '%s' has no output", graph->name);
    import_nodes(im, names, graph->node, graph->n_node);
    value **outputs = NEW_ARRAY(&im->memory, value *, graph->n_output);
    for (size_t i = 0; i < graph->n_output; i++) {
        outputs[i] = scope_find(im, names, graph->output[i]->name);
        if (!outputs[i]) onnx_refuse(im, "output '%s' is left out", graph->output[i]->name);
    }
    return outputs;
}

value **onnx_subgraph(importer *im, const scope *outer, const graph_proto *graph,
                      value *const *arguments, size_t count) {
    if (graph->n_input != count)
        onnx_refuse(im, "graph '%s' has %zu inputs, but is given %zu", graph->name, graph->n_input,
                    count);
    scope names = {outer, outer->opset, outer->call};
    for (size_t i = 0; i < count; i++)
        scope_bind(im, &names, graph->input[i]->name, arguments[i]);
    for (size_t i = 0; i < graph->n_initializer; i++)
        scope_bind(im, &names, graph->initializer[i]->name,
                   onnx_constant(im, graph->initializer[i]));
    return onnx_walk(im, &names, graph);
}
