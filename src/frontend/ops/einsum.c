/* Einsum: reads an equation, and joins the operands two at a time, each pair by one dot. */
#include <inttypes.h>
#include <string.h>

#include "frontend/formula.h"
#include "frontend/ops/einsum_order.h"
#include "keratin/linalg.h"

enum { MAX_OPERANDS = 256 };

/* Labels. The axes under an ellipsis count up to FIRST_LETTER; then come A to Z, and a to z. */

enum { FIRST_LETTER = KT_MAX_RANK };

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
_Static_assert(FIRST_LETTER + sizeof letters - 1 <= LABEL_COUNT, "each label needs a bit");

static label_set only(int label) {
    return (label_set)1 << label;
}

/* A tensor, with a label for each axis. */
typedef struct {
    kt_tensor *tensor;
    int rank;
    unsigned char labels[KT_MAX_RANK];
} term;

static label_set labels_of(const term *t) {
    label_set set = 0;
    for (int axis = 0; axis < t->rank; axis++)
        set |= only(t->labels[axis]);
    return set;
}

/* The first axis that has the label, or -1. */
static int axis_of(const term *t, int label) {
    for (int axis = 0; axis < t->rank; axis++)
        if (t->labels[axis] == label) return axis;
    return -1;
}

static void append_label(kt_graph *g, term *t, int label) {
    if (t->rank == KT_MAX_RANK)
        ir_fail(g, "the rank would be above the limit of %d", KT_MAX_RANK);
    else
        t->labels[t->rank++] = label;
}

static void remove_label(term *t, int axis) {
    memmove(t->labels + axis, t->labels + axis + 1, --t->rank - axis);
}

/* Reading the equation */

static int count_letters(const char *begin, const char *end) {
    int count = 0;
    for (const char *c = begin; c < end && count <= KT_MAX_RANK; c++)
        count += strchr(letters, *c) != NULL;
    return count;
}

/* Reads a term in which an ellipsis stands for `hidden` axes. */
static term parse_term(kt_graph *g, const char *begin, const char *end, int hidden) {
    term t = {0};
    bool has_ellipsis = false;
    for (const char *c = begin; c < end && !ir_failed(g); c++) {
        const char *letter = strchr(letters, *c);
        if (letter) {
            append_label(g, &t, FIRST_LETTER + (int)(letter - letters));
        } else if (strncmp(c, "...", 3) == 0 && !has_ellipsis) {
            for (int label = FIRST_LETTER - hidden; label < FIRST_LETTER; label++)
                append_label(g, &t, label);
            has_ellipsis = true;
            c += 2;
        } else if (*c != ' ') {
            ir_fail(g,
                    "the equation must be like 'ij,jk->ik', with letters and '...' in its terms");
        }
    }
    return t;
}

/* Without "->": the ellipsis, then the letters that stand once, in alphabetical order. */
static term implicit_result(kt_graph *g, const size_t uses[LABEL_COUNT]) {
    term result = {0};
    for (int label = 0; label < LABEL_COUNT; label++)
        if (label < FIRST_LETTER ? uses[label] : uses[label] == 1) append_label(g, &result, label);
    return result;
}

static term explicit_result(kt_graph *g, const char *written, const size_t uses[LABEL_COUNT]) {
    int hidden = 0;
    for (int label = 0; label < FIRST_LETTER; label++)
        hidden += uses[label] != 0;
    term result = parse_term(g, written, written + strlen(written), hidden);
    for (int axis = 0; axis < result.rank; axis++) {
        int label = result.labels[axis];
        if (!uses[label])
            ir_fail(g, "no operand has the result's '%c'", letters[label - FIRST_LETTER]);
        else if (axis_of(&result, label) != axis)
            ir_fail(g, "the result repeats '%c'", letters[label - FIRST_LETTER]);
    }
    return result;
}

/* Fills in a term for each operand, and returns the result's. */
static term parse_equation(kt_graph *g, const char *equation, kt_list operands, term *terms) {
    const char *arrow = strstr(equation, "->"), *begin = equation;
    const char *last = arrow ? arrow : equation + strlen(equation);
    size_t uses[LABEL_COUNT] = {0};
    for (size_t i = 0; i < operands.count; i++) {
        const char *comma = memchr(begin, ',', last - begin), *end = comma ? comma : last;
        if ((comma != NULL) != (i + 1 < operands.count))
            ir_fail(g, "the equation '%s' needs as many terms as operands, which is %zu", equation,
                    operands.count);
        int rank = operands.items[i]->type.rank;
        terms[i] = parse_term(g, begin, end, rank - count_letters(begin, end));
        terms[i].tensor = operands.items[i];
        if (terms[i].rank != rank)
            ir_fail(g, "term %zu of '%s' does not fit rank %d", i + 1, equation, rank);
        if (ir_failed(g)) return (term){0};
        for (int axis = 0; axis < rank; axis++)
            uses[terms[i].labels[axis]]++;
        begin = end + 1;
    }
    return arrow ? explicit_result(g, arrow + 2, uses) : implicit_result(g, uses);
}

/* What a dot cannot do, and so comes first: diagonals, broadcasting, and sums over one operand */

/* Gives the tensor the axes of `order`, which has the same labels. */
static void reorder(term *t, const term *order) {
    int64_t axes[KT_MAX_RANK];
    for (int axis = 0; axis < order->rank; axis++)
        axes[axis] = axis_of(t, order->labels[axis]);
    t->tensor = ir_transpose(t->tensor, (kt_ints){order->rank, axes});
    memcpy(t->labels, order->labels, sizeof t->labels);
}

/* Replaces two axes by their diagonal, as the last axis. Laid out in rows that are one longer, a
 * matrix has its diagonal in the first column. */
static void take_diagonal(term *t, int first, int second) {
    kt_tensor *x = t->tensor;
    kt_graph *g = x->graph;
    kt_dim size = x->type.dims[first], shape[KT_MAX_RANK];
    ir_require_equal(g, size, x->type.dims[second], "the sizes of a letter that a term repeats");
    int64_t order[KT_MAX_RANK], before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    int others = 0;
    for (int axis = 0; axis < t->rank; axis++) {
        if (axis == first || axis == second) continue;
        shape[others] = x->type.dims[axis];
        order[others++] = axis;
    }
    order[others] = first;
    order[others + 1] = second;
    shape[others] = dim_mul(&g->dims, size, size);
    x = ir_reshape(ir_transpose(x, (kt_ints){t->rank, order}), (kt_ints){others + 1, shape});
    after[others] = size;
    x = ir_pad(x, ir_number_like(x, 0), (kt_ints){others + 1, before}, (kt_ints){others + 1, after},
               KT_EMPTY);
    shape[others] = size;
    shape[others + 1] = dim_add(&g->dims, size, 1);
    x = ir_slice_axis(ir_reshape(x, (kt_ints){t->rank, shape}), others + 1, 0, 1);
    t->tensor = ir_reshape(x, (kt_ints){others + 1, shape});

    int label = t->labels[first];
    remove_label(t, second);
    remove_label(t, first);
    append_label(g, t, label);
}

static void take_diagonals(term *t) {
    for (int axis = 1; axis < t->rank; axis++) {
        int first = axis_of(t, t->labels[axis]);
        if (first == axis) continue;
        take_diagonal(t, first, axis);
        axis = 0;
    }
}

/* The size of each label, which is 1 only if no operand has another. */
static void find_sizes(kt_graph *g, const term *terms, size_t count, kt_dim sizes[LABEL_COUNT]) {
    for (int label = 0; label < LABEL_COUNT; label++)
        sizes[label] = 1;
    for (const term *t = terms; t < terms + count; t++) {
        for (int axis = 0; axis < t->rank; axis++) {
            int label = t->labels[axis];
            kt_dim size = t->tensor->type.dims[axis], known = sizes[label];
            if (size == 1 || size == known) continue;
            if (known == 1 || !dim_is_constant(known))
                sizes[label] = size;
            else if (label >= FIRST_LETTER && dim_is_constant(size))
                ir_fail(g, "the sizes of '%c' differ: %" PRId64 " and %" PRId64,
                        letters[label - FIRST_LETTER], known, size);
        }
    }
}

/* Sums over the axes with these labels. For a size of 1 that is only a view. */
static void sum_over(term *t, label_set labels) {
    axis_set axes = 0;
    bool is_view = true;
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        if (!(labels & only(t->labels[axis]))) continue;
        axes |= 1U << axis;
        is_view &= t->tensor->type.dims[axis] == 1;
        remove_label(t, axis);
    }
    int64_t storage[KT_MAX_RANK];
    t->tensor = is_view ? formula_squeeze(t->tensor, axes)
                        : ir_reduce(OP_add, t->tensor, formula_list_axes(axes, storage));
}

static label_set broadcast_labels(const term *t, const kt_dim sizes[LABEL_COUNT]) {
    label_set set = 0;
    for (int axis = 0; axis < t->rank; axis++)
        if (t->tensor->type.dims[axis] == 1 && sizes[t->labels[axis]] != 1)
            set |= only(t->labels[axis]);
    return set;
}

/* Joining */

static einsum_problem problem_of(const kt_graph *g, const term *result,
                                 const kt_dim sizes[LABEL_COUNT]) {
    enum { LARGEST_GUESS = 1024 }; /* for an open size, whose maximum may be far above its use */
    einsum_problem p = {.result = labels_of(result)};
    for (int label = 0; label < LABEL_COUNT; label++) {
        int64_t most = dim_highest(&g->dims, sizes[label]);
        p.sizes[label] = (double)(dim_is_constant(sizes[label]) ? most : MIN(most, LARGEST_GUESS));
    }
    return p;
}

/* The labels that stay, in the order in which a and b have them. */
static term product_term(kt_graph *g, const term *a, const term *b, label_set kept) {
    term product = {0};
    for (int axis = 0; axis < a->rank + b->rank; axis++) {
        int label = axis < a->rank ? a->labels[axis] : b->labels[axis - a->rank];
        if (kept & only(label) && axis_of(&product, label) < 0) append_label(g, &product, label);
    }
    return product;
}

static kt_tensor *contract(const term *a, const term *b, const term *product) {
    const term *sides[] = {a, b};
    int64_t labels[2][KT_MAX_RANK];
    for (int side = 0; side < 2; side++) {
        for (int axis = 0; axis < sides[side]->rank; axis++) {
            int label = sides[side]->labels[axis], kept = axis_of(product, label);
            labels[side][axis] = kept >= 0 ? kept : product->rank + axis_of(a, label);
        }
    }
    return ir_dot(a->tensor, (kt_ints){a->rank, labels[0]}, b->tensor,
                  (kt_ints){b->rank, labels[1]}, product->rank);
}

static kt_tensor *einsum(kt_graph *g, const char *equation, kt_list operands) {
    if (!equation) return ir_fail(g, "the equation is NULL");
    size_t count = operands.count;
    term terms[MAX_OPERANDS], result = parse_equation(g, equation, operands, terms);
    for (size_t i = 0; i < count && !ir_failed(g); i++)
        take_diagonals(&terms[i]);
    if (ir_failed(g)) return &g->poison;

    kt_dim sizes[LABEL_COUNT];
    label_set labels[MAX_OPERANDS];
    find_sizes(g, terms, count, sizes);
    einsum_problem p = problem_of(g, &result, sizes);
    for (size_t i = 0; i < count; i++) {
        sum_over(&terms[i], broadcast_labels(&terms[i], sizes));
        labels[i] = labels_of(&terms[i]);
    }
    label_set needed = p.result | einsum_shared_labels(labels, count);
    for (size_t i = 0; i < count; i++) {
        sum_over(&terms[i], ~needed);
        labels[i] &= needed;
    }
    if (count == 1) reorder(&terms[0], &result);

    for (; count > 1 && !ir_failed(g); count--) {
        einsum_pair next = einsum_next_pair(&p, labels, count);
        size_t i = next.first, j = next.second;
        labels[i] = next.kept;
        term product = count == 2 ? result : product_term(g, &terms[i], &terms[j], labels[i]);
        product.tensor = contract(&terms[i], &terms[j], &product);
        terms[i] = product;
        terms[j] = terms[count - 1];
        labels[j] = labels[count - 1];
    }
    return ir_unless_failed(terms[0].tensor);
}

kt_tensor *kt_einsum(const char *equation, kt_tensor *x, kt_tensor *y) {
    API_OP(x, y);
    return einsum(g, equation, KT_LIST(x, y));
}

kt_tensor *kt_einsum_list(const char *equation, kt_list operands) {
    API_BEGIN(NULL, operands);
    if (call.poison) return call.poison;
    if (operands.count > MAX_OPERANDS)
        return ir_fail(g, "takes at most %d operands, not %zu", MAX_OPERANDS, operands.count);
    operands = api_read_list(g, operands);
    if (ir_failed(g)) return &g->poison;
    kt_tensor *first = operands.items[0], *wide[MAX_OPERANDS];
    if (operands.count <= 2 || !dtype_is_half(first->type.dtype))
        return einsum(g, equation, operands);

    /* A product on the way may overflow a half where the result does not. */
    for (size_t i = 0; i < operands.count; i++)
        wide[i] = formula_float_like(operands.items[i], first);
    return ir_cast(einsum(g, equation, (kt_list){operands.count, wide}), first->type.dtype);
}
