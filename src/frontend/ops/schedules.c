#include "keratin/schedules.h"

#include <inttypes.h>
#include <math.h>

#include "frontend/formula.h"

typedef struct {
    kt_tensor *step;    /* in f64 */
    kt_tensor *elapsed; /* since the warm-up */
    double rate;
    kt_schedule_options options;
} schedule;

static schedule schedule_of(kt_tensor *step, double rate, const kt_schedule_options *options) {
    kt_graph *g = step->graph;
    API_OPTIONS(kt_schedule_options, given, options);
    if (!(isfinite(rate) && given.final_rate >= 0 && given.final_rate <= rate))
        ir_fail(g, "a rate cannot decay from %g to %g", rate, given.final_rate);
    if (given.warmup_steps < 0) ir_fail(g, "warmup_steps cannot be negative");
    step = ir_unary(OP_stop_gradient, ir_cast(step, KT_F64));
    return (schedule){step, at_least(plus(step, -(double)given.warmup_steps), 0), rate, given};
}

static kt_tensor *periods_elapsed(const schedule *s, int64_t steps) {
    if (steps < 1) ir_fail(s->step->graph, "the steps must be positive, not %" PRId64, steps);
    return divide(s->elapsed, ir_number_like(s->elapsed, (double)steps));
}

static kt_tensor *after_warmup(const schedule *s, kt_tensor *decayed) {
    if (!s->options.warmup_steps) return decayed;
    kt_tensor *end = ir_number_like(s->step, (double)s->options.warmup_steps);
    kt_tensor *rising = times(divide(s->step, end), s->rate);
    return ir_select(ir_binary(OP_less, s->step, end), rising, decayed);
}

/* `share` goes from 1 to 0. */
static kt_tensor *interpolated(const schedule *s, kt_tensor *share) {
    double last = s->options.final_rate;
    return after_warmup(s, plus(times(share, s->rate - last), last));
}

static kt_tensor *geometric(const schedule *s, double factor, kt_tensor *count) {
    if (!(factor > 0 && factor <= 1))
        return ir_fail(count->graph, "the factor must be in (0, 1], not %g", factor);
    kt_tensor *decayed = times(ir_binary(OP_pow, ir_number_like(count, factor), count), s->rate);
    return after_warmup(s, at_least(decayed, s->options.final_rate));
}

kt_tensor *kt_cosine_decay(kt_tensor *step, double rate, int64_t steps,
                           const kt_schedule_options *options) {
    API_OP(step);
    schedule s = schedule_of(step, rate, options);
    kt_tensor *cosine = ir_unary(OP_cos, times(at_most(periods_elapsed(&s, steps), 1), PI));
    return interpolated(&s, times(plus(cosine, 1), 0.5));
}

kt_tensor *kt_polynomial_decay(kt_tensor *step, double rate, int64_t steps, double power,
                               const kt_schedule_options *options) {
    API_OP(step);
    schedule s = schedule_of(step, rate, options);
    if (!(power > 0)) return ir_fail(g, "the power must be positive, not %g", power);
    kt_tensor *left = one_minus(at_most(periods_elapsed(&s, steps), 1));
    return interpolated(&s, ir_binary(OP_pow, left, ir_number_like(left, power)));
}

kt_tensor *kt_exponential_decay(kt_tensor *step, double rate, int64_t steps, double factor,
                                const kt_schedule_options *options) {
    API_OP(step);
    schedule s = schedule_of(step, rate, options);
    return geometric(&s, factor, periods_elapsed(&s, steps));
}

kt_tensor *kt_step_decay(kt_tensor *step, double rate, kt_ints milestones, double factor,
                         const kt_schedule_options *options) {
    API_OP(step);
    schedule s = schedule_of(step, rate, options);
    if (milestones.count && !milestones.items) return ir_fail(g, "the milestones are NULL");
    kt_tensor *passed = ir_full(g, s.step->type, 0);
    FOR_EACH (at, milestones) {
        kt_tensor *is_past = ir_binary(OP_less_equal, ir_number(g, KT_F64, (double)*at), s.step);
        passed = add(passed, ir_cast(is_past, KT_F64));
    }
    return geometric(&s, factor, passed);
}
