/* Connectionist temporal classification, as scans over time on log probabilities.
 *
 * A step past the end of a row is made a certain blank, which changes neither the probability of
 * any label nor its decoding, so that no scan needs a mask. */
#include "keratin/ctc.h"

#include <inttypes.h>
#include <math.h>

#include "frontend/formula.h"
#include "frontend/lists.h"
#include "frontend/ops/prim.h"
#include "keratin/settings.h"

/* Stands for log 0. Unlike -infinity, it keeps differences and gradients finite. */
#define IMPOSSIBLE (-1e30)

enum { DEFAULT_BEAM_WIDTH = 100 };

/* Tools */

static kt_tensor *is_possible(kt_tensor *log_p) {
    return ir_binary(OP_less, ir_number_like(log_p, IMPOSSIBLE / 2), log_p);
}

static kt_tensor *index_of(kt_graph *g, kt_dim value) {
    return ir_size(g, KT_I64, value);
}

static kt_tensor *positions(const kt_tensor *x, int axis) {
    return ir_iota(x->graph, ir_type_of(x->graph, KT_I64, ir_shape(x)), axis);
}

static kt_tensor *with_axis(kt_tensor *x, int axis) {
    return ir_keep_axes(x, KT_AXES(axis));
}

/* Merges two neighbouring axes. */
static kt_tensor *merged(kt_tensor *x, int first) {
    ir_type type = x->type;
    type.dims[first + 1] = dim_mul(&x->graph->dims, type.dims[first], type.dims[first + 1]);
    for (int axis = first; axis + 1 < type.rank; axis++)
        type.dims[axis] = type.dims[axis + 1];
    return ir_reshape(x, (kt_ints){MAX(type.rank - 1, 0), type.dims});
}

/* Where `columns`, of shape [batch, m], are in a flattened [batch, width]. */
static kt_tensor *flat_places(kt_tensor *columns, kt_dim width) {
    return add(multiply(positions(columns, 0), index_of(columns->graph, width)), columns);
}

/* result[..., b, j] = x[..., b, columns[b, j]] */
static kt_tensor *take(kt_tensor *x, kt_tensor *columns) {
    int rows = MAX(x->type.rank - 2, 0);
    return ir_gather(merged(x, rows), flat_places(columns, x->type.dims[rows + 1]), rows);
}

/* Moves each row of a matrix to the right, bringing in `fill`. */
static kt_tensor *delayed(kt_tensor *x, int steps, kt_tensor *fill) {
    kt_tensor *padded = ir_pad(x, fill, KT_INTS(0, steps), KT_INTS(0, 0), KT_EMPTY);
    return ir_slice_axis(padded, 1, 0, x->type.dims[1]);
}

static kt_tensor *log_add(kt_list terms) {
    kt_tensor *largest = terms.items[0], *sum = NULL;
    for (size_t i = 1; i < terms.count; i++)
        largest = ir_binary(OP_max, largest, terms.items[i]);
    largest = ir_unary(OP_stop_gradient, largest);
    FOR_EACH (term, terms) {
        kt_tensor *share = ir_unary(OP_exp, subtract(*term, largest));
        sum = sum ? add(sum, share) : share;
    }
    return add(largest, ir_unary(OP_log, sum));
}

/* Makes the parameters of a scan's body: the time, then one for each operand. */
static kt_list step_parameters(kt_tensor **parameters, kt_list operands, size_t carry_count) {
    kt_graph *g = operands.items[0]->graph;
    parameters[0] = ir_parameter(g, (ir_type){.dtype = KT_I64}, NULL);
    for (size_t i = 0; i < operands.count; i++) {
        const ir_type *type = &operands.items[i]->type;
        int skipped = i >= carry_count && type->rank;
        kt_ints shape = {type->rank - skipped, type->dims + skipped};
        parameters[1 + i] = ir_parameter(g, ir_type_of(g, type->dtype, shape), NULL);
    }
    return (kt_list){1 + operands.count, parameters};
}

/* The last operand is a sequence. */
static kt_tensor *scan_over_time(kt_list operands, size_t carry_count, kt_list parameters,
                                 kt_list results, bool reverse) {
    kt_graph *g = operands.items[0]->graph;
    const ir_region *body =
        ir_close_region(g, parameters.items[0]->id, parameters, results, KT_NO_TENSORS);
    return ir_scan(g, LAST(operands)->type.dims[0], carry_count, operands, body, reverse);
}

/* Inputs */

/* As i64 [batch, 1]. */
static kt_tensor *checked_lengths(kt_tensor *lengths, kt_dim batch, kt_dim longest,
                                  const char *message) {
    kt_graph *g = lengths->graph;
    const ir_type *type = &lengths->type;
    if (type->rank != 1 && (type->rank != 2 || type->dims[1] != 1))
        return ir_fail(g, "lengths must be [batch] or [batch, 1], not %s", TYPE_TEXT(lengths));
    ir_require_equal(g, type->dims[0], batch, "the batch sizes");
    lengths = formula_checked_index(lengths, dim_add(&g->dims, longest, 1), message);
    return ir_reshape(ir_cast(lengths, KT_I64), KT_SHAPE(batch, 1));
}

typedef struct {
    kt_tensor *log_p;   /* [time, batch, classes] */
    kt_tensor *lengths; /* [batch, 1] */
    kt_tensor *blank;
} predictions;

typedef struct {
    bool from_logits, rescale;
    double blank;
} encoding;

static kt_tensor *log_probabilities(kt_tensor *x, encoding how) {
    const axis_set classes = 1U << 2;
    if (how.from_logits) return how.rescale ? formula_log_softmax(x, classes) : x;
    kt_tensor *p = plus(x, kt_epsilon(x->graph));
    return ir_unary(OP_log, how.rescale ? divide(p, formula_reduce(OP_add, p, classes)) : p);
}

static kt_tensor *blank_class(kt_graph *g, double index, kt_dim classes) {
    if (index != trunc(index) || fabs(index) > INT32_MAX)
        return ir_fail(g, "%g is no class for the blank", index);
    kt_dim blank = (kt_dim)index;
    ir_require_at_least(g, classes, blank < 0 ? -blank : blank + 1, "the number of classes");
    return index_of(g, blank < 0 ? dim_add(&g->dims, classes, blank) : blank);
}

static predictions read_predictions(kt_tensor *y_pred, kt_tensor *input_length, encoding how) {
    kt_graph *g = y_pred->graph;
    const kt_dim *sizes = y_pred->type.dims;
    formula_require_rank(y_pred, 3, "y_pred");
    predictions in;
    in.blank = blank_class(g, how.blank, sizes[2]);
    in.lengths =
        checked_lengths(input_length, sizes[0], sizes[1], "an input length is out of range");

    kt_tensor *x = ir_transpose(formula_float(y_pred), KT_AXES(1, 0, 2));
    kt_tensor *is_inside = ir_binary(OP_less, positions(x, 0), in.lengths);
    x = where_else(is_inside, x, 1); /* padding may hold anything, NaN too */
    kt_tensor *log_p = at_least(log_probabilities(x, how), IMPOSSIBLE);
    kt_tensor *is_blank = equals(positions(x, 2), in.blank);
    in.log_p = ir_select(is_inside, log_p, where_else(is_blank, ir_number_like(x, 0), IMPOSSIBLE));
    return in;
}

/* The cost */

/* The states of an alignment: the labels, with a blank before, between and after them. */
static kt_tensor *alignment_states(kt_tensor *y_true, kt_tensor *lengths, kt_dim label_count,
                                   const predictions *in) {
    kt_tensor *is_label = ir_binary(OP_less, positions(y_true, 1), lengths);
    kt_tensor *labels = only_where(is_label, y_true);
    labels = ir_cast(formula_checked_index(labels, label_count, "a label is out of range"), KT_I64);
    return ir_pad(labels, in->blank, KT_INTS(0, 1), KT_INTS(0, 1), KT_INTS(0, 1));
}

/* The log probability of being in each state after the last step. */
static kt_tensor *forward_pass(kt_tensor *states, const predictions *in) {
    kt_tensor *never = ir_number_like(in->log_p, IMPOSSIBLE);
    kt_tensor *is_first = equals(positions(states, 1), ir_number_like(states, 0));
    kt_tensor *start = ir_select(is_first, ir_number_like(never, 0), never);
    /* A blank can be skipped only between labels that differ. */
    kt_tensor *must_pass_blank = equals(states, delayed(states, 2, in->blank));

    kt_list operands = KT_LIST(start, take(in->log_p, states));
    kt_list parameters = step_parameters((kt_tensor *[3]){0}, operands, 1);
    kt_tensor *stayed = parameters.items[1], *emitted = parameters.items[2];
    kt_tensor *moved = delayed(stayed, 1, never);
    kt_tensor *skipped = ir_select(must_pass_blank, never, delayed(stayed, 2, never));
    kt_tensor *next = add(log_add(KT_LIST(stayed, moved, skipped)), emitted);
    return ir_result(scan_over_time(operands, 1, parameters, KT_LIST(next), false), 0);
}

static kt_tensor *label_lengths(kt_tensor *y_true, kt_tensor *lengths, const predictions *in) {
    kt_graph *g = y_true->graph;
    if (!formula_require_rank(y_true, 2, "y_true")) return &g->poison;
    kt_dim batch = in->lengths->type.dims[0];
    ir_require_equal(g, y_true->type.dims[0], batch, "the batch sizes");
    return checked_lengths(lengths, batch, y_true->type.dims[1], "a label length is out of range");
}

/* As [batch, 1]. Labels are below `label_count`. */
static kt_tensor *cost(kt_tensor *y_true, kt_tensor *lengths, kt_dim label_count,
                       const predictions *in) {
    if (ir_failed(y_true->graph)) return &y_true->graph->poison;
    kt_tensor *log_p = forward_pass(alignment_states(y_true, lengths, label_count, in), in);
    kt_tensor *last = times(lengths, 2), *on_blank = take(log_p, last);
    kt_tensor *on_label = take(delayed(log_p, 1, ir_number_like(log_p, IMPOSSIBLE)), last);
    kt_tensor *total = log_add(KT_LIST(on_blank, on_label));
    kt_tensor *is_impossible = ir_binary(OP_less, total, ir_number_like(total, IMPOSSIBLE / 2));
    return ir_select(is_impossible, ir_number_like(total, INFINITY), ir_unary(OP_neg, total));
}

kt_tensor *kt_ctc_batch_cost(kt_tensor *y_true, kt_tensor *y_pred, kt_tensor *input_length,
                             kt_tensor *label_length) {
    API_OP(y_true, y_pred, input_length, label_length);
    predictions in =
        read_predictions(y_pred, input_length, (encoding){.rescale = true, .blank = -1});
    kt_tensor *lengths = label_lengths(y_true, label_length, &in);
    lengths = ir_check(lengths, ir_binary(OP_less_equal, lengths, in.lengths),
                       "a label is longer than its input");
    kt_dim label_count = dim_sub(&g->dims, y_pred->type.dims[2], 1);
    return ir_cast(cost(y_true, lengths, label_count, &in), y_pred->type.dtype);
}

kt_tensor *kt_ctc_loss(kt_tensor *target, kt_tensor *output, kt_tensor *target_length,
                       kt_tensor *output_length, const kt_ctc_loss_options *options) {
    API_OP(target, output, target_length, output_length);
    API_OPTIONS(kt_ctc_loss_options, given, options);
    encoding how = {.from_logits = true, .rescale = true, .blank = (double)given.mask_index};
    predictions in = read_predictions(output, output_length, how);
    kt_tensor *lengths = label_lengths(target, target_length, &in);
    kt_tensor *costs = cost(target, lengths, output->type.dims[2], &in);
    return ir_cast(formula_squeeze(costs, 1U << 1), output->type.dtype);
}

/* Decoding */

/* Moves the kept labels of each row to its front, and fills the rest with -1. */
static kt_tensor *compacted(kt_tensor *labels, kt_tensor *is_kept) {
    return take(where_else(is_kept, labels, -1), ir_argsort(ir_cast(is_kept, KT_I32), 1, true));
}

static kt_tensor *without(kt_tensor *labels, kt_tensor *filler) {
    return compacted(labels, ir_binary(OP_not_equal, labels, filler));
}

/* Compacts each label that is neither `filler` nor equal to the one before it. */
static kt_tensor *collapsed(kt_tensor *labels, kt_tensor *filler) {
    kt_tensor *is_new = ir_binary(OP_not_equal, labels, delayed(labels, 1, filler));
    return compacted(labels,
                     ir_binary(OP_bit_and, is_new, ir_binary(OP_not_equal, labels, filler)));
}

static kt_ctc_decode_result decode_greedily(const predictions *in, bool every_step) {
    kt_graph *g = in->log_p->graph;
    kt_tensor *best = ir_transpose(prim_arg_extreme(OP_max, in->log_p, 2), KT_AXES(1, 0));
    kt_tensor *total = ir_reduce(OP_add, ir_reduce(OP_max, in->log_p, KT_AXES(2)), KT_AXES(0));
    kt_tensor *path = every_step ? without(best, in->blank) : collapsed(best, in->blank);
    kt_list paths = ir_keep_list(g, KT_LIST(path));
    return (kt_ctc_decode_result){paths, with_axis(ir_unary(OP_neg, total), 1)};
}

/* A beam is the likeliest prefixes so far, best first, as these [batch, width] tensors. A prefix is
 * known by a 64-bit hash, so that a step's work does not grow with its length. */
enum {
    ON_BLANK,   /* the log probability of its alignments that end on a blank */
    ON_LABEL,   /* and of those that end on its last label */
    LAST_LABEL, /* the blank, for the empty prefix */
    HASH,
    PARENT_HASH, /* of the prefix without its last label */
    BEAM_PARTS,
    /* A step also records how it made each prefix. */
    SOURCE = BEAM_PARTS,
    ADDED_LABEL, /* the blank, if it added none */
    STEP_RESULTS
};

/* The empty prefix alone. */
static void start_beam(kt_tensor **beam, const predictions *in, int64_t width) {
    kt_graph *g = in->log_p->graph;
    kt_ints shape = KT_SHAPE(in->log_p->type.dims[1], width);
    beam[ON_LABEL] = ir_full(g, ir_type_of(g, in->log_p->type.dtype, shape), IMPOSSIBLE);
    kt_tensor *is_first = equals(positions(beam[ON_LABEL], 1), index_of(g, 0));
    beam[ON_BLANK] = where_else(is_first, ir_number_like(in->log_p, 0), IMPOSSIBLE);
    beam[LAST_LABEL] = ir_broadcast(in->blank, shape);
    beam[HASH] = ir_full(g, ir_type_of(g, KT_U64, shape), 1);
    beam[PARENT_HASH] = ir_full(g, ir_type_of(g, KT_U64, shape), 0);
}

/* For each prefix, which of the [width * classes] extensions of the beam spells it too. One that
 * has none gets an extension by the blank, which is impossible. */
static kt_tensor *twin_extensions(kt_tensor *const *beam, kt_tensor *total, kt_dim classes,
                                  kt_tensor *blank) {
    kt_graph *g = total->graph;
    kt_tensor *is_parent = equals(with_axis(beam[PARENT_HASH], 2), with_axis(beam[HASH], 1));
    is_parent = ir_binary(OP_bit_and, is_parent, with_axis(is_possible(total), 2));
    kt_tensor *place = multiply(positions(is_parent, 2), index_of(g, classes));
    place = add(place, with_axis(beam[LAST_LABEL], 2));
    kt_tensor *none = index_of(g, dim_mul(&g->dims, total->type.dims[1], classes));
    kt_tensor *twin = ir_reduce(OP_min, ir_select(is_parent, place, none), KT_AXES(2));
    return ir_select(equals(twin, none), blank, twin);
}

/* `log_p` is one step's, [batch, classes]. */
static void advance_beam(kt_tensor **next, kt_tensor *const *beam, kt_tensor *log_p,
                         kt_tensor *blank) {
    kt_graph *g = log_p->graph;
    kt_dim width = beam[HASH]->type.dims[1], classes = log_p->type.dims[1];
    kt_tensor *never = ir_number_like(log_p, IMPOSSIBLE);
    kt_tensor *total = log_add(KT_LIST(beam[ON_BLANK], beam[ON_LABEL]));

    /* Extend each prefix by each label. A label repeats only after a blank. */
    kt_tensor *label = ir_iota(g, (ir_type){KT_I64, 1, {classes}}, 0),
              *is_blank = equals(label, blank);
    kt_tensor *repeats = equals(label, with_axis(beam[LAST_LABEL], 2));
    kt_tensor *from = ir_select(repeats, with_axis(beam[ON_BLANK], 2), with_axis(total, 2));
    kt_tensor *extended = ir_select(is_blank, never, add(from, with_axis(log_p, 1)));

    /* Or keep it. An extension that is already in the beam joins the kept one. */
    kt_tensor *twins = flat_places(twin_extensions(beam, total, classes, blank),
                                   dim_mul(&g->dims, width, classes));
    kt_tensor *flat = merged(merged(extended, 1), 0);
    kt_tensor *held = add(beam[ON_LABEL], take(log_p, beam[LAST_LABEL]));
    kt_tensor *on_label = log_add(KT_LIST(held, ir_gather(flat, twins, 0)));
    kt_tensor *on_blank = add(total, with_axis(ir_gather(log_p, blank, 1), 1));
    flat = ir_scatter(OP_identity, flat, twins, ir_broadcast(never, ir_shape(twins)), 0);

    /* The kept prefixes compete in the blank's column. */
    kt_tensor *kept = with_axis(log_add(KT_LIST(on_blank, on_label)), 2);
    kt_tensor *candidates =
        merged(ir_select(is_blank, kept, ir_reshape(flat, ir_shape(extended))), 1);
    kt_tensor *best = ir_slice_axis(ir_argsort(candidates, 1, true), 1, 0, width);
    kt_tensor *source = next[SOURCE] = divide(best, index_of(g, classes));
    kt_tensor *added = next[ADDED_LABEL] = ir_binary(OP_rem, best, index_of(g, classes));

    kt_tensor *is_kept = equals(added, blank), *hash = take(beam[HASH], source);
    kt_tensor *longer_hash =
        ir_elementwise(OP_philox, KT_LIST(ir_cast(added, KT_U64), hash, ir_number_like(hash, 0)));
    next[ON_BLANK] = ir_select(is_kept, take(on_blank, source), never);
    next[ON_LABEL] = ir_select(is_kept, take(on_label, source), take(candidates, best));
    next[LAST_LABEL] = ir_select(is_kept, take(beam[LAST_LABEL], source), added);
    next[HASH] = ir_select(is_kept, hash, longer_hash);
    next[PARENT_HASH] = ir_select(is_kept, take(beam[PARENT_HASH], source), hash);
}

/* Follows the first `count` prefixes back in time, for what each step added: [time, batch, count].
 */
static kt_tensor *trace_back(kt_tensor *sources, kt_tensor *added_labels, int64_t count) {
    kt_tensor *ends =
        ir_iota(sources->graph, (ir_type){KT_I64, 2, {sources->type.dims[1], count}}, 1);
    kt_list operands = KT_LIST(ends, sources, added_labels);
    kt_list parameters = step_parameters((kt_tensor *[4]){0}, operands, 1);
    kt_tensor *place = parameters.items[1], *earlier = take(parameters.items[2], place);
    kt_list results = KT_LIST(earlier, take(parameters.items[3], place));
    return ir_result(scan_over_time(operands, 1, parameters, results, true), 1);
}

static kt_ctc_decode_result search_beam(const predictions *in, int64_t width, int64_t path_count,
                                        bool keep_repeated) {
    kt_graph *g = in->log_p->graph;
    kt_tensor *first[BEAM_PARTS + 1] = {[BEAM_PARTS] = in->log_p}, *next[STEP_RESULTS];
    start_beam(first, in, width);
    kt_list operands = {COUNT_OF(first), first};
    kt_list parameters = step_parameters((kt_tensor *[BEAM_PARTS + 2]){0}, operands, BEAM_PARTS);
    advance_beam(next, parameters.items + 1, LAST(parameters), in->blank);
    kt_tensor *scan =
        scan_over_time(operands, BEAM_PARTS, parameters, (kt_list){STEP_RESULTS, next}, false);

    kt_tensor *on_blank = ir_result(scan, ON_BLANK);
    kt_tensor *scores =
        ir_slice_axis(log_add(KT_LIST(on_blank, ir_result(scan, ON_LABEL))), 1, 0, path_count);
    kt_tensor *sources = ir_result(scan, SOURCE);
    kt_tensor *added = trace_back(sources, ir_result(scan, ADDED_LABEL), path_count);
    kt_tensor *exists = is_possible(scores);
    added = ir_transpose(ir_select(exists, added, in->blank), KT_AXES(2, 1, 0));

    VECTOR(kt_tensor *) paths = {0};
    for (int64_t i = 0; i < path_count && !ir_failed(g); i++) {
        kt_tensor *labels = formula_squeeze(ir_slice_axis(added, 0, i, 1), 1U << 0);
        kt_tensor *path = without(labels, in->blank);
        if (!keep_repeated) path = collapsed(path, index_of(g, -1));
        PUSH(&g->memory, paths, path);
    }
    return (kt_ctc_decode_result){{paths.count, paths.items},
                                  where_else(exists, scores, -INFINITY)};
}

kt_ctc_decode_result kt_ctc_decode(kt_tensor *y_pred, kt_tensor *input_length,
                                   const kt_ctc_decode_options *options) {
    API_BEGIN(NULL, KT_LIST(y_pred, input_length));
    if (call.poison) return (kt_ctc_decode_result){failed_list(), call.poison};
    API_READ(y_pred, input_length);
    API_OPTIONS(kt_ctc_decode_options, given, options);
    int64_t width = given.beam_width ? given.beam_width : DEFAULT_BEAM_WIDTH;
    int64_t path_count = given.top_paths ? given.top_paths : 1;
    if (given.beam_search && (path_count < 1 || path_count > width || width > INT16_MAX))
        ir_fail(g, "needs 1 <= top_paths <= beam_width < 2^15, not %" PRId64 " and %" PRId64,
                path_count, width);
    encoding how = {given.from_logits, given.beam_search, value_or(given.mask_index, -1)};
    predictions in = read_predictions(ir_unary(OP_stop_gradient, y_pred), input_length, how);
    if (ir_failed(g)) return (kt_ctc_decode_result){failed_list(), &g->poison};

    kt_ctc_decode_result decoded = given.beam_search
                                       ? search_beam(&in, width, path_count, given.keep_repeated)
                                       : decode_greedily(&in, given.every_step);
    decoded.scores = ir_cast(decoded.scores, y_pred->type.dtype);
    return ir_failed(g) ? (kt_ctc_decode_result){failed_list(), &g->poison} : decoded;
}
