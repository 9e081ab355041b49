/* The gradients of the slices of a tensor are padded with zeros and added up, which only lays them
 * side by side.
 *
 *     a = pad da, after=[4]
 *     b = pad db, before=[4]          =>      dx = concatenate da, db
 *     dx = add a, b
 */
#include <stdlib.h>

#include "rewrite/simplify.h"

enum { MOST_PIECES = 16 }; /* each element of a concatenation tests every piece [none] */

/* A stretch of an axis where a tensor is not known to be zero. */
typedef struct {
    kt_tensor *values;
    kt_dim start;
} piece;

typedef VECTOR(piece) piece_list;

/* Adds the pieces of a zero padding or a concatenation along `axis`; false for anything else. */
static bool find_pieces(ir_rewriter *r, kt_tensor *x, int axis, piece_list *pieces) {
    if (x->op == OP_concatenate && ir_single(x->concatenate.axis) == axis) {
        kt_dim start = 0;
        FOR_EACH (part, x->inputs) {
            if (!is_everywhere(*part, 0)) PUSH(r->scratch, *pieces, (piece){*part, start});
            start = dim_add(&r->g->dims, start, (*part)->type.dims[axis]);
        }
        return true;
    }
    if (x->op != OP_pad || !is_everywhere(ir_input(x, 1), 0) || x->pad.between.items[axis])
        return false;
    for (int other = 0; other < x->type.rank; other++)
        if (other != axis && x->type.dims[other] != ir_input(x, 0)->type.dims[other]) return false;
    return PUSH(r->scratch, *pieces, (piece){ir_input(x, 0), x->pad.before.items[axis]});
}

static int by_start(const void *a, const void *b) {
    kt_dim x = ((const piece *)a)->start, y = ((const piece *)b)->start;
    return (x > y) - (x < y);
}

static kt_tensor *zeros_of(ir_rewriter *r, ir_type type, int axis, kt_dim size) {
    type.dims[axis] = size;
    return simplified_view(r, OP_broadcast, merged(r, ir_number(r->g, type.dtype, 0)), &type);
}

static kt_tensor *join_pieces(ir_rewriter *r, const ir_type *type, int axis, piece_list pieces) {
    VECTOR(kt_tensor *) parts = {0};
    kt_dim end = 0;
    qsort(pieces.items, pieces.count, sizeof(piece), by_start);
    FOR_EACH (next, pieces) {
        kt_tensor *part = next->values;
        kt_dim size = part->type.dims[axis];
        if (next->start < end || !dim_is_constant(size)) return NULL;
        if (next->start > end) PUSH(r->scratch, parts, zeros_of(r, *type, axis, next->start - end));
        if (part->op != OP_add || !is_everywhere(ir_input(part, 1), 0)) /* -0 + 0 is +0 */
            part =
                simplified(r, (kt_tensor){.op = OP_add,
                                          .inputs = KT_LIST(part, zeros_of(r, *type, axis, size))});
        PUSH(r->scratch, parts, part);
        end = next->start + size;
    }
    if (end < type->dims[axis])
        PUSH(r->scratch, parts, zeros_of(r, *type, axis, type->dims[axis] - end));
    return merged(r, ir_concatenate((kt_list){parts.count, parts.items}, axis));
}

kt_tensor *concatenate_disjoint_terms(ir_rewriter *r, kt_tensor *node) {
    for (int axis = 0; node->op == OP_add && axis < node->type.rank; axis++) {
        piece_list pieces = {0};
        if (dim_is_constant(node->type.dims[axis]) &&
            find_pieces(r, ir_input(node, 0), axis, &pieces) &&
            find_pieces(r, ir_input(node, 1), axis, &pieces) && pieces.count > 1 &&
            pieces.count <= MOST_PIECES)
            return join_pieces(r, &node->type, axis, pieces);
    }
    return NULL;
}
