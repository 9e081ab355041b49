/* Ops on the boxes of object detectors. */
#include "onnx/ops/rules.h"

static kt_tensor *scalar_or_zero(const node *n, size_t index) {
    return node_has(n, index) ? as_scalar(node_input(n, index)) : kt_scalar(n->g, KT_I64, 0);
}

kt_tensor *import_non_max_suppression(node *n) {
    kt_tensor *boxes = node_input_of_rank(n, 0, 3, 3), *scores = node_input_of_rank(n, 1, 3, 3);
    if (node_int(n, "center_point_box", 0)) {
        kt_tensor *center = onnx_slice(boxes, 2, 0, 2);
        kt_tensor *half = times(onnx_slice(boxes, 2, 2, 2), 0.5);
        boxes = kt_prim_concatenate(KT_LIST(kt_subtract(center, half), kt_add(center, half)), 2);
    }
    return kt_non_max_suppression(
        boxes, scores,
        KT_SUPPRESSION(.max_output = scalar_or_zero(n, 2), .iou_threshold = scalar_or_zero(n, 3),
                       .score_threshold = as_scalar(node_optional(n, 4))));
}

/* RoiAlign. Each bin of a region pools a grid of samples. A scan takes one point of the grid in
 * each step, for all bins and channels at once. Tensors broadcast to (regions, rows, columns). */

typedef struct {
    kt_dim pixels;
    kt_tensor *starts, *bin; /* of each bin, and their length, in pixels */
    kt_tensor *samples;      /* across one bin */
    kt_tensor *most_samples; /* an i64, over all regions */
} bins;

typedef struct {
    kt_tensor *table;  /* the channels of each pixel */
    kt_tensor *images; /* of each region */
    bins y, x;
    bool takes_maximum;
} pooling;

/* `axis` is 1 for y and 2 for x. */
static bins read_bins(node *n, size_t axis, kt_dim count) {
    const char *const *modes = n->opset < 16 ? CHOICES("output_half_pixel", "half_pixel")
                                             : CHOICES("half_pixel", "output_half_pixel");
    bool is_centered =
        same_text(modes[node_choice(n, "coordinate_transformation_mode", modes)], "half_pixel");
    int64_t ratio = node_int(n, "sampling_ratio", 0);
    REQUIRE(n, count > 0 && ratio >= 0, "the output's size or the sampling ratio is out of range");
    kt_tensor *corners = times(onnx_widen(node_input(n, 1)), node_float(n, "spatial_scale", 1));
    if (is_centered) corners = plus(corners, -0.5);
    kt_tensor *start = onnx_along(onnx_at(corners, 1, 2 - (kt_dim)axis), 0, 3);
    kt_tensor *length = kt_subtract(onnx_along(onnx_at(corners, 1, 4 - (kt_dim)axis), 0, 3), start);

    bins b = {size_of(node_input(n, 0), axis + 1)};
    b.bin = kt_prim_div(is_centered ? length : at_least(length, 1), size_like(length, count));
    kt_tensor *numbers = onnx_positions(n->g, kt_tensor_dtype(start), count, axis, 3);
    b.starts = kt_add(start, kt_multiply(numbers, b.bin));
    b.samples = ratio ? kt_scalar_like(start, (double)ratio) : at_least(kt_ceil(b.bin), 0);
    b.most_samples = at_least(kt_max(kt_prim_cast(b.samples, KT_I64), NULL), 0);
    return b;
}

/* The two pixels around one sample of each bin. Their weights are 0 outside the image. */
typedef struct {
    kt_tensor *pixels[2], *weights[2];
    kt_tensor *exists;
} neighbours;

static neighbours neighbours_of(const bins *b, kt_tensor *sample) {
    sample = cast_like(sample, b->bin);
    kt_tensor *at =
        kt_add(b->starts, kt_prim_div(kt_multiply(plus(sample, 0.5), b->bin), b->samples));
    kt_tensor *size = size_like(at, b->pixels), *last = plus(size, -1);
    kt_tensor *is_near =
        kt_logical_and(kt_greater_equal(at, kt_scalar_like(at, -1)), kt_less_equal(at, size));
    at = kt_minimum(at_least(at, 0), last);
    kt_tensor *low = kt_floor(at), *share = kt_subtract(at, low), *zero = kt_scalar_like(at, 0);
    return (neighbours){
        {kt_prim_cast(low, KT_I64), kt_prim_cast(kt_minimum(plus(low, 1), last), KT_I64)},
        {kt_where(is_near, plus(kt_negative(share), 1), zero), kt_where(is_near, share, zero)},
        kt_less(sample, b->samples)};
}

static kt_tensor *for_channels(kt_tensor *x) {
    return kt_expand_dims(x, NULL);
}

static void pool_sample(void *user, kt_tensor *step, kt_list carries, kt_list elements,
                        kt_results *results) {
    (void)elements;
    const pooling *p = user;
    kt_tensor *(*combine)(kt_tensor *, kt_tensor *) = p->takes_maximum ? kt_maximum : kt_add;
    neighbours y = neighbours_of(&p->y, kt_prim_div(step, p->x.most_samples));
    neighbours x = neighbours_of(&p->x, kt_prim_rem(step, p->x.most_samples));
    kt_tensor *top = kt_multiply(p->images, size_like(step, p->y.pixels)), *sample = NULL;
    for (int corner = 0; corner < 4; corner++) {
        kt_tensor *row =
            kt_multiply(kt_add(top, y.pixels[corner / 2]), size_like(step, p->x.pixels));
        kt_tensor *pixel = kt_prim_gather(p->table, kt_add(row, x.pixels[corner % 2]), 0);
        kt_tensor *weight = kt_multiply(y.weights[corner / 2], x.weights[corner % 2]);
        kt_tensor *term = kt_multiply(for_channels(weight), pixel);
        sample = sample ? combine(sample, term) : term;
    }
    kt_tensor *so_far = carries.items[0],
              *exists = for_channels(kt_logical_and(y.exists, x.exists));
    kt_yield(results, KT_LIST(kt_where(exists, combine(so_far, sample), so_far)));
}

/* A grid that adapts to the regions allows for one several times as large as the image. */
static kt_dim grid_points(node *n, const pooling *p, kt_dim rows, kt_dim columns) {
    enum { MOST_IMAGES_ACROSS = 4 };
    kt_dim ratio = node_int(n, "sampling_ratio", 0), bound = 1;
    if (ratio) return kt_dim_multiply(n->g, ratio, ratio);
    const kt_dim across[] = {onnx_ceil_divide(n->g, p->y.pixels, rows),
                             onnx_ceil_divide(n->g, p->x.pixels, columns)};
    for (size_t i = 0; i < COUNT_OF(across); i++)
        bound = kt_dim_multiply(n->g, kt_dim_multiply(n->g, bound, MOST_IMAGES_ACROSS),
                                kt_dim_add(n->g, across[i], 1));
    return kt_dim_measure(kt_multiply(p->y.most_samples, p->x.most_samples), bound);
}

kt_tensor *import_roi_align(node *n) {
    kt_tensor *given = node_input_of_rank(n, 0, 4, 4), *x = onnx_widen(given);
    kt_dim regions = size_of(node_input_of_rank(n, 1, 2, 2), 0), channels = size_of(x, 1);
    kt_dim rows = node_int(n, "output_height", 1), columns = node_int(n, "output_width", 1);
    kt_tensor *pixels = onnx_move_axis(x, 1, 3);
    kt_tensor *images = kt_gather(kt_prim_iota(n->g, KT_I64, KT_SHAPE(size_of(x, 0)), 0),
                                  node_input_of_rank(n, 2, 1, 1));
    pooling p = {kt_prim_reshape(pixels, KT_SHAPE(onnx_product(pixels, 0, 3), channels)),
                 onnx_along(images, 0, 3),
                 .takes_maximum = node_choice(n, "mode", CHOICES("avg", "max"))};
    p.y = read_bins(n, 1, rows);
    p.x = read_bins(n, 2, columns);

    kt_tensor *none = kt_prim_broadcast(kt_scalar_like(x, p.takes_maximum ? -INFINITY : 0),
                                        KT_SHAPE(regions, rows, columns, channels));
    kt_list last = kt_scan(n->g, pool_sample, &p, KT_LIST(none), KT_NO_TENSORS,
                           KT_SCAN(.length = grid_points(n, &p, rows, columns)));
    onnx_check(n->im);
    kt_tensor *count = for_channels(kt_multiply(p.y.samples, p.x.samples));
    kt_tensor *zero = kt_scalar_like(x, 0);
    kt_tensor *pooled = p.takes_maximum ? kt_where(kt_greater(count, zero), last.items[0], zero)
                                        : kt_prim_div(last.items[0], at_least(count, 1));
    return cast_like(onnx_move_axis(pooled, 3, 1), given);
}
