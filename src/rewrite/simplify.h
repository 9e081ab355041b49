/* What the files of simplifying rules share. */
#ifndef REWRITE_SIMPLIFY_H
#define REWRITE_SIMPLIFY_H

#include "ir/build.h"
#include "ir/rewrite.h"

/* Sees a checked node over simplified operands, and returns a better one or NULL. */
typedef kt_tensor *simplify_rule(ir_rewriter *r, kt_tensor *node);

simplify_rule merge_transposes, sink_transposes, widen_scatter, gather_first, fill_only_targets;

/* The node that a draft comes to under all the rules. */
kt_tensor *simplified(ir_rewriter *r, kt_tensor draft);

/* A reshape or a broadcast of `x` to the shape of `like`, simplified. */
kt_tensor *simplified_view(ir_rewriter *r, ir_op op, kt_tensor *x, const ir_type *like);

/* The first node that was made equal to this one. */
kt_tensor *merged(ir_rewriter *r, kt_tensor *node);

/* Tells the two zeros apart. */
bool is_everywhere(const kt_tensor *x, double number);

#endif
