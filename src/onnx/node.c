#include "onnx/node.h"

#include "onnx/table.h"

/* Inputs */

bool node_has(const node *n, size_t index) {
    return index < n->input_count && n->inputs[index];
}

value *node_value(const node *n, size_t index) {
    REQUIRE(n, node_has(n, index), "input %zu is missing", index + 1);
    REQUIRE(n, n->inputs[index]->tensor, "input %zu must be a tensor", index + 1);
    return n->inputs[index];
}

kt_tensor *node_input(const node *n, size_t index) {
    return node_value(n, index)->tensor;
}

kt_tensor *node_optional(const node *n, size_t index) {
    return node_has(n, index) ? node_input(n, index) : NULL;
}

kt_tensor *node_input_of_rank(const node *n, size_t index, size_t least, size_t most) {
    kt_tensor *x = node_input(n, index);
    size_t rank = kt_tensor_shape(x).count;
    REQUIRE(n, rank >= least && rank <= most, "input %zu is %s, but needs a rank of %s %zu",
            index + 1, kt_tensor_type_text(x), rank < least ? "at least" : "at most",
            rank < least ? least : most);
    return x;
}

static _Noreturn void refuse_unknown(const node *n, size_t index) {
    importer *im = n->im;
    const char *name = n->proto->input[index];
    const value *v = n->inputs[index];
    onnx_check(im);
    REQUIRE(n, v->constancy == VARYING, "'%s' must be a short list of whole numbers", name);
    REQUIRE(n, v->source,
            "'%s' decides a shape, but is not known before the call; if it follows from an open "
            "size, pin that",
            name);
    if (im->options.needs_constant) *im->options.needs_constant = v->source;
    onnx_refuse(im, "a shape depends on the values of input '%s', so that must be a constant",
                v->source);
}

/* The code keeps the shape that a variable gave it, so training must not move that variable. */
static value *deciding_value(const node *n, size_t index) {
    value *v = node_value(n, index);
    if (v->constancy == STORED && kt_is_variable(v->tensor)) kt_set_trainable(v->tensor, false);
    return v;
}

kt_ints node_sizes(const node *n, size_t index) {
    value *v = deciding_value(n, index);
    if (value_count(v) == 0) return (kt_ints){0, NEW(&n->im->memory, kt_dim)};
    const kt_dim *contents = value_contents(n->im, v, STORED);
    if (!contents) refuse_unknown(n, index);
    return (kt_ints){(size_t)value_count(v), contents};
}

static void require_count(const node *n, size_t index, size_t count) {
    REQUIRE(n, value_count(node_value(n, index)) == (int64_t)count,
            "input %zu is %s, but needs %zu element%s", index + 1,
            kt_tensor_type_text(node_input(n, index)), count, count == 1 ? "" : "s");
}

kt_dim node_size(const node *n, size_t index) {
    require_count(n, index, 1);
    return node_sizes(n, index).items[0];
}

const double *node_numbers(const node *n, size_t index, size_t count) {
    require_count(n, index, count);
    const double *numbers = value_numbers(n->im, deciding_value(n, index), STORED);
    if (!numbers) refuse_unknown(n, index);
    return numbers;
}

kt_ints node_sizes_or_ints(node *n, size_t index, const char *name) {
    if (node_has(n, index)) return node_sizes(n, index);
    const attribute_proto *list = node_attribute(n, name, ATTRIBUTE_TYPE(INTS));
    if (!list) return (kt_ints){0};
    kt_dim *sizes = NEW_ARRAY(&n->im->memory, kt_dim, list->n_ints);
    for (size_t i = 0; i < list->n_ints; i++)
        sizes[i] = MAX(MIN(list->ints[i], FAR), -FAR);
    return (kt_ints){list->n_ints, sizes};
}

/* Attributes */

attribute *node_find_attribute(const node *n, const char *name) {
    FOR_EACH (a, n->attributes)
        if (same_text(a->name, name)) return a;
    return NULL;
}

const attribute_proto *node_attribute(node *n, const char *name, int type) {
    attribute *found = node_find_attribute(n, name);
    if (!found) return NULL;
    const attribute_proto *proto = found->proto;
    bool is_hollow = (type == ATTRIBUTE_TYPE(TENSOR) && !proto->t) ||
                     (type == ATTRIBUTE_TYPE(GRAPH) && !proto->g);
    REQUIRE(n, (int)proto->type == type && !is_hollow, "attribute '%s' has the wrong type", name);
    found->is_read = true;
    return proto;
}

static int64_t bounded(const node *n, const char *name, int64_t number) {
    REQUIRE(n, number >= -INT32_MAX && number <= INT32_MAX, "attribute '%s' is too large: %" PRId64,
            name, number);
    return number;
}

int64_t node_int(node *n, const char *name, int64_t usual) {
    const attribute_proto *proto = node_attribute(n, name, ATTRIBUTE_TYPE(INT));
    return proto ? bounded(n, name, proto->i) : usual;
}

int64_t node_required_int(node *n, const char *name) {
    REQUIRE(n, node_find_attribute(n, name), "attribute '%s' is missing", name);
    return node_int(n, name, 0);
}

double node_float(node *n, const char *name, double usual) {
    const attribute_proto *proto = node_attribute(n, name, ATTRIBUTE_TYPE(FLOAT));
    return proto ? proto->f : (float)usual;
}

const char *node_string(node *n, const char *name, const char *usual) {
    const attribute_proto *proto = node_attribute(n, name, ATTRIBUTE_TYPE(STRING));
    REQUIRE(n, proto || usual, "attribute '%s' is missing", name);
    return proto ? onnx_text_of(n->im, proto->s) : usual;
}

kt_ints node_ints(node *n, const char *name) {
    kt_ints list = node_sizes_or_ints(n, SIZE_MAX, name);
    FOR_EACH (number, list)
        bounded(n, name, *number);
    return list;
}

reals node_reals(node *n, const char *name) {
    const attribute_proto *list = node_attribute(n, name, ATTRIBUTE_TYPE(FLOATS));
    if (!list) return (reals){0};
    double *items = NEW_ARRAY(&n->im->memory, double, list->n_floats);
    for (size_t i = 0; i < list->n_floats; i++)
        items[i] = list->floats[i];
    return (reals){list->n_floats, items};
}

int node_choice(node *n, const char *name, const char *const *choices) {
    const char *chosen = node_string(n, name, choices[0]);
    for (int i = 0; choices[i]; i++)
        if (same_text(choices[i], chosen)) return i;
    onnx_refuse(n->im, "%s '%s' is not supported", name, chosen);
}

kt_dtype node_dtype(node *n, const char *name, kt_dtype usual) {
    int64_t code = node_int(n, name, 0);
    if (!code && usual) return usual;
    return onnx_dtype(n->im, code, text_format(&n->im->memory, "attribute '%s'", name));
}

size_t node_axis(const node *n, int64_t axis, size_t rank) {
    REQUIRE(n, kt_dim_is_constant(axis), "an axis depends on an open size");
    REQUIRE(n, axis >= -(int64_t)rank && axis < (int64_t)rank,
            "there is no axis %" PRId64 " at rank %zu", axis, rank);
    return axis < 0 ? axis + rank : (size_t)axis;
}

/* Outputs */

bool node_wants(const node *n, size_t index) {
    return index < n->output_count && *n->proto->output[index];
}

void node_set(node *n, size_t index, kt_tensor *tensor) {
    if (!node_wants(n, index)) return;
    constancy least = n->op->fold ? CONSTANT : VARYING;
    const char *source = NULL;
    for (size_t i = 0; i < n->input_count; i++) {
        if (!n->inputs[i]) continue;
        least = MIN(least, n->inputs[i]->constancy);
        if (!source) source = n->inputs[i]->source;
    }
    n->outputs[index] = value_new(n->im, tensor, least);
    n->outputs[index]->source = source;
    n->outputs[index]->maker = n;
    if (n->op->fold == FOLD_MOVE) n->outputs[index]->narrow = node_value(n, 0)->narrow;
    bool passes_on = n->op->fold == FOLD_MOVE || node_is(n, "Cast") || node_is(n, "CastLike");
    n->outputs[index]->op = passes_on ? node_value(n, 0)->op : n->op->name;
}

void node_apply(node *n) {
    n->outputs = NEW_ARRAY(&n->im->memory, value *, n->output_count);
    kt_tensor *first = n->op->rule(n);
    onnx_check(n->im);
    if (first) node_set(n, 0, first);
}
