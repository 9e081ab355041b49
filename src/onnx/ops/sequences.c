#include "onnx/ops/sequences.h"

enum { MOST_ELEMENTS = 1 << 12 }; /* that are values of their own */

static value *empty_value(importer *im) {
    return arena_copy(&im->memory, &(value){.op = ""}, 1, sizeof(value));
}

value *value_of_sequence(importer *im, sequence list) {
    value *v = empty_value(im);
    v->sequence = arena_copy(&im->memory, &list, 1, sizeof list);
    return v;
}

sequence sequence_with(importer *im, const sequence *list, run last) {
    if (list->runs.count >= MOST_ELEMENTS)
        onnx_refuse(im, "the sequence has more than %d elements", MOST_ELEMENTS);
    sequence longer = {0};
    FOR_EACH (each, list->runs)
        PUSH(&im->memory, longer.runs, *each);
    PUSH(&im->memory, longer.runs, last);
    return longer;
}

const sequence *node_sequence(const node *n, size_t index) {
    REQUIRE(n, node_has(n, index) && n->inputs[index]->sequence, "input %zu must be a sequence",
            index + 1);
    return n->inputs[index]->sequence;
}

static kt_tensor *tensor_of(const node *n, const run *each) {
    REQUIRE(n, each->kind != EARLIER_ELEMENTS,
            "a Loop of many or unknown iterations can only append to a sequence that it carries");
    return each->value->tensor;
}

static kt_dim length_of(const node *n, const sequence *list) {
    kt_dim length = 0;
    FOR_EACH (each, list->runs) {
        kt_tensor *x = tensor_of(n, each);
        length = kt_dim_add(n->g, length, each->kind == ONE_ELEMENT ? 1 : size_of(x, 0));
    }
    return length;
}

static run run_of(const node *n, run_kind kind, kt_tensor *x, const value *from) {
    value *v = value_new(n->im, x, from->constancy);
    v->source = from->source;
    return (run){kind, v};
}

sequence sequence_elements(const node *n, const sequence *list) {
    kt_dim length = length_of(n, list);
    REQUIRE(n, kt_dim_is_constant(length), "the sequence has an open length; pin that");
    REQUIRE(n, length <= MOST_ELEMENTS, "the sequence has more than %d elements", MOST_ELEMENTS);
    sequence single = {0};
    FOR_EACH (each, list->runs) {
        kt_tensor *x = each->value->tensor;
        if (each->kind == ONE_ELEMENT) PUSH(&n->im->memory, single.runs, *each);
        for (kt_dim i = 0; each->kind == STACKED_ELEMENTS && i < size_of(x, 0); i++) {
            run element = run_of(n, ONE_ELEMENT, onnx_at(x, 0, i), each->value);
            PUSH(&n->im->memory, single.runs, element);
        }
    }
    return single;
}

/* All the elements, joined along an axis of their own or a new one. */
static kt_tensor *joined(const node *n, const sequence *list, int64_t given, bool is_new) {
    REQUIRE(n, list->runs.count, "the sequence is empty");
    VECTOR(kt_tensor *) parts = {0};
    FOR_EACH (each, list->runs) {
        kt_tensor *x = tensor_of(n, each);
        if (each->kind == ONE_ELEMENT) x = kt_expand_dims(x, KT_AXIS(0));
        onnx_check(n->im);
        size_t axis = node_axis(n, given, rank_of(x) - !is_new);
        x = onnx_move_axis(x, 0, axis);
        if (!is_new) x = onnx_regroup(x, axis, axis + 2, KT_SHAPE(onnx_product(x, axis, axis + 2)));
        PUSH(&n->im->memory, parts, x);
    }
    return kt_prim_concatenate((kt_list){parts.count, parts.items}, given);
}

static kt_tensor *give_sequence(node *n, sequence list) {
    n->outputs[0] = value_of_sequence(n->im, list);
    return NULL;
}

/* The place that an input names among `count` elements, short of `end`. */
static size_t read_position(const node *n, size_t index, size_t count, size_t end) {
    kt_dim given = node_size(n, index);
    REQUIRE(n, kt_dim_is_constant(given), "the position is an open size; pin that");
    REQUIRE(n, given >= -(kt_dim)count && given < (kt_dim)end,
            "a sequence of %zu elements has no position %" PRId64, count, given);
    return given < 0 ? given + count : (size_t)given;
}

kt_tensor *import_sequence_construct(node *n) {
    if (!n->input_count) node_dtype(n, "dtype", KT_F32); /* the elements will tell */
    sequence list = {0};
    for (size_t i = 0; i < n->input_count; i++)
        PUSH(&n->im->memory, list.runs, (run){ONE_ELEMENT, node_value(n, i)});
    return give_sequence(n, list);
}

kt_tensor *import_sequence_insert(node *n) {
    run added = {ONE_ELEMENT, node_value(n, 1)};
    if (!node_has(n, 2)) return give_sequence(n, sequence_with(n->im, node_sequence(n, 0), added));
    sequence list = sequence_elements(n, node_sequence(n, 0));
    size_t count = list.runs.count, place = read_position(n, 2, count, count + 1);
    PUSH(&n->im->memory, list.runs, added);
    memmove(&list.runs.items[place + 1], &list.runs.items[place], (count - place) * sizeof(run));
    list.runs.items[place] = added;
    return give_sequence(n, list);
}

kt_tensor *import_sequence_erase(node *n) {
    sequence list = sequence_elements(n, node_sequence(n, 0));
    REQUIRE(n, list.runs.count, "the sequence is empty");
    size_t count = list.runs.count--;
    size_t place = node_has(n, 1) ? read_position(n, 1, count, count) : count - 1;
    memmove(&list.runs.items[place], &list.runs.items[place + 1],
            (count - 1 - place) * sizeof(run));
    return give_sequence(n, list);
}

static bool has_one_shape(const sequence *list) {
    FOR_EACH (each, list->runs) {
        if (each->kind != ONE_ELEMENT) continue;
        kt_ints own = kt_tensor_shape(each->value->tensor);
        kt_ints first = kt_tensor_shape(list->runs.items[0].value->tensor);
        if (own.count != first.count ||
            memcmp(own.items, first.items, own.count * sizeof(kt_dim)) != 0)
            return false;
    }
    return true;
}

/* A position that only a call knows picks from elements of one shape. */
kt_tensor *import_sequence_at(node *n) {
    const sequence *given = node_sequence(n, 0);
    kt_dim length = length_of(n, given);
    const kt_dim *known =
        value_count(node_value(n, 1)) == 1 ? value_contents(n->im, n->inputs[1], CONSTANT) : NULL;
    bool is_listed = kt_dim_is_constant(length) && length <= MOST_ELEMENTS;
    if (is_listed) {
        sequence list = sequence_elements(n, given);
        REQUIRE(n, list.runs.count, "the sequence is empty");
        if ((known && kt_dim_is_constant(*known)) || !has_one_shape(&list)) {
            n->outputs[0] = list.runs.items[read_position(n, 1, length, length)].value;
            return NULL;
        }
    }
    return kt_take(joined(n, given, 0, true), as_scalar(node_input(n, 1)), KT_AXIS(0));
}

kt_tensor *import_sequence_length(node *n) {
    n->outputs[0] = value_of_sizes(n->im, KT_SCALAR, &(kt_dim){length_of(n, node_sequence(n, 0))});
    return NULL;
}

/* Exporters also build shapes so, and then the result has to know its elements as Concat's does. */
kt_tensor *import_concat_from_sequence(node *n) {
    const sequence *list = node_sequence(n, 0);
    kt_tensor *y = joined(n, list, node_required_int(n, "axis"), node_int(n, "new_axis", 0));
    onnx_check(n->im);
    if (rank_of(y) != 1 || kt_tensor_dtype(y) != KT_I64) return y;
    VECTOR(kt_dim) sizes = {0};
    FOR_EACH (each, list->runs) {
        const kt_dim *contents = value_contents(n->im, each->value, CONSTANT);
        if (!contents) return y;
        for (int64_t i = 0; i < value_count(each->value); i++)
            PUSH(&n->im->memory, sizes, contents[i]);
    }
    n->outputs[0] = value_of_sizes(n->im, kt_tensor_shape(y), sizes.items);
    return NULL;
}

/* Of `chunk` elements each, but for a shorter last one. */
static kt_ints equal_sizes(const node *n, kt_dim length, kt_dim chunk) {
    REQUIRE(n, kt_dim_is_constant(length) && kt_dim_is_constant(chunk),
            "the number of parts follows from an open size; pin that");
    REQUIRE(n, chunk > 0 && length / chunk < MOST_ELEMENTS, "it must make from 1 to %d parts",
            MOST_ELEMENTS);
    size_t count = (size_t)onnx_ceil_divide(n->g, length, chunk);
    kt_dim *sizes = NEW_ARRAY(&n->im->memory, kt_dim, count);
    for (size_t i = 0; i < count; i++)
        sizes[i] = MIN(chunk, length - (kt_dim)i * chunk);
    return (kt_ints){count, sizes};
}

kt_tensor *import_split_to_sequence(node *n) {
    const value *whole = node_value(n, 0);
    kt_tensor *x = whole->tensor;
    size_t axis = node_axis(n, node_int(n, "axis", 0), rank_of(x));
    bool keeps_axis = node_int(n, "keepdims", 1) || node_has(n, 1);
    bool is_even = !node_has(n, 1) || !rank_of(node_input(n, 1));
    kt_dim chunk = node_has(n, 1) && is_even ? node_size(n, 1) : 1;
    sequence list = {0};
    if (is_even && chunk == 1) {
        x = onnx_move_axis(x, axis, 0);
        run all = run_of(n, STACKED_ELEMENTS, keeps_axis ? kt_expand_dims(x, KT_AXIS(axis + 1)) : x,
                         whole);
        return give_sequence(n, sequence_with(n->im, &list, all));
    }
    kt_ints sizes = is_even ? equal_sizes(n, size_of(x, axis), chunk) : node_sizes(n, 1);
    kt_list parts = sizes.count ? kt_split_sizes(x, sizes, KT_AXIS(axis)) : KT_NO_TENSORS;
    FOR_EACH (part, parts) {
        run element = run_of(n, ONE_ELEMENT, *part, whole);
        PUSH(&n->im->memory, list.runs, element);
    }
    return give_sequence(n, list);
}

/* Optionals */

static bool has_element(const node *n) {
    return node_has(n, 0) && (n->inputs[0]->tensor || n->inputs[0]->sequence);
}

kt_tensor *import_optional(node *n) {
    attribute *type = node_find_attribute(n, "type");
    if (type) type->is_read = true; /* nothing can read an absent element */
    n->outputs[0] = node_has(n, 0) ? n->inputs[0] : empty_value(n->im);
    return NULL;
}

kt_tensor *import_optional_has_element(node *n) {
    n->outputs[0] = value_new(n->im, kt_scalar(n->g, KT_BOOL, has_element(n)), CONSTANT);
    return NULL;
}

kt_tensor *import_optional_get_element(node *n) {
    REQUIRE(n, has_element(n), "the optional is empty");
    n->outputs[0] = n->inputs[0];
    return NULL;
}
