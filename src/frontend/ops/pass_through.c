/* The ops that give their operand back: identity, printing and asserting. */
#include <math.h>

#include "frontend/api.h"
#include "keratin/variables.h"

kt_tensor *kt_identity(kt_tensor *x) {
    API_OP(x);
    return ir_unary(OP_identity, x);
}

kt_tensor *kt_print_tensor(kt_tensor *x, const kt_print_options *options) {
    API_OP(x);
    API_OPTIONS(kt_print_options, given, options);
    double summarize = is_given(given.summarize) ? given.summarize.value : 3;
    if (summarize != trunc(summarize) || summarize < -1 || summarize > INT32_MAX)
        return ir_fail(g, "summarize must be a count or -1, not %g", summarize);
    return ir_print(x, given.message, (int64_t)summarize);
}

kt_tensor *kt_assert(kt_tensor *x, kt_tensor *condition, const char *message) {
    API_OP(x, condition);
    if (condition->type.dtype != KT_BOOL) return ir_fail(g, "the condition must be bool");
    return ir_check(x, condition, message ? message : "the condition is false");
}

kt_tensor *kt_assert_size(kt_tensor *x, kt_dim size, kt_dim limit, const char *message) {
    API_OP(x);
    if (!ir_check_sizes(g, KT_INTS(size, limit))) return &g->poison;
    ir_require_again(g, (ir_requirement){.slack = dim_sub(&g->dims, limit, size),
                                         .message = message ? message : "a size is too large"});
    return ir_unary(OP_identity, x);
}
