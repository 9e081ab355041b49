/* The generator reaches every op, in every dtype that the op takes. */
#include <criterion/criterion.h>
#include <string.h>

#include "ir/build.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_SEEDS = 40000 };

typedef bool census[OP_COUNT][KT_F64 + 1];

/* The dtype that a node works in. */
static kt_dtype dtype_of(const kt_tensor *node) {
    if (node->op == OP_select || !node->operand_count) return node->type.dtype;
    return ir_input(node, 0)->type.dtype;
}

static void cross_off(census missing, kt_list nodes) {
    FOR_EACH (node, nodes) {
        missing[(*node)->op][KT_DEFAULT_DTYPE] = missing[(*node)->op][dtype_of(*node)] = false;
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            cross_off(missing, (*node)->regions[i]->nodes);
    }
}

static bool takes(ir_op op, kt_dtype dtype) {
    if (!(ir_ops[op].traits & IR_ELEMENTWISE))
        return ir_ops[op].operands > 0 && op != OP_result &&
               (op != OP_measure || dtype == KT_I64) &&
               (dtype != KT_BOOL || (op != OP_dot && op != OP_fold));
    kt_graph *g = kt_graph_new();
    kt_tensor *x = ir_number(g, dtype, 1), *operands[] = {x, x, x};
    if (op == OP_select) operands[0] = ir_number(g, KT_BOOL, 1);
    if (op == OP_bitcast && dtype == KT_BOOL) ir_fail(g, "a bool has no bits to cast");
    if (op != OP_cast && op != OP_bitcast)
        ir_elementwise(op, (kt_list){ir_ops[op].operands, operands});
    bool is_taken = !ir_failed(g);
    kt_graph_free(g);
    return is_taken;
}

/* KT_DEFAULT_DTYPE stands for any. */
Test(coverage, has_every_op_in_every_dtype) {
    census missing;
    for (ir_op op = 0; op < OP_COUNT; op++)
        for (kt_dtype dtype = KT_DEFAULT_DTYPE; dtype <= KT_F64; dtype++)
            missing[op][dtype] = dtype == KT_DEFAULT_DTYPE || takes(op, dtype);
    for (uint64_t seed = 0; seed < MOST_SEEDS && memchr(missing, true, sizeof missing); seed++) {
        ir_function function = fuzz_generate(kt_graph_new(), seed);
        if (!function.body) cr_assert_fail("%s", kt_graph_error(function.graph));
        cross_off(missing, function.body->parameters);
        cross_off(missing, function.body->nodes);
        kt_graph_free(function.graph);
    }
    for (ir_op op = 0; op < OP_COUNT; op++)
        for (kt_dtype dtype = KT_DEFAULT_DTYPE; dtype <= KT_F64; dtype++)
            cr_expect_not(missing[op][dtype], "no graph has %s in %s", ir_ops[op].name,
                          dtype ? dtype_short_name(dtype) : "any dtype");
}
