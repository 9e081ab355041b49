/* If, Scan and Loop. Their graphs are imported once, inside the callbacks of the API. */
#include "onnx/ops/rules.h"

typedef VECTOR(kt_tensor *) tensors;
#define AS_LIST(list) ((kt_list){(list).count, (list).items})

/* A graph that is an attribute, and the state of its import. */
typedef struct {
    node *n;
    const scope *home;
    const graph_proto *graph;
    kt_tensor *index; /* of a Loop's iteration */
    kt_list carries, elements;
    kt_results *results;
    bool may_stop; /* a Loop's graph does not always ask to go on */
} subgraph;

static subgraph read_subgraph(node *n, const char *name, size_t output_count) {
    const attribute_proto *proto = node_attribute(n, name, ATTRIBUTE_TYPE(GRAPH));
    REQUIRE(n, proto, "attribute '%s' is missing", name);
    REQUIRE(n, proto->g->n_output == output_count, "graph '%s' has %zu outputs, but needs %zu",
            name, proto->g->n_output, output_count);
    return (subgraph){n, node_find_attribute(n, name)->home, proto->g};
}

/* `leading` are the first arguments, before the carries and the elements. */
static value **import_graph(const subgraph *s, value *const *leading, size_t leading_count) {
    importer *im = s->n->im;
    VECTOR(value *) arguments = {0};
    for (size_t i = 0; i < leading_count; i++)
        PUSH(&im->memory, arguments, leading[i]);
    FOR_EACH (x, s->carries)
        PUSH(&im->memory, arguments, value_new(im, *x, VARYING));
    FOR_EACH (x, s->elements)
        PUSH(&im->memory, arguments, value_new(im, *x, VARYING));
    return onnx_subgraph(im, s->home, s->graph, arguments.items, arguments.count);
}

static void yield_outputs(const subgraph *s, value *const *outputs, size_t first) {
    for (size_t i = first; i < s->graph->n_output; i++) {
        REQUIRE(s->n, outputs[i]->tensor,
                "output '%s' is a sequence or an optional whose contents only a call would know",
                s->graph->output[i]->name);
        kt_yield(s->results, KT_LIST(outputs[i]->tensor));
    }
}

static void import_and_yield(void *context) {
    yield_outputs(context, import_graph(context, NULL, 0), 0);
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

/* The one element of a constant, or of what follows from sizes. NULL if it is not known. */
static const kt_dim *known_element(const node *n, value *v) {
    return value_count(v) == 1 ? value_contents(n->im, v, CONSTANT) : NULL;
}

/* If */

static void import_branch(subgraph *branch, kt_results *results) {
    branch->results = results;
    onnx_attempt(branch->n->im, import_and_yield, branch);
}

static void if_true(void *branches, kt_results *results) {
    import_branch((subgraph *)branches, results);
}

static void if_false(void *branches, kt_results *results) {
    import_branch((subgraph *)branches + 1, results);
}

/* Exporters test shapes with this op, and then the other branch need not even be valid. */
kt_tensor *import_if(node *n) {
    subgraph branches[] = {read_subgraph(n, "then_branch", n->output_count),
                           read_subgraph(n, "else_branch", n->output_count)};
    const kt_dim *known = known_element(n, node_value(n, 0));
    if (known && kt_dim_is_constant(*known))
        n->outputs = import_graph(&branches[!*known], NULL, 0);
    else
        set_outputs(n, kt_cond(as_scalar(node_input(n, 0)), if_true, if_false, branches));
    return NULL;
}

/* Scan */

static void scan_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                      kt_results *results) {
    subgraph *body = user;
    *body = (subgraph){body->n, body->home, body->graph, index, carries, elements, results};
    onnx_attempt(body->n->im, import_and_yield, body);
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
    subgraph body = read_subgraph(n, "body", n->output_count);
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

/* Loop */

enum { TRIP_COUNT, CONDITION, FIRST_CARRY };

/* An iteration runs only if its condition holds, so the graph is given a constant for that.
 * Returns the next condition, which means nothing to a node that has no first one. */
static kt_tensor *import_iteration(subgraph *body) {
    node *n = body->n;
    value *holds = value_new(n->im, kt_scalar(n->g, KT_BOOL, true), CONSTANT);
    value **outputs =
        import_graph(body, (value *[]){value_new(n->im, body->index, VARYING), holds}, 2);
    yield_outputs(body, outputs, 1);
    value *next = node_has(n, CONDITION) ? outputs[0] : holds;
    const kt_dim *known = known_element(n, next);
    body->may_stop = !known || *known != 1;
    return as_scalar(next->tensor);
}

static void import_counted_iteration(void *body) {
    import_iteration(body);
}

static void counted_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                         kt_results *results) {
    subgraph *body = user;
    *body = (subgraph){body->n, body->home, body->graph, index, carries, elements, results};
    onnx_attempt(body->n->im, import_counted_iteration, body);
}

/* Two more carries, after the node's own, hold the condition and the iteration. */
static void import_open_iteration(void *context) {
    subgraph *body = context;
    kt_tensor *goes_on = import_iteration(body);
    kt_yield(body->results, KT_LIST(goes_on, plus(body->index, 1)));
}

static void open_step(void *user, kt_list carries, kt_results *results) {
    subgraph *body = user;
    *body = (subgraph){body->n,
                       body->home,
                       body->graph,
                       LAST(carries),
                       {carries.count - 2, carries.items},
                       .results = results};
    onnx_attempt(body->n->im, import_open_iteration, body);
}

static kt_tensor *open_test(void *user, kt_list carries) {
    kt_tensor *limit = as_scalar(node_optional(((subgraph *)user)->n, TRIP_COUNT));
    kt_tensor *holds = carries.items[carries.count - 2];
    return limit ? kt_logical_and(holds, kt_less(LAST(carries), limit)) : holds;
}

/* Empty unless the loop is sure to run its whole count. */
static kt_list try_counted(subgraph *body, kt_list carries, kt_dim count) {
    node *n = body->n;
    const kt_dim *first = node_has(n, CONDITION) ? known_element(n, n->inputs[CONDITION]) : NULL;
    if (node_has(n, CONDITION) && (!first || *first != 1)) return KT_NO_TENSORS;
    kt_list results = kt_scan(n->g, counted_step, body, carries, KT_NO_TENSORS,
                              KT_SCAN(.length = kt_dim_maximum(n->g, count, 0)));
    onnx_check(n->im);
    return body->may_stop ? KT_NO_TENSORS : results;
}

/* A counted loop is a scan. One that may stop early has a gradient only below a modest count. */
kt_tensor *import_loop(node *n) {
    enum { MOST_BOUNDED = 1 << 12 };
    tensors carries = inputs_between(n, FIRST_CARRY, n->input_count);
    REQUIRE(n, carries.count <= n->output_count, "it has fewer outputs than carried values");
    subgraph body = read_subgraph(n, "body", 1 + n->output_count);
    bool stacks = n->output_count > carries.count;
    for (size_t i = TRIP_COUNT; i <= CONDITION && stacks; i++)
        if (node_has(n, i)) node_size(n, i); /* each decides the shape of what is stacked */
    const kt_dim *count = node_has(n, TRIP_COUNT) ? known_element(n, n->inputs[TRIP_COUNT]) : NULL;
    kt_list results = KT_NO_TENSORS;
    if (count && *count < INT32_MAX) results = try_counted(&body, AS_LIST(carries), *count);
    if (!results.count) {
        REQUIRE(n, !stacks, "the length of its stacked outputs would depend on data");
        kt_tensor *first = as_scalar(node_optional(n, CONDITION));
        REQUIRE(n, first || node_has(n, TRIP_COUNT), "it would never end");
        PUSH(&n->im->memory, carries, first ? first : kt_scalar(n->g, KT_BOOL, true));
        PUSH(&n->im->memory, carries, kt_scalar(n->g, KT_I64, 0));
        bool is_bounded = count && *count >= 0 && *count <= MOST_BOUNDED;
        kt_optional most = is_bounded ? KT_SOME((double)*count) : (kt_optional){0};
        results = kt_while_loop(open_test, open_step, &body, AS_LIST(carries),
                                KT_WHILE_LOOP(.max_iterations = most));
    }
    set_outputs(n, results);
    return NULL;
}
