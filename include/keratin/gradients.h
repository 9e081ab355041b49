/* Differentiation, in reverse and in forward mode.
 *
 * A gradient is an ordinary tensor of the graph, so it compiles like any other and can be
 * differentiated again. */
#ifndef KERATIN_GRADIENTS_H
#define KERATIN_GRADIENTS_H

#include "keratin/control.h"

KT_BEGIN_DECLS

/* The gradient of the sum of `loss` by each of `wrt`, which may be variables, placeholders,
 * constants or results along the way. An entry is NULL if no differentiable path joins the two.
 * After an error every entry is a poison. */
KT_API kt_list kt_gradients(kt_tensor *loss, kt_list wrt);

/* The vector-Jacobian product: as kt_gradients, for the sum of each output times its cotangent,
 * with the cotangents held fixed. A cotangent has its output's type. A NULL one means ones, and
 * KT_NO_TENSORS means ones for every output. */
KT_API kt_list kt_vjp(kt_list outputs, kt_list cotangents, kt_list wrt);

/* The Jacobian-vector product: how fast each output changes as each of `wrt` moves along its
 * tangent, which has its type. NULL and KT_NO_TENSORS mean ones, as for kt_vjp. An entry is NULL if
 * no differentiable path leads to that output. A loop keeps nothing from step to step but its
 * carries and their tangents, and needs no max_iterations. */
KT_API kt_list kt_jvp(kt_list outputs, kt_list wrt, kt_list tangents);

/* The value of `x`, through which no gradient flows. Gradient: none. */
KT_API kt_tensor *kt_stop_gradient(kt_tensor *x);

/* The derivative of each element of `y` by each element of `x`, with y's sizes and then x's, or
 * zeros if no differentiable path joins them. It is a loop over the elements of `y`, so its code
 * does not grow with them. Gradient: yes. */
KT_API kt_tensor *kt_jacobian(kt_tensor *y, kt_tensor *x);

/* Builds `body` in a recompute scope, and returns what it yields: an empty list after an error.
 * The backward pass then computes the values inside it again, in place of keeping them.
 * Gradient: by what the body uses. */
KT_API kt_list kt_recompute(kt_graph *graph, kt_branch *body, void *user);

/* Opens a recompute scope: what is built until it closes counts as the body of a kt_recompute. */
KT_API kt_status kt_push_recompute_scope(kt_graph *graph);

/* Closes the innermost recompute scope. */
KT_API kt_status kt_pop_recompute_scope(kt_graph *graph);

typedef enum kt_gradient_status {
    KT_GRADIENT_UNKNOWN_OP, /* no primitive or registered op has the name */
    KT_GRADIENT_DEFINED,
    KT_GRADIENT_NONE,   /* marked not differentiable: a path through it gives no gradient */
    KT_GRADIENT_MISSING /* neither: a path through it is an error */
} kt_gradient_status;

/* Looks up a primitive, such as "tanh" or "argsort", or an op from kt_register_op. */
KT_API kt_gradient_status kt_op_gradient_status(kt_graph *graph, const char *name);

KT_END_DECLS
#endif
