/* Giving the backward pass of a branch or a loop the forward values that it reads: its residuals.
 *
 * The rules first build the region's pullback: the nodes that turn the gradients of its results
 * into those of its inputs. These read the forward region's own nodes, and so are not valid IR.
 * Each such value is then either computed again or saved: returned by the forward node as one more
 * result. The real backward region is a copy of the pullback over those. */
#ifndef FRONTEND_GRADIENT_RESIDUALS_H
#define FRONTEND_GRADIENT_RESIDUALS_H

#include "frontend/gradient/sweep.h"
#include "ir/rewrite.h"

/* A forward value that the backward region receives. */
typedef struct residual {
    kt_tensor *node;
    size_t index;
} residual;

typedef struct pullback {
    sweep sweep;
    kt_tensor *owner; /* the forward cond or scan */
    int side;         /* which of its regions */
    map forward;      /* the region's parameters and nodes */
    uint32_t first_forward_id, first_pullback_id;

    tensor_vector needed; /* what the backward region is to compute */
    tensor_vector copied;
    VECTOR(residual) saved;    /* each is a result of the owner */
    VECTOR(residual) elements; /* each is a step of an operand of the owner */
    ir_rewriter copier;
} pullback;

/* Starts an empty pullback for a region of `owner`, which `outer` has reached. */
pullback *pullback_begin(const sweep *outer, kt_tensor *owner, int side);

/* A stand-in for a tensor that the backward region will receive; see pullback_bind. */
kt_tensor *pullback_input(pullback *p, const ir_type *type);

/* Sweeps the forward region, once the cotangents of its results are in. */
void pullback_sweep(pullback *p);

/* Whether the value is from outside the forward region. */
bool pullback_captures(const pullback *p, ir_value value);

/* Finds what `needed` reads, and extends the owner with the saved values. */
void pullback_save_residuals(pullback *p);

/* Says what stands for an input, a saved value or an element in the backward region. */
void pullback_bind(pullback *p, const kt_tensor *node, kt_tensor *value);

/* Copies the pullback into the region in progress, and returns the copies of `needed`. */
kt_list pullback_copy(pullback *p);

#endif
