/* Rebuilding regions node by node, which is how every pass over the tensor IR works. */
#ifndef IR_REWRITE_H
#define IR_REWRITE_H

#include "ir/graph.h"

typedef struct ir_rewriter ir_rewriter;

/* Gives the new value of `old`. The draft is a copy of it over the new operands and sizes, still
 * with the old regions; ir_rewrite_keep builds it unchanged. */
typedef kt_tensor *ir_rewrite_rule(ir_rewriter *r, const kt_tensor *old, kt_tensor draft);

struct ir_rewriter {
    arena *scratch;             /* one that never returns NULL */
    kt_graph *g;                /* where the new nodes go */
    ir_rewrite_rule *rule;      /* default: ir_rewrite_keep */
    dim_replacer *replace_size; /* needed when the old nodes are of another graph */
    void *context;
    bool drops_unused_effects;

    map values;
    VECTOR(kt_tensor *) effects; /* of the regions in progress */
};

/* The new value of `old`. A node that was not rewritten stands for itself. */
kt_tensor *ir_rewritten(const ir_rewriter *r, const kt_tensor *old);
kt_list ir_rewritten_list(const ir_rewriter *r, kt_list old); /* in the scratch arena */
void ir_rewrite_as(ir_rewriter *r, const kt_tensor *old, kt_tensor *value);

kt_tensor *ir_rewrite_keep(ir_rewriter *r, const kt_tensor *old, kt_tensor draft);

/* Rewrites each node that has no new value yet, in order. */
void ir_rewrite_nodes(ir_rewriter *r, kt_list nodes);

/* Rewrites a region's nodes into the region in progress, with `arguments` for its parameters, and
 * returns the new results, in the scratch arena. This may be done more than once. */
kt_list ir_rewrite_inline(ir_rewriter *r, const ir_region *region, kt_list arguments);

/* Between these two, new nodes and their effects belong to an inner region. */
typedef struct ir_region_mark {
    uint32_t first_id;
    size_t first_effect;
} ir_region_mark;
ir_region_mark ir_rewrite_begin(ir_rewriter *r);
const ir_region *ir_rewrite_end(ir_rewriter *r, ir_region_mark mark, kt_list parameters,
                                kt_list results);

/* Both return NULL after an error. */
const ir_region *ir_rewrite_region(ir_rewriter *r, const ir_region *region);
const ir_region *ir_rewrite_body(ir_rewriter *r, const ir_region *function_body);

#endif
