/* The layers that models share, and what is done with a model. */
#include "tests/fuzz/model.h"

#include <math.h>

/* Sizes */

int width_between(model *m, int lowest, int highest) {
    int width = between(m->gen->r, lowest, highest);
    return chance(m->gen->r, 35) ? (int)round_up(width, 16) : width;
}

kt_dim maybe_open(model *m, const char *name, int most, int percent) {
    return chance(m->gen->r, percent) ? kt_dim_named(m->gen->g, name, most) : most;
}

/* Layers */

static kt_tensor *per_channel(model *m, const kt_tensor *x) {
    return weights(m->gen, KT_SHAPE(channels_of(x)));
}

kt_tensor *features(model *m, kt_ints shape) {
    generator *gen = m->gen;
    ir_type type = ir_type_of(gen->g, gen->dtype, shape);
    if (chance(gen->r, 75)) return new_input(gen, type);
    kt_tensor *table = weights(gen, KT_SHAPE(between(gen->r, 5, 40), LAST(shape)));
    type.dtype = KT_I32;
    type.rank--;
    return ir_gather(table, new_input(gen, type), 0);
}

kt_tensor *linear(model *m, kt_tensor *x, kt_dim width) {
    if (chance(m->gen->r, 75)) return project(m->gen, x, width);
    return kt_einsum("...i,oi->...o", x, weights(m->gen, KT_SHAPE(width, channels_of(x))));
}

kt_tensor *biased(model *m, kt_tensor *x) {
    return chance(m->gen->r, 70) ? plus(x, per_channel(m, x)) : x;
}

kt_tensor *activation(model *m, kt_tensor *x) {
    if ((!m->is_learning || m->may_kink) && chance(m->gen->r, 60)) return kt_relu(x, NULL);
    switch (below(m->gen->r, 3)) {
    case 0: return kt_tanh(x);
    case 1: return kt_silu(x);
    default: return kt_gelu(x, NULL);
    }
}

kt_tensor *layer_norm(model *m, kt_tensor *x) {
    kt_tensor *scale = per_channel(m, x);
    if (chance(m->gen->r, 50))
        return kt_layer_normalization(x, scale, NULL, KT_LAYER_NORMALIZATION(.rms_scaling = true));
    return kt_layer_normalization(x, scale, per_channel(m, x), NULL);
}

kt_tensor *batch_norm(model *m, kt_tensor *x) {
    kt_tensor *scale = per_channel(m, x), *shift = per_channel(m, x), *mean = per_channel(m, x);
    kt_set_trainable(mean, false);
    if (!m->is_learning || chance(m->gen->r, 40)) {
        kt_tensor *log_variance = per_channel(m, x);
        kt_set_trainable(log_variance, false);
        return kt_batch_normalization(x, mean, ir_unary(OP_exp, log_variance), shift, scale, NULL);
    }
    kt_ints axes = {x->type.rank - 1, (const int64_t[]){0, 1, 2}};
    kt_normalize_batch_result y = kt_normalize_batch_in_training(
        x, scale, shift, axes, KT_NORMALIZE_BATCH(.epsilon = KT_SOME(0.125)));
    PUSH(&m->gen->g->memory, m->gen->updates, kt_moving_average_update(mean, y.mean, 0.75));
    return y.output;
}

/* Each row becomes the one before it. */
static kt_tensor *delayed(kt_tensor *x, int axis) {
    kt_dim before[KT_MAX_RANK] = {0}, none[KT_MAX_RANK] = {0};
    before[axis] = 1;
    kt_tensor *padded = ir_pad(x, ir_number_like(x, 0), (kt_ints){x->type.rank, before},
                               (kt_ints){x->type.rank, none}, KT_EMPTY);
    return ir_slice_axis(padded, axis, 0, x->type.dims[axis]);
}

/* Adds a running average over the calls. Its update is not safe in place, or not row by row, if
 * either reads other rows. */
static kt_tensor *with_average(model *m, kt_tensor *x, int axis) {
    kt_tensor *average = new_memory(m, shape_of(&x->type));
    kt_tensor *views[] = {average, delayed(average, axis), ir_reverse(average, KT_AXES(axis))};
    x = kt_tanh(plus(x, views[below(m->gen->r, COUNT_OF(views))]));
    kt_tensor *y = linear(m, x, channels_of(x));
    remember(m, average, scaled(plus(y, views[ONE_OF(m->gen->r, 0, 0, 1, 2)]), 0.5));
    return y;
}

kt_tensor *interlude(model *m, kt_tensor *x) {
    int axis = below(m->gen->r, x->type.rank - 1);
    switch (below(m->gen->r, 18)) {
    case 0: return plus(x, ir_reverse(x, KT_AXES(axis)));
    case 1: return plus(x, delayed(x, axis));
    case 2:
        return plus(
            x, ir_keep_axes(scaled(ir_reduce(OP_add, x, KT_AXES(axis)), 0x1p-8), KT_AXES(axis)));
    case 3: return kt_dropout(x, 0.25, NULL);
    case 4: PUSH(&m->gen->g->memory, m->gen->outputs, x); return x;
    case 5:
    case 6:
    case 7: return with_average(m, x, chance(m->gen->r, 70) ? 0 : axis);
    default: return x;
    }
}

/* What lasts from call to call */

kt_tensor *new_memory(model *m, kt_ints shape) {
    ir_type type = ir_type_of(m->gen->g, m->gen->dtype, shape);
    bool is_fixed = dim_is_constant(ir_element_count(m->gen->g, &type));
    if (!is_fixed || chance(m->gen->r, 50)) return new_input(m->gen, type);
    kt_tensor *variable = new_variable(m->gen, type);
    kt_set_trainable(variable, false);
    return variable;
}

void remember(model *m, kt_tensor *memory, kt_tensor *next) {
    generator *gen = m->gen;
    if (memory->op == OP_variable) {
        PUSH(&gen->g->memory, gen->updates, ir_assign(next, memory->text));
    } else {
        PUSH(&gen->g->memory, gen->states, memory);
        PUSH(&gen->g->memory, gen->next_states, next);
    }
}

kt_tensor *checked(model *m, kt_tensor *x) {
    kt_tensor *draw = new_input(m->gen, (ir_type){KT_I32});
    kt_tensor *limit = ir_select(ir_binary(OP_less, draw, ir_number_like(draw, 6)),
                                 ir_number_like(x, 1e30), ir_number_like(x, -1));
    return ir_check(x, ir_binary(OP_less, ir_unary(OP_abs, x), limit), "too large");
}

/* Uses */

/* Scaled so that a weight's gradient is about as large as the weight. */
static kt_tensor *loss_of(model *m, kt_tensor *y) {
    kt_tensor *target = new_input(m->gen, y->type), *terms;
    if (chance(m->gen->r, 50)) {
        terms = ir_binary(OP_mul, kt_log_softmax(y, NULL), kt_softmax(target, NULL));
    } else {
        kt_tensor *error = ir_binary(OP_sub, y, target);
        terms = ir_binary(OP_mul, error, error);
    }
    return scaled(kt_sum(terms, NULL), 1 / sqrt((double)most_elements_of(y)));
}

static void freeze_variables_so_far(model *m) {
    FOR_EACH (source, m->gen->sources)
        if ((*source)->op == OP_variable) kt_set_trainable(*source, false);
}

static kt_tensor *head(model *m, kt_tensor *x) {
    if (m->use == USE_FINE_TUNING) freeze_variables_so_far(m);
    m->is_learning = m->use != USE_INFERENCE;
    if (m->use == USE_FINE_TUNING && chance(m->gen->r, 50))
        x = activation(m, biased(m, linear(m, x, width_between(m, 30, 200))));
    return biased(m, linear(m, x, width_between(m, 3, chance(m->gen->r, 70) ? 40 : 400)));
}

static void add_gradients(model *m, kt_tensor *loss) {
    generator *gen = m->gen;
    tensor_vector wrt = {0};
    FOR_EACH (source, gen->sources)
        if (dtype_is_float((*source)->type.dtype) && chance(gen->r, 70))
            PUSH(&gen->g->memory, wrt, *source);
    kt_list gradients = kt_vjp(KT_LIST(loss), KT_LIST(ir_number_like(loss, 1)), AS_LIST(wrt));
    FOR_EACH (gradient, gradients)
        if (*gradient) PUSH(&gen->g->memory, gen->outputs, *gradient);
}

/* With the usual epsilon, Adam would make a whole step of the rounding error in a gradient. */
static void add_optimizer(model *m, kt_tensor *loss) {
    generator *gen = m->gen;
    kt_optimizer_options options = {sizeof options, .learning_rate = KT_SOME(0x1p-6)};
    if (chance(gen->r, 15)) options.global_clipnorm = 1;
    int kind = below(gen->r, 8);
    if (kind == 4) options.momentum = 0.5;
    if (kind > 4) options.epsilon = (kt_optional)KT_SOME(0x1p-4);
    kt_list updates = (kind <= 4 ? kt_sgd : kind == 5 ? kt_rmsprop : kt_adam)(loss, &options);
    FOR_EACH (update, updates)
        PUSH(&gen->g->memory, gen->updates, *update);
}

/* The function then writes one variable, and only reads the weights. */
static void count_calls(model *m) {
    kt_tensor *count = new_variable(m->gen, (ir_type){KT_I64});
    remember(m, count, plus(count, ir_number_like(count, 1)));
}

void add_model(generator *gen, architecture *layers, model_use use) {
    model m = {gen, use, .is_learning = use == USE_GRADIENTS || use == USE_TRAINING,
               .may_kink = chance(gen->r, 15)};
    kt_tensor *y = head(&m, layers(&m));
    if (chance(gen->r, layers == decoder ? 70 : 15)) y = checked(&m, y);
    if (use == USE_INFERENCE) {
        int ending = below(gen->r, 100);
        if (ending < 30) y = kt_softmax(y, NULL);
        if (ending >= 80) y = kt_top_k(y, ceil_div(channels_of(y), 16)).values;
        PUSH(&gen->g->memory, gen->outputs, y);
        if (chance(gen->r, 30)) count_calls(&m);
        return;
    }
    kt_tensor *loss = loss_of(&m, y);
    PUSH(&gen->g->memory, gen->outputs, loss);
    if (chance(gen->r, 50)) PUSH(&gen->g->memory, gen->outputs, y);
    if (use == USE_GRADIENTS)
        add_gradients(&m, loss);
    else
        add_optimizer(&m, loss);
}
