/* Products. Each one only chooses the labels of a dot. */
#include "keratin/linalg.h"

#include <string.h>

#include "frontend/api.h"

/* An operand, with a label as ir_dot has them for each of its axes. */
typedef struct {
    kt_tensor *tensor;
    int64_t labels[KT_MAX_RANK];
} operand;

static kt_tensor *contract(const operand *x, const operand *y, int rank) {
    return ir_dot(x->tensor, (kt_ints){x->tensor->type.rank, x->labels}, y->tensor,
                  (kt_ints){y->tensor->type.rank, y->labels}, rank);
}

/* Sums over one axis of each side, for each index of the `batch` leading axes that they share. The
 * result has those, then the rest of x, then the rest of y. */
static kt_tensor *contract_axes(kt_tensor *x, int x_axis, kt_tensor *y, int y_axis, int batch) {
    operand sides[2] = {{x}, {y}};
    int summed[2] = {x_axis, y_axis}, rank = batch;
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < sides[side].tensor->type.rank; axis++)
            sides[side].labels[axis] = axis < batch           ? axis
                                       : axis == summed[side] ? IR_MAX_LABELS - 1
                                                              : rank++;
    return contract(&sides[0], &sides[1], rank);
}

kt_tensor *kt_dot(kt_tensor *x, kt_tensor *y) {
    API_OP(x, y);
    int x_rank = x->type.rank, y_rank = y->type.rank;
    if (y_rank < 2 || x_rank < (y_rank == 2 ? 2 : 1))
        return ir_fail(g, "ranks %d and %d are too low; matmul takes vectors", x_rank, y_rank);
    return contract_axes(x, x_rank - 1, y, y_rank - 2, 0);
}

kt_tensor *kt_batch_dot(kt_tensor *x, kt_tensor *y, const kt_batch_dot_options *options) {
    API_OP(x, y);
    API_OPTIONS(kt_batch_dot_options, given, options);
    if (x->type.rank < 2 || y->type.rank < 2) return ir_fail(g, "both ranks must be at least 2");
    kt_ints axes = given.axes.items ? given.axes : KT_AXES(-1, y->type.rank == 2 ? -1 : -2);
    if (axes.count < 1 || axes.count > 2)
        return ir_fail(g, "needs one axis or two, not %zu", axes.count);
    int x_axis = api_axis(g, axes.items[0], x->type.rank);
    int y_axis = api_axis(g, axes.items[axes.count - 1], y->type.rank);
    if (x_axis == 0 || y_axis == 0) return ir_fail(g, "the batch axis cannot be summed over");
    kt_tensor *product = contract_axes(x, x_axis, y, y_axis, 1);
    return product->type.rank == 1 ? ir_keep_axes(product, KT_AXES(1)) : product;
}

/* Einsum */

/* The axes under an ellipsis are named 1, 2, ... from its end, and the others by their letters. */
typedef struct {
    int rank;
    unsigned char names[KT_MAX_RANK];
} term;

static int find_name(const term *t, int name) {
    for (int axis = 0; axis < t->rank; axis++)
        if (t->names[axis] == name) return axis;
    return -1;
}

static void append_name(kt_graph *g, term *t, int name) {
    if (t->rank == KT_MAX_RANK)
        ir_fail(g, "the rank would be above the limit of %d", KT_MAX_RANK);
    else if (find_name(t, name) >= 0)
        ir_fail(g, "a term repeats a letter or an ellipsis");
    else
        t->names[t->rank++] = name;
}

static bool is_letter(int c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static int count_letters(const char *begin, const char *end) {
    int count = 0;
    for (const char *c = begin; c < end && count <= KT_MAX_RANK; c++)
        count += is_letter(*c);
    return count;
}

/* Reads a term in which an ellipsis stands for `hidden` axes. */
static term parse_term(kt_graph *g, const char *begin, const char *end, int hidden) {
    term t = {0};
    for (const char *c = begin; c < end; c++) {
        if (is_letter(*c)) {
            append_name(g, &t, *c);
        } else if (strncmp(c, "...", 3) == 0) {
            for (int name = hidden; name > 0; name--)
                append_name(g, &t, name);
            c += 2;
        } else if (*c != ' ') {
            ir_fail(g,
                    "the equation must be like 'ij,jk->ik', with letters and '...' in its terms");
        }
    }
    return t;
}

/* Without "->": the ellipsis, then the letters that stand once, in alphabetical order. */
static term implicit_result(kt_graph *g, const term inputs[2], int hidden) {
    term result = {0};
    for (int name = hidden; name > 0; name--)
        append_name(g, &result, name);
    for (int name = 'A'; name <= 'z'; name++)
        if ((find_name(&inputs[0], name) < 0) != (find_name(&inputs[1], name) < 0))
            append_name(g, &result, name);
    return result;
}

/* Fills in the terms of the two operands, and returns the result's. */
static term parse_equation(kt_graph *g, const char *equation, kt_tensor *const operands[2],
                           term inputs[2]) {
    const char *end = equation + strlen(equation), *arrow = strstr(equation, "->");
    const char *comma = strchr(equation, ',');
    if (!comma || (arrow && arrow < comma)) {
        ir_fail(g, "the equation '%s' needs two terms", equation);
        return (term){0};
    }
    const char *begins[] = {equation, comma + 1}, *ends[] = {comma, arrow ? arrow : end};
    int most_hidden = 0;
    for (int side = 0; side < 2; side++) {
        int rank = operands[side]->type.rank,
            hidden = rank - count_letters(begins[side], ends[side]);
        inputs[side] = parse_term(g, begins[side], ends[side], hidden);
        if (inputs[side].rank != rank)
            ir_fail(g, "term %d of '%s' does not fit rank %d", side + 1, equation, rank);
        most_hidden = MAX(most_hidden, hidden);
    }
    if (!arrow) return implicit_result(g, inputs, most_hidden);
    term result = parse_term(g, arrow + 2, end, most_hidden);
    if (most_hidden && find_name(&result, 1) < 0) ir_fail(g, "the result lacks the ellipsis");
    return result;
}

/* Takes an axis out of an operand by summing over it, which is only a view if its size is 1. */
static void remove_axis(kt_tensor **x, term *t, int axis) {
    ir_type type = (*x)->type;
    bool is_single = type.dims[axis] == 1;
    for (int i = axis; i < t->rank - 1; i++) {
        t->names[i] = t->names[i + 1];
        type.dims[i] = type.dims[i + 1];
    }
    t->rank--;
    *x = is_single ? ir_reshape(*x, (kt_ints){t->rank, type.dims})
                   : ir_reduce(OP_add, *x, KT_AXES(axis));
}

/* A dot has neither axes that broadcast nor sums over one side alone, so those go first. */
static void remove_lone_axes(kt_tensor *operands[2], term inputs[2], const term *result) {
    for (int side = 0; side < 2; side++) {
        for (int axis = inputs[side].rank - 1; axis >= 0; axis--) {
            int there = find_name(&inputs[!side], inputs[side].names[axis]);
            if (there >= 0 && operands[side]->type.dims[axis] == 1 &&
                operands[!side]->type.dims[there] != 1)
                remove_axis(&operands[side], &inputs[side], axis);
        }
    }
    for (int side = 0; side < 2; side++) {
        for (int axis = inputs[side].rank - 1; axis >= 0; axis--) {
            int name = inputs[side].names[axis];
            if (find_name(&inputs[!side], name) < 0 && find_name(result, name) < 0)
                remove_axis(&operands[side], &inputs[side], axis);
        }
    }
}

static kt_tensor *einsum(const char *equation, kt_tensor *x, kt_tensor *y) {
    kt_graph *g = x->graph;
    kt_tensor *operands[] = {x, y};
    term inputs[2] = {0}, result = parse_equation(g, equation, operands, inputs);
    for (int axis = 0; axis < result.rank; axis++) {
        int name = result.names[axis];
        if (find_name(&inputs[0], name) < 0 && find_name(&inputs[1], name) < 0)
            ir_fail(g, "no operand has the result's '%c'", name);
    }
    if (ir_failed(g)) return &g->poison;
    remove_lone_axes(operands, inputs, &result);

    operand sides[2] = {{operands[0]}, {operands[1]}};
    for (int side = 0; side < 2; side++) {
        for (int axis = 0; axis < inputs[side].rank; axis++) {
            int name = inputs[side].names[axis], kept = find_name(&result, name);
            sides[side].labels[axis] = kept >= 0 ? kept : result.rank + find_name(&inputs[0], name);
        }
    }
    return contract(&sides[0], &sides[1], result.rank);
}

kt_tensor *kt_einsum(const char *equation, kt_tensor *x, kt_tensor *y) {
    API_OP(x, y);
    return equation ? einsum(equation, x, y) : ir_fail(g, "the equation is NULL");
}

kt_tensor *kt_matmul(kt_tensor *x, kt_tensor *y) {
    API_OP(x, y);
    int x_rank = x->type.rank, y_rank = y->type.rank;
    if (!x_rank || !y_rank) return ir_fail(g, "a scalar is no matrix or vector");
    if (x_rank <= 2 && y_rank <= 2) return contract_axes(x, x_rank - 1, y, 0, 0);
    /* Einsum would let an inner size of 1 broadcast. */
    kt_dim x_inner = x->type.dims[x_rank - 1], y_inner = y->type.dims[MAX(y_rank - 2, 0)];
    ir_require_equal(g, x_inner, y_inner, "the inner sizes");
    if (x_rank == 1) return einsum("k,...kj->...j", x, y);
    return einsum(y_rank == 1 ? "...k,k->..." : "...ik,...kj->...ij", x, y);
}
