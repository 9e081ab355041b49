/* Shape rules. Each checks a node's operands and attributes, and fills in its type. */
#include <inttypes.h>

#include "ir/collective.h"
#include "ir/data_sizes.h"
#include "runtime/for_compiler.h"

#define REQUIRE(condition, ...)      \
    do {                             \
        if (!(condition)) {          \
            ir_fail(g, __VA_ARGS__); \
            return;                  \
        }                            \
    } while (0)

static const ir_type *operand(const kt_tensor *node, size_t index) {
    return &ir_input(node, index)->type;
}

static void append_size(kt_graph *g, ir_type *type, kt_dim size) {
    REQUIRE(type->rank < KT_MAX_RANK, "the rank would be above the limit of %d", KT_MAX_RANK);
    type->dims[type->rank++] = size;
}

static void append_sizes(kt_graph *g, ir_type *type, const ir_type *from, int begin, int end) {
    for (int axis = begin; axis < end; axis++)
        append_size(g, type, from->dims[axis]);
}

static void require_same_dtype(kt_graph *g, const ir_type *a, const ir_type *b) {
    REQUIRE(a->dtype == b->dtype, "the dtypes differ: %s and %s", dtype_short_name(a->dtype),
            dtype_short_name(b->dtype));
}

static void require_same_shape(kt_graph *g, const ir_type *a, const ir_type *b) {
    REQUIRE(a->rank == b->rank, "the ranks differ: %d and %d", a->rank, b->rank);
    for (int axis = 0; axis < a->rank; axis++)
        ir_require_equal(g, a->dims[axis], b->dims[axis], "the sizes");
}

static void require_same_type(kt_graph *g, const ir_type *a, const ir_type *b) {
    require_same_dtype(g, a, b);
    require_same_shape(g, a, b);
}

static void require_flag(kt_graph *g, const ir_type *type) {
    REQUIRE(type->dtype == KT_BOOL && type->rank == 0, "the condition must be a bool scalar");
}

static bool has_axis(kt_graph *g, const ir_type *type, int64_t axis) {
    if (axis >= 0 && axis < type->rank) return true;
    ir_fail(g, "there is no axis %" PRId64 " at rank %d", axis, type->rank);
    return false;
}

/* The axes as a set; fails if one is missing or repeated. */
static unsigned axis_set(kt_graph *g, const ir_type *type, kt_ints axes) {
    unsigned set = 0;
    FOR_EACH (axis, axes) {
        if (!has_axis(g, type, *axis)) break;
        if (set >> *axis & 1) ir_fail(g, "axis %" PRId64 " is named twice", *axis);
        set |= 1U << *axis;
    }
    return set;
}

/* Whether there are `count` plain numbers, none below `least`. */
static bool has_numbers(kt_graph *g, kt_ints list, size_t count, int64_t least, const char *what) {
    if (list.count != count) ir_fail(g, "%s needs %zu values, not %zu", what, count, list.count);
    FOR_EACH (value, list)
        if (*value < least || *value > INT32_MAX)
            ir_fail(g, "%s must be a plain number from %" PRId64 " to 2^31 - 1, not %s", what,
                    least, DIM_TEXT(&g->dims, *value));
    return !ir_failed(g);
}

/* Elementwise ops */

#define BETWEEN(first, last) ((2U << (last)) - (1U << (first)))
enum {
    TAKES_ANY = BETWEEN(KT_BOOL, KT_F64),
    TAKES_NUMBER = BETWEEN(KT_I8, KT_F64),
    TAKES_FLOAT = BETWEEN(KT_F16, KT_F64),
    TAKES_INTEGER = BETWEEN(KT_I8, KT_U64),
    TAKES_BITS = BETWEEN(KT_BOOL, KT_U64),
    TAKES_U64 = 1U << KT_U64,
};

static const struct {
    unsigned takes;
    enum { GIVES_SAME, GIVES_BOOL, GIVES_GIVEN } gives;
} signatures[] = {
#define X(name, operands, takes, gives) {TAKES_##takes, GIVES_##gives},
    IR_ELEMENTWISE_OPS(X)
#undef X
};

static void require_takes(kt_graph *g, ir_op op, kt_dtype dtype) {
    REQUIRE(signatures[op].takes >> dtype & 1, "%s is not defined on %s", ir_ops[op].name,
            dtype_short_name(dtype));
}

static void shape_elementwise(kt_graph *g, kt_tensor *node) {
    size_t first_value = node->op == OP_select;
    const ir_type *value = operand(node, first_value);
    for (size_t i = 0; i < node->operand_count; i++) {
        if (i >= first_value) require_same_dtype(g, value, operand(node, i));
        require_same_shape(g, value, operand(node, i));
    }
    require_takes(g, node->op, value->dtype);
    REQUIRE(!first_value || operand(node, 0)->dtype == KT_BOOL, "the condition must be bool");

    kt_dtype given = node->type.dtype;
    node->type = *value;
    if (signatures[node->op].gives == GIVES_BOOL) node->type.dtype = KT_BOOL;
    if (signatures[node->op].gives == GIVES_GIVEN) node->type.dtype = given;
    REQUIRE(node->op != OP_bitcast ||
                (given != KT_BOOL && kt_dtype_size(given) == kt_dtype_size(value->dtype)),
            "%s is not a number type of the same width", dtype_short_name(given));
}

static void require_combiner(kt_graph *g, const kt_tensor *node) {
    int64_t op = ir_single(node->reduce.combiner);
    if (op == OP_identity && node->op == OP_scatter) return;
    REQUIRE(op == OP_add || op == OP_mul || op == OP_max || op == OP_min, "unknown combiner");
    require_takes(g, op, operand(node, 0)->dtype);
}

/* Sources */

static void shape_parameter(kt_graph *g, kt_tensor *node) {
    REQUIRE(!node->text || !ir_depends_on_data(g, &node->type),
            "a placeholder cannot have a size that depends on data");
}

static void shape_constant(kt_graph *g, kt_tensor *node) {
    for (int axis = 0; axis < node->type.rank; axis++)
        REQUIRE(dim_is_constant(node->type.dims[axis]), "a %s cannot have the open size %s",
                ir_ops[node->op].name, DIM_TEXT(&g->dims, node->type.dims[axis]));
}

static void shape_variable(kt_graph *g, kt_tensor *node) {
    REQUIRE(node->text, "the variable has no name");
    shape_constant(g, node);
}

static void shape_iota(kt_graph *g, kt_tensor *node) {
    has_axis(g, &node->type, ir_single(node->iota.axis));
}

static void shape_size(kt_graph *g, kt_tensor *node) {
    REQUIRE(node->type.rank == 0, "a size is a scalar");
}

/* Moving data */

static void shape_reshape(kt_graph *g, kt_tensor *node) {
    require_same_dtype(g, operand(node, 0), &node->type);
    text *what = SHORT_TEXT(256);
    kt_dim before = ir_element_count(g, operand(node, 0)), after = ir_element_count(g, &node->type);
    if (before == after) return;
    text_printf(what, "the element counts of the operand and of %s", TYPE_TEXT(node));
    ir_require_equal(g, before, after, what->chars);
}

static void shape_broadcast(kt_graph *g, kt_tensor *node) {
    const ir_type *x = operand(node, 0);
    int added = node->type.rank - x->rank;
    require_same_dtype(g, x, &node->type);
    REQUIRE(added >= 0, "cannot broadcast to the lower rank of %s", TYPE_TEXT(node));
    for (int axis = 0; axis < x->rank; axis++)
        if (x->dims[axis] != 1)
            ir_require_equal(g, x->dims[axis], node->type.dims[added + axis],
                             "sizes that do not broadcast");
}

static void shape_transpose(kt_graph *g, kt_tensor *node) {
    const ir_type *x = operand(node, 0);
    kt_ints order = node->transpose.order;
    REQUIRE(order.count == (size_t)x->rank, "the order has %zu axes, not %d", order.count, x->rank);
    axis_set(g, x, order);
    node->type = *x;
    for (int axis = 0; axis < x->rank && !ir_failed(g); axis++)
        node->type.dims[axis] = x->dims[order.items[axis]];
}

static void shape_reverse(kt_graph *g, kt_tensor *node) {
    node->type = *operand(node, 0);
    axis_set(g, &node->type, node->reverse.axes);
}

/* The span of `count` elements that are `step` apart. */
static kt_dim span(kt_graph *g, kt_dim count, int64_t step) {
    return dim_max(&g->dims, dim_mul_add(&g->dims, count, step, 1 - step), 0);
}

static void shape_slice(kt_graph *g, kt_tensor *node) {
    const ir_type *x = operand(node, 0);
    kt_ints start = node->slice.start, step = node->slice.step;
    require_same_dtype(g, x, &node->type);
    REQUIRE(node->type.rank == x->rank && start.count == (size_t)x->rank,
            "a slice needs a start and a size for each of the %d axes", x->rank);
    if (!has_numbers(g, step, x->rank, 1, "the step")) return;
    for (int axis = 0; axis < x->rank; axis++) {
        kt_dim length = span(g, node->type.dims[axis], step.items[axis]);
        ir_require_at_least(g, start.items[axis], 0, "the start of a slice");
        ir_require_at_least(g, x->dims[axis], dim_add(&g->dims, start.items[axis], length),
                            "the size being sliced");
    }
}

static ir_type windows_of(kt_graph *g, const ir_type *x, const kt_tensor *node) {
    int64_t first = ir_single(node->windows.axis);
    kt_ints window = node->windows.window, stride = node->windows.stride;
    kt_ints dilation = node->windows.dilation;
    ir_type type = {.dtype = x->dtype};
    if (!has_axis(g, x, first) || !has_axis(g, x, first + (int64_t)window.count - 1) ||
        !has_numbers(g, window, window.count, 1, "the window") ||
        !has_numbers(g, stride, window.count, 1, "the stride") ||
        !has_numbers(g, dilation, window.count, 1, "the dilation"))
        return type;
    append_sizes(g, &type, x, 0, (int)first);
    for (size_t i = 0; i < window.count; i++) {
        /* A size one stride short of the window gives no positions, as an empty input should. */
        kt_dim size = x->dims[first + i];
        int64_t least = span(g, window.items[i], dilation.items[i]) - stride.items[i];
        ir_require_at_least(g, size, least, "the padded size under a window");
        append_size(g, &type, dim_div(&g->dims, dim_sub(&g->dims, size, least), stride.items[i]));
        type.dims[type.rank - 1] = dim_max(&g->dims, type.dims[type.rank - 1], 0);
    }
    FOR_EACH (size, window)
        append_size(g, &type, *size);
    append_sizes(g, &type, x, (int)(first + window.count), x->rank);
    return type;
}

static void shape_windows(kt_graph *g, kt_tensor *node) {
    node->type = windows_of(g, operand(node, 0), node);
}

static void shape_fold(kt_graph *g, kt_tensor *node) {
    ir_type expected = windows_of(g, &node->type, node);
    require_takes(g, OP_add, operand(node, 0)->dtype);
    require_same_type(g, operand(node, 0), &expected);
}

static void shape_pad(kt_graph *g, kt_tensor *node) {
    const ir_type *x = operand(node, 0);
    kt_ints before = node->pad.before, after = node->pad.after;
    require_same_dtype(g, x, operand(node, 1));
    REQUIRE(operand(node, 1)->rank == 0, "the fill must be a scalar");
    REQUIRE(before.count == (size_t)x->rank && after.count == before.count,
            "padding needs two counts for each of the %d axes", x->rank);
    if (!has_numbers(g, node->pad.between, x->rank, 0, "the padding between")) return;
    node->type = *x;
    for (int axis = 0; axis < x->rank; axis++) {
        ir_require_at_least(g, before.items[axis], 0, "the padding");
        ir_require_at_least(g, after.items[axis], 0, "the padding");
        kt_dim edges = dim_add(&g->dims, before.items[axis], after.items[axis]);
        kt_dim inner = span(g, x->dims[axis], node->pad.between.items[axis] + 1);
        node->type.dims[axis] = dim_add(&g->dims, inner, edges);
    }
}

static void shape_concatenate(kt_graph *g, kt_tensor *node) {
    int64_t axis = ir_single(node->concatenate.axis);
    REQUIRE(node->operand_count, "there is nothing to concatenate");
    node->type = *operand(node, 0);
    if (!has_axis(g, &node->type, axis)) return;
    for (size_t i = 1; i < node->operand_count; i++) {
        ir_type part = *operand(node, i);
        part.dims[axis] = dim_add(&g->dims, node->type.dims[axis], part.dims[axis]);
        node->type.dims[axis] = part.dims[axis];
        require_same_type(g, &node->type, &part);
    }
}

static ir_type gathered(kt_graph *g, const kt_tensor *node, int64_t axis) {
    const ir_type *x = operand(node, 0), *indices = operand(node, 1);
    ir_type type = {.dtype = x->dtype};
    if (!dtype_is_integer(indices->dtype)) ir_fail(g, "the indices must be integers");
    if (!has_axis(g, x, axis)) return type;
    append_sizes(g, &type, x, 0, (int)axis);
    append_sizes(g, &type, indices, 0, indices->rank);
    append_sizes(g, &type, x, (int)axis + 1, x->rank);
    ir_require_at_least(g, x->dims[axis], dim_min(&g->dims, ir_element_count(g, &type), 1),
                        "the size being indexed");
    return type;
}

static void shape_gather(kt_graph *g, kt_tensor *node) {
    node->type = gathered(g, node, ir_single(node->gather.axis));
}

static void shape_scatter(kt_graph *g, kt_tensor *node) {
    ir_type updates = gathered(g, node, ir_single(node->scatter.axis));
    require_combiner(g, node);
    require_same_type(g, operand(node, 2), &updates);
    node->type = *operand(node, 0);
}

/* Reducing */

static void shape_reduce(kt_graph *g, kt_tensor *node) {
    const ir_type *x = operand(node, 0);
    kt_ints axes = node->reduce.axes;
    unsigned removed = axis_set(g, x, axes);
    require_combiner(g, node);
    for (size_t i = 1; i < axes.count; i++)
        REQUIRE(axes.items[i - 1] < axes.items[i], "the axes must be in rising order");
    node->type = (ir_type){.dtype = x->dtype};
    for (int axis = 0; axis < x->rank; axis++)
        if (!(removed >> axis & 1)) append_size(g, &node->type, x->dims[axis]);
}

static void shape_cumulative(kt_graph *g, kt_tensor *node) {
    node->type = *operand(node, 0);
    require_combiner(g, node);
    has_axis(g, &node->type, ir_single(node->cumulative.axis));
}

static void shape_dot(kt_graph *g, kt_tensor *node) {
    int64_t rank = ir_single(node->dot.rank);
    kt_dim sizes[IR_MAX_LABELS] = {0};
    unsigned sides[IR_MAX_LABELS] = {0};
    require_same_dtype(g, operand(node, 0), operand(node, 1));
    require_takes(g, OP_mul, operand(node, 0)->dtype);
    for (int side = 0; side < 2; side++) {
        const ir_type *x = operand(node, side);
        REQUIRE(ir_dot_labels(node, side).count == (size_t)x->rank, "each axis needs one label");
        for (int axis = 0; axis < x->rank; axis++) {
            int64_t label = ir_dot_labels(node, side).items[axis];
            REQUIRE(label >= 0 && label < IR_MAX_LABELS && !(sides[label] >> side & 1),
                    "label %" PRId64 " is repeated or out of range", label);
            if (sides[label])
                ir_require_equal(g, sizes[label], x->dims[axis],
                                 label < rank ? "the batch sizes" : "the inner sizes");
            if (!sides[label] || dim_is_constant(x->dims[axis])) sizes[label] = x->dims[axis];
            sides[label] |= 1U << side;
        }
    }
    REQUIRE(rank >= 0 && rank <= KT_MAX_RANK, "the rank must be from 0 to %d", KT_MAX_RANK);
    node->type = (ir_type){.dtype = operand(node, 0)->dtype};
    for (int label = 0; label < IR_MAX_LABELS; label++) {
        REQUIRE(label >= rank || sides[label], "no operand has the result's axis %d", label);
        REQUIRE(label < rank || sides[label] % 3 == 0, "label %d is on one side only", label);
        if (label < rank) append_size(g, &node->type, sizes[label]);
    }
}

static void shape_argsort(kt_graph *g, kt_tensor *node) {
    node->type = *operand(node, 0);
    node->type.dtype = KT_I64;
    has_axis(g, &node->type, ir_single(node->argsort.axis));
}

/* Phases and effects */

static void shape_by_phase(kt_graph *g, kt_tensor *node) {
    node->type = *operand(node, 0);
    require_same_type(g, &node->type, operand(node, 1));
}

static void shape_assign(kt_graph *g, kt_tensor *node) {
    kt_array *stored = node->text ? kt_store_find(g->store, node->text) : NULL;
    REQUIRE(stored, "there is no variable '%s'", node->text ? node->text : "");
    const kt_buffer *value = kt_rt_array_type(stored);
    node->type = ir_type_of(g, value->dtype, (kt_ints){value->rank, value->shape});
    require_same_type(g, &node->type, operand(node, 0));
}

static void shape_print(kt_graph *g, kt_tensor *node) {
    REQUIRE(node->text, "the message is NULL");
    node->type = *operand(node, 0);
}

static void shape_check(kt_graph *g, kt_tensor *node) {
    REQUIRE(node->operand_count == 2 || node->operand_count == 3, "check takes 2 or 3 operands");
    require_flag(g, operand(node, 1));
    REQUIRE(node->operand_count == 2 || operand(node, 2)->rank == 0,
            "the element that a check reports must be a scalar");
    shape_print(g, node);
}

static void shape_measure(kt_graph *g, kt_tensor *node) {
    kt_dim symbol = ir_single(node->measure.value);
    const ir_data_size *size = ir_last_data_size(g, symbol);
    REQUIRE(size && size->symbol == symbol, "%s is not a size that depends on data",
            DIM_TEXT(&g->dims, symbol));
    require_same_type(g, operand(node, 0), &(ir_type){.dtype = KT_I64});
    shape_print(g, node);
}

/* Tuples */

static void shape_result(kt_graph *g, kt_tensor *node) {
    const kt_tensor *tuple = ir_input(node, 0);
    int64_t index = ir_single(node->result.index);
    REQUIRE(index >= 0 && (size_t)index < tuple->results.count, "no result %" PRId64, index);
    node->type = tuple->results.items[index];
}

/* Gives a tuple the types of `values`, and returns them for changing; NULL if memory ran out. */
static ir_type *set_results(kt_graph *g, kt_tensor *node, kt_list values) {
    ir_type *types = NEW_ARRAY(&g->memory, ir_type, values.count);
    for (size_t i = 0; types && i < values.count; i++)
        types[i] = values.items[i]->type;
    node->results.items = types;
    node->results.count = types ? values.count : 0;
    return types;
}

static void require_same_types(kt_graph *g, kt_list a, kt_list b, const char *what) {
    REQUIRE(a.count == b.count, "%s: %zu tensors against %zu", what, a.count, b.count);
    for (size_t i = 0; i < a.count; i++) {
        const ir_type *x = &a.items[i]->type, *y = &b.items[i]->type;
        REQUIRE(x->dtype == y->dtype && x->rank == y->rank, "%s: %s against %s", what,
                TYPE_TEXT(a.items[i]), TYPE_TEXT(b.items[i]));
        text *subject = SHORT_TEXT(256);
        if (!ir_type_equal(x, y))
            text_printf(subject, "%s: %s and %s", what, TYPE_TEXT(a.items[i]),
                        TYPE_TEXT(b.items[i]));
        for (int axis = 0; axis < x->rank; axis++)
            ir_require_equal(g, x->dims[axis], y->dims[axis], subject->chars);
    }
}

static void shape_cond(kt_graph *g, kt_tensor *node) {
    const ir_region *const *branches = node->regions;
    REQUIRE(node->operand_count == 1 && branches[0] && branches[1] &&
                !branches[0]->parameters.count && !branches[1]->parameters.count,
            "needs a condition and two branches without parameters");
    require_flag(g, operand(node, 0));
    require_same_types(g, branches[0]->results, branches[1]->results, "the branches' results");
    set_results(g, node, branches[0]->results);
}

static void shape_scan(kt_graph *g, kt_tensor *node) {
    const ir_region *body = node->regions[0];
    kt_dim length = ir_single(node->scan.length);
    size_t carries = ir_single(node->scan.carries);
    REQUIRE(body && carries <= node->operand_count && carries <= body->results.count &&
                body->parameters.count == 1 + node->operand_count,
            "the body does not fit the carries and sequences");
    ir_require_at_least(g, length, 0, "the length");
    kt_tensor *const *parameters = body->parameters.items;
    require_same_type(g, &parameters[0]->type, &(ir_type){.dtype = KT_I64});
    kt_list carried = {carries, parameters + 1};
    require_same_types(g, (kt_list){carries, node->inputs.items}, carried, "the first states");
    require_same_types(g, carried, (kt_list){carries, body->results.items}, "old and new states");

    for (size_t i = carries; i < node->operand_count; i++) {
        ir_type sequence = {parameters[1 + i]->type.dtype, 1, {length}};
        append_sizes(g, &sequence, &parameters[1 + i]->type, 0, parameters[1 + i]->type.rank);
        require_same_type(g, operand(node, i), &sequence);
    }
    ir_type *types = set_results(g, node, body->results);
    for (size_t i = carries; i < node->results.count; i++) {
        const ir_type *step = &body->results.items[i]->type;
        types[i] = (ir_type){step->dtype, 1, {length}};
        append_sizes(g, &types[i], step, 0, step->rank);
    }
}

static void shape_loop(kt_graph *g, kt_tensor *node) {
    const ir_region *condition = node->regions[0], *body = node->regions[1];
    kt_list carries = {node->operand_count, node->inputs.items};
    REQUIRE(condition && body && condition->results.count == 1, "needs a condition and a body");
    require_flag(g, &condition->results.items[0]->type);
    require_same_types(g, carries, condition->parameters, "the first states");
    require_same_types(g, carries, body->parameters, "the first states");
    require_same_types(g, carries, body->results, "old and new states");
    set_results(g, node, carries);
}

static void require_valid(kt_graph *g, const ir_type *type) {
    REQUIRE(dtype_is_valid(type->dtype), "%d is not a dtype", type->dtype);
    for (int axis = 0; axis < type->rank; axis++)
        ir_require_at_least(g, type->dims[axis], 0, "a size");
    ir_element_count(g, type); /* fails if it overflows */
}

static void shape_collective(kt_graph *g, kt_tensor *node) {
    ir_check_collective(g, node);
    set_results(g, node, node->inputs);
}

static void shape_custom_call(kt_graph *g, kt_tensor *node) {
    REQUIRE(node->callee && node->text, "has no kernel");
    FOR_EACH (type, node->results)
        require_valid(g, type);
    node->results.items =
        arena_copy(&g->memory, node->results.items, node->results.count, sizeof(ir_type));
}

static void shape_custom_gradient(kt_graph *g, kt_tensor *node) {
    size_t outputs = ir_single(node->custom_gradient.outputs);
    REQUIRE(outputs <= node->operand_count, "has more outputs than operands");
    set_results(g, node, (kt_list){outputs, node->inputs.items});
}

static void (*const rules[OP_COUNT])(kt_graph *, kt_tensor *) = {
#define X(name, ...) shape_elementwise,
    IR_ELEMENTWISE_OPS(X)
#undef X
#define X(name, ...) shape_##name,
        IR_TENSOR_OPS(X)
#undef X
};

static void check_node(kt_graph *g, kt_tensor *node) {
    int expected = ir_ops[node->op].operands;
    REQUIRE(expected < 0 || node->operand_count == (size_t)expected, "takes %d operands", expected);
    for (size_t i = 0; i < node->operand_count; i++)
        REQUIRE(ir_has_trait(ir_input(node, i), IR_TUPLE) == (node->op == OP_result),
                "a tuple is read by `result`, and by nothing else");
    if (ir_has_trait(node, IR_TYPED)) require_valid(g, &node->type);
    if (!ir_failed(g)) rules[node->op](g, node);
    if (!ir_failed(g) && !ir_has_trait(node, IR_TYPED | IR_TUPLE)) require_valid(g, &node->type);
}

bool ir_infer(kt_tensor *node) {
    kt_graph *g = node->graph;
    g->checking = node;
    check_node(g, node);
    bool valid = !ir_failed(g);
    g->checking = NULL;
    return valid;
}
