/* The gradient of each op. */
#ifndef FRONTEND_GRADIENT_RULES_H
#define FRONTEND_GRADIENT_RULES_H

#include <math.h>

#include "frontend/formula.h"
#include "frontend/gradient/sweep.h"
#include "keratin/custom.h"

/* Given the cotangent `dy` of the node `y`, adds a term to that of each input on a path. The rule
 * of a tuple asks the sweep for the cotangent of each result instead. */
typedef void gradient_rule(sweep *s, kt_tensor *y, kt_tensor *dy);

/* NULL for an op that is marked not differentiable. */
extern gradient_rule *const gradient_rules[OP_COUNT];

/* What the user said of a custom_gradient or a custom_call. */
typedef struct gradient_note {
    kt_gradient_rule *rule;
    void *user;
    bool not_differentiable;
} gradient_note;

/* False if the node is marked not differentiable. It may still lack a rule. */
bool is_differentiable(const kt_tensor *node);

/* The one value that x is known to hold, or NaN. */
static inline double number_in(const kt_tensor *x) {
    while (ir_has_trait(x, IR_VIEW) || (x->op == OP_cast && dtype_is_float(x->type.dtype)))
        x = ir_input(x, 0);
    scalar value;
    return ir_is_uniform(x, &value) ? scalar_to_double(x->type.dtype, value) : NAN;
}

/* True only if the slope of x is 0 wherever x is, as for a sum of squares or of exponentials. */
bool is_flat_at_zero(const sweep *s, kt_tensor *x); /* flat.c */

gradient_rule gradient_reduce, gradient_cumulative, gradient_scatter; /* combiners.c */
gradient_rule gradient_cond, gradient_scan, gradient_loop;            /* regions.c */
gradient_rule gradient_gather;                                        /* gather.c */
gradient_rule gradient_collective;                                    /* collectives.c */

/* Builds `term` only if the operand is on a path. */
#define GIVE(s, operand, term)                                                                \
    do {                                                                                      \
        if (is_on_path((s)->paths, value_of(operand))) sweep_add(s, value_of(operand), term); \
    } while (0)

#endif
