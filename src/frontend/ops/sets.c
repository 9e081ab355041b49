/* Distinct elements and sets. Sorting brings equal elements together, as a run. */
#include "frontend/data_sizes.h"
#include "frontend/formula.h"
#include "frontend/scan.h"
#include "keratin/measured.h"

static kt_tensor *flattened(kt_tensor *x) {
    return ir_reshape(x, KT_SHAPE(ir_element_count(x->graph, &x->type)));
}

static kt_tensor *counting(kt_graph *g, kt_dim length) {
    return ir_iota(g, (ir_type){KT_I64, 1, {length}}, 0);
}

static kt_tensor *is_number(kt_tensor *x) {
    return equals(x, x);
}

/* Puts element i at position order[i]. */
static kt_tensor *unpermuted(kt_tensor *x, kt_tensor *order) {
    return ir_scatter(OP_identity, ir_full(x->graph, x->type, 0), order, x, 0);
}

/* The order of the rows of a matrix, by stable sorts from the last column to the first. */
static kt_tensor *order_of_rows(kt_tensor *rows) {
    kt_graph *g = rows->graph;
    if (rows->type.dims[1] == 1) return ir_argsort(flattened(rows), 0, false);
    kt_tensor *given = counting(g, rows->type.dims[0]);
    kt_tensor *columns = ir_transpose(rows, KT_AXES(1, 0));
    scan_builder scan = scan_begin(g);
    kt_tensor *order = scan_add_carry(&scan, given);
    kt_tensor *keys = ir_gather(scan_add_sequence(&scan, columns), order, 0);
    scan_add_next(&scan, ir_gather(order, ir_argsort(keys, 0, false), 0));
    return ir_result(scan_end(&scan, rows->type.dims[1], true), 0);
}

typedef struct {
    kt_tensor *order;    /* of the rows */
    kt_tensor *is_first; /* of its run, in that order */
    kt_tensor *numbers;  /* of each row's run, in the given order */
} runs;

static runs find_runs(kt_tensor *rows) {
    kt_tensor *order = order_of_rows(rows), *place = counting(rows->graph, rows->type.dims[0]);
    kt_tensor *own = ir_gather(rows, order, 0);
    kt_tensor *previous = ir_gather(rows, ir_gather(order, plus(place, -1), 0), 0);
    kt_tensor *differs = ir_binary(OP_bit_and, ir_binary(OP_not_equal, own, previous),
                                   ir_binary(OP_bit_or, is_number(own), is_number(previous)));
    kt_tensor *is_first = ir_binary(OP_bit_or, ir_reduce(OP_max, differs, KT_AXES(1)),
                                    ir_unary(OP_bit_not, truth(place)));
    kt_tensor *numbers = plus(ir_cumulative(OP_add, ir_cast(is_first, KT_I64), 0), -1);
    return (runs){order, is_first, unpermuted(numbers, order)};
}

/* A row for each slice along the axis. */
static kt_tensor *as_rows(kt_tensor *x, int along) {
    int64_t order[KT_MAX_RANK] = {along};
    for (int axis = 1; axis < x->type.rank; axis++)
        order[axis] = axis <= along ? axis - 1 : axis;
    x = ir_transpose(x, (kt_ints){x->type.rank, order});
    kt_dim width = dim_product(&x->graph->dims, x->type.dims + 1, MAX(x->type.rank - 1, 0));
    return ir_reshape(x, KT_SHAPE(x->type.dims[0], width));
}

static kt_unique_result distinct_slices(kt_tensor *x, int axis, bool is_sorted) {
    kt_graph *g = x->graph;
    runs r = find_runs(as_rows(x, axis));
    kt_tensor *firsts = ir_gather(r.order, true_positions(r.is_first, x->type.dims[axis]), 0);
    kt_tensor *inverse = r.numbers;
    if (!is_sorted) {
        kt_tensor *by_age = ir_argsort(firsts, 0, false);
        inverse = ir_gather(unpermuted(counting(g, firsts->type.dims[0]), by_age), inverse, 0);
        firsts = ir_gather(firsts, by_age, 0);
    }
    kt_tensor *zeros = ir_full(g, firsts->type, 0);
    kt_tensor *counts = ir_scatter(OP_add, zeros, inverse, ir_full(g, inverse->type, 1), 0);
    return (kt_unique_result){ir_gather(x, firsts, axis), firsts, inverse, counts};
}

kt_unique_result kt_unique(kt_tensor *x, const kt_unique_options *options) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return (kt_unique_result){call.poison, call.poison, call.poison, call.poison};
    API_READ(x);
    API_OPTIONS(kt_unique_options, given, options);
    if (!is_given(given.axis)) x = flattened(x);
    kt_unique_result found =
        distinct_slices(x, api_optional_axis(g, given.axis, 0, x->type.rank), !given.unsorted);
    kt_tensor *poison = &g->poison;
    return ir_failed(g) ? (kt_unique_result){poison, poison, poison, poison} : found;
}

/* Sets */

static kt_tensor *together(kt_tensor *a, kt_tensor *b) {
    return ir_concatenate(KT_LIST(flattened(a), flattened(b)), 0);
}

static kt_tensor *distinct(kt_tensor *vector) {
    return distinct_slices(vector, 0, true).values;
}

/* A run of the two together is in the set if any of its elements came from there. */
static kt_tensor *is_member(kt_tensor *x, kt_tensor *set) {
    kt_graph *g = x->graph;
    kt_tensor *both = together(x, set), *numbers = find_runs(as_rows(both, 0)).numbers;
    kt_dim asked = ir_element_count(g, &x->type), known = ir_element_count(g, &set->type);
    kt_tensor *none = ir_full(g, (ir_type){KT_BOOL, 1, {both->type.dims[0]}}, false);
    kt_tensor *is_in_set = ir_scatter(OP_identity, none, ir_slice_axis(numbers, 0, asked, known),
                                      ir_full(g, (ir_type){KT_BOOL, 1, {known}}, true), 0);
    kt_tensor *found = ir_gather(is_in_set, ir_slice_axis(numbers, 0, 0, asked), 0);
    return ir_binary(OP_bit_and, ir_reshape(found, ir_shape(x)), is_number(x));
}

/* The elements of x that are in the set, or those that are not. */
static kt_tensor *filtered(kt_tensor *x, kt_tensor *set, bool keeps_members) {
    x = flattened(x);
    kt_tensor *is_kept = equals(is_member(x, set), ir_number(x->graph, KT_BOOL, keeps_members));
    return ir_gather(x, true_positions(is_kept, x->type.dims[0]), 0);
}

kt_tensor *kt_isin(kt_tensor *x, kt_tensor *set) {
    API_OP(x, set);
    return is_member(x, set);
}

kt_tensor *kt_set_union(kt_tensor *a, kt_tensor *b) {
    API_OP(a, b);
    return distinct(together(a, b));
}

kt_tensor *kt_set_intersection(kt_tensor *a, kt_tensor *b) {
    API_OP(a, b);
    return distinct(filtered(a, b, true));
}

kt_tensor *kt_set_difference(kt_tensor *a, kt_tensor *b) {
    API_OP(a, b);
    return distinct(filtered(a, b, false));
}

kt_tensor *kt_set_symmetric_difference(kt_tensor *a, kt_tensor *b) {
    API_OP(a, b);
    kt_tensor *only_in_a = filtered(a, b, false);
    return distinct(together(only_in_a, filtered(b, a, false)));
}
