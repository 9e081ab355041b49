/* Finds the tensors that are flat at zero: their slope is 0 wherever their value is.
 *
 * A sum of squares is one, and so is a sum of exponentials. The root or the logarithm of such a
 * tensor has an infinite slope there, and the chain rule would multiply the two slopes into NaN. */
#include <math.h>

#include "frontend/gradient/rules.h"

/* A user's graph does not merge equal nodes, so (a - b) * (a - b) has two subtractions. */
static bool are_equal(const kt_tensor *a, const kt_tensor *b, int depth) {
    if (a == b) return true;
    if (!depth || a->op != b->op || !ir_type_equal(&a->type, &b->type)) return false;
    if (!ir_has_trait(a, IR_ELEMENTWISE) && a->op != OP_broadcast && a->op != OP_reshape)
        return false;
    for (size_t i = 0; i < a->inputs.count; i++)
        if (!are_equal(ir_input(a, i), ir_input(b, i), depth - 1)) return false;
    return true;
}

static bool is_square(const kt_tensor *product) {
    enum { COMPARED_DEPTH = 4 };
    if (product->op == OP_dot) {
        kt_ints left = product->dot.left, right = product->dot.right;
        if (left.count != right.count) return false;
        for (size_t axis = 0; axis < left.count; axis++)
            if (left.items[axis] != right.items[axis]) return false;
    }
    return are_equal(ir_input(product, 0), ir_input(product, 1), COMPARED_DEPTH);
}

/* Terms of a sum cannot cancel unless a weight is negative. One that is data, such as a mask, is
 * taken not to be. */
static bool is_weight(const sweep *s, kt_tensor *factor) {
    return !is_on_path(s->paths, value_of(factor)) && !(number_in(factor) < 0);
}

/* Whether x is flat at zero, provided that the operands which this adds to `pending` are. */
static bool follow(const sweep *s, kt_tensor *x, tensor_vector *pending) {
    size_t first = 0, end = x->inputs.count;
    switch (x->op) {
    case OP_abs:
    case OP_exp: return true;
    case OP_constant: return number_in(x) == 0 && is_weight(s, x);
    case OP_mul:
    case OP_dot:
        if (is_square(x)) return true;
        if (is_weight(s, ir_input(x, 0)))
            first = 1;
        else if (is_weight(s, ir_input(x, 1)))
            end = 1;
        break;
    case OP_pow:
        if (number_in(ir_input(x, 1)) > 0 && fmod(number_in(ir_input(x, 1)), 2) == 0) return true;
        end = 1;
        break;
    case OP_div:
        if (number_in(ir_input(x, 1)) < 0) return false;
        end = 1;
        break;
    case OP_result:
        if (ir_input(x, 0)->op != OP_custom_gradient) return false;
        return PUSH(s->scratch, *pending, ir_input(ir_input(x, 0), ir_single(x->result.index)));
    case OP_scatter:
        PUSH(s->scratch, *pending, ir_input(x, 2));
        end = 1;
        break;
    case OP_gather:
    case OP_check: end = 1; break;
    case OP_select: first = 1; break;
    case OP_identity:
    case OP_cast:
    case OP_sqrt:
    case OP_add:
    case OP_max:
    case OP_min:
    case OP_by_phase:
    case OP_pad:
    case OP_concatenate:
    case OP_fold:
    case OP_reduce:
    case OP_cumulative: break;
    default:
        if (!ir_has_trait(x, IR_VIEW)) return false;
    }
    for (size_t i = first; i < end; i++)
        PUSH(s->scratch, *pending, ir_input(x, i));
    return true;
}

bool is_flat_at_zero(const sweep *s, kt_tensor *x) {
    map seen = {0};
    tensor_vector pending = {0};
    PUSH(s->scratch, pending, x);
    while (pending.count) {
        x = POP(pending);
        if (map_get_at(&seen, x)) continue;
        if (!map_put_at(s->scratch, &seen, x, x) || !follow(s, x, &pending)) return false;
    }
    return true;
}
