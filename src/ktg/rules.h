/* Custom gradients in a file.
 *
 * A rule is a function of the saving process, so the file holds what it builds: a region from the
 * outputs' cotangents to the inputs' gradients, which may read any value in scope.
 *
 *   %2 = custom_gradient %1, %0 outputs=1 rule=[0] : (f32[])
 *     (%3 : f32[]) {
 *       %4 = mul %3, %0 : f32[]
 *       yield %4
 *     }
 */
#ifndef KTG_RULES_H
#define KTG_RULES_H

#include "ir/graph.h"

typedef struct ktg_rule {
    const ir_region *body;
    kt_ints targets; /* for each result, the input that it is the gradient by */
} ktg_rule;

/* The operands of a custom_gradient that follow its outputs. */
kt_list ktg_rule_inputs(const kt_tensor *node);

/* Runs the node's rule. The body, which lives in `scratch`, has all the nodes that the gradients
 * need but for those `in_scope`. It is NULL if the rule fails, or builds what a file cannot hold.
 */
ktg_rule ktg_trace_rule(arena *scratch, const kt_tensor *node, const map *in_scope);

/* Gives the node a rule that copies the body. `outer` has each value from outside the body that it,
 * or any rule within it, reads. With a NULL body, asking for the gradient is an error. */
void ktg_attach_rule(kt_tensor *node, ktg_rule rule, kt_list outer);

#endif
