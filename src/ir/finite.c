/* A gradient that is not finite shows in the update that it leads to. Looking there serves every
 * optimizer, also one that the user wrote, and catches a finite gradient whose square overflows. */
#include "ir/finite.h"

#include <math.h>

#include "ir/build.h"

static bool updates_floats(const kt_tensor *node) {
    return node->op == OP_assign && dtype_is_float(node->type.dtype);
}

static kt_tensor *require_finite(kt_tensor *x, const char *message) {
    return ir_check(x, ir_binary(OP_less, ir_unary(OP_abs, x), ir_number_like(x, INFINITY)),
                    message);
}

void ir_check_finite(arena *scratch, ir_function *function) {
    const ir_region *body = function->body;
    VECTOR(kt_tensor *) effects = {0};
    bool is_step = false;
    FOR_EACH (node, body->nodes) {
        if ((*node)->has_effects) PUSH(scratch, effects, *node);
        is_step |= updates_floats(*node);
    }
    if (!is_step) return;

    for (size_t i = 0; i < body->results.count; i++) {
        kt_tensor *result = body->results.items[i];
        if (!dtype_is_float(result->type.dtype)) continue;
        const char *message =
            text_format(scratch, "output %zu of '%s' is not finite", i, function->name);
        PUSH(scratch, effects, require_finite(result, message));
    }
    FOR_EACH (node, body->nodes) {
        if (!updates_floats(*node)) continue;
        const char *message =
            text_format(scratch, "the gradient or update of '%s' is not finite", (*node)->text);
        PUSH(scratch, effects, require_finite(ir_input(*node, 0), message));
    }
    function->body = ir_close_region(function->graph, 0, body->parameters, body->results,
                                     (kt_list){effects.count, effects.items});
}
