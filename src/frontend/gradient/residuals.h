/* Giving the backward pass of a branch or a loop the forward values that it reads.
 *
 * The rules first build a draft, which reads the forward region's own nodes and so is not valid IR.
 * Each such value is then either made again or saved: returned by the forward node as one more
 * result. The real backward region is a copy of the draft over those. */
#ifndef FRONTEND_GRADIENT_RESIDUALS_H
#define FRONTEND_GRADIENT_RESIDUALS_H

#include "frontend/gradient/sweep.h"
#include "ir/rewrite.h"

/* A forward value that the backward region receives. */
typedef struct residual {
    kt_tensor *node;
    size_t index;
} residual;

typedef struct draft {
    sweep sweep;
    kt_tensor *owner; /* the forward cond or scan */
    int side;         /* which of its regions */
    map forward;      /* the region's parameters and nodes */
    uint32_t first_forward_id, first_draft_id;

    tensor_vector needed; /* what the backward region is to compute */
    tensor_vector copied;
    VECTOR(residual) saved;    /* each is a result of the owner */
    VECTOR(residual) elements; /* each is a step of an operand of the owner */
    ir_rewriter copier;
} draft;

/* Starts an empty draft for a region of `owner`, which `outer` has reached. */
draft *draft_begin(const sweep *outer, kt_tensor *owner, int side);

/* A stand-in for a tensor that the backward region will receive; see draft_bind. */
kt_tensor *draft_input(draft *d, const ir_type *type);

/* Sweeps the forward region, once the cotangents of its results are in. */
void draft_sweep(draft *d);

/* Whether the value is from outside the forward region. */
bool draft_captures(const draft *d, ir_value value);

/* Finds what `needed` reads, and extends the owner with the saved values. */
void draft_save_residuals(draft *d);

/* Says what stands for an input, a saved value or an element in the backward region. */
void draft_bind(draft *d, const kt_tensor *node, kt_tensor *value);

/* Copies the draft into the region in progress, and returns the copies of `needed`. */
kt_list draft_copy(draft *d);

#endif
