/* Reading a tensor at points between its elements, which each have their own coordinates. */
#include "frontend/formula.h"
#include "frontend/ops/filter.h"
#include "frontend/ops/sliding.h"
#include "keratin/math.h"

enum { MAX_TAPS = 64 }; /* for one point; each is a gather of its own */

typedef struct {
    kt_tensor *rows; /* the input, with the addressed axes merged into the first */
    const kt_dim *sizes;
    size_t axis_count;
    filter filter;
    kt_tensor *lower[KT_MAX_RANK];    /* the i64 position at or before each coordinate */
    kt_tensor *fraction[KT_MAX_RANK]; /* of the way to the next one; NULL if there is none */
    kt_pad_mode mode;
    kt_tensor *fill; /* NULL unless the mode is constant */
} sampler;

static kt_tensor *rounded_away_from_zero(kt_tensor *x) {
    kt_tensor *size = ir_unary(OP_abs, x), *whole = ir_unary(OP_floor, size);
    kt_tensor *goes_down = ir_binary(OP_less, subtract(size, whole), ir_number_like(x, 0.5));
    return multiply(ir_select(goes_down, whole, plus(whole, 1)), ir_unary(OP_sign, x));
}

static void locate(sampler *s, size_t axis, kt_tensor *coordinate) {
    if (dtype_is_float(coordinate->type.dtype)) {
        bool interpolates = s->filter.kind != KT_NEAREST;
        kt_tensor *exact = formula_float(coordinate);
        coordinate = interpolates ? ir_unary(OP_floor, exact) : rounded_away_from_zero(exact);
        if (interpolates) s->fraction[axis] = subtract(exact, coordinate);
    }
    s->lower[axis] = ir_cast(coordinate, KT_I64);
}

static kt_tensor *for_each_row(const sampler *s, kt_tensor *x) {
    return formula_append_axes(x, s->rows->type.rank - 1);
}

/* Interpolates along the axes from `axis` on. The earlier ones have led to `row`. */
static kt_tensor *sample(const sampler *s, size_t axis, kt_tensor *row, kt_tensor *is_inside) {
    kt_graph *g = row->graph;
    if (axis == s->axis_count) {
        kt_tensor *found = ir_gather(s->rows, row, 0);
        return s->fill ? ir_select(for_each_row(s, is_inside), found, s->fill) : found;
    }
    kt_tensor *size = ir_size(g, KT_I64, s->sizes[axis]), *fraction = s->fraction[axis];
    kt_tensor *sum = NULL;
    for (int tap = fraction ? 1 - s->filter.radius : 0; tap <= s->filter.radius; tap++) {
        kt_tensor *wanted = plus(s->lower[axis], tap);
        kt_tensor *read = formula_source_positions(wanted, s->sizes[axis], s->mode);
        kt_tensor *stays_inside = ir_binary(OP_bit_and, is_inside, equals(read, wanted));
        kt_tensor *term = sample(s, axis + 1, add(multiply(row, size), read), stays_inside);
        if (!fraction) return term;
        kt_tensor *weight = filter_tap_weight(s->filter, tap, fraction);
        term = multiply(term, for_each_row(s, ir_cast(weight, s->rows->type.dtype)));
        sum = sum ? add(sum, term) : term;
    }
    return sum;
}

static kt_tensor *with_first_axes_merged(kt_tensor *x, size_t count) {
    ir_type type = x->type;
    type.dims[count - 1] = dim_product(&x->graph->dims, type.dims, count);
    return ir_reshape(x, (kt_ints){type.rank + 1 - count, type.dims + count - 1});
}

static bool check_sampling(const kt_tensor *x, kt_list coordinates,
                           const kt_map_coordinates_options *given) {
    kt_graph *g = x->graph;
    if ((unsigned)given->interpolation > KT_BICUBIC)
        ir_fail(g, "the interpolation must be nearest, bilinear or bicubic");
    if ((unsigned)given->mode > KT_PAD_WRAP) ir_fail(g, "%d is not a padding mode", given->mode);
    if (given->value && given->mode > KT_PAD_CONSTANT)
        ir_fail(g, "only constant padding takes a value");
    if (!coordinates.count || coordinates.count > (size_t)x->type.rank)
        ir_fail(g, "%zu coordinates do not suit a rank of %d", coordinates.count, x->type.rank);
    if (!api_check(g, coordinates) || ir_failed(g)) return false;
    /* An empty axis, such as of a batch, is fine where no point is read. */
    kt_dim least = 1;
    FOR_EACH (coordinate, coordinates)
        for (int axis = 0; axis < (*coordinate)->type.rank; axis++)
            least = dim_min(&g->dims, least, (*coordinate)->type.dims[axis]);
    for (size_t axis = 0; axis < coordinates.count; axis++)
        ir_require_at_least(g, x->type.dims[axis], least, "a size of the input");
    return !ir_failed(g);
}

kt_tensor *kt_map_coordinates(kt_tensor *x, kt_list coordinates,
                              const kt_map_coordinates_options *options) {
    API_OP(x);
    API_OPTIONS(kt_map_coordinates_options, given, options);
    if (!check_sampling(x, coordinates, &given)) return &g->poison;

    sampler s = {.sizes = x->type.dims,
                 .axis_count = coordinates.count,
                 .filter = filter_of(g, given.interpolation, given.cubic_coefficient),
                 .mode = given.mode};
    int taps = 1;
    for (size_t axis = 0; axis < s.axis_count; axis++) {
        locate(&s, axis, api_read(coordinates.items[axis]));
        if (s.fraction[axis]) taps *= 2 * s.filter.radius;
    }
    if (taps > MAX_TAPS) return ir_fail(g, "interpolates along 6 axes at most, or 3 if bicubic");

    kt_dtype dtype = x->type.dtype, wide = taps > 1 ? working_dtype(dtype) : dtype;
    bool rounds = taps > 1 && !dtype_is_float(dtype);
    if (rounds) wide = kt_dtype_size(dtype) > 2 ? KT_F64 : KT_F32;
    s.rows = with_first_axes_merged(ir_cast(x, wide), s.axis_count);
    if (given.mode <= KT_PAD_CONSTANT) {
        s.mode = KT_PAD_EDGE;
        s.fill = given.value ? api_optional(g, given.value) : ir_number_like(x, 0);
        formula_require_rank(s.fill, 0, "the value");
        s.fill = ir_cast(s.fill, wide);
    }
    kt_tensor *y = sample(&s, 0, ir_number(g, KT_I64, 0), ir_number(g, KT_BOOL, 1));
    return ir_cast(rounds ? rounded_away_from_zero(y) : y, dtype);
}

/* Grids */

/* A half goes to the even element of x itself, not of the copy that padding shows. Only in a
 * mirror image with its edge is that the other one. */
static kt_tensor *nearest_element(kt_tensor *at, kt_tensor *size, kt_pad_mode mode) {
    if (mode == KT_PAD_SYMMETRIC) {
        kt_tensor *phase = kt_mod(plus(at, 0.5), times(size, 2));
        at = plus(subtract(size, ir_unary(OP_abs, subtract(phase, size))), -0.5);
    }
    return ir_cast(ir_unary(OP_round, at), KT_I64);
}

/* From a coordinate of a grid to a position along an axis of `count` elements. */
static kt_tensor *grid_position(kt_tensor *coordinate, kt_dim count,
                                const kt_grid_sample_options *given) {
    kt_tensor *size = ir_size(coordinate->graph, coordinate->type.dtype, count);
    kt_tensor *span = given->align_corners ? plus(size, -1) : size;
    kt_tensor *at = multiply(plus(coordinate, 1), times(span, 0.5));
    if (!given->align_corners) at = plus(at, -0.5);
    at = clamp(at, -0x1p62, 0x1p62); /* so that an infinity is just far outside */
    return given->interpolation > KT_NEAREST ? at : nearest_element(at, size, given->mode);
}

kt_tensor *kt_grid_sample(kt_tensor *x, kt_tensor *grid, const kt_grid_sample_options *options) {
    API_OP(x, grid);
    API_OPTIONS(kt_grid_sample_options, given, options);
    int last = x->type.rank - 1, spatial = last - 1;
    if (spatial < 1) return ir_fail(g, "the input needs a spatial axis");
    if (!formula_require_rank(grid, last + 1, "the grid")) return &g->poison;
    if (grid->type.dims[last] != spatial)
        return ir_fail(g, "each point needs %d coordinates, as a plain size", spatial);
    ir_require_equal(g, x->type.dims[0], grid->type.dims[0], "the batch sizes");

    x = to_channels_last(x, given.data_format);
    grid = formula_float(grid);
    kt_tensor *images = ir_iota(g, (ir_type){KT_I64, 1, {x->type.dims[0]}}, 0);
    kt_tensor *coordinates[KT_MAX_RANK] = {formula_append_axes(images, spatial)};
    for (int axis = 1; axis <= spatial; axis++) {
        kt_tensor *own = formula_squeeze(ir_slice_axis(grid, last, spatial - axis, 1), 1U << last);
        coordinates[axis] = grid_position(own, x->type.dims[axis], &given);
    }
    kt_tensor *y = kt_map_coordinates(
        x, (kt_list){1 + spatial, coordinates},
        KT_MAP_COORDINATES(.interpolation = given.interpolation, .mode = given.mode,
                           .cubic_coefficient = given.cubic_coefficient));
    return from_channels_last(y, given.data_format);
}
