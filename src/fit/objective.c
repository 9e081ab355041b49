/* The functions `train` and `evaluate` of a model's output. */
#include "frontend/api.h"
#include "frontend/lists.h"
#include "ir/function.h"
#include "keratin/keratin.h"

typedef struct {
    kt_objective kind;
    kt_training_options options;
    kt_tensor *output, *target;
    int64_t axis; /* of the classes, from the front */
} comparison;

static bool is_sparse(const comparison *c) {
    return c->kind == KT_OBJECTIVE_SPARSE_CATEGORICAL_CROSSENTROPY;
}

static bool is_categorical(const comparison *c) {
    return is_sparse(c) || c->kind == KT_OBJECTIVE_CATEGORICAL_CROSSENTROPY;
}

static void check_request(kt_graph *g, comparison *c) {
    if ((unsigned)c->kind > KT_OBJECTIVE_MEAN_ABSOLUTE_ERROR)
        ir_fail(g, "there is no such objective");
    if (!kt_is_float_dtype(kt_tensor_dtype(c->output)))
        ir_fail(g, "a loss needs an output of floats");
    if (is_given(c->options.ignore_label) && !is_sparse(c))
        ir_fail(g, "an ignored label goes with the sparse categorical cross-entropy");
    if (is_categorical(c))
        c->axis = api_optional_axis(g, c->options.class_axis, -1, c->output->type.rank);
    else if (is_given(c->options.class_axis))
        ir_fail(g, "a class axis goes with a categorical cross-entropy");
}

static kt_tensor *new_target(const comparison *c) {
    kt_ints shape = kt_tensor_shape(c->output);
    kt_dim sizes[KT_MAX_RANK];
    size_t rank = 0;
    for (size_t axis = 0; axis < shape.count; axis++)
        if (!is_sparse(c) || (int64_t)axis != c->axis) sizes[rank++] = shape.items[axis];
    return kt_placeholder(kt_tensor_graph(c->output), "target",
                          is_sparse(c) ? KT_I32 : kt_tensor_dtype(c->output),
                          (kt_ints){rank, sizes});
}

static kt_tensor *losses(const comparison *c) {
    const kt_crossentropy_options *over_classes =
        KT_CROSSENTROPY(.from_logits = true, .axis = KT_SOME(c->axis),
                        .ignore_class = c->options.ignore_label);
    switch (c->kind) {
    case KT_OBJECTIVE_SPARSE_CATEGORICAL_CROSSENTROPY:
        return kt_sparse_categorical_crossentropy(c->target, c->output, over_classes);
    case KT_OBJECTIVE_CATEGORICAL_CROSSENTROPY:
        return kt_categorical_crossentropy(c->target, c->output, over_classes);
    case KT_OBJECTIVE_BINARY_CROSSENTROPY:
        return kt_binary_crossentropy(c->target, c->output, KT_FROM_LOGITS);
    case KT_OBJECTIVE_MEAN_SQUARED_ERROR: return kt_square(kt_subtract(c->output, c->target));
    default: return kt_abs(kt_subtract(c->output, c->target));
    }
}

static kt_tensor *best_class(const comparison *c, kt_tensor *scores) {
    return kt_cast(kt_argmax(scores, KT_AXIS(c->axis)), KT_I32);
}

static kt_tensor *is_right(const comparison *c) {
    if (is_categorical(c))
        return kt_equal(best_class(c, c->output),
                        is_sparse(c) ? c->target : best_class(c, c->target));
    return kt_equal(kt_greater(c->output, kt_scalar_like(c->output, 0)),
                    kt_greater(c->target, kt_scalar_like(c->target, 0.5)));
}

/* A batch in which every label is ignored has the mean 0. */
static kt_tensor *mean_of_counted(const comparison *c, kt_tensor *x) {
    if (!is_given(c->options.ignore_label)) return kt_mean(x, NULL);
    kt_dtype wide = kt_tensor_dtype(x) == KT_F64 ? KT_F64 : KT_F32;
    kt_tensor *ignored = kt_scalar_like(c->target, c->options.ignore_label.value);
    kt_tensor *counts = kt_cast(kt_not_equal(c->target, ignored), wide);
    kt_tensor *total = kt_sum(kt_multiply(kt_cast(x, wide), counts), NULL);
    kt_tensor *count = kt_maximum(kt_sum(counts, NULL), kt_scalar_like(counts, 1));
    return kt_cast(kt_divide(total, count), kt_tensor_dtype(x));
}

kt_status kt_declare_training(kt_list inputs, kt_tensor *output, kt_objective objective,
                              const kt_training_options *options) {
    API_BEGIN(NULL, KT_LIST(output));
    if (call.poison) return KT_ERROR_GRAPH;
    API_OPTIONS(kt_training_options, given, options);
    comparison c = {objective, given, output};
    check_request(g, &c);
    if (!api_check(g, inputs) || !api_check(g, given.updates)) return KT_ERROR_GRAPH;

    c.target = new_target(&c);
    inputs = joined(g, inputs, KT_LIST(c.target));
    kt_tensor *loss = mean_of_counted(&c, losses(&c));
    kt_minimizer *optimizer = c.options.optimizer ? c.options.optimizer : kt_adam;
    kt_list updates = joined(g, optimizer(loss, c.options.optimizer_options), c.options.updates);
    kt_status status = kt_function(g, "train", inputs, KT_LIST(loss),
                                   KT_FUNCTION(.updates = updates, .training = true));
    if (status != KT_OK || ir_find_function(g, "evaluate")) return status;
    const kt_function_options *named =
        KT_FUNCTION(.output_names = (const char *[]){"loss", "accuracy"});
    if (objective > KT_OBJECTIVE_BINARY_CROSSENTROPY)
        return kt_function(g, "evaluate", inputs, KT_LIST(loss), named);
    kt_tensor *accuracy = mean_of_counted(&c, kt_cast(is_right(&c), KT_F32));
    return kt_function(g, "evaluate", inputs, KT_LIST(loss, accuracy), named);
}
