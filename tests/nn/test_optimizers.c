/* Optimizers, against Keras's formulas in plain arithmetic. */
#include "fixture.h"

SUITE(optimizers);

enum { STEPS = 6 };

static kt_tensor *variable(const char *name, double value) {
    return kt_variable(g, name, KT_F64, KT_SCALAR, &value, NULL);
}

static void declare(const char *name, kt_list updates) {
    cr_assert_eq(kt_function(g, name, KT_NO_TENSORS, KT_NO_TENSORS, KT_FUNCTION(updates)), KT_OK,
                 "%s", kt_graph_error(g));
}

static void run(const char *name) {
    cr_assert_eq(kt_run(g, name, NULL, 0, NULL, 0, NULL), KT_OK, "%s", kt_graph_error(g));
}

static double stored(const char *name) {
    const kt_array *value = kt_store_find(kt_graph_store(g), name);
    cr_assert_not_null(value, "no variable %s", name);
    return test_element(value, 0);
}

typedef struct {
    double w, momentum, velocity, extra;
} state;

typedef void reference(state *s, double slope, int step, const kt_optimizer_options *o);

static void sgd(state *s, double slope, int step, const kt_optimizer_options *o) {
    (void)step;
    s->momentum = o->momentum * s->momentum - 0.01 * slope;
    s->w += o->nesterov ? o->momentum * s->momentum - 0.01 * slope : s->momentum;
}

static void rmsprop(state *s, double slope, int step, const kt_optimizer_options *o) {
    (void)step;
    s->velocity = 0.9 * s->velocity + 0.1 * slope * slope;
    if (o->centered) s->extra = 0.9 * s->extra + 0.1 * slope;
    s->momentum =
        o->momentum * s->momentum + 0.001 * slope / sqrt(s->velocity - s->extra * s->extra + 1e-7);
    s->w -= s->momentum;
}

static void adam(state *s, double slope, int step, const kt_optimizer_options *o) {
    double rate = o->learning_rate.is_set ? o->learning_rate.value : 0.001;
    double beta_2 = o->beta_2.is_set ? o->beta_2.value : 0.999;
    s->momentum = 0.9 * s->momentum + 0.1 * slope;
    s->velocity = beta_2 * s->velocity + (1 - beta_2) * slope * slope;
    s->extra = o->amsgrad ? fmax(s->extra, s->velocity) : s->velocity;
    s->w -= rate * sqrt(1 - pow(beta_2, step)) / (1 - pow(0.9, step)) * s->momentum /
            (sqrt(s->extra) + 1e-7);
}

static void adamw(state *s, double slope, int step, const kt_optimizer_options *o) {
    s->w *= 1 - 0.004 * 0.001;
    adam(s, slope, step, o);
}

Test(optimizers, follow_their_formulas) {
    const struct {
        __typeof__(&kt_sgd) build;
        reference *expected;
        const kt_optimizer_options *options;
    } cases[] = {
        {kt_sgd, sgd, KT_OPTIMIZER()},
        {kt_sgd, sgd, KT_OPTIMIZER(.momentum = 0.9)},
        {kt_sgd, sgd, KT_OPTIMIZER(.momentum = 0.9, .nesterov = 1)},
        {kt_rmsprop, rmsprop, KT_OPTIMIZER()},
        {kt_rmsprop, rmsprop, KT_OPTIMIZER(.momentum = 0.5, .centered = 1)},
        {kt_adam, adam, KT_OPTIMIZER()},
        {kt_adam, adam,
         KT_OPTIMIZER(.learning_rate = KT_SOME(0.5), .beta_2 = KT_SOME(0.5), .amsgrad = 1)},
        {kt_adamw, adamw, KT_OPTIMIZER()},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char name[] = {'w', (char)('a' + i), '\0'};
        kt_tensor *w = variable(name, 1.5);
        declare(name, cases[i].build(kt_square(kt_square(w)), cases[i].options));
        state s = {1.5};
        for (int step = 1; step <= STEPS; step++) {
            run(name);
            cases[i].expected(&s, 4 * pow(s.w, 3), step, cases[i].options);
            cr_assert_float_eq(stored(name), s.w, 1e-13, "case %zu, step %d", i, step);
        }
    }
    cr_expect_eq(stored("adam_1/iterations"), STEPS);
}

Test(optimizers, clip_given_gradients) {
    const struct {
        kt_optimizer_options options;
        double a, b, c;
    } cases[] = {
        {{.clipvalue = 3.5}, 3, -3.5, 3.5},   {{.clipnorm = 10}, 3, -4, 10},
        {{.clipnorm = 1}, 0.6, -0.8, 1},      {{.global_clipnorm = 6.5}, 1.5, -2, 6},
        {{.global_clipnorm = 14}, 3, -4, 12},
    };
    kt_tensor *v = kt_zeros(g, "v", KT_F32, KT_SHAPE(2)),
              *w = kt_zeros(g, "w", KT_F64, KT_SHAPE(1));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kt_optimizer_options o = cases[i].options;
        o.size = sizeof o;
        o.learning_rate = KT_SOME(1);
        kt_push_stateless_scope(g, KT_NO_TENSORS, KT_NO_TENSORS);
        kt_sgd_apply(KT_LIST(F32(3, -4), F64(12)), KT_LIST(v, w), &o);
        kt_tensor *v_step = kt_negative(v), *w_step = kt_negative(w);
        kt_pop_stateless_scope(g);
        expect_values(v_step, VALUES(cases[i].a, cases[i].b));
        expect_values(w_step, VALUES(cases[i].c));
    }
}

Test(optimizers, leave_frozen_unlisted_and_unreached_variables) {
    kt_tensor *a = variable("a", 1), *frozen = variable("frozen", 1),
              *unlisted = variable("unlisted", 1);
    kt_tensor *unreached = variable("unreached", 1);
    kt_set_trainable(frozen, false);
    kt_tensor *loss = kt_multiply(a, kt_multiply(frozen, unlisted));
    declare("step", kt_adamw(loss, KT_OPTIMIZER(.variables = KT_LIST(a, frozen, unreached))));
    run("step");
    cr_expect_lt(stored("a"), 1);
    cr_expect(stored("frozen") == 1 && stored("unlisted") == 1 && stored("unreached") == 1);
    cr_expect_float_eq(stored("adamw/a/momentum"), 0.1, 1e-15);
    cr_expect_eq(kt_trainable_variables(g).count, 3);
}

Test(optimizers, learning_rate_changes_between_calls) {
    declare("step", kt_sgd(variable("w", 0), KT_OPTIMIZER(.learning_rate = KT_SOME(1))));
    run("step");
    cr_expect_eq(kt_set_learning_rate(kt_graph_store(g), "sgd", 0.25), KT_OK);
    run("step");
    cr_expect_eq(stored("w"), -1.25);
    cr_expect_eq(kt_set_learning_rate(kt_graph_store(g), "adam", 1), KT_ERROR_ARGUMENT);
}

Test(optimizers, one_name_shares_a_schedule) {
    kt_tensor *w = variable("w", 0), *rate = kt_cast(kt_optimizer_iterations(g, "shared"), KT_F32);
    const kt_optimizer_options *o = KT_OPTIMIZER(.name = "shared", .learning_rate_tensor = rate);
    declare("first", kt_sgd(w, o));
    declare("second", kt_sgd(w, o));
    for (int i = 0; i < 4; i++)
        run(i % 2 ? "first" : "second");
    cr_expect_eq(stored("w"), -(0 + 1 + 2 + 3));
}

static kt_tensor *non_negative(void *user, kt_tensor *value) {
    (void)user;
    return kt_relu(value, NULL);
}

Test(optimizers, apply_constraints_and_keep_f32_slots_for_halves) {
    kt_tensor *w =
        kt_variable(g, "w", KT_F16, KT_SHAPE(2), NULL, KT_VARIABLE(.constraint = non_negative));
    declare("step",
            kt_adam_apply(KT_LIST(VECTOR_OF(KT_F16, 0x1p-10, -0x1p-10)), KT_LIST(w),
                          KT_OPTIMIZER(.learning_rate = KT_SOME(0.5), .epsilon = KT_SOME(0))));
    run("step");
    expect_values(w, VALUES(0, 0.5));
}

Test(optimizers, errors) {
    kt_tensor *w = variable("w", 1);
    cr_expect_eq(kt_adam(NULL, NULL).count, 0);
    cr_expect_eq(kt_adam(w, KT_OPTIMIZER(.momentum = 0.9)).count, 0);
    expect_error(g, "adam: takes no momentum");
    kt_adam(w, KT_OPTIMIZER(.beta_1 = KT_SOME(1)));
    expect_error(g, "beta_1 must be in [0, 1)");
    kt_sgd(w, KT_OPTIMIZER(.clipvalue = 1, .clipnorm = 1));
    expect_error(g, "at most one of");
    kt_sgd(F64(1), NULL);
    expect_error(g, "no trainable variable has a gradient");
    kt_sgd(w, KT_OPTIMIZER(.learning_rate_tensor = F64(1, 2)));
    expect_error(g, "the learning rate must have rank 0");
    kt_rmsprop_apply(KT_LIST(F64(1)), KT_LIST(w), NULL);
    expect_error(g, "the gradient of 'w' is f64[1], not f64[]");
    kt_adamw_apply(KT_LIST(w), KT_LIST(F64(1)), NULL);
    expect_error(g, "is not a variable");
    kt_sgd_apply(KT_LIST(w, w), KT_LIST(w), NULL);
    expect_error(g, "2 gradients for 1 variables");
}
