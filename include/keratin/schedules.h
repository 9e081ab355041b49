/* Learning-rate schedules, for an optimizer's `learning_rate_tensor`.
 *
 * Each maps `step`, such as kt_optimizer_iterations, to a rate in f64. It starts from `rate`. */
#ifndef KERATIN_SCHEDULES_H
#define KERATIN_SCHEDULES_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

typedef struct kt_schedule_options {
    size_t size;
    int64_t warmup_steps; /* these come first, and rise in a line from 0 to `rate` */
    double final_rate;    /* where the decay ends; default: 0 */
} kt_schedule_options;
#define KT_SCHEDULE(...) KT_OPTIONS(kt_schedule_options, __VA_ARGS__)

/* Falls along half a cosine for `steps` steps. Gradient: none. */
KT_API kt_tensor *kt_cosine_decay(kt_tensor *step, double rate, int64_t steps,
                                  const kt_schedule_options *options);

/* Falls as (1 - step / steps)^power, which is a line for a power of 1. Gradient: none. */
KT_API kt_tensor *kt_polynomial_decay(kt_tensor *step, double rate, int64_t steps, double power,
                                      const kt_schedule_options *options);

/* Falls smoothly, by `factor` in every `steps` steps. Gradient: none. */
KT_API kt_tensor *kt_exponential_decay(kt_tensor *step, double rate, int64_t steps, double factor,
                                       const kt_schedule_options *options);

/* Falls by `factor` on reaching each of the steps in `milestones`. Gradient: none. */
KT_API kt_tensor *kt_step_decay(kt_tensor *step, double rate, kt_ints milestones, double factor,
                                const kt_schedule_options *options);

KT_END_DECLS
#endif
