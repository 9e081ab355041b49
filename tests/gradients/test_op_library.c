/* The sample library of ops: loaded from its shared object, and linked by symbol. */
#include "tests/gradients/common.h"
#include "vision.h"

static void open_graph_with_ops(void) {
    open_graph();
    cr_assert_eq(kt_load_op_library(g, OP_LIBRARY), KT_OK, "%s", kt_graph_error(g));
}

TestSuite(op_library, .init = open_graph_with_ops, .fini = close_graph);

static kt_tensor *resampled(kt_tensor *images, kt_tensor *points) {
    kt_list outputs = kt_apply_op(g, "resample", KT_LIST(images, points), KT_EMPTY);
    return outputs.count ? outputs.items[0] : NULL;
}

Test(op_library, resamples) {
    kt_tensor *images =
        test_constant(g, KT_F32, KT_SHAPE(2, 1, 2, 2), VALUES(1, 2, 3, 4, 5, 6, 7, 8));
    kt_tensor *points = test_constant(g, KT_F32, KT_SHAPE(2, 3, 2),
                                      VALUES(0.5, 0, -0.5, 0, NAN, 0, 1, 0, 1, 0.75, 1e30, 0));
    expect_values(resampled(images, points), VALUES(2, 3, 0.5, 1, 0, 0, 7, 8, 1.75, 2, 0, 0));
}

/* Within a cell the loss is quadratic in each input, so central differences are exact but for
 * rounding. The points keep further than the step from the cells' edges. */
static void expect_differences(float *values, size_t count, const float *derived,
                               double loss(void *), void *context) {
    const float step = 1.0F / 16;
    for (size_t i = 0; i < count; i++) {
        float original = values[i];
        values[i] = original + step;
        double ahead = loss(context);
        values[i] = original - step;
        double measured = (ahead - loss(context)) / (2 * step);
        values[i] = original;
        cr_expect(test_is_close(derived[i], measured, 1e-5), "%zu: %g, but measured %g", i,
                  derived[i], measured);
    }
}

enum { PIXELS = 6, POINTS = 4 };

typedef struct sampling {
    int (*run)(struct sampling *);
    void *model;
    float image[PIXELS], points[2 * POINTS];
    float samples[POINTS], by_image[PIXELS], by_points[2 * POINTS];
} sampling;

static double sum_of_squares(void *context) {
    sampling *s = context;
    cr_assert_eq(s->run(s), KT_OK);
    double sum = 0;
    for (int i = 0; i < POINTS; i++)
        sum += (double)s->samples[i] * s->samples[i];
    return sum;
}

static void expect_right_gradients(int run(sampling *), void *model) {
    sampling s = {run,
                  model,
                  {1, -2, 0.5F, 3, 1.5F, -1},
                  {0.25F, 0.5F, 1.75F, 0.25F, -0.5F, 0.75F, 2.5F, 1.25F}};
    cr_assert_gt(sum_of_squares(&s), 1);
    const sampling at_start = s;
    expect_differences(s.image, PIXELS, at_start.by_image, sum_of_squares, &s);
    expect_differences(s.points, COUNT_OF(s.points), at_start.by_points, sum_of_squares, &s);
}

static int run_jit(sampling *s) {
    return kt_call(s->model, "sample", NULL, KT_INPUTS(s->image, s->points),
                   KT_OUTPUTS(s->samples, s->by_image, s->by_points));
}

Test(op_library, gradients_in_a_module_that_outlives_its_graph) {
    kt_list inputs = KT_LIST(kt_placeholder(g, "images", KT_F32, KT_SHAPE(1, 2, 3, 1)),
                             kt_placeholder(g, "points", KT_F32, KT_SHAPE(1, POINTS, 2)));
    kt_tensor *samples = resampled(inputs.items[0], inputs.items[1]);
    kt_list by = kt_gradients(kt_square(samples), inputs);
    kt_function(g, "sample", inputs, KT_LIST(samples, by.items[0], by.items[1]), NULL);
    kt_module *module = kt_jit(g, NULL);
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    close_graph();
    open_graph();
    expect_right_gradients(run_jit, module);
    kt_module_free(module);
}

static int run_object(sampling *s) {
    return vision_sample(s->model, POINTS, s->image, s->points, s->samples, s->by_image,
                         s->by_points);
}

Test(op_library, gradients_in_an_object_file) {
    vision *model = vision_open(NULL);
    cr_assert_not_null(model);
    expect_right_gradients(run_object, model);
    vision_close(model);
}

Test(op_library, suppresses_overlapping_boxes) {
    kt_tensor *boxes = test_constant(g, KT_F32, KT_SHAPE(4, 4),
                                     VALUES(0, 0, 4, 4, 0, 1, 4, 4, 5, 5, 6, 6, 0, 3, 4, 7));
    kt_tensor *scores = test_constant(g, KT_F32, KT_SHAPE(4), VALUES(0.8, 0.9, 0.3, 0.5));
    kt_list inputs = KT_LIST(boxes, scores, kt_scalar(g, KT_F32, 0.5));
    kt_list all = kt_apply_op(g, "non_max_suppression", inputs, KT_INTS(5));
    expect_values(all.items[0], VALUES(1, 3, 2, -1, -1));
    expect_values(all.items[1], VALUES(3));
    expect_values(kt_apply_op(g, "non_max_suppression", inputs, KT_INTS(2)).items[0], VALUES(1, 3));
    cr_expect_eq(kt_op_gradient_status(g, "non_max_suppression"), KT_GRADIENT_NONE);
    cr_expect_null(gradient_of(kt_cast(all.items[0], KT_F32), scores));
}

Test(op_library, errors) {
    kt_tensor *images = kt_full(g, KT_F32, KT_SHAPE(1, 2, 2, 1), 1);
    kt_tensor *points = kt_full(g, KT_F32, KT_SHAPE(1, 1, 2), 0.5);
    resampled(points, images);
    expect_error(g, "resample: takes float32 images");
    resampled(images, kt_full(g, KT_F32, KT_SHAPE(3, 1, 2), 0));
    expect_error(g, "the batch sizes differ: 3 and 1");
    gradient_of(gradient_of(resampled(images, points), points), images);
    expect_error(g, "'resample_gradient' has no gradient");
    cr_expect_eq(kt_load_op_library(g, OP_LIBRARY), KT_ERROR_GRAPH);
    expect_error(g, "already an op 'resample'");
}
