/* If, Scan and SequenceMap. The first two import their graphs once, in the callbacks of the API. */
#include "onnx/ops/sequences.h"
#include "onnx/ops/subgraph.h"

subgraph node_subgraph(node *n, const char *name, size_t output_count) {
    const attribute_proto *proto = node_attribute(n, name, ATTRIBUTE_TYPE(GRAPH));
    REQUIRE(n, proto, "attribute '%s' is missing", name);
    REQUIRE(n, proto->g->n_output == output_count, "graph '%s' has %zu outputs, but needs %zu",
            name, proto->g->n_output, output_count);
    return (subgraph){n, node_find_attribute(n, name)->home, proto->g};
}

value **subgraph_import(const subgraph *s, value *const *arguments, size_t count) {
    return onnx_subgraph(s->n->im, s->home, s->proto, arguments, count);
}

kt_tensor *subgraph_result(const subgraph *s, value *const *outputs, size_t index) {
    REQUIRE(s->n, outputs[index]->tensor,
            "output '%s' is a sequence or an optional whose contents only a call would know",
            s->proto->output[index]->name);
    return outputs[index]->tensor;
}

const kt_dim *value_only_element(importer *im, value *v) {
    return value_count(v) == 1 ? value_contents(im, v, CONSTANT) : NULL;
}

/* What a callback was given. */
typedef struct {
    const subgraph *graph;
    kt_list carries, elements;
    kt_results *results;
} region;

static void import_region(void *context) {
    const region *r = context;
    importer *im = r->graph->n->im;
    VECTOR(value *) arguments = {0};
    FOR_EACH (x, r->carries)
        PUSH(&im->memory, arguments, value_new(im, *x, VARYING));
    FOR_EACH (x, r->elements)
        PUSH(&im->memory, arguments, value_new(im, *x, VARYING));
    value **outputs = subgraph_import(r->graph, arguments.items, arguments.count);
    for (size_t i = 0; i < r->graph->proto->n_output; i++)
        kt_yield(r->results, KT_LIST(subgraph_result(r->graph, outputs, i)));
}

static void set_outputs(node *n, kt_list results) {
    for (size_t i = 0; i < results.count; i++)
        node_set(n, i, results.items[i]);
}

static tensors inputs_between(const node *n, size_t begin, size_t end) {
    tensors list = {0};
    for (size_t i = begin; i < end; i++) {
        kt_tensor *x = node_input(n, i);
        PUSH(&n->im->memory, list, x);
    }
    return list;
}

/* If */

static void import_branch(subgraph *branch, kt_results *results) {
    onnx_attempt(branch->n->im, import_region, &(region){branch, .results = results});
}

static void if_true(void *branches, kt_results *results) {
    import_branch((subgraph *)branches, results);
}

static void if_false(void *branches, kt_results *results) {
    import_branch((subgraph *)branches + 1, results);
}

/* Exporters test shapes with this op, and then the other branch need not even be valid. */
kt_tensor *import_if(node *n) {
    subgraph branches[] = {node_subgraph(n, "then_branch", n->output_count),
                           node_subgraph(n, "else_branch", n->output_count)};
    const kt_dim *known = value_only_element(n->im, node_value(n, 0));
    if (known && kt_dim_is_constant(*known))
        n->outputs = subgraph_import(&branches[!*known], NULL, 0);
    else
        set_outputs(n, kt_cond(as_scalar(node_input(n, 0)), if_true, if_false, branches));
    return NULL;
}

/* Scan */

static void scan_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                      kt_results *results) {
    (void)index;
    const subgraph *body = user;
    onnx_attempt(body->n->im, import_region, &(region){body, carries, elements, results});
}

static int64_t entry_of(node *n, const char *name, size_t index, size_t count) {
    kt_ints list = node_ints(n, name);
    REQUIRE(n, !list.items || list.count == count, "attribute '%s' needs %zu numbers", name, count);
    return list.items ? list.items[index] : 0;
}

static kt_tensor *in_direction(kt_tensor *x, bool is_backward) {
    return is_backward ? kt_prim_reverse(x, KT_AXES(0)) : x;
}

kt_tensor *import_scan(node *n) {
    int64_t scanned = node_required_int(n, "num_scan_inputs");
    size_t state_count = n->input_count - scanned, stacked = n->output_count - state_count;
    REQUIRE(n, scanned >= 1 && (size_t)scanned <= n->input_count && state_count <= n->output_count,
            "num_scan_inputs does not fit the inputs and the outputs");
    subgraph body = node_subgraph(n, "body", n->output_count);
    tensors states = inputs_between(n, 0, state_count);
    tensors sequences = inputs_between(n, state_count, n->input_count);
    for (size_t i = 0; i < sequences.count; i++) {
        kt_tensor *x = sequences.items[i];
        size_t axis = node_axis(n, entry_of(n, "scan_input_axes", i, scanned), rank_of(x));
        sequences.items[i] = in_direction(onnx_move_axis(x, axis, 0),
                                          entry_of(n, "scan_input_directions", i, scanned));
    }
    kt_list results = kt_scan(n->g, scan_step, &body, AS_LIST(states), AS_LIST(sequences), NULL);
    onnx_check(n->im);
    set_outputs(n, (kt_list){state_count, results.items});
    for (size_t i = 0; i < stacked; i++) {
        kt_tensor *y = results.items[state_count + i];
        size_t axis = node_axis(n, entry_of(n, "scan_output_axes", i, stacked), rank_of(y));
        y = in_direction(y, entry_of(n, "scan_output_directions", i, stacked));
        node_set(n, state_count + i, onnx_move_axis(y, 0, axis));
    }
    return NULL;
}

/* SequenceMap. An input that is a tensor goes to every call of the body. */

kt_tensor *import_sequence_map(node *n) {
    importer *im = n->im;
    subgraph body = node_subgraph(n, "body", n->output_count);
    size_t length = sequence_elements(n, node_sequence(n, 0)).runs.count;
    sequence *given = NEW_ARRAY(&im->memory, sequence, n->input_count);
    value **arguments = NEW_ARRAY(&im->memory, value *, n->input_count);
    for (size_t i = 0; i < n->input_count; i++) {
        if (node_has(n, i) && n->inputs[i]->sequence)
            given[i] = sequence_elements(n, n->inputs[i]->sequence);
        else
            arguments[i] = node_value(n, i);
        REQUIRE(n, arguments[i] || given[i].runs.count == length, "the sequences differ in length");
    }
    sequence *made = NEW_ARRAY(&im->memory, sequence, n->output_count);
    for (size_t at = 0; at < length; at++) {
        for (size_t i = 0; i < n->input_count; i++)
            if (given[i].runs.count) arguments[i] = given[i].runs.items[at].value;
        value **outputs = subgraph_import(&body, arguments, n->input_count);
        for (size_t i = 0; i < n->output_count; i++) {
            subgraph_result(&body, outputs, i);
            PUSH(&im->memory, made[i].runs, (run){ONE_ELEMENT, outputs[i]});
        }
    }
    for (size_t i = 0; i < n->output_count; i++)
        n->outputs[i] = value_of_sequence(im, made[i]);
    return NULL;
}
