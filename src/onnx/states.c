#include "onnx/states.h"

#include "onnx/ops/compose.h"
#include "onnx/patterns.h"

/* Pairs */

typedef struct {
    importer *im;
    map outputs; /* their places in the model's list, by their names */
    map makers;  /* nodes, by the names of their outputs */
    map stored;  /* initializers, by their names */
} model_index;

static model_index index_model(importer *im) {
    const graph_proto *graph = im->model->graph;
    model_index index = {im};
    for (size_t i = 0; i < graph->n_output; i++)
        map_put_named(&im->memory, &index.outputs, graph->output[i]->name,
                      (void *)&graph->output[i]);
    for (size_t i = 0; i < graph->n_initializer; i++)
        map_put_named(&im->memory, &index.stored, graph->initializer[i]->name,
                      graph->initializer[i]);
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0; k < graph->node[i]->n_output; k++)
            if (*graph->node[i]->output[k])
                map_put_named(&im->memory, &index.makers, graph->node[i]->output[k],
                              graph->node[i]);
    return index;
}

/* The name of a value before any node that only passes it on. The count ends a cycle. */
static const char *original_name(const model_index *index, const char *name) {
    for (size_t left = index->im->model->graph->n_node; left; left--) {
        const node_proto *maker = map_get_named(&index->makers, name);
        bool passes_on =
            proto_is(index->im, maker, "Identity") || proto_is(index->im, maker, "Concat");
        if (!passes_on || maker->n_input != 1) break;
        name = maker->input[0];
    }
    return name;
}

/* The input that an op appends to for one of its outputs, or SIZE_MAX. An attention's outputs 1 and
 * 2 are its keys and values. */
static size_t past_of(importer *im, const node_proto *maker, size_t output) {
    static const struct {
        const char *name;
        size_t past_key;
    } attentions[] = {{"Attention", 4},
                      {"com.microsoft.GroupQueryAttention", 3},
                      {"com.microsoft.MultiHeadAttention", 6}};
    for (size_t i = 0; i < COUNT_OF(attentions) && (output == 1 || output == 2); i++)
        if (proto_is(im, maker, attentions[i].name)) return attentions[i].past_key + output - 1;
    return proto_is(im, maker, "Concat") && output == 0 ? 0 : SIZE_MAX;
}

/* A state is a cache if its output is its input with more rows after it. */
static void recognize_cache(const model_index *index, state *s, const Onnx__TypeProto *type) {
    enum { ATTENTION_AXIS = 2 };
    const char *name = original_name(index, s->output_name);
    const node_proto *maker = map_get_named(&index->makers, name);
    if (!maker) return;
    size_t output = 0;
    while (!same_text(maker->output[output], name))
        output++;
    size_t past = past_of(index->im, maker, output);
    if (past >= maker->n_input ||
        !same_text(original_name(index, maker->input[past]), s->input_name))
        return;

    /* The import refuses a missing shape or a bad axis later, in its own words. */
    bool is_tensor = type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    if (!is_tensor || !type->tensor_type->shape) return;
    int64_t rank = (int64_t)type->tensor_type->shape->n_dim;
    int64_t axis =
        proto_is(index->im, maker, "Concat") ? proto_int(maker, "axis", INT32_MAX) : ATTENTION_AXIS;
    if (axis < -rank || axis >= rank) return;
    /* This op also writes into a past of a fixed length, which is then an ordinary state. */
    if (proto_is(index->im, maker, "com.microsoft.GroupQueryAttention") &&
        type->tensor_type->shape->dim[axis]->value_case ==
            ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
        return;
    s->appender = maker;
    s->appended_output = output;
    s->axis = (size_t)(axis < 0 ? axis + rank : axis);
}

static void add_state(const model_index *index, const Onnx__ValueInfoProto *input,
                      const char *output_name) {
    importer *im = index->im;
    Onnx__ValueInfoProto **output = map_get_named(&index->outputs, output_name);
    if (!output)
        onnx_refuse(im, "the model has no output '%s' for the state '%s'", output_name,
                    input->name);
    if (onnx_state_of(im, input->name)) onnx_refuse(im, "'%s' is a state twice", input->name);
    bool has_value = map_get_named(&index->stored, input->name);
    for (size_t i = 0; i < im->options.input_count; i++)
        has_value |=
            im->options.inputs[i].name && same_text(im->options.inputs[i].name, input->name);
    if (has_value) onnx_refuse(im, "'%s' is given a value, so it cannot be a state", input->name);

    state *s = NEW(&im->memory, state);
    *s = (state){input->name, output_name, (size_t)(output - im->model->graph->output)};
    recognize_cache(index, s, input->type);
    map_put_named(&im->memory, &im->states, input->name, s);
    if (s->appender)
        map_put_named(&im->memory, &im->caches, s->appender->output[s->appended_output], s);
}

static void add_matching(const model_index *index, const kt_onnx_state *pair) {
    importer *im = index->im;
    const graph_proto *graph = im->model->graph;
    if (!pair->input || !pair->output) onnx_refuse(im, "a state needs an input and an output");
    size_t stars = pattern_count_stars(pair->input);
    if (stars != pattern_count_stars(pair->output) || stars > MOST_STARS)
        onnx_refuse(im, "the state '%s=%s' needs as many '*' on each side, and at most %d",
                    pair->input, pair->output, MOST_STARS);
    bool is_used = false;
    text *known = SHORT_TEXT(512);
    for (size_t i = 0; i < graph->n_input; i++) {
        name_part parts[MOST_STARS] = {0};
        text_printf(known, "%s%s", i ? ", " : "", graph->input[i]->name);
        if (!pattern_matches(pair->input, graph->input[i]->name, parts)) continue;
        add_state(index, graph->input[i], pattern_fill_in(&im->memory, pair->output, parts));
        is_used = true;
    }
    if (!is_used)
        onnx_refuse(im, "no input matches the state '%s'; the model has %s", pair->input,
                    graph->n_input ? text_string(known) : "none");
}

void onnx_find_states(importer *im) {
    if (!im->options.state_count) return;
    if (!im->options.states) onnx_refuse(im, "the states are NULL");
    model_index index = index_model(im);
    for (size_t i = 0; i < im->options.state_count; i++)
        add_matching(&index, &im->options.states[i]);
}

state *onnx_state_of(const importer *im, const char *input_name) {
    return map_get_named(&im->states, input_name);
}

bool value_is_of_state(const importer *im, const value *v) {
    if (!im->options.state_count || !kt_is_float_dtype(kt_tensor_dtype(v->tensor))) return false;
    while (value_is_moved(v))
        v = value_operand(v, 0);
    if (!v->maker) return v->source && onnx_state_of(im, v->source);
    const state *cache = map_get_named(&im->caches, v->maker->proto->output[0]);
    return cache && cache->appender == v->maker->proto;
}

/* Caches */

static kt_tensor *first_rows(kt_tensor *x, size_t axis, kt_dim count) {
    dims start = repeated(0, rank_of(x)), shape = start;
    for (size_t i = 0; i < rank_of(x); i++)
        shape.items[i] = i == axis ? count : size_of(x, i);
    return kt_prim_slice(x, INTS(start), INTS(shape), KT_EMPTY);
}

kt_tensor *onnx_open_cache(importer *im, state *cache, kt_dtype dtype, kt_ints shape,
                           int64_t capacity) {
    kt_dim *whole = arena_copy(&im->memory, shape.items, shape.count, sizeof(kt_dim));
    whole[cache->axis] = capacity;
    cache->placeholder =
        kt_placeholder(im->g, cache->input_name, dtype, (kt_ints){shape.count, whole});
    if (kt_graph_error(im->g)) return NULL;
    return first_rows(cache->placeholder, cache->axis, shape.items[cache->axis]);
}

static state *cache_appended_by(const node *n, size_t index) {
    state *cache =
        node_wants(n, index) ? map_get_named(&n->im->caches, n->proto->output[index]) : NULL;
    return cache && cache->appender == n->proto ? cache : NULL;
}

static kt_tensor *if_room_for(importer *im, const state *cache, kt_dim total, kt_tensor *places) {
    kt_dim capacity = size_of(cache->placeholder, cache->axis);
    return kt_assert_size(places, total, capacity,
                          text_format(&im->memory,
                                      "the cache '%s' is full: its past and new rows together "
                                      "must be at most %" PRId64,
                                      cache->input_name, capacity));
}

kt_tensor *onnx_write_steps(const node *n, size_t index, kt_tensor *past, kt_tensor *steps,
                            kt_tensor *starts, kt_dim length) {
    state *cache = cache_appended_by(n, index);
    kt_ints growth = KT_INTS(0, 0, kt_dim_subtract(n->g, length, size_of(past, 2)), 0);
    kt_tensor *whole = cache ? cache->placeholder : kt_pad(past, KT_INTS(0, 0, 0, 0), growth, NULL);
    kt_tensor *lines = kt_prim_iota(n->g, KT_I64, KT_SHAPE(onnx_product(steps, 0, 2)), 0);
    lines = kt_prim_reshape(lines, KT_SHAPE(size_of(steps, 0), size_of(steps, 1), 1));
    kt_tensor *places = kt_add(
        kt_multiply(lines, size_like(lines, size_of(whole, 2))),
        kt_add(onnx_along(starts, 0, 3), onnx_positions(n->g, KT_I64, size_of(steps, 2), 2, 3)));
    if (cache) places = if_room_for(n->im, cache, length, places);
    for (size_t axis = 0; axis < 2; axis++)
        kt_require_equal_sizes(n->g, size_of(past, axis), size_of(steps, axis),
                               "the batches and the heads of a past and of new steps");
    kt_tensor *flat = onnx_regroup(whole, 0, 3, KT_SHAPE(onnx_product(whole, 0, 3)));
    kt_tensor *next = kt_prim_reshape(kt_prim_scatter(flat, places, steps, 0, KT_COMBINE_REPLACE),
                                      kt_tensor_shape(whole));
    onnx_check(n->im);
    if (cache) cache->next = next;
    return first_rows(next, 2, length);
}

kt_tensor *onnx_concatenate(const node *n, size_t index, kt_list parts, int64_t axis) {
    importer *im = n->im;
    kt_tensor *copy = kt_prim_concatenate(parts, axis); /* which also checks the parts */
    state *cache = cache_appended_by(n, index);
    if (!cache) return copy;
    onnx_check(im);

    kt_tensor *rows = kt_prim_concatenate((kt_list){parts.count - 1, parts.items + 1}, axis);
    onnx_check(im);
    kt_dim filled = size_of(parts.items[0], cache->axis), total = size_of(copy, cache->axis);
    kt_tensor *places = kt_add(kt_prim_iota(n->g, KT_I64, KT_SHAPE(size_of(rows, cache->axis)), 0),
                               kt_prim_size(n->g, KT_I64, filled));
    places = if_room_for(im, cache, total, places);
    cache->next = kt_prim_scatter(cache->placeholder, places, rows, axis, KT_COMBINE_REPLACE);
    onnx_check(im);
    return first_rows(cache->next, cache->axis, total);
}

/* The function's inputs and outputs */

/* Two open sizes may be equal under different names, as a batch often is. Each call checks that. */
static kt_tensor *with_type_of_state(importer *im, const state *s, kt_tensor *y) {
    kt_tensor *x = s->placeholder;
    const char *misfit = text_format(
        &im->memory,
        "'%s' cannot be a state: it is %s, and '%s' is %s, which has neither its type nor its rows "
        "with more appended by a Concat or an Attention",
        s->input_name, kt_tensor_type_text(x), s->output_name, kt_tensor_type_text(y));
    if (kt_tensor_dtype(x) != kt_tensor_dtype(y) || rank_of(x) != rank_of(y))
        onnx_refuse(im, "%s", misfit);
    for (size_t axis = 0; axis < rank_of(x); axis++) {
        kt_dim before = size_of(x, axis), after = size_of(y, axis);
        if (before == after) continue;
        bool grows = !kt_dim_is_constant(before) && kt_dim_maximum(im->g, before, after) == after;
        if (grows) onnx_refuse(im, "%s", misfit);
        y = kt_assert_size(kt_assert_size(y, before, after, misfit), after, before, misfit);
        onnx_check(im);
    }
    return kt_prim_reshape(y, kt_tensor_shape(x));
}

static void push_output(importer *im, named_tensors *to, const named_tensors *from, size_t index,
                        kt_tensor *y) {
    PUSH(&im->memory, to->tensors, y);
    PUSH(&im->memory, to->names, from->names.items[index]);
    PUSH(&im->memory, to->ops, from->ops.items[index]);
    PUSH(&im->memory, to->scores, from->scores.items[index]);
}

size_t onnx_put_states_last(importer *im, named_tensors *inputs, named_tensors *outputs) {
    named_tensors fed = {0}, given = {0};
    VECTOR(state *) states = {0};
    bool *is_next = NEW_ARRAY(&im->memory, bool, outputs->tensors.count);
    for (size_t i = 0; i < inputs->tensors.count; i++) {
        state *s = onnx_state_of(im, inputs->names.items[i]);
        if (!s) {
            PUSH(&im->memory, fed.tensors, inputs->tensors.items[i]);
            PUSH(&im->memory, fed.names, inputs->names.items[i]);
            continue;
        }
        s->input_name = inputs->names.items[i]; /* this copy outlives the import */
        if (!s->appender) s->placeholder = inputs->tensors.items[i];
        if (!s->next) s->next = with_type_of_state(im, s, outputs->tensors.items[s->output]);
        is_next[s->output] = true;
        PUSH(&im->memory, states, s);
    }
    for (size_t i = 0; i < outputs->tensors.count; i++)
        if (!is_next[i]) push_output(im, &given, outputs, i, outputs->tensors.items[i]);
    FOR_EACH (s, states) {
        PUSH(&im->memory, fed.tensors, (*s)->placeholder);
        PUSH(&im->memory, fed.names, (*s)->input_name);
        push_output(im, &given, outputs, (*s)->output, (*s)->next);
    }
    *inputs = fed;
    *outputs = given;
    return states.count;
}
