/* Optimizers. What is the same for every element is worked out once, on f64 scalars. */
#include "keratin/optimizers.h"

#include <math.h>
#include <string.h>

#include "frontend/distributed.h"
#include "frontend/formula.h"
#include "frontend/lists.h"
#include "frontend/state.h"
#include "frontend/variables.h"
#include "keratin/distributed.h"
#include "keratin/gradients.h"

typedef enum { SGD, RMSPROP, ADAM, ADAMW } algorithm;

static const struct {
    const char *name;
    double learning_rate, weight_decay;
} defaults[] = {
    [SGD] = {"sgd", 0.01},
    [RMSPROP] = {"rmsprop", 0.001},
    [ADAM] = {"adam", 0.001},
    [ADAMW] = {"adamw", 0.001, 0.004},
};

#define LEARNING_RATE_NAME "%s/learning_rate"

typedef struct {
    kt_tensor *variable, *gradient;
} parameter;

typedef struct {
    kt_graph *g;
    algorithm algorithm;
    kt_optimizer_options options; /* with its defaults filled in */
    VECTOR(parameter) parameters;
    kt_tensor *rate, *step_size; /* the second has Adam's corrections of bias */
    VECTOR(kt_tensor *) updates;
} optimizer;

/* Options */

static void require_range(kt_graph *g, const char *name, double value, double limit) {
    if (!(value >= 0 && value < limit))
        ir_fail(g, "%s must be in [0, %g), not %g", name, limit, value);
}

static void reject_foreign_options(kt_graph *g, algorithm kind, const kt_optimizer_options *given) {
    const struct {
        const char *name;
        bool is_set, applies;
    } fields[] = {
        {"momentum", given->momentum != 0, kind == SGD || kind == RMSPROP},
        {"nesterov", given->nesterov, kind == SGD},
        {"rho", is_given(given->rho), kind == RMSPROP},
        {"centered", given->centered, kind == RMSPROP},
        {"beta_1", is_given(given->beta_1), kind == ADAM || kind == ADAMW},
        {"beta_2", is_given(given->beta_2), kind == ADAM || kind == ADAMW},
        {"amsgrad", given->amsgrad, kind == ADAM || kind == ADAMW},
        {"epsilon", is_given(given->epsilon), kind != SGD},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].is_set && !fields[i].applies) ir_fail(g, "takes no %s", fields[i].name);
}

static void fill_in(kt_graph *g, const char *name, kt_optional *option, double otherwise,
                    double limit) {
    option->value = value_or(*option, otherwise);
    require_range(g, name, option->value, limit);
}

static optimizer new_optimizer(kt_graph *g, algorithm kind, const kt_optimizer_options *options) {
    API_OPTIONS(kt_optimizer_options, given, options);
    reject_foreign_options(g, kind, &given);
    if (given.learning_rate_tensor && is_given(given.learning_rate))
        ir_fail(g, "takes learning_rate or learning_rate_tensor, not both");
    if (given.shard_size && !given.distributed)
        ir_fail(g, "takes a shard_size only if it is distributed");
    if ((given.clipvalue != 0) + (given.clipnorm != 0) + (given.global_clipnorm != 0) > 1)
        ir_fail(g, "takes at most one of clipvalue, clipnorm and global_clipnorm");
    require_range(g, "the clipping limit", given.clipvalue + given.clipnorm + given.global_clipnorm,
                  INFINITY);
    if (!(given.momentum >= 0 && given.momentum <= 1))
        ir_fail(g, "momentum must be in [0, 1], not %g", given.momentum);
    fill_in(g, "learning_rate", &given.learning_rate, defaults[kind].learning_rate, INFINITY);
    fill_in(g, "weight_decay", &given.weight_decay, defaults[kind].weight_decay, INFINITY);
    fill_in(g, "rho", &given.rho, 0.9, 1);
    fill_in(g, "beta_1", &given.beta_1, 0.9, 1);
    fill_in(g, "beta_2", &given.beta_2, 0.999, 1);
    fill_in(g, "epsilon", &given.epsilon, 1e-7, INFINITY);
    return (optimizer){g, kind, given};
}

/* State */

static void take_name(optimizer *self) {
    kt_graph *g = self->g;
    frontend *state = frontend_of(g);
    if (!state) return;
    const char *name = self->options.name, *stem = defaults[self->algorithm].name;
    if (!name) {
        name = stem;
        for (int suffix = 1; map_get_named(&state->optimizer_names, name); suffix++)
            name = text_format(&g->memory, "%s_%d", stem, suffix);
    }
    if (*name)
        map_put_named(&g->memory, &state->optimizer_names, name, g);
    else
        ir_fail(g, "the name is empty");
    self->options.name = name;
}

static kt_tensor *iterations_of(kt_graph *g, const char *name) {
    return variable_named(g, text_format(&g->memory, "%s/iterations", name),
                          (ir_type){.dtype = KT_I64}, 0);
}

/* The slots of a half are f32, since its own type would lose the squares of small gradients. */
static kt_tensor *slot_of(optimizer *self, const parameter *p, const char *slot) {
    const char *name =
        text_format(&self->g->memory, "%s/%s/%s", self->options.name, p->variable->text, slot);
    ir_type type = p->variable->type;
    type.dtype = working_dtype(type.dtype);
    return variable_named(self->g, name, type, 0);
}

/* Returns `value` itself, so that nothing is computed from an effect. */
static kt_tensor *update(optimizer *self, kt_tensor *variable, kt_tensor *value) {
    kt_tensor *stored = kt_update(variable, value);
    PUSH(&self->g->memory, self->updates, stored);
    return value;
}

/* Moves a slot toward `sample`, keeping `decay` of what it had. */
static kt_tensor *average(optimizer *self, kt_tensor *slot, kt_tensor *sample, double decay) {
    kt_tensor *old = variable_value(slot);
    return update(self, slot, add(old, times(subtract(sample, old), 1 - decay)));
}

static kt_tensor *current_rate(optimizer *self) {
    kt_graph *g = self->g;
    kt_tensor *rate = self->options.learning_rate_tensor;
    if (!rate) {
        const char *name = text_format(&g->memory, LEARNING_RATE_NAME, self->options.name);
        return variable_value(
            variable_named(g, name, (ir_type){.dtype = KT_F64}, self->options.learning_rate.value));
    }
    if (!api_check(g, KT_LIST(rate)) || !formula_require_rank(rate, 0, "the learning rate"))
        return &g->poison;
    return ir_cast(formula_float(kt_is_variable(rate) ? variable_value(rate) : rate), KT_F64);
}

/* Every rank then takes the same step, whatever rate each was given. */
static void share_among_ranks(optimizer *self) {
    kt_graph *g = self->g;
    tensor_vector own = {0};
    FOR_EACH (p, self->parameters)
        PUSH(&g->memory, own, p->gradient);
    kt_tensor *shard_size = self->options.shard_size;
    if (!shard_size) shard_size = distributed_shard_size(g, AS_LIST(own));
    kt_list means = kt_average_gradients(AS_LIST(own), shard_size);
    for (size_t i = 0; i < means.count; i++)
        self->parameters.items[i].gradient = means.items[i];
    self->rate = kt_broadcast(self->rate, 0);
}

/* Clipping */

static kt_tensor *scaled(kt_tensor *x, kt_tensor *factor) {
    return multiply(ir_cast(factor, x->type.dtype), x);
}

static kt_tensor *sum_of_squares(kt_tensor *x) {
    kt_tensor *sum = formula_reduce(OP_add, square(x), all_axes(x));
    return ir_cast(ir_reshape(sum, KT_SCALAR), KT_F64);
}

static void clip_joint_norm(parameter *parameters, size_t count, double limit) {
    kt_tensor *squares = sum_of_squares(parameters[0].gradient);
    for (size_t i = 1; i < count; i++)
        squares = add(squares, sum_of_squares(parameters[i].gradient));
    kt_tensor *norm = at_least(ir_unary(OP_sqrt, squares), limit);
    kt_tensor *factor = divide(ir_number_like(norm, limit), norm);
    for (size_t i = 0; i < count; i++)
        parameters[i].gradient = scaled(parameters[i].gradient, factor);
}

static void clip_gradients(optimizer *self) {
    const kt_optimizer_options *given = &self->options;
    if (given->global_clipnorm > 0)
        clip_joint_norm(self->parameters.items, self->parameters.count, given->global_clipnorm);
    FOR_EACH (p, self->parameters) {
        if (given->clipnorm > 0) clip_joint_norm(p, 1, given->clipnorm);
        if (given->clipvalue > 0)
            p->gradient = clamp(p->gradient, -given->clipvalue, given->clipvalue);
    }
}

/* Algorithms. Each updates its slots, and returns what to subtract from the variable. */

static kt_tensor *with_momentum(optimizer *self, const parameter *p, kt_tensor *step) {
    if (self->options.momentum == 0) return step;
    kt_tensor *slot = slot_of(self, p, "momentum");
    kt_tensor *momentum =
        update(self, slot, add(times(variable_value(slot), self->options.momentum), step));
    return self->options.nesterov ? add(times(momentum, self->options.momentum), step) : momentum;
}

static kt_tensor *sgd_step(optimizer *self, const parameter *p) {
    return with_momentum(self, p, scaled(p->gradient, self->rate));
}

static kt_tensor *rmsprop_step(optimizer *self, const parameter *p) {
    double rho = self->options.rho.value;
    kt_tensor *slot = slot_of(self, p, "velocity");
    kt_tensor *spread = average(self, slot, square(p->gradient), rho);
    if (self->options.centered) {
        kt_tensor *mean = average(self, slot_of(self, p, "average_gradient"), p->gradient, rho);
        spread = at_least(subtract(spread, square(mean)), 0); /* rounding can make it negative */
    }
    kt_tensor *root = ir_unary(OP_sqrt, plus(spread, self->options.epsilon.value));
    return with_momentum(self, p, divide(scaled(p->gradient, self->rate), root));
}

static kt_tensor *adam_step(optimizer *self, const parameter *p) {
    kt_tensor *momentum =
        average(self, slot_of(self, p, "momentum"), p->gradient, self->options.beta_1.value);
    kt_tensor *slot = slot_of(self, p, "velocity");
    kt_tensor *velocity = average(self, slot, square(p->gradient), self->options.beta_2.value);
    if (self->options.amsgrad) {
        slot = slot_of(self, p, "velocity_hat");
        velocity = update(self, slot, ir_binary(OP_max, variable_value(slot), velocity));
    }
    kt_tensor *root = plus(ir_unary(OP_sqrt, velocity), self->options.epsilon.value);
    return divide(scaled(momentum, self->step_size), root);
}

static kt_tensor *adam_step_size(const optimizer *self, kt_tensor *steps) {
    kt_tensor *t = ir_cast(steps, KT_F64);
    kt_tensor *bias_1 =
        one_minus(ir_binary(OP_pow, ir_number_like(t, self->options.beta_1.value), t));
    kt_tensor *bias_2 =
        one_minus(ir_binary(OP_pow, ir_number_like(t, self->options.beta_2.value), t));
    return divide(multiply(self->rate, ir_unary(OP_sqrt, bias_2)), bias_1);
}

/* One step */

static void update_parameter(optimizer *self, const parameter *p) {
    kt_tensor *step = self->algorithm == SGD       ? sgd_step(self, p)
                      : self->algorithm == RMSPROP ? rmsprop_step(self, p)
                                                   : adam_step(self, p);
    kt_tensor *w = formula_float(variable_value(p->variable));
    if (self->options.weight_decay.value > 0)
        w = subtract(w, scaled(w, times(self->rate, self->options.weight_decay.value)));
    w = ir_cast(subtract(w, step), p->variable->type.dtype);
    update(self, p->variable, variable_constrain(p->variable, w));
}

static void add_parameter(optimizer *self, kt_tensor *variable, kt_tensor *gradient) {
    kt_graph *g = self->g;
    if (!gradient || !kt_is_trainable(variable) || !api_check(g, KT_LIST(gradient))) return;
    if (!ir_type_equal(&gradient->type, &variable->type))
        ir_fail(g, "the gradient of '%s' is %s, not %s", variable->text, TYPE_TEXT(gradient),
                TYPE_TEXT(variable));
    parameter p = {variable, formula_float(api_read(gradient))};
    PUSH(&g->memory, self->parameters, p);
}

static kt_list refuse(kt_graph *g, const char *reason) {
    ir_fail(g, "%s", reason);
    return failed_list();
}

static kt_list take_step(optimizer *self, kt_list gradients, kt_list variables) {
    kt_graph *g = self->g;
    for (size_t i = 0; variables.items && i < variables.count && !ir_failed(g); i++) {
        if (!kt_is_variable(variables.items[i]))
            ir_fail(g, "tensor %zu, %s, is not a variable", i + 1, TYPE_TEXT(variables.items[i]));
        add_parameter(self, variables.items[i], gradients.items[i]);
    }
    if (!self->parameters.items) return refuse(g, "no trainable variable has a gradient");
    if (!ir_failed(g)) take_name(self);
    if (ir_failed(g)) return failed_list();

    kt_tensor *iterations = iterations_of(g, self->options.name);
    kt_tensor *steps = plus(variable_value(iterations), 1);
    self->rate = current_rate(self);
    if (self->options.distributed) share_among_ranks(self);
    if (self->algorithm >= ADAM) self->step_size = adam_step_size(self, steps);
    clip_gradients(self);
    FOR_EACH (p, self->parameters)
        update_parameter(self, p);
    update(self, iterations, steps);
    return ir_failed(g) ? failed_list() : (kt_list){self->updates.count, self->updates.items};
}

static kt_list minimize(algorithm kind, kt_tensor *loss, const kt_optimizer_options *options) {
    kt_graph *g = loss->graph;
    optimizer self = new_optimizer(g, kind, options);
    kt_list variables = self.options.variables;
    if (!variables.items && !variables.count) variables = kt_trainable_variables(g);
    if (!api_check(g, variables)) return failed_list();
    return take_step(&self, kt_gradients(loss, variables), variables);
}

static kt_list apply(kt_graph *g, algorithm kind, kt_list gradients, kt_list variables,
                     const kt_optimizer_options *options) {
    optimizer self = new_optimizer(g, kind, options);
    if (self.options.variables.items) return refuse(g, "takes no variables among its options");
    if (!gradients.count || !gradients.items) return refuse(g, "there are no gradients");
    if (gradients.count != variables.count)
        ir_fail(g, "there are %zu gradients for %zu variables", gradients.count, variables.count);
    return ir_failed(g) ? failed_list() : take_step(&self, gradients, variables);
}

kt_list kt_sgd(kt_tensor *loss, const kt_optimizer_options *options) {
    API_BEGIN(NULL, KT_LIST(loss));
    return call.poison ? failed_list() : minimize(SGD, loss, options);
}

kt_list kt_rmsprop(kt_tensor *loss, const kt_optimizer_options *options) {
    API_BEGIN(NULL, KT_LIST(loss));
    return call.poison ? failed_list() : minimize(RMSPROP, loss, options);
}

kt_list kt_adam(kt_tensor *loss, const kt_optimizer_options *options) {
    API_BEGIN(NULL, KT_LIST(loss));
    return call.poison ? failed_list() : minimize(ADAM, loss, options);
}

kt_list kt_adamw(kt_tensor *loss, const kt_optimizer_options *options) {
    API_BEGIN(NULL, KT_LIST(loss));
    return call.poison ? failed_list() : minimize(ADAMW, loss, options);
}

kt_list kt_sgd_apply(kt_list gradients, kt_list variables, const kt_optimizer_options *options) {
    API_BEGIN(first_graph(variables, gradients), variables);
    return call.poison ? failed_list() : apply(g, SGD, gradients, variables, options);
}

kt_list kt_rmsprop_apply(kt_list gradients, kt_list variables,
                         const kt_optimizer_options *options) {
    API_BEGIN(first_graph(variables, gradients), variables);
    return call.poison ? failed_list() : apply(g, RMSPROP, gradients, variables, options);
}

kt_list kt_adam_apply(kt_list gradients, kt_list variables, const kt_optimizer_options *options) {
    API_BEGIN(first_graph(variables, gradients), variables);
    return call.poison ? failed_list() : apply(g, ADAM, gradients, variables, options);
}

kt_list kt_adamw_apply(kt_list gradients, kt_list variables, const kt_optimizer_options *options) {
    API_BEGIN(first_graph(variables, gradients), variables);
    return call.poison ? failed_list() : apply(g, ADAMW, gradients, variables, options);
}

kt_tensor *kt_optimizer_iterations(kt_graph *graph, const char *name) {
    API_SOURCE(graph);
    return name && *name ? iterations_of(g, name) : ir_fail(g, "the optimizer has no name");
}

kt_status kt_set_learning_rate(kt_store *store, const char *name, double learning_rate) {
    if (!store || !name || !isfinite(learning_rate) || learning_rate < 0) return KT_ERROR_ARGUMENT;
    arena scratch = {0};
    const char *variable = text_format(&scratch, LEARNING_RATE_NAME, name);
    kt_status status = scratch.exhausted
                           ? KT_ERROR_MEMORY
                           : kt_store_set(store, variable, &learning_rate, sizeof learning_rate);
    arena_free(&scratch);
    return status;
}
