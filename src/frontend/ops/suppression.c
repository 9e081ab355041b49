/* Non-max suppression. A line holds the candidates of one image and class, by falling score. Each
 * round of a loop takes the next box of every line, and strikes out the later ones that overlap it.
 * The time goes by the candidates times the boxes taken, and no matrix of overlaps is stored. */
#include <math.h>

#include "frontend/data_sizes.h"
#include "frontend/formula.h"
#include "ir/data_sizes.h"
#include "keratin/measured.h"

enum { LOW_Y, LOW_X, HIGH_Y, HIGH_X, PLANE_COUNT };
enum { ROUND, NEXT, IS_ALIVE, CARRY_COUNT };

/* Tensors are (lines, width). The last place of a line is never alive, and stands for "none". */
typedef struct {
    kt_graph *g;
    kt_dim lines, width;
    kt_dtype position;
    kt_tensor *planes[PLANE_COUNT];
    kt_tensor *threshold, *most_rounds;
} candidates;

static kt_tensor *as_column(kt_tensor *vector) {
    return ir_keep_axes(vector, KT_AXES(1));
}

static kt_tensor *places(const candidates *c) {
    return ir_iota(c->g, (ir_type){c->position, 2, {c->lines, c->width}}, 1);
}

static kt_tensor *no_place(const candidates *c) {
    return plus(ir_size(c->g, c->position, c->width), -1);
}

static kt_tensor *first_place(const candidates *c, kt_tensor *flags) {
    return ir_reduce(OP_min, ir_select(flags, places(c), no_place(c)), KT_AXES(1));
}

static kt_tensor *area_between(kt_tensor *const corners[PLANE_COUNT]) {
    kt_tensor *height = at_least(subtract(corners[HIGH_Y], corners[LOW_Y]), 0);
    return multiply(height, at_least(subtract(corners[HIGH_X], corners[LOW_X]), 0));
}

/* Whether each box overlaps too much with that at `place` of its line. */
static kt_tensor *overlaps(const candidates *c, kt_tensor *place) {
    kt_tensor *line = ir_iota(c->g, (ir_type){KT_I64, 2, {c->lines, 1}}, 0);
    kt_tensor *at = add(multiply(line, ir_size(c->g, KT_I64, c->width)), ir_cast(place, KT_I64));
    kt_ints flat = KT_SHAPE(dim_mul(&c->g->dims, c->lines, c->width));
    kt_tensor *taken[PLANE_COUNT], *shared[PLANE_COUNT];
    for (int i = 0; i < PLANE_COUNT; i++) {
        taken[i] = ir_gather(ir_reshape(c->planes[i], flat), at, 0);
        shared[i] = ir_binary(i < HIGH_Y ? OP_max : OP_min, c->planes[i], taken[i]);
    }
    kt_tensor *inside = area_between(shared), *own = area_between(c->planes);
    return is_less(c->threshold, divide(inside, subtract(add(own, area_between(taken)), inside)));
}

static kt_list goes_on(const candidates *c, kt_tensor *const *state) {
    kt_tensor *has_more = ir_reduce(OP_max, is_less(state[NEXT], no_place(c)), KT_AXES(0));
    return ir_keep_list(c->g, KT_LIST(both(has_more, is_less(state[ROUND], c->most_rounds))));
}

static kt_list next_round(const candidates *c, kt_tensor *const *state) {
    kt_tensor *place = as_column(state[NEXT]), *is_later = is_less(place, places(c));
    kt_tensor *is_struck = both(is_later, overlaps(c, place));
    kt_tensor *is_alive = both(state[IS_ALIVE], ir_unary(OP_bit_not, is_struck));
    kt_tensor *next = first_place(c, both(is_alive, is_later));
    return ir_keep_list(c->g, KT_LIST(plus(state[ROUND], 1), next, is_alive));
}

static const ir_region *over_carries(const candidates *c, kt_list carries,
                                     kt_list (*build)(const candidates *, kt_tensor *const *)) {
    uint32_t first_id = c->g->node_count;
    kt_tensor *state[CARRY_COUNT];
    for (int i = 0; i < CARRY_COUNT; i++)
        state[i] = ir_parameter(c->g, carries.items[i]->type, NULL);
    return ir_close_region(c->g, first_id, (kt_list){CARRY_COUNT, state}, build(c, state),
                           KT_NO_TENSORS);
}

/* Which places are taken, of the first `counts` of each line. */
static kt_tensor *suppress(const candidates *c, kt_tensor *counts) {
    kt_tensor *is_alive = is_less(places(c), as_column(ir_cast(counts, c->position)));
    kt_tensor *first = first_place(c, is_alive);
    kt_list carries = KT_LIST(ir_number(c->g, KT_I64, 0), first, is_alive);
    const ir_region *condition = over_carries(c, carries, goes_on);
    kt_tensor *loop = ir_loop(carries, condition, over_carries(c, carries, next_round));
    kt_tensor *is_reached = is_less(places(c), as_column(ir_result(loop, NEXT)));
    return both(ir_result(loop, IS_ALIVE), is_reached);
}

/* `rows` says which row of the boxes of all images each candidate is. */
static void gather_planes(candidates *c, kt_tensor *boxes, kt_tensor *rows) {
    kt_dim count = dim_product(&c->g->dims, boxes->type.dims, 2);
    kt_tensor *given[PLANE_COUNT];
    for (int i = 0; i < PLANE_COUNT; i++)
        given[i] = ir_gather(ir_reshape(ir_slice_axis(boxes, 2, i, 1), KT_SHAPE(count)), rows, 0);
    for (int i = 0; i < PLANE_COUNT; i++) {
        kt_tensor *plane = ir_binary(i < HIGH_Y ? OP_min : OP_max, given[i % 2], given[i % 2 + 2]);
        c->planes[i] =
            ir_pad(plane, ir_number_like(plane, 0), KT_INTS(0, 0), KT_INTS(0, 1), KT_EMPTY);
    }
}

static kt_tensor *scalar_option(kt_graph *g, kt_tensor *given, kt_dtype dtype, double usual) {
    if (!given) return ir_number(g, dtype, usual);
    given = api_optional(g, given);
    return formula_require_rank(given, 0, "each option") ? ir_cast(given, dtype) : &g->poison;
}

/* A constant limit on the output bounds it more tightly than the number of boxes does. */
static kt_dim most_taken(const candidates *c, kt_dim count) {
    const kt_tensor *limit = c->most_rounds;
    while (limit->op == OP_cast)
        limit = ir_input(limit, 0);
    scalar known;
    if (!ir_is_uniform(limit, &known)) return count;
    double number = scalar_to_double(limit->type.dtype, known);
    return number < INT32_MAX ? dim_min(&c->g->dims, count, (int64_t)fmax(number, 0)) : count;
}

static kt_tensor *select_boxes(kt_tensor *boxes, kt_tensor *scores, kt_suppression_options given) {
    kt_graph *g = boxes->graph;
    kt_dim classes = scores->type.dims[1], count = scores->type.dims[2];
    ir_require_equal(g, boxes->type.dims[0], scores->type.dims[0], "the numbers of images");
    ir_require_equal(g, boxes->type.dims[1], count, "the numbers of boxes and of scores");
    ir_require_equal(g, boxes->type.dims[2], PLANE_COUNT, "the last size of the boxes and 4");
    candidates c = {g, dim_product(&g->dims, scores->type.dims, 2),
                    .position = position_dtype(g, dim_add(&g->dims, count, 1)),
                    .threshold = scalar_option(g, given.iou_threshold, boxes->type.dtype, 0.5),
                    .most_rounds = scalar_option(g, given.max_output, KT_I64, INFINITY)};
    scores = ir_reshape(scores, KT_SHAPE(c.lines, count));

    /* Only so many are sorted as pass the threshold in the fullest line. */
    kt_tensor *counts = ir_broadcast(ir_size(g, KT_I64, count), KT_SHAPE(c.lines));
    kt_dim longest = count;
    if (given.score_threshold) {
        kt_tensor *passes =
            is_less(scalar_option(g, given.score_threshold, scores->type.dtype, 0), scores);
        counts = ir_reduce(OP_add, ir_cast(passes, KT_I64), KT_AXES(1));
        longest = ir_measure(at_least(ir_reduce(OP_max, counts, KT_AXES(0)), 0), count);
        scores = where_else(passes, scores, -INFINITY);
    }
    c.width = dim_add(&g->dims, longest, 1);
    kt_tensor *order = ir_slice_axis(ir_argsort(scores, 1, true), 1, 0, longest);
    kt_tensor *per_image = ir_size(g, KT_I64, classes);
    kt_tensor *images = divide(ir_iota(g, order->type, 0), per_image);
    gather_planes(&c, boxes, add(multiply(images, ir_size(g, KT_I64, count)), order));

    kt_ints flat = KT_SHAPE(ir_element_count(g, &order->type));
    kt_tensor *is_taken = ir_reshape(ir_slice_axis(suppress(&c, counts), 1, 0, longest), flat);
    kt_tensor *taken =
        as_column(true_positions(is_taken, dim_mul(&g->dims, c.lines, most_taken(&c, count))));
    kt_tensor *line = divide(taken, ir_size(g, KT_I64, longest));
    kt_tensor *image = divide(line, per_image), *class = ir_binary(OP_rem, line, per_image);
    return ir_concatenate(KT_LIST(image, class, ir_gather(ir_reshape(order, flat), taken, 0)), 1);
}

kt_tensor *kt_non_max_suppression(kt_tensor *boxes, kt_tensor *scores,
                                  const kt_suppression_options *options) {
    API_OP(boxes, scores);
    API_OPTIONS(kt_suppression_options, given, options);
    boxes = formula_float(boxes);
    scores = formula_float(scores);
    if (boxes->type.rank == 3 && scores->type.rank == 3) return select_boxes(boxes, scores, given);
    if (boxes->type.rank != 2 || scores->type.rank != 1)
        return ir_fail(g, "needs boxes (n, 4) and scores (n), or boxes (images, n, 4) and scores "
                          "(images, classes, n)");
    boxes = ir_keep_axes(boxes, KT_AXES(0));
    kt_tensor *rows = select_boxes(boxes, ir_keep_axes(scores, KT_AXES(0, 1)), given);
    return ir_reshape(ir_slice_axis(rows, 1, 2, 1), KT_SHAPE(rows->type.dims[0]));
}
